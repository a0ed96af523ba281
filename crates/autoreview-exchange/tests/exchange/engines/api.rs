use std::time::Duration;

use aq_core::model::{Answer, Model, ModelError, Usage};
use autoreview_exchange::engine::{Api, Provider, instructions};
use serde_json::{Value, json};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::request;

const KEY: &str = "plain-words-for-a-key";
const PATIENCE: Duration = Duration::from_secs(60);

/// A server that gives `responses` in order, and the last one for ever.
pub(super) async fn server(responses: Vec<ResponseTemplate>) -> MockServer {
    let server = MockServer::builder().start().await;
    let last = responses.len() - 1;
    for (index, response) in responses.into_iter().enumerate() {
        let mock = Mock::given(any()).respond_with(response);
        if index == last {
            mock
        } else {
            mock.up_to_n_times(1)
        }
        .mount(&server)
        .await;
    }
    server
}

pub(super) async fn call(
    provider: Provider,
    responses: Vec<ResponseTemplate>,
) -> (Result<Answer, ModelError>, Vec<wiremock::Request>) {
    let server = server(responses).await;
    let api = Api::new(
        provider,
        Some(&format!("{}/base/", server.uri())),
        Some(KEY),
        PATIENCE,
    )
    .unwrap();
    (
        api.complete(&request("Review.")).await,
        server.received_requests().await.unwrap(),
    )
}

pub(super) fn status(code: u16, body: Value) -> ResponseTemplate {
    ResponseTemplate::new(code).set_body_json(body)
}

pub(super) fn chat(finish_reason: &str, message: Value) -> ResponseTemplate {
    let usage = json!({"prompt_tokens": 7, "completion_tokens": 2});
    status(
        200,
        json!({"model": "first-0101", "usage": usage, "choices": [{"finish_reason": finish_reason, "message": message}]}),
    )
}

pub(super) fn done() -> ResponseTemplate {
    chat("stop", json!({"content": "{}", "refusal": null}))
}

fn at_once(code: u16) -> ResponseTemplate {
    status(code, json!({"error": {"message": "Not now."}})).insert_header("retry-after-ms", "1")
}

#[tokio::test]
async fn anthropic_is_sent_the_schema_and_no_tools_and_its_thinking_is_passed_over() {
    let reply = json!({
        "model": "first-0101", "stop_reason": "end_turn",
        "content": [{"type": "thinking", "thinking": "{\"a\": 1}"}, {"type": "text", "text": "{}"}],
        "usage": {"input_tokens": 1, "cache_read_input_tokens": 6, "output_tokens": 2},
    });
    let (answer, sent) = call(Provider::Anthropic, vec![status(200, reply)]).await;
    assert_eq!(
        answer,
        Ok(Answer {
            text: "{}".into(),
            model: Some("first-0101".into()),
            usage: Usage::call(7, 2)
        })
    );
    assert_eq!(sent[0].url.path(), "/base/v1/messages");
    assert_eq!(
        [
            &sent[0].headers["x-api-key"],
            &sent[0].headers["anthropic-version"]
        ],
        [KEY, "2023-06-01"]
    );
    let body = json!({
        "model": "first", "max_tokens": 32000, "stream": true, "system": instructions(&request("")),
        "thinking": {"type": "adaptive"},
        "messages": [{"role": "user", "content": "Review."}],
        "output_config": {"format": {"type": "json_schema", "schema": {"type": "object"}}, "effort": "high"},
    });
    assert_eq!(sent[0].body_json::<Value>().unwrap(), body);
}

#[tokio::test]
async fn openai_is_sent_a_strict_schema_and_no_tools() {
    let (answer, sent) = call(Provider::Openai, vec![done()]).await;
    assert_eq!(
        answer,
        Ok(Answer {
            text: "{}".into(),
            model: Some("first-0101".into()),
            usage: Usage::call(7, 2)
        })
    );
    assert_eq!(sent[0].url.path(), "/base/chat/completions");
    assert_eq!(sent[0].headers["authorization"], format!("Bearer {KEY}"));
    let body = json!({
        "model": "first", "reasoning_effort": "high",
        "messages": [{"role": "system", "content": instructions(&request(""))}, {"role": "user", "content": "Review."}],
        "response_format": {
            "type": "json_schema", "json_schema": {"name": "review", "strict": true, "schema": {"type": "object"}},
        },
    });
    assert_eq!(sent[0].body_json::<Value>().unwrap(), body);
}

#[tokio::test]
async fn an_answer_that_did_not_end_normally_is_no_answer_however_whole_it_looks() {
    let message = |reason: &str| {
        let content = json!([{"type": "text", "text": "{}"}]);
        status(
            200,
            json!({"stop_reason": reason, "stop_details": {"explanation": "No."}, "content": content}),
        )
    };
    let whole = || json!({"content": "{}"});
    for (provider, response, expected) in [
        (Provider::Anthropic, message("max_tokens"), "cut off"),
        (
            Provider::Anthropic,
            message("model_context_window_exceeded"),
            "cut off",
        ),
        (Provider::Anthropic, message("refusal"), "refused: No."),
        (
            Provider::Anthropic,
            message("schema_enforcement_failed"),
            "schema_enforcement_failed",
        ),
        (Provider::Anthropic, message("tool_use"), "tool_use"),
        (Provider::Openai, chat("length", whole()), "cut off"),
        (Provider::Openai, chat("content_filter", whole()), "refused"),
        (Provider::Openai, chat("tool_calls", whole()), "tool_calls"),
        (
            Provider::Openai,
            chat("stop", json!({"content": "{}", "refusal": "No."})),
            "refused: No.",
        ),
        (
            Provider::Openai,
            status(200, json!({"choices": []})),
            "did not end normally",
        ),
        (
            Provider::Openai,
            status(200, json!({"error": {"message": "Upstream is down."}})),
            "Upstream is down.",
        ),
        (
            Provider::Openai,
            ResponseTemplate::new(200).set_body_string("<html>"),
            "check the base URL",
        ),
    ] {
        let (answer, sent) = call(provider, vec![response]).await;
        let error = answer.unwrap_err().to_string();
        assert!(
            error.contains(expected) && sent.len() == 1,
            "{expected}: {error}"
        );
    }
}

