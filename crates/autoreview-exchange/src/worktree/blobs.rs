//! Raw file content, kept by its digest.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use aq_core::os::Store;

use crate::error::Error;

#[derive(Clone, Debug)]
pub(super) struct Blobs(pub Store);

impl Blobs {
    /// Keeps `bytes`, and gives their name. They outlive this process, but a power cut only once flushed.
    pub(super) fn put(&self, bytes: &[u8]) -> Result<String, Error> {
        let (folder, name) = (self.0.create()?, Self::name(bytes));
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            file.persist(self.path(&name))?;
            io::Result::Ok(())
        };
        // Writing again what is there would undo its flush.
        let kept = match self.get(&name) {
            Ok(_) => File::open(self.path(&name))
                .and_then(|file| file.set_modified(std::time::SystemTime::now())),
            Err(_) => write(),
        };
        kept.map_err(Error::io(folder))?;
        Ok(name)
    }

    pub(super) fn flush(&self, name: &str) -> Result<(), Error> {
        let flush = |path: PathBuf| {
            File::open(&path)
                .and_then(|file| file.sync_all())
                .map_err(Error::io(&path))
        };
        flush(self.path(name)).and_then(|()| flush(self.0.dir().to_owned()))
    }

    /// The bytes that were put under `name`, and no others.
    pub(super) fn get(&self, name: &str) -> Result<Vec<u8>, Error> {
        let path = self.path(name);
        let checked = fs::read(&path).and_then(|bytes| {
            (Self::name(&bytes) == name)
                .then_some(bytes)
                .ok_or_else(|| io::Error::other("the copy is damaged"))
        });
        checked.map_err(Error::io(path))
    }

    /// Removes the blobs that `is_needed` refuses, given the name and the file. What will not go stays.
    pub(super) fn retain(&self, is_needed: impl Fn(&str, &fs::DirEntry) -> bool) {
        for entry in fs::read_dir(self.0.dir()).into_iter().flatten().flatten() {
            if !is_needed(&entry.file_name().to_string_lossy(), &entry) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    pub(super) fn name(bytes: &[u8]) -> String {
        aq_core::digest([bytes])
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.dir().join(name)
    }
}
