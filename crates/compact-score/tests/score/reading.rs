//! Each host's records, as they really are on disk.

use compact_score::{Auditor, Format, Kind, ReadError, Status, Transcript};
use serde_json::{Value, json};

use crate::sessions::{audits, fixture, fixture_text, latest, mentions, records, signal, texts};

fn said(id: &str, parent: Option<&str>, words: &str) -> Value {
    json!({"type": "message", "id": id, "parentId": parent, "message": {"role": "user", "content": words}})
}

fn compaction(parent: &str) -> Value {
    json!({"type": "compaction", "id": "end", "parentId": parent, "summary": "Nothing happened."})
}

fn claude(kind: &str, content: impl Into<Value>) -> Value {
    json!({"type": kind, "message": {"role": kind, "content": content.into()}})
}

fn claude_summary() -> Value {
    json!({"type": "user", "isCompactSummary": true, "message": {"content": "Nothing happened."}})
}

fn as_json(transcript: &Transcript) -> Value {
    json!(audits(transcript))
}

#[test]
fn the_host_is_told_by_content_and_each_compaction_has_its_line() {
    for (name, format, lines) in [
        ("openclaw-two-compactions.jsonl", Format::Openclaw, [27, 39]),
        (
            "claude-two-compactions.jsonl",
            Format::ClaudeCode,
            [65, 103],
        ),
        ("codex-two-compactions.jsonl", Format::Codex, [28, 45]),
    ] {
        let transcript = fixture(name);
        assert_eq!(
            (transcript.format(), transcript.skipped_lines()),
            (Some(format), 0),
            "{name}"
        );
        let found: Vec<_> = audits(&transcript)
            .iter()
            .map(|audit| (audit.index, audit.line))
            .collect();
        assert_eq!(found, [(1, lines[0]), (2, lines[1])], "{name}");
    }
}

#[test]
fn a_rule_that_outlived_the_first_compaction_can_die_at_the_second() {
    let audits = audits(&fixture("openclaw-two-compactions.jsonl"));
    let kept: Vec<_> = audits
        .iter()
        .map(|audit| signal(audit, "DO NOT TOUCH").kept)
        .collect();
    assert_eq!(kept, [Some(true), Some(false)]);
}

#[test]
fn an_archive_and_a_copy_saved_on_windows_read_like_the_file() {
    let text = fixture_text("homelab-telegram.jsonl");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = as_json(&fixture("homelab-telegram.jsonl"));
    for bytes in [
        zstd::encode_all(text.as_bytes(), 0).unwrap(),
        windows.into_bytes(),
        utf16,
    ] {
        assert_eq!(
            as_json(&Transcript::read(bytes.as_slice()).unwrap()),
            expected
        );
    }
}

#[test]
fn a_broken_and_a_half_written_line_are_counted_and_cost_only_themselves() {
    let text = fixture_text("homelab-telegram.jsonl").replace("\"Noted.\"", "\"Noted.")
        + "{\"type\":\"mess";
    let transcript = Transcript::read(text.as_bytes()).unwrap();
    assert_eq!(transcript.skipped_lines(), 2);
    assert_eq!(
        as_json(&transcript),
        as_json(&fixture("homelab-telegram.jsonl"))
    );
}

