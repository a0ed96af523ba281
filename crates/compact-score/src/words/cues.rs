//! Finds the cue phrases in a sentence.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use foldhash::HashMap;

use super::phrases::{Cue, PHRASES};

/// Words that can stand before the start of a clause.
const OPENERS: [&str; 13] = [
    "actually", "and", "but", "so", "please", "pls", "also", "just", "then", "ok", "oh", "btw",
    "now",
];

struct Phrase {
    text: String,
    start: Start,
    cue: Cue,
    opens_clause: bool,
    is_prefix: bool,
}

/// Up to eight bytes from the start of a text, in lower case.
///
/// Dozens of phrases start with "the" or "I", and one comparison of these rules out nearly all of them.
#[derive(Clone, Copy)]
struct Start {
    bytes: u64,
    /// The bits of `bytes` that the text fills.
    filled: u64,
}

impl Start {
    fn of(text: &str) -> Self {
        let mut bytes = match text.as_bytes().first_chunk() {
            Some(bytes) => *bytes,
            None => std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0)),
        };
        bytes.make_ascii_lowercase();
        let missing = bytes.len().saturating_sub(text.len());
        Self {
            bytes: u64::from_le_bytes(bytes),
            filled: u64::MAX.unbounded_shr(8 * missing as u32),
        }
    }

    fn begins_with(self, other: Self) -> bool {
        self.bytes & other.filled == other.bytes
    }
}

/// The cues of one sentence.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cues {
    set: u64,
    forbid: (usize, usize),
    instead_of: usize,
}

impl Cues {
    pub(crate) fn of(text: &str) -> Self {
        let phrases = &*PHRASES_BY_KEY;
        let mut cues = Self::default();
        let mut at = 0;
        while at < text.len() {
            let (key, length) = first_key(&text[at..]);
            if let Some(candidates) = phrases.get(&key) {
                cues.add_phrases_at(candidates, text, at);
            }
            at += length;
            at += usize::from(text.as_bytes().get(at) == Some(&b' '));
        }
        cues
    }

    /// Takes in those of the `candidates` that start at the offset `at` of `text`.
    fn add_phrases_at(&mut self, candidates: &[Phrase], text: &str, at: usize) {
        let here = Start::of(&text[at..]);
        for phrase in candidates {
            if !here.begins_with(phrase.start) || self.has(phrase.cue) {
                continue;
            }
            let range = at..at + phrase.text.len();
            if phrase.stands_at(text, range.clone()) {
                self.add(phrase.cue, text, range);
            }
        }
    }

    /// Takes in a phrase that stands in `range` of `text`.
    fn add(&mut self, cue: Cue, text: &str, range: Range<usize>) {
        let after = &text[range.end..];
        match cue {
            Cue::Forbid if is_idiom(after) => return,
            Cue::Rule if after.starts_with(" have been") => return,
            Cue::Fault if after.starts_with(" message") || after.starts_with(" handling") => return,
            Cue::Forbid => self.forbid = (range.start, range.end),
            Cue::Leave if !self.has(Cue::Forbid) => self.forbid = (range.start, range.end),
            Cue::Alone if self.has(Cue::Leave) => self.set |= 1 << Cue::Forbid as u32,
            Cue::InsteadOf => self.instead_of = range.end,
            _ => {}
        }
        self.set |= 1 << cue as u32;
    }

    /// The cues of a sentence that the user wrote. From anyone else, "No emojis" reports and does not forbid.
    pub(crate) fn of_user(text: &str) -> Self {
        let mut cues = Self::of(text);
        if cues.has(Cue::Negate)
            && !cues.any([Cue::Forbid, Cue::Fault])
            && let Some(at) = super::mood::bare_no(text)
        {
            cues.forbid = (at, at + "no".len());
            cues.set |= 1 << Cue::Forbid as u32;
        }
        cues
    }

    pub(crate) fn has(self, cue: Cue) -> bool {
        self.set & (1 << cue as u32) != 0
    }

    pub(crate) fn any<const N: usize>(self, cues: [Cue; N]) -> bool {
        cues.into_iter().any(|cue| self.has(cue))
    }

    /// The bytes of the first phrase that forbids.
    pub(crate) fn forbid(self) -> Option<Range<usize>> {
        self.has(Cue::Forbid)
            .then_some(self.forbid.0..self.forbid.1)
    }

    /// Where the name of a dropped option starts.
    pub(crate) fn instead_of(self) -> Option<usize> {
        self.has(Cue::InsteadOf).then_some(self.instead_of)
    }
}

