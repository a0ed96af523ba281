//! What a hook says, in each host's words.

use serde_json::{Value, json};

use super::Agent;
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

    /// The hook's stdout. Codex voids an answer for one key that it does not know.
    pub(super) fn render(self, agent: Agent, event: &str) -> String {
        let context = |line: String, context: String| json!({"systemMessage": line, "hookSpecificOutput": {"hookEventName": event, "additionalContext": context}});
        let permission = |decision: &str, reason: String| {
            let output = json!({"hookEventName": event, "permissionDecision": decision, "permissionDecisionReason": reason});
            json!({"hookSpecificOutput": output})
        };
        let document: Value = match (self, agent) {
            (Self::Nothing, _) => return String::new(),
            (Self::Plain(text), _) => return text + "\n",
            (Self::Tell(line), _) => json!({"systemMessage": line}),
            (Self::Restore { line, note }, _) => context(line, note),
            // Claude Code would show a block as a fault in the hook.
            (Self::HandBack { line, findings }, Agent::ClaudeCode) => context(line, findings),
            (Self::HandBack { line, findings }, Agent::Codex) => {
                json!({"systemMessage": line, "decision": "block", "reason": findings})
            }
            (Self::Ask(reason), _) => permission("ask", reason),
            (Self::Deny(reason), _) => permission("deny", reason),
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
