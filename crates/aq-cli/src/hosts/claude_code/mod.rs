//! Claude Code: where it differs from the other [`AgentCli`].

mod doctor;
mod exclude;

use std::path::Path;

use anyhow::Result;
use aq_core::model::BoxFuture;
use optimizer_gate::{Host, KeyPath, Target};
use serde_json::{Value, json};

use super::agent_cli::{AgentCli, HookEntry, Installed, SettingsFiles, StopEntry};
use crate::Context;
use crate::engines::Name;
use crate::setup::{Changes, Check, Installation, Scope};

const EXTRA_HOOKS: [HookEntry; 6] = [
    HookEntry::stop(StopEntry::Foreground),
    HookEntry::stop(StopEntry::Background),
    HookEntry::on("SessionEnd"),
    HookEntry::on("PostToolUseFailure"),
    HookEntry::on("PreCompact"),
    HookEntry::on("PostCompact"),
];

pub(super) struct ClaudeCode;

impl AgentCli for ClaudeCode {
    fn host(&self) -> Host {
        Host::ClaudeCode
    }

    fn engine(&self) -> Name {
        Name::Claude
    }

    fn extra_hooks(&self) -> &'static [HookEntry] {
        &EXTRA_HOOKS
    }

    /// Claude Code would show `"decision": "block"` as a fault in the hook.
    fn hand_back(&self, event: &str, line: &str, findings: &str) -> Value {
        json!({
            "systemMessage": line,
            "hookSpecificOutput": {"hookEventName": event, "additionalContext": findings},
        })
    }

    fn can_ask(&self) -> bool {
        true
    }

    fn files(&self, context: &Context, target: &Target, scope: Scope) -> SettingsFiles {
        let env = &context.env;
        let servers = context
            .cwd
            .join(self.host().servers_file(env).unwrap_or_default());
        let (hooks, table) = match scope {
            Scope::User => {
                let folder = self.user_folder(context);
                (folder.join("settings.json"), KeyPath::from("mcpServers"))
            }
            // The server goes in the user's file, since the project's own `.mcp.json` is shared with the team.
            Scope::Project => {
                let root = target.root(env);
                let repository = target.main_checkout().unwrap_or_else(|| root.clone());
                let project = KeyPath::from("projects").key(repository.to_string_lossy());
                (
                    root.join(exclude::LOCAL_SETTINGS),
                    project.key("mcpServers"),
                )
            }
        };
        SettingsFiles {
            hooks,
            servers,
            server: table.key("aq"),
        }
    }

    fn server_entry(&self, program: &Path) -> Value {
        json!({"type": "stdio", "command": program, "args": ["mcp"]})
    }

    fn finish_install(&self, installation: &Installation<'_>, changes: &mut Changes) -> Result<()> {
        let root = installation.target.root(&installation.context.env);
        let creates_local_settings =
            installation.scope == Scope::Project && !root.join(exclude::LOCAL_SETTINGS).exists();
        if creates_local_settings {
            exclude::add(&root, changes)?;
        }
        changes
            .note("Start a new Claude Code session. `aq doctor` says whether the guards are live.");
        Ok(())
    }

    fn finish_uninstall(
        &self,
        installation: &Installation<'_>,
        scope: Scope,
        changes: &mut Changes,
    ) -> Result<()> {
        let root = installation.target.root(&installation.context.env);
        if scope == Scope::Project
            && changes
                .bytes(&root.join(exclude::LOCAL_SETTINGS))?
                .is_none()
        {
            exclude::remove(&root, changes)?;
        }
        Ok(())
    }

    fn check_hooks<'a>(
        &'a self,
        installation: &'a Installation<'a>,
        found: &'a [Installed],
    ) -> BoxFuture<'a, Vec<Check>> {
        Box::pin(doctor::check_hooks(installation, found))
    }

    fn trial_edit(&self, file: &str) -> (&'static str, Value) {
        ("Write", json!({"file_path": file, "content": ""}))
    }
}
