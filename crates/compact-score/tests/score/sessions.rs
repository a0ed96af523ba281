//! Sessions to audit, and ways to look at the result.

use std::path::{Path, PathBuf};

use compact_score::{Audit, Auditor, Kind, Signal, Transcript};
use serde_json::Value;

pub(crate) fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../fixtures/transcripts")
        .join(name)
}

pub(crate) fn fixture_text(name: &str) -> String {
    std::fs::read_to_string(fixture_path(name)).unwrap()
}

pub(crate) fn fixture(name: &str) -> Transcript {
    Transcript::read(fixture_text(name).as_bytes()).unwrap()
}

pub(crate) fn records(records: impl IntoIterator<Item = Value>) -> Transcript {
    let lines: String = records
        .into_iter()
        .map(|record| format!("{record}\n"))
        .collect();
    Transcript::read(lines.as_bytes()).unwrap()
}

/// A conversation in which the user and the agent take turns, the user first.
pub(crate) fn chat(messages: &[&str]) -> Transcript {
    let mut transcript = Transcript::default();
    for turn in messages.chunks(2) {
        transcript.push_user(turn[0]);
        turn.get(1).inspect(|answer| transcript.push_agent(answer));
    }
    transcript
}

pub(crate) fn judge(messages: &[&str], summary: &str) -> Audit {
    Auditor::new(&chat(messages)).summary(summary)
}

pub(crate) fn audits(transcript: &Transcript) -> Vec<Audit> {
    Auditor::new(transcript).compactions().collect()
}

pub(crate) fn latest(transcript: &Transcript) -> Audit {
    Auditor::new(transcript).latest().unwrap()
}

/// The first signal that holds `words`.
#[track_caller]
pub(crate) fn signal<'a>(audit: &'a Audit, words: &str) -> &'a Signal {
    let found = audit
        .signals
        .iter()
        .find(|signal| signal.text.contains(words));
    found.unwrap_or_else(|| panic!("no signal holds {words:?}: {:#?}", audit.signals))
}

pub(crate) fn mentions(audit: &Audit, words: &str) -> bool {
    audit
        .signals
        .iter()
        .any(|signal| signal.text.contains(words))
}

pub(crate) fn texts(audit: &Audit, kind: Kind) -> Vec<&str> {
    audit
        .signals
        .iter()
        .filter(|signal| signal.kind == kind)
        .map(|signal| &*signal.text)
        .collect()
}

/// The quotations of a note, without their headings.
pub(crate) fn quotations(note: Option<String>) -> Vec<String> {
    let note = note.unwrap_or_default();
    let quoted = note.lines().filter_map(|line| line.strip_prefix("> "));
    quoted.map(str::to_owned).collect()
}
