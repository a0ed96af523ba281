//! Makes findings of a linter's complaints about the lines that a change adds.

use std::collections::HashMap;

use aq_core::finding::{Category, Finding, Priority, Side, Source};
use aq_core::secrets::Masker;
use aq_core::text;

use super::MAX_FINDINGS;
use super::diagnostics::Diagnostic;
use crate::change::anchor::{Anchor, Listing};
use crate::change::{Change, ChangeKind, FileChange, LineKind, Skip};

const MAX_TITLE_CHARS: usize = 200;
const MAX_MESSAGE_CHARS: usize = 4000;

/// The findings among `diagnostics`, which the command `check` printed.
pub(super) fn findings(
    check: &str,
    diagnostics: &[Diagnostic],
    change: &Change,
    masker: &Masker,
) -> Vec<Finding> {
    if diagnostics.is_empty() {
        return Vec::new();
    }
    let mut by_path: HashMap<(&str, bool), Vec<&Diagnostic>> = HashMap::new();
    for diagnostic in diagnostics {
        let key = (
            diagnostic.path.trim_start_matches("./"),
            diagnostic.is_known_file,
        );
        by_path.entry(key).or_default().push(diagnostic);
    }
    let is_checked =
        |file: &&FileChange| !file.staged && matches!(file.skip, None | Some(Skip::Generated));

    let mut findings = Vec::new();
    for file in change.files.iter().filter(is_checked) {
        // A command that changes its folder prints paths that are only the ends of the real ones.
        let path = file.path.as_str();
        let ends = path
            .match_indices('/')
            .map(|(at, _)| (&path[at + 1..], false));
        let keys = [(path, true)].into_iter().chain(ends);
        let complaints: Vec<_> = keys.filter_map(|key| by_path.get(&key)).flatten().collect();
        if complaints.is_empty() {
            continue;
        }
        let listing = Listing::new(path, Side::Current, file.version(Side::Current));
        let located = complaints
            .into_iter()
            .filter_map(|complaint| Some((anchor(complaint, file, &listing)?, complaint)))
            .take(MAX_FINDINGS - findings.len());
        findings.extend(located.map(|(anchor, complaint)| {
            let message = masker.mask(&complaint.message);
            let first_line = message.lines().next().unwrap_or("A linter objects");
            let title = text::clip(first_line, MAX_TITLE_CHARS);
            let mut body = format!("Reported by `{check}`.");
            if title != message {
                body = format!("{}\n{body}", text::clip(&message, MAX_MESSAGE_CHARS));
            }
            let (priority, category) = (Priority::P1, Category::Maintainability);
            super::finding(anchor, Source::Check, priority, category, &title, &body)
        }));
    }
    findings
}

/// The first added line that `complaint` is about. One about a whole file counts if the file is new.
fn anchor(complaint: &Diagnostic, file: &FileChange, listing: &Listing) -> Option<Anchor> {
    const KIND: &str = "linter";
    let Some((first, last)) = complaint.lines else {
        let is_new = file.kind == ChangeKind::Added;
        return is_new.then(|| Anchor::whole_file(&file.path, KIND, ""));
    };
    let lines = &listing.lines;
    // An unclosed bracket is reported just past the end of the file.
    let first = first.min(lines.last()?.number);
    let start = lines.partition_point(|line| line.number < first);
    let offset = lines[start..]
        .iter()
        .take_while(|line| line.number <= last)
        .position(|line| line.kind == LineKind::Added)?;
    Some(listing.place(start + offset, start + offset, KIND))
}
