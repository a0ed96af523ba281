//! Reviews that Claude Code does not wait for.

use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::json;

use super::started;
use crate::hook::session::{CLAUDE_CODE, Session};
use crate::review::eventually;
use crate::scratch::{Ran, Scratch};

/// Finds the bug in `a.py` if it is shown it, and answers only while the file `go` is in the home folder.
const REVIEWER: &str = r#"
request=$(cat)
case $request in *'"decide"'*) echo '{"action":"fix","reason":"","focus":null,"model":null}'; exit ;; esac
printf '%s\n' "$request" >> "$HOME/requests"
until [ -e "$HOME/go" ]; do sleep 0.02; done
id=$(printf '%s' "$request" | sed -n 's/.*pass_id: \([0-9a-f]\{12\}\).*/\1/p' | sed -n '$p')
prior=$(printf '%s' "$request" | sed -n 's/.*finding_id: \([0-9a-f]*\).*/\1/p')
status=fixed; case $(cat "$HOME/../project/a.py") in *BUG*) status=open ;; esac
finding='{"title":"It is a bug","body":"It fails.","priority":"P1","confidence":1,"category":"bug","code_location":{"file_path":"a.py","line":1},"excerpt":"x = BUG"}'
case $request in *'+x = BUG'*) ;; *) finding= ;; esac
[ -z "$prior" ] || { finding=; prior="{\"id\":\"$prior\",\"status\":\"$status\"}"; }
echo "{\"pass_id\":\"$id\",\"review_completion\":\"complete\",\"findings\":[$finding],\"prior\":[$prior],\"overall_correctness\":\"patch is correct\"}"
"#;

const WAKE: &str = "<task-notification>\n<summary>aq</summary>\n</task-notification>\n<system-reminder>…</system-reminder>";

fn project(settings: &str) -> Scratch {
    let scratch = Scratch::repo(&[("a.py", "x = 0\n")]);
    let reviewer = scratch.program("reviewer", REVIEWER);
    scratch.settings(&format!(
        "engine = 'command'\ncommand = ['{}']\n{settings}",
        reviewer.display()
    ));
    scratch
}

impl Scratch {
    fn reviews(&self) -> Vec<String> {
        let requests = std::fs::read_to_string(self.home.join("requests")).unwrap_or_default();
        requests.lines().map(str::to_owned).collect()
    }

    fn let_the_reviewer_answer(&self) {
        self.write(self.home.join("go"), "");
    }
}

impl Session<'_> {
    fn start_stop(&self, flag: &str, follows_wake: bool) -> Child {
        let event = self.event(
            "Stop",
            json!({"last_assistant_message": "Done.", "stop_hook_active": follows_wake}),
        );
        let mut command = self.scratch.command(env!("CARGO_BIN_EXE_aq"));
        command.args(["hook", CLAUDE_CODE, flag]);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(event.to_string().as_bytes())
            .unwrap();
        child
    }

    /// Ends the turn, and waits until the reviewer has been asked.
    fn stop_under_review(&self) -> Child {
        let asked = self.scratch.reviews().len();
        let child = self.start_stop("--background", false);
        eventually(|| self.scratch.reviews().len() > asked);
        child
    }
}

