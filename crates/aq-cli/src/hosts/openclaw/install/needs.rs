//! The edits that OpenClaw's config needs for aq to work in it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::added::Edit;
use super::config::Config;
use crate::Context;
use crate::hosts::openclaw::hook::REVIEWER_AGENT;
use crate::settings::{Guard, Settings};
use crate::tools::TOOLS;

const ENTRY: &str = "plugins.entries.aq";

/// A plugin whose work one of the guards does, and the settings that they share.
pub(super) struct Predecessor {
    pub id: &'static str,
    guard: Guard,
    settings: &'static [&'static str],
}

const PREDECESSORS: [Predecessor; 4] = [
    Predecessor {
        id: "autoquality-claw",
        guard: Guard::Loop,
        settings: &[
            "rulesPath",
            "anthropicApiKeyEnv",
            "gatekeeperModel",
            "defaultReviewerModel",
            "defaultFixerModel",
            "reviewerAgentId",
            "fixerAgentId",
            "maxIterations",
            "loopTimeoutSeconds",
            "subagentRunTimeoutSeconds",
            "emitLivenessUpdates",
            "mutatingTools",
        ],
    },
    Predecessor {
        id: "compact-review",
        guard: Guard::Compaction,
        settings: &["workspaceDir", "minScoreToAlert", "telegramChatId"],
    },
    Predecessor {
        id: "agent-optimizer",
        guard: Guard::Gate,
        settings: &[],
    },
    Predecessor {
        id: "autoreview",
        guard: Guard::Review,
        settings: &[],
    },
];

/// How long a hook may take, in milliseconds, and the guards that need that.
const TIMEOUTS: [(&str, u32, &[Guard]); 6] = [
    ("reply_payload_sending", 600_000, &[Guard::Loop]),
    ("before_agent_finalize", 600_000, &[Guard::Loop]),
    ("agent_end", 600_000, &[Guard::Loop]),
    (
        "before_prompt_build",
        90_000,
        &[Guard::Loop, Guard::Compaction],
    ),
    ("before_tool_call", 90_000, &[Guard::Loop, Guard::Gate]),
    ("after_compaction", 90_000, &[Guard::Compaction]),
];

/// A config with all that aq needs, and the edits that led to it.
pub(super) struct Needs {
    pub config: Config,
    pub edits: Vec<Edit>,
    pub settings: Settings,
    /// The plugins that are switched off.
    pub replaced: Vec<&'static str>,
}

impl Needs {
    /// What `config` lacks for `program` to run the guards in `only`, or else those of the settings.
    pub(super) fn of(
        context: &Context,
        config: Config,
        program: &Path,
        only: Option<&[Guard]>,
    ) -> Result<Self> {
        let settings = config.settings(context)?;
        let mut needs = Self {
            config,
            edits: Vec::new(),
            settings,
            replaced: Vec::new(),
        };
        needs.set(&format!("{ENTRY}.enabled"), true);
        needs.set(&format!("{ENTRY}.config.aqPath"), json!(program));
        // The plugin reads no settings but its own, and has to know which hooks to leave out.
        let guards = only.map_or(needs.settings.guards.clone(), <[Guard]>::to_vec);
        if only.is_some() || guards != Settings::default().guards {
            needs.set(&format!("{ENTRY}.config.guards"), json!(guards));
        }
        for predecessor in PREDECESSORS
            .iter()
            .filter(|predecessor| guards.contains(&predecessor.guard))
        {
            needs.replace(predecessor);
        }
        needs.settings = needs.config.settings(context)?;
        // A list with aq alone in it would shut every other plugin out.
        if !needs.config.list("plugins.allow").is_empty() {
            needs.add("plugins.allow", "aq");
        }
        needs.hooks();
        needs.tools();
        needs.grants();
        Ok(needs)
    }

    pub(super) fn has_any(&self, guards: &[Guard]) -> bool {
        guards
            .iter()
            .any(|guard| self.settings.guards.contains(guard))
    }

