//! Adds, finds and removes aq's hooks and its MCP server, among the user's own.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use optimizer_gate::{Host, KeyPath};
use serde_json::{Value, json};

use super::Place;
use crate::hosts::agents::Agent;
use crate::setup::changes::at;
use crate::setup::{Changes, Job, slug};

/// Codex starts a server with next to no environment. These find aq's settings and state, and the reviewer's login.
const SERVER_VARIABLES: [&str; 12] = [
    "AQ_CONFIG",
    "AQ_STATE_DIR",
    "AQ_ENGINE",
    "AQ_MODEL",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "CODEX_HOME",
    "CODEX_API_KEY",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
];

/// Codex's own limit for a tool call is shorter than a review of several passes.
const TOOL_TIMEOUT_SECONDS: u32 = 1800;

/// One of aq's hooks in a file.
pub(super) struct Hook {
    pub event: String,
    /// Its group's position among those of the event, and its own in the group.
    group: usize,
    index: usize,
    pub program: PathBuf,
}

impl Hook {
    fn group_path(&self) -> KeyPath {
        KeyPath::from("hooks")
            .key(&self.event)
            .key(self.group.to_string())
    }

    /// The whole group that it is in.
    pub(super) fn group<'a>(&self, settings: &'a Value) -> &'a Value {
        &settings["hooks"][&self.event][self.group]
    }
}

/// The shell line that starts `program` as the host's hook.
pub(super) fn hook_command(host: Host, program: &Path) -> String {
    format!(
        "{} hook {}",
        crate::setup::shell_word(&program.to_string_lossy()),
        slug(host)
    )
}

/// The groups that the host needs, each under its event.
pub(super) fn wanted_groups(host: Host, program: &Path) -> Vec<(&'static str, Value)> {
    let agent = if host == Host::Codex {
        Agent::Codex
    } else {
        Agent::ClaudeCode
    };
    agent.hook_groups(&hook_command(host, program))
}

/// The hooks in `settings` that do nothing but start an aq, wherever that one is.
pub(super) fn own_hooks(job: &Job<'_>, settings: &Value) -> Vec<Hook> {
    let host = job.target.host;
    let program_in = |command: &str| {
        let word = command.strip_suffix(slug(host))?.strip_suffix(" hook ")?;
        let quoted = word
            .strip_prefix('\'')
            .and_then(|word| word.strip_suffix('\''));
        let program =
            PathBuf::from(quoted.map_or(word.to_owned(), |word| word.replace(r"'\''", "'")));
        (hook_command(host, &program) == command && is_aq(job, &program)).then_some(program)
    };
    let mut hooks = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for (group, entry) in items(groups).iter().enumerate() {
            hooks.extend(
                items(&entry["hooks"])
                    .iter()
                    .enumerate()
                    .filter_map(|(index, hook)| {
                        Some(Hook {
                            event: event.clone(),
                            group,
                            index,
                            program: program_in(hook["command"].as_str()?)?,
                        })
                    }),
            );
        }
    }
    hooks
}

/// Brings aq's groups up to date where they stand, since Codex trusts a hook by its position.
pub(super) fn add_hooks(job: &Job<'_>, place: &Place, changes: &mut Changes) -> Result<()> {
    let settings = changes.value(&place.hooks)?;
    let mut old = own_hooks(job, &settings);
    let mut new = Vec::new();
    for (event, group) in wanted_groups(job.target.host, &job.program) {
        match old
            .iter()
            .position(|hook| hook.event == event && is_alone(hook, &settings))
        {
            Some(found) => changes.set(&place.hooks, old.remove(found).group_path(), group)?,
            None => new.push((event, group)),
        }
    }
    remove(&old, place, changes)?;
    new.into_iter().try_for_each(|(event, group)| {
        changes.append(&place.hooks, KeyPath::from("hooks").key(event), group)
    })
}

pub(super) fn remove_hooks(job: &Job<'_>, place: &Place, changes: &mut Changes) -> Result<()> {
    let settings = changes.value(&place.hooks)?;
    let hooks = installed_hooks(job, place, changes)?;
    if hooks.len() < own_hooks(job, &settings).len() {
        changes.note(format!(
            "{} has hooks that start aq and that aq did not add; they stay.",
            place.hooks.display()
        ));
    }
    let is_followed = |hook: &Hook| {
        let later = items(&settings["hooks"][&hook.event]).len() - hook.group - 1;
        later
            > hooks
                .iter()
                .filter(|other| other.event == hook.event && other.group > hook.group)
                .count()
    };
    if job.target.host == Host::Codex && hooks.iter().any(is_followed) {
        changes.note("Hooks of yours that stood after aq's have moved. Codex skips them until you start `codex` and trust them again.");
    }
    remove(&hooks, place, changes)
}

