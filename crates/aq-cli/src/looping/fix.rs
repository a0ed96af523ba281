//! `aq review --fix`.

use anyhow::{Result, bail};
use autoreview_exchange::fix::{Checks, FixLoop, Fixer};
use autoreview_exchange::{Error, Report};

use super::AgentEditor;
use crate::engines::{Choice, Engine};
use crate::reviewing::{Prepared, Progress, Source};
use crate::settings::Settings;
use crate::{Context, hints, terminal};

/// Reviews and fixes the work tree until the loop ends, and records the run for `aq log`.
pub(crate) async fn fix(
    context: &Context,
    settings: &Settings,
    prepared: Prepared,
    choice: &Choice,
    progress: Progress<'_>,
) -> Result<Report> {
    if matches!(prepared.job.source, Source::Patch(_)) {
        bail!("only the work tree can be fixed; apply the patch, and leave out --diff");
    }
    let root = prepared
        .root()
        .filter(|_| prepared.change.is_work_tree())
        .ok_or(Error::NotTheWorkTree)?;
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
    let command = super::fix_command(context, settings, root)?;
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

    let is_cached = !prepared.job.no_cache;
    let options = super::with_engine(prepared.options.clone(), context, engine, is_cached);
    let mut fixed = FixLoop::new(&prepared.change, &context.state()?, engine)
        .config(config)
        .fixer(fixer)
        .checks(checks)
        .options(options)
        .only(prepared.filter.clone())
        .undo_command("aq review undo")
        .progress(progress)
        .run_until(terminal::interrupted())
        .await?;
    if fixed.is_too_large {
        fixed.report.notes.push(hints::TOO_LARGE.into());
    }
    engine.sign(&mut fixed.report);
    super::history_entry(root, &fixed.machine, &fixed.report).record(context);
    Ok(fixed.report.within_limit()?)
}
