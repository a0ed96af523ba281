//! The hook entries that `aq install` writes. They never vary, since Codex stops trusting one that does.

use std::time::Duration;

use serde_json::{Value, json};

use super::Agent;

/// The seconds that a host gives `Stop`. It is the hosts' own default, so it holds for an entry written by hand.
const STOP_TIMEOUT: u64 = 600;
const OTHER_TIMEOUT: u64 = 90;

/// The only tools that a fault in aq may block.
const CONSENT_TOOLS: &str = "mcp__aq__optimizer_apply|mcp__aq__optimizer_rollback";

const BOTH: &[Agent] = &[Agent::ClaudeCode, Agent::Codex];
const CLAUDE_CODE: &[Agent] = &[Agent::ClaudeCode];

/// The event, its matcher, and the hosts in which aq has a use for it.
const ENTRIES: [(&str, Option<&str>, &[Agent]); 11] = [
    ("SessionStart", Some("compact"), BOTH),
    ("UserPromptSubmit", None, BOTH),
    ("PreToolUse", None, BOTH),
    // Of two entries that run the same command, Claude Code keeps the later.
    ("PreToolUse", Some(CONSENT_TOOLS), BOTH),
    ("PostToolUse", None, BOTH),
    ("PostToolUseFailure", None, CLAUDE_CODE),
    ("SubagentStart", None, BOTH),
    ("SubagentStop", None, BOTH),
    ("Stop", None, BOTH),
    ("PreCompact", None, CLAUDE_CODE),
    ("PostCompact", None, CLAUDE_CODE),
];

impl Agent {
    /// Each event with a group to append to the host's `hooks.<event>`. `command` is the line that runs aq.
    pub(crate) fn hook_groups(self, command: &str) -> Vec<(&'static str, Value)> {
        let entries = ENTRIES.iter().filter(|(.., agents)| agents.contains(&self));
        entries
            .map(|&(event, matcher, _)| (event, group(event, matcher, command)))
            .collect()
    }
}

/// How long a host waits for the answer to `event`.
pub(super) fn timeout(event: &str) -> Duration {
    Duration::from_secs(if event == "Stop" {
        STOP_TIMEOUT
    } else {
        OTHER_TIMEOUT
    })
}

/// Whether `tool` is one of aq's own that change a config.
pub(super) fn needs_consent(tool: &str) -> bool {
    CONSENT_TOOLS.split('|').any(|name| name == tool)
}

fn group(event: &str, matcher: Option<&str>, command: &str) -> Value {
    let mut handler =
        json!({"type": "command", "command": command, "timeout": timeout(event).as_secs()});
    if matcher == Some(CONSENT_TOOLS) {
        handler["onFailure"] = "block".into();
    }
    match matcher {
        Some(matcher) => json!({"matcher": matcher, "hooks": [handler]}),
        None => json!({"hooks": [handler]}),
    }
}
