//! The gate, from settings to result, for the command, the agent tools and `aq install` alike.

mod call;
pub(crate) mod consent;

pub(crate) use self::call::{Call, Step, Verb};
