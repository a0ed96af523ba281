//! `aq hook claude-code` and `aq hook codex`, sent the events that those hosts send.

mod compaction;
mod faults;
mod gate;
#[allow(
    dead_code,
    unused_imports,
    reason = "shared with the other test binary"
)]
#[path = "../hosts/harness/model/mod.rs"]
pub(crate) mod model;
pub(crate) mod session;
mod settings_watch;
mod turns;
