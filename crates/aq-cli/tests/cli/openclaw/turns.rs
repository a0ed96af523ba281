use std::fs;

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::plugin::{BUG, Plugin, model};
use crate::scratch::Scratch;

fn declined(why: &str) -> Value {
    json!({"declined": why, "reason": "not this one"})
}

fn last_record(scratch: &Scratch) -> String {
    let log = scratch.aq(&["log", "--json"]).json();
    scratch
        .aq(&["log", log["runs"][0]["id"].as_str().unwrap()])
        .stdout
}

#[test]
fn a_workspace_without_git_is_reviewed_and_fixed_by_the_agents_that_are_named() {
    let scratch = Scratch::new();
    let mut plugin = Plugin::new(&scratch);
    plugin.header["agents"] =
        json!({"main": "local/own", "critic": "local/sharp", "coder": "local/quick"});
    plugin.header["fixers"] = json!(["main", "coder"]);
    plugin.header["settings"] = json!({"reviewerAgentId": "Critic"});
    plugin.edit("a.py", BUG);
    let summary = plugin.end(|kind, call| match kind {
        "fix" => {
            json!({"text": scratch.write("a.py", "share = 1 / 2\n").file_name().unwrap().to_str()})
        }
        _ => model(call),
    });

    assert!(
        summary.starts_with("```\naq: approved after 2 reviews") && summary.ends_with("\n```"),
        "{summary}"
    );
    assert!(
        plugin
            .asked("model", "agent")
            .iter()
            .all(|agent| *agent == "critic")
    );
    assert!(
        plugin
            .asked("model", "model")
            .iter()
            .all(|model| *model == "local/sharp")
    );
    assert_eq!(
        [plugin.asked("fix", "agent"), plugin.asked("fix", "model")],
        [["coder"], ["local/quick"]]
    );
    assert!(
        plugin
            .asked("progress", "text")
            .contains(&"`aq: fixing 1 finding`")
    );
    assert!(!scratch.project.join(".git").exists());

    plugin.header["session"]["run"] = "2".into();
    let told = plugin.tell("prompt", json!({"request": "And now?"}));
    assert!(told["told"].as_str().unwrap().contains("1 fixed"), "{told}");
    assert_eq!(
        plugin.tell("end", json!({"reply": "Nothing."}))["summary"],
        Value::Null
    );
}

#[test]
fn the_subagent_fixes_with_the_model_that_the_settings_give_the_fixer() {
    for settings in [
        json!({"defaultFixerModel": "local/deft"}),
        json!({"allowedModels": ["local/deft"]}),
    ] {
        let scratch = Scratch::repo(&[]);
        let mut plugin = Plugin::new(&scratch);
        plugin.header["settings"] = settings;
        plugin.edit("a.py", BUG);
        plugin.end(|kind, call| match kind {
            "fix" => {
                scratch.write("a.py", "share = 1 / 2\n");
                json!({"text": "Done."})
            }
            _ => model(call),
        });
        assert_eq!(plugin.asked("fix", "model"), ["local/deft"]);
    }
}

#[test]
fn without_a_subagent_the_model_writes_the_fix_and_liveness_can_be_off() {
    let scratch = Scratch::repo(&[]);
    let mut plugin = Plugin::new(&scratch);
    (plugin.header["fixers"], plugin.header["settings"]) =
        (json!([]), json!({"emitLivenessUpdates": false}));
    plugin.edit("a.py", BUG);
    assert!(
        plugin
            .end(|_, call| model(call))
            .contains("1 found, 1 fixed")
    );
    assert_eq!(
        fs::read_to_string(scratch.project.join("a.py")).unwrap(),
        "share = 1 / 2\n"
    );
    assert!(plugin.requests.iter().all(|(kind, _)| kind == "model"));
}

#[test]
fn a_preferred_model_that_the_host_declines_gives_way_on_the_record() {
    let scratch = Scratch::repo(&[]);
    let mut plugin = Plugin::new(&scratch);
    plugin.header["settings"] = json!({"defaultReviewerModel": "claude-sonnet-4-6"});
    plugin.edit("a.py", "share = 1");
    let summary = plugin.end(|_, call| {
        if call["model"] == "local/own" {
            model(call)
        } else {
            declined("absent")
        }
    });
    assert!(summary.contains("approved"), "{summary}");
    assert_eq!(
        plugin.asked("model", "model"),
        ["anthropic/claude-sonnet-4-6", "local/own"]
    );
    assert!(last_record(&scratch).contains("local/own serves for anthropic/claude-sonnet-4-6"));
}

