//! The private folder of one call.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use aq_core::model::ModelError;
use tempfile::TempDir;

use super::Launcher;

/// An empty working folder, a temporary folder, and beside them the call's files. Dropping it removes all.
pub(super) struct Room(TempDir);

impl Room {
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
            let room = Self(builder.tempdir_in(parent)?);
            fs::create_dir(room.work())?;
            fs::create_dir(room.tmp())?;
            Ok(room)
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
}

fn unwritable(folder: &Path, cause: &io::Error) -> ModelError {
    ModelError::Unavailable(format!(
        "cannot write in {}: {cause}; set TMPDIR to another folder",
        folder.display()
    ))
}
