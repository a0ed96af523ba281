//! One changed path.

use std::fmt;

use aq_core::finding::Side;
use serde::{Deserialize, Serialize};

use super::content;
use crate::paths;

/// One changed path, with all that is known of its lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    /// The path from the root, after the change.
    pub path: String,
    /// What happened to it.
    pub kind: ChangeKind,
    /// Whether this is the staged version of a file whose work tree version differs.
    pub staged: bool,
    /// What changed beside the lines, such as the mode.
    pub notes: Vec<String>,
    /// Why no model is shown it.
    pub skip: Option<Skip>,
    /// The lines of both versions in order: all of them, or for a patch those that it has.
    pub lines: Vec<Line>,
}

/// What happened to a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// It is still there.
    Modified,
    /// It is gone.
    Deleted,
    /// It had this other path.
    Renamed(String),
}

/// A line, without its line end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Which versions have it.
    pub kind: LineKind,
    /// Its number: in the old version if it was removed, otherwise in the new.
    pub number: u32,
    /// Its text, unmasked.
    pub text: String,
}

/// Which versions of a file have a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// Both.
    Context,
    /// The new one.
    Added,
    /// The old one.
    Removed,
}

/// Why a changed path was not reviewed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Skip {
    /// It is not text.
    Binary,
    /// A program writes it.
    Generated,
    /// The rules' `ignore` matches it.
    Ignored,
    /// It is outside the paths that were asked for.
    Excluded,
    /// It has a git `filter` attribute, as with LFS and git-crypt.
    Filtered,
    /// It has a `filter` attribute that the base of the change does not give it.
    NewlyFiltered,
    /// The change made git ignore it.
    NewlyIgnored,
    /// It exists to hold credentials.
    SecretFile,
    /// It is text of over 8 MiB.
    TooLarge,
    /// It could not be read.
    Unreadable,
    /// It is a repository with no commit, or with uncommitted work.
    NestedRepository,
    /// It was to be reviewed, and no valid answer covers it.
    NoAnswer,
}

impl Skip {
    /// The reason in words, with what to do about it where something can be done.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Binary => "it is binary",
            Self::Generated => "it is generated",
            Self::Ignored => "the rules ignore it",
            Self::Excluded => "it is outside the paths that were asked for",
            Self::Filtered => "it has a git filter, as with LFS or git-crypt",
            Self::NewlyFiltered => {
                "its git filter is not in the base; commit it in .gitattributes first"
            }
            Self::NewlyIgnored => {
                "the change makes git ignore it; if that is meant, commit .gitignore first"
            }
            Self::SecretFile => "it is a file of credentials",
            Self::TooLarge => {
                "it is text of over 8 MiB; add it to .gitignore, or to `ignore` in the rules and commit those"
            }
            Self::Unreadable => {
                "it cannot be read; check its permissions, or if this is a patch, make it with `git diff --text`"
            }
            Self::NestedRepository => {
                "it is a repository with uncommitted work or no commit; review it by itself"
            }
            Self::NoAnswer => "no valid answer covers it",
        }
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FileChange {
    /// Compares two versions of a file, where `None` means that there is no such version.
    pub fn new(path: &str, kind: ChangeKind, old: Option<&[u8]>, new: Option<&[u8]>) -> Self {
        let mut file = Self {
            skip: None,
            ..Self::skipped(path, kind, Skip::Binary)
        };
        // What replaces text stays under review if it could still run, whatever bytes were mixed into it.
        let old_is_text = old.is_some_and(|bytes| !content::is_binary(file.old_path(), bytes));
        let new_is_text = new.is_some_and(|bytes| {
            old_is_text && paths::is_source(path) || !content::is_binary(path, bytes)
        });
        if !(new_is_text || new.is_none() && old_is_text) {
            file.skip = Some(Skip::Binary);
            return file.classified();
        }
        let before = content::decode(old.filter(|_| old_is_text).unwrap_or_default());
        let after = content::decode(new.unwrap_or_default());
        file.lines = content::diff(&before, &after);
        match content::line_ends(&before).zip(content::line_ends(&after)) {
            Some((was, is)) if was != is => file
                .notes
                .push(format!("line ends changed from {was} to {is}")),
            _ if old.zip(new).is_some_and(|(old, new)| old != new)
                && file.changed_lines().next().is_none() =>
            {
                file.notes
                    .push("only line ends or the encoding changed".into());
            }
            _ => {}
        }
        if content::is_marked_generated(&before) {
            file.skip = Some(Skip::Generated);
        }
        file.classified()
    }

    /// A path whose content is not read.
    pub fn skipped(path: &str, kind: ChangeKind, skip: Skip) -> Self {
        Self {
            path: path.to_owned(),
            kind,
            staged: false,
            notes: Vec::new(),
            skip: Some(skip),
            lines: Vec::new(),
        }
    }

    /// The path before the change.
    pub fn old_path(&self) -> &str {
        match &self.kind {
            ChangeKind::Renamed(from) => from,
            _ => &self.path,
        }
    }

    /// The added and removed lines.
    pub fn changed_lines(&self) -> impl Iterator<Item = &Line> {
        self.lines
            .iter()
            .filter(|line| line.kind != LineKind::Context)
    }

    /// Whether leaving this file out means that the review is not complete.
    pub fn leaves_a_gap(&self) -> bool {
        match self.skip {
            Some(
                Skip::NewlyFiltered | Skip::TooLarge | Skip::Unreadable | Skip::NestedRepository,
            ) => true,
            Some(Skip::NewlyIgnored) => paths::is_source(&self.path),
            _ => false,
        }
    }

    /// Whether the new version is a submodule's commit id, which git and patches alike give as this one line.
    pub(crate) fn moves_a_submodule(&self) -> bool {
        matches!(self.version(Side::Current)[..], [line] if line.text.starts_with("Subproject commit "))
    }

    /// Applies what the names say. Either name makes a secret file; it takes both to make a generated one.
    pub(crate) fn classified(mut self) -> Self {
        let names = [self.path.as_str(), self.old_path()];
        let is_minified = names.into_iter().all(paths::is_minified)
            && self.lines.iter().any(|line| line.text.len() > 500);
        if names.into_iter().any(paths::is_secret_file) {
            self.skip = Some(Skip::SecretFile);
        } else if names.into_iter().all(paths::is_lock_file) || is_minified {
            self.skip = Some(Skip::Generated);
        }
        self
    }

    pub(crate) fn lines_of(&self, kind: LineKind) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(move |line| line.kind == kind)
    }

    /// The lines of the old version for [`Side::Removed`], otherwise those of the new.
    pub(crate) fn version(&self, side: Side) -> Vec<&Line> {
        let absent = if side == Side::Removed {
            LineKind::Added
        } else {
            LineKind::Removed
        };
        self.lines
            .iter()
            .filter(|line| line.kind != absent)
            .collect()
    }

    pub(crate) fn side_of(&self, line: &Line) -> Side {
        match line.kind {
            LineKind::Removed => Side::Removed,
            _ if self.staged => Side::Staged,
            _ => Side::Current,
        }
    }
}
