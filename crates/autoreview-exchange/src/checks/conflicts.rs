//! The markers of a merge conflict.
//!
//! Documents and tests of merge tools show conflicts on purpose, inside a code fence or a string. Git writes real
//! conflicts into those places too. What tells them apart is the quotation around them: a sample comes with
//! its own, and a real conflict lands in one that was there before.

use aq_core::finding::{Builtin, Category, Finding, Priority};

use super::{FindingTemplate, MAX_FINDINGS};
use crate::change::anchor::Listing;
use crate::change::{FileChange, Line, LineKind};
use crate::paths;

const CONFLICT: FindingTemplate = FindingTemplate {
    check: Builtin::ConflictMarker,
    priority: Priority::P0,
    category: Category::Bug,
    title: "A merge conflict was left in",
    advice: "Resolve the conflict and remove its markers.",
};

/// What opens and closes a string of several lines, in the usual languages. Longer openers come first.
const STRING_QUOTES: [(&str, &str); 8] = [
    ("\"\"\"", "\"\"\""),
    ("'''", "'''"),
    ("r##\"", "\"##"),
    ("r#\"", "\"#"),
    ("R\"(", ")\""),
    ("`", "`"),
    ("\"", "\""),
    ("'", "'"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Marker {
    Ours,
    Base,
    Theirs,
}

/// One finding for each conflict, at its first added marker.
pub(super) fn check(file: &FileChange, listing: &Listing) -> Vec<Finding> {
    let marker_of = |line: &Line| marker(&line.text).filter(|_| line.kind == LineKind::Added);
    if listing.lines.iter().all(|line| marker_of(line).is_none()) {
        return Vec::new();
    }
    let in_sample = sample_lines(file, listing);
    let mut findings = Vec::new();
    let mut is_open = false;
    for (index, line) in listing.lines.iter().enumerate() {
        let Some(marker) = marker_of(line) else {
            continue;
        };
        if (marker == Marker::Ours || !is_open) && findings.len() < MAX_FINDINGS {
            let template = if in_sample[index] {
                CONFLICT.softened()
            } else {
                CONFLICT
            };
            findings.push(template.on_line(listing, index));
        }
        is_open = marker != Marker::Theirs;
    }
    findings
}

fn marker(text: &str) -> Option<Marker> {
    match text.get(..8)? {
        "<<<<<<< " => Some(Marker::Ours),
        // A row of a Markdown table ends in a bar.
        "||||||| " if !text.trim_end().ends_with('|') => Some(Marker::Base),
        ">>>>>>> " => Some(Marker::Theirs),
        _ => None,
    }
}

/// For each line, whether a marker on it would be a sample.
fn sample_lines(file: &FileChange, listing: &Listing) -> Vec<bool> {
    let lines = &listing.lines;
    let first_test_line = match paths::is_test(listing.path) {
        true => Some(0),
        false => lines
            .iter()
            .position(|line| line.text.trim() == "#[cfg(test)]"),
    };
    let quotations = match first_test_line {
        _ if paths::is_document(listing.path) => fences(lines),
        Some(first) => strings(lines, first),
        None => Vec::new(),
    };
    let had_samples = file
        .lines
        .iter()
        .any(|line| line.kind != LineKind::Added && marker(&line.text).is_some());
    let mut in_sample = vec![false; lines.len()];
    for (first, last) in quotations {
        if had_samples || lines[first].kind == LineKind::Added {
            in_sample[first..last].fill(true);
        }
    }
    in_sample
}

/// The first and last line of each fenced block.
fn fences(lines: &[&Line]) -> Vec<(usize, usize)> {
    let mut blocks = Vec::new();
    let mut open: Option<(usize, &str)> = None;
    for (index, line) in lines.iter().enumerate() {
        let text = line.text.trim();
        let fence = &text[..text.len() - text.trim_start_matches(['`', '~']).len()];
        match open {
            None if fence.len() >= 3 => open = Some((index, fence)),
            Some((first, opener)) if text == fence && fence.starts_with(opener) => {
                blocks.push((first, index));
                open = None;
            }
            _ => {}
        }
    }
    blocks
}

/// The first and last line of each string or here-document that spans lines, from the line `from` on.
fn strings(lines: &[&Line], from: usize) -> Vec<(usize, usize)> {
    let mut spans = Vec::new();
    let mut open: Option<(usize, &str)> = None;
    for (index, line) in lines.iter().enumerate().skip(from) {
        let mut rest = line.text.as_str();
        if let Some((first, closer)) = open {
            let Some(after) = after_closer(rest, closer) else {
                continue;
            };
            spans.push((first, index));
            rest = after;
        }
        open = left_open(rest).map(|closer| (index, closer));
    }
    spans
}

/// What will close the string that `code` leaves open, if it leaves one open.
fn left_open(mut code: &str) -> Option<&str> {
    let is_comment = |code: &str| code.starts_with("//") || code.starts_with("# ");
    while !code.is_empty() && !is_comment(code) && marker(code).is_none() {
        if let Some(word) = here_document(code) {
            return Some(word);
        }
        let Some((opener, closer)) = STRING_QUOTES
            .iter()
            .find(|(opener, _)| code.starts_with(opener))
        else {
            code = &code[code.ceil_char_boundary(1)..];
            continue;
        };
        code = &code[opener.len()..];
        match after_closer(code, closer) {
            Some(after) => code = after,
            // A lone apostrophe is a lifetime, or part of a word.
            None if *closer == "'" => {}
            None => return Some(closer),
        }
    }
    None
}

/// The word that ends the here-document which `code` starts, as in `<<~'EOF'`.
fn here_document(code: &str) -> Option<&str> {
    let rest = code
        .strip_prefix("<<")?
        .trim_start_matches(['<', '-', '~', '\'', '"']);
    let end = rest
        .find(|c: char| !c.is_ascii_uppercase() && c != '_')
        .unwrap_or(rest.len());
    (end >= 2).then(|| &rest[..end])
}

/// What follows the first `closer` in `text` that no backslash escapes.
fn after_closer<'a>(text: &'a str, closer: &str) -> Option<&'a str> {
    let is_escaped = |at: usize| {
        text[..at]
            .bytes()
            .rev()
            .take_while(|byte| *byte == b'\\')
            .count()
            % 2
            == 1
    };
    let (at, _) = text
        .match_indices(closer)
        .find(|(at, _)| !is_escaped(*at))?;
    Some(&text[at + closer.len()..])
}
