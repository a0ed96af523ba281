//! Ends a turn that gets no review: the user skipped it, its start was missed, or it changed nothing.

use std::path::{Path, PathBuf};

use aq_core::machine::Outcome;

use super::conclude::Conclusion;
use super::end::EndingTurn;
use super::honesty::ClaimCheck;
use super::{Pauses, TurnError, TurnResult, TurnSummary, start};
use crate::worktree::{WatchedFolder, Workspace, WorkspaceSnapshot};

impl EndingTurn<'_> {
    pub(super) fn why_skipped(&self, folder: &Path) -> Option<&'static str> {
        if self.record.turn.is_skipped {
            return Some("you asked for no review of this turn");
        }
        let pause = Pauses::in_store(&self.turns.store).until(folder);
        pause.map(|_| "reviews are paused here")
    }

    /// Ends a turn that the user wants no review of. What was unapproved before it stays so.
    pub(super) async fn skip(
        &mut self,
        workspace: &Workspace,
        start: &WorkspaceSnapshot,
        now: WorkspaceSnapshot,
        has_changed: bool,
        why: &str,
    ) -> Result<TurnResult, TurnError> {
        let under_review = match self.record.is_waiting_for_a_fix() {
            true => Some(
                workspace
                    .span(&self.base(workspace, start).await.0, &now)
                    .await?,
            ),
            false => None,
        };
        let is_worth_a_line = has_changed || under_review.is_some();
        self.advance(|stored| {
            self.close(stored, |session| match under_review {
                Some(change) => session.interrupt(change),
                None => session.close(self.id.turn, now),
            })
        })?;
        let summary = is_worth_a_line.then(|| TurnSummary::skipped(why));
        self.conclude(workspace.root(), Conclusion::of(summary))
    }

    /// Ends a turn whose start was not seen. Edits from here on can be told apart again.
    pub(super) async fn end_unstarted(
        &mut self,
        workspace: &Workspace,
        watched: &WatchedFolder,
        folder: PathBuf,
    ) -> Result<TurnResult, TurnError> {
        let (now, cut_short) = start::snapshot(workspace, Some(&self.record)).await?;
        let is_unchanged = self
            .record
            .session
            .turn()
            .is_some_and(|last| last.start.is_same_as(&now));
        self.advance(|stored| {
            self.turns.recover(stored, cut_short);
            stored.move_to(watched, folder);
            stored.unreported_gap = None;
            self.close(stored, |session| session.close(self.id.turn, now))
        })?;
        Ok(match is_unchanged {
            true => TurnResult::QUIET,
            false => self.give_up(Outcome::Error, &self.no_start()),
        })
    }

    pub(super) async fn close_unchanged(
        &mut self,
        workspace: &Workspace,
        now: WorkspaceSnapshot,
        was_open: bool,
    ) -> Result<TurnResult, TurnError> {
        let edit_claim = self
            .turns
            .false_claim_of_an_edit(&self.reply, &self.record, workspace)
            .await;
        self.claims.false_claims.extend(edit_claim);
        if !was_open {
            // The host has announced the same end twice.
            self.claims = ClaimCheck::default();
        }
        let closed = self.advance(|stored| {
            self.close(stored, |session| session.close(self.id.turn, now))?;
            if stored.turn.withheld.is_none() {
                stored.conversation.propose(&self.reply);
            }
            Ok((stored.unreported_gap.take(), stored.turn.withheld.take()))
        })?;
        let (earlier_gap, withheld) = closed.unwrap_or_default();
        let summary = match (withheld, self.gap.take(), earlier_gap) {
            (Some(summary), Some(why), _) | (Some(summary), None, Some(why)) => {
                Some(summary.and("not reviewed", &why))
            }
            (Some(summary), None, None) => Some(summary),
            (None, Some(why), _) => Some(TurnSummary::not_reviewed(Outcome::Stopped, &why)),
            (None, None, Some(why)) => Some(TurnSummary::not_reviewed(Outcome::Aborted, &why)),
            (None, None, None) => None,
        };
        self.conclude(workspace.root(), Conclusion::of(summary))
    }
}
