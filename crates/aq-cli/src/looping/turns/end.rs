//! Reviews a turn at its end.

use std::path::Path;
use std::sync::PoisonError;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, ensure};
use aq_core::fix::read_reply;
use aq_core::machine::{self, Config, Event, Machine, Outcome, Skip, Step};
use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request, Usage};
use aq_core::os::Lock;
use aq_core::summary;
use aq_core::turn::Span;
use autoreview_exchange::fixing::{self, Checks, Editor, Loop, Moment, Place, Workspace};
use autoreview_exchange::{Change, CheckStatus, Options, RulesSource};
use tokio::time::{Instant, sleep_until};

use super::authors::Witnesses;
use super::sessions::Record;
use super::{At, Turns, Verdict, is_on, verdict};
use crate::engines::Choice;
use crate::history::Run;
use crate::reviewing::{self, Progress, trust};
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

/// A turn that has something to review, with its work tree locked.
struct Due {
    record: Record,
    workspace: Workspace,
    lock: Lock,
    base: Moment,
    now: Moment,
    change: Change,
    /// Why what was carried is not in the change, if it is not.
    lost: Option<String>,
}

enum Survey {
    Due(Box<Due>),
    Settled(Ended),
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
            Ok(Survey::Due(due)) => {
                self.review(at, *due, end, deadline).await.map_err(|error| (Outcome::Error, error))
            }
            Err(failure) => Err(failure),
        };
        let ended = ended
            .unwrap_or_else(|(outcome, error)| self.not_reviewed(at, outcome, &terminal::describe(&error)));
        if let (Ended::Over(verdict), true) = (&ended, tells_next_turn) {
            // The user has the verdict all the same.
            let _ = self
                .sessions
                .update(at.session, |record| Ok(record.news.replace((verdict.for_agent(), None))));
        }
        ended
    }

    /// Finds out what the turn changed, and closes it if there is nothing to review.
    async fn survey(&self, at: At<'_>) -> Result<Survey> {
        let record = self.sessions.load(at.session);
        let folder = self.folder(At { folder: record.folder.as_deref().or(at.folder), ..at }, &record)?;
        let place = record.place.clone().map_or_else(|| self.place(&folder, &record), Ok)?;
        let workspace = self.open(&place, &folder).await?;
        let Some(turn) = record.session.turn().filter(|_| record.session.has_start_of(at.turn)) else {
            return self.end_unstarted(at, &record, &workspace, &place, &folder).await.map(Survey::Settled);
        };
        let start = &turn.start;
        let mut now = workspace.moment(Some(start)).await?;
        let is_waiting = turn.machine.is_some();
        if !is_waiting && start.is_same_as(&now) {
            return self.close_unchanged(at, &record, now).map(Survey::Settled);
        }

        let (base, lost) = match self.base(&workspace, &record, start).await {
            Ok(base) => (base, None),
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
        let rules = workspace.rules(&RulesSource::Base(path.to_string_lossy().into()), &base, &now).await?;
        let rules = RulesSource::Root(Box::new(rules));
        let own = workspace.compare(start, &now, &rules).await?;
        if !is_waiting && own.is_empty() {
            return self.close_unchanged(at, &record, now).map(Survey::Settled);
        }
        let mut change = own.change;
        if base != *start {
            now = workspace.moment(Some(&base)).await?;
            change = workspace.compare(&base, &now, &rules).await?.change;
        }
        change.description = "the edits of an agent's turn".into();

        let lock = workspace.lock(Duration::MAX).await?;
        // A host that runs the same hook twice must not use up two rounds.
        if self.sessions.load(at.session).revision != record.revision {
            return Ok(Survey::Settled(Ended::Quiet));
        }
        Ok(Survey::Due(Box::new(Due { record, workspace, lock, base, now, change, lost })))
    }

    async fn review(&self, at: At<'_>, due: Due, end: End<'_>, deadline: Instant) -> Result<Ended> {
        let Due { record, workspace, lock, base, now, change, lost } = due;
        let (context, root, began) = (self.context, workspace.root(), SystemTime::now());
        let mut options = reviewing::options(context, self.settings, workspace.repository())?;
        options.request = Some(record.session.request()).filter(|request| !request.is_empty());
        change.teach(&mut options.masker);
        let mut machine = self.machine(&record, &change, &end, &options, lost.is_none())?;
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
        let hands_back = matches!(end.fixer, Fixer::HandBack);
        let command = if hands_back { None } else { looping::fix_command(context, self.settings, root)? };
        let fixer = match (&command, end.fixer) {
            (Some(command), _) => fixing::Fixer::InPlace(command),
            (None, Fixer::Lent(editor)) => fixing::Fixer::InPlace(editor),
            (None, Fixer::Model) => fixing::Fixer::Model,
            (None, Fixer::HandBack) => fixing::Fixer::HandBack,
        };
        let checks = self.checks(&workspace, &change, end.trusts_checks)?;
        let runs_checks = matches!(checks, Checks::Run(_)) && !change.due_checks().is_empty();

        let others = self.sessions.others(at.session).into_iter().map(|other| other.activity).collect();
        let witnesses = Witnesses { root, since: base.time, own: &record.activity, others };
        let known = machine.inspection().map(|seen| seen.off_limits.clone()).unwrap_or_default();
        let fix_loop = Loop {
            fixer,
            options,
            checks,
            off_limits: witnesses.foreign_paths(&change, &known),
            accounted_for: witnesses.accounted_for(&change),
            moments: record.moments.clone(),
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
        run.report.notes.append(&mut self.remarks.lock().unwrap_or_else(PoisonError::into_inner));
        let entry = Run {
            usage: since(spent_before, machine.usage()),
            ..looping::history_entry(root, &machine, &run.report)
        };
        let verdict = Verdict::of(&machine, &entry.id);
        if verdict.is_some() || run.hand_back.is_some() {
            entry.record(context);
        }

        let wrote = (runs_checks || !hands_back).then(|| (began, SystemTime::now()));
        if let Some(findings) = run.hand_back {
            let line = verdict::handed_back(&machine, &entry.id);
            self.advance(at, &record, wrote, |record| {
                record.moments = run.moments;
                record.session.turn_mut().map(|turn| turn.machine.insert(machine));
                Ok(())
            })?;
            return Ok(Ended::HandBack { findings, line });
        }
        let span = match machine.inspection().and_then(|seen| run.moments.remove(&seen.tree)) {
            // What was written after the last look is for the next turn to see, if a subagent wrote it.
            Some(to) if machine.to_carry().is_none() => Span { from: base, to },
            _ => {
                let to = workspace.moment(Some(&base)).await.unwrap_or(now);
                workspace.span(&base, &to).await.unwrap_or(Span { from: base, to })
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
        Ok(match (verdict, lost.or(untold.flatten())) {
            (Some(verdict), Some(why)) => Ended::Over(verdict.and_not_reviewed(&why)),
            (Some(verdict), None) => Ended::Over(verdict),
            (None, Some(why)) => self.not_reviewed(at, Outcome::Error, &why),
            (None, None) => Ended::Quiet,
        })
    }

    /// The loop that waited for the agent's fix, or a new one.
    fn machine(
        &self,
        record: &Record,
        change: &Change,
        end: &End<'_>,
        options: &Options,
        carries: bool,
    ) -> Result<Machine> {
        if let Some(mut machine) = record.session.turn().and_then(|turn| turn.machine.clone()) {
            let fix: machine::Fix = read_reply(end.reply, &options.masker);
            // The time that an agent takes is the user's to limit.
            machine.advance(Event::Fixed(fix), Duration::ZERO)?;
            return Ok(machine);
        }
        let rules = &change.rules().root.rules;
        let config = Config {
            skip: Skip::after_turn(Some(rules).filter(|rules| !rules.source.trim().is_empty())),
            hands_back: matches!(end.fixer, Fixer::HandBack),
            ..looping::config(self.settings)
        };
        let carried = record.session.carried().filter(|_| carries);
        Ok(Machine::new(config, rules)
            .carrying(carried.into_iter().flat_map(|carried| carried.findings.clone())))
    }

    fn checks(&self, workspace: &Workspace, change: &Change, is_trusted: bool) -> Result<Checks> {
        let withheld = |why: &str| Checks::Withheld(CheckStatus::NotRun, why.into());
        Ok(match workspace.repository() {
            _ if is_trusted => looping::run_checks(self.context),
            Some(repository)
                if trust::is_trusted(self.context, repository, &change.rules().root.rules.checks)? =>
            {
                looping::run_checks(self.context)
            }
            Some(_) => withheld("run `aq review trust` in the repository"),
            None => withheld("checks run only in a repository; run `git init`, then `aq review trust`"),
        })
    }

    /// Ends a turn whose start was not seen. Edits from here on can be told apart again.
    async fn end_unstarted(
        &self,
        at: At<'_>,
        record: &Record,
        workspace: &Workspace,
        place: &Place,
        folder: &Path,
    ) -> Result<Ended> {
        let (now, cut_short) = self.snapshot(workspace, Some(record)).await?;
        let is_unchanged = record.session.turn().is_some_and(|last| last.start.is_same_as(&now));
        self.advance(at, record, None, |stored| {
            stored.recover(cut_short);
            stored.move_to(place, folder.to_owned());
            stored.untold = None;
            self.close(stored, record, |session| session.close(at.turn, now))
        })?;
        let why =
            "there is no snapshot from the start of this turn; run `aq review`, and `aq doctor` if it recurs";
        Ok(if is_unchanged { Ended::Quiet } else { self.not_reviewed(at, Outcome::Error, why) })
    }

    fn close_unchanged(&self, at: At<'_>, record: &Record, now: Moment) -> Result<Ended> {
        let untold = self.advance(at, record, None, |stored| {
            self.close(stored, record, |session| session.close(at.turn, now))?;
            Ok(stored.untold.take())
        })?;
        Ok(untold.flatten().map_or(Ended::Quiet, |why| self.not_reviewed(at, Outcome::Aborted, &why)))
    }

    /// Has `finish` end the turn, and keeps what its subagents did since the record was `loaded`.
    fn close(
        &self,
        stored: &mut Record,
        loaded: &Record,
        finish: impl FnOnce(&mut aq_core::turn::Session<Moment>),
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
    fn advance<T>(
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

    fn not_reviewed(&self, at: At<'_>, outcome: Outcome, why: &str) -> Ended {
        let verdict = Verdict::not_reviewed(outcome, why);
        let folder = self.folder(at, &self.sessions.load(at.session)).unwrap_or_default();
        let summary = verdict.line.trim_start_matches("aq: ");
        Run::new(Guard::Loop, &folder, outcome.as_str(), summary).record(self.context);
        Ended::Over(verdict)
    }
}

fn since(before: Usage, now: Usage) -> Usage {
    Usage {
        calls: now.calls.saturating_sub(before.calls),
        input_tokens: now.input_tokens.saturating_sub(before.input_tokens),
        output_tokens: now.output_tokens.saturating_sub(before.output_tokens),
    }
}
