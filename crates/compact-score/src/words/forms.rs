//! The forms under which a token is compared.

use rust_stemmers::{Algorithm, Stemmer};

use super::lexicon::{self, KnownWord};

/// Anything longer is encoded data.
const MAX_TOKEN_BYTES: usize = 400;

/// What sort of word it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// A name from code, a file, an address or a hash. It matches only itself.
    Identifier,
    Number,
    Plain,
    /// A word that any session is full of.
    Common,
    /// Two characters of a script without spaces.
    Pair,
    /// One such character.
    Glyph,
    /// A piece of a larger word. It lets "retry policy" be found in `RetryPolicy`, and is never looked for.
    Part,
}

impl Class {
    pub(crate) fn weight(self) -> f32 {
        match self {
            Self::Identifier => 1.6,
            Self::Number => 1.3,
            Self::Plain => 1.0,
            Self::Common | Self::Pair => 0.4,
            Self::Glyph => 0.2,
            Self::Part => 0.0,
        }
    }

    /// Whether it is written the same in every language.
    pub(crate) fn is_literal(self) -> bool {
        matches!(self, Self::Identifier | Self::Number)
    }
}

type OnForm<'a> = &'a mut dyn FnMut(&str, Class);

/// The forms of a word, name, path or address.
pub(super) fn of_token(token: &str, found: OnForm<'_>) {
    if token.len() > MAX_TOKEN_BYTES {
        return;
    }
    let token = token
        .strip_prefix("https://")
        .or_else(|| token.strip_prefix("http://"))
        .unwrap_or(token);
    // People name a file by the end of its path.
    let folders = token.matches('/').count().saturating_sub(1);
    for (depth, component) in token.split('/').enumerate() {
        let is_implied = depth < folders && !component.contains('.');
        for segment in component.split(':').flat_map(|segment| segment.split("..")) {
            let segment = segment.trim_matches(|c: char| !c.is_alphanumeric());
            of_segment(segment, &mut |form, class| {
                found(form, if is_implied { Class::Part } else { class });
            });
        }
    }
}

fn of_segment(segment: &str, found: OnForm<'_>) {
    let segment = segment.strip_suffix("'s").unwrap_or(segment);
    let lower = segment.to_lowercase();
    let has_digit = segment.contains(|c: char| c.is_ascii_digit());
    let is_numeric = |text: &str| text.bytes().all(|b| b.is_ascii_digit() || b == b'.');
    let number = lower
        .strip_prefix('v')
        .filter(|rest| rest.contains('.'))
        .unwrap_or(&lower);
    if has_digit && is_numeric(number) {
        let class = if number.contains('.') {
            Class::Identifier
        } else {
            Class::Number
        };
        return found(
            number,
            if number.len() == 1 {
                Class::Common
            } else {
                class
            },
        );
    }
    if has_digit && lower.len() >= 7 && lower.bytes().all(|b| b.is_ascii_hexdigit()) {
        // Hashes are quoted by a prefix.
        found(&lower[..lower.len().min(12)], Class::Identifier);
        return (7..lower.len().min(12)).for_each(|length| found(&lower[..length], Class::Part));
    }
    let is_abbreviation = matches!(lower.as_str(), "e.g" | "i.e");
    if is_name(segment) && !is_abbreviation {
        found(&lower, Class::Identifier);
        let parts = segment
            .split(['.', '_', '-'])
            .filter(|part| *part != segment && !is_numeric(part));
        parts.for_each(|part| found(&part.to_lowercase(), Class::Part));
        let words = segment.split(|c: char| !c.is_alphabetic()).flat_map(humps);
        words.for_each(|word| {
            of_word(&word.to_lowercase(), &mut |form, _| {
                found(form, Class::Part);
            });
        });
        // "CT104" is also container 104, and "30min" is 30 minutes.
        let digits = lower.trim_matches(|c: char| c.is_alphabetic() || c == '-');
        if digits.len() > 1 && is_numeric(digits) {
            found(digits, Class::Part);
        }
    } else if !is_abbreviation {
        lower.split('-').for_each(|word| of_word(word, found));
        // The same letters may be a name elsewhere: "github" for "GitHub".
        if lexicon::entry(&lower).is_none() {
            found(&lower.replace('-', ""), Class::Part);
        }
    }
}

/// Whether it is a number or a name from code, and not a word of prose.
pub(super) fn is_name(segment: &str) -> bool {
    let has_mark = segment.contains(|c: char| c.is_ascii_digit() || c == '.' || c == '_');
    has_mark || humps(segment).nth(1).is_some()
}

fn of_word(word: &str, found: OnForm<'_>) {
    if word.chars().nth(1).is_none() || word.contains('\'') || lexicon::is_stop_word(word) {
        return;
    }
    let stem = stem(word);
    match lexicon::entry(&stem) {
        Some(KnownWord {
            form,
            is_common: true,
        }) => found(form, Class::Common),
        Some(KnownWord { form, .. }) => found(form, Class::Plain),
        // A mistyped vowel in a long word should not hide it.
        None if stem.len() >= 6 && stem.is_ascii() => {
            found(
                &(stem[..1].to_owned() + &stem[1..].replace(['a', 'e', 'i', 'o', 'u'], "*")),
                Class::Plain,
            );
        }
        None => found(&stem, Class::Plain),
    }
}

pub(super) fn stem(word: &str) -> String {
    let is_cyrillic = word.starts_with(|c| matches!(c, 'а'..='я'));
    Stemmer::create(if is_cyrillic {
        Algorithm::Russian
    } else {
        Algorithm::English
    })
    .stem(word)
    .into_owned()
}

/// Splits `camelCase` before each capital that follows a small letter.
fn humps(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        let mut pairs = rest.chars().zip(rest.char_indices().skip(1));
        let end = pairs
            .find(|(a, (_, b))| a.is_lowercase() && b.is_uppercase())
            .map_or(rest.len(), |(_, (at, _))| at);
        let hump;
        (hump, rest) = rest.split_at(end);
        (!hump.is_empty()).then_some(hump)
    })
}
