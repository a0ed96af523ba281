//! Translates each host's events.

pub(crate) mod agents;
pub(crate) mod edit_guard;
pub(crate) mod openclaw;
