//! Reads each host's records into one stream of events. Nothing outside this module knows the host.

mod claude;
mod codex;
mod event;
mod json;
mod openclaw;
mod records;
#[cfg(feature = "sqlite")]
mod store;
mod summary;
mod tool;
mod tree;
mod wrappers;

use std::fmt;
use std::io::{self, Read};

use serde::Serialize;

pub(crate) use event::{Action, CallId, Compaction, Entry, Event};
#[cfg(feature = "sqlite")]
pub use store::{SessionStore, StoredSession};
pub(crate) use summary::unwrap_summary;

/// The program that wrote a transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// OpenClaw, or pi, whose format it shares.
    Openclaw,
    /// Claude Code.
    ClaudeCode,
    /// Codex.
    Codex,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Openclaw => "OpenClaw",
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
        })
    }
}

/// Why there is no transcript. The caller knows the file's name, and adds it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The content is something else.
    #[error("not a transcript of OpenClaw, pi, Claude Code or Codex: {0}")]
    NotATranscript(&'static str),
    /// There are more than this many bytes.
    #[error("it holds over {} MiB; audit a part of it, such as its last lines", .0 >> 20)]
    TooLarge(u64),
    /// The content is an SQLite database, which is read in place and not as a stream.
    #[error("an SQLite database, which can hold many sessions; open it as a session store")]
    Database,
    /// SQLite refused.
    #[cfg(feature = "sqlite")]
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

/// The live branch of one session since its last reset, without the host's own text.
#[derive(Clone, Default)]
pub struct Transcript {
    pub(crate) entries: Vec<Entry>,
    /// The number of the last line.
    pub(crate) lines: usize,
    id: Option<String>,
    cwd: Option<String>,
    format: Option<Format>,
    skipped_lines: usize,
}

impl Transcript {
    /// Reads JSON lines, plain or compressed with zstd, and recognises the host by their content.
    pub fn read(input: impl Read) -> Result<Self, ReadError> {
        records::read(input)
    }

    /// Adds a message of the user's, for a conversation that no host has stored. It takes one line.
    pub fn push_user(&mut self, text: &str) {
        self.push(Event::User(crate::words::tidy(text).into_owned()));
    }

    /// Adds a message of the agent's. It takes one line.
    pub fn push_agent(&mut self, text: &str) {
        self.push(Event::Agent(text.to_owned()));
    }

    /// The host, unless the transcript was built by hand.
    pub fn format(&self) -> Option<Format> {
        self.format
    }

    /// The host's id for the session.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The folder that the session was started in, if the host says.
    pub fn cwd(&self) -> Option<&str> {
        self.cwd.as_deref()
    }

    /// How many lines were broken or half written.
    pub fn skipped_lines(&self) -> usize {
        self.skipped_lines
    }

    /// How many compactions there are.
    pub fn compactions(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| matches!(entry.event, Event::Compaction(_)))
            .count()
    }

    fn push(&mut self, event: Event) {
        self.lines += 1;
        self.entries.push(Entry {
            line: self.lines,
            event,
        });
    }
}

/// Leaves out the text, in which secrets are not masked yet.
impl fmt::Debug for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transcript")
            .field("id", &self.id)
            .field("format", &self.format)
            .field("lines", &self.lines)
            .finish_non_exhaustive()
    }
}
