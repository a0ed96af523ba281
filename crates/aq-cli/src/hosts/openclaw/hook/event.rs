//! What the plugin sends.

use std::collections::BTreeMap;
use std::path::PathBuf;

use autoreview_exchange::wire;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::sandbox::Sandbox;

/// The part of its data that every event has.
#[derive(Deserialize)]
pub(super) struct Header {
    /// The plugin's config.
    #[serde(default)]
    pub settings: Map<String, Value>,
    pub session: Session,
    /// When the host stops waiting.
    pub limit_ms: u64,
    #[serde(default)]
    pub is_confined: bool,
}

#[derive(Deserialize)]
pub(super) struct Session {
    pub key: String,
    pub id: Option<String>,
    agent: Option<String>,
    pub run: Option<String>,
    pub folder: Option<PathBuf>,
    pub sandbox: Option<Sandbox>,
}

/// The `provider/model` of each of the host's agents, by its id.
pub(super) type Agents = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
#[serde(tag = "name", content = "data", rename_all = "snake_case")]
pub(super) enum Event {
    /// A turn begins.
    Prompt {
        request: String,
        /// Whether no person has just typed it, as with a heartbeat.
        #[serde(default)]
        is_automatic: bool,
    },
    BeforeTool(ToolCall),
    AfterTool(ToolCall),
    Spawned {
        child: String,
    },
    Returned {
        child: String,
    },
    End(End),
    Compacted {
        session_file: Option<String>,
        #[serde(default)]
        agents: Agents,
    },
    /// The session's key now names a new conversation.
    Reset {},
    /// The agent calls one of aq's own tools.
    Call(OwnCall),
    /// A person was asked about a call, and did not allow it.
    Refused {
        #[serde(flatten)]
        call: ToolCall,
        is_denied: bool,
    },
    Probe(Probe),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ToolCall {
    pub tool: String,
    #[serde(default)]
    pub input: Value,
    /// The files that the host expects it to change.
    #[serde(default)]
    pub paths: Vec<PathBuf>,
    #[serde(default)]
    pub is_fixer: bool,
    /// What came of it, once it has run.
    #[serde(default)]
    pub outcome: ToolOutcome,
}

/// The host calls a command that failed `completed` too, so only its exit code tells.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ToolOutcome {
    pub has_failed: bool,
    /// `running` if the command has gone to the background.
    pub status: Option<String>,
    pub exit_code: Option<i32>,
    /// The end of what the command printed.
    pub output: String,
    /// The host's id for a command in the background.
    pub task: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct End {
    pub reply: String,
    /// Whether no tool ran in the turn, and no subagent reported.
    pub is_idle: bool,
    pub agents: Agents,
    /// The agents whose subagent would edit the host's own files.
    pub fixers: Vec<String>,
    /// Whether the plugin can prompt the agent once more.
    pub can_follow_up: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct OwnCall {
    pub tool: String,
    #[serde(default)]
    pub input: Value,
    pub agents: Agents,
    /// The calling model's context window.
    pub context_tokens: Option<usize>,
    /// Whether a program of the agent's makes the call, in the host's Code Mode.
    #[serde(default)]
    pub is_code_mode: bool,
}

/// `aq doctor` asks whether the guards would work.
#[derive(Serialize, Deserialize)]
pub(super) struct Probe {
    pub agents: Agents,
    pub sends_alert: bool,
}

pub(super) fn parse(event: wire::Event) -> serde_json::Result<(Header, Event)> {
    let header = Header::deserialize(&event.data)?;
    Ok((header, serde_json::from_value(json!(event))?))
}

impl Session {
    pub(super) fn agent(&self) -> &str {
        self.agent.as_deref().unwrap_or("main")
    }

    /// Its key tells, even if nobody has said whose subagent it is.
    pub(super) fn is_subagent(&self) -> bool {
        self.key.split(':').nth(2) == Some("subagent")
    }
}
