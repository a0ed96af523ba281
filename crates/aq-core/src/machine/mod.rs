//! The loop as a state machine: an event in, the next step out.
//!
//! An iteration is one review, and a fix if another review may follow. The machine trusts none of those
//! who answer it. Whatever they say, it ends within its cap, and it approves only a tree that had a
//! complete review, has no open blocking finding and passes its checks. It can be saved between any two
//! steps, and time is an argument.

mod blocking;
mod plan;
mod protocol;
mod record;
mod transitions;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use blocking::Standing;
use blocking::{BlockingFindings, Judge};
pub use protocol::{
    Action, CheckResult, CheckStatus, Decision, Dispute, Event, Fix, FixTask, Inspection,
    OpenFinding, Review, ReviewTask, Step, TreeId,
};
pub use record::{Ending, Outcome, TakenStep};

use crate::finding::Finding;
use crate::model::Usage;
use crate::rules::Rules;

/// The user's limits on a loop, and who takes part in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config {
    /// The most reviews. The rules may lower it.
    pub max_iterations: u32,
    /// The time for all steps together.
    pub loop_timeout: Duration,
    /// The time for one review, fix or decision.
    pub step_timeout: Duration,
    /// The models that the gatekeeper may choose.
    pub allowed_models: Vec<String>,
    /// When a change may go without a review.
    pub skip: Skip,
    /// Whether the findings go back to the agent that made the change. Its edits are never taken back.
    pub hands_back: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_iterations: 4,
            loop_timeout: Duration::from_secs(600),
            step_timeout: Duration::from_secs(180),
            allowed_models: Vec::new(),
            skip: Skip::Never,
            hands_back: false,
        }
    }
}

/// When a change may go without a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// Never, as when a person asks for the review.
    Never,
    /// When it is all notes and docs.
    Notes,
    /// When the gatekeeper finds that the rules' prose says so.
    ByRules,
}

impl Skip {
    /// What holds after an agent's turn, given the project's rules file if it has one.
    pub fn after_turn(rules: Option<&Rules>) -> Self {
        match rules {
            None => Self::Notes,
            Some(rules) if rules.skip.is_empty() && rules.trigger.is_empty() => Self::Never,
            Some(_) => Self::ByRules,
        }
    }
}

/// An event that does not answer the current step. The machine is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the event does not answer the loop's current step")]
pub struct OutOfTurn;

