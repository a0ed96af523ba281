//! `aq compact-audit`, as a person or a script runs it.

mod recall;
pub(crate) mod with_model;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::scratch::Scratch;

const HOMELAB: &str = "homelab-telegram.jsonl";
const TOKEN: &str = "1:made-up_bot-secret";

pub(crate) fn transcript(name: &str) -> Vec<u8> {
    fs::read(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../../fixtures/transcripts")
            .join(name),
    )
    .unwrap()
}

/// A project whose `s.jsonl` is that fixture.
fn with(name: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("s.jsonl", transcript(name));
    scratch
}

/// Puts a session under the home folder, last written so many days ago.
pub(crate) fn keep(scratch: &Scratch, place: &str, content: impl AsRef<[u8]>, days: u64) {
    let file = File::options()
        .write(true)
        .open(scratch.write(scratch.home.join(place), content))
        .unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 3600))
        .unwrap();
}

fn uncompacted() -> String {
    json!({"type": "user", "message": {"role": "user", "content": "Rename the invoice table."}})
        .to_string()
}

#[test]
fn the_score_a_bar_for_each_kind_and_the_losses_worst_first() {
    let ran = with("invoices-codex.jsonl").aq(&["compact-audit", "s.jsonl", "--min-score", "90"]);
    assert_eq!((ran.code, ran.stderr.as_str()), (1, ""));
    insta::assert_snapshot!(ran.stdout, @r"
    s.jsonl (Codex)
    Compaction 1, line 25: score 70, below the minimum of 90

      request    ████████████████████  1/1
      decision   ██████████░░░░░░░░░░  1/2
      pending    ██████████░░░░░░░░░░  1/2
      error fix  ░░░░░░░░░░░░░░░░░░░░  0/1
      file       ██████████░░░░░░░░░░  1/2

    Lost, worst first:
      line 20    pending    Document the export in the manual
      line 13    error fix  E UnicodeEncodeError: 'ascii' codec can't encode character '\u20ac' → The UnicodeEncodeError is caused by the default encoding, so the writer now opens the file as utf-8-sig.
      line 22    decision   I went with semicolons as the delimiter, since German spreadsheets expect them.
      line 8     file       src/report.py
    ");
}

#[test]
fn json_has_every_compaction_and_the_exit_code_judges_the_latest() {
    let scratch = with(HOMELAB);
    let ran = scratch.aq(&["compact-audit", "s.jsonl", "--json"]);
    let report = ran.json();
    assert_eq!(
        (
            ran.code,
            &report["schema_version"],
            &report["skipped_lines"]
        ),
        (1, &json!(1), &json!(0))
    );
    let [first, second] = &report["compactions"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    let facts = ["source", "format", "index", "line", "status", "score"].map(|key| &first[key]);
    assert_eq!(
        json!(facts),
        json!(["s.jsonl", "openclaw", 1, 31, "scored", 100])
    );
    let rule = |compaction: &Value| {
        let signals = compaction["signals"].as_array().unwrap();
        let rule = signals
            .iter()
            .find(|signal| signal["standing"] == true)
            .unwrap();
        json!(["kind", "line", "kept", "evidence"].map(|key| &rule[key]))
    };
    assert_eq!(
        rule(first),
        json!([
            "decision",
            4,
            true,
            "CT 101 (household DNS) must be left alone"
        ])
    );
    assert_eq!(rule(second), json!(["decision", 4, false, null]));

    assert_eq!(
        scratch
            .aq(&["compact-audit", "s.jsonl", "--min-score", "5"])
            .code,
        0
    );
    scratch.settings("minScoreToAlert = 5");
    assert_eq!(scratch.aq(&["compact-audit", "s.jsonl"]).code, 0);
}

#[test]
fn an_encrypted_summary_is_not_checked_and_still_has_a_note() {
    let scratch = with("codex-encrypted.jsonl");
    let ran = scratch.aq(&["compact-audit", "s.jsonl", "--json"]);
    let latest = &ran.json()["compactions"][1];
    assert_eq!(
        (ran.code, &latest["status"], &latest["score"]),
        (2, &json!("unreadable-summary"), &Value::Null)
    );
    let ran = scratch.aq(&["compact-audit", "s.jsonl", "--repair"]);
    assert!(
        ran.code == 2 && ran.stdout.contains("> ran: echo shell >> app.txt"),
        "{ran:?}"
    );
}

#[test]
fn no_compaction_passes_and_no_transcript_is_not_checked() {
    let scratch = Scratch::new();
    scratch.write("new.jsonl", uncompacted() + "\n{\"type\":\"us");
    let ran = scratch.aq(&["compact-audit", "new.jsonl"]);
    assert!(
        ran.code == 0
            && ran
                .stdout
                .contains("Skipped 1 broken line.\nThis session has no compaction"),
        "{ran:?}"
    );

    scratch.write("notes.md", "# Notes\n");
    for (args, cause) in [
        (&["notes.md"][..], "cannot read notes.md: not a transcript"),
        (&["gone.jsonl"], "cannot read gone.jsonl"),
        (
            &["new.jsonl", "--session", "other"],
            "found no session with the key or id",
        ),
        (&["--min-score", "101"], "101"),
        (&[], "found no session of OpenClaw"),
    ] {
        let ran = scratch.aq(&[&["compact-audit", "--json"], args].concat());
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{ran:?}");
        assert!(
            ran.json()["error"].as_str().unwrap().contains(cause),
            "{ran:?}"
        );
    }
}

#[test]
fn any_summary_can_be_judged_from_a_file_or_stdin() {
    let scratch = Scratch::new();
    scratch.write("s.jsonl", uncompacted());
    scratch.write("good.md", "The invoice table was renamed.");
    assert_eq!(
        scratch
            .aq(&["compact-audit", "s.jsonl", "--summary", "good.md"])
            .code,
        0
    );
    let ran = scratch.aq_with_stdin(
        &["compact-audit", "s.jsonl", "--summary", "-", "--repair"],
        "Work goes on.",
    );
    assert!(
        ran.code == 1 && ran.stdout.ends_with("> Rename the invoice table.\n"),
        "{ran:?}"
    );
}

#[test]
fn with_no_argument_it_names_the_newest_compacted_session_of_any_host() {
    let scratch = Scratch::new();
    keep(
        &scratch,
        ".claude/projects/-p/fresh.jsonl",
        uncompacted(),
        1,
    );
    keep(
        &scratch,
        ".codex/sessions/2026/03/07/rollout-1-abc.jsonl",
        transcript("codex-two-compactions.jsonl"),
        2,
    );
    keep(
        &scratch,
        ".pi/agent/sessions/p/lab.jsonl.reset.1",
        transcript(HOMELAB),
        3,
    );
    keep(
        &scratch,
        ".pi/agent/sessions/p/readme.txt",
        "No transcript.",
        0,
    );

    let ran = scratch.aq(&["compact-audit"]);
    assert!(
        ran.code == 0 && ran.stderr.contains("newest compacted session: "),
        "{ran:?}"
    );
    assert!(
        ran.stderr.trim_end().ends_with("rollout-1-abc.jsonl"),
        "{ran:?}"
    );
    assert_eq!(scratch.aq(&["compact-audit", "--session", "lab"]).code, 1);

    let ran = scratch.aq(&["compact-audit", "--all"]);
    assert_eq!(ran.code, 1);
    insta::assert_snapshot!(ran.stdout.replace(scratch.home.to_str().unwrap(), "~"), @"
    SCORE  LOST  COMPACTIONS  HOST         SESSION
        -     -            0  Claude Code  ~/.claude/projects/-p/fresh.jsonl
      100     0            2  Codex        ~/.codex/sessions/2026/03/07/rollout-1-abc.jsonl
       21    13            2  OpenClaw     ~/.pi/agent/sessions/p/lab.jsonl.reset.1
    ");
}

#[test]
fn openclaws_store_is_found_and_a_session_is_picked_by_its_key() {
    let scratch = Scratch::new();
    for (agent, store) in [
        ("main", "openclaw-two-compactions.sqlite"),
        ("ops", "openclaw-reset-branches.sqlite"),
    ] {
        keep(
            &scratch,
            &format!(".openclaw/agents/{agent}/agent/openclaw-agent.sqlite"),
            transcript(store),
            0,
        );
    }
    let ran = scratch.aq(&["compact-audit", "--session", "agent:main:demo", "--repair"]);
    assert!(
        ran.code == 1 && ran.stdout.contains("> DO NOT TOUCH the legacy schema.\n"),
        "{ran:?}"
    );
}

#[test]
fn no_output_holds_a_secret_or_a_terminal_code() {
    let key = format!("ghp_{}", "a1B2c3".repeat(6));
    let mut scratch = Scratch::new();
    let said = format!("Always deploy \u{1b}[2Jquietly with {key} and house-style-passphrase.");
    let records = [
        json!({"type": "message", "message": {"role": "user", "content": said}}),
        json!({"type": "compaction", "summary": "Work goes on."}),
    ];
    scratch.write(
        "s.jsonl",
        records.map(|record| format!("{record}\n")).concat(),
    );
    scratch
        .set("DEPLOY_TOKEN", "house-style-passphrase")
        .settings("workspaceDir = '~/workspace'");

    let mut outputs = ["--record", "--json", "--repair"]
        .map(|flag| scratch.aq(&["compact-audit", "s.jsonl", flag]).stdout)
        .to_vec();
    outputs.push(fs::read_to_string(daily_notes(&scratch)).unwrap());
    let runs = fs::read_dir(scratch.home.join(".local/state/aq/runs")).unwrap();
    outputs.extend(runs.map(|run| fs::read_to_string(run.unwrap().path()).unwrap()));
    assert_eq!(outputs.len(), 5);
    for output in outputs {
        assert!(
            output.contains("Always deploy") && !output.contains('\u{1b}'),
            "{output}"
        );
        assert!(
            !output.contains(&key) && !output.contains("passphrase"),
            "{output}"
        );
    }
}

fn daily_notes(scratch: &Scratch) -> PathBuf {
    fs::read_dir(scratch.home.join("workspace/memory/daily"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
}

/// A poor compaction, a workspace, and a Telegram that answers with these statuses in turn.
async fn alerting(statuses: &[u16]) -> (Scratch, MockServer) {
    let telegram = MockServer::start().await;
    for &status in statuses {
        let answer = json!({"ok": status == 200, "description": format!("no bot {TOKEN}")});
        let route = Mock::given(path(format!("/bot{TOKEN}/sendMessage")));
        route
            .respond_with(ResponseTemplate::new(status).set_body_json(answer))
            .up_to_n_times(1)
            .mount(&telegram)
            .await;
    }
    let mut scratch = with(HOMELAB);
    scratch
        .set("TELEGRAM_BOT_TOKEN", TOKEN)
        .set("TELEGRAM_API_ROOT", telegram.uri());
    scratch.settings("workspaceDir = '~/workspace'\ntelegramChatId = -100");
    (scratch, telegram)
}

#[tokio::test]
async fn only_record_writes_and_alerts_and_once_however_many_run_it() {
    let (scratch, telegram) = alerting(&[200, 200]).await;
    scratch.aq(&["compact-audit", "s.jsonl"]);
    assert!(telegram.received_requests().await.unwrap().is_empty());
    assert!(!scratch.home.join("workspace").exists() && !scratch.home.join(".local").exists());

    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert_eq!(
                    scratch.aq(&["compact-audit", "s.jsonl", "--record"]).code,
                    1
                );
            });
        }
    });
    assert_eq!(
        fs::read_to_string(daily_notes(&scratch))
            .unwrap()
            .matches("## Compaction audit")
            .count(),
        1
    );
    assert_eq!(scratch.aq(&["log"]).stdout.matches("lost").count(), 1);
    let [alert] = &telegram.received_requests().await.unwrap()[..] else {
        panic!("one alert is due")
    };
    let alert: Value = alert.body_json().unwrap();
    assert!(
        alert["chat_id"] == "-100"
            && alert["text"]
                .as_str()
                .unwrap()
                .contains("Do NOT touch CT 101"),
        "{alert}"
    );
}

