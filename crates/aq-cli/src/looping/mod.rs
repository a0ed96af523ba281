//! The fix loop, for the terminal and for every host.

mod fix;
mod turns;
mod undo;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use aq_core::drive::Failure;
use aq_core::machine::{Config, Machine};
use aq_core::model::{Answer, BoxFuture};
use aq_core::os::Process;
use aq_core::summary;
use aq_core::text::one_line;
use autoreview_exchange::engine::NESTED;
use autoreview_exchange::fix::{Checks, EditRequest, Editor};
use autoreview_exchange::{Options, Report};

pub(crate) use fix::fix;
pub(crate) use turns::{HostReview, HostTurns, is_on};
pub(crate) use undo::undo;

use crate::engines::{self, Engine, Role};
use crate::history::Run;
use crate::settings::{Guard, Settings};
use crate::{Context, reviewing};

/// A fixer's own deadline lies this far past the loop's, so that it is the loop that names the cause.
const GRACE: Duration = Duration::from_secs(5);

fn config(settings: &Settings) -> Config {
    Config {
        max_iterations: settings.max_iterations,
        loop_timeout: Duration::from_secs(settings.loop_timeout_seconds),
        step_timeout: Duration::from_secs(settings.subagent_run_timeout_seconds),
        allowed_models: settings.allowed_models.clone().unwrap_or_default(),
        ..Config::default()
    }
}

/// An agent that a check starts must not start a loop of its own, which would wait for this one.
fn run_checks(context: &Context) -> Checks {
    Checks::Run(context.env.clone().with(NESTED, "1"))
}

fn with_engine(options: Options, context: &Context, engine: &Engine, is_cached: bool) -> Options {
    let cache = reviewing::cache(context, &engine.cache_key).filter(|_| is_cached);
    Options {
        model: engine.model(Role::Reviewer).map(str::to_owned),
        cache,
        ..options
    }
}

/// The user's `fixCommand`, if there is one.
fn fix_command(context: &Context, settings: &Settings, root: &Path) -> Result<Option<Process>> {
    let timeout = config(settings).step_timeout + GRACE;
    let is_set = !settings.fix_command.is_empty();
    is_set
        .then(|| engines::program(context, &settings.fix_command, Some(root), timeout))
        .transpose()
}

/// The engine's agent CLI, as a fixer.
struct AgentEditor<'a> {
    engine: &'a Engine,
    timeout: Duration,
}

impl Editor for AgentEditor<'_> {
    fn edit<'a>(&'a self, job: EditRequest<'a>) -> BoxFuture<'a, Result<Answer, Failure>> {
        Box::pin(async move {
            Ok(self
                .engine
                .edit(job.folder, job.prompt, job.model, self.timeout + GRACE)
                .await?)
        })
    }
}

/// A loop as `aq log` shows it.
fn history_entry(root: &Path, machine: &Machine, report: &Report) -> Run {
    let outcome = machine
        .ending()
        .map_or("handed-back", |ending| ending.outcome.as_str());
    let why = machine
        .ending()
        .map(|ending| format!("why: {}\n", ending.reason))
        .unwrap_or_default();
    let notes: String = report
        .notes
        .iter()
        .map(|note| format!("note: {note}\n"))
        .collect();
    let unread = report
        .files
        .iter()
        .filter_map(|file| Some((one_line(&file.path), file.reason?)));
    let unread: String = unread
        .map(|(path, reason)| format!("not read: {path} ({reason})\n"))
        .collect();
    let minor: String = report
        .priority_filtered_findings
        .iter()
        .map(|finding| summary::in_full("not blocking", finding))
        .collect();
    Run {
        usage: report.usage,
        text: format!(
            "{why}{notes}{unread}{}{minor}",
            summary::transcript(machine)
        ),
        detail: serde_json::to_value(report).unwrap_or_default(),
        ..Run::new(Guard::Loop, root, outcome, summary::headline(machine))
    }
}
