//! The loop, with nothing around it.
#![allow(clippy::unwrap_used)]

mod drive;
mod fixers;
mod hostile;
mod machine;
mod script;
mod turns;
