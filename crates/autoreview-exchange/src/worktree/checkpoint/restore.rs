//! Puts earlier versions back: verifies all of them, saves what they replace, and only then writes.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use aq_core::os::{PRIVATE, Store, write_atomic};

use super::Checkpoint;
use super::baseline::SLACK;
use super::journal::Journal;
use super::version::{Name, Version, link_above};
use crate::error::Error;

/// How many restorations keep their copies.
const KEEP_COPIES: usize = 20;

/// What an undo did. Its paths are from the root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Undone {
    /// The files that are again as they were.
    pub restored: Vec<PathBuf>,
    /// The files that were not there before, and are gone again.
    pub removed: Vec<PathBuf>,
    /// The files that were left alone, and why.
    pub refused: Vec<(PathBuf, &'static str)>,
    /// A folder with what was replaced under `replaced/`, and the old versions of the rest under `before/`.
    pub copies: Option<PathBuf>,
    /// Whether a program edited in place, so that files which git ignores may have changed for good.
    pub has_blind_spot: bool,
}

/// A restoration that has been verified.
#[derive(Default)]
pub(super) struct Plan {
    /// A path, its version now, and the one to put there.
    pub steps: Vec<(Name, Version, Version)>,
    pub refused: Vec<(Name, Version, &'static str)>,
}

impl Checkpoint<'_> {
    /// `targets` are paths, each with an index into its history.
    pub(super) fn plan(
        &self,
        journal: &Journal,
        targets: impl IntoIterator<Item = (Name, usize)>,
    ) -> Result<Plan, Error> {
        let mut plan = Plan::default();
        for (name, index) in targets {
            let Some(history) = journal.trails.get(&name) else {
                continue;
            };
            let Some(old) = history.versions.get(index) else {
                continue;
            };
            let now = Version::read(self.root(), name.path(), None)?;
            let obstacle = match old {
                Version::Unknown => "aq has no copy of it, since it was over 64 MiB or unreadable",
                _ if now == *old => continue,
                _ if !history.leads_back(index, &now) => "it was edited since",
                _ if old.blob().is_some_and(|blob| self.blobs.get(blob).is_err()) => {
                    "aq's copy of it is damaged"
                }
                _ => {
                    plan.steps.push((name, now, old.clone()));
                    continue;
                }
            };
            plan.refused.push((name, old.clone(), obstacle));
        }
        // A file can return only once the folder or link in its way is gone.
        plan.steps
            .sort_by_key(|(_, _, old)| *old != Version::Absent);
        Ok(plan)
    }

    pub(super) fn carry_out(
        &self,
        Plan { steps, mut refused }: Plan,
        journal: &Journal,
    ) -> Result<Undone, Error> {
        let copies = self.new_copies_folder();
        for (name, now, _) in &steps {
            self.keep_replaced(name, now, &copies)?;
        }
        let (mut restored, mut removed) = (Vec::new(), Vec::new());
        for (name, now, old) in steps {
            if let Some(obstacle) = self.put_back(&name, &now, &old)? {
                refused.push((name, old, obstacle));
                continue;
            }
            remove_new_folders(self.root(), name.path(), journal.began);
            if old == Version::Absent {
                removed.push(name.path().to_owned());
            } else {
                restored.push(name.path().to_owned());
            }
        }
        for (name, old, _) in &refused {
            if let Some(blob) = old.blob()
                && let Ok(bytes) = self.blobs.get(blob)
            {
                keep(&copies.sub("before"), name, &bytes)?;
            }
        }
        restored.sort();
        removed.sort();
        Ok(Undone {
            restored,
            removed,
            refused: refused
                .into_iter()
                .map(|(name, _, why)| (name.path().to_owned(), why))
                .collect(),
            copies: Some(copies.dir().to_owned()).filter(|folder| folder.exists()),
            has_blind_spot: journal.has_blind_spot,
        })
    }

    /// Copies what is at `name` now, which is about to be replaced.
    fn keep_replaced(&self, name: &Name, now: &Version, copies: &Store) -> Result<(), Error> {
        let file = self.root().join(name.path());
        let bytes = match now {
            Version::File { .. } => fs::read(&file).map_err(Error::io(&file))?,
            Version::Link(target) => target.bytes().to_vec(),
            Version::Absent | Version::Unknown => return Ok(()),
        };
        keep(&copies.sub("replaced"), name, &bytes)
    }

    /// Replaces the version `now` with `old`, or returns what prevents that.
    fn put_back(
        &self,
        name: &Name,
        now: &Version,
        old: &Version,
    ) -> Result<Option<&'static str>, Error> {
        let root = self.root();
        let file = root.join(name.path());
        // A folder that stands where the file was is removed if it is empty.
        let is_blocked = link_above(root, name.path()).is_some()
            || (is_folder(&file) && fs::remove_dir(&file).is_err());
        if is_blocked || Version::read(root, name.path(), None)? != *now {
            return Ok(Some("something else is in its place"));
        }
        let bytes = match old.blob() {
            Some(blob) => self.blobs.get(blob)?,
            None => Vec::new(),
        };
        if old.write(&file, &bytes).is_err() {
            return Ok(Some(
                "it cannot be written; check the permissions of its folder",
            ));
        }
        Ok(None)
    }

    /// Names a folder for this restoration's copies, and removes the oldest such folders.
    fn new_copies_folder(&self) -> Store {
        let all = self.store.sub("copies");
        let entries = fs::read_dir(all.dir()).into_iter().flatten().flatten();
        let mut earlier: Vec<_> = entries.map(|it| it.path()).collect();
        earlier.sort();
        for folder in earlier.iter().rev().skip(KEEP_COPIES) {
            // What will not go now is tried again the next time.
            let _ = fs::remove_dir_all(folder);
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        all.sub(&now.unwrap_or_default().as_micros().to_string())
    }
}

fn keep(store: &Store, name: &Name, bytes: &[u8]) -> Result<(), Error> {
    let file = store.dir().join(name.path());
    Store::new(file.parent().unwrap_or(&file)).create()?;
    write_atomic(&file, bytes, PRIVATE).map_err(Error::io(&file))
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Removes the folders above `path` that are empty now and were made since the loop began.
fn remove_new_folders(root: &Path, path: &Path, began: SystemTime) {
    let above = path.ancestors().skip(1);
    for folder in above.filter(|folder| !folder.as_os_str().is_empty()) {
        let folder = root.join(folder);
        let is_old = folder
            .metadata()
            .and_then(|found| found.created())
            .is_ok_and(|made| made + SLACK < began);
        if is_old || fs::remove_dir(folder).is_err() {
            return;
        }
    }
}
