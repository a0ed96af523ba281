//! Runs the loop over a turn's change.

use std::path::Path;
use std::time::SystemTime;

use aq_core::finding::Finding;
use aq_core::machine::{Config, Machine, Outcome, Skip, Step};
use aq_core::model::{BoxFuture, Model};
use aq_core::os::Lock;
use aq_core::secrets::Masker;
use aq_core::summary;
use aq_core::turn::Span;
use tokio::time::Instant;

use super::authors::Authorship;
use super::conclude::FinishedLoop;
use super::end::EndingTurn;
use super::{HandBackRoute, TurnResult, evidence, start};
use crate::change::Change;
use crate::checks::CheckStatus;
use crate::fix::{Checks, Fixer, FrozenFiles, Loop};
use crate::git::Repository;
use crate::review::Options;
use crate::worktree::{Workspace, WorkspaceSnapshot};

/// Who reviews a turn, and how. Start from [`Reviewer::new`].
#[non_exhaustive]
pub struct Reviewer<'a> {
    /// The reviewer and the gatekeeper.
    pub model: &'a dyn Model,
    /// Who fixes the findings. By default they go back to the agent, whose edits are never undone.
    pub fixer: Fixer<'a>,
    /// How to review. The request, the reply and the commands are filled in.
    pub options: Options,
    /// Whether the rules' commands run. By default they do not.
    pub checks: Checks,
    /// Is told of each slow step.
    pub progress: &'a (dyn Fn(&str) + Sync),
}

/// A turn that has something to review. Its work tree is locked until this is used or dropped.
pub struct PendingReview<'a> {
    turn: EndingTurn<'a>,
    change: TurnChange,
    deadline: Instant,
    interrupted: BoxFuture<'a, ()>,
}

/// A turn's change, with what was carried into it.
pub(super) struct TurnChange {
    pub workspace: Workspace,
    pub lock: Lock,
    pub span: Span<WorkspaceSnapshot>,
    pub change: Change,
    /// What the change was meant to do.
    pub request: String,
    pub carried_findings: Vec<Finding>,
    /// The loop that waited for the agent's fix.
    pub waiting: Option<Machine>,
}

impl<'a> Reviewer<'a> {
    /// `model`, with the default options.
    pub fn new(model: &'a dyn Model) -> Self {
        Self {
            model,
            fixer: Fixer::HandBack,
            options: Options::default(),
            checks: Checks::Withheld(CheckStatus::NotRun, "nobody agreed to run it".into()),
            progress: &|_| {},
        }
    }
}

impl<'a> PendingReview<'a> {
    pub(super) fn new(
        turn: EndingTurn<'a>,
        change: TurnChange,
        deadline: Instant,
        interrupted: BoxFuture<'a, ()>,
    ) -> Self {
        Self {
            turn,
            change,
            deadline,
            interrupted,
        }
    }

    /// The top of the work tree.
    pub fn root(&self) -> &Path {
        self.change.workspace.root()
    }

    /// The repository, if the work tree is one.
    pub fn repository(&self) -> Option<&Repository> {
        self.change.workspace.repository()
    }

    /// The change, with its rules.
    pub fn change(&self) -> &Change {
        &self.change.change
    }

    /// The secrets that the session has shown.
    pub fn masker(&self) -> &Masker {
        &self.turn.masker
    }

    /// Ends the turn as not reviewed, for the masked reason `why`.
    pub fn give_up(self, why: &str) -> TurnResult {
        self.turn.give_up(Outcome::Error, why)
    }

    /// Reviews the change, has it fixed, and stores what is left of it.
    pub async fn review(self, reviewer: Reviewer<'_>) -> TurnResult {
        let Self {
            mut turn,
            change: mut work,
            deadline,
            interrupted,
        } = self;
        let (turns, began) = (turn.turns, SystemTime::now());
        let hands_back = matches!(reviewer.fixer, Fixer::HandBack);
        let mut machine = match work.waiting.take() {
            Some(waiting) => waiting,
            None => new_machine(&work, &turns.config.limits, hands_back),
        };
        machine.allow(deadline.saturating_duration_since(Instant::now()));
        let spent_before = machine.usage();

        turn.masker.absorb(&turn.record.secret_files.read());
        // The turn may have made secret files since its start.
        if let Some(watched) = turn
            .record
            .watched
            .as_ref()
            .filter(|_| work.workspace.repository.is_none())
        {
            turn.masker.absorb(&start::secret_files_of(watched).read());
        }
        turn.masker.absorb(&reviewer.options.masker);
        work.change.collect_secrets(&mut turn.masker);
        let mut options = reviewer.options;
        options.masker = turn.masker.clone();
        options.request = Some(work.request.clone()).filter(|request| !request.is_empty());
        evidence::add(&mut options, &turn.record, &turn.reply);

        let authorship = Authorship {
            root: work.workspace.root(),
            since: work.span.from.time,
            own: &turn.record.activity,
            others: turns.sessions.activity_of_others(turn.id.session),
        };
        let known_foreign = machine
            .inspection()
            .map(|seen| seen.off_limits.clone())
            .unwrap_or_default();
        let has_agent_gone_on = || {
            let stored = turns.sessions.load(turn.id.session);
            stored.revision != turn.record.revision
                || stored.session.turn().is_some_and(|turn| turn.is_open())
        };
        let is_background = turn.route == HandBackRoute::Background;
        let frozen =
            is_background.then(|| FrozenFiles::new(work.span.to.clone(), &has_agent_gone_on));
        let runs_checks =
            matches!(reviewer.checks, Checks::Run(_)) && !work.change.due_checks().is_empty();
        let base = work.span.from.clone();
        let fix_loop = Loop {
            fixer: reviewer.fixer,
            options,
            checks: reviewer.checks,
            off_limits: authorship.foreign_paths(&work.change, &known_foreign),
            accounted_for: authorship.accounted_for(&work.change),
            snapshots: turn.record.loop_snapshots.clone(),
            reply: &turn.reply,
            frozen: frozen.as_ref(),
            undo_command: turns.config.undo_command.clone(),
            ..Loop::new(
                &work.workspace,
                &work.lock,
                base,
                &work.change,
                reviewer.model,
            )
        };
        let observe = |machine: &Machine| {
            let is_slow = match machine.step() {
                Step::Inspect { .. } => runs_checks,
                Step::Fix(_) => !hands_back,
                step => matches!(step, Step::Review(_) | Step::TakeBack),
            };
            if let Some(doing) = summary::progress(machine).filter(|_| is_slow) {
                (reviewer.progress)(&doing);
            }
        };
        let run = fix_loop.run(&mut machine, interrupted, observe).await;
        drop(frozen);

        let finished = FinishedLoop {
            usage: machine.usage().since(spent_before),
            wrote: (runs_checks || !hands_back).then(|| (began, SystemTime::now())),
            machine,
            run,
        };
        match turn.settle(&work, finished).await {
            Ok(result) => result,
            Err(error) => turn.give_up(Outcome::Error, &error.describe()),
        }
    }
}

fn new_machine(work: &TurnChange, limits: &Config, hands_back: bool) -> Machine {
    let rules = &work.change.rules().root.rules;
    let has_rules = !rules.source.trim().is_empty();
    let config = Config {
        skip: Skip::after_turn(has_rules.then_some(rules)),
        hands_back,
        ..limits.clone()
    };
    Machine::new(config, rules).carrying(work.carried_findings.clone())
}
