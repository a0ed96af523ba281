//! What only a person can decide: trusting checks and dismissing findings. Also the starter that leads there.

use super::{claim, edited, prompt, status};
use crate::scratch::Scratch;

const RULES: &str = "review-rules.md";
const MARKING: &str = "---\nchecks: [touch ../ran]\n---\n";

#[test]
fn checks_run_only_after_a_yes_at_a_terminal() {
    let scratch = edited(&[(RULES, MARKING)]);
    assert_eq!(scratch.aq_with_stdin(&["review", "trust"], "yes\n").code, 2);
    assert_eq!(scratch.aq_at_terminal(&["review", "trust"], "").code, 2);
    assert_eq!(status(&scratch, &[]), (2, "incomplete".into()));
    assert_eq!(
        status(&scratch, &["--no-checks"]),
        (0, "scoped-clean".into())
    );
    assert!(!scratch.root.join("ran").exists());

    let ran = scratch.aq_at_terminal(&["review", "trust"], "y");
    assert!(
        ran.code == 0 && ran.stderr.contains("touch ../ran"),
        "{ran:?}"
    );
    assert_eq!(status(&scratch, &[]), (0, "scoped-clean".into()));
    assert!(scratch.root.join("ran").exists());
}

#[test]
fn trust_is_bound_to_the_commands_and_the_repository() {
    let mut scratch = edited(&[(RULES, MARKING)]);
    assert_eq!(scratch.aq_at_terminal(&["review", "trust"], "y").code, 0);
    scratch.git(&["clone", "--quiet", ".", "../other"]);
    scratch.write(RULES, "---\nchecks: [touch ../ran again]\n---\n");
    scratch.git(&["commit", "--quiet", "--message", "Rules", RULES]);
    assert_eq!(status(&scratch, &[]), (2, "incomplete".into()));
    scratch.project = scratch.root.join("other");
    scratch.write("a.py", "a\n");
    assert_eq!(status(&scratch, &[]), (2, "incomplete".into()));
    assert!(!scratch.root.join("ran").exists());
}

#[test]
fn checks_never_run_for_a_commit_or_a_patch() {
    let scratch = edited(&[(RULES, MARKING)]);
    scratch.write("../a.patch", scratch.git(&["diff"]));
    for target in [["--commit", "HEAD"], ["--diff", "../a.patch"]] {
        assert_eq!(
            status(&scratch, &[&target[..], &["--run-checks"]].concat()),
            (2, "incomplete".into())
        );
    }
    assert!(!scratch.root.join("ran").exists());
}

#[test]
fn what_a_check_rewrites_is_what_is_reviewed() {
    let scratch = edited(&[(RULES, "---\nchecks: ['echo formatted >> mean.py']\n---\n")]);
    assert_eq!(
        status(&scratch, &["--run-checks"]),
        (0, "scoped-clean".into())
    );
    assert!(prompt(&scratch).unwrap().contains("+formatted"));
}

#[test]
fn a_failed_check_blocks_and_cannot_be_dismissed() {
    let scratch = edited(&[(RULES, "---\nchecks: ['false']\n---\n")]);
    let report = scratch.aq(&["review", "--run-checks", "--json"]).json();
    let ran = scratch.aq_at_terminal(
        &[
            "review",
            "dismiss",
            report["findings"][0]["id"].as_str().unwrap(),
        ],
        "y",
    );
    assert!(
        ran.code == 2 && ran.stderr.contains("cannot be dismissed"),
        "{ran:?}"
    );
}

#[test]
fn a_dismissal_needs_a_terminal_and_a_shared_one_holds_elsewhere_once_committed() {
    let mut scratch = edited(&[(RULES, "Be careful.\r\n")]);
    claim(&scratch, "Divides by zero", "");
    let report = scratch.aq(&["review", "--json"]).json();
    let id = report["findings"][0]["id"].as_str().unwrap();
    assert_eq!(
        scratch
            .aq_with_stdin(&["review", "dismiss", id], "y\n")
            .code,
        2
    );
    assert_eq!(
        scratch.aq_at_terminal(&["review", "dismiss", id], "n").code,
        2
    );
    assert_eq!(status(&scratch, &[]).0, 1);

    let ran = scratch.aq_at_terminal(
        &[
            "review",
            "dismiss",
            id,
            "--shared",
            "--reason",
            "Never empty",
        ],
        "y",
    );
    assert!(
        ran.code == 0 && ran.stderr.contains("P1 at mean.py:3: Divides by zero"),
        "{ran:?}"
    );
    let rules = std::fs::read_to_string(scratch.project.join(RULES)).unwrap();
    assert_eq!(
        rules,
        format!(
            "---\r\ndismissed:\r\n  - {{ id: \"{id}\", reason: \"Never empty\", title: \"Divides by zero\" }}\r\n---\r\nBe careful.\r\n"
        )
    );
    assert_eq!(status(&scratch, &[]).0, 0);

    let elsewhere = scratch.root.join("ci-state");
    assert_eq!(status(scratch.set("AQ_STATE_DIR", elsewhere), &[]).0, 1);
    scratch.git(&["commit", "--quiet", "--message", "Dismiss", RULES]);
    assert_eq!(status(&scratch, &[]).0, 0);
}

#[test]
fn the_starter_fits_the_project_and_never_replaces_a_file() {
    let npm_default = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    for (files, checks, forbidden) in [
        (&[][..], &[][..], 0),
        (
            &[("Cargo.toml", ""), ("go.mod", "")],
            &["cargo test", "go test ./..."],
            1,
        ),
        (
            &[
                ("package.json", r#"{"scripts": {"test": "vitest"}}"#),
                ("yarn.lock", ""),
            ],
            &["yarn test"],
            1,
        ),
        (&[("package.json", npm_default)], &[], 1),
        (
            &[("pyproject.toml", ""), ("pom.xml", ""), ("Gemfile", "")],
            &["pytest", "mvn --quiet test", "bundle exec rake test"],
            2,
        ),
    ] {
        let scratch = Scratch::repo(files);
        assert_eq!(scratch.aq(&["review", "init"]).code, 0);
        let rules = aq_core::rules::Rules::parse(
            &std::fs::read_to_string(scratch.project.join(RULES)).unwrap(),
        )
        .unwrap();
        assert_eq!(
            Vec::from_iter(rules.checks.iter().map(|check| &check.run)),
            checks
        );
        assert_eq!(
            (rules.forbid.len(), rules.unknown_keys.len()),
            (forbidden, 0)
        );
        let again = scratch.aq(&["review", "init"]);
        assert!(again.code == 2 && again.stderr.contains("is already there"));
    }
}
