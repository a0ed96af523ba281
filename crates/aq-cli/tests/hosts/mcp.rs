//! `aq mcp` with the official SDK's client, and inside the hosts that `aq install` registers it with.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::harness::{self, Finding, Host, Model, Purpose, Reply};

const CONFIG: &str = "// Mine.\n{ agents: { defaults: { heartbeat: { every: '1m' } } } }\n";

fn every_tool_works(mode: &str) -> Value {
    let bug = [Finding {
        path: "a.py",
        line: 1,
        excerpt: "x = 1 / 0",
        title: "Divides by zero",
    }];
    let model = Model::start(move |request| Reply::review(request, &bug, "open"));
    let mut host = Host::without_agent();
    host.set("OPENAI_BASE_URL", format!("{}/v1", model.url()))
        .set("AQ_MODEL", "scripted");
    host.commit();
    host.write("a.py", "x = 1 / 0\n");
    host.write(
        "../session.jsonl",
        include_str!("../../../../fixtures/transcripts/homelab-telegram.jsonl"),
    );
    let config = host.write(host.home.join(".openclaw/openclaw.json"), CONFIG);
    host.write(
        host.home.join(".openclaw/skills/notes/SKILL.md"),
        "# Notes\nKeep notes short.\n",
    );
    let client = host.write("../client.mjs", include_str!("mcp_client.mjs"));
    symlink(harness::modules("mcp"), host.root.join("node_modules")).unwrap();

    let ran = host.run(
        "node",
        &[client.to_str().unwrap(), mode, config.to_str().unwrap()],
        "",
    );
    assert_eq!(ran.code, 0, "{ran:#?}");
    let seen = ran.json();

    let hints = |tool: &Value| {
        json!([
            tool["name"],
            tool["annotations"]["readOnlyHint"],
            tool["annotations"]["destructiveHint"]
        ])
    };
    assert_eq!(
        seen["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(hints)
            .collect::<Value>(),
        json!([
            ["autoreview", true, false],
            ["optimizer_audit", true, false],
            ["optimizer_plan", true, false],
            ["optimizer_apply", false, true],
            ["optimizer_rollback", false, true],
            ["optimizer_scan", true, false],
            ["compact_audit", true, false],
            ["compact_recall", true, false],
        ])
    );

    for (step, is_error, questions, is_changed) in [
        ("review", false, 0, false),
        ("compaction", false, 0, false),
        ("audit", false, 0, false),
        ("scan", false, 0, false),
        ("plan", false, 0, false),
        ("unasked", true, 0, false),
        ("declined", true, 1, false),
        ("applied", false, 1, true),
        ("listed", false, 0, true),
        ("notRestored", true, 1, true),
        ("restored", false, 1, false),
    ] {
        let call = &seen[step];
        let outcome = (
            call["isError"] == true,
            call["questions"].as_array().unwrap().len(),
            call["config"] != CONFIG,
        );
        assert_eq!(
            outcome,
            (is_error, questions, is_changed),
            "{step}: {call:#}"
        );
    }
    for (pointer, words) in [
        ("/review/result/report/findings/0/title", "Divides by zero"),
        ("/review/progress/0", "reviewing"),
        ("/compaction/result/note", "Do NOT touch CT 101"),
        ("/audit/result/data/results", "heartbeat-frequent"),
        ("/scan/result/data/summary", "fail"),
        ("/unasked/result/data/error", "approval-required"),
        ("/unasked/result/data/command", "aq gate apply"),
        ("/declined/result/data/error", "approval-denied"),
        ("/applied/questions/0", "-{ agents"),
        ("/applied/config", "30m"),
        (
            "/listed/result/data/generations/0",
            seen["applied"]["result"]["data"]["backupId"]
                .as_str()
                .unwrap(),
        ),
    ] {
        assert!(
            seen.pointer(pointer)
                .is_some_and(|found| found.to_string().contains(words)),
            "{pointer}: {seen:#}"
        );
    }
    assert!(model.requests()[0].text().contains("Mind the divisions."));
    seen["protocol"].clone()
}

#[test]
fn the_sdk_calls_every_tool_and_is_asked_during_the_call() {
    assert_eq!(every_tool_works("legacy"), "2025-11-25");
}

#[test]
fn the_sdk_calls_every_tool_and_is_asked_between_two_calls() {
    assert_eq!(every_tool_works("auto"), "2026-07-28");
}

/// An agent with nobody at the terminal plans for its own host, audits its own session, and cannot apply.
fn an_unattended_agent_reads_and_changes_nothing(
    start: fn(&Model) -> Host,
    tool: fn(&str, Value) -> Reply,
    prepare: fn(&Host) -> &'static str,
    refusal: &str,
) {
    let mut step = 0;
    let model = Model::start(move |request| {
        step += usize::from(request.purpose == Purpose::Agent);
        match (request.purpose, step) {
            (Purpose::Agent, 2) => tool("mcp__aq__compact_audit", json!({})),
            (Purpose::Agent, 3) => {
                tool("mcp__aq__optimizer_plan", json!({"profile": "aggressive"}))
            }
            (Purpose::Agent, 4) => {
                let result = request.last_text().replace('\\', "");
                let plan = result
                    .split_once("\"planId\":\"")
                    .map_or("", |(_, rest)| &rest[..12]);
                tool("mcp__aq__optimizer_apply", json!({"planId": plan}))
            }
            _ => Reply::stock(request),
        }
    });
    let host = start(&model);
    host.commit();
    let name = prepare(&host);
    let before = fs::read(host.config_path()).unwrap();

    // Claude Code writes a new transcript late, and the script would ask for it sooner than any model could.
    assert_eq!(host.turn("Hello.").code, 0);
    let ran = host.next_turn("Look at your own settings.");
    let requests = model.requests_for(Purpose::Agent);
    let results: Vec<_> = requests
        .iter()
        .skip(2)
        .map(|request| request.last_text().replace('\\', ""))
        .collect();
    assert_eq!(results.len(), 3, "{ran:#?}");
    assert!(results[0].contains("no-compaction"), "{results:#?}");
    assert!(
        results[1].contains(&format!("\"host\":\"{name}\"")) && results[1].contains("p1-"),
        "{results:#?}"
    );
    assert!(
        fs::read(host.config_path()).unwrap() == before,
        "{results:#?}"
    );
    assert!(results[2].contains(refusal), "{results:#?}");
}

#[test]
fn claude_code_reaches_the_tools() {
    an_unattended_agent_reads_and_changes_nothing(
        Host::claude,
        Reply::tool,
        |host| {
            host.configure(
                json!({"enableAllProjectMcpServers": true, "permissions": {"allow": ["mcp__aq", "Bash(*)"]}}),
            );
            assert_eq!(host.aq(&["install", "claude-code"]).code, 0);
            "claude-code"
        },
        "requires permission",
    );
}

#[test]
fn codex_reaches_the_tools() {
    an_unattended_agent_reads_and_changes_nothing(
        Host::codex,
        Reply::nested_tool,
        |host| {
            assert_eq!(host.aq(&["install", "codex"]).code, 0);
            host.edit_toml(["sandbox_mode"], "danger-full-access");
            host.trust_hooks();
            "codex"
        },
        "approval is unavailable",
    );
}

#[test]
fn a_large_result_reaches_claude_codes_model_with_the_way_to_the_rest() {
    let mut steps = vec![Reply::tool("mcp__aq__optimizer_audit", json!({}))].into_iter();
    let model = Model::start(move |request| match request.purpose {
        Purpose::Agent => steps.next().unwrap_or_else(|| Reply::stock(request)),
        _ => Reply::stock(request),
    });
    let host = Host::claude(&model);
    host.commit();
    let rules: Vec<String> = (0..400).map(|n| format!("Write(folder-{n}/**)")).collect();
    host.configure(json!({"enableAllProjectMcpServers": true, "permissions": {"allow": ["mcp__aq"], "deny": rules}}));
    assert_eq!(
        host.aq(&["install", "claude-code", "--only", "gate"]).code,
        0
    );
    let ran = host.turn("Audit your settings.");
    let result = model
        .requests_for(Purpose::Agent)
        .pop()
        .unwrap()
        .last_text();
    let has_both_ends = result.contains("Write(folder-100/**)") && result.contains("leftOut");
    assert!(
        has_both_ends,
        "{}\n{}",
        aq_core::text::tail(&result, 2000),
        ran.stderr
    );
}
