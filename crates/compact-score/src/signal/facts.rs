//! The facts that hold at one point of a session.

use std::sync::Arc;

use foldhash::HashMap;

use super::fact::Fact;
use super::revision::{self, Revision};
use super::{Kind, Voice};
use crate::words::{Class, Cue, Term, Vocabulary};

/// A new fact is compared with this many of the latest that share each of its words, which keeps the cost linear.
const NEIGHBOURS: usize = 4;
/// A report of finished work is compared with this many of the latest tasks.
const RECENT_TASKS: usize = 50;

/// A sentence that takes something back is compared with this many of the latest rules.
const RECENT_RULES: usize = 200;

/// The position of a fact. It holds until the next [`Facts::keep_best`].
type Slot = usize;

#[derive(Default)]
pub(super) struct Facts {
    /// In the order in which they were first said. `None` is one that no longer holds.
    slots: Vec<Option<Fact>>,
    by_text: HashMap<(Kind, Arc<str>), Slot>,
    /// The latest facts with each word, the newest first.
    by_term: HashMap<Term, [Slot; NEIGHBOURS]>,
    tasks: Vec<Slot>,
    /// The rules that are meant to end.
    holds: Vec<Slot>,
    /// The latest standing rules. A word is often shared by more facts than [`NEIGHBOURS`], and a rule that the
    /// user takes back must be found however long ago it was said.
    rules: Vec<Slot>,
}

impl Facts {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Fact> {
        self.slots.iter().flatten()
    }

    /// Adds a fact, merges it with one that it repeats, and retires those that it overturns.
    pub(super) fn add(&mut self, vocabulary: &mut Vocabulary, new: Fact) {
        // The agent's account of an error was first taken by itself, and is now the second half of a pair.
        if new.kind == Kind::ErrorFix
            && let Some(account) = new.quote.clone()
            && account != new.text
            && let Some(slot) = self.by_text.remove(&(Kind::ErrorFix, account))
        {
            self.slots[slot] = None;
        }
        let same_text = self.by_text.get(&(new.kind, new.text.clone())).copied();
        let mut repeated = same_text.filter(|&slot| {
            self.slots[slot]
                .as_ref()
                .is_some_and(|old| old.values == new.values)
        });
        for slot in self.neighbours(&new) {
            let Some(old) = &mut self.slots[slot] else {
                continue;
            };
            match revision::between(old, &new) {
                Some(Revision::Repeats) => repeated = repeated.or(Some(slot)),
                Some(Revision::Replaces(value))
                    if old
                        .values
                        .iter()
                        .any(|other| *other != value && other.kind.is_exact()) =>
                {
                    old.values.retain(|other| *other != value);
                    old.words.retain(|word| word.term != value.term);
                    old.quote = None;
                }
                Some(Revision::Replaces(_) | Revision::Overturns) => self.slots[slot] = None,
                None => {}
            }
        }
        match repeated.and_then(|slot| self.slots[slot].as_mut()) {
            Some(old) if old.voice != Voice::User && new.importance > old.importance => *old = new,
            Some(old) => {
                old.last_line = new.last_line;
                old.turn = new.turn;
                old.epoch = new.epoch;
                old.importance = old.importance.max(new.importance);
                old.standing |= new.standing;
            }
            None => {
                vocabulary.count(&new.words);
                self.push(new);
            }
        }
    }

    pub(super) fn has_open_tasks(&self) -> bool {
        !self.tasks.is_empty()
    }

    /// Retires the latest pending tasks for which `is_finished` holds.
    pub(super) fn finish(&mut self, is_finished: impl Fn(&Fact) -> bool) {
        let recent = self
            .tasks
            .split_off(self.tasks.len().saturating_sub(RECENT_TASKS));
        for slot in recent {
            self.slots[slot].take_if(|task| is_finished(task));
            self.tasks
                .extend(self.slots[slot].is_some().then_some(slot));
        }
    }

    /// Retires the holds for which `is_ended` is true.
    pub(super) fn end_holds(&mut self, is_ended: impl Fn(&Fact) -> bool) {
        self.holds
            .drain(..self.holds.len().saturating_sub(RECENT_TASKS));
        self.holds.retain(|&slot| {
            self.slots[slot].take_if(|hold| is_ended(hold));
            self.slots[slot].is_some()
        });
    }

