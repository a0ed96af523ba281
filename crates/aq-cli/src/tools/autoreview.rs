//! The `autoreview` tool: `aq review`, with the inputs that agents know from the original.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use aq_core::finding::Priority;
use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request};
use aq_core::os::Process;
use autoreview_exchange::Report;
use optimizer_gate::Host;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Caller, Reply};
use crate::engines::{self, Choice, EngineOverrides, Name, Session};
use crate::reviewing::{self, Mode, ReviewJob, Source};
use crate::{Exit, exchange};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Input {
    /// auto (the default) takes the branch's commits and the uncommitted work; local only the latter; branch only
    /// the former; commit one commit.
    #[schemars(with = "Option<String>", extend("enum" = ["auto", "local", "uncommitted", "branch", "commit"]))]
    mode: Option<Mode>,
    /// The ref to compare with.
    base: Option<String>,
    /// The commit to review.
    commit: Option<String>,
    /// The reviewer's model, in place of the configured one.
    model: Option<String>,
    /// The reviewer's reasoning effort, such as low or high.
    thinking: Option<String>,
    /// The least urgent priority that still blocks.
    #[schemars(with = "Option<String>", extend("enum" = ["P0", "P1", "P2", "P3"]))]
    max_priority: Option<Priority>,
    /// The most model calls that the change may be split over. It cannot raise the user's own limit.
    passes: Option<NonZeroUsize>,
    /// How long one model call may take.
    timeout_seconds: Option<NonZeroU64>,
    /// Further instructions for the reviewer.
    prompt: Option<String>,
    /// Files of the repository with further instructions.
    prompt_files: Option<Vec<PathBuf>>,
    /// Files of the repository that are evidence, such as logs or test results.
    datasets: Option<Vec<PathBuf>>,
    /// Source files that help to understand the change. They may be split over passes.
    source_context: Option<Vec<PathBuf>>,
    /// Source files that every pass sees whole.
    source_context_files: Option<Vec<PathBuf>>,
}

pub(super) async fn run(input: Input, caller: &Caller<'_>) -> Reply {
    let report = review(input, caller)
        .await
        .unwrap_or_else(|error| reviewing::failure(&error));
    let exit = report.review_status.exit_code();
    Reply {
        json: json!({ "status": report.review_status, "exitCode": exit, "report": report }),
        is_error: Exit(exit) == Exit::NOT_CHECKED,
    }
}

async fn review(input: Input, caller: &Caller<'_>) -> Result<Report> {
    let Caller {
        context,
        settings,
        progress,
        ..
    } = *caller;
    let job = input.job(settings.max_review_passes)?;
    let Some(command) = &caller.sandbox else {
        let prepared = job.prepare(context, settings).await?;
        let choice = input.choose_engine(caller, prepared.root())?;
        return Ok(prepared.review(context, &choice, progress).await);
    };

    // The sandbox can write to the workspace, so no program may come from there.
    let workspace = context.cwd.canonicalize().ok();
    let env = exchange::environment(context, workspace.as_deref());
    let (program, args) = command
        .split_first()
        .context("aq cannot be run inside this session's sandbox")?;
    let sandbox = Process::new(program, env, exchange::DEADLINE)
        .args(args)
        .args(["review", "--engine", "host"]);
    let choice = input.choose_engine(caller, workspace.as_deref())?;
    let never = std::future::pending();
    exchange::review(context, settings, sandbox, job, &choice, progress, never).await
}

impl Input {
    /// The review that the agent asks for, within the user's limit of `max_passes`.
    fn job(&self, max_passes: usize) -> Result<ReviewJob> {
        let mode = self.mode.unwrap_or_default();
        let target = reviewing::target(mode, self.base.clone(), self.commit.clone())?;
        Ok(ReviewJob {
            source: Source::Git(target),
            max_priority: self.max_priority,
            thinking: self.thinking.clone(),
            prompts: Vec::from_iter(self.prompt.clone()),
            prompt_files: self.prompt_files.clone().unwrap_or_default(),
            datasets: self.datasets.clone().unwrap_or_default(),
            source_context: self.source_context.clone().unwrap_or_default(),
            source_context_files: self.source_context_files.clone().unwrap_or_default(),
            max_passes: self.passes.map(|passes| passes.get().min(max_passes)),
            ..ReviewJob::default()
        })
    }

    fn choose_engine(&self, caller: &Caller<'_>, root: Option<&Path>) -> Result<Choice> {
        let Caller {
            context, settings, ..
        } = *caller;
        let timeout = self
            .timeout_seconds
            .map(|seconds| Duration::from_secs(seconds.get()));
        let overrides = EngineOverrides {
            engine: None,
            model: self.model.as_deref(),
            thinking: self.thinking.as_deref(),
            timeout: timeout.map(|timeout| timeout.min(exchange::DEADLINE)),
            session: caller.host.map(own_engine).map(Session::of),
            root,
        };
        match &caller.model {
            Some(model) => engines::lent(context, settings, overrides, Lent(model.clone())),
            None => engines::choose(context, settings, overrides),
        }
    }
}

fn own_engine(host: Host) -> Name {
    match host {
        Host::OpenClaw => Name::Openclaw,
        Host::ClaudeCode => Name::Claude,
        Host::Codex => Name::Codex,
    }
}

/// The model that the host lends to its tools.
struct Lent(Arc<dyn Model>);

impl Model for Lent {
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        self.0.complete(request)
    }
}
