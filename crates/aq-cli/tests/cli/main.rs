//! Runs the real binary, with a cleared environment and a scratch home.
#![allow(clippy::unwrap_used)]

mod completions;
mod log;
mod scratch;
