//! Finds a query's terms in a text.

use aho_corasick::{AhoCorasick, Input, MatchKind};

use crate::words::{Fit, SearchTerm};

/// A query is searched by this many of its terms at most, so that a set of them fits in a `u64`.
pub(super) const MAX_TERMS: usize = 64;

/// The longest ending that may follow a stem, as in "deploy" and "deployments". A short stem takes less.
const MAX_ENDING_CHARS: usize = 5;

pub(super) struct Matcher {
    pub terms: Vec<SearchTerm>,
    /// Each string to look for, with the position of its term.
    needles: Vec<(String, usize)>,
    /// Finds the next place where any of them starts.
    automaton: AhoCorasick,
}

impl Matcher {
    pub(super) fn new(mut terms: Vec<SearchTerm>) -> Self {
        terms.truncate(MAX_TERMS);
        let mut needles = Vec::new();
        for (at, term) in terms.iter().enumerate() {
            for spelling in &term.spellings {
                needles.push((spelling.clone(), at));
                // Only ASCII is put in lower case in the text, since that keeps every offset.
                let first = spelling.ceil_char_boundary(1);
                let capitalised =
                    spelling[..first].to_uppercase().to_ascii_lowercase() + &spelling[first..];
                let upper = spelling.to_uppercase().to_ascii_lowercase();
                needles.extend([(capitalised, at), (upper, at)]);
                needles.dedup();
            }
        }
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(needles.iter().map(|(needle, _)| needle))
            .expect("a query is far below the automaton's limits");
        Self {
            terms,
            needles,
            automaton,
        }
    }

    /// Calls `found` with the term and the offset of each match in `text`, in order. `buffer` is scratch space.
    pub(super) fn find(
        &self,
        text: &str,
        buffer: &mut Vec<u8>,
        mut found: impl FnMut(usize, usize),
    ) {
        buffer.clear();
        buffer.extend(text.bytes().map(|byte| byte.to_ascii_lowercase()));
        let mut from = 0;
        while let Some(hit) = self.automaton.find(Input::new(&*buffer).range(from..)) {
            let start = hit.start();
            for (needle, term) in &self.needles {
                let is_there = needle.as_bytes()[0] == buffer[start]
                    && buffer[start..].starts_with(needle.as_bytes());
                if is_there && fits(self.terms[*term].fit, text, start, start + needle.len()) {
                    found(*term, start);
                }
            }
            from = start + 1;
        }
    }
}

fn fits(fit: Fit, text: &str, start: usize, end: usize) -> bool {
    let (before, found, after) = (&text[..start], &text[start..end], &text[end..]);
    // Chinese and Korean run into a Latin word without a space. In JSON, the `n` of `\n` is no letter.
    let is_letter = |c: char| c.is_alphanumeric() && c < '\u{2000}';
    let follows_letter =
        before.ends_with(is_letter) && !before.ends_with("\\n") && !before.ends_with("\\t");
    match fit {
        Fit::Inside => true,
        Fit::Whole if found.starts_with(|c: char| c.is_ascii_digit()) => {
            // "104" is in "CT104", and "10.0.0.1" is in neither "110.0.0.1" nor "10.0.0.1.5".
            let is_digit = |c: char| c.is_ascii_digit();
            let runs_in = before
                .strip_suffix('.')
                .unwrap_or(before)
                .ends_with(is_digit);
            let runs_on = after
                .strip_prefix('.')
                .unwrap_or(after)
                .starts_with(is_digit);
            !runs_in && (!runs_on || is_hash(found))
        }
        Fit::Whole => !follows_letter && (!after.starts_with(is_letter) || is_hash(found)),
        Fit::Start => {
            let starts_hump =
                found.starts_with(char::is_uppercase) && before.ends_with(char::is_lowercase);
            let ending = after
                .chars()
                .take_while(|&c| is_letter(c) && c.is_lowercase())
                .take(MAX_ENDING_CHARS + 1);
            let max_ending = MAX_ENDING_CHARS.min(found.len() - 1);
            (!follows_letter || starts_hump) && ending.count() <= max_ending
        }
    }
}

/// A hash is asked for by its start.
fn is_hash(text: &str) -> bool {
    text.len() >= 7
        && text.bytes().all(|byte| byte.is_ascii_hexdigit())
        && text.contains(char::is_alphabetic)
}