/// One review and fix loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    config: Config,
    min_reviews: u32,
    step: Step,
    spent: Duration,
    /// What `spent` will be when the caller can wait no longer.
    cutoff: Duration,
    usage: Usage,
    history: Vec<TakenStep>,
    #[serde(rename = "ledger")]
    blocking: BlockingFindings,
    reviews: u32,
    fixes: u32,
    /// The last inspection.
    seen: Option<Inspection>,
    /// The tree before the first fix, and the size of the change then.
    unfixed: Option<(TreeId, usize)>,
    /// The complete reviews, in order.
    reviewed: Vec<Reviewed>,
    /// Whether a review is due even if the tree is the one last reviewed.
    review_due: bool,
    objection: Option<String>,
    /// The last fix, until it is known whether it helped.
    attempt: Option<Attempt>,
    /// What went wrong with the last fix.
    #[serde(rename = "setback")]
    last_problem: Option<String>,
    /// How many fixes in a row have not lowered the blocking count.
    fruitless: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Reviewed {
    tree: TreeId,
    /// The ids that the review left open.
    open: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Attempt {
    blocking_before: usize,
    /// Whether the checks have run since.
    inspected: bool,
}

impl Machine {
    /// A loop that has yet to look at its tree.
    pub fn new(mut config: Config, rules: &Rules) -> Self {
        config.max_iterations = config
            .max_iterations
            .min(rules.max_iterations.unwrap_or(u32::MAX))
            .max(1);
        let min_reviews = rules.min_iterations.min(config.max_iterations);
        let note = (min_reviews < rules.min_iterations).then(|| TakenStep::Note {
            text: format!(
                "the rules ask for {} reviews, and `maxIterations` allows {min_reviews}",
                rules.min_iterations
            ),
        });
        Self {
            config,
            min_reviews,
            step: Step::Inspect { unfixed: None },
            spent: Duration::ZERO,
            cutoff: Duration::MAX,
            usage: Usage::default(),
            history: note.into_iter().collect(),
            blocking: BlockingFindings::default(),
            reviews: 0,
            fixes: 0,
            seen: None,
            unfixed: None,
            reviewed: Vec::new(),
            review_due: false,
            objection: None,
            attempt: None,
            last_problem: None,
            fruitless: 0,
        }
    }

    /// Starts with the findings that an earlier loop [left open](Self::to_carry).
    #[must_use]
    pub fn carrying(mut self, findings: impl IntoIterator<Item = Finding>) -> Self {
        for finding in findings {
            self.blocking.raise(finding, Judge::Reviewer);
        }
        self
    }

    /// Lets the steps from now on take `time` at most, as when a host waits only so long for its hook.
    /// A later call replaces this one, and none extends [`Config::loop_timeout`].
    pub fn allow(&mut self, time: Duration) {
        self.cutoff = self.spent.saturating_add(time);
    }

    /// Counts what a step cost that then failed.
    pub fn spend(&mut self, usage: Usage) {
        self.usage += usage;
    }

    /// Ends a loop that is not done, and leaves what is open to a person.
    pub fn stop(&mut self, reason: impl Into<String>) {
        if self.ending().is_none() {
            self.step = done(Outcome::Stopped, reason);
        }
    }

    /// Puts a remark on the record.
    pub fn note(&mut self, text: impl Into<String>) {
        self.history.push(TakenStep::Note { text: text.into() });
    }

    /// What must happen next.
    pub fn step(&self) -> &Step {
        &self.step
    }

    /// Takes the result of the current step, which `took` so long, and gives the next step.
    pub fn advance(&mut self, event: Event, took: Duration) -> Result<&Step, OutOfTurn> {
        let next = self.answer(event)?;
        self.spent = self.spent.saturating_add(took);
        // Taking back and confirming finish what is already paid for, and are quick.
        let is_slow = !matches!(next, Step::TakeBack | Step::Confirm | Step::Done(_));
        self.step = if is_slow && self.time_left().is_zero() {
            self.out_of_time()
        } else {
            next
        };
        Ok(&self.step)
    }

    /// How long the current step may take. `None` for a step that must not be cut short.
    pub fn time_for_step(&self) -> Option<Duration> {
        match self.step {
            Step::Inspect { .. } => Some(self.time_left()),
            Step::Decide(_) | Step::Review(_) | Step::Fix(_) => {
                Some(self.time_left().min(self.config.step_timeout))
            }
            Step::TakeBack | Step::Confirm | Step::Done(_) => None,
        }
    }

    /// How the loop ended, if it has.
    pub fn ending(&self) -> Option<&Ending> {
        match &self.step {
            Step::Done(ending) => Some(ending),
            _ => None,
        }
    }

    /// The limits, with the cap that the rules may have lowered.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The number of reviews so far.
    pub fn iterations(&self) -> u32 {
        self.reviews
    }

    /// The steps so far.
    pub fn history(&self) -> &[TakenStep] {
        &self.history
    }

    /// What the steps have cost.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The last look at the tree.
    pub fn inspection(&self) -> Option<&Inspection> {
        self.seen.as_ref()
    }

    /// Every blocking finding that the loop has had, in the order found.
    pub fn findings(&self) -> impl Iterator<Item = (&Finding, Standing)> {
        self.blocking.all()
    }

    /// The open findings, the most urgent first.
    pub fn open(&self) -> Vec<OpenFinding> {
        self.blocking.open(|_| true)
    }

    /// The checks that were not seen to pass on the last tree.
    pub fn unmet_checks(&self) -> impl Iterator<Item = &CheckResult> {
        self.seen
            .iter()
            .flat_map(|seen| &seen.checks)
            .filter(|check| check.status != CheckStatus::Passed)
    }

    /// The number of open findings, and of failing checks for which the change may be to blame.
    pub fn blocking(&self) -> usize {
        self.findings()
            .filter(|(_, standing)| *standing == Standing::Open)
            .count()
            + self
                .unmet_checks()
                .filter(|check| check.status == CheckStatus::Failed)
                .count()
    }

    /// Whether the last tree that the machine saw had a complete review, and no fix has begun since.
    pub fn is_reviewed(&self) -> bool {
        let has_review =
            |seen: &Inspection| self.reviewed.iter().any(|review| review.tree == seen.tree);
        self.seen.as_ref().is_some_and(has_review)
            && !self.review_due
            && self
                .attempt
                .as_ref()
                .is_none_or(|attempt| attempt.inspected)
    }

    /// The findings that the next loop must start with, or `None` if it need not see this change again.
    /// A check that was broken already, or may not run, is no reason to review the change twice.
    pub fn to_carry(&self) -> Option<Vec<Finding>> {
        let is_settled = self.ending().is_some_and(|Ending { outcome, .. }| {
            let is_clean = self.is_reviewed() && self.blocking() == 0 && self.objection.is_none();
            outcome.passes() || *outcome == Outcome::Stopped && is_clean
        });
        // What the built-in checks found in the change, they will find again.
        let open = self.blocking.open(|judge| judge != Judge::Change);
        (!is_settled).then(|| open.into_iter().map(|open| open.finding).collect())
    }

    fn time_left(&self) -> Duration {
        self.config
            .loop_timeout
            .min(self.cutoff)
            .saturating_sub(self.spent)
    }

    fn out_of_time(&self) -> Step {
        if self.cutoff < self.config.loop_timeout {
            return done(
                Outcome::Timeout,
                "the loop used up the time that the host and `loopTimeoutSeconds` allow",
            );
        }
        let seconds = self.config.loop_timeout.as_secs();
        done(
            Outcome::Timeout,
            format!("the loop used up its {seconds} s (`loopTimeoutSeconds`)"),
        )
    }
}

fn done(outcome: Outcome, reason: impl Into<String>) -> Step {
    Step::Done(Ending {
        outcome,
        reason: reason.into(),
    })
}
