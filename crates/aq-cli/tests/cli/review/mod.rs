//! `aq review`, as a person or a script runs it.

mod consent;
mod context;
mod formats;
mod inputs;
mod linters;
mod outputs;
mod subfolders;

use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::scratch::{Ran, Scratch};

const BUG: &str = "return total / len(items)";

/// A repository with an uncommitted edit, and a reviewer that keeps its last request in `~/request`.
fn edited(committed: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::repo(
        &[
            &[("mean.py", "def mean(items):\n    total = sum(items)\n")],
            committed,
        ]
        .concat(),
    );
    scratch.write(
        "mean.py",
        format!("def mean(items):\n    total = sum(items)\n    {BUG}\n"),
    );
    scratch.reviewer("cat > ~/request; exec < ~/request");
    scratch
}

/// Has the reviewer report the bug, with these words.
fn claim(scratch: &Scratch, title: &str, body: &str) {
    let claim = json!({
        "title": title, "body": body, "priority": "P1", "confidence": 0.9, "category": "bug",
        "code_location": {"file_path": "mean.py", "line": 1}, "excerpt": BUG,
    });
    scratch.write(scratch.home.join("claims"), claim.to_string());
}

/// The prompt that the reviewer last got, if it was called.
fn prompt(scratch: &Scratch) -> Option<String> {
    let request: Value =
        serde_json::from_slice(&std::fs::read(scratch.home.join("request")).ok()?).unwrap();
    Some(request["prompt"].as_str().unwrap().to_owned())
}

fn status(scratch: &Scratch, flags: &[&str]) -> (i32, String) {
    let ran = scratch.aq(&[&["review", "--json"], flags].concat());
    (
        ran.code,
        ran.json()["review_status"].as_str().unwrap().to_owned(),
    )
}

