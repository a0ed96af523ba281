//! Reviews real repositories with scripted models.
#![allow(clippy::unwrap_used)]

mod answers;
mod capture;
mod checks;
mod engines;
mod fixing;
mod hardening;
mod passes;
mod patches;
mod project;
mod rules;
mod scripted;
mod targets;
mod wire;
