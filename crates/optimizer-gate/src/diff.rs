use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use aq_core::text;
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use crate::error::shown;
use crate::files::{Content, FileChange, Files};
use crate::redact::Redactor;
use crate::{Document, Host};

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

/// The diffs of the files that change.
pub(crate) fn of(files: &Files, host: Host, mut redactor: Redactor) -> Vec<FileDiff> {
    for file in files.iter() {
        for content in [&file.before, &file.after]
            .into_iter()
            .take(1 + usize::from(file.is_changed()))
        {
            match Document::parse(decode(content), host.format(&file.path)) {
                Ok(document) => redactor.learn(&document),
                Err(_) => redactor.learn_text(&decode(content)),
            }
        }
    }
    files
        .changed()
        .map(|file| file_diff(file, &redactor))
        .collect()
}

fn file_diff(file: &FileChange, redactor: &Redactor) -> FileDiff {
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
    let texts = [decode(&file.before), decode(&file.after)];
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

fn decode(content: &Option<Content>) -> String {
    content
        .as_ref()
        .map(|content| text::decode(&content.bytes).into_owned())
        .unwrap_or_default()
}
