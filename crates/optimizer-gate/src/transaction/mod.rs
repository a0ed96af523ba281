//! Changes a set of files, all or none, whatever stops it on the way.
//!
//! The journal is on disk before the first file is touched, and is removed last. While it exists, every file
//! is exactly as it was or exactly as it is to be, and the backup has both.

mod attributes;
mod backups;
mod disk;
mod host_lock;
mod recovery;
mod validator;
mod verify;

use std::path::PathBuf;
use std::time::Duration;

use aq_core::os::{Env, Lock, poll_async};

pub use self::backups::Backup;
pub(crate) use self::backups::{BackupStore, StoredBackup};
use self::disk::TempFile;
use self::host_lock::HostLock;
pub use self::recovery::Recovery;
pub(crate) use self::recovery::recover;
pub(crate) use self::validator::Validator;
pub use self::verify::Verification;
use self::verify::Verifier;
use crate::error::{Error, ErrorKind};
use crate::files::{Content, FileChange, Files};
use crate::target::Target;

/// Long enough for another writer's save, and short enough not to seem stuck.
const LOCK_WAIT: Duration = Duration::from_secs(2);

/// A resolved change.
pub(crate) struct ResolvedChange {
    pub target: Target,
    /// The target's files.
    pub configs: Vec<PathBuf>,
    /// Every file that was read, changed or not.
    pub files: Files,
    pub summary: String,
    pub requires_restart: bool,
    /// A backup is put back as it is, even if the host does not like it.
    pub is_restore: bool,
    /// Folders to remove afterwards if they are empty, the outermost first.
    pub spare_folders: Vec<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Committed {
    pub backup_id: Option<String>,
    pub verification: Option<Verification>,
}

pub(crate) async fn commit(
    backups: &BackupStore,
    change: &ResolvedChange,
    env: &Env,
) -> Result<Committed, Error> {
    tracing::debug!(summary = change.summary, "taking the locks");
    let _own = patiently(|| lock(backups)).await?;
    recovery::resume(backups)?;
    let changed = || change.files.changed().map(|file| &file.path);
    let _host =
        patiently(|| HostLock::take(change.target.host, &change.configs, changed())).await?;
    change
        .files
        .iter()
        .try_for_each(FileChange::check_unchanged)?;
    if change.files.changed().next().is_none() {
        return Ok(Committed::default());
    }
    change
        .files
        .changed()
        .try_for_each(disk::check_replaceable)?;
    let verifier = if change.is_restore {
        None
    } else {
        Some(Verifier::start(change, env).await?)
    };
    let backup = backups.begin(change)?;
    tracing::debug!(backup = backup.id, "the journal is written");
    let mut touched = Vec::new();
    let written = write(change, &backup, verifier.as_ref(), &mut touched).await;
    match written.and_then(|verification| backups.keep(&backup).map(|()| verification)) {
        Ok(verification) => {
            recovery::close(backups, &backup);
            disk::remove_empty(&change.spare_folders);
            Ok(Committed {
                backup_id: Some(backup.id),
                verification,
            })
        }
        Err(cause) => {
            recovery::undo(backups, &backup, |entry| touched.contains(&entry.real))?;
            Err(Error::Undone {
                had_written: !touched.is_empty(),
                source: cause.into(),
            })
        }
    }
}

/// Makes a backup of a change that was made around the gate, and gives its id.
pub(crate) fn back_up_past_change(
    backups: &BackupStore,
    change: &ResolvedChange,
) -> Result<String, Error> {
    let path = backups.lock_file()?;
    let _lock = Lock::acquire(&path, LOCK_WAIT).map_err(Error::writing(&path))?;
    backups.add_past_change(change)
}

/// Writes the files and verifies them. `touched` names each before it is replaced.
async fn write(
    change: &ResolvedChange,
    backup: &StoredBackup,
    verifier: Option<&Verifier<'_>>,
    touched: &mut Vec<PathBuf>,
) -> Result<Option<Verification>, Error> {
    disk::create_folders(&backup.folders)?;
    for file in change.files.changed() {
        // With the old content staged too, undoing needs no space on the disk.
        disk::stage(&file.real, TempFile::Old, file.before.as_ref())?;
        disk::stage(&file.real, TempFile::New, file.after.as_ref())?;
    }
    // A config may need the other files, so they come before it and go after it.
    let is_needed = |file: &&FileChange| {
        file.after.is_some() && verifier.is_some_and(|verifier| !verifier.is_config(file))
    };
    let (first, mut rest): (Vec<_>, Vec<_>) = change.files.changed().partition(is_needed);
    rest.sort_by_key(|file| file.after.is_none());
    first
        .into_iter()
        .try_for_each(|file| replace(file, touched))?;
    let mut verification = None;
    if let Some(verifier) = verifier {
        verification = Some(verifier.check_candidate().await?);
        // That took seconds, and an editor takes no lock.
        change
            .files
            .iter()
            .filter(|file| !touched.contains(&file.real))
            .try_for_each(FileChange::check_unchanged)?;
    }
    rest.into_iter()
        .try_for_each(|file| replace(file, touched))?;
    for FileChange { real, after, .. } in change.files.changed() {
        if Content::read(real).map_err(Error::writing(real))? != *after {
            return Err(Error::ReadBackDiffers { path: real.clone() });
        }
    }
    match verifier {
        Some(verifier) => Ok(verifier.check_result().await?.or(verification)),
        None => Ok(None),
    }
}

fn replace(file: &FileChange, touched: &mut Vec<PathBuf>) -> Result<(), Error> {
    file.check_unchanged()?;
    touched.push(file.real.clone());
    disk::swap_in(&file.real, file.after.as_ref().map(|_| TempFile::New))
}

fn lock(backups: &BackupStore) -> Result<Lock, Error> {
    let path = backups.lock_file()?;
    let lock = Lock::try_acquire(&path).map_err(Error::writing(&path))?;
    lock.ok_or(Error::Busy)
}

/// Takes a lock, and waits a moment if somebody else has it.
async fn patiently<T>(attempt: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
    let unless_locked = || match attempt() {
        Err(error) if error.kind() == ErrorKind::Locked => Ok(None),
        settled => settled.map(Some),
    };
    match poll_async(LOCK_WAIT, unless_locked).await? {
        Some(lock) => Ok(lock),
        None => attempt(),
    }
}
