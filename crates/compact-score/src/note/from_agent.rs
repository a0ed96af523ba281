//! Which of the agent's own words go into the note.
//!
//! Most of what an agent says describes a moment: a fault that it then fixed, a suggestion that was then taken or
//! turned down. Those never go in. What does is work that is still open, values, and what it did on purpose.

use aq_core::text::clip;

use super::conversation::{Conversation, LaterSentence};
use super::{Quotation, Section};
use crate::signal::{Kind, MAX_TEXT_CHARS, Origin, Signal, ValueKind, Voice, find_values};
use crate::words::{self, Class, Cue, Cues, Word};

const MAX_FILES: usize = 6;
/// Words that come with a value, and do not say whose it is.
const NAMES_OF_KINDS: &str = "port ip address host ct vm container version listen url path";

/// The kinds of thing that are quoted, the most valuable first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Topic {
    /// An item of the agent's to-do list.
    Todo,
    /// An address, a port or an id.
    Value,
    /// Work that it said was left.
    OpenItem,
    /// A choice that it made, or a limit that it ran into.
    Choice,
    /// What cured an error.
    Cure,
    /// A path, a version or a service's state.
    Location,
}

/// How many of each topic are quoted at most, and after how many messages of the user's one is too old to trust.
const LIMITS: [(Topic, usize, usize); 6] = [
    (Topic::Todo, 8, 4),
    (Topic::Value, 6, usize::MAX),
    (Topic::OpenItem, 4, 10),
    (Topic::Choice, 5, 40),
    (Topic::Cure, 3, 40),
    (Topic::Location, 3, 8),
];

/// The agent's lost words that still hold, the most valuable first.
pub(super) fn quotations(
    signals: &[Signal],
    conversation: &mut Conversation<'_>,
) -> Vec<Quotation> {
    let mut candidates = Vec::new();
    for (position, signal) in signals.iter().enumerate().rev() {
        if conversation.is_too_old_to_check(signal.last_line)
            || signal.voice == Voice::User
            || !signal.is_worth_restoring()
        {
            continue;
        }
        if let Some(text) = signal.quote.as_deref().map(without_narration)
            && let Some(topic) = topic(signal, &text)
        {
            candidates.push((topic, position, signal, text));
        }
    }
    let mut quotations = Vec::new();
    for (wanted, count, max_age) in LIMITS {
        let section = match wanted {
            Topic::Todo | Topic::OpenItem => Section::OpenItems,
            _ => Section::AgentNotes,
        };
        let mut of_topic: Vec<_> = candidates
            .iter()
            .filter(|(topic, ..)| *topic == wanted)
            .collect();
        if wanted == Topic::Todo {
            // The next steps matter more than the last ones.
            of_topic.reverse();
        }
        let holding = of_topic.into_iter().filter(|(_, _, signal, text)| {
            !conversation.is_older_than(signal.last_line, max_age)
                && holds(wanted, signal, text, conversation)
        });
        quotations.extend(
            holding
                .take(count)
                .map(|(_, position, _, text)| Quotation::new(section, *position, text)),
        );
    }
    quotations.extend(changed_files(signals));
    quotations
}

fn topic(signal: &Signal, text: &str) -> Option<Topic> {
    let cues = Cues::of(text);
    let has_exact_value = find_values(text).iter().any(|(kind, _)| kind.is_exact());
    let is_settled = !cues.has(Cue::Tentative) && !text.ends_with(['?', '？']);
    let is_trouble = cues.any([Cue::Fault, Cue::Cure]);
    let is_deliberate =
        cues.has(Cue::Deliberate) || cues.has(Cue::InsteadOf) && cues.has(Cue::Done);
    match signal.kind {
        Kind::Pending if signal.origin == Origin::TodoList => Some(Topic::Todo),
        Kind::Pending
            if cues.has(Cue::Condition)
                && text.starts_with(char::is_alphabetic)
                && !has_exact_value =>
        {
            None
        }
        Kind::Pending => Some(Topic::OpenItem),
        _ if !is_settled => None,
        Kind::Infra if has_exact_value && !is_trouble => Some(Topic::Value),
        Kind::Infra if cues.any([Cue::State, Cue::Done]) && !is_trouble => Some(Topic::Location),
        Kind::Decision if is_deliberate && !cues.has(Cue::Fault) => Some(Topic::Choice),
        Kind::ErrorFix
            if cues.has(Cue::Cured) || cues.has(Cue::Deliberate) && !cues.has(Cue::Fault) =>
        {
            Some(Topic::Cure)
        }
        _ => None,
    }
}

