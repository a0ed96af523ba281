//! Which of the user's words go into the note.

use std::cmp::Reverse;

use aq_core::text::clip;

use super::conversation::{Conversation, LaterSentence};
use super::from_agent::{is_replaced, is_taken_up};
use super::{Quotation, Section, steps};
use crate::signal::{Kind, Origin, Signal, Voice, find_values};
use crate::words::{self, Cue, Cues, Mood};

const MAX_ANSWERS: usize = 8;
const MAX_REMARKS: usize = 10;
/// A request of up to this many sentences is quoted whole. Of a longer one, this many lost ones are.
const MAX_REQUEST_SENTENCES: usize = 8;
/// Messages that were typed one after another can all wait for a reply, but only the last few are taken to.
const MAX_WAITING_MESSAGES: usize = 2;
/// Sentences of one message are quoted together up to this length.
const MAX_REMARK_BYTES: usize = 360;

fn is_users_message(signal: &Signal) -> bool {
    signal.voice == Voice::User && signal.origin == Origin::Message
}

/// The standing rules that the summary lost. The most important and newest come first, in case not all fit.
pub(super) fn rules(signals: &[Signal], conversation: &Conversation<'_>) -> Vec<Quotation> {
    let mut rules: Vec<_> = signals
        .iter()
        .enumerate()
        .filter(|(_, signal)| signal.standing && signal.is_missing())
        .collect();
    rules.sort_by(|(_, a), (_, b)| {
        b.importance
            .total_cmp(&a.importance)
            .then(b.line.cmp(&a.line))
    });
    // Far fewer than this fill a note.
    rules.truncate(300);
    let quote = |(position, rule): (usize, &Signal)| {
        let text = rule.quote.as_deref()?;
        let message = conversation
            .message(rule.line)
            .filter(|message| is_users_message(rule) && message.text.contains('\n'));
        let list = message
            .and_then(|message| steps::list_around(&conversation.masked(message.text), text));
        // A list with a step that was taken back since cannot be quoted whole.
        let list = list.filter(|list| {
            list[1..]
                .iter()
                .all(|step| still_stands(step, rule.line, signals))
        });
        Some(Quotation::of_lines(
            Section::Rules,
            position,
            list.unwrap_or(vec![text.to_owned()]),
        ))
    };
    rules.into_iter().filter_map(quote).collect()
}

fn still_stands(step: &str, line: usize, signals: &[Signal]) -> bool {
    let text = step.split_once(". ").map_or(step, |(_, text)| text);
    let is_too_short_for_a_signal = text.split(' ').count() <= 3;
    let mut of_message = signals.iter().filter(|signal| signal.line == line);
    is_too_short_for_a_signal
        || of_message.any(|signal| {
            signal.text.contains(text.trim_end_matches('…')) || text.contains(&*signal.text)
        })
}

/// The request that the agent was working on, if the summary lost some of it.
pub(super) fn open_request(signals: &[Signal], conversation: &Conversation<'_>) -> Vec<Quotation> {
    let is_request = |signal: &&Signal| is_users_message(signal) && !signal.standing;
    let mut lines: Vec<usize> = signals
        .iter()
        .filter(is_request)
        .map(|signal| signal.last_line)
        .collect();
    lines.sort_unstable_by_key(|&line| Reverse(line));
    lines.dedup();
    lines.truncate(MAX_WAITING_MESSAGES + 1);

    let mut quotations = Vec::new();
    for line in lines {
        let sentences: Vec<&Signal> = signals
            .iter()
            .filter(is_request)
            .filter(|signal| signal.last_line == line)
            .collect();
        if sentences.iter().any(|signal| signal.is_missing())
            && is_open(&sentences, line, conversation)
        {
            quotations.extend(quote_request(&sentences, line, conversation));
        }
    }
    quotations.extend(accepted_offer(signals, conversation));
    quotations
}

/// An offer of the agent's that the user said yes to, while the agent is still at it.
fn accepted_offer(signals: &[Signal], conversation: &Conversation<'_>) -> Option<Quotation> {
    let is_accepted =
        |signal: &&Signal| signal.origin == Origin::Offer && signal.kind == Kind::Decision;
    let offer = signals
        .iter()
        .rev()
        .find(is_accepted)
        .filter(|offer| offer.is_missing())?;
    let reply = conversation
        .after(offer.last_line)
        .iter()
        .find(|message| message.is_by_user)?;
    if conversation.replies_after(reply.line).next().is_some() {
        return None;
    }
    let answer = words::plain(&conversation.masked(reply.text));
    Some(Quotation::new(
        Section::Request,
        reply.line,
        &format!("{} → {}", offer.text, clip(&answer, 200)),
    ))
}

