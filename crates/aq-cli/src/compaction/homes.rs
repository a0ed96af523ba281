//! Where each host keeps its sessions.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Source;
use crate::Context;

/// The sessions of every host that this user has run, and the places that could not be looked into.
pub(crate) fn sessions_of_all_hosts(context: &Context) -> Vec<Result<Source>> {
    places(context)
        .iter()
        .filter(|place| place.exists())
        .flat_map(|place| Source::under(place))
        .collect()
}

fn places(context: &Context) -> Vec<PathBuf> {
    let home = context.home().ok();
    let folder = |variable: &str, default: &str| {
        context
            .env
            .path(variable)
            .map(|dir| context.cwd.join(dir))
            .or_else(|| Some(home?.join(default)))
    };
    let mut places: Vec<_> = openclaw_agents(context)
        .iter()
        .flat_map(|agent| openclaw_places(agent))
        .collect();
    places.extend(folder("PI_CODING_AGENT_DIR", ".pi/agent").map(|dir| dir.join("sessions")));
    places.extend(folder("CLAUDE_CONFIG_DIR", ".claude").map(|dir| dir.join("projects")));
    places.extend(
        folder("CODEX_HOME", ".codex")
            .iter()
            .flat_map(|dir| [dir.join("sessions"), dir.join("archived_sessions")]),
    );
    places
}

/// The folder of each of OpenClaw's agents.
pub(super) fn openclaw_agents(context: &Context) -> Vec<PathBuf> {
    openclaw_states(context)
        .iter()
        .flat_map(|state| children(&state.join("agents")))
        .collect()
}

/// An agent's store, and the folder of its archives and older transcripts.
pub(super) fn openclaw_places(agent: &Path) -> [PathBuf; 2] {
    [
        agent.join("agent/openclaw-agent.sqlite"),
        agent.join("sessions"),
    ]
}

/// OpenClaw's state folder, or those of all its profiles.
fn openclaw_states(context: &Context) -> Vec<PathBuf> {
    if let Some(state) = context.env.path("OPENCLAW_STATE_DIR") {
        return vec![context.cwd.join(state)];
    }
    let home = context.env.path("OPENCLAW_HOME").or(context.home().ok());
    let is_state = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name == ".openclaw" || name.starts_with(".openclaw-")
    };
    home.map(children)
        .unwrap_or_default()
        .into_iter()
        .filter(is_state)
        .collect()
}

fn children(folder: &Path) -> Vec<PathBuf> {
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect()
}
