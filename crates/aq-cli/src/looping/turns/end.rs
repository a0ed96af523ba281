//! The end of a turn: what a host brings to it, and what it is told.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use aq_core::machine::Outcome;
use aq_core::model::BoxFuture;
use aq_core::turn::Session;
use autoreview_exchange::fix::Editor;
use autoreview_exchange::worktree::WorkspaceSnapshot;
use tokio::time::{Instant, sleep_until};

use super::sessions::Record;
use super::survey::Survey;
use super::{At, Turns, Verdict, is_on};
use crate::engines::Choice;
use crate::history::Run;
use crate::reviewing::Progress;
use crate::settings::Guard;
use crate::{looping, terminal};

/// What a host brings to the end of a turn.
pub(crate) struct End<'a> {
    /// The agent's last message, from which its disputes are read.
    pub reply: &'a str,
    /// Chooses the engine, given the work tree's root. It is called only if something changed.
    pub engine: &'a dyn Fn(&Path) -> Result<Choice>,
    /// Whether the rules' checks run without `aq review trust`, as they may inside a sandbox.
    pub trusts_checks: bool,
    pub fixer: Fixer<'a>,
    /// How long the host waits from now.
    pub time: Duration,
    /// Whether the outcome is kept for the next [`start`](Turns::start).
    pub tells_next_turn: bool,
    /// Is told of each slow step, if `emitLivenessUpdates` is on.
    pub progress: Progress<'a>,
    /// Resolves when the loop must stop.
    pub interrupted: BoxFuture<'a, ()>,
}

/// Who fixes a turn's findings. The user's `fixCommand` takes the place of the last two.
#[derive(Clone, Copy)]
pub(crate) enum Fixer<'a> {
    /// The agent itself. Its edits are never undone.
    HandBack,
    /// The host's subagent.
    Lent(&'a dyn Editor),
    /// The engine, through the `fix` schema.
    Model,
}

/// What the host is to do.
#[derive(Clone, Debug)]
pub(crate) enum Ended {
    /// Nothing, since nothing happened.
    Quiet,
    /// Have the agent go on with `findings`, and show `line` to the user.
    HandBack { findings: String, line: String },
    /// Let the turn end.
    Over(Verdict),
}

impl Turns<'_> {
    /// Reviews the turn's change, and has it fixed. Whatever goes wrong, the verdict says "not reviewed".
    pub(crate) async fn end(&self, at: At<'_>, mut end: End<'_>) -> Ended {
        if !is_on(self.context, self.settings) || self.sessions.root(at.session) != at.session {
            return Ended::Quiet;
        }
        let limit = looping::config(self.settings).loop_timeout;
        let deadline = Instant::now() + end.time.min(limit);
        let survey = tokio::select! {
            biased;
            () = &mut end.interrupted => Err((Outcome::Aborted, anyhow!("the loop was interrupted"))),
            survey = self.survey(at) => survey.map_err(|error| (Outcome::Error, error)),
            () = sleep_until(deadline) => {
                Err((Outcome::Timeout, anyhow!("the time ran out while the work tree was read, or held by another loop")))
            }
        };
        let tells_next_turn = end.tells_next_turn;
        let ended = match survey {
            Ok(Survey::Settled(ended)) => Ok(ended),
            Ok(Survey::Due(due)) => self
                .review(at, *due, end, deadline)
                .await
                .map_err(|error| (Outcome::Error, error)),
            Err(failure) => Err(failure),
        };
        let ended = ended.unwrap_or_else(|(outcome, error)| {
            self.not_reviewed(at, outcome, &terminal::describe(&error))
        });
        if let (Ended::Over(verdict), true) = (&ended, tells_next_turn) {
            // The user has the verdict all the same.
            let _ = self.sessions.update(at.session, |record| {
                Ok(record.news.replace((verdict.for_agent(), None)))
            });
        }
        ended
    }

    /// Has `finish` end the turn, and keeps what its subagents did since the record was `loaded`.
    pub(super) fn close(
        &self,
        stored: &mut Record,
        loaded: &Record,
        finish: impl FnOnce(&mut Session<WorkspaceSnapshot>),
    ) -> Result<()> {
        let start = stored.session.turn().map(|turn| turn.start.clone());
        finish(&mut stored.session);
        stored.moments.clear();
        if loaded.session.has_subagents() && !stored.session.has_subagents() {
            stored.session.expect_late_edits();
        }
        if let (Some(next), Some(place)) = (stored.session.turn_mut(), &stored.place) {
            start.inspect(|start| next.start.follow(start));
            self.watch_rules(&mut next.start, place)?;
        }
        Ok(())
    }

    /// Edits the record, unless a later turn has begun since it was `loaded`, and so has taken this one over.
    pub(super) fn advance<T>(
        &self,
        at: At<'_>,
        loaded: &Record,
        wrote: Option<(SystemTime, SystemTime)>,
        edit: impl FnOnce(&mut Record) -> Result<T>,
    ) -> Result<Option<T>> {
        self.sessions.update(at.session, |record| {
            wrote.inspect(|(from, to)| record.activity.wrote_during(*from, *to));
            let is_current = record.revision == loaded.revision;
            record.revision += u64::from(is_current);
            is_current.then(|| edit(record)).transpose()
        })
    }

    pub(super) fn not_reviewed(&self, at: At<'_>, outcome: Outcome, why: &str) -> Ended {
        let verdict = Verdict::not_reviewed(outcome, why);
        let folder = self
            .folder(at, &self.sessions.load(at.session))
            .unwrap_or_default();
        let summary = verdict.line.trim_start_matches("aq: ");
        Run::new(Guard::Loop, &folder, outcome.as_str(), summary).record(self.context);
        Ended::Over(verdict)
    }
}