#[test]
fn a_finding_is_a_snippet_and_the_last_line_is_the_verdict() {
    let scratch = edited(&[]);
    scratch.write("logo.png", b"\x89PNG\0\0\xff");
    claim(
        &scratch,
        "An empty list divides by zero",
        "With no items, len(items) is 0.",
    );
    let ran = scratch.aq(&["review"]);
    assert_eq!(ran.code, 1);
    assert!(ran.stderr.starts_with("reviewing with command"), "{ran:?}");
    insta::assert_snapshot!(ran.stdout, @"
    error[P1]: An empty list divides by zero
     --> mean.py:3:5
      |
    3 |     return total / len(items)
      |     ^^^^^^^^^^^^^^^^^^^^^^^^^
      |
      = With no items, len(items) is 0.
      = id: 4d42b4fa5cbb

    note: not reviewed (binary): logo.png
    findings: 1 blocking finding; 1 of 2 files reviewed by command; 1 call, 0 tokens
    ");
}

#[test]
fn pass_fail_and_not_checked_are_three_exit_codes() {
    let scratch = edited(&[]);
    assert_eq!(status(&scratch, &[]), (0, "scoped-clean".into()));
    assert_eq!(
        status(&scratch, &["--engine", "offline"]),
        (0, "checks-only".into())
    );
    assert_eq!(
        status(&scratch, &["--mode", "branch"]),
        (0, "nothing-to-review".into())
    );
    claim(&scratch, "Wrong", "");
    assert_eq!(
        status(&scratch, &[]),
        (0, "scoped-clean".into()),
        "the answer is cached"
    );
    assert_eq!(status(&scratch, &["--no-cache"]), (1, "findings".into()));
    assert_eq!(
        status(&scratch, &["--no-cache", "--max-priority", "P0"]),
        (0, "filtered".into())
    );
    scratch.reviewer("exit 1");
    assert_eq!(
        status(&scratch, &["--no-cache"]),
        (2, "reviewer_unavailable".into())
    );
    assert_eq!(
        status(&scratch, &["--base", "nowhere"]),
        (2, "error".into())
    );
}

#[test]
fn with_no_engine_the_checks_are_shown_with_how_to_get_one() {
    let scratch = Scratch::repo(&[]);
    scratch.write("a.py", "# ... existing code ...\n");
    let ran = scratch.aq(&["review"]);
    assert_eq!(ran.code, 2);
    assert!(
        ran.stdout.contains("A placeholder stands") && ran.stdout.contains("set ANTHROPIC_API_KEY"),
        "{ran:?}"
    );
}

#[test]
fn every_failure_is_one_json_document() {
    let scratch = Scratch::new();
    for (flags, cause) in [
        (&[][..], "is not in a git work tree"),
        (&["--max-priority", "P9"], "expected P0, P1, P2 or P3"),
        (&["--max-prompt-bytes", "0"], "invalid value"),
        (&["--engine", "gpt"], "[possible values: auto,"),
        (
            &["--mode", "local", "--commit", "HEAD"],
            "--commit needs --mode commit",
        ),
        (
            &["--diff", "missing.patch"],
            "cannot read the patch missing.patch",
        ),
        (&["--dry-run"], "is not in a git work tree"),
    ] {
        let ran = scratch.aq(&[&["review", "--json"], flags].concat());
        assert_eq!(
            (ran.code, &ran.json()["review_status"]),
            (2, &json!("error"))
        );
        assert!(
            ran.stdout.contains(cause) && ran.stderr.contains(cause),
            "{ran:?}"
        );
    }
}

#[test]
fn a_dry_run_shows_the_plan_and_does_nothing() {
    let scratch = edited(&[("review-rules.md", "---\nchecks: [touch ran]\n---\n")]);
    scratch.write("Cargo.lock", "");
    let stale = scratch.write("../status.json", "old");
    let ran = scratch.aq(&[
        "review",
        "--dry-run",
        "--run-checks",
        "--status-output",
        "../status.json",
    ]);
    assert_eq!(ran.code, 0);
    for line in [
        "pass 1: ",
        "1 file: mean.py",
        "check would run: touch ran",
        "not reviewed (generated): Cargo.lock",
    ] {
        assert!(ran.stdout.contains(line), "{ran:?}");
    }
    assert!(prompt(&scratch).is_none() && stale.exists() && !scratch.project.join("ran").exists());
    assert!(!scratch.home.join(".local").exists());
}

#[test]
fn ctrl_c_ends_the_reviewer_and_its_children_and_is_no_pass() {
    let scratch = edited(&[]);
    scratch.reviewer("sleep 300 & echo $! > ~/next; mv ~/next ~/pid; wait");
    let aq = scratch
        .aq_command(&["review", "--json"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually(|| scratch.home.join("pid").exists());
    kill(Pid::from_raw(aq.id().try_into().unwrap()), Signal::SIGINT).unwrap();
    let ran = Ran::from(aq.wait_with_output().unwrap());
    assert_eq!(
        (ran.code, &ran.json()["review_status"]),
        (2, &json!("error"))
    );
    let pid = std::fs::read_to_string(scratch.home.join("pid")).unwrap();
    // Where nothing reaps orphans, an ended process stays in the table without its command line.
    let is_zombie =
        || std::fs::read(format!("/proc/{}/cmdline", pid.trim())).is_ok_and(|line| line.is_empty());
    eventually(|| is_zombie() || kill(Pid::from_raw(pid.trim().parse().unwrap()), None).is_err());
    assert_eq!(
        std::fs::read_dir(scratch.root.join("tmp")).unwrap().count(),
        0
    );
}

#[test]
fn a_reader_that_has_left_does_not_change_the_verdict() {
    let scratch = edited(&[]);
    claim(&scratch, "Wrong", "");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = Ran::from(
        scratch
            .aq_command(&["review"])
            .stdout(writer)
            .output()
            .unwrap(),
    );
    assert!(ran.code == 1 && !ran.stderr.contains("error"), "{ran:?}");
}

#[test]
fn state_that_cannot_be_written_is_said_and_a_damaged_dismissal_is_not_ignored() {
    let mut scratch = edited(&[]);
    assert_eq!(
        scratch
            .aq_at_terminal(&["review", "dismiss", "0123456789ab"], "y")
            .code,
        0
    );
    let stored = std::fs::read_dir(scratch.home.join(".local/state/aq/dismissals")).unwrap();
    stored.for_each(|entry| std::fs::write(entry.unwrap().path(), "{").unwrap());
    let ran = scratch.aq(&["review"]);
    assert!(
        ran.code == 2 && ran.stderr.contains("is damaged"),
        "{ran:?}"
    );

    let blocked = scratch.write("../a-file", "").join("state");
    let ran = scratch.set("AQ_STATE_DIR", blocked).aq(&["review"]);
    assert_eq!(ran.code, 0, "{ran:?}");
    assert!(
        ran.stdout.contains("answers are not being cached")
            && ran.stderr.contains("not in `aq log`")
    );
}

#[test]
fn a_planted_secret_reaches_no_request_report_or_state() {
    let secret = format!("ghp_{}", "q7Zr2Lk9".repeat(5));
    let rules = format!("---\nchecks: ['echo {secret}; false']\n---\nThe token is {secret}\n");
    let mut scratch = edited(&[
        ("review-rules.md", &rules),
        ("old.py", &format!("a = '{secret}'\n")),
    ]);
    // Only its variable's name marks this one as a secret.
    let plain = "correct horse battery";
    scratch
        .set("DEPLOY_PASSWORD", plain)
        .write("old.py", format!("b = '{secret}' + '{plain}'\n"));
    scratch.write(format!("{secret}.py"), "x = 1\n");
    scratch.write("../notes.txt", &secret);
    scratch.git(&["commit", "--quiet", "--allow-empty", "--message", &secret]);
    claim(&scratch, &secret, plain);
    let mut seen = String::new();
    for flags in [
        &["--format", "sarif"][..],
        &["--format", "markdown"],
        &["--json"],
        &["--dry-run"],
        &["--commit", "HEAD"],
        &[],
    ] {
        let context = [
            "review",
            "--run-checks",
            "--prompt",
            &secret,
            "--dataset",
            "../notes.txt",
        ];
        let ran = scratch.aq(&[&context, flags].concat());
        seen += &(ran.stdout + &ran.stderr + &prompt(&scratch).unwrap());
    }
    seen += &Ran::from(
        scratch
            .command("grep")
            .args(["-r", "", "../home/.local"])
            .output()
            .unwrap(),
    )
    .stdout;
    assert!(seen.contains("[masked:github-token]") && seen.contains("[masked:environment]"));
    assert_eq!(
        seen.lines()
            .find(|line| line.contains(&secret) || line.contains(plain)),
        None
    );
}

pub(crate) fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(10));
    }
}