fn is_open(sentences: &[&Signal], line: usize, conversation: &Conversation<'_>) -> bool {
    let mut replies = conversation.replies_after(line).peekable();
    if replies.peek().is_none() {
        return !conversation.is_older_than(line, MAX_WAITING_MESSAGES);
    }
    let is_newest = sentences.iter().any(|signal| signal.newest);
    // "It is broken" sets a task too, and "it is at 10.0.0.6" does not.
    let sets_task = sentences.iter().any(|signal| match mood(signal) {
        Mood::Question => false,
        Mood::Statement => signal.kind == Kind::Request && find_values(&signal.text).is_empty(),
        _ => signal.kind == Kind::Request,
    });
    is_newest
        && sets_task
        && !conversation.is_older_than(line, 3)
        && replies.all(|reply| reply.leaves_request_open())
}

fn quote_request(
    sentences: &[&Signal],
    line: usize,
    conversation: &Conversation<'_>,
) -> Vec<Quotation> {
    let is_short = sentences.len() <= MAX_REQUEST_SENTENCES;
    let message = conversation
        .message(line)
        .map(|message| conversation.masked(message.text))
        .unwrap_or_default();
    let wanted = sentences
        .iter()
        .filter(|signal| is_short || signal.is_missing());
    let quote = |signal: &&Signal| {
        let text = signal.quote.as_deref()?;
        let list = steps::list_around(&message, text);
        Some(Quotation::of_lines(
            Section::Request,
            line,
            list.unwrap_or(vec![text.to_owned()]),
        ))
    };
    wanted
        .filter_map(quote)
        .take(MAX_REQUEST_SENTENCES)
        .collect()
}

/// The user's answers that the summary lost, each with its question, the newest first.
pub(super) fn answers(signals: &[Signal]) -> Vec<Quotation> {
    let lost = signals
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, signal)| signal.origin == Origin::Answer && signal.is_missing());
    let quote = |(position, signal): (usize, &Signal)| {
        Some(Quotation::new(
            Section::Answers,
            position,
            signal.quote.as_deref()?,
        ))
    };
    lost.filter_map(quote).take(MAX_ANSWERS).collect()
}

/// What the user chose, corrected, told or put off, as far as it outlasts the turn that it was said in.
pub(super) fn lasting_remarks(
    signals: &[Signal],
    conversation: &mut Conversation<'_>,
) -> Vec<Quotation> {
    let messages = signals.chunk_by(|a, b| a.line == b.line).rev();
    let mut quotations = Vec::new();
    for message in messages {
        if quotations.len() >= MAX_REMARKS || conversation.is_too_old_to_check(message[0].line) {
            break;
        }
        quotations.extend(remarks_in(message, conversation));
    }
    quotations
}

fn remarks_in(message: &[Signal], conversation: &mut Conversation<'_>) -> Vec<Quotation> {
    let line = message[0].line;
    // A rule with an address in it is also a signal for that address.
    let is_rule = |signal: &Signal| {
        message
            .iter()
            .any(|other| other.standing && other.text == signal.text)
    };
    let is_remark = |signal: &&Signal| {
        signal.voice == Voice::User && signal.origin != Origin::Answer && !is_rule(signal)
    };
    let mut sentences: Vec<&Signal> = message.iter().filter(is_remark).collect();
    if !sentences.iter().any(|signal| signal.is_worth_restoring()) {
        return Vec::new();
    }
    let purpose = Purpose::of(&sentences, conversation);
    sentences.retain(|signal| {
        signal.quote.is_some() && lasts(signal, purpose) && !is_in_doubt(signal, conversation)
    });

    let mut texts: Vec<&str> = sentences.iter().map(|signal| &*signal.text).collect();
    texts.dedup();
    let together = texts.join(" ");
    let is_prose = conversation
        .message(line)
        .is_some_and(|message| !message.text.contains('\n'));
    sentences.retain(|signal| signal.is_worth_restoring());
    if is_prose && together.len() <= MAX_REMARK_BYTES && !sentences.is_empty() {
        texts = vec![&together];
    } else {
        texts = sentences
            .iter()
            .map(|signal| &*signal.text)
            .take(4)
            .collect();
    }
    texts
        .into_iter()
        .filter(|text| stands_alone(text, conversation))
        .map(|text| Quotation::new(Section::UserRemarks, line, text))
        .collect()
}

