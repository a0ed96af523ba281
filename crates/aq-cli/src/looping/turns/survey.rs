//! Finds out what a turn changed, before any model is chosen.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use aq_core::machine::Outcome;
use aq_core::os::Lock;
use autoreview_exchange::worktree::{WatchedFolder, Workspace, WorkspaceSnapshot};
use autoreview_exchange::{Change, RulesSource};

use super::sessions::Record;
use super::{At, Ended, Turns};
use crate::terminal;

const NO_START: &str = "there is no snapshot from the start of this turn; run `aq review`, and `aq doctor` if it recurs";
const NEW_REPOSITORY: &str = "this turn made the repository, so aq has no snapshot of what its shell wrote; run `aq review --mode commit` or `aq review`";
const GONE: &str = "an earlier turn's findings, whose edits are no longer in the work tree; if you kept them elsewhere, run `aq review` there";

/// A turn that has something to review, with its work tree locked.
pub(super) struct Due {
    pub record: Record,
    pub workspace: Workspace,
    pub lock: Lock,
    pub base: WorkspaceSnapshot,
    pub now: WorkspaceSnapshot,
    pub change: Change,
    /// Why what was carried is not in the change, if it is not.
    pub lost: Option<String>,
    /// Why some of the turn's own edits may not be in it.
    pub unseen: Option<&'static str>,
}

pub(super) enum Survey {
    Due(Box<Due>),
    Settled(Ended),
}

impl Turns<'_> {
    /// Finds out what the turn changed, and closes it if there is nothing to review.
    pub(super) async fn survey(&self, at: At<'_>) -> Result<Survey> {
        let record = self.sessions.load(at.session);
        let folder = self.folder(
            At {
                folder: record.folder.as_deref().or(at.folder),
                ..at
            },
            &record,
        );
        let folder = folder.map_err(|_| anyhow!(NO_START))?;
        let place = record
            .place
            .clone()
            .map_or_else(|| self.place(&folder, &record), Ok)?;
        let workspace = self.open(&place, &folder).await?;
        let Some(turn) = record
            .session
            .turn()
            .filter(|_| record.session.has_start_of(at.turn))
        else {
            return self
                .end_unstarted(at, &record, &workspace, &place, &folder)
                .await
                .map(Survey::Settled);
        };
        let was_only_named = turn.is_open() && matches!(place, WatchedFolder::NamedFiles(_));
        let is_repository = || {
            matches!(
                self.place(&folder, &record),
                Ok(WatchedFolder::Repository(_))
            )
        };
        let unseen = (was_only_named && is_repository()).then_some(NEW_REPOSITORY);
        let start = &turn.start;
        let mut now = workspace.snapshot(Some(start)).await?;
        let is_waiting = turn.machine.is_some();
        if !is_waiting && start.is_same_as(&now) {
            return self
                .close_unchanged(at, &record, now, unseen)
                .map(Survey::Settled);
        }

        let (base, lost) = match self.base(&workspace, &record, start).await {
            Ok(base) => {
                // A reviewer would call findings fixed whose code has only gone to another branch.
                let had_findings = record.session.carried().is_some_and(|carried| {
                    !carried.findings.is_empty()
                        && !carried.change.from.is_same_as(&carried.change.to)
                });
                let is_gone = had_findings && start.is_same_as(&base);
                (base, is_gone.then(|| GONE.to_owned()))
            }
            Err(error) => {
                let why = format!(
                    "what earlier turns left unapproved ({}); run `aq review`",
                    terminal::describe(&error)
                );
                (start.clone(), Some(why))
            }
        };
        let path = self.rules_path(workspace.root());
        ensure!(
            path.is_relative() || path.is_file(),
            "there is no rules file {}; check `rulesPath`",
            path.display()
        );
        let rules = workspace
            .rules(
                &RulesSource::Base(path.to_string_lossy().into()),
                &base,
                &now,
            )
            .await?;
        let rules = RulesSource::Root(Box::new(rules));
        let own = workspace.compare(start, &now, &rules).await?;
        if !is_waiting && own.is_empty() {
            return self
                .close_unchanged(at, &record, now, unseen)
                .map(Survey::Settled);
        }
        let mut change = own.change;
        if base != *start {
            now = workspace.snapshot(Some(&base)).await?;
            change = workspace.compare(&base, &now, &rules).await?.change;
        }
        change.description = "the edits of an agent's turn".into();

        let lock = workspace.lock(Duration::MAX).await?;
        // A host that runs the same hook twice must not use up two rounds.
        if self.sessions.load(at.session).revision != record.revision {
            return Ok(Survey::Settled(Ended::Quiet));
        }
        Ok(Survey::Due(Box::new(Due {
            record,
            workspace,
            lock,
            base,
            now,
            change,
            lost,
            unseen,
        })))
    }

    /// Ends a turn whose start was not seen. Edits from here on can be told apart again.
    async fn end_unstarted(
        &self,
        at: At<'_>,
        record: &Record,
        workspace: &Workspace,
        place: &WatchedFolder,
        folder: &Path,
    ) -> Result<Ended> {
        let (now, cut_short) = self.snapshot(workspace, Some(record)).await?;
        let is_unchanged = record
            .session
            .turn()
            .is_some_and(|last| last.start.is_same_as(&now));
        self.advance(at, record, None, |stored| {
            stored.recover(cut_short);
            stored.move_to(place, folder.to_owned());
            stored.untold = None;
            self.close(stored, record, |session| session.close(at.turn, now))
        })?;
        Ok(if is_unchanged {
            Ended::Quiet
        } else {
            self.not_reviewed(at, Outcome::Error, NO_START)
        })
    }

    fn close_unchanged(
        &self,
        at: At<'_>,
        record: &Record,
        now: WorkspaceSnapshot,
        unseen: Option<&str>,
    ) -> Result<Ended> {
        let untold = self.advance(at, record, None, |stored| {
            self.close(stored, record, |session| session.close(at.turn, now))?;
            Ok(stored.untold.take())
        })?;
        Ok(match (unseen, untold.flatten()) {
            (Some(why), _) => self.not_reviewed(at, Outcome::Stopped, why),
            (None, Some(why)) => self.not_reviewed(at, Outcome::Aborted, &why),
            (None, None) => Ended::Quiet,
        })
    }
}
