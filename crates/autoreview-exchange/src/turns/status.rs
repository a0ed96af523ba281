//! What the user has yet to hear of a work tree.
//!
//! It belongs to the folder and not to a session, since a review in the background may end after its session,
//! and a new session knows nothing of what the last one left.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use aq_core::os::{Store, StoreError, Versioned};
use serde::{Deserialize, Serialize};

use super::sessions::LOCK_WAIT;
use crate::worktree::Workspace;

const FOLDERS: &str = "folders";
const KEEP: usize = 200;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);
const MAX_NOTICES: usize = 10;
const MAX_SESSIONS: usize = 20;

/// A review that has not taken the work tree's lock by then never will.
const START_TIME: Duration = Duration::from_secs(2);

/// How things stand in a work tree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FolderStatus {
    /// Whether a loop is running in it.
    pub is_under_review: bool,
    /// For each session whose last edits are not approved, the line that says why.
    pub unapproved: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FolderRecord {
    /// Lines for the user's next prompt.
    pub notices: Vec<String>,
    /// By the name of the session's record.
    pub unapproved: BTreeMap<String, Unapproved>,
    /// The record of a session that the user has just cleared. The next new session goes on from it.
    pub cleared: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Unapproved {
    pub since: SystemTime,
    /// `None` while a review in the background is due to say.
    pub why: Option<String>,
}

impl Versioned for FolderRecord {
    const VERSION: u32 = 1;
}

impl FolderStatus {
    /// The status of the work tree whose top is the canonical `root`. It starts no process.
    pub fn of(root: &Path, store: &Store) -> Self {
        let is_under_review = Workspace::is_locked(root, store);
        let why = |entry: Unapproved| {
            let cut_off = (!is_under_review).then(|| "its review did not finish".to_owned());
            entry.why.or(cut_off)
        };
        let unapproved = FolderRecord::load(root, store).unapproved.into_values();
        Self {
            is_under_review,
            unapproved: unapproved.filter_map(why).collect(),
        }
    }
}

impl FolderRecord {
    pub(super) fn load(root: &Path, store: &Store) -> Self {
        store
            .sub(FOLDERS)
            .load(&name(root))
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    pub(super) fn update<T>(
        root: &Path,
        store: &Store,
        edit: impl FnOnce(&mut Self) -> T,
    ) -> Result<T, StoreError> {
        let folders = store.sub(FOLDERS);
        let _lock = folders.lock(FOLDERS, LOCK_WAIT)?;
        let before = Self::load(root, store);
        let mut record = before.clone();
        let result = edit(&mut record);
        record.trim();
        if record != before {
            folders.save_unflushed(&name(root), &record)?;
            folders.prune(KEEP, MAX_AGE)?;
        }
        Ok(result)
    }

    /// Notes why a session's edits are unapproved, or with `None` that their review has yet to end.
    pub(super) fn set_unapproved(&mut self, session: String, why: Option<String>) {
        self.unapproved.insert(
            session,
            Unapproved {
                since: SystemTime::now(),
                why,
            },
        );
    }

    /// Gives a cause to the entries whose review died, and says whether there were any.
    pub(super) fn notice_dead_reviews(&mut self, root: &Path, store: &Store, why: &str) -> bool {
        let is_late = |entry: &Unapproved| {
            entry.why.is_none() && entry.since.elapsed().is_ok_and(|age| age > START_TIME)
        };
        let are_dead = self.unapproved.values().any(is_late) && !Workspace::is_locked(root, store);
        for entry in self
            .unapproved
            .values_mut()
            .filter(|entry| are_dead && is_late(entry))
        {
            entry.why = Some(why.to_owned());
        }
        are_dead
    }

    fn trim(&mut self) {
        self.notices
            .drain(..self.notices.len().saturating_sub(MAX_NOTICES));
        let mut times: Vec<SystemTime> =
            self.unapproved.values().map(|entry| entry.since).collect();
        times.sort_unstable();
        if let Some(oldest_kept) = times.iter().rev().nth(MAX_SESSIONS - 1) {
            self.unapproved
                .retain(|_, entry| entry.since >= *oldest_kept);
        }
    }
}

fn name(root: &Path) -> String {
    aq_core::short_digest([root.as_os_str().as_bytes()])
}
