//! Reads each host's records into one stream of events. Nothing outside this module knows the host.

mod answers;
mod build;
mod claude;
mod codex;
mod credentials;
mod event;
mod json;
mod openclaw;
mod records;
#[cfg(feature = "sqlite")]
mod store;
mod stream;
mod summary;
mod tool;
mod tree;
mod wrappers;

use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;

use aq_core::secrets::Masker;
use serde::Serialize;

use crate::threads;

pub(crate) use event::{Action, Answer, CallId, Compaction, Entry, Event, ends_turn};
pub(crate) use json::text_of;
pub(crate) use records::OnOutput;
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

/// Why a stream or a store gave no transcript. The caller knows the stream's name, and adds it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The content is something else.
    #[error("not a transcript of OpenClaw, pi, Claude Code or Codex: {0}")]
    NotATranscript(OtherContent),
    /// There are more than this many bytes.
    #[error("it holds over {} MiB; audit a part of it, such as its last lines", .0 >> 20)]
    TooLarge(u64),
    /// The content is an SQLite database, which is read in place and not as a stream.
    #[error("an SQLite database, which can hold many sessions; open it as a session store")]
    Database,
    /// SQLite could not read a store.
    #[cfg(feature = "sqlite")]
    #[error("SQLite cannot read the session store")]
    Sqlite {
        /// The store's file.
        path: std::path::PathBuf,
        /// SQLite's reason.
        #[source]
        source: rusqlite::Error,
    },
}

/// What was found in place of a transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OtherContent {
    /// Nothing.
    #[error("it is empty")]
    Empty,
    /// Text or bytes that are not JSON lines.
    #[error("it does not hold one JSON object on each line")]
    NotJsonLines,
    /// JSON lines of another program.
    #[error("its JSON records are of none of these hosts")]
    UnknownRecords,
    /// A gzip file.
    #[error("it is compressed with gzip; unpack it first")]
    Gzip,
    /// A database that is not OpenClaw's.
    #[error("it is an SQLite database without a `transcript_events` table")]
    UnknownDatabase,
}

/// The live branch of one session since its last reset, without the host's own text.
#[derive(Clone, Default)]
pub struct Transcript {
    /// Shared with each audit, which reads them again if it is asked for a note.
    pub(crate) entries: Arc<Vec<Entry>>,
    /// Tool output is most of a stored session, so only what a search asked for is kept.
    pub(crate) outputs: Vec<ToolOutput>,
    /// The lines of tool output that label a credential.
    credential_lines: String,
    /// The number of the last line.
    pub(crate) lines: usize,
    id: Option<String>,
    cwd: Option<String>,
    format: Option<Format>,
    skipped_lines: usize,
}

/// What a tool printed.
#[derive(Clone)]
pub(crate) struct ToolOutput {
    pub line: usize,
    pub text: String,
}

impl Transcript {
    /// Reads JSON lines, plain or compressed with zstd, and recognises the host by their content.
    pub fn read(mut input: impl Read) -> Result<Self, ReadError> {
        Self::read_with(&mut input, &mut |_, _| {})
    }

    /// Like [`read`](Self::read), and shows each tool output to `on_output`.
    pub(crate) fn read_with(
        input: &mut dyn Read,
        on_output: OnOutput<'_>,
    ) -> Result<Self, ReadError> {
        let _span = tracing::debug_span!("read_transcript").entered();
        let transcript = stream::read(input, on_output)?;
        tracing::debug!(
            ?transcript,
            skipped_lines = transcript.skipped_lines,
            "read a transcript"
        );
        Ok(transcript)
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

    /// Has `masker` learn every secret that is labelled anywhere in the session, since it may stand bare elsewhere.
    pub(crate) fn add_secrets_to(&self, masker: &mut Masker) {
        masker.learn(&self.credential_lines);
        let halves = threads::in_halves(&self.entries, |entries| {
            let mut learned = Masker::default();
            for entry in entries {
                entry.event.add_secrets_to(&mut learned);
            }
            learned
        });
        for learned in &halves {
            masker.absorb(learned);
        }
    }

    /// How many compactions there are.
    pub fn compactions(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.event.is_compaction())
            .count()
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
