//! Saves raw bytes and modes before a fix, so that no work is lost. A git tree would keep neither.
//!
//! The *journal* lists, for each path that a loop changed, every version that the path went through. The bytes of
//! the versions that may have to come back are in `blobs/`. Undoing puts the first version back, but only if the
//! file is now one of the later ones: anything else is somebody's later edit.
//!
//! When a model proposes edits, aq knows them beforehand, and saves them in the journal before it writes. A
//! program that edits in place can write anywhere, so aq first saves a *baseline* of all the files, and
//! afterwards turns what differs from it into entries of the journal. If aq is killed in between, the next
//! process finds the baseline and finishes that step. The *pulse* file tells it when the program last ran, so
//! that it does not take the user's later edits for the program's.
//!
//! Either way the old bytes are on disk before the first write, so undoing works after a kill at any point.

mod baseline;
mod journal;
mod restore;
mod version;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use aq_core::fix::{Rewrite, WriteError};
use aq_core::os::{Lock, PRIVATE, Store};
use aq_core::text::one_line;

use baseline::{Baseline, SLACK};
use journal::{Edit, FileHistory, Journal};
pub use restore::Undone;
pub(crate) use version::link_above;
use version::{Name, Version};

use super::Workspace;
use super::blobs::Blobs;
use crate::error::Error;
use crate::git::Repository;

const FOLDER: &str = "checkpoint";
const JOURNAL: &str = "journal";
const BASELINE: &str = "baseline";

/// A file that is touched while a program runs. After a kill, its time tells that program's edits from later ones.
const PULSE: &str = "pulse";
const PULSE_INTERVAL: Duration = Duration::from_millis(250);

/// What the last loop that changed any file did to a work tree. It never touches the index, HEAD or the stash.
#[derive(Debug)]
pub struct Checkpoint<'a> {
    repository: &'a Repository,
    store: Store,
    blobs: Blobs,
    began: SystemTime,
    /// The paths that the last fix changed, each with the index of its version before that.
    last_fix: Mutex<BTreeMap<Name, usize>>,
}

/// Who made an edit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    /// A model proposed it as a fix, and aq writes it.
    Model,
    /// A fixer made it in place, and may also have changed files that git ignores.
    Program,
    /// The rules' commands made it, as formatters do. It is not part of a fix.
    Checks,
}

impl<'a> Checkpoint<'a> {
    /// Opens the checkpoint of `workspace`, whose [lock](Workspace::lock) is held, and completes what a
    /// killed loop left unfinished.
    pub async fn open(workspace: &'a Workspace, _held: &'a Lock) -> Result<Self, Error> {
        let repository = workspace
            .repository
            .as_ref()
            .ok_or_else(|| Error::NotARepository(workspace.root().into()))?;
        let store = workspace.store().sub(FOLDER);
        let blobs = Blobs(store.sub("blobs"));
        let checkpoint = Self {
            repository,
            store,
            blobs,
            began: SystemTime::now(),
            last_fix: Mutex::default(),
        };
        checkpoint.settle().await?;
        Ok(checkpoint)
    }

    /// Whether a loop may have left anything to undo in the work tree at the canonical `root`.
    pub fn exists(root: &Path, state: &Store) -> bool {
        Workspace::store_of(root, state).sub(FOLDER).dir().exists()
    }

    /// Restores the files from before the last loop that changed any, but for those that were edited since.
    pub fn undo(&self) -> Result<Undone, Error> {
        let Some(mut journal) = self.store.load::<Journal>(JOURNAL)? else {
            return Ok(Undone::default());
        };
        let plan = self.plan(
            &journal,
            journal.trails.keys().map(|name| (name.clone(), 0)),
        )?;
        let undone = self.carry_out(plan, &journal)?;
        let refused: HashSet<&Path> = undone.refused.iter().map(|(path, _)| &**path).collect();
        journal
            .trails
            .retain(|name, _| refused.contains(name.path()));
        if journal.trails.is_empty() {
            self.store.remove(JOURNAL)?;
        } else {
            self.store.save(JOURNAL, &journal)?;
        }
        self.drop_spare_blobs()?;
        Ok(undone)
    }

