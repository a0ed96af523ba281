//! The library, through its public surface.
#![allow(clippy::unwrap_used)]

#[cfg(feature = "daily")]
mod daily;
mod holding;
mod languages;
mod matching;
mod notes;
mod properties;
mod reading;
mod recall;
#[cfg(feature = "model")]
mod select;
mod sessions;
mod signals;
#[cfg(feature = "sqlite")]
mod store;
#[cfg(feature = "telegram")]
mod telegram;
mod user_words;
