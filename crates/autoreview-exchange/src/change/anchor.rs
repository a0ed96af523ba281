//! Gives findings their ids.

use std::collections::HashMap;

use aq_core::finding::{CodeLocation, Finding, Side};

use crate::change::Line;

/// Text without its white space, which models and formatters both move.
pub(crate) fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}

/// One version of a file, in which findings are placed.
pub(crate) struct Listing<'a> {
    pub path: &'a str,
    pub side: Side,
    pub lines: Vec<&'a Line>,
    /// For each line, how many above it have the same text.
    repeats: Vec<usize>,
}

/// Where a finding is, and the id that follows from that.
pub(crate) struct Anchor {
    pub id: String,
    pub location: CodeLocation,
    pub excerpt: String,
    pub side: Side,
}

impl<'a> Listing<'a> {
    pub(crate) fn new(path: &'a str, side: Side, lines: Vec<&'a Line>) -> Self {
        let mut seen: HashMap<&str, usize> = HashMap::new();
        let count = |line: &&'a Line| {
            *seen
                .entry(line.text.trim())
                .and_modify(|count| *count += 1)
                .or_default()
        };
        Self {
            path,
            side,
            repeats: lines.iter().map(count).collect(),
            lines,
        }
    }

    /// The place of the lines from index `first` to `last`. The id depends on what is there and not on where,
    /// and on `kind`, so that dismissing one kind of finding leaves others on the same line standing.
    pub(crate) fn place(&self, first: usize, last: usize, kind: &str) -> Anchor {
        let texts: Vec<&str> = self.lines[first..=last]
            .iter()
            .map(|line| line.text.as_str())
            .collect();
        let excerpt = texts.join("\n");
        let version = format!("{:?} {}", self.side, self.repeats[first]);
        Anchor {
            id: aq_core::short_digest([self.path, kind, &version, &squeeze(&excerpt)]),
            location: CodeLocation {
                file_path: self.path.to_owned(),
                line: self.lines[first].number,
            },
            excerpt,
            side: self.side,
        }
    }
}

impl Anchor {
    /// The place of a finding about a whole file. Its id holds for as long as `state` does.
    pub(crate) fn whole_file(path: &str, kind: &str, state: &str) -> Self {
        Self {
            id: aq_core::short_digest([path, kind, state]),
            location: CodeLocation {
                file_path: path.to_owned(),
                line: 1,
            },
            excerpt: String::new(),
            side: Side::Current,
        }
    }
}

/// Drops repeats, and tells apart different findings of one kind on the same lines.
pub(crate) fn distinct(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by(|a, b| (a.priority, &a.code_location).cmp(&(b.priority, &b.code_location)));
    let mut titles: HashMap<String, Vec<String>> = HashMap::new();
    findings.retain_mut(|finding| {
        let title = squeeze(&finding.title).to_lowercase();
        let earlier = titles.entry(finding.id.clone()).or_default();
        if earlier.contains(&title) {
            return false;
        }
        if !earlier.is_empty() {
            finding.id = aq_core::short_digest([&finding.id, &title]);
        }
        earlier.push(title);
        true
    });
    findings
}
