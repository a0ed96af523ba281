//! Keeps the lines of tool output that set a password or a key.
//!
//! An agent reads a `.env` file and later repeats a value from it with no label. Only that earlier output shows the
//! value to be a secret.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::json::text_of;

/// As they stand in JSON. There are few of them, so that the search runs at the speed of memory.
const LABELS: [&str; 12] = [
    "PASSWORD",
    "PASS=",
    "PWD=",
    "SECRET",
    "TOKEN=",
    "KEY=",
    "assword=",
    "assword:",
    "assword\\\":",
    "ecret:",
    "_key:",
    "_URL=",
];
/// Settings files and environments are small.
const MAX_OUTPUT_BYTES: usize = 32 << 10;
const MAX_KEPT_BYTES: usize = 1 << 20;

/// Appends to `kept` the lines of the output `json` that have a credential's label.
pub(super) fn keep_lines(json: &str, kept: &mut String) {
    static AUTOMATON: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let built = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(LABELS);
        built.expect("the labels are few and short")
    });
    if json.len() > MAX_OUTPUT_BYTES || kept.len() > MAX_KEPT_BYTES || !AUTOMATON.is_match(json) {
        return;
    }
    let has_label = |line: &&str| AUTOMATON.is_match(line) || line.contains("assword\":");
    for line in text_of(json).lines().filter(has_label) {
        kept.extend([line, "\n"]);
    }
}
