//! What a hook says, in each host's words.

use serde_json::{Value, json};

use crate::hosts::agent_cli::AgentCli;
use crate::terminal;

/// There is no way to allow a tool: on Claude Code that would skip the user's own permission prompt.
#[derive(Debug)]
pub(super) enum Answer {
    Nothing,
    /// Text that the host takes as it is.
    Plain(String),
    /// A line for the user.
    Tell(String),
    /// A line for the user, and a note for the agent's context.
    Restore {
        line: String,
        note: String,
    },
    /// Has the agent go on with its turn.
    HandBack {
        line: String,
        findings: String,
    },
    /// Has the user decide whether the tool runs.
    Ask(String),
    Deny(String),
}

impl Answer {
    /// Tells the user what aq left undone, and why.
    pub(super) fn failure(what: &str, error: &anyhow::Error) -> Self {
        Self::Tell(failure_line(what, error))
    }

    /// The same answer, with one more thing for the user.
    pub(super) fn with_line(mut self, more: Option<String>) -> Self {
        let Some(more) = more else { return self };
        match &mut self {
            Self::Nothing => return Self::Tell(more),
            Self::Tell(line) | Self::Restore { line, .. } | Self::HandBack { line, .. } => {
                // What was one line stays one.
                *line += &match line.contains('\n') {
                    true => format!("\n{more}"),
                    false => format!("; and {}", more.trim_start_matches("aq: ")),
                };
            }
            Self::Plain(_) | Self::Ask(_) | Self::Deny(_) => {}
        }
        self
    }

    /// The hook's stdout. Codex voids an answer for one key that it does not know.
    pub(super) fn render(self, agent: &dyn AgentCli, event: &str) -> String {
        let context = |line: String, context: String| json!({"systemMessage": line, "hookSpecificOutput": {"hookEventName": event, "additionalContext": context}});
        let permission = |decision: &str, reason: String| {
            let output = json!({"hookEventName": event, "permissionDecision": decision, "permissionDecisionReason": reason});
            json!({"hookSpecificOutput": output})
        };
        let document: Value = match self {
            Self::Nothing => return String::new(),
            Self::Plain(text) => return text + "\n",
            Self::Tell(line) => json!({"systemMessage": line}),
            Self::Restore { line, note } => context(line, note),
            Self::HandBack { line, findings } => agent.hand_back(event, &line, &findings),
            Self::Ask(reason) => permission("ask", reason),
            Self::Deny(reason) => permission("deny", reason),
        };
        format!("{document}\n")
    }
}

pub(super) fn failure_line(what: &str, error: &anyhow::Error) -> String {
    format!(
        "aq: {what}: {}",
        terminal::describe(error).replace('\n', " ")
    )
}
