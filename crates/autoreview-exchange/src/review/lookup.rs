//! Makes the reads and searches that a model asks for.

use std::fmt::Write as _;

use aq_core::lookup::{Lookup, LookupKind, LookupSource, MAX_MATCHES, MAX_READ_LINES};
use aq_core::model::BoxFuture;
use aq_core::secrets::Masker;
use aq_core::text::{clip, one_line};
use globset::Glob;
use regex::bytes::{Regex, RegexBuilder};
use tracing::Instrument;

use super::prompt::listing;
use crate::change::tree::{Accuracy, Tree};
use crate::paths;

/// Limits on a pattern. Matching takes time in proportion to the text and to the compiled pattern's size.
const MAX_PATTERN_BYTES: usize = 1000;
const MAX_COMPILED_BYTES: usize = 64 << 10;

/// The most files whose matches are looked at, and how many of them are read at once.
const MAX_MATCHING_FILES: usize = 120;
const FILES_AT_ONCE: usize = 40;

/// A search gives up after this long, and says so.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

/// The same words serve for a file that is missing and one that is withheld, so that they give nothing away.
const NO_SUCH_FILE: &str = "there is no such file that you may read";

/// Answers look-ups from the frozen files, masked.
pub(crate) struct Lookups<'a> {
    pub tree: &'a Tree<'a>,
    pub masker: &'a Masker,
}

/// What went wrong with a look-up, for the model to read.
type Complaint = String;

impl LookupSource for Lookups<'_> {
    fn look_up<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, String> {
        let result = async move {
            let result = match lookup.kind {
                LookupKind::Read => self.read(lookup).await,
                LookupKind::Search => self.search(lookup).await,
            };
            result.unwrap_or_else(|complaint| format!("error: {}", self.masker.mask(&complaint)))
        };
        Box::pin(result.instrument(tracing::debug_span!("lookup", kind = ?lookup.kind)))
    }
}

