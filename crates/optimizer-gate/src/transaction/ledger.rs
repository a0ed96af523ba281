//! The backups and the journal, in the gate's private folder.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use aq_core::os::{PRIVATE, Store, StoreError, Versioned, write_atomic};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Change;
use crate::error::shown;
use crate::files::{self, Content, Files};
use crate::{Error, Host, Target};

const JOURNAL: &str = "journal";

/// How many backups are kept of each config, and of all together.
const KEEP_EACH: usize = 30;
const KEEP_ALL: usize = 200;

#[derive(Clone, Debug)]
pub(crate) struct Ledger {
    state: Store,
    backups: Store,
}

/// One change, and what it replaced. Until the change is done, this is the journal.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Generation {
    pub id: String,
    /// Orders them, whatever the clock did.
    pub sequence: u64,
    pub time: Timestamp,
    pub summary: String,
    pub target: Target,
    pub configs: Vec<PathBuf>,
    pub entries: Vec<Entry>,
    /// The folders that it created, the outermost first.
    pub folders: Vec<PathBuf>,
    /// The digest that each file of the config had afterwards.
    pub left: BTreeMap<PathBuf, String>,
    /// Whether it was neither finished nor undone.
    pub interrupted: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub path: PathBuf,
    pub real: PathBuf,
    pub before: Option<State>,
    pub after: Option<State>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct State {
    digest: String,
    mode: u32,
}

/// The files as they were before one change.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    /// Twelve hex digits.
    pub backup_id: String,
    /// When it was made.
    pub created_at: Timestamp,
    /// Whose config it is.
    pub host: Host,
    /// The change that came after it.
    pub summary: String,
    /// The files that the change touched.
    pub files: Vec<PathBuf>,
    /// Whether the change was neither finished nor undone.
    pub interrupted: bool,
}

impl Versioned for Generation {
    const VERSION: u32 = 1;
}

impl From<&Content> for State {
    fn from(content: &Content) -> Self {
        Self {
            digest: content.digest(),
            mode: content.mode,
        }
    }
}

impl From<&Generation> for Backup {
    fn from(generation: &Generation) -> Self {
        Self {
            backup_id: generation.id.clone(),
            created_at: generation.time,
            host: generation.target.host,
            summary: aq_core::text::one_line(&generation.summary).into_owned(),
            files: generation
                .entries
                .iter()
                .map(|entry| shown(&entry.path))
                .collect(),
            interrupted: generation.interrupted,
        }
    }
}

impl Generation {
    /// Whether it changed one of `configs`, or a file that one of them includes.
    pub(crate) fn is_of(&self, configs: &[PathBuf]) -> bool {
        let wanted: HashSet<PathBuf> = configs
            .iter()
            .filter_map(|config| files::real_path(config).ok())
            .collect();
        let roots = self
            .configs
            .iter()
            .filter(|_| self.target.host == Host::OpenClaw);
        let own = self.entries.iter().map(|entry| &entry.path).chain(roots);
        own.filter_map(|path| files::real_path(path).ok())
            .any(|real| wanted.contains(&real))
    }
}

impl Ledger {
    pub(crate) fn new(state: Store) -> Self {
        Self {
            backups: state.sub("backups"),
            state,
        }
    }

    /// The generations, the newest first. A damaged record does not hide the others.
    pub(crate) fn generations(&self) -> Result<Vec<Generation>, Error> {
        Ok(self.read_all()?.0)
    }

    /// A generation, and its files as they are now and as it would make them.
    pub(crate) fn restoration(&self, id: &str) -> Result<(Generation, Files), Error> {
        let generation: Generation = self
            .backups
            .load(id)?
            .ok_or_else(|| Error::precondition("the backup was just pruned"))?;
        let mut files = Files::default();
        for (index, entry) in generation.entries.iter().enumerate() {
            let file = files
                .open(&entry.path)
                .map_err(|error| Error::precondition(error.message))?;
            file.after = self.content_before(&generation, index)?;
        }
        Ok((generation, files))
    }

    /// The files among those read that are not as aq last left them, each with the time at which it did.
    pub(crate) fn drifted(
        &self,
        files: &Files,
        not_checked: &mut Vec<String>,
    ) -> Vec<(PathBuf, Timestamp)> {
        let (generations, errors) = self
            .read_all()
            .unwrap_or_else(|error| (Vec::new(), vec![error]));
        not_checked.extend(
            errors
                .into_iter()
                .map(|error| format!("changes outside the gate: {}", Error::from(error))),
        );
        let drift = files.iter().filter_map(|file| {
            let (left, time) = generations
                .iter()
                .filter(|generation| !generation.interrupted)
                .find_map(|generation| {
                    Some((
                        generation
                            .left
                            .get(&file.real)
                            .or(generation.left.get(&file.path))?,
                        generation.time,
                    ))
                })?;
            (*left
                != file
                    .before
                    .as_ref()
                    .map(Content::digest)
                    .unwrap_or_default())
            .then(|| (file.path.clone(), time))
        });
        drift.collect()
    }

    pub(super) fn lock_file(&self) -> Result<PathBuf, Error> {
        Ok(self.state.create()?.join("transaction.lock"))
    }

    pub(super) fn journal(&self) -> Result<Option<Generation>, Error> {
        Ok(self.state.load(JOURNAL)?)
    }

