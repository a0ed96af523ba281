//! The checks in a subfolder's rules.

use serde_json::{Value, json};

use crate::scratch::Scratch;

const RULES: &str = "---\nchecks: [{ run: grep -q let a.js, paths: ['/*.js'] }]\n---\n";

fn monorepo() -> Scratch {
    Scratch::repo(&[
        ("a.js", "let a;\n"),
        ("web/a.js", "let a;\n"),
        ("web/review-rules.md", RULES),
        ("web site/a.js", "let a;\n"),
        ("web site/review-rules.md", RULES),
    ])
}

/// The exit code, and each check with its status.
fn checked(scratch: &Scratch, flags: &[&str]) -> (i32, Value) {
    let ran = scratch.aq(&[&["review", "--engine=offline", "--json"], flags].concat());
    let report = ran.json();
    let runs = report["checks"].as_array().unwrap().iter();
    (
        ran.code,
        runs.map(|run| json!([run["run"], run["status"]])).collect(),
    )
}

#[test]
fn a_folders_checks_run_there_when_something_under_it_changed() {
    let scratch = monorepo();
    scratch.write("a.js", "var a;\n");
    scratch.write("web/notes.txt", "Notes.\n");
    assert_eq!(checked(&scratch, &["--run-checks"]), (0, json!([])));

    scratch.write("web/a.js", "let a, b;\n");
    scratch.write("web site/a.js", "var a;\n");
    let runs = json!([
        ["cd 'web site' && grep -q let a.js", "failed"],
        ["cd web && grep -q let a.js", "passed"],
    ]);
    assert_eq!(checked(&scratch, &["--run-checks"]), (1, runs));
}

#[test]
fn a_folders_checks_come_from_the_base() {
    let scratch = monorepo();
    let own = "---\nchecks: [touch ~/ran]\n---\n";
    scratch.write("web/review-rules.md", own);
    scratch.write("api/review-rules.md", own);
    scratch.write("web/a.js", "var a;\n");
    let runs = json!([["cd web && grep -q let a.js", "failed"]]);
    assert_eq!(checked(&scratch, &["--run-checks"]), (1, runs));
    assert!(!scratch.home.join("ran").exists());
}

#[test]
fn removing_a_folder_needs_none_of_its_checks() {
    let scratch = monorepo();
    scratch.git(&["rm", "-rq", "web"]);
    let runs = json!([["cd web && grep -q let a.js", "waived"]]);
    assert_eq!(checked(&scratch, &["--run-checks"]), (0, runs));
}

#[test]
fn a_yes_to_the_same_command_at_the_top_does_not_cover_a_folder() {
    let scratch = Scratch::repo(&[("review-rules.md", RULES), ("web/a.js", "let a;\n")]);
    assert_eq!(scratch.aq_at_terminal(&["review", "trust"], "y").code, 0);
    scratch.write("web/review-rules.md", RULES);
    scratch.commit();
    scratch.write("web/a.js", "let a, b;\n");
    assert_eq!(checked(&scratch, &[]).0, 2);

    let ran = scratch.aq_at_terminal(&["review", "trust"], "y");
    assert!(
        ran.stderr.contains("  cd web && grep -q let a.js"),
        "{ran:#?}"
    );
    assert_eq!(checked(&scratch, &[]).0, 0);
}
