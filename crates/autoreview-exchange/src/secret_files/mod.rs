//! Learns the credentials in a work tree's secret files, which git usually ignores and no change shows.
//!
//! An agent reads `.env` and pastes a value into code, or a failing test prints one. Nothing about such a value
//! need look secret, so the only way to keep it from a model is to have read the file too.

mod overlap;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs::{DirEntry, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use aq_core::os::read_file_capped;
use aq_core::secrets::Masker;
use aq_core::text;
use serde::{Deserialize, Serialize, Serializer};

use self::overlap::Overlap;
use crate::paths;

/// The most entries that are looked at in one folder, and in all. The nearest folders come first.
const MAX_ENTRIES_PER_FOLDER: usize = 20_000;
const MAX_ENTRIES: usize = 1_000_000;

/// For how long a search of all subfolders is taken to hold.
const RECENT: Duration = Duration::from_secs(60);

/// The most files that are read, and the most text in all of them.
const MAX_FILES: usize = 50_000;
const MAX_BYTES: u64 = 64 << 20;

/// How much a hook learns whole. Of the files beyond that, it learns only the lines that concern it.
const QUICK_BYTES: usize = 128 << 10;

/// Up to these, it is quicker to see whether a text quotes the files than to learn their values.
const FEW_FILES: usize = 8;
const SMALL_FILE_BYTES: u64 = 8 << 10;

/// A file of this size is read only if its start is text. A Keynote talk also ends in `.key`.
const LARGE_FILE_BYTES: u64 = 1 << 20;
const START_BYTES: u64 = 8192;

/// What is asked for by name in a folder that is too full to list.
const USUAL_FILES: [&str; 4] = [".env", ".env.local", ".env.development", ".env.production"];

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
    #[serde(serialize_with = "those_that_are_text")]
    files: BTreeSet<PathBuf>,
    /// When the subfolders were searched.
    searched: Option<SystemTime>,
}

