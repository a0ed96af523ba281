//! The messages of a session, and what came after each of them.

use foldhash::HashMap;

use super::History;
use crate::signal::{ValueKind, find_values};
use crate::transcript::{Action, Event, ends_turn};
use crate::words::{self, Class, Cue, Cues, Shape, Term, Vocabulary, Word};

/// Only this much of the end of a conversation is searched for later words on a subject. What is older counts as
/// doubtful, since a later word on it could be missed.
const SEARCHED_BYTES: usize = 512 << 10;

pub(super) struct Message<'a> {
    pub line: usize,
    /// Not masked.
    pub text: &'a str,
    pub is_by_user: bool,
    /// Whether it is the agent's last of a turn.
    pub is_reply: bool,
    /// Whether the agent has called a tool since the user last spoke, other than to write its own memory.
    pub follows_work: bool,
}

/// A sentence that may bear on an earlier one.
pub(super) struct LaterSentence<'a> {
    pub line: usize,
    pub is_by_user: bool,
    pub cues: Cues,
    pub words: Vec<Word>,
    text: &'a str,
}

impl LaterSentence<'_> {
    pub(super) fn values(&self) -> Vec<(ValueKind, &str)> {
        find_values(self.text)
    }
}

pub(super) struct Conversation<'a> {
    history: &'a History,
    messages: Vec<Message<'a>>,
    vocabulary: Vocabulary,
    /// The line from which on [`index`](Self::index) has every sentence.
    searched_from: usize,
    /// Built when it is first needed.
    index: Option<SentenceIndex<'a>>,
}

#[derive(Default)]
struct SentenceIndex<'a> {
    sentences: Vec<LaterSentence<'a>>,
    by_term: HashMap<Term, Vec<usize>>,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(history: &'a History) -> Self {
        let mut messages = Vec::new();
        let mut follows_work = false;
        for (at, entry) in history.entries.iter().enumerate() {
            let (text, is_by_user) = match &entry.event {
                Event::User(text) | Event::AcceptedPlan(text) => (text, true),
                Event::Agent(text) | Event::ProposedPlan(text) => (text, false),
                Event::Call(_, action) => {
                    follows_work |= !writes_memory(action);
                    continue;
                }
                _ => continue,
            };
            follows_work &= !is_by_user;
            let is_reply = !is_by_user && ends_turn(&history.entries[at + 1..]);
            messages.push(Message {
                line: entry.line,
                text,
                is_by_user,
                is_reply,
                follows_work,
            });
        }
        let mut bytes = 0;
        let too_old = messages.iter().rev().find(|message| {
            bytes += message.text.len();
            bytes > SEARCHED_BYTES
        });
        Self {
            history,
            searched_from: too_old.map_or(0, |message| message.line),
            messages,
            vocabulary: Vocabulary::default(),
            index: None,
        }
    }

    /// The message on `line`.
    pub(super) fn message(&self, line: usize) -> Option<&Message<'a>> {
        let at = self.messages.partition_point(|message| message.line < line);
        self.messages.get(at).filter(|message| message.line == line)
    }

    pub(super) fn after(&self, line: usize) -> &[Message<'a>] {
        &self.messages[self
            .messages
            .partition_point(|message| message.line <= line)..]
    }

    /// The agent's last messages of each turn after `line`.
    pub(super) fn replies_after(&self, line: usize) -> impl Iterator<Item = &Message<'a>> + Clone {
        self.after(line).iter().filter(|message| message.is_reply)
    }

    /// Whether the user has spoken more than `count` times since `line`.
    pub(super) fn is_older_than(&self, line: usize, count: usize) -> bool {
        let mut by_user = self.after(line).iter().filter(|message| message.is_by_user);
        by_user.nth(count).is_some()
    }

    pub(super) fn is_too_old_to_check(&self, line: usize) -> bool {
        line < self.searched_from
    }

    /// `text` as a note may show it.
    pub(super) fn masked(&self, text: &str) -> String {
        self.history.masker.mask(&words::tidy(text)).into_owned()
    }

    pub(super) fn words(&mut self, text: &str) -> Vec<Word> {
        self.vocabulary.words(text)
    }

    /// Whether a sentence after `line` shares a specific word with `subject`, and `bears_on_it` holds for it.
    pub(super) fn has_later_word(
        &mut self,
        line: usize,
        subject: &[Word],
        bears_on_it: impl Fn(&LaterSentence<'_>) -> bool,
    ) -> bool {
        let index = self.index();
        let specific = subject
            .iter()
            .filter(|word| !matches!(word.class, Class::Common | Class::Glyph));
        specific
            .filter_map(|word| index.by_term.get(&word.term))
            .any(|uses| {
                let newest_first = uses.iter().rev().map(|&at| &index.sentences[at]);
                newest_first
                    .take_while(|sentence| sentence.line > line)
                    .any(&bears_on_it)
            })
    }

    fn index(&mut self) -> &SentenceIndex<'a> {
        self.index.get_or_insert_with(|| {
            let mut index = SentenceIndex::default();
            for message in self
                .messages
                .iter()
                .filter(|message| message.line > self.searched_from)
            {
                index.add(message, &mut self.vocabulary);
            }
            index
        })
    }
}

impl<'a> SentenceIndex<'a> {
    fn add(&mut self, message: &Message<'a>, vocabulary: &mut Vocabulary) {
        let own_lines = words::lines(message.text).filter(|line| line.shape != Shape::Quoted);
        for text in own_lines.flat_map(|line| words::sentences(line.text)) {
            let words = vocabulary.words(text);
            for word in &words {
                self.by_term
                    .entry(word.term)
                    .or_default()
                    .push(self.sentences.len());
            }
            self.sentences.push(LaterSentence {
                line: message.line,
                is_by_user: message.is_by_user,
                cues: Cues::of(text),
                words,
                text,
            });
        }
    }
}

impl Message<'_> {
    /// Whether this reply leaves the request before it unfinished: it asks back, promises, or reports being stuck.
    pub(super) fn leaves_request_open(&self) -> bool {
        let opening = Cues::of(words::pieces(self.text, 200).next().unwrap_or_default());
        if opening.has(Cue::Done) && !opening.any([Cue::Partly, Cue::Pending]) {
            return false;
        }
        let is_short = self.text.len() < 400;
        let asks_back = self.text.trim_end().ends_with(['?', '？'])
            && !Cues::of(self.text).any([Cue::WhatNext, Cue::Offer]);
        let only_promises =
            opening.has(Cue::Narration) || opening.has(Cue::Acknowledge) && !self.follows_work;
        let is_stuck = opening.has(Cue::Stuck);
        asks_back || is_stuck || is_short && only_promises || opening.any([Cue::Partly, Cue::GoOn])
    }
}

/// A chat's agent saves what it is told to remember. That is no work on a task.
fn writes_memory(action: &Action) -> bool {
    let is_memory = |path: &String| {
        path.contains("memory/") || path.ends_with("MEMORY.md") || path.ends_with("USER.md")
    };
    matches!(action, Action::Edit(paths) if paths.iter().all(is_memory))
}
