//! `AQ_LOG`: what aq is doing and how long it takes, on stderr.

use std::io::{self, Write};

use aq_core::os::Env;
use aq_core::text;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::prelude::*;

use crate::masking;

/// Other crates' events are left out, since they may quote whole requests.
const CRATES: [&str; 5] = [
    "aq_cli",
    "aq_core",
    "autoreview_exchange",
    "compact_score",
    "optimizer_gate",
];

/// Is given one whole event at a time.
struct MaskedStderr;

impl Write for MaskedStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let masked = masking::mask(&String::from_utf8_lossy(event));
        io::stderr().write_all(text::printable(&masked).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

/// Starts the log if `AQ_LOG` is set. Its value is a level; any other word means `debug`.
pub(crate) fn start(env: &Env) {
    let level = match env.get("AQ_LOG") {
        None | Some("0" | "off") => return,
        // As a number, a level would be the least that can be logged.
        Some("1") => Level::DEBUG,
        Some(word) => word.parse().unwrap_or(Level::DEBUG),
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(|| MaskedStderr)
        .with_span_events(FmtSpan::CLOSE)
        .with_timer(uptime());
    let filter = Targets::new().with_targets(CRATES.map(|name| (name, level)));
    // A program that embeds aq may have a log of its own already.
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(filter)
        .try_init();
}
