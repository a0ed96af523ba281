//! Decides whether a text still holds a fact.
//!
//! Every rule here asks whether some passage will do, and no weight depends on the text. So adding to a summary can
//! turn a lost fact into a kept one, and never the reverse.

mod files;
mod passages;

use std::sync::Arc;

use crate::signal::{Fact, Kind, Voice};
use crate::words::{Class, Cue, Language, Vocabulary, Word};
pub(crate) use files::FileNames;
use passages::{Passages, Posting};

/// A word in the line above counts for this much of one in the passage itself.
const LEAD_CREDIT: f32 = 0.8;

/// How much of a fact's weight one passage must hold. A long sentence is retold in fewer of its words than a short.
fn needed(weight: f32) -> f32 {
    (0.62 * weight).min(1.0 + 0.3 * weight)
}

/// A summary, or the part of a conversation that the host keeps beside it.
pub(crate) struct Context<'a> {
    passages: Passages<'a>,
    /// For each passage, a bit for each word of the current fact that it holds.
    held: Vec<u128>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(texts: impl IntoIterator<Item = &'a str>, vocabulary: &mut Vocabulary) -> Self {
        let passages = Passages::new(texts, vocabulary);
        Self { held: vec![0; passages.all.len()], passages }
    }

    /// The passage that holds `fact`.
    pub(crate) fn find(
        &mut self,
        fact: &Fact,
        vocabulary: &Vocabulary,
        names: &FileNames<'_>,
    ) -> Option<Arc<str>> {
        let passage = match fact.kind {
            _ if self.passages.all.is_empty() => None,
            Kind::File => files::find(&self.passages, fact, names),
            _ => self
                .best(fact, &fact.words, vocabulary, true)
                .or_else(|| self.best(fact, &fact.other_words, vocabulary, true)),
        };
        passage.map(|passage| self.passages.all[passage].evidence())
    }

    /// Looks for `fact` in a translation, by the names and numbers in it. `None` if it has too few to tell by.
    pub(crate) fn find_translated(
        &mut self,
        fact: &Fact,
        vocabulary: &Vocabulary,
    ) -> Option<Option<Arc<str>>> {
        let crosses = |word: &Word| {
            word.class.is_literal() || word.class == Class::Plain && quotes_latin(fact.language)
        };
        let names: Vec<Word> =
            fact.words.iter().chain(&fact.other_words).copied().filter(crosses).take(64).collect();
        let found =
            self.best(fact, &names, vocabulary, false).map(|passage| self.passages.all[passage].evidence());
        let is_telling = fact.has_exact_value()
            || names.iter().any(|word| word.class == Class::Identifier)
            || names.len() > 1;
        (found.is_some() || is_telling).then_some(found)
    }

    /// The passage that holds most of `words`, if it holds enough of them in the right sense.
    fn best(
        &mut self,
        fact: &Fact,
        words: &[Word],
        vocabulary: &Vocabulary,
        same_language: bool,
    ) -> Option<usize> {
        let passages = &self.passages;
        let required = || fact.values.iter().filter(|value| value.sort.is_exact() && needs_values(fact));
        if required().any(|value| passages.postings(value.term).is_empty()) {
            return None;
        }
        let weights: Vec<f32> = words.iter().map(|&word| vocabulary.weight(word)).collect();
        let bits = |wanted: &dyn Fn(&Word) -> bool| {
            words
                .iter()
                .enumerate()
                .filter(|(_, word)| wanted(word))
                .fold(0_u128, |bits, (at, _)| bits | 1 << at)
        };
        let is_prohibition = fact.voice == Voice::User && fact.kind == Kind::Decision;
        let forbidden = bits(&|word| is_prohibition && crate::words::has(&fact.forbidden, word.term));
        let values = bits(&|word| fact.values.iter().any(|value| value.term == word.term));

        let mut touched = Vec::new();
        for (at, word) in words.iter().enumerate() {
            for &posting in passages.postings(word.term) {
                if agrees(passages, posting, fact, forbidden >> at & 1 == 1) {
                    let held = &mut self.held[posting.passage as usize];
                    touched.extend((*held == 0).then_some(posting.passage as usize));
                    *held |= 1 << at;
                }
            }
        }

        let weigh = |mut bits: u128| {
            let mut sum = 0.0;
            while bits != 0 {
                sum += weights[bits.trailing_zeros() as usize];
                bits &= bits - 1;
            }
            sum
        };
        let total: f32 = weights.iter().sum();
        let is_enough = |held: u128, weight: f32| {
            if weigh(held & forbidden) < 0.45 * weigh(forbidden) {
                false
            } else if fact.kind == Kind::Infra && values != 0 {
                // The value is the fact, once it stands beside something of what it belongs to.
                let subject = total - weigh(values);
                held & values != 0
                    && (weigh(held & !values) >= (0.2 * subject).min(0.5) || weigh(held & values) > 1.35)
            } else {
                weight >= needed(total) * if same_language { 1.0 } else { 0.8 }
            }
        };
        let candidates = touched.iter().filter_map(|&passage| {
            let own = self.held[passage];
            let above = passages.all[passage].lead.map_or(0, |lead| self.held[lead]) & !own;
            let weight = weigh(own) + LEAD_CREDIT * weigh(above);
            is_enough(own | above, weight).then_some((weight, passage))
        });
        let best = candidates.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        touched.into_iter().for_each(|passage| self.held[passage] = 0);
        best.map(|(_, passage)| passage)
    }
}

fn quotes_latin(language: Language) -> bool {
    language.quotes_latin() && language != Language::Other
}

/// Whether each exact value must survive. An agent's account of a fix can lose its hashes and still be told.
fn needs_values(fact: &Fact) -> bool {
    fact.kind == Kind::Infra || fact.voice == Voice::User
}

/// Whether a word is used in the sense that `fact` gives it: with its "not", and without one that it lacks.
fn agrees(passages: &Passages<'_>, posting: Posting, fact: &Fact, is_forbidden: bool) -> bool {
    if is_forbidden {
        return passages.is_negated(posting);
    }
    if let Some(state) = fact.state().filter(|_| !fact.has_exact_value()) {
        let cues = passages.cues(posting);
        return cues.has(state) && (state == Cue::Down || !cues.has(Cue::Down));
    }
    let affirms = fact.kind == Kind::Decision
        && fact.voice == Voice::User
        && !fact.cues.any([Cue::Negate, Cue::Forbid]);
    !(affirms && passages.cues(posting).forbid().is_some_and(|phrase| phrase.start < 12))
}
