//! Decides who is told what at the end of a turn, and keeps what cannot be told yet.

use std::path::Path;
use std::time::SystemTime;

use aq_core::finding::Finding;
use aq_core::machine::{Machine, Outcome};
use aq_core::model::Usage;

use super::commits::CommitCheck;
use super::end::EndingTurn;
use super::status::FolderRecord;
use super::{HandBackRoute, LogEntry, TurnEnd, TurnError, TurnResult, TurnSummary, messages};
use crate::fix;

const MAX_UNHEARD_BYTES: usize = 4_000;

/// A loop that is done, or waits for the agent's fix.
pub(super) struct FinishedLoop {
    pub machine: Machine,
    pub run: fix::Run,
    /// What this round cost.
    pub usage: Usage,
    /// From when to when its checks or fixers may have written.
    pub wrote: Option<(SystemTime, SystemTime)>,
}

/// What there is to say of a turn's change, before its claims are weighed.
#[derive(Default)]
pub(super) struct Conclusion {
    pub summary: Option<TurnSummary>,
    pub hand_back: Option<HandBack>,
    pub finished: Option<FinishedLoop>,
}

pub(super) struct HandBack {
    /// For the agent.
    pub findings: String,
    /// For the user.
    pub line: String,
}

impl Conclusion {
    pub(super) fn of(summary: Option<TurnSummary>) -> Self {
        Self {
            summary,
            ..Self::default()
        }
    }
}