/// Whether any part of a long text could have [`Cue::Fault`]. It is much quicker than finding all of its cues.
pub(crate) fn may_report_fault(text: &str) -> bool {
    static FAULTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let faults = PHRASES_BY_KEY
            .values()
            .flatten()
            .filter(|phrase| phrase.cue == Cue::Fault);
        // The automaton skips ahead with SIMD only if it is of this kind, and heeds case.
        let built = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(faults.map(|phrase| phrase.text.to_ascii_lowercase()));
        built.expect("the phrases are few and short")
    });
    FAULTS.is_match(&text.to_ascii_lowercase())
}

/// Whether what follows a "don't" or "never" makes it a turn of speech.
fn is_idiom(after: &str) -> bool {
    [
        " mind",
        " worry",
        " know",
        " forget",
        " think",
        " see",
        " understand",
        " care",
        " bother",
        "忘",
        "担心",
        "客气",
        "谢",
    ]
    .iter()
    .any(|word| after.starts_with(word))
}

impl Phrase {
    fn stands_at(&self, text: &str, range: Range<usize>) -> bool {
        let Some(found) = text
            .get(range.clone())
            .filter(|found| found.eq_ignore_ascii_case(&self.text))
        else {
            return false;
        };
        let is_letter = |c: char| c.is_alphanumeric() && c < '\u{2000}' || c == '_';
        let (before, after) = (&text[..range.start], &text[range.end..]);
        let runs_in = before.ends_with(is_letter) && found.starts_with(is_letter);
        let runs_on = after.starts_with(is_letter) && found.ends_with(is_letter) && !self.is_prefix;
        !runs_in && !runs_on && (!self.opens_clause || ends_clause(before))
    }
}

fn ends_clause(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '*', '_']);
    let before_last_word = before.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let last_word = &before[before_last_word.len()..];
    !before.ends_with(|c: char| c.is_alphanumeric() || c == '`')
        || OPENERS
            .iter()
            .any(|opener| opener.eq_ignore_ascii_case(last_word))
}

/// The key of the phrases that could start `text`, and how many bytes on the next one could start.
///
/// A phrase starts only where a word does. So one look-up for each word finds them all, which is several times
/// faster than an automaton that steps through every byte. The key is a word's first four letters in lower case, or
/// any other single character.
fn first_key(text: &str) -> (u32, usize) {
    let length = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
    if length == 0 {
        let first = text.chars().next().unwrap_or_default();
        return (u32::from(first) | 1 << 31, first.len_utf8());
    }
    let letters = text.bytes().take(length.min(4));
    let key = letters.fold(0, |key, byte| {
        key << 8 | u32::from(byte.to_ascii_lowercase())
    });
    (key, length)
}

/// Under each key, the shortest phrase comes first.
static PHRASES_BY_KEY: LazyLock<HashMap<u32, Vec<Phrase>>> = LazyLock::new(|| {
    let mut by_key = HashMap::<u32, Vec<Phrase>>::default();
    for &(cue, phrases) in PHRASES {
        for written in phrases.split('|') {
            let text = written.trim_start_matches('^').trim_end_matches('*');
            // Phones and word processors curl the apostrophe.
            let curled = text.contains('\'').then(|| text.replace('\'', "’"));
            for text in curled.into_iter().chain([text.to_owned()]) {
                by_key.entry(first_key(&text).0).or_default().push(Phrase {
                    start: Start::of(&text),
                    text,
                    cue,
                    opens_clause: written.starts_with('^'),
                    is_prefix: written.ends_with('*'),
                });
            }
        }
    }
    for phrases in by_key.values_mut() {
        phrases.sort_by_key(|phrase| phrase.text.len());
    }
    by_key
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_gives_its_cue() {
        for &(cue, phrases) in PHRASES {
            for phrase in phrases.split('|') {
                let text = phrase.trim_matches(['^', '*']);
                let longer = phrase.replace('^', "").replace('*', "ing");
                assert!(Cues::of(&longer).has(cue), "{cue:?}: {longer:?}");
                assert!(
                    !text.trim().is_empty() && Cues::of(text).has(cue),
                    "{cue:?}: {phrase:?}"
                );
            }
        }
    }

    #[test]
    fn a_prohibition_is_told_from_a_remark() {
        for text in [
            "Don't push.",
            "leave the cron job alone",
            "ok and NEVER reboot it",
            "数据库别动",
            "배포하지 마세요",
        ] {
            assert!(Cues::of(text).has(Cue::Forbid), "{text}");
        }
        for text in [
            "I don't see it",
            "never mind",
            "Don't worry",
            "it never starts",
            "特别好",
            "leave a comment",
            "Nevertheless",
        ] {
            assert!(!Cues::of(text).has(Cue::Forbid), "{text}");
        }
    }
}
