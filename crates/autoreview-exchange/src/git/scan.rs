//! Lists the files of a tree, and runs a search over all of them.
//!
//! `git grep` would do for one word. It slows down with each further one, and with some patterns it never ends.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};

use super::{Repository, failure, records};
use crate::error::Error;

/// A larger file is data, and is not searched.
pub(crate) const MAX_SEARCHED_FILE_BYTES: u64 = 2 << 20;

/// The most that one search unpacks from git's objects, and how much of that is in memory at once.
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const BATCH_BYTES: u64 = 16 << 20;

const MAX_THREADS: usize = 8;

/// A regular file of a tree.
#[derive(Clone, Debug)]
pub(crate) struct TreeFile {
    pub path: String,
    pub id: String,
}

/// What a search found, by the index of each file in which it found anything.
pub(crate) struct Scan<T> {
    pub found: Vec<(usize, T)>,
    /// Whether some files were not searched, since they are past the limit or were never fetched.
    pub is_partial: bool,
}

impl Repository {
    /// The regular files of `tree`, in order. Links, submodules and names that are not UTF-8 are left out.
    pub(crate) async fn list_tree(&self, tree: &str) -> Result<Vec<TreeFile>, Error> {
        let listing = self.git.run(&["ls-tree", "-r", "-z", tree], b"").await?;
        let file = |record| {
            let (about, path) = std::str::from_utf8(record).ok()?.split_once('\t')?;
            let id = about.strip_prefix("100")?.rsplit(' ').next()?;
            Some(TreeFile {
                path: path.to_owned(),
                id: id.to_owned(),
            })
        };
        Ok(records(&listing).filter_map(file).collect())
    }

    /// The paths at which the work tree may not have what `tree` has.
    pub(crate) async fn paths_unlike_work_tree(
        &self,
        tree: &str,
    ) -> Result<HashSet<String>, Error> {
        let args = [
            "diff-index",
            "-z",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=all",
            tree,
            "--",
        ];
        let listing = self.git.run(&args, b"").await?;
        Ok(records(&listing)
            .map(|path| String::from_utf8_lossy(path).into_owned())
            .collect())
    }

    /// Runs `search` over the `files` at the `wanted` indices.
    ///
    /// Reading a file from the disk is several times quicker than unpacking it, so only those in `unlike_work_tree`
    /// and those that the disk lacks are unpacked. The disk can change at any time: what is found here may only
    /// decide which files to read from the tree.
    pub(crate) async fn scan<T: Send + 'static>(
        &self,
        files: &Arc<Vec<TreeFile>>,
        wanted: Vec<usize>,
        unlike_work_tree: &HashSet<String>,
        search: impl Fn(&[u8]) -> Option<T> + Send + Sync + 'static,
    ) -> Result<Scan<T>, Error> {
        let search = Arc::new(search);
        let (mut to_unpack, on_disk): (Vec<usize>, Vec<usize>) = wanted
            .into_iter()
            .partition(|index| unlike_work_tree.contains(&files[*index].path));
        let threads = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MAX_THREADS);
        let start = |share: &[usize]| {
            let (root, files, search, share) = (
                self.root.clone(),
                files.clone(),
                search.clone(),
                share.to_vec(),
            );
            tokio::task::spawn_blocking(move || scan_disk(&root, &files, &share, &*search))
        };
        let tasks: Vec<_> = on_disk
            .chunks(on_disk.len().div_ceil(threads).max(1))
            .map(start)
            .collect();
        let mut scan = Scan {
            found: Vec::new(),
            is_partial: false,
        };
        for task in tasks {
            let (found, missing) = task
                .await
                .map_err(|error| failure(&["search"], error.to_string()))?;
            scan.found.extend(found);
            to_unpack.extend(missing);
        }
        self.scan_objects(files, &to_unpack, &*search, &mut scan)
            .await?;
        scan.found.sort_by_key(|(index, _)| *index);
        Ok(scan)
    }

    async fn scan_objects<T>(
        &self,
        files: &[TreeFile],
        wanted: &[usize],
        search: &(impl Fn(&[u8]) -> Option<T> + Sync),
        scan: &mut Scan<T>,
    ) -> Result<(), Error> {
        let ids: Vec<Vec<u8>> = wanted
            .iter()
            .map(|index| files[*index].id.clone().into())
            .collect();
        let mut batches: Vec<(Vec<usize>, Vec<_>)> = Vec::new();
        let mut total = 0;
        for (index, blob) in wanted.iter().zip(self.blobs(&ids).await?) {
            match blob {
                Some(blob) if blob.size > MAX_SEARCHED_FILE_BYTES => {}
                Some(blob) if total < MAX_UNPACKED_BYTES => {
                    total += blob.size;
                    let batch = (total / BATCH_BYTES) as usize;
                    batches.resize_with(batch + 1, Default::default);
                    batches[batch].0.push(*index);
                    batches[batch].1.push(Some(blob));
                }
                _ => scan.is_partial = true,
            }
        }
        for (indices, blobs) in batches {
            for (index, bytes) in indices.into_iter().zip(self.contents(&blobs).await?) {
                scan.found.extend(
                    bytes
                        .and_then(|bytes| search(&bytes))
                        .map(|found| (index, found)),
                );
            }
        }
        Ok(())
    }
}

/// What `search` finds on the disk, and the files that could not be read there.
fn scan_disk<T>(
    root: &Path,
    files: &[TreeFile],
    share: &[usize],
    search: &impl Fn(&[u8]) -> Option<T>,
) -> (Vec<(usize, T)>, Vec<usize>) {
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    let Ok(root) = File::open(root) else {
        return (found, share.to_vec());
    };
    let mut buffer = vec![0; MAX_SEARCHED_FILE_BYTES as usize + 1];
    for &index in share {
        match read_into(&mut buffer, &root, &files[index].path) {
            Ok(length) if length == buffer.len() => {}
            Ok(length) => found.extend(search(&buffer[..length]).map(|hit| (index, hit))),
            Err(_) => missing.push(index),
        }
    }
    (found, missing)
}

/// Fills `buffer` from the file at `path` in `root`, and gives the length. A search spends most of its time in
/// system calls, so this makes no others than it must. A link is not followed, and a FIFO is not waited for.
fn read_into(buffer: &mut [u8], root: &File, path: &str) -> io::Result<usize> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::openat(root, path, flags, Mode::empty())?);
    let mut length = 0;
    loop {
        match file.read(&mut buffer[length..])? {
            0 => return Ok(length),
            more => length += more,
        }
    }
}
