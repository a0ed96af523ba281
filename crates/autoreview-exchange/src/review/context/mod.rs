//! Chooses the unchanged code that a reviewer is shown with a change.
//!
//! 1. [`names`] collects the names that the changed lines use and define.
//! 2. [`search`] looks for all of them in one sweep of the tree, and picks the files worth reading.
//! 3. [`outline`] finds the definitions in those files.
//! 4. [`select`] ranks the pieces of code around the names, and fills a budget.
//!
//! Nothing is indexed or kept between reviews. Whatever fails here only means less context.

pub(super) mod conventions;
#[cfg(feature = "grammars")]
mod grammar;
mod names;
mod outline;
mod search;
mod select;

use std::collections::{BTreeMap, BTreeSet};

use aq_core::finding::Side;
use aq_core::secrets::Masker;
use aq_core::text::one_line;

use super::prompt::listing;
use crate::change::tree::Tree;
use crate::change::{ChangeKind, FileChange, LineKind};
use crate::error::Error;
use names::Names;
use outline::Outline;

/// The context in one request, the project's instructions included: for a small change, and for a large one.
const MAX_CONTEXT_BYTES: usize = 25_000;
const MIN_CONTEXT_BYTES: usize = 12_000;

/// The most text that is parsed for one request, of changed files and again of others.
const MAX_PARSED_BYTES: usize = 1 << 20;

/// The most changed files of one request that get context: those with the most changed lines.
const MAX_CHANGED_FILES: usize = 40;

/// A longer changed file is data, and gets none.
const MAX_CHANGED_FILE_LINES: usize = 60_000;

/// A file that context is taken from.
struct Source<'a> {
    path: String,
    lines: Vec<String>,
    outline: Outline,
    /// How much the same name counts for here, from 0 to 1.
    closeness: f64,
    /// The change to it, if the request shows one.
    change: Option<&'a FileChange>,
    /// The indices of the lines that were added, or that follow removed ones.
    edited: Vec<usize>,
    /// For each line, whether the request has it already.
    is_shown: Vec<bool>,
    /// The indices of the lines that were chosen as context.
    chosen: BTreeSet<usize>,
}

/// The unchanged lines for one request.
#[derive(Debug, Default)]
pub(super) struct Context {
    /// The indices of the chosen lines, by path.
    pub lines: BTreeMap<String, BTreeSet<usize>>,
    /// Those of the files that the request does not show as changed, ready for the prompt.
    pub other_files: String,
}

/// The bytes of context for a change of `change_bytes`. A large change shows more of its surroundings by itself,
/// and a model reads a long request less closely.
pub(super) fn budget(change_bytes: usize) -> usize {
    MAX_CONTEXT_BYTES
        .saturating_sub(change_bytes / 4)
        .max(MIN_CONTEXT_BYTES)
}

/// The context for each of the `requests`, which are the changed files that it shows and its budget in bytes.
pub(super) async fn gather(
    tree: &Tree<'_>,
    requests: &[(Vec<&FileChange>, usize)],
    masker: &Masker,
) -> Result<Vec<Context>, Error> {
    let mut changed: Vec<Vec<Source>> = requests
        .iter()
        .map(|(files, _)| changed_sources(files))
        .collect();
    let mut names: Vec<Names> = changed.iter().map(|sources| Names::of(sources)).collect();
    let hits = search::sweep(tree, &changed, &names).await?;

    let mut contexts = Vec::new();
    for ((sources, names), (_, budget)) in changed.iter_mut().zip(&mut names).zip(requests) {
        hits.weigh(names);
        let picked = hits.best_files(sources, tree.change, names);
        let indices: Vec<usize> = picked.iter().map(|file| file.index).collect();
        let mut parser_budget = MAX_PARSED_BYTES;
        for (file, text) in picked.into_iter().zip(tree.read(&indices).await?) {
            let Some(text) = text.filter(|text| !crate::change::content::is_marked_generated(text))
            else {
                continue;
            };
            sources.push(Source::new(
                file.path,
                &text,
                file.closeness,
                &mut parser_budget,
            ));
        }
        select::fill(sources, names, *budget);
        sources.iter_mut().for_each(Source::close_blank_gaps);
        contexts.push(render(sources, masker));
    }
    Ok(contexts)
}