    /// Whether a sandbox would need a copy of aq.
    pub(super) fn wants_helper(&self) -> bool {
        self.has_any(&[Guard::Loop, Guard::Review]) && !self.config.sandboxes().is_empty()
    }

    fn replace(&mut self, predecessor: &Predecessor) {
        let path = format!("plugins.entries.{}", predecessor.id);
        let entry = self.config.get(&path).clone();
        let is_listed = self.config.list("plugins.allow").contains(&predecessor.id);
        if entry["enabled"] == false || entry.is_null() && !is_listed {
            return;
        }
        for key in predecessor.settings {
            self.set_if_absent(
                &format!("{ENTRY}.config.{key}"),
                entry["config"][key].clone(),
            );
        }
        self.set(&format!("{path}.enabled"), false);
        self.replaced.push(predecessor.id);
    }

    fn hooks(&mut self) {
        if self.has_any(&[Guard::Loop, Guard::Compaction]) {
            self.set(&format!("{ENTRY}.hooks.allowConversationAccess"), true);
        }
        for (hook, millis, guards) in TIMEOUTS {
            if self.has_any(guards) {
                self.set_if_absent(&format!("{ENTRY}.hooks.timeouts.{hook}"), millis);
            }
        }
    }

    fn tools(&mut self) {
        for tool in &TOOLS {
            if self.has_any(&[tool.guard]) {
                self.allow("tools", tool.name);
            }
        }
        // The sandbox's own list keeps the host's config and transcripts from it, as before.
        if self.wants_helper() && self.has_any(&[Guard::Review]) {
            self.allow("tools.sandbox.tools", "autoreview");
        }
    }

    /// The host refuses `alsoAllow` beside `allow`.
    fn allow(&mut self, policy: &str, tool: &str) {
        let has_own_list = !self.config.list(&format!("{policy}.allow")).is_empty();
        self.add(
            &format!(
                "{policy}.{}",
                if has_own_list { "allow" } else { "alsoAllow" }
            ),
            tool,
        );
    }

    fn grants(&mut self) {
        if !self.has_any(&[Guard::Loop, Guard::Review]) {
            return;
        }
        let settings = self.settings.clone();
        let named = [
            settings.model,
            settings.default_reviewer_model,
            settings.gatekeeper_model,
            settings.default_fixer_model,
        ];
        let named = named
            .iter()
            .flatten()
            .chain(settings.allowed_models.iter().flatten());
        let models: BTreeSet<String> = named.map(|name| self.config.full_name(name)).collect();
        self.grant("llm", &models);
        if self.has_any(&[Guard::Loop]) {
            self.grant("subagent", &models);
        }
        let names_an_agent = settings
            .reviewer_agent_id
            .is_some_and(|id| id != REVIEWER_AGENT);
        if names_an_agent || self.config.agents().len() > 1 {
            self.set(&format!("{ENTRY}.llm.allowAgentIdOverride"), true);
        }
    }

    fn grant(&mut self, service: &str, models: &BTreeSet<String>) {
        let (switch, list) = (
            format!("{ENTRY}.{service}.allowModelOverride"),
            format!("{ENTRY}.{service}.allowedModels"),
        );
        let allows_any = self.config.get(&switch) == true && self.config.get(&list).is_null();
        for model in models.iter().filter(|_| !allows_any) {
            self.set(&switch, true);
            self.add(&list, model);
        }
    }

    fn set(&mut self, path: &str, value: impl Into<Value>) {
        let (value, before) = (value.into(), self.config.get(path).clone());
        if value != before {
            self.make(Edit::Set {
                path: path.to_owned(),
                value,
                before,
            });
        }
    }

    fn set_if_absent(&mut self, path: &str, value: impl Into<Value>) {
        if self.config.get(path).is_null() {
            self.set(path, value);
        }
    }

    fn add(&mut self, path: &str, item: &str) {
        if !self.config.list(path).contains(&item) {
            self.make(Edit::Add {
                path: path.to_owned(),
                item: item.to_owned(),
            });
        }
    }

    fn make(&mut self, edit: Edit) {
        edit.preview(&mut self.config);
        self.edits.push(edit);
    }
}