    /// Restores the files that the last fix wrote, and no others.
    ///
    /// A program that edits in place leaves no trace of which files it wrote, and the user may have saved others
    /// meanwhile. So a file that changed during the fix is restored only if `is_fixers` says that it is the
    /// fixer's, and if it is still exactly as the fix left it. The rest stay, and are listed as refused.
    pub(crate) fn take_back(&self, is_fixers: impl Fn(&Path) -> bool) -> Result<Undone, Error> {
        let mut journal = self.journal(self.began)?;
        let mut targets = Vec::new();
        let mut left = Vec::new();
        for (name, index) in std::mem::take(&mut *self.last_fix()) {
            let versions = journal
                .trails
                .get(&name)
                .and_then(|history| history.versions.get(index..=index + 1));
            let Some([before, after]) = versions else {
                continue;
            };
            let now = Version::read(self.root(), name.path(), None)?;
            if now == *before {
                continue;
            }
            if !is_fixers(name.path()) {
                let why = "it changed during the fix, and you may have saved it";
                left.push((name, before.clone(), why));
            } else if now != *after {
                let why = "it changed after the fix, and you may have saved it";
                left.push((name, before.clone(), why));
            } else {
                targets.push((name, index));
            }
        }
        let mut plan = self.plan(&journal, targets)?;
        plan.refused.extend(left);
        if !plan.steps.is_empty() {
            for (name, before, after) in plan.steps.clone() {
                journal.add(Edit {
                    name,
                    before,
                    after,
                    is_in_doubt: false,
                });
            }
            self.store.save(JOURNAL, &journal)?;
        }
        self.carry_out(plan, &journal)
    }

    /// Notes that the edits from here on are another fix's.
    pub(crate) fn begin_fix(&self) {
        self.last_fix().clear();
    }

    /// Writes all of a model's files or none.
    pub(crate) fn write(&self, rewrites: &[Rewrite]) -> Result<(), WriteError> {
        let edits = rewrites
            .iter()
            .map(|rewrite| self.prepare(rewrite))
            .collect::<Result<Vec<Edit>, _>>()?;
        let versions: Vec<Version> = edits.iter().map(|edit| edit.after.clone()).collect();
        self.record(self.began, edits, Author::Model)
            .map_err(failed)?;
        for (version, Rewrite { path, after, .. }) in versions.iter().zip(rewrites) {
            if let Err(cause) = version.write(&self.root().join(path), after.as_bytes()) {
                self.take_back(|_| true).map_err(failed)?;
                return Err(WriteError::Refused(format!(
                    "{} cannot be written: {cause}",
                    one_line(path)
                )));
            }
        }
        Ok(())
    }

    /// Saves the file that `rewrite` replaces, and refuses if that is not the text which the model was shown.
    fn prepare(&self, rewrite: &Rewrite) -> Result<Edit, WriteError> {
        let path = &rewrite.path;
        let before =
            Version::read(self.root(), Path::new(path), Some(&self.blobs)).map_err(failed)?;
        let mode = match (&before, &rewrite.before) {
            (Version::Absent, None) => self.mode_of_new_files(),
            (Version::File { blob, mode }, Some(text)) if *blob == Blobs::name(text.as_bytes()) => {
                *mode
            }
            _ => {
                let why = format!("{} changed in the meantime", one_line(path));
                return Err(WriteError::Refused(why));
            }
        };
        let blob = Blobs::name(rewrite.after.as_bytes());
        Ok(Edit {
            name: Name::new(path.as_bytes()),
            before,
            after: Version::File { blob, mode },
            is_in_doubt: false,
        })
    }

    /// The root's mode shows the user's umask, which cannot be read without changing it.
    fn mode_of_new_files(&self) -> u32 {
        match self.root().metadata() {
            Ok(root) => (version::mode(&root) & 0o664) | PRIVATE,
            Err(_) => PRIVATE,
        }
    }

    /// Runs a fixer that may edit any file.
    pub(crate) async fn around_fixer<T>(&self, fixer: impl Future<Output = T>) -> Result<T, Error> {
        let baseline = Baseline::of_all(self.repository, &self.blobs, self.began).await?;
        self.around(&baseline, fixer).await
    }

    /// Runs checks, which may rewrite the changed files at `paths` and those of the fixes, as formatters do.
    pub(crate) async fn around_checks<T>(
        &self,
        paths: &[&str],
        checks: impl Future<Output = T>,
    ) -> Result<T, Error> {
        let fixed = self.journal(self.began)?.trails.into_keys();
        let names: BTreeSet<Name> = paths
            .iter()
            .map(|path| Name::new(path.as_bytes()))
            .chain(fixed)
            .collect();
        let baseline = Baseline::of(names, self.root(), &self.blobs, self.began)?;
        self.around(&baseline, checks).await
    }

