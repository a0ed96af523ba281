//! Runs aq's own tools for the agent.

use std::collections::BTreeSet;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use aq_core::model::Model;

use autoreview_exchange::wire::{Guest, Kind};
use optimizer_gate::{Answer, Approver, Host, Question};

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::event::{OwnCall, ToolCall};
use super::model::{Agent, HostModel};
use super::{Hook, compaction};

use crate::tools::{self, Caller, Reply};

/// OpenClaw cuts a tool's result to this many characters, for a context window of at least so many tokens.
const RESULT_LIMITS: [(usize, usize); 3] = [(200_000, 64_000), (100_000, 32_000), (0, 16_000)];

/// The plugin's record of what a person allowed for this very call.
struct RecordedApproval<'a>(&'a Guest);

/// An answer that was given elsewhere.
struct Given(Answer);

impl Approver for RecordedApproval<'_> {
    async fn approve(&self, question: &Question) -> Answer {
        match self
            .0
            .ask::<Value>(Kind::Approval, &json!({"digest": question.digest}))
            .await
        {
            Ok(reply) if reply["approved"] == true => Answer::AllowOnce,
            _ => Answer::Unavailable,
        }
    }
}

impl Approver for Given {
    async fn approve(&self, _: &Question) -> Answer {
        self.0
    }
}

/// Puts a call that a person did not allow in `aq log`. It changes nothing else.
pub(super) async fn record_refusal(hook: &Hook, call: ToolCall, is_denied: bool) {
    let answer = Given(if is_denied {
        Answer::Deny
    } else {
        Answer::Unavailable
    });
    tools::call(&call.tool, call.input, &caller(hook), &answer).await;
}

/// Runs one of aq's own tools.
pub(super) async fn run(hook: &Hook, call: OwnCall) -> Reply {
    let window = call.context_tokens.unwrap_or(0);
    let limit = RESULT_LIMITS
        .iter()
        .find(|(tokens, _)| window >= *tokens)
        .map_or(0, |(_, chars)| *chars);
    let mut caller = Caller {
        // In Code Mode a result goes to the agent's program, and not into its context.
        max_reply_bytes: if call.is_code_mode {
            tools::MAX_REPLY_BYTES
        } else {
            limit
        },
        ..caller(hook)
    };
    match &*call.tool {
        "autoreview" => {
            let reviewed = tokio::select! {
                reviewed = review(hook, call, caller) => reviewed,
                () = hook.stopped() => Err(anyhow!("the review was stopped")),
            };
            return reviewed.unwrap_or_else(|error| Reply::failure("unavailable", &error));
        }
        "compact_audit" | "compact_recall" => caller.session = compaction::source(hook, None).ok(),
        _ => {}
    }
    tools::call(
        &call.tool,
        call.input,
        &caller,
        &RecordedApproval(&hook.guest),
    )
    .await
}

async fn review(hook: &Hook, call: OwnCall, caller: Caller<'_>) -> Result<Reply> {
    let sandbox = match &hook.session.sandbox {
        Some(sandbox) => Some(sandbox.helper(&hook.context).await?.command),
        None => None,
    };
    let (remarks, mut remarked) = mpsc::unbounded_channel();
    let reviewer = Agent::reviewer(hook, &call.agents, remarks)?;
    let model = HostModel::new(hook, &reviewer, call.input["model"].as_str());
    let settings = model.as_ref().map(|model| model.settings(hook, None));
    let caller = Caller {
        settings: settings.as_ref().unwrap_or(&hook.settings),
        model: model.map(|model| Arc::new(model) as Arc<dyn Model>),
        sandbox,
        ..caller
    };
    let mut reply = tools::call(&call.tool, call.input, &caller, &Given(Answer::Unavailable)).await;
    if reply.json.get("report").is_some() {
        let remarks = std::iter::from_fn(|| remarked.try_recv().ok());
        reply.json["notes"] = json!(remarks.collect::<BTreeSet<_>>());
    }
    Ok(reply)
}

pub(super) fn caller(hook: &Hook) -> Caller<'_> {
    Caller {
        context: &hook.context,
        settings: &hook.settings,
        host: Some(Host::OpenClaw),
        model: None,
        sandbox: hook.session.sandbox.as_ref().map(|_| Vec::new()),
        session: None,
        progress: &|_| {},
        max_reply_bytes: tools::MAX_REPLY_BYTES,
    }
}
