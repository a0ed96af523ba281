//! The sizes past which input is refused.

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// The most content that one change may have, both versions counted.
pub const MAX_CHANGE_BYTES: u64 = 256 << 20;

/// The most lines in one change, both versions counted. Even an empty one takes memory.
pub(crate) const MAX_CHANGE_LINES: usize = 5_000_000;

/// The most paths that may differ from the index. More is a build folder that nobody ignored.
pub(crate) const MAX_DIRTY_PATHS: usize = 50_000;

/// The same for a turn's snapshots, where the files that were there before are no part of the change.
pub(crate) const MAX_PATHS_BESIDE_A_TURN: usize = 1_000_000;

/// The most that is read of all the versions in a range of commits.
pub(crate) const MAX_RANGE_BYTES: u64 = 2 << 30;

/// The most that a checkpoint copies for one fix.
pub(crate) const MAX_CHECKPOINT_BYTES: u64 = 2 << 30;

/// The largest report, as JSON.
pub const MAX_REPORT_BYTES: usize = 8 << 20;

/// A limit that the input is past.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Limit {
    /// The size of the changed files.
    #[error("the changed files hold over {} MiB", MAX_CHANGE_BYTES >> 20)]
    ChangeBytes,
    /// The size of a patch.
    #[error("the patch is larger than {} MiB; split it", MAX_CHANGE_BYTES >> 20)]
    PatchBytes,
    /// The lines of a change.
    #[error("the change has over {MAX_CHANGE_LINES} lines; split it")]
    ChangeLines,
    /// The number of changed and untracked files.
    #[error(
        "over {MAX_DIRTY_PATHS} files are changed or untracked; list build output in .gitignore"
    )]
    DirtyPaths,
    /// The same, in the work tree of an agent's turn.
    #[error(
        "over {MAX_PATHS_BESIDE_A_TURN} files are changed or untracked; list build output in .gitignore"
    )]
    PathsBesideATurn,
    /// The size of all versions in the commits of a change.
    #[error("the commits of this change hold over {} GiB; choose a later base", MAX_RANGE_BYTES >> 30)]
    RangeBytes,
    /// The size of a rules file.
    #[error("a {} is far too large; shorten it", aq_core::rules::FILE_NAME)]
    RulesBytes,
    /// The size of a request, which cannot hold even a little of the change.
    #[error(
        "the instructions, rules and context leave no room for the change in a request of under {needed} bytes"
    )]
    PromptBytes {
        /// The least that would do.
        needed: usize,
    },
    /// The number of passes.
    #[error("this change needs {needed} passes and the limit is {allowed}")]
    Passes {
        /// How many the change needs.
        needed: usize,
        /// How many the options allow.
        allowed: usize,
    },
    /// The size of a report.
    #[error("the report is larger than {} MiB", MAX_REPORT_BYTES >> 20)]
    ReportBytes,
    /// The size of what must be saved before a program fixes in place.
    #[error(
        "over {} GiB of files are uncommitted or have a git filter, which is too much to save before a fix in place; \
         commit or ignore them, or fix through an API engine",
        MAX_CHECKPOINT_BYTES >> 30
    )]
    CheckpointBytes,
}