impl Lookups<'_> {
    async fn read(&self, lookup: &Lookup) -> Result<String, Complaint> {
        let path = tidy_path(lookup).ok_or("a read needs a path")?;
        let files = self.tree.files().await.map_err(unavailable)?;
        let index = files
            .iter()
            .position(|file| file.path == path)
            .ok_or(NO_SUCH_FILE)?;
        let text = self
            .tree
            .read(&[index])
            .await
            .map_err(unavailable)?
            .pop()
            .flatten()
            .ok_or(NO_SUCH_FILE)?;
        let total = text.lines().count();
        let first = lookup.first_line.map_or(1, |line| line.max(1) as usize);
        let asked_last = lookup.last_line.map_or(total, |line| line as usize);
        if first > asked_last.min(total) {
            return Err(format!("there are no such lines; the file has {total}"));
        }
        let last = asked_last.min(total).min(first + MAX_READ_LINES - 1);
        let masker = self.masker_for(path, &text);
        let lines = text.lines().enumerate().take(last).skip(first - 1);
        let mut result: String = lines
            .map(|(index, line)| listing::unchanged_row(index, line, &masker))
            .collect();
        if last < total {
            let _ = write!(result, "(there is more: the file has {total} lines)");
        }
        Ok(result)
    }

    async fn search(&self, lookup: &Lookup) -> Result<String, Complaint> {
        let regex = compile(lookup.pattern.as_deref().unwrap_or_default())?;
        let (matching, is_partial) = self.matching_files(&regex, tidy_path(lookup)).await?;
        let files = self.tree.files().await.map_err(unavailable)?;
        let mut matches = Vec::new();
        for indices in matching[..matching.len().min(MAX_MATCHING_FILES)].chunks(FILES_AT_ONCE) {
            if matches.len() > MAX_MATCHES {
                break;
            }
            let texts = self.tree.read(indices).await.map_err(unavailable)?;
            for (index, text) in indices.iter().zip(texts) {
                let wanted = (MAX_MATCHES + 1).saturating_sub(matches.len());
                matches.extend(self.matches_in(
                    &files[*index].path,
                    &text.unwrap_or_default(),
                    &regex,
                    wanted,
                ));
            }
        }
        let ending = if matches.len() > MAX_MATCHES || matching.len() > MAX_MATCHING_FILES {
            "(there are more; narrow the pattern or the path)"
        } else if is_partial {
            "(not every file could be searched; narrow the path)"
        } else if matches.is_empty() {
            "(no match in the files that you may read)"
        } else {
            ""
        };
        matches.truncate(MAX_MATCHES);
        Ok(matches.concat() + ending)
    }

    /// The files that seem to match, code before tests and documents, and whether some were not searched.
    async fn matching_files(
        &self,
        regex: &Regex,
        within: Option<&str>,
    ) -> Result<(Vec<usize>, bool), Complaint> {
        let files = self.tree.files().await.map_err(unavailable)?;
        let mut wanted: Vec<usize> = (0..files.len()).collect();
        if let Some(within) = within {
            let is_within = selector(within)?;
            wanted.retain(|index| is_within(&files[*index].path));
            if wanted.is_empty() {
                return Err("no file that you may read has such a path".into());
            }
        } else {
            wanted.retain(|index| {
                !paths::is_lock_file(&files[*index].path)
                    && !paths::is_minified(&files[*index].path)
            });
        }
        let (regex, deadline) = (regex.clone(), std::time::Instant::now() + PATIENCE);
        let is_late = move || std::time::Instant::now() > deadline;
        let search = move |bytes: &[u8]| (!is_late() && regex.is_match(bytes)).then_some(());
        let scan = self
            .tree
            .scan(wanted, Accuracy::Exact, search)
            .await
            .map_err(unavailable)?;
        let mut matching: Vec<usize> = scan.found.into_iter().map(|(index, ())| index).collect();
        matching.sort_by_key(|index| {
            let path = &files[*index].path;
            (!paths::is_source(path), paths::is_test(path))
        });
        Ok((matching, scan.is_partial || is_late()))
    }

    /// A line counts only if it still matches once it is masked. Otherwise patterns could spell out a secret.
    fn matches_in(&self, path: &str, text: &str, regex: &Regex, wanted: usize) -> Vec<String> {
        let masker = std::cell::LazyCell::new(|| self.masker_for(path, text));
        let row = |(index, line): (usize, &str)| {
            let shown = listing::as_shown(line, &masker);
            let name = one_line(&masker.mask(path)).into_owned();
            regex.is_match(shown.as_bytes()).then(|| {
                format!(
                    "{name}:{}: {}\n",
                    index + 1,
                    clip(shown.trim(), listing::MAX_UNCHANGED_CHARS)
                )
            })
        };
        let lines = text
            .lines()
            .enumerate()
            .filter(|(_, line)| regex.is_match(line.as_bytes()));
        lines.filter_map(row).take(wanted).collect()
    }

    fn masker_for(&self, path: &str, text: &str) -> Masker {
        let mut masker = self.masker.clone();
        masker.learn_file(path, text);
        masker
    }
}

fn tidy_path(lookup: &Lookup) -> Option<&str> {
    let path = lookup.path.as_deref()?.trim();
    Some(path.strip_prefix("./").unwrap_or(path)).filter(|path| !matches!(*path, "" | "."))
}

/// Selects a file, all in a folder, or what a glob matches.
fn selector(written: &str) -> Result<impl Fn(&str) -> bool, Complaint> {
    let glob = Some(written)
        .filter(|glob| glob.len() <= 200)
        .and_then(|glob| Glob::new(glob).ok());
    let glob = glob
        .ok_or("the path is not a valid glob")?
        .compile_matcher();
    Ok(move |path: &str| {
        std::path::Path::new(path).starts_with(written)
            || glob.is_match(path)
            || glob.is_match(paths::name(path))
    })
}

fn compile(pattern: &str) -> Result<Regex, Complaint> {
    if pattern.is_empty() || pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!(
            "a search needs a pattern of 1 to {MAX_PATTERN_BYTES} bytes"
        ));
    }
    // Unicode classes are what makes a pattern large, so they are used only where the pattern needs them.
    let build = |unicode| {
        RegexBuilder::new(pattern)
            .unicode(unicode)
            .multi_line(true)
            .crlf(true)
            .size_limit(MAX_COMPILED_BYTES)
            .build()
    };
    build(false)
        .or_else(|_| build(true))
        .map_err(|error| match error {
            regex::Error::Syntax(why) => format!(
                "the pattern is not valid: {}",
                why.lines()
                    .last()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
            ),
            _ => "the pattern is too complex".to_owned(),
        })
}

/// Git's own words could name paths outside the tree, and the model can do nothing about them.
fn unavailable(error: crate::error::Error) -> Complaint {
    tracing::debug!(%error, "a look-up failed");
    "the repository could not be read".into()
}
