//! The loop's work tree and reviewer, over a workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aq_core::drive::{Failure, PromptInputs, Reviewer, WorkTree};
use aq_core::finding::{Finding, Source};
use aq_core::machine::{self, CheckResult, Inspection, Machine, OpenFinding, ReviewTask, TreeId};
use aq_core::model::BoxFuture;
use aq_core::os::Env;
use aq_core::rules::Check;
use aq_core::text::one_line;

use super::authorship::InPlaceFix;
use super::{Checks, Fixer, Loop, built_in, patch};
use crate::change::{Change, RulesSource, Skip};
use crate::checks::{CheckRun, CheckStatus, is_failed_command, is_in_history};
use crate::error::Error;
use crate::review::{Evidence, Options, Prior, PriorStatus, Report, Review, Status};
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
        if !notes.contains(&text) {
            notes.push(text);
        }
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
        let latest = last.as_deref().unwrap_or(self.plan.change);
        let at_start = &self.plan.change.rules().nested;
        let mut rules = latest.rules().clone();
        rules
            .nested
            .retain(|file| !file.is_new || at_start.iter().any(|it| it.path == file.path));
        let rules = RulesSource::Given(Box::new(rules));
        let from = from.completed_by(&self.plan.base);
        let mut edits = self.plan.workspace.compare(&from, to, &rules).await?.change;
        edits.continue_from(latest);
        Ok(edits)
    }

    /// The masked edits since `machine` last looked.
    pub(super) async fn patch_since(&self, machine: &Machine) -> Result<String, Failure> {
        let inspection = machine.inspection().ok_or("the change was not inspected")?;
        let seen = self.snapshot(&inspection.tree)?;
        let edits = self.edits(&seen, &self.now().await?).await?;
        Ok(patch::render(&edits, &self.plan.options.masker))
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
        for file in files {
            if !filter.selects(&file.path) && !filter.selects(file.old_path()) {
                file.skip = Some(Skip::Excluded);
            }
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
                    runs.push(self.run_check(check, env).await);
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

    /// Runs `check` if the consent covers it. That was given for the folders that the change touched at first.
    async fn run_check(&self, check: &Check, env: &Env) -> CheckRun {
        let has_consent = self
            .plan
            .change
            .rules()
            .checks()
            .any(|known| known == check);
        if !has_consent {
            let reason = "its folder was first changed during the loop; review again";
            return CheckRun::unrun(check, CheckStatus::NotRun, reason);
        }
        let root = self.plan.workspace.root();
        CheckRun::execute(check, root, env, &self.plan.options.masker).await
    }

    /// Runs the checks and describes the change to the machine. `unfixed` is the tree from before the fixes.
    async fn inspect(&self, unfixed: Option<&TreeId>) -> Result<Inspection, Failure> {
        let Loop {
            workspace,
            base,
            options,
            ..
        } = self.plan;
        let (now, Difference { change, mut gaps }, runs) = self.look_after_checks().await?;
        let earlier_failures = Failures::load(workspace);
        workspace.note_checks(&now, &runs)?;
        let tree = now.id(base);
        let change = Arc::new(change);
        let with_runs = Options {
            checks: runs,
            ..options.clone()
        };
        let mut report = Review::new(&change, with_runs).offline();
        report.problems = built_in::report(&change, options).problems;
        gaps.extend_from_slice(&report.problems);
        self.memory().snapshots.insert(tree.clone(), now.clone());
        self.memory().last = Some((Arc::clone(&change), report.clone()));

        let mut paths: Vec<String> = change.reviewable().map(|file| file.path.clone()).collect();
        paths.dedup();
        let off_limits = self.off_limits(&paths, &report.findings);
        let changed_files = change
            .files
            .iter()
            .filter(|file| !file.staged && file.skip != Some(Skip::Excluded))
            .count();
        let checks = report
            .checks
            .iter()
            .filter_map(|run| check_result(run, earlier_failures.has(base, &run.run)))
            .collect();
        let lowers_the_bar = report
            .findings
            .iter()
            .chain(&report.priority_filtered_findings)
            .any(built_in::lowers_the_bar);
        let mut findings = report.findings;
        findings.retain(|finding| !is_failed_command(finding));
        let dismissed = options.dismissals(&change).map(|it| it.id.clone());

        let mut inspection = Inspection {
            gaps,
            changed_files,
            changed_lines: patch::size(&change),
            checks,
            lowers_the_bar,
            findings,
            dismissed: dismissed.collect(),
            off_limits,
            ..Inspection::new(tree, paths)
        };
        if let Some(unfixed) = unfixed {
            let fixes = self.edits(&self.snapshot(unfixed)?, &now).await?;
            inspection.fixed_lines = patch::size(&fixes);
            inspection.weakened = built_in::weakened(&fixes, &change, options);
        }
        Ok(inspection)
    }

    /// The paths whose findings go to a person, because the fixer may not or cannot fix them.
    fn off_limits(&self, changed: &[String], findings: &[Finding]) -> BTreeSet<String> {
        let mut paths = self.plan.off_limits.clone();
        // aq's own fixers edit only what a checkpoint covers.
        if !matches!(self.plan.fixer, Fixer::HandBack) {
            let has_repository = self.plan.workspace.repository.is_some();
            let is_outside = |path: &&String| path.starts_with('/') || !has_repository;
            paths.extend(changed.iter().filter(is_outside).cloned());
        }
        // No edit takes a credential out of a commit.
        for finding in findings.iter().filter(|finding| is_in_history(finding)) {
            paths.insert(finding.code_location.file_path.clone());
        }
        paths
    }

    async fn review(&self, task: &ReviewTask) -> Result<machine::Review, Failure> {
        let change = match &task.since {
            Some(since) => {
                let from = self.snapshot(since)?;
                let to = self.snapshot(&task.tree)?;
                Arc::new(self.edits(&from, &to).await?)
            }
            None => self.whole()?,
        };
        let review = Review::new(&change, self.options_for(task, &change));
        let (report, is_planned) = match review.plan().await {
            Ok(plan) => (review.run_plan(&plan, self.plan.model, &|_| ()).await, true),
            Err(error) => {
                self.memory().is_too_large = matches!(error, Error::Limit(_));
                (review.refused(&error), false)
            }
        };
        let review = for_machine(&report, &task.tree, is_planned);
        self.memory().reviews.push(report);
        Ok(review)
    }

    fn options_for(&self, task: &ReviewTask, change: &Change) -> Options {
        let prior = |OpenFinding { finding, dispute }| Prior { finding, dispute };
        let mut options = built_in::without_checks(change, &self.plan.options);
        options.prior = task.open.iter().cloned().map(prior).collect();
        options.model = task.model.clone().or(options.model);
        if task.repeat {
            options.cache = None;
        }
        // A model wrote the focus, so it is passed as evidence and not as an instruction.
        if let Some(focus) = &task.focus {
            options.evidence.push(Evidence {
                name: "what to look at closely".into(),
                text: focus.clone(),
                whole: true,
            });
        }
        options
    }

    /// The change as last inspected, which is the only one that the machine asks about as a whole.
    pub(super) fn whole(&self) -> Result<Arc<Change>, Failure> {
        let memory = self.memory();
        let (change, _) = memory.last.as_ref().ok_or("the change was not inspected")?;
        Ok(Arc::clone(change))
    }

    fn snapshot(&self, tree: &TreeId) -> Result<WorkspaceSnapshot, Failure> {
        let snapshot = self.memory().snapshots.get(tree).cloned();
        Ok(snapshot.ok_or("a snapshot of this loop is lost")?)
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
            let whole = self.whole()?;
            let evidence = self.memory().last_in_place_fix.take();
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

/// What the machine needs to know of the `report` on `tree`.
fn for_machine(report: &Report, tree: &TreeId, is_planned: bool) -> machine::Review {
    // The report's status is not used here. It also counts gaps, which the inspection reports, and files that
    // changed during the review, which the machine notices by itself.
    let is_complete = is_planned
        && report.failure.is_none()
        && report.passes.answered == report.passes.planned
        && !report.rejected_findings.iter().any(|it| it.blocking);
    let prior_ids = |status: PriorStatus| {
        let verdicts = report.prior.iter().filter(|it| it.status == status);
        verdicts.map(|it| it.id.clone()).collect()
    };
    let of_model = report
        .findings
        .iter()
        .filter(|it| it.source == Source::Model);
    let has_objection = report.review_status == Status::Incorrect;
    machine::Review {
        tree: tree.clone(),
        findings: of_model.cloned().collect(),
        fixed: prior_ids(PriorStatus::Fixed),
        withdrawn: prior_ids(PriorStatus::Withdrawn),
        incomplete: (!is_complete).then(|| report.problems.join("; ")),
        objection: has_objection.then(|| report.overall_explanation.clone()),
        usage: report.usage,
    }
}

fn check_result(run: &CheckRun, failed_before: bool) -> Option<CheckResult> {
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
