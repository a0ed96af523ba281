//! The review and fix loop on real files.
//!
//! A [`Loop`] runs [`aq_core`]'s machine over the change in a [`Workspace`](crate::worktree::Workspace). It
//! writes a [`Checkpoint`](crate::worktree::Checkpoint) before each fix, from which a fix is taken back or the
//! whole loop undone.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use autoreview_exchange::aq_core::machine::{Config, Machine};
//! use autoreview_exchange::aq_core::model::Model;
//! use autoreview_exchange::aq_core::os::Store;
//! use autoreview_exchange::fix::Loop;
//! use autoreview_exchange::worktree::Workspace;
//! use autoreview_exchange::{Error, Report, Repository, RulesSource, Target};
//!
//! async fn fix(repository: Repository, state: &Store, model: &dyn Model) -> Result<Report, Error> {
//!     let target = Target::Local { base: None };
//!     let change = repository.capture(&target, &RulesSource::default()).await?;
//!     let workspace = Workspace::of(repository, state);
//!     let (lock, base) = (workspace.lock(Duration::ZERO).await?, workspace.base_of(&target).await?);
//!     let mut machine = Machine::new(Config::default(), &change.rules().root.rules);
//!     let fix_loop = Loop::new(&workspace, &lock, base, &change, model);
//!     Ok(fix_loop.run(&mut machine, std::future::pending(), |_| ()).await.report)
//! }
//! ```

mod authorship;
mod fixers;
mod frozen;
mod inspect;
mod patch;
mod report;
mod run;

pub use fixers::{EditRequest, Editor, Fixer};
pub use frozen::FrozenFiles;
pub use run::{Checks, Loop, Run};
