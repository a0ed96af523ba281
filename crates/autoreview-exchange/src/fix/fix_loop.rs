//! The way in to the loop for a change of the work tree.

use std::time::{Duration, Instant};

use aq_core::machine::{Config, Machine, Step};
use aq_core::model::Model;
use aq_core::os::{Lock, Store};
use aq_core::summary;
use tracing::Instrument;

use super::{Checks, Fixer, Loop};
use crate::change::{Change, Origin};
use crate::error::Error;
use crate::filter::PathFilter;
use crate::review::{Options, Report};
use crate::worktree::Workspace;

/// Reviews and fixes a change of the work tree until it is approved or the loop gives up.
#[must_use]
pub struct FixLoop<'a> {
    change: &'a Change,
    state: &'a Store,
    model: &'a dyn Model,
    config: Config,
    fixer: Fixer<'a>,
    options: Options,
    checks: Checks,
    filter: PathFilter,
    undo_command: Option<String>,
    progress: &'a (dyn Fn(&str) + Sync),
}

/// How a [`FixLoop`] ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fixed {
    /// The last state of the change.
    pub report: Report,
    /// The outcome, and every step on the way to it.
    pub machine: Machine,
    /// Whether the change is past what one review may read, so that trying again would not help.
    pub is_too_large: bool,
}

impl<'a> FixLoop<'a> {
    /// A loop in which `model` has every role, and which runs none of the rules' commands. Its checkpoint and
    /// its lock go to `state`.
    pub fn new(change: &'a Change, state: &'a Store, model: &'a dyn Model) -> Self {
        Self {
            change,
            state,
            model,
            config: Config::default(),
            fixer: Fixer::Model,
            options: Options::default(),
            checks: Checks::default(),
            filter: PathFilter::default(),
            undo_command: None,
            progress: &|_| (),
        }
    }

    /// Sets the most iterations, and the deadlines.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Sets who repairs what is found.
    pub fn fixer(self, fixer: Fixer<'a>) -> Self {
        Self { fixer, ..self }
    }

    /// Sets how to review. The loop fills in `prior` and `checks`.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Sets whether the rules' commands run.
    pub fn checks(self, checks: Checks) -> Self {
        Self { checks, ..self }
    }

    /// Reviews only this part of the change. The edits of a fix are reviewed wherever they are.
    pub fn only(self, filter: PathFilter) -> Self {
        Self { filter, ..self }
    }

    /// Has the report name `command` as the way to take the loop's edits back.
    pub fn undo_command(self, command: impl Into<String>) -> Self {
        Self {
            undo_command: Some(command.into()),
            ..self
        }
    }

    /// Tells `progress` of each slow step, in a few words.
    pub fn progress(self, progress: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self { progress, ..self }
    }

    /// Runs the loop to its end. It first waits for any other loop in the same work tree.
    pub async fn run(self) -> Result<Fixed, Error> {
        self.run_until(std::future::pending()).await
    }

    /// As [`run`](Self::run), but once `interrupted` resolves, the loop ends its processes, completes its
    /// checkpoint and reports how far it got.
    pub async fn run_until(self, interrupted: impl Future<Output = ()>) -> Result<Fixed, Error> {
        let frozen = match &self.change.origin {
            Origin::Git(frozen) if frozen.is_work_tree() => frozen,
            _ => return Err(Error::NotTheWorkTree),
        };
        let workspace = Workspace::of(frozen.repository.clone(), self.state);
        let base = workspace.snapshot_of_commit(&frozen.base).await?;

        let start = Instant::now();
        let mut interrupted = std::pin::pin!(interrupted);
        let lock = tokio::select! {
            biased;
            () = &mut interrupted => return Err(Error::Interrupted),
            lock = self.lock(&workspace) => lock?,
        };
        let mut machine = Machine::new(self.config.clone(), &self.change.rules().root.rules);
        if start.elapsed() > Duration::from_secs(1) {
            machine.allow(self.config.loop_timeout.saturating_sub(start.elapsed()));
        }

        let has_checks =
            matches!(self.checks, Checks::Run(_)) && !self.change.due_checks().is_empty();
        let observe = |machine: &Machine| {
            let is_slow = has_checks || !matches!(machine.step(), Step::Inspect { .. });
            if let Some(doing) = summary::progress(machine).filter(|_| is_slow) {
                (self.progress)(&doing);
            }
        };
        let prepared = Loop {
            fixer: self.fixer,
            options: self.options,
            checks: self.checks,
            filter: self.filter,
            undo_command: self.undo_command,
            ..Loop::new(&workspace, &lock, base, self.change, self.model)
        };
        let run = prepared.run(&mut machine, interrupted, observe);
        let run = run.instrument(tracing::debug_span!("fix_loop")).await;
        Ok(Fixed {
            report: run.report,
            machine,
            is_too_large: run.is_too_large,
        })
    }

    async fn lock(&self, workspace: &Workspace) -> Result<Lock, Error> {
        match workspace.lock(Duration::ZERO).await {
            Err(Error::Busy(_)) => (self.progress)("waiting for another loop in this work tree"),
            locked => return locked,
        }
        workspace.lock(self.config.loop_timeout).await
    }
}
