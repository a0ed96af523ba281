//! The private folder of one call.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use aq_core::model::ModelError;
use tempfile::TempDir;

use super::Launcher;

/// An empty working folder, a temporary folder, and beside them the call's files. Dropping it removes all.
pub(super) struct CallFolder(TempDir);

impl CallFolder {
    pub(super) fn new(launcher: &Launcher) -> Result<Self, ModelError> {
        // Agents look for project files in every folder above their own.
        let parent = launcher
            .env
            .path("TMPDIR")
            .filter(|dir| dir.is_absolute() && !launcher.is_inside(dir));
        let parent = parent.unwrap_or(Path::new("/tmp"));
        let create = || {
            let mut builder = tempfile::Builder::new();
            builder
                .prefix("aq-engine-")
                .permissions(Permissions::from_mode(0o700));
            let folder = Self(builder.tempdir_in(parent)?);
            fs::create_dir(folder.work())?;
            fs::create_dir(folder.tmp())?;
            Ok(folder)
        };
        create().map_err(|cause| unwritable(parent, &cause))
    }

    pub(super) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(super) fn work(&self) -> PathBuf {
        self.path().join("work")
    }

    pub(super) fn tmp(&self) -> PathBuf {
        self.path().join("tmp")
    }

    /// Writes a file, and gives its path for a command line.
    pub(super) fn write(&self, name: &str, content: &str) -> Result<String, ModelError> {
        let path = self.path().join(name);
        fs::write(&path, content).map_err(|cause| unwritable(self.path(), &cause))?;
        Ok(path.to_string_lossy().into_owned())
    }

    /// Makes the folder `name`, with a link to each entry of `source` but those in `except`.
    pub(super) fn link_all(
        &self,
        name: &str,
        source: &Path,
        except: &[&str],
    ) -> Result<PathBuf, ModelError> {
        let links = self.path().join(name);
        let create = || {
            fs::create_dir(&links)?;
            for entry in source.canonicalize()?.read_dir()? {
                let entry = entry?;
                if !except.iter().any(|name| entry.file_name() == *name) {
                    symlink(entry.path(), links.join(entry.file_name()))?;
                }
            }
            Ok(())
        };
        create().map_err(|cause| unwritable(self.path(), &cause))?;
        Ok(links)
    }
}

fn unwritable(folder: &Path, cause: &io::Error) -> ModelError {
    ModelError::Unavailable(format!(
        "cannot write in {}: {cause}; set TMPDIR to another folder",
        folder.display()
    ))
}
