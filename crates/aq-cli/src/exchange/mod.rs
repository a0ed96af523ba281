//! A review across a sandbox wall: `--engine host` holds the repository, and `--via` the credentials.

mod inside;
mod outside;

use std::time::Duration;

pub(crate) use inside::serve;
pub(crate) use outside::{environment, review};

/// The name of the event that asks for a review.
const EVENT: &str = "review";

/// The longest that a whole exchange may take, the rules' checks included.
pub(crate) const DEADLINE: Duration = Duration::from_secs(2 * 3600);
