//! The exchange between the half that holds a repository and the half that holds the credentials.
//!
//! The *host* starts the *guest* and talks to it in lines of JSON, each with `"version": 1`: one
//! [`Event`], then the guest's id-tagged requests and the host's replies, then one result. Closing the
//! guest's input means stop. A [`Guest`] is a [`Model`](aq_core::model::Model), so a review runs on it as
//! on any engine.

mod guest;
mod line;

pub use guest::Guest;
pub use line::{Completion, Error, Event, Kind, MAX_LINE_BYTES, VERSION};
