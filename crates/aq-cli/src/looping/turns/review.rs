//! Runs the loop over a turn's change, and stores what is left of it.

use std::sync::PoisonError;
use std::time::SystemTime;

use anyhow::Result;
use aq_core::machine::{Config, Machine, Outcome, Skip, Step};
use aq_core::model::{Answer, Model, ModelError, Request, Usage};
use aq_core::secrets::Masker;
use aq_core::summary;
use aq_core::turn::Span;
use autoreview_exchange::fix::{self, Checks, Loop};
use autoreview_exchange::worktree::{Workspace, WorkspaceSnapshot};
use autoreview_exchange::{Change, CheckStatus};
use tokio::time::Instant;

use super::authors::Witnesses;
use super::sessions::Record;
use super::survey::Due;
use super::{At, End, Ended, Fixer, Turns, Verdict, no_rules, verdict};
use crate::engines::Choice;
use crate::history::Run;
use crate::reviewing::{self, trust};
use crate::{looping, terminal};

impl Turns<'_> {
    pub(super) async fn review(
        &self,
        at: At<'_>,
        due: Due,
        end: End<'_>,
        deadline: Instant,
    ) -> Result<Ended> {
        let Due {
            record,
            workspace,
            lock,
            base,
            now,
            change,
            lost,
            unseen,
        } = due;
        let (context, root, began) = (self.context, workspace.root(), SystemTime::now());
        let mut options = reviewing::options(context, self.settings, workspace.repository())?;
        options.request = Some(record.session.request()).filter(|request| !request.is_empty());
        record.pasted.teach(end.reply, &mut options.masker);
        teach_pasted(&record, &workspace, &base, &change, &mut options.masker).await?;
        let hands_back = matches!(end.fixer, Fixer::HandBack);
        let mut machine = self.machine(&record, &change, hands_back, lost.is_none());
        machine.allow(deadline.saturating_duration_since(Instant::now()));
        let spent_before = machine.usage();

        let engine = match (end.engine)(root) {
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
        if let Ok(engine) = &engine {
            options = looping::with_engine(options, context, engine, true);
        }
        let command = if hands_back {
            None
        } else {
            looping::fix_command(context, self.settings, root)?
        };
        let fixer = match (&command, end.fixer) {
            (Some(command), _) => fix::Fixer::InPlace(command),
            (None, Fixer::Lent(editor)) => fix::Fixer::InPlace(editor),
            (None, Fixer::Model) => fix::Fixer::Model,
            (None, Fixer::HandBack) => fix::Fixer::HandBack,
        };
        let checks = self.checks(&workspace, &change, end.trusts_checks)?;
        let runs_checks = matches!(checks, Checks::Run(_)) && !change.due_checks().is_empty();

        let others = self
            .sessions
            .others(at.session)
            .into_iter()
            .map(|other| other.activity)
            .collect();
        let witnesses = Witnesses {
            root,
            since: base.time,
            own: &record.activity,
            others,
        };
        let known = machine
            .inspection()
            .map(|seen| seen.off_limits.clone())
            .unwrap_or_default();
        let fix_loop = Loop {
            fixer,
            options,
            checks,
            off_limits: witnesses.foreign_paths(&change, &known),
            accounted_for: witnesses.accounted_for(&change),
            snapshots: record.moments.clone(),
            reply: end.reply,
            ..Loop::new(&workspace, &lock, base.clone(), &change, model)
        };
        let observe = |machine: &Machine| {
            let is_worth_a_message = match machine.step() {
                Step::Inspect { .. } => runs_checks,
                Step::Review(_) => engine.is_ok(),
                Step::Fix(_) => !hands_back,
                step => *step == Step::TakeBack,
            };
            let doing = summary::progress(machine)
                .filter(|_| is_worth_a_message && self.settings.emit_liveness_updates);
            doing.inspect(|doing| (end.progress)(doing));
        };
        let mut run = fix_loop.run(&mut machine, end.interrupted, observe).await;
        if let Ok(engine) = &engine {
            engine.sign(&mut run.report);
        }
        run.report
            .notes
            .append(&mut self.remarks.lock().unwrap_or_else(PoisonError::into_inner));
        let entry = Run {
            usage: since(spent_before, machine.usage()),
            ..looping::history_entry(root, &machine, &run.report)
        };
        let verdict = Verdict::of(&machine, &run.report, &entry.id);
        if verdict.is_some() || run.hand_back.is_some() {
            entry.record(context);
        }

        let wrote = (runs_checks || !hands_back).then(|| (began, SystemTime::now()));
        if let Some(findings) = run.hand_back {
            let line = verdict::handed_back(&machine, &run.report, &entry.id);
            self.advance(at, &record, wrote, |record| {
                record.moments = run.snapshots;
                record
                    .session
                    .turn_mut()
                    .map(|turn| turn.machine.insert(machine));
                Ok(())
            })?;
            return Ok(Ended::HandBack { findings, line });
        }
        let span = match machine
            .inspection()
            .and_then(|seen| run.snapshots.remove(&seen.tree))
        {
            // What was written after the last look is for the next turn to see, if a subagent wrote it.
            Some(to) if machine.to_carry().is_none() => Span { from: base, to },
            _ => {
                let to = workspace.snapshot(Some(&base)).await.unwrap_or(now);
                workspace
                    .span(&base, &to)
                    .await
                    .unwrap_or(Span { from: base, to })
            }
        };
        let untold = self.advance(at, &record, wrote, |stored| {
            let was_carried = stored.session.carried().is_some();
            self.close(stored, &record, |session| session.finish(&machine, span))?;
            // Carrying it would only make every later turn too large as well.
            if run.is_too_large {
                stored.session.drop_carried();
            }
            Ok(stored.untold.take().filter(|_| !was_carried))
        })?;
        Ok(
            match (
                verdict,
                lost.or(unseen.map(String::from)).or(untold.flatten()),
            ) {
                (Some(verdict), Some(why)) => Ended::Over(verdict.and_not_reviewed(&why)),
                (Some(verdict), None) => Ended::Over(verdict),
                (None, Some(why)) => self.not_reviewed(at, Outcome::Error, &why),
                (None, None) => Ended::Quiet,
            },
        )
    }

    /// The loop that waited for the agent's fix, or a new one.
    fn machine(
        &self,
        record: &Record,
        change: &Change,
        hands_back: bool,
        carries: bool,
    ) -> Machine {
        if let Some(machine) = record.session.turn().and_then(|turn| turn.machine.clone()) {
            return machine;
        }
        let rules = &change.rules().root.rules;
        let config = Config {
            skip: Skip::after_turn(Some(rules).filter(|rules| !rules.source.trim().is_empty())),
            hands_back,
            ..looping::config(self.settings)
        };
        let carried = record.session.carried().filter(|_| carries);
        Machine::new(config, rules).carrying(
            carried
                .into_iter()
                .flat_map(|carried| carried.findings.clone()),
        )
    }

    fn checks(&self, workspace: &Workspace, change: &Change, is_trusted: bool) -> Result<Checks> {
        let withheld = |why: &str| Checks::Withheld(CheckStatus::NotRun, why.into());
        Ok(match workspace.repository() {
            _ if is_trusted => looping::run_checks(self.context),
            Some(repository)
                if trust::is_trusted(
                    self.context,
                    repository,
                    &change.rules().root.rules.checks,
                )? =>
            {
                looping::run_checks(self.context)
            }
            Some(_) => withheld("run `aq review trust` in the repository"),
            None => {
                withheld("checks run only in a repository; run `git init`, then `aq review trust`")
            }
        })
    }
}

/// Teaches `masker` the requests' secrets that are in the change, or were before a fix, whose patch shows them.
async fn teach_pasted(
    record: &Record,
    workspace: &Workspace,
    base: &WorkspaceSnapshot,
    change: &Change,
    masker: &mut Masker,
) -> Result<()> {
    if record.pasted.is_empty() {
        return Ok(());
    }
    let mut teach = |change: &Change| {
        for line in change.files.iter().flat_map(|file| &file.lines) {
            record.pasted.teach(&line.text, masker);
        }
    };
    teach(change);
    for earlier in record.moments.values() {
        teach(&workspace.compare(base, earlier, &no_rules()).await?.change);
    }
    Ok(())
}

fn since(before: Usage, now: Usage) -> Usage {
    Usage {
        calls: now.calls.saturating_sub(before.calls),
        input_tokens: now.input_tokens.saturating_sub(before.input_tokens),
        output_tokens: now.output_tokens.saturating_sub(before.output_tokens),
    }
}
