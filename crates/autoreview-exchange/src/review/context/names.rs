//! The names that tie a change to the rest of the code.

use std::collections::{BTreeMap, BTreeSet};

use super::Source;
use super::outline::{self, Kind};
use crate::change::LineKind;
use crate::paths;

/// The most names that one request searches for.
const MAX_NAMES: usize = 150;

/// How many lines on each side of a changed one lend their names, within its function.
const NEARBY_LINES: usize = 25;

/// Keywords and built-in names of the usual languages. They are everywhere, and lead nowhere.
#[rustfmt::skip]
const COMMON_WORDS: &[&str] = &[
    "Err", "False", "NULL", "None", "Option", "Result", "Self", "Some", "String", "True", "Vec", "and", "any", "are",
    "assert", "async", "await", "bool", "boolean", "break", "case", "catch", "char", "class", "const", "continue",
    "crate", "def", "default", "defer", "define", "dict", "elif", "else", "end", "endif", "enum", "err", "except",
    "export", "extends", "false", "final", "finally", "float", "for", "from", "func", "function", "impl", "import",
    "include", "int", "interface", "len", "let", "long", "match", "mut", "nil", "not", "null", "number", "package",
    "private", "protected", "pub", "public", "raise", "range", "require", "return", "self", "sizeof", "static", "str",
    "string", "struct", "super", "switch", "that", "the", "this", "throw", "true", "try", "type", "typeof",
    "undefined", "unsigned", "use", "usize", "var", "void", "when", "while", "with", "yield",
];

/// How much a name matters, each from 0 to about 1.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Interest {
    /// How much the reviewer needs to see where it is defined.
    pub definition: f64,
    /// How much the reviewer needs to see where else it is used.
    pub uses: f64,
    /// The same for the changed files, where even a name that is common elsewhere mostly means the same thing.
    pub uses_nearby: f64,
}

const fn interest(definition: f64, uses: f64) -> Interest {
    Interest {
        definition,
        uses,
        uses_nearby: uses,
    }
}

impl Interest {
    fn times(self, factor: f64) -> Self {
        interest(self.definition * factor, self.uses * factor)
    }
}

/// 1 for a name in a few places, and towards 0 for one in thousands.
pub(super) fn rarity(places: f64) -> f64 {
    (4.0 / places.max(4.0)).powf(0.6)
}

/// Only the added lines of an edit have it, or only the removed ones: the change is about this name.
const ADDED_OR_REMOVED: Interest = interest(1.4, 0.6);
const ON_A_CHANGED_LINE: Interest = interest(1.0, 0.4);
const NEARBY: Interest = interest(0.4, 0.12);
/// A field is state that other functions read and write too.
const FIELD_NEARBY: Interest = interest(0.4, 0.3);
const IN_A_COMMENT: Interest = interest(0.2, 0.1);
/// Its other definitions are implementations of the same interface, and its uses are the callers.
const CHANGED_FUNCTION: Interest = interest(0.8, 1.0);
/// What it declared is new or gone, so every user is affected.
const CHANGED_DECLARATION: Interest = interest(0.8, 1.3);
const AROUND_THE_CHANGE: Interest = interest(0.5, 0.2);

/// How much a changed test counts, beside changed code.
pub(super) const IN_A_TEST: f64 = 0.35;

#[derive(Debug, Default)]
pub(super) struct Names(pub BTreeMap<String, Interest>);

impl Names {
    /// The names of the changes to `sources`.
    pub(super) fn of(sources: &[Source]) -> Self {
        let mut names = Self::default();
        for source in sources {
            let mut own = Self::default();
            own.add_changed_lines(source);
            own.add_surroundings(source);
            let factor = if paths::is_test(&source.path) {
                IN_A_TEST
            } else {
                1.0
            };
            for (name, it) in own.0 {
                names.add(&name, it.times(factor));
            }
        }
        // Before the search, length is the best guess at which names are rare.
        let mut ranked: Vec<_> = names.0.into_iter().collect();
        let rank = |(name, it): &(String, Interest)| {
            (it.definition + it.uses) * (name.len().min(12) as f64).sqrt()
        };
        ranked.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        Self(ranked.into_iter().take(MAX_NAMES).collect())
    }

