//! A user's answer, joined to the question without which it means nothing.

use aq_core::text::clip;

use super::fact::{Fact, FactReader};
use super::{Kind, MAX_TEXT_CHARS, Origin, Voice};
use crate::words::{self, Cue, Cues, Mood, Shape};

const MAX_QUESTION_CHARS: usize = 160;
/// A longer reply to a question in prose speaks for itself.
const MAX_REPLY_BYTES: usize = 160;
/// A longer answer can be retold without each of its words.
const MAX_ESSENTIAL_WORDS: usize = 3;
/// An agent's question is in this many of the last lines of its message, above or below the options.
const CLOSING_LINES: usize = 8;

/// The decision that `choice` is, as the answer to `question`.
pub(super) fn fact(reader: &mut FactReader<'_>, question: &str, choice: &str) -> Fact {
    let (question, choice) = (reader.clean(question), reader.clean(choice));
    let question = clip(&question, MAX_QUESTION_CHARS);
    let text = format!("{} = {choice}", question.replace('?', ""));
    let quote = format!("{question} → {}", clip(&choice, MAX_TEXT_CHARS));
    let mut essential = reader.vocabulary.words(&choice);
    essential.retain(|word| word.class.weight() >= 1.0);
    if essential.len() > MAX_ESSENTIAL_WORDS {
        essential.clear();
    }
    // The question's "should" or "don't" is the agent's, and makes no rule.
    Fact {
        origin: Origin::Answer,
        quote: Some(quote.into()),
        question: Some(question.into()),
        essential,
        cues: Cues::default(),
        mood: Mood::Statement,
        forbidden: Vec::new(),
        listed: Vec::new(),
        rejected: Vec::new(),
        ..reader.fact(Voice::User, &text)
    }
    .rated(Kind::Decision, 1.0)
}

/// The question that the agent's `message` ends with and the choice in the user's `reply`, if that is what they are.
pub(super) fn in_prose(message: &str, reply: &str) -> Option<(String, String)> {
    if reply.len() > MAX_REPLY_BYTES || !message.contains(['?', '？']) {
        return None;
    }
    let cues = Cues::of(reply);
    let starts_something =
        |sentence| matches!(Mood::of(sentence, cues), Mood::Task | Mood::Question);
    let is_new_matter = words::sentences(reply).any(starts_something)
        || cues.any([
            Cue::Forbid,
            Cue::Rule,
            Cue::Pleasantry,
            Cue::Fault,
            Cue::Continue,
            Cue::ScratchThat,
        ]);
    if is_new_matter {
        return None;
    }
    let lines: Vec<_> = words::lines(message)
        .filter(|line| line.shape != Shape::Quoted)
        .collect();
    let closing = &lines[lines.len().saturating_sub(CLOSING_LINES)..];
    let questions: Vec<&str> = closing
        .iter()
        .flat_map(|line| words::sentences(line.text))
        .filter(|sentence| sentence.trim_end_matches('*').ends_with(['?', '？']))
        .collect();
    let question = questions[questions.len().saturating_sub(2)..].join(" ");
    let asked = Cues::of(&question);
    if question.is_empty() || asked.has(Cue::WhatNext) {
        return None;
    }
    let is_yes = cues.any([Cue::Assent, Cue::Approve]);
    // A yes to an offer starts a task, and settles no choice.
    let is_choice = asked.has(Cue::Which) && !is_yes || cues.has(Cue::Decline) && reply.len() < 40;
    let is_short_yes = is_yes && !asked.any([Cue::Offer, Cue::Which]) && reply.len() < 40;
    let choice = match option_named(message, reply) {
        Some(option) => format!("{reply} ({option})"),
        None if is_choice || is_short_yes => reply.to_owned(),
        None => return None,
    };
    Some((question, choice))
}

/// The line of `message` that a reply such as "2", "B" or "option 2" points to.
fn option_named<'a>(message: &'a str, reply: &str) -> Option<&'a str> {
    let reply = reply.to_lowercase();
    let mut label = reply.trim_end_matches(['.', '!', '。']);
    for word in ["let's", "go with", "option", "the", "#", "选", "方案"] {
        label = label.trim().trim_start_matches(word);
    }
    let label = match label
        .trim()
        .trim_end_matches("please")
        .trim_end_matches([' ', ','])
    {
        "first" | "first one" => "1",
        "second" | "second one" => "2",
        "third" | "third one" => "3",
        label if label.len() == 1 => label,
        _ => return None,
    };
    let is_labelled = |line: &&str| {
        let line = line
            .trim_start_matches(['#', '*', '-', '(', ' '])
            .to_lowercase();
        let line = line
            .trim_start_matches("option")
            .trim_start_matches("方案")
            .trim_start();
        line.strip_prefix(label)
            .is_some_and(|rest| rest.starts_with(['.', ')', ':', '：', '、', '*']))
    };
    let line = message.lines().rev().find(is_labelled)?;
    Some(line.trim_start_matches(['#', '*', '-', ' ']))
}