    /// Saves both sides of every changed file, and then the journal.
    pub(super) fn begin(&self, change: &Change) -> Result<Generation, Error> {
        let generation = self.describe(change)?;
        let save = || {
            self.backups.sub(&generation.id).create()?;
            for (index, file) in change.files.changed().enumerate() {
                for (side, content) in [("before", &file.before), ("after", &file.after)] {
                    let path = self.copy(&generation, index, side);
                    let written = content
                        .as_ref()
                        .map(|content| write_atomic(&path, &content.bytes, PRIVATE));
                    written.transpose().map_err(Error::writing(&path))?;
                }
            }
            let folder = self.backups.dir();
            fs::File::open(folder)
                .and_then(|folder| folder.sync_all())
                .map_err(Error::writing(folder))?;
            Ok(self.state.save(JOURNAL, &generation)?)
        };
        if let Err(Error { message, .. }) = save() {
            self.close();
            return Err(Error::precondition(format!(
                "no backup could be made, so nothing was changed: {message}"
            )));
        }
        Ok(generation)
    }

    /// Makes the generation one of the backups. For a change that was written, this is the point of no return.
    pub(super) fn keep(&self, generation: &Generation) -> Result<(), Error> {
        Ok(self.backups.save(&generation.id, generation)?)
    }

    pub(super) fn is_kept(&self, generation: &Generation) -> bool {
        self.backups
            .load::<Generation>(&generation.id)
            .is_ok_and(|kept| kept.is_some())
    }

    pub(super) fn forget(&self, generation: &Generation) -> Result<(), Error> {
        Ok(self.backups.remove(&generation.id)?)
    }

    /// Removes the journal, and then the backups that are no longer wanted. What fails is done next time.
    pub(super) fn close(&self) {
        if self.state.remove(JOURNAL).is_ok() {
            let _ = self.prune();
        }
    }

    pub(super) fn content_before(
        &self,
        generation: &Generation,
        index: usize,
    ) -> Result<Option<Content>, Error> {
        let Some(state) = &generation.entries[index].before else {
            return Ok(None);
        };
        let path = self.copy(generation, index, "before");
        match Content::read(&path) {
            Ok(Some(content)) if content.digest() == state.digest => Ok(Some(Content {
                mode: state.mode,
                ..content
            })),
            _ => Err(Error::precondition(format!(
                "the backup {} is missing or damaged; pick another",
                path.display()
            ))),
        }
    }

    /// The folder that holds a generation's copies.
    pub(super) fn folder(&self, generation: &Generation) -> PathBuf {
        self.backups.dir().join(&generation.id)
    }

    fn copy(&self, generation: &Generation, index: usize, side: &str) -> PathBuf {
        let name = generation.entries[index]
            .real
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        self.folder(generation)
            .join(format!("{index}-{side}-{name}"))
    }

    fn describe(&self, change: &Change) -> Result<Generation, Error> {
        let (time, older) = (Timestamp::now(), self.generations()?);
        let state = |content: &Option<Content>| content.as_ref().map(State::from);
        let entries = change.files.changed().map(|file| Entry {
            path: file.path.clone(),
            real: file.real.clone(),
            before: state(&file.before),
            after: state(&file.after),
        });
        let new_files = change.files.changed().filter(|file| file.after.is_some());
        let missing = new_files.flat_map(|file| {
            file.real
                .ancestors()
                .skip(1)
                .take_while(|folder| !folder.exists())
        });
        // OpenClaw's files are one config. The others' are several, which their hosts often write themselves.
        let watched = change
            .files
            .iter()
            .filter(|file| file.is_changed() || change.target.host == Host::OpenClaw);
        let left = watched.flat_map(|file| {
            let digest = file.after.as_ref().map(Content::digest).unwrap_or_default();
            [
                (file.path.clone(), digest.clone()),
                (file.real.clone(), digest),
            ]
        });
        Ok(Generation {
            id: aq_core::short_digest([time.to_string(), change.files.digest()]),
            sequence: older
                .first()
                .map_or(0, |newest| newest.sequence)
                .saturating_add(1),
            time,
            summary: change.summary.clone(),
            target: change.target.clone(),
            configs: change.configs.clone(),
            entries: entries.collect(),
            folders: missing
                .map(Path::to_owned)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            left: left.collect(),
            interrupted: false,
        })
    }

    fn read_all(&self) -> Result<(Vec<Generation>, Vec<StoreError>), StoreError> {
        let (mut generations, mut errors) = (Vec::new(), Vec::new());
        for name in self.backups.names()? {
            match self.backups.load::<Generation>(&name) {
                Ok(generation) => {
                    generations.extend(generation.filter(|generation| generation.id == name));
                }
                Err(error) => errors.push(error),
            }
        }
        generations.sort_by_key(|generation| std::cmp::Reverse(generation.sequence));
        Ok((generations, errors))
    }

    fn prune(&self) -> Result<(), Error> {
        let mut counts = BTreeMap::new();
        for (rank, generation) in self.generations()?.iter().enumerate() {
            let count = counts
                .entry(generation.configs.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1);
            if rank >= KEEP_ALL || *count > KEEP_EACH {
                self.forget(generation)?;
            }
        }
        let folder = self.backups.dir();
        for copies in fs::read_dir(folder)
            .map_err(Error::reading(folder))?
            .flatten()
            .map(|entry| entry.path())
        {
            if copies.is_dir()
                && copies
                    .with_added_extension("json")
                    .try_exists()
                    .is_ok_and(|is_kept| !is_kept)
            {
                fs::remove_dir_all(&copies).map_err(Error::writing(&copies))?;
            }
        }
        Ok(())
    }
}
