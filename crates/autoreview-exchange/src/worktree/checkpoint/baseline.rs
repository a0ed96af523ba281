//! The work tree before a program that may write anywhere in it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use aq_core::os::Versioned;
use serde::{Deserialize, Serialize};

use super::journal::{Edit, pairs};
use super::version::{self, MAX_COPY_BYTES, Name, Version, changed_at};
use crate::change::Snapshot;
use crate::error::Error;
use crate::git::{Repository, nul_terminated, records};
use crate::limits::{Limit, MAX_CHECKPOINT_BYTES};
use crate::paths;
use crate::worktree::blobs::Blobs;

/// Some file systems keep times to two seconds.
pub(super) const SLACK: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Baseline {
    /// When its loop began.
    pub began: SystemTime,
    taken: SystemTime,
    #[serde(with = "pairs")]
    files: BTreeMap<Name, File>,
    /// If `files` is all that git lists: the files and folders that it does not, where nothing is known.
    unlisted: Option<BTreeSet<String>>,
}

impl Versioned for Baseline {
    const VERSION: u32 = 1;
}

#[derive(Debug, Serialize, Deserialize)]
struct File {
    stamp: String,
    held: Held,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Held {
    Here(Version),
    /// Its raw bytes are a blob of the commit that was checked out.
    Committed {
        id: String,
        mode: u32,
    },
}

/// A regular file of a commit.
struct CommittedBlob {
    id: String,
    size: u64,
}

impl File {
    /// The file that was `found`, if `blob` can stand in for a copy of it.
    fn as_committed(found: &Metadata, blob: &CommittedBlob) -> Option<Self> {
        // Converting line ends, an encoding or `$Id$` changes the size.
        if !found.is_file() || found.len() != blob.size {
            return None;
        }
        let held = Held::Committed {
            id: blob.id.clone(),
            mode: version::mode(found),
        };
        Some(Self {
            stamp: stamp(Some(found)),
            held,
        })
    }
}

impl Held {
    /// The version that is held, with its content in `blobs`.
    async fn version(&self, repository: &Repository, blobs: &Blobs) -> Result<Version, Error> {
        match self {
            Self::Here(version) => Ok(version.clone()),
            Self::Committed { id, mode } => {
                let Ok(bytes) = repository.git.run(&["cat-file", "blob", id], b"").await else {
                    return Ok(Version::Unknown);
                };
                let blob = blobs.put(&bytes)?;
                Ok(Version::File { blob, mode: *mode })
            }
        }
    }
}

impl Baseline {
    /// Holds the files at `names` alone.
    pub(super) fn of(
        names: BTreeSet<Name>,
        root: &Path,
        blobs: &Blobs,
        began: SystemTime,
    ) -> Result<Self, Error> {
        let mut baseline = Self {
            began,
            taken: SystemTime::now(),
            files: BTreeMap::new(),
            unlisted: None,
        };
        for name in names {
            let stamp = stamp(version::look(root, name.path()).ok().flatten().as_ref());
            let held = Held::Here(Version::read(root, name.path(), Some(blobs))?);
            baseline.files.insert(name, File { stamp, held });
        }
        Ok(baseline)
    }

    /// Holds every file that git does not ignore. Only those that a commit does not have as they are get copied.
    pub(super) async fn of_all(
        repository: &Repository,
        blobs: &Blobs,
        began: SystemTime,
    ) -> Result<Self, Error> {
        let (root, git) = (repository.root(), &repository.git);
        let taken = SystemTime::now();
        let ignored = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ];
        let (snapshot, names, ignored) = tokio::try_join!(
            repository.snapshot(),
            list(repository),
            git.run(&ignored, b"")
        )?;
        let committed = committed_files(repository, &snapshot, &names).await?;

        let mut files = BTreeMap::new();
        let mut to_copy = BTreeSet::new();
        let mut bytes_to_copy = 0;
        for name in names {
            let found = version::look(root, name.path()).ok().flatten();
            if let Some(found) = &found
                && let Some(blob) = committed.get(name.bytes())
                && let Some(file) = File::as_committed(found, blob)
            {
                files.insert(name, file);
                continue;
            }
            let size = found.map_or(0, |found| found.len());
            if size <= MAX_COPY_BYTES {
                bytes_to_copy += size;
            }
            to_copy.insert(name);
        }
        if bytes_to_copy > MAX_CHECKPOINT_BYTES {
            return Err(Limit::CheckpointBytes.into());
        }
        // An ignored file of credentials exists nowhere else, unlike the build output beside it.
        let is_irreplaceable =
            |path: &&[u8]| !path.ends_with(b"/") && paths::is_secret_file(&paths::display(path));
        to_copy.extend(records(&ignored).filter(is_irreplaceable).map(Name::new));
        files.extend(Self::of(to_copy, root, blobs, began)?.files);
        let nested = files
            .keys()
            .filter(|name| root.join(name.path()).join(".git").exists())
            .map(Name::bytes);
        let unlisted = records(&ignored)
            .chain(nested)
            .map(paths::display)
            .chain(snapshot.left_out().map(String::from))
            .map(|path| path.trim_end_matches('/').to_owned())
            .collect();
        Ok(Self {
            began,
            taken,
            files,
            unlisted: Some(unlisted),
        })
    }

