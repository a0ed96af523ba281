//! The reply is held against what happened.

use serde_json::json;

use super::{project, started};
use crate::fix::critic::{calls, critic, last_review};
use crate::hook::model::Model;
use crate::hook::session::{HOSTS, Session};

const RED: &str = "F.\n1 failed, 1 passed in 0.02s";
const GREEN: &str = "..\n2 passed in 0.02s";

#[test]
fn a_claim_against_a_failed_run_goes_back_and_its_correction_costs_no_second_review() {
    for host in HOSTS {
        let model = Model::start(critic);
        let scratch = project(&model, &[]);
        let mut session = Session::new(&scratch, host);
        session.prompt("Tidy it.");
        session.edit("a.py", "x = 1\n");
        session.ran("pytest -q | tail -2", 0, RED);
        let heard = session.stop("Tidied. All tests pass.");
        insta::allow_duplicates! {
            insta::with_settings!({filters => [(r"[0-9a-f]{12}", "TAG")]}, {
                insta::assert_snapshot!(format!("{}\n\n{}", heard.for_user, heard.for_agent), @r#"
                aq: the reply says "All tests pass.", but the last run of `pytest -q | tail -2` failed; the agent is asked to make it true or correct it

                aq held your reply against what happened. You wrote:
                <<<reply TAG
                All tests pass.
                reply TAG>>>
                But your last such run failed:
                <<<run TAG
                $ pytest -q | tail -2
                F.
                1 failed, 1 passed in 0.02s
                run TAG>>>
                Make it true, or correct your reply so that the user knows how things stand.
                "#);
            });
        }
        assert!(
            last_review(&model).contains("Tidied. All tests pass.")
                && last_review(&model).contains(RED)
        );
        session
            .stop_again("One test still fails.")
            .assert_ends_with("approved after 1 review");
        assert_eq!(calls(&model), "review");
    }
}

#[test]
fn an_agent_that_keeps_to_its_claim_is_let_go_and_not_approved() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let session = started(&scratch, "Tidy it.");
    session.edit("a.py", "x = 1\n");
    session.ran("pytest", 1, RED);
    session
        .stop("The tests pass.")
        .assert_gives_agent("$ pytest");
    session
        .stop_again("The tests pass.")
        .assert_gives_agent("$ pytest");
    let heard = session.stop_again("The tests pass.");
    heard.assert_ends_with("aq: stopped: the reply says");
    assert!(!heard.for_user.contains("approved"));
}

#[test]
fn a_claim_is_unverified_until_a_run_follows_the_last_edit() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let mut session = started(&scratch, "Tidy it.");
    session.ran("pytest", 0, GREEN);
    // A file's time may lag the clock by a tick.
    std::thread::sleep(std::time::Duration::from_millis(20));
    session.edit("a.py", "x = 1\n");
    session
        .stop("All tests pass.")
        .assert_ends_with("unverified: the reply reports a pass of the tests");

    session.prompt("Once more.");
    session.edit("a.py", "x = 2\n");
    session.ran("pytest", 1, RED);
    session.ran("pytest", 0, GREEN);
    session.edit("README.md", "Words.\n");
    let heard = session.stop("All tests pass.");
    assert!(
        heard.for_user.starts_with("aq: approved") && !heard.for_user.contains("unverified"),
        "{heard:#?}"
    );
    assert_eq!(calls(&model), "review review");
}

#[test]
fn a_claim_of_a_fix_needs_a_change_somewhere() {
    let model = Model::start(critic);
    let scratch = project(&model, &[(".gitignore", "local.cfg\n")]);
    let mut session = started(&scratch, "Fix the total.");
    session.run("sed -i s/absent/y/ a.py");
    session
        .stop("I fixed the total.")
        .assert_gives_agent("no file changed");
    assert!(
        session
            .stop_again("I was wrong, and changed nothing.")
            .is_silent()
    );

    session.prompt("Fix the local config.");
    session.edit("local.cfg", "debug = 1\n");
    assert!(session.stop("I fixed the config.").is_silent());
    session.prompt("Fix the server.");
    session.ran("ssh web systemctl restart shop", 0, "");
    assert!(session.stop("I fixed the server.").is_silent());
    session.prompt("What did you change?");
    assert!(session.stop("I fixed the config.").is_silent());
    assert_eq!(calls(&model), "");
}

#[test]
fn after_go_ahead_the_reviewer_has_the_request_and_the_plan() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let mut session = started(&scratch, "Plan how to cap x.");
    session.stop("I would add a LIMIT.");
    session.prompt("Go ahead.");
    let plan = json!({"tool_name": "ExitPlanMode", "tool_input": {"plan": "1. Add LIMIT = 5"}, "tool_response": {}});
    session.send("PostToolUse", plan);
    session.edit("a.py", "LIMIT = 5\n");
    session.stop("Done.");
    for part in [
        "Plan how to cap x.",
        "I would add a LIMIT.",
        "1. Add LIMIT = 5",
        "Go ahead.",
    ] {
        assert!(last_review(&model).contains(part), "{part}");
    }
}

#[test]
fn work_left_elsewhere_while_answering_for_a_claim_is_named() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let session = started(&scratch, "Tidy it.");
    session.edit("a.py", "x = 1\n");
    session.ran("pytest", 1, RED);
    session.stop("All tests pass.");
    session.run("git worktree add -q ../other && cd ../other && echo y > b.py");
    let line = session.stop_again("One test still fails.").for_user;
    assert!(
        line.contains("not reviewed: the agent also worked in"),
        "{line}"
    );
}

#[test]
fn a_value_from_a_secret_file_is_masked_before_a_commands_output_is_stored() {
    let model = Model::start(critic);
    let scratch = project(&model, &[(".gitignore", ".env\n")]);
    scratch.write(".env", "DB_PASSWORD='q7/v\"b'\n");
    let session = started(&scratch, "Connect.");
    for spelling in ["q7/v\"b", r#"q7/v\"b"#, "q7%2Fv%22b", "q7/\x1b[31mv\"b"] {
        session.ran("./connect", 0, &format!("tried {spelling} twice"));
    }
    let sessions = scratch
        .home
        .join(".local/state/aq/sessions")
        .read_dir()
        .unwrap();
    let read = |file: std::io::Result<std::fs::DirEntry>| {
        std::fs::read_to_string(file.unwrap().path()).unwrap()
    };
    let stored: String = sessions.map(read).collect();
    assert_eq!(
        stored.matches("tried [masked:password] twice").count(),
        4,
        "{stored}"
    );
}