    pub(super) fn has_holds(&self) -> bool {
        !self.holds.is_empty()
    }

    /// Retires what the user asked for on `line`. Its rules go too if they were all that it said.
    pub(super) fn cancel_message(&mut self, line: usize) {
        let is_of_message = |fact: &Fact| fact.line == line && fact.voice == Voice::User;
        let earlier = self
            .slots
            .iter()
            .rposition(|slot| slot.as_ref().is_some_and(|fact| fact.line < line));
        let slots = &mut self.slots[earlier.map_or(0, |slot| slot + 1)..];
        let has_task = slots
            .iter()
            .flatten()
            .any(|fact| is_of_message(fact) && !fact.standing);
        for slot in slots {
            slot.take_if(|fact| is_of_message(fact) && !(fact.standing && has_task));
        }
    }

    /// Ends the rules of a finished plan. "Leave the parser as it is" was about that plan's work.
    pub(super) fn end_plan_rules(&mut self, line: usize) {
        for &slot in self.rules.iter().rev().take(RECENT_RULES) {
            if let Some(rule) = &mut self.slots[slot]
                && rule.last_line == line
                && !rule.cues.has(Cue::Forever)
            {
                rule.standing = false;
            }
        }
    }

    /// Keeps the `max` most valuable facts of each kind, and `max_rules` standing rules beside them. Returns how many
    /// were dropped.
    pub(super) fn keep_best(
        &mut self,
        max: usize,
        max_rules: usize,
        value: impl Fn(&Fact) -> f32,
    ) -> usize {
        let mut facts = std::mem::take(&mut self.slots);
        // Facts are large, so their positions are sorted and they stay where they are.
        let mut ranked: Vec<(Slot, &Fact, f32)> = Vec::new();
        for (slot, fact) in facts.iter().enumerate() {
            ranked.extend(fact.as_ref().map(|fact| (slot, fact, value(fact))));
        }
        ranked.sort_by(|(_, a, a_value), (_, b, b_value)| {
            b_value
                .total_cmp(a_value)
                .then(b.last_line.cmp(&a.last_line))
        });
        let mut counts = HashMap::<_, usize>::default();
        let mut dropped = Vec::new();
        for (slot, fact, _) in ranked {
            let count = counts.entry((fact.kind, fact.standing)).or_default();
            *count += 1;
            let limit = if fact.standing { max_rules } else { max };
            if *count > limit {
                dropped.push(slot);
            }
        }
        for &slot in &dropped {
            facts[slot] = None;
        }

        self.slots.reserve(facts.len());
        self.by_text.clear();
        self.by_term.clear();
        self.tasks.clear();
        self.holds.clear();
        self.rules.clear();
        for fact in facts.into_iter().flatten() {
            self.push(fact);
        }
        dropped.len()
    }

    fn push(&mut self, fact: Fact) {
        let slot = self.slots.len();
        self.by_text.insert((fact.kind, fact.text.clone()), slot);
        for term in telling_terms(&fact) {
            let latest = self.by_term.entry(term).or_insert([slot; NEIGHBOURS]);
            latest.rotate_right(1);
            latest[0] = slot;
        }
        self.tasks
            .extend((fact.kind == Kind::Pending).then_some(slot));
        self.holds.extend(fact.hold.map(|_| slot));
        self.rules.extend(fact.standing.then_some(slot));
        self.slots.push(Some(fact));
    }

    fn neighbours(&self, fact: &Fact) -> Vec<Slot> {
        let terms = telling_terms(fact).chain(fact.dropped);
        let mut slots: Vec<Slot> = terms
            .filter_map(|term| self.by_term.get(&term))
            .flatten()
            .copied()
            .collect();
        if fact.voice == Voice::User && fact.cues.any([Cue::Retract, Cue::Revise]) {
            slots.extend(self.rules.iter().rev().take(RECENT_RULES));
        }
        slots.sort_unstable();
        slots.dedup();
        slots
    }
}

fn telling_terms(fact: &Fact) -> impl Iterator<Item = Term> {
    let words = fact.words.iter().filter(|word| {
        fact.kind != Kind::File && !matches!(word.class, Class::Common | Class::Glyph)
    });
    words.map(|word| word.term)
}
