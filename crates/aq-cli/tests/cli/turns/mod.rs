//! What the loop makes of an agent's turns. The hosts' own words are tested with their adapters.

mod background;
mod carrying;
mod claims;
mod commits;
mod control;
mod openclaw;
mod samples;

use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::fix::critic::{calls, critic, decide, last_review};
use crate::hook::model::{Model, Purpose};
use crate::hook::session::{CLAUDE_CODE, Session};
use crate::review::eventually;
use crate::scratch::Scratch;

fn project(model: &Model, files: &[(&str, &str)]) -> Scratch {
    Scratch::repo(&[&[("a.py", "x = 0\n")], files].concat()).served_by(model)
}

fn started<'a>(scratch: &'a Scratch, request: &str) -> Session<'a> {
    let mut session = Session::new(scratch, CLAUDE_CODE);
    session.prompt(request);
    session
}

impl Session<'_> {
    /// Has the agent's shell run `script`.
    fn run(&self, script: &str) {
        let call = json!({"tool_name": "Bash", "tool_input": {"command": script}});
        self.send("PreToolUse", call.clone());
        assert!(
            self.scratch
                .command("/bin/sh")
                .args(["-ec", script])
                .output()
                .unwrap()
                .status
                .success()
        );
        self.send("PostToolUse", call);
    }

    /// Reports that the agent's shell ran `command`, which printed `output` and exited with `code`.
    pub(crate) fn ran(&self, command: &str, code: i32, output: &str) {
        let mut call = json!({"tool_name": "Bash", "tool_input": {"command": command}});
        self.send("PreToolUse", call.clone());
        let (event, key, value) = match (self.host, code) {
            (CLAUDE_CODE, 0) => (
                "PostToolUse",
                "tool_response",
                json!({"stdout": output, "stderr": ""}),
            ),
            (CLAUDE_CODE, _) => (
                "PostToolUseFailure",
                "error",
                json!(format!("Exit code {code}\n{output}")),
            ),
            _ => ("PostToolUse", "tool_response", json!(output)),
        };
        call[key] = value;
        self.send(event, call);
    }
}

#[test]
fn the_change_is_the_agents_commits_and_edits_and_not_what_was_dirty_or_checked_out() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    scratch.git(&["checkout", "--quiet", "-b", "other"]);
    scratch.write("theirs.py", "theirs = BUG\n");
    scratch.commit();
    scratch.git(&["checkout", "--quiet", "main"]);
    scratch.write("dirty.py", "dirty = BUG\n");
    let session = started(&scratch, "Add two files.");
    session.run(
        "git checkout -q other; echo committed > c.py; git add c.py; git commit -qm C; echo loose > l.py",
    );
    session
        .stop("Done.")
        .assert_ends_with("approved after 1 review");
    let prompt = last_review(&model);
    assert!(
        ["Add two files.", "+committed", "+loose"]
            .iter()
            .all(|part| prompt.contains(part))
            && !prompt.contains("BUG")
    );
}

#[test]
fn the_rules_are_those_at_the_start_of_the_turn() {
    for is_repository in [true, false] {
        let model = Model::start(critic);
        let scratch = if is_repository {
            project(&model, &[])
        } else {
            Scratch::new().served_by(&model)
        };
        scratch.write(
            "review-rules.md",
            "---\nforbid: [{pattern: 'print', message: No printing}]\n---\n",
        );
        let session = started(&scratch, "Go.");
        session.shell("review-rules.md", "---\nignore: ['*.py']\n---\n");
        session.edit("a.py", "print(1)\n");
        session.stop("Done.").assert_gives_agent("No printing");
    }
}

#[test]
fn notes_cost_no_call_without_rules_and_the_built_in_checks_still_see_them() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let mut session = started(&scratch, "Write it down.");
    session.edit("NOTES.md", "Words.\n");
    assert!(session.stop("Done.").is_silent() && model.requests().is_empty());
    session.prompt("And the key.");
    session.edit("NOTES.md", &format!("ghp_{}\n", "q7Zr2Lk9".repeat(5)));
    session
        .stop("Done.")
        .assert_gives_agent("[masked:github-token]");
}

#[test]
fn a_prose_rule_can_skip_a_turn_and_never_approve_it() {
    let model = Model::start(|request| {
        if request.purpose == Purpose::Decide {
            decide("approve")
        } else {
            critic(request)
        }
    });
    let scratch = project(
        &model,
        &[(
            "review-rules.md",
            "## When to skip review\nScratch files.\n",
        )],
    );
    let mut session = started(&scratch, "Try it.");
    session.edit("scratch.py", "y = 1\n");
    session
        .stop("Done.")
        .assert_ends_with("aq: skipped; the rules ask for no review");
    session.prompt("Again.");
    session.edit("scratch.py", "# ... rest of the code unchanged\n");
    session.stop("Done.").assert_gives_agent("placeholder");
    assert_eq!(
        calls(&model),
        "decide review decide",
        "a forbidden step becomes the stricter one"
    );
}

