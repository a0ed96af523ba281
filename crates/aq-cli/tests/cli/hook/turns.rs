use std::fs;
use std::time::Duration;

use serde_json::json;

use super::model::{Finding, Model, Purpose, Reply};
use super::session::{BUG, CLAUDE_CODE, CODEX, FINDING, FIX, HOSTS, Session, project, reviewer};

#[test]
fn a_bug_goes_back_to_the_agent_and_its_fix_is_reviewed() {
    for host in HOSTS {
        let model = Model::start(reviewer);
        let scratch = project(&model);
        let mut session = Session::new(&scratch, host);
        scratch.write("draft.py", "the_users_own = 1\n");
        assert!(session.prompt("Split the bill evenly.").is_silent());
        session.shell("split.py", BUG);
        let heard = session.stop("Done.");
        heard.assert_gives_agent("split.py:1 Divides by zero");
        assert!(
            heard.for_user.starts_with("aq: ") && !heard.for_user.contains('\n'),
            "{heard:#?}"
        );
        session.edit("split.py", FIX);
        session
            .stop_again("Fixed.")
            .assert_ends_with("approved after 2 reviews");

        let [first, second] = &model.requests_for(Purpose::Review)[..] else {
            panic!("not two reviews")
        };
        assert!(
            first.text().contains("Split the bill evenly.")
                && !first.text().contains("the_users_own")
        );
        assert!(second.text().contains(FIX));
        assert_eq!(
            scratch.aq(&["log", "--json"]).json()["runs"][0]["outcome"],
            "approved"
        );
    }
}

#[test]
fn a_turn_that_changes_nothing_costs_nothing_and_says_nothing() {
    for host in HOSTS {
        let model = Model::start(reviewer);
        let scratch = project(&model);
        scratch.write("split.py", BUG);
        let mut session = Session::new(&scratch, host);
        session.prompt("What does this do?");
        session.shell("split.py", BUG);
        assert!(
            session.stop("It divides.").is_silent()
                && session.stop_again("It divides.").is_silent()
        );
        assert!(model.requests().is_empty());
    }
}

#[test]
fn a_reviewer_that_fails_never_blocks_and_is_reported_once() {
    let failures = [
        Reply::status(400),
        Reply::text("Looks good to me!"),
        Reply::text("{").cut_off(),
    ];
    for (failure, host) in failures.into_iter().zip(HOSTS.into_iter().cycle()) {
        let model = Model::start(move |_| failure.clone());
        let scratch = project(&model);
        let mut session = Session::new(&scratch, host);
        session.prompt("Split the bill.");
        session.shell("split.py", BUG);
        session.stop("Done.").assert_ends_with("not reviewed");
        session.prompt("Thanks.");
        assert!(session.stop("You are welcome.").is_silent());
    }
}

#[test]
fn a_reviewer_that_hangs_is_given_up_on_before_the_host_gives_up_on_aq() {
    let model = Model::start(|request| reviewer(request).after(Duration::from_secs(3600)));
    let scratch = project(&model);
    scratch.settings("loopTimeoutSeconds = 2");
    let mut session = Session::new(&scratch, CODEX);
    session.prompt("Split the bill.");
    session.shell("split.py", BUG);
    session.stop("Done.").assert_ends_with("not reviewed");
}

#[test]
fn a_finding_that_the_agent_disproves_is_withdrawn() {
    let model = Model::start(|request| match request.purpose {
        Purpose::Review if request.text().contains("total is a float array") => {
            Reply::review(request, &[], "withdrawn")
        }
        _ => reviewer(request),
    });
    let scratch = project(&model);
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Fill it with infinities.");
    session.shell("split.py", BUG);
    let findings = session.stop("Done.").for_agent;
    assert!(findings.contains("aq-dispute"), "{findings}");
    let id = findings
        .lines()
        .find_map(|line| line.strip_prefix("finding_id: "))
        .unwrap();
    session
        .stop_again(&format!("aq-dispute {id}: total is a float array"))
        .assert_ends_with("1 withdrawn");
}

#[test]
fn an_agent_that_ignores_a_finding_is_let_go_as_stuck() {
    for host in HOSTS {
        let model = Model::start(reviewer);
        let scratch = project(&model);
        let mut session = Session::new(&scratch, host);
        session.prompt("Split the bill.");
        session.shell("split.py", BUG);
        session.stop("Done.").assert_gives_agent("Divides by zero");
        let mut stops = (0..3).map(|_| session.stop_again("I disagree."));
        stops
            .find(|heard| heard.for_agent.is_empty())
            .unwrap()
            .assert_ends_with("stuck");
        assert_eq!(
            fs::read_to_string(scratch.project.join("split.py")).unwrap(),
            BUG
        );
    }
}

#[test]
fn aq_counts_the_rounds_itself_however_busy_the_agent_is() {
    let model = Model::start(reviewer);
    let scratch = project(&model);
    scratch.settings("maxIterations = 2");
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Split the bill.");
    session.shell("split.py", BUG);
    session.stop("Done.").assert_gives_agent("Divides by zero");
    session.shell("split.py", &format!("{BUG}tried = True\n"));
    session
        .stop_again("Done now.")
        .assert_ends_with("max-iterations");
}

