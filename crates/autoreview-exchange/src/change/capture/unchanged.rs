//! Spares a snapshot the work that the last one did.
//!
//! Git remembers the size and times of the files that it tracks, and rereads only those that differ. It
//! remembers nothing of untracked files, of which an agent's workspace may have tens of thousands. So the same is
//! kept for them here, beside the private objects. If no file differs at all, the last tree is taken as it is.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use aq_core::os::Versioned;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, lstat, statat};
use serde::{Deserialize, Serialize};

use crate::change::content;
use crate::error::Error;
use crate::git::pack::{MAX_BLOB_BYTES, PackWriter};
use crate::git::{Git, Repository};
use crate::limits::MAX_FILE_BYTES;

/// With fewer files than this, git is as quick by itself.
const MANY: usize = 64;

const LAST_TREE: &str = "last-tree";
const BLOBS: &str = "untracked";

/// A file's inode, size, mode and time of change. Every write changes it, and no program can set it back.
type Stamp = (u64, u64, u32, i64, i64);

/// The tree of the last snapshot, and what it was made from.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LastTree {
    /// The index's stamp, if it had settled and had no entry that `git status` overlooks.
    pub plain_index: Option<Stamp>,
    /// A digest of the stamps of the index and of the files that differ from it. `None` if they cannot tell.
    pub sources: Option<String>,
    pub tree: String,
}

impl Versioned for LastTree {
    const VERSION: u32 = 1;
}

/// The id of each untracked file, by its path.
#[derive(Default, Serialize, Deserialize)]
struct KnownBlobs(HashMap<String, (Stamp, String)>);

impl Versioned for KnownBlobs {
    const VERSION: u32 = 1;
}

/// An untracked file that is neither a link nor a program, and not too large to store.
pub(super) struct PlainFile<'a> {
    pub path: &'a str,
    size: u64,
    /// `None` if it has only just changed.
    stamp: Option<Stamp>,
}

/// The stamp of a file that changed so long before `now` that another write would give it a new one.
#[allow(
    clippy::unnecessary_cast,
    reason = "the fields' types differ between systems"
)]
pub(super) fn settled_stamp(stat: &Stat, now: SystemTime) -> Option<Stamp> {
    let (seconds, nanoseconds) = (stat.st_ctime as i64, stat.st_ctime_nsec as i64);
    // The kernel's clock for files ticks a hundred times a second at least. Some file systems count in seconds.
    let tick = if nanoseconds == 0 {
        Duration::from_secs(2)
    } else {
        Duration::from_millis(20)
    };
    let changed = Duration::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?);
    let has_settled = SystemTime::UNIX_EPOCH.checked_add(changed.saturating_add(tick))? < now;
    let (inode, size, mode) = (stat.st_ino as u64, stat.st_size as u64, stat.st_mode as u32);
    has_settled.then_some((inode, size, mode, seconds, nanoseconds))
}

impl Repository {
    /// The tree of the last snapshot. Its objects must be kept, since the next may be built from them.
    pub(crate) fn last_tree_id(&self) -> String {
        self.last_tree().tree
    }

