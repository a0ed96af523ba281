//! Finds credentials in text, and masks them by value.
//!
//! ```
//! use aq_core::secrets::Masker;
//!
//! let mut masker = Masker::default();
//! masker.learn("db_password = \"tr0ub4dor&3\"");
//! assert_eq!(masker.mask("connect('tr0ub4dor&3')"), "connect('[masked:password]')");
//! ```

mod judge;
mod names;
mod patterns;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};

pub use names::{is_placeholder, names_credential};
use patterns::{PATTERNS, Pattern, Shape};

/// How every mask starts.
const MASK_PREFIX: &str = "[masked:";

/// Shorter values occur by chance, so they are masked only where their label is.
const MIN_VALUE_BYTES: usize = 6;

/// A credential in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    /// The bytes of the value. They never span lines: a private key is a secret per line.
    pub range: Range<usize>,
    /// What it is, such as `github-token`.
    pub kind: &'static str,
    /// Whether it is almost surely real, rather than only worth masking.
    pub certain: bool,
}

/// The credentials in `text`, in order and without overlaps.
pub fn find(text: &str) -> Vec<Secret> {
    static KEYWORDS: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
        let (words, rows): (Vec<&str>, Vec<usize>) = PATTERNS
            .iter()
            .enumerate()
            .flat_map(|(row, pattern)| pattern.keywords.iter().map(move |word| (*word, row)))
            .unzip();
        let automaton = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(words);
        (automaton.expect("the keywords are few and short"), rows)
    });
    let (keywords, rows) = &*KEYWORDS;
    let mut may_match = vec![false; PATTERNS.len()];
    for hit in keywords.find_overlapping_iter(text) {
        may_match[rows[hit.pattern()]] = true;
    }
    let candidates = PATTERNS
        .iter()
        .zip(may_match)
        .filter_map(|(pattern, may)| may.then_some(pattern));
    merge(
        candidates
            .flat_map(|pattern| matches(pattern, text))
            .collect(),
    )
}

/// Masks the credentials in one text, also where a value recurs without its label.
pub fn mask(text: &str) -> Cow<'_, str> {
    let mut masker = Masker::default();
    masker.learn(text);
    if masker.values.is_empty() {
        replace(text, find(text))
    } else {
        masker.mask(text)
    }
}

/// Whether `text` holds a mask. Such text must never be written back to a user's file.
pub fn contains_mask(text: &str) -> bool {
    text.contains(MASK_PREFIX)
}

/// Remembers secret values, so that they are masked in texts that do not label them.
#[derive(Clone, Default)]
pub struct Masker {
    values: BTreeMap<String, &'static str>,
    automaton: OnceLock<(AhoCorasick, Vec<&'static str>)>,
}

impl Masker {
    /// Remembers every credential in `text`.
    pub fn learn(&mut self, text: &str) {
        for secret in find(text) {
            self.add(&text[secret.range], secret.kind);
        }
    }

    /// Remembers a value that is known to be secret, such as an API key from the environment.
    pub fn add(&mut self, value: &str, kind: &'static str) {
        if value.len() >= MIN_VALUE_BYTES && !self.values.contains_key(value) {
            self.values.insert(value.to_owned(), kind);
            self.automaton.take();
        }
    }

    /// Masks the remembered values and whatever else looks like a credential.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut secrets = find(text);
        if !self.values.is_empty() {
            let (automaton, kinds) = self.automaton.get_or_init(|| {
                let built = AhoCorasick::builder()
                    .match_kind(MatchKind::LeftmostLongest)
                    .build(self.values.keys());
                (
                    built.expect("inputs are far below the automaton's 2 GiB limit"),
                    self.values.values().copied().collect(),
                )
            });
            secrets.extend(automaton.find_iter(text).map(|hit| Secret {
                range: hit.range(),
                kind: kinds[hit.pattern()],
                certain: false,
            }));
        }
        replace(text, merge(secrets))
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Masker({} values)", self.values.len())
    }
}

fn matches(pattern: &Pattern, text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    for captures in pattern.regex().captures_iter(text) {
        let found = captures
            .iter()
            .skip(1)
            .flatten()
            .next()
            .unwrap_or_else(|| captures.get_match());
        let (value, kind) = (found.as_str(), pattern.kind);
        let delimited = text[..found.start()].ends_with(['"', '\'', '`']) || kind == "url-password";
        match pattern.shape {
            Shape::Armoured => {
                secrets.extend(key_lines(text, found.range()).map(|range| Secret {
                    range,
                    kind,
                    certain: true,
                }));
            }
            _ if judge::is_placeholder(value)
                || judge::is_public(value, &text[..captures.get_match().start()]) => {}
            Shape::Issued => secrets.push(Secret {
                range: found.range(),
                kind,
                certain: true,
            }),
            Shape::Labelled if !judge::is_literal(value, kind, delimited) => {}
            Shape::Implied if !judge::is_unlike_a_name(value, kind) => {}
            Shape::Possible if !judge::is_surely_real(value) => {}
            Shape::Possible => secrets.push(Secret {
                range: found.range(),
                kind,
                certain: false,
            }),
            Shape::Labelled | Shape::Implied => {
                secrets.push(Secret {
                    range: found.range(),
                    kind,
                    certain: judge::is_surely_real(value),
                });
            }
        }
    }
    secrets
}

/// The runs of base64 in a key's body, whatever quotes, escapes or diff markers lie between them.
fn key_lines(text: &str, body: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    const FULL_LINE: usize = 32;
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=');
    let closed = body.end < text.len();
    let mut after_full_line = false;
    text[body]
        .split(move |c| !is_base64(c))
        .filter_map(move |run| {
            let start = run.as_ptr().addr() - text.as_ptr().addr();
            // In a string literal, the `n` of `\n` is no part of the key.
            let escape = usize::from(text[..start].ends_with('\\') && !run.is_empty());
            let length = run.len() - escape;
            if length < 4 {
                return None;
            }
            // Only a key's last line is short. Code that merely names the armour has no full line at all.
            let is_last_line = closed && after_full_line;
            after_full_line = length >= FULL_LINE && run.bytes().any(|b| !b.is_ascii_alphabetic());
            (after_full_line || is_last_line).then_some(start + escape..start + run.len())
        })
}

/// Joins overlapping secrets. The earlier row of the table, which is the more specific, names the kind.
fn merge(mut secrets: Vec<Secret>) -> Vec<Secret> {
    secrets.sort_by_key(|secret| secret.range.start);
    secrets.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            kept.certain |= next.certain;
        }
        overlaps
    });
    secrets
}

fn replace(text: &str, secrets: Vec<Secret>) -> Cow<'_, str> {
    if secrets.is_empty() {
        return text.into();
    }
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for Secret { range, kind, .. } in secrets {
        masked.extend([&text[done..range.start], MASK_PREFIX, kind, "]"]);
        done = range.end;
    }
    masked.push_str(&text[done..]);
    masked.into()
}

#[cfg(test)]
mod tests;
