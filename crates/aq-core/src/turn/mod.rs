//! An agent's turns, for any host.
//!
//! A [`Session`] remembers, from one of a host's events to the next, where the turn began, the loop that is
//! under way, and what earlier turns left unapproved. Its [`Activity`] tells the agent's edits from other
//! people's, and [`Lineage`] rolls subagents up to the session that started them.

mod activity;
mod lineage;
mod session;
mod tools;

pub use activity::{Activity, When};
pub use lineage::Lineage;
pub use session::{Carried, Session, Span, Turn};
pub use tools::{ToolUse, is_mutating};