#[test]
fn no_model_stands_in_against_allowed_models_or_after_a_call_has_failed() {
    let failed = json!({"text": "", "stop_reason": "error"});
    for (settings, answer) in [
        (
            json!({"allowedModels": ["local/other"]}),
            declined("forbidden"),
        ),
        (json!({"model": "local/other"}), failed),
    ] {
        let scratch = Scratch::repo(&[]);
        let mut plugin = Plugin::new(&scratch);
        plugin.header["settings"] = settings;
        plugin.edit("a.py", "share = 1");
        assert!(plugin.end(|_, _| answer.clone()).contains("not reviewed"));
        assert_eq!(plugin.asked("model", "model"), ["local/other"]);
    }
}

#[tokio::test]
async fn the_key_is_used_only_if_the_host_has_no_model_to_lend() {
    for (why, calls) in [("forbidden", 0), ("absent", 1)] {
        let server = MockServer::start().await;
        let respond = |request: &wiremock::Request| {
            let body: Value = request.body_json().unwrap();
            let content = &body["messages"][0]["content"];
            let prompt = content.as_str().or(content[0]["text"].as_str());
            let text =
                model(&json!({"system": "review_completion", "prompt": prompt}))["text"].take();
            ResponseTemplate::new(200).set_body_json(
                json!({"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}),
            )
        };
        Mock::given(matchers::header("x-api-key", "spare"))
            .respond_with(respond)
            .expect(calls)
            .mount(&server)
            .await;
        let mut scratch = Scratch::repo(&[]);
        scratch
            .set("SPARE", "spare")
            .set("ANTHROPIC_BASE_URL", server.uri());
        let mut plugin = Plugin::new(&scratch);
        plugin.header["settings"] = json!({"anthropicApiKeyEnv": "SPARE"});
        plugin.edit("a.py", "share = 1");
        let summary = plugin.end(|_, _| declined(why));
        assert!(
            summary.contains(if calls == 1 {
                "approved"
            } else {
                "not reviewed"
            }),
            "{summary}"
        );
    }
}

#[test]
fn an_agent_that_is_named_and_missing_is_not_replaced() {
    let scratch = Scratch::repo(&[]);
    let mut plugin = Plugin::new(&scratch);
    plugin.header["settings"] = json!({"reviewerAgentId": "ghost"});
    plugin.edit("a.py", BUG);
    let summary = plugin.end(|_, _| unreachable!());
    assert!(
        summary.contains("not reviewed") && summary.contains("no such agent"),
        "{summary}"
    );
}

#[test]
fn a_subagent_runs_no_loop_of_its_own() {
    let scratch = Scratch::repo(&[]);
    let mut plugin = Plugin::new(&scratch);
    plugin.header["session"]["key"] = "agent:main:subagent:7".into();
    plugin.edit("a.py", BUG);
    assert_eq!(plugin.tell("end", json!({}))["summary"], Value::Null);
}

#[test]
fn git_on_the_host_never_stands_in_for_a_sandboxs() {
    for (sandbox, why) in [
        (
            json!({"backend": "ssh", "container": "far", "workdir": "/w"}),
            "ssh backend has no read-only mount",
        ),
        (
            json!({"backend": "docker", "container": "box", "workdir": "/w"}),
            "docker is not on the gateway's PATH",
        ),
        (json!({"unreachable": "no daemon"}), "no daemon"),
    ] {
        let scratch = Scratch::repo(&[]);
        fs::remove_file(scratch.bin.join("git")).unwrap();
        scratch.program("git", "touch \"$HOME/git-ran\"");
        let mut plugin = Plugin::new(&scratch);
        plugin.header["session"]["sandbox"] = sandbox;
        plugin.edit("a.py", BUG);
        let summary = plugin.end(|_, _| unreachable!());
        assert!(
            summary.contains("not reviewed") && summary.contains(why),
            "{summary}"
        );
        assert_eq!(
            plugin.tell("end", json!({"is_idle": true}))["summary"],
            Value::Null
        );
        let called = plugin.tell("call", json!({"tool": "autoreview", "input": {}}));
        assert!(
            called["is_error"] == true && called["reply"].to_string().contains(why),
            "{called}"
        );
        assert!(!scratch.home.join("git-ran").exists());
    }
}

#[test]
fn whatever_goes_wrong_the_hook_exits_0_with_a_reason() {
    let scratch = Scratch::new();
    for input in [
        "",
        "not json\n",
        "{\"version\":2}\n",
        "{\"version\":1,\"type\":\"event\",\"name\":\"new\"}\n",
    ] {
        let ran = scratch.aq_with_stdin(&["hook", "openclaw"], input);
        assert!(
            ran.code == 0
                && ran.json()["data"]["error"]
                    .as_str()
                    .unwrap()
                    .contains("aq install"),
            "{ran:#?}"
        );
    }
    let mut plugin = Plugin::new(&scratch);
    plugin.header["settings"] = json!({"maxIterations": 0});
    assert!(
        plugin.tell("end", json!({}))["error"]
            .as_str()
            .unwrap()
            .contains("maxIterations")
    );
}
