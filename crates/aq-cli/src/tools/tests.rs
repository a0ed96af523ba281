//! What MCP cannot reach: a sandbox and a small limit. `tests/cli/mcp.rs` has the rest.

use std::path::Path;

use aq_core::os::Env;
use optimizer_gate::Answer;

use super::*;

struct Nobody;

impl Approver for Nobody {
    async fn approve(&self, _: &Question) -> Answer {
        Answer::Unavailable
    }
}

async fn call_as(change: impl FnOnce(&mut Caller<'_>), name: &str, arguments: Value) -> Reply {
    let home = tempfile::tempdir().unwrap();
    let context = Context {
        env: Env::default().with("HOME", home.path()),
        cwd: home.path().into(),
    };
    let transcript = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../fixtures/transcripts/homelab-telegram.jsonl");
    let mut caller = Caller {
        context: &context,
        settings: &Settings::default(),
        host: Some(Host::OpenClaw),
        model: None,
        sandbox: None,
        session: Some(Source::file(&transcript)),
        progress: &|_| {},
        max_reply_bytes: MAX_REPLY_BYTES,
    };
    change(&mut caller);
    call(name, arguments, &caller, &Nobody).await
}

#[test]
fn every_input_is_described_has_one_type_and_parses_as_its_schema_says() {
    for tool in &TOOLS {
        let schema = Value::Object(tool.schema());
        assert_eq!(
            (&schema["type"], &schema["additionalProperties"]),
            (&json!("object"), &json!(false))
        );
        for (name, property) in schema["properties"].as_object().unwrap() {
            assert!(property["description"].is_string(), "{name}");
            let example = match property["type"].as_str() {
                Some("string") => json!("text"),
                Some("integer") => json!(1),
                Some("boolean") => json!(true),
                Some("array") => json!(["text"]),
                other => panic!("{name} has the type {other:?}"),
            };
            for value in property["enum"]
                .as_array()
                .cloned()
                .unwrap_or_else(|| vec![example])
            {
                let mut input = match tool.name {
                    "optimizer_apply" => json!({ "planId": "a" }),
                    "compact_recall" => json!({ "query": "a" }),
                    _ => json!({}),
                };
                input[name] = value;
                assert!(
                    (tool.parse)(input.clone()).is_ok(),
                    "{}: {input}",
                    tool.name
                );
            }
        }
    }
}

#[tokio::test]
async fn a_sandboxed_session_reaches_its_own_transcript_and_nothing_else_of_the_host() {
    let sandboxed = |caller: &mut Caller<'_>| caller.sandbox = Some(Vec::new());
    let own = call_as(sandboxed, "compact_audit", Value::Null).await;
    assert!(
        own.json["note"]
            .as_str()
            .unwrap()
            .contains("Do NOT touch CT 101")
    );

    for (name, arguments) in [
        ("compact_audit", json!({ "path": "." })),
        ("compact_audit", json!({ "session": "agent:main:main" })),
        ("optimizer_audit", json!({ "config": "openclaw.json" })),
        ("optimizer_scan", json!({ "config": "openclaw.json" })),
        ("autoreview", json!({})),
    ] {
        let reply = call_as(sandboxed, name, arguments).await;
        assert!(
            reply.is_error && reply.json.to_string().contains("sandbox"),
            "{name}: {reply:?}"
        );
    }
}

#[tokio::test]
async fn a_result_that_is_too_large_fails_whole() {
    let reply = call_as(
        |caller| caller.max_reply_bytes = 20,
        "autoreview",
        json!({}),
    )
    .await;
    assert!(
        reply.is_error && reply.json["error"] == "too-large",
        "{reply:?}"
    );
    assert!(
        reply.json["message"]
            .as_str()
            .unwrap()
            .contains("split the change")
    );
}
