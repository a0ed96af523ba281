//! The gate, from settings to result, for the command, the agent tools and `aq install` alike.

mod call;
pub(crate) mod consent;
mod error;
pub(crate) mod guard;
mod watch;

pub(crate) use self::call::{Call, CallResult, Finished, Step, Verb};
pub(crate) use self::error::GateError;
pub(crate) use self::watch::SettingsWatch;
