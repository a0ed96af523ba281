//! What happens in a session, whichever host ran it.

use std::hash::BuildHasher;
use std::ops::Range;

use aq_core::secrets::Masker;
use jiff::Timestamp;

/// An event and the 1-based line of its record.
#[derive(Clone)]
pub(crate) struct Entry {
    pub line: usize,
    pub time: Option<Timestamp>,
    pub event: Event,
}

#[derive(Clone)]
pub(crate) enum Event {
    /// The user's own words.
    User(String),
    /// What the agent said.
    Agent(String),
    /// The user answered a question that the agent asked with a tool.
    Answer(Box<Answer>),
    /// The agent put a plan to the user, who has yet to accept it.
    ProposedPlan(String),
    /// The user accepted this plan.
    AcceptedPlan(String),
    /// The agent tried something.
    Call(CallId, Action),
    /// The call worked.
    Success(CallId),
    /// The call did not work. The text is the start and end of the output, and empty if the user refused.
    Failure(CallId, String),
    /// The open items of the agent's to-do list, which replace those of its last one.
    TodoList(Vec<String>),
    TaskOpened {
        id: String,
        text: String,
    },
    TaskClosed {
        id: String,
    },
    Compaction(Box<Compaction>),
}

impl Event {
    /// A compaction beside which the host sends nothing again.
    pub(super) fn compaction(summary: Option<String>, kept_lines: Vec<Range<usize>>) -> Self {
        Self::Compaction(Box::new(Compaction {
            summary,
            kept_lines,
            resent: Vec::new(),
        }))
    }

    pub(crate) fn is_compaction(&self) -> bool {
        matches!(self, Self::Compaction(_))
    }

    /// The text of a message, an answer or a plan.
    pub(crate) fn words(&self) -> Option<&str> {
        match self {
            Self::User(text)
            | Self::Agent(text)
            | Self::ProposedPlan(text)
            | Self::AcceptedPlan(text) => Some(text),
            Self::Answer(answer) => Some(&answer.choice),
            _ => None,
        }
    }

    /// Has `masker` learn the secrets that are labelled in the event's text.
    pub(super) fn add_secrets_to(&self, masker: &mut Masker) {
        match self {
            Self::Failure(_, text) | Self::Call(_, Action::Run(text)) => masker.learn(text),
            Self::Compaction(compaction) => {
                masker.learn(compaction.summary.as_deref().unwrap_or_default());
            }
            // The question is the answer's label, as in "What is the password?"
            Self::Answer(answer) => {
                let label = answer.question.trim_end_matches('?');
                masker.learn(&format!("{label}: {}", answer.choice));
            }
            _ => {
                if let Some(words) = self.words() {
                    masker.learn(words);
                }
            }
        }
    }
}

/// Whether an agent's message is the last of its turn, given the entries that follow it. The others are remarks
/// between tool calls.
pub(crate) fn ends_turn(later: &[Entry]) -> bool {
    later.first().is_none_or(|next| {
        matches!(
            next.event,
            Event::User(_) | Event::Agent(_) | Event::ProposedPlan(_) | Event::Compaction(_)
        )
    })
}

#[derive(Clone, PartialEq)]
pub(crate) struct Answer {
    pub question: String,
    pub choice: String,
}

#[derive(Clone)]
pub(crate) enum Action {
    /// Changes these files.
    Edit(Vec<String>),
    /// Runs a shell command, of which this is the start.
    Run(String),
    /// Uses some other tool, by name.
    Use(String),
}

#[derive(Clone, Default)]
pub(crate) struct Compaction {
    /// `None` if the host stored it encrypted, or not at all.
    pub summary: Option<String>,
    /// The lines that stay in the context word for word.
    pub kept_lines: Vec<Range<usize>>,
    /// Texts that the host sends again beside the summary.
    pub resent: Vec<String>,
}

/// Ties a result to its call. Hosts' ids are long and many, so only a hash is kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CallId(u64);

impl CallId {
    pub(super) fn new(id: &str) -> Self {
        Self(hash(id))
    }
}

pub(super) fn hash(id: &str) -> u64 {
    foldhash::quality::FixedState::default().hash_one(id)
}
