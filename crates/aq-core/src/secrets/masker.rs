//! Remembers secret values, and replaces them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::assignments::Syntax;
use super::endings::Endings;
use super::{FingerprintKey, Fingerprints, Secret, find, find_in, judge, merge, secret_file};

/// How every mask starts.
const MASK_PREFIX: &str = "[masked:";

/// Shorter values occur by chance, so they are masked only where their label is.
pub(super) const MIN_VALUE_BYTES: usize = 6;

/// How much of the line before a value is remembered as its label.
const LABEL_BYTES: usize = 24;

/// Whether `text` holds a mask. Such text must never be written back to a user's file.
pub fn contains_mask(text: &str) -> bool {
    text.contains(MASK_PREFIX)
}

/// All that a run has learned of secrets. Every text for a model, a terminal or the state goes through one.
#[derive(Clone, Default)]
pub struct Masker {
    /// By the text to look for. A copy is made for each file that is shown, and most learn nothing new.
    known: Arc<BTreeMap<String, Known>>,
    fingerprints: Vec<(FingerprintKey, Fingerprints)>,
    /// Why some secrets could not be learned.
    gap: Option<String>,
    /// The index of `known`, made at the first search.
    endings: OnceLock<Arc<Endings>>,
}

#[derive(Clone, Copy)]
struct Known {
    kind: &'static str,
    reach: Reach,
    /// Whether it is a credential from a secret file, which no other file may gain.
    is_credential: bool,
}

/// Where a remembered value is masked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// Nothing else looks like it.
    Anywhere,
    /// It could be part of a name or a number, so not inside a longer one.
    WholeWord,
    /// It is an ordinary word, which may not be a secret at all. It is remembered with its label, of this length.
    AfterLabel(usize),
}

impl Masker {
    /// Remembers every credential in `text`.
    pub fn learn(&mut self, text: &str) {
        self.remember(text, &find(text));
    }

    /// As [`learn`](Self::learn), for the content of `path`. The name tells a config, in which
    /// `password: sunshine` is a password, from code, in which it is a variable.
    pub fn learn_file(&mut self, path: &str, text: &str) {
        self.remember(text, &find_in(text, Syntax::of(path)));
    }

    /// Remembers the values in a file that exists to hold credentials, such as `.env`.
    ///
    /// `published` is text that holds no secret, such as the `.env.example` from which the file was copied.
    /// If `is_live`, the values are real, and [`credentials_in`](Self::credentials_in) reports them.
    pub fn learn_secret_file(&mut self, text: &str, published: &str, is_live: bool) {
        for value in secret_file::values(text, published) {
            let is_credential = is_live && value.is_credential;
            self.insert(value.text, value.kind, is_credential);
        }
    }

    /// Remembers a value that is known to be secret, such as an API key from the environment.
    pub fn add(&mut self, value: &str, kind: &'static str) {
        self.insert(value, kind, false);
    }

    /// Also masks the values of which `fingerprints` were taken with `key`.
    pub fn recognise(&mut self, key: &FingerprintKey, fingerprints: &Fingerprints) {
        let entry = (key.clone(), fingerprints.clone());
        if !fingerprints.is_empty() && !self.fingerprints.contains(&entry) {
            self.fingerprints.push(entry);
        }
    }

    /// Notes that there are secrets which it could not learn, and why.
    pub fn note_gap(&mut self, reason: impl Into<String>) {
        self.gap.get_or_insert_with(|| reason.into());
    }

    /// Why it may leave secrets unmasked. While there is such a reason, nothing should go to a model.
    pub fn gap(&self) -> Option<&str> {
        self.gap.as_deref()
    }

    /// Learns all that `other` knows, and what it lacks.
    pub fn absorb(&mut self, other: &Self) {
        if let Some(reason) = other.gap() {
            self.note_gap(reason);
        }
        if self.known.is_empty() {
            self.known.clone_from(&other.known);
            self.endings.clone_from(&other.endings);
        } else if !Arc::ptr_eq(&self.known, &other.known) {
            for (text, known) in other.known.iter() {
                self.store(text.clone(), *known);
            }
        }
        for (key, fingerprints) in &other.fingerprints {
            self.recognise(key, fingerprints);
        }
    }

