//! Adds, finds and removes aq's hooks and its MCP server, among the user's own.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use aq_core::text::shell_word;
use optimizer_gate::{Host, KeyPath};
use serde_json::{Value, json};

use super::{AgentCli, SettingsFiles, StopEntry, hook_entries};
use crate::setup::{Changes, Installation, Scope, value_at};

/// Where Codex lists the variables that an MCP server gets.
const VARIABLES_KEY: &str = "env_vars";

/// One of aq's hooks in a file.
pub(in crate::hosts) struct OwnHook {
    pub event: String,
    /// Its group's position among those of the event.
    group: usize,
    /// Its own position in the group.
    index: usize,
    pub program: PathBuf,
}

/// aq's entries in one scope of a host's settings.
pub(super) struct Entries<'a> {
    agent: &'a dyn AgentCli,
    installation: &'a Installation<'a>,
    pub files: SettingsFiles,
}

impl OwnHook {
    fn group_path(&self) -> KeyPath {
        KeyPath::from("hooks")
            .key(&self.event)
            .key(self.group.to_string())
    }

    /// The whole group that it is in.
    pub(super) fn group<'a>(&self, settings: &'a Value) -> &'a Value {
        &settings["hooks"][&self.event][self.group]
    }

    /// Whether it is the `Stop` hook as the first release wrote it.
    pub(super) fn is_plain_stop(&self, host: Host, settings: &Value) -> bool {
        let group = hook_entries::plain_stop_group(&hook_command(host, &self.program));
        self.event == "Stop" && *self.group(settings) == group
    }

    fn is_alone(&self, settings: &Value) -> bool {
        items(&self.group(settings)["hooks"]).len() == 1
    }
}

impl<'a> Entries<'a> {
    pub(super) fn new(
        agent: &'a dyn AgentCli,
        installation: &'a Installation<'a>,
        scope: Scope,
    ) -> Self {
        let files = agent.files(installation.context, &installation.target, scope);
        Self {
            agent,
            installation,
            files,
        }
    }

    /// Brings aq's groups up to date where they stand, since Codex trusts a hook by its position.
    pub(super) fn add_hooks(&self, changes: &mut Changes) -> Result<()> {
        let file = &self.files.hooks;
        let settings = changes.value(file)?;
        let mut old = own_hooks(self.installation, &settings);
        let mut new = Vec::new();
        for (event, group) in wanted_groups(self.agent, &self.installation.program) {
            let can_be_reused = |hook: &OwnHook| hook.event == event && hook.is_alone(&settings);
            match old.iter().position(can_be_reused) {
                Some(found) => changes.set(file, old.remove(found).group_path(), group)?,
                None => new.push((event, group)),
            }
        }
        self.remove(&old, changes)?;
        for (event, group) in new {
            changes.append(file, KeyPath::from("hooks").key(event), group)?;
        }
        Ok(())
    }

    pub(super) fn remove_hooks(&self, changes: &mut Changes) -> Result<()> {
        let settings = changes.value(&self.files.hooks)?;
        let hooks = self.installed_hooks(changes)?;
        if hooks.len() < own_hooks(self.installation, &settings).len() {
            changes.note(format!(
                "{} has hooks that start aq and that aq did not add; they stay.",
                self.files.hooks.display()
            ));
        }
        let is_followed_by_the_users = |hook: &OwnHook| {
            let later = items(&settings["hooks"][&hook.event]).len() - hook.group - 1;
            let is_later = |other: &&OwnHook| other.event == hook.event && other.group > hook.group;
            later > hooks.iter().filter(is_later).count()
        };
        if self.agent.host() == Host::Codex && hooks.iter().any(is_followed_by_the_users) {
            changes.note(
                "Hooks of yours that stood after aq's have moved. Codex skips them until you start \
                 `codex` and trust them again.",
            );
        }
        self.remove(&hooks, changes)
    }

    /// Whether an install added the MCP server that is there. The hooks help to tell, so ask before they change.
    pub(super) fn owns_server(&self, changes: &mut Changes) -> Result<bool> {
        let Some(server) = self.server(changes)? else {
            return Ok(false);
        };
        let Some(program) = server_program(self.installation, &server) else {
            return Ok(false);
        };
        // The variables differ with the release, and with the user's providers.
        let mut fixed_part = server.clone();
        if let Some(keys) = fixed_part.as_object_mut() {
            keys.shift_remove(VARIABLES_KEY);
        }
        let is_as_written = fixed_part == self.agent.server_entry(program);
        let has_hooks = !self.installed_hooks(changes)?.is_empty();
        // A receipt outlives an install that was rolled back, and an install outlives a state folder that was lost.
        let receipt = &changes.receipt;
        if receipt.servers.contains(&self.files.server_record()) {
            return Ok(has_hooks || is_as_written);
        }
        let is_receipt_lost = !receipt.installations.contains_key(&self.files.hooks);
        Ok(has_hooks && is_as_written && is_receipt_lost)
    }

