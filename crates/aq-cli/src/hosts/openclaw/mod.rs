//! OpenClaw, in which aq runs behind the plugin in `assets/openclaw/`.

pub(super) mod hook;
pub(super) mod install;
