//! The files of a workspace at one time.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use aq_core::machine::TreeId;
use aq_core::os::Store;
use serde::{Deserialize, Serialize};

use super::WatchedFolder;
use crate::change::{Skip, Snapshot};
use crate::error::Error;
use crate::limits::MAX_FILE_BYTES;
use crate::worktree::blobs::Blobs;

/// The most files that one turn may name beyond its snapshots.
pub(super) const MAX_NAMED: usize = 1_000;

/// A git snapshot, with the files that were named beyond it. Its content is in the workspace that took it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkspaceSnapshot {
    /// When it was taken.
    pub time: SystemTime,
    #[serde(rename = "snapshot")]
    pub(crate) git: Snapshot,
    /// The newest entry of HEAD's reflog. `None` if what a checkout or pull brings in counts as a change.
    pub(super) reflog: Option<String>,
    /// The commits that were made within the same second, and before it.
    pub(super) newest_commits: Vec<String>,
    pub(super) named: BTreeMap<PathBuf, Content>,
    /// Whether more files were named than are watched.
    pub(super) is_overfull: bool,
}

/// One version of a named file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Content {
    Absent,
    Copy(String),
    /// Why it was not read, and a stamp that changes when it does.
    Unread(Skip, String),
}

impl Content {
    pub(super) fn read(path: &Path, copies: &Blobs) -> Result<Self, Error> {
        let found = match path.metadata() {
            Ok(found) => found,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(Self::Absent);
            }
            Err(_) => return Ok(Self::Unread(Skip::Unreadable, String::new())),
        };
        let unread = |why| {
            Self::Unread(
                why,
                format!("{} {}.{}", found.len(), found.ctime(), found.ctime_nsec()),
            )
        };
        match found.len() {
            // A folder or a device has no content to review, and a FIFO would never end.
            _ if !found.is_file() => Ok(Self::Absent),
            0..=MAX_FILE_BYTES => match fs::read(path) {
                Ok(bytes) => copies.put(&bytes).map(Self::Copy),
                Err(_) => Ok(unread(Skip::Unreadable)),
            },
            _ => Ok(unread(Skip::TooLarge)),
        }
    }
}

impl WorkspaceSnapshot {
    /// Whether it watches files that its git tree does not hold.
    pub(crate) fn has_files_beyond_git(&self) -> bool {
        !self.named.is_empty() || self.is_overfull
    }

    pub(super) fn new(time: SystemTime, git: Snapshot, reflog: Option<String>) -> Self {
        Self {
            time,
            git,
            reflog,
            newest_commits: Vec::new(),
            named: BTreeMap::new(),
            is_overfull: false,
        }
    }

    /// Has the file at the canonical `path` watched from this snapshot on, if no snapshot covers it. What it
    /// holds now is taken for its old content if it `is_unedited`; otherwise all of it will count as new.
    pub fn watch(
        &mut self,
        path: &Path,
        is_unedited: bool,
        place: &WatchedFolder,
        state: &Store,
    ) -> Result<(), Error> {
        if place.covers(path) || self.named.contains_key(path) {
            return Ok(());
        }
        if self.named.len() >= MAX_NAMED {
            self.is_overfull = true;
            return Ok(());
        }
        let content = if is_unedited {
            Content::read(path, &place.copies(state))?
        } else {
            Content::Absent
        };
        self.named.insert(path.to_owned(), content);
        Ok(())
    }

    /// Whether both have the same files watched beyond them.
    pub(crate) fn watches_the_same_as(&self, other: &Self) -> bool {
        self.named.keys().eq(other.named.keys())
    }

    /// Has no file watched beyond the snapshot.
    pub fn unwatch(&mut self) {
        self.named.clear();
    }

    /// Reuses this snapshot from the end of a turn as the start of the next. Of the files that the turn's `start`
    /// watches, it keeps those that the turn changed, and those that were named after this snapshot was taken.
    pub fn follow(&mut self, start: &Self) {
        let late: Vec<_> = start
            .named
            .iter()
            .filter(|(path, _)| !self.named.contains_key(*path))
            .collect();
        self.named
            .retain(|path, now| start.named.get(path).is_some_and(|then| then != now));
        self.named.extend(
            late.into_iter()
                .map(|(path, content)| (path.clone(), content.clone())),
        );
    }

    /// Whether it is certain, without asking git, that nothing happened between this snapshot and `later`.
    pub fn is_same_as(&self, later: &Self) -> bool {
        self.id(self) == later.id(self) && self.reflog == later.reflog && !self.is_overfull
    }

    /// Names the content. A file that is still as in `base` does not count, whenever it was first named.
    pub(crate) fn id(&self, base: &Self) -> TreeId {
        let changed = self
            .named
            .iter()
            .filter(|(path, content)| base.named.get(*path) != Some(content));
        let parts = changed.flat_map(|(path, content)| {
            [
                path.as_os_str().as_bytes().to_vec(),
                format!("{content:?}").into_bytes(),
            ]
        });
        TreeId(aq_core::digest(
            parts.chain([self.git.fingerprint().into_bytes()]),
        ))
    }

    /// This snapshot, with the files that were first named after it as `base` has them.
    pub(crate) fn completed_by(&self, base: &Self) -> Self {
        let named = base
            .named
            .clone()
            .into_iter()
            .chain(self.named.clone())
            .collect();
        Self {
            named,
            ..self.clone()
        }
    }
}
