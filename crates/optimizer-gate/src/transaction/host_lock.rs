//! The locks that the hosts take before they write, each at `<file>.lock`.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aq_core::os::Host;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde_json::{Value, json};

use crate::error::Error;
use crate::target::CLAUDE_STATE;

/// OpenClaw's limit for a lock that names no process.
const ABANDONED_AFTER: Duration = Duration::from_secs(30);

/// Claude Code's limit for a lock that nobody refreshes.
const STALE_AFTER: Duration = Duration::from_secs(10);

/// A host's lock, until it is dropped.
///
/// OpenClaw's is a file that names its holder; aq also holds the system's lock on that, which ends with the
/// process. Claude Code's is an empty folder.
pub(super) struct HostLock {
    path: PathBuf,
    file: File,
}

impl HostLock {
    /// Takes the lock that the host has for its `configs` or for the `changed` files, if any. It fails as
    /// [`Error::Locked`] while a live process holds it.
    pub(super) fn take<'a>(
        host: Host,
        configs: &[PathBuf],
        mut changed: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Option<Self>, Error> {
        use io::ErrorKind::{AlreadyExists, NotFound, PermissionDenied, ReadOnlyFilesystem};
        let locked = match host {
            Host::OpenClaw => configs.first(),
            Host::ClaudeCode => changed.find(|file| file.ends_with(CLAUDE_STATE)),
            Host::Codex => None,
        };
        let Some(path) = locked.map(|file| file.with_added_extension("lock")) else {
            return Ok(None);
        };
        match if host == Host::OpenClaw {
            Self::create_file(&path)
        } else {
            Self::create_folder(&path)
        } {
            Ok(file) => Ok(Some(Self { path, file })),
            Err(error) if error.kind() == AlreadyExists || path.exists() => {
                Err(Error::Locked { path })
            }
            // The host cannot write in such a folder either.
            Err(error)
                if matches!(
                    error.kind(),
                    NotFound | PermissionDenied | ReadOnlyFilesystem
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(Error::writing(&path)(error)),
        }
    }

    /// The file appears with its content, since the host would wait on an empty one for ever.
    fn create_file(path: &Path) -> io::Result<File> {
        // If it cannot be read or removed, creating it fails next.
        let _ = remove_if_abandoned(path);
        let mut draft = tempfile::Builder::new()
            .prefix(".aq-lock-")
            .tempfile_in(path.with_file_name(""))?;
        let owner = json!({ "pid": std::process::id(), "createdAt": format!("{:.3}", jiff::Timestamp::now()), "program": "aq" });
        draft.write_all(owner.to_string().as_bytes())?;
        draft.as_file().lock()?;
        Ok(draft.persist_noclobber(path)?)
    }

    fn create_folder(path: &Path) -> io::Result<File> {
        let written = path.symlink_metadata().and_then(|lock| lock.modified());
        if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE_AFTER)) {
            let _ = fs::remove_dir(path);
        }
        fs::create_dir(path).and_then(|()| File::open(path))
    }
}

impl Drop for HostLock {
    fn drop(&mut self) {
        if is_at(&self.file, &self.path) {
            // One that stays behind is taken over as abandoned.
            let _ = fs::remove_file(&self.path).or_else(|_| fs::remove_dir(&self.path));
        }
    }
}

fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_file() {
        return Ok(());
    }
    let file = File::open(path)?;
    // Held by a running aq, or by one that is taking it over just now.
    file.try_lock()?;
    let mut content = Vec::new();
    (&file).take(4096).read_to_end(&mut content)?;
    let owner: Value = serde_json::from_slice(&content).unwrap_or_default();
    let is_abandoned = match owner["pid"]
        .as_u64()
        .and_then(|pid| Pid::from_raw(pid.try_into().ok()?))
    {
        Some(pid) => owner["program"] == "aq" || test_kill_process(pid) == Err(Errno::SRCH),
        None => file
            .metadata()?
            .modified()?
            .elapsed()
            .is_ok_and(|age| age > ABANDONED_AFTER),
    };
    if is_abandoned && is_at(&file, path) {
        fs::remove_file(path)
    } else {
        Ok(())
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: io::Result<fs::Metadata>| {
        metadata
            .ok()
            .map(|metadata| (metadata.dev(), metadata.ino()))
    };
    identity(path.symlink_metadata()).is_some_and(|there| identity(file.metadata()) == Some(there))
}
