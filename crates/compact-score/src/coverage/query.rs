//! What a passage must hold of a fact.

use crate::signal::{Fact, Kind, Voice};
use crate::words::{self, Class, Cue, MAX_WORDS, Vocabulary, Word};

/// A set of a query's words.
pub(super) type WordSet = u128;

/// What a word counts for, against one in the passage itself, if it is in the line above.
const LEAD_CREDIT: f32 = 0.8;
/// The same for a name that is elsewhere in the text. Names keep their meaning wherever they stand; words do not.
const ELSEWHERE_CREDIT: f32 = 0.5;
/// The same for a word of a neighbouring sentence.
const TOPIC_CREDIT: f32 = 0.5;
/// All such help together makes up at most this share of what is needed.
const MAX_HELP: f32 = 0.5;

/// How much of a fact's weight one passage must hold. A long sentence is retold in fewer of its words than a short.
fn needed(weight: f32) -> f32 {
    (0.62 * weight).min(1.0 + 0.3 * weight)
}

/// The weighted words of one fact.
pub(super) struct FactQuery<'a> {
    pub fact: &'a Fact,
    /// Its own words, and then those of its topic.
    pub words: Vec<Word>,
    weights: Vec<f32>,
    /// The words that count only where they are negated.
    pub forbidden: WordSet,
    /// Those of them that it cannot do without.
    object: WordSet,
    /// For each of the things that it lists, the words of which one must be there.
    listed: Vec<WordSet>,
    /// The words of the option that it turns down.
    pub rejected: WordSet,
    own: WordSet,
    names: WordSet,
    values: WordSet,
    /// The values that mean nothing alone, such as a port's number.
    numbers: WordSet,
    needed: f32,
}

impl<'a> FactQuery<'a> {
    pub(super) fn new(
        fact: &'a Fact,
        own: &[Word],
        topic: &[Word],
        vocabulary: &Vocabulary,
    ) -> Self {
        let words: Vec<Word> = own.iter().chain(topic).copied().take(MAX_WORDS).collect();
        let bits = |wanted: &dyn Fn(&Word) -> bool| {
            let own = own.iter().take(MAX_WORDS).enumerate();
            own.filter(|(_, word)| wanted(word))
                .fold(0, |bits: WordSet, (at, _)| bits | 1 << at)
        };
        let is_prohibition = fact.voice == Voice::User && fact.kind == Kind::Decision;
        let values = bits(&|word| {
            fact.kind == Kind::Infra && fact.values.iter().any(|value| value.term == word.term)
        });
        // A short rule's verb may be retold, but with another object it is another rule.
        // In "leave it alone" the verb is not among the forbidden words.
        let verbs = usize::from(!fact.cues.has(Cue::Alone));
        let object = fact
            .forbidden
            .get(verbs..)
            .filter(|object| object.len() <= 2)
            .unwrap_or_default();
        let listed = fact.listed.iter().filter(|_| is_prohibition);
        let query = Self {
            fact,
            weights: words.iter().map(|&word| vocabulary.weight(word)).collect(),
            words,
            forbidden: bits(&|word| is_prohibition && words::has(&fact.forbidden, word.term)),
            object: bits(&|word| is_prohibition && words::has(object, word.term)),
            listed: listed
                .map(|thing| bits(&|word| words::has(thing, word.term)))
                .filter(|&thing| thing != 0)
                .collect(),
            rejected: bits(&|word| words::has(&fact.rejected, word.term)),
            own: bits(&|_| true),
            names: bits(&|word| word.class == Class::Identifier),
            values,
            numbers: values & bits(&|word| word.class != Class::Identifier),
            needed: 0.0,
        };
        Self {
            needed: needed(query.weigh(query.own)),
            ..query
        }
    }

    /// For names without the words between them, of which a translation keeps fewer together.
    pub(super) fn translated(self) -> Self {
        Self {
            needed: 0.7 * self.needed,
            ..self
        }
    }

    /// Whether a passage chooses the option that the fact turns down, and turns down another of its words.
    pub(super) fn is_reversed(&self, passage: WordSet, turned_down: WordSet) -> bool {
        passage & self.rejected != 0
            && turned_down & self.rejected == 0
            && turned_down & self.own != 0
    }

    /// The share of what is needed, given the words in a passage, in the line above it and in the whole text.
    pub(super) fn share(&self, passage: WordSet, above: WordSet, anywhere: WordSet) -> f32 {
        let near = passage | above;
        let has_rule = near & self.object == self.object
            && self.listed.iter().all(|thing| near & thing != 0)
            && self.weigh(near & self.forbidden) >= 0.45 * self.weigh(self.forbidden);
        if !has_rule || passage & self.own == 0 {
            return 0.0;
        }
        let weight =
            self.weigh(passage & self.own) + LEAD_CREDIT * self.weigh(above & self.own & !passage);
        if self.values != 0 {
            // The value is the fact. A bare number must stand beside something of what it belongs to.
            let subject = self.own & !self.values;
            let is_placed = self.weigh(near & subject) >= (0.2 * self.weigh(subject)).min(0.4);
            let holds = passage & self.values & !self.numbers != 0
                || passage & self.values != 0 && is_placed;
            return if holds { 1.0 + weight } else { 0.0 };
        }
        let help = ELSEWHERE_CREDIT * self.weigh(anywhere & self.names & !near)
            + TOPIC_CREDIT * self.weigh(near & !self.own);
        (weight + help.min(MAX_HELP * self.needed)) / self.needed
    }

    fn weigh(&self, mut bits: WordSet) -> f32 {
        let mut sum = 0.0;
        while bits != 0 {
            sum += self.weights[bits.trailing_zeros() as usize];
            bits &= bits - 1;
        }
        sum
    }
}
