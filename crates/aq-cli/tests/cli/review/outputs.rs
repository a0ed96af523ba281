//! `--output`, `--json-output` and `--status-output`.

use std::fs;

use serde_json::Value;

use super::{claim, edited, prompt};
use crate::scratch::Scratch;

fn json(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_slice(&fs::read(scratch.root.join(name)).unwrap()).unwrap()
}

#[test]
fn the_three_files_agree_with_what_is_printed() {
    let scratch = edited(&[]);
    claim(&scratch, "Wrong", "");
    let ran = scratch.aq(&[
        "review",
        "--output",
        "../text",
        "--json-output",
        "../json",
        "--status-output",
        "../status",
    ]);
    assert_eq!(
        fs::read_to_string(scratch.root.join("text")).unwrap(),
        ran.stdout
    );
    assert_eq!(json(&scratch, "json")["findings"][0]["title"], "Wrong");
    insta::assert_snapshot!(json(&scratch, "status"), @r#"{"schema_version":1,"status":"findings","exit_code":1,"engine":"command","report_produced":true,"reason":null,"reviewer_exit_code":null,"timed_out":false,"usage":{"calls":1,"input_tokens":0,"output_tokens":0}}"#);
}

#[test]
fn an_old_status_is_gone_before_the_reviewer_runs_and_a_failure_writes_its_own() {
    let scratch = edited(&[]);
    let status = scratch.write("../status", "stale");
    scratch.reviewer(&format!("test -e '{}' || exit 7", status.display()));
    assert_eq!(
        scratch.aq(&["review", "--status-output", "../status"]).code,
        2
    );
    insta::assert_snapshot!(json(&scratch, "status"), @r#"{"schema_version":1,"status":"reviewer_unavailable","exit_code":2,"engine":"command","report_produced":false,"reason":"engine_failed","reviewer_exit_code":7,"timed_out":false,"usage":{"calls":1,"input_tokens":0,"output_tokens":0}}"#);

    scratch.reviewer("sleep 60");
    scratch.aq(&[
        "review",
        "--status-output",
        "../status",
        "--engine-timeout-seconds",
        "1",
    ]);
    assert_eq!(json(&scratch, "status")["timed_out"], true);
}

#[test]
fn a_file_that_cannot_be_written_is_refused_before_anything_is_paid_for() {
    let scratch = edited(&[]);
    let kept = scratch.write("../kept", "mine");
    std::os::unix::fs::symlink(&kept, scratch.project.join("link")).unwrap();
    for (flags, cause) in [
        (
            &["--output", "../no/folder"][..],
            "cannot write ../no/folder",
        ),
        (
            &["--output", "../a", "--json-output", "../project/../A"],
            "is named twice",
        ),
        (
            &["--status-output", "../kept", "--dataset", "../kept"],
            "is named twice",
        ),
        (&["--status-output", "link"], "a link"),
        (&["--output", "/dev/null"], "a device"),
    ] {
        let ran = scratch.aq(&[&["review"], flags].concat());
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{ran:?}");
    }
    assert_eq!(
        (prompt(&scratch), fs::read_to_string(kept).unwrap()),
        (None, "mine".into())
    );
}

#[test]
fn a_file_that_fails_late_is_no_pass_and_the_report_is_still_shown() {
    let scratch = edited(&[]);
    scratch.write("../out/keep", "");
    scratch.reviewer("rm -r ~/../out");
    let ran = scratch.aq(&["review", "--output", "../out/report"]);
    assert!(
        ran.code == 2
            && ran.stdout.contains("cannot write")
            && ran.stdout.contains("1 of 1 file reviewed"),
        "{ran:?}"
    );
}

#[test]
fn a_log_that_grows_in_the_repository_gets_advice_that_works() {
    let scratch = edited(&[]);
    scratch.reviewer(&format!(
        "echo more >> '{}'",
        scratch.write("review.log", "start\n").display()
    ));
    let ran = scratch.aq(&["review"]);
    assert!(
        ran.code == 2
            && ran
                .stdout
                .contains("outside the repository or in .gitignore"),
        "{ran:?}"
    );
    scratch.write(".gitignore", "review.log\n");
    assert_eq!(scratch.aq(&["review"]).code, 0);
}
