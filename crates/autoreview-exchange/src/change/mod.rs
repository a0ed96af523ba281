//! A frozen change: what is reviewed, wherever it came from.

pub(crate) mod anchor;
mod capture;
pub(crate) mod content;
pub(crate) mod encoded;
mod file;
mod patch;
mod rule_set;
pub(crate) mod tree;

use std::collections::{BTreeMap, BTreeSet};

use aq_core::finding::Side;
use aq_core::secrets::Masker;

pub(crate) use capture::FrozenTree;
pub use capture::{RulesSource, Snapshot, Target};
pub use file::{ChangeKind, FileChange, Line, LineKind, Skip};
pub use rule_set::{RuleSet, RulesFile};

use crate::error::Error;
use crate::filter::PathFilter;
use crate::limits::{Limit, MAX_CHANGE_BYTES, MAX_CHANGE_LINES};
use crate::paths;

/// Refuses `contents` before they are split into more lines than a change may have.
pub(crate) fn check_lines<'a>(contents: impl IntoIterator<Item = &'a [u8]>) -> Result<(), Error> {
    let mut line_ends = contents
        .into_iter()
        .flatten()
        .filter(|byte| **byte == b'\n');
    match line_ends.nth(MAX_CHANGE_LINES) {
        None => Ok(()),
        Some(_) => Err(Limit::ChangeLines.into()),
    }
}

/// A change that can no longer move, with the rules that judge it.
#[derive(Clone, Debug, Default)]
pub struct Change {
    /// Every changed path.
    pub files: Vec<FileChange>,
    /// What was compared with what, in words.
    pub description: String,
    /// The author's commit message, where there is one.
    pub message: Option<String>,
    /// The commits that the change consists of, where it has any.
    pub(crate) commits: Vec<Commit>,
    /// The changed paths that were not asked about, if this is a later part of a narrowed change.
    pub(crate) unasked: Vec<String>,
    rules: RuleSet,
    pub(crate) origin: Origin,
    /// The text of files that belong to the change and lie beyond its origin.
    pub(crate) beside: BTreeMap<String, String>,
}

/// One commit of a change. It is checked for credentials, and no model is shown it.
#[derive(Clone, Debug)]
pub(crate) struct Commit {
    pub id: String,
    pub message: String,
    pub files: Vec<FileChange>,
}

/// Where the files that did not change can be read.
#[derive(Clone, Debug, Default)]
pub(crate) enum Origin {
    #[default]
    Patch,
    Memory(BTreeMap<String, String>),
    Git(Box<FrozenTree>),
}

