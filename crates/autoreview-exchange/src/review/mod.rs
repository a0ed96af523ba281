//! Runs a review from a frozen change to its report.

mod answer;
mod cache;
mod context;
mod lookup;
mod options;
mod pass;
mod plan;
mod prompt;
mod report;
mod validate;

use aq_core::model::Model;
use aq_core::secrets::Masker;
use aq_core::text;
use futures_util::{StreamExt, stream};

pub use cache::Cache;
pub(crate) use lookup::Lookups;
pub use options::{Evidence, Options, Prior};
use pass::PassRunner;
pub use plan::{Pass, Plan};
pub use report::{
    ContextFile, Correctness, Failure, FileStatus, Passes, PriorStatus, PriorVerdict, Rejected,
    Report, Status,
};
use validate::Reading;

use crate::change::Change;
use crate::change::tree::Tree;
use crate::error::Error;

/// A review of one [`Change`]. Every way to end it runs the built-in checks and gives a [`Report`].
#[derive(Debug)]
pub struct Review<'a> {
    change: &'a Change,
    options: Options,
    masker: Masker,
    /// Where context and look-ups come from, unless there are none.
    tree: Option<Tree<'a>>,
}

impl<'a> Review<'a> {
    /// Prepares a review, and learns the secrets that it must mask.
    pub fn new(change: &'a Change, mut options: Options) -> Self {
        let mut masker = std::mem::take(&mut options.masker);
        change.collect_secrets(&mut masker);
        let evidence = options.evidence.iter().map(|evidence| &evidence.text);
        for text in evidence
            .chain(&options.instructions)
            .chain(&options.request)
            .chain(&change.message)
        {
            masker.learn(text);
        }
        Self {
            tree: Tree::of(change).filter(|_| options.context),
            change,
            options,
            masker,
        }
    }

    /// The requests that [`run`](Self::run) would make.
    pub async fn plan(&self) -> Result<Plan, Error> {
        Plan::new(self.change, self.tree.as_ref(), &self.options, &self.masker).await
    }

    /// Has `model` read the change.
    pub async fn run(&self, model: &dyn Model) -> Report {
        match self.plan().await {
            Ok(plan) => self.run_plan(&plan, model, &|_| ()).await,
            Err(error) => self.refused(&error),
        }
    }

    /// Makes the passes of `plan`, which this review made, and tells `progress` how many have ended.
    pub async fn run_plan(
        &self,
        plan: &Plan,
        model: &dyn Model,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Report {
        let lookups = self.tree.as_ref().map(|tree| Lookups {
            tree,
            masker: &self.masker,
        });
        let runner = PassRunner {
            lookups: lookups.as_ref(),
            model,
            change: self.change,
            options: &self.options,
            masker: &self.masker,
        };
        let calls: Vec<_> = plan.passes.iter().map(|pass| runner.run(pass)).collect();
        let mut running = stream::iter(calls).buffer_unordered(model.concurrency().max(1));
        let mut results = Vec::new();
        while let Some(result) = running.next().await {
            results.push(result);
            progress(results.len());
        }
        results.sort_by_cached_key(|result| {
            plan.passes
                .iter()
                .position(|pass| pass.id == result.pass.id)
        });
        let drift = if results.is_empty() {
            None
        } else {
            self.drift().await
        };
        self.report(Reading::Passes(results), drift)
    }

    /// Runs the checks alone.
    pub fn offline(&self) -> Report {
        self.report(Reading::Offline, None)
    }

    /// Reports that no model could be asked, and why, with what the checks found.
    pub fn unavailable(&self, reason: &str) -> Report {
        if self.change.reviewable().next().is_none() && self.options.prior.is_empty() {
            return self.report(Reading::Passes(Vec::new()), None);
        }
        self.report(
            Reading::Unavailable(Status::ReviewerUnavailable, reason.to_owned()),
            None,
        )
    }

    /// Reports that the change could not be planned, with what the checks found.
    pub fn refused(&self, error: &Error) -> Report {
        self.report(
            Reading::Unavailable(Status::Incomplete, text::with_causes(error)),
            None,
        )
    }

    async fn drift(&self) -> Option<String> {
        match self.change.drift().await {
            Ok(paths) if paths.is_empty() => None,
            Ok(paths) => Some(format!(
                "{} changed during the review; run it again when nothing writes there. A log belongs outside \
                 the repository or in .gitignore",
                text::clip(&paths.join(", "), 300)
            )),
            Err(error) => Some(format!(
                "the work tree could not be checked again after the review: {}",
                text::with_causes(&error)
            )),
        }
    }

    fn report(&self, reading: Reading, drift: Option<String>) -> Report {
        validate::report(self.change, &self.options, &self.masker, reading, drift)
    }
}
