//! The backups and the journal, in the gate's private folder.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use aq_core::os::{Host, PRIVATE, Store, StoreError, Versioned, write_atomic};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ResolvedChange;
use crate::error::{Error, shown};
use crate::files::{self, Content, FileChange, Files};
use crate::target::Target;

const JOURNAL: &str = "journal";

/// How many backups are kept of each config, and of all together.
const KEEP_EACH: usize = 30;
const KEEP_ALL: usize = 200;

#[derive(Clone, Debug)]
pub(crate) struct BackupStore {
    state: Store,
    kept: Store,
}

/// One change, and what it replaced. Until the change is done, this is the journal.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StoredBackup {
    pub id: String,
    /// Orders them, whatever the clock did.
    pub sequence: u64,
    pub time: Timestamp,
    pub summary: String,
    pub target: Target,
    pub configs: Vec<PathBuf>,
    pub entries: Vec<BackedUpFile>,
    /// The folders that it created, the outermost first.
    pub folders: Vec<PathBuf>,
    /// The digest that each file of the config had afterwards.
    pub left: BTreeMap<PathBuf, String>,
    /// Whether it was neither finished nor undone.
    pub interrupted: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BackedUpFile {
    pub path: PathBuf,
    pub real: PathBuf,
    pub before: Option<FileState>,
    pub after: Option<FileState>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileState {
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

impl Versioned for StoredBackup {
    const VERSION: u32 = 1;
}

impl From<&Content> for FileState {
    fn from(content: &Content) -> Self {
        Self {
            digest: content.digest(),
            mode: content.mode,
        }
    }
}

impl From<&StoredBackup> for Backup {
    fn from(backup: &StoredBackup) -> Self {
        Self {
            backup_id: backup.id.clone(),
            created_at: backup.time,
            host: backup.target.host,
            summary: aq_core::text::one_line(&backup.summary).into_owned(),
            files: backup
                .entries
                .iter()
                .map(|entry| shown(&entry.path))
                .collect(),
            interrupted: backup.interrupted,
        }
    }
}

impl StoredBackup {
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

impl BackupStore {
    pub(crate) fn new(state: Store) -> Self {
        Self {
            kept: state.sub("backups"),
            state,
        }
    }

    /// The backups, the newest first. A damaged record does not hide the others.
    pub(crate) fn stored_backups(&self) -> Result<Vec<StoredBackup>, Error> {
        Ok(self.read_all()?.0)
    }

    /// A backup, and its files as they are now and as it would make them.
    pub(crate) fn restoration(&self, id: &str) -> Result<(StoredBackup, Files), Error> {
        let backup: StoredBackup = self.kept.load(id)?.ok_or_else(|| Error::BackupNotFound {
            backup_id: id.to_owned(),
        })?;
        let mut files = Files::default();
        for (index, entry) in backup.entries.iter().enumerate() {
            let file = files.open(&entry.path).map_err(Error::while_changing)?;
            file.after = self.content_before(&backup, index)?;
            file.last_written = self.content_after(&backup, index).ok().flatten();
        }
        Ok((backup, files))
    }

    /// The files among those read that are not as aq last left them, each with the time at which it did.
    pub(crate) fn drifted(
        &self,
        files: &Files,
        not_checked: &mut Vec<String>,
    ) -> Vec<(PathBuf, Timestamp)> {
        let (stored_backups, errors) = self
            .read_all()
            .unwrap_or_else(|error| (Vec::new(), vec![error]));
        not_checked.extend(
            errors
                .into_iter()
                .map(|error| format!("changes outside the gate: {}", Error::from(error).message())),
        );
        let drift = |file: &FileChange| {
            let mut finished = stored_backups.iter().filter(|backup| !backup.interrupted);
            let (written, time) = finished.find_map(|backup| {
                let written = backup
                    .left
                    .get(&file.real)
                    .or(backup.left.get(&file.path))?;
                Some((written, backup.time))
            })?;
            let present = file
                .before
                .as_ref()
                .map(Content::digest)
                .unwrap_or_default();
            (*written != present).then(|| (file.path.clone(), time))
        };
        files.iter().filter_map(drift).collect()
    }

    pub(super) fn lock_file(&self) -> Result<PathBuf, Error> {
        Ok(self.state.create()?.join("transaction.lock"))
    }

    pub(super) fn journal(&self) -> Result<Option<StoredBackup>, Error> {
        Ok(self.state.load(JOURNAL)?)
    }

    /// Saves both sides of every changed file, and then the journal.
    pub(super) fn begin(&self, change: &ResolvedChange) -> Result<StoredBackup, Error> {
        let backup = self.describe(change)?;
        let saved = self
            .save_copies(&backup, change)
            .and_then(|()| Ok(self.state.save(JOURNAL, &backup)?));
        if let Err(error) = saved {
            self.close();
            return Err(Error::BackupNotMade {
                source: error.into(),
            });
        }
        Ok(backup)
    }

    /// Keeps both sides of a change that something else has made.
    pub(super) fn add_past_change(&self, change: &ResolvedChange) -> Result<String, Error> {
        // aq did not write these files, so an audit goes on comparing them with what it last did write.
        let backup = StoredBackup {
            left: BTreeMap::new(),
            ..self.describe(change)?
        };
        self.save_copies(&backup, change)?;
        self.keep(&backup)?;
        // The copies of an interrupted change are not listed yet, and pruning would take them for leftovers.
        if self.journal()?.is_none() {
            self.close();
        }
        Ok(backup.id)
    }

    /// What `file` was before and after the change that `backup` is of, if that touched it.
    pub(crate) fn both_sides(
        &self,
        backup: &StoredBackup,
        file: &Path,
    ) -> Option<[Option<Content>; 2]> {
        let real = files::real_path(file).ok()?;
        let index = backup.entries.iter().position(|entry| entry.real == real)?;
        Some([
            self.content_before(backup, index).ok()?,
            self.content_after(backup, index).ok()?,
        ])
    }

    fn save_copies(&self, backup: &StoredBackup, change: &ResolvedChange) -> Result<(), Error> {
        self.kept.sub(&backup.id).create()?;
        for (index, file) in change.files.changed().enumerate() {
            for (side, content) in [("before", &file.before), ("after", &file.after)] {
                if let Some(content) = content {
                    let path = self.copy(backup, index, side);
                    write_atomic(&path, &content.bytes, PRIVATE).map_err(Error::writing(&path))?;
                }
            }
        }
        let folder = self.kept.dir();
        fs::File::open(folder)
            .and_then(|folder| folder.sync_all())
            .map_err(Error::writing(folder))
    }

    /// Makes the backup one of the backups. For a change that was written, this is the point of no return.
    pub(super) fn keep(&self, backup: &StoredBackup) -> Result<(), Error> {
        Ok(self.kept.save(&backup.id, backup)?)
    }

    pub(super) fn is_kept(&self, backup: &StoredBackup) -> bool {
        self.kept
            .load::<StoredBackup>(&backup.id)
            .is_ok_and(|kept| kept.is_some())
    }

    pub(super) fn forget(&self, backup: &StoredBackup) -> Result<(), Error> {
        Ok(self.kept.remove(&backup.id)?)
    }

    /// Removes the journal, and then the backups that are no longer wanted. What fails is done next time.
    pub(super) fn close(&self) {
        if self.state.remove(JOURNAL).is_ok() {
            let _ = self.prune();
        }
    }

    pub(super) fn content_before(
        &self,
        backup: &StoredBackup,
        index: usize,
    ) -> Result<Option<Content>, Error> {
        read_copy(
            self.copy(backup, index, "before"),
            backup.entries[index].before.as_ref(),
        )
    }

    fn content_after(&self, backup: &StoredBackup, index: usize) -> Result<Option<Content>, Error> {
        read_copy(
            self.copy(backup, index, "after"),
            backup.entries[index].after.as_ref(),
        )
    }

    /// The folder that holds a backup's copies.
    pub(super) fn folder(&self, backup: &StoredBackup) -> PathBuf {
        self.kept.dir().join(&backup.id)
    }

    fn copy(&self, backup: &StoredBackup, index: usize, side: &str) -> PathBuf {
        let name = backup.entries[index]
            .real
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        self.folder(backup).join(format!("{index}-{side}-{name}"))
    }

    fn describe(&self, change: &ResolvedChange) -> Result<StoredBackup, Error> {
        let time = Timestamp::now();
        let older = self.stored_backups()?;
        let state = |content: &Option<Content>| content.as_ref().map(FileState::from);
        let entries = change.files.changed().map(|file| BackedUpFile {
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
        Ok(StoredBackup {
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

    fn read_all(&self) -> Result<(Vec<StoredBackup>, Vec<StoreError>), StoreError> {
        let mut stored_backups = Vec::new();
        let mut errors = Vec::new();
        for name in self.kept.names()? {
            match self.kept.load::<StoredBackup>(&name) {
                Ok(backup) => {
                    stored_backups.extend(backup.filter(|backup| backup.id == name));
                }
                Err(error) => errors.push(error),
            }
        }
        stored_backups.sort_by_key(|backup| std::cmp::Reverse(backup.sequence));
        Ok((stored_backups, errors))
    }

    fn prune(&self) -> Result<(), Error> {
        let mut counts = BTreeMap::new();
        for (rank, backup) in self.stored_backups()?.iter().enumerate() {
            let count = counts
                .entry(backup.configs.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1);
            if rank >= KEEP_ALL || *count > KEEP_EACH {
                self.forget(backup)?;
            }
        }
        let folder = self.kept.dir();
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

/// Reads a backup's copy of a file, which must still have the recorded digest.
fn read_copy(path: PathBuf, state: Option<&FileState>) -> Result<Option<Content>, Error> {
    let Some(state) = state else {
        return Ok(None);
    };
    match Content::read(&path) {
        Ok(Some(content)) if content.digest() == state.digest => Ok(Some(Content {
            mode: state.mode,
            ..content
        })),
        _ => Err(Error::BackupDamaged { path }),
    }
}
