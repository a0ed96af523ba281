//! Decides whether a text still holds a fact.
//!
//! The text is cut into passages: a line, or a few sentences of a long one. The fact is reduced to its words, each
//! with a weight that is higher for a name or a number, and lower the more often the session uses the word. A passage
//! keeps the fact if the words that they share weigh enough: about three fifths of a short fact, and less of a long
//! one, since a summary retells a long sentence in fewer words. The heading above a passage helps, and so do names
//! that stand anywhere else in the text.
//!
//! Sharing words is not enough where the sense could be the opposite. An address or a port must be there exactly. The
//! words of a prohibition count only in a clause that negates. A choice is not kept by a passage that turns it down.
//!
//! Every rule here asks whether some passage will do, and no weight depends on the text. So adding to a summary can
//! turn a lost fact into a kept one, and never the reverse.

mod files;
mod passages;
mod query;

use std::sync::Arc;

use foldhash::HashMap;

use crate::signal::{Fact, Kind, Voice};
use crate::words::{Class, Cue, Language, Vocabulary, Word};
pub(crate) use files::FileNames;
use passages::{PassageIndex, Posting};
use query::{FactQuery, WordSet};

/// What became of a fact.
pub(crate) enum Coverage {
    /// This passage holds it.
    Kept(Arc<str>),
    /// No passage does. The best one holds this share of what is needed.
    Lost(f32),
    /// There is no way to tell, though a passage holds this share.
    Unknown(f32),
}

/// A summary, or the part of a conversation that the host keeps beside it.
pub(crate) struct RetainedText<'a> {
    passages: PassageIndex<'a>,
    /// For each passage, the words of the current query that it holds.
    held: Vec<WordSet>,
}

impl<'a> RetainedText<'a> {
    pub(crate) fn new(
        texts: impl IntoIterator<Item = &'a str>,
        vocabulary: &mut Vocabulary,
    ) -> Self {
        let passages = PassageIndex::new(texts, vocabulary);
        Self {
            held: vec![0; passages.all.len()],
            passages,
        }
    }

    pub(crate) fn judge(
        &mut self,
        fact: &Fact,
        vocabulary: &Vocabulary,
        names: &FileNames<'_>,
    ) -> Coverage {
        if self.passages.all.is_empty() {
            return Coverage::Lost(0.0);
        }
        if fact.kind == Kind::File {
            return self
                .coverage(files::find(&self.passages, fact, names).map(|passage| (1.0, passage)));
        }
        let best = self.best(&FactQuery::new(fact, &fact.words, &fact.topic, vocabulary));
        let other = self.best(&FactQuery::new(fact, &fact.other_words, &[], vocabulary));
        self.coverage(
            best.into_iter()
                .chain(other)
                .max_by(|a, b| a.0.total_cmp(&b.0)),
        )
    }

    /// Looks for `fact` in a translation, by the names and numbers in it. `share` is what its own words came to.
    pub(crate) fn judge_translation(
        &mut self,
        fact: &Fact,
        vocabulary: &Vocabulary,
        share: f32,
    ) -> Coverage {
        let crosses = |word: &Word| {
            word.class.is_literal() || word.class == Class::Plain && quotes_latin(fact.language)
        };
        let names: Vec<Word> = fact
            .words
            .iter()
            .chain(&fact.other_words)
            .copied()
            .filter(crosses)
            .collect();
        let best = self.best(&FactQuery::new(fact, &names, &[], vocabulary).translated());
        let is_telling = fact.has_exact_value()
            || names.iter().any(|word| word.class == Class::Identifier)
            || names.len() > 1;
        match self.coverage(best) {
            Coverage::Lost(by_names) if is_telling => Coverage::Lost(by_names.max(share)),
            Coverage::Lost(_) => Coverage::Unknown(share),
            coverage => coverage,
        }
    }

    fn coverage(&self, best: Option<(f32, usize)>) -> Coverage {
        match best {
            Some((share, passage)) if share >= 1.0 => {
                Coverage::Kept(self.passages.all[passage].evidence())
            }
            _ => Coverage::Lost(best.map_or(0.0, |(share, _)| share)),
        }
    }

    /// The passage that comes closest, after the share that it holds of what is needed.
    fn best(&mut self, query: &FactQuery<'_>) -> Option<(f32, usize)> {
        let (passages, fact) = (&self.passages, query.fact);
        if fact
            .essential_terms()
            .any(|term| passages.postings(term).is_empty())
        {
            return None;
        }
        let mut touched = Vec::new();
        let mut anywhere = 0;
        let mut turned_down = HashMap::<usize, WordSet>::default();
        for (at, word) in query.words.iter().enumerate() {
            let bit: WordSet = 1 << at;
            for &posting in passages.postings(word.term) {
                if agrees(passages, posting, fact, query.forbidden & bit != 0) {
                    let held = &mut self.held[posting.passage as usize];
                    touched.extend((*held == 0).then_some(posting.passage as usize));
                    *held |= bit;
                    anywhere |= bit;
                    if posting.is_turned_down && query.rejected != 0 {
                        *turned_down.entry(posting.passage as usize).or_default() |= bit;
                    }
                }
            }
        }
        let is_reversed = |passage: &usize| {
            turned_down
                .get(passage)
                .is_some_and(|&words| query.is_reversed(self.held[*passage], words))
        };
        let shares = touched
            .iter()
            .filter(|passage| !is_reversed(passage))
            .map(|&passage| {
                let above = passages.all[passage].lead.map_or(0, |lead| self.held[lead]);
                (query.share(self.held[passage], above, anywhere), passage)
            });
        let best = shares.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        touched
            .into_iter()
            .for_each(|passage| self.held[passage] = 0);
        best
    }
}

fn quotes_latin(language: Language) -> bool {
    language.quotes_latin() && language != Language::Other
}

/// Whether a word is used in the sense that `fact` gives it: with its "not", and without one that it lacks.
fn agrees(passages: &PassageIndex<'_>, posting: Posting, fact: &Fact, is_forbidden: bool) -> bool {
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
    let is_ruled_out = || {
        let cues = passages.cues(posting);
        cues.has(Cue::Waive) || cues.forbid().is_some_and(|phrase| phrase.start < 12)
    };
    !(affirms && (posting.is_turned_down || is_ruled_out()))
}
