//! Feeds a session's turns to the loop: here, or through the helper if the session is sandboxed.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use aq_core::machine::Outcome;
use aq_core::turn::ToolUse;
use autoreview_exchange::fix::Fixer;
use autoreview_exchange::turns::{
    self, CommandEnd, EndOfTurn, HandBackRoute, HostProfile, Prompt, ToolResult, TurnEnd, TurnId,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;

use super::event::{End, Event, ToolCall};
use super::roles::Roles;
use super::{Hook, chat, confined};
use crate::engines::{self, Choice, EngineOverrides};
use crate::looping::{self, HostReview, HostTurns};

const HOST: HostProfile = HostProfile {
    name: "openclaw",
    snapshots_plain_folders: true,
    is_own_note,
    holds_replies: true,
};

/// The files at the top of a workspace in which the agent keeps what it knows of itself and its user.
const NOTES: [&str; 9] = [
    "MEMORY.md",
    "memory.md",
    "DREAMS.md",
    "HEARTBEAT.md",
    "USER.md",
    "IDENTITY.md",
    "SOUL.md",
    "TOOLS.md",
    "BOOTSTRAP.md",
];

/// How a turn ended. All is `None` if there is nothing to say.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Report {
    pub outcome: Option<Outcome>,
    pub summary: Option<String>,
    /// The prompt with which the agent is sent back to answer for a claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<String>,
}

/// Notes how the files are, and returns what the agent has yet to learn of its last turn.
pub(super) async fn start(
    hook: &Hook,
    request: &str,
    is_automatic: bool,
) -> Result<Option<String>> {
    let Some(host) = turns(hook)?.filter(|_| is_looping(hook)) else {
        return Ok(None);
    };
    if let Some(sandbox) = &hook.session.sandbox {
        let event = Event::Prompt {
            request: request.to_owned(),
            is_automatic,
        };
        return confined::tell(hook, sandbox, &event).await;
    }
    let prompt = match is_automatic {
        true if turns::is_hand_back(request) => Prompt::HandBack,
        true => Prompt::Automatic(request),
        false => Prompt::User(request),
    };
    let started = host.turns.start(turn_id(hook), prompt).await?;
    Ok(started.for_agent)
}

pub(super) fn before_tool(hook: &Hook, call: &ToolCall) -> Result<()> {
    if let Some(host) = turns(hook)?.filter(|_| !call.is_fixer) {
        host.turns
            .before_tool(tool_turn_id(hook), tool_call(hook, call))?;
    }
    Ok(())
}

pub(super) async fn after_tool(hook: &Hook, call: &ToolCall) -> Result<()> {
    let Some(host) = turns(hook)?.filter(|_| !call.is_fixer) else {
        return Ok(());
    };
    host.turns
        .after_tool(tool_turn_id(hook), tool_call(hook, call), tool_result(call))?;
    let has_ended = matches!(
        call.outcome.status.as_deref(),
        Some("completed" | "failed" | "killed")
    );
    if let Some(ended) = call.outcome.task.as_deref().filter(|_| has_ended) {
        host.turns
            .keep_tasks(&hook.session.key, |task| task != ended)?;
    }
    // The helper inside holds the reply against the commands, so it must hear of them.
    let only_reads =
        ToolUse::of(&call.tool, &call.input, &hook.settings.mutating_tools) == ToolUse::Reads;
    if let Some(sandbox) = hook
        .session
        .sandbox
        .as_ref()
        .filter(|_| is_looping(hook) && !only_reads)
    {
        confined::tell(hook, sandbox, &Event::AfterTool(call.clone())).await?;
    }
    Ok(())
}

/// Notes that a subagent of the hook's session began or ended.
pub(super) async fn subagent(hook: &Hook, event: &Event) -> Result<()> {
    let (Some(host), parent) = (turns(hook)?, &hook.session.key) else {
        return Ok(());
    };
    match event {
        Event::Spawned { child } => host.turns.subagent_started(parent, child)?,
        Event::Returned { child } => host.turns.subagent_ended(parent, child)?,
        _ => {}
    }
    if let Some(sandbox) = hook.session.sandbox.as_ref().filter(|_| is_looping(hook)) {
        confined::tell(hook, sandbox, event).await?;
    }
    Ok(())
}

/// Runs the loop over what the turn changed.
pub(super) async fn end(hook: &Hook, end: &End) -> Result<Report> {
    if !is_looping(hook) {
        return Ok(Report::default());
    }
    // The aq outside a sandbox does the wording for the chat.
    let for_chat = |text: &str| {
        if hook.is_confined {
            text.to_owned()
        } else {
            chat::literal(text)
        }
    };
    let guest = &hook.guest;
    let prefix = if hook.is_confined { "" } else { "aq: " };
    let progress = |line: &str| guest.progress(&for_chat(&format!("{prefix}{line}")));
    let report = match &hook.session.sandbox {
        Some(sandbox) => confined::end(hook, sandbox, end, &progress).await,
        None => end_here(hook, end, &progress).await?,
    };
    Ok(Report {
        summary: report.summary.as_deref().map(for_chat),
        ..report
    })
}

