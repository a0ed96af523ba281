//! `review-rules.md`: a project's bar for its changes.
//!
//! ```
//! use aq_core::rules::Rules;
//!
//! let rules = Rules::parse("---\nignore: [vendor/]\n---\n## Reviewer instructions\nMind the locks.\n")?;
//! assert!(rules.ignore.matches("vendor/zlib/inflate.c"));
//! assert_eq!(rules.reviewer, "Mind the locks.");
//! # Ok::<(), aq_core::rules::RulesError>(())
//! ```

mod dismiss;
mod extent;
mod front_matter;
mod globs;
mod sections;

use regex::Regex;
use serde::{Deserialize, Serialize};

pub use globs::Globs;

/// The rules file's usual name.
pub const FILE_NAME: &str = "review-rules.md";

/// The largest rules file. All of it may go into every prompt.
pub const MAX_BYTES: usize = 128 * 1024;

/// A parsed rules file. Prose that the file does not give is empty.
#[derive(Clone, Debug)]
pub struct Rules {
    /// The least number of reviews of a change that is not skipped.
    pub min_iterations: u32,
    /// A cap on reviews. It can lower the user's setting, never raise it.
    pub max_iterations: Option<u32>,
    /// What a change must meet, in prose.
    pub quality_gate: String,
    /// Paths that are listed and not reviewed.
    pub ignore: Globs,
    /// Commands that must pass.
    pub checks: Vec<Check>,
    /// Patterns that no added line may match.
    pub forbid: Vec<Forbid>,
    /// Findings that the team has dismissed.
    pub dismissed: Vec<Dismissal>,
    /// The section "When to trigger a review".
    pub trigger: String,
    /// The section "When to skip review".
    pub skip: String,
    /// The section "Reviewer instructions".
    pub reviewer: String,
    /// The section "Fixer instructions".
    pub fixer: String,
    /// The prose under no known heading.
    pub general: String,
    /// Front matter keys that mean nothing to aq, and may be typing errors.
    pub unknown_keys: Vec<String>,
    /// The whole file, with LF line ends.
    pub source: String,
}

/// A command that must pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The shell command.
    pub run: String,
    /// It runs if one of these changed; with none, always.
    pub paths: Globs,
    /// When it is ended.
    pub timeout_seconds: u64,
    /// Whether its output is read as a linter's, so that only complaints about changed lines fail it.
    #[serde(default)]
    pub diagnostics: bool,
    /// Where it runs, and what `paths` start from: empty for the top of the work tree, or a path that ends in a slash.
    #[serde(default)]
    pub folder: String,
}

impl Check {
    /// The command as a person would type it at the top of the work tree. It tells the checks of a change apart.
    pub fn name(&self) -> String {
        match self.folder.trim_end_matches('/') {
            "" => self.run.clone(),
            folder => format!("cd {} && {}", crate::text::shell_word(folder), self.run),
        }
    }

    /// Whether a change to `path`, from the top of the work tree, makes it due.
    pub fn covers(&self, path: &str) -> bool {
        path.strip_prefix(&self.folder)
            .is_some_and(|inside| self.paths.selects(inside))
    }
}

/// A pattern that no added line may match.
#[derive(Clone, Debug)]
pub struct Forbid {
    /// The pattern.
    pub pattern: Regex,
    /// Where it applies; with none, everywhere.
    pub paths: Globs,
    /// The finding's title.
    pub message: String,
}

/// A person's decision that a finding does not stand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dismissal {
    /// The finding's id.
    pub id: String,
    /// Why.
    #[serde(default)]
    pub reason: String,
    /// The finding's title, by which it is known when a model quotes a line nearby. It may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
}

/// What is wrong with a rules file, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct RulesError {
    /// The line, counted from 1.
    pub line: usize,
    /// The cause.
    pub message: String,
}

impl RulesError {
    fn at(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
        }
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            min_iterations: 1,
            max_iterations: None,
            quality_gate: String::new(),
            ignore: Globs::default(),
            checks: Vec::new(),
            forbid: Vec::new(),
            dismissed: Vec::new(),
            trigger: String::new(),
            skip: String::new(),
            reviewer: String::new(),
            fixer: String::new(),
            general: String::new(),
            unknown_keys: Vec::new(),
            source: String::new(),
        }
    }
}

impl Rules {
    /// Parses a rules file, with or without a byte order mark and with any line ends.
    pub fn parse(text: &str) -> Result<Self, RulesError> {
        if text.len() > MAX_BYTES {
            return Err(RulesError::at(
                1,
                format!(
                    "the file is larger than {} KiB; shorten it",
                    MAX_BYTES / 1024
                ),
            ));
        }
        let source = text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        if let Some(line) = source.lines().position(|line| line.contains('\0')) {
            return Err(RulesError::at(
                line + 1,
                "the file holds NUL bytes; save it as UTF-8",
            ));
        }
        let mut rules = Self::default();
        let body = front_matter::read(&source, &mut rules)?;
        sections::read(body, &mut rules);
        Ok(Self { source, ..rules })
    }

    /// Drops all that could lower the bar. This is what holds of a rules file that is new in the change.
    pub fn tightening_only(self) -> Self {
        Self {
            min_iterations: self.min_iterations.max(1),
            max_iterations: None,
            ignore: Globs::default(),
            dismissed: Vec::new(),
            trigger: String::new(),
            skip: String::new(),
            ..self
        }
    }
}

#[cfg(test)]
mod tests;
