//! How a user takes back what they said. Nobody else can.
//!
//! People rarely say "I withdraw that rule". They allow the thing, ask for it, choose its rival, or say "go ahead" to
//! an agent that they had told to wait. Each of those has a function here.

use super::Kind;
use super::fact::{Fact, FactReader};
use crate::words::{self, Class, Cue, Cues, Mood, Word};

/// Only this much of the start of a message can be a go-ahead or a "scratch that".
const OPENING_CHARS: usize = 200;

/// The words of "do not change any files", which holds up all work and not one thing.
const ALL_WORK: &str = "change write code file implement touch start execute read only";

/// A rule that is meant to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hold {
    /// "Plan only, and change nothing." Any go-ahead ends it.
    AllWork,
    /// "Don't push yet." A go-ahead for that thing ends it.
    OneThing,
    /// "Skip the tests this time." The next task ends it.
    ThisTask,
}

impl Hold {
    pub(super) fn of(reader: &mut FactReader<'_>, fact: &Fact) -> Option<Self> {
        let cues = fact.cues;
        if cues.has(Cue::Forever) {
            return None;
        }
        if cues.has(Cue::PlanOnly) {
            return Some(Self::AllWork);
        }
        if cues.has(Cue::ThisTime) {
            return Some(Self::ThisTask);
        }
        if !cues.has(Cue::Forbid) {
            return None;
        }
        let all_work = reader.vocabulary.words(ALL_WORK);
        let is_general = |word: &Word| words::has(&all_work, word.term);
        if fact.words.iter().all(is_general)
            || !fact.forbidden.is_empty() && fact.forbidden.iter().all(is_general)
        {
            Some(Self::AllWork)
        } else {
            cues.has(Cue::ForNow).then_some(Self::OneThing)
        }
    }
}

/// How a user's message opens, as far as that bears on what they said before.
pub(super) struct Opening {
    cues: Cues,
    mood: Mood,
    words: Vec<Word>,
    is_question: bool,
}

impl Opening {
    /// `has_holds` says whether it will be asked which holds it [ends](Self::ends).
    pub(super) fn of(reader: &mut FactReader<'_>, message: &str, has_holds: bool) -> Self {
        let text = words::pieces(message, OPENING_CHARS)
            .next()
            .unwrap_or_default();
        let cues = Cues::of(text);
        let may_matter = has_holds || cues.any([Cue::Assent, Cue::Approve]);
        Self {
            cues,
            mood: Mood::of(text, cues),
            words: if may_matter {
                reader.vocabulary.words(text)
            } else {
                Vec::new()
            },
            is_question: text.ends_with(['?', '？']),
        }
    }

    /// Whether the user tells the agent to go on with what it proposed.
    pub(super) fn is_go_ahead(&self) -> bool {
        let is_bare_yes = self.cues.has(Cue::Assent) && words::substance(&self.words) < 1.0;
        let objects = self.cues.any([Cue::PlanOnly, Cue::Decline]) || self.is_question;
        (self.cues.has(Cue::Approve) || is_bare_yes) && !objects && !self.forbids_starting()
    }

    /// "Looks good, but don't start yet."
    fn forbids_starting(&self) -> bool {
        self.cues.has(Cue::Forbid) && self.cues.has(Cue::ForNow)
    }

    /// Whether it takes back the message before it, without saying what that was: "Scratch that."
    pub(super) fn cancels_last_message(&self) -> bool {
        self.cues.has(Cue::ScratchThat)
    }

    /// Whether it ends the hold that `rule` is. `proposal` has the words of the question that it answers, if any.
    pub(super) fn ends(&self, rule: &Fact, proposal: &[Word]) -> bool {
        let is_task = self.mood == Mood::Task && !self.cues.any([Cue::Forbid, Cue::PlanOnly]);
        match rule.hold {
            None => false,
            Some(Hold::ThisTask) => is_task,
            Some(Hold::AllWork) => {
                self.is_go_ahead() && !self.is_bare_ok() || is_task && self.cues.has(Cue::Edit)
            }
            Some(Hold::OneThing) => {
                let names_it = |words: &[Word]| words::share(&rule.forbidden, words) >= 0.5;
                let allows = !self.is_question
                    && !self.cues.has(Cue::Forbid)
                    && (self.mood.is_order() || self.cues.any([Cue::Approve, Cue::Retract]));
                let is_bare = self.cues.has(Cue::Approve) && telling(&self.words).is_empty();
                let is_about_it = names_it(proposal) || is_bare && proposal.is_empty();
                allows && names_it(&self.words) || self.is_go_ahead() && is_about_it
            }
        }
    }

    /// A lone "ok" may only acknowledge.
    fn is_bare_ok(&self) -> bool {
        !self.cues.has(Cue::Approve) && self.cues.has(Cue::Acknowledge)
    }
}

/// Whether the user's `new` sentence takes back the `old` one.
pub(super) fn withdraws(old: &Fact, new: &Fact) -> bool {
    if new.mood == Mood::Question
        || !matches!(old.kind, Kind::Request | Kind::Decision | Kind::Pending)
    {
        return false;
    }
    if new.cues.has(Cue::Forbid) {
        return cancels(old, new)
            || forbids_what_was_chosen(old, new)
            || chooses_otherwise(old, new);
    }
    cancels(old, new) || asks_for_what_was_forbidden(old, new) || chooses_otherwise(old, new)
}

