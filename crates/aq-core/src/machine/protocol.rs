//! What the machine asks for, and what it is told.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Ending;
use crate::finding::Finding;
use crate::model::Usage;

/// Names the content of a work tree: equal ids mean equal files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TreeId(pub String);

/// What must happen next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Run the checks, then look at the tree. Answered by [`Event::Inspected`].
    Inspect {
        /// The tree before the first fix, once there has been one.
        unfixed: Option<TreeId>,
    },
    /// Ask the gatekeeper to choose among these, the strictest first. Answered by [`Event::Decided`].
    Decide(Vec<Action>),
    /// Answered by [`Event::Reviewed`].
    Review(ReviewTask),
    /// Answered by [`Event::Fixed`].
    Fix(FixTask),
    /// Restore the files that the last fix changed. Answered by [`Event::TakenBack`].
    TakeBack,
    /// Name the tree once more, just before approving it. Answered by [`Event::Confirmed`].
    Confirm,
    /// Nothing: the loop is over.
    Done(Ending),
}

/// What came of a [`Step`]. The last three answer any step.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The state of the tree.
    Inspected(Inspection),
    /// The gatekeeper's choice or why there is none, and what asking cost.
    Decided(Result<Decision, String>, Usage),
    /// A review, complete or not.
    Reviewed(Review),
    /// The fixer has finished.
    Fixed(Fix),
    /// The last fix is undone.
    TakenBack,
    /// The tree as it is now.
    Confirmed(TreeId),
    /// The step could not be done, for this reason.
    Failed(String),
    /// The step was ended at [its deadline](super::Machine::time_for_step).
    TimedOut,
    /// A person ended the loop.
    Aborted,
}

/// All that can be known of a tree without a model. Its text is masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    /// The tree, taken after the checks, which may rewrite files.
    pub tree: TreeId,
    /// The changed paths that a reviewer has to read.
    pub paths: Vec<String>,
    /// What else changed, that no review can cover, and why. The rest is reviewed and fixed, and never approved.
    pub gaps: Vec<String>,
    /// How many files of the work tree the change touches, whether or not a reviewer reads them.
    #[serde(default)]
    pub changed_files: usize,
    /// The lines that the change adds and removes.
    pub changed_lines: usize,
    /// The lines that all fixes together have added and removed.
    pub fixed_lines: usize,
    /// The rules' checks that apply.
    pub checks: Vec<CheckResult>,
    /// The blocking findings of the built-in checks and `forbid` rules on the change.
    pub findings: Vec<Finding>,
    /// Whether the change weakens a test, silences a linter, or edits the rules or CI.
    pub lowers_the_bar: bool,
    /// Where the fixes do that. These block.
    pub weakened: Vec<Finding>,
    /// The ids that a person has dismissed.
    pub dismissed: BTreeSet<String>,
    /// Paths whose findings go to the user and never to the fixer.
    pub off_limits: BTreeSet<String>,
}

impl Inspection {
    /// A tree with these changed paths, and nothing else to say of it.
    pub fn new(tree: TreeId, paths: Vec<String>) -> Self {
        Self {
            tree,
            changed_files: paths.len(),
            paths,
            gaps: Vec::new(),
            changed_lines: 0,
            fixed_lines: 0,
            checks: Vec::new(),
            findings: Vec::new(),
            lowers_the_bar: false,
            weakened: Vec::new(),
            dismissed: BTreeSet::new(),
            off_limits: BTreeSet::new(),
        }
    }
}

/// How one of the rules' checks went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    /// The command.
    pub run: String,
    /// The result.
    pub status: CheckStatus,
    /// The end of its output if it failed, or why it was not run.
    pub output: String,
}

