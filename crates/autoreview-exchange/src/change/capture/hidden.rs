//! Finds the files that uncommitted `.gitignore` edits hide.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use aq_core::os::read_file_capped;
use regex::bytes::Regex;

use super::snapshot::{LeftOut, stamp};
use crate::change::Skip;
use crate::error::Error;
use crate::git::status::Status;
use crate::git::{Repository, nul_terminated, records};
use crate::paths;
use crate::pattern::pattern;

const GITIGNORE: &[u8] = b".gitignore";

/// A tool's folder that ignores itself is known by one of these files in it.
const TOOL_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "husky.sh"];

/// Dependencies and build output, which hold source that nobody here wrote. So do folders named with a dot.
#[rustfmt::skip]
const TOOL_FOLDERS: &[&str] = &[
    "Carthage", "DerivedData", "Pods", "__pycache__", "_build", "_site", "bower_components", "build", "coverage",
    "deps", "dist", "elm-stuff", "env", "htmlcov", "node_modules", "obj", "out", "playwright-report", "site-packages",
    "storybook-static", "target", "vendor", "venv", "zig-out",
];

impl Repository {
    /// The paths that are ignored now, and would not be under HEAD's `.gitignore` files.
    pub(super) async fn hidden_paths(
        &self,
        status: &Status,
    ) -> Result<BTreeMap<String, LeftOut>, Error> {
        let staged = status.staged.iter().map(|(path, _)| path);
        let edited = status
            .unstaged
            .iter()
            .chain(&status.untracked)
            .chain(&status.ignored)
            .chain(staged);
        let folders: Vec<&[u8]> = edited
            .filter_map(|path| path.strip_suffix(GITIGNORE))
            .filter(|folder| {
                folder.is_empty() || folder.ends_with(b"/") && !self.is_tools_folder(folder)
            })
            .collect();
        // An edit to an outer `.gitignore` does not make a tool's own folder suspect.
        let ignoring_themselves = status
            .ignored
            .iter()
            .filter_map(|path| path.strip_suffix(GITIGNORE));
        let of_tools: Vec<&[u8]> = ignoring_themselves
            .filter(|folder| folder.ends_with(b"/") && self.is_tools_folder(folder))
            .collect();
        let suspects = status
            .ignored
            .iter()
            .filter(|path| folders.iter().any(|folder| path.starts_with(folder)))
            .filter(|path| !of_tools.iter().any(|folder| path.starts_with(folder)));
        let mut hidden = self
            .not_ignored_by_head(status, suspects.cloned().collect())
            .await?;
        // Git names a folder that is ignored as a whole, and nothing in it.
        let inside = hidden
            .iter()
            .filter(|path| path.ends_with(b"/"))
            .flat_map(|folder| self.source_in(folder));
        let inside = inside.collect();
        hidden.extend(self.not_ignored_by_head(status, inside).await?);
        let entry = |path: &Vec<u8>| LeftOut {
            reason: Skip::NewlyIgnored,
            stamp: stamp(&self.path_of(path)),
        };
        Ok(hidden
            .iter()
            .map(|path| (paths::display(path), entry(path)))
            .collect())
    }

    /// Whether a tool made `folder`, with the `.gitignore` in it: by its name, by a marker, or because that file
    /// says so, as those of coverage.py, pytest and Meson do.
    fn is_tools_folder(&self, folder: &[u8]) -> bool {
        static SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?im)^#.*(?:(?:created|generated) (?:by|automatically)|(?:auto|automatically)[- ]?(?:generated|created))",
            )
        });
        let gitignore = read_file_capped(&self.path_of(&[folder, GITIGNORE].concat()), 4096)
            .unwrap_or_default();
        let ignores_itself = gitignore
            .split(|byte| *byte == b'\n')
            .any(|line| matches!(line.trim_ascii(), b"*" | b"**" | b"/*"));
        let has_tools_name = paths::display(folder).split('/').any(is_tools_name);
        self.has_tool_marker(folder)
            || ignores_itself && (has_tools_name || SIGNATURE.is_match(&gitignore))
    }

    fn has_tool_marker(&self, folder: &[u8]) -> bool {
        TOOL_MARKERS
            .iter()
            .any(|name| self.path_of(folder).join(name).exists())
    }

    /// The source files under `folder`, outside the folders of tools.
    fn source_in(&self, folder: &[u8]) -> Vec<Vec<u8>> {
        let (mut found, mut folders) = (Vec::new(), vec![folder.to_vec()]);
        while let Some(folder) = folders.pop() {
            if paths::display(&folder).split('/').any(is_tools_name)
                || self.has_tool_marker(&folder)
            {
                continue;
            }
            for entry in fs::read_dir(self.path_of(&folder))
                .into_iter()
                .flatten()
                .flatten()
            {
                let path = [&folder, entry.file_name().as_bytes()].concat();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push([&path[..], b"/"].concat());
                } else if paths::is_source(&paths::display(&path)) {
                    found.push(path);
                }
            }
        }
        found
    }

    async fn not_ignored_by_head(
        &self,
        status: &Status,
        mut suspects: Vec<Vec<u8>>,
    ) -> Result<Vec<Vec<u8>>, Error> {
        if suspects.is_empty() {
            return Ok(suspects);
        }
        // Git is asked about them in a work tree that has HEAD's `.gitignore` files and nothing else.
        let scratch = self.scratch_folder()?;
        let above: BTreeSet<&[u8]> = suspects
            .iter()
            .flat_map(|path| paths::folders(path))
            .collect();
        let files: Vec<Vec<u8>> = above
            .iter()
            .map(|folder| [folder, GITIGNORE].concat())
            .collect();
        let head = status.head.as_deref().unwrap_or(self.empty_tree);
        for (path, bytes) in files.iter().zip(self.files_in(head, &files).await?) {
            let file = scratch.path().join(OsStr::from_bytes(path));
            let folder = fs::create_dir_all(file.parent().unwrap_or(&file));
            folder
                .and_then(|()| fs::write(&file, bytes.unwrap_or_default()))
                .map_err(Error::io(&file))?;
        }
        let git = self
            .git
            .at(scratch.path())
            .with("GIT_DIR", &self.common_dir)
            .with("GIT_WORK_TREE", scratch.path());
        // With `./` before it, a name that starts with a colon is not read as pathspec magic.
        let question = nul_terminated(
            suspects
                .iter()
                .map(|path| [b"./", path.as_slice()].concat()),
        );
        let answer = git
            .ask(&["check-ignore", "--no-index", "-z", "--stdin"], &question)
            .await?
            .stdout;
        let ignored_before: BTreeSet<&[u8]> = records(&answer)
            .filter_map(|path| path.strip_prefix(b"./"))
            .collect();
        suspects.retain(|path| !ignored_before.contains(path.as_slice()));
        Ok(suspects)
    }
}

fn is_tools_name(name: &str) -> bool {
    name.starts_with('.') || TOOL_FOLDERS.contains(&name)
}
