//! What OpenClaw's config says, as far as it bears on aq.

use anyhow::Result;
use serde_json::Value;

use crate::Context;
use crate::hosts::openclaw::hook::with_provider;
use crate::settings::Settings;

/// The keys of the plugin's config that are not among aq's settings.
const PLUGIN_KEYS: [&str; 2] = ["aqPath", "approvalTimeoutSeconds"];

/// The config, with its includes merged in.
#[derive(Clone)]
pub(super) struct Config(pub Value);

impl Config {
    /// The value at a dotted path, or null.
    pub(super) fn get(&self, path: &str) -> &Value {
        path.split('.').fold(&self.0, |value, key| &value[key])
    }

    /// The strings of the list at a dotted path.
    pub(super) fn list(&self, path: &str) -> Vec<&str> {
        self.get(path)
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect()
    }

    /// The settings that the plugin would run aq with.
    pub(super) fn settings(&self, context: &Context) -> Result<Settings> {
        let mut keys = self
            .get("plugins.entries.aq.config")
            .as_object()
            .cloned()
            .unwrap_or_default();
        keys.retain(|key, value| !value.is_null() && !PLUGIN_KEYS.contains(&&**key));
        Settings::load(context, keys)
    }

    /// The id and the entry of each configured agent.
    pub(super) fn agents(&self) -> Vec<(&str, &Value)> {
        let by_key = self
            .get("agents.entries")
            .as_object()
            .into_iter()
            .flatten()
            .map(|(id, agent)| (&**id, agent));
        let listed = self.get("agents.list").as_array().into_iter().flatten();
        by_key
            .chain(listed.filter_map(|agent| Some((agent["id"].as_str()?, agent))))
            .collect()
    }

    /// The model of `agent`, or the default one.
    pub(super) fn model_of(&self, agent: &str) -> Option<&str> {
        let own = self
            .agents()
            .into_iter()
            .filter(|(id, _)| id.eq_ignore_ascii_case(agent))
            .map(|(_, entry)| entry);
        let mut models = own
            .chain([self.get("agents.defaults")])
            .map(|entry| &entry["model"]);
        models.find_map(|model| model.as_str().or(model["primary"].as_str()))
    }

    /// `name` as the `provider/model` that a grant must name.
    pub(super) fn full_name(&self, name: &str) -> String {
        let mut known = self
            .get("agents.defaults.models")
            .as_object()
            .into_iter()
            .flatten();
        if let Some((full, _)) = known.find(|(_, model)| model["alias"] == name) {
            return full.clone();
        }
        match (
            with_provider(name),
            self.model_of("main")
                .and_then(|model| model.split_once('/')),
        ) {
            (bare, Some((provider, _))) if !bare.contains('/') => format!("{provider}/{bare}"),
            (full, _) => full,
        }
    }

    /// The backend of each sandbox that an agent may run in.
    pub(super) fn sandboxes(&self) -> Vec<&str> {
        let defaults = self.get("agents.defaults.sandbox");
        let own = self
            .agents()
            .into_iter()
            .map(|(_, agent)| &agent["sandbox"]);
        let on = own.chain([defaults]).filter_map(|sandbox| {
            let setting = |key| sandbox[key].as_str().or(defaults[key].as_str());
            setting("mode")
                .filter(|mode| *mode != "off")
                .map(|_| setting("backend").unwrap_or("docker"))
        });
        on.collect()
    }

    /// Whether a rule of `tools.deny` keeps one of aq's tools from every agent.
    pub(super) fn denies(&self, tool: &str) -> bool {
        self.list("tools.deny")
            .iter()
            .map(|rule| rule.trim().to_lowercase())
            .any(|rule| match rule.split_once('*') {
                Some((start, end)) => {
                    tool.starts_with(start) && tool.contains(end.trim_end_matches('*'))
                }
                None => [tool, "aq", "group:plugins"].contains(&&*rule),
            })
    }

    /// Whether a chat is set up in which a person can be asked.
    pub(super) fn has_approvers(&self) -> bool {
        let mut channels = self
            .get("channels")
            .as_object()
            .into_iter()
            .flatten()
            .flat_map(|(_, channel)| {
                channel["accounts"]
                    .as_object()
                    .into_iter()
                    .flat_map(|accounts| accounts.values())
                    .chain([channel])
            });
        let has_owner = !self
            .get("commands.ownerAllowFrom")
            .as_array()
            .is_none_or(Vec::is_empty);
        self.get("approvals.plugin.enabled") == true
            || channels.any(|channel| {
                let approvals = &channel["execApprovals"];
                let is_on = approvals["enabled"] == true || approvals["enabled"] == "auto";
                is_on && (has_owner || !approvals["approvers"].as_array().is_none_or(Vec::is_empty))
            })
    }

    /// A key that the user set and that keeps the plugin, or a part of it, from working.
    pub(super) fn obstacle(&self) -> Option<String> {
        let switches = [
            "plugins.enabled",
            "plugins.entries.aq.config.enabled",
            "plugins.entries.aq.hooks.allowPromptInjection",
        ];
        let is_off = switches
            .into_iter()
            .find(|key| self.get(key) == false)
            .map(|key| format!("{key} is false"));
        is_off.or_else(|| {
            self.list("plugins.deny")
                .contains(&"aq")
                .then(|| "plugins.deny lists aq".to_owned())
        })
    }
}
