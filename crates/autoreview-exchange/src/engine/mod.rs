//! Ready-made [`Model`](aq_core::model::Model)s. None of them needs the repository.
//!
//! `Api` calls Anthropic or any Chat Completions server (feature `http`). [`Agent`] borrows the login of
//! Claude Code, Codex or OpenClaw, and [`Command`] is any program; a [`Launcher`] starts both.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use autoreview_exchange::engine::{Agent, Cli, Launcher};
//! use autoreview_exchange::{Change, Options, Review};
//!
//! # async fn review(change: Change) -> Result<(), autoreview_exchange::engine::SetupError> {
//! let launcher = Launcher::new(std::env::vars_os().collect(), Duration::from_secs(600));
//! let claude = Agent::new(Cli::Claude, launcher.outside("/home/me/project".as_ref()))?;
//! let report = Review::new(&change, Options::default()).run(&claude).await;
//! println!("{}, isolation: {:?}", report.review_status, claude.isolation());
//! # Ok(()) }
//! ```

mod agent;
#[cfg(feature = "http")]
mod api;
mod call_folder;
mod command;
mod confine;
mod launcher;
mod startable;

use std::fmt;
use std::path::PathBuf;

use aq_core::model::{Request, Usage};
use aq_core::{secrets, text};

pub use agent::{Agent, Cli, Login};
#[cfg(feature = "http")]
pub use api::{Api, Provider};
pub use command::Command;
pub use launcher::{Launcher, NESTED};

/// The most that is read of one answer, its envelope included.
const MAX_ANSWER_BYTES: usize = 8 << 20;

/// The most that an engine adds to a request, to learn whether the model saw its start.
pub(crate) const MARKS_BYTES: usize = 240;

/// What stood between a model and the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// It was an HTTP request with no tools. No program ran.
    Api,
    /// The calling host made the call.
    Host,
    /// A program ran in an empty folder, with the user's access to files.
    Folder,
    /// As `Folder`, and the kernel denied it the repository's files.
    Landlock,
}

impl fmt::Display for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Api => "api",
            Self::Host => "host",
            Self::Folder => "folder",
            Self::Landlock => "landlock",
        })
    }
}

/// Why an engine cannot be used. It is known before any call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// There is no such program.
    #[error(
        "`{0}` is neither a program on PATH nor the absolute path of one; install it, or correct the name"
    )]
    NotFound(String),
    /// The change under review could have rewritten the program.
    #[error("{} lies inside the repository, so aq will not run it; install it elsewhere", .0.display())]
    InsideRepository(PathBuf),
    /// The program is a script, and its first line names a program that is not there.
    #[error("{} needs {interpreter:?}, which is not there; install it, or correct the first line", program.display())]
    NoInterpreter {
        /// The script.
        program: PathBuf,
        /// What its first line names.
        interpreter: String,
    },
    /// The script that the program is given is not there.
    #[error("there is no script {}; name it by its absolute path, since it starts in an empty folder", .0.display())]
    NoScript(PathBuf),
    /// The base URL is no HTTP address.
    #[error("the base URL must look like {example}")]
    MalformedUrl {
        /// The provider's own base URL.
        example: &'static str,
    },
    /// The key cannot stand in an HTTP header.
    #[error("the key holds a line break or a control character; set it again")]
    MalformedKey,
}

/// A request's system text with its schema spelled out, since many servers never show the model a schema.
pub fn instructions(request: &Request) -> String {
    format!(
        "{}\n\nAnswer with one JSON object and nothing else. It must fit this JSON Schema:\n{}",
        request.system.trim_end(),
        request.schema
    )
}

/// Another program's or a server's words, fit to stand in a message.
pub(crate) fn quote(words: &str) -> String {
    let masked = secrets::mask(words);
    let line = masked
        .split_whitespace()
        .take(200)
        .collect::<Vec<_>>()
        .join(" ");
    text::clip(&text::one_line(&line), 500).into_owned()
}

/// The usage of one call, in the form that Anthropic's API and Claude Code share.
fn anthropic_usage(usage: &serde_json::Value) -> Usage {
    let input = [
        "input_tokens",
        "cache_creation_input_tokens",
        "cache_read_input_tokens",
    ];
    Usage::call(tokens(usage, &input), tokens(usage, &["output_tokens"]))
}

/// The sum of an object's token counts. A missing one is 0.
fn tokens(usage: &serde_json::Value, keys: &[&str]) -> u64 {
    keys.iter()
        .filter_map(|key| usage[key].as_u64())
        .fold(0, u64::saturating_add)
}
