//! Finds what a summary owes to the conversation before it.

mod agent;
mod answer;
mod fact;
mod facts;
mod message;
mod plan;
mod preview;
mod revision;
mod tool_calls;
mod tracker;
mod user;
mod values;
mod withdrawal;
mod wording;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use fact::Fact;
pub(crate) use plan::OpenPlan;
pub(crate) use preview::{Preview, previews};
pub(crate) use tracker::{OwedFact, Tracker, overridden_by};
pub(crate) use values::{ValueKind, find as find_values};

/// The most characters in a signal's text.
pub(crate) const MAX_TEXT_CHARS: usize = 300;

/// A summary that comes this close to keeping a signal has its sense.
const NEARLY_KEPT: f32 = 0.93;

/// What sort of thing a signal is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Something that the user asked for.
    Request,
    /// A choice that was made, or a constraint that stands.
    Decision,
    /// An address, port, container, version, path or service state.
    Infra,
    /// Work that is still to do.
    Pending,
    /// An error and what cured it.
    ErrorFix,
    /// A file that was changed.
    File,
}

impl Kind {
    /// Every kind, the heaviest first.
    pub const ALL: [Self; 6] = [
        Self::Request,
        Self::Decision,
        Self::Infra,
        Self::Pending,
        Self::ErrorFix,
        Self::File,
    ];

    /// Its weight in the score.
    pub fn weight(self) -> f32 {
        match self {
            Self::Request => 3.0,
            Self::Decision => 2.0,
            Self::Infra | Self::Pending | Self::ErrorFix => 1.0,
            Self::File => 0.5,
        }
    }

    /// Its name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Request => "request",
            Self::Decision => "decision",
            Self::Infra => "infra",
            Self::Pending => "pending",
            Self::ErrorFix => "error fix",
            Self::File => "file",
        }
    }
}

/// Whose words a signal quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Voice {
    /// The user's.
    User,
    /// The agent's.
    Agent,
    /// In whole or part a tool's output, or text that the user pasted. Nobody vouches for it.
    Tool,
}

/// The part of the conversation that a signal comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A message, or a tool call.
    Message,
    /// The user's answer to a question.
    Answer,
    /// An accepted plan.
    Plan,
    /// The decisions or requirements that an accepted plan lists, which outlast its steps.
    PlanDecision,
    /// The agent's to-do list.
    TodoList,
    /// The agent's offer to do something.
    Offer,
}

/// One thing from the conversation, and what became of it. Its text has secrets masked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Signal {
    /// What sort of thing it is.
    pub kind: Kind,
    /// The 1-based line on which it was first said.
    pub line: usize,
    /// The transcript's own words, at most 300 characters.
    pub text: Arc<str>,
    /// Whether it outlived the compaction. `None` if that cannot be told, because the summary is encrypted or
    /// in another language.
    pub kept: Option<bool>,
    /// For a kept signal, the passage that holds it.
    pub evidence: Option<Arc<str>>,
    /// Whose words they are.
    pub voice: Voice,
    /// Whether it is a rule of the user's that lasts.
    pub standing: bool,
    #[serde(skip)]
    pub(crate) origin: Origin,
    /// The line on which it was last said.
    #[serde(skip)]
    pub(crate) last_line: usize,
    /// Whether it is kept because the host keeps that part of the conversation, whatever the summary says.
    #[serde(skip)]
    pub(crate) verbatim: bool,
    /// How much the best passage holds of what it takes to keep it, from 0 to 1.
    #[serde(skip)]
    pub(crate) closeness: f32,
    /// Whether it is from the user's last message that asked for something.
    #[serde(skip)]
    pub(crate) newest: bool,
    /// How much it counts within its kind. A user's recent sentence is about 1.
    #[serde(skip)]
    pub(crate) importance: f32,
    /// The part of the text that may be given back to the agent.
    #[serde(skip)]
    pub(crate) quote: Option<Arc<str>>,
}

impl Signal {
    /// Whether the compaction lost it.
    pub fn is_lost(&self) -> bool {
        self.kept == Some(false)
    }

    /// Whether it is lost, or may be.
    pub(crate) fn is_missing(&self) -> bool {
        self.kept != Some(true)
    }

    /// Whether it is missing, and the summary does not say nearly the same.
    pub(crate) fn is_worth_restoring(&self) -> bool {
        self.is_missing() && self.closeness < NEARLY_KEPT
    }
}