fn changed_sources<'a>(files: &[&'a FileChange]) -> Vec<Source<'a>> {
    let mut files: Vec<&FileChange> = files
        .iter()
        .copied()
        .filter(|file| {
            !file.staged
                && !crate::paths::is_document(&file.path)
                && file.lines.len() <= MAX_CHANGED_FILE_LINES
        })
        .collect();
    files.sort_by_key(|file| {
        (
            crate::paths::is_test(&file.path),
            std::cmp::Reverse(file.changed_lines().count()),
        )
    });
    let mut parser_budget = MAX_PARSED_BYTES;
    files
        .into_iter()
        .take(MAX_CHANGED_FILES)
        .map(|file| Source::changed(file, &mut parser_budget))
        .collect()
}

impl<'a> Source<'a> {
    /// A file past the `parser_budget` is outlined by its indentation, like one in a language with no grammar.
    fn new(path: String, text: &str, closeness: f64, parser_budget: &mut usize) -> Self {
        let lines: Vec<String> = text.lines().map(str::to_owned).collect();
        let parsed = parser_budget.checked_sub(text.len()).and_then(|left| {
            let outline = Outline::parsed(&path, text)?;
            *parser_budget = left;
            Some(outline)
        });
        Self {
            outline: parsed.unwrap_or_else(|| Outline::guessed(&lines)),
            is_shown: vec![false; lines.len()],
            path,
            lines,
            closeness,
            change: None,
            edited: Vec::new(),
            chosen: BTreeSet::new(),
        }
    }

    /// Shows a blank line between two shown ones, in place of the mark for a gap.
    fn close_blank_gaps(&mut self) {
        for (above, shown) in self.is_shown.windows(3).enumerate() {
            if shown == [true, false, true] && self.lines[above + 1].trim().is_empty() {
                self.chosen.insert(above + 1);
            }
        }
    }

    fn changed(file: &'a FileChange, parser_budget: &mut usize) -> Self {
        let text: String = file
            .version(Side::Current)
            .iter()
            .flat_map(|line| [&line.text, "\n"])
            .collect();
        let closeness = if crate::paths::is_test(&file.path) {
            names::IN_A_TEST
        } else {
            1.0
        };
        let mut source = Self::new(file.path.clone(), &text, closeness, parser_budget);
        source.change = Some(file);
        if file.kind == ChangeKind::Deleted || source.lines.is_empty() {
            return source;
        }
        let last = source.lines.len() - 1;
        let mut index = 0;
        for (line, is_shown) in file.lines.iter().zip(listing::shown(&file.lines)) {
            if line.kind != LineKind::Context {
                source.edited.push(index.min(last));
            }
            if line.kind != LineKind::Removed {
                source.is_shown[index.min(last)] = is_shown;
                index += 1;
            }
        }
        source.edited.dedup();
        source
    }
}

fn render(sources: &[Source], masker: &Masker) -> Context {
    let chosen = sources.iter().filter(|source| !source.chosen.is_empty());
    let others = chosen.clone().filter(|source| source.change.is_none());
    // A value that one file labels as a secret may stand bare in the next, so all are learned first.
    let mut masker = masker.clone();
    for source in others.clone() {
        masker.learn_file(&source.path, &source.lines.join("\n"));
    }
    let mut other_files = String::new();
    for source in others {
        other_files += &format!("=== {}\n", one_line(&masker.mask(&source.path)));
        let mut next = 0;
        for &index in &source.chosen {
            other_files += if index > next { "  ...\n" } else { "" };
            other_files += &listing::unchanged_row(index, &source.lines[index], &masker);
            next = index + 1;
        }
        other_files += if next < source.lines.len() {
            "  ...\n"
        } else {
            ""
        };
    }
    Context {
        lines: chosen
            .map(|source| (source.path.clone(), source.chosen.clone()))
            .collect(),
        other_files,
    }
}
