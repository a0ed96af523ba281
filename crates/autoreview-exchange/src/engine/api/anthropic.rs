//! Anthropic's Messages.

use aq_core::model::{Answer, ModelError, Request};
use serde_json::{Value, json};

use super::dialect::{Dialect, Format};
use super::unexpected_stop;
pub(super) use crate::engine::anthropic_usage as usage;
use crate::engine::{instructions, quote};

/// Thinking counts toward it, so it is far more than any answer needs.
const MAX_TOKENS: u32 = 32_000;

/// The answer is streamed, since a connection that is silent for minutes gets dropped on the way.
pub(super) fn body(request: &Request, dialect: Dialect) -> Value {
    let mut body = json!({
        "model": request.model,
        "max_tokens": MAX_TOKENS,
        "stream": true,
        "system": instructions(request),
        "messages": [{"role": "user", "content": request.prompt}],
    });
    if dialect.format == Format::Schema {
        body["output_config"]["format"] = json!({"type": "json_schema", "schema": request.schema});
    }
    match request.thinking.as_deref() {
        None => {}
        Some(level) if dialect.has_thinking_budget => {
            body["thinking"] = json!({"type": "enabled", "budget_tokens": thinking_budget(level)});
        }
        Some(level) => {
            body["thinking"] = json!({"type": "adaptive"});
            body["output_config"]["effort"] = level.into();
        }
    }
    body
}

fn thinking_budget(level: &str) -> u32 {
    match level {
        "low" => 2_000,
        "medium" => 8_000,
        "high" => 16_000,
        _ => 24_000,
    }
}

/// The message that a stream of server-sent events adds up to, or null if `stream` is something else.
///
/// A stream that ends early, or with an error, gives a message with an `error` and the usage so far.
pub(super) fn join_events(stream: &str) -> Value {
    let mut events = stream
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok())
        .peekable();
    if events.peek().is_none() {
        return Value::Null;
    }
    let mut message = json!({"error": {"type": "api_error", "message": "the stream ended early"}});
    let mut usage = serde_json::Map::new();
    let mut text = String::new();
    for event in events {
        // Each count is a total so far, and replaces the one before.
        let counts = [&event["message"]["usage"], &event["usage"]];
        let counts = counts.into_iter().filter_map(Value::as_object).flatten();
        for (name, count) in counts.filter(|(_, count)| count.as_u64() > Some(0)) {
            usage.insert(name.clone(), count.clone());
        }
        match event["type"].as_str() {
            Some("message_start") => message["model"] = event["message"]["model"].clone(),
            Some("content_block_start") => text.extend(event["content_block"]["text"].as_str()),
            Some("content_block_delta") => text.extend(event["delta"]["text"].as_str()),
            Some("message_delta") => {
                message["stop_reason"] = event["delta"]["stop_reason"].clone();
                message["stop_details"] = event["delta"]["stop_details"].clone();
            }
            Some("message_stop") => message["error"] = Value::Null,
            Some("error") => {
                message["error"] = event["error"].clone();
                break;
            }
            _ => {}
        }
    }
    message["content"] = json!([{"type": "text", "text": text}]);
    message["usage"] = usage.into();
    message
}

pub(super) fn read(reply: &Value) -> Result<Answer, ModelError> {
    let usage = usage(&reply["usage"]);
    match reply["stop_reason"].as_str() {
        Some("end_turn") => {}
        Some("max_tokens" | "model_context_window_exceeded") => {
            return Err(ModelError::Truncated(usage));
        }
        Some("refusal") => {
            let details = &reply["stop_details"];
            let reason = details["explanation"]
                .as_str()
                .or(details["category"].as_str())
                .unwrap_or("it gave no reason");
            return Err(ModelError::Refused(quote(reason), usage));
        }
        _ => return Err(unexpected_stop(&reply["stop_reason"], usage)),
    }
    let blocks = reply["content"].as_array().into_iter().flatten();
    let text = blocks
        .filter(|block| block["type"] == "text")
        .filter_map(|block| block["text"].as_str())
        .collect();
    Ok(Answer {
        text,
        model: reply["model"].as_str().map(quote),
        usage,
    })
}
