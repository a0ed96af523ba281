//! What a loop did, and how it ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Action, CheckResult, Dispute};

/// How a loop ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// Exactly this tree had a complete review, no blocking finding is open, and the checks pass.
    Approved,
    /// There was nothing to review, or the rules ask for no review of it.
    Skipped,
    /// What is left is for a person.
    Stopped,
    /// The fixes were getting nowhere.
    Stuck,
    /// The cap was reached.
    MaxIterations,
    /// A deadline passed.
    Timeout,
    /// A person ended it.
    Aborted,
    /// A step could not be done. This says nothing of the code.
    Error,
}

impl Outcome {
    /// The name in reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Skipped => "skipped",
            Self::Stopped => "stopped",
            Self::Stuck => "stuck",
            Self::MaxIterations => "max-iterations",
            Self::Timeout => "timeout",
            Self::Aborted => "aborted",
            Self::Error => "error",
        }
    }

    /// Whether the change may go ahead.
    pub fn passes(self) -> bool {
        matches!(self, Self::Approved | Self::Skipped)
    }

    /// Whether the loop was cut short, so that its findings are not the whole story.
    pub fn is_interruption(self) -> bool {
        matches!(self, Self::Timeout | Self::Aborted | Self::Error)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// An outcome with its cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// How it ended.
    pub outcome: Outcome,
    /// Why, as a clause.
    pub reason: String,
}

/// One step that was taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "kebab-case")]
pub enum TakenStep {
    /// The rules' checks were run.
    Checks {
        /// How each went.
        results: Vec<CheckResult>,
    },
    /// The gatekeeper was asked.
    Decide {
        /// The step that was taken.
        action: Action,
        /// The gatekeeper's reason, or why it was overruled.
        reason: String,
        /// Whether the machine chose, because the gatekeeper failed or chose what it may not.
        overruled: bool,
    },
    /// A review was made.
    Review {
        /// Its number, from 1.
        iteration: u32,
        /// Whether it covered all that it should.
        complete: bool,
        /// The ids of the blocking findings that it added.
        found: Vec<String>,
        /// The ids of the findings that it closed.
        closed: Vec<String>,
        /// How many findings and failing checks were left.
        blocking: usize,
    },
    /// A fix was tried.
    Fix {
        /// In the fixer's words.
        summary: String,
        /// Its edits. They are kept here even if they were taken back.
        patch: String,
        /// The findings that it disputed.
        disputed: Vec<Dispute>,
        /// Why its edits were not applied, if they were not.
        refused: Option<String>,
    },
    /// The fix before this was undone.
    TakeBack {
        /// The check that it broke, or `None` if it erased the change.
        check: Option<String>,
    },
    /// The machine departed from what it was told.
    Note {
        /// How.
        text: String,
    },
}
