//! What Claude Code and Codex share: hook commands that take JSON, and an MCP server, listed in their settings.

mod doctor;
mod entries;
pub(super) mod hook;
mod hook_entries;
mod install;

use std::path::{Path, PathBuf};

use anyhow::Result;
use aq_core::model::BoxFuture;
use optimizer_gate::{Host, KeyPath, Target};
use serde_json::Value;

pub(super) use self::doctor::{Installed, doctor, host_command, read_config};
pub(super) use self::entries::{items, own_hooks};
pub(super) use self::hook_entries::HookEntry;
pub(crate) use self::hook_entries::StopEntry;
pub(super) use self::install::{install, is_installed, narrow_guards, uninstall};
use crate::Context;
use crate::engines::Name;
use crate::setup::{Changes, Check, Installation, Scope};

/// How one such host differs from the others.
pub(super) trait AgentCli: Sync {
    fn host(&self) -> Host;

    /// The engine that reviews with the host's own login.
    fn engine(&self) -> Name;

    /// The hooks that it needs beside those of every host.
    fn extra_hooks(&self) -> &'static [HookEntry];

    /// The answer to the end of a turn that has the agent go on with `findings`, and shows `line` to the user.
    fn hand_back(&self, event: &str, line: &str, findings: &str) -> Value;

    /// Whether a hook can have the user decide about a tool call.
    fn can_ask(&self) -> bool;

    /// The folder of the user's own settings.
    fn user_folder(&self, context: &Context) -> PathBuf {
        let folder = self.host().folder(&context.env).unwrap_or_default();
        context.cwd.join(folder)
    }

    /// Where aq's entries go.
    fn files(&self, context: &Context, target: &Target, scope: Scope) -> SettingsFiles;

    /// The entry that starts `program` as an MCP server.
    fn server_entry(&self, program: &Path) -> Value;

    /// The variables that the entry must list under `env_vars`, in a host that passes on no others.
    fn server_variables(&self, _: &Context) -> Vec<String> {
        Vec::new()
    }

    /// Does the rest of an install, once the entries are in `changes`.
    fn finish_install(&self, installation: &Installation<'_>, changes: &mut Changes) -> Result<()>;

    /// Does the rest of an uninstall from `scope`, once the entries are out.
    fn finish_uninstall(&self, _: &Installation<'_>, _: Scope, _: &mut Changes) -> Result<()> {
        Ok(())
    }

    /// Asks the host whether it would run the hooks in `found`, of which the last is the nearest.
    /// Hosts skip hooks without a word.
    fn check_hooks<'a>(
        &'a self,
        installation: &'a Installation<'a>,
        found: &'a [Installed],
    ) -> BoxFuture<'a, Vec<Check>>;

    /// The name and the input of a tool call that edits `file`.
    fn trial_edit(&self, file: &str) -> (&'static str, Value);
}

/// Where one installation's entries are.
#[derive(PartialEq)]
pub(super) struct SettingsFiles {
    pub hooks: PathBuf,
    pub servers: PathBuf,
    /// The key of aq's MCP server in `servers`.
    pub server: KeyPath,
}

impl SettingsFiles {
    /// The server as a receipt names it.
    fn server_record(&self) -> (PathBuf, Vec<String>) {
        (self.servers.clone(), self.server.keys().to_vec())
    }
}
