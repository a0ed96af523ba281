//! Sweeps the tree once for the names of a change, and picks the files that are worth parsing.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::names::{Interest, Names, is_word_byte, rarity, words};
use super::{MAX_PARSED_BYTES, Source, outline};
use crate::change::Change;
use crate::change::tree::{Accuracy, Tree};
use crate::error::Error;
use crate::git::scan::TreeFile;
use crate::paths;

/// The most unchanged files that are read for one request, and the most that compete to be among them.
const MAX_FILES: usize = 20;
const MAX_CANDIDATES: usize = 400;

/// How many of a name's occurrences in one file are tested for being its definition.
const MAX_TESTED: u8 = 12;

/// What a name still counts for, each time that a file with it has been picked.
const REPEAT: f64 = 0.55;

/// Extensions whose files call each other. Any other extension is a family of its own.
#[rustfmt::skip]
const FAMILIES: [&[&str]; 4] = [
    &["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx", "m", "mm"],
    &["astro", "cjs", "cts", "js", "jsx", "mjs", "mts", "svelte", "ts", "tsx", "vue"],
    &["groovy", "java", "kt", "scala"],
    &["py", "pyi", "pyx"],
];

/// Files that are not code, and still define or use its names.
const SCHEMAS_AND_CONFIGS: [&str; 13] = [
    "cfg", "gql", "graphql", "html", "ini", "json", "prisma", "proto", "surql", "thrift", "toml",
    "yaml", "yml",
];

/// Folders of other people's code.
const VENDORED: [&str; 6] = [
    "deps",
    "dist",
    "node_modules",
    "third_party",
    "vendor",
    "vendored",
];

/// One name in one file.
#[derive(Clone, Copy)]
struct Hit {
    /// Its index among the searched words.
    word: u32,
    seems_defined: bool,
}

/// Which files have which of the searched words.
pub(super) struct Hits {
    files: Arc<Vec<TreeFile>>,
    words: Vec<String>,
    found: Vec<(usize, Vec<Hit>)>,
}

/// An unchanged file that is to be read.
pub(super) struct Picked {
    pub index: usize,
    pub path: String,
    pub closeness: f64,
}

/// Searches for the `names` of all requests, and for the names by which the `changed` files are imported.
pub(super) async fn sweep(
    tree: &Tree<'_>,
    changed: &[Vec<Source<'_>>],
    names: &[Names],
) -> Result<Hits, Error> {
    let changed: Vec<&str> = changed
        .iter()
        .flatten()
        .map(|source| source.path.as_str())
        .collect();
    let modules = changed
        .iter()
        .map(|path| module_name(path))
        .filter(|name| !name.is_empty());
    let words: BTreeSet<&str> = names
        .iter()
        .flat_map(|names| names.0.keys())
        .map(String::as_str)
        .chain(modules)
        .collect();
    let words: Vec<String> = words.into_iter().map(str::to_owned).collect();
    let matcher = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::DFA))
        .build(&words);
    let (Ok(matcher), false) = (matcher, words.is_empty()) else {
        return Ok(Hits {
            files: Arc::default(),
            words,
            found: Vec::new(),
        });
    };

    let files = Arc::clone(tree.files().await?);
    let wanted = worth_searching(&files, &changed);
    tracing::debug!(
        files = wanted.len(),
        words = words.len(),
        "searching for context"
    );
    let scan = tree
        .scan(wanted, Accuracy::Quick, move |bytes| {
            hits_in(bytes, &matcher)
        })
        .await?;
    Ok(Hits {
        files,
        words,
        found: scan.found,
    })
}

/// The indices of the `files` that are code, schemas or configs, or of the same kind as a `changed` path.
fn worth_searching(files: &[TreeFile], changed: &[&str]) -> Vec<usize> {
    let changed_extensions: HashSet<&str> = changed.iter().map(|path| extension(path)).collect();
    let mut is_code_by_extension: HashMap<&str, bool> = HashMap::new();
    let mut wanted = Vec::new();
    for (index, TreeFile { path, .. }) in files.iter().enumerate() {
        let is_code = is_code_by_extension
            .entry(extension(path))
            .or_insert_with_key(|extension| {
                paths::is_source(path)
                    || family(path).is_some()
                    || changed_extensions.contains(extension)
                    || SCHEMAS_AND_CONFIGS.contains(extension)
            });
        if *is_code && !paths::is_lock_file(path) && !paths::is_minified(path) {
            wanted.push(index);
        }
    }
    wanted
}

