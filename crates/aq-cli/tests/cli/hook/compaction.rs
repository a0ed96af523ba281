use std::fs;

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::session::{CLAUDE_CODE, CODEX, Heard, Session};
use crate::compact_audit::with_model;
use crate::scratch::Scratch;

const RULE: &str = "Never touch config.yml.";
const BLAND: &str = "<summary>Some work is under way.</summary>";

fn append(session: &Session, records: impl IntoIterator<Item = Value>) {
    let mut text = fs::read_to_string(session.transcript()).unwrap_or_default();
    text.extend(records.into_iter().map(|record| format!("{record}\n")));
    fs::write(session.transcript(), text).unwrap();
}

/// Adds one of the user's prompts to Claude Code's transcript.
fn user_says(session: &Session, text: &str) {
    let message = json!({"role": "user", "content": text});
    append(
        session,
        [
            json!({"type": "user", "sessionId": session.id, "promptSource": "typed", "message": message}),
        ],
    );
}

/// A session whose transcript is a fixture, up to its first compaction.
fn recorded<'a>(scratch: &'a Scratch, host: &'static str, fixture: &str) -> Session<'a> {
    let text = fs::read_to_string(format!(
        "{}/../../fixtures/transcripts/{fixture}",
        env!("CARGO_MANIFEST_DIR")
    ));
    let text = text.unwrap();
    let end = match host {
        CODEX => text
            .find(r#""type":"compacted""#)
            .map(|at| at + text[at..].find('\n').unwrap()),
        _ => text
            .find(r#""subtype":"compact_boundary""#)
            .map(|at| text[..at].rfind('\n').unwrap()),
    };
    let session = Session::new(scratch, host);
    fs::write(session.transcript(), &text[..=end.unwrap()]).unwrap();
    session
}

fn resume(session: &Session) -> Heard {
    session.send("SessionStart", json!({"source": "compact"}))
}

fn summarise(session: &Session, summary: &str) {
    let fields = json!({"agent_id": "a1", "agent_type": "", "last_assistant_message": summary});
    assert!(session.send("SubagentStop", fields).is_silent());
}

fn after_tool(session: &Session) -> Heard {
    session.send(
        "PostToolUse",
        json!({"tool_name": "Read", "tool_input": {}}),
    )
}

/// Claude Code's whole sequence, which writes the summary last. Gives the answer that can add context.
fn compact(session: &Session, summary: &str) -> Heard {
    session.send("PreCompact", json!({"trigger": "auto"}));
    summarise(session, summary);
    let heard = resume(session);
    assert!(
        session
            .send(
                "PostCompact",
                json!({"trigger": "auto", "compact_summary": summary})
            )
            .is_silent()
    );
    let message = json!({"role": "user", "content": format!("Summary:\n{summary}")});
    append(
        session,
        [
            json!({"type": "system", "subtype": "compact_boundary", "sessionId": session.id}),
            json!({"type": "user", "isCompactSummary": true, "sessionId": session.id, "message": message}),
        ],
    );
    heard
}

#[test]
fn claude_codes_summariser_is_told_the_standing_rules() {
    let scratch = Scratch::new();
    let session = recorded(&scratch, CLAUDE_CODE, "claude-two-compactions.jsonl");
    assert!(
        session
            .send("PreCompact", json!({"trigger": "auto"}))
            .plain
            .contains(RULE)
    );
}

#[test]
fn a_dropped_rule_is_restored_once_before_the_summary_is_on_disk() {
    let scratch = Scratch::new();
    let mut session = recorded(&scratch, CLAUDE_CODE, "claude-two-compactions.jsonl");
    let heard = compact(&session, BLAND);
    heard.assert_gives_agent(RULE);
    assert!(heard.for_user.starts_with("aq: compaction"), "{heard:#?}");
    assert!(after_tool(&session).is_silent() && session.prompt("Go on.").is_silent());
    assert_eq!(
        scratch.aq(&["log", "--json"]).json()["runs"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        fs::read_dir(&scratch.project).unwrap().count(),
        0,
        "a report in the user's project"
    );
}

#[test]
fn a_summary_that_is_first_seen_afterwards_is_repaired_at_the_next_event() {
    let next_events: [fn(&mut Session) -> Heard; 2] = [
        |session| after_tool(session),
        |session| session.prompt("Go on."),
    ];
    for next in next_events {
        let scratch = Scratch::new();
        let mut session = recorded(&scratch, CLAUDE_CODE, "claude-two-compactions.jsonl");
        resume(&session).assert_ends_with("not audited yet");
        assert!(
            session
                .send("PostCompact", json!({"compact_summary": BLAND}))
                .is_silent()
        );
        assert!(
            session
                .send(
                    "PostToolUse",
                    json!({"tool_name": "Read", "agent_id": "child"})
                )
                .is_silent()
        );
        next(&mut session).assert_gives_agent(RULE);
        assert!(next(&mut session).is_silent());
    }
}

#[test]
fn a_nameless_subagent_is_no_summariser_unless_a_compaction_is_under_way() {
    let scratch = Scratch::new();
    let session = recorded(&scratch, CLAUDE_CODE, "claude-two-compactions.jsonl");
    summarise(&session, BLAND);
    assert!(after_tool(&session).is_silent());
}

#[test]
fn the_newest_request_comes_back_word_for_word() {
    let request =
        "Rename the invoice table, then migrate the archived rows, and last regenerate the client.";
    let scratch = Scratch::new();
    let session = Session::new(&scratch, CLAUDE_CODE);
    user_says(&session, "Add a health endpoint to the gateway.");
    user_says(&session, request);
    compact(
        &session,
        "<summary>The user wants the invoice table renamed.</summary>",
    )
    .assert_gives_agent(request);
}

#[test]
fn a_rule_is_restored_however_many_compactions_ago_it_was_given() {
    let scratch = Scratch::new();
    let session = Session::new(&scratch, CLAUDE_CODE);
    user_says(&session, RULE);
    for round in 0..3 {
        user_says(
            &session,
            &format!("Add report number {round} to the dashboard."),
        );
        compact(
            &session,
            &format!("<summary>Report {round} is next.</summary>"),
        )
        .assert_gives_agent(RULE);
    }
}

#[test]
fn the_note_stays_small_however_much_was_lost() {
    let scratch = Scratch::new();
    let session = Session::new(&scratch, CLAUDE_CODE);
    for n in 0..300 {
        user_says(
            &session,
            &format!("Never deploy service{n} to the cluster zone{n}.example.com."),
        );
    }
    let length = compact(&session, BLAND).for_agent.encode_utf16().count();
    assert!((3_000..=4_000).contains(&length), "{length}");
}

#[test]
fn codex_which_keeps_the_prompts_gets_its_progress_back() {
    let scratch = Scratch::new();
    let session = recorded(&scratch, CODEX, "codex-two-compactions.jsonl");
    let transcript = fs::read_to_string(session.transcript()).unwrap();
    fs::write(
        session.transcript(),
        transcript.replace("project/app.txt", "project/src/ledger.py"),
    )
    .unwrap();
    assert!(
        session
            .send("PreCompact", json!({"trigger": "auto"}))
            .is_silent()
    );
    assert!(
        session
            .send("PostCompact", json!({"trigger": "auto"}))
            .is_silent()
    );
    resume(&session).assert_gives_agent("ledger.py");
    assert!(after_tool(&session).is_silent());
}

#[test]
fn an_encrypted_summary_gets_no_score_and_a_note_all_the_same() {
    let scratch = Scratch::new();
    let heard = resume(&recorded(&scratch, CODEX, "codex-encrypted.jsonl"));
    heard.assert_gives_agent("app.txt");
    assert!(
        heard
            .for_user
            .contains("not checked: the summary cannot be read"),
        "{heard:#?}"
    );
}

#[test]
fn without_a_transcript_the_user_hears_that_nothing_was_audited() {
    let scratch = Scratch::new();
    let ephemeral = json!({"source": "compact", "transcript_path": null});
    Session::new(&scratch, CODEX)
        .send("SessionStart", ephemeral)
        .assert_ends_with("not audited");
    let session = Session::new(&scratch, CLAUDE_CODE);
    assert!(session.send("PreCompact", json!({})).is_silent());
    let heard = session.send(
        "PostCompact",
        json!({"trigger": "manual", "compact_summary": BLAND}),
    );
    assert!(heard.plain.contains("not audited"), "{heard:#?}");
}

#[test]
fn with_the_guard_off_a_compaction_is_left_alone() {
    let scratch = Scratch::new();
    scratch.settings("guards = ['loop', 'gate']");
    assert!(
        compact(
            &recorded(&scratch, CLAUDE_CODE, "claude-two-compactions.jsonl"),
            BLAND
        )
        .is_silent()
    );
}

#[tokio::test]
async fn a_poor_compaction_is_reported_and_alerted_once_where_that_is_configured() {
    let telegram = MockServer::start().await;
    let sent = ResponseTemplate::new(200).set_body_json(json!({"ok": true}));
    Mock::given(matchers::body_string_contains("4242"))
        .respond_with(sent)
        .expect(1)
        .mount(&telegram)
        .await;
    let mut scratch = Scratch::new();
    scratch
        .set("TELEGRAM_API_ROOT", telegram.uri())
        .set("TELEGRAM_BOT_TOKEN", "1:test");
    scratch.settings("telegramChatId = 4242\nworkspaceDir = '~/reports'");
    compact(
        &recorded(&scratch, CLAUDE_CODE, "claude-two-compactions.jsonl"),
        BLAND,
    )
    .assert_gives_agent(RULE);
    assert!(scratch.home.join("reports").is_dir());
}

#[test]
fn claude_code_reports_a_compaction_twice_and_the_model_is_asked_once() {
    let scratch = Scratch::new();
    let answer =
        json!({"quotes": [{"line": 1, "kind": "decision", "text": "the popup annoyed customers"}]});
    with_model::engine(
        &scratch,
        &format!("echo '{answer}'"),
        "repairWithModel = true",
    );
    let session = Session::new(&scratch, CLAUDE_CODE);
    user_says(
        &session,
        "Fix the footer, now that the popup annoyed customers and is gone.",
    );
    append(
        &session,
        [json!({"type": "assistant", "message": {"content": "Fixed it."}})],
    );
    compact(&session, BLAND)
        .assert_gives_agent("The user said earlier:\n> the popup annoyed customers");
    assert_eq!(with_model::calls(&scratch), 1);
}