    pub(super) fn is_of_all(&self) -> bool {
        self.unlisted.is_some()
    }

    /// What has changed since, with the old content in `blobs`. A change after `until` is in doubt.
    pub(super) async fn edits(
        &self,
        repository: &Repository,
        blobs: &Blobs,
        until: SystemTime,
    ) -> Result<Vec<Edit>, Error> {
        let root = repository.root();
        let mut names = if self.is_of_all() {
            list(repository).await?
        } else {
            BTreeSet::new()
        };
        names.extend(self.files.keys().cloned());
        let mut edits = Vec::new();
        for name in names {
            let found = version::look(root, name.path()).ok().flatten();
            let changed = found.as_ref().map(changed_at);
            let before = match self.files.get(&name) {
                Some(file) if self.is_untouched(file, found.as_ref()) => continue,
                Some(file) => file.held.version(repository, blobs).await?,
                None if self.was_absent(&name) => Version::Absent,
                None => continue,
            };
            let after = Version::read(root, name.path(), None)?;
            if before != after || before == Version::Unknown {
                edits.push(Edit {
                    name,
                    before,
                    after,
                    is_in_doubt: changed.is_some_and(|at| at > until),
                });
            }
        }
        Ok(edits)
    }

    /// Whether the metadata `found` now shows that `file` has not changed.
    fn is_untouched(&self, file: &File, found: Option<&Metadata>) -> bool {
        // A file that changed just before it was copied can change again and keep its stamp.
        let is_copy = matches!(file.held, Held::Here(Version::File { .. }));
        let is_recent = found.is_some_and(|found| changed_at(found) + SLACK >= self.taken);
        file.stamp == stamp(found) && !(is_copy && is_recent)
    }

    /// Whether git would have listed `name`, had it been there.
    fn was_absent(&self, name: &Name) -> bool {
        let path = paths::display(name.bytes());
        let mut above = Path::new(&path).ancestors().map(Path::to_string_lossy);
        self.unlisted
            .as_ref()
            .is_some_and(|unlisted| above.all(|folder| !unlisted.contains(&*folder)))
    }
}

/// The tracked and the untracked paths.
async fn list(repository: &Repository) -> Result<BTreeSet<Name>, Error> {
    let listed = repository
        .git
        .run(
            &[
                "ls-files",
                "-z",
                "--cached",
                "--others",
                "--exclude-standard",
            ],
            b"",
        )
        .await?;
    Ok(records(&listed)
        .map(|path| Name::new(path.strip_suffix(b"/").unwrap_or(path)))
        .collect())
}

/// The files of HEAD, by path, that are not edited and that no filter converts on checkout.
async fn committed_files(
    repository: &Repository,
    snapshot: &Snapshot,
    names: &BTreeSet<Name>,
) -> Result<HashMap<Vec<u8>, CommittedBlob>, Error> {
    let git = &repository.git;
    let head = snapshot.head.as_deref().unwrap_or(repository.empty_tree());
    let list_tree = ["ls-tree", "-r", "-z", "--long", head];
    let names = nul_terminated(names.iter().map(Name::bytes));
    let (tree, filters) = tokio::try_join!(
        git.run(&list_tree, b""),
        git.run(&["check-attr", "-z", "--stdin", "filter"], &names)
    )?;
    let mut committed: HashMap<_, _> = records(&tree).filter_map(tree_entry).collect();
    for path in &snapshot.dirty {
        committed.remove(path.as_os_str().as_bytes());
    }
    let filters: Vec<&[u8]> = records(&filters).collect();
    for [path, _attribute, value] in filters.as_chunks().0 {
        if !matches!(*value, b"unspecified" | b"unset") {
            committed.remove(*path);
        }
    }
    Ok(committed)
}

/// Reads `<mode> <type> <id> <size>\t<path>`, if that is a regular file.
fn tree_entry(record: &[u8]) -> Option<(Vec<u8>, CommittedBlob)> {
    let tab = record.iter().position(|byte| *byte == b'\t')?;
    let fields = std::str::from_utf8(&record[..tab]).ok()?;
    let fields: Vec<&str> = fields.split_whitespace().collect();
    let ["100644" | "100755", _, id, size] = fields[..] else {
        return None;
    };
    let blob = CommittedBlob {
        id: id.to_owned(),
        size: size.parse().ok()?,
    };
    Some((record[tab + 1..].to_vec(), blob))
}

/// The metadata that differs after any write to a file. It is empty if there is no file.
fn stamp(found: Option<&Metadata>) -> String {
    let describe = |it: &Metadata| {
        format!(
            "{} {} {:o} {}.{}",
            it.ino(),
            it.len(),
            it.mode(),
            it.ctime(),
            it.ctime_nsec()
        )
    };
    found.map(describe).unwrap_or_default()
}
