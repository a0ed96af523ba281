//! How a new fact bears on an earlier one.

use super::fact::{Fact, Value};
use super::values::ValueKind;
use super::withdrawal::withdraws;
use super::{Kind, Voice};
use crate::words::{self, Class, Cue, Word};

pub(super) enum Revision {
    /// It says the same again.
    Repeats,
    /// The earlier fact no longer holds.
    Overturns,
    /// This value of the earlier fact no longer holds.
    Replaces(Value),
}

pub(super) fn between(old: &Fact, new: &Fact) -> Option<Revision> {
    if old.kind == Kind::File || new.kind == Kind::File {
        return None;
    }
    if let Some(value) = replaced_value(old, new) {
        return Some(Revision::Replaces(value));
    }
    let is_withdrawn = || new.voice == Voice::User && withdraws(old, new);
    let is_answered_anew = old.question.is_some() && old.question == new.question;
    if old.line != new.line && (is_answered_anew || changes_state(old, new) || is_withdrawn()) {
        return Some(Revision::Overturns);
    }
    repeats(old, new).then_some(Revision::Repeats)
}

fn repeats(old: &Fact, new: &Fact) -> bool {
    let literals = |fact: &Fact, other: &Fact| {
        fact.words
            .iter()
            .filter(|word| word.class.is_literal())
            .all(|word| words::has(&other.words, word.term))
    };
    let same_values = old.values.len() == new.values.len()
        && old.values.iter().all(|value| new.values.contains(value));
    if old.kind != new.kind || !same_values || old.state() != new.state() {
        return false;
    }
    if old.kind == Kind::Infra && old.has_exact_value() {
        return words::share(&new.subject(), &old.words) > 0.0;
    }
    // Most pairs share one word by chance, and this tells them apart without comparing each word with each.
    let differing = (old.word_bits ^ new.word_bits).count_ones() as usize;
    differing <= (old.words.len() + new.words.len()) / 3 + 2
        && old.cues.has(Cue::Forbid) == new.cues.has(Cue::Forbid)
        && words::share(&new.words, &old.words) >= 0.85
        && words::share(&old.words, &new.words) >= 0.85
        && literals(old, new)
        && literals(new, old)
}

/// The value of `old` for which `new` gives another: "moved from 3000 to 3001", "Grafana is now on 3001".
fn replaced_value(old: &Fact, new: &Fact) -> Option<Value> {
    if old.line == new.line
        || new.voice == Voice::Tool
        || old.cues.has(Cue::Forbid)
        || new.cues.has(Cue::Forbid)
    {
        return None;
    }
    let is_rival = |value: &Value| {
        let is_new = |other: &Value| other.kind == value.kind && !old.values.contains(other);
        (value.kind.is_exact() || value.kind == ValueKind::Version) && new.values.iter().any(is_new)
    };
    old.values.iter().copied().filter(is_rival).find(|value| {
        if new.dropped == Some(value.term) {
            return true;
        }
        let (before, after) = (specific(old), specific(new));
        let (shared, shared_back) = (words::share(&before, &after), words::share(&after, &before));
        let is_restated = shared == 1.0 && shared_back == 1.0 && old.kind == Kind::Infra;
        let is_changed = new.cues.has(Cue::Change) && shared.max(shared_back) > 0.5;
        !words::has(&new.words, value.term) && (is_restated || is_changed)
    })
}

fn changes_state(old: &Fact, new: &Fact) -> bool {
    let name = |fact: &Fact| {
        fact.words
            .iter()
            .find(|word| word.class != Class::Common)
            .map(|word| word.term)
    };
    let differ =
        matches!((old.state(), new.state()), (Some(before), Some(after)) if before != after);
    differ && !old.has_exact_value() && name(old) == name(new)
}

/// The words that name what a fact's values belong to.
fn specific(fact: &Fact) -> Vec<Word> {
    fact.subject()
        .into_iter()
        .filter(|word| word.class != Class::Common)
        .collect()
}
