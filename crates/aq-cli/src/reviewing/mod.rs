//! A review, from settings to report, for the command and the agent tool alike. Nothing here prints or asks.

pub(crate) mod dismissals;
mod evidence;
mod job;
mod prepared;
pub(crate) mod trust;

use std::path::Path;

use anyhow::Result;
use autoreview_exchange::{Cache, Options, Report, Repository};

pub(crate) use evidence::read_file;
pub(crate) use job::{Checks, Mode, ReviewJob, Source, target};
pub(crate) use prepared::Prepared;

use crate::history::Run;
use crate::settings::{Guard, Settings};
use crate::{Context, masking, render, terminal};

/// Is told what a review is doing, in a few words.
pub(crate) type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// What holds for every review of `repository`: the pass limit, the dismissals and the secrets to mask.
pub(crate) fn options(
    context: &Context,
    settings: &Settings,
    repository: Option<&Repository>,
) -> Result<Options> {
    let mut masker = match repository {
        Some(repository) => repository.secrets().clone(),
        None => context.masker(),
    };
    masker.absorb(&context.env.masker());
    if let Some(key) = context
        .env
        .get(&settings.anthropic_api_key_env)
        .filter(|key| key.len() >= 12)
    {
        masker.add(key, "environment");
    }

    masking::remember(&masker);
    let defaults = Options::default();
    Ok(Options {
        max_prompt_bytes: settings
            .max_prompt_bytes
            .unwrap_or(defaults.max_prompt_bytes),
        context: settings.context,
        max_passes: settings.max_review_passes,
        dismissed: dismissals::load(context, repository)?,
        masker,
        ..defaults
    })
}

/// The cache of the engine that `key` tells from every other.
pub(crate) fn cache(context: &Context, key: &str) -> Option<Cache> {
    Some(Cache::new(context.state().ok()?.sub("answers"), key))
}

/// The report of a review that could not be made.
pub(crate) fn failure(error: &anyhow::Error) -> Report {
    Report::error(terminal::describe(error))
}

/// A review as `aq log` shows it.
pub(crate) fn history_entry(subject: &Path, report: &Report) -> Run {
    Run {
        usage: report.usage,
        text: render::review::plain(report),
        detail: serde_json::to_value(report).unwrap_or_default(),
        ..Run::new(
            Guard::Review,
            subject,
            report.review_status.to_string(),
            render::review::tally(report),
        )
    }
}