fn hits_in(bytes: &[u8], matcher: &AhoCorasick) -> Option<Vec<Hit>> {
    if bytes.len() > MAX_PARSED_BYTES {
        return None;
    }
    let mut tested = vec![0u8; matcher.patterns_len()];
    let mut hits: Vec<Hit> = Vec::new();
    for found in matcher.find_iter(bytes) {
        let (before, after) = (&bytes[..found.start()], &bytes[found.end()..]);
        let word = found.pattern().as_usize();
        let is_whole_word = !before
            .last()
            .into_iter()
            .chain(after.first())
            .any(|byte| is_word_byte(*byte));
        if !is_whole_word || tested[word] == MAX_TESTED {
            continue;
        }
        if tested[word] == 0 {
            hits.push(Hit {
                word: word as u32,
                seems_defined: false,
            });
        }
        tested[word] += 1;
        if seems_defined(before, after) {
            tested[word] = MAX_TESTED;
            if let Some(hit) = hits.iter_mut().find(|hit| hit.word == word as u32) {
                hit.seems_defined = true;
            }
        }
    }
    (!hits.is_empty()).then_some(hits)
}

/// Whether the word between `before` and `after` seems to be defined on its line.
fn seems_defined(before: &[u8], after: &[u8]) -> bool {
    // A definition's name comes early in its line, after a space or a pointer's star.
    let may_precede = matches!(
        before.last(),
        None | Some(b' ' | b'\t' | b'\n' | b'*' | b':')
    );
    if !may_precede || matches!(after.first(), Some(b'.' | b',' | b')' | b';')) {
        return false;
    }
    let is_line_end = |byte: &u8| *byte == b'\n';
    let before = before[before.len().saturating_sub(80)..]
        .rsplit(is_line_end)
        .next()
        .unwrap_or_default();
    let after = after[..after.len().min(200)]
        .split(is_line_end)
        .next()
        .unwrap_or_default();
    match (std::str::from_utf8(before), std::str::from_utf8(after)) {
        (Ok(before), Ok(after)) => outline::seems_to_define(before, after).is_some(),
        _ => false,
    }
}

impl Hits {
    /// Makes a name count for less the more files use it, and its definition the more files define it.
    pub(super) fn weigh(&self, names: &mut Names) {
        let mut counts = vec![(0.0, 0.0); self.words.len()];
        for hit in self.found.iter().flat_map(|(_, hits)| hits) {
            let (using, defining) = &mut counts[hit.word as usize];
            *using += 1.0;
            *defining += f64::from(hit.seems_defined);
        }
        for (word, (using, defining)) in self.words.iter().zip(counts) {
            if let Some(interest) = names.0.get_mut(word) {
                interest.uses *= rarity(using);
                interest.uses_nearby *= rarity(using).powf(0.3);
                interest.definition *= rarity(defining * 2.0) * rarity(using).powf(0.3);
            }
        }
    }

    /// The unchanged files that together have the most of `names`.
    ///
    /// They are picked one by one. The names of a picked file count for less in the rest, so that the next pick
    /// brings something new.
    pub(super) fn best_files(
        &self,
        changed: &[Source],
        change: &Change,
        names: &Names,
    ) -> Vec<Picked> {
        let interest_in = |word: &String| names.0.get(word).copied().unwrap_or_default();
        let mut interests: Vec<Interest> = self.words.iter().map(interest_in).collect();
        let mut candidates = self.candidates(changed, change, &interests);
        let mut picked = Vec::new();
        while picked.len() < MAX_FILES {
            let worths = candidates
                .iter()
                .map(|candidate| candidate.worth(&interests));
            let Some((best, _)) = worths.enumerate().min_by(|a, b| b.1.total_cmp(&a.1)) else {
                break;
            };
            let best = candidates.remove(best);
            for hit in best.hits {
                let interest = &mut interests[hit.word as usize];
                interest.uses *= REPEAT.sqrt();
                if hit.seems_defined {
                    interest.definition *= REPEAT;
                }
            }
            picked.push(Picked {
                index: best.index,
                path: self.files[best.index].path.clone(),
                closeness: best.closeness,
            });
        }
        picked
    }

    /// The unchanged files that are worth the most, each taken alone.
    fn candidates(
        &self,
        changed: &[Source],
        change: &Change,
        interests: &[Interest],
    ) -> Vec<Candidate<'_>> {
        let neighbourhood = Neighbourhood::of(changed, &self.words);
        let changed_paths = change.files.iter().map(|file| &file.path);
        let changed_paths: HashSet<&String> = changed_paths.chain(&change.unasked).collect();
        let mut rated = Vec::new();
        for (index, hits) in &self.found {
            let path = &self.files[*index].path;
            if !changed_paths.contains(path) {
                let candidate = Candidate {
                    index: *index,
                    closeness: neighbourhood.closeness(path, hits),
                    hits,
                };
                rated.push((candidate.worth(interests), candidate));
            }
        }
        rated.retain(|(worth, _)| *worth > 0.0);
        rated.sort_by(|a, b| b.0.total_cmp(&a.0));
        rated.truncate(MAX_CANDIDATES);
        rated.into_iter().map(|(_, candidate)| candidate).collect()
    }
}

