//! The loop's work tree and reviewer, over a workspace.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aq_core::drive::{Failure, PromptInputs, Reviewer, WorkTree};
use aq_core::finding::{Builtin, Finding, Priority, Source};
use aq_core::machine::{self, CheckResult, Inspection, Machine, OpenFinding, ReviewTask, TreeId};
use aq_core::model::BoxFuture;
use aq_core::rules::Check;
use aq_core::text::one_line;

use super::authorship::InPlaceFix;
use super::{Checks, Fixer, Loop, patch};
use crate::change::{Change, RulesSource, Skip};
use crate::checks::{CheckRun, CheckStatus, is_failed_command, is_in_history};
use crate::error::Error;
use crate::review::{Options, Prior, PriorStatus, Report, Review, Status};
use crate::worktree::{Checkpoint, Difference, Failures, WorkspaceSnapshot};

pub(super) struct LoopWorkTree<'a> {
    pub plan: &'a Loop<'a>,
    checkpoint: Option<&'a Checkpoint<'a>>,
    memory: Mutex<LoopState>,
}

/// What a loop has seen and the machine has no use for.
#[derive(Default)]
pub(super) struct LoopState {
    pub snapshots: BTreeMap<TreeId, WorkspaceSnapshot>,
    /// The whole change, as last inspected, and what the checks made of it.
    pub last: Option<(Arc<Change>, Report)>,
    pub reviews: Vec<Report>,
    pub notes: Vec<String>,
    pub is_too_large: bool,
    /// What is known of the last fix, if a program made it in place.
    pub last_in_place_fix: Option<InPlaceFix>,
}

impl<'a> LoopWorkTree<'a> {
    pub(super) fn new(plan: &'a Loop<'a>, checkpoint: Option<&'a Checkpoint<'a>>) -> Self {
        Self {
            plan,
            checkpoint,
            memory: Mutex::new(LoopState {
                snapshots: plan.snapshots.clone(),
                ..LoopState::default()
            }),
        }
    }

