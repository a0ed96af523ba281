//! Each host's records, as they really are on disk.

use std::io::{self, Read};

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

/// A session with 50 kB for each rule, so that it is read in many pieces. The rule for server `n` is on line `4 * n + 1`, and a
/// broken line follows each.
fn long_session(rules: usize) -> String {
    let mut text = String::new();
    for n in 0..rules {
        let rule = claude("user", format!("Never reboot server{n}."));
        // The line ends fall anywhere in a piece, also within a character.
        let output = "é\n".repeat(10_000 + 37 * n);
        let result = claude("user", json!([{"type": "tool_result", "content": output}]));
        // Only a part that is otherwise passed over is damaged.
        let broken = r#"{"type":"user","message":{"content":"Hello"},"toolUseResult":"\x"}"#;
        text += &format!("{rule}\n{broken}\n\n{result}\n");
    }
    text + &format!("{}\n", claude_summary())
}

#[test]
fn a_long_session_keeps_its_order_its_line_numbers_and_its_count_of_broken_lines() {
    let transcript = Transcript::read(long_session(60).as_bytes()).unwrap();
    assert_eq!(transcript.skipped_lines(), 60);
    let audit = latest(&transcript);
    let found = Vec::from_iter(
        audit
            .signals
            .iter()
            .map(|signal| (signal.line, signal.text.to_string())),
    );
    let expected = Vec::from_iter((0..60).map(|n| (4 * n + 1, format!("Never reboot server{n}."))));
    assert_eq!((found, audit.line), (expected, 241));
}

#[test]
fn a_line_past_the_limit_is_counted_and_later_lines_keep_their_numbers() {
    let start = format!("{}\n", claude("user", "Never reboot the router."));
    let end = format!("\n{}\n", claude_summary());
    let blank_line = io::repeat(b' ').take(64 << 20);
    let transcript =
        Transcript::read(start.as_bytes().chain(blank_line).chain(end.as_bytes())).unwrap();
    assert_eq!(
        (transcript.skipped_lines(), latest(&transcript).line),
        (1, 3)
    );
}

#[test]
fn a_failure_to_read_on_is_an_error_and_an_archive_that_is_cut_short_is_a_broken_line() {
    struct Fails(io::ErrorKind);
    impl Read for Fails {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(self.0.into())
        }
    }
    let text = long_session(60) + r#"{"type":"us"#;
    let read = |kind| Transcript::read(text.as_bytes().chain(Fails(kind)));
    assert!(matches!(
        read(io::ErrorKind::TimedOut),
        Err(ReadError::Io(_))
    ));
    let cut = read(io::ErrorKind::UnexpectedEof).unwrap();
    assert_eq!((cut.skipped_lines(), cut.compactions()), (61, 1));
}

#[test]
fn a_secret_is_masked_wherever_in_the_session_its_label_stands() {
    let (labelled, bare) = (
        "Set db_password=Zx81kq0Pw2 for now.",
        "Never print Zx81kq0Pw2 in the logs.",
    );
    for messages in [[labelled, bare], [bare, labelled]] {
        let mut transcript = Transcript::default();
        messages.iter().for_each(|text| transcript.push_user(text));
        let audit = Auditor::new(&transcript).summary("");
        assert!(mentions(&audit, "Never print [masked:") && !mentions(&audit, "Zx81kq0Pw2"));
    }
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
