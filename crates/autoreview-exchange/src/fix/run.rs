//! Runs a loop over a workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use aq_core::drive::{self, Driver, PromptInputs};
use aq_core::fix::{hand_back, read_reply};
use aq_core::machine::{Event, Fix, Machine, Step, TreeId};
use aq_core::model::Model;
use aq_core::os::{Env, Lock};
use aq_core::text::{one_line, with_causes};

use super::fixers::OnDisk;
use super::inspect::LoopWorkTree;
use super::{Fixer, report};
use crate::change::Change;
use crate::checks::CheckStatus;
use crate::filter::PathFilter;
use crate::review::{Options, Report};
use crate::worktree::{Checkpoint, Workspace, WorkspaceSnapshot};

/// What becomes of the rules' commands.
#[derive(Clone, Debug)]
pub enum Checks {
    /// They run with this environment, less its credentials. That needs a person's consent.
    Run(Env),
    /// They do not run, for this reason. Unless they are [waived](CheckStatus::Waived), nothing is approved.
    Withheld(CheckStatus, String),
}

impl Default for Checks {
    fn default() -> Self {
        Self::Withheld(CheckStatus::NotRun, "nobody agreed to run it".into())
    }
}

/// All that a loop runs on, which [`FixLoop`](super::FixLoop) or a turn puts together.
pub(crate) struct Loop<'a> {
    /// The files.
    pub workspace: &'a Workspace,
    /// The workspace's [lock](Workspace::lock).
    pub lock: &'a Lock,
    /// The files without the change.
    pub base: WorkspaceSnapshot,
    /// The change as it is at first. Its root rules hold throughout.
    pub change: &'a Change,
    /// The reviewer and the gatekeeper.
    pub model: &'a dyn Model,
    /// The fixer.
    pub fixer: Fixer<'a>,
    /// How to review. The loop fills in `prior` and `checks`.
    pub options: Options,
    /// Whether the checks run.
    pub checks: Checks,
    /// The part of the change to review. The edits of a fix are reviewed wherever they are.
    pub filter: PathFilter,
    /// The paths whose findings are for a person, and that no fixer is asked to edit.
    pub off_limits: BTreeSet<String>,
    /// The nested repositories in which every edit is to a named file, and so is in the change.
    pub accounted_for: BTreeSet<String>,
    /// The snapshots that the machine knows, from the [`Run`] that paused it.
    pub snapshots: BTreeMap<TreeId, WorkspaceSnapshot>,
    /// The agent's last message, if the machine was paused for its fix. Its disputes are read from it.
    pub reply: &'a str,
    /// The files to review, if they are not those of the work tree as it is.
    pub frozen: Option<&'a super::FrozenFiles<'a>>,
    /// The command with which a person takes the loop's edits back, for the report to name.
    pub undo_command: Option<String>,
}

/// What came of running a [`Loop`].
#[derive(Debug)]
pub(crate) struct Run {
    /// The last state of the change, with the course of the loop.
    pub report: Report,
    /// The message for the agent, if the loop has paused for its fix.
    pub hand_back: Option<String>,
    /// Every tree that the machine knows.
    pub snapshots: BTreeMap<TreeId, WorkspaceSnapshot>,
    /// Whether the change is past what one review may read, so that trying again would not help.
    pub is_too_large: bool,
}

impl<'a> Loop<'a> {
    /// A loop in which `model` has every role, and which runs no checks.
    pub(crate) fn new(
        workspace: &'a Workspace,
        lock: &'a Lock,
        base: WorkspaceSnapshot,
        change: &'a Change,
        model: &'a dyn Model,
    ) -> Self {
        Self {
            workspace,
            lock,
            base,
            change,
            model,
            fixer: Fixer::Model,
            options: Options::default(),
            checks: Checks::default(),
            filter: PathFilter::default(),
            off_limits: BTreeSet::new(),
            accounted_for: BTreeSet::new(),
            snapshots: BTreeMap::new(),
            reply: "",
            frozen: None,
            undo_command: None,
        }
    }

