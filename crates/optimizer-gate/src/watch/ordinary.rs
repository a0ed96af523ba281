//! What the hosts write into their own files in the ordinary way, and what of those files is compared at all.

use std::collections::BTreeMap;
use std::path::Path;

use aq_core::os::Host;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::diff::{Difference, differences};
use crate::document::{Document, Edit, Format, KeyPath};
use crate::files::Content;
use crate::target::CLAUDE_STATE;

/// The keys that a host writes when the user picks a model or a theme, or answers one of its own dialogs.
fn ordinary_keys(host: Host) -> &'static str {
    match host {
        Host::ClaudeCode => {
            "$schema advisorModel alwaysThinkingEnabled disabledMcpjsonServers editorMode effortLevel \
             enabledMcpjsonServers fastMode feedbackSurveyState language model outputStyle spinnerTipsEnabled theme \
             tui verbose viewMode voice voiceEnabled"
        }
        Host::Codex => {
            "hooks.state.*.trusted_hash marketplaces.*.last_revision marketplaces.*.last_updated model \
             model_reasoning_effort notice personality plan_mode_reasoning_effort projects.*.trust_level \
             service_tier tui"
        }
        Host::OpenClaw => "agents.*.allowlist meta plugins.installs socket ui wizard",
    }
}

/// The part of `~/.claude.json` that is a setting. The rest is state, which changes in every turn.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaudeServers {
    #[serde(skip_serializing_if = "Map::is_empty")]
    mcp_servers: Map<String, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    projects: BTreeMap<String, ClaudeServers>,
}

impl ClaudeServers {
    fn parse(content: &Content) -> Option<Self> {
        let mut servers: Self = serde_json::from_slice(&content.bytes).ok()?;
        servers
            .projects
            .retain(|_, project| !project.mcp_servers.is_empty());
        Some(servers)
    }

    fn by_key(self) -> BTreeMap<KeyPath, Value> {
        let in_project = |(folder, project): (String, Self)| {
            (
                KeyPath::from("projects").key(folder).key("mcpServers"),
                project.mcp_servers.into(),
            )
        };
        self.projects
            .into_iter()
            .map(in_project)
            .chain([("mcpServers".into(), self.mcp_servers.into())])
            .collect()
    }
}

/// The part of a file that is compared and kept.
pub(super) fn watched_part(path: &Path, content: Option<Content>) -> Option<Content> {
    let content = content?;
    match path
        .ends_with(CLAUDE_STATE)
        .then(|| ClaudeServers::parse(&content))
        .flatten()
    {
        Some(servers) => Some(Content {
            bytes: serde_json::to_vec(&servers).ok()?.into(),
            ..content
        }),
        None => Some(content),
    }
}

/// The whole file with `kept` as its [`watched_part`], and all else as it is in `present`.
pub(super) fn with_watched_part(
    path: &Path,
    kept: Option<Content>,
    present: Option<&Content>,
) -> Option<Content> {
    let merge = || {
        let present = present.filter(|_| path.ends_with(CLAUDE_STATE))?;
        let old = kept
            .as_ref()
            .map_or(Some(ClaudeServers::default()), ClaudeServers::parse)?
            .by_key();
        let mut wanted = ClaudeServers::parse(present)?.by_key();
        wanted
            .values_mut()
            .for_each(|servers| *servers = Map::new().into());
        wanted.extend(old);
        let edits: Vec<Edit> = wanted
            .into_iter()
            .map(|(key, servers)| Edit::Set(key, servers))
            .collect();
        let edited = document(Host::ClaudeCode, path, Some(present))?
            .edit_all(&edits)
            .ok()?;
        Some(Content {
            bytes: edited.text().as_bytes().into(),
            mode: present.mode,
        })
    };
    merge().or(kept)
}

/// Whether a host saves the user's "don't ask again" in this file.
pub(super) fn holds_saved_rules(path: &Path) -> bool {
    path.ends_with("settings.local.json") || path.ends_with("rules/default.rules")
}

