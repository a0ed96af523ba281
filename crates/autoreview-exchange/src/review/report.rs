//! The result of a review.

use std::fmt;

use aq_core::finding::{Finding, Priority};
use aq_core::lookup::Lookup;
use aq_core::model::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::change::Skip;
use crate::checks::CheckRun;
use crate::error::Error;
use crate::limits::{Limit, MAX_REPORT_BYTES};

/// What a review found, and what it did and did not look at. All of its text is masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The version of this format.
    pub schema_version: u32,
    /// The verdict.
    pub review_status: Status,
    /// The findings that block.
    pub findings: Vec<Finding>,
    /// The findings below the blocking priority.
    pub priority_filtered_findings: Vec<Finding>,
    /// What a model claimed and aq did not accept.
    pub rejected_findings: Vec<Rejected>,
    /// The findings that a person has dismissed.
    pub dismissed_findings: Vec<Finding>,
    /// Every changed path, once.
    pub files: Vec<FileStatus>,
    /// The unchanged code and the instructions that the reviewer was given with the change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<ContextFile>,
    /// The reads and searches that the reviewer asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lookups: Vec<Lookup>,
    /// The rules' commands that were due.
    pub checks: Vec<CheckRun>,
    /// What the reviewer made of each earlier finding.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prior: Vec<PriorVerdict>,
    /// Why the change was not, or not all, checked. Any entry rules out a pass.
    pub problems: Vec<String>,
    /// What else a person should know.
    pub notes: Vec<String>,
    /// `None` where the change was not fully judged and nothing blocks.
    pub overall_correctness: Option<Correctness>,
    /// The reviewer's summary, or why there is none.
    pub overall_explanation: String,
    /// The lowest confidence of any pass.
    pub overall_confidence: Option<f64>,
    /// What was compared with what.
    pub target: String,
    /// The engine's name, which the caller fills in.
    pub engine: Option<String>,
    /// The model that answered, or failing that the one asked for.
    pub model: Option<String>,
    /// What kept the engine from the repository, which the caller fills in.
    pub isolation: Option<String>,
    /// How many passes there were.
    pub passes: Passes,
    /// What this run spent.
    pub usage: Usage,
    /// How the engine failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The course of a fix loop that ended in this review.
    #[serde(rename = "loop", default, skip_serializing_if = "Option::is_none")]
    pub fix_loop: Option<Value>,
}

/// A review's verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// A model read all that was reviewable, and nothing was found.
    ScopedClean,
    /// As `ScopedClean`, with findings that do not block.
    Filtered,
    /// Nothing blocks, and no model read the change.
    ChecksOnly,
    /// The change is empty, or has only files that nobody reviews.
    NothingToReview,
    /// A finding blocks.
    Findings,
    /// The reviewer calls the change incorrect without a blocking finding.
    Incorrect,
    /// Some of the change was not checked.
    Incomplete,
    /// No pass got a usable answer.
    #[serde(rename = "reviewer_unavailable")]
    ReviewerUnavailable,
    /// The review could not start.
    Error,
}

impl Status {
    /// 0 for a pass, 1 for a failure, and 2 for what was not checked.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::ScopedClean | Self::Filtered | Self::ChecksOnly | Self::NothingToReview => 0,
            Self::Findings | Self::Incorrect => 1,
            Self::Incomplete | Self::ReviewerUnavailable | Self::Error => 2,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Whether the change is sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Correctness {
    /// It is.
    #[serde(rename = "patch is correct")]
    Correct,
    /// It is not.
    #[serde(rename = "patch is incorrect")]
    Incorrect,
}

/// A claim that aq did not accept as a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejected {
    /// Why.
    pub reason: String,
    /// Whether it leaves the review incomplete: it would have blocked, and was not refuted.
    pub blocking: bool,
    /// The claim, in the model's fields.
    #[serde(flatten)]
    pub claim: serde_json::Map<String, Value>,
}

impl Rejected {
    /// The claim's title, if it has one.
    pub fn title(&self) -> &str {
        self.claim
            .get("title")
            .and_then(Value::as_str)
            .unwrap_or("(no title)")
    }