    pub(super) fn into_memory(self) -> LoopState {
        self.memory
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells the user something, once.
    pub(super) fn note(&self, text: String) {
        let notes = &mut self.memory().notes;
        notes.extend((!notes.contains(&text)).then_some(text));
    }

    pub(super) async fn now(&self) -> Result<WorkspaceSnapshot, Error> {
        match self.plan.frozen {
            Some(frozen) => Ok(frozen.snapshot()),
            None => self.plan.workspace.snapshot(Some(&self.plan.base)).await,
        }
    }

    /// The edits between two snapshots of the loop. They cannot bring rules of their own.
    pub(super) async fn edits(
        &self,
        from: &WorkspaceSnapshot,
        to: &WorkspaceSnapshot,
    ) -> Result<Change, Error> {
        let last = self.whole().ok();
        let mut rules = last.as_deref().unwrap_or(self.plan.change).rules().clone();
        rules.nested.retain(|file| {
            !file.is_new
                || self
                    .plan
                    .change
                    .rules()
                    .nested
                    .iter()
                    .any(|it| it.path == file.path)
        });
        let rules = RulesSource::Given(Box::new(rules));
        let from = from.completed_by(&self.plan.base);
        let mut edits = self.plan.workspace.compare(&from, to, &rules).await?.change;
        edits.continue_from(last.as_deref().unwrap_or(self.plan.change));
        Ok(edits)
    }

    /// The masked edits since `machine` last looked.
    pub(super) async fn patch_since(&self, machine: &Machine) -> Result<String, Failure> {
        let seen = self.snapshot(
            &machine
                .inspection()
                .ok_or("the change was not inspected")?
                .tree,
        )?;
        Ok(patch::render(
            &self.edits(&seen, &self.now().await?).await?,
            &self.plan.options.masker,
        ))
    }

    /// The files now, and the whole change that they make.
    async fn look(&self) -> Result<(WorkspaceSnapshot, Difference), Error> {
        let Loop {
            workspace,
            base,
            change,
            filter,
            accounted_for,
            ..
        } = self.plan;
        let now = self.now().await?;
        let rules = RulesSource::Root(Box::new(change.rules().root.clone()));
        let mut difference = workspace.compare(base, &now, &rules).await?;
        let files = &mut difference.change.files;
        files.retain(|file| {
            file.skip != Some(Skip::NestedRepository) || !accounted_for.contains(&file.path)
        });
        for file in files
            .iter_mut()
            .filter(|file| !filter.selects(&file.path) && !filter.selects(file.old_path()))
        {
            file.skip = Some(Skip::Excluded);
        }
        difference
            .change
            .description
            .clone_from(&change.description);
        difference.change.commits.clone_from(&change.commits);
        Ok((now, difference))
    }

    /// As [`look`](Self::look), after the checks. Those may rewrite files, and so make others due.
    async fn look_after_checks(
        &self,
    ) -> Result<(WorkspaceSnapshot, Difference, Vec<CheckRun>), Error> {
        let mut runs: Vec<CheckRun> = Vec::new();
        loop {
            let (now, difference) = self.look().await?;
            let mut due = difference.change.due_checks();
            due.retain(|check| runs.iter().all(|run| run.run != check.name()));
            let env = match &self.plan.checks {
                Checks::Run(env) if !due.is_empty() => env,
                Checks::Run(_) => return Ok((now, difference, runs)),
                Checks::Withheld(status, why) => {
                    let runs = due
                        .iter()
                        .map(|check| CheckRun::unrun(check, *status, why))
                        .collect();
                    return Ok((now, difference, runs));
                }
            };
            let run_all = async {
                for check in due {
                    let (root, masker) = (self.plan.workspace.root(), &self.plan.options.masker);
                    // The consent was given for the folders that the change touched when the loop began.
                    let has_consent = self
                        .plan
                        .change
                        .rules()
                        .checks()
                        .any(|known| known == check);
                    runs.push(if has_consent {
                        CheckRun::execute(check, root, env, masker).await
                    } else {
                        let reason = "its folder was first changed during the loop; review again";
                        CheckRun::unrun(check, CheckStatus::NotRun, reason)
                    });
                }
            };
            let mut inside: Vec<&str> = difference
                .change
                .reviewable()
                .map(|file| &*file.path)
                .collect();
            inside.retain(|path| !path.starts_with('/'));
            match self.checkpoint {
                Some(checkpoint) => {
                    checkpoint.around_checks(&inside, run_all).await?;
                }
                None => run_all.await,
            }
            if let Some(frozen) = self.plan.frozen {
                let live = self.plan.workspace.snapshot(Some(&self.plan.base)).await?;
                frozen.after_checks(live, &mut runs);
            }
        }
    }

    async fn inspect(&self, unfixed: Option<&TreeId>) -> Result<Inspection, Failure> {
        let Loop {
            workspace,
            base,
            options,
            ..
        } = self.plan;
        let (now, Difference { change, mut gaps }, runs) = self.look_after_checks().await?;
        let known = Failures::load(workspace);
        workspace.note_checks(&now, &runs)?;
        let (tree, change) = (now.id(base), Arc::new(change));
        let mut report = Review::new(
            &change,
            Options {
                checks: runs,
                ..options.clone()
            },
        )
        .offline();
        report.problems = built_in(&change, options).problems;
        gaps.extend_from_slice(&report.problems);
        self.memory().snapshots.insert(tree.clone(), now.clone());
        self.memory().last = Some((Arc::clone(&change), report.clone()));

        let mut paths: Vec<String> = change.reviewable().map(|file| file.path.clone()).collect();
        paths.dedup();
        let is_outside = |path: &&String| path.starts_with('/') || workspace.repository.is_none();
        let outside = paths
            .iter()
            .filter(is_outside)
            .filter(|_| !matches!(self.plan.fixer, Fixer::HandBack));
        // No edit takes a credential out of a commit.
        let in_history = report
            .findings
            .iter()
            .filter(|finding| is_in_history(finding));
        let in_history: Vec<String> = in_history
            .map(|finding| finding.code_location.file_path.clone())
            .collect();
        let mut inspection = Inspection {
            gaps,
            changed_files: change
                .files
                .iter()
                .filter(|file| !file.staged && file.skip != Some(Skip::Excluded))
                .count(),
            changed_lines: patch::size(&change),
            checks: report
                .checks
                .iter()
                .filter_map(|run| result(run, known.has(base, &run.run)))
                .collect(),
            lowers_the_bar: report
                .findings
                .iter()
                .chain(&report.priority_filtered_findings)
                .any(lowers_the_bar),
            findings: report
                .findings
                .into_iter()
                .filter(|finding| !is_failed_command(finding))
                .collect(),
            dismissed: options
                .dismissals(&change)
                .map(|dismissal| dismissal.id.clone())
                .collect(),
            off_limits: self
                .plan
                .off_limits
                .iter()
                .chain(outside)
                .cloned()
                .chain(in_history)
                .collect(),
            ..Inspection::new(tree, paths.clone())
        };
        if let Some(unfixed) = unfixed {
            let fixes = self.edits(&self.snapshot(unfixed)?, &now).await?;
            inspection.fixed_lines = patch::size(&fixes);
            inspection.weakened = weakened(&fixes, &change, options);
        }
        Ok(inspection)
    }

    async fn review(&self, task: &ReviewTask) -> Result<machine::Review, Failure> {
        let change = match &task.since {
            Some(since) => Arc::new(
                self.edits(&self.snapshot(since)?, &self.snapshot(&task.tree)?)
                    .await?,
            ),
            None => self.whole()?,
        };
        let prior = |OpenFinding { finding, dispute }| Prior { finding, dispute };
        let mut options = Options {
            prior: task.open.iter().cloned().map(prior).collect(),
            ..without_checks(&change, &self.plan.options)
        };
        options.model = task.model.clone().or(options.model);
        options.cache.take_if(|_| task.repeat);
        // A focus is a model's words, so it is material and no instruction.
        let focus = |text: &String| crate::review::Evidence {
            name: "what to look at closely".into(),
            text: text.clone(),
            whole: true,
        };
        options.evidence.extend(task.focus.as_ref().map(focus));
        let review = Review::new(&change, options);
        let (report, is_planned) = match review.plan().await {
            Ok(plan) => (review.run_plan(&plan, self.plan.model, &|_| ()).await, true),
            Err(error) => {
                self.memory().is_too_large = matches!(error, Error::Limit(_));
                (review.refused(&error), false)
            }
        };

        // Gaps are the inspection's business, and files that moved are the machine's.
        let is_complete = is_planned
            && report.failure.is_none()
            && report.passes.answered == report.passes.planned
            && report
                .rejected_findings
                .iter()
                .all(|rejected| !rejected.blocking);
        let with = |status| {
            report
                .prior
                .iter()
                .filter(move |it| it.status == status)
                .map(|it| it.id.clone())
                .collect()
        };
        let review = machine::Review {
            tree: task.tree.clone(),
            findings: report
                .findings
                .iter()
                .filter(|finding| finding.source == Source::Model)
                .cloned()
                .collect(),
            fixed: with(PriorStatus::Fixed),
            withdrawn: with(PriorStatus::Withdrawn),
            incomplete: (!is_complete).then(|| report.problems.join("; ")),
            objection: (report.review_status == Status::Incorrect)
                .then(|| report.overall_explanation.clone()),
            usage: report.usage,
        };
        self.memory().reviews.push(report);
        Ok(review)
    }

    /// The change as last inspected, which is the only one that the machine asks about as a whole.
    pub(super) fn whole(&self) -> Result<Arc<Change>, Failure> {
        Ok(self
            .memory()
            .last
            .as_ref()
            .map(|(change, _)| Arc::clone(change))
            .ok_or("the change was not inspected")?)
    }

    fn snapshot(&self, tree: &TreeId) -> Result<WorkspaceSnapshot, Failure> {
        Ok(self
            .memory()
            .snapshots
            .get(tree)
            .cloned()
            .ok_or("a snapshot of this loop is lost")?)
    }

    pub(super) fn memory(&self) -> MutexGuard<'_, LoopState> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl WorkTree for LoopWorkTree<'_> {
    fn inspect<'a>(
        &'a self,
        unfixed: Option<&'a TreeId>,
    ) -> BoxFuture<'a, Result<Inspection, Failure>> {
        Box::pin(self.inspect(unfixed))
    }

