//! Gives the library's [`Turns`] the user's settings, engine and log. Every host ends its turns through here.

use std::path::Path;

use anyhow::Result;
use aq_core::model::{Answer, Model, ModelError, Request};
use autoreview_exchange::CheckStatus;
use autoreview_exchange::fix::{Checks, Fixer};
use autoreview_exchange::turns::{
    EndOfTurn, Ending, HostProfile, LogEntry, PendingReview, Reviewer, TurnEnd, TurnId, TurnResult,
    Turns, TurnsConfig,
};

use crate::engines::{self, Choice};
use crate::history::{self, Run};
use crate::reviewing::{self, Progress, trust};
use crate::settings::{Guard, Settings};
use crate::{Context, masking, terminal};

/// One host's turns, under the user's settings.
pub(crate) struct HostTurns<'a> {
    pub turns: Turns,
    context: &'a Context,
    settings: &'a Settings,
}

/// What a host has to review a turn with.
pub(crate) struct HostReview<'a> {
    /// Chooses the engine, given the work tree's root. It is called only if something changed.
    pub engine: &'a dyn Fn(&Path) -> Result<Choice>,
    /// Whether the rules' checks run without `aq review trust`, as they may inside a sandbox.
    pub trusts_checks: bool,
    /// Unless the findings are handed back, the user's `fixCommand` takes its place.
    pub fixer: Fixer<'a>,
    /// Is told of each slow step, if `emitLivenessUpdates` is on.
    pub progress: Progress<'a>,
    /// What the host has to note in the log, once the loop is over.
    pub remarks: &'a mut dyn FnMut() -> Vec<String>,
}

/// Whether turns are reviewed. They never are below aq's own reviewers, fixers and checks.
pub(crate) fn is_on(context: &Context, settings: &Settings) -> bool {
    settings.enabled && settings.guards.contains(&Guard::Loop) && !engines::is_nested(context)
}

impl<'a> HostTurns<'a> {
    /// `None` if turns are not reviewed.
    pub(crate) fn open(
        context: &'a Context,
        settings: &'a Settings,
        host: HostProfile,
    ) -> Result<Option<Self>> {
        if !is_on(context, settings) {
            tracing::debug!("the loop is off, or this runs below aq itself");
            return Ok(None);
        }
        let config = TurnsConfig {
            limits: super::config(settings),
            rules_path: settings.rules_path.clone().into(),
            edit_tools: settings.mutating_tools.clone(),
            undo_command: Some("aq review undo".into()),
            ..TurnsConfig::default()
        };
        let turns = Turns::new(host, context.state()?, context.env.clone()).with_config(config);
        Ok(Some(Self {
            turns,
            context,
            settings,
        }))
    }

    /// Reviews the turn's change, has it fixed, and records the run for `aq log`.
    pub(crate) async fn end(
        &self,
        id: TurnId<'_>,
        mut end: EndOfTurn<'_>,
        review: HostReview<'_>,
    ) -> TurnEnd {
        let run_id = history::new_id();
        end.reference = Some(format!("aq log {run_id}"));
        let mut result = match self.turns.end(id, end).await {
            Ending::Settled(result) => *result,
            Ending::NeedsReview(pending) => self.review(*pending, &review).await,
        };
        if let Some(mut entry) = result.log.take() {
            if let Some((_, report)) = &mut entry.review {
                report.notes.extend((review.remarks)());
            }
            Run {
                id: run_id,
                ..history_entry(&entry)
            }
            .record(self.context);
        }
        tracing::debug!(end = ?result.end, "the turn has ended");
        result.end
    }

    async fn review(&self, pending: PendingReview<'_>, host: &HostReview<'_>) -> TurnResult {
        let (context, settings) = (self.context, self.settings);
        masking::remember(pending.masker());
        let prepare = || {
            let options = reviewing::options(context, settings, pending.repository())?;
            let command = match host.fixer {
                Fixer::HandBack => None,
                _ => super::fix_command(context, settings, pending.root())?,
            };
            anyhow::Ok((options, command, self.checks(&pending, host.trusts_checks)?))
        };
        let (options, command, checks) = match prepare() {
            Ok(prepared) => prepared,
            Err(error) => return pending.give_up(&terminal::describe(&error)),
        };
        let engine = match (host.engine)(pending.root()) {
            Ok(Choice::Engine(engine)) => Ok(engine),
            Ok(Choice::Unavailable(reason)) => Err(reason),
            Ok(Choice::Offline | Choice::Host) => {
                Err("the `engine` setting names no model; choose another".into())
            }
            Err(error) => Err(terminal::describe(&error)),
        };
        // The built-in checks run, and notes are skipped, without a model.
        let reason = engine.as_ref().err().cloned().unwrap_or_default();
        let nobody = |_: &Request| Err::<Answer, _>(ModelError::Unavailable(reason.clone()));
        let model: &dyn Model = engine.as_deref().map_or(&nobody, |engine| engine);

        let mut reviewer = Reviewer::new(model);
        reviewer.fixer = command
            .as_ref()
            .map_or(host.fixer, |command| Fixer::InPlace(command));
        reviewer.checks = checks;
        reviewer.options = match &engine {
            Ok(engine) => super::with_engine(options, context, engine, true),
            Err(_) => options,
        };
        if settings.emit_liveness_updates && engine.is_ok() {
            reviewer.progress = host.progress;
        }
        let mut result = pending.review(reviewer).await;
        let review = result.log.as_mut().and_then(|entry| entry.review.as_mut());
        if let (Ok(engine), Some((_, report))) = (&engine, review) {
            engine.sign(report);
        }
        result
    }

    fn checks(&self, pending: &PendingReview<'_>, is_trusted: bool) -> Result<Checks> {
        let withheld = |why: &str| Checks::Withheld(CheckStatus::NotRun, why.into());
        let rules = pending.change().rules();
        Ok(match pending.repository() {
            _ if is_trusted => super::run_checks(self.context),
            Some(repository) if trust::is_trusted(self.context, repository, rules)? => {
                super::run_checks(self.context)
            }
            Some(_) => withheld("run `aq review trust` in the repository"),
            None => {
                withheld("checks run only in a repository; run `git init`, then `aq review trust`")
            }
        })
    }
}

fn history_entry(entry: &LogEntry) -> Run {
    let Some((machine, report)) = &entry.review else {
        return Run::new(Guard::Loop, &entry.root, entry.outcome, &entry.line);
    };
    let mut run = super::history_entry(&entry.root, machine, report);
    run.usage = entry.usage;
    // A claim of the reply's can overrule what the loop made of the code.
    if run.outcome != entry.outcome {
        run.outcome = entry.outcome.to_owned();
        run.summary.clone_from(&entry.line);
    }
    run
}
