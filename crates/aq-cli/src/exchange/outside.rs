//! Answers a sandbox's prompts with the user's engine. It never reads the repository.

use std::path::Path;

use anyhow::{Result, bail};
use aq_core::model::{Model, ModelError, Request, Usage};
use aq_core::os::{Env, Process};
use autoreview_exchange::wire::{Event, Host, Limits};
use autoreview_exchange::{Options, Report};

use super::EVENT;
use crate::Context;
use crate::engines::Choice;
use crate::reviewing::{self, Progress, ReviewJob};
use crate::settings::Settings;

/// What a program needs to reach a sandbox, beside [`Env::BASIC`]. It is a list of what passes, since a sandbox
/// such as bubblewrap hands its environment on, and a key can have any name.
const VARIABLES: &[&str] = &[
    "TMPDIR",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "DOCKER_CERT_PATH",
    "DOCKER_TLS_VERIFY",
    "DOCKER_API_VERSION",
    "CONTAINER_HOST",
    "CONTAINER_CONNECTION",
    "CONTAINERS_*",
    "KUBECONFIG",
    "SSH_AUTH_SOCK",
];

/// The environment for a program that enters a sandbox. `root` is the canonical repository, if it is here too.
pub(crate) fn environment(context: &Context, root: Option<&Path>) -> Env {
    let names = [Env::BASIC, VARIABLES].concat();
    let env = context.env.only(&names).without_credentials();
    root.map_or_else(|| env.clone(), |root| env.path_outside(root))
}

/// Has `sandbox`, which ends in `aq review --engine host`, do `job`, and records the result for `aq log`.
pub(crate) async fn review(
    context: &Context,
    settings: &Settings,
    sandbox: Process,
    job: ReviewJob,
    choice: &Choice,
    progress: Progress<'_>,
    stop: impl Future<Output = ()>,
) -> Result<Report> {
    let model: &dyn Model = match choice {
        Choice::Engine(engine) => &**engine,
        // The built-in checks still run.
        Choice::Unavailable(reason) => &|_: &Request| Err(ModelError::Unavailable(reason.clone())),
        Choice::Offline | Choice::Host => {
            bail!(
                "a review across a sandbox needs an engine with a model; for the checks alone, run aq inside it"
            )
        }
    };
    let max_passes = job.max_passes.unwrap_or(settings.max_review_passes);
    let max_prompt_bytes = job
        .max_prompt_bytes
        .unwrap_or(Options::default().max_prompt_bytes);
    let host = Host::new(
        model,
        Limits::for_review(max_passes, max_prompt_bytes, job.verify),
        progress,
    );
    let job = ReviewJob {
        no_context: job.no_context || !settings.context,
        max_passes: Some(max_passes),
        max_prompt_bytes: Some(max_prompt_bytes),
        ..job
    };
    let event = Event {
        name: EVENT.into(),
        data: serde_json::to_value(job)?,
    };

    let mut report = host.report(host.serve(sandbox, event, stop).await);
    match choice {
        Choice::Engine(engine) => engine.sign(&mut report),
        _ => report.usage = Usage::default(),
    }
    reviewing::history_entry(&context.cwd, &report).record(context);
    Ok(report)
}
