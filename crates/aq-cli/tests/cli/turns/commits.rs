//! A credential that is only in the agent's commits.

use super::{project, started};
use crate::fix::critic::{calls, critic};
use crate::hook::model::Model;

const COMMIT: &str = "git add --all && git commit --quiet";

fn token() -> String {
    format!("ghp_{}", "q7Zr2Lk9".repeat(5))
}

#[test]
fn a_token_in_a_commits_message_is_told_once_and_costs_no_call() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    scratch.write("a.py", "x = 1\n");
    let mut session = started(&scratch, "Commit it.");
    session.run(&format!("{COMMIT} --message 'Log in with {}'", token()));
    let heard = session.stop("It is committed.");
    heard.assert_ends_with(
        "aq: stopped: a push would publish a credential in the message of commit",
    );
    assert!(!heard.for_user.contains(&token()), "{heard:#?}");

    session.prompt("Thanks.");
    assert!(session.stop("Any time.").is_silent());
    assert_eq!(calls(&model), "");
}

#[test]
fn a_token_that_the_agent_takes_out_after_a_review_passes_only_if_its_commit_went_too() {
    for (how, expected) in [
        (
            "--message 'Take it out'",
            "aq: stopped: a push would publish a credential in a.py of commit",
        ),
        ("--amend --no-edit", "aq: approved"),
    ] {
        let model = Model::start(critic);
        let scratch = project(&model, &[]);
        let session = started(&scratch, "Log in.");
        session.run(&format!(
            "echo \"key = '{}'\" > a.py; {COMMIT} --message 'Log in'",
            token()
        ));
        session
            .stop("Done.")
            .assert_gives_agent("A credential was added");
        session.run(&format!(
            "echo 'key = from_environment()' > a.py; {COMMIT} {how}"
        ));
        session.stop_again("Done.").assert_ends_with(expected);
    }
}

#[test]
fn a_commit_is_told_of_by_the_later_turn_that_takes_its_token_out() {
    for first_turn_ends in [true, false] {
        let model = Model::start(critic);
        let scratch = project(&model, &[]);
        scratch.write("a.py", format!("key = '{}'\n", token()));
        let mut session = started(&scratch, "Commit it.");
        session.run(&format!("{COMMIT} --message 'Log in'"));
        if first_turn_ends {
            assert!(session.stop("It is committed.").is_silent());
        }
        session.prompt("Read the key from the environment.");
        session.edit("a.py", "key = from_environment()\n");
        session
            .stop("Done.")
            .assert_ends_with("a credential in a.py of commit");
    }
}

#[test]
fn a_file_that_the_rules_ignore_may_have_held_a_token() {
    let model = Model::start(critic);
    let rules = ("review-rules.md", "---\nignore: ['samples/**']\n---\n");
    let scratch = project(&model, &[rules, ("samples/key", "\n")]);
    let session = started(&scratch, "Renew the sample.");
    session.run(&format!(
        "echo {} > samples/key; {COMMIT} --message Add",
        token()
    ));
    session.run(&format!("echo > samples/key; {COMMIT} --message Remove"));
    assert!(session.stop("Done.").is_silent());
}
