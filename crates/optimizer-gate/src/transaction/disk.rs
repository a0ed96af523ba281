//! The steps that touch a user's folders. Temporary names are fixed, so that recovery can find them.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use aq_core::os::PRIVATE;

use crate::Error;
use crate::files::{Content, FileChange, is_absent};

/// A temporary file beside the real one.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    /// What the file was.
    Old,
    /// What it is to be.
    New,
    /// What the host's validator is shown.
    Candidate,
}

impl Stage {
    pub(super) fn beside(self, real: &Path) -> PathBuf {
        let mut name = OsString::from(match self {
            Self::Old => ".aq-old-",
            Self::New => ".aq-new-",
            Self::Candidate => ".aq-candidate-",
        });
        name.push(real.file_name().unwrap_or_default());
        real.with_file_name(name)
    }
}

pub(super) fn check_replaceable(file: &FileChange) -> Result<(), Error> {
    match file.real.metadata() {
        Ok(metadata) if metadata.nlink() > 1 && file.after.is_some() => {
            Err(Error::precondition(format!(
                "{} has other hard links, which would keep the old content; make them symbolic links",
                file.real.display()
            )))
        }
        _ => Ok(()),
    }
}

/// Writes `content` beside `real`, with the owner and group that `real` has. It is never wider than its mode.
pub(super) fn stage(real: &Path, stage: Stage, content: Option<&Content>) -> Result<(), Error> {
    let (Some(content), path) = (content, stage.beside(real)) else {
        return Ok(());
    };
    let write = || {
        remove(&path)?;
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(PRIVATE)
            .open(&path)?;
        let owner = |metadata: fs::Metadata| (metadata.uid(), metadata.gid());
        if let Some((user, group)) = real
            .metadata()
            .ok()
            .map(owner)
            .filter(|wanted| file.metadata().map(owner).ok() != Some(*wanted))
        {
            let refused =
                |cause| io::Error::other(format!("its owner and group cannot be kept ({cause})"));
            fchown(&file, Some(user), Some(group)).map_err(refused)?;
        }
        file.write_all(&content.bytes)?;
        file.set_permissions(Permissions::from_mode(content.mode))?;
        file.sync_all()
    };
    write().map_err(Error::writing(real))
}

/// Replaces `real` with a staged file in one step, or with none.
pub(super) fn swap_in(real: &Path, stage: Option<Stage>) -> Result<(), Error> {
    let swapped = stage.map_or_else(
        || remove(real),
        |stage| fs::rename(stage.beside(real), real),
    );
    swapped
        .and_then(|()| sync_folder_of(real))
        .map_err(Error::writing(real))
}

/// Removes the temporary files beside `real`. One that stays is replaced by the next change.
pub(super) fn sweep(real: &Path) {
    for stage in [Stage::Old, Stage::New, Stage::Candidate] {
        let _ = remove(&stage.beside(real));
    }
}

pub(super) fn create_folders(folders: &[PathBuf]) -> Result<(), Error> {
    folders.iter().try_for_each(|folder| {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        created
            .and_then(|()| sync_folder_of(folder))
            .map_err(Error::writing(folder))
    })
}

pub(super) fn remove_empty(folders: &[PathBuf]) {
    for folder in folders.iter().rev() {
        // This fails, as it should, when somebody has put a file there since.
        let _ = fs::remove_dir(folder);
    }
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| {
        if is_absent(&error) {
            Ok(())
        } else {
            Err(error)
        }
    })
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    path.parent()
        .map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}
