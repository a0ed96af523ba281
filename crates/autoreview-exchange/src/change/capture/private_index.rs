//! A copy of the user's index, which a snapshot may edit freely.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{Stat, fstat};

use crate::error::Error;
use crate::git::{Git, nul_terminated};

/// Copies the index at `from`, if there is one, and describes the original.
///
/// Git rereads files that are as new as the index. With a fresh mtime on the copy, it would trust them.
pub(super) fn copy_index(from: &Path, to: &Path) -> io::Result<Option<Stat>> {
    let mut source = match File::open(from) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let mut copy = File::create(to)?;
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(source.metadata()?.modified()?)?;
    Ok(Some(fstat(&source)?))
}

/// Stores the index of `git` as a tree, and gives its id.
pub(super) async fn write_tree(git: &Git, given_up: &[&[u8]]) -> Result<String, Error> {
    // A tree is mostly ids, which do not compress.
    let git = &git.with_setting("core.looseCompression", "0");
    match git.text(&["write-tree", "--missing-ok"]).await {
        // A path that was left out may still be unmerged.
        Err(_) if !given_up.is_empty() => {
            update_index(git, &["--force-remove"], given_up).await?;
            git.text(&["write-tree", "--missing-ok"]).await
        }
        tree => tree,
    }
}

/// Runs `git update-index` with `flags` on `paths`, if there are any.
pub(super) async fn update_index(
    git: &Git,
    flags: &[&str],
    paths: &[impl AsRef<[u8]>],
) -> Result<(), Error> {
    if !paths.is_empty() {
        git.run(
            &[&["update-index"], flags, &["-z", "--stdin"]].concat(),
            &nul_terminated(paths),
        )
        .await?;
    }
    Ok(())
}