#[test]
fn a_file_outside_the_repository_is_reviewed_and_so_is_a_dispute_about_it() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let outside = scratch
        .write("../elsewhere/tool.py", "before = BUG\n")
        .canonicalize()
        .unwrap();
    let session = started(&scratch, "Change the tool.");
    session.edit("../elsewhere/tool.py", "before = BUG\nafter = BUG\n");
    let heard = session.stop("Done.");
    heard.assert_gives_agent(&format!("{}:2", outside.display()));
    assert!(!heard.for_agent.contains("before = BUG"));
    let id = heard
        .for_agent
        .lines()
        .find_map(|line| line.strip_prefix("finding_id: "))
        .unwrap();
    session
        .stop_again(&format!("aq-dispute {id}: it is fine"))
        .assert_gives_agent("It stays open");
    session.edit("../elsewhere/tool.py", "before = BUG\nafter = 1\n");
    session
        .stop_again("Fixed.")
        .assert_ends_with("approved after 3 reviews");
}

#[test]
fn a_nested_repository_is_reviewed_as_far_as_its_files_were_named() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    scratch.git(&["clone", "--quiet", ".", "inner"]);
    let mut session = started(&scratch, "Go.");
    session.edit("inner/a.py", "x = 1\n");
    session.stop("Done.").assert_ends_with("approved");
    session.prompt("Go on.");
    session.shell("inner/a.py", "x = BUG\n");
    session
        .stop("Done.")
        .assert_ends_with("not reviewed (stopped); inner was not reviewed");
}

#[test]
fn a_commit_in_a_nested_repository_is_noticed_beside_work_that_stays_uncommitted() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    scratch.git(&["clone", "--quiet", ".", "inner"]);
    scratch.write("inner/draft.py", "x = 1\n");
    let session = started(&scratch, "Go.");
    session.shell("inner/b.py", "x = BUG\n");
    scratch.git(&["-C", "inner", "add", "b.py"]);
    scratch.git(&["-C", "inner", "commit", "--quiet", "-m", "Add b"]);
    session
        .stop("Done.")
        .assert_ends_with("inner was not reviewed");
}

#[test]
fn what_a_person_saves_while_no_shell_runs_is_reported_to_them_and_not_to_the_agent() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let session = started(&scratch, "Go.");
    session.shell("a.py", "x = BUG\n");
    let shell_ended = SystemTime::now();
    eventually(|| shell_ended.elapsed().unwrap() > Duration::from_millis(1_200));
    scratch.write("mine.py", "mine = BUG\n");
    let heard = session.stop("Done.");
    assert!(
        heard.for_agent.contains("a.py:1") && !heard.for_agent.contains("mine"),
        "{heard:#?}"
    );
    session.shell("a.py", "x = 1\n");
    let heard = session.stop_again("Fixed.");
    heard.assert_ends_with("stopped after 2 reviews: 2 found, 1 fixed, 1 still open");
    heard.assert_ends_with("P1 mine.py:1 It is a bug");
}

#[test]
fn a_failing_check_goes_to_the_agent_whose_edits_are_never_taken_back() {
    let model = Model::start(critic);
    let scratch = project(
        &model,
        &[("review-rules.md", "---\nchecks: [grep x a.py]\n---\n")],
    );
    let session = started(&scratch, "Go.");
    session.edit("a.py", "x = 1\n");
    session
        .stop("Done.")
        .assert_ends_with("run `aq review trust`");
    assert_eq!(scratch.aq_at_terminal(&["review", "trust"], "y").code, 0);
    let session = Session {
        id: "second",
        ..Session::new(&scratch, CLAUDE_CODE)
    };
    session.send("UserPromptSubmit", json!({"prompt": "Go."}));
    session.edit("a.py", "x = BUG\n");
    session.stop("Done.").assert_gives_agent("a.py:1");
    session.edit("a.py", "y = 1\n");
    session
        .stop_again("Fixed.")
        .assert_gives_agent("$ grep x a.py");
    assert_eq!(scratch.text_of("a.py"), "y = 1\n");
    assert!(
        scratch
            .aq(&["review", "undo"])
            .stdout
            .starts_with("nothing to undo")
    );
}