#[test]
fn many_long_findings_fit_the_hosts_limit() {
    let lines: Vec<String> = (0..60)
        .map(|n| format!("share_{n} = total_{n} / 0"))
        .collect();
    let source = lines.join("\n") + "\n";
    let model = Model::start(move |request| {
        let titles: Vec<_> = (0..60)
            .map(|n| format!("Share {n} {}", "is 💥 ".repeat(20)))
            .collect();
        let finding = |n: usize| Finding {
            line: n as u32 + 1,
            excerpt: &lines[n],
            title: &titles[n],
            ..FINDING
        };
        match request.purpose {
            Purpose::Review => {
                Reply::review(request, &(0..60).map(finding).collect::<Vec<_>>(), "open")
            }
            _ => Reply::stock(request),
        }
    });
    let scratch = project(&model);
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Split the bill.");
    session.shell("split.py", &source);
    session.stop("Done.").assert_gives_agent("did not fit here");
}

#[test]
fn findings_in_another_sessions_file_go_to_the_user() {
    let model = Model::start(reviewer);
    let scratch = project(&model);
    let mut ours = Session::new(&scratch, CLAUDE_CODE);
    let mut theirs = Session {
        id: "second",
        ..Session::new(&scratch, CODEX)
    };
    ours.prompt("Add a tip.");
    theirs.prompt("Split the bill.");
    ours.edit("tip.py", "tip = 5\n");
    theirs.edit("split.py", BUG);
    ours.stop("Done.").assert_ends_with("split.py");
    theirs.stop("Done.").assert_gives_agent("Divides by zero");
}

#[test]
fn outside_a_repository_only_the_named_files_are_reviewed() {
    for host in HOSTS {
        let model = Model::start(reviewer);
        let scratch = project(&model);
        fs::remove_dir_all(scratch.project.join(".git")).unwrap();
        let mut session = Session::new(&scratch, host);
        session.prompt("Split the bill.");
        session.shell("unnamed.py", "never_sent = 1\n");
        session.edit("split.py", BUG);
        session.stop("Done.").assert_gives_agent("Divides by zero");
        assert!(
            model
                .requests()
                .iter()
                .all(|request| !request.text().contains("never_sent"))
        );
        assert!(!scratch.project.join(".git").exists());
    }
}

#[test]
fn a_subagents_events_belong_to_the_users_turn() {
    let model = Model::start(reviewer);
    let scratch = project(&model);
    let mut session = Session::new(&scratch, CODEX);
    session.prompt("Split the bill.");
    session.shell("split.py", BUG);
    let child = json!({"agent_id": "child", "agent_type": "default", "turn_id": "its-own", "prompt": "Look around."});
    for name in ["SubagentStart", "UserPromptSubmit", "SubagentStop"] {
        assert!(session.send(name, child.clone()).is_silent(), "{name}");
    }
    assert!(model.requests().is_empty());
    session.stop("Done.").assert_gives_agent("Divides by zero");
    assert!(!model.requests()[0].text().contains("Look around."));
}

#[test]
fn what_a_background_shell_writes_after_its_turn_is_reviewed_when_it_reports() {
    let model = Model::start(reviewer);
    let scratch = project(&model);
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Generate the split.");
    let call = json!({"tool_name": "Bash", "tool_input": {"command": "./generate", "run_in_background": true}});
    assert!(
        ["PreToolUse", "PostToolUse"]
            .iter()
            .all(|name| session.send(name, call.clone()).is_silent())
    );
    assert!(session.stop("It is running.").is_silent());
    // Within a second of its call, a change would count as the agent's in any case.
    std::thread::sleep(Duration::from_millis(1_500));
    scratch.write("split.py", BUG);
    session.prompt("<task-notification>It exited.</task-notification>");
    session.stop("Done.").assert_gives_agent("Divides by zero");
    let review = model.requests_for(Purpose::Review)[0].text();
    assert!(review.contains("Generate the split.") && !review.contains("It exited."));
}

#[test]
fn a_turn_is_reviewed_where_it_began_though_the_agent_has_moved() {
    let model = Model::start(reviewer);
    let scratch = project(&model);
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Split the bill.");
    session.shell("split.py", BUG);
    session
        .send("Stop", json!({"cwd": scratch.home}))
        .assert_gives_agent("Divides by zero");
}

#[test]
fn the_agents_memory_and_plans_are_no_part_of_a_change() {
    let model = Model::start(reviewer);
    let scratch = project(&model);
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Remember this.");
    session.edit(
        scratch
            .home
            .join(".claude/projects/shop/memory/facts.json")
            .to_str()
            .unwrap(),
        "{}\n",
    );
    session.edit(".claude/agent-memory/helper/facts.json", "{}\n");
    assert!(session.stop("Noted.").is_silent() && model.requests().is_empty());
}

#[test]
fn no_review_starts_inside_aqs_own_reviewer_or_with_the_loop_turned_off() {
    for (nested, settings) in [
        ("1", ""),
        ("", "enabled = false"),
        ("", "guards = ['gate']"),
    ] {
        let model = Model::start(reviewer);
        let mut scratch = project(&model);
        scratch.set("AQ_NESTED", nested).settings(settings);
        let mut session = Session::new(&scratch, CODEX);
        session.prompt("Split the bill.");
        session.shell("split.py", BUG);
        assert!(
            session.stop("Done.").is_silent() && model.requests().is_empty(),
            "{settings}"
        );
    }
}