impl Change {
    /// The change between two sets of files in memory, each from path to text.
    pub fn from_files(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Self {
        let paths: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
        let compare = |path: &String| {
            let (before, after) = (
                old.get(path).map(String::as_bytes),
                new.get(path).map(String::as_bytes),
            );
            (before != after)
                .then(|| FileChange::new(path, ChangeKind::of(before, after), before, after))
        };
        Self::new(
            paths.into_iter().filter_map(compare).collect(),
            "files in memory",
            Origin::Memory(new.clone()),
        )
    }

    /// The change in a unified diff, from git or any other program.
    pub fn from_patch(patch: &[u8]) -> Result<Self, Error> {
        if patch.len() as u64 > MAX_CHANGE_BYTES {
            return Err(Limit::PatchBytes.into());
        }
        check_lines([patch])?;
        let patch::Patch { files, commits } = patch::parse(&content::decode(patch))?;
        Ok(Self {
            commits,
            ..Self::new(files, "the patch", Origin::Patch)
        })
    }

    pub(crate) fn new(files: Vec<FileChange>, description: &str, origin: Origin) -> Self {
        Self {
            files,
            description: description.to_owned(),
            origin,
            ..Self::default()
        }
    }

    /// Sets the rules, and marks the files that they ignore. Moving a file into an ignored folder does not hide it.
    #[must_use]
    pub fn with_rules(mut self, mut rules: RuleSet) -> Self {
        rules.place_checks();
        for file in self.all_files_mut() {
            let is_ignored = [&file.path, file.old_path()]
                .into_iter()
                .all(|path| rules.ignores(path));
            if is_ignored && file.skip != Some(Skip::Excluded) {
                file.skip = Some(Skip::Ignored);
            }
        }
        Self { rules, ..self }
    }

    /// Marks the files outside `filter` as excluded.
    pub fn only(mut self, filter: &PathFilter) -> Result<Self, Error> {
        filter.check(
            self.files
                .iter()
                .flat_map(|file| [&file.path, file.old_path()]),
        )?;
        for file in self.all_files_mut() {
            if !filter.selects(&file.path) && !filter.selects(file.old_path()) {
                file.skip = Some(Skip::Excluded);
            }
        }
        Ok(self)
    }

    /// Marks this change as a later part of `whole`, so that the instructions from before all of it hold.
    pub(crate) fn continue_from(&mut self, whole: &Self) {
        let excluded = whole
            .files
            .iter()
            .filter(|file| file.skip == Some(Skip::Excluded));
        self.unasked = excluded.map(|file| file.path.clone()).collect();
        if let (Origin::Git(part), Origin::Git(whole)) = (&mut self.origin, &whole.origin) {
            part.base.clone_from(&whole.base);
        }
    }

    /// The files of the whole change, and those of each commit.
    fn all_files_mut(&mut self) -> impl Iterator<Item = &mut FileChange> {
        let of_commits = self.commits.iter_mut().flat_map(|commit| &mut commit.files);
        self.files.iter_mut().chain(of_commits)
    }

    /// The rules that judge this change.
    pub fn rules(&self) -> &RuleSet {
        &self.rules
    }

    /// The files that a model is shown.
    pub fn reviewable(&self) -> impl Iterator<Item = &FileChange> {
        self.files.iter().filter(|file| file.skip.is_none())
    }

    /// Whether the change ends in the work tree, so that commands and fixers see what the reviewer sees.
    pub fn is_work_tree(&self) -> bool {
        matches!(&self.origin, Origin::Git(frozen) if frozen.is_work_tree())
    }

    /// The top of the work tree that the change was captured in, if it was.
    pub fn root(&self) -> Option<&std::path::Path> {
        match &self.origin {
            Origin::Git(frozen) => Some(frozen.repository.root()),
            _ => None,
        }
    }

    /// The text of any file as it is after the change. `None` if it is missing, or is not for a model to see.
    pub async fn read(&self, path: &str) -> Result<Option<String>, Error> {
        let is_withheld =
            |file: &FileChange| file.path == path && file.skip == Some(Skip::SecretFile);
        if paths::is_secret_file(path) || self.files.iter().any(is_withheld) {
            return Ok(None);
        }
        match &self.origin {
            _ if self.beside.contains_key(path) => Ok(self.beside.get(path).cloned()),
            Origin::Patch => Ok(None),
            Origin::Memory(files) => Ok(files.get(path).cloned()),
            Origin::Git(frozen) => frozen.read(path).await,
        }
    }

    /// The reviewed paths whose content in the work tree is no longer what was frozen.
    pub async fn drift(&self) -> Result<Vec<String>, Error> {
        let Origin::Git(frozen) = &self.origin else {
            return Ok(Vec::new());
        };
        let reviewed: BTreeSet<&str> = self
            .reviewable()
            .flat_map(|file| [&file.path, file.old_path()])
            .collect();
        if frozen.is_intact(&reviewed).await {
            return Ok(Vec::new());
        }
        let moved = frozen.moved().await?;
        Ok(moved
            .into_iter()
            .filter(|path| reviewed.contains(path.as_str()))
            .collect())
    }

    /// Has `masker` learn the secrets in both versions of every changed file, in the commit messages, and in the work tree's secret files.
    pub fn collect_secrets(&self, masker: &mut Masker) {
        if let Origin::Git(frozen) = &self.origin {
            masker.absorb(frozen.repository.secrets());
        }
        for commit in &self.commits {
            masker.learn(&commit.message);
        }
        let of_commits = self.commits.iter().flat_map(|commit| &commit.files);
        for file in self.files.iter().chain(of_commits) {
            for side in [Side::Removed, Side::Current] {
                let lines: Vec<&str> = file
                    .version(side)
                    .iter()
                    .map(|line| line.text.as_str())
                    .collect();
                let text = lines.join("\n");
                masker.learn_file(&file.path, &text);
                if file.skip == Some(Skip::SecretFile) {
                    masker.learn_secret_file(&text, "", false);
                }
            }
        }
    }
}

impl ChangeKind {
    pub(crate) fn of<T>(old: Option<T>, new: Option<T>) -> Self {
        match (old, new) {
            (None, _) => Self::Added,
            (_, None) => Self::Deleted,
            _ => Self::Modified,
        }
    }
}
