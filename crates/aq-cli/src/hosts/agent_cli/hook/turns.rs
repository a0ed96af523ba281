//! Passes a turn's events to the loop, and its result back.

use std::path::Path;

use anyhow::{Result, anyhow};
use autoreview_exchange::fix::Fixer;
use autoreview_exchange::turns::{
    EndOfTurn, HandBackRoute, HostProfile, Prompt, ToolCall, TurnEnd, TurnError, TurnId, Turns,
};
use tokio::time::Instant;

use super::answer::Answer;
use super::event::{Sender, Stop, Tool};
use super::tool_result::Response;
use super::{Hook, StopEntry, hook_entries};
use crate::engines::{self, EngineOverrides};
use crate::looping::{HostReview, HostTurns};
use crate::terminal;

/// Where the agents keep their memory and their plans.
const NOTE_FOLDERS: [&str; 5] = [
    ".claude/projects",
    ".claude/plans",
    ".claude/agent-memory",
    ".claude/agent-memory-local",
    ".codex/memories",
];

// A fault before the end of a turn gets no answer: it must not hold up the agent, and the end reports what it cost.
impl Hook<'_> {
    pub(super) async fn start_turn(&self, prompt: Prompt<'_>) -> Answer {
        let Ok(Some(host)) = self.turns() else {
            return Answer::Nothing;
        };
        let started = host.turns.start(self.turn_id(), prompt).await;
        let started = started
            .inspect_err(|error| tracing::debug!(%error, "the turn has no start"))
            .unwrap_or_default();
        Answer::context(
            started.for_user.join("\n"),
            started.for_agent.unwrap_or_default(),
        )
    }

    /// Follows Claude Code into a work tree of its own, and out again.
    pub(super) async fn follow(&self, tool: &Tool) {
        let moves = matches!(&*tool.name, "EnterWorktree" | "ExitWorktree")
            && self.event.subagent.is_none();
        if moves && let Ok(Some(host)) = self.turns() {
            let _ = host.turns.moved(self.turn_id()).await;
        }
    }

    /// Notes a tool call: before it runs, or with its `response`.
    pub(super) fn note_tool(&self, tool: &Tool, response: Option<&Response>) {
        // Codex reports these through two entries, so each call would begin twice and end once.
        if hook_entries::needs_consent(&tool.name) {
            return;
        }
        let call = ToolCall {
            name: &tool.name,
            input: &tool.input,
        };
        self.note(|turns| match response {
            None => turns.before_tool(self.turn_id(), call),
            Some(response) => turns.after_tool(self.turn_id(), call, response.result(tool)),
        });
    }

    /// Tells the loop of an event that gets no answer.
    pub(super) fn note(&self, tell: impl FnOnce(&Turns) -> Result<(), TurnError>) -> Answer {
        if let Ok(Some(host)) = self.turns()
            && let Err(error) = tell(&host.turns)
        {
            tracing::debug!(%error, "an event was not noted");
        }
        Answer::Nothing
    }

    pub(super) async fn end_turn(&self, stop: &Stop, deadline: Instant) -> Result<Answer> {
        let Some(route) = self.hand_back_route() else {
            return Ok(Answer::Nothing);
        };
        let Some(host) = self.turns()? else {
            return Ok(Answer::Nothing);
        };
        if let Some(running) = &stop.running_tasks {
            self.note(|turns| {
                turns.keep_tasks(&self.event.session, |task| {
                    running.iter().any(|id| id == task)
                })
            });
        }
        let engine = |root: &Path| match &self.settings_error {
            // The defaults could send the change to a model that the user has ruled out.
            Some(error) => Err(anyhow!("{error:#}")),
            None => {
                let overrides = EngineOverrides {
                    session: Some(engines::Session {
                        engine: self.agent.engine(),
                        transcript: self.event.transcript.as_deref(),
                        model: self.event.model.as_deref(),
                    }),
                    root: Some(root),
                    ..EngineOverrides::default()
                };
                engines::choose(&self.context, &self.settings, overrides)
            }
        };
        let mut end = EndOfTurn::new(&stop.reply);
        end.route = route;
        end.follows_hand_back = stop.follows_hand_back;
        end.time = deadline.saturating_duration_since(Instant::now());
        end.interrupted = Box::pin(terminal::interrupted());
        let review = HostReview {
            engine: &engine,
            trusts_checks: false,
            fixer: Fixer::HandBack,
            progress: &|_| {},
            remarks: &mut Vec::new,
        };
        Ok(match host.end(self.turn_id(), end, review).await {
            TurnEnd::Quiet => Answer::Nothing,
            TurnEnd::HandBack { message, line } if route == HandBackRoute::Background => {
                Answer::Wake { line, message }
            }
            TurnEnd::HandBack { message, line } if self.event.sender == Sender::Copilot => {
                Answer::Block { line, message }
            }
            TurnEnd::HandBack { message, line } => Answer::HandBack {
                line,
                findings: message,
            },
            TurnEnd::Over(summary) => Answer::Tell(summary.line),
        })
    }

    /// How this process may answer the end of a turn. `None` if that is the other `Stop` entry's job.
    ///
    /// The host runs both entries, and they agree on which of them reviews. A program that drives Claude Code
    /// gives a hook in the background 30 s once its input ends, and takes no wake, so there the turn is held.
    fn hand_back_route(&self) -> Option<HandBackRoute> {
        let env = &self.context.env;
        let is_driven = env.get("CLAUDE_CODE_SESSION_ATTENDED") == Some("0")
            || env
                .get("CLAUDE_CODE_ENTRYPOINT")
                .is_some_and(|entry| entry.starts_with("sdk"));
        let suits_background =
            self.settings.background && !is_driven && self.event.sender == Sender::Own;
        match (self.stop_entry, suits_background) {
            (StopEntry::Background, true) => Some(HandBackRoute::Background),
            (StopEntry::Background, false) | (StopEntry::Foreground, true) => None,
            _ if self.event.sender == Sender::Copilot => Some(HandBackRoute::FollowUp),
            _ if self.event.sender == Sender::Cursor => Some(HandBackRoute::None),
            _ => Some(HandBackRoute::Held),
        }
    }

    fn turns(&self) -> Result<Option<HostTurns<'_>>> {
        let host = HostProfile {
            is_own_note,
            ..HostProfile::named(self.agent.host().slug())
        };
        HostTurns::open(&self.context, &self.settings, host)
    }

    fn turn_id(&self) -> TurnId<'_> {
        TurnId {
            session: &self.event.session,
            turn: self.event.turn.as_deref(),
            folder: Some(&self.context.cwd),
        }
    }
}

fn is_own_note(path: &Path) -> bool {
    path.ancestors()
        .any(|folder| NOTE_FOLDERS.iter().any(|notes| folder.ends_with(notes)))
}
