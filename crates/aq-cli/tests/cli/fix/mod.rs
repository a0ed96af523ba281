//! `aq review --fix` and `aq review undo`.

pub(crate) mod critic;
mod interruptions;

use serde_json::{Value, json};

use self::critic::{calls, critic, decide};
use crate::hook::model::{Model, Purpose, Reply};
use crate::scratch::Scratch;

const BUGGY: &str = "x = 0\ny = BUG\n";

fn buggy(model: &Model, files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::repo(&[&[("a.py", "x = 0\n")], files].concat()).served_by(model);
    scratch.write("a.py", BUGGY);
    scratch
}

/// Makes `script` the user's fixer.
fn fix_with(scratch: &Scratch, script: &str, more_settings: &str) {
    scratch.program("fixer", script);
    scratch.settings(&format!("fixCommand = ['fixer']\n{more_settings}"));
}

/// The exit code, the outcome and the whole report.
fn fix(scratch: &Scratch, flags: &[&str]) -> (i32, String, Value) {
    let ran = scratch.aq(&[&["review", "--fix", "--json"], flags].concat());
    let report = ran.json();
    (
        ran.code,
        report["loop"]["outcome"]
            .as_str()
            .unwrap_or("none")
            .to_owned(),
        report,
    )
}

fn last_run(scratch: &Scratch) -> String {
    let id = scratch.aq(&["log", "--json"]).json()["runs"][0]["id"].clone();
    scratch.aq(&["log", id.as_str().unwrap()]).stdout
}

