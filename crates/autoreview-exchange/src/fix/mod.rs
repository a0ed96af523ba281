//! The review and fix loop on real files.
//!
//! A [`FixLoop`] reviews a change of the work tree, has the findings fixed, and reviews the fix. It writes a
//! [`Checkpoint`](crate::worktree::Checkpoint) before each fix, from which a fix is taken back or the whole
//! loop undone.
//!
//! ```no_run
//! use autoreview_exchange::fix::FixLoop;
//! use autoreview_exchange::{Error, Model, Report, Repository, RulesSource, Store, Target};
//!
//! async fn fix(repository: &Repository, state: &Store, model: &dyn Model) -> Result<Report, Error> {
//!     let uncommitted = Target::Local { base: None };
//!     let change = repository.capture(&uncommitted, &RulesSource::default()).await?;
//!     Ok(FixLoop::new(&change, state, model).run().await?.report)
//! }
//! ```

mod authorship;
mod built_in;
mod fix_loop;
mod fixers;
mod frozen;
mod inspect;
mod patch;
mod report;
mod run;

pub use fix_loop::{FixLoop, Fixed};
pub use fixers::{EditRequest, Editor, Fixer};
pub(crate) use frozen::FrozenFiles;
pub use run::Checks;
pub(crate) use run::{Loop, Run};
