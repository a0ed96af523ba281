//! Takes the change that is reviewed at a turn's end: the turn's own edits, and what earlier turns left unapproved.

use std::time::Duration;

use aq_core::machine::Machine;
use aq_core::turn::Span;

use super::end::{EndingTurn, Found};
use super::review::TurnChange;
use super::start::CUT_SHORT;
use super::status::FolderRecord;
use super::{HandBackRoute, TurnError, TurnResult, base_of};
use crate::change::{Change, RulesFile, RulesSource};
use crate::worktree::{Workspace, WorkspaceSnapshot};

impl EndingTurn<'_> {
    /// Takes the turn's change, with what was carried into it, and locks the work tree.
    pub(super) async fn take_change(
        &mut self,
        workspace: Workspace,
        start: &WorkspaceSnapshot,
        mut now: WorkspaceSnapshot,
        waiting: Option<Machine>,
    ) -> Result<Found, TurnError> {
        if self.route == HandBackRoute::Background {
            self.carry(&workspace, start, now).await?;
            return self.take_carried(workspace, waiting).await;
        }
        let (base, lost) = self.base(&workspace, start).await;
        if base != *start {
            now = workspace.snapshot(Some(&base)).await?;
        }
        let carries_findings = lost.is_none();
        self.gap = lost.or(self.gap.take());
        let change = self.compare(&workspace, &base, &now).await?;
        let lock = workspace.lock(Duration::MAX).await?;
        // A host that runs the same hook twice must not use up two rounds.
        if self.turns.sessions.load(self.id.session).revision != self.record.revision {
            return Ok(Found::settled(TurnResult::QUIET));
        }
        let carried = self.record.session.carried().filter(|_| carries_findings);
        Ok(Found::Change(Box::new(TurnChange {
            workspace,
            lock,
            span: Span {
                from: base,
                to: now,
            },
            change,
            request: self.record.session.request(),
            carried_findings: carried
                .map(|carried| carried.findings.clone())
                .unwrap_or_default(),
            waiting,
        })))
    }

    /// Closes the turn, and adds its change to what the session carries.
    async fn carry(
        &mut self,
        workspace: &Workspace,
        start: &WorkspaceSnapshot,
        mut now: WorkspaceSnapshot,
    ) -> Result<(), TurnError> {
        loop {
            let (base, lost) = self.base(workspace, start).await;
            if !base.watches_the_same_as(start) {
                now = workspace.snapshot(Some(&base)).await?;
            }
            let span = workspace.span(&base, &now).await?;
            let is_done = self.turns.sessions.update(self.id.session, |stored| {
                if stored.revision != self.record.revision {
                    return Ok(true);
                }
                // An earlier review has just settled what was carried, so the base is out of date.
                if stored.session.carried() != self.record.session.carried() {
                    return Ok(false);
                }
                self.begin_to_close(stored);
                if lost.is_some() {
                    stored.session.drop_carried();
                }
                self.close(stored, |session| session.interrupt(span))?;
                Ok(true)
            })?;
            if is_done {
                self.gap = lost.or(self.gap.take());
                return Ok(());
            }
            self.record.session = self.turns.sessions.load(self.id.session).session;
        }
    }

    /// Waits for the reviews before it, and takes whatever the session carries by then.
    pub(super) async fn take_carried(
        &mut self,
        workspace: Workspace,
        waiting: Option<Machine>,
    ) -> Result<Found, TurnError> {
        let turns = self.turns;
        let has_carried = turns.sessions.update(self.id.session, |stored| {
            // The next prompt came before this end, and took the turn for one that was cut short.
            stored.unreported_gap.take_if(|gap| gap == CUT_SHORT);
            stored.has_overtaken = false;
            Ok(stored.session.carried().is_some())
        })?;
        if !has_carried {
            return Ok(Found::settled(TurnResult::QUIET));
        }
        let name = turns.sessions.name(self.id.session);
        FolderRecord::update(workspace.root(), &turns.store, |folder| {
            folder.set_unapproved(name, None);
        })?;
        let lock = workspace.lock(Duration::MAX).await?;

        let stored = turns.sessions.load(self.id.session);
        let Some(carried) = stored
            .session
            .carried()
            .filter(|_| !stored.is_waiting_for_a_fix())
        else {
            return Ok(Found::settled(TurnResult::QUIET));
        };
        self.record.revision = stored.revision;
        let change = self
            .compare(&workspace, &carried.change.from, &carried.change.to)
            .await?;
        Ok(Found::Change(Box::new(TurnChange {
            workspace,
            lock,
            span: carried.change.clone(),
            change,
            request: carried.request.clone(),
            carried_findings: carried.findings.clone(),
            waiting,
        })))
    }

    /// The files without the turn's change and what was carried into it, and why that is not in it if it is not.
    pub(super) async fn base(
        &self,
        workspace: &Workspace,
        start: &WorkspaceSnapshot,
    ) -> (WorkspaceSnapshot, Option<String>) {
        let by_hand = self.turns.by_hand();
        let base = match base_of(workspace, &self.record, start).await {
            Ok(base) => base,
            Err(error) => {
                let why = format!(
                    "what earlier turns left unapproved ({}); {by_hand}",
                    error.describe()
                );
                return (start.clone(), Some(why));
            }
        };
        // A reviewer would call findings fixed whose code has only gone to another branch.
        let had_findings = self.record.session.carried().is_some_and(|carried| {
            !carried.findings.is_empty() && !carried.change.from.is_same_as(&carried.change.to)
        });
        let gone = (had_findings && start.is_same_as(&base)).then(|| {
            format!(
                "an earlier turn's findings, whose edits are no longer in the work tree; if you kept them \
                 elsewhere, {by_hand} there"
            )
        });
        (base, gone)
    }

    /// The change between two snapshots, under the rules of the first.
    async fn compare(
        &self,
        workspace: &Workspace,
        base: &WorkspaceSnapshot,
        now: &WorkspaceSnapshot,
    ) -> Result<Change, TurnError> {
        let rules = RulesSource::Root(Box::new(self.root_rules(workspace, base, now).await?));
        let mut change = workspace.compare(base, now, &rules).await?.change;
        change.description = "the edits of an agent's turn".into();
        Ok(change)
    }

    /// The project's rules as `base` has them, or failing that as they are `now`.
    pub(super) async fn root_rules(
        &self,
        workspace: &Workspace,
        base: &WorkspaceSnapshot,
        now: &WorkspaceSnapshot,
    ) -> Result<RulesFile, TurnError> {
        let path = self.turns.rules_path(workspace.root());
        if path.is_absolute() && !path.is_file() {
            return Err(TurnError::NoRules(path));
        }
        let source = RulesSource::Base(path.to_string_lossy().into());
        Ok(workspace.rules(&source, base, now).await?)
    }
}
