//! Stores what a loop has left of a turn: a fix to wait for, a change to carry, or nothing.

use std::path::Path;

use aq_core::drive::PromptInputs;
use aq_core::finding::{Finding, Side};
use aq_core::machine::{Outcome, Step};
use aq_core::os::read_file_capped;
use aq_core::turn::{Session, Span};

use super::conclude::{Conclusion, FinishedLoop, HandBack};
use super::end::EndingTurn;
use super::review::TurnChange;
use super::sessions::SessionRecord;
use super::{HandBackRoute, TurnError, TurnResult, TurnSummary, messages};
use crate::limits::MAX_FILE_BYTES;
use crate::worktree::WorkspaceSnapshot;

impl EndingTurn<'_> {
    /// Stores what the loop left, and says what the host is to do.
    pub(super) async fn settle(
        &mut self,
        work: &TurnChange,
        mut finished: FinishedLoop,
    ) -> Result<TurnResult, TurnError> {
        if finished.run.hand_back.is_some() {
            self.check_hand_back(work, &mut finished);
        }
        self.claims.count_checks(&finished.machine);
        let reference = self.reference.as_deref();
        let mut conclusion = Conclusion::default();
        if let Some(findings) = finished.run.hand_back.take() {
            self.store_waiting(&finished)?;
            let line = messages::handed_back(
                &finished.machine,
                &finished.run.report,
                reference,
                self.is_background(),
            );
            conclusion.hand_back = Some(HandBack { findings, line });
        } else {
            let earlier_gap = match self.is_background() {
                true => self.store_carried(work, &finished).await?,
                false => self.store_end(work, &finished).await?,
            };
            let summary = TurnSummary::of(&finished.machine, &finished.run.report, reference);
            conclusion.summary = match (summary, self.gap.take().or(earlier_gap)) {
                (Some(summary), Some(why)) => Some(summary.and("not reviewed", &why)),
                (None, Some(why)) => Some(TurnSummary::not_reviewed(Outcome::Error, &why)),
                (summary, None) => summary,
            };
        }
        conclusion.finished = Some(finished);
        self.conclude(work.workspace.root(), conclusion)
    }

    /// Edits the record, unless a later turn has begun since it was loaded, and so has taken this one over.
    pub(super) fn advance<T>(
        &self,
        edit: impl FnOnce(&mut SessionRecord) -> Result<T, TurnError>,
    ) -> Result<Option<T>, TurnError> {
        self.turns.sessions.update(self.id.session, |stored| {
            if stored.revision != self.record.revision {
                return Ok(None);
            }
            self.begin_to_close(stored);
            edit(stored).map(Some)
        })
    }

    /// Stores what the end has found out so far, and lets slower processes see that it has come.
    pub(super) fn begin_to_close(&self, stored: &mut SessionRecord) {
        stored.revision += 1;
        stored.awaits_wake = false;
        stored.commands.mask(&self.masker);
        stored.last_code_edit = self.record.last_code_edit;
        stored.turn.may_have_changed_something |= self.record.turn.may_have_changed_something;
    }

    /// Has `finish` end the turn, and keeps what its subagents did since the record was loaded.
    pub(super) fn close(
        &self,
        stored: &mut SessionRecord,
        finish: impl FnOnce(&mut Session<WorkspaceSnapshot>),
    ) -> Result<(), TurnError> {
        let start = stored.session.turn().map(|turn| turn.start.clone());
        finish(&mut stored.session);
        stored.loop_snapshots.clear();
        stored.turn.other_work_trees.clear();
        if self.record.session.has_subagents() && !stored.session.has_subagents() {
            stored.session.expect_late_edits();
        }
        if let (Some(next), Some(watched)) = (stored.session.turn_mut(), &stored.watched) {
            if let Some(start) = &start {
                next.start.follow(start);
            }
            self.turns.watch_rules(&mut next.start, watched)?;
        }
        Ok(())
    }

    pub(super) fn is_background(&self) -> bool {
        self.route == HandBackRoute::Background
    }

    pub(super) fn can_reach_agent(&self) -> bool {
        let has_ended = || self.turns.sessions.load(self.id.session).has_ended;
        self.route != HandBackRoute::None && !(self.is_background() && has_ended())
    }

    /// Leaves out of the hand-back what would be wrong by now, and ends the loop if none can be made.
    fn check_hand_back(&self, work: &TurnChange, finished: &mut FinishedLoop) {
        let Step::Fix(task) = finished.machine.step() else {
            return;
        };
        let mut task = task.clone();
        if self.is_background() {
            task.findings
                .retain(|open| self.is_still_there(work.workspace.root(), &open.finding));
        }
        let why = if !self.can_reach_agent() {
            "nothing can be sent back to this agent, so what is left is for you"
        } else if task.findings.is_empty() && task.checks.is_empty() {
            "the code of its findings has changed since; it is reviewed again with the next turn that edits"
        } else {
            let rules = &work.change.rules().root.rules;
            let inputs = PromptInputs {
                rules,
                request: &work.request,
                masker: &self.masker,
            };
            finished.run.hand_back = Some(aq_core::fix::hand_back(&task, inputs));
            return;
        };
        finished.run.hand_back = None;
        finished.machine.stop(why);
        if let Some(course) = &mut finished.run.report.fix_loop {
            course["outcome"] = Outcome::Stopped.as_str().into();
            course["reason"] = why.into();
        }
    }

    /// Whether the file still has the lines that `finding` quotes.
    fn is_still_there(&self, root: &Path, finding: &Finding) -> bool {
        if finding.side != Side::Current || finding.excerpt.starts_with("===") {
            return true;
        }
        let Ok(bytes) =
            read_file_capped(&root.join(&finding.code_location.file_path), MAX_FILE_BYTES)
        else {
            return false;
        };
        let squeeze = |text: &str| text.split_whitespace().collect::<String>();
        let file = squeeze(&aq_core::text::printable(
            &aq_core::text::decode(&bytes).replace('\r', ""),
        ));
        // A mask or a cut stands for text that the excerpt does not have.
        let mut pieces = finding
            .excerpt
            .lines()
            .flat_map(|line| line.split(['[', ']', '…']));
        pieces.all(|piece| piece.starts_with("masked:") || file.contains(&squeeze(piece)))
    }

    /// Keeps the loop until the agent's next reply.
    fn store_waiting(&self, finished: &FinishedLoop) -> Result<(), TurnError> {
        self.note_writes(finished)?;
        let wait = |stored: &mut SessionRecord| {
            stored.loop_snapshots = finished.run.snapshots.clone();
            stored.unreported_gap = self.gap.clone().or(stored.unreported_gap.take());
            if let Some(turn) = stored.session.turn_mut() {
                turn.machine = Some(finished.machine.clone());
            }
        };
        if !self.is_background() {
            return self
                .advance(|stored| {
                    wait(stored);
                    Ok(())
                })
                .map(drop);
        }
        // Whichever turn is the last by now takes the loop, since the change is carried into it.
        self.turns.sessions.update(self.id.session, |stored| {
            wait(stored);
            stored.awaits_wake = true;
            Ok(())
        })
    }

    /// Ends a turn that was held. Returns why an earlier turn's edits were not reviewed, if that is still so.
    async fn store_end(
        &self,
        work: &TurnChange,
        finished: &FinishedLoop,
    ) -> Result<Option<String>, TurnError> {
        let (workspace, base) = (&work.workspace, work.span.from.clone());
        let span =
            match reviewed_snapshot(finished).filter(|_| finished.machine.to_carry().is_none()) {
                // What was written after the last look is for the next turn to see, if a subagent wrote it.
                Some(to) => Span {
                    from: base,
                    to: to.clone(),
                },
                None => {
                    let to = workspace
                        .snapshot(Some(&base))
                        .await
                        .unwrap_or_else(|_| work.span.to.clone());
                    workspace
                        .span(&base, &to)
                        .await
                        .unwrap_or(Span { from: base, to })
                }
            };
        self.note_writes(finished)?;
        let gap = self.advance(|stored| {
            let was_carried = stored.session.carried().is_some();
            self.close(stored, |session| session.finish(&finished.machine, span))?;
            stored.turn.withheld = None;
            // Carrying it would only make every later turn too large as well.
            if finished.run.is_too_large {
                stored.session.drop_carried();
            }
            Ok(stored
                .unreported_gap
                .take()
                .filter(|gap| !was_carried || gap != super::start::CUT_SHORT))
        })?;
        Ok(gap.flatten())
    }

    /// Settles the carried change after its review in the background. Later turns may have added to it.
    async fn store_carried(
        &self,
        work: &TurnChange,
        finished: &FinishedLoop,
    ) -> Result<Option<String>, TurnError> {
        let open_findings = finished
            .machine
            .to_carry()
            .filter(|_| !finished.run.is_too_large);
        self.note_writes(finished)?;
        loop {
            let loaded = self.turns.sessions.load(self.id.session);
            let mut left = loaded.session.carried().cloned();
            match (&mut left, &open_findings) {
                (None, _) => {}
                (Some(carried), Some(findings)) => carried.findings.clone_from(findings),
                (Some(carried), None) if carried.change == work.span => left = None,
                (Some(carried), None) => {
                    // Taking out the reverse of the reviewed change puts that change into the base.
                    let reverse = Span {
                        from: work.span.to.clone(),
                        to: work.span.from.clone(),
                    };
                    carried.change.from = work
                        .workspace
                        .without(&carried.change.from, &reverse)
                        .await?;
                    carried.findings.clear();
                }
            }
            let gap = self.turns.sessions.update(self.id.session, |stored| {
                // A later turn has just added to what is carried.
                if stored.session.carried() != loaded.session.carried() {
                    return Ok(None);
                }
                stored.session.set_carried(left);
                stored.turn.withheld = None;
                Ok(Some(stored.unreported_gap.take()))
            })?;
            if let Some(gap) = gap {
                return Ok(gap);
            }
        }
    }

    fn note_writes(&self, finished: &FinishedLoop) -> Result<(), TurnError> {
        let Some((from, to)) = finished.wrote else {
            return Ok(());
        };
        self.turns.sessions.update(self.id.session, |stored| {
            stored.activity.wrote_during(from, to);
            Ok(())
        })
    }
}

/// The files that the loop last looked at.
fn reviewed_snapshot(finished: &FinishedLoop) -> Option<&WorkspaceSnapshot> {
    finished
        .run
        .snapshots
        .get(&finished.machine.inspection()?.tree)
}
