//! The hooks of Claude Code and Codex: an [`Event`] goes to the guards that it concerns, and an [`Answer`] comes back.
//!
//! Only findings and the gate's objections ever hold up an agent. A fault in aq is a line for the user.

mod answer;
mod compaction;
mod event;
mod gate;
mod tool_result;
mod turns;

use std::time::Duration;

use anyhow::{Context as _, Result};
use aq_core::os::read_capped;
use aq_core::text;
use autoreview_exchange::turns::{Prompt, is_hand_back};
use optimizer_gate::Host;
use tokio::time::{Instant, timeout_at};
use tracing::Instrument as _;

use self::answer::Answer;
use self::event::{Event, Kind, Sender};
use super::{AgentCli, StopEntry, hook_entries, narrow_guards};
use crate::settings::{Guard, Settings};
use crate::{Context, Exit, terminal};

const MAX_EVENT_BYTES: u64 = 64 << 20;

/// How long before the host's limit aq stops working. A hook that the host kills tells nobody anything.
const MARGIN: Duration = Duration::from_secs(30);

/// The exit code with which a hook in the background wakes the agent. Any code but 0 is an objection to a host.
const WAKE: Exit = Exit(2);

/// Answers the event on stdin.
pub(in crate::hosts) async fn run(
    agent: &'static dyn AgentCli,
    stop_entry: StopEntry,
    context: &Context,
) -> Exit {
    let start = Instant::now();
    let (answer, name) = match read_event() {
        Ok(None) => return Exit::PASS,
        Ok(Some(event)) => {
            let span = tracing::debug_span!("hook", event = event.name);
            let hook = Hook::new(agent, stop_entry, context, &event);
            (
                hook.answer(start).instrument(span).await,
                event.name.clone(),
            )
        }
        Err(error) => (
            Answer::failure("a hook's event was not checked", &error),
            String::new(),
        ),
    };
    let mut exit = Exit::PASS;
    if let Answer::Wake { message, .. } = &answer {
        terminal::note(message);
        exit = WAKE;
    }
    // With stdout gone there is no host left to answer.
    let _ = terminal::print_raw(&answer.render(agent, &name));
    exit
}

/// It blocks, since Tokio's stdin starts threads that would cost more than all the rest of most events.
fn read_event() -> Result<Option<Event>> {
    let bytes = read_capped(std::io::stdin(), MAX_EVENT_BYTES)?;
    Event::parse(&text::decode(&bytes))
}

/// One event, with what is needed to answer it. Each guard adds its methods in its own file.
struct Hook<'a> {
    agent: &'static dyn AgentCli,
    stop_entry: StopEntry,
    event: &'a Event,
    /// In the agent's folder.
    context: Context,
    /// The defaults if the user's cannot be read, so that a typo does not open the gate.
    settings: Settings,
    settings_error: Option<anyhow::Error>,
}

impl<'a> Hook<'a> {
    fn new(
        agent: &'static dyn AgentCli,
        stop_entry: StopEntry,
        context: &Context,
        event: &'a Event,
    ) -> Self {
        let cwd = event
            .cwd
            .as_ref()
            .map_or_else(|| context.cwd.clone(), |cwd| context.cwd.join(cwd));
        let context = Context {
            env: context.env.clone(),
            cwd,
        };
        let (mut settings, settings_error) = match context.settings() {
            Ok(settings) => (settings, None),
            Err(error) => (Settings::default(), Some(error)),
        };
        let project = context
            .env
            .path("CLAUDE_PROJECT_DIR")
            .filter(|_| agent.host() == Host::ClaudeCode);
        narrow_guards(
            agent,
            &context,
            project.unwrap_or(&context.cwd),
            &mut settings.guards,
        );
        Self {
            agent,
            stop_entry,
            event,
            context,
            settings,
            settings_error,
        }
    }

    async fn answer(&self, start: Instant) -> Answer {
        let limit = hook_entries::timeout(&self.event.name);
        let margin = MARGIN.min(limit / 2);
        let deadline = start + limit - margin;
        // The loop keeps the deadline itself, and then needs a moment to save its state.
        let settings_line = self.watch_settings();
        let answer = timeout_at(deadline + margin / 2, self.dispatch(deadline)).await;
        answer
            .context("the host's time limit is near")
            .flatten()
            .unwrap_or_else(|error| {
                let is_end = matches!(self.event.kind, Kind::Stopped(_));
                Answer::failure(
                    if is_end {
                        "not reviewed"
                    } else {
                        "a hook's event was not checked"
                    },
                    &error,
                )
            })
            .with_line(settings_line)
    }

    async fn dispatch(&self, deadline: Instant) -> Result<Answer> {
        let session = &self.event.session;
        let subagent = self.event.subagent.as_deref().unwrap_or_default();
        Ok(match &self.event.kind {
            Kind::BeforeTool {
                tool,
                bypasses_permissions,
            } => {
                let objection = self.objection(tool, *bypasses_permissions);
                if !matches!(objection, Some(Answer::Deny(_))) {
                    self.note_tool(tool, None);
                }
                objection.unwrap_or(Answer::Nothing)
            }
            Kind::AfterTool(tool, response) => {
                self.note_tool(tool, Some(response));
                self.follow(tool).await;
                self.waiting_note()
            }
            Kind::SubagentStarted | Kind::SubagentStopped if subagent.is_empty() => Answer::Nothing,
            Kind::SubagentStarted => self.note(|turns| turns.subagent_started(session, subagent)),
            Kind::SubagentStopped => self.note(|turns| turns.subagent_ended(session, subagent)),
            Kind::Summarised { summary } => self.summarised(summary).await,
            // A subagent's prompts and compactions are not the user's, though they bear the same session id.
            _ if self.event.subagent.is_some() => Answer::Nothing,
            // Copilot gives the agent a hand-back as a prompt, which must not reset the count of reviews.
            Kind::Prompted { request }
                if self.event.sender == Sender::Copilot && is_hand_back(request) =>
            {
                self.start_turn(Prompt::HandBack).await
            }
            Kind::Prompted { request } => self
                .start_turn(Prompt::User(request))
                .await
                .and(self.waiting_note()),
            Kind::Notified { task } => {
                let prompt = task.as_deref().map_or(Prompt::HandBack, Prompt::TaskEnded);
                self.start_turn(prompt).await.and(self.waiting_note())
            }
            Kind::Stopped(stop) => self.end_turn(stop, deadline).await?,
            Kind::SessionEnded { is_cleared } => {
                self.note(|turns| turns.end_session(session, *is_cleared))
            }
            Kind::BeforeCompaction => self.before_compaction(),
            Kind::Resuming => self.resuming().await,
            Kind::AfterCompaction { summary } => self.after_compaction(summary).await,
        })
    }

    fn is_on(&self, guard: Guard) -> bool {
        self.settings.enabled && self.settings.guards.contains(&guard)
    }
}