#[test]
fn a_bug_is_found_fixed_and_approved_in_four_calls_and_can_be_undone() {
    let model = Model::start(critic);
    let scratch = buggy(&model, &[]);
    let ran = scratch.aq(&["review", "--fix"]);
    assert_eq!(
        (ran.code, calls(&model)),
        (0, "review decide fix review".into())
    );
    assert_eq!(scratch.text_of("a.py"), "x = 0\ny = 1\n");
    insta::with_settings!({filters => [(r"127\S+ ", "HOST ")]}, {
        insta::assert_snapshot!(ran.stderr + &ran.stdout, @"
        reviewing with openai (scripted), at HOST with no key
        reviewing the change (1 of at most 4)
        choosing the next step
        fixing 1 finding
        reviewing the fix (2 of at most 4)
        note: the loop edited a.py
        note: `aq review undo` restores the files from before the loop
        loop: approved after 2 reviews: 1 found, 1 fixed (4 calls, 440 tokens)
          fixed: P1 a.py:2 It is a bug [4957491f811e]
        scoped-clean: 0 blocking findings; 1 of 1 file reviewed by openai (scripted); 4 calls, 440 tokens
        ");
    });
    assert!(last_run(&scratch).contains("-y = BUG\n+y = 1\n"));

    let undo = scratch.aq(&["review", "undo"]);
    assert!(
        undo.code == 0
            && undo
                .stdout
                .starts_with("restored a.py\nwhat was replaced is in /"),
        "{undo:?}"
    );
    assert_eq!(scratch.text_of("a.py"), BUGGY);
    assert!(
        scratch
            .aq(&["review", "undo"])
            .stdout
            .starts_with("nothing to undo")
    );
}

#[test]
fn a_clean_change_costs_one_call_and_none_costs_none_and_no_rule_skips_it() {
    let model = Model::start(critic);
    let scratch = Scratch::repo(&[("review-rules.md", "## When to skip review\nAlways.\n")])
        .served_by(&model);
    let (code, outcome, report) = fix(&scratch, &[]);
    assert_eq!(
        (code, &*outcome, &report["review_status"]),
        (0, "skipped", &json!("nothing-to-review"))
    );
    scratch.write("notes.md", "Words.\n");
    let (code, outcome, report) = fix(&scratch, &[]);
    assert_eq!(
        (code, &*outcome, &report["loop"]["iterations"]),
        (0, "approved", &json!(1))
    );
    assert_eq!(calls(&model), "review");
}

#[test]
fn the_least_number_of_reviews_bypasses_the_cache_and_the_gate_reaches_the_reviewer() {
    let model = Model::start(critic);
    let rules = "---\nminIterations: 2\nqualityGate: every change has a test\n---\n";
    let scratch = Scratch::repo(&[("review-rules.md", rules)]).served_by(&model);
    scratch.write("a.py", "x = 1\n");
    assert_eq!(
        (fix(&scratch, &[]).1, calls(&model)),
        ("approved".into(), "review review".into())
    );
    assert!(critic::last_review(&model).contains("every change has a test"));
}

#[test]
fn a_command_gets_the_findings_and_the_instructions_and_may_dispute() {
    let model = Model::start(|request| match request.purpose {
        Purpose::Review if request.text().contains("BUG is a constant") => {
            Reply::review(request, &[], "withdrawn")
        }
        _ => critic(request),
    });
    let scratch = buggy(
        &model,
        &[("review-rules.md", "## Fixer instructions\nKeep it short.\n")],
    );
    fix_with(
        &scratch,
        r"cat > ~/prompt; sed -n 's/^finding_id: \(.*\)/aq-dispute \1: BUG is a constant/p' ~/prompt",
        "",
    );
    let (code, outcome, report) = fix(&scratch, &[]);
    assert_eq!((code, &*outcome), (0, "approved"), "{report:#}");
    assert!(
        report["loop"]["summary"]
            .as_str()
            .unwrap()
            .contains("1 found, 1 withdrawn")
    );
    assert!(
        report["notes"]
            .to_string()
            .contains("files that git ignores")
    );
    let prompt = scratch.text_of("../home/prompt");
    assert!(
        prompt.contains("Keep it short.")
            && prompt.contains("y = BUG")
            && scratch.text_of("a.py") == BUGGY
    );
}

#[test]
fn an_oscillating_fixer_is_stuck() {
    let model = Model::start(critic);
    let scratch = buggy(&model, &[]);
    fix_with(
        &scratch,
        "sed 's/= BUG/= -BUG/; t\ns/-BUG/BUG/' a.py > ~/a; cat ~/a > a.py",
        "maxIterations = 20",
    );
    let (code, outcome, report) = fix(&scratch, &[]);
    assert_eq!(
        (code, &*outcome, &report["loop"]["iterations"]),
        (1, "stuck", &json!(2)),
        "{report:#}"
    );
    assert_eq!(report["findings"][0]["code_location"]["line"], 2);
}

#[test]
fn a_fix_that_breaks_a_test_is_taken_back_and_kept_in_the_log() {
    let model = Model::start(critic);
    let scratch = buggy(
        &model,
        &[("review-rules.md", "---\nchecks: [grep x a.py]\n---\n")],
    );
    fix_with(&scratch, "echo 'y = 1' > a.py", "");
    let (code, outcome, _) = fix(&scratch, &["--run-checks"]);
    assert_eq!(
        (code, &*outcome, &*scratch.text_of("a.py")),
        (1, "stuck", BUGGY)
    );
    let log = last_run(&scratch);
    assert!(
        log.contains("-x = 0\n-y = BUG\n+y = 1")
            && log.contains("fix taken back: it broke `grep x a.py`"),
        "{log}"
    );
}

#[test]
fn a_fixer_that_edits_the_rules_is_not_approved() {
    let model = Model::start(critic);
    let scratch = buggy(&model, &[("review-rules.md", "Be strict.\n")]);
    fix_with(
        &scratch,
        "echo 'y = 1' > a.py; printf -- '---\\nignore: [\"*\"]\\n---\\n' > review-rules.md",
        "",
    );
    let (code, outcome, report) = fix(&scratch, &[]);
    assert_eq!(
        (code, &*outcome, &report["findings"][0]["check"]),
        (1, "stuck", &json!("rules-edited")),
        "{report:#}"
    );
    let undo = scratch.aq(&["review", "undo"]).stdout;
    assert!(
        undo.ends_with("files that git ignores were not covered\n")
            && scratch.text_of("review-rules.md") == "Be strict.\n"
    );
}

#[test]
fn the_cap_the_gatekeeper_and_an_untrusted_check_each_end_it_unapproved() {
    let model = Model::start(|request| {
        if request.purpose == Purpose::Decide {
            decide("stop")
        } else {
            critic(request)
        }
    });
    let scratch = buggy(
        &model,
        &[("review-rules.md", "---\nchecks: [touch ran]\n---\n")],
    );
    let ends = |flags: &[&str]| {
        Some(fix(&scratch, flags))
            .map(|(code, outcome, _)| format!("{outcome} {code}"))
            .unwrap()
    };
    assert_eq!(ends(&[]), "stopped 1");
    scratch.settings("maxIterations = 1");
    assert_eq!(ends(&[]), "max-iterations 1");
    scratch.write("a.py", "x = 1\n");
    assert_eq!(
        [ends(&[]), ends(&["--no-checks"])],
        ["stopped 2", "approved 0"]
    );
    assert!(!scratch.project.join("ran").exists());
}

#[test]
fn a_check_that_a_plain_review_saw_fail_is_not_blamed_on_the_next_change() {
    let model = Model::start(critic);
    let scratch =
        Scratch::repo(&[("review-rules.md", "---\nchecks: ['false']\n---\n")]).served_by(&model);
    scratch.write("a.py", "x = 1\n");
    assert_eq!(
        scratch
            .aq(&["review", "--run-checks", "--engine", "offline"])
            .code,
        1
    );
    scratch.commit();
    scratch.write("a.py", "x = 2\n");
    let (code, outcome, _) = fix(&scratch, &["--run-checks"]);
    assert_eq!((code, &*outcome, &*calls(&model)), (2, "stopped", "review"));
}

#[test]
fn a_dismissed_finding_is_not_fixed() {
    let model = Model::start(critic);
    let scratch = buggy(&model, &[]);
    fix_with(&scratch, "true", "");
    let id = fix(&scratch, &[]).2["findings"][0]["id"].clone();
    assert_eq!(
        scratch
            .aq_at_terminal(&["review", "dismiss", id.as_str().unwrap()], "y")
            .code,
        0
    );
    let (code, outcome, report) = fix(&scratch, &[]);
    assert_eq!(
        (code, &*outcome, &report["dismissed_findings"][0]["id"]),
        (0, "approved", &id)
    );
}

#[test]
fn what_cannot_be_fixed_is_refused_before_any_call() {
    let model = Model::start(critic);
    let scratch = buggy(&model, &[]);
    scratch.write("../change.patch", scratch.git(&["diff"]) + "\n");
    for (flags, advice) in [
        (&["--mode", "branch"][..], "use --mode auto or --mode local"),
        (&["--commit", "HEAD"], "use --mode auto or --mode local"),
        (&["--diff", "../change.patch"], "leave out --diff"),
        (&["--engine", "offline"], "choose another --engine"),
        (&["--engine", "anthropic"], "set ANTHROPIC_API_KEY"),
    ] {
        let (code, _, report) = fix(&scratch, flags);
        assert!(
            code == 2 && report["problems"].to_string().contains(advice),
            "{report:#}"
        );
    }
    assert_eq!(
        (calls(&model), scratch.text_of("a.py")),
        (String::new(), BUGGY.into())
    );
}

#[test]
fn undo_leaves_a_file_that_was_edited_since_and_fails() {
    let model = Model::start(critic);
    let scratch = buggy(&model, &[]);
    assert!(
        scratch
            .aq(&["review", "undo"])
            .stdout
            .starts_with("nothing to undo")
    );
    fix(&scratch, &[]);
    scratch.write("a.py", "mine\n");
    let ran = scratch.aq(&["review", "undo"]);
    assert!(
        ran.code == 1
            && ran
                .stdout
                .starts_with("left a.py alone: it was edited since\n"),
        "{ran:?}"
    );
    assert_eq!(scratch.text_of("a.py"), "mine\n");
}

#[test]
fn the_fixer_gets_a_linters_complaints_about_changed_lines_as_findings() {
    let rules = "---\nchecks: [{ run: \"! grep -Hn TODO a.py\", diagnostics: true }]\n---\n";
    let model = Model::start(critic);
    let scratch = buggy(
        &model,
        &[("review-rules.md", rules), ("a.py", "# TODO old\n")],
    );
    scratch.write("a.py", "# TODO old\nx = 1  # TODO new\n");
    fix_with(
        &scratch,
        "cat > ~/asked; sed -i 's/  # TODO new//' a.py",
        "",
    );
    let (code, outcome, report) = fix(&scratch, &["--run-checks"]);
    assert_eq!((code, &*outcome), (0, "approved"), "{report:#}");
    let asked = std::fs::read_to_string(scratch.home.join("asked")).unwrap();
    assert!(
        asked.contains("a.py:2") && !asked.contains("a.py:1"),
        "{asked}"
    );
}

#[test]
fn a_fix_in_another_folder_starts_no_check_that_nobody_agreed_to() {
    let model = Model::start(critic);
    let scratch = buggy(
        &model,
        &[("web/review-rules.md", "---\nchecks: [touch ~/ran]\n---\n")],
    );
    fix_with(
        &scratch,
        "sed -i s/BUG/1/ a.py; echo 'let a;' > web/a.js",
        "",
    );
    let (code, _, report) = fix(&scratch, &[]);
    assert_eq!(code, 2, "{report:#}");
    assert!(!scratch.home.join("ran").exists());
}
