//! The review and fix loop on real files.
//!
//! A [`Workspace`] takes [`Moment`]s of its files and tells what changed between two. A [`Loop`] runs
//! [`aq_core`]'s machine over such a change, and writes a [`Checkpoint`] before each fix, from which a fix
//! is taken back or the whole loop undone.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use autoreview_exchange::aq_core::machine::{Config, Machine};
//! use autoreview_exchange::aq_core::model::Model;
//! use autoreview_exchange::aq_core::os::Store;
//! use autoreview_exchange::fixing::{Loop, Workspace};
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

mod blobs;
mod checkpoint;
mod failures;
mod fixers;
mod patch;
mod run;
mod subject;
mod verdict;
mod workspace;

pub use checkpoint::{Checkpoint, Undone};
pub use fixers::{Editor, Fixer, Job};
pub use run::{Checks, Loop, Run};
pub use workspace::{Difference, Moment, Place, Workspace};
