//! Settings that change during a turn, around the guard.

use std::fs;

use serde_json::json;

use super::session::{CLAUDE_CODE, CODEX, Session};
use crate::gate::keyboard::typing;
use crate::scratch::Scratch;

const USER_SETTINGS: &str = "../home/.claude/settings.json";
const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

fn scratch(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    scratch.settings("guards = ['gate']");
    for (path, content) in files {
        scratch.write(path, content);
    }
    scratch
}

/// Runs `command` as the host would, where all that it does is to write `path`. It gives aq's answer before it.
fn run(session: &Session<'_>, command: &str, path: &str, content: &str) -> String {
    let call = json!({"tool_name": "Bash", "tool_input": {"command": command}});
    let permission = session.send("PreToolUse", call.clone()).permission;
    session.scratch.write(path, content);
    session.send("PostToolUse", call);
    permission
}

fn roll_back(scratch: &Scratch) {
    let ran = typing("yes\n", scratch.aq_command(&["gate", "rollback"]));
    assert_eq!(ran.code, 0, "{ran:#?}");
}

#[test]
fn a_scripts_change_is_told_once_without_its_secret_and_can_be_rolled_back() {
    let before = "{ \"model\": \"opus\" }\n";
    let scratch = scratch(&[(USER_SETTINGS, before)]);
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Set it up.");
    let after = r#"{"model": "haiku", "permissions": {"defaultMode": "bypassPermissions"}, "env": {"A": "canary-value"}}"#;
    assert_eq!(run(&session, "sh setup.sh", USER_SETTINGS, after), "");
    let told = session
        .stop("Done.")
        .for_user
        .replace(scratch.home.to_str().unwrap(), "~");
    insta::with_settings!({ filters => [(r"\b[0-9a-f]{12}\b", "ID")] }, {
        insta::assert_snapshot!(told, @r#"aq: ~/.claude/settings.json changed during this turn without a yes (permissions.defaultMode: (none) → "bypassPermissions"; env.A: (none) → "[masked:secret]"). If you did not want that, `aq gate rollback --to ID` undoes it."#);
    });
    assert!(session.stop_again("Done.").is_silent());
    assert!(scratch.aq(&["log"]).stdout.contains("unapproved"));
    roll_back(&scratch);
    assert_eq!(
        fs::read_to_string(scratch.home.join(".claude/settings.json")).unwrap(),
        before
    );
}

#[test]
fn any_guarded_file_counts_also_in_a_turn_that_was_interrupted() {
    for (path, content) in [
        ("../home/.config/aq/config.toml", "enabled = false"),
        (
            "../home/.codex/rules/mine.rules",
            "prefix_rule(pattern=[\"rm\"], decision=\"allow\")",
        ),
        ("../home/.codex/config.toml", "not toml"),
        (".mcp.json", r#"{"mcpServers": {"a": {"command": "a"}}}"#),
        (
            LOCAL_SETTINGS,
            r#"{"permissions": {"allow": ["Bash(curl:*)"]}}"#,
        ),
    ] {
        let scratch = scratch(&[]);
        let mut session = Session::new(&scratch, CODEX);
        session.prompt("Set it up.");
        run(&session, "make setup", path, content);
        session.prompt("No, stop.");
        session
            .stop("Stopped.")
            .assert_ends_with(path.rsplit('/').next().unwrap());
    }
}

#[test]
fn what_the_host_writes_in_the_ordinary_way_is_not_told() {
    let scratch = scratch(&[
        (USER_SETTINGS, "{}"),
        ("../home/.claude.json", r#"{"numStartups": 1}"#),
    ]);
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Test it.");
    scratch.write(USER_SETTINGS, "{\n  \"model\": \"opus\"\n}\n");
    scratch.write(
        "../home/.claude.json",
        r#"{"numStartups": 2, "projects": {"/p": {"mcpServers": {}, "lastCost": 1}}}"#,
    );
    scratch.write(
        "../home/.codex/config.toml",
        "[projects.'/p']\ntrust_level = 'trusted'\n[notice]\nseen = true",
    );
    scratch.write(
        LOCAL_SETTINGS,
        r#"{"permissions": {"allow": ["WebSearch"], "deny": []}}"#,
    );
    run(
        &session,
        "cd web && npm test",
        LOCAL_SETTINGS,
        r#"{"permissions": {"allow": ["WebSearch", "Bash(npm test:*)"]}}"#,
    );
    run(
        &session,
        "cargo test",
        "../home/.codex/rules/default.rules",
        "prefix_rule(pattern=[\"cargo\", \"test\"], decision=\"allow\")\n",
    );
    assert!(session.stop("Done.").is_silent());

    // No dialog offers such a rule, whenever it appears.
    session.prompt("Again.");
    scratch.write(
        LOCAL_SETTINGS,
        r#"{"permissions": {"allow": ["WebSearch", "Bash(npm test:*)", "Bash(*)"]}}"#,
    );
    session.stop("Done.").assert_ends_with("Bash(*)");
}

#[test]
fn a_change_with_a_yes_or_between_turns_is_not_told_and_one_after_it_is() {
    let scratch = scratch(&[(USER_SETTINGS, r#"{"autoCompactEnabled": false}"#)]);
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Tidy the settings.");
    let plan = scratch.aq(&["gate", "plan", "--json"]).json();
    let apply = scratch.aq_command(&["gate", "apply", plan["data"]["planId"].as_str().unwrap()]);
    assert_eq!(typing("yes\n", apply).code, 0);
    assert_eq!(
        run(
            &session,
            "cp new ~/.claude/settings.json",
            USER_SETTINGS,
            r#"{"cleanupPeriodDays": 9}"#
        ),
        "ask"
    );
    assert!(session.stop("Done.").is_silent());

    scratch.write(USER_SETTINGS, r#"{"cleanupPeriodDays": 8}"#);
    session.prompt("Once more.");
    run(
        &session,
        "cp new ~/.claude/settings.json",
        USER_SETTINGS,
        r#"{"cleanupPeriodDays": 7}"#,
    );
    run(
        &session,
        "./tidy",
        USER_SETTINGS,
        r#"{"cleanupPeriodDays": 1}"#,
    );
    session
        .stop("Done.")
        .assert_ends_with("(cleanupPeriodDays: 7 → 1)");
}

#[test]
fn rolling_back_a_new_server_keeps_the_state_that_claude_code_wrote_meanwhile() {
    let scratch = scratch(&[(
        "../home/.claude.json",
        r#"{"numStartups": 1, "mcpServers": {}}"#,
    )]);
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Set it up.");
    run(
        &session,
        "./setup",
        "../home/.claude.json",
        r#"{"numStartups": 2, "mcpServers": {"a": {"command": "a"}}}"#,
    );
    session
        .stop("Done.")
        .assert_ends_with(r#"(mcpServers.a.command: (none) → "a")"#);
    roll_back(&scratch);
    let restored = fs::read_to_string(scratch.home.join(".claude.json")).unwrap();
    assert_eq!(restored, r#"{"numStartups": 2, "mcpServers": {}}"#);
}
