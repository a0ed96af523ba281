//! Tells from the tool events whose edits a change holds.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use aq_core::turn::Activity;

use crate::change::{Change, FileChange, Skip};

/// What the tools of a workspace's sessions did since a change began.
pub(super) struct Authorship<'a> {
    pub root: &'a Path,
    pub since: SystemTime,
    pub own: &'a Activity,
    pub others: Vec<Activity>,
}

impl Authorship<'_> {
    /// The changed paths that are not this session's doing. Those of `known` stay so until it names them.
    pub(super) fn foreign_paths(
        &self,
        change: &Change,
        known: &BTreeSet<String>,
    ) -> BTreeSet<String> {
        let is_foreign = |file: &&FileChange| {
            let paths = [&file.path, file.old_path()].map(|path| self.root.join(path));
            let named =
                |activity: &Activity| paths.iter().any(|path| activity.named(path, self.since));
            let could_write = match changed_at(&paths[0]) {
                Some(time) => self.own.could_write_at(time),
                None => self.ran_a_shell(),
            };
            !named(self.own)
                && (known.contains(&file.path) || self.others.iter().any(named) || !could_write)
        };
        change
            .files
            .iter()
            .filter(is_foreign)
            .map(|file| file.path.clone())
            .collect()
    }

    /// The nested repositories that this session changed through its edit tools alone.
    pub(super) fn accounted_for(&self, change: &Change) -> BTreeSet<String> {
        let has_named_file = |nested: &&FileChange| {
            change
                .files
                .iter()
                .any(|file| Path::new(&file.path).starts_with(self.root.join(&nested.path)))
        };
        let nested = change
            .files
            .iter()
            .filter(|file| file.skip == Some(Skip::NestedRepository));
        nested
            .filter(has_named_file)
            .filter(|_| !self.ran_a_shell())
            .map(|file| file.path.clone())
            .collect()
    }

    fn ran_a_shell(&self) -> bool {
        self.own.could_write(self.since, SystemTime::now())
    }
}

/// Unlike the time of modification, this follows a rename too.
pub(super) fn changed_at(path: &Path) -> Option<SystemTime> {
    let found = path.symlink_metadata().ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(
        found.ctime().try_into().ok()?,
        found.ctime_nsec().try_into().ok()?,
    ))
}
