//! What happens in a session, whichever host ran it.

use std::hash::BuildHasher;
use std::ops::Range;

use jiff::Timestamp;

/// An event and the 1-based line of its record.
#[derive(Clone)]
pub(crate) struct Entry {
    pub line: usize,
    pub event: Event,
}

#[derive(Clone)]
pub(crate) enum Event {
    /// The user's own words.
    User(String),
    /// What the agent said.
    Agent(String),
    /// The agent tried something.
    Call(CallId, Action),
    /// The call worked.
    Success(CallId),
    /// The call did not work. The text is the start and end of the output, and empty if the user refused.
    Failure(CallId, String),
    /// The open steps of the agent's plan, which replace those of its last plan.
    Plan(Vec<String>),
    TaskOpened {
        id: String,
        text: String,
    },
    TaskClosed {
        id: String,
    },
    Compaction(Box<Compaction>),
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
    pub time: Option<Timestamp>,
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
