//! Where an agent works.

use std::path::{Path, PathBuf};

use aq_core::os::Store;
use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::error::Error;
use crate::worktree::blobs::Blobs;

/// A folder, by its canonical path, and how much of it is watched. Finding one starts no process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WatchedFolder {
    /// The top of a git work tree.
    Repository(PathBuf),
    /// A folder in no repository, watched as a whole.
    Folder(PathBuf),
    /// A folder in no repository, which may be a home directory. Only files that are named are watched.
    NamedFiles(PathBuf),
}

impl WatchedFolder {
    /// The work tree around `folder`, or failing that what `otherwise` makes of the folder.
    pub fn around(folder: &Path, otherwise: fn(PathBuf) -> Self) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(Error::io(folder))?;
        let root = folder
            .ancestors()
            .find(|folder| is_work_tree(folder))
            .map(Path::to_owned);
        Ok(root.map_or_else(|| otherwise(folder), Self::Repository))
    }

    /// The folder.
    pub fn root(&self) -> &Path {
        let (Self::Repository(root) | Self::Folder(root) | Self::NamedFiles(root)) = self;
        root
    }

    /// Whether snapshots of this place see the file at the canonical `path`, unless git ignores it.
    pub fn covers(&self, path: &Path) -> bool {
        let mut below_root = path.ancestors().take_while(|folder| *folder != self.root());
        !matches!(self, Self::NamedFiles(_))
            && path.starts_with(self.root())
            && below_root.all(|folder| !folder.ends_with(".git") && !is_work_tree(folder))
    }

    /// The copies of files that were named, and that no snapshot covers.
    pub(super) fn copies(&self, state: &Store) -> Blobs {
        Blobs(Workspace::store_of(self.root(), state).sub("named"))
    }
}

/// Some sandboxes leave an empty `.git` in the folders that they guard.
fn is_work_tree(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.is_file() || git.join("HEAD").exists()
}
