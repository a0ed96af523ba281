//! `aq pause` and `aq resume`.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use aq_core::os::work_tree_root;
use aq_core::text::one_line;
use autoreview_exchange::turns::Pauses;
use jiff::{Span, ZonedDateTime};

use crate::history::Run;
use crate::settings::Guard;
use crate::{Context, Exit, terminal};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "It covers this repository, or this folder and all below it. The gate stays on.\n\n\
                        Example:\n  aq pause 30m"
)]
pub struct Args {
    /// How long, such as 30m, 2h or 1d
    #[arg(default_value = "1h")]
    duration: Span,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  aq resume")]
pub struct ResumeArgs {}

pub(crate) async fn run(args: &Args, context: &Context) -> Exit {
    pause(args.duration, context)
        .await
        .unwrap_or_else(|error| terminal::fail(&error))
}

pub(crate) fn resume(context: &Context) -> Exit {
    let resumed = || {
        let was_paused = Pauses::in_store(&context.state()?).resume(&folder(context)?)?;
        terminal::print(match was_paused {
            true => "Turns are reviewed again.\n",
            false => "Turns are being reviewed; there is nothing to resume.\n",
        })?;
        anyhow::Ok(Exit::PASS)
    };
    resumed().unwrap_or_else(|error| terminal::fail(&error))
}

async fn pause(duration: Span, context: &Context) -> Result<Exit> {
    ensure!(
        duration.is_positive(),
        "a pause must last some time; try `aq pause 30m`"
    );
    let until = ZonedDateTime::now()
        .checked_add(duration)
        .context("that pause is too long")?;
    // An agent's shell has no terminal, and an agent must not switch its own review off.
    ensure!(
        terminal::is_interactive(),
        "only a person can pause reviews; run `aq pause` in a terminal"
    );
    let folder = folder(context)?;
    let name = one_line(&folder.to_string_lossy()).into_owned();
    let time = until.strftime("%Y-%m-%d %H:%M");
    if !terminal::confirm(&format!(
        "Leave every turn in {name} unreviewed until {time}?"
    ))
    .await
    {
        terminal::note("Nothing was changed.");
        return Ok(Exit::FAIL);
    }
    Pauses::in_store(&context.state()?).pause(&folder, until.timestamp().try_into()?)?;
    Run::new(
        Guard::Loop,
        &folder,
        "paused",
        format!("paused until {time}"),
    )
    .record(context);
    terminal::print(&format!(
        "Reviews are paused until {time}. `aq resume` ends the pause.\n"
    ))?;
    Ok(Exit::PASS)
}

/// The work tree around the working directory, or that directory itself.
pub(super) fn folder(context: &Context) -> Result<PathBuf> {
    let cwd = context
        .cwd
        .canonicalize()
        .context("the working directory is gone")?;
    Ok(work_tree_root(&cwd).unwrap_or(&cwd).to_owned())
}
