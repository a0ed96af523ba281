//! The folders in which a person has paused the review of turns.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use aq_core::os::{Store, StoreError, Versioned};
use serde::{Deserialize, Serialize};

use super::sessions::LOCK_WAIT;

const NAME: &str = "pauses";

/// The pauses in a store. One covers its folder and all below it.
#[derive(Debug)]
pub struct Pauses(Store);

/// When each folder's pause ends.
#[derive(Default, Serialize, Deserialize)]
struct Ends(BTreeMap<PathBuf, SystemTime>);

impl Versioned for Ends {
    const VERSION: u32 = 1;
}

impl Pauses {
    /// The pauses that the [`Turns`](super::Turns) of `store` obey.
    pub fn in_store(store: &Store) -> Self {
        Self(store.sub(NAME))
    }

    /// When the pause that covers the canonical `folder` ends, if there is one. An unreadable record is none.
    pub fn until(&self, folder: &Path) -> Option<SystemTime> {
        let ends = self.current().0.into_iter();
        ends.filter(|(paused, _)| folder.starts_with(paused))
            .map(|(_, end)| end)
            .max()
    }

    /// Pauses the canonical `folder`. The caller must have a person's word for it.
    pub fn pause(&self, folder: &Path, until: SystemTime) -> Result<(), StoreError> {
        let _lock = self.0.lock(NAME, LOCK_WAIT)?;
        let mut ends = self.current();
        ends.0.insert(folder.to_owned(), until);
        self.0.save(NAME, &ends)
    }

    /// Ends every pause that covers `folder` or lies below it, and says whether there was one.
    pub fn resume(&self, folder: &Path) -> Result<bool, StoreError> {
        let _lock = self.0.lock(NAME, LOCK_WAIT)?;
        let mut ends = self.current();
        let before = ends.0.len();
        ends.0
            .retain(|paused, _| !folder.starts_with(paused) && !paused.starts_with(folder));
        self.0.save(NAME, &ends)?;
        Ok(ends.0.len() < before)
    }

    fn current(&self) -> Ends {
        let mut ends: Ends = self.0.load(NAME).ok().flatten().unwrap_or_default();
        ends.0.retain(|_, end| *end > SystemTime::now());
        ends
    }
}
