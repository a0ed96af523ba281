//! The exchange between the half that holds a repository and the half that holds the credentials.
//!
//! The *host* starts the *guest* and talks to it in lines of JSON, each with `"version": 1`: one
//! [`Event`], then the guest's id-tagged requests and the host's replies, then one result. Closing the
//! guest's input means stop. A [`Guest`] is a [`Model`](aq_core::model::Model), so a review runs on it as
//! on any engine. A [`Host`] answers a guest that it does not trust, such as one in a sandbox.

mod guest;
mod host;
mod line;
mod report;

pub use guest::Guest;
pub use host::{Host, Limits};
pub use line::{Completion, Error, Event, Kind, MAX_LINE_BYTES, VERSION};
