//! The hooks of Claude Code and Codex: an [`Event`] goes to the guards that it concerns, and an [`Answer`] comes back.
//!
//! Only findings and the gate's objections ever hold up an agent. A fault in aq is a line for the user.

mod answer;
mod compaction;
mod event;
mod gate;
mod turns;

use std::time::Duration;

use anyhow::{Context as _, Result};
use aq_core::os::read_capped;
use aq_core::text;
use optimizer_gate::Host;
use tokio::time::{Instant, timeout_at};

use self::answer::Answer;
use self::event::{Event, Kind};
use super::{AgentCli, hook_entries, narrow_guards};
use crate::looping::When;
use crate::settings::{Guard, Settings};
use crate::{Context, terminal};

const MAX_EVENT_BYTES: u64 = 64 << 20;

/// How long before the host's limit aq stops working. A hook that the host kills tells nobody anything.
const MARGIN: Duration = Duration::from_secs(30);

/// Answers the event on stdin.
pub(in crate::hosts) async fn run(agent: &'static dyn AgentCli, context: &Context) {
    let start = Instant::now();
    let output = match read_event() {
        Ok(None) => return,
        Ok(Some(event)) => Hook::new(agent, context, &event)
            .answer(start)
            .await
            .render(agent, &event.name),
        Err(error) => Answer::failure("a hook's event was not checked", &error).render(agent, ""),
    };
    // With stdout gone there is no host left to answer.
    let _ = terminal::print_raw(&output);
}

/// It blocks, since Tokio's stdin starts threads that would cost more than all the rest of most events.
fn read_event() -> Result<Option<Event>> {
    let bytes = read_capped(std::io::stdin(), MAX_EVENT_BYTES)?;
    Event::parse(&text::decode(&bytes))
}

/// One event, with what is needed to answer it. Each guard adds its methods in its own file.
struct Hook<'a> {
    agent: &'static dyn AgentCli,
    event: &'a Event,
    /// In the agent's folder.
    context: Context,
    /// The defaults if the user's cannot be read, so that a typo does not open the gate.
    settings: Settings,
    settings_error: Option<anyhow::Error>,
}

impl<'a> Hook<'a> {
    fn new(agent: &'static dyn AgentCli, context: &Context, event: &'a Event) -> Self {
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
            event,
            context,
            settings,
            settings_error,
        }
    }

    async fn answer(&self, start: Instant) -> Answer {
        let deadline = start + hook_entries::timeout(&self.event.name) - MARGIN;
        // The loop keeps the deadline itself, and then needs a moment to save its state.
        let settings_line = self.watch_settings();
        let answer = timeout_at(deadline + MARGIN / 2, self.dispatch(deadline)).await;
        answer
            .context("the host's time limit is near")
            .flatten()
            .unwrap_or_else(|error| {
                let is_end = matches!(self.event.kind, Kind::Stopped { .. });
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
        Ok(match &self.event.kind {
            Kind::BeforeTool {
                tool,
                bypasses_permissions,
            } => {
                let objection = self.objection(tool, *bypasses_permissions);
                if !matches!(objection, Some(Answer::Deny(_))) {
                    self.note_tool(tool, When::Before);
                }
                objection.unwrap_or(Answer::Nothing)
            }
            Kind::AfterTool(tool) => {
                self.note_tool(tool, When::After);
                self.follow(tool).await;
                self.waiting_note()
            }
            Kind::SubagentStarted => self.note_subagent(When::Before),
            Kind::SubagentStopped => self.note_subagent(When::After),
            Kind::Summarised { summary } => self.summarised(summary).await,
            // A subagent's prompts and compactions are not the user's, though they bear the same session id.
            _ if self.event.subagent.is_some() => Answer::Nothing,
            Kind::Prompted { request } => {
                self.start_turn(request).await;
                self.waiting_note()
            }
            Kind::Notified => {
                self.continue_turn().await;
                self.waiting_note()
            }
            Kind::Stopped { reply } => self.end_turn(reply, deadline).await?,
            Kind::BeforeCompaction => self.before_compaction(),
            Kind::Resuming => self.resuming().await,
            Kind::AfterCompaction { summary } => self.after_compaction(summary).await,
        })
    }

    fn is_on(&self, guard: Guard) -> bool {
        self.settings.enabled && self.settings.guards.contains(&guard)
    }
}