    pub(crate) fn new(
        claim: Value,
        reason: impl Into<String>,
        threshold: Option<Priority>,
    ) -> Self {
        // A claim whose priority cannot be read may have been the worst.
        let priority = claim["priority"]
            .as_str()
            .and_then(|word| word.parse().ok())
            .unwrap_or(Priority::P0);
        let mut claim = match claim {
            Value::Object(fields) => fields,
            other => [("title".to_owned(), other.to_string().into())]
                .into_iter()
                .collect(),
        };
        claim.retain(|key, _| key != "reason" && key != "blocking");
        Self {
            reason: reason.into(),
            blocking: threshold.is_some_and(|threshold| priority <= threshold),
            claim,
        }
    }
}

/// Whether a changed path was reviewed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStatus {
    /// The path after the change.
    pub path: String,
    /// Whether the engine read all of its change.
    pub reviewed: bool,
    /// Why not.
    pub reason: Option<Skip>,
}

/// Lines of a file that a reviewer was shown beyond the change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextFile {
    /// The path from the root.
    pub path: String,
    /// The first and the last line of each run.
    pub lines: Vec<[usize; 2]>,
}

impl fmt::Display for ContextFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = |[first, last]: &[usize; 2]| {
            if first == last {
                first.to_string()
            } else {
                format!("{first}-{last}")
            }
        };
        let runs: Vec<String> = self.lines.iter().map(run).collect();
        write!(f, "{}:{}", self.path, runs.join(","))
    }
}

/// What the reviewer made of an earlier finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PriorVerdict {
    /// The finding's id.
    pub id: String,
    /// `Open` unless every pass that was shown it said otherwise.
    pub status: PriorStatus,
}

/// The state of an earlier finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PriorStatus {
    /// It stands.
    Open,
    /// The defect is gone.
    Fixed,
    /// It was mistaken.
    Withdrawn,
}

/// A count of passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passes {
    /// All of them.
    pub planned: usize,
    /// Those with a valid and complete answer.
    pub answered: usize,
    /// Those of the answered that cost no call.
    pub cached: usize,
}

/// How the first failing call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Failure {
    /// The engine gave no answer.
    EngineFailed {
        /// Its program's exit code.
        exit_code: Option<i32>,
    },
    /// The deadline passed.
    Timeout,
    /// The answer could not be used.
    InvalidReport,
}

impl Report {
    /// The report of a review that could not start, or whose result cannot be given.
    pub fn error(message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            problems: vec![message.clone()],
            overall_explanation: message,
            ..Self::blank(Status::Error)
        }
    }

    /// Fails if the report is over [`MAX_REPORT_BYTES`]. A report is never cut.
    pub fn within_limit(self) -> Result<Self, Error> {
        match serde_json::to_vec_pretty(&self) {
            Ok(json) if json.len() <= MAX_REPORT_BYTES => Ok(self),
            _ => Err(Limit::ReportBytes.into()),
        }
    }

    /// Adds what a pass or an earlier review looked at.
    pub(crate) fn note_looked_at(&mut self, context: &[ContextFile], lookups: &[Lookup]) {
        for file in context {
            if !self.context.contains(file) {
                self.context.push(file.clone());
            }
        }
        self.lookups.extend_from_slice(lookups);
    }

    pub(crate) fn blank(review_status: Status) -> Self {
        Self {
            schema_version: 1,
            review_status,
            findings: Vec::new(),
            priority_filtered_findings: Vec::new(),
            rejected_findings: Vec::new(),
            dismissed_findings: Vec::new(),
            files: Vec::new(),
            context: Vec::new(),
            lookups: Vec::new(),
            checks: Vec::new(),
            prior: Vec::new(),
            problems: Vec::new(),
            notes: Vec::new(),
            overall_correctness: None,
            overall_explanation: String::new(),
            overall_confidence: None,
            target: String::new(),
            engine: None,
            model: None,
            isolation: None,
            passes: Passes::default(),
            usage: Usage::default(),
            failure: None,
            fix_loop: None,
        }
    }
}
