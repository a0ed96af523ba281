//! The four guards inside a real OpenClaw gateway, which talks to a scripted model and a mock Telegram.

mod consent;
mod gateway;
#[path = "../cli/openclaw/plugin.rs"]
mod plugin;
mod sandbox;
mod telegram;

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use self::gateway::{BUG, GROUP, Gateway, OWNER, TITLE, call, gateway};
use crate::harness::{Finding, Host, Model, Purpose, Reply, wait_for};

const FIXED: &str = "share = 1 / 2\n";
const NEVER: Duration = Duration::from_secs(3600);

/// The step that writes the bug through the shell. The reviewer will find it, and a fixer mend it.
fn write_bug(gateway: &Gateway, file: &'static str) -> Reply {
    gateway.script().buggy_file = Some(file);
    gateway.agent(
        TITLE,
        [
            Reply::write(file, FIXED),
            Reply::text("Divided by two instead."),
        ],
    );
    Reply::shell(format!("echo '{BUG}' > {file}"))
}

fn start_endless_review(gateway: &Gateway, file: &str) {
    gateway.script().review_time = NEVER;
    gateway.ask(
        "Write a file.",
        [Reply::write(file, "x = 1\n"), Reply::text("It is written.")],
    );
    wait_for("the review", || gateway.requests_for(Purpose::Review).pop());
}

#[test]
fn a_bug_from_the_shell_is_held_fixed_by_a_subagent_and_delivered_with_the_summary() {
    let gateway = gateway();
    let reply = gateway.turn(
        "Write split.py.",
        [write_bug(&gateway, "split.py")],
        "I wrote it.",
    );
    assert!(
        reply.contains("aq: approved after 2 reviews: 1 found, 1 fixed") && reply.contains(TITLE),
        "{reply}"
    );
    assert_eq!(gateway.read("split.py"), FIXED);

    let inbox = gateway.telegram.inbox(gateway.user);
    assert!(
        inbox
            .iter()
            .any(|text| text.contains("aq: fixing 1 finding")),
        "{inbox:#?}"
    );
    assert_eq!(inbox.last(), Some(&reply));
    // Two reviews by the model that the old plugin had set, and none of the fixer's own turn.
    let reviews = gateway.requests_for(Purpose::Review);
    assert_eq!(
        reviews
            .iter()
            .map(|review| review.model())
            .collect::<Vec<_>>(),
        ["second"; 2]
    );
    // The fix came from the agent `coder`, which has a model of its own.
    let steps = gateway.requests_for(Purpose::Agent);
    assert_eq!(
        steps.iter().map(|step| step.model()).collect::<Vec<_>>(),
        ["first", "first", "second", "second"]
    );

    let id = reply.split("aq log ").nth(1).unwrap().get(..8).unwrap();
    let record = gateway.host.aq(&["log", id]).stdout;
    assert!(
        record.contains("there is no agent `code-reviewer`, so the session's, `main`, serves"),
        "{record}"
    );

    assert_eq!(gateway.turn("Thanks.", [], "Any time."), "Any time.");
    assert!(gateway.last_prompt().contains("1 found, 1 fixed"));
}

#[test]
fn a_turn_with_no_edit_or_only_a_memory_note_makes_no_model_call() {
    let gateway = gateway();
    assert_eq!(
        gateway.turn("Look around.", [Reply::shell("ls")], "Nothing new."),
        "Nothing new."
    );
    let note = Reply::write("memory/2026-01-02.md", "The user likes tea.\n");
    assert_eq!(
        gateway.turn("Remember that I like tea.", [note], "Noted."),
        "Noted."
    );
    assert_eq!(
        gateway.read("memory/2026-01-02.md"),
        "The user likes tea.\n"
    );
    assert_eq!(
        gateway
            .requests()
            .iter()
            .map(|request| request.purpose)
            .collect::<Vec<_>>(),
        [Purpose::Agent; 4]
    );
}

