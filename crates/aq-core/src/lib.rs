//! A review and fix loop for coding agents, which always ends and approves only what it reviewed.
//!
//! [`Machine`](machine::Machine) is the loop: a state machine that takes an event, gives the next step,
//! and can be saved in between. [`Driver`](drive::Driver) runs it over your work tree, reviewer and
//! fixer, and any closure can be its [`Model`](model::Model). The `in_memory` example is a whole loop.
//!
//! ```
//! use std::time::Duration;
//!
//! use aq_core::machine::{Config, Event, Inspection, Machine, Outcome, Review, Step, TreeId};
//! use aq_core::rules::Rules;
//!
//! let tree = TreeId("a digest of the files".into());
//! let mut machine = Machine::new(Config::default(), &Rules::default());
//! let ending = loop {
//!     let event = match machine.step() {
//!         Step::Inspect { .. } => Event::Inspected(Inspection::new(tree.clone(), vec!["main.rs".into()])),
//!         Step::Review(task) => Event::Reviewed(Review::clean(task.tree.clone())),
//!         Step::Confirm => Event::Confirmed(tree.clone()),
//!         Step::Done(ending) => break ending,
//!         step => unreachable!("a clean change needs no {step:?}"),
//!     };
//!     machine.advance(event, Duration::from_secs(1))?;
//! };
//! assert_eq!(ending.outcome, Outcome::Approved);
//! # Ok::<(), aq_core::machine::OutOfTurn>(())
//! ```
//!
//! The crate also holds what all of aq's guards share: [`secrets`], [`text`] and [`path`]. Those need
//! no feature. The loop is the default feature `loop`, and a model call alone is `model`. Without the
//! `os` feature nothing here touches files, processes, the network or the clock.

pub mod apply_patch;
pub mod path;
pub mod secrets;
pub mod text;

#[cfg(feature = "model")]
pub mod model;

#[cfg(feature = "loop")]
pub mod drive;
#[cfg(feature = "loop")]
pub mod finding;
#[cfg(feature = "loop")]
pub mod fix;
#[cfg(feature = "loop")]
pub mod gatekeeper;
#[cfg(feature = "loop")]
pub mod lookup;
#[cfg(feature = "loop")]
pub mod machine;
#[cfg(feature = "loop")]
pub mod rules;
#[cfg(feature = "loop")]
mod steps;
#[cfg(feature = "loop")]
pub mod summary;
#[cfg(feature = "loop")]
pub mod turn;

#[cfg(feature = "os")]
pub mod os;

mod digest;

pub use digest::{digest, short_digest};
