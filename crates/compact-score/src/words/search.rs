//! Turns a query into the strings to look for, so that a long text need not be cut into words.

use unicode_normalization::UnicodeNormalization;

use super::forms::{Class, is_name, stem};
use super::language::is_unspaced;
use super::{lexicon, unspaced};

/// A shorter stem would be the start of too many other words.
const MIN_STEM_CHARS: usize = 4;

/// Where in a word a string must stand to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fit {
    /// It is the whole of a name, a number or an address.
    Whole,
    /// It starts a word, and at most an ending follows.
    Start,
    /// Anywhere, in a script that has no spaces.
    Inside,
}

/// One thing that a query asks for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SearchTerm {
    /// Any of these will do. They are in lower case.
    pub spellings: Vec<String>,
    pub fit: Fit,
    pub weight: f32,
}

/// The terms of `query`. Words of grammar are terms only if it has no others.
pub(crate) fn search_terms(query: &str) -> Vec<SearchTerm> {
    let query: String = query
        .nfkc()
        .map(|c| if c == '’' { '\'' } else { c })
        .collect();
    let mut terms = Vec::new();
    for run in query
        .split(|c| !is_unspaced(c))
        .filter(|run| !run.is_empty())
    {
        add_unspaced(run, &mut terms);
    }
    let in_token = |c: char| c.is_alphanumeric() && !is_unspaced(c) || "._-/:'@".contains(c);
    let tokens = query
        .split(|c| !in_token(c))
        .map(|token| token.trim_matches(|c: char| !c.is_alphanumeric()))
        .map(|token| token.strip_suffix("'s").unwrap_or(token))
        .filter(|token| !token.is_empty());
    for token in tokens.clone() {
        add_token(token, &mut terms);
    }
    if terms.is_empty() {
        tokens.for_each(|token| add(&mut terms, vec![token.to_lowercase()], Fit::Whole, 1.0));
    }
    terms
}

fn add_unspaced(run: &str, terms: &mut Vec<SearchTerm>) {
    let mut forms = Vec::new();
    unspaced::forms(run, |form, class| forms.push((form.to_owned(), class)));
    let has_pairs = forms.iter().any(|(_, class)| *class == Class::Pair);
    if forms.is_empty() && run.chars().count() > 2 && run.starts_with(|c| matches!(c, 'ぁ'..='ゟ'))
    {
        add(terms, vec![run.to_owned()], Fit::Inside, 0.5);
    }
    for (form, class) in forms {
        if class == Class::Pair || !has_pairs {
            add(terms, vec![form], Fit::Inside, 0.7);
        }
    }
}

fn add_token(token: &str, terms: &mut Vec<SearchTerm>) {
    let segments: Vec<&str> = token
        .split(['/', ':', '@'])
        .filter(|segment| !segment.is_empty())
        .collect();
    if segments.len() > 1 {
        add(terms, vec![token.to_lowercase()], Fit::Whole, 1.0);
    }
    for segment in segments {
        if is_name(segment) {
            add(terms, vec![segment.to_lowercase()], Fit::Whole, 1.5);
        } else {
            segment
                .split('-')
                .for_each(|word| add_word(&word.to_lowercase(), terms));
        }
    }
}

fn add_word(word: &str, terms: &mut Vec<SearchTerm>) {
    if word.chars().nth(1).is_none() || word.contains('\'') || lexicon::is_stop_word(word) {
        return;
    }
    let known = lexicon::entry(&stem(word));
    let synonyms = known
        .filter(|known| !known.is_common)
        .map_or("", |known| known.form);
    let mut spellings = vec![shared_start(word)];
    spellings.extend(synonyms.split_terminator('=').map(shared_start));
    spellings.sort();
    spellings.dedup();
    let weight = if known.is_some_and(|known| known.is_common) {
        0.6
    } else {
        1.0
    };
    add(terms, spellings, Fit::Start, weight);
}

/// The start that a word shares with its other forms: "rotat" for "rotating", and "retr" for "retry" and "retries".
fn shared_start(word: &str) -> String {
    let stem = stem(word);
    let shared: String = word
        .chars()
        .zip(stem.chars())
        .take_while(|(a, b)| a == b)
        .map(|(c, _)| c)
        .collect();
    let start = shared
        .strip_suffix(['e', 'i'])
        .filter(|start| start.chars().count() >= MIN_STEM_CHARS)
        .unwrap_or(&shared);
    if start.chars().count() >= MIN_STEM_CHARS - 1 {
        start
    } else {
        word
    }
    .to_owned()
}

fn add(terms: &mut Vec<SearchTerm>, spellings: Vec<String>, fit: Fit, weight: f32) {
    if terms.iter().all(|term| term.spellings != spellings) {
        terms.push(SearchTerm {
            spellings,
            fit,
            weight,
        });
    }
}
