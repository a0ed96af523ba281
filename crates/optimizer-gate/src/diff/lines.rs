//! A change as a unified diff.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use aq_core::text;
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use crate::error::shown;
use crate::files::{Content, FileChange};
use crate::redact::Redactor;

/// Enough to find the place. Each further line could hold a secret that no pattern knows.
const CONTEXT_LINES: usize = 1;

/// After this, the diff is still right, only longer than it had to be.
const PATIENCE: Duration = Duration::from_secs(1);

/// What a change does to one file, fit to show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FileDiff {
    /// The file that is written, through any link.
    pub path: PathBuf,
    /// `edit`, `create` or `delete`.
    pub action: &'static str,
    /// A unified diff, masked and printable.
    pub diff: String,
}

pub(super) fn file_diff(file: &FileChange, texts: [&str; 2], redactor: &Redactor) -> FileDiff {
    let path = shown(&file.real);
    let name = |content: &Option<Content>| {
        if content.is_some() {
            path.to_string_lossy()
        } else {
            "/dev/null".into()
        }
    };
    let mut diff = format!("--- {}\n+++ {}\n", name(&file.before), name(&file.after));
    let action = match (&file.before, &file.after) {
        (None, _) => "create",
        (_, None) => "delete",
        (Some(before), Some(after)) => {
            if before.mode != after.mode {
                let _ = writeln!(diff, "mode {:04o} -> {:04o}", before.mode, after.mode);
            }
            "edit"
        }
    };
    // The real lines are compared and the masked ones shown, so that a changed secret is still a changed line.

    let masked = texts.each_ref().map(|text| redactor.mask(text));
    let [old, new] = texts
        .each_ref()
        .map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let [old_shown, new_shown] = masked
        .each_ref()
        .map(|text| text.lines().collect::<Vec<_>>());
    let lines = TextDiff::configure()
        .timeout(PATIENCE)
        .diff_slices(&old, &new);
    for hunk in lines
        .unified_diff()
        .context_radius(CONTEXT_LINES)
        .iter_hunks()
    {
        let _ = writeln!(diff, "{}", hunk.header());
        for change in hunk.iter_changes() {
            let (sign, line) = match change.tag() {
                ChangeTag::Insert => ('+', change.new_index().and_then(|at| new_shown.get(at))),
                ChangeTag::Delete => ('-', change.old_index().and_then(|at| old_shown.get(at))),
                ChangeTag::Equal => (' ', change.old_index().and_then(|at| old_shown.get(at))),
            };
            let _ = writeln!(diff, "{sign}{}", text::printable(line.unwrap_or(&"")));
        }
    }
    FileDiff { path, action, diff }
}
