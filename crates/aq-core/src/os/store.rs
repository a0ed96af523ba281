use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::{Lock, PRIVATE, write_atomic};

/// A stored format. A change that older files no longer parse as raises the version.
pub trait Versioned: Serialize + DeserializeOwned {
    /// The version that this release reads and writes.
    const VERSION: u32;
}

/// A private folder of records, each a file `<name>.json` of `{"version": N, "data": ...}`.
///
/// Nothing is created until something is written.
#[derive(Clone, Debug)]
pub struct Store {
    dir: PathBuf,
}

/// Why a record could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The file system refused.
    #[error("cannot use {}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        #[source]
        cause: io::Error,
    },
    /// The file is not what aq wrote.
    #[error("{} is damaged ({cause}); move it away to start afresh", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// The parser's reason.
        #[source]
        cause: serde_json::Error,
    },
    /// The file is of a version that this release does not know.
    #[error("{} has format version {found}, which this aq cannot read; upgrade aq", path.display())]
    Version {
        /// The file.
        path: PathBuf,
        /// Its version.
        found: u32,
    },
    /// The name would lead out of the store.
    #[error("{0:?} is not a valid id")]
    Name(String),
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    data: T,
}

impl Store {
    /// The store at `dir`.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// The store in a subfolder. `name` is the program's, never a user's.
    #[must_use]
    pub fn sub(&self, name: &str) -> Self {
        Self::new(self.dir.join(name))
    }

    /// The folder, which may not exist yet.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Creates the folder, for its owner only.
    pub fn create(&self) -> Result<&Path, StoreError> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.dir)
            .map_err(io_error(&self.dir))?;
        Ok(&self.dir)
    }

    /// Writes a record atomically.
    pub fn save<T: Versioned>(&self, name: &str, data: &T) -> Result<(), StoreError> {
        self.write(name, data, write_atomic)
    }

    /// As [`save`](Self::save), without waiting for the disk. A power cut may leave the record damaged.
    pub fn save_unflushed<T: Versioned>(&self, name: &str, data: &T) -> Result<(), StoreError> {
        self.write(name, data, super::atomic::write_unflushed)
    }

    fn write<T: Versioned>(
        &self,
        name: &str,
        data: &T,
        write: fn(&Path, &[u8], u32) -> io::Result<()>,
    ) -> Result<(), StoreError> {
        let path = self.file(name, "json")?;
        self.create()?;
        let bytes = serde_json::to_vec(&Envelope {
            version: T::VERSION,
            data,
        })
        .map_err(io::Error::from);
        bytes
            .and_then(|bytes| write(&path, &bytes, PRIVATE))
            .map_err(io_error(&path))
    }

    /// Reads a record, if there is one.
    pub fn load<T: Versioned>(&self, name: &str) -> Result<Option<T>, StoreError> {
        let path = self.file(name, "json")?;
        let bytes = match fs::read(&path) {
            Err(error) if is_absent(&error) => return Ok(None),
            read => read.map_err(io_error(&path))?,
        };
        let parsed = serde_json::from_slice::<Envelope<T>>(&bytes);
        // Another version's data need not parse, and is no damage.
        let version = match &parsed {
            Ok(envelope) => Ok(envelope.version),
            Err(_) => {
                serde_json::from_slice::<Envelope<IgnoredAny>>(&bytes).map(|header| header.version)
            }
        };
        match (version, parsed) {
            (Ok(found), _) if found != T::VERSION => Err(StoreError::Version { path, found }),
            (_, Ok(envelope)) => Ok(Some(envelope.data)),
            (_, Err(cause)) => Err(StoreError::Damaged { path, cause }),
        }
    }

    /// Removes a record, if there is one.
    pub fn remove(&self, name: &str) -> Result<(), StoreError> {
        let path = self.file(name, "json")?;
        match fs::remove_file(&path) {
            Err(error) if is_absent(&error) => Ok(()),
            removed => removed.map_err(io_error(&path)),
        }
    }

    /// The names of the records, the last written first.
    pub fn names(&self) -> Result<Vec<String>, StoreError> {
        Ok(self.by_age()?.into_iter().map(|(_, name)| name).collect())
    }

    /// Removes the records beyond the `keep` last written, and those older than `max_age`.
    pub fn prune(&self, keep: usize, max_age: Duration) -> Result<(), StoreError> {
        for (rank, (written, name)) in self.by_age()?.into_iter().enumerate() {
            if rank >= keep || written.elapsed().is_ok_and(|age| age > max_age) {
                self.remove(&name)?;
            }
        }
        Ok(())
    }

    /// Takes the lock called `name`, blocking for at most `wait`.
    pub fn lock(&self, name: &str, wait: Duration) -> Result<Lock, StoreError> {
        let path = self.file(name, "lock")?;
        self.create()?;
        Lock::acquire(&path, wait).map_err(io_error(&path))
    }

    fn by_age(&self) -> Result<Vec<(SystemTime, String)>, StoreError> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if is_absent(&error) => return Ok(Vec::new()),
            entries => entries.map_err(io_error(&self.dir))?,
        };
        // An entry that fails here was pruned by another process since the listing.
        let record = |entry: fs::DirEntry| {
            let name = entry
                .file_name()
                .to_str()?
                .strip_suffix(".json")?
                .to_owned();
            Some((entry.metadata().ok()?.modified().ok()?, name))
        };
        let mut records: Vec<_> = entries.flatten().filter_map(record).collect();
        records.sort_unstable_by(|a, b| b.cmp(a));
        Ok(records)
    }

    fn file(&self, name: &str, extension: &str) -> Result<PathBuf, StoreError> {
        let is_plain = name
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b));
        if !is_plain || name.is_empty() || name.starts_with('.') || name.len() > 200 {
            return Err(StoreError::Name(name.to_owned()));
        }
        Ok(self.dir.join(format!("{name}.{extension}")))
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}

fn io_error(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io {
        path: path.to_owned(),
        cause,
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Note(String);

    impl Versioned for Note {
        const VERSION: u32 = 1;
    }

    #[test]
    fn records_are_private_versioned_and_pruned() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::new(dir.path()).sub("notes");
        assert_eq!(store.load::<Note>("a").unwrap(), None);
        for name in ["a", "b"] {
            store.save(name, &Note(name.into())).unwrap();
        }
        let file = store.dir().join("b.json");
        assert_eq!(
            fs::read_to_string(&file).unwrap(),
            r#"{"version":1,"data":"b"}"#
        );
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(store.dir()), mode(&file)), (0o700, 0o600));
        store.prune(1, Duration::MAX).unwrap();
        assert_eq!(store.names().unwrap(), ["b"]);
    }

    #[test]
    fn a_newer_or_damaged_record_and_an_escaping_name_are_errors() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::new(dir.path());
        fs::write(dir.path().join("new.json"), r#"{"version":2,"data":{}}"#).unwrap();
        fs::write(dir.path().join("cut.json"), r#"{"version":1,"da"#).unwrap();
        assert!(matches!(
            store.load::<Note>("new"),
            Err(StoreError::Version { found: 2, .. })
        ));
        assert!(matches!(
            store.load::<Note>("cut"),
            Err(StoreError::Damaged { .. })
        ));
        assert!(matches!(
            store.load::<Note>("../x"),
            Err(StoreError::Name(_))
        ));
    }

    #[test]
    fn a_lock_excludes_until_it_is_dropped() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::new(dir.path());
        let held = store.lock("x", Duration::ZERO).unwrap();
        assert!(store.lock("x", Duration::ZERO).is_err());
        drop(held);
        assert!(store.lock("x", Duration::ZERO).is_ok());
    }
}
