//! OpenClaw's own lock: a file `<config>.lock` that names the process that holds it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::{Error, ErrorKind, Host};

/// The host's own limit for a lock that names no process.
const ABANDONED_AFTER: Duration = Duration::from_secs(30);

/// The lock, until it is dropped. aq also holds the system's lock on the file, which ends with the process.
pub(super) struct HostLock {
    path: PathBuf,
    file: File,
}

impl HostLock {
    /// Takes the lock if the host has one. It fails as [`ErrorKind::Locked`] while a live process holds it.
    pub(super) fn take(host: Host, configs: &[PathBuf]) -> Result<Option<Self>, Error> {
        use io::ErrorKind::{AlreadyExists, NotFound, PermissionDenied, ReadOnlyFilesystem};
        let (Host::OpenClaw, Some(config)) = (host, configs.first()) else { return Ok(None) };
        let path = config.with_added_extension("lock");
        // If it cannot be read or removed, creating it fails next.
        let _ = remove_if_abandoned(&path);
        match Self::create(&path) {
            Ok(file) => Ok(Some(Self { path, file })),
            Err(error) if error.kind() == AlreadyExists || path.exists() => {
                let message = format!("another program holds {}; try again when it is done", path.display());
                Err(Error::new(ErrorKind::Locked, message))
            }
            // The host cannot write in such a folder either.
            Err(error) if matches!(error.kind(), NotFound | PermissionDenied | ReadOnlyFilesystem) => {
                Ok(None)
            }
            Err(error) => Err(Error::writing(&path)(error)),
        }
    }

    /// The file appears with its content, since the host would wait on an empty one for ever.
    fn create(path: &Path) -> io::Result<File> {
        let mut draft = tempfile::Builder::new().prefix(".aq-lock-").tempfile_in(path.with_file_name(""))?;
        let owner = json!({ "pid": std::process::id(), "createdAt": format!("{:.3}", jiff::Timestamp::now()), "program": "aq" });
        draft.write_all(owner.to_string().as_bytes())?;
        draft.as_file().lock()?;
        Ok(draft.persist_noclobber(path)?)
    }
}

impl Drop for HostLock {
    fn drop(&mut self) {
        if is_at(&self.file, &self.path) {
            // One that stays behind names a process that ends, and so is taken over.
            let _ = fs::remove_file(&self.path);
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
    let is_abandoned =
        match owner["pid"].as_i64().and_then(|pid| i32::try_from(pid).ok()).filter(|pid| *pid > 0) {
            Some(pid) => owner["program"] == "aq" || kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH),
            None => file.metadata()?.modified()?.elapsed().is_ok_and(|age| age > ABANDONED_AFTER),
        };
    if is_abandoned && is_at(&file, path) { fs::remove_file(path) } else { Ok(()) }
}

fn is_at(file: &File, path: &Path) -> bool {
    let identity =
        |metadata: io::Result<fs::Metadata>| metadata.ok().map(|metadata| (metadata.dev(), metadata.ino()));
    identity(path.symlink_metadata()).is_some_and(|there| identity(file.metadata()) == Some(there))
}