/// The result of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckStatus {
    /// It passed.
    Passed,
    /// It failed, and the change may be why.
    Failed,
    /// It failed, and is known to have failed before the change too.
    FailedBefore,
    /// It was ended at its deadline. That says nothing of the code, unless it passed before a fix.
    TimedOut,
    /// It could not, or might not, be run.
    NotRun,
    /// The user asked for no checks. The machine approves only if such a check is left out of the inspection.
    Waived,
}

/// A choice of the gatekeeper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Let the change through. The gatekeeper's word alone makes it `skipped`, never `approved`.
    Approve,
    /// Have it reviewed.
    Review,
    /// Have the findings fixed.
    Fix,
    /// Leave the findings to a person.
    Stop,
}

impl Action {
    /// The name in prompts and reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approve => "approve",
            Self::Review => "review",
            Self::Fix => "fix",
            Self::Stop => "stop",
        }
    }
}

/// The gatekeeper's answer, in the `decide` schema.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// The next step.
    pub action: Action,
    /// Why.
    #[serde(default)]
    pub reason: String,
    /// What that step should attend to.
    pub focus: Option<String>,
    /// The model for that step.
    pub model: Option<String>,
}

/// A finding that is still open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenFinding {
    /// The finding.
    pub finding: Finding,
    /// Why the fixer holds that it is wrong.
    pub dispute: Option<String>,
}

/// A review to make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewTask {
    /// The tree to review.
    pub tree: TreeId,
    /// A tree that has had its review. Only the edits since then, and `open`, are to be judged.
    pub since: Option<TreeId>,
    /// The findings to give a status for.
    pub open: Vec<OpenFinding>,
    /// Whether this tree was reviewed before, so that a cached answer will not do.
    pub repeat: bool,
    /// What the gatekeeper wants looked at.
    pub focus: Option<String>,
    /// The model that the gatekeeper chose from the allowed ones.
    pub model: Option<String>,
}

/// What a review found. Its text is masked.
#[derive(Clone, Debug, PartialEq)]
pub struct Review {
    /// The tree that was reviewed.
    pub tree: TreeId,
    /// The blocking findings.
    pub findings: Vec<Finding>,
    /// The ids of open findings that are now fixed.
    pub fixed: Vec<String>,
    /// The ids of open findings that were mistaken.
    pub withdrawn: Vec<String>,
    /// Why the review does not cover all that it should, if it does not.
    pub incomplete: Option<String>,
    /// Why the reviewer calls the change incorrect, if it does so without a finding.
    pub objection: Option<String>,
    /// What it cost.
    pub usage: Usage,
}

impl Review {
    /// A complete review that has nothing to say.
    pub fn clean(tree: TreeId) -> Self {
        Self {
            tree,
            findings: Vec::new(),
            fixed: Vec::new(),
            withdrawn: Vec::new(),
            incomplete: None,
            objection: None,
            usage: Usage::default(),
        }
    }
}

/// A fix to make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FixTask {
    /// The findings to fix or dispute.
    pub findings: Vec<OpenFinding>,
    /// The checks to make pass.
    pub checks: Vec<CheckResult>,
    /// The paths of the change.
    pub paths: Vec<String>,
    /// What went wrong with the attempt before this one.
    #[serde(rename = "setback")]
    pub last_problem: Option<String>,
    /// What the gatekeeper wants attended to.
    pub focus: Option<String>,
    /// The model that the gatekeeper chose from the allowed ones.
    pub model: Option<String>,
}

/// What a fixer says it did. The machine believes only the next [`Inspection`]. Its text is masked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fix {
    /// In the fixer's words.
    pub summary: String,
    /// The edits, for the record.
    pub patch: String,
    /// The findings that it holds to be wrong.
    pub disputed: Vec<Dispute>,
    /// Why its edits were not applied, if they were not.
    pub refused: Option<String>,
    /// What it cost.
    pub usage: Usage,
}

/// A fixer's objection to a finding, which the next review judges.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dispute {
    /// The finding's id.
    pub id: String,
    /// Why it is wrong.
    pub reason: String,
}
