//! Runs the real binary, with a cleared environment and a scratch home.
#![allow(clippy::unwrap_used)]

mod compact_audit;
mod completions;
mod docs;
mod doctor;
mod engines;
mod exchange;
mod fix;
mod gate;
mod guide;
mod hook;
mod imports;
mod install;
mod limits;
mod log;
mod logins;
mod mcp;
mod openclaw;
mod pulls;
#[cfg(target_os = "linux")]
mod released;
mod repo;
mod review;
mod scratch;
mod secrets;
mod turns;