    /// Runs `machine` until it is done or must hand its findings back. `interrupted` ends it, with its
    /// processes, and `observe` sees it before each step.
    pub(crate) async fn run(
        mut self,
        machine: &mut Machine,
        interrupted: impl Future<Output = ()>,
        observe: impl FnMut(&Machine),
    ) -> Run {
        self.change.collect_secrets(&mut self.options.masker);
        let checkpoint = self.open_checkpoint(machine).await;
        let subject = LoopWorkTree::new(&self, checkpoint.as_ref());
        let fixer = checkpoint.as_ref().map(|checkpoint| OnDisk {
            subject: &subject,
            checkpoint,
        });
        let request = self.options.request.as_deref().unwrap_or_default();
        let inputs = PromptInputs {
            rules: &self.change.rules().root.rules,
            request,
            masker: &self.options.masker,
        };
        let driver = Driver {
            inputs,
            work_tree: &subject,
            reviewer: &subject,
            gatekeeper: self.model,
            fixer: fixer.as_ref().map(|fixer| fixer as &dyn drive::Fixer),
            clock: &tokio::time::Instant::now(),
        };
        if let (Step::Fix(_), Fixer::HandBack) = (machine.step(), self.fixer) {
            let event = match subject.patch_since(machine).await {
                Ok(patch) => Event::Fixed(Fix {
                    patch,
                    ..read_reply(self.reply, inputs.masker)
                }),
                Err(error) => Event::Failed(with_causes(&*error)),
            };
            // The time that the agent took for its fix does not count against the loop's limit.
            tell(machine, event);
        }
        driver.run(machine, interrupted, observe).await;

        let hand_back = match (machine.step(), self.fixer) {
            (Step::Fix(task), Fixer::HandBack) => Some(hand_back(task, inputs)),
            (Step::Fix(_), _) => {
                fail(
                    machine,
                    &"aq's own fixers edit only a repository, or a folder that is watched as a whole",
                );
                None
            }
            _ => None,
        };
        let mut memory = subject.into_memory();
        if let Some(checkpoint) = &checkpoint {
            self.close_checkpoint(checkpoint, &mut memory.notes).await;
        }
        let report = report::report(machine, &memory, &self.options);
        Run {
            report,
            hand_back,
            snapshots: memory.snapshots,
            is_too_large: memory.is_too_large,
        }
    }

    /// The checkpoint, if aq itself will edit files. If it cannot be opened, `machine` fails.
    async fn open_checkpoint(&self, machine: &mut Machine) -> Option<Checkpoint<'a>> {
        if matches!(self.fixer, Fixer::HandBack) || self.workspace.repository.is_none() {
            return None;
        }
        match Checkpoint::open(self.workspace, self.lock).await {
            Ok(checkpoint) => Some(checkpoint),
            Err(error) => {
                fail(machine, &with_causes(&error));
                None
            }
        }
    }

    /// Closes the checkpoint, and notes which files the loop edited and how to restore them.
    async fn close_checkpoint(&self, checkpoint: &Checkpoint<'_>, notes: &mut Vec<String>) {
        if let Err(error) = checkpoint.close().await {
            let cause = with_causes(&error);
            notes.push(format!("the checkpoint is not complete: {cause}"));
        }
        let Some(edited) = checkpoint.edited_files() else {
            return;
        };
        if !edited.is_empty() {
            let names: Vec<_> = edited.iter().map(|path| path.to_string_lossy()).collect();
            notes.push(format!("the loop edited {}", one_line(&names.join(", "))));
        }
        if let Some(command) = &self.undo_command {
            notes.push(format!(
                "`{command}` restores the files from before the loop"
            ));
        }
    }
}

fn fail(machine: &mut Machine, why: &dyn Display) {
    tell(machine, Event::Failed(why.to_string()));
}

fn tell(machine: &mut Machine, event: Event) {
    // A machine that is done already keeps its ending.
    let _ = machine.advance(event, Duration::ZERO);
}
