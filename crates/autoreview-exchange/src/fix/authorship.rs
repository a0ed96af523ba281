//! Tells the files that an in-place fixer wrote from those that the user saved at the same time.

use std::path::Path;

use aq_core::machine::FixTask;

use crate::change::Change;
use crate::paths;

/// What a fixer was asked to do, and what it said afterwards.
pub(super) struct InPlaceFix {
    pub task: FixTask,
    pub reply: String,
}

impl InPlaceFix {
    /// Whether there is a reason to believe that the fixer changed `path`. `change` is the whole change after the fix.
    pub(super) fn wrote(&self, path: &Path, change: &Change) -> bool {
        let path = path.to_string_lossy();
        let findings = &self.task.findings;
        let was_asked_to = findings
            .iter()
            .any(|open| open.finding.code_location.file_path == path);
        let is_named_by_a_check = self
            .task
            .checks
            .iter()
            .any(|check| mentions(&check.output, &path));
        // The user's work in this file is gone, so putting it back overwrites nothing new.
        let was_erased = self.task.paths.iter().any(|changed| *changed == path)
            && change
                .files
                .iter()
                .all(|file| file.staged || file.path != path);
        was_asked_to || is_named_by_a_check || was_erased || mentions(&self.reply, &path)
    }
}

/// Whether `text` has `path` as a word, alone or at the end of a longer path.
fn mentions(text: &str, path: &str) -> bool {
    let is_name_part = |c: char| c.is_alphanumeric() || "_-".contains(c);
    // A file that is called `test` or `run` is not meant by every such word.
    let is_distinct = path.contains('/') || paths::name(path).contains(|c: char| !c.is_lowercase());
    is_distinct
        && text.match_indices(path).any(|(at, _)| {
            !text[..at].ends_with(is_name_part)
                && !text[at + path.len()..].starts_with(is_name_part)
        })
}
