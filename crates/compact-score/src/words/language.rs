//! Tells when a summary is in another language than a fact.

use super::outline::{Shape, lines};

/// A summary has a language once it has this many words of prose.
const MIN_WORDS: usize = 10;
/// A language with a smaller share of a summary, in percent, is only quoted in it.
const MIN_SHARE: usize = 15;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Language {
    #[default]
    English,
    German,
    French,
    /// Spanish, Portuguese or Italian, which share too many small words to be told apart by them.
    Romance,
    Chinese,
    Japanese,
    Korean,
    /// Any other alphabet.
    Other,
}

use Language::{Chinese, English, French, German, Japanese, Korean, Other, Romance};

const ALL: [Language; 8] = [
    English, German, French, Romance, Chinese, Japanese, Korean, Other,
];

/// The language that one of its commonest words gives away.
fn of_word(word: &str) -> Option<Language> {
    Some(match word {
        "the" | "and" | "is" | "to" | "of" | "for" | "with" | "it" | "that" | "not" | "on"
        | "are" => English,
        "der" | "die" | "das" | "und" | "ist" | "nicht" | "ein" | "eine" | "mit" | "den"
        | "dem" | "auf" | "für" | "von" | "zu" | "bitte" | "ich" | "wir" | "nie" | "niemals"
        | "läuft" | "soll" | "wird" => German,
        "le" | "les" | "des" | "et" | "est" | "une" | "pour" | "dans" | "pas" | "sur" | "avec"
        | "jamais" => French,
        "el" | "los" | "las" | "una" | "para" | "con" | "por" | "que" | "del" | "não" | "uma"
        | "che" | "di" | "nunca" | "está" | "il" => Romance,
        _ => return None,
    })
}

impl Language {
    /// The language of a sentence, if anything shows it.
    pub(crate) fn of(text: &str) -> Option<Self> {
        let mut votes = [0; ALL.len()];
        for c in text.chars().filter(|c| !c.is_ascii()) {
            match c {
                'ぁ'..='ヿ' => votes[Japanese as usize] += 4,
                '가'..='힣' => votes[Korean as usize] += 2,
                _ if is_unspaced(c) => votes[Chinese as usize] += 1,
                '\u{370}'..='\u{1dff}' if c.is_alphabetic() => votes[Other as usize] += 1,
                _ => {}
            }
        }
        for language in text.split(' ').filter_map(of_word) {
            votes[language as usize] += if language == English { 2 } else { 1 };
        }
        ALL.into_iter()
            .rev()
            .max_by_key(|&language| votes[language as usize])
            .filter(|&best| votes[best as usize] > 1)
    }

    /// Whether a word in Latin letters is a name, when it stands in a sentence of this language.
    pub(crate) fn quotes_latin(self) -> bool {
        matches!(self, Chinese | Japanese | Korean | Other)
    }
}

/// A set of languages.
#[derive(Clone, Copy, Default)]
pub(crate) struct Languages([bool; ALL.len()]);

impl Languages {
    /// The languages that `summary` is not written in, or not from its start on.
    ///
    /// Text that is appended can add to this set and never take from it. Otherwise a repaired summary, which
    /// quotes the session's language, would be judged more harshly than it was before.
    pub(crate) fn foreign_to(summary: &str) -> Self {
        let mut foreign = Self::default();
        let mut words = [0; ALL.len()];
        let mut language = None;
        for line in lines(summary).filter(|line| matches!(line.shape, Shape::Prose | Shape::Item)) {
            language =
                Language::of(line.text).or(language.filter(|last: &Language| !last.quotes_latin()));
            let is_word = |word: &&str| {
                word.trim_end_matches(['.', ','])
                    .chars()
                    .all(char::is_alphabetic)
            };
            let spaced = line.text.split_whitespace().filter(is_word).count();
            let unspaced = line.text.chars().filter(|&c| is_unspaced(c)).count() / 2;
            words[language.unwrap_or_default() as usize] += spaced.max(unspaced);
            let total: usize = words.iter().sum();
            for (is_foreign, count) in foreign.0.iter_mut().zip(words) {
                *is_foreign |= total >= MIN_WORDS && count * 100 < total * MIN_SHARE;
            }
            // The opening settles it.
            if total >= 20 * MIN_WORDS {
                break;
            }
        }
        foreign
    }

    pub(crate) fn contains(self, language: Language) -> bool {
        self.0[language as usize]
    }
}

/// Whether `c` is Han, kana or Hangul, in which a space does not end each word.
pub(super) fn is_unspaced(c: char) -> bool {
    c >= 'ぁ'
        && matches!(c, 'ぁ'..='ゖ' | 'ァ'..='ヺ' | 'ー' | '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '가'..='힣')
}