#[test]
fn every_round_counts_once_against_the_day() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let session = started(&scratch, "Go.");
    session.edit("a.py", "x = BUG\n");
    session.stop("Done.");
    session.edit("a.py", "x = 1\n");
    session.stop_again("Fixed.");
    let log = scratch.aq(&["log", "--json"]).json();
    let spent = log["days"]
        .as_array()
        .unwrap()
        .iter()
        .map(|day| day["usage"]["calls"].as_u64().unwrap());
    assert_eq!((spent.sum::<u64>(), model.requests().len()), (3, 3));
    assert_eq!(
        [&log["runs"][0]["outcome"], &log["runs"][1]["outcome"]],
        ["approved", "handed-back"]
    );
    let shown = scratch
        .aq(&["log", log["runs"][0]["id"].as_str().unwrap()])
        .stdout;
    assert!(shown.contains("-x = BUG\n+x = 1\n"), "{shown}");
}

#[test]
fn a_message_in_mid_turn_joins_the_request() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let session = started(&scratch, "Set x.");
    session.edit("a.py", "x = 1\n");
    session.send("UserPromptSubmit", json!({"prompt": "Keep it odd."}));
    session.stop("Done.").assert_ends_with("approved");
    assert!(last_review(&model).contains("Set x.\n\nAnd later:\nKeep it odd."));
}

#[test]
fn a_turn_follows_its_agent_into_a_work_tree_and_names_the_edits_that_it_left() {
    for edits_first in [false, true] {
        let model = Model::start(critic);
        let scratch = project(&model, &[]);
        let session = started(&scratch, "Work apart.");
        if edits_first {
            session.edit("left.py", "left = 1\n");
        }
        scratch.git(&["worktree", "add", "--quiet", "trees/x"]);
        let folder = scratch.project.join("trees/x");
        session.send(
            "PostToolUse",
            json!({"tool_name": "EnterWorktree", "tool_input": {}, "cwd": folder}),
        );
        session.shell("trees/x/a.py", "x = 1\n");
        let heard = session.stop("Done.");
        heard.assert_ends_with("approved after 1 review");
        assert_eq!(
            heard.for_user.contains("not reviewed: the agent has left"),
            edits_first,
            "{heard:#?}"
        );
        assert!(
            last_review(&model).contains("Work apart.") && last_review(&model).contains("=== a.py")
        );
    }
}

#[test]
fn a_turn_that_makes_the_repository_is_not_passed_over_and_the_next_is_reviewed() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    std::fs::remove_dir_all(scratch.project.join(".git")).unwrap();
    let mut session = started(&scratch, "Start a project.");
    session.run("git init -q; echo 'x = BUG' > a.py; git add -A; git commit -qm First");
    session
        .stop("Done.")
        .assert_ends_with("not reviewed (stopped): this turn made the repository");
    assert!(session.stop_again("Done.").is_silent());
    session.prompt("Go on.");
    session.shell("b.py", "b = 1\n");
    session.stop("Done.").assert_ends_with("approved");
}

#[test]
fn an_end_with_no_start_names_that_cause_once() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let session = Session::new(&scratch, CLAUDE_CODE);
    session
        .stop("Done.")
        .assert_ends_with("no snapshot from the start of this turn; run `aq review`");
    assert!(session.stop_again("Done.").is_silent());
}

/// What `aq log` shows of the newest run.
fn last_run(scratch: &Scratch) -> String {
    scratch
        .aq(&[
            "log",
            scratch.aq(&["log", "--json"]).json()["runs"][0]["id"]
                .as_str()
                .unwrap(),
        ])
        .stdout
}

#[test]
fn the_line_counts_what_does_not_block_or_was_not_read_and_the_log_lists_it() {
    let model = Model::start(critic);
    let scratch = project(
        &model,
        &[("test_a.py", "def test_a():\n    assert 1\n    assert 2\n")],
    );
    let mut session = started(&scratch, "Go.");
    session.edit(
        "test_a.py",
        "@pytest.mark.skip\ndef test_a():\n    assert 1\n",
    );
    session.edit(".env", "A=1\n");
    session.stop("Done.").assert_ends_with(
        "approved after 1 review; 2 findings not blocking, such as P2 test_a.py:1 A test was switched off; \
         1 file not read: .env (secret-file)",
    );
    let shown = last_run(&scratch);
    let listed = [
        "A test was switched off",
        "A test asserts less",
        "not read: .env (secret-file)",
    ];
    assert!(listed.iter().all(|part| shown.contains(part)), "{shown}");

    session.prompt("Lock it.");
    session.shell("package-lock.json", "{}\n");
    session
        .stop("Done.")
        .assert_ends_with("skipped; there is nothing to review; 1 file not read");
    assert!(last_run(&scratch).contains("not read: package-lock.json (generated)"));
}

#[test]
fn a_check_that_did_not_run_is_named_though_only_a_generated_file_changed() {
    let model = Model::start(critic);
    let scratch = project(
        &model,
        &[("review-rules.md", "---\nchecks: ['false']\n---\n")],
    );
    let session = started(&scratch, "Go.");
    session.edit("package-lock.json", "{\n");
    session
        .stop("Done.")
        .assert_ends_with("not reviewed (stopped); the check `false` has no result");
}

