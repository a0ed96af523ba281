//! Reviews real repositories with scripted models.
#![allow(clippy::unwrap_used)]

mod answers;
mod capture;
mod checks;
mod clutter;
mod context;
mod dismissals;
mod engines;
mod fixing;
mod hardening;
mod history;
mod lookups;
mod other_patches;
mod passes;
mod patches;
mod project;
mod rules;
mod samples;
mod scripted;
mod secret_files;
mod targets;
mod untracked;
mod wire;