fn holds(topic: Topic, signal: &Signal, text: &str, conversation: &mut Conversation<'_>) -> bool {
    let words = conversation.words(text);
    let needed = match topic {
        Topic::Todo => 0.0,
        Topic::Value | Topic::OpenItem => 2.0,
        _ => 3.5,
    };
    let is_label = topic == Topic::Choice && text.is_ascii() && text.split(' ').count() < 6;
    let needs_context = topic != Topic::Todo
        && (is_label
            || words::points_back(text)
            || refers_by_number(text)
            || text.ends_with([':', '：']));
    if words::substance(&words) < needed || needs_context {
        return false;
    }
    match topic {
        // Agents often finish the last item and do not update the list.
        Topic::Todo => {
            conversation
                .replies_after(signal.line)
                .all(|reply| reply.leaves_request_open())
                || !is_taken_up(signal, conversation)
        }
        Topic::OpenItem if signal.origin == Origin::Offer => {
            conversation.after(signal.line).is_empty()
        }
        Topic::OpenItem => !is_taken_up(signal, conversation),
        Topic::Value => {
            !is_replaced(signal, conversation) && !is_revisited(signal, &words, conversation)
        }
        Topic::Choice | Topic::Cure | Topic::Location => {
            !is_revisited(signal, &words, conversation) && !is_replaced(signal, conversation)
        }
    }
}

/// Whether an open item may have been done or called off since.
///
/// Work is seldom reported in the words in which it was listed, so any later mention of it counts, and so does a
/// go-ahead that work followed. An item that is listed as open again has a later `last_line`.
pub(super) fn is_taken_up(item: &Signal, conversation: &mut Conversation<'_>) -> bool {
    let mut later = conversation.after(item.last_line).iter();
    let next_by_user = later.find(|message| message.is_by_user);
    let is_go_ahead = next_by_user.is_some_and(|message| {
        message.text.len() < 40
            && Cues::of(message.text).any([Cue::Approve, Cue::Assent, Cue::Continue])
    });
    let work_followed = later
        .find(|message| message.is_reply)
        .is_some_and(|reply| reply.follows_work);
    if is_go_ahead && work_followed && item.voice == Voice::Agent {
        return true;
    }
    let words = conversation.words(&item.text);
    conversation.has_later_word(item.last_line, &words, |later| {
        let calls_off =
            later.is_by_user && later.cues.any([Cue::CallOff, Cue::Retract, Cue::Decline]);
        let is_about_doing = later.is_by_user || later.cues.any([Cue::Done, Cue::Narration]);
        let needed = if is_about_doing { 0.35 } else { 0.7 };
        calls_off || words::share(&words, &later.words) >= needed && !later.cues.has(Cue::Pending)
    })
}

/// Whether a later sentence gives another value of the same kind for the same thing.
pub(super) fn is_replaced(signal: &Signal, conversation: &mut Conversation<'_>) -> bool {
    let values = find_values(&signal.text);
    if values.is_empty() {
        return false;
    }
    let has_other = |theirs: &[(ValueKind, &str)], kind: ValueKind| {
        theirs
            .iter()
            .any(|value| value.0 == kind && !values.contains(value))
    };
    // Each commit takes the place of the one before, whatever words come with it.
    if values.iter().any(|(kind, _)| *kind == ValueKind::Hash)
        && Cues::of(&signal.text).has(Cue::Commit)
    {
        let mut lines = conversation
            .after(signal.last_line)
            .iter()
            .flat_map(|message| message.text.lines());
        return lines.any(|line| {
            has_other(&find_values(line), ValueKind::Hash) && Cues::of(line).has(Cue::Commit)
        });
    }
    let names_of_kinds = conversation.words(NAMES_OF_KINDS);
    if is_corrected_at_once(signal, &names_of_kinds, conversation) {
        return true;
    }
    let mut words = conversation.words(&signal.text);
    words.retain(|word| word.class != Class::Common && !words::has(&names_of_kinds, word.term));
    let of_values: Vec<Word> = values
        .iter()
        .flat_map(|(_, value)| conversation.words(value))
        .collect();
    let mut subject = words.clone();
    subject.retain(|word| !words::has(&of_values, word.term));
    conversation.has_later_word(signal.last_line, &words, |later| {
        let theirs = later.values();
        let names_a_rival = values.iter().any(|(kind, _)| has_other(&theirs, *kind));
        let repeats_value = values.iter().any(|value| theirs.contains(value));
        let overlap = words::share(&subject, &later.words);
        let says_it_changed = later.cues.has(Cue::Change);
        names_a_rival
            && (says_it_changed && (repeats_value || overlap >= 0.25)
                || !repeats_value && overlap >= 0.6)
    })
}