/// An unchanged file that has some of the searched words.
struct Candidate<'a> {
    index: usize,
    closeness: f64,
    hits: &'a [Hit],
}

impl Candidate<'_> {
    /// `interests` has one for each searched word.
    fn worth(&self, interests: &[Interest]) -> f64 {
        let squared_worth = |hit: &Hit| {
            let interest = interests[hit.word as usize];
            let of_definition = f64::from(hit.seems_defined) * interest.definition;
            (interest.uses + of_definition).powi(2)
        };
        // Squares let one telling name outweigh the many idle ones that any large file has.
        self.closeness * self.hits.iter().map(squared_worth).sum::<f64>().sqrt()
    }
}

/// What makes another file close to the changed ones.
struct Neighbourhood<'a> {
    /// The changed files' folders and all above them, each with how many levels above it is.
    folders: HashMap<&'a [u8], usize>,
    extensions: HashSet<&'a str>,
    families: HashSet<usize>,
    subjects: HashSet<&'a str>,
    /// The words on the changed files' lines of imports.
    imported: HashSet<&'a str>,
    /// The searched words that name a changed file.
    modules: HashSet<u32>,
}

impl<'a> Neighbourhood<'a> {
    fn of(changed: &'a [Source], searched: &[String]) -> Self {
        let changed_paths = || changed.iter().map(|source| source.path.as_str());
        let mut folders: HashMap<&[u8], usize> = HashMap::new();
        for path in changed_paths() {
            let depth = path.matches('/').count();
            for (level, folder) in paths::folders(path.as_bytes()).enumerate() {
                let known = folders.entry(folder).or_insert(usize::MAX);
                *known = (depth - level).min(*known);
            }
        }
        let imports = changed
            .iter()
            .flat_map(|source| source.lines.iter().take(200))
            .filter(|line| is_import(line));
        let position = |path| {
            searched
                .binary_search_by(|word| word.as_str().cmp(module_name(path)))
                .ok()
        };
        Self {
            folders,
            extensions: changed_paths().map(extension).collect(),
            families: changed_paths().filter_map(family).collect(),
            subjects: changed_paths().map(paths::subject).collect(),
            imported: imports.flat_map(|line| words(line)).collect(),
            modules: changed_paths()
                .filter_map(position)
                .map(|index| index as u32)
                .collect(),
        }
    }

    /// From 0 to 1: imported or near over far, and code in the same language over the rest.
    fn closeness(&self, path: &str, hits: &[Hit]) -> f64 {
        let depth = path.matches('/').count();
        let folders = paths::folders(path.as_bytes()).enumerate();
        let steps = folders
            .filter_map(|(level, folder)| Some(self.folders.get(folder)? + depth - level))
            .min();
        let by_folder = 0.3 + 0.5 / (1 + steps.unwrap_or(depth)) as f64;
        let is_imported = words(module_name(path)).all(|word| self.imported.contains(word));
        let imports_it = hits.iter().any(|hit| self.modules.contains(&hit.word));
        let is_its_test = self.subjects.contains(paths::subject(path));
        let by_import = if is_imported || is_its_test {
            0.3
        } else if imports_it {
            0.2
        } else {
            0.0
        };
        let is_same_language = self.extensions.contains(extension(path))
            || family(path).is_some_and(|family| self.families.contains(&family));
        let by_language = if is_same_language { 1.0 } else { 0.4 };
        let by_role = match path {
            _ if path.split('/').any(|folder| VENDORED.contains(&folder)) => 0.3,
            _ if paths::is_test(path) && is_its_test => 0.6,
            _ if paths::is_test(path) => 0.35,
            _ => 1.0,
        };
        (by_folder + by_import).min(0.9) * by_language * by_role
    }
}

pub(super) fn is_import(line: &str) -> bool {
    let line = line.trim_start();
    let starts = [
        "import ", "from ", "use ", "pub use ", "#include", "using ", "require", "} from ",
    ];
    starts.iter().any(|start| line.starts_with(start)) || line.contains(" require(")
}

/// The name by which a file is imported: its own, or its folder's where the language says so.
fn module_name(path: &str) -> &str {
    let mut parts = path.rsplit('/');
    let stem = parts
        .next()
        .unwrap_or(path)
        .split('.')
        .next()
        .unwrap_or_default();
    let is_folders = ["__init__", "index", "mod"].contains(&stem) || extension(path) == "go";
    parts.next().filter(|_| is_folders).unwrap_or(stem)
}

fn extension(path: &str) -> &str {
    let name = paths::name(path);
    name.rsplit_once('.')
        .map_or(name, |(_, extension)| extension)
}

fn family(path: &str) -> Option<usize> {
    let extension = extension(path);
    FAMILIES
        .iter()
        .position(|family| family.contains(&extension))
}