    fn tree(&self) -> BoxFuture<'_, Result<TreeId, Failure>> {
        Box::pin(async { Ok(self.now().await?.id(&self.plan.base)) })
    }

    fn patch<'a>(&'a self, _: &'a TreeId) -> BoxFuture<'a, Result<String, Failure>> {
        Box::pin(async { Ok(patch::render(&*self.whole()?, &self.plan.options.masker)) })
    }

    fn take_back(&self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(async {
            let checkpoint = self.checkpoint.ok_or("this loop has no checkpoint")?;
            let (whole, evidence) = (self.whole()?, self.memory().last_in_place_fix.take());
            let undone = checkpoint
                .take_back(|path| evidence.as_ref().is_none_or(|fix| fix.wrote(path, &whole)))?;
            if let Some(copies) = undone
                .copies
                .filter(|copies| copies.join("replaced").exists())
            {
                self.note(format!(
                    "the files of a fix that was taken back are in {}",
                    copies.display()
                ));
            }
            for (path, why) in undone.refused {
                let path = one_line(&path.to_string_lossy()).into_owned();
                self.note(format!(
                    "a fix was taken back, but {path} stays as it is: {why}"
                ));
            }
            Ok(())
        })
    }
}

impl Reviewer for LoopWorkTree<'_> {
    fn review<'a>(
        &'a self,
        task: &'a ReviewTask,
        _: PromptInputs<'a>,
    ) -> BoxFuture<'a, Result<machine::Review, Failure>> {
        Box::pin(self.review(task))
    }
}