    /// Masks the remembered values and whatever else looks like a credential.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_with(text, find(text))
    }

    /// Learns from all `texts` and then masks each, with one search of each text for both.
    pub fn learn_and_mask<'a, const N: usize>(&mut self, texts: [&'a str; N]) -> [Cow<'a, str>; N] {
        let found = texts.map(|text| (text, find(text)));
        for (text, secrets) in &found {
            self.remember(text, secrets);
        }
        found.map(|(text, secrets)| self.mask_with(text, secrets))
    }

    /// Masks only the remembered values that nothing else looks like.
    ///
    /// This is for the last moment before finished output leaves, since it cannot damage JSON or aq's own words.
    pub fn mask_distinctive<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut secrets = self.remembered_in(text);
        secrets.retain(|secret| judge::is_distinctive(&text[secret.range.clone()]));
        replace(text, merge(secrets))
    }

    /// The credentials from secret files that `text` holds.
    pub fn credentials_in(&self, text: &str) -> Vec<Secret> {
        let mut secrets = self.remembered_in(text);
        secrets.retain(|secret| secret.certain);
        merge(secrets)
    }

    fn mask_with<'a>(&self, text: &'a str, mut secrets: Vec<Secret>) -> Cow<'a, str> {
        secrets.extend(self.remembered_in(text));
        replace(text, merge(secrets))
    }

    /// Remembers the `secrets` that were found in `text`.
    pub(super) fn remember(&mut self, text: &str, secrets: &[Secret]) {
        for Secret { range, kind, .. } in secrets {
            let value = &text[range.clone()];
            let before = crate::text::tail(&text[..range.start], LABEL_BYTES);
            let label = before.rsplit('\n').next().unwrap_or_default();
            let is_ordinary = value.len() < MIN_VALUE_BYTES || judge::is_ordinary_words(value);
            if !is_ordinary || label.trim().is_empty() {
                self.add(value, kind);
                continue;
            }
            let known = Known {
                kind,
                reach: Reach::AfterLabel(label.len()),
                is_credential: false,
            };
            self.store(format!("{label}{value}"), known);
        }
    }

    fn insert(&mut self, value: &str, kind: &'static str, is_credential: bool) {
        if value.len() < MIN_VALUE_BYTES || contains_mask(value) {
            return;
        }
        // Words are a poor secret, but several in a row are still not there by chance.
        let is_phrase = value.len() >= 16 && !is_credential;
        let reach = if is_phrase || judge::is_distinctive(value) {
            Reach::Anywhere
        } else {
            Reach::WholeWord
        };
        for spelling in spellings(value) {
            self.store(
                spelling,
                Known {
                    kind,
                    reach,
                    is_credential,
                },
            );
        }
    }

    fn store(&mut self, text: String, known: Known) {
        let adds_nothing = |stored: &Known| stored.is_credential || !known.is_credential;
        if !self.known.get(&text).is_some_and(adds_nothing) {
            Arc::make_mut(&mut self.known).insert(text, known);
            self.endings.take();
        }
    }

    /// The remembered values in `text`. One is `certain` if it is a credential from a secret file.
    fn remembered_in(&self, text: &str) -> Vec<Secret> {
        let mut secrets = Vec::new();
        for (key, fingerprints) in &self.fingerprints {
            let stands_out = |range: &Range<usize>| {
                judge::is_distinctive(&text[range.clone()]) || is_whole_word(text, range)
            };
            let ranges = fingerprints.find(key, text).into_iter().filter(stands_out);
            secrets.extend(ranges.map(|range| Secret {
                range,
                kind: "secret",
                certain: false,
            }));
        }
        if self.known.is_empty() {
            return secrets;
        }
        let endings = self
            .endings
            .get_or_init(|| Arc::new(Endings::of(self.known.keys())));
        for hit in endings.candidates(text) {
            let known = text.get(hit.clone()).and_then(|text| self.known.get(text));
            let Some(&Known {
                kind,
                reach,
                is_credential,
            }) = known
            else {
                continue;
            };
            let range = match reach {
                Reach::AfterLabel(length) => hit.start + length..hit.end,
                Reach::Anywhere | Reach::WholeWord => hit,
            };
            if reach == Reach::Anywhere || is_whole_word(text, &range) {
                // A password that is a word may also be a name in the code. In quotes, it was pasted.
                let is_pasted = reach == Reach::Anywhere || is_quoted(text, &range);
                secrets.push(Secret {
                    range,
                    kind,
                    certain: is_credential && is_pasted,
                });
            }
        }
        secrets
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Masker({} values)", self.known.len())
    }
}

/// A value as it is, as a string literal has it, and as a URL has it.
fn spellings(value: &str) -> [String; 3] {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    [
        value.to_owned(),
        value.replace('\\', r"\\").replace('"', "\\\""),
        utf8_percent_encode(value, RESERVED).to_string(),
    ]
}

fn is_whole_word(text: &str, range: &Range<usize>) -> bool {
    let is_word_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let before = &text[..range.start];
    // The `n` of an escaped line end, and the `p` of `mysql -pVALUE`, are no part of a word.
    let starts =
        !before.ends_with(is_word_part) || before.ends_with("\\n") || before.ends_with(" -p");
    starts && !text[range.end..].starts_with(is_word_part)
}

fn is_quoted(text: &str, range: &Range<usize>) -> bool {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let is_in_url = before.ends_with(':') && after.starts_with('@');
    is_in_url
        || ['"', '\'']
            .iter()
            .any(|quote| before.ends_with(*quote) && after.starts_with(*quote))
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
