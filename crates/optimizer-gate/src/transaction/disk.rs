//! The steps that touch a user's folders. Temporary names are fixed, so that recovery can find them.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use aq_core::os::PRIVATE;

use super::attributes;
use crate::error::Error;
use crate::files::{Content, FileChange, is_absent};

/// A temporary file beside the real one.
#[derive(Clone, Copy)]
pub(super) enum TempFile {
    /// What the file was.
    Old,
    /// What it is to be.
    New,
    /// What the host's validator is shown.
    Candidate,
}

impl TempFile {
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
        Ok(metadata) if metadata.nlink() > 1 && file.after.is_some() => Err(Error::HardLinked {
            path: file.real.clone(),
        }),
        _ => Ok(()),
    }
}

/// Writes `content` beside `real`, with the owner, group, ACL and extended attributes that `real` has.
/// It is at no moment open to more people than `real` is, or than the mode of `content` allows.
pub(super) fn stage(real: &Path, stage: TempFile, content: Option<&Content>) -> Result<(), Error> {
    let Some(content) = content else {
        return Ok(());
    };
    let path = stage.beside(real);
    let create = || {
        remove(&path)?;
        File::options()
            .write(true)
            .create_new(true)
            .mode(PRIVATE)
            .open(&path)
    };
    let mut file = create().map_err(Error::writing(real))?;
    if let Ok(original) = real.metadata() {
        keep_owner(&original, &file).map_err(|source| Error::MetadataNotKept {
            path: real.to_owned(),
            what: "the owner and group".to_owned(),
            source,
        })?;
        attributes::copy(real, &path)?;
    }
    let mut fill = || {
        file.write_all(&content.bytes)?;
        file.set_permissions(Permissions::from_mode(content.mode))?;
        file.sync_all()
    };
    fill().map_err(Error::writing(real))
}

fn keep_owner(original: &fs::Metadata, staged: &File) -> io::Result<()> {
    let present = staged.metadata()?;
    if (present.uid(), present.gid()) == (original.uid(), original.gid()) {
        return Ok(());
    }
    fchown(staged, Some(original.uid()), Some(original.gid()))
}

/// Replaces `real` with a staged file in one step, or with none.
pub(super) fn swap_in(real: &Path, stage: Option<TempFile>) -> Result<(), Error> {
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
    for stage in [TempFile::Old, TempFile::New, TempFile::Candidate] {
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
