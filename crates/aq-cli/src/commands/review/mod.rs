mod args;
mod dismiss;
mod dry_run;
mod exchange;
mod init;
mod outputs;
mod spinner;
mod trust;

use anyhow::Result;
use autoreview_exchange::{Change, Report, Status};

pub(super) use args::Args;
use args::{Action, Flags};
use outputs::Outputs;
use spinner::Spinner;

use crate::engines::{self, Choice};
use crate::forge::{self, ForgeName};
use crate::render::review::{Format, styled};
use crate::terminal::{self, BAD};
use crate::{Context, Exit, looping, reviewing};

pub(super) async fn run(args: Args, context: &Context) -> Exit {
    let done = match args.action {
        None if exchange::is_inside(&args.flags) => {
            return exchange::inside(&args.flags, context).await;
        }
        None => return review(&args.flags, context).await,
        Some(Action::Init) => init::run(context).await,
        Some(Action::Trust) => trust::run(context).await,
        Some(Action::Dismiss(args)) => dismiss::run(args, context).await,
        Some(Action::Undo) => {
            return looping::undo(context)
                .await
                .unwrap_or_else(|error| terminal::fail(&error));
        }
    };
    done.and_then(|said| Ok(terminal::print(&said)?))
        .map_or_else(|error| terminal::fail(&error), |()| Exit::PASS)
}

pub(super) fn usage_error(message: &str, wants_json: bool) -> Exit {
    if wants_json {
        // Clap has said the same on stderr.
        let _ = terminal::print_json(&Report::error(aq_core::secrets::mask(message)));
    }
    Exit::NOT_CHECKED
}

async fn review(flags: &Flags, context: &Context) -> Exit {
    let format = flags.format();
    if flags.dry_run {
        return dry_run::run(flags, context)
            .await
            .unwrap_or_else(|error| show(&reviewing::failure(&error), format));
    }
    let outputs = match Outputs::claim(flags, context) {
        Ok(outputs) => outputs,
        Err(error) => return show(&reviewing::failure(&error), format),
    };
    let mut change = Change::default();
    let outcome = conduct(flags, context, &mut change).await;
    let is_interrupted = outcome
        .as_ref()
        .is_err_and(|error| error.is::<Interrupted>());
    let mut report = outcome.unwrap_or_else(|error| reviewing::failure(&error));
    if let Err(error) = outputs.write(&report, Exit(report.review_status.exit_code()), format) {
        // The review was paid for, so it is still shown.
        report.problems.push(terminal::describe(&error));
        if report.review_status != Status::Error {
            report.review_status = Status::Incomplete;
        }
    }
    let exit = show(&report, format);
    if let Some(forge) = flags.post.filter(|_| !is_interrupted) {
        post(forge, context, &report, &change).await;
    }
    exit
}

#[derive(Debug, thiserror::Error)]
#[error("the review was interrupted; run it again")]
struct Interrupted;

/// A failure to post is told, and leaves the verdict as it is.
async fn post(forge: ForgeName, context: &Context, report: &Report, change: &Change) {
    let posted = tokio::select! {
        biased;
        () = terminal::interrupted() => return terminal::note("warning: posting was interrupted"),
        posted = forge::post(forge, &context.env, report, change) => posted,
    };
    match posted {
        Ok(posted) => {
            terminal::note(&posted.to_string());
            if let Some(error) = &posted.unclosed {
                terminal::note(&format!(
                    "warning: a fixed finding's thread stays open: {error}"
                ));
            }
        }
        Err(error) => terminal::note(&format!("warning: the review was not posted: {error}")),
    }
}

/// If the review is to be posted, `reviewed` gets the change that it is of.
async fn conduct(flags: &Flags, context: &Context, reviewed: &mut Change) -> Result<Report> {
    let (settings, job) = (context.settings()?, flags.job(context)?);
    if let Some(command) = &flags.via {
        return exchange::via(command, job, flags, context, &settings).await;
    }
    let prepare = async {
        let prepared = job.prepare(context, &settings).await?;
        let choice = engines::choose(context, &settings, flags.engine_overrides(prepared.root()))?;
        if let Choice::Engine(engine) = &choice {
            terminal::note(&format!("reviewing with {}", engine.billing()));
        }
        anyhow::Ok((prepared, choice))
    };
    if flags.fix {
        // The loop ends itself on Ctrl-C, since it has a checkpoint to complete and a report to give.
        let (prepared, choice) = prepare.await?;
        return looping::fix(context, &settings, prepared, &choice, &terminal::note).await;
    }
    let work = async {
        let (prepared, choice) = prepare.await?;
        if flags.post.is_some() {
            reviewed.clone_from(&prepared.change);
        }
        let spinner = Spinner::new();
        Ok(prepared
            .review(context, &choice, &|doing| spinner.say(doing))
            .await)
    };
    tokio::select! {
        biased;
        () = terminal::interrupted() => Err(Interrupted.into()),
        report = work => report,
    }
}

/// Prints the report, and gives the exit code that it earns.
fn show(report: &Report, format: Format) -> Exit {
    let is_error = report.review_status == Status::Error;
    if is_error {
        terminal::note(&format!(
            "{BAD}error:{BAD:#} {}",
            aq_core::text::printable(&report.problems.join("\n"))
        ));
    }
    let printed = match format {
        Format::Text if is_error => Ok(()),
        Format::Text => terminal::print(&styled(report)),
        _ => terminal::print_raw(&format.render(report)),
    };
    printed.map_or_else(
        |error| terminal::fail(&error.into()),
        |()| Exit(report.review_status.exit_code()),
    )
}