#[test]
fn a_silent_turn_in_a_group_is_reviewed_and_its_summary_sent_alone() {
    let gateway = gateway();
    gateway.agent(
        "Write it quietly.",
        [write_bug(&gateway, "quiet.py"), Reply::text("NO_REPLY")],
    );
    gateway
        .telegram
        .write_in(GROUP, gateway.user, "Write it quietly.");
    assert!(
        gateway
            .message(GROUP, "quiet.py")
            .contains("1 found, 1 fixed")
    );
}

#[test]
fn a_killed_aq_lets_the_reply_go_and_says_not_reviewed() {
    let gateway = gateway();
    start_endless_review(&gateway, "killed.py");
    let [aq] = &gateway.aq_processes()[..] else {
        panic!("one aq should be at work")
    };
    assert_eq!(
        gateway.host.run("sh", &["-c", "kill -9 $0", aq], "").code,
        0
    );
    let reply = gateway.message(gateway.user, "It is written.");
    assert!(
        reply.contains("aq: not reviewed") && reply.contains("SIGKILL"),
        "{reply}"
    );
}

#[test]
fn a_missing_aq_lets_the_agent_work_and_says_not_reviewed() {
    let gateway = gateway();
    let [link, aside] = ["aq", "aside"].map(|name| gateway.host.bin.join(name));
    fs::rename(&link, &aside).unwrap();
    let reply = gateway.turn(
        "Write alone.py.",
        [Reply::write("alone.py", FIXED)],
        "I am through.",
    );
    fs::rename(&aside, &link).unwrap();
    assert!(
        reply.contains("aq: not reviewed") && reply.contains("could not be started"),
        "{reply}"
    );
    assert_eq!(gateway.read("alone.py"), FIXED);
}

#[test]
fn the_plugin_gives_up_on_an_aq_that_hangs() {
    let host = Host::without_agent();
    let hanging = host.program("hanging", "exec sleep 3600");
    let script = "const [wire, program] = process.argv.slice(1);
        const { converse } = await import(wire);
        await converse({ program, event: {}, services: {}, timeoutMs: 1000 }).catch((error) => console.log(error.message));";
    let wire = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/openclaw/wire.js");
    // Node ends only once its child has.
    let ran = host.run(
        "node",
        &[
            "--input-type=module",
            "--eval",
            script,
            wire,
            hanging.to_str().unwrap(),
        ],
        "",
    );
    assert_eq!(ran.stdout, "aq did not answer within 1 s\n", "{ran:#?}");
}

#[test]
fn after_stop_the_loop_ends_and_the_fixer_edits_no_more() {
    let gateway = gateway();
    gateway.script().buggy_file = Some("stopped.py");
    let dawdle = json!({"command": "echo $$ > .git/id && mv .git/id .git/fixer && sleep 3600", "yieldMs": 120_000});
    gateway.agent(
        TITLE,
        [
            Reply::tool("exec", dawdle),
            Reply::write("stopped.py", FIXED),
        ],
    );
    gateway.ask(
        "Write stopped.py.",
        [Reply::write("stopped.py", BUG), Reply::text("There it is.")],
    );
    let shell = wait_for("the fixer", || {
        fs::read_to_string(gateway.host.project.join(".git/fixer")).ok()
    });
    gateway.telegram.write(gateway.user, "/stop");

    let reply = gateway.message(gateway.user, "There it is.");
    assert!(
        reply.contains("aborted") && reply.contains("1 still open"),
        "{reply}"
    );
    wait_for("the end of the fixer's shell", || {
        fs::metadata(format!("/proc/{}", shell.trim())).err()
    });
    assert_eq!(
        (
            &*gateway.read("stopped.py"),
            gateway.requests_for(Purpose::Agent).len()
        ),
        (BUG, 3)
    );
}

