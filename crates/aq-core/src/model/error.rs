//! Why a call gave no answer.

use serde::{Deserialize, Serialize};

use super::Usage;

/// Why a call gave no answer. None of these is a judgement of the code.
///
/// It crosses process boundaries as JSON, so a cause is part of the message and not a source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelError {
    /// The engine could not be reached, or failed before the model ran.
    #[error("{0}")]
    Unavailable(String),
    /// The model began its work, which is billed, and the call then failed.
    #[error("{0}")]
    Aborted(String, Usage),
    /// The provider has no model of the requested name.
    #[error("{0}")]
    UnknownModel(String),
    /// The engine's program exited with a failure.
    #[error("{message}")]
    Exited {
        /// Its exit code, unless a signal ended it.
        code: Option<i32>,
        /// What happened, in the program's words where it gave any.
        message: String,
        /// What it says it spent.
        #[serde(default)]
        usage: Usage,
    },
    /// The deadline passed.
    #[error("the model did not answer within {0} s")]
    Timeout(u64),
    /// The prompt does not fit the model's context window. The server refused it, or read only a part.
    #[error("{message}")]
    PromptTooLong {
        /// What the server did.
        message: String,
        /// How many tokens the server reads, where that shows.
        window: Option<u64>,
        /// What the call cost.
        usage: Usage,
    },
    /// The answer hit the output limit or the context window.
    #[error("the model's answer was cut off")]
    Truncated(Usage),
    /// The model or its provider declined.
    #[error("the model refused: {0}")]
    Refused(String, Usage),
}

impl ModelError {
    /// What the call cost. An answer that is cut off or refused is billed like any other.
    pub fn usage(&self) -> Usage {
        match self {
            Self::Aborted(_, usage)
            | Self::Exited { usage, .. }
            | Self::PromptTooLong { usage, .. }
            | Self::Truncated(usage)
            | Self::Refused(_, usage) => *usage,
            Self::Unavailable(_) | Self::UnknownModel(_) | Self::Timeout(_) => Usage::call(0, 0),
        }
    }
}
