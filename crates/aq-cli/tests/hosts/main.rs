//! Runs aq inside the real hosts.
#![allow(clippy::unwrap_used)]
