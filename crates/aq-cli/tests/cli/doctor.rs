//! What only a real host can say, which hooks it would run, is tested with the hosts.

use serde_json::Value;

use crate::install::{json_in, succeed};
use crate::scratch::Scratch;

const LOCAL: &str = ".claude/settings.local.json";

fn installed(host: &str) -> Scratch {
    let scratch = Scratch::repo(&[]);
    scratch.program("claude", "echo Claude Code doctor");
    succeed(&scratch, &format!("install {host}"));
    scratch
}

/// The exit code, and each check that did not pass.
fn trouble(scratch: &Scratch, host: &str) -> (i32, String) {
    let ran = scratch.aq(&["doctor", host, "--json"]);
    let checks = ran.json()["checks"].as_array().unwrap().clone();
    let line = |check: &Value| {
        assert!(check["fix"].is_string(), "{check}");
        ["status", "name", "message"]
            .map(|key| check[key].as_str().unwrap())
            .join(" ")
    };
    let lines: Vec<String> = checks
        .iter()
        .filter(|check| check["status"] != "pass")
        .map(line)
        .collect();
    (
        ran.code,
        lines.join("\n").replace(scratch.root.to_str().unwrap(), ""),
    )
}

fn edit(scratch: &Scratch, file: &str, change: impl FnOnce(&mut Value)) {
    let mut settings = json_in(scratch, file);
    change(&mut settings);
    scratch.write(file, settings.to_string());
}

#[test]
fn a_host_without_aq_fails_only_when_it_is_named() {
    let scratch = Scratch::new();
    let said = succeed(&scratch, "doctor").stdout;
    assert!(
        said.contains("run `aq install codex`")
            && said.ends_with("no host runs its guards here.\n"),
        "{said}"
    );
    assert_eq!(
        trouble(&scratch, "codex"),
        (1, "fail install aq is not installed in Codex".to_owned())
    );
}

#[test]
fn a_fresh_install_passes_with_the_hook_tried_for_real() {
    let said = succeed(&installed("claude-code"), "doctor").stdout;
    assert!(
        said.contains("a trial edit of the settings got `ask`")
            && said.ends_with("Every check passed.\n"),
        "{said}"
    );
}

#[test]
fn each_way_to_lose_a_guard_is_named() {
    type Harm = fn(&Scratch);
    let rows: [(Harm, &str); 9] = [
        (
            |s| {
                drop(s.write(
                    "../home/.claude/settings.json",
                    r#"{"disableAllHooks": true}"#,
                ));
            },
            "enabled hooks are disabled by `disableAllHooks` in /home/.claude/settings.json",
        ),
        (
            |s| {
                edit(s, LOCAL, |settings| {
                    settings["hooks"]["Stop"][0]["hooks"][0]["timeout"] = 1.into();
                });
            },
            "hooks /project/.claude/settings.local.json lacks aq's hook, or has an altered one, for Stop",
        ),
        (
            |s| {
                edit(s, LOCAL, |settings| {
                    settings["hooks"]["SessionStart"][0]["hooks"][0]["command"] =
                        "/old/aq hook claude-code".into();
                });
            },
            "hooks /project/.claude/settings.local.json starts /old/aq, which is gone",
        ),
        (
            |s| drop(s.write(LOCAL, "{,}")),
            "hooks /project/.claude/settings.local.json does not parse",
        ),
        (
            |s| drop(s.write("../home/.claude.json", "{}")),
            "tools aq's MCP server is not registered",
        ),
        (
            |s| s.settings("enabled = false"),
            "settings `enabled` is false",
        ),
        (
            |s| s.settings("workspaceDir = 'notes'"),
            "settings `workspaceDir` is a relative path",
        ),
        (
            |s| s.settings("guards = []"),
            "guards every guard is switched off",
        ),
        (
            |s| s.settings("engine = 'anthropic'"),
            "reviewer the anthropic engine is not set up",
        ),
    ];
    for (harm, expected) in rows {
        let scratch = installed("claude-code");
        harm(&scratch);
        let (code, said) = trouble(&scratch, "claude-code");
        assert!(
            code == 1 && said.starts_with(&format!("fail {expected}")) && !said.contains('\n'),
            "{code} {said}"
        );
    }
}