impl SecretFiles {
    /// Searches `root` and its subfolders.
    pub fn under(root: &Path) -> Self {
        let _span = tracing::debug_span!("find secret files").entered();
        let mut found = Self {
            root: root.to_owned(),
            files: BTreeSet::new(),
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
            found.add_unlisted(&folder, &entries);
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
        let entries = entries(folder);
        self.add_unlisted(folder, &entries);
        for entry in entries {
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
    ///
    /// If they are past the limit, the masker has a [gap](Masker::gap).
    pub fn read(&self) -> Masker {
        self.read_narrowed(|content| content)
    }

    /// As [`read`](Self::read), for masking `texts` and nothing else. It stays quick where the files are large.
    pub(crate) fn read_for(&self, texts: &[&str]) -> Masker {
        if texts.iter().any(|text| text.len() > QUICK_BYTES) {
            return self.read();
        }
        let mut bytes = 0;
        let mut overlap = None;
        self.read_narrowed(|content| {
            if bytes + content.len() <= QUICK_BYTES {
                bytes += content.len();
                return content;
            }
            overlap
                .get_or_insert_with(|| Overlap::with(texts))
                .lines_of(&content)
        })
    }

    /// Whether `texts` may hold a value from these files. It is `false` only if the files are few and small, and
    /// share not even a few bytes with the texts.
    pub(crate) fn may_be_quoted_in(&self, texts: &[&str]) -> bool {
        if self.files.len() > FEW_FILES {
            return true;
        }
        let mut contents = String::new();
        for file in &self.files {
            match read_file_capped(&self.root.join(file), SMALL_FILE_BYTES) {
                Ok(bytes) => contents.extend([&text::decode(&bytes), "\n"]),
                Err(_) => return true,
            }
        }
        !contents.is_empty() && overlap::shares_a_piece(&contents, texts)
    }

    /// Learns what `narrow` leaves of each file.
    fn read_narrowed(&self, mut narrow: impl FnMut(String) -> String) -> Masker {
        let _span = tracing::debug_span!("read secret files", files = self.files.len()).entered();
        let mut masker = Masker::default();
        let mut published_by_folder: HashMap<Option<&Path>, String> = HashMap::new();
        for file in self.within_limits(&mut masker) {
            let path = self.root.join(file);
            let content = narrow(read_text(&path, MAX_BYTES));
            if content.is_empty() {
                continue;
            }
            let published = published_by_folder.entry(file.parent()).or_insert_with(|| {
                let read = |name| read_text(&path.with_file_name(name), LARGE_FILE_BYTES);
                TEMPLATES.map(read).join("\n")
            });
            let name = file.to_string_lossy();
            let is_for_tests =
                paths::is_test(&name) || name.ends_with(".test") || name.ends_with(".ci");
            masker.learn_secret_file(&content, published, !is_for_tests);
        }
        masker
    }

    /// The text files that fit the limits, the smallest first. `masker` is told if any does not.
    fn within_limits(&self, masker: &mut Masker) -> Vec<&Path> {
        const CURE: &str = "too much to mask; move what is not needed out of the work tree";
        if self.files.len() > MAX_FILES {
            let root = self.root.display();
            masker.note_gap(format!(
                "{root} has over {MAX_FILES} files of credentials, which is {CURE}"
            ));
        }
        let mut sized: Vec<(u64, &Path)> = self
            .files
            .iter()
            .filter_map(|file| Some((size_as_text(&self.root.join(file))?, file.as_path())))
            .collect();
        sized.sort();
        let mut total: u64 = 0;
        let fitting = sized.iter().take_while(|(size, _)| {
            total = total.saturating_add(*size);
            total <= MAX_BYTES
        });
        let fitting: Vec<&Path> = fitting.map(|(_, file)| *file).collect();
        if let Some((_, largest)) = sized[fitting.len()..].last() {
            masker.note_gap(format!(
                "the files of credentials, of which {} is the largest, hold over {} MiB, which is {CURE}",
                largest.display(),
                MAX_BYTES >> 20
            ));
        }
        fitting
    }

    /// Adds the usual secret files of `folder`, if `listed` is not all that it has.
    fn add_unlisted(&mut self, folder: &Path, listed: &[DirEntry]) {
        if listed.len() < MAX_ENTRIES_PER_FOLDER {
            return;
        }
        let usual = USUAL_FILES.iter().chain(&MIXED_FILES);
        for path in usual
            .map(|name| folder.join(name))
            .filter(|path| path.is_file())
        {
            self.add(&path);
        }
    }

    /// One file more than the limit is kept, which shows that it was passed.
    fn add(&mut self, path: &Path) {
        if self.files.len() <= MAX_FILES {
            self.files
                .insert(path.strip_prefix(&self.root).unwrap_or(path).to_owned());
        }
    }
}

/// A record is JSON, which cannot hold every path. A review searches again, and finds the others.
fn those_that_are_text<S: Serializer>(
    files: &BTreeSet<PathBuf>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(files.iter().filter_map(|file| file.to_str()))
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

/// The size of a regular file, unless it is large and no text.
fn size_as_text(path: &Path) -> Option<u64> {
    let size = path.metadata().ok().filter(|file| file.is_file())?.len();
    if size < LARGE_FILE_BYTES {
        return Some(size);
    }
    let mut start = Vec::new();
    File::open(path)
        .ok()?
        .take(START_BYTES)
        .read_to_end(&mut start)
        .ok()?;
    (!text::decode(&start).contains('\0')).then_some(size)
}

fn read_text(path: &Path, max_bytes: u64) -> String {
    let bytes = read_file_capped(path, max_bytes).unwrap_or_default();
    text::decode(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_hook_masks_what_its_text_quotes_from_a_large_file() {
        let folder = tempfile::tempdir().unwrap();
        let filler = "      \"description\": \"one of many\",\n".repeat(40_000);
        let state = format!(
            "{filler}  \"password\": \"Tq7!vb&n2\",\n{filler}  \"token\": \"Zr4kw9Lm2x\"\n"
        );
        fs::write(folder.path().join("main.tfstate"), state).unwrap();
        let files = SecretFiles::under(folder.path());
        for text in ["denied: Tq7!vb&n2", "GET /?p=Tq7%21vb%26n2"] {
            let masker = files.read_for(&["ls", text]);
            assert!(masker.mask(text).ends_with("[masked:password]"), "{text}");
            assert_eq!(masker.mask("Zr4kw9Lm2x"), "Zr4kw9Lm2x");
        }
        assert_eq!(files.read().mask("Zr4kw9Lm2x"), "[masked:secret]");
    }

    #[test]
    fn one_file_past_the_limit_leaves_a_gap() {
        let mut files = SecretFiles::default();
        for index in 0..MAX_FILES {
            files.add(Path::new(&format!("/nowhere/{index}.env")));
        }
        assert_eq!(files.read().gap(), None);
        files.add(Path::new("/nowhere/last.env"));
        assert!(files.read().gap().unwrap().contains("over 50000 files"));
    }
}
