//! Finds the files that uncommitted `.gitignore` edits hide.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use super::Repository;
use super::git::{nul_terminated, records};
use super::snapshot::{LeftOut, stamp};
use super::status::Status;
use crate::{Error, Skip, paths};

const GITIGNORE: &[u8] = b".gitignore";

/// A tool's folder that ignores itself is known by one of these files in it.
const TOOL_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "husky.sh"];

impl Repository {
    /// The paths that are ignored now, and would not be under HEAD's `.gitignore` files.
    pub(super) async fn hidden_paths(&self, status: &Status) -> Result<BTreeMap<String, LeftOut>, Error> {
        let is_tool_folder =
            |folder: &[u8]| TOOL_MARKERS.iter().any(|name| self.path_of(folder).join(name).exists());
        let staged = status.staged.iter().map(|(path, _)| path);
        let edited = status.unstaged.iter().chain(&status.untracked).chain(&status.ignored).chain(staged);
        let folders: Vec<&[u8]> = edited
            .filter_map(|path| path.strip_suffix(GITIGNORE))
            .filter(|folder| folder.is_empty() || folder.ends_with(b"/") && !is_tool_folder(folder))
            .collect();
        let suspects: Vec<&Vec<u8>> = status
            .ignored
            .iter()
            .filter(|path| folders.iter().any(|folder| path.starts_with(folder)))
            .collect();
        if suspects.is_empty() {
            return Ok(BTreeMap::new());
        }

        // Git is asked about them in a work tree that has HEAD's `.gitignore` files and nothing else.
        let workspace = self.workspace()?;
        let above: BTreeSet<&[u8]> = suspects.iter().flat_map(|path| paths::folders(path)).collect();
        let files: Vec<Vec<u8>> = above.iter().map(|folder| [folder, GITIGNORE].concat()).collect();
        let head = status.head.as_deref().unwrap_or(self.empty_tree);
        for (path, bytes) in files.iter().zip(self.files_in(head, &files).await?) {
            let file = workspace.path().join(OsStr::from_bytes(path));
            let folder = fs::create_dir_all(file.parent().unwrap_or(&file));
            folder.and_then(|()| fs::write(&file, bytes.unwrap_or_default())).map_err(Error::io(&file))?;
        }
        let git = self
            .git
            .at(workspace.path())
            .with("GIT_DIR", &self.common_dir)
            .with("GIT_WORK_TREE", workspace.path());
        // With `./` before it, a name that starts with a colon is not read as pathspec magic.
        let question = nul_terminated(suspects.iter().map(|path| [b"./", path.as_slice()].concat()));
        let answer = git.ask(&["check-ignore", "--no-index", "-z", "--stdin"], &question).await?.stdout;
        let ignored_before: BTreeSet<&[u8]> =
            records(&answer).filter_map(|path| path.strip_prefix(b"./")).collect();

        let hidden = suspects.into_iter().filter(|path| !ignored_before.contains(path.as_slice()));
        let entry =
            |path: &Vec<u8>| LeftOut { reason: Skip::NewlyIgnored, stamp: stamp(&self.path_of(path)) };
        Ok(hidden.map(|path| (paths::display(path), entry(path))).collect())
    }
}
