//! `--engine host` and `--via`, the two halves of a review across a sandbox wall.

use anyhow::{Result, anyhow};
use aq_core::os::{Process, work_tree_root};
use autoreview_exchange::Report;

use super::{Flags, Spinner};
use crate::engines::{self, Choice, Name};
use crate::reviewing::ReviewJob;
use crate::settings::Settings;
use crate::{Context, Exit, exchange, terminal};

/// Whether stdin and stdout belong to the exchange.
pub(super) fn is_inside(flags: &Flags) -> bool {
    flags.engine == Some(Name::Host) && flags.via.is_none() && !flags.dry_run
}

pub(super) async fn inside(flags: &Flags, context: &Context) -> Exit {
    let writes_files = [&flags.output, &flags.json_output, &flags.status_output]
        .iter()
        .any(|file| file.is_some());
    if flags.fix || writes_files || flags.inputs().any(|file| file == "-") {
        return terminal::fail(&anyhow!(
            "`--engine host` takes its input from the host and gives it the report; leave out --fix, `--diff -` \
             and the output files"
        ));
    }
    match flags.job(context) {
        Ok(job) => exchange::serve(context, job).await,
        Err(error) => terminal::fail(&error),
    }
}

/// Reviews in the sandbox that the shell line `command` enters.
pub(super) async fn via(
    command: &str,
    job: ReviewJob,
    flags: &Flags,
    context: &Context,
    settings: &Settings,
) -> Result<Report> {
    // The sandbox may well write to the repository around us, so not even git is asked where that is.
    let cwd = context
        .cwd
        .canonicalize()
        .unwrap_or_else(|_| context.cwd.clone());
    let root = work_tree_root(&cwd);
    let choice = engines::choose(context, settings, flags.engine_overrides(root))?;
    if let Choice::Engine(engine) = &choice {
        terminal::note(&format!("reviewing with {}", engine.billing()));
    }
    let line = format!("{} aq review --engine host", command.trim());
    let sandbox = Process::shell(
        &line,
        exchange::environment(context, root),
        exchange::DEADLINE,
    )
    .cwd(&cwd);
    let spinner = Spinner::new();
    let progress = |doing: &str| spinner.say(doing);
    exchange::review(
        context,
        settings,
        sandbox,
        job,
        &choice,
        &progress,
        terminal::interrupted(),
    )
    .await
}