    fn add_changed_lines(&mut self, source: &Source) {
        let Some(file) = source.change else { return };
        for edit in file.lines.split(|line| line.kind == LineKind::Context) {
            let words_of = |kind| -> BTreeSet<&str> {
                let code = edit
                    .iter()
                    .filter(|line| line.kind == kind && !outline::is_comment(&line.text));
                code.flat_map(|line| words(start_of(&line.text)))
                    .filter(|word| is_telling(word))
                    .collect()
            };
            let (added, removed) = (words_of(LineKind::Added), words_of(LineKind::Removed));
            // The fewer names an edit changes, the more it is about each of them.
            let focus = 1.0 + 1.0 / added.symmetric_difference(&removed).count().max(1) as f64;
            for name in added.symmetric_difference(&removed) {
                self.add(name, ADDED_OR_REMOVED.times(focus));
            }
            for name in added.intersection(&removed) {
                self.add(name, ON_A_CHANGED_LINE);
            }
        }
        for line in file
            .changed_lines()
            .filter(|line| outline::is_comment(&line.text))
        {
            let names = words(start_of(&line.text)).filter(|word| looks_like_code(word));
            self.add_all(names, IN_A_COMMENT);
        }
        let removed: Vec<String> = file
            .lines_of(LineKind::Removed)
            .map(|line| line.text.clone())
            .collect();
        for gone in outline::Outline::guessed(&removed).definitions {
            self.add(&gone.name, CHANGED_DECLARATION);
        }
    }

    fn add_surroundings(&mut self, source: &Source) {
        let mut nearby = BTreeSet::new();
        for &line in &source.edited {
            let mut around = source.outline.all_around(line);
            let Some(innermost) = around.next() else {
                continue;
            };
            if innermost.kind == Kind::Type && line != innermost.name_line {
                // A line of a type declares a field or a variant.
                let text = &source.lines[line];
                if !outline::is_comment(text) {
                    let field = words(start_of(text)).find(|word| is_telling(word));
                    self.add_all(field, CHANGED_FUNCTION);
                }
                self.add(&innermost.name, ON_A_CHANGED_LINE);
            } else {
                self.add(&innermost.name, CHANGED_FUNCTION);
                let first = line.saturating_sub(NEARBY_LINES).max(innermost.lines.start);
                nearby.extend(first..innermost.lines.end.min(line + NEARBY_LINES));
            }
            for outer in around {
                let interest = match outer.kind {
                    Kind::Function => ON_A_CHANGED_LINE,
                    _ => AROUND_THE_CHANGE,
                };
                self.add(&outer.name, interest);
            }
        }
        let code = nearby
            .into_iter()
            .map(|line| &source.lines[line])
            .filter(|line| !outline::is_comment(line));
        for line in code.map(|line| start_of(line)) {
            self.add_all(words(line), NEARBY);
            self.add_all(own_fields(line), FIELD_NEARBY);
        }
    }

    fn add_all<'a>(&mut self, names: impl IntoIterator<Item = &'a str>, new: Interest) {
        for name in names {
            self.add(name, new);
        }
    }

    fn add(&mut self, name: &str, new: Interest) {
        if is_telling(name) {
            let known = self.0.entry(name.to_owned()).or_default();
            *known = interest(
                known.definition.max(new.definition),
                known.uses.max(new.uses),
            );
        }
    }
}

/// The names in `line` that follow `self.` and its like.
fn own_fields(line: &str) -> impl Iterator<Item = &str> {
    let after_owner = ["self.", "this.", "this->", "this.#"]
        .into_iter()
        .flat_map(|owner| line.split(owner).skip(1));
    after_owner.filter_map(|rest| words(rest).next())
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The identifiers in `text`.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_ascii() && !is_word_byte(c as u8));
    words.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

/// As much of a line as is looked at. The rest of a very long one is data.
pub(super) fn start_of(line: &str) -> &str {
    &line[..line.floor_char_boundary(400)]
}

pub(super) fn is_telling(name: &str) -> bool {
    (3..=80).contains(&name.len()) && COMMON_WORDS.binary_search(&name).is_err()
}

/// Whether `word` is in `snake_case` or `camelCase`, and so no word of a sentence.
pub(super) fn looks_like_code(word: &str) -> bool {
    word.contains('_') || word.chars().skip(1).any(char::is_uppercase)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_common_words_are_sorted_for_their_binary_search() {
        assert!(super::COMMON_WORDS.is_sorted());
    }
}