#[test]
fn a_settings_file_that_is_named_and_missing_fails_and_an_empty_one_does_not() {
    let mut scratch = installed("claude-code");
    scratch.set("AQ_CONFIG", "typo.toml");
    let expected =
        "fail settings AQ_CONFIG names typo.toml, which does not exist, so the defaults apply";
    assert_eq!(trouble(&scratch, "claude-code"), (1, expected.to_owned()));
    scratch.set("AQ_CONFIG", "/dev/null");
    assert_eq!(trouble(&scratch, "claude-code"), (0, String::new()));
}

#[test]
fn another_program_that_the_settings_name_is_not_run() {
    let scratch = installed("claude-code");
    let other = scratch.program("aq", "touch ran");
    edit(&scratch, LOCAL, |settings| {
        let groups = settings["hooks"]
            .as_object_mut()
            .unwrap()
            .values_mut()
            .flat_map(|groups| groups.as_array_mut().unwrap());
        groups.for_each(|group| {
            let command = &mut group["hooks"][0]["command"];
            let (_, rest) = command.as_str().unwrap().split_once(" hook ").unwrap();
            *command = format!("{} hook {rest}", other.display()).into();
        });
    });
    let expected = "not-checked gate the hooks start /bin/aq, which is not this aq";
    assert_eq!(trouble(&scratch, "claude-code"), (2, expected.to_owned()));
    assert!(!scratch.project.join("ran").exists());
}

#[test]
fn trust_that_codex_cannot_be_asked_about_is_not_checked() {
    let expected =
        "not-checked trust cannot ask Codex which hooks it trusts: `codex` is not on PATH";
    let mut scratch = installed("codex");
    scratch.set("AQ_ENGINE", "offline");
    assert_eq!(trouble(&scratch, "codex"), (2, expected.to_owned()));
}

#[test]
fn a_usage_error_is_one_json_document_too() {
    let ran = Scratch::new().aq(&["doctor", "emacs", "--json"]);
    assert_eq!((ran.code, &ran.json()["ok"]), (2, &Value::Bool(false)));
}

#[test]
fn a_command_that_cannot_start_fails_with_or_without_a_host() {
    let rows = [
        (r#"["gone"]"#, Some("`gone` is neither a program")),
        (
            r#""MODE=fast exec gone --fast | cat""#,
            Some("`gone` is neither a program"),
        ),
        (
            r#"["reviewer", "/nowhere/review.py"]"#,
            Some("there is no script /nowhere/review.py"),
        ),
        (
            r#""reviewer review.py""#,
            Some("there is no script review.py"),
        ),
        (r#"["orphan"]"#, Some(r#"needs "gone", which is not there"#)),
        (r#""reviewer --fast ~/notes.py""#, None),
        (r#""cd /nowhere && ./review""#, None),
        (r#""$REVIEWER review.py""#, None),
    ];
    for scratch in [Scratch::repo(&[]), installed("claude-code")] {
        scratch.program("reviewer", "touch ~/started");
        let orphan = scratch.program("orphan", "");
        scratch.write(orphan, "#!/usr/bin/env -S gone --flag\n");
        for (command, complaint) in rows {
            scratch.settings(&format!("command = {command}"));
            let ran = scratch.aq(&["doctor"]);
            assert_eq!(
                ran.code,
                i32::from(complaint.is_some()),
                "{command}: {}",
                ran.stdout
            );
            assert!(
                ran.stdout
                    .contains(complaint.unwrap_or("reviews go to command")),
                "{}",
                ran.stdout
            );
        }
        assert!(!scratch.home.join("started").exists());
    }
}
