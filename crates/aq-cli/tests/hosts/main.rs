//! Runs aq inside the real hosts, against a scripted model. Start it with `.ci/hosts`.
#![allow(clippy::unwrap_used)]

#[allow(
    dead_code,
    unused_imports,
    reason = "a kit, of which each test takes a part"
)]
mod harness;
#[allow(dead_code, reason = "shared with the other test binary")]
#[path = "../cli/scratch.rs"]
mod scratch;

mod agents;
mod background;
mod exchange;
mod fixers;
mod gate;
mod logins;
mod mcp;
mod openclaw;
mod reviewers;
mod smoke;
