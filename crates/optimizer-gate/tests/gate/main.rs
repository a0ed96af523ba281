//! The library on real files, in a scratch home.
#![allow(clippy::unwrap_used)]

mod attacks;
mod audit;
mod catalogue;
mod documents;
mod external;
mod home;
mod plans;
mod questions;
mod scan;
mod transaction;