/// What a message as a whole was for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// It objects to how the agent worked. Its questions are rhetorical.
    Correction,
    /// It only tells the agent something, and no work followed.
    Information,
    /// It sets a task or asks a question. Its statements describe how things were before that was dealt with.
    Task,
}

impl Purpose {
    fn of(sentences: &[&Signal], conversation: &Conversation<'_>) -> Self {
        let cues = || sentences.iter().map(|signal| Cues::of(&signal.text));
        if cues().any(reports_fault) {
            return Self::Task;
        }
        if cues().any(|cues| cues.has(Cue::Objection)) {
            return Self::Correction;
        }
        let reply = conversation.replies_after(sentences[0].line).next();
        let led_to_work = reply.is_none_or(|reply| reply.follows_work);
        let only_tells = sentences
            .iter()
            .all(|signal| mood(signal) == Mood::Statement);
        if only_tells && !led_to_work && !cues().any(|cues| cues.has(Cue::Today)) {
            Self::Information
        } else {
            Self::Task
        }
    }
}

/// Whether a sentence is of a kind that is still true after its turn.
fn lasts(signal: &Signal, purpose: Purpose) -> bool {
    let cues = Cues::of(&signal.text);
    match (signal.origin, signal.kind, mood(signal)) {
        (Origin::PlanDecision, ..) => true,
        (Origin::Plan, ..) => false,
        (_, Kind::Pending, _) => true,
        _ if reports_fault(cues) || cues.has(Cue::ScratchThat) => false,
        (_, Kind::Infra, Mood::Statement | Mood::Manner) => true,
        (_, Kind::Decision, Mood::Task) => cues.has(Cue::Choice),
        (_, _, Mood::Task) => false,
        (_, _, Mood::Question) => purpose == Purpose::Correction,
        (_, _, Mood::Manner | Mood::Habit) => {
            cues.any([Cue::Choice, Cue::InsteadOf, Cue::Method, Cue::CallOff])
        }
        (_, _, Mood::Statement) => {
            purpose != Purpose::Task
                || cues.any([Cue::Choice, Cue::InsteadOf, Cue::Preference, Cue::CallOff])
        }
    }
}

/// Whether anything that was said later may have finished, changed or cancelled it.
fn is_in_doubt(signal: &Signal, conversation: &mut Conversation<'_>) -> bool {
    if signal.kind == Kind::Pending {
        return is_taken_up(signal, conversation);
    }
    let words = conversation.words(&signal.text);
    let changes_it = |later: &LaterSentence<'_>| {
        let changes = later.cues.any([
            Cue::Revise,
            Cue::Retract,
            Cue::CallOff,
            Cue::InsteadOf,
            Cue::Forbid,
        ]);
        let overlap = f32::max(
            words::share(&words, &later.words),
            words::share(&later.words, &words),
        );
        later.is_by_user && changes && overlap >= 0.45
    };
    conversation.has_later_word(signal.last_line, &words, changes_it)
        || is_replaced(signal, conversation)
}

/// Whether a reader who has nothing else can tell what `text` is about.
fn stands_alone(text: &str, conversation: &mut Conversation<'_>) -> bool {
    let substance = words::substance(&conversation.words(text));
    let needed = if words::points_back(text) { 4.0 } else { 2.0 };
    let is_new_value = Cues::of(text).has(Cue::Change) && !find_values(text).is_empty();
    (substance >= needed || is_new_value) && !text.ends_with([':', '：'])
}

/// The "can't" of "can't we use Caddy?" reports no fault.
fn reports_fault(cues: Cues) -> bool {
    cues.has(Cue::Fault) && !cues.any([Cue::Choice, Cue::Objection])
}

fn mood(signal: &Signal) -> Mood {
    Mood::of(&signal.text, Cues::of(&signal.text))
}
