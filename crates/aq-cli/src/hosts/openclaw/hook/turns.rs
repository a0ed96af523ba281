//! Feeds a session's turns to the loop: here, or through the helper if the session is sandboxed.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use aq_core::machine::Outcome;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;

use super::event::{End, Event, ToolCall};
use super::model::{Agent, HostModel, Remarks};
use super::{Hook, chat, confined};
use crate::engines::{self, Choice, EngineOverrides};
use crate::looping::{self, At, Ended, Fixer, Host, Turns, When};
use crate::settings::Settings;

const HOST: Host = Host {
    name: "openclaw",
    snapshots_plain_folders: true,
    is_own_note,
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

/// How a turn ended. Both are `None` if there is nothing to say.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Report {
    pub outcome: Option<Outcome>,
    pub summary: Option<String>,
}

/// Who reviews and who fixes.
pub(super) struct Cast {
    /// `None` if the host is not the engine.
    model: Option<HostModel>,
    settings: Settings,
    /// `None` if the reviewer's model has to write the fix.
    subagent: Option<Agent>,
}

/// Notes how the files are, and returns what the agent has yet to learn of its last turn.
pub(super) async fn start(hook: &Hook, request: &str) -> Result<Option<String>> {
    match &hook.session.sandbox {
        _ if !is_looping(hook) => Ok(None),
        Some(sandbox) => {
            confined::tell(
                hook,
                sandbox,
                &Event::Prompt {
                    request: request.to_owned(),
                },
            )
            .await
        }
        None => turns(hook)?.start(at(hook), request).await,
    }
}

pub(super) fn tool(hook: &Hook, call: &ToolCall, when: When) -> Result<()> {
    let at = At {
        folder: None,
        ..at(hook)
    };
    match hook.session.sandbox {
        _ if call.is_fixer => Ok(()),
        // Its paths are not the host's, but it may share a workspace with a parent that has no sandbox.
        Some(_) => turns(hook)?.tool(at, "exec", &Value::Null, when),
        None => turns(hook)?.tool(at, &call.tool, &call.input, when),
    }
}

/// Notes that a subagent of the hook's session began or ended.
pub(super) async fn subagent(hook: &Hook, event: &Event) -> Result<()> {
    let (turns, parent) = (turns(hook)?, &hook.session.key);
    match event {
        Event::Spawned { child } => turns.spawned(parent, child)?,
        Event::Returned { child } => turns.returned(parent, child)?,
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
    let (remarks, mut remarked) = mpsc::unbounded_channel();
    // A fault in the cast matters only once there is something to review.
    let cast = (!hook.is_confined).then(|| Cast::new(hook, end, remarks));
    let engine = |root: &Path| match &cast {
        None => engines::lent(
            &hook.context,
            &hook.settings,
            EngineOverrides::default(),
            hook.guest.clone(),
        ),
        Some(Ok(cast)) => cast.engine(hook, Some(root)),
        Some(Err(error)) => Ok(Choice::Unavailable(crate::terminal::describe(error))),
    };
    let subagent = cast
        .iter()
        .flatten()
        .find_map(|cast| cast.subagent.as_ref());
    let turns = turns(hook)?;
    let ended = turns.end(
        at(hook),
        looping::End {
            reply: &end.reply,
            engine: &engine,
            trusts_checks: hook.is_confined,
            fixer: subagent.map_or(Fixer::Model, |agent| Fixer::Lent(agent)),
            time: hook.time,
            tells_next_turn: true,
            progress,
            interrupted: Box::pin(hook.stopped()),
        },
    );
    let (mut ended, mut seen) = (std::pin::pin!(ended), BTreeSet::new());
    loop {
        tokio::select! {
            biased;
            Some(remark) = remarked.recv() => if seen.insert(remark.clone()) { turns.remark(remark) },
            ended = &mut ended => return Ok(match ended {
                Ended::Over(verdict) => Report { outcome: Some(verdict.outcome), summary: Some(verdict.summary) },
                Ended::Quiet | Ended::HandBack { .. } => Report::default(),
            }),
        }
    }
}

impl Cast {
    pub(super) fn new(hook: &Hook, end: &End, remarks: Remarks) -> Result<Self> {
        let reviewer = Agent::reviewer(hook, &end.agents, remarks)?;
        // A prompt from a sandbox must never reach an agent that has tools.
        let fixer = hook
            .session
            .sandbox
            .is_none()
            .then(|| reviewer.fixer(hook, &end.agents))
            .transpose()?;
        let subagent = fixer.filter(|fixer| end.fixers.contains(&fixer.id));
        if subagent.is_none() {
            reviewer.remark(
                "no subagent can edit these files, so the reviewer's model writes any fix"
                    .to_owned(),
            );
        }
        let model = HostModel::new(hook, &reviewer, None);
        let settings = model.as_ref().map_or_else(
            || hook.settings.clone(),
            |model| model.settings(hook, subagent.as_ref()),
        );
        // Another engine's names for its models mean nothing to the host's subagents.
        Ok(Self {
            subagent: subagent.filter(|_| model.is_some()),
            model,
            settings,
        })
    }

    pub(super) fn engine(&self, hook: &Hook, root: Option<&Path>) -> Result<Choice> {
        let overrides = EngineOverrides {
            root,
            ..EngineOverrides::default()
        };
        match &self.model {
            Some(model) => engines::lent(&hook.context, &self.settings, overrides, model.clone()),
            None => engines::choose(&hook.context, &self.settings, overrides),
        }
    }
}

/// A subagent's edits are its parent's to answer for.
fn is_looping(hook: &Hook) -> bool {
    looping::is_on(&hook.context, &hook.settings) && !hook.session.is_subagent()
}

fn turns(hook: &Hook) -> Result<Turns<'_>> {
    Turns::new(&hook.context, &hook.settings, &HOST)
}

fn at(hook: &Hook) -> At<'_> {
    let folder = hook.session.folder.is_some().then_some(&*hook.context.cwd);
    At {
        session: &hook.session.key,
        turn: hook.session.run.as_deref(),
        folder,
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
