//! The lines of the exchange, and how they are read and written.

use std::io;

use aq_core::model::{Answer, ModelError, Usage};
use aq_core::os::ProcessError;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::engine::quote;

/// The version that every line carries.
pub const VERSION: u32 = 1;

/// The longest line.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// Why an exchange broke down.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The other half left before the end.
    #[error("the other half of the exchange left before the result")]
    Closed,
    /// The other half speaks another version.
    #[error(
        "the other half of the exchange speaks version {0}, not {VERSION}; install the same aq on both sides"
    )]
    Version(u64),
    /// A line is too long.
    #[error("a line of the exchange is over {} MiB; split the review by path or by commit", MAX_LINE_BYTES >> 20)]
    TooLong,
    /// A line is malformed or out of place.
    #[error("the other half of the exchange {0}")]
    Protocol(String),
    /// The guest asked for more than its limits allow.
    #[error("the sandbox asked for {0}, so the exchange was ended")]
    OverLimit(String),
    /// The guest's process ended without a result.
    #[error(
        "the sandbox ended without a result ({0}); check that its command passes stdin on and can run aq"
    )]
    Exited(String),
    /// The guest's process could not be run to its end.
    #[error(transparent)]
    Process(#[from] ProcessError),
    /// The host was told to stop.
    #[error("the exchange was stopped before its result")]
    Stopped,
    /// A pipe failed.
    #[error("the exchange broke off: {0}")]
    Io(#[from] io::Error),
}

/// What the guest was started for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// `review`, or the name of one of the host's hooks.
    pub name: String,
    /// Its inputs.
    #[serde(default)]
    pub data: Value,
}

/// What a guest can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A model call: a [`Request`](aq_core::model::Request), answered by a [`Completion`].
    Model,
    /// A run of an agent that edits in place.
    Fix,
    /// `{"text": …}` for the person who waits. It needs no reply.
    Progress,
    /// A person's yes or no.
    Approval,
    /// A message to one of the host's chats.
    Alert,
}

/// The reply to a model call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Completion {
    text: String,
    #[serde(default)]
    model: Option<String>,
    #[serde(default)]
    usage: Option<Tokens>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        Self::call(tokens.input_tokens, tokens.output_tokens)
    }
}

impl From<Usage> for Tokens {
    fn from(
        Usage {
            input_tokens,
            output_tokens,
            ..
        }: Usage,
    ) -> Self {
        Self {
            input_tokens,
            output_tokens,
        }
    }
}

impl From<Completion> for Answer {
    fn from(Completion { text, model, usage }: Completion) -> Self {
        Self {
            text,
            model: model.as_deref().map(quote),
            usage: usage.unwrap_or_default().into(),
        }
    }
}

impl From<Answer> for Completion {
    fn from(Answer { text, model, usage }: Answer) -> Self {
        Self {
            text,
            model,
            usage: Some(usage.into()),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(super) enum Line {
    Event(Event),
    Request {
        id: u64,
        kind: Kind,
        data: Value,
    },
    Reply {
        id: u64,
        #[serde(default, skip_serializing_if = "Value::is_null")]
        data: Value,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<Fault>,
    },
    Cancel {
        id: u64,
    },
    Result {
        data: Value,
    },
}

/// Why the host could not do what was asked.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Fault {
    pub kind: FaultKind,
    #[serde(default)]
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Tokens>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum FaultKind {
    Timeout,
    Truncated,
    Refused,
    #[serde(other)]
    Unavailable,
}

impl Fault {
    /// An engine's own words stay on the host: they may name its paths, its endpoint or its account.
    pub(super) fn of(error: &ModelError) -> Self {
        let (kind, message) = match error {
            ModelError::Timeout(_) => (FaultKind::Timeout, ""),
            ModelError::Truncated(_) => (FaultKind::Truncated, ""),
            ModelError::Refused(reason, _) => (FaultKind::Refused, reason.as_str()),
            _ => (
                FaultKind::Unavailable,
                "the engine outside the sandbox failed",
            ),
        };
        Self {
            kind,
            message: message.to_owned(),
            usage: Some(error.usage().into()),
        }
    }

    /// The error of a request that was made `waited` seconds ago.
    pub(super) fn into_error(self, waited: u64) -> ModelError {
        let usage = self.usage.unwrap_or_default().into();
        match self.kind {
            FaultKind::Timeout => ModelError::Timeout(waited),
            FaultKind::Truncated => ModelError::Truncated(usage),
            FaultKind::Refused => ModelError::Refused(quote(&self.message), usage),
            FaultKind::Unavailable => ModelError::Unavailable(quote(&self.message)),
        }
    }
}

impl Line {
    pub(super) fn encode(&self) -> Result<Vec<u8>, Error> {
        #[derive(Serialize)]
        struct Versioned<'a> {
            version: u32,
            #[serde(flatten)]
            line: &'a Line,
        }
        let mut bytes = serde_json::to_vec(&Versioned {
            version: VERSION,
            line: self,
        })
        .map_err(io::Error::from)?;
        bytes.push(b'\n');
        if bytes.len() > MAX_LINE_BYTES {
            Err(Error::TooLong)
        } else {
            Ok(bytes)
        }
    }

    fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let foreign = || {
            let start = String::from_utf8_lossy(&bytes[..bytes.len().min(2000)]);
            Error::Protocol(format!(
                "sent a line that is not part of it: {}",
                quote(&start)
            ))
        };
        let value: Value = serde_json::from_slice(bytes).map_err(|_| foreign())?;
        match value["version"].as_u64() {
            Some(version) if version != u64::from(VERSION) => Err(Error::Version(version)),
            Some(_) => serde_json::from_value(value).map_err(|error| {
                Error::Protocol(format!(
                    "sent a malformed line: {}",
                    quote(&error.to_string())
                ))
            }),
            None => Err(foreign()),
        }
    }
}

/// Reads lines without ever holding more than one.
pub(super) struct Lines<R> {
    reader: BufReader<R>,
    partial: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub(super) fn new(reader: R) -> Self {
        Self {
            reader: BufReader::with_capacity(64 << 10, reader),
            partial: Vec::new(),
        }
    }

    /// The next line. Dropping the future loses nothing.
    pub(super) async fn next(&mut self) -> Result<Line, Error> {
        let room = MAX_LINE_BYTES - self.partial.len();
        (&mut self.reader)
            .take(room as u64)
            .read_until(b'\n', &mut self.partial)
            .await?;
        let line = std::mem::take(&mut self.partial);
        match line.len() {
            0 => Err(Error::Closed),
            MAX_LINE_BYTES if !line.ends_with(b"\n") => Err(Error::TooLong),
            _ => Line::decode(&line),
        }
    }
}
