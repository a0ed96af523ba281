//! Stores the work tree as a git tree, through a private copy of the index.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use aq_core::os::read_file_capped;
use serde::{Deserialize, Serialize};

use super::private_index::{copy_index, update_index, write_tree};
use super::unchanged::{LastTree, PlainFile, settled_stamp};
use crate::change::{Skip, content};
use crate::error::Error;
use crate::git::objects::SNIFF_BYTES;
use crate::git::status::{Status, UncheckedEntries, Version};
use crate::git::{Git, Repository, nul_terminated};
use crate::limits::{Limit, MAX_DIRTY_PATHS, MAX_FILE_BYTES, MAX_PATHS_BESIDE_A_TURN};
use crate::paths;

/// The work tree at one moment, untracked files included. Its objects are in the [`Repository`] that took it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The id of the git tree.
    pub tree: String,
    /// The commit that was checked out, if there was one.
    pub head: Option<String>,
    /// The paths that differed from `head`, from the root. This list is not serialised.
    #[serde(skip)]
    pub dirty: Vec<PathBuf>,
    /// Staged versions that are neither `head`'s nor the work tree's: mode and id, or a deletion.
    pub(super) staged: BTreeMap<String, Version>,
    /// Changed paths whose content is not in the tree.
    pub(super) left_out: BTreeMap<String, LeftOut>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LeftOut {
    pub reason: Skip,
    /// Changes when the path does.
    pub stamp: String,
}

impl Snapshot {
    /// The changed paths whose content is not in the tree.
    pub(crate) fn left_out(&self) -> impl Iterator<Item = &str> {
        self.left_out.keys().map(String::as_str)
    }

    /// Equal for two snapshots of the same content, also where that content was too large to store.
    pub fn fingerprint(&self) -> String {
        let left_out = self
            .left_out
            .iter()
            .flat_map(|(path, left_out)| [path, &left_out.stamp]);
        aq_core::digest(std::iter::once(&self.tree).chain(left_out))
    }
}

impl Repository {
    /// Freezes the work tree.
    ///
    /// `git status` names the paths that differ from the index. They are stored into a copy of the index, which is
    /// then written as a tree. If their stamps show that none has changed since the last snapshot, its tree is reused.
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        let now = SystemTime::now();
        let last = self.last_tree();
        let scratch = self.scratch_folder()?;
        let index = scratch.path().join("index");
        let index_stamp = match copy_index(&self.index, &index).map_err(Error::io(&self.index))? {
            Some(stat) => settled_stamp(&stat, now),
            None => Some(Default::default()),
        };
        let git = self.git.with("GIT_INDEX_FILE", &index);

        let is_known_to_hide_nothing = index_stamp.is_some() && index_stamp == last.plain_index;
        let (mut status, unchecked) = if is_known_to_hide_nothing {
            (Status::read(&git).await?, UncheckedEntries::default())
        } else {
            self.full_status(&git).await?
        };
        let mut left_out = self.leave_out(&mut status, &unchecked).await?;

        // Tracked paths go first, so that a file which became a folder is removed before the folder is added.
        let (plain, other_untracked) = self.plain_files(&status.untracked, now);
        let unstaged = status.unstaged.iter().map(Vec::as_slice);
        let others: Vec<&[u8]> = unstaged
            .chain(other_untracked)
            .map(|path| path.strip_suffix(b"/").unwrap_or(path))
            .collect();
        let edits = self.sort_out(&others, &mut left_out);

        let mut made = LastTree {
            plain_index: index_stamp.filter(|_| unchecked == UncheckedEntries::default()),
            // No stamp tells how much of a file is aq's own output.
            sources: self
                .sources(index_stamp, &plain, &others, now)
                .filter(|_| self.own_output.is_empty()),
            tree: last.tree.clone(),
        };
        if made.sources.is_none() || made.sources != last.sources {
            let stored = self.store_tree(&git, edits, &plain, &mut left_out).await?;
            made.tree = stored.id;
            made.sources = made.sources.filter(|_| stored.is_told_by_stamps);
        }
        if made != last {
            self.set_last_tree(&made)?;
        }

