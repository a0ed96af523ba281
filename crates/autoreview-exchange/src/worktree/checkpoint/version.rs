//! One state of one path, exactly.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use aq_core::os::write_atomic;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::worktree::blobs::Blobs;

/// The largest file of which a copy is kept.
pub(super) const MAX_COPY_BYTES: u64 = 64 << 20;

/// A path from the root, which need not be Unicode.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

impl Name {
    pub(super) fn new(bytes: &[u8]) -> Self {
        String::from_utf8(bytes.to_vec())
            .map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }

    pub(super) fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.bytes()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Version {
    /// There is no file; there may be a folder.
    Absent,
    File {
        blob: String,
        mode: u32,
    },
    Link(Name),
    /// It is too large, unreadable or no regular file.
    Unknown,
}

impl Version {
    /// What is at `path` under `root` now. Its content goes to `blobs`, if they are given.
    pub(super) fn read(root: &Path, path: &Path, blobs: Option<&Blobs>) -> Result<Self, Error> {
        let file = root.join(path);
        let found = match look(root, path) {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(Self::Absent),
            Err(_) => return Ok(Self::Unknown),
        };
        if found.is_symlink() {
            let target = fs::read_link(&file).map_err(Error::io(&file))?;
            return Ok(Self::Link(Name::new(target.as_os_str().as_bytes())));
        }
        let bytes = (found.is_file() && found.len() <= MAX_COPY_BYTES)
            .then(|| fs::read(&file).ok())
            .flatten();
        let Some(bytes) = bytes else {
            return Ok(Self::Unknown);
        };
        let blob = blobs.map_or_else(|| Ok(Blobs::name(&bytes)), |blobs| blobs.put(&bytes))?;
        Ok(Self::File {
            blob,
            mode: mode(&found),
        })
    }

    /// Makes `file` this version. `bytes` are its content, if it is a file.
    pub(super) fn write(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        let folder = file.parent().unwrap_or(file);
        let is_missing = |path: &&Path| path.symlink_metadata().is_err();
        let created: Vec<&Path> = file.ancestors().take_while(is_missing).collect();
        self.replace(file, folder, bytes)?;
        // Where aq runs as root, as in a container, what it creates belongs to the owner of the folder around it.
        if let Some(around) = created.last().and_then(|top| top.parent()?.metadata().ok()) {
            for path in created {
                let _ = lchown(path, Some(around.uid()), Some(around.gid()));
            }
        }
        Ok(())
    }

    fn replace(&self, file: &Path, folder: &Path, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Absent => fs::remove_file(file),
            Self::File { mode, .. } => {
                fs::create_dir_all(folder)?;
                write_atomic(file, bytes, *mode)
            }
            Self::Link(target) => {
                fs::create_dir_all(folder)?;
                let link = tempfile::Builder::new()
                    .prefix(".aq-")
                    .make_in(folder, |at| symlink(target.path(), at))?;
                Ok(link.persist(file)?)
            }
            Self::Unknown => Err(io::Error::other("aq has no copy of it")),
        }
    }

    pub(super) fn blob(&self) -> Option<&str> {
        match self {
            Self::File { blob, .. } => Some(blob),
            _ => None,
        }
    }
}

/// The file or link at `path` under `root`. What lies beyond a link is not there.
pub(super) fn look(root: &Path, path: &Path) -> io::Result<Option<Metadata>> {
    match root.join(path).symlink_metadata() {
        Ok(found) => Ok((!found.is_dir() && link_above(root, path).is_none()).then_some(found)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// The folder above `path` that is a symbolic link, if one is.
pub(crate) fn link_above(root: &Path, path: &Path) -> Option<PathBuf> {
    let mut folders = path
        .ancestors()
        .skip(1)
        .filter(|folder| !folder.as_os_str().is_empty());
    folders
        .find(|folder| root.join(folder).is_symlink())
        .map(Path::to_owned)
}

pub(super) fn mode(found: &Metadata) -> u32 {
    found.mode() & 0o7777
}

/// When the content, the mode or the name last changed. Unlike the time of modification, it cannot be set.
pub(super) fn changed_at(found: &Metadata) -> SystemTime {
    let (seconds, nanos) = (found.ctime().try_into(), found.ctime_nsec().try_into());
    SystemTime::UNIX_EPOCH + Duration::new(seconds.unwrap_or(0), nanos.unwrap_or(0))
}
