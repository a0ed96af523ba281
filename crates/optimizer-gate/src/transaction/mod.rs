//! Changes a set of files, all or none, whatever stops it on the way.
//!
//! The journal is on disk before the first file is touched, and is removed last. While it exists, every file
//! is exactly as it was or exactly as it is to be, and the backup has both.

mod disk;
mod host_lock;
mod ledger;
mod recovery;
mod validator;
mod verify;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use aq_core::os::{Env, Lock};

use self::disk::Stage;
use self::host_lock::HostLock;
pub use self::ledger::Backup;
pub(crate) use self::ledger::{Generation, Ledger};
pub use self::recovery::Recovery;
pub(crate) use self::recovery::recover;
pub(crate) use self::validator::Validator;
pub use self::verify::Verification;
use self::verify::Verifier;
use crate::files::{self, Content, FileChange, Files};
use crate::{Error, ErrorKind, Target};

/// Long enough for another writer's save, and short enough not to seem stuck.
const LOCK_WAIT: Duration = Duration::from_secs(2);
const LOCK_POLL: Duration = Duration::from_millis(25);

/// A resolved change.
pub(crate) struct Change {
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
    ledger: &Ledger,
    change: &Change,
    env: &Env,
) -> Result<Committed, Error> {
    let _own = patiently(|| lock(ledger)).await?;
    recovery::resume(ledger)?;
    let changed = || change.files.changed().map(|file| &file.path);
    let _host =
        patiently(|| HostLock::take(change.target.host, &change.configs, changed())).await?;
    change.files.iter().try_for_each(recheck)?;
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
    let generation = ledger.begin(change)?;
    let mut touched = Vec::new();
    let written = write(change, &generation, verifier.as_ref(), &mut touched).await;
    match written.and_then(|verification| ledger.keep(&generation).map(|()| verification)) {
        Ok(verification) => {
            recovery::close(ledger, &generation);
            disk::remove_empty(&change.spare_folders);
            Ok(Committed {
                backup_id: Some(generation.id),
                verification,
            })
        }
        Err(cause) => {
            recovery::undo(ledger, &generation, |entry| touched.contains(&entry.real))?;
            let kind = if cause.kind == ErrorKind::Precondition && !touched.is_empty() {
                ErrorKind::RolledBack
            } else {
                cause.kind
            };
            Err(Error {
                kind,
                message: format!("{}; aq has left every file as it found it", cause.message),
                ..cause
            })
        }
    }
}

/// Writes the files and verifies them. `touched` names each before it is replaced.
async fn write(
    change: &Change,
    generation: &Generation,
    verifier: Option<&Verifier<'_>>,
    touched: &mut Vec<PathBuf>,
) -> Result<Option<Verification>, Error> {
    disk::create_folders(&generation.folders)?;
    for file in change.files.changed() {
        // With the old content staged too, undoing needs no space on the disk.
        disk::stage(&file.real, Stage::Old, file.before.as_ref())?;
        disk::stage(&file.real, Stage::New, file.after.as_ref())?;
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
            .try_for_each(recheck)?;
    }
    rest.into_iter()
        .try_for_each(|file| replace(file, touched))?;
    for FileChange { real, after, .. } in change.files.changed() {
        if Content::read(real).map_err(Error::writing(real))? != *after {
            return Err(Error::precondition(format!(
                "{} does not read back as it was written",
                real.display()
            )));
        }
    }
    match verifier {
        Some(verifier) => Ok(verifier.check_result().await?.or(verification)),
        None => Ok(None),
    }
}

fn replace(file: &FileChange, touched: &mut Vec<PathBuf>) -> Result<(), Error> {
    recheck(file)?;
    touched.push(file.real.clone());
    disk::swap_in(&file.real, file.after.as_ref().map(|_| Stage::New))
}

/// Fails unless the file is where and what it was when the question was asked.
fn recheck(file: &FileChange) -> Result<(), Error> {
    let is_same = files::real_path(&file.path).is_ok_and(|real| real == file.real)
        && Content::read(&file.real).is_ok_and(|content| content == file.before);
    let message = || {
        format!(
            "{} changed while aq was at work; start again",
            file.path.display()
        )
    };
    if is_same {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Stale, message()))
    }
}

fn lock(ledger: &Ledger) -> Result<Lock, Error> {
    let path = ledger.lock_file()?;
    let lock = Lock::try_acquire(&path).map_err(Error::writing(&path))?;
    lock.ok_or_else(|| {
        Error::new(
            ErrorKind::Locked,
            "another aq is changing a config; try again when it is done",
        )
    })
}

async fn patiently<T>(attempt: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(error) if error.kind == ErrorKind::Locked && start.elapsed() < LOCK_WAIT => {}
            settled => return settled,
        }
        tokio::time::sleep(LOCK_POLL).await;
    }
}