        let mut unlike_index = BTreeSet::from_iter(others);
        unlike_index.extend(plain.iter().map(|file| file.path.as_bytes()));
        Ok(Snapshot {
            tree: made.tree,
            staged: self.staged_versions(&status, &unlike_index),
            dirty: dirty_paths(&status, unlike_index),
            head: status.head,
            left_out,
        })
    }

    /// The changed paths that are not to be stored. It fails if the others are too many.
    async fn leave_out(
        &self,
        status: &mut Status,
        unchecked: &UncheckedEntries,
    ) -> Result<BTreeMap<String, LeftOut>, Error> {
        let set_aside = self.take_set_aside(status);
        let (max_paths, limit) = if self.keeps_objects {
            (MAX_PATHS_BESIDE_A_TURN, Limit::PathsBesideATurn)
        } else {
            (MAX_DIRTY_PATHS, Limit::DirtyPaths)
        };
        if status.unstaged.len() + status.untracked.len() > max_paths {
            return Err(limit.into());
        }

        let mut left_out = self.hidden_paths(status).await?;
        left_out.extend(set_aside);
        for folder in &status.unreadable {
            let unreadable = LeftOut {
                reason: Skip::Unreadable,
                stamp: String::new(),
            };
            left_out.insert(paths::display(folder), unreadable);
        }
        left_out.extend(
            self.unfinished_repositories(status, &unchecked.submodules)
                .await,
        );
        Ok(left_out)
    }

    /// Makes `edits` to the index of `git`, adds the `plain` files, and writes the tree.
    async fn store_tree<'a>(
        &self,
        git: &Git,
        mut edits: IndexEdits<'a>,
        plain: &[PlainFile<'a>],
        left_out: &mut BTreeMap<String, LeftOut>,
    ) -> Result<StoredTree, Error> {
        update_index(git, &["--force-remove"], &edits.remove).await?;
        let unread = self.add_plain_files(git, plain).await?;
        edits.store.extend(self.sort_out(&unread, left_out).store);
        update_index(git, &["--add", "--remove", "--replace"], &edits.store).await?;

        let mut stored = edits.store;
        stored.extend(plain.iter().map(|file| file.path.as_bytes()));
        self.strip_own_output(git, &stored).await?;
        Ok(StoredTree {
            id: write_tree(git, &edits.give_up).await?,
            is_told_by_stamps: unread.is_empty(),
        })
    }

    /// The staged versions that are neither HEAD's nor the work tree's.
    fn staged_versions(
        &self,
        status: &Status,
        unlike_index: &BTreeSet<&[u8]>,
    ) -> BTreeMap<String, Version> {
        if self.is_plain_folder {
            return BTreeMap::new();
        }
        let staged = status.staged.iter();
        staged
            .filter(|(path, _)| unlike_index.contains(path.as_slice()))
            .map(|(path, version)| (paths::display(path), version.clone()))
            .collect()
    }

    /// What is to be done with each of `paths`. Those whose content cannot be stored are added to `left_out`.
    fn sort_out<'a>(
        &self,
        paths: &[&'a [u8]],
        left_out: &mut BTreeMap<String, LeftOut>,
    ) -> IndexEdits<'a> {
        let mut edits = IndexEdits::default();
        for &path in paths {
            match self.probe(path) {
                _ if left_out.contains_key(&paths::display(path)) => edits.give_up.push(path),
                Probe::Store => edits.store.push(path),
                Probe::Gone => edits.remove.push(path),
                Probe::Leave(entry) => {
                    left_out.insert(paths::display(path), entry);
                    edits.give_up.push(path);
                }
            }
        }
        edits
    }

    /// Freezes what is staged, and gives its tree.
    pub(super) async fn staged_tree(&self) -> Result<String, Error> {
        // `git commit -a` and `git commit PATH` stage into an index of their own, which they name to their hooks.
        let named = self
            .env
            .path("GIT_INDEX_FILE")
            .and_then(|path| self.root.join(path).canonicalize().ok());
        let named = named.filter(|path| path.starts_with(&self.common_dir));
        let source = named.as_ref().unwrap_or(&self.index);
        let scratch = self.scratch_folder()?;
        let index = scratch.path().join("index");
        copy_index(source, &index).map_err(Error::io(source))?;
        let git = self.git.with("GIT_INDEX_FILE", &index);
        match git.text(&["write-tree", "--missing-ok"]).await {
            Err(_) if !git.text(&["ls-files", "--unmerged"]).await?.is_empty() => {
                Err(Error::Unmerged)
            }
            tree => tree,
        }
    }

    /// Stores again, without it, each file of `paths` that ends in this program's own output.
    async fn strip_own_output(&self, git: &Git, paths: &[&[u8]]) -> Result<(), Error> {
        if self.own_output.is_empty() {
            return Ok(());
        }
        for path in paths
            .iter()
            .filter(|path| !paths::is_source(&paths::display(path)))
        {
            let file = self.path_of(path);
            let bytes = read_file_capped(&file, MAX_FILE_BYTES).unwrap_or_default();
            let own = self.own_output.len_at_end_of(&bytes);
            if own > 0 {
                let rest = &bytes[..bytes.len() - own];
                let id = git
                    .run(&["hash-object", "-w", "--no-filters", "--stdin"], rest)
                    .await?;
                let entry = [b"100644 ", id.trim_ascii(), b"\t", path].concat();
                git.run(
                    &["update-index", "-z", "--index-info"],
                    &nul_terminated([entry]),
                )
                .await?;
            }
        }
        Ok(())
    }

    /// The status, with no entry allowed to hide, and the entries that it would overlook.
    async fn full_status(&self, git: &Git) -> Result<(Status, UncheckedEntries), Error> {
        let (status, unchecked) = tokio::try_join!(Status::read(git), UncheckedEntries::read(git))?;
        // A sparse checkout's missing files are not deletions.
        let mut present = unchecked.skip_worktree.clone();
        present.retain(|path| self.path_of(path).symlink_metadata().is_ok());
        if unchecked.assume_unchanged.is_empty() && present.is_empty() {
            return Ok((status, unchecked));
        }
        update_index(git, &["--no-assume-unchanged"], &unchecked.assume_unchanged).await?;
        update_index(git, &["--no-skip-worktree"], &present).await?;
        Ok((Status::read(git).await?, unchecked))
    }

    fn probe(&self, path: &[u8]) -> Probe {
        let file = self.path_of(path);
        let leave = |reason| {
            Probe::Leave(LeftOut {
                reason,
                stamp: stamp(&file),
            })
        };
        let beyond_a_link = || {
            paths::folders(path)
                .skip(1)
                .any(|folder| self.path_of(&folder[..folder.len() - 1]).is_symlink())
        };
        let metadata = match file.symlink_metadata() {
            Ok(_) if beyond_a_link() => return Probe::Gone,
            Ok(metadata) => metadata,
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return Probe::Gone;
            }
            Err(_) => return leave(Skip::Unreadable),
        };
        match metadata.file_type() {
            kind if kind.is_symlink() => Probe::Store,
            kind if kind.is_dir() && file.join(".git").exists() => Probe::Store,
            kind if kind.is_dir() => Probe::Gone,
            kind if !kind.is_file() => leave(Skip::Unreadable),
            _ => match File::open(&file) {
                Err(_) => leave(Skip::Unreadable),
                Ok(_) if metadata.len() <= MAX_FILE_BYTES => Probe::Store,
                Ok(opened) => {
                    let mut start = Vec::new();
                    let read = opened.take(SNIFF_BYTES).read_to_end(&mut start);
                    let is_binary =
                        read.is_ok() && content::is_binary(&paths::display(path), &start);
                    leave(if is_binary {
                        Skip::Binary
                    } else {
                        Skip::TooLarge
                    })
                }
            },
        }
    }
}

struct StoredTree {
    id: String,
    /// Whether the same stamps would give the same tree. They need not where a file could not be read.
    is_told_by_stamps: bool,
}

#[derive(Default)]
struct IndexEdits<'a> {
    store: Vec<&'a [u8]>,
    remove: Vec<&'a [u8]>,
    give_up: Vec<&'a [u8]>,
}

enum Probe {
    Store,
    Gone,
    Leave(LeftOut),
}

/// All paths that differ from HEAD, in order.
fn dirty_paths<'a>(status: &'a Status, unlike_index: BTreeSet<&'a [u8]>) -> Vec<PathBuf> {
    let mut dirty = unlike_index;
    dirty.extend(status.staged.iter().map(|(path, _)| path.as_slice()));
    dirty
        .into_iter()
        .map(|path| OsStr::from_bytes(path).into())
        .collect()
}

/// Text that changes whenever `file` does.
pub(super) fn stamp(file: &Path) -> String {
    let describe =
        |found: fs::Metadata| format!("{} {}.{}", found.len(), found.ctime(), found.ctime_nsec());
    file.symlink_metadata().map(describe).unwrap_or_default()
}
