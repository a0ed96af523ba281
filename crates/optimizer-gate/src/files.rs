//! Files as they were read, and as they are meant to become.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use crate::error::Error;

/// The largest file that the gate reads.
pub(crate) const MAX_BYTES: u64 = 16 << 20;

/// As many links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// A file's content and permission bits.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Content {
    pub bytes: Arc<[u8]>,
    pub mode: u32,
}

/// A file before and after a change. `None` is no file.
#[derive(Clone)]
pub(crate) struct FileChange {
    /// The name by which it was asked for.
    pub path: PathBuf,
    /// Where that name leads, through every link.
    pub real: PathBuf,
    pub before: Option<Content>,
    pub after: Option<Content>,
    /// For a rollback, what the change that it undoes had written.
    pub last_written: Option<Content>,
}

/// Every file that was read, by where it really is. Each is read from disk once.
#[derive(Clone, Default)]
pub(crate) struct Files(BTreeMap<PathBuf, FileChange>);

impl Content {
    /// Reads a regular file, if there is one.
    pub(crate) fn read(path: &Path) -> io::Result<Option<Self>> {
        let metadata = match fs::metadata(path) {
            Err(error) if is_absent(&error) => return Ok(None),
            metadata => metadata?,
        };
        let bytes = aq_core::os::read_file_capped(path, MAX_BYTES)?;
        Ok(Some(Self {
            bytes: bytes.into(),
            mode: metadata.mode() & 0o7777,
        }))
    }

    pub(crate) fn digest(&self) -> String {
        aq_core::digest([&self.bytes])
    }
}

impl FileChange {
    pub(crate) fn is_changed(&self) -> bool {
        self.before != self.after
    }

    /// Fails unless the file is still where and what it was when it was read.
    pub(crate) fn check_unchanged(&self) -> Result<(), Error> {
        let is_in_place = real_path(&self.path).is_ok_and(|real| real == self.real);
        if is_in_place && Content::read(&self.real).is_ok_and(|content| content == self.before) {
            return Ok(());
        }
        Err(Error::FileChanged {
            path: self.path.clone(),
        })
    }
}

impl Files {
    pub(crate) fn open(&mut self, path: &Path) -> Result<&mut FileChange, Error> {
        use std::collections::btree_map::Entry;
        match self.0.entry(real_path(path).map_err(Error::reading(path))?) {
            Entry::Occupied(known) => Ok(known.into_mut()),
            Entry::Vacant(new) => {
                let before = Content::read(new.key()).map_err(Error::reading(path))?;
                let real = new.key().clone();
                Ok(new.insert(FileChange {
                    path: path.to_owned(),
                    real,
                    after: before.clone(),
                    last_written: None,
                    before,
                }))
            }
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &FileChange> {
        self.0.values()
    }

    pub(crate) fn changed(&self) -> impl Iterator<Item = &FileChange> {
        self.iter().filter(|file| file.is_changed())
    }

    /// The same files, without the changes.
    pub(crate) fn unchanged(&self) -> Self {
        let undo = |file: &FileChange| FileChange {
            after: file.before.clone(),
            ..file.clone()
        };
        Self(
            self.iter()
                .map(|file| (file.real.clone(), undo(file)))
                .collect(),
        )
    }

    /// A digest of where each file is, and of its bytes and mode before and after.
    pub(crate) fn digest(&self) -> String {
        let state = |content: &Option<Content>| {
            content
                .as_ref()
                .map(|content| format!("{:o} {}", content.mode, content.digest()))
                .unwrap_or_default()
        };
        aq_core::digest(self.iter().flat_map(|file| {
            [
                file.real.as_os_str().as_encoded_bytes().to_vec(),
                state(&file.before).into(),
                state(&file.after).into(),
            ]
        }))
    }
}

/// Where `path` leads, through every link, even if nothing is there yet.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let missing = match path.canonicalize() {
            Err(error) if is_absent(&error) => error,
            found => return found,
        };
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(missing)?;
        let folder = real_path(folder)?;
        match fs::read_link(folder.join(name)) {
            Ok(dangling) => path = folder.join(dangling),
            Err(_) => return Ok(folder.join(name)),
        }
    }
    Err(io::Error::other("it leads through too many links"))
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}

/// The text of a file that is only consulted, or nothing.
pub(crate) fn read_text(path: &Path) -> String {
    Content::read(path)
        .ok()
        .flatten()
        .map(|content| aq_core::text::decode(&content.bytes).into_owned())
        .unwrap_or_default()
}
