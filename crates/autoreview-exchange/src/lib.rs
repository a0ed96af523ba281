//! Reviews a code change with a model, and computes a verdict that can be trusted.
//!
//! A [`Change`] is frozen from a [`Repository`], a patch or files in memory. A [`Review`] of it runs the
//! built-in checks, sends it masked to any [`Model`], and accepts only findings that
//! quote real code. The [`Report`] accounts for every changed path, and never passes what was not checked.
//!
//! ```
//! use autoreview_exchange::{Change, Options, Review, Status};
//!
//! let patch = "--- a/pay.py\n+++ b/pay.py\n@@ -1,2 +1,2 @@\n def pay(order):\n\
//!              -    charge(order.total)\n+    # ... rest of the code unchanged\n";
//! let change = Change::from_patch(patch.as_bytes())?;
//! let report = Review::new(&change, Options::default()).offline();
//! assert_eq!(report.review_status, Status::Findings);
//! assert_eq!(report.findings[0].code_location.to_string(), "pay.py:2");
//! # Ok::<(), autoreview_exchange::Error>(())
//! ```
//!
//! [`engine`] has ready-made models. The feature `http` adds the Anthropic and OpenAI APIs, `landlock` keeps agent
//! CLIs out of the repository on Linux, and `grammars` parses code to choose the reviewer's context.

pub mod engine;
pub mod fix;
pub mod turns;
pub mod wire;
pub mod worktree;

mod change;
mod checks;
mod error;
mod filter;
mod git;
mod limits;
mod own_output;
mod paths;
mod pattern;
mod review;
mod secret_files;

pub use aq_core;
pub use aq_core::finding::{Finding, Priority};
pub use aq_core::lookup::Lookup;
pub use aq_core::model::{Answer, Model, ModelError, Request};
pub use aq_core::os::{Env, Store};
pub use aq_core::rules::Dismissal;
pub use aq_core::secrets::Masker;
pub use change::{
    Change, ChangeKind, FileChange, Line, LineKind, RuleSet, RulesFile, RulesSource, Skip,
    Snapshot, Target,
};
pub use checks::{CheckRun, CheckStatus, is_failed_command};
pub use error::Error;
pub use filter::PathFilter;
pub use git::Repository;
pub use limits::{Limit, MAX_CHANGE_BYTES, MAX_FILE_BYTES, MAX_REPORT_BYTES};
pub use own_output::OwnOutput;
pub use paths::is_secret_file;
pub use review::{
    Cache, ContextFile, Correctness, Evidence, Failure, FileStatus, Options, Pass, Passes, Plan,
    Prior, PriorStatus, PriorVerdict, Rejected, Report, Review, Status,
};

pub use secret_files::SecretFiles;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
