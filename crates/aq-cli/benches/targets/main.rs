//! Prints each speed target as a ratio to its baseline in the same run, at the usual size and at ten times that.
//!
//! `cargo bench` runs them all; `cargo bench -- review` runs one group. `jq` and `node` are baselines, and must
//! be on `PATH`.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod compaction;
mod gate;
mod hooks;
mod measure;
mod review;
mod turns;

#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../../tests/cli/repo.rs"]
mod repo;
#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../../tests/cli/scratch.rs"]
mod scratch;

/// Builds its inputs, `scale` times the usual size, and prints its rows.
type Group = fn(scale: usize);

const GROUPS: [(&str, Group); 5] = [
    ("review", review::run),
    ("turns", turns::run),
    ("hooks", hooks::run),
    ("compaction", compaction::run),
    ("gate", gate::run),
];

fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    measure::print_header();
    for (_, run) in GROUPS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|want| want == name))
    {
        run(1);
        run(10);
    }
}
