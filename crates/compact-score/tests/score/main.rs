//! The library, through its public surface.
#![allow(clippy::unwrap_used)]

#[cfg(feature = "daily")]
mod daily;
mod languages;
mod matching;
mod notes;
mod properties;
mod reading;
mod sessions;
mod signals;
#[cfg(feature = "sqlite")]
mod store;
#[cfg(feature = "telegram")]
mod telegram;
