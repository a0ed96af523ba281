//! An agent's turns, for any host.
//!
//! A host's adapter translates its hooks into [`Event`]s. A [`Session`] remembers, from one event to the
//! next, where the turn began, the loop that is under way, and what earlier turns left unapproved.
//! [`Lineage`] rolls subagents up to the session that started them.

mod lineage;
mod notes;
mod session;
mod tools;

use std::path::PathBuf;

pub use lineage::Lineage;
pub use notes::is_note;
pub use session::{Carried, Session, Span, Turn};
pub use tools::{ToolUse, is_mutating};

/// Something that happened in an agent's session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The host's key for the session, which may be a subagent's.
    pub session: String,
    /// The host's id for the turn, if the event has one.
    pub turn: Option<String>,
    /// The folder that the agent works in, if the event says.
    pub folder: Option<PathBuf>,
    /// What happened.
    pub kind: Kind,
}

/// The kinds of [`Event`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The agent was given something to do.
    Started {
        /// What the user asked for.
        request: String,
    },
    /// A tool is about to run, or has run. A tool that fails may have written all the same.
    Tool {
        /// What it does to files.
        used: ToolUse,
        /// Whether it has run.
        is_done: bool,
    },
    /// The session started a subagent.
    Spawned {
        /// The subagent's key.
        child: String,
    },
    /// One of its subagents finished.
    Returned {
        /// The subagent's key.
        child: String,
    },
    /// The agent holds its turn to be over.
    Ended {
        /// Its last message.
        reply: String,
    },
}