#[tokio::test]
async fn a_passing_compaction_is_reported_and_not_alerted() {
    let (scratch, telegram) = alerting(&[200]).await;
    assert_eq!(
        scratch
            .aq(&["compact-audit", "s.jsonl", "--record", "--min-score", "5"])
            .code,
        0
    );
    assert!(
        daily_notes(&scratch).exists() && telegram.received_requests().await.unwrap().is_empty()
    );
}

#[tokio::test]
async fn a_failed_alert_loses_no_report_shows_no_token_and_is_tried_again() {
    let (scratch, _telegram) = alerting(&[401, 200]).await;
    let ran = scratch.aq(&["compact-audit", "s.jsonl", "--record"]);
    assert!(
        ran.code == 1
            && ran.stderr.contains("the alert was not sent")
            && !ran.stderr.contains("bot-secret"),
        "{ran:?}"
    );
    assert!(
        fs::read_to_string(daily_notes(&scratch))
            .unwrap()
            .contains("Do NOT touch CT 101")
    );
    assert_eq!(
        scratch.aq(&["compact-audit", "s.jsonl", "--record"]).stderr,
        "Sent an alert to Telegram\n"
    );
}

#[tokio::test]
async fn a_report_that_cannot_be_written_is_an_error_and_holds_back_no_alert() {
    let (scratch, _telegram) = alerting(&[200]).await;
    scratch.write(scratch.home.join("workspace"), "a file");
    let ran = scratch.aq(&["compact-audit", "s.jsonl", "--record"]);
    assert!(
        ran.code == 2
            && ran.stderr.contains("cannot write the report")
            && ran.stderr.contains("Sent an alert"),
        "{ran:?}"
    );
}

#[test]
fn the_manual_shows_what_its_commands_print() {
    let scratch = Scratch::new();
    scratch.write("session.jsonl", transcript(HOMELAB));
    let page = fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/compaction.md"
    ))
    .unwrap();
    let examples: Vec<&str> = page.split("```console\n$ aq ").skip(1).collect();
    assert_eq!(examples.len(), 3);
    for example in examples {
        let (command, shown) = example
            .split_once("```")
            .unwrap()
            .0
            .split_once('\n')
            .unwrap();
        let printed = scratch.aq(&Vec::from_iter(command.split(' '))).stdout;
        // An example may leave out the end of a long list.
        assert!(
            printed.starts_with(shown.trim_end_matches("  …\n")),
            "{command}:\n{printed}"
        );
    }
}