/// The machine judges the rules' commands itself, so a review must not count them as missing.
fn without_checks(change: &Change, options: &Options) -> Options {
    let waive = |check: &Check| CheckRun::unrun(check, CheckStatus::Waived, "");
    Options {
        checks: change.due_checks().into_iter().map(waive).collect(),
        ..options.clone()
    }
}

fn built_in(change: &Change, options: &Options) -> Report {
    Review::new(change, without_checks(change, options)).offline()
}

fn lowers_the_bar(finding: &Finding) -> bool {
    finding.check.is_some_and(|check| check.lowers_the_bar())
}

/// What blocks in `fixes` and would not in `whole`: a lowered bar, and all in the files that it excludes.
fn weakened(fixes: &Change, whole: &Change, options: &Options) -> Vec<Finding> {
    let report = built_in(fixes, options);
    let file_of = |finding: &Finding| {
        let path = &finding.code_location.file_path;
        whole
            .files
            .iter()
            .find(|file| file.path == *path || file.old_path() == path)
    };
    let is_excluded =
        |finding: &Finding| file_of(finding).is_some_and(|file| file.skip == Some(Skip::Excluded));
    let blocking = report
        .findings
        .into_iter()
        .filter(|finding| lowers_the_bar(finding) || is_excluded(finding));
    let mut found: Vec<Finding> = blocking
        .chain(
            report
                .priority_filtered_findings
                .into_iter()
                .filter(lowers_the_bar),
        )
        .collect();
    // A fix that puts the rules or CI back as the base has them lowers nothing.
    let is_judge = |finding: &Finding| {
        matches!(
            finding.check,
            Some(Builtin::RulesEdited | Builtin::CiEdited)
        )
    };
    found.retain(|finding| file_of(finding).is_some() || !is_judge(finding));
    for finding in found.iter_mut().filter(|finding| lowers_the_bar(finding)) {
        finding.priority = finding.priority.min(Priority::P1);
        finding.body = format!(
            "A fix did this, and a fix may not lower the bar: put it back. {}",
            finding.body
        );
    }
    found
}

fn result(run: &CheckRun, failed_before: bool) -> Option<CheckResult> {
    let status = match run.status {
        CheckStatus::Waived => return None,
        // Its complaints are among the findings.
        CheckStatus::Failed if run.is_judged_by_lines => return None,
        CheckStatus::Failed if failed_before => CheckStatus::FailedBefore,
        status => status,
    };
    Some(CheckResult {
        run: run.run.clone(),
        status,
        output: run.output.clone(),
    })
}
