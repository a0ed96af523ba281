//! The vocabulary that aq's guards share: findings, rules, secrets and model calls.
//!
//! Without the `os` feature nothing here touches files, processes, the network or the clock.

pub mod finding;
pub mod model;
#[cfg(feature = "os")]
pub mod os;
pub mod rules;
pub mod secrets;
pub mod text;

mod digest;

pub use digest::{digest, short_digest};