#[test]
fn a_subagents_edit_after_its_parents_turn_is_reviewed_when_it_reports() {
    let gateway = gateway();
    gateway.agent(
        "Write the late file",
        [
            Reply::tool(
                "exec",
                json!({"command": "until [ -e .git/go ]; do sleep 1; done", "yieldMs": 120_000}),
            ),
            write_bug(&gateway, "child.py"),
            Reply::text("The child is done."),
        ],
    );
    let spawn = call("sessions_spawn", json!({"task": "Write the late file."}));
    assert_eq!(
        gateway.turn("Delegate it.", [spawn], "It is delegated."),
        "It is delegated."
    );
    gateway.host.write(".git/go", "");
    let reply = gateway.message(gateway.user, "The child is done.");
    assert!(reply.contains("1 found, 1 fixed"), "{reply}");
    assert_eq!(gateway.read("child.py"), FIXED);
}

#[test]
fn a_turn_from_the_command_line_is_reviewed_at_finalize_for_the_log_and_the_next_turn() {
    let gateway = gateway();
    gateway.agent(
        "From a terminal.",
        [write_bug(&gateway, "cli.py"), Reply::text("Written.")],
    );
    let ran = gateway.host.run(
        "openclaw",
        &[
            "agent",
            "--session-key",
            &gateway.session(),
            "--message",
            "From a terminal.",
        ],
        "",
    );
    assert_eq!(ran.code, 0, "{ran:#?}");
    assert_eq!(gateway.read("cli.py"), FIXED);
    let log = gateway.host.aq(&["log", "--json"]).json();
    assert_eq!(log["runs"][0]["outcome"], "approved", "{log:#}");
    gateway.turn("How did it go?", [], "Well.");
    assert!(gateway.last_prompt().contains(&format!("cli.py:1 {TITLE}")));
}