/// The hooks that an install added. Without its receipt, those that are exactly as it writes them.
fn installed_hooks(job: &Job<'_>, place: &Place, changes: &mut Changes) -> Result<Vec<Hook>> {
    let settings = changes.value(&place.hooks)?;
    let mut hooks = own_hooks(job, &settings);
    if !changes.receipt.installations.contains_key(&place.hooks) {
        hooks.retain(|hook| {
            let wanted = wanted_groups(job.target.host, &hook.program);
            wanted
                .iter()
                .any(|(event, group)| *event == hook.event && group == hook.group(&settings))
        });
    }
    Ok(hooks)
}

/// Whether an install added the MCP server that is there. The hooks are a witness, so ask before they change.
pub(super) fn owns_server(job: &Job<'_>, place: &Place, changes: &mut Changes) -> Result<bool> {
    let settings = changes.value(&place.servers)?;
    let Some(server) = at(&settings, place.server.keys()) else {
        return Ok(false);
    };
    let Some(program) = server_program(job, server) else {
        return Ok(false);
    };
    let is_as_written = *server == wanted_server(job.target.host, program);
    let has_hooks = !installed_hooks(job, place, changes)?.is_empty();
    // A receipt outlives an install that was rolled back, and an install outlives a state folder that was lost.
    Ok(
        if changes.receipt.servers.contains(&place.server_record()) {
            has_hooks || is_as_written
        } else {
            has_hooks && is_as_written && !changes.receipt.installations.contains_key(&place.hooks)
        },
    )
}

fn wanted_server(host: Host, program: &Path) -> Value {
    match host {
        Host::Codex => json!({
            "command": program,
            "args": ["mcp"],
            "env_vars": SERVER_VARIABLES,
            "tool_timeout_sec": TOOL_TIMEOUT_SECONDS,
        }),
        _ => json!({ "type": "stdio", "command": program, "args": ["mcp"] }),
    }
}

/// Of a server that is aq's already it sets only the program, so that the keys which the user added stay.
pub(super) fn add_server(
    job: &Job<'_>,
    place: &Place,
    is_own: bool,
    changes: &mut Changes,
) -> Result<()> {
    let settings = changes.value(&place.servers)?;
    match at(&settings, place.server.keys()) {
        None => {
            changes.set(
                &place.servers,
                place.server.clone(),
                wanted_server(job.target.host, &job.program),
            )?;
        }
        Some(_) if is_own => changes.set(
            &place.servers,
            place.server.key("command"),
            json!(job.program),
        )?,
        Some(server) => {
            ensure!(
                server_program(job, server).is_some(),
                "{} already has an MCP server called `aq`, which is not this program; rename it first",
                place.servers.display()
            );
            return remove_server(job, place, false, changes);
        }
    }
    changes.receipt.servers.insert(place.server_record());
    Ok(())
}

/// Gives up aq's claim to the server, and removes it only if it is aq's own.
pub(super) fn remove_server(
    job: &Job<'_>,
    place: &Place,
    is_own: bool,
    changes: &mut Changes,
) -> Result<()> {
    changes.receipt.servers.remove(&place.server_record());
    if is_own {
        return changes.remove(&place.servers, place.server.clone());
    }
    let settings = changes.value(&place.servers)?;
    if at(&settings, place.server.keys())
        .is_some_and(|server| server_program(job, server).is_some())
    {
        changes.note(format!(
            "aq did not add the MCP server `aq` in {}; it stays as it is.",
            place.servers.display()
        ));
    }
    Ok(())
}

/// The aq that an MCP entry starts, if it starts one.
pub(super) fn server_program<'a>(job: &Job<'_>, server: &'a Value) -> Option<&'a Path> {
    server["command"]
        .as_str()
        .map(Path::new)
        .filter(|program| is_aq(job, program) && server["args"][0] == "mcp")
}

fn remove(hooks: &[Hook], place: &Place, changes: &mut Changes) -> Result<()> {
    // From the end, so that the positions of the others hold.
    hooks.iter().rev().try_for_each(|hook| {
        let group = hook.group_path();
        let is_alone = is_alone(hook, &changes.value(&place.hooks)?);
        changes.remove(
            &place.hooks,
            if is_alone {
                group
            } else {
                group.key("hooks").key(hook.index.to_string())
            },
        )
    })
}

fn is_alone(hook: &Hook, settings: &Value) -> bool {
    items(&hook.group(settings)["hooks"]).len() == 1
}

fn is_aq(job: &Job<'_>, program: &Path) -> bool {
    program.ends_with("aq") || program == job.program
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