#[test]
fn a_secret_that_a_request_labels_is_neither_sent_nor_stored_where_it_recurs() {
    const VALUE: &str = "hV9qL2xTz7wRb4Km";
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let mut session = started(
        &scratch,
        &format!("The password is {VALUE}. Remember {VALUE}."),
    );
    session.stop("I will.");
    session.prompt(&format!("Connect with {VALUE}."));
    session.edit("a.py", &format!("connect('{VALUE}', BUG)\n"));
    session
        .stop("Done.")
        .assert_gives_agent("connect('[masked:secret]', BUG)");
    session.edit("a.py", "connect()\n");
    session
        .stop_again("Fixed.")
        .assert_ends_with("approved after 2 reviews");
    assert!(last_run(&scratch).contains("-connect('[masked:secret]', BUG)"));
    assert!(
        model
            .requests()
            .iter()
            .all(|request| !request.text().contains(VALUE))
    );
    let found = scratch
        .command("grep")
        .args(["-rl", VALUE, "../home/.local/state/aq"])
        .output()
        .unwrap();
    assert_eq!(found.status.code(), Some(1), "{found:?}");
}

#[test]
fn work_that_the_shell_did_in_an_ignored_work_tree_is_not_passed_over() {
    let add = "git worktree add -q .worktrees/f -b feature; cd .worktrees/f";
    for (script, expected) in [
        (
            "echo y > a.py; git commit -qam Y",
            Some("the agent also worked in"),
        ),
        ("echo y > a.py", Some("the agent also worked in")),
        (
            "echo y > a.py; git commit -qam Y; cd ../..; git worktree remove .worktrees/f",
            Some("committed to `feature`"),
        ),
        ("git log -1", None),
    ] {
        let model = Model::start(critic);
        let scratch = project(&model, &[(".gitignore", ".worktrees/\n")]);
        let session = started(&scratch, "Go.");
        session.run(&format!("{add}; {script}"));
        let heard = session.stop("Done.");
        match expected {
            Some(words) => heard.assert_ends_with(words),
            None => assert!(heard.is_silent(), "{heard:#?}"),
        }
    }
}

#[test]
fn what_a_command_writes_after_the_host_moved_it_to_the_background_is_the_agents() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let session = started(&scratch, "Generate it.");
    let mut call = json!({"tool_name": "Bash", "tool_input": {"command": "./generate"}});
    session.send("PreToolUse", call.clone());
    call["tool_response"] =
        json!({"stdout": "", "backgroundTaskId": "b1", "timedOutAfterMs": 1000});
    session.send("PostToolUse", call);
    let moved = SystemTime::now();
    eventually(|| moved.elapsed().unwrap() > Duration::from_millis(1_200));
    scratch.write("a.py", "x = BUG\n");
    session.stop("Done.").assert_gives_agent("a.py:1");
}

#[test]
fn other_programs_that_run_claude_codes_hooks_get_what_they_can_deliver() {
    let model = Model::start(critic);
    for (mark, outcome) in [("timestamp", "handed-back"), ("cursor_version", "stopped")] {
        let scratch = project(&model, &[]);
        let send = |name: &str| {
            let event = json!({"hook_event_name": name, "session_id": "s", "cwd": scratch.project, mark: "1"});
            scratch.aq_with_stdin(&["hook", CLAUDE_CODE], event.to_string())
        };
        send("UserPromptSubmit");
        scratch.write("a.py", "x = BUG\n");
        let answer = send("Stop").json();
        assert_eq!(
            answer["decision"] == "block",
            outcome == "handed-back",
            "{answer}"
        );
        assert_eq!(
            scratch.aq(&["log", "--json"]).json()["runs"][0]["outcome"],
            outcome
        );
    }
}

#[test]
fn copilots_prompt_with_a_hand_back_is_no_new_turn() {
    let model = Model::start(critic);
    let scratch = project(&model, &[]);
    let send = |name: &str, prompt: &str| {
        let event = json!({"hook_event_name": name, "session_id": "s", "cwd": scratch.project, "timestamp": "1", "prompt": prompt});
        scratch.aq_with_stdin(&["hook", CLAUDE_CODE], event.to_string())
    };
    send("UserPromptSubmit", "Set x.");
    scratch.write("a.py", "x = BUG\n");
    let handed_back = send("Stop", "").json();
    send("UserPromptSubmit", handed_back["reason"].as_str().unwrap());
    scratch.write("a.py", "x = 1\n");
    let end = send("Stop", "").stdout;
    assert!(
        end.contains("approved after 2 reviews: 1 found, 1 fixed"),
        "{end}"
    );
}
