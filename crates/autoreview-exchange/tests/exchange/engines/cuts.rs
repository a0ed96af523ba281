//! Servers that drop a part of a prompt, with a model that knows only what it was shown.

use std::time::Duration;

use aq_core::model::{Answer, Model, ModelError, Request};
use autoreview_exchange::engine::{Api, Provider};
use serde_json::{Value, json};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer};

use super::api::status;
use super::request;

/// What a server keeps of the system's and the user's message.
type Cut = fn(&str, &str) -> String;

/// The token count that it reports for what it kept.
type Count = fn(&str) -> Option<usize>;

/// What the model writes into a field that the schema requires, given what it was shown.
type Fill = fn(&str, &str) -> Option<String>;

/// The prompt has a little over 5,000 tokens of four bytes.
const WINDOW_BYTES: usize = 4 * 4321;

const WHOLE: Cut = |system, user| format!("{system}\n{user}");
const DROPS_THE_START: Cut = |_, user| user[user.len() - WINDOW_BYTES..].to_owned();
const KEEPS_THE_SYSTEM: Cut = |system, user| WHOLE(system, &DROPS_THE_START(system, user));
const DROPS_THE_MIDDLE: Cut = |system, user| {
    let half = WINDOW_BYTES / 2;
    WHOLE(system, &user[..half]) + &user[user.len() - half..]
};

const NO_COUNT: Count = |_| None;
const MADE_UP: Count = |_| Some(10);
const REAL: Count = |kept| Some(kept.len() / 4);

const COPIES: Fill = |shown, field| {
    let line = shown
        .lines()
        .find_map(|line| line.strip_prefix(field)?.strip_prefix(": "));
    Some(line.unwrap_or("unknown").to_owned())
};
const SLOPPY: Fill = |_, _| Some("abc123".into());
const SCRIPTED: Fill = |_, _| None;

fn long_request() -> Request {
    Request {
        schema: json!({"type": "object", "properties": {}, "required": []}),
        ..request(&"foo ".repeat(5100))
    }
}

/// The outcome of `requests`' last, and all that the server was sent.
async fn ask(
    requests: &[Request],
    (cut, count, fill): (Cut, Count, Fill),
) -> (Result<Answer, ModelError>, Vec<Value>) {
    let respond = move |request: &wiremock::Request| {
        let body: Value = request.body_json().unwrap();
        let message = |index: usize| body["messages"][index]["content"].as_str().unwrap();
        let shown = cut(message(0), message(1));
        let mut answer = json!({"findings": []});
        let required = &body["response_format"]["json_schema"]["schema"]["required"];
        for field in required
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str)
        {
            if let Some(value) = fill(&shown, field) {
                answer[field] = value.into();
            }
        }
        let choice = json!({"finish_reason": "stop", "message": {"content": answer.to_string()}});
        let usage = json!({"prompt_tokens": count(&shown)});
        status(200, json!({"usage": usage, "choices": [choice]}))
    };
    let server = MockServer::builder().start().await;
    let mock = Mock::given(any()).respond_with(respond);
    mock.mount(&server).await;
    let patience = Duration::from_secs(60);
    let api = Api::new(Provider::Openai, Some(&server.uri()), None, patience).unwrap();
    let mut outcomes = Vec::new();
    for request in requests {
        outcomes.push(api.complete(request).await);
    }
    let sent = server.received_requests().await.unwrap();
    let bodies = sent.iter().map(|sent| sent.body_json().unwrap()).collect();
    (outcomes.pop().unwrap(), bodies)
}

#[tokio::test]
async fn a_cut_is_noticed_without_a_count_and_at_any_window_size() {
    let round_window: Count = |kept| Some((kept.len() / 4).min(4500));
    let servers = [
        (DROPS_THE_START, NO_COUNT, COPIES),
        (DROPS_THE_START, MADE_UP, COPIES),
        (DROPS_THE_START, REAL, COPIES),
        (KEEPS_THE_SYSTEM, NO_COUNT, COPIES),
        (KEEPS_THE_SYSTEM, REAL, COPIES),
        (DROPS_THE_MIDDLE, REAL, COPIES),
        (DROPS_THE_START, REAL, SLOPPY),
        (WHOLE, round_window, SCRIPTED),
    ];
    let mut unnoticed = Vec::new();
    for (index, server) in servers.into_iter().enumerate() {
        let (outcome, _) = ask(&[long_request()], server).await;
        if !matches!(outcome, Err(ModelError::PromptTooLong { .. })) {
            unnoticed.push((index, outcome));
        }
    }
    assert_eq!(unnoticed, []);
}

#[tokio::test]
async fn a_whole_prompt_takes_one_call_and_its_answer_has_only_the_callers_fields() {
    for count in [NO_COUNT, MADE_UP, REAL] {
        for fill in [COPIES, SCRIPTED] {
            let (answer, sent) = ask(&[long_request()], (WHOLE, count, fill)).await;
            assert_eq!(answer.unwrap().text, r#"{"findings":[]}"#);
            assert_eq!(sent.len(), 1);
        }
    }
}

#[tokio::test]
async fn a_model_that_miscopies_a_mark_is_cleared_by_the_servers_count() {
    let (answer, _) = ask(&[long_request()], (WHOLE, REAL, SLOPPY)).await;
    assert_eq!(answer.unwrap().usage.calls, 2);
}

#[tokio::test]
async fn a_later_round_starts_as_the_first_did() {
    let mut later = long_request();
    later.prompt += "The results.";
    let (_, sent) = ask(&[long_request(), later], (WHOLE, REAL, COPIES)).await;
    let prompt = |round: usize| sent[round]["messages"][1]["content"].as_str().unwrap();
    assert_eq!(sent[0]["messages"][0], sent[1]["messages"][0]);
    assert!(prompt(1).starts_with(prompt(0)));
}
