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
    /// The same for Copilot CLI, which runs Claude Code's hooks and takes only this form.
    Block {
        line: String,
        message: String,
    },
    /// Wakes the agent from the background. The message goes to stderr.
    Wake {
        line: String,
        message: String,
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
            Self::Tell(line)
            | Self::Restore { line, .. }
            | Self::HandBack { line, .. }
            | Self::Block { line, .. }
            | Self::Wake { line, .. } => {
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

    /// A `line` for the user and a `note` for the agent, either of which may be empty.
    pub(super) fn context(line: String, note: String) -> Self {
        match (line.is_empty(), note.is_empty()) {
            (true, true) => Self::Nothing,
            (false, true) => Self::Tell(line),
            _ => Self::Restore { line, note },
        }
    }

    /// Both answers to one prompt, as one.
    pub(super) fn and(self, other: Self) -> Self {
        let (mut lines, mut notes) = (Vec::new(), Vec::new());
        for answer in [self, other] {
            match answer {
                Self::Tell(line) => lines.push(line),
                Self::Restore { line, note } => {
                    lines.extend((!line.is_empty()).then_some(line));
                    notes.push(note);
                }
                _ => {}
            }
        }
        Self::context(lines.join("\n"), notes.join("\n"))
    }

    /// The hook's stdout. Codex voids an answer for one key that it does not know.
    pub(super) fn render(self, agent: &dyn AgentCli, event: &str) -> String {
        let context = |line: String, note: String| {
            let output = json!({"hookEventName": event, "additionalContext": note});
            match line.is_empty() {
                true => json!({"hookSpecificOutput": output}),
                false => json!({"systemMessage": line, "hookSpecificOutput": output}),
            }
        };
        let permission = |decision: &str, reason: String| {
            let output = json!({"hookEventName": event, "permissionDecision": decision, "permissionDecisionReason": reason});
            json!({"hookSpecificOutput": output})
        };
        let document: Value = match self {
            Self::Nothing => return String::new(),
            Self::Plain(text) => return text + "\n",
            Self::Tell(line) | Self::Wake { line, .. } => json!({"systemMessage": line}),
            Self::Block { line, message } => {
                json!({"systemMessage": line, "decision": "block", "reason": message})
            }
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