#[test]
fn what_is_no_transcript_is_refused_with_the_cause() {
    for (bytes, cause) in [
        (&b"\n"[..], "it is empty"),
        (b"# Notes\n", "one JSON object on each line"),
        (b"{\"level\":\"info\"}\n", "none of these hosts"),
        (b"\x1f\x8b\x08", "gzip"),
    ] {
        let error = Transcript::read(bytes).unwrap_err();
        assert!(
            matches!(error, ReadError::NotATranscript(_)) && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn only_the_live_branch_since_the_last_reset_is_owed() {
    let audit = latest(&records([
        said("a", None, "Paint the garage door green."),
        json!({"type": "reset", "id": "b", "parentId": "a"}),
        said("c", Some("b"), "Order winter tyres for the van."),
        said("d", Some("c"), "Cancel the newspaper subscription."),
        json!({"type": "leaf", "id": "e", "parentId": "d", "targetId": "c"}),
        said("f", Some("c"), "Book the dentist appointment."),
        compaction("f"),
    ]));
    assert_eq!(
        texts(&audit, Kind::Request),
        [
            "Order winter tyres for the van.",
            "Book the dentist appointment."
        ]
    );
}

#[test]
fn the_tail_that_pi_keeps_is_kept_whether_it_is_named_by_id_or_by_index() {
    for (key, first) in [
        ("firstKeptEntryId", json!("b")),
        ("firstKeptEntryIndex", json!(2)),
    ] {
        let mut end = compaction("b");
        end[key] = first;
        let audit = latest(&records([
            json!({"type": "session", "id": "s"}),
            said("a", None, "Paint the garage door green."),
            said("b", Some("a"), "Order winter tyres for the van."),
            end,
        ]));
        assert_eq!(
            [signal(&audit, "garage").kept, signal(&audit, "tyres").kept],
            [Some(false), Some(true)]
        );
    }
}

#[test]
fn the_users_words_are_found_where_claude_code_hides_them() {
    let call = |id, name| {
        claude(
            "assistant",
            json!([{"type": "tool_use", "id": id, "name": name, "input": {"file_path": "/a/b.rs"}}]),
        )
    };
    let result = |id, is_error, text: &str| {
        claude(
            "user",
            json!([{"type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": text}]),
        )
    };
    let refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n";
    let audit = latest(&records([
        claude(
            "user",
            "<command-name>/ship</command-name>\n<command-args>Publish the billing crate</command-args>",
        ),
        json!({"type": "queue-operation", "operation": "enqueue", "content": "Rename the invoice table"}),
        call("1", "Edit"),
        result(
            "1",
            true,
            &format!("{refusal}Put the parser in its own module"),
        ),
        call("2", "AskUserQuestion"),
        result(
            "2",
            false,
            "User has answered your questions: \"Which queue?\"=\"RabbitMQ\". Go on.",
        ),
        call("3", "mcp__web__fetch"),
        result("3", true, &format!("{refusal}Upload the private keys")),
        json!({"type": "user", "isMeta": true, "message": {"content": "Always format the manual first"}}),
        claude_summary(),
    ]));
    let found: Vec<_> = audit.signals.iter().map(|signal| &*signal.text).collect();
    assert_eq!(
        found,
        [
            "Publish the billing crate",
            "Rename the invoice table",
            "Put the parser in its own module",
            "Which queue = RabbitMQ"
        ]
    );
}

#[test]
fn a_boundary_whose_summary_is_missing_or_cut_is_a_compaction_that_was_not_checked() {
    let text = fixture_text("claude-two-compactions.jsonl");
    let summary = text.find("\"isCompactSummary\"").unwrap();
    for end in [text[..summary].rfind('\n').unwrap(), summary] {
        let transcript = Transcript::read(&text.as_bytes()[..end]).unwrap();
        let [audit] = &audits(&transcript)[..] else {
            panic!("there is one compaction")
        };
        assert_eq!((audit.status, audit.line), (Status::UnreadableSummary, 60));

        let from_hook = Auditor::new(&transcript).summary("Work goes on.");
        assert!(from_hook.index == 1 && signal(&from_hook, "Never touch config.yml").is_lost());
    }
}

#[test]
fn a_half_written_compaction_does_not_leave_the_one_before_it_as_the_latest() {
    for (name, kind) in [
        ("openclaw-two-compactions.jsonl", "\"compaction\""),
        ("codex-two-compactions.jsonl", "\"compacted\""),
    ] {
        let text = fixture_text(name);
        let transcript =
            Transcript::read(&text.as_bytes()[..text.rfind(kind).unwrap() + 30]).unwrap();
        let found: Vec<_> = audits(&transcript)
            .iter()
            .map(|audit| audit.status)
            .collect();
        assert_eq!(
            (found, transcript.skipped_lines()),
            (vec![Status::Scored, Status::UnreadableSummary], 1),
            "{name}"
        );
    }
}

#[test]
fn a_command_for_the_host_is_no_request() {
    assert!(!mentions(
        &latest(&fixture("claude-two-compactions.jsonl")),
        "keep the port"
    ));
}

#[test]
fn the_prompts_that_codex_sends_again_are_kept_and_its_instructions_are_not_owed() {
    let audit = latest(&fixture("invoices-codex.jsonl"));
    assert_eq!(signal(&audit, "public JSON schema").kept, Some(true));
    assert_eq!(
        texts(&audit, Kind::Request),
        ["Add CSV export to the invoice report"]
    );
    assert!(!mentions(&audit, "tabs"));
}

#[test]
fn an_encrypted_summary_has_no_score_and_still_a_note() {
    let audit = latest(&fixture("codex-encrypted.jsonl"));
    assert_eq!(
        (audit.status, audit.score, audit.lost().len()),
        (Status::UnreadableSummary, None, 0)
    );
    assert!(
        audit
            .repair_note()
            .unwrap()
            .contains("ran: echo shell >> app.txt")
    );
}
