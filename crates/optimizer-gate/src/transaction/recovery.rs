//! Finishes or undoes a change that a crash interrupted.
//!
//! A change first saves both versions of each file and writes the journal. It then replaces the files one by one,
//! adds itself to the list of backups, and removes the journal. So a journal that is found without a running aq
//! means that a change was cut short, and recovery compares each file with the two digests in the journal.
//!
//! If the backup is listed and every file is the new version, the change was complete, and only the journal has to
//! go. Otherwise each file that is the new version gets its old bytes back. A file that is neither version has been
//! edited by somebody since. Then recovery touches no file, lists the backup as interrupted, and reports the conflict.
//! Every step can be repeated, so a crash during recovery is recovered in the same way.

use std::path::PathBuf;

use serde::Serialize;

use super::backups::{BackedUpFile, BackupStore, FileState, StoredBackup};
use super::disk::{self, TempFile};
use super::host_lock::HostLock;

use crate::error::{Error, ErrorKind};
use crate::files::{self, Content};

/// What became of an interrupted change.
#[derive(Clone, Debug, Serialize)]
pub struct Recovery {
    /// Whether it had been written and verified, and so stands. Otherwise it was undone.
    pub finished: bool,
    /// The change.
    pub summary: String,
    /// Its files.
    pub files: Vec<PathBuf>,
}

impl std::fmt::Display for Recovery {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "an interrupted change was {}: {}",
            if self.finished { "finished" } else { "undone" },
            self.summary
        )
    }
}

pub(crate) fn recover(backups: &BackupStore) -> Result<Option<Recovery>, Error> {
    if backups.journal()?.is_none() {
        return Ok(None);
    }
    match super::lock(backups).and_then(|_lock| resume(backups)) {
        Err(error) if error.kind() == ErrorKind::Locked => Ok(None),
        settled => settled,
    }
}

/// Recovers, with the gate's own lock held.
pub(super) fn resume(backups: &BackupStore) -> Result<Option<Recovery>, Error> {
    let Some(backup) = backups.journal()? else {
        return Ok(None);
    };
    let changed = backup.entries.iter().map(|entry| &entry.path);
    let _host = HostLock::take(backup.target.host, &backup.configs, changed)?;
    let finished = backups.is_kept(&backup)
        && backup
            .entries
            .iter()
            .all(|entry| is_in_state(entry, &entry.after));
    tracing::debug!(
        backup = backup.id,
        finished,
        "recovering an interrupted change"
    );
    if finished {
        close(backups, &backup);
    } else {
        undo(backups, &backup, |_| true)?;
    }
    let super::Backup { summary, files, .. } = (&backup).into();
    Ok(Some(Recovery {
        finished,
        summary,
        files,
    }))
}

/// Puts back the files that the change `may_have_touched`, unless one of them has been edited since.
pub(super) fn undo(
    backups: &BackupStore,
    backup: &StoredBackup,
    may_have_touched: impl Fn(&BackedUpFile) -> bool,
) -> Result<(), Error> {
    let altered = || {
        backup
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| may_have_touched(entry) && !is_in_state(entry, &entry.before))
    };
    let copies = backups.folder(backup);
    let edited_since: Vec<PathBuf> = altered()
        .filter(|(_, entry)| !is_in_state(entry, &entry.after))
        .map(|(_, entry)| entry.path.clone())
        .collect();
    if !edited_since.is_empty() {
        // Until the backup is listed, the journal must stay: it is all that keeps the copies.
        let interrupted = StoredBackup {
            interrupted: true,
            ..backup.clone()
        };
        if backups.keep(&interrupted).is_ok() {
            close(backups, backup);
        }
        return Err(Error::EditedMidway {
            files: edited_since,
            copies,
            backup_id: backup.id.clone(),
        });
    }

    // The files that were created go last, since a config may still need them.
    let mut order: Vec<_> = altered().collect();
    order.sort_by_key(|(_, entry)| entry.before.is_none());
    let mut first_failure = None;
    for (index, _) in order {
        if let Err(error) = put_back(backups, backup, index) {
            first_failure.get_or_insert(Box::new(error));
        }
    }
    let files: Vec<PathBuf> = altered().map(|(_, entry)| entry.path.clone()).collect();
    if !files.is_empty() {
        return Err(Error::NotPutBack {
            files,
            copies,
            source: first_failure,
        });
    }
    // If it cannot be taken off the list, the journal stays, and the next run comes here again.
    if backups.forget(backup).is_ok() {
        sweep(backup);
        disk::remove_empty(&backup.folders);
        backups.close();
    }
    Ok(())
}

/// Removes the temporary files, and then the journal.
pub(super) fn close(backups: &BackupStore, backup: &StoredBackup) {
    sweep(backup);
    backups.close();
}

fn sweep(backup: &StoredBackup) {
    let configs = backup
        .configs
        .iter()
        .filter_map(|config| files::real_path(config).ok());
    backup
        .entries
        .iter()
        .map(|entry| entry.real.clone())
        .chain(configs)
        .chain(backup.configs.iter().cloned())
        .for_each(|real| disk::sweep(&real));
}

fn put_back(backups: &BackupStore, backup: &StoredBackup, index: usize) -> Result<(), Error> {
    let BackedUpFile { real, before, .. } = &backup.entries[index];
    if before.is_some() && state_of(&TempFile::Old.beside(real)).as_ref() != Some(before) {
        disk::stage(
            real,
            TempFile::Old,
            backups.content_before(backup, index)?.as_ref(),
        )?;
    }
    disk::swap_in(real, before.as_ref().map(|_| TempFile::Old))
}

fn is_in_state(entry: &BackedUpFile, state: &Option<FileState>) -> bool {
    state_of(&entry.real).as_ref() == Some(state)
}

/// What is at `path`, which may be nothing, if that can be told.
fn state_of(path: &std::path::Path) -> Option<Option<FileState>> {
    let content = Content::read(path).ok().filter(|_| !path.is_symlink())?;
    Some(content.as_ref().map(FileState::from))
}