async fn end_here(hook: &Hook, end: &End, progress: &(dyn Fn(&str) + Sync)) -> Result<Report> {
    let Some(host) = turns(hook)? else {
        return Ok(Report::default());
    };
    let (remarks, mut remarked) = mpsc::unbounded_channel();
    // A fault in the roles matters only once there is something to review.
    let roles = (!hook.is_confined).then(|| Roles::new(hook, end, remarks));
    let engine = |root: &Path| match &roles {
        None => engines::lent(
            &hook.context,
            &hook.settings,
            EngineOverrides::default(),
            hook.guest.clone(),
        ),
        Some(Ok(roles)) => roles.engine(hook, Some(root)),
        Some(Err(error)) => Ok(Choice::Unavailable(crate::terminal::describe(error))),
    };
    let subagent = roles
        .iter()
        .flatten()
        .find_map(|roles| roles.subagent.as_ref());
    let review = HostReview {
        engine: &engine,
        trusts_checks: hook.is_confined,
        fixer: subagent.map_or(Fixer::Model, |agent| Fixer::InPlace(agent)),
        progress,
        remarks: &mut || {
            let remarks: BTreeSet<String> =
                std::iter::from_fn(|| remarked.try_recv().ok()).collect();
            remarks.into_iter().collect()
        },
    };
    let mut ending = EndOfTurn::new(&end.reply);
    ending.route = if end.can_follow_up {
        HandBackRoute::FollowUp
    } else {
        HandBackRoute::None
    };
    ending.time = hook.time;
    ending.interrupted = Box::pin(hook.stopped());
    Ok(match host.end(turn_id(hook), ending, review).await {
        TurnEnd::Quiet => Report::default(),
        TurnEnd::HandBack { message, line } => Report {
            outcome: None,
            summary: Some(line),
            follow_up: Some(message),
        },
        TurnEnd::Over(summary) => Report {
            outcome: Some(summary.outcome),
            summary: Some(summary.summary),
            follow_up: None,
        },
    })
}

/// A sandboxed session's paths are not the host's, so each of its calls counts as a shell's.
fn tool_call<'a>(hook: &Hook, call: &'a ToolCall) -> turns::ToolCall<'a> {
    match hook.session.sandbox.is_some() || hook.is_confined {
        true => turns::ToolCall {
            name: "exec",
            input: &Value::Null,
        },
        false => turns::ToolCall {
            name: &call.tool,
            input: &call.input,
        },
    }
}

fn tool_result(call: &ToolCall) -> ToolResult<'_> {
    let outcome = &call.outcome;
    let command = call.input["command"]
        .as_str()
        .filter(|_| call.tool == "exec");
    match (command, outcome.task.as_deref()) {
        (Some(_), Some(task)) if outcome.status.as_deref() == Some("running") => {
            ToolResult::Background(task)
        }
        (Some(command), _) => {
            let end = match outcome.exit_code {
                Some(code) => CommandEnd::Exit(code),
                None if outcome.has_failed => CommandEnd::Unfinished,
                None => CommandEnd::Unreported,
            };
            ToolResult::Command {
                command,
                end,
                output: &outcome.output,
            }
        }
        (None, _) if outcome.has_failed => ToolResult::Failed,
        (None, _) => ToolResult::Done,
    }
}

/// A subagent's edits are its parent's to answer for.
fn is_looping(hook: &Hook) -> bool {
    looping::is_on(&hook.context, &hook.settings) && !hook.session.is_subagent()
}

fn turns(hook: &Hook) -> Result<Option<HostTurns<'_>>> {
    HostTurns::open(&hook.context, &hook.settings, HOST)
}

fn turn_id(hook: &Hook) -> TurnId<'_> {
    let folder = hook.session.folder.is_some().then_some(&*hook.context.cwd);
    TurnId {
        session: &hook.session.key,
        turn: hook.session.run.as_deref(),
        folder,
    }
}

/// The tool hooks are not told where the agent works, so the folder is that of the turn's start.
fn tool_turn_id(hook: &Hook) -> TurnId<'_> {
    TurnId {
        folder: None,
        ..turn_id(hook)
    }
}

fn is_own_note(path: &Path) -> bool {
    let is_prose_or_state = path
        .extension()
        .is_some_and(|end| ["md", "json", "jsonl"].iter().any(|own| end == *own));
    NOTES.iter().any(|note| path == Path::new(note))
        || path.starts_with("memory") && is_prose_or_state
        || path.starts_with(".openclaw")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agents_memory_is_its_own_and_code_beside_it_is_not() {
        for path in [
            "MEMORY.md",
            "memory/daily/2026-01-02.md",
            "memory/heartbeat-state.json",
            ".openclaw/x",
        ] {
            assert!(is_own_note(Path::new(path)), "{path}");
        }
        for path in [
            "memory/alloc.c",
            "src/memory/a.json",
            "docs/USER.md",
            "memory.rs",
        ] {
            assert!(!is_own_note(Path::new(path)), "{path}");
        }
    }
}
