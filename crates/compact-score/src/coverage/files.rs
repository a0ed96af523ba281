//! Finds a changed file in a text that may name it by any end of its path.

use foldhash::HashMap;

use super::passages::PassageIndex;
use crate::signal::{Fact, Kind};

const SEPARATORS: [char; 2] = ['/', '\\'];

/// For each name of a changed file, the path that has it, or `None` if several do.
pub(crate) struct FileNames<'a>(HashMap<&'a str, Option<&'a str>>);

impl<'a> FileNames<'a> {
    pub(crate) fn of(facts: impl Iterator<Item = &'a Fact>) -> Self {
        let mut names = HashMap::default();
        for path in facts
            .filter(|fact| fact.kind == Kind::File)
            .map(|fact| &*fact.text)
        {
            let only = names.entry(name(path)).or_insert(Some(path));
            *only = only.filter(|other| agree(other, path));
        }
        Self(names)
    }
}

/// The first passage that names the file.
pub(super) fn find(
    passages: &PassageIndex<'_>,
    file: &Fact,
    names: &FileNames<'_>,
) -> Option<usize> {
    let (path, name) = (&*file.text, name(&file.text));
    let is_unique = names.0.get(name).is_none_or(Option::is_some);
    let names_it = |&passage: &usize| {
        let passage = &passages.all[passage];
        passage.text.match_indices(name).any(|(at, _)| {
            let (before, after) = (&passage.text[..at], &passage.text[at + name.len()..]);
            let mention = &passage.text[before.trim_end_matches(is_in_path).len()..at + name.len()];
            let runs_on = after
                .trim_start_matches('.')
                .starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
            !runs_on && agree(mention, path) && (is_unique || mention != name || path == name)
        })
    };
    match file
        .words
        .iter()
        .map(|word| passages.postings(word.term))
        .min_by_key(|postings| postings.len())
    {
        Some(postings) => postings
            .iter()
            .map(|posting| posting.passage as usize)
            .find(names_it),
        None => (0..passages.all.len()).find(names_it),
    }
}

fn name(path: &str) -> &str {
    path.trim_end_matches(SEPARATORS)
        .rsplit(SEPARATORS)
        .next()
        .unwrap_or(path)
}

fn is_in_path(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-/\\".contains(c)
}

/// Whether one path is the end of the other, as far as their last three parts go.
fn agree(a: &str, b: &str) -> bool {
    let parts = |path| {
        str::rsplit(path, SEPARATORS)
            .take_while(|part| !part.trim_matches('.').is_empty())
            .take(3)
    };
    parts(a)
        .zip(parts(b))
        .all(|(a, b)| a == b || b.ends_with(&format!(" {a}")))
}
