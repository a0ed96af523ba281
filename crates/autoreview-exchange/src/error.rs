use std::io;
use std::path::PathBuf;

use aq_core::os::{ProcessError, StoreError};
use aq_core::rules::RulesError;

/// Why a change could not be captured or planned. None of these is a judgement of the code.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no `git` to run.
    #[error("no `git` outside the repository is on PATH; install git, or pass a patch with --diff")]
    NoGit,
    /// The folder is in no work tree.
    #[error("{} is not in a git work tree; run aq in one, or pass a patch with --diff", .0.display())]
    NotARepository(PathBuf),
    /// Git failed.
    #[error("`git {command}` failed: {complaint}")]
    Git {
        /// The subcommand.
        command: String,
        /// What git said.
        complaint: String,
    },
    /// A revision, base or path does not name something to review. The message says what to do.
    #[error("{0}")]
    Target(String),
    /// A clone that was made with `--filter` has not fetched what the change needs.
    #[error(
        "this partial clone lacks files that the change needs, and aq fetches nothing; have git fetch them with `git log -p -m BASE.. > /dev/null`, or clone without --filter"
    )]
    PartialClone,
    /// The index has unresolved conflicts, so nothing can be committed from it.
    #[error("the index has unmerged files; resolve the conflicts and stage the result")]
    Unmerged,
    /// A patch is malformed.
    #[error("line {line} of the patch: {cause}")]
    Patch {
        /// The line, counted from 1.
        line: usize,
        /// What is wrong there.
        cause: &'static str,
    },
    /// A rules file is malformed.
    #[error("{path}:{}: {}", cause.line, cause.message)]
    Rules {
        /// The file.
        path: String,
        /// What is wrong, and on which line.
        cause: RulesError,
    },
    /// The input is past a limit. The message says which, and how to get below it.
    #[error("{0}")]
    Limit(String),
    /// Another loop holds the work tree.
    #[error("another review and fix loop is running in {}; wait for its end", .0.display())]
    Busy(PathBuf),
    /// A file could not be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// A program could not be run to its end.
    #[error(transparent)]
    Process(#[from] ProcessError),
    /// Stored state could not be read or written.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Error {
    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            path: path.into(),
            cause,
        }
    }
}
