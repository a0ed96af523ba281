//! The user stays in charge, and hears of all that is not approved.

use serde_json::json;

use super::{project, started};
use crate::fix::critic::{calls, critic, last_review};
use crate::hook::model::Model;
use crate::hook::session::{CLAUDE_CODE, Session};

#[test]
fn the_user_skips_a_turn_and_the_agent_cannot() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let mut session = started(&scratch, "Add a print. #noreview");
    session.edit("a.py", "x = BUG\n");
    session
        .stop("Done.")
        .assert_ends_with("aq: skipped, and not reviewed");
    assert_eq!(calls(&model), "");

    session.prompt("What does `#noreview` do? Set y.");
    let timer = json!({"tool_name": "CronCreate", "tool_input": {"prompt": "Set z. #noreview"}});
    session.send("PreToolUse", timer);
    session.edit("b.py", "y = 1\n");
    session.stop("#noreview").assert_ends_with("approved");
    session.prompt("Set z. #noreview");
    session.edit("c.py", "z = 1\n");
    session.stop("Done.").assert_ends_with("approved");
}

#[test]
fn a_pause_needs_a_person_and_ends_with_resume() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    assert_eq!(scratch.aq_with_stdin(&["pause"], "yes\n").code, 2);
    assert_eq!(scratch.aq_at_terminal(&["pause"], "no").code, 1);
    assert_eq!(
        scratch.aq(&["status", "--line"]).stdout,
        "aq: off, 0 tokens today\n"
    );
    assert_eq!(scratch.aq_at_terminal(&["pause", "30m"], "yes").code, 0);
    assert!(
        scratch
            .aq(&["status", "--line"])
            .stdout
            .starts_with("aq: paused until ")
    );

    let mut session = started(&scratch, "Go.");
    session.edit("a.py", "x = 1\n");
    session
        .stop("Done.")
        .assert_ends_with("skipped, and not reviewed: reviews are paused here");
    assert_eq!(
        scratch.aq(&["resume"]).stdout,
        "Turns are reviewed again.\n"
    );
    session.prompt("Go on.");
    session.edit("a.py", "x = 2\n");
    session.stop("Done.").assert_ends_with("approved");
}

#[test]
fn status_names_what_is_unapproved_until_it_is_approved() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    assert_eq!(scratch.aq(&["install", CLAUDE_CODE]).code, 0);
    let session = started(&scratch, "Go.");
    session.edit("a.py", "x = BUG\n");
    session.stop("Done.");
    insta::with_settings!({filters => [(r"/\S+/project", "/project"), (r"\d+ tokens", "N tokens")]}, {
        insta::assert_snapshot!(scratch.aq(&["status"]).stdout, @r"
        folder      /project
        guards      loop, review, compaction, gate
        hosts       claude-code
        unapproved  still open: P1 a.py:1 It is a bug
        today       2 calls, N tokens
        ");
    });
    session.edit("a.py", "x = 1\n");
    session.stop_again("Fixed.");
    assert_eq!(
        scratch.aq(&["status", "--json"]).json()["unapproved"],
        json!([])
    );
}

#[test]
fn a_finding_that_does_not_block_reaches_the_agent_once() {
    let model = Model::start(critic);
    let scratch = project(&model, &[("test_a.py", "def test_a():\n    assert 1\n")]);
    let mut session = started(&scratch, "Go.");
    session.edit(
        "test_a.py",
        "@pytest.mark.skip\ndef test_a():\n    assert 1\n",
    );
    session.stop("Done.").assert_ends_with("approved");
    session
        .prompt("Next.")
        .assert_gives_agent("A test was switched off");
    session.stop("Hello.");
    assert!(session.prompt("And next.").is_silent());
}

#[test]
fn a_new_session_hears_of_unapproved_edits_and_after_a_clear_takes_them_over() {
    for is_cleared in [true, false] {
        let model = Model::start(critic);
        let scratch = project(&model, &[]);
        let first = started(&scratch, "Go.");
        first.edit("a.py", "x = BUG\n");
        first.stop("Done.").assert_gives_agent("x = BUG");
        if is_cleared {
            first.send("SessionEnd", json!({"reason": "clear"}));
        }
        let mut second = Session {
            id: "second",
            turn: 10,
            ..Session::new(&scratch, CLAUDE_CODE)
        };
        second
            .prompt("Set y.")
            .assert_ends_with("P1 a.py:1 It is a bug");
        second.edit("b.py", "y = 1\n");
        second.stop("Done.");
        assert_eq!(last_review(&model).contains("+x = BUG"), is_cleared);
    }
}

#[test]
fn a_whole_review_by_hand_settles_a_turn_that_got_none() {
    let scratch = crate::scratch::Scratch::repo(&[("a.py", "x = 0\n")]);
    scratch.reviewer("test -f ~/up || exit 1");
    let session = started(&scratch, "Go.");
    session.edit("a.py", "x = 1\n");
    session.edit("b.py", "y = 1\n");
    session.stop("Done.").assert_ends_with("not reviewed");
    scratch.write(scratch.home.join("up"), "");
    let is_unapproved_after = |review: &[&str]| {
        assert_eq!(scratch.aq(review).code, 0);
        scratch.aq(&["status"]).stdout.contains("unapproved")
    };
    assert!(is_unapproved_after(&["review", "--engine", "offline"]));
    assert!(is_unapproved_after(&["review", "--", "a.py"]));
    scratch.write("b.py", "");
    assert!(is_unapproved_after(&["review"]));
    scratch.write("b.py", "y = 1\n");
    assert!(!is_unapproved_after(&["review"]));
}