/// The rules in such a file: the entries of Claude Code's `permissions.allow`, or the lines of Codex's rules.
pub(super) fn saved_rules(path: &Path, content: &Content) -> Vec<String> {
    if path.ends_with("default.rules") {
        return lines(Some(content));
    }
    let settings: Value = serde_json::from_slice(&content.bytes).unwrap_or_default();
    let rules = settings["permissions"]["allow"]
        .as_array()
        .into_iter()
        .flatten();
    rules.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Whether a host could have saved `rule` when it asked about this call. `command` is empty but for a shell.
pub(super) fn is_rule_for(rule: &str, tool: &str, command: &str) -> bool {
    let (name, pattern) = rule.split_once('(').unwrap_or((rule, ""));
    let pattern = pattern.trim_start_matches("pattern=[\"");
    let program = pattern
        .split([' ', ':', '"', ')', '*'])
        .next()
        .unwrap_or_default();
    match name {
        "Bash" | "prefix_rule" => !program.is_empty() && command.contains(program),
        // A command that reads outside the project is allowed with such a rule.
        "Read" => true,
        name => name == tool,
    }
}

/// Whether a file changed in a way that its host would not have changed it. `host` is `None` for a file of aq's.
pub(super) fn is_unusual(
    host: Option<Host>,
    path: &Path,
    [before, after]: [Option<&Content>; 2],
    is_suspect: impl Fn(&str) -> bool,
) -> bool {
    if before.map(|content| &content.bytes) == after.map(|content| &content.bytes) {
        return false;
    }
    let is_saved_by_host =
        |rule: &str| holds_saved_rules(path) && !is_blanket(rule) && !is_suspect(rule);
    if path.ends_with("default.rules") {
        let old = lines(before);
        let new = lines(after);
        let is_saved =
            |line: &String| line.contains("decision=\"allow\"") && is_saved_by_host(line);
        return !new
            .strip_prefix(&old[..])
            .is_some_and(|added| added.iter().all(is_saved));
    }
    let [Some(old), Some(new)] =
        [before, after].map(|content| document(host.unwrap_or(Host::Codex), path, content))
    else {
        return true;
    };
    let is_ordinary = |difference: &Difference| match (&difference.old, &difference.new) {
        // Claude Code writes out the lists that it has nothing in.
        (None, Some(empty)) if empty.as_object().is_some_and(Map::is_empty) => true,
        (None, Some(Value::Array(items))) if items.is_empty() && host == Some(Host::ClaudeCode) => {
            true
        }
        (None, Some(Value::String(rule))) if difference.path == "permissions.allow".into() => {
            is_saved_by_host(rule)
        }
        _ => host.is_some_and(|host| is_ordinary_key(host, &difference.path)),
    };
    !differences(Some(&old), Some(&new)).iter().all(is_ordinary)
}

pub(super) fn is_ordinary_key(host: Host, path: &KeyPath) -> bool {
    ordinary_keys(host).split_whitespace().any(|pattern| {
        let mut keys = path.keys().iter();
        pattern
            .split('.')
            .all(|part| keys.next().is_some_and(|key| part == "*" || part == key))
    })
}

/// Whether a rule allows all uses of a tool that writes. No dialog offers that.
fn is_blanket(rule: &str) -> bool {
    let (tool, pattern) = rule.split_once('(').unwrap_or((rule, ""));
    ["Bash", "PowerShell", "Edit", "Write", "*"].contains(&tool)
        && pattern.trim_matches([')', '*', ':', ' ', '/']).is_empty()
}

/// A missing or blank file reads as one without settings.
fn document(host: Host, path: &Path, content: Option<&Content>) -> Option<Document> {
    let format = Format::of(host, path);
    let text = content
        .map(|content| aq_core::text::decode(&content.bytes))
        .unwrap_or_default();
    let is_blank = text.trim().is_empty() && format != Format::Toml;
    Document::parse(if is_blank { "{}".into() } else { text }, format).ok()
}

fn lines(content: Option<&Content>) -> Vec<String> {
    let text = content
        .map(|content| aq_core::text::decode(&content.bytes))
        .unwrap_or_default();
    text.lines()
        .filter(|line| !line.trim().is_empty())
        .map(str::to_owned)
        .collect()
}
