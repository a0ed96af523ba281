//! The hook entries that `aq install` writes. They seldom change, since Codex stops trusting one that does.

use std::time::Duration;

use serde_json::{Value, json};

use super::AgentCli;

/// The time that a host gives `Stop`. It is the hosts' own default, so it holds for an entry written by hand.
const STOP_TIMEOUT: Duration = Duration::from_secs(600);
/// The host waits for this one as it exits.
const SESSION_END_TIMEOUT: Duration = Duration::from_secs(3);
const OTHER_TIMEOUT: Duration = Duration::from_secs(90);

/// The only tools that a fault in aq may block.
const CONSENT_TOOLS: &str = "mcp__aq__optimizer_apply|mcp__aq__optimizer_rollback";

/// The hooks that every host needs.
const SHARED: [HookEntry; 7] = [
    HookEntry::on("SessionStart").matching("compact"),
    HookEntry::on("UserPromptSubmit"),
    HookEntry::on("PreToolUse"),
    // Of two entries that run the same command, Claude Code keeps the later.
    HookEntry::on("PreToolUse").matching(CONSENT_TOOLS),
    HookEntry::on("PostToolUse"),
    HookEntry::on("SubagentStart"),
    HookEntry::on("SubagentStop"),
];

/// One event at which a host starts aq.
#[derive(Clone, Copy)]
pub(in crate::hosts) struct HookEntry {
    event: &'static str,
    matcher: Option<&'static str>,
    stop: StopEntry,
}

/// Which of a host's entries for the end of a turn has started aq.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StopEntry {
    /// The only one. It holds the turn.
    Only,
    /// The one that the host does not wait for.
    Background,
    /// The one that holds the turn where the other cannot serve.
    Foreground,
}

impl StopEntry {
    pub(super) const ALL: [Self; 3] = [Self::Only, Self::Background, Self::Foreground];

    /// What follows `aq hook HOST`.
    pub(super) fn flag(self) -> &'static str {
        match self {
            Self::Only => "",
            Self::Background => " --background",
            Self::Foreground => " --foreground",
        }
    }
}

impl HookEntry {
    pub(in crate::hosts) const fn on(event: &'static str) -> Self {
        Self {
            event,
            matcher: None,
            stop: StopEntry::Only,
        }
    }

    pub(in crate::hosts) const fn stop(stop: StopEntry) -> Self {
        Self {
            stop,
            ..Self::on("Stop")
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
        let command = format!("{command}{}", self.stop.flag());
        let mut handler = json!({"type": "command", "command": command, "timeout": seconds});
        if self.matcher == Some(CONSENT_TOOLS) {
            handler["onFailure"] = "block".into();
        }
        if self.stop == StopEntry::Background {
            handler["asyncRewake"] = true.into();
            handler["rewakeSummary"] = "aq has findings on the last edits".into();
            handler["rewakeMessage"] = "From aq, which reviews your edits:".into();
        } else if self.event == "Stop" {
            handler["statusMessage"] = "aq is reviewing this turn".into();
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

/// The `Stop` group that the first release wrote. It still works, and holds every turn.
pub(super) fn plain_stop_group(command: &str) -> Value {
    json!({"hooks": [{"type": "command", "command": command, "timeout": STOP_TIMEOUT.as_secs()}]})
}

/// How long a host waits for the answer to `event`.
pub(super) fn timeout(event: &str) -> Duration {
    match event {
        "Stop" => STOP_TIMEOUT,
        "SessionEnd" => SESSION_END_TIMEOUT,
        _ => OTHER_TIMEOUT,
    }
}

/// Whether `tool` is one of aq's own that change a config.
pub(super) fn needs_consent(tool: &str) -> bool {
    CONSENT_TOOLS.split('|').any(|name| name == tool)
}
