//! The hook entries that `aq install` writes. They seldom change, since Codex stops trusting one that does.

use std::time::Duration;

use serde_json::{Value, json};

use super::AgentCli;

/// The time that a host gives `Stop`. It is the hosts' own default, so it holds for an entry written by hand.
const STOP_TIMEOUT: Duration = Duration::from_secs(600);
const OTHER_TIMEOUT: Duration = Duration::from_secs(90);

/// The only tools that a fault in aq may block.
const CONSENT_TOOLS: &str = "mcp__aq__optimizer_apply|mcp__aq__optimizer_rollback";

/// The hooks that every host needs.
const SHARED: [HookEntry; 8] = [
    HookEntry::on("SessionStart").matching("compact"),
    HookEntry::on("UserPromptSubmit"),
    HookEntry::on("PreToolUse"),
    // Of two entries that run the same command, Claude Code keeps the later.
    HookEntry::on("PreToolUse").matching(CONSENT_TOOLS),
    HookEntry::on("PostToolUse"),
    HookEntry::on("SubagentStart"),
    HookEntry::on("SubagentStop"),
    HookEntry::on("Stop"),
];

/// One event at which a host starts aq.
#[derive(Clone, Copy)]
pub(in crate::hosts) struct HookEntry {
    event: &'static str,
    matcher: Option<&'static str>,
}

impl HookEntry {
    pub(in crate::hosts) const fn on(event: &'static str) -> Self {
        Self {
            event,
            matcher: None,
        }
    }

    pub(in crate::hosts) const fn matching(self, matcher: &'static str) -> Self {
        Self {
            matcher: Some(matcher),
            ..self
        }
    }

    fn group(self, command: &str) -> Value {
        let seconds = timeout(self.event).as_secs();
        let mut handler = json!({"type": "command", "command": command, "timeout": seconds});
        if self.matcher == Some(CONSENT_TOOLS) {
            handler["onFailure"] = "block".into();
        }
        match self.matcher {
            Some(matcher) => json!({"matcher": matcher, "hooks": [handler]}),
            None => json!({"hooks": [handler]}),
        }
    }
}

/// Each event with a group to append to the host's `hooks.<event>`. `command` is the line that runs aq.
pub(super) fn groups(agent: &dyn AgentCli, command: &str) -> Vec<(&'static str, Value)> {
    let entries = SHARED.iter().chain(agent.extra_hooks());
    entries
        .map(|entry| (entry.event, entry.group(command)))
        .collect()
}

/// How long a host waits for the answer to `event`.
pub(super) fn timeout(event: &str) -> Duration {
    match event {
        "Stop" => STOP_TIMEOUT,
        _ => OTHER_TIMEOUT,
    }
}

/// Whether `tool` is one of aq's own that change a config.
pub(super) fn needs_consent(tool: &str) -> bool {
    CONSENT_TOOLS.split('|').any(|name| name == tool)
}
