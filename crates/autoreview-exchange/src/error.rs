//! What can keep a change from being captured, planned or fixed.

use std::io;
use std::path::PathBuf;

use aq_core::os::{ProcessError, StoreError};
use aq_core::rules::RulesError;

use crate::limits::Limit;

const UNSHALLOW: &str = "this clone is shallow, so run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`";
const FETCH_ALL: &str =
    "git remote set-branches origin '*' && git fetch origin && git remote set-head origin --auto";

/// Why a change could not be captured or planned. None of these is a judgement of the code.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no `git` to run.
    #[error("no `git` outside the repository is on PATH")]
    NoGit,
    /// The folder is in no work tree.
    #[error("{} is not in a git work tree", .0.display())]
    NotARepository(PathBuf),
    /// Git failed.
    #[error("`git {command}` failed: {complaint}")]
    Git {
        /// The subcommand.
        command: String,
        /// What git said.
        complaint: String,
    },
    /// A revision names no commit.
    #[error("`{name}` is not a commit in this repository; {}", if *is_shallow { UNSHALLOW } else { "check its spelling, or fetch it" })]
    UnknownRevision {
        /// The revision, as it was given.
        name: String,
        /// Whether the clone is shallow, and so may just lack it.
        is_shallow: bool,
    },
    /// The branch and its base have no commit in common.
    #[error("HEAD shares no history with {base}")]
    UnrelatedBase {
        /// The base's name.
        base: String,
    },
    /// A shallow clone does not reach back to where the branch left its base.
    #[error("there is no merge base with {base}; {UNSHALLOW}")]
    ShallowBranch {
        /// The base's name.
        base: String,
    },
    /// A shallow clone ends at the commit that is to be reviewed.
    #[error("this shallow clone lacks the parent of {commit:.12}; run `git fetch --deepen=1`")]
    ShallowCommit {
        /// The commit's id.
        commit: String,
    },
    /// A shallow clone lacks the default branch.
    #[error("the default branch is not here; {UNSHALLOW}")]
    ShallowClone,
    /// A clone of one branch cannot show what that branch adds.
    #[error("this clone has one branch only; run `{FETCH_ALL}`")]
    SingleBranchClone,
    /// A clone that was made with a filter has not fetched what the change needs.
    #[error(
        "this partial clone lacks files that the change needs, and aq fetches nothing; have git fetch them with `git log -p -m BASE.. > /dev/null`, or make a full clone"
    )]
    PartialClone,
    /// Nothing says which branch work merges into.
    #[error("cannot tell which branch is the default")]
    NoDefaultBranch,
    /// The index has unresolved conflicts, so nothing can be committed from it.
    #[error("the index has unmerged files; resolve the conflicts and stage the result")]
    Unmerged,
    /// A path that was asked about is not in the repository.
    #[error("{} is outside the repository", .0.display())]
    PathOutside(PathBuf),
    /// A path that was asked about neither exists nor matches a changed file.
    #[error("{} matches no file; check its spelling", .0.display())]
    PathMatchesNothing(PathBuf),
    /// A fix was asked for a change that does not end in the work tree.
    #[error("only the work tree can be fixed")]
    NotTheWorkTree,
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
    /// The input is past a limit.
    #[error(transparent)]
    Limit(#[from] Limit),
    /// Some secrets could not be learned, for this reason, so nothing is sent.
    #[error("{0}")]
    UnlearnedSecrets(String),
    /// Another loop holds the work tree.
    #[error("another review and fix loop is running in {}; wait for its end", .0.display())]
    Busy(PathBuf),
    /// A loop was interrupted while it waited for another.
    #[error("the loop was interrupted before it began; run it again")]
    Interrupted,
    /// A file could not be read or written.
    #[error("cannot use {}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        #[source]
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