    /// Of a server that is aq's already it sets the program and adds variables, so that what the user added stays.
    pub(super) fn add_server(&self, is_own: bool, changes: &mut Changes) -> Result<()> {
        let (file, key) = (&self.files.servers, &self.files.server);
        let program = &self.installation.program;
        match self.server(changes)? {
            None => {
                let mut server = self.agent.server_entry(program);
                if let Some(variables) = self.more_variables(&server) {
                    server[VARIABLES_KEY] = variables;
                }
                changes.set(file, key.clone(), server)?;
            }
            Some(server) if is_own => {
                changes.set(file, key.key("command"), json!(program))?;
                if let Some(variables) = self.more_variables(&server) {
                    changes.set(file, key.key(VARIABLES_KEY), variables)?;
                }
            }
            Some(server) => {
                ensure!(
                    server_program(self.installation, &server).is_some(),
                    "{} already has an MCP server called `aq`, which is not this program; rename it first",
                    file.display()
                );
                return self.remove_server(false, changes);
            }
        }
        changes.receipt.servers.insert(self.files.server_record());
        Ok(())
    }

    /// The variables of `server` with those that it lacks, if it lacks any.
    fn more_variables(&self, server: &Value) -> Option<Value> {
        let listed = items(&server[VARIABLES_KEY]);
        let mut variables = listed.to_vec();
        for name in self.agent.server_variables(self.installation.context) {
            if !variables.contains(&json!(name)) {
                variables.push(json!(name));
            }
        }
        (variables.len() > listed.len()).then(|| variables.into())
    }

    /// Gives up aq's claim to the server, and removes it only if it is aq's own.
    pub(super) fn remove_server(&self, is_own: bool, changes: &mut Changes) -> Result<()> {
        changes.receipt.servers.remove(&self.files.server_record());
        if is_own {
            return changes.remove(&self.files.servers, self.files.server.clone());
        }
        let starts_aq = |server: Value| server_program(self.installation, &server).is_some();
        if self.server(changes)?.is_some_and(starts_aq) {
            changes.note(format!(
                "aq did not add the MCP server `aq` in {}; it stays as it is.",
                self.files.servers.display()
            ));
        }
        Ok(())
    }

    /// The MCP server called `aq`, whoever wrote it.
    fn server(&self, changes: &mut Changes) -> Result<Option<Value>> {
        let settings = changes.value(&self.files.servers)?;
        Ok(value_at(&settings, self.files.server.keys()).cloned())
    }

    /// The hooks that an install added. Without its receipt, those that are exactly as it writes them.
    fn installed_hooks(&self, changes: &mut Changes) -> Result<Vec<OwnHook>> {
        let settings = changes.value(&self.files.hooks)?;
        let mut hooks = own_hooks(self.installation, &settings);
        if !changes
            .receipt
            .installations
            .contains_key(&self.files.hooks)
        {
            hooks.retain(|hook| {
                let written = (hook.event.as_str(), hook.group(&settings).clone());
                wanted_groups(self.agent, &hook.program).contains(&written)
                    || hook.is_plain_stop(self.agent.host(), &settings)
            });
        }
        Ok(hooks)
    }

    fn remove(&self, hooks: &[OwnHook], changes: &mut Changes) -> Result<()> {
        let file = &self.files.hooks;
        // From the end, so that the positions of the others hold.
        for hook in hooks.iter().rev() {
            let mut path = hook.group_path();
            if !hook.is_alone(&changes.value(file)?) {
                path = path.key("hooks").key(hook.index.to_string());
            }
            changes.remove(file, path)?;
        }
        Ok(())
    }
}

/// The shell line that starts `program` as the host's hook.
pub(super) fn hook_command(host: Host, program: &Path) -> String {
    let program = shell_word(&program.to_string_lossy());
    format!("{program} hook {}", host.slug())
}

/// The groups that the host needs, each under its event.
pub(super) fn wanted_groups(agent: &dyn AgentCli, program: &Path) -> Vec<(&'static str, Value)> {
    hook_entries::groups(agent, &hook_command(agent.host(), program))
}

/// The hooks in `settings` that do nothing but start an aq, wherever that one is.
pub(in crate::hosts) fn own_hooks(
    installation: &Installation<'_>,
    settings: &Value,
) -> Vec<OwnHook> {
    let mut hooks = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for (group, entry) in items(groups).iter().enumerate() {
            for (index, hook) in items(&entry["hooks"]).iter().enumerate() {
                let command = hook["command"].as_str().unwrap_or_default();
                if let Some(program) = hook_program(installation, command) {
                    let event = event.clone();
                    hooks.push(OwnHook {
                        event,
                        group,
                        index,
                        program,
                    });
                }
            }
        }
    }
    hooks
}

/// The aq that `command` starts, if it is a line that an install writes.
fn hook_program(installation: &Installation<'_>, command: &str) -> Option<PathBuf> {
    let program = PathBuf::from(shlex::Shlex::new(command).next()?);
    let flag = command.strip_prefix(&hook_command(installation.target.host, &program))?;
    let is_as_written = StopEntry::ALL.iter().any(|entry| entry.flag() == flag);
    (is_as_written && is_aq(installation, &program)).then_some(program)
}

/// The aq that an MCP entry starts, if it starts one.
pub(super) fn server_program<'a>(
    installation: &Installation<'_>,
    server: &'a Value,
) -> Option<&'a Path> {
    let program = Path::new(server["command"].as_str()?);
    (is_aq(installation, program) && server["args"][0] == "mcp").then_some(program)
}

fn is_aq(installation: &Installation<'_>, program: &Path) -> bool {
    program.ends_with("aq") || program == installation.program
}

/// The items of a list. Any other value has none.
pub(in crate::hosts) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
