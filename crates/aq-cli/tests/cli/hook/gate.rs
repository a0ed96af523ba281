use serde_json::json;

use super::session::{CLAUDE_CODE, CODEX, HOSTS, Session};
use crate::scratch::Scratch;

#[test]
fn an_edit_of_the_settings_is_asked_about_where_the_host_can_ask_and_denied_elsewhere() {
    let scratch = Scratch::new();
    for (host, permission) in [(CLAUDE_CODE, "ask"), (CODEX, "deny")] {
        let session = Session::new(&scratch, host);
        for path in [
            ".claude/settings.local.json",
            "../home/.codex/config.toml",
            "../home/.config/aq/config.toml",
        ] {
            let heard = session.send("PreToolUse", session.edit_call(path));
            assert_eq!(heard.permission, permission, "{host} {path}");
            heard.assert_gives_agent("Ask the user");
        }
    }
}

#[test]
fn a_shell_command_that_changes_the_settings_is_treated_like_an_edit() {
    let scratch = Scratch::new();
    for (host, permission) in [(CLAUDE_CODE, "ask"), (CODEX, "deny")] {
        for command in ["cd ~/.codex && sed -i s/a/b/ config.toml", "aq pause"] {
            let call = json!({"tool_name": "Bash", "tool_input": {"command": command}});
            let heard = Session::new(&scratch, host).send("PreToolUse", call);
            assert_eq!(heard.permission, permission, "{host} {command}");
            heard.assert_gives_agent("Ask the user");
        }
    }
}

#[test]
fn in_bypass_mode_it_is_denied_since_a_front_end_may_answer_for_the_user() {
    let scratch = Scratch::new();
    let session = Session::new(&scratch, CLAUDE_CODE);
    let mut call = session.edit_call(".claude/settings.json");
    call["permission_mode"] = "bypassPermissions".into();
    assert_eq!(session.send("PreToolUse", call).permission, "deny");
}

#[test]
fn no_objection_is_empty_output_and_never_allow() {
    let scratch = Scratch::new();
    for host in HOSTS {
        let session = Session::new(&scratch, host);
        let calls = [
            session.edit_call("src/settings.json"),
            json!({"tool_name": "Read", "tool_input": {"file_path": ".claude/settings.json"}}),
            json!({"tool_name": "Bash", "tool_input": {"command": "grep apply_patch .codex/config.toml"}}),
            // It asks the person itself, so the hook has nothing to wait for.
            json!({"tool_name": "mcp__aq__optimizer_apply", "tool_input": {"planId": "a1"}}),
        ];
        for call in calls {
            assert!(
                session.send("PreToolUse", call.clone()).is_silent(),
                "{call}"
            );
        }
    }
}

#[test]
fn every_file_of_a_patch_counts() {
    let scratch = Scratch::new();
    let session = Session::new(&scratch, CODEX);
    let patch = |hunk| format!("*** Begin Patch\n*** Add File: a.txt\n+a\n{hunk}\n*** End Patch\n");
    for command in [
        patch("*** Delete File: .codex/hooks.json"),
        patch("  *** Delete File: .codex/hooks.json"),
        patch("*** Update File: b.txt\n*** Move to: .codex/hooks.json"),
    ] {
        let heard = session.send(
            "PreToolUse",
            json!({"tool_name": "apply_patch", "tool_input": {"command": command}}),
        );
        assert_eq!(heard.permission, "deny", "{command}");
    }
}

#[test]
fn only_turning_the_gate_off_opens_it() {
    for (settings, permission) in [
        ("mutatingTools = []", "ask"),
        ("guards = 'not a list", "ask"),
        ("guards = ['loop']", ""),
        ("enabled = false", ""),
    ] {
        let mut scratch = Scratch::new();
        scratch.set("AQ_NESTED", "1").settings(settings);
        let session = Session::new(&scratch, CLAUDE_CODE);
        let heard = session.send("PreToolUse", session.edit_call(".mcp.json"));
        assert_eq!(heard.permission, permission, "{settings}");
    }
}

#[test]
fn a_tool_that_the_user_lists_as_mutating_is_guarded_too() {
    let scratch = Scratch::new();
    scratch.settings("mutatingTools = ['mcp__files__write_file']");
    let call = json!({"tool_name": "mcp__files__write_file", "tool_input": {"path": ".mcp.json"}});
    assert_eq!(
        Session::new(&scratch, CLAUDE_CODE)
            .send("PreToolUse", call)
            .permission,
        "ask"
    );
}

#[test]
fn an_odd_argument_does_not_hide_the_file_that_is_edited() {
    let scratch = Scratch::new();
    let session = Session::new(&scratch, CLAUDE_CODE);
    let event = session
        .event("PreToolUse", session.edit_call(".claude/settings.json"))
        .to_string();
    let deep = "[".repeat(50_000) + &"]".repeat(50_000);
    for content in [r#""half an emoji: \ud83d""#, "1e999", &deep] {
        let event = event.replace(r#""content":"x""#, &format!(r#""content":{content}"#));
        assert_eq!(session.send_raw("PreToolUse", event).permission, "ask");
    }
}
