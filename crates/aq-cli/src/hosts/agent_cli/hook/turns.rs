//! Passes a turn's events to the loop, and its result back.

use std::path::Path;

use anyhow::{Result, anyhow};
use tokio::time::Instant;

use super::answer::Answer;
use super::event::Tool;
use super::{Hook, hook_entries};
use crate::engines::{self, EngineOverrides};
use crate::looping::{At, End, Ended, Fixer, Host, Turns, When};
use crate::terminal;

const CLAUDE_CODE: Host = Host {
    name: "claude-code",
    snapshots_plain_folders: false,
    is_own_note,
};
const CODEX: Host = Host {
    name: "codex",
    ..CLAUDE_CODE
};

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
    pub(super) async fn start_turn(&self, request: &str) {
        let Ok(turns) = self.turns() else { return };
        let _ = turns.start(self.at(Some(&self.context.cwd)), request).await;
    }

    /// Begins a turn from where the last one ended, as after a subagent: the task may have edited since.
    pub(super) async fn continue_turn(&self) {
        const TASK: &str = "background task";
        let Ok(turns) = self.turns() else { return };
        let _ = turns.spawned(&self.event.session, TASK);
        self.start_turn("").await;
        let _ = turns.returned(&self.event.session, TASK);
    }

    /// Follows Claude Code into a work tree of its own, and out again.
    pub(super) async fn follow(&self, tool: &Tool) {
        let moves = matches!(&*tool.name, "EnterWorktree" | "ExitWorktree")
            && self.event.subagent.is_none();
        if let (true, Ok(turns)) = (moves, self.turns()) {
            let _ = turns.moved(self.at(Some(&self.context.cwd))).await;
        }
    }

    pub(super) fn note_tool(&self, tool: &Tool, when: When) {
        // Codex reports these through two entries, so each call would begin twice and end once.
        if !hook_entries::needs_consent(&tool.name) {
            let at = self.at(Some(&self.context.cwd));
            let _ = self
                .turns()
                .and_then(|turns| turns.tool(at, &tool.name, &tool.input, when));
        }
    }

    pub(super) fn note_subagent(&self, when: When) -> Answer {
        if let (Ok(turns), Some(child)) = (self.turns(), &self.event.subagent) {
            let _ = match when {
                When::Before => turns.spawned(&self.event.session, child),
                When::After => turns.returned(&self.event.session, child),
            };
        }
        Answer::Nothing
    }

    pub(super) async fn end_turn(&self, reply: &str, deadline: Instant) -> Result<Answer> {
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
        let end = End {
            reply,
            engine: &engine,
            trusts_checks: false,
            fixer: Fixer::HandBack,
            time: deadline.saturating_duration_since(Instant::now()),
            tells_next_turn: false,
            progress: &|_| {},
            interrupted: Box::pin(terminal::interrupted()),
        };
        // Claude Code's `cwd` follows the agent's `cd`, so it counts only if the turn's start was missed.
        Ok(
            match self
                .turns()?
                .end(self.at(Some(&self.context.cwd)), end)
                .await
            {
                Ended::Quiet => Answer::Nothing,
                Ended::HandBack { findings, line } => Answer::HandBack { line, findings },
                Ended::Over(verdict) => Answer::Tell(verdict.line),
            },
        )
    }

    fn turns(&self) -> Result<Turns<'_>> {
        let host = match self.agent.host() {
            optimizer_gate::Host::Codex => &CODEX,
            _ => &CLAUDE_CODE,
        };
        Turns::new(&self.context, &self.settings, host)
    }

    fn at<'a>(&'a self, folder: Option<&'a Path>) -> At<'a> {
        At {
            session: &self.event.session,
            turn: self.event.turn.as_deref(),
            folder,
        }
    }
}

fn is_own_note(path: &Path) -> bool {
    path.ancestors()
        .any(|folder| NOTE_FOLDERS.iter().any(|notes| folder.ends_with(notes)))
}
