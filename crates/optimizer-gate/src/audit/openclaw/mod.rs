//! The checks of OpenClaw, as of 2026.9.6.

mod addresses;
mod cost;
mod hygiene;
mod installed;
mod reliability;
mod schema;
mod scopes;
mod security;

pub(super) use installed::Version;
pub(crate) use installed::installed_folders;

use super::Table;
use crate::document::KeyPath;

pub(super) const TABLES: [Table; 4] = [
    ("security", security::CHECKS),
    ("reliability", reliability::CHECKS),
    ("cost", cost::CHECKS),
    ("hygiene", hygiene::CHECKS),
];

/// Whether a running gateway restarts, or must be restarted, to take up a change at `path`.
pub(crate) fn restarts_gateway(path: &KeyPath) -> bool {
    const KEYS: [&str; 8] = [
        "gateway.mode",
        "gateway.port",
        "gateway.bind",
        "gateway.auth.mode",
        "gateway.tailscale",
        "gateway.tls",
        "gateway.reload",
        "discovery",
    ];
    KEYS.iter().any(|key| path.overlaps(&KeyPath::from(*key)))
}
