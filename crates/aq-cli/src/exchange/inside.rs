//! `aq review --engine host`: captures, asks over stdout, and validates. It needs no key and no network.

use anyhow::{Context as _, Result, bail, ensure};
use autoreview_exchange::Report;
use autoreview_exchange::wire::{Event, Guest};
use serde_json::{Map, Value};

use super::{DEADLINE, EVENT};
use crate::engines::{self, EngineOverrides};
use crate::reviewing::{self, ReviewJob};
use crate::{Context, Exit, terminal};

/// Serves one exchange on stdin and stdout. The event's inputs are laid over `job`, which the flags made.
pub(crate) async fn serve(context: &Context, job: ReviewJob) -> Exit {
    let exchange = async {
        ensure!(
            !std::io::IsTerminal::is_terminal(&std::io::stdin()),
            "`--engine host` talks to a program, not to a terminal; for a sandbox, run `aq review --via COMMAND` outside it"
        );
        let accepted = Guest::accept(tokio::io::stdin(), tokio::io::stdout()).await;
        let (guest, event) =
            accepted.context("`--engine host` expects an event on stdin, as `--via` sends one")?;
        let report = tokio::select! {
            biased;
            () = terminal::interrupted() => Report::error("the review was interrupted; run it again"),
            reason = guest.stopped() => Report::error(reason),
            report = review(context, job, event, &guest) => report.unwrap_or_else(|error| reviewing::failure(&error)),
        };
        guest.finish(&report).await?;
        Ok(Exit(report.review_status.exit_code()))
    };
    exchange
        .await
        .unwrap_or_else(|error| terminal::fail(&error))
}

async fn review(context: &Context, job: ReviewJob, event: Event, guest: &Guest) -> Result<Report> {
    ensure!(
        event.name == EVENT,
        "`--engine host` knows only the event `{EVENT}`, and got `{}`",
        event.name
    );
    // Nothing here says which model the host will use, so no earlier answer can stand for this one.
    let job = ReviewJob {
        no_cache: true,
        ..overlay(&job, event.data)?
    };
    let settings = context.settings()?;
    let prepared = job.prepare(context, &settings).await?;
    // The host keeps the deadline of each call.
    let choice = engines::lent(
        context,
        &settings,
        EngineOverrides {
            timeout: Some(DEADLINE),
            ..EngineOverrides::default()
        },
        guest.clone(),
    )?;
    Ok(prepared
        .review(context, &choice, &|doing| guest.progress(doing))
        .await)
}

fn overlay(job: &ReviewJob, inputs: Value) -> Result<ReviewJob> {
    let mut keys: Map<String, Value> = serde_json::from_value(serde_json::to_value(job)?)?;
    let inputs: Option<Map<String, Value>> =
        serde_json::from_value(inputs).context("the event's data is no object")?;
    for (key, value) in inputs.unwrap_or_default() {
        // An input that was dropped would review something other than what was asked for.
        if keys.insert(key.clone(), value).is_none() {
            bail!("the event has the unknown input `{key}`; install the same aq on both sides");
        }
    }
    serde_json::from_value(keys.into()).context("the event's inputs are invalid")
}
