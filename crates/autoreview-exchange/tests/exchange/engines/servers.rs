//! Servers that speak the two APIs in their own way.

use std::time::Duration;

use aq_core::model::{Answer, Model, ModelError, Usage};
use autoreview_exchange::engine::{Api, Provider};
use serde_json::{Value, json};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::api::{call, chat, done, server, status};
use super::request;

/// The usage that a server reports for a prompt of so many tokens.
type Count = fn(usize) -> Value;

fn api(provider: Provider, url: &str) -> Api {
    Api::new(provider, Some(url), None, Duration::from_secs(60)).unwrap()
}

fn error(code: u16, message: &str) -> ResponseTemplate {
    status(code, json!({"error": {"message": message}}))
}

fn fields(sent: &[wiremock::Request], pointer: &str) -> Vec<Value> {
    let field = |request: &wiremock::Request| {
        let body: Value = request.body_json().unwrap();
        body.pointer(pointer).cloned().unwrap_or_default()
    };
    sent.iter().map(field).collect()
}

fn stream(events: &[Value]) -> ResponseTemplate {
    let frame = |event: &Value| format!("event: {}\r\ndata: {event}\r\n\r\n", event["type"]);
    let body: String = events.iter().map(frame).collect();
    ResponseTemplate::new(200).set_body_raw(body, "text/event-stream")
}

fn streamed_answer() -> Vec<Value> {
    let delta = |delta| json!({"type": "content_block_delta", "delta": delta});
    vec![
        json!({"type": "message_start", "message": {"model": "first", "usage": {"input_tokens": 7, "output_tokens": 1}}}),
        delta(json!({"type": "thinking_delta", "thinking": "{\"a\": 1}"})),
        json!({"type": "ping"}),
        delta(json!({"type": "text_delta", "text": "{"})),
        delta(json!({"type": "text_delta", "text": "}"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 20}}),
        json!({"type": "message_stop"}),
    ]
}

/// Asks with a prompt of about `tokens`, of a server that reports the usage which `count` makes of its real count.
async fn ask_counting(tokens: usize, count: Count) -> Result<Answer, ModelError> {
    let respond = move |request: &wiremock::Request| {
        let body: Value = request.body_json().unwrap();
        let real = body["messages"][1]["content"].as_str().unwrap().len() / 4;
        let choice = json!({"finish_reason": "stop", "message": {"content": "{}"}});
        status(200, json!({"usage": count(real), "choices": [choice]}))
    };
    let server = MockServer::builder().start().await;
    Mock::given(any())
        .respond_with(respond)
        .mount(&server)
        .await;
    let prompt = "foo ".repeat(tokens);
    api(Provider::Openai, &server.uri())
        .complete(&request(&prompt))
        .await
}

#[tokio::test]
async fn an_answer_to_a_prompt_that_was_cut_is_discarded() {
    let cuts: [(usize, Count); 4] = [
        (9000, |_| json!({"prompt_tokens": 3000})),
        (4200, |_| json!({"prompt_tokens": 2050})),
        (4200, |real| json!({"prompt_tokens": real.min(4096)})),
        (
            6000,
            |_| json!({"prompt_tokens": 3000, "prompt_tokens_details": {"cached_tokens": 2999}}),
        ),
    ];
    for (tokens, count) in cuts {
        let outcome = ask_counting(tokens, count).await;
        let is_noticed = matches!(outcome, Err(ModelError::PromptTooLong { .. }));
        assert!(is_noticed, "{}: {outcome:?}", count(tokens));
    }
}

#[tokio::test]
async fn neither_a_prompt_cache_nor_a_chance_length_looks_like_a_cut() {
    let whole: [(usize, Count); 5] = [
        (4096, |real| json!({"prompt_tokens": real})),
        (
            9000,
            |real| json!({"prompt_tokens": real, "prompt_tokens_details": {"cached_tokens": 8000}}),
        ),
        (
            9000,
            |_| json!({"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 8000}}),
        ),
        (
            9000,
            |_| json!({"prompt_tokens": 1000, "cache_creation_input_tokens": 8000}),
        ),
        (
            9000,
            |_| json!({"prompt_tokens": 5000, "cache_read_input_tokens": 4000, "total_tokens": 9000}),
        ),
    ];
    for (tokens, count) in whole {
        let usage = ask_counting(tokens, count).await.unwrap().usage;
        let per_call = usage.input_tokens / u64::from(usage.calls);
        assert!(per_call.abs_diff(tokens as u64) < 20, "{usage:?}");
    }
}

#[tokio::test]
async fn a_prompt_that_the_server_refuses_as_too_long_is_not_sent_again() {
    let refusal = json!({"error": {"code": 400, "type": "exceed_context_size_error", "message": "too long", "n_ctx": 2048}});
    let (outcome, sent) = call(Provider::Openai, vec![status(500, refusal), done()]).await;
    assert!(matches!(
        outcome,
        Err(ModelError::PromptTooLong {
            window: Some(2048),
            ..
        })
    ));
    assert_eq!(sent.len(), 1);
}

#[tokio::test]
async fn a_refused_schema_steps_down_to_json_mode_and_then_to_text() {
    let nested = json!({"error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": "no json_schema"}}});
    for refusal in [
        error(400, "This response_format type is unavailable now"),
        error(
            404,
            "No endpoints found that can handle the requested parameters",
        ),
        status(
            422,
            json!({"detail": [{"loc": ["body", "response_format"]}]}),
        ),
        error(500, "failed to parse grammar"),
        ResponseTemplate::new(501).set_body_string("Structured outputs are not implemented"),
        status(200, nested),
    ] {
        let (answer, sent) = call(Provider::Openai, vec![refusal.clone(), refusal, done()]).await;
        assert!(answer.is_ok(), "{answer:?}");
        let formats = fields(&sent, "/response_format/type");
        assert_eq!(
            formats,
            [json!("json_schema"), json!("json_object"), Value::Null]
        );
        assert_eq!(fields(&sent, "/model"), ["first"; 3]);
    }
}

