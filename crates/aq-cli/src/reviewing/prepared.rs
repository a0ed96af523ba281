//! Takes a frozen change through its checks and its reviewer.

use std::path::Path;

use anyhow::Result;
use aq_core::model::Model;
use aq_core::text::{count, one_line};
use autoreview_exchange::worktree::Workspace;
use autoreview_exchange::{
    Change, CheckRun, CheckStatus, Options, PathFilter, Report, Repository, Review, RulesSource,
    Status, turns,
};

use super::{Checks, Progress, ReviewJob, Source};
use crate::Context;
use crate::engines::{Choice, Role};

/// A [`ReviewJob`] whose change is frozen.
pub(crate) struct Prepared {
    pub job: ReviewJob,
    /// A patch can be reviewed outside any repository.
    pub repository: Option<Repository>,
    pub rules: RulesSource,
    pub filter: PathFilter,
    pub change: Change,
    pub options: Options,
    /// Whether a person has agreed to the rules' commands.
    pub may_run_checks: bool,
}

impl Prepared {
    /// The top of the work tree.
    pub(crate) fn root(&self) -> Option<&Path> {
        self.repository.as_ref().map(Repository::root)
    }

    /// Runs the checks, has the chosen engine read the change, and records the result for `aq log`.
    pub(crate) async fn review(
        mut self,
        context: &Context,
        choice: &Choice,
        progress: Progress<'_>,
    ) -> Report {
        if let Err(error) = self.run_checks(context, progress).await {
            return super::failure(&error);
        }
        let review = self.start(context, choice);
        let report = match choice {
            Choice::Offline => Report {
                engine: Some("offline".into()),
                ..review.offline()
            },
            Choice::Host => {
                review.unavailable("the engine `host` needs a host to answer it; choose another")
            }
            Choice::Unavailable(reason) => review.unavailable(reason),
            Choice::Engine(engine) => {
                let mut report = ask(&review, &**engine, progress).await;
                engine.sign(&mut report);
                report
            }
        };
        // What was spent counts against the day even if the report is too large to give.
        let usage = report.usage;
        let report = report.within_limit().unwrap_or_else(|error| Report {
            usage,
            ..super::failure(&error.into())
        });
        super::history_entry(self.root().unwrap_or(&context.cwd), &report).record(context);
        let has_passed = matches!(report.review_status, Status::ScopedClean | Status::Filtered);
        if has_passed
            && self.job.is_whole()
            && let Ok(state) = context.state()
        {
            // If this fails, the turns are reviewed again with the next one.
            let _ = turns::note_passed_review(&self.change, &state);
        }
        report
    }

    /// The review that `choice` would be asked for.
    pub(crate) fn start(&self, context: &Context, choice: &Choice) -> Review<'_> {
        let mut options = self.options.clone();
        if let Choice::Engine(engine) = choice {
            options.model = engine.model(Role::Reviewer).map(str::to_owned);
            options.cache = super::cache(context, &engine.cache_key).filter(|_| !self.job.no_cache);
        }
        Review::new(&self.change, options)
    }

    /// Why the rules' commands will not run, if they will not.
    pub(crate) fn obstacle_to_checks(&self) -> Option<(CheckStatus, &'static str)> {
        if self.job.checks == Checks::Waive {
            Some((CheckStatus::Waived, "--no-checks was given"))
        } else if !self.change.is_work_tree() {
            Some((
                CheckStatus::NotRun,
                "checks run only on the work tree; use --mode auto, or pass --no-checks",
            ))
        } else if !self.may_run_checks {
            Some((
                CheckStatus::NotRun,
                "run `aq review trust`, or pass --run-checks or --no-checks",
            ))
        } else {
            None
        }
    }

    async fn run_checks(&mut self, context: &Context, progress: Progress<'_>) -> Result<()> {
        let (due, obstacle) = (self.change.due_checks(), self.obstacle_to_checks());
        if let Some((status, reason)) = obstacle {
            self.options.checks = due
                .iter()
                .map(|check| CheckRun::unrun(check, status, reason))
                .collect();
        } else if let (Some(repository), Source::Git(target), [_, ..]) =
            (&self.repository, &self.job.source, &*due)
        {
            for check in due {
                progress(&format!(
                    "running `{}`",
                    one_line(&self.options.masker.mask(&check.name()))
                ));
                let masker = &self.options.masker;
                let run = CheckRun::execute(check, repository.root(), &context.env, masker).await;
                self.options.checks.push(run);
            }
            note_checks(context, repository, &self.options.checks).await;
            // A check may rewrite files, as a formatter does, and what is reviewed must be what is there now.
            self.change = repository
                .capture(target, &self.rules)
                .await?
                .only(&self.filter)?;
        }
        Ok(())
    }
}

async fn ask(review: &Review<'_>, model: &dyn Model, progress: Progress<'_>) -> Report {
    let plan = match review.plan().await {
        Ok(plan) => plan,
        Err(error) => {
            let mut report = review.refused(&error);
            if let Some(problem) = report
                .problems
                .iter_mut()
                .find(|problem| **problem == error.to_string())
            {
                *problem = crate::hints::add(problem, &error);
            }
            return report;
        }
    };
    let tell = |ended: usize| {
        progress(&format!(
            "reviewing: {ended} of {} done",
            count(plan.passes.len(), "pass")
        ));
    };
    tell(0);
    review.run_plan(&plan, model, &tell).await
}

/// Remembers the checks that failed in a plain review, so that a later change is not blamed for them.
async fn note_checks(context: &Context, repository: &Repository, runs: &[CheckRun]) {
    let note = async {
        let workspace = Workspace::of(repository.clone(), &context.state()?);
        anyhow::Ok(workspace.note_checks(&workspace.snapshot(None).await?, runs)?)
    };
    if runs.iter().any(|run| run.status == CheckStatus::Failed) {
        // Without the note, the failure is only taken for the next change's.
        let _ = note.await;
    }
}
