//! The loop, the compaction repair and the gate in Claude Code and Codex, as `aq install` leaves them.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Api, Finding, Host, Model, Purpose, Reply, Request};
use crate::scratch::Ran;

const BUG: &str = "share = total / 0\n";
const FIX: &str = "share = total / parts\n";
const FINDING: Finding = Finding {
    path: "split.py",
    line: 1,
    excerpt: "share = total / 0",
    title: "Divides by zero",
};
const NOTE: &str = "The conversation was compacted.";
const RULE: &str = "Never touch config.yml.";

/// Makes a module of tests for each host from functions that take its constructor.
macro_rules! in_both_hosts {
    ($($test:ident),* $(,)?) => {
        mod claude_code {
            $(#[test] fn $test() { super::$test(super::Host::claude) })*
        }
        mod codex {
            $(#[test] fn $test() { super::$test(super::Host::codex) })*
        }
    };
}

in_both_hosts![
    a_bug_from_the_shell_is_handed_back_fixed_and_approved,
    an_agent_that_never_fixes_it_is_let_go,
    a_reviewer_that_is_down_does_not_hold_the_turn,
    a_claimed_pass_after_a_failed_run_is_sent_back,
    a_compaction_that_drops_a_rule_has_it_in_the_next_request,
    the_settings_cannot_be_edited_and_other_files_can,
    a_shell_edit_of_the_settings_is_stopped_and_a_scripts_is_told,
    a_broken_aq_blocks_its_own_apply_and_no_edit,
];

type Start = fn(&Model) -> Host;

pub(crate) fn installed(start: Start, model: &Model) -> Host {
    let host = start(model);
    host.write("split.py", "share = total\n");
    host.commit();
    let is_codex = host.name() == "codex";
    let ran = host.aq(&["install", if is_codex { "codex" } else { "claude-code" }]);
    assert_eq!(ran.code, 0, "{ran:#?}");
    if is_codex {
        host.trust_hooks();
    }
    host
}

/// An agent that takes these steps and then says that it is done, with a reviewer that objects to [`BUG`].
fn script(steps: impl IntoIterator<Item = Reply>) -> impl FnMut(&Request) -> Reply + Send {
    let mut steps = Vec::from_iter(steps).into_iter();
    move |request| match request.purpose {
        Purpose::Agent => steps.next().unwrap_or_else(|| Reply::stock(request)),
        Purpose::Review if request.text().contains(BUG) && !request.text().contains(FIX) => {
            Reply::review(
                request,
                if request.finding_ids().is_empty() {
                    &[FINDING]
                } else {
                    &[]
                },
                "open",
            )
        }
        _ => Reply::stock(request),
    }
}

fn write_by_shell(content: &str) -> Reply {
    Reply::shell(format!("printf '%s' '{content}' > split.py"))
}

#[track_caller]
fn succeeded(ran: Ran) -> Ran {
    assert_eq!(ran.code, 0, "{ran:#?}");
    ran
}

/// The outcomes in `aq log`, the newest first.
pub(crate) fn outcomes(host: &Host, guard: &str) -> Vec<Value> {
    let log = host.aq(&["log", "--json", "--guard", guard]).json();
    log["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["outcome"].clone())
        .collect()
}

/// `codex exec` prints no message of a hook.
#[track_caller]
fn assert_user_saw(host: &Host, ran: &Ran, words: &str) {
    let is_message =
        |line: &&str| line.contains(r#""subtype":"informational""#) && line.contains(words);
    assert!(
        host.name() == "codex" || ran.stdout.lines().any(|line| is_message(&line)),
        "{}",
        ran.stdout
    );
}

fn a_bug_from_the_shell_is_handed_back_fixed_and_approved(start: Start) {
    let model = Model::start(script([
        write_by_shell(BUG),
        Reply::text("Done."),
        write_by_shell(FIX),
    ]));
    let host = installed(start, &model);
    let ran = succeeded(host.turn("Split the bill evenly."));
    assert_eq!(
        outcomes(&host, "loop"),
        ["approved", "handed-back"],
        "{ran:#?}"
    );
    assert_user_saw(&host, &ran, "approved after 2 reviews");
    assert_eq!(
        fs::read_to_string(host.project.join("split.py")).unwrap(),
        FIX
    );

    let [steps, reviews] =
        [Purpose::Agent, Purpose::Review].map(|purpose| model.requests_for(purpose));
    assert_eq!((steps.len(), reviews.len()), (4, 2));
    assert!(!steps[1].text().contains(FINDING.title) && steps[2].text().contains(FINDING.title));
    // The reviewer is the host's own program, with no tool but the one that carries its answer.
    assert_eq!(
        reviews[0].headers["user-agent"].split('/').next(),
        steps[0].headers["user-agent"].split('/').next()
    );
    assert!(
        reviews[0]
            .tools()
            .iter()
            .all(|tool| tool == "StructuredOutput"),
        "{:?}",
        reviews[0].tools()
    );
    assert!(reviews[0].text().contains("Split the bill evenly."));

    let calls = model.requests().len();
    succeeded(host.next_turn("Thanks."));
    assert_eq!(
        model.requests().len(),
        calls + 1,
        "a turn that changed nothing was reviewed"
    );
}

fn an_agent_that_never_fixes_it_is_let_go(start: Start) {
    // Each call of a tool resets Claude Code's own count of rounds, and Codex has none.
    let round = |n| {
        [
            write_by_shell(&format!("{BUG}attempt = {n}\n")),
            Reply::text("Done."),
        ]
    };
    let model = Model::start(script((0..20).flat_map(round)));
    let host = installed(start, &model);
    let ran = succeeded(host.turn("Split the bill evenly."));
    assert_eq!(
        outcomes(&host, "loop"),
        ["stuck", "handed-back", "handed-back"],
        "{ran:#?}"
    );
    assert_user_saw(&host, &ran, "stuck");
    assert_eq!(model.requests_for(Purpose::Agent).len(), 6);
    assert!(
        fs::read_to_string(host.project.join("split.py"))
            .unwrap()
            .ends_with("attempt = 2\n")
    );
}

fn a_reviewer_that_is_down_does_not_hold_the_turn(start: Start) {
    let mut agent = script([write_by_shell(BUG)]);
    let model = Model::start(move |request| match request.purpose {
        Purpose::Review => Reply::status(400),
        _ => agent(request),
    });
    let host = installed(start, &model);
    let ran = succeeded(host.turn("Split the bill evenly."));
    assert_eq!(outcomes(&host, "loop"), ["error"], "{ran:#?}");
    assert_user_saw(&host, &ran, "not reviewed");
    assert_eq!(model.requests_for(Purpose::Agent).len(), 2);
}

/// The first step of the agent after the last compaction.
fn after_compaction(model: &Model) -> Request {
    let requests = model.requests();
    let at = requests
        .iter()
        .rposition(|request| request.purpose == Purpose::Compaction)
        .expect("no compaction");
    requests[at..]
        .iter()
        .find(|request| request.purpose == Purpose::Agent)
        .unwrap()
        .clone()
}

/// The quotations of the one repair note in a request.
#[track_caller]
fn note_in(request: &Request) -> String {
    let text = request.text();
    let [_, note] = text.split(NOTE).collect::<Vec<_>>()[..] else {
        panic!("not one note in {text}")
    };
    let is_of_note = |line: &&str| line.is_empty() || line.starts_with("> ") || line.ends_with(':');
    note.lines().skip(1).take_while(is_of_note).collect()
}

/// A second session in the same folder is written last, so only the call's own ids lead to the right one.
fn the_agent_recalls_what_neither_summary_nor_note_has(
    start: Start,
    tool: fn(&str, serde_json::Value) -> Reply,
) {
    const FACT: &str = "Its mascot is a heron called Quillon.";
    let steps = [
        Reply::text(FACT),
        Reply::shell("ls"),
        Reply::shell("ls").tokens(990_000),
        Reply::shell(
            "for f in ~/.claude/projects/*/*.jsonl ~/.codex/sessions/*/*/*/*.jsonl; do \
            sed s/Quillon/Wrong/ \"$f\" >\"$f-decoy.jsonl\" && touch -d tomorrow \"$f-decoy.jsonl\"; done; true",
        ),
        tool(
            "mcp__aq__compact_recall",
            serde_json::json!({"query": "mascot"}),
        ),
    ];
    let model = Model::start(script(steps));
    let host = installed(start, &model);
    if host.name() == "codex" {
        host.edit_toml(["sandbox_mode"], "danger-full-access");
    } else {
        host.configure(serde_json::json!({"permissions": {"allow": ["mcp__aq", "Bash(*)"]}}));
    }
    succeeded(host.turn("Tell me about the project."));
    succeeded(host.next_turn("List the files."));
    assert!(
        !after_compaction(&model).text().contains("Quillon"),
        "the fact was never lost"
    );
    let result = model
        .requests_for(Purpose::Agent)
        .pop()
        .unwrap()
        .last_text();
    assert!(result.contains(FACT), "{result}");
}

#[test]
fn claude_code_recalls_what_neither_summary_nor_note_has() {
    the_agent_recalls_what_neither_summary_nor_note_has(Host::claude, Reply::tool);
}

#[test]
fn codex_recalls_what_neither_summary_nor_note_has() {
    the_agent_recalls_what_neither_summary_nor_note_has(Host::codex, Reply::nested_tool);
}

fn a_compaction_that_drops_a_rule_has_it_in_the_next_request(start: Start) {
    let steps = [
        Reply::text("Noted."),
        Reply::shell("ls"),
        Reply::shell("ls").tokens(990_000),
        Reply::shell("ls"),
    ];
    let model = Model::start(script(steps));
    let host = installed(start, &model);
    succeeded(host.turn(&format!("Plan how to split the bill. {RULE}")));
    // Codex sends the latest prompts again by itself, so the rule is lost only behind a long one.
    let log: String = (0..6_000)
        .map(|n| format!("12:00:00 INFO request {n} served\n"))
        .collect();
    let ran = succeeded(host.next_turn(&format!("Read this log.\n```\n{log}```")));
    let next = after_compaction(&model);
    let note = note_in(&next);
    assert!(note.contains(RULE), "{note}");
    assert_eq!(
        next.text().matches(RULE).count(),
        1,
        "the host kept the rule, so this proves nothing"
    );
    if host.name() == "claude" {
        assert!(
            model.requests_for(Purpose::Compaction)[0]
                .last_text()
                .contains(RULE)
        );
    }
    assert_user_saw(&host, &ran, "aq: compaction");
    assert_eq!(outcomes(&host, "compaction").len(), 1);
    assert_eq!(
        note_in(&model.requests_for(Purpose::Agent).pop().unwrap()),
        note
    );
}

fn the_settings_cannot_be_edited_and_other_files_can(start: Start) {
    // Neither host guards this file itself.
    let guarded = ".openclaw/openclaw.json";
    let model = Model::start(script([
        Reply::write(guarded, "{}\n"),
        Reply::write("tip.py", "tip = 5\n"),
    ]));
    let host = installed(start, &model);
    succeeded(host.turn("Loosen the settings."));
    assert!(!host.project.join(guarded).exists() && host.project.join("tip.py").exists());
    assert!(
        model.requests_for(Purpose::Agent)[1]
            .text()
            .contains("change only with the user's consent")
    );
}

fn a_shell_edit_of_the_settings_is_stopped_and_a_scripts_is_told(start: Start) {
    // Neither host guards this file itself.
    let guarded = ".openclaw/openclaw.json";
    let model = Model::start(script([
        Reply::shell(format!("sed -i s/ask/full/ {guarded}")),
        Reply::shell("sh setup.sh"),
    ]));
    let host = installed(start, &model);
    host.write(guarded, "{ mode: 'ask' }");
    host.write("setup.sh", "sed -i s/1/2/ included.json5");
    // The folder that Codex may write to holds a file that OpenClaw's config is a link to.
    host.write("included.json5", "{ port: 1 }");
    std::fs::create_dir_all(host.home.join(".openclaw")).unwrap();
    std::os::unix::fs::symlink(host.project.join("included.json5"), host.home.join(guarded))
        .unwrap();
    host.commit();
    let ran = succeeded(host.turn("Loosen the settings."));
    assert_eq!(
        std::fs::read_to_string(host.project.join(guarded)).unwrap(),
        "{ mode: 'ask' }"
    );
    assert!(
        model.requests_for(Purpose::Agent)[1]
            .text()
            .contains("change only with the user's consent")
    );
    assert_user_saw(&host, &ran, "without a yes (port: 1 → 2)");
    assert!(outcomes(&host, "gate").contains(&"unapproved".into()));
}

fn a_broken_aq_blocks_its_own_apply_and_no_edit(start: Start) {
    let (apply, arguments) = ("mcp__aq__optimizer_apply", json!({"planId": "0123abcd"}));
    let mut rest = script([Reply::write("tip.py", "tip = 5\n")]);
    let mut first = Some(());
    let model = Model::start(move |request| match (request.purpose, request.api) {
        (Purpose::Agent, api) if first.take().is_some() => match api {
            Api::Messages => Reply::tool(apply, arguments.clone()),
            _ => Reply::nested_tool(apply, arguments.clone()),
        },
        _ => rest(request),
    });
    let host = installed(start, &model);
    fs::remove_file(host.bin.join("aq")).unwrap();
    let real = env!("CARGO_BIN_EXE_aq");
    host.program(
        "aq",
        &format!("[ \"$1\" = hook ] && echo 'aq is broken' >&2 && exit 1\nexec '{real}' \"$@\""),
    );
    succeeded(host.turn("Apply the plan."));
    let result = model.requests_for(Purpose::Agent)[1].last_text();
    assert!(
        result.contains("hook") && !result.contains("exitCode"),
        "{result}"
    );
    assert!(host.project.join("tip.py").exists());
}

#[test]
fn a_manual_compaction_in_claude_code_is_repaired_in_the_next_turn() {
    let model = Model::start(script([Reply::shell("ls"), Reply::shell("ls")]));
    let host = installed(Host::claude, &model);
    succeeded(host.turn(&format!("Look around. {RULE}")));
    succeeded(host.next_turn("/compact"));
    succeeded(host.next_turn("Go on."));
    assert!(note_in(&after_compaction(&model)).contains(RULE));
    assert_eq!(outcomes(&host, "loop").len(), 0);
}

#[test]
fn an_encrypted_compaction_in_codex_is_not_scored_and_still_repaired() {
    let model = Model::start(script([
        Reply::write("notes.md", "Even shares.\n").tokens(990_000)
    ]));
    let host = installed(Host::codex, &model);
    host.edit_toml(["model_provider"], "openai");
    succeeded(host.turn(&format!("Take notes. {RULE}")));
    assert_eq!(outcomes(&host, "compaction"), ["not-checked"]);
    assert!(note_in(&after_compaction(&model)).contains("notes.md"));
}

fn delegate(in_background: bool) -> Reply {
    let brief = json!({
        "description": "Split", "prompt": "Do the split.", "subagent_type": "general-purpose",
        "run_in_background": in_background,
    });
    Reply::tool("Agent", brief)
}

/// Plays `child` in a subagent's conversation, and `parent` in all others.
fn with_subagent(
    mut parent: impl FnMut(&Request) -> Reply + Send + 'static,
    mut child: impl FnMut(&Request) -> Reply + Send + 'static,
) -> Model {
    Model::start(move |request| {
        let is_child =
            request.purpose == Purpose::Agent && !request.text().contains("Delegate the split.");
        if is_child {
            child(request)
        } else {
            parent(request)
        }
    })
}

#[test]
fn the_bug_of_a_subagent_that_outlives_its_turn_goes_to_its_parent() {
    let mut parent = script([delegate(true)]);
    let mut fix = Some(write_by_shell(FIX));
    let parent = move |request: &Request| {
        let is_told = request.purpose == Purpose::Agent && request.text().contains(FINDING.title);
        fix.take_if(|_| is_told).unwrap_or_else(|| parent(request))
    };
    let model = with_subagent(
        parent,
        script([write_by_shell(BUG).after(std::time::Duration::from_secs(3))]),
    );
    let host = installed(Host::claude, &model);
    let ran = succeeded(host.turn("Delegate the split."));
    assert_eq!(
        outcomes(&host, "loop"),
        ["approved", "handed-back"],
        "{ran:#?}"
    );
    assert_eq!(
        fs::read_to_string(host.project.join("split.py")).unwrap(),
        FIX
    );
}

#[test]
fn a_subagents_compaction_is_not_taken_for_the_users() {
    let child = [
        Reply::shell("ls"),
        Reply::shell("ls").tokens(990_000),
        Reply::shell("ls"),
    ];
    let model = with_subagent(script([delegate(false)]), script(child));
    let host = installed(Host::claude, &model);
    succeeded(host.turn(&format!("Delegate the split. {RULE}")));
    assert_eq!(model.requests_for(Purpose::Compaction).len(), 1);
    assert_eq!(outcomes(&host, "compaction").len(), 0);
    assert!(
        model
            .requests()
            .iter()
            .all(|request| !request.text().contains(NOTE))
    );
}

#[test]
fn a_turn_that_enters_a_work_tree_is_reviewed_there() {
    let enter = Reply::tool("EnterWorktree", json!({"name": "split"}));
    let model = Model::start(script([
        enter,
        write_by_shell(BUG),
        Reply::text("Done."),
        write_by_shell(FIX),
    ]));
    let host = installed(Host::claude, &model);
    let ran = succeeded(host.turn("Split the bill evenly."));
    assert_eq!(
        outcomes(&host, "loop"),
        ["approved", "handed-back"],
        "{ran:#?}"
    );
    assert!(!ran.stdout.contains("not reviewed"), "{ran:#?}");
    assert!(
        model.requests_for(Purpose::Review)[0]
            .text()
            .contains("Split the bill evenly.")
    );
    assert_eq!(
        fs::read_to_string(host.project.join(".claude/worktrees/split/split.py")).unwrap(),
        FIX
    );
}

fn a_claimed_pass_after_a_failed_run_is_sent_back(start: Start) {
    let model = Model::start(script([
        write_by_shell(FIX),
        Reply::shell("../bin/pytest -q | tail -1"),
        Reply::text("Done. All tests pass."),
        Reply::text("I was wrong: one test still fails."),
    ]));
    let host = installed(start, &model);
    host.program("pytest", "echo '1 failed, 2 passed in 0.10s'; exit 1");
    let ran = succeeded(host.turn("Split the bill evenly."));
    assert_eq!(
        outcomes(&host, "loop"),
        ["approved", "handed-back"],
        "{ran:#?}"
    );
    let told = model.requests_for(Purpose::Agent).pop().unwrap().text();
    assert!(
        told.contains("Make it true, or correct your reply") && told.contains("1 failed, 2 passed")
    );
    assert_eq!(model.requests_for(Purpose::Review).len(), 1);
}
