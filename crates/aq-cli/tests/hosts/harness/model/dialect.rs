//! Puts a reply on the wire, as each of the three APIs would.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::reply::Output;
use super::{Api, Reply, Request};

const OUTPUT_TOKENS: u64 = 10;

/// One answer in both of its forms.
struct Wire {
    document: Value,
    events: Vec<Value>,
}

pub(super) fn respond(request: &Request, reply: Reply, serial: usize) -> ResponseTemplate {
    let output = reply.output_for(request);
    if let Output::Error(status) = output {
        let error = json!({"type": "error", "error": {"type": "api_error", "message": "the script says no"}});
        return ResponseTemplate::new(status)
            .set_body_json(error)
            .set_delay(reply.delay);
    }
    let dialect = match request.api {
        Api::Messages => messages,
        Api::Responses => responses,
        Api::Chat => chat,
    };
    let Wire { document, events } = dialect(&output, &reply, request.model(), serial);
    let response = ResponseTemplate::new(200).set_delay(reply.delay);
    if request.body["stream"] != true {
        return response.set_body_json(document);
    }
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    let end = if request.api == Api::Chat {
        "data: [DONE]\n\n"
    } else {
        ""
    };
    response.set_body_raw(
        events.iter().map(frame).collect::<String>() + end,
        "text/event-stream",
    )
}

fn messages(output: &Output, reply: &Reply, model: &str, serial: usize) -> Wire {
    let (block, emptied, delta, stop) = match output {
        Output::Call { tool, arguments } => (
            json!({"type": "tool_use", "id": format!("toolu_{serial}"), "name": tool, "input": arguments}),
            json!({"input": {}}),
            json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
            "tool_use",
        ),
        _ => (
            json!({"type": "text", "text": text(output)}),
            json!({"text": ""}),
            json!({"type": "text_delta", "text": text(output)}),
            "end_turn",
        ),
    };
    let stop = if reply.is_cut_off { "max_tokens" } else { stop };
    let usage = json!({"input_tokens": reply.input_tokens, "output_tokens": OUTPUT_TOKENS});
    let document = json!({
        "type": "message", "id": format!("msg_{serial}"), "role": "assistant", "model": model,
        "content": [block], "stop_reason": stop, "usage": usage,
    });
    let events = vec![
        json!({"type": "message_start", "message": with(&document, json!({"content": [], "stop_reason": null}))}),
        json!({"type": "content_block_start", "index": 0, "content_block": with(&block, emptied)}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    Wire { document, events }
}

fn responses(output: &Output, reply: &Reply, model: &str, serial: usize) -> Wire {
    let item = match output {
        Output::Call { tool, arguments } => {
            let name = match tool.split_once('.') {
                Some((namespace, name)) => json!({"namespace": namespace, "name": name}),
                None => json!({"name": tool}),
            };
            let id = format!("call_{serial}");
            let call = match arguments {
                Value::String(input) => {
                    json!({"type": "custom_tool_call", "call_id": id, "input": input})
                }
                _ => {
                    json!({"type": "function_call", "call_id": id, "arguments": arguments.to_string()})
                }
            };
            with(&call, name)
        }
        Output::SealedSummary => json!({"type": "compaction", "encrypted_content": "c2VhbGVk"}),
        _ => json!({
            "type": "message", "id": format!("msg_{serial}"), "role": "assistant",
            "content": [{"type": "output_text", "text": text(output)}],
        }),
    };
    let (id, status) = (
        format!("resp_{serial}"),
        if reply.is_cut_off {
            "incomplete"
        } else {
            "completed"
        },
    );
    let document = json!({
        "id": id, "model": model, "status": status, "output": [item],
        "incomplete_details": reply.is_cut_off.then(|| json!({"reason": "max_output_tokens"})),
        "usage": {
            "input_tokens": reply.input_tokens, "output_tokens": OUTPUT_TOKENS,
            "total_tokens": reply.input_tokens + OUTPUT_TOKENS,
        },
    });
    let events = vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": format!("response.{status}"), "response": document}),
    ];
    Wire { document, events }
}

fn chat(output: &Output, reply: &Reply, model: &str, serial: usize) -> Wire {
    let (message, finish) = match output {
        Output::Call { tool, arguments } => {
            let function = json!({"name": tool, "arguments": arguments.to_string()});
            let call = json!({"index": 0, "id": format!("call{serial}"), "type": "function", "function": function});
            (
                json!({"role": "assistant", "tool_calls": [call]}),
                "tool_calls",
            )
        }
        _ => (
            json!({"role": "assistant", "content": text(output)}),
            "stop",
        ),
    };
    let finish = if reply.is_cut_off { "length" } else { finish };
    let usage = json!({
        "prompt_tokens": reply.input_tokens, "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": reply.input_tokens + OUTPUT_TOKENS,
    });
    let document = json!({
        "id": format!("chatcmpl-{serial}"), "object": "chat.completion", "model": model, "usage": usage,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    });
    let chunk = |delta: Value, finish: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        let usage = finish.map(|_| &usage);
        with(
            &document,
            json!({"object": "chat.completion.chunk", "choices": [choice], "usage": usage}),
        )
    };
    let events = vec![chunk(message, None), chunk(json!({}), Some(finish))];
    Wire { document, events }
}

fn text(output: &Output) -> &str {
    match output {
        Output::Text(text) => text,
        _ => unreachable!("{output:?} does not exist in this API"),
    }
}

/// `object` with some of its fields replaced.
fn with(object: &Value, fields: Value) -> Value {
    let mut object = object.as_object().unwrap().clone();
    object.extend(fields.as_object().unwrap().clone());
    object.into()
}