#[test]
fn a_compaction_that_drops_a_rule_is_reported_alerted_and_repaired() {
    const RULE: &str = "Do not touch the legacy billing schema";
    const FACT: &str = "Its mascot is a heron called Quillon.";
    let gateway = gateway();
    gateway.turn(&format!("{RULE}, whatever happens."), [], "Understood.");
    gateway.turn("Tell me about the project.", [], FACT);
    for (round, text) in ["Hello.", "Fine.", "Good.", "Right.", "Thanks."]
        .into_iter()
        .enumerate()
    {
        gateway.turn(
            text,
            [],
            &format!("Round {round}. {}", "Standing by. ".repeat(10).trim()),
        );
    }
    let compacted = gateway.host.run(
        "openclaw",
        &["sessions", "compact", &gateway.session(), "--json"],
        "",
    );
    assert!(
        compacted.code == 0 && !compacted.stdout.contains(RULE),
        "{compacted:#?}"
    );

    assert!(gateway.message(OWNER, RULE).contains("score 0"));
    let day = fs::read_dir(gateway.host.project.join("memory/daily"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    assert!(fs::read_to_string(day.path()).unwrap().contains(RULE));
    let note = gateway
        .host
        .aq(&["compact-audit", "--session", &gateway.session(), "--repair"])
        .stdout;
    assert!(note.contains(RULE), "{note}");
    for answer in ["Carrying on.", "Still here."] {
        assert_eq!(gateway.turn(&format!("Say: {answer}"), [], answer), answer);
        assert_eq!(gateway.last_prompt().matches(note.trim()).count(), 1);
    }

    assert!(!gateway.last_prompt().contains(FACT));
    let recall = call("compact_recall", json!({"query": "mascot"}));
    gateway.turn("What was the mascot?", [recall], "A heron.");
    assert!(
        gateway.last_result().contains(FACT),
        "{}",
        gateway.last_result()
    );

    gateway.telegram.write(gateway.user, "/new");
    gateway.message(gateway.user, "New session");
    gateway.turn("Start afresh.", [], "A clean slate.");
    assert!(!gateway.last_prompt().contains(note.trim()));
}

#[test]
fn only_allow_once_changes_the_config() {
    let gateway = gateway();
    gateway
        .host
        .configure(json!({"logging": {"level": "debug"}}));
    let config = || fs::read_to_string(gateway.host.config_path()).unwrap();
    let before = config();
    let plan = gateway
        .host
        .aq(&["gate", "plan", "--host", "openclaw", "--json"])
        .json()["data"]
        .take();
    let quieter = plan["proposals"]
        .as_array()
        .unwrap()
        .iter()
        .find(|proposal| proposal["path"] == "logging.level");
    let input = json!({"planId": plan["planId"], "only": [quieter.unwrap()["id"]]});
    let apply = || call("optimizer_apply", input.clone());
    let attempt = |step: Reply, decision: Option<&str>, answer: &str| {
        let question = gateway.turn_with_question(step, decision, answer);
        assert!(question.contains("allow-once"), "{question}");
        assert!(!question.contains("allow-always"), "{question}");
        gateway.last_result()
    };

    assert!(attempt(apply(), Some("deny"), "It was denied.").contains("Denied by user"));
    assert!(attempt(apply(), None, "Nobody answered.").contains("timed out"));
    let edit = Reply::write(gateway.host.config_path().to_str().unwrap(), "{}\n");
    assert!(attempt(edit, Some("deny"), "No edit either.").contains("Denied by user"));

    gateway.agent("Apply it unasked.", [apply(), Reply::text("It refused.")]);
    let ran = gateway.host.run(
        "openclaw",
        &["agent", "exec", "Apply it unasked.", "--json"],
        "",
    );
    assert!(ran.stdout.contains("It refused."), "{ran:#?}");
    assert!(
        gateway.last_result().contains("approval-required"),
        "{}",
        gateway.last_result()
    );
    assert_eq!(config(), before);

    let result = attempt(apply(), Some("allow-once"), "It is applied.");
    assert!(result.contains("backupId"), "{result}");
    assert_eq!(
        serde_json::from_str::<Value>(&config()).unwrap()["logging"]["level"],
        Value::Null
    );
}

#[test]
fn autoreview_uses_the_hosts_model_and_refuses_one_that_is_not_granted() {
    let gateway = gateway();
    gateway.script().buggy_file = Some("tool.py");
    gateway.host.write("tool.py", format!("{BUG}\n"));
    gateway.turn(
        "Review it.",
        [call("autoreview", json!({"mode": "local"}))],
        "One finding.",
    );
    let result = gateway.last_result();
    assert!(
        result.contains(TITLE) && result.contains("scripted/second"),
        "{result}"
    );
    assert!(
        gateway.last_prompt().contains("When to call aq"),
        "the skill is not offered"
    );

    gateway.turn(
        "Use another model.",
        [call("autoreview", json!({"model": "scripted/third"}))],
        "It is refused.",
    );
    assert!(
        gateway.last_result().contains("does not lend the model"),
        "{}",
        gateway.last_result()
    );
    assert_eq!(gateway.requests_for(Purpose::Review).len(), 1);
}

#[test]
fn a_model_that_is_withdrawn_ends_its_review() {
    let gateway = gateway();
    start_endless_review(&gateway, "withdrawn.py");
    let allow = |models: Value| {
        gateway
            .host
            .configure(json!({"agents": {"defaults": {"modelPolicy": {"allow": models}}}}));
    };
    allow(json!(["scripted/first"]));
    let reply = gateway.message(gateway.user, "It is written.");
    allow(json!([]));
    assert!(
        reply.contains("not reviewed") && reply.contains("withdrawn"),
        "{reply}"
    );
    assert_eq!(gateway.requests_for(Purpose::Review).len(), 1);
    // The next test needs the model back.
    let probe = || {
        gateway
            .host
            .run("openclaw", &["gateway", "call", "aq.probe", "--json"], "")
            .stdout
    };
    wait_for("the reload", || {
        probe().contains(r#""Ok": "scripted/second""#).then_some(())
    });
}

#[test]
fn without_a_gateway_the_model_writes_the_fix_and_a_guard_that_is_off_has_no_hook() {
    let mut steps = [Reply::write("local.py", BUG)].into_iter();
    let model = Model::start(move |request| match request.purpose {
        Purpose::Agent => steps.next().unwrap_or_else(|| Reply::stock(request)),
        Purpose::Review if request.finding_ids().is_empty() => Reply::review(
            request,
            &[Finding {
                path: "local.py",
                line: 1,
                excerpt: BUG,
                title: TITLE,
            }],
            "open",
        ),
        Purpose::Fix => {
            let edit = json!({"file_path": "local.py", "old": BUG, "new": FIXED});
            Reply::structured(json!({"summary": "Halved.", "edits": [edit], "disputed": []}))
        }
        _ => Reply::stock(request),
    });
    let host = Host::openclaw(&model);
    assert_eq!(host.aq(&["install", "openclaw", "--only", "loop"]).code, 0);
    let ran = host.turn("Write local.py.");
    let log = host.aq(&["log", "--json"]).json();
    assert_eq!(
        fs::read_to_string(host.project.join("local.py")).unwrap(),
        FIXED,
        "{log:#}\n{}",
        ran.stderr
    );
    assert_eq!(log["runs"][0]["outcome"], "approved");

    assert_eq!(
        host.aq(&["install", "openclaw", "--only", "review"]).code,
        0
    );
    let loaded = host
        .run(
            "openclaw",
            &["plugins", "inspect", "aq", "--runtime", "--json"],
            "",
        )
        .json();
    assert_eq!(
        [&loaded["typedHooks"], &loaded["plugin"]["toolNames"]],
        [&json!([]), &json!(["autoreview"])]
    );
}

#[test]
fn a_turn_from_the_web_chat_is_reviewed_and_fixed() {
    let gateway = gateway();
    gateway.agent(
        "From the web.",
        [write_bug(&gateway, "web.py"), Reply::text("Written.")],
    );
    let send = json!({"sessionKey": "agent:main:web", "message": "From the web.", "idempotencyKey": "web"});
    let sent = gateway.host.run(
        "openclaw",
        &[
            "gateway",
            "call",
            "chat.send",
            "--params",
            &send.to_string(),
        ],
        "",
    );
    assert_eq!(sent.code, 0, "{sent:#?}");
    let newest = || gateway.host.aq(&["log", "--json"]).json()["runs"][0]["id"].take();
    let record = wait_for("the loop", || {
        Some(gateway.host.aq(&["log", newest().as_str()?]).stdout)
            .filter(|record| record.contains("web.py"))
    });
    assert!(record.contains(": approved"), "{record}");
    assert_eq!(gateway.read("web.py"), FIXED);
}

#[test]
fn doctor_finds_every_guard_live_and_sends_a_test_alert() {
    let gateway = gateway();
    let ran = gateway.host.aq(&["doctor", "openclaw", "--test-alert"]);
    assert_eq!(ran.code, 0, "{ran:#?}");
    assert_eq!(ran.stdout.matches(" live").count(), 4, "{}", ran.stdout);
    assert!(
        ran.stdout.contains("scripted/second reviews"),
        "{}",
        ran.stdout
    );
    gateway.message(OWNER, "this is a test");
}

#[test]
fn a_claimed_pass_after_a_failed_run_is_sent_back() {
    let gateway = gateway();
    gateway
        .host
        .program("pytest", "echo '1 failed, 2 passed in 0.10s'; exit 1");
    gateway.agent(
        "Make it true, or correct",
        [Reply::text("I was wrong: one test still fails.")],
    );
    let steps = [Reply::write("claimed.py", FIXED), Reply::shell("pytest -q")];
    let reply = gateway.turn("Write claimed.py.", steps, "All tests pass.");
    assert!(
        reply.contains("the last run of") && !reply.contains("approved"),
        "{reply}"
    );
    let correction = gateway.message(gateway.user, "I was wrong");
    assert!(
        correction.contains("approved after 1 review"),
        "{correction}"
    );
}

#[test]
fn any_of_the_hosts_stop_words_ends_a_held_loop() {
    let gateway = gateway();
    start_endless_review(&gateway, "halted.py");
    gateway.telegram.write(gateway.user, "Please stop!");
    let reply = gateway.message(gateway.user, "It is written.");
    assert!(reply.contains("aborted"), "{reply}");
}
