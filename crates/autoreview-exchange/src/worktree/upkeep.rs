//! Keeps the stored state of workspaces bounded.

use std::collections::HashSet;
use std::fs::{self, DirEntry, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use aq_core::os::{Lock, PRIVATE, Store, Versioned, write_atomic};
use serde::{Deserialize, Serialize};

use super::snapshot::Content;
use super::{Workspace, WorkspaceSnapshot};
use crate::error::Error;
use crate::git::{Repository, pack};

pub(super) const PLACES: &str = "places";
pub(super) const OBJECTS: &str = "objects";
pub(super) const LOCK: &str = "loop.lock";

/// A file that gains a byte with each use of a place, and whose time tells the last.
const USES: &str = "uses";
const USES_PER_SWEEP: u64 = 32;

const KEEP_PLACES: usize = 100;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Serialize, Deserialize)]
struct Sweep {
    time: SystemTime,
}

impl Versioned for Sweep {
    const VERSION: u32 = 1;
}

impl Workspace {
    /// Counts a use, and now and then removes the content that none of the `needed` snapshots has, and the
    /// state of workspaces that are out of use. Call it while no loop of this process is running.
    pub async fn tidy(&self, needed: impl FnOnce() -> Vec<WorkspaceSnapshot>) -> Result<(), Error> {
        let store = self.store();
        let path = store.create()?.join(USES);
        let mut uses = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .map_err(Error::io(&path))?;
        uses.write_all(b".").map_err(Error::io(&path))?;
        let count = uses.metadata().map_err(Error::io(&path))?.len();
        if count == 1 {
            prune_places(&self.state);
        }
        // A running loop has snapshots that are stored nowhere.
        if count >= USES_PER_SWEEP
            && let Ok(_lock) = self.lock(Duration::ZERO).await
        {
            uses.set_len(0).map_err(Error::io(&path))?;
            // What was written since the last sweep may be of a snapshot that is about to be stored.
            let last = store.load::<Sweep>("sweep").ok().flatten();
            let time = SystemTime::now();
            store.save("sweep", &Sweep { time })?;
            if let Some(Sweep { time }) = last {
                self.sweep(&needed(), time).await?;
            }
        }
        Ok(())
    }

    /// Removes the content that was written `before` a time and is in none of the `needed` snapshots.
    async fn sweep(&self, needed: &[WorkspaceSnapshot], before: SystemTime) -> Result<(), Error> {
        self.sweep_copies(needed, before);
        let Some(repository) = &self.repository else {
            return Ok(());
        };
        let listed = list_objects(repository, needed).await?;
        let reachable: HashSet<&[u8]> = listed.split(|byte| *byte == b'\n').collect();
        let objects = self.store().sub(OBJECTS);
        sweep_loose_objects(objects.dir(), &reachable, before)?;
        let id_bytes = repository.empty_tree().len() / 2;
        sweep_packs(objects.sub("pack").dir(), id_bytes, &reachable, before)
    }

    fn sweep_copies(&self, needed: &[WorkspaceSnapshot], before: SystemTime) {
        let mut names = HashSet::new();
        for content in needed.iter().flat_map(|snapshot| snapshot.named.values()) {
            if let Content::Copy(name) = content {
                names.insert(name.as_str());
            }
        }
        let copies = self.place.copies(&self.state);
        copies.retain(|name, entry| names.contains(name) || is_written_since(entry, before));
    }
}

/// The ids of all objects in the `needed` snapshots and in the last one taken, one a line.
async fn list_objects(
    repository: &Repository,
    needed: &[WorkspaceSnapshot],
) -> Result<Vec<u8>, Error> {
    let last = repository.last_tree_id();
    let trees: String = needed
        .iter()
        .map(|snapshot| snapshot.git.tree.as_str())
        .chain([last.as_str()])
        .filter(|tree| !tree.is_empty())
        .flat_map(|tree| [tree, "\n"])
        .collect();
    let args = [
        "rev-list",
        "--objects",
        "--no-object-names",
        "--missing=allow-any",
        "--ignore-missing",
        "--stdin",
    ];
    repository.git.run(&args, trees.as_bytes()).await
}

/// Git keeps a loose object in a folder named after the first two digits of its id, under the rest of the id.
fn sweep_loose_objects(
    objects: &Path,
    reachable: &HashSet<&[u8]>,
    before: SystemTime,
) -> Result<(), Error> {
    for folder in entries(objects).filter(|folder| folder.file_name().len() == 2) {
        for object in entries(&folder.path()) {
            let mut id = folder.file_name();
            id.push(object.file_name());
            if !reachable.contains(id.as_encoded_bytes()) && !is_written_since(&object, before) {
                fs::remove_file(object.path()).map_err(Error::io(object.path()))?;
            }
        }
    }
    Ok(())
}

/// A pack is removed only if none of its objects is reachable.
fn sweep_packs(
    packs: &Path,
    id_bytes: usize,
    reachable: &HashSet<&[u8]>,
    before: SystemTime,
) -> Result<(), Error> {
    for entry in entries(packs) {
        let index = entry.path();
        let is_index = index.extension().is_some_and(|it| it == "idx");
        if !is_index || is_written_since(&entry, before) {
            continue;
        }
        let bytes = fs::read(&index).map_err(Error::io(&index))?;
        let is_needed = pack::ids_in(&bytes, id_bytes).any(|id| reachable.contains(id.as_bytes()));
        if !is_needed {
            for file in [index.clone(), index.with_extension("pack")] {
                fs::remove_file(&file).map_err(Error::io(&file))?;
            }
        }
    }
    Ok(())
}

fn is_written_since(entry: &DirEntry, time: SystemTime) -> bool {
    let modified = entry.metadata().and_then(|found| found.modified());
    modified.is_ok_and(|at| at >= time)
}

/// Keeps state that lies inside the work tree at `root`, as under a home directory, out of its snapshots.
pub(super) fn hide(state: &Store, root: &Path) -> Result<(), Error> {
    let folder = state.dir().canonicalize().map_err(Error::io(state.dir()))?;
    if folder.starts_with(root) && folder != root && !folder.join(".gitignore").exists() {
        let files = [
            (
                "CACHEDIR.TAG",
                "Signature: 8a477f597d28d172789f06886806bc55\n",
            ),
            (".gitignore", "*\n"),
        ];
        for (name, text) in files {
            write_atomic(&folder.join(name), text.as_bytes(), PRIVATE)
                .map_err(Error::io(&folder))?;
        }
    }
    Ok(())
}

/// Removes the state of workspaces that are out of use. What cannot be removed now is tried again the next time.
pub(super) fn prune_places(state: &Store) {
    let last_use = |place: &DirEntry| {
        let times = [place.path().join(USES), place.path()]
            .map(|path| path.metadata().and_then(|found| found.modified()));
        times.into_iter().flatten().max()
    };
    let mut places: Vec<_> = entries(state.sub(PLACES).dir())
        .map(|place| (last_use(&place), place.path()))
        .collect();
    places.sort_unstable_by(|a, b| b.cmp(a));
    for (rank, (used, folder)) in places.into_iter().enumerate() {
        let is_stale = rank >= KEEP_PLACES
            || used.is_some_and(|used| used.elapsed().is_ok_and(|age| age > MAX_AGE));
        if is_stale && let Ok(Some(_lock)) = Lock::try_acquire(&folder.join(LOCK)) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
