//! Freezes a repository's change as git trees, without writing to its `.git` or running its programs.

mod commits;
mod compare;
mod frozen;
mod hidden;
mod nested;
mod private_index;
mod rules;
mod scope;
mod snapshot;
mod target;
mod unchanged;

pub(crate) use frozen::FrozenTree;
pub use rules::RulesSource;
pub use snapshot::Snapshot;
pub use target::Target;
