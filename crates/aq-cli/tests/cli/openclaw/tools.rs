use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::plugin::{Plugin, model};
use crate::scratch::Scratch;

const NOISY: &str = "{ logging: { level: 'debug' } } // mine\n";

fn noisy_config(scratch: &Scratch) -> PathBuf {
    scratch.write(scratch.home.join(".openclaw/openclaw.json"), NOISY)
}

#[test]
fn apply_needs_an_approval_for_the_very_change_that_was_shown() {
    let scratch = Scratch::new();
    let config = noisy_config(&scratch);
    let mut plugin = Plugin::new(&scratch);
    let plan = plugin.tell("call", json!({"tool": "optimizer_plan", "input": {}}))["reply"].take();
    let apply = json!({"tool": "optimizer_apply", "input": {"planId": plan["data"]["planId"]}});
    let shown = plugin.tell("before_tool", apply.clone())["question"]["digest"].take();
    assert!(shown.is_string());

    let refused = plugin.serve("call", apply.clone(), |_, _| json!({"approved": false}));
    assert_eq!(refused["reply"]["data"]["error"], "approval-required");
    plugin.tell(
        "refused",
        json!({"tool": apply["tool"], "input": apply["input"], "is_denied": true}),
    );
    assert!(scratch.aq(&["log"]).stdout.contains("denied"));
    assert_eq!(fs::read_to_string(&config).unwrap(), NOISY);

    let applied = plugin.serve(
        "call",
        apply,
        |_, asked| json!({"approved": asked["digest"] == shown}),
    );
    assert_eq!(
        (&applied["reply"]["ok"], &applied["is_error"]),
        (&json!(true), &json!(false))
    );
    assert!(!fs::read_to_string(&config).unwrap().contains("debug"));

    let mut asks = |input| {
        !plugin.tell(
            "before_tool",
            json!({"tool": "optimizer_rollback", "input": input}),
        )["question"]
            .is_null()
    };
    assert_eq!(
        [asks(json!({})), asks(json!({"list": true}))],
        [true, false]
    );
}

#[test]
fn an_edit_of_the_hosts_config_or_of_aqs_asks_while_the_gate_is_on() {
    let scratch = Scratch::new();
    noisy_config(&scratch);
    let mut plugin = Plugin::new(&scratch);
    plugin.header["settings"] = json!({"mutatingTools": []});
    let patch = "*** Begin Patch\n*** Add File: ../home/.config/aq/config.toml\n+enabled = false\n*** End Patch";
    let edits = [
        (
            json!({"tool": "edit", "input": {"path": "~/.openclaw/openclaw.json"}}),
            Some("OpenClaw's"),
        ),
        (
            json!({"tool": "write", "input": {"path": "@~/.openclaw/extensions/aq/index.js"}, "is_fixer": true}),
            Some("aq's"),
        ),
        (
            json!({"tool": "apply_patch", "input": {"input": patch}}),
            Some("aq's"),
        ),
        (
            json!({"tool": "read", "input": {"path": "~/.openclaw/openclaw.json"}}),
            None,
        ),
        (
            json!({"tool": "write", "input": {"path": "notes.json"}}),
            None,
        ),
    ];
    for (edit, whose) in &edits {
        let title = plugin.tell("before_tool", edit.clone())["question"]["title"].take();
        assert_eq!(
            title,
            json!(whose.map(|whose| format!("Let the agent edit {whose} settings?"))),
            "{edit}"
        );
    }
    plugin.header["settings"] = json!({"guards": ["loop"]});
    assert_eq!(
        plugin.tell("before_tool", edits[0].0.clone())["question"],
        Value::Null
    );
}

#[test]
fn a_review_that_the_host_would_cut_fails_with_advice_to_split() {
    let scratch = Scratch::repo(&[]);
    for index in 0..150 {
        scratch.write(format!("{}-{index}.py", "long-name-".repeat(12)), "x = 1\n");
    }
    let mut plugin = Plugin::new(&scratch);
    let mut review = |window| {
        let call =
            json!({"tool": "autoreview", "input": {"mode": "local"}, "context_tokens": window});
        plugin.serve("call", call, |_, call| model(call))["reply"].take()
    };
    assert!(
        review(32_000)["message"]
            .as_str()
            .unwrap()
            .contains("split")
    );
    assert_eq!(review(200_000)["exitCode"], 0);
}

#[test]
fn a_question_about_a_tool_shows_what_it_would_change() {
    let scratch = Scratch::new();
    let config = "{ logging: { level: 'debug' }, env: { SERVICE: 'canary-value' } }";
    scratch.write(scratch.home.join(".openclaw/openclaw.json"), config);
    let mut plugin = Plugin::new(&scratch);
    let path = "~/.openclaw/openclaw.json";
    let patch =
        format!("*** Begin Patch\n*** Update File: {path}\n-x canary-value\n+y\n*** End Patch");
    let calls = [
        json!({"tool": "edit", "input": {"path": path, "edits": [{"oldText": "debug", "newText": "info"}]}}),
        json!({"tool": "exec", "input": {"command": "sed -i s/canary-value/x/ openclaw.json", "workdir": "~/.openclaw"}}),
        json!({"tool": "apply_patch", "input": {"input": patch}}),
    ];
    let shown = calls.map(|call| {
        let question = plugin.tell("before_tool", call)["question"].take();
        let texts = question["messages"]
            .as_array()
            .unwrap()
            .iter()
            .chain([&question["description"]]);
        texts
            .map(|text| format!("{}\n", text.as_str().unwrap()))
            .collect::<String>()
    });
    insta::with_settings!({ filters => [(r"\b[0-9a-f]{12}\b", "ID")] }, {
        insta::assert_snapshot!(shown.join("\n").replace(scratch.home.to_str().unwrap(), "~"), @r#"
        Change ID. It edits ~/.openclaw/openclaw.json: logging.level: "debug" → "info"

        This `exec` call changes ~/.openclaw/openclaw.json: sed -i s/[masked:secret]/x/ openclaw.json

        ```
        Let the agent edit OpenClaw's settings?
        This `apply_patch` call changes ~/.openclaw/openclaw.json:

        *** Begin Patch
        *** Update File: ~/.openclaw/openclaw.json
        -x [masked:secret]
        +y
        *** End Patch
        ```
        This `apply_patch` call changes ~/.openclaw/openclaw.json: its text is in the message before this one.
        "#);
    });
}

#[test]
fn a_change_around_the_gate_goes_out_with_the_reply() {
    let scratch = Scratch::new();
    let config = noisy_config(&scratch);
    let mut plugin = Plugin::new(&scratch);
    plugin.header["settings"] = json!({"guards": ["gate"]});
    plugin.tell("prompt", json!({"request": "Tidy up."}));
    scratch.write(
        config,
        "{ logging: { level: 'info' }, meta: { lastTouchedVersion: '2026.9.6' } }",
    );
    let summary = plugin.end(|_, _| Value::Null);
    assert!(
        summary.contains(r#"without a yes (logging.level: "debug" → "info")."#),
        "{summary}"
    );
}
