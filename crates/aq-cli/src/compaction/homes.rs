//! Where each host keeps its sessions.

use std::path::{Path, PathBuf};

use anyhow::Result;
use aq_core::os::Host;

use super::Source;
use crate::Context;

/// The sessions of every host that this user has run, and the places that could not be looked into.
pub(crate) fn sessions_of_all_hosts(context: &Context) -> Vec<Result<Source>> {
    let pi = context
        .env
        .path("PI_CODING_AGENT_DIR")
        .map(|folder| context.cwd.join(folder));
    let pi = pi.or_else(|| Some(context.env.home()?.join(".pi/agent")));
    let mut sessions = sessions_of(context, Host::OpenClaw);
    sessions.extend(sessions_in(pi.map(|folder| folder.join("sessions"))));
    sessions.extend(sessions_of(context, Host::ClaudeCode));
    sessions.extend(sessions_of(context, Host::Codex));
    sessions
}

pub(super) fn sessions_of(context: &Context, host: Host) -> Vec<Result<Source>> {
    let subfolders: &[&str] = match host {
        Host::OpenClaw => {
            return sessions_in(
                openclaw_agents(context)
                    .iter()
                    .flat_map(|agent| openclaw_places(agent)),
            );
        }
        Host::ClaudeCode => &["projects"],
        Host::Codex => &["sessions", "archived_sessions"],
    };
    let Some(folder) = host.folder(&context.env) else {
        return Vec::new();
    };
    sessions_in(
        subfolders
            .iter()
            .map(|name| context.cwd.join(&folder).join(name)),
    )
}

pub(super) fn sessions_in(places: impl IntoIterator<Item = PathBuf>) -> Vec<Result<Source>> {
    let existing = places.into_iter().filter(|place| place.exists());
    existing.flat_map(|place| Source::under(&place)).collect()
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
        return vec![context.cwd.join(Host::OpenClaw.expand(state, &context.env))];
    }
    let home = Host::OpenClaw.home(&context.env);
    let is_state = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name == ".openclaw" || name.starts_with(".openclaw-")
    };
    home.as_deref()
        .map(children)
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