/// "You can restart it now", "Forget the CSV export."
fn cancels(old: &Fact, new: &Fact) -> bool {
    let is_prohibition = old.cues.has(Cue::Forbid);
    let lifts = new.cues.has(Cue::Retract) && !(is_prohibition && new.cues.has(Cue::Forbid));
    // "Skip the tests" calls off a task. It does not lift "never delete the tests".
    let calls_off = new.cues.has(Cue::CallOff) && !old.standing && !is_prohibition;
    if !lifts && !calls_off || new.cues.has(Cue::Exception) {
        return false;
    }
    let subject = if old.forbidden.is_empty() {
        &old.words
    } else {
        &old.forbidden
    };
    let named = telling(&new.words);
    let names_only_it = !named.is_empty() && words::share(&named, &old.words) == 1.0;
    // A permission must name all that was forbidden: "you can read the config" leaves "never edit the config".
    let may_name_a_part = !new.cues.has(Cue::Permit);
    words::share(subject, &new.words) >= 0.7 && (may_name_a_part || !names_another_act(old, new))
        || names_only_it && may_name_a_part
}

fn names_another_act(old: &Fact, new: &Fact) -> bool {
    new.cues.has(Cue::Look) && !old.cues.has(Cue::Look)
}

/// "Don't push to main", and later "Push this to main". A "never" outlasts one such order.
fn asks_for_what_was_forbidden(old: &Fact, new: &Fact) -> bool {
    let is_order = new.mood.is_order() || new.cues.has(Cue::Rule);
    let can_give_way = !old.cues.has(Cue::Forever) || new.standing;
    let affirms = !new.cues.any([Cue::Negate, Cue::Exception]);
    // "Update the tests" is the touching that was forbidden. "Make the tests pass" is not.
    let object = telling(&old.forbidden);
    let edits_it = new.cues.has(Cue::Edit)
        && words::share(&object, &new.words) == 1.0
        && words::share(&telling(&new.words), &object) == 1.0;
    is_order
        && can_give_way
        && affirms
        && (edits_it || words::share(&old.forbidden, &new.words) >= 0.9)
}

/// "Use yarn", and later "Don't use yarn".
fn forbids_what_was_chosen(old: &Fact, new: &Fact) -> bool {
    !old.cues.any([Cue::Forbid, Cue::Negate, Cue::InsteadOf])
        && words::share(&new.forbidden, &old.words) >= 0.9
        && (old.mood == Mood::Task && !old.standing || words::share(&old.words, &new.words) >= 0.5)
}

/// "Use Redis for sessions", and later "Use Postgres instead of Redis" or "Actually, use Postgres for sessions".
fn chooses_otherwise(old: &Fact, new: &Fact) -> bool {
    let is_choice = old.cues.any([Cue::Choice, Cue::Rule])
        || old.standing
        || old.mood == Mood::Manner
        || old.is_answer();
    if !is_choice || old.cues.has(Cue::Forbid) {
        return false;
    }
    let overlap = words::share(&old.words, &new.words);
    let turns_it_down = words::share(&new.rejected, &old.words) >= 0.7
        && words::share(&new.rejected, &old.rejected) == 0.0
        && overlap >= 0.25;
    let only_adds = overlap == 1.0 && old.rejected.is_empty();
    let revises = new.cues.has(Cue::Revise)
        && new.mood != Mood::Task
        && !new.cues.has(Cue::Forbid)
        && !only_adds
        && f32::max(overlap, words::share(&new.words, &old.words)) >= 0.45;
    let is_reversed = words::share(&old.rejected, &new.words) >= 0.7
        && words::share(&old.rejected, &new.rejected) == 0.0
        && new.cues.has(Cue::Revise);
    let repeats_it = overlap >= 0.85 && !is_reversed;
    turns_it_down || is_reversed || revises && !repeats_it || fills_the_same_blank(old, new)
}

/// "Reply in French", and later "From now on reply in German".
fn fills_the_same_blank(old: &Fact, new: &Fact) -> bool {
    if !old.standing || !new.standing || new.cues.has(Cue::Forbid) {
        return false;
    }
    let (old_text, new_text) = (old.text.to_lowercase(), new.text.to_lowercase());
    let mut from_end = old_text.trim_end_matches(['.', '!']).rsplit(' ');
    let (Some(blank), Some(link), Some(verb)) = (from_end.next(), from_end.next(), from_end.next())
    else {
        return false;
    };
    let takes_one_value = matches!(link, "in" | "from" | "to" | "as" | "me");
    let after = new_text.split_once(&format!("{verb} {link} "));
    let replaces = new.cues.any([Cue::Forever, Cue::Revise, Cue::Change]);
    takes_one_value && replaces && after.is_some_and(|(_, value)| !value.contains(blank))
}

/// The words that name a subject, without those of the act of taking it back.
fn telling(words: &[Word]) -> Vec<Word> {
    let is_telling = |word: &&Word| !matches!(word.class, Class::Common | Class::Glyph);
    words.iter().filter(is_telling).copied().collect()
}
