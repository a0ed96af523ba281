//! The loop of a sandboxed session. The helper runs it inside; this side answers its prompts and keeps the record.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use aq_core::machine::Outcome;
use aq_core::model::{Model, ModelError, Request, Usage};
use aq_core::{secrets, text};
use autoreview_exchange::Options;
use autoreview_exchange::wire::{self, Limits};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::event::{End, Event};
use super::roles::Roles;
use super::sandbox::Sandbox;
use super::turns::Report;
use super::{Hook, MARGIN};
use crate::engines::Choice;
use crate::history::Run;
use crate::settings::Guard;
use crate::terminal;

/// The settings that the helper is told. None names a program, a model or a credential.
const SHARED_SETTINGS: [&str; 7] = [
    "context",
    "rulesPath",
    "maxIterations",
    "maxReviewPasses",
    "loopTimeoutSeconds",
    "subagentRunTimeoutSeconds",
    "emitLivenessUpdates",
];

const MORE: &str = "\n  more: aq log ";
const MAX_TEXT_CHARS: usize = 4_000;
/// How long after its own deadline the helper is ended.
const GRACE: Duration = Duration::from_secs(10);

/// Passes on an event that needs no model, and returns what the helper has for the agent.
pub(super) async fn tell(hook: &Hook, sandbox: &Sandbox, event: &Event) -> Result<Option<String>> {
    let limits = Limits {
        schemas: &[],
        max_calls: 0,
        max_request_bytes: 0,
    };
    let nobody = |_: &Request| Err(ModelError::Unavailable("no model is lent here".to_owned()));
    let result = converse(
        hook,
        sandbox,
        event,
        &wire::Host::new(&nobody, limits, &|_| {}),
    )
    .await?;
    Ok(result["told"].as_str().map(bounded))
}

/// Has the helper run the loop. A failure to do so is a turn that was not reviewed.
pub(super) async fn end(
    hook: &Hook,
    sandbox: &Sandbox,
    end: &End,
    progress: &(dyn Fn(&str) + Sync),
) -> Report {
    let (remarks, mut remarked) = mpsc::unbounded_channel();
    let choice = Roles::new(hook, end, remarks)
        .and_then(|roles| roles.engine(hook, Some(&hook.context.cwd)));
    let unavailable = |_: &Request| {
        Err(ModelError::Unavailable(match &choice {
            Err(error) => terminal::describe(error),
            Ok(Choice::Unavailable(why)) => why.clone(),
            Ok(_) => "the engine has no model".to_owned(),
        }))
    };
    let model: &dyn Model = if let Ok(Choice::Engine(engine)) = &choice {
        &**engine
    } else {
        &unavailable
    };
    let host = wire::Host::new(model, limits(hook), progress);

    let event = Event::End(End {
        reply: end.reply.clone(),
        can_follow_up: end.can_follow_up,
        ..End::default()
    });
    let report = converse(hook, sandbox, &event, &host)
        .await
        .and_then(|result| Ok(serde_json::from_value(result)?));
    // A turn that only talked has nothing to be warned about.
    let Report {
        outcome,
        summary,
        follow_up,
    } = report.unwrap_or_else(|error| Report {
        outcome: Some(Outcome::Error),
        follow_up: None,
        summary: (!end.is_idle)
            .then(|| format!("aq: not reviewed: {}", terminal::describe(&error))),
    });
    let remarks: BTreeSet<String> = std::iter::from_fn(|| remarked.try_recv().ok()).collect();
    let summary = summary.as_deref().map(bounded);
    let summary = record(
        hook,
        match outcome {
            Some(outcome) => outcome.as_str(),
            None if follow_up.is_some() => "handed-back",
            None => Outcome::Error.as_str(),
        },
        summary,
        &remarks,
        host.usage(),
    );
    Report {
        outcome: outcome.filter(|_| summary.is_some()),
        follow_up: follow_up.as_deref().map(bounded),
        summary,
    }
}

/// Enough for a review, a decision and a fix in every round, each with its look-ups and one repair.
fn limits(hook: &Hook) -> Limits {
    let review = Limits::for_review(
        hook.settings.max_review_passes,
        Options::default().max_prompt_bytes,
        false,
    );
    let max_calls = (review.max_calls + 4 + aq_core::lookup::MAX_ROUNDS)
        * hook.settings.max_iterations as usize;
    Limits {
        schemas: &["review", "decide", "fix"],
        max_calls,
        ..review
    }
}

async fn converse(
    hook: &Hook,
    sandbox: &Sandbox,
    event: &Event,
    host: &wire::Host<'_>,
) -> Result<Value> {
    let start = Instant::now();
    let helper = sandbox.helper(&hook.context).await?;
    let time = hook.time.saturating_sub(start.elapsed());

    let mut event: wire::Event = serde_json::from_value(json!(event))?;
    let settings = json!(hook.settings);
    event.data["settings"] = SHARED_SETTINGS
        .iter()
        .map(|&key| (key, settings[key].clone()))
        .collect();
    event.data["session"] =
        json!({"key": hook.session.key, "run": hook.session.run, "folder": "."});
    event.data["limit_ms"] = json!((time + MARGIN).as_millis());
    event.data["is_confined"] = true.into();

    let process = helper.process(time + GRACE).args(["hook", "openclaw"]);
    let result = host
        .serve(process, event, hook.stopped())
        .await
        .context("the sandbox's aq failed")?;
    if let Some(error) = result["error"].as_str() {
        bail!("in the sandbox: {}", bounded(error));
    }
    Ok(result)
}

/// Puts the run in this side's `aq log`, to which the summary then points. What was spent always counts.
fn record(
    hook: &Hook,
    outcome: &str,
    summary: Option<String>,
    remarks: &BTreeSet<String>,
    usage: Usage,
) -> Option<String> {
    let summary = summary.or_else(|| {
        (usage.calls > 0).then(|| "aq: not reviewed: the sandbox gave no result".into())
    })?;
    // The helper's own log stays in the sandbox.
    let summary = summary
        .rsplit_once(MORE)
        .map_or(&*summary, |(summary, _)| summary);
    let headline = summary
        .lines()
        .next()
        .unwrap_or_default()
        .trim_start_matches("aq: ");
    let mut run = Run::new(Guard::Loop, &hook.context.cwd, outcome, headline);
    run.usage = usage;
    run.text = remarks.iter().fold(format!("{summary}\n"), |text, remark| {
        text + &bounded(&format!("note: {remark}\n"))
    });
    run.record(&hook.context);
    Some(format!("{summary}{MORE}{}", run.id))
}

fn bounded(text: &str) -> String {
    text::printable(&secrets::mask(&text::clip(text, MAX_TEXT_CHARS))).into_owned()
}
