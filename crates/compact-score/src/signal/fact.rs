//! A signal before it is judged, with what is needed to recognise it in other words.

use std::sync::Arc;

use aq_core::secrets::Masker;

use super::values::{self, ValueKind};
use super::withdrawal::Hold;
use super::wording::{self, Wording};
use super::{Kind, Origin, Voice};
use crate::words::{self, Class, Cue, Cues, Language, Mood, Term, Vocabulary, Word};

const MAX_LISTED_WORDS: usize = 3;
const ENVIRONMENTS: &str = "production staging";

/// A value, by the term that identifies it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub kind: ValueKind,
    pub term: Term,
}

impl Value {
    pub(super) fn port(number: &Word) -> Self {
        Self {
            kind: ValueKind::Port,
            term: number.term,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Fact {
    pub kind: Kind,
    pub voice: Voice,
    pub origin: Origin,
    pub line: usize,
    /// The line on which it was last repeated.
    pub last_line: usize,
    pub text: Arc<str>,
    /// The part of the text that may be given back to the agent: nothing that a tool wrote, and no stale value.
    pub quote: Option<Arc<str>>,
    pub importance: f32,
    pub standing: bool,
    /// For a rule that is meant to end, what it holds up.
    pub(super) hold: Option<Hold>,
    /// For an answer, the question.
    pub(super) question: Option<Arc<str>>,
    /// For a short answer, its words. The question's words alone do not keep it.
    pub(super) essential: Vec<Word>,
    /// How many messages the user had sent, and how many compactions there had been, when it was last said.
    pub turn: u32,
    pub epoch: u32,
    pub words: Vec<Word>,
    /// A bit for each of the words. Two words can share one.
    pub(super) word_bits: u128,
    /// For an error and its fix, the words of the fix. A summary may name either.
    pub other_words: Vec<Word>,
    /// The words of the sentences around it, which help to recognise it but are not owed.
    pub topic: Vec<Word>,
    /// For a prohibition, the words that the "not" is about.
    pub forbidden: Vec<Word>,
    /// The things that a prohibition lists, and the environment that it names, each by the words that set it apart.
    pub listed: Vec<Vec<Word>>,
    /// The option that a choice dropped.
    pub rejected: Vec<Word>,
    pub values: Vec<Value>,
    /// The value that it names as the former one.
    pub dropped: Option<Term>,
    pub cues: Cues,
    pub mood: Mood,
    pub language: Language,
}

impl Fact {
    /// A fact of which nothing but the text is known.
    pub(super) fn new(voice: Voice, text: Arc<str>) -> Self {
        Self {
            kind: Kind::Request,
            voice,
            line: 0,
            last_line: 0,
            quote: (voice != Voice::Tool).then(|| text.clone()),
            text,
            importance: 0.0,
            origin: Origin::Message,
            standing: false,
            hold: None,
            question: None,
            essential: Vec::new(),
            mood: Mood::Statement,
            turn: 0,
            epoch: 0,
            words: Vec::new(),
            word_bits: 0,
            other_words: Vec::new(),
            topic: Vec::new(),
            forbidden: Vec::new(),
            listed: Vec::new(),
            rejected: Vec::new(),
            values: Vec::new(),
            dropped: None,
            cues: Cues::default(),
            language: Language::default(),
        }
    }

    /// Whether it says that a service runs, or that it does not.
    pub(crate) fn state(&self) -> Option<Cue> {
        [Cue::Down, Cue::Up]
            .into_iter()
            .find(|&state| self.kind == Kind::Infra && self.cues.has(state))
    }

    pub(super) fn holds_up_all_work(&self) -> bool {
        self.hold == Some(Hold::AllWork)
    }

    pub(super) fn is_answer(&self) -> bool {
        self.origin == Origin::Answer
    }

    pub(crate) fn has_exact_value(&self) -> bool {
        self.values.iter().any(|value| value.kind.is_exact())
    }

    /// The terms without which it is lost, however well the rest is retold: exact values, and the one or two names
    /// or numbers in a short order. An agent's account of a fix can lose its hashes and still be told.
    pub(crate) fn essential_terms(&self) -> impl Iterator<Item = Term> {
        let is_users = self.voice == Voice::User;
        let values = self
            .values
            .iter()
            .filter(move |value| value.kind.is_exact() && (is_users || self.kind == Kind::Infra));
        let literals = self.words.iter().filter(|word| word.class.is_literal());
        let is_terse = is_users
            && self.words.len() <= 8
            && !self.text.ends_with('?')
            && literals.clone().count() <= 2;
        values
            .map(|value| value.term)
            .chain(self.essential.iter().map(|word| word.term))
            .chain(literals.filter(move |_| is_terse).map(|word| word.term))
    }

    /// The words that are not values: what the values belong to.
    pub(super) fn subject(&self) -> Vec<Word> {
        self.words
            .iter()
            .copied()
            .filter(|word| self.values.iter().all(|value| value.term != word.term))
            .collect()
    }

    #[must_use]
    pub(super) fn rated(self, kind: Kind, importance: f32) -> Self {
        Self {
            kind,
            importance,
            ..self
        }
    }
}

/// What turns a session's text into facts.
pub(crate) struct FactReader<'a> {
    pub vocabulary: Vocabulary,
    pub masker: &'a Masker,
    /// The session's folder.
    pub cwd: Option<&'a str>,
    /// The line that is being read.
    pub line: usize,
    /// Whether the message is so far from the next compaction that only its rules and values are wanted.
    pub skims: bool,
    /// How many of the user's sentences were passed over for that reason.
    pub skimmed: usize,
    /// The language of the last sentence that showed one.
    language: Language,
}

impl<'a> FactReader<'a> {
    pub(super) fn new(masker: &'a Masker, cwd: Option<&'a str>) -> Self {
        Self {
            vocabulary: Vocabulary::default(),
            masker,
            cwd,
            line: 0,
            skims: false,
            skimmed: 0,
            language: Language::default(),
        }
    }

    /// `text` as it is shown, with secrets masked.
    pub(super) fn clean(&self, text: &str) -> String {
        wording::clean(self.masker, text)
    }

    /// A fact for the start of `text`, which is [clean](Self::clean). It is yet to be [rated](Fact::rated).
    pub(super) fn fact(&mut self, voice: Voice, text: &str) -> Fact {
        self.fact_from(&Wording::of(voice, text))
    }

    /// Like [`fact`](Self::fact), for a text whose wording is known.
    pub(super) fn fact_from(&mut self, wording: &Wording) -> Fact {
        let Wording {
            voice,
            cues,
            mood,
            language,
            ..
        } = *wording;
        let text = &*wording.text;
        if voice == Voice::User {
            self.language = language.unwrap_or(self.language);
        }
        let fallback = if self.language.quotes_latin() {
            Language::default()
        } else {
            self.language
        };
        let mut values: Vec<_> = wording
            .values
            .iter()
            .filter_map(|(kind, value)| self.value(*kind, value))
            .collect();
        let mut words = self.vocabulary.words(text);
        let dropped = self.drop_former_value(text, &mut values);
        words.retain(|word| Some(word.term) != dropped);
        Fact {
            line: self.line,
            last_line: self.line,
            word_bits: words.iter().fold(0, |bits, word| bits | word.term.bit()),
            words,
            forbidden: self.forbidden(text, cues),
            listed: cues
                .forbid()
                .map(|phrase| self.listed(&text[phrase.end..]))
                .unwrap_or_default(),
            rejected: cues
                .instead_of()
                .map(|at| self.vocabulary.words(first_phrase(&text[at..])))
                .unwrap_or_default(),
            values,
            dropped,
            cues,
            mood,
            language: language.unwrap_or(fallback),
            ..Fact::new(voice, wording.text.clone())
        }
    }

    /// In "moved from 3000 to 3001", leaves only the present value in `values`, and returns the former one.
    fn drop_former_value(&mut self, text: &str, values: &mut Vec<Value>) -> Option<Term> {
        if values.is_empty() {
            return None;
        }
        let (former, present) = values::change(text)?;
        let former = self.value(ValueKind::Port, former)?.term;
        let present = self.value(ValueKind::Port, present)?.term;
        let is_either = |value: &Value| value.term == former || value.term == present;
        let kind = values.iter().find(|value| is_either(value))?.kind;
        values.retain(|value| !is_either(value));
        values.push(Value {
            kind,
            term: present,
        });
        Some(former)
    }

    /// The words after the "not", or else, as in Korean and in "the schema is off limits", those before it.
    fn forbidden(&mut self, text: &str, cues: Cues) -> Vec<Word> {
        let Some(phrase) = cues.forbid() else {
            return Vec::new();
        };
        let comes_last = text[phrase.clone()].contains(|c| matches!(c, 'ぁ'..='ゟ' | '가'..='힣'));
        let object = first_phrase(&text[phrase.end..]);
        let object = object
            .split_once(" until ")
            .map_or(object, |(object, _)| object);
        let after = self.vocabulary.words(object);
        if comes_last || words::substance(&after) < 0.7 {
            return self
                .vocabulary
                .words(&text[..phrase.start])
                .into_iter()
                .chain(after)
                .collect();
        }
        after
    }

    /// What sets apart each of "touch this, that or the other", and the environment in "deploy to staging".
    fn listed(&mut self, after_not: &str) -> Vec<Vec<Word>> {
        let mut things: Vec<Vec<Word>> = Vec::new();
        if let Some((others, last)) = after_not.split_once(" or ") {
            things.extend(
                others
                    .split(',')
                    .chain([first_phrase(last)])
                    .map(|thing| self.vocabulary.words(thing)),
            );
        }
        // Longer parts are clauses, as in "or it breaks all that was built on it".
        if things.iter().any(|thing| thing.len() > MAX_LISTED_WORDS)
            || after_not.contains(" or else")
        {
            things.clear();
        }
        let is_telling = |word: &&Word| {
            word.class != Class::Common
                && things
                    .iter()
                    .filter(|thing| words::has(thing, word.term))
                    .count()
                    == 1
        };
        let environments = self.vocabulary.words(ENVIRONMENTS);
        let named = self.vocabulary.words(first_phrase(after_not)).into_iter();
        let named = named
            .filter(|word| words::has(&environments, word.term))
            .map(|word| vec![word]);
        things
            .iter()
            .map(|thing| thing.iter().filter(is_telling).copied().collect())
            .chain(named)
            .collect()
    }

    fn value(&mut self, kind: ValueKind, value: &str) -> Option<Value> {
        let words = self.vocabulary.words(value);
        let word = if kind == ValueKind::Url {
            words.first()
        } else {
            words.last()
        };
        Some(Value {
            kind,
            term: word?.term,
        })
    }
}

fn first_phrase(text: &str) -> &str {
    text.split([',', ';', '，', '。', ')', '—'])
        .next()
        .unwrap_or_default()
}
