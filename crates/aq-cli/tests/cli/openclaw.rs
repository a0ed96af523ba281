//! aq's side of OpenClaw, with no host: the tests play the plugin, and read the config that an install leaves.

mod install;
pub(crate) mod plugin;
mod tools;
mod turns;
