//! Reads the new side of a captured change, and tells whether the work tree still matches it.

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;

use super::Snapshot;
use super::compare::{EXECUTABLE, REGULAR};
use crate::change::content;
use crate::error::Error;
use crate::git::Repository;
use crate::git::raw_diff::Renames;
use crate::git::status::Version;
use crate::limits::MAX_FILE_BYTES;
use crate::paths;

/// The new side of a change.
#[derive(Clone, Debug)]
pub(crate) struct FrozenTree {
    pub repository: Repository,
    pub tree: String,
    /// The tree or commit from before the change, whose instructions hold for it.
    pub base: String,
    /// The work tree that `tree` was taken from.
    pub snapshot: Option<Snapshot>,
    /// What `tree` has at each changed path.
    pub(super) versions: HashMap<Vec<u8>, Version>,
}

impl FrozenTree {
    pub(crate) fn is_work_tree(&self) -> bool {
        self.snapshot.is_some()
    }

    pub(crate) async fn read(&self, path: &str) -> Result<Option<String>, Error> {
        if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Ok(None);
        }
        let (names, paths) = ([path.as_bytes()], [path.into()]);
        let (attributes, mut files) = tokio::try_join!(
            self.repository.attributes(&self.tree, &names),
            self.repository.files_in(&self.tree, &paths)
        )?;
        let is_filtered = attributes.values().any(|attributes| attributes.withheld);
        let bytes = files
            .pop()
            .flatten()
            .filter(|bytes| !is_filtered && !content::is_binary(path, bytes));
        Ok(bytes.map(|bytes| content::decode(&bytes).into_owned()))
    }

    /// Whether the work tree surely has `paths` as they were frozen. This is much quicker than another snapshot,
    /// and says no for anything but plain files.
    pub(crate) async fn is_intact(&self, paths: &BTreeSet<&str>) -> bool {
        if self
            .snapshot
            .as_ref()
            .is_none_or(|then| !then.staged.is_empty())
        {
            return false;
        }
        let mut to_hash = String::new();
        let mut expected_ids = String::new();
        for path in paths {
            let Some(version) = self.versions.get(path.as_bytes()) else {
                return false;
            };
            let found = self.repository.root().join(path).symlink_metadata();
            match (version, found) {
                (None, Err(error)) if error.kind() == ErrorKind::NotFound => {}
                (Some((mode, id)), Ok(found)) => {
                    let can_hash = found.is_file()
                        && found.len() <= MAX_FILE_BYTES
                        && !path.contains(['\n', '\r']);
                    if !can_hash || mode != git_mode(&found) {
                        return false;
                    }
                    to_hash.extend(["./", path, "\n"]);
                    expected_ids.extend([id, "\n"]);
                }
                _ => return false,
            }
        }
        let args = ["hash-object", "--stdin-paths"];
        let ids = self.repository.git.run(&args, to_hash.as_bytes()).await;
        ids.is_ok_and(|ids| ids == expected_ids.as_bytes())
    }

    /// The paths that are no longer as they were frozen. Commits do not move.
    pub(crate) async fn moved(&self) -> Result<BTreeSet<String>, Error> {
        let Some(then) = &self.snapshot else {
            return Ok(BTreeSet::new());
        };
        let now = self.repository.snapshot().await?;
        let mut moved = BTreeSet::new();
        if now.tree != then.tree {
            let entries = self
                .repository
                .raw_diff(&then.tree, &now.tree, Renames::Ignore)
                .await?;
            moved.extend(entries.iter().map(|entry| paths::display(&entry.path)));
        }
        moved.extend(
            now.left_out
                .into_keys()
                .filter(|path| !then.left_out.contains_key(path)),
        );
        let restaged = now
            .staged
            .into_iter()
            .filter(|(path, entry)| then.staged.get(path).is_some_and(|old| old != entry));
        moved.extend(restaged.map(|(path, _)| path));
        Ok(moved)
    }
}

/// The mode that git would record for a regular file.
fn git_mode(found: &Metadata) -> &'static str {
    let is_executable = found.permissions().mode() & 0o100 != 0;
    if is_executable { EXECUTABLE } else { REGULAR }
}
