//! Reviews real repositories with scripted models.
#![allow(clippy::unwrap_used)]

mod engines;
mod fixing;
mod wire;