#[tokio::test]
async fn a_passing_failure_is_retried_twice_with_the_same_request() {
    for code in [408, 409, 429, 500, 503, 529] {
        let (answer, sent) =
            call(Provider::Openai, vec![at_once(code), at_once(code), done()]).await;
        assert!(
            answer.is_ok() && sent.len() == 3 && sent[0].body == sent[2].body,
            "{code}: {answer:?}"
        );
    }
    let (answer, sent) = call(Provider::Openai, vec![at_once(503)]).await;
    assert!(
        answer
            .unwrap_err()
            .to_string()
            .ends_with("answered 503: Not now.")
    );
    assert_eq!(sent.len(), 3);
}

#[tokio::test]
async fn the_server_decides_on_a_retry_before_the_status_does() {
    let (answer, _) = call(
        Provider::Openai,
        vec![at_once(400).insert_header("x-should-retry", "true"), done()],
    )
    .await;
    assert!(answer.is_ok());
    let (answer, _) = call(
        Provider::Openai,
        vec![
            at_once(503).insert_header("x-should-retry", "false"),
            done(),
        ],
    )
    .await;
    assert!(answer.is_err());
}

#[tokio::test]
async fn a_lasting_failure_is_not_retried() {
    let spent = |error| status(429, json!({"error": error}));
    for (response, advice) in [
        (at_once(400), "Not now."),
        (at_once(401), "check the key"),
        (at_once(404), "the model's name"),
        (at_once(413), "answered 413"),
        (spent(json!({"type": "insufficient_quota"})), "credit"),
        (
            spent(json!({"code": "project_spend_limit_exceeded"})),
            "credit",
        ),
        (
            spent(json!({"details": {"error_code": "enforced_spend_limit_reached"}})),
            "credit",
        ),
    ] {
        let error = call(Provider::Openai, vec![response, done()])
            .await
            .0
            .unwrap_err()
            .to_string();
        assert!(error.contains(advice), "{error}");
    }
}

#[tokio::test]
async fn a_pause_that_would_pass_the_deadline_fails_at_once() {
    for (header, pause) in [
        ("retry-after", "90.5"),
        ("retry-after-ms", "90500"),
        ("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
    ] {
        let busy = ResponseTemplate::new(429).insert_header(header, pause);
        let error = call(Provider::Openai, vec![busy, done()])
            .await
            .0
            .unwrap_err()
            .to_string();
        assert!(error.contains("it asks for a pause of"), "{pause}: {error}");
    }
}

#[tokio::test]
async fn a_pause_that_makes_no_sense_gives_way_to_the_usual_one() {
    let busy = ResponseTemplate::new(429).insert_header("retry-after", "NaN");
    assert!(call(Provider::Openai, vec![busy, done()]).await.0.is_ok());
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = server(vec![done()]).await;
    let moved = ResponseTemplate::new(307).insert_header("location", elsewhere.uri());
    let error = call(Provider::Anthropic, vec![moved])
        .await
        .0
        .unwrap_err()
        .to_string();
    assert!(error.contains("follows no redirect"), "{error}");
    assert!(elsewhere.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_error_shows_neither_the_key_nor_terminal_codes() {
    let echo = status(
        401,
        json!({"error": {"message": format!("\x1b[2J{KEY} is wrong")}}),
    );
    let error = call(Provider::Openai, vec![echo])
        .await
        .0
        .unwrap_err()
        .to_string();
    assert!(
        error.ends_with("is wrong") && !error.contains(KEY) && !error.contains('\x1b'),
        "{error}"
    );
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused() {
    let huge = ResponseTemplate::new(200).set_body_bytes(vec![b' '; 9 << 20]);
    let (answer, sent) = call(Provider::Openai, vec![huge]).await;
    assert!(answer.unwrap_err().to_string().contains("more than 8 MiB") && sent.len() == 1);
}

#[tokio::test]
async fn a_server_that_never_answers_meets_the_deadline() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let api = Api::new(
        Provider::Openai,
        Some(&url),
        None,
        Duration::from_millis(50),
    )
    .unwrap();
    assert_eq!(
        api.complete(&request("")).await,
        Err(ModelError::Timeout(0))
    );
}

#[test]
fn a_malformed_address_or_key_is_refused_before_any_call() {
    for (url, key) in [
        ("localhost:11434", "k"),
        ("ftp://127.0.0.1", "k"),
        ("http://127.0.0.1", "two\nlines"),
    ] {
        assert!(
            Api::new(Provider::Openai, Some(url), Some(key), PATIENCE).is_err(),
            "{url}"
        );
    }
    let api = Api::new(
        Provider::Openai,
        Some("http://me:word@127.0.0.1:81/v1"),
        Some("k\r\n"),
        PATIENCE,
    );
    assert_eq!(api.unwrap().host(), "127.0.0.1:81");
}