/// Whether the user's next message is a "sorry, 10.0.0.6" or a "change it to 6380", which names no subject.
fn is_corrected_at_once(
    signal: &Signal,
    names_of_kinds: &[Word],
    conversation: &mut Conversation<'_>,
) -> bool {
    let next = conversation
        .after(signal.last_line)
        .iter()
        .find(|message| message.is_by_user);
    let Some(text) = next.map(|message| message.text) else {
        return false;
    };
    let corrects = Cues::of(text).any([Cue::Change, Cue::Revise, Cue::Decline]);
    let words = conversation.words(text);
    let names_subject = |word: &Word| {
        matches!(word.class, Class::Plain | Class::Pair) && !words::has(names_of_kinds, word.term)
    };
    corrects && words.iter().any(|word| word.class.is_literal()) && !words.iter().any(names_subject)
}

/// Whether a later sentence reports a change to the same subject, or the user objects to it.
fn is_revisited(signal: &Signal, words: &[Word], conversation: &mut Conversation<'_>) -> bool {
    let line = signal.last_line;
    let next_by_user = conversation
        .after(line)
        .iter()
        .find(|message| message.is_by_user);
    let opening = next_by_user.and_then(|message| words::pieces(message.text, 60).next());
    if opening.is_some_and(|text| Cues::of(text).any([Cue::Decline, Cue::ScratchThat])) {
        return true;
    }
    conversation.has_later_word(line, words, |later: &LaterSentence<'_>| {
        let changes = later
            .cues
            .any([Cue::Undone, Cue::Revise, Cue::Retract, Cue::Down]);
        let needed = if changes { 0.3 } else { 0.6 };
        (changes || later.is_by_user || later.cues.has(Cue::Change))
            && words::share(words, &later.words) >= needed
    })
}

/// `text` without the sentences that announce the next move or introduce a list.
fn without_narration(text: &str) -> String {
    let sentences: Vec<&str> = words::sentences(text).collect();
    let tells = |sentence: &&str| !sentence.ends_with([':', '：']) && !is_narration(sentence);
    match sentences.as_slice() {
        [_] if !is_narration(text) => text.to_owned(),
        _ => sentences
            .into_iter()
            .filter(tells)
            .collect::<Vec<_>>()
            .join(" "),
    }
}

fn is_narration(sentence: &str) -> bool {
    let opening = &sentence[..sentence.ceil_char_boundary(16)];
    Cues::of(opening).has(Cue::Narration) && !Cues::of(sentence).has(Cue::Pending)
}

/// Whether it says "#3" of a list that the note does not have.
fn refers_by_number(text: &str) -> bool {
    text.split('#')
        .skip(1)
        .any(|rest| rest.chars().take_while(char::is_ascii_digit).count() == 1)
}

/// The latest changed files that the summary does not name, on one line.
fn changed_files(signals: &[Signal]) -> Option<Quotation> {
    let lost = signals
        .iter()
        .rev()
        .filter(|signal| signal.kind == Kind::File && signal.is_missing());
    let mut paths: Vec<_> = lost
        .take(MAX_FILES)
        .map(|signal| clip(&signal.text, MAX_TEXT_CHARS / 2))
        .collect();
    paths.reverse();
    (!paths.is_empty()).then(|| Quotation::new(Section::Files, 0, &paths.join(", ")))
}
