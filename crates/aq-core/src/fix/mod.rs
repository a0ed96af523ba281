//! The three kinds of fixer, as far as they need no files or processes.
//!
//! [`ModelFixer`] has a model propose edits, and applies all of them or none. An agent that edits in place
//! is given [`in_place_prompt`], and the agent whose turn it is gets [`hand_back`]. What either of those
//! says afterwards is read by [`read_reply`].

mod edits;
mod model;
mod prompt;

pub use edits::{Edit, Rewrite, check_path};
pub use model::{Files, ModelFixer, WriteError};
pub use prompt::{HAND_BACK_START, hand_back, in_place_prompt, read_reply};
pub(crate) use prompt::{describe_checks, describe_findings};