fn end_of(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

#[test]
fn exactly_one_of_the_two_entries_reviews() {
    for (settings, attended, reviewing) in [
        ("", "1", "--background"),
        ("", "0", "--foreground"),
        ("background = false", "1", "--foreground"),
    ] {
        let mut scratch = project(settings);
        scratch
            .set("CLAUDE_CODE_SESSION_ATTENDED", attended)
            .let_the_reviewer_answer();
        let session = started(&scratch, "Go.");
        session.edit("a.py", "x = 1\n");
        let other = if reviewing == "--background" {
            "--foreground"
        } else {
            "--background"
        };
        assert_eq!(end_of(session.start_stop(other, false)).stdout, "");
        assert!(
            end_of(session.start_stop(reviewing, false))
                .stdout
                .contains("approved")
        );
    }
}

#[test]
fn a_finding_wakes_the_agent_after_the_next_turn_and_the_wake_keeps_the_count() {
    let scratch = project("maxIterations = 2");
    let mut session = started(&scratch, "Set x.");
    session.edit("a.py", "x = BUG\n");
    let review = session.stop_under_review();
    assert!(
        scratch
            .aq(&["status", "--line"])
            .stdout
            .starts_with("aq: reviewing")
    );
    assert!(session.prompt("What is x?").is_silent());
    assert_eq!(end_of(session.start_stop("--background", false)).stdout, "");

    scratch.let_the_reviewer_answer();
    let woken = end_of(review);
    assert!(
        woken.code == 2 && woken.stderr.contains("It is a bug"),
        "{woken:#?}"
    );
    session
        .prompt(WAKE)
        .assert_ends_with("review 1 of at most 2 left 1 blocking problem");
    session.edit("b.py", "y = 1\n");
    assert_eq!(end_of(session.start_stop("--background", true)).code, 0);
    session
        .prompt("Well?")
        .assert_ends_with("max-iterations after 2 reviews");
}

#[test]
fn edits_made_meanwhile_get_a_review_of_their_own() {
    let scratch = project("");
    let mut session = started(&scratch, "Set x.");
    session.edit("a.py", "x = 1\n");
    let first = session.stop_under_review();
    session.prompt("Set y.");
    session.edit("b.py", "y = 2\n");
    let second = session.start_stop("--background", false);
    scratch.let_the_reviewer_answer();
    assert_eq!([end_of(first).code, end_of(second).code], [0, 0]);

    let has = |review: &String| {
        [
            review.contains("=== a.py (modified"),
            review.contains("=== b.py (added"),
        ]
    };
    assert_eq!(
        scratch.reviews().iter().map(has).collect::<Vec<_>>(),
        [[true, false], [false, true]]
    );
    assert_eq!(
        scratch.aq(&["status", "--json"]).json()["unapproved"],
        json!([])
    );
}

#[test]
fn a_turn_whose_end_comes_after_the_next_prompt_is_still_reviewed() {
    let scratch = project("");
    scratch.let_the_reviewer_answer();
    let mut session = started(&scratch, "Set x.");
    session.edit("a.py", "x = BUG\n");
    session.prompt("A prompt that was queued.");
    session.turn -= 1;
    assert_eq!(end_of(session.start_stop("--background", false)).code, 2);
}

#[test]
fn a_token_that_was_committed_is_told_of_once_the_woken_agent_has_taken_it_out() {
    let scratch = project("");
    scratch.let_the_reviewer_answer();
    let mut session = started(&scratch, "Log in.");
    session.edit("a.py", &format!("key = 'ghp_{}'\n", "q7Zr2Lk9".repeat(5)));
    session.run("git commit --quiet --all --message 'Log in'");
    assert_eq!(end_of(session.start_stop("--background", false)).code, 2);
    session.prompt(WAKE);
    session.edit("a.py", "key = from_environment()\n");
    assert_eq!(end_of(session.start_stop("--background", true)).code, 0);
    session
        .prompt("Next.")
        .assert_ends_with("a credential in a.py of commit");
}

#[test]
fn a_turn_whose_end_comes_after_the_next_prompt_has_its_commits_checked() {
    let scratch = project("");
    scratch.let_the_reviewer_answer();
    let mut session = started(&scratch, "Set x.");
    session.edit("a.py", "x = 1\n");
    let token = format!("ghp_{}", "q7Zr2Lk9".repeat(5));
    session.run(&format!("git commit --quiet --all --message 'Use {token}'"));
    let overtaken = Session { ..session };
    session.prompt("Next.");
    assert_eq!(end_of(overtaken.start_stop("--background", false)).code, 0);
    session
        .prompt("Well?")
        .assert_ends_with("stopped: a push would publish a credential in the message");
}

#[test]
fn a_finding_whose_code_is_gone_wakes_nobody() {
    let scratch = project("");
    let mut session = started(&scratch, "Set x.");
    session.edit("a.py", "x = BUG\n");
    let review = session.stop_under_review();
    scratch.write("a.py", "x = 1\n");
    scratch.let_the_reviewer_answer();
    assert_eq!(end_of(review).code, 0);
    session
        .prompt("Next.")
        .assert_ends_with("the code of its findings has changed since");
}

#[test]
fn a_result_outlives_its_session_and_so_does_a_review_that_was_killed() {
    for is_killed in [false, true] {
        let scratch = project("");
        let first = started(&scratch, "Set x.");
        first.edit("a.py", "x = BUG\n");
        let mut review = first.stop_under_review();
        first.send("SessionEnd", json!({"reason": "prompt_input_exit"}));
        if is_killed {
            review.kill().unwrap();
            std::thread::sleep(std::time::Duration::from_millis(2_100));
        }
        scratch.let_the_reviewer_answer();
        assert_ne!(
            review.wait().unwrap().code(),
            Some(2),
            "there is no agent left to wake"
        );
        let mut second = Session {
            id: "second",
            ..Session::new(&scratch, CLAUDE_CODE)
        };
        let expected = if is_killed {
            "was cut off"
        } else {
            "P1 a.py:1 It is a bug"
        };
        second.prompt("Hello.").assert_ends_with(expected);
    }
}