#[tokio::test]
async fn the_form_that_a_server_takes_is_kept_for_later_calls() {
    let server = server(vec![error(400, "json_schema is not supported"), done()]).await;
    let api = api(Provider::Openai, &server.uri());
    for _ in 0..2 {
        api.complete(&request("")).await.unwrap();
    }
    let sent = server.received_requests().await.unwrap();
    let formats = fields(&sent, "/response_format/type");
    assert_eq!(formats, ["json_schema", "json_object", "json_object"]);
}

#[tokio::test]
async fn the_answer_is_found_in_parts_or_in_the_reasoning_but_a_draft_is_not() {
    let parts = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "{}"}]);
    for (message, expected) in [
        (json!({"content": parts}), "{}"),
        (
            json!({"content": "", "reasoning_content": "{\"a\": 1} No: {}"}),
            "{}",
        ),
        (json!({"content": null, "reasoning": "{}\n"}), "{}"),
        (
            json!({"content": "{}", "reasoning_content": "{\"a\": 1}"}),
            "{}",
        ),
        (
            json!({"content": "", "reasoning_content": "{} But wait."}),
            "",
        ),
    ] {
        let (answer, _) = call(Provider::Openai, vec![chat("stop", message)]).await;
        assert_eq!(answer.unwrap().text, expected);
    }
}

#[tokio::test]
async fn a_failure_under_status_200_is_retried_by_its_own_code() {
    let failure = json!({"code": 502, "message": "Upstream is down."});
    let in_choice = json!({"choices": [{"finish_reason": "error", "error": failure}], "usage": {"prompt_tokens": 5}});
    let responses = vec![
        status(200, json!({"error": failure})),
        status(200, in_choice),
        done(),
    ];
    let (answer, _) = call(Provider::Openai, responses).await;
    assert_eq!(answer.unwrap().usage, Usage::call(5 + 7, 2));
}

#[tokio::test]
async fn a_pause_is_read_from_the_body() {
    let busy = json!([{"error": {"code": 429, "message": "Quota.", "details": [{}, {"retryDelay": "95.5s"}]}}]);
    let (outcome, _) = call(Provider::Openai, vec![status(429, busy), done()]).await;
    let message = outcome.unwrap_err().to_string();
    assert!(
        message.ends_with("Quota.; it asks for a pause of 96 s"),
        "{message}"
    );
}

#[tokio::test]
async fn reasoning_counts_once_wherever_it_is_reported() {
    let details = json!({"reasoning_tokens": 90});
    for usage in [
        json!({"prompt_tokens": 7, "completion_tokens": 100, "completion_tokens_details": details}),
        json!({"prompt_tokens": 7, "completion_tokens": 10, "completion_tokens_details": details}),
        json!({"prompt_tokens": 7, "completion_tokens": 10, "total_tokens": 107}),
    ] {
        let reply = json!({"usage": usage, "choices": [{"finish_reason": "stop"}]});
        let (answer, _) = call(Provider::Openai, vec![status(200, reply)]).await;
        assert_eq!(answer.unwrap().usage, Usage::call(7, 100), "{usage}");
    }
}

#[tokio::test]
async fn a_stream_that_breaks_off_is_no_answer_and_its_tokens_count() {
    let whole = streamed_answer();
    let overloaded =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let responses = vec![
        stream(&whole[..6]),
        stream(&[whole[0].clone(), overloaded]),
        stream(&whole),
    ];
    let answer = call(Provider::Anthropic, responses).await.0.unwrap();
    assert_eq!((&*answer.text, answer.usage), ("{}", Usage::call(21, 41)));
}

#[tokio::test]
async fn an_older_model_is_asked_to_think_by_a_budget() {
    let refusal = error(400, "adaptive thinking is not supported on this model");
    let (answer, sent) = call(
        Provider::Anthropic,
        vec![refusal, stream(&streamed_answer())],
    )
    .await;
    assert!(answer.is_ok(), "{answer:?}");
    assert_eq!(fields(&sent, "/thinking/type"), ["adaptive", "enabled"]);
    assert_eq!(
        fields(&sent, "/output_config/effort"),
        [json!("high"), Value::Null]
    );
}

#[test]
fn a_local_server_gets_one_call_at_a_time() {
    let concurrency = |host| api(Provider::Openai, &format!("http://{host}/v1")).concurrency();
    for host in [
        "localhost:1234",
        "127.0.0.2",
        "[::1]:8080",
        "192.168.1.9:8000",
        "gpu.example:11434",
    ] {
        assert_eq!(concurrency(host), 1, "{host}");
    }
    assert_eq!(concurrency("models.example"), 8);
}
