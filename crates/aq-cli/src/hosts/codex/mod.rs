//! Codex: where it differs from the other [`AgentCli`].

mod doctor;

use std::path::Path;

use anyhow::Result;
use aq_core::model::BoxFuture;
use aq_core::os::{Env, is_work_tree};
use optimizer_gate::{Host, KeyPath, Target};
use serde_json::{Value, json};

use super::agent_cli::{AgentCli, HookEntry, Installed, SettingsFiles, StopEntry, own_hooks};
use crate::Context;
use crate::engines::{self, Name};
use crate::setup::{Changes, Check, Installation, Scope};

/// Codex starts a server with next to no environment. These find aq's settings and state, and the reviewer's login.
const SERVER_VARIABLES: &[&str] = &[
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
    "CODEX_ACCESS_TOKEN",
    "CODEX_CA_CERTIFICATE",
    "CODEX_OSS_BASE_URL",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_ROLE_ARN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "DBUS_SESSION_BUS_ADDRESS",
];

/// Codex's own limit for a tool call is shorter than a review of several passes.
const TOOL_TIMEOUT_SECONDS: u32 = 1800;

const KEEP_ONE: &str = "remove one set with `aq uninstall codex --scope project` or `--scope user`";

pub(super) struct Codex;

impl AgentCli for Codex {
    fn host(&self) -> Host {
        Host::Codex
    }

    fn engine(&self) -> Name {
        Name::Codex
    }

    fn extra_hooks(&self) -> &'static [HookEntry] {
        const { &[HookEntry::stop(StopEntry::Only)] }
    }

    fn hand_back(&self, _: &str, line: &str, findings: &str) -> Value {
        json!({"systemMessage": line, "decision": "block", "reason": findings})
    }

    /// Codex takes `ask` for a broken hook, and runs the tool.
    fn can_ask(&self) -> bool {
        false
    }

    fn files(&self, context: &Context, target: &Target, scope: Scope) -> SettingsFiles {
        let env = &context.env;
        let (hooks_folder, config_folder) = match scope {
            Scope::User => {
                let folder = self.user_folder(context);
                (folder.clone(), folder)
            }
            Scope::Project => {
                let root = target.root(env);
                // In any work tree, Codex takes its hooks from the main one.
                let main = target.main_checkout().filter(|_| is_work_tree(&root));
                (
                    main.as_ref().unwrap_or(&root).join(".codex"),
                    root.join(".codex"),
                )
            }
        };
        SettingsFiles {
            hooks: hooks_folder.join("hooks.json"),
            servers: config_folder.join("config.toml"),
            server: KeyPath::from("mcp_servers").key("aq"),
        }
    }

    fn server_entry(&self, program: &Path) -> Value {
        json!({
            "command": program,
            "args": ["mcp"],
            "tool_timeout_sec": TOOL_TIMEOUT_SECONDS,
        })
    }

    fn server_variables(&self, context: &Context) -> Vec<String> {
        let fixed = SERVER_VARIABLES.iter().chain(Env::PROXIES);
        let mut names: Vec<String> = fixed.map(|&name| name.into()).collect();
        names.extend(engines::codex_provider_variables(&context.env));
        let settings = context.settings().unwrap_or_default();
        for name in settings.pass_env {
            // Codex knows no patterns, so one stands for the variables that fit it now.
            if name.ends_with('*') {
                let fitting = context.env.only(&[&name]);
                names.extend(
                    fitting
                        .iter()
                        .map(|(name, _)| name.to_string_lossy().into_owned()),
                );
            } else {
                names.push(name);
            }
        }
        names.push(settings.anthropic_api_key_env);
        names
    }

    fn finish_install(&self, installation: &Installation<'_>, changes: &mut Changes) -> Result<()> {
        let files_of = |scope| self.files(installation.context, &installation.target, scope);
        let (user, project) = (files_of(Scope::User), files_of(Scope::Project));
        // In the home folder, the project's files are the user's.
        if user != project {
            let other = match installation.scope {
                Scope::User => project,
                Scope::Project => {
                    changes.note(
                        "Codex has no private file for a project. These name a path on this machine: \
                         do not commit them.",
                    );
                    user
                }
            };
            let has_hooks = |settings: Value| !own_hooks(installation, &settings).is_empty();
            if changes.value(&other.hooks).is_ok_and(has_hooks) {
                let other = other.hooks.display();
                changes.note(format!(
                    "{other} has aq's hooks too, and Codex runs both: {KEEP_ONE}."
                ));
            }
        }
        changes.note(
            "Codex skips hooks that you have not trusted. Start `codex`, trust them, then run `aq doctor`.",
        );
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
        let patch = format!("*** Begin Patch\n*** Delete File: {file}\n*** End Patch\n");
        ("apply_patch", json!({"command": patch}))
    }
}