impl EndingTurn<'_> {
    /// The result of a turn for which no loop could run. `why` is masked.
    pub(super) fn give_up(&self, outcome: Outcome, why: &str) -> TurnResult {
        let summary = TurnSummary::not_reviewed(outcome, why);
        let root = match &self.record.watched {
            Some(watched) => watched.root().to_owned(),
            None => self.turns.folder(self.id, &self.record).unwrap_or_default(),
        };
        let log = Some(LogEntry::new(&root, outcome.as_str(), &summary.line));
        // The user is told at once or at the next prompt, whether or not this can be stored.
        let _ = self.store_for_agent(Some(&summary), &[]);
        let _ = self.store_for_user(&root, Some(&summary.line), true);
        TurnResult {
            end: TurnEnd::Over(summary),
            log,
        }
    }

    /// Weighs the reply's claims, and stores what the user and the agent are to hear later.
    pub(super) fn conclude(
        &mut self,
        root: &Path,
        conclusion: Conclusion,
    ) -> Result<TurnResult, TurnError> {
        let Conclusion {
            summary,
            hand_back,
            finished,
        } = conclusion;
        let summary = if hand_back.is_none() {
            self.with_warning_of_commits(summary)?
        } else {
            summary
        };
        let end = self.weigh_claims(summary, hand_back)?;

        let (line, over) = match &end {
            TurnEnd::Quiet => (None, None),
            TurnEnd::HandBack { line, .. } => (Some(line), None),
            TurnEnd::Over(summary) => (Some(&summary.line), Some(summary)),
        };
        let minor = finished.as_ref().map_or(&[][..], |finished| {
            &finished.run.report.priority_filtered_findings
        });
        self.store_for_agent(over, minor)?;
        self.store_for_user(root, line.map(String::as_str), finished.is_some())?;
        let log = line.map(|line| {
            let outcome = over.map_or("handed-back", |summary| summary.outcome.as_str());
            let mut entry = LogEntry::new(root, outcome, line);
            if let Some(finished) = finished {
                entry.usage = finished.usage;
                entry.review = Some((finished.machine, finished.run.report));
            }
            entry
        });
        Ok(TurnResult { end, log })
    }

    /// Adds to `summary` what the user must hear of the session's commits, which settles them.
    fn with_warning_of_commits(
        &self,
        summary: Option<TurnSummary>,
    ) -> Result<Option<TurnSummary>, TurnError> {
        let CommitCheck { warning, settled } = &self.commits;
        if !settled.is_empty() {
            self.turns.sessions.update(self.id.session, |stored| {
                stored.unsettled_commits.retain(|id| !settled.contains(id));
                Ok(())
            })?;
        }
        Ok(match warning {
            Some(warning) => Some(TurnSummary::overruled(summary, "history", warning)),
            None => summary,
        })
    }

    /// What the host is to do, given the review's `summary` or `hand_back`, and what the reply claims.
    fn weigh_claims(
        &self,
        summary: Option<TurnSummary>,
        hand_back: Option<HandBack>,
    ) -> Result<TurnEnd, TurnError> {
        let claims = &self.claims.false_claims;
        let claim_message: String = claims.iter().take(2).map(|claim| claim.message()).collect();
        let has_loop_given_up = summary.as_ref().is_some_and(|summary| {
            matches!(
                summary.outcome,
                Outcome::Stuck | Outcome::MaxIterations | Outcome::Aborted | Outcome::Timeout
            )
        });
        let sends_claim_back = self.can_reach_agent()
            && self.turns.has_claim_round_left(&self.record)
            && !has_loop_given_up;

        Ok(match (hand_back, claims.first()) {
            (Some(HandBack { findings, line }), None) => TurnEnd::HandBack {
                message: findings,
                line,
            },
            (Some(HandBack { findings, line }), Some(claim)) => TurnEnd::HandBack {
                message: messages::findings_and_claims(&findings, &claim_message),
                line: format!("{line}; {}", claim.line()),
            },
            (None, Some(claim)) if sends_claim_back => {
                self.store_claim_round(summary)?;
                let line = format!(
                    "aq: {}; the agent is asked to make it true or correct it",
                    claim.line()
                );
                TurnEnd::HandBack {
                    message: claim_message,
                    line,
                }
            }
            (None, Some(claim)) => {
                TurnEnd::Over(TurnSummary::overruled(summary, "untrue", &claim.line()))
            }
            (None, None) => TurnSummary::with_unverified(summary, &self.claims.unverified)
                .map_or(TurnEnd::Quiet, TurnEnd::Over),
        })
    }

    /// Has the turn go on while the agent answers for a claim. The review's outcome waits until it has.
    fn store_claim_round(&self, summary: Option<TurnSummary>) -> Result<(), TurnError> {
        self.turns.sessions.update(self.id.session, |stored| {
            stored.turn.claim_rounds += 1;
            stored.turn.withheld = summary;
            if self.route == HandBackRoute::Held {
                stored.session.reopen(self.id.turn);
            }
            Ok(())
        })
    }

    /// Keeps for the agent's next prompt the findings that do not block, and the outcome if it cannot see that.
    fn store_for_agent(
        &self,
        summary: Option<&TurnSummary>,
        minor: &[Finding],
    ) -> Result<(), TurnError> {
        let summary = summary.filter(|_| self.turns.host.holds_replies);
        if summary.is_none() && minor.is_empty() {
            return Ok(());
        }
        self.turns.sessions.update(self.id.session, |stored| {
            messages::add_minor_findings(&mut stored.turn.minor_findings, minor);
            let news = messages::for_agent(summary, &stored.turn.minor_findings);
            // A heartbeat's turn may end before the agent has heard of the user's.
            let unheard = stored.for_agent.take().filter(|(text, told_at)| {
                summary.is_some() && told_at.is_none() && text.len() < MAX_UNHEARD_BYTES
            });
            stored.for_agent = Some((unheard.unwrap_or_default().0 + &news, None));
            Ok(())
        })
    }

    /// Keeps `line` for the user's next prompt if it cannot be shown now, and notes whether edits are unapproved.
    fn store_for_user(
        &self,
        root: &Path,
        line: Option<&str>,
        is_of_a_review: bool,
    ) -> Result<(), TurnError> {
        let notice = line.filter(|_| self.is_background());
        if notice.is_none() && !is_of_a_review {
            return Ok(());
        }
        let stored = self.turns.sessions.load(self.id.session);
        let is_unapproved = stored.session.carried().is_some()
            || stored
                .session
                .turn()
                .is_some_and(|turn| turn.machine.is_some());
        let open = stored
            .session
            .turn()
            .and_then(|turn| turn.machine.as_ref())
            .map(messages::still_open);
        let why = open.or(line.map(|line| line.trim_start_matches("aq: ").to_owned()));
        let name = self.turns.sessions.name(self.id.session);
        Ok(FolderRecord::update(root, &self.turns.store, |folder| {
            folder.notices.extend(notice.map(str::to_owned));
            match is_unapproved {
                true => folder.set_unapproved(name, why),
                false => drop(folder.unapproved.remove(&name)),
            }
        })?)
    }
}