    /// Records what a step that was cut short had done, and drops the copies that no undo can need.
    pub(crate) async fn close(&self) -> Result<(), Error> {
        self.settle().await?;
        self.drop_spare_blobs()
    }

    /// The files that this loop has changed and not put back, or `None` if it never changed any.
    pub(crate) fn edited_files(&self) -> Option<Vec<PathBuf>> {
        let journal = self.journal(self.began).ok()?;
        if journal.trails.is_empty() {
            return None;
        }
        let differs = |(name, history): &(&Name, &FileHistory)| {
            let now = Version::read(self.root(), name.path(), None).ok();
            now.as_ref() != history.versions.first()
        };
        let edited = journal.trails.iter().filter(differs);
        Some(edited.map(|(name, _)| name.path().to_owned()).collect())
    }

    /// Stores `baseline`, touches the pulse file while `work` runs, and then records what changed.
    async fn around<T>(
        &self,
        baseline: &Baseline,
        work: impl Future<Output = T>,
    ) -> Result<T, Error> {
        let path = self.store.create()?.join(PULSE);
        let pulse = File::create(&path).map_err(Error::io(&path))?;
        let beat = || {
            pulse
                .set_modified(SystemTime::now())
                .map_err(Error::io(&path))
        };
        beat()?;
        self.store.save(BASELINE, baseline)?;
        let mut work = std::pin::pin!(work);
        let output = loop {
            let output = tokio::time::timeout(PULSE_INTERVAL, &mut work).await;
            beat()?;
            if let Ok(output) = output {
                break output;
            }
        };
        self.settle().await?;
        Ok(output)
    }

    /// Turns the stored baseline, if there is one, into entries of the journal.
    async fn settle(&self) -> Result<(), Error> {
        let Some(baseline) = self.store.load::<Baseline>(BASELINE)? else {
            return Ok(());
        };
        let pulse = self
            .store
            .dir()
            .join(PULSE)
            .metadata()
            .and_then(|found| found.modified());
        let until = pulse.unwrap_or(SystemTime::UNIX_EPOCH) + SLACK;
        let edits = baseline.edits(self.repository, &self.blobs, until).await?;
        let author = if baseline.is_of_all() {
            Author::Program
        } else {
            Author::Checks
        };
        self.record(baseline.began, edits, author)?;
        Ok(self.store.remove(BASELINE)?)
    }

    /// Adds `edits` to the journal. A loop's first edit replaces the journal of the loop before it.
    fn record(&self, began: SystemTime, edits: Vec<Edit>, author: Author) -> Result<(), Error> {
        if edits.is_empty() {
            return Ok(());
        }
        let mut journal = self.journal(began)?;
        journal.has_blind_spot |= author == Author::Program;
        for edit in edits {
            if let Some(blob) = edit.before.blob() {
                self.blobs.flush(blob)?;
            }
            let name = edit.name.clone();
            let index = journal.add(edit);
            if author != Author::Checks {
                self.last_fix().insert(name, index);
            }
        }
        Ok(self.store.save(JOURNAL, &journal)?)
    }

    fn journal(&self, began: SystemTime) -> Result<Journal, Error> {
        let stored = self.store.load::<Journal>(JOURNAL)?;
        Ok(stored
            .filter(|journal| journal.began == began)
            .unwrap_or_else(|| Journal::new(began)))
    }

    fn drop_spare_blobs(&self) -> Result<(), Error> {
        let journal = self.store.load::<Journal>(JOURNAL)?;
        let trails = journal.iter().flat_map(|journal| journal.trails.values());
        let needed: HashSet<&str> = trails
            .flat_map(|history| &history.versions)
            .filter_map(Version::blob)
            .collect();
        self.blobs.retain(|name, _| needed.contains(name));
        Ok(())
    }

    fn last_fix(&self) -> MutexGuard<'_, BTreeMap<Name, usize>> {
        self.last_fix.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn root(&self) -> &Path {
        self.repository.root()
    }
}

fn failed(error: Error) -> WriteError {
    WriteError::Failed(error.into())
}
