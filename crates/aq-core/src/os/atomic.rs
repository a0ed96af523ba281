use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

/// The mode of a file that only its owner may read.
pub const PRIVATE: u32 = 0o600;

/// Replaces `path` with a file of `bytes` and `mode`. A reader, or the next boot, sees the old file or the
/// new one and never a part. A symlink at `path` is replaced, not followed. The file keeps its owner.
pub fn write_atomic(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    replace(path, bytes, mode, File::sync_all)
}

/// As [`write_atomic`] for a reader, and far quicker. After a power cut the file may be empty.
pub(super) fn write_unflushed(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    replace(path, bytes, mode, |_| Ok(()))
}

fn replace(
    path: &Path,
    bytes: &[u8],
    mode: u32,
    flush: fn(&File) -> io::Result<()>,
) -> io::Result<()> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new()
        .prefix(".aq-")
        .tempfile_in(folder)?;
    file.write_all(bytes)?;
    if let Ok(replaced) = path.symlink_metadata() {
        // Only root may give a file away, and only root would otherwise take one from its owner unnoticed.
        let _ = fchown(file.as_file(), Some(replaced.uid()), Some(replaced.gid()));
    }
    file.as_file()
        .set_permissions(Permissions::from_mode(mode))?;
    flush(file.as_file())?;
    file.persist(path)?;
    flush(&File::open(folder)?)
}
