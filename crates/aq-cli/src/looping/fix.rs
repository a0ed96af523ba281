//! `aq review --fix`.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use aq_core::machine::{Machine, Step};
use aq_core::summary;
use autoreview_exchange::fix::{Checks, Fixer, Loop};
use autoreview_exchange::worktree::Workspace;
use autoreview_exchange::{Error, Report};

use super::AgentEditor;
use crate::engines::{Choice, Engine};
use crate::reviewing::{Prepared, Progress, Source};
use crate::settings::Settings;
use crate::{Context, terminal};

/// Reviews and fixes the work tree until the loop ends, and records the run for `aq log`.
pub(crate) async fn fix(
    context: &Context,
    settings: &Settings,
    prepared: Prepared,
    choice: &Choice,
    progress: Progress<'_>,
) -> Result<Report> {
    let (Source::Git(target), Some(repository)) = (&prepared.job.source, &prepared.repository)
    else {
        bail!("only the work tree can be fixed; apply the patch, and leave out --diff");
    };
    let workspace = Workspace::of(repository.clone(), &context.state()?);
    let base = workspace.base_of(target).await?;
    let engine: &Engine = match choice {
        Choice::Engine(engine) => engine,
        Choice::Unavailable(reason) => {
            return Ok(prepared.start(context, choice).unavailable(reason));
        }
        Choice::Offline | Choice::Host => {
            bail!("--fix needs a model to review the fixes; choose another --engine")
        }
    };
    let config = super::config(settings);
    let command = super::fix_command(context, settings, workspace.root())?;
    let agent = AgentEditor {
        engine,
        timeout: config.step_timeout,
    };
    let fixer = match &command {
        Some(command) => Fixer::InPlace(command),
        None if engine.edits_in_place() => Fixer::InPlace(&agent),
        None => Fixer::Model,
    };
    let checks = match prepared.obstacle_to_checks() {
        Some((status, reason)) => Checks::Withheld(status, reason.into()),
        None => super::run_checks(context),
    };

    let (start, mut interrupted) = (Instant::now(), std::pin::pin!(terminal::interrupted()));
    let wait = async {
        match workspace.lock(Duration::ZERO).await {
            Err(Error::Busy(_)) => progress("waiting for another loop in this work tree"),
            locked => return locked,
        }
        workspace.lock(config.loop_timeout).await
    };
    let lock = tokio::select! {
        biased;
        () = &mut interrupted => bail!("the loop was interrupted before it began; run it again"),
        lock = wait => lock?,
    };
    let has_checks = matches!(checks, Checks::Run(_)) && !prepared.change.due_checks().is_empty();
    let mut machine = Machine::new(config.clone(), &prepared.change.rules().root.rules);
    if start.elapsed() > Duration::from_secs(1) {
        machine.allow(config.loop_timeout.saturating_sub(start.elapsed()));
    }
    let fix_loop = Loop {
        fixer,
        checks,
        options: super::with_engine(
            prepared.options.clone(),
            context,
            engine,
            !prepared.job.no_cache,
        ),
        filter: prepared.filter.clone(),
        ..Loop::new(&workspace, &lock, base, &prepared.change, engine)
    };
    let observe = |machine: &Machine| {
        let is_slow = has_checks || !matches!(machine.step(), Step::Inspect { .. });
        summary::progress(machine)
            .filter(|_| is_slow)
            .inspect(|doing| progress(doing));
    };
    let mut report = fix_loop
        .run(&mut machine, interrupted, observe)
        .await
        .report;
    engine.sign(&mut report);
    super::history_entry(workspace.root(), &machine, &report).record(context);
    Ok(report.within_limit()?)
}
