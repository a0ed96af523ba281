//! Carries a file's extended attributes over to the file that replaces it. On Linux, its ACL is one of them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, listxattr, removexattr, setxattr};
use rustix::io::Errno;

use crate::error::Error;

const ACL: &str = "system.posix_acl_access";

/// The limit of Linux for a value, and for the list of names.
const MAX_BYTES: usize = 64 << 10;

/// The kernel computes these from the content, so the old values would be wrong for the new file.
const OF_THE_CONTENT: [&str; 2] = ["security.ima", "security.evm"];

/// Gives `staged` the attributes of `original`, or fails.
pub(super) fn copy(original: &Path, staged: &Path) -> Result<(), Error> {
    let not_kept = |what: String| {
        move |source| Error::MetadataNotKept {
            path: original.to_owned(),
            what,
            source,
        }
    };
    let wanted = read(original).map_err(not_kept("the extended attributes".to_owned()))?;
    let present = read(staged).map_err(Error::writing(staged))?;

    // A new file inherits its folder's default ACL, which may let in people whom the original shuts out.
    if present.contains_key(OsStr::new(ACL)) && !wanted.contains_key(OsStr::new(ACL)) {
        removexattr(staged, ACL)
            .map_err(io::Error::from)
            .map_err(not_kept("the access rights".to_owned()))?;
    }
    // The ACL comes last, since it may take away the right to set the others.
    let (acl, others): (Vec<_>, Vec<_>) = wanted.iter().partition(|(name, _)| *name == ACL);
    for (name, value) in others.into_iter().chain(acl) {
        if present.get(name) != Some(value) {
            setxattr(staged, name, value, XattrFlags::empty())
                .map_err(io::Error::from)
                .map_err(not_kept(format!("the attribute {}", name.display())))?;
        }
    }
    Ok(())
}

fn read(path: &Path) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
    let names = match filled(|buffer| listxattr(path, buffer)) {
        Err(Errno::NOTSUP) => Vec::new(),
        names => names?,
    };
    let names = names.split(|byte| *byte == 0).map(OsStr::from_bytes);
    names
        .filter(|name| !name.is_empty() && !OF_THE_CONTENT.iter().any(|other| name == other))
        .map(|name| {
            Ok((
                name.to_owned(),
                filled(|buffer| getxattr(path, name, buffer))?,
            ))
        })
        .collect()
}

/// The bytes that `call` puts into a buffer. It fails if they do not fit.
fn filled(call: impl Fn(&mut [u8]) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
    let mut buffer = vec![0; MAX_BYTES];
    let length = call(&mut buffer)?;
    buffer.truncate(length);
    Ok(buffer)
}
