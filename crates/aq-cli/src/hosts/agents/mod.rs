//! The hooks of Claude Code and Codex.
#![allow(dead_code)]

mod entries;

/// A coding agent whose hooks run `aq hook`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Agent {
    ClaudeCode,
    Codex,
}
