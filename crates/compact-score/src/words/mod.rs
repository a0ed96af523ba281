//! Turns text into terms, so that two wordings of one thing can be compared.

mod cues;
mod forms;
mod language;
mod lexicon;
mod mood;
mod outline;
mod phrases;
mod search;
mod unspaced;

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

pub(crate) use cues::{Cues, may_report_fault};
pub(crate) use forms::Class;
pub(crate) use language::{Language, Languages};
pub(crate) use mood::{Mood, points_back};
pub(crate) use outline::{
    Line, Shape, clauses, lines, main_part, options, pieces, plain, sentences, tidy,
};
pub(crate) use phrases::Cue;
pub(crate) use search::{Fit, SearchTerm, search_terms};

use language::is_unspaced;

/// A word or identifier, reduced to what its inflections and synonyms share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(u32);

impl Term {
    /// One of 128 bits, for a rough set of terms.
    pub(crate) fn bit(self) -> u128 {
        1 << (self.0 % 128)
    }
}

/// A term as it occurs in a text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Word {
    pub term: Term,
    pub class: Class,
}

/// The terms of one session, and how often its facts use each.
#[derive(Default)]
pub(crate) struct Vocabulary {
    terms: HashMap<Box<str>, Term>,
    /// The words of each token that has been seen, as a range of `words`. Stemming is slow, and tokens recur.
    tokens: HashMap<Box<str>, Range<usize>>,
    words: Vec<Word>,
    uses: Vec<u32>,
    facts: u32,
}

impl Vocabulary {
    /// Calls `found` with each word of `text`, [parts](Class::Part) included.
    pub(crate) fn scan(&mut self, text: &str, mut found: impl FnMut(Word)) {
        let text = fold(text);
        let mut rest = &*text;
        while let Some(start) = rest.find(char::is_alphanumeric) {
            rest = &rest[start..];
            let end = if rest.starts_with(is_unspaced) {
                let run = &rest[..rest.find(|c| !is_unspaced(c)).unwrap_or(rest.len())];
                unspaced::forms(run, |form, class| {
                    found(Word {
                        term: self.term(form),
                        class,
                    });
                });
                run.len()
            } else {
                let in_token = |c: char| {
                    matches!(c, '.' | '_' | '-' | '/' | ':' | '\'')
                        || c.is_alphanumeric() && !is_unspaced(c)
                };
                let token = &rest[..rest.find(|c| !in_token(c)).unwrap_or(rest.len())];
                let words = self.words_of(token.trim_end_matches(|c: char| !c.is_alphanumeric()));
                self.words[words].iter().copied().for_each(&mut found);
                token.len()
            };
            rest = &rest[end..];
        }
    }

    /// The distinct words that `text` states, in order.
    pub(crate) fn words(&mut self, text: &str) -> Vec<Word> {
        let mut words: Vec<Word> = Vec::new();
        self.scan(text, |word| {
            if word.class != Class::Part && words.len() < MAX_WORDS && !has(&words, word.term) {
                words.push(word);
            }
        });
        words
    }

    /// Notes that one more fact uses these words.
    pub(crate) fn count(&mut self, words: &[Word]) {
        self.facts += 1;
        for word in words {
            self.uses[word.term.0 as usize] += 1;
        }
    }

    /// How much finding `word` proves: more if it is specific, and less the more of the session's facts use it.
    pub(crate) fn weight(&self, word: Word) -> f32 {
        let share =
            self.uses[word.term.0 as usize].saturating_sub(1) as f32 / (self.facts + 40) as f32;
        word.class.weight() * (0.35 + 0.65 / (1.0 + 25.0 * share))
    }

    fn words_of(&mut self, token: &str) -> Range<usize> {
        if let Some(words) = self.tokens.get(token) {
            return words.clone();
        }
        let start = self.words.len();
        forms::of_token(token, &mut |form, class| {
            let term = self.term(form);
            self.words.push(Word { term, class });
        });
        self.tokens.insert(token.into(), start..self.words.len());
        start..self.words.len()
    }

    fn term(&mut self, form: &str) -> Term {
        if let Some(&term) = self.terms.get(form) {
            return term;
        }
        let term = Term(self.uses.len() as u32);
        self.uses.push(0);
        self.terms.insert(form.into(), term);
        term
    }
}

/// `text` with one spelling for characters that look alike, such as full-width digits and curled apostrophes.
fn fold(text: &str) -> Cow<'_, str> {
    let is_plain = |c: char| {
        c.is_ascii() || is_unspaced(c) || matches!(c, '，' | '。' | '—' | '→' | '：' | '、')
    };
    if text.is_ascii() || text.chars().all(is_plain) {
        return text.into();
    }
    // Most text is in the normal form already, and to check that is much quicker than to normalise.
    let normal: Cow<'_, str> = match is_nfkc_quick(text.chars()) {
        IsNormalized::Yes => text.into(),
        IsNormalized::No | IsNormalized::Maybe => text.nfkc().collect(),
    };
    normal.replace('’', "'").into()
}

/// A fact is compared by this many of its words at most, so that a set of them fits in a `u128`.
pub(crate) const MAX_WORDS: usize = 128;

pub(crate) fn has(words: &[Word], term: Term) -> bool {
    words.iter().any(|word| word.term == term)
}

/// How much `words` say, where an ordinary word counts 1.
pub(crate) fn substance(words: &[Word]) -> f32 {
    words.iter().map(|word| word.class.weight()).sum()
}

/// The share of the substance of `words` that is also in `other`.
pub(crate) fn share(words: &[Word], other: &[Word]) -> f32 {
    let shared: f32 = words
        .iter()
        .filter(|word| has(other, word.term))
        .map(|word| word.class.weight())
        .sum();
    shared / substance(words).max(f32::EPSILON)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of `fact` that `text` holds.
    fn found(fact: &str, text: &str) -> f32 {
        let mut vocabulary = Vocabulary::default();
        let mut held = Vec::new();
        vocabulary.scan(text, |word| held.push(word));
        share(&vocabulary.words(fact), &held)
    }

    #[test]
    fn other_spellings_of_one_thing_match() {
        for (fact, text) in [
            ("rotating the backups", "Rotated backup"),
            ("delete the docs", "removed documentation"),
            ("summerize pythin", "summarize Python"),
            ("retry policy", "`RetryPolicy`"),
            ("v2.8.0", "2.8.0"),
            ("10.0.0.1", "http://10.0.0.1:80/"),
            ("５４３２", "端口5432。"),
            ("4f9a01c", "4f9a01c77be2"),
            ("数据库", "迁移数据库的表"),
            ("백업을", "백업은"),
        ] {
            assert_eq!(found(fact, text), 1.0, "{fact} in {text}");
        }
    }

    #[test]
    fn identifiers_that_differ_at_all_do_not_match() {
        for (fact, text) in [
            ("10.0.0.1", "10.0.0.12 110.0.0.1"),
            ("8080", "18080"),
            ("pve-01", "pve-02"),
            ("config.yml", "config.yaml.bak"),
            ("MAX_SIZE", "max size"),
            ("4f9a01c77be2", "4f9a01c77be3"),
        ] {
            assert_eq!(found(fact, text), 0.0, "{fact} in {text}");
        }
    }
}