    pub(super) fn last_tree(&self) -> LastTree {
        self.private
            .load(LAST_TREE)
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    pub(super) fn set_last_tree(&self, last: &LastTree) -> Result<(), Error> {
        Ok(self.private.save_unflushed(LAST_TREE, last)?)
    }

    /// Splits `untracked` into the plain files, if there are many, and the rest.
    pub(super) fn plain_files<'a>(
        &self,
        untracked: &'a [Vec<u8>],
        now: SystemTime,
    ) -> (Vec<PlainFile<'a>>, Vec<&'a [u8]>) {
        let root = File::open(&self.root)
            .ok()
            .filter(|_| untracked.len() >= MANY);
        let plain = |path: &'a Vec<u8>| {
            // From the open root, the system need not walk the path to it for each file.
            let stat = statat(root.as_ref()?, path.as_slice(), AtFlags::SYMLINK_NOFOLLOW).ok()?;
            let size = u64::try_from(stat.st_size).ok()?;
            let is_program = Mode::from_raw_mode(stat.st_mode).contains(Mode::XUSR);
            let is_file = FileType::from_raw_mode(stat.st_mode).is_file();
            // Git would read a name with a quote or a line end as something else.
            let path = str::from_utf8(path).ok()?;
            let has_plain_name = !path.bytes().any(|byte| b"\"\n\r".contains(&byte));
            (is_file && !is_program && has_plain_name && size <= MAX_FILE_BYTES).then(|| {
                PlainFile {
                    path,
                    size,
                    stamp: settled_stamp(&stat, now),
                }
            })
        };
        let (mut files, mut rest) = (Vec::new(), Vec::new());
        for path in untracked {
            match plain(path) {
                Some(file) => files.push(file),
                None => rest.push(path.as_slice()),
            }
        }
        (files, rest)
    }

    /// A digest of all that a tree is made from. `None` if something has only just changed, or is a folder.
    pub(super) fn sources(
        &self,
        index: Option<Stamp>,
        plain: &[PlainFile<'_>],
        others: &[&[u8]],
        now: SystemTime,
    ) -> Option<String> {
        let mut bytes = Vec::new();
        let mut add = |path: &[u8], (inode, size, mode, seconds, nanoseconds): Stamp| {
            bytes.extend(path);
            bytes.push(0);
            for number in [
                inode,
                size,
                mode.into(),
                seconds.cast_unsigned(),
                nanoseconds.cast_unsigned(),
            ] {
                bytes.extend(number.to_le_bytes());
            }
        };
        add(b"", index?);
        for file in plain {
            add(file.path.as_bytes(), file.stamp?);
        }
        for path in others {
            match lstat(self.path_of(path)) {
                Ok(stat) if FileType::from_raw_mode(stat.st_mode).is_dir() => return None,
                Ok(stat) => add(path, settled_stamp(&stat, now)?),
                Err(_) => add(path, Stamp::default()),
            }
        }
        Some(aq_core::digest([bytes]))
    }

    /// Adds `files` to the index of `git`, and gives back those that could not be read.
    pub(super) async fn add_plain_files<'a>(
        &self,
        git: &Git,
        files: &[PlainFile<'a>],
    ) -> Result<Vec<&'a [u8]>, Error> {
        if files.is_empty() {
            // Its blobs are not in this tree, and so may be swept away.
            self.private.remove(BLOBS)?;
            return Ok(Vec::new());
        }
        let mut known: KnownBlobs = self.private.load(BLOBS).ok().flatten().unwrap_or_default();
        let known_id = |file: &PlainFile<'_>| {
            let (stamp, id) = known.0.remove(file.path)?;
            (file.stamp == Some(stamp)).then_some(id)
        };
        let mut ids: Vec<Option<String>> = files.iter().map(known_id).collect();
        if ids.iter().filter(|id| id.is_none()).count() >= MANY {
            let folder = self.private.dir().join("pack");
            self.pack(files, &mut ids, &folder)
                .map_err(Error::io(&folder))?;
        }

        let is_readable = |index: &usize| File::open(self.root.join(files[*index].path)).is_ok();
        let for_git: Vec<usize> = (0..files.len())
            .filter(|index| ids[*index].is_none())
            .filter(is_readable)
            .collect();
        if !for_git.is_empty() {
            let paths: String = for_git
                .iter()
                .flat_map(|index| [files[*index].path, "\n"])
                .collect();
            let hashed = git
                .run(&["hash-object", "-w", "--stdin-paths"], paths.as_bytes())
                .await?;
            for (index, id) in for_git
                .into_iter()
                .zip(String::from_utf8_lossy(&hashed).lines())
            {
                ids[index] = Some(id.to_owned());
            }
        }

        let mut entries = String::new();
        let mut unread = Vec::new();
        let mut known = KnownBlobs(HashMap::with_capacity(files.len()));
        for (file, id) in files.iter().zip(ids) {
            let Some(id) = id else {
                unread.push(file.path.as_bytes());
                continue;
            };
            entries.extend(["100644 ", &id, "\t", file.path, "\0"]);
            if let Some(stamp) = file.stamp {
                known.0.insert(file.path.to_owned(), (stamp, id));
            }
        }
        git.run(&["update-index", "-z", "--index-info"], entries.as_bytes())
            .await?;
        self.private.save_unflushed(BLOBS, &known)?;
        Ok(unread)
    }

    /// Stores the small files that have no id yet, and whose bytes git would store as they are.
    fn pack(
        &self,
        files: &[PlainFile<'_>],
        ids: &mut [Option<String>],
        folder: &Path,
    ) -> std::io::Result<()> {
        let mut pack = PackWriter::new(folder, self.empty_tree.len() == 64)?;
        let root = File::open(&self.root)?;
        let mut bytes = Vec::new();
        for (file, id) in files
            .iter()
            .zip(ids)
            .filter(|(file, id)| id.is_none() && file.size <= MAX_BLOB_BYTES)
        {
            bytes.resize(file.size as usize, 0);
            let read =
                open_quickly(&root, file.path).and_then(|mut opened| opened.read_exact(&mut bytes));
            if read.is_ok() && !may_be_converted(file.path, &bytes) {
                *id = pack.add(&bytes)?;
            }
        }
        pack.finish(folder)
    }
}

/// Opens a file without walking the path to `root` again, and without a write of its access time.
///
/// Linux refuses that for another user's file, which git then reads.
fn open_quickly(root: &File, path: &str) -> std::io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    #[cfg(target_os = "linux")]
    let flags = flags | OFlags::NOATIME;
    Ok(rustix::fs::openat(root, path, flags, Mode::empty())?.into())
}

/// Whether a repository's attributes may have git store other bytes: its line ends, an encoding or `$Id$`.
fn may_be_converted(path: &str, bytes: &[u8]) -> bool {
    match str::from_utf8(bytes) {
        Ok(text) => text.contains('\r') || text.contains("$Id"),
        Err(_) => !content::is_binary(path, bytes),
    }
}
