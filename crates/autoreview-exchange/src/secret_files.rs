//! Learns the credentials in a work tree's secret files, which git usually ignores and no change shows.
//!
//! An agent reads `.env` and pastes a value into code, or a failing test prints one. Nothing about such a value
//! need look secret, so the only way to keep it from a model is to have read the file too.

use std::collections::VecDeque;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use aq_core::os::read_file_capped;
use aq_core::secrets::Masker;
use aq_core::text;
use serde::{Deserialize, Serialize};

use crate::paths;

/// The most entries that are looked at in one folder, and in all. The nearest folders come first.
const MAX_ENTRIES_PER_FOLDER: usize = 20_000;
const MAX_ENTRIES: usize = 1_000_000;

/// For how long a search of all subfolders is taken to hold.
const RECENT: Duration = Duration::from_secs(60);

const MAX_FILES: usize = 200;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Files that hold credentials among settings, and that are reviewed if they change.
#[rustfmt::skip]
const MIXED_FILES: [&str; 9] = [
    ".dev.vars", ".envrc", ".flaskenv", ".npmrc", ".secrets", "key.properties", "keystore.properties",
    "local.settings.json", "secrets.properties",
];

/// Folders of other people's code, and caches.
#[rustfmt::skip]
const SKIPPED_FOLDERS: [&str; 12] = [
    ".cache", ".git", ".gradle", ".next", ".terraform", ".tox", ".venv", "Pods", "__pycache__", "node_modules",
    "site-packages", "vendor",
];

/// A tool marks its own folder with one of these.
const TOOL_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// The files beside a `.env` from which it was copied. What they hold is published.
const TEMPLATES: [&str; 4] = [".env.example", ".env.sample", ".env.template", ".env.dist"];

/// The files under a folder that hold credentials.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretFiles {
    root: PathBuf,
    /// From the root, unless they lie outside it.
    files: Vec<PathBuf>,
    /// When the subfolders were searched.
    searched: Option<SystemTime>,
}

impl SecretFiles {
    /// Searches `root` and its subfolders.
    pub fn under(root: &Path) -> Self {
        let _span = tracing::debug_span!("find secret files").entered();
        let mut found = Self {
            root: root.to_owned(),
            files: Vec::new(),
            searched: Some(SystemTime::now()),
        };
        let mut waiting = VecDeque::from([root.to_owned()]);
        let mut seen = 0;
        while let Some(folder) = waiting.pop_front().filter(|_| seen < MAX_ENTRIES) {
            let entries = entries(&folder);
            seen += entries.len();
            let is_marker = |entry: &DirEntry| {
                TOOL_MARKERS
                    .iter()
                    .any(|marker| entry.file_name() == *marker)
            };
            if folder != root && entries.iter().any(is_marker) {
                continue;
            }
            for entry in entries {
                let name = entry.file_name();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    if holds_credentials(&folder, &name.to_string_lossy()) {
                        found.add(&entry.path());
                    }
                } else if SKIPPED_FOLDERS.iter().all(|skipped| name != *skipped) {
                    waiting.push_back(entry.path());
                }
            }
        }
        found
    }

    /// Searches `folder` and no subfolder, as befits one that may be a home directory.
    pub fn directly_in(folder: &Path) -> Self {
        let mut found = Self {
            root: folder.to_owned(),
            ..Self::default()
        };
        found.add_those_in(folder);
        found
    }

    /// These files with any that `root` itself has gained, if they come from a recent search of it.
    pub(crate) fn if_recent(mut self, root: &Path) -> Option<Self> {
        let is_recent = self.root == root && self.searched?.elapsed().is_ok_and(|age| age < RECENT);
        self.add_those_in(root);
        is_recent.then_some(self)
    }

    /// Adds the secret files that `folder` itself has.
    pub fn add_those_in(&mut self, folder: &Path) {
        for entry in entries(folder) {
            self.add_if_secret(&entry.path());
        }
    }

    /// Adds the file at `path`, if it is one that holds credentials.
    pub fn add_if_secret(&mut self, path: &Path) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if holds_credentials(path.parent().unwrap_or(path), &name) {
            self.add(path);
        }
    }

    /// Reads the files as they are now. One that cannot be read holds nothing that the agent could have read.
    pub fn read(&self) -> Masker {
        let mut masker = Masker::default();
        for file in &self.files {
            let path = self.root.join(file);
            let content = read_text(&path);
            let published: Vec<String> = TEMPLATES
                .iter()
                .map(|name| read_text(&path.with_file_name(name)))
                .collect();
            let name = file.to_string_lossy();
            let is_for_tests =
                paths::is_test(&name) || name.ends_with(".test") || name.ends_with(".ci");
            masker.learn_secret_file(&content, &published.join("\n"), !is_for_tests);
        }
        masker
    }

    fn add(&mut self, path: &Path) {
        let file = path.strip_prefix(&self.root).unwrap_or(path).to_owned();
        // A record is JSON, which cannot hold every path.
        if self.files.len() < MAX_FILES && file.to_str().is_some() && !self.files.contains(&file) {
            self.files.push(file);
        }
    }
}

fn holds_credentials(folder: &Path, name: &str) -> bool {
    let is_variables = name.ends_with(".tfvars") && !name.contains("example");
    let is_cloud_key = name.ends_with(".json")
        && ["service-account", "serviceAccount", "client_secret"]
            .iter()
            .any(|start| name.starts_with(start));
    let is_aws = name == "credentials" && folder.file_name().is_some_and(|folder| folder == ".aws");
    paths::is_secret_file(name)
        || MIXED_FILES.contains(&name)
        || is_variables
        || is_cloud_key
        || is_aws
}

fn entries(folder: &Path) -> Vec<DirEntry> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.take(MAX_ENTRIES_PER_FOLDER).collect()
}

fn read_text(path: &Path) -> String {
    let bytes = read_file_capped(path, MAX_FILE_BYTES).unwrap_or_default();
    text::decode(&bytes).into_owned()
}
