//! What a caller can ask of a review.

use aq_core::finding::{Finding, Priority};
use aq_core::rules::Dismissal;
use aq_core::secrets::Masker;

use crate::change::Change;
use crate::checks::CheckRun;
use crate::review::Cache;

/// How to review a change. Start from [`Options::default`].
#[derive(Clone, Debug)]
pub struct Options {
    /// The least urgent priority that still blocks.
    pub max_priority: Priority,
    /// The most bytes in one request, instructions included.
    pub max_prompt_bytes: usize,
    /// A plan of more passes is refused.
    pub max_passes: usize,
    /// Whether a second call tries to refute the findings.
    pub verify: bool,
    /// Whether the model is shown related unchanged code and the project's instructions, and may look things up.
    pub context: bool,
    /// The model to ask for; `None` leaves it to the engine.
    pub model: Option<String>,
    /// The reasoning effort to ask for.
    pub thinking: Option<String>,
    /// Instructions from the person who runs the review, whole in every pass.
    pub instructions: Vec<String>,
    /// What the change's author was asked to do.
    pub request: Option<String>,
    /// Material to read beside the change.
    pub evidence: Vec<Evidence>,
    /// Findings that are still open, for the reviewer to judge again.
    pub prior: Vec<Prior>,
    /// The findings that a person has dismissed, beside those in the rules.
    pub dismissed: Vec<Dismissal>,
    /// What became of the rules' commands. One that is due and not here counts as not run.
    pub checks: Vec<CheckRun>,
    /// Where answers are kept; `None` asks afresh.
    pub cache: Option<Cache>,
    /// Secrets to mask beyond those that the change reveals.
    pub masker: Masker,
}

/// A file that informs the review and is not under review.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// What to call it.
    pub name: String,
    /// Its content.
    pub text: String,
    /// Whether every pass needs all of it. Otherwise it may be split, and each part meets all of the change.
    pub whole: bool,
}

/// An earlier finding that is still open.
#[derive(Clone, Debug)]
pub struct Prior {
    /// The finding.
    pub finding: Finding,
    /// Why the fixer says that it is wrong.
    pub dispute: Option<String>,
}

impl Options {
    /// The dismissals that hold for `change`: these, and those in its rules.
    pub(crate) fn dismissals<'a>(
        &'a self,
        change: &'a Change,
    ) -> impl Iterator<Item = &'a Dismissal> {
        self.dismissed
            .iter()
            .chain(&change.rules().root.rules.dismissed)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_priority: Priority::P1,
            max_prompt_bytes: 256_000,
            max_passes: 8,
            verify: false,
            context: true,
            model: None,
            thinking: None,
            instructions: Vec::new(),
            request: None,
            evidence: Vec::new(),
            prior: Vec::new(),
            dismissed: Vec::new(),
            checks: Vec::new(),
            cache: None,
            masker: Masker::default(),
        }
    }
}
