//! Keeps bulky data outside the paths that were asked about from slowing or stopping a review.
//!
//! A few small files outside them are still frozen, since the reviewer may need to read them and git needs
//! them to see a rename.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::snapshot::LeftOut;
use crate::change::Skip;
use crate::error::Error;
use crate::filter::PathFilter;
use crate::git::status::Status;
use crate::git::{Repository, Scope, records};
use crate::paths;

/// The most changed files outside the scope that are read, and their size together.
const MAX_OUTSIDE_FILES: usize = 1000;
pub(super) const MAX_OUTSIDE_BYTES: u64 = 16 << 20;

impl Repository {
    /// The same repository for a review of only the paths in `filter`. If much has changed outside them, that
    /// is listed as excluded and never read. What changes there later, as in a fix, is read as usual.
    pub async fn narrowed_to(mut self, filter: &PathFilter) -> Result<Self, Error> {
        if filter.selects_all() {
            return Ok(self);
        }
        let scope = |set_aside| {
            Arc::new(Scope {
                filter: filter.clone(),
                set_aside,
            })
        };
        self.scope = scope(HashSet::new());
        let untracked = ["ls-files", "-z", "--others", "--exclude-standard"];
        let untracked = self.git.run(&untracked, b"").await?;
        let outside: Vec<&[u8]> = records(&untracked)
            .filter(|path| self.is_out_of_scope(path))
            .collect();
        let size = |path: &&[u8]| {
            self.path_of(path)
                .symlink_metadata()
                .map_or(0, |found| found.len())
        };
        if outside.len() <= MAX_OUTSIDE_FILES
            && outside.iter().map(size).sum::<u64>() <= MAX_OUTSIDE_BYTES
        {
            return Ok(self);
        }
        let set_aside = outside.into_iter().map(<[u8]>::to_vec).collect();
        self.scope = scope(set_aside);
        Ok(self)
    }

    /// Files that say how other files are treated matter wherever they are.
    pub(super) fn is_out_of_scope(&self, path: &[u8]) -> bool {
        let path = String::from_utf8_lossy(path);
        let governs_others = [".gitattributes", ".gitignore", aq_core::rules::FILE_NAME]
            .contains(&paths::name(&path));
        !governs_others && !self.scope.filter.selects(&path)
    }

    /// Takes the files that are set aside out of `status`. Very many are listed by their top folders.
    pub(super) fn take_set_aside(&self, status: &mut Status) -> BTreeMap<String, LeftOut> {
        let set_aside = &self.scope.set_aside;
        let taken = status
            .untracked
            .extract_if(.., |path| set_aside.contains(path));
        let listed = taken.map(|path| {
            let top_folder = paths::folders(&path)
                .nth(1)
                .filter(|_| set_aside.len() > MAX_OUTSIDE_FILES);
            let entry = LeftOut {
                reason: Skip::Excluded,
                stamp: String::new(),
            };
            (paths::display(top_folder.unwrap_or(&path)), entry)
        });
        listed.collect()
    }
}
