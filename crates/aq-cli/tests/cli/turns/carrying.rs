//! What ended unapproved goes with the next turn that edits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{project, started};
use crate::fix::critic::{calls, critic, last_review};
use crate::hook::model::{Model, Reply};

#[test]
fn a_turn_that_met_an_outage_is_reviewed_with_the_next_that_edits() {
    let is_down = Arc::new(AtomicBool::new(true));
    let flag = Arc::clone(&is_down);
    let model = Model::start(move |it| {
        if flag.load(Ordering::Relaxed) {
            Reply::status(400)
        } else {
            critic(it)
        }
    });
    let scratch = project(&model, &[]);
    let mut session = started(&scratch, "First wish.");
    session.edit("a.py", "x = BUG\n");
    session.edit("../outside.py", "far = 1\n");
    session
        .stop("Done.")
        .assert_ends_with("not reviewed (error)");
    is_down.store(false, Ordering::Relaxed);

    let asked = model.requests().len();
    session.prompt("Thanks.");
    assert!(session.stop("You are welcome.").is_silent() && model.requests().len() == asked);
    scratch.write("person.py", "person = 1\n");
    scratch.commit();
    session.prompt("Second wish.");
    session.edit("README.md", "Words.\n");
    session.stop("Done.").assert_gives_agent("x = BUG");
    let prompt = last_review(&model);
    assert!(
        ["First wish.", "Second wish.", "+far = 1"]
            .iter()
            .all(|part| prompt.contains(part))
    );
    assert!(!prompt.contains("person.py"));

    session.edit("a.py", "x = 1\n");
    session.stop_again("Fixed.").assert_ends_with("approved");
    session.prompt("Third wish.");
    session.edit("b.py", "b = 1\n");
    session.stop("Done.").assert_ends_with("approved");
    let prompt = last_review(&model);
    let as_background = "An earlier request, which may be done already:\nFirst wish.";
    assert!(!prompt.contains("a.py") && !prompt.replace(as_background, "").contains("First wish."));
}

#[test]
fn the_findings_of_a_stuck_turn_are_judged_again() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let mut session = started(&scratch, "Go.");
    session.edit("a.py", "x = BUG\n");
    let id = session
        .stop("Done.")
        .for_agent
        .lines()
        .find(|line| line.starts_with("finding_id: "))
        .unwrap()
        .to_owned();
    session.stop_again("No.");
    session.stop_again("No.").assert_ends_with("stuck");
    session.prompt("Fix it after all.");
    session.edit("a.py", "x = 1\n");
    session
        .stop("Done.")
        .assert_ends_with("approved after 1 review: 1 found, 1 fixed");
    assert!(last_review(&model).contains(&id));
}

#[test]
fn a_turn_whose_end_never_came_is_not_passed_over_in_silence() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let mut session = started(&scratch, "Go.");
    session.shell("a.py", "x = BUG\n");
    session.prompt("Wait, what are you doing?");
    session
        .stop("Editing.")
        .assert_ends_with("not reviewed (aborted): an earlier turn was cut short");
    session.prompt("I see.");
    assert!(session.stop("Good.").is_silent() && calls(&model).is_empty());
    session.prompt("Go on.");
    session.shell("b.py", "b = 1\n");
    session.stop("Done.").assert_gives_agent("x = BUG");
}

#[test]
fn a_change_that_is_too_large_to_review_does_not_spoil_the_turns_after_it() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    scratch.settings("maxReviewPasses = 1");
    let mut session = started(&scratch, "Generate it.");
    session.shell("large.py", &"value = 1234567890\n".repeat(20_000));
    session.stop("Done.").assert_ends_with("the limit is 1");
    session.prompt("Now a small one.");
    session.edit("a.py", "x = 1\n");
    session.stop("Done.").assert_ends_with("approved");
}

#[test]
fn what_is_carried_survives_tidying_and_the_snapshots_stay_bounded() {
    let model = Model::start(|_| Reply::status(400));
    let scratch = project(&model, &[]);
    let mut session = started(&scratch, "Go.");
    session.shell("untracked.py", "carried = BUG\n");
    session.stop("Done.").assert_ends_with("not reviewed");
    for turn in 0..130 {
        scratch.write("person.txt", format!("{turn}\n"));
        session.prompt("Just a question.");
        scratch.write("untracked.py", "carried = BUG\n");
    }
    let listed = scratch
        .command("grep")
        .args(["-rc", "", "../home/.local/state/aq"])
        .output()
        .unwrap()
        .stdout;
    let files = String::from_utf8(listed).unwrap().lines().count();
    // Each turn wrote a blob and a tree, and those of the last 64 at most are still there.
    assert!(files < 2 * 64 + 20, "{files} files");

    let model = Model::start(critic);
    let (id, turn) = (session.id, session.turn);
    let scratch = scratch.served_by(&model);
    let session = crate::hook::session::Session {
        scratch: &scratch,
        host: super::CLAUDE_CODE,
        id,
        turn,
    };
    session.edit("a.py", "x = 1\n");
    session.stop("Done.");
    assert!(last_review(&model).contains("+carried = BUG"));
}

#[test]
fn findings_whose_edits_went_to_another_branch_are_not_called_fixed() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let mut session = started(&scratch, "Go.");
    session.edit("a.py", "x = BUG\n");
    session.stop("Done.");
    session.stop_again("No.");
    session.stop_again("No.").assert_ends_with("stuck");
    scratch.git(&["checkout", "--quiet", "-b", "later"]);
    scratch.commit();
    scratch.git(&["checkout", "--quiet", "main"]);
    session.prompt("Something else.");
    session.edit("b.py", "b = 1\n");
    let heard = session.stop("Done.");
    heard.assert_ends_with("not reviewed: an earlier turn's findings");
    assert!(
        heard
            .for_user
            .starts_with("aq: approved after 1 review (aq log"),
        "{heard:#?}"
    );
}
