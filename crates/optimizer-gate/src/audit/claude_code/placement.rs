//! Settings that Claude Code passes over, since they are in the wrong file or at the wrong level.

use super::{HOOKS, OUTLINE};
use crate::audit::Subject;
use crate::audit::check::Hit;
use crate::audit::setting::Setting;
use crate::target::CLAUDE_STATE;

/// Which of Claude Code's files a config is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileKind {
    UserSettings,
    ProjectSettings,
    LocalSettings,
    /// An organisation's settings, or a file that was named and could be any.
    OtherSettings,
    /// `.mcp.json`.
    Servers,
    /// `~/.claude.json`.
    State,
}

#[rustfmt::skip]
const ONLY_MANAGED: [&str; 19] = [
    "allowAllClaudeAiMcps", "allowedChannelPlugins", "allowManagedHooksOnly", "allowManagedMcpServersOnly",
    "allowManagedPermissionRulesOnly", "blockedMarketplaces", "channelsEnabled", "claudeMd",
    "disableCommandPluginSources", "disableSideloadFlags", "forceRemoteSettingsRefresh", "policyHelper",
    "requiredMaximumVersion", "requiredMinimumVersion", "sandbox.filesystem.allowManagedReadPathsOnly",
    "sandbox.network.allowManagedDomainsOnly", "sshHostAllowlist", "strictKnownMarketplaces",
    "strictPluginOnlyCustomization",
];

#[rustfmt::skip]
const ONLY_USER: [&str; 14] = [
    "askUserQuestionTimeout", "autoMode", "dialogExpiry", "enableArtifact", "footerLinksRegexes", "pluginConfigs",
    "processWrapper", "sandbox.allowAppleEvents", "sandbox.filesystem.disabled", "sandbox.network.strictAllowlist",
    "sandbox.network.tlsTerminate", "sandbox.ripgrep", "skipAutoPermissionPrompt", "sshConfigs",
];

const NOT_SHARED: [&str; 3] = [
    "skipDangerousModePermissionPrompt",
    "syncClaudeAiSkills",
    "useAutoModeDuringPlan",
];

const ONLY_STATE: [&str; 5] = [
    "autoConnectIde",
    "autoInstallIdeExtension",
    "diffTool",
    "externalEditorContext",
    "permissionExplainerEnabled",
];

/// Keys of older releases or of the command line, and the setting that does their job.
const REPLACED: [(&str, &str); 3] = [
    ("allowedTools", "permissions.allow"),
    ("disallowedTools", "permissions.deny"),
    ("ignorePatterns", "permissions.deny"),
];

/// Files that people put into a `.claude` folder, and where their content is read.
const UNREAD_FILES: [(&str, &str); 3] = [
    (".mcp.json", "`.mcp.json` at the top of the project"),
    ("mcp.json", "`.mcp.json` at the top of the project"),
    ("hooks.json", "`settings.json`"),
];

impl FileKind {
    pub(super) fn of(subject: &Subject<'_>) -> Self {
        let path = subject.config.path();
        if path.ends_with(".mcp.json") {
            Self::Servers
        } else if path.ends_with(CLAUDE_STATE) {
            Self::State
        } else if path.ends_with("settings.local.json") {
            Self::LocalSettings
        } else if path.parent() == subject.folder().as_deref() {
            Self::UserSettings
        } else if path.ends_with(".claude/settings.json") {
            Self::ProjectSettings
        } else {
            Self::OtherSettings
        }
    }

    pub(super) fn is_settings(self) -> bool {
        !matches!(self, Self::Servers | Self::State)
    }
}

pub(super) fn ignored_settings(subject: &Subject<'_>) -> Vec<Hit> {
    let mut hits = match FileKind::of(subject) {
        FileKind::Servers => in_servers_file(subject),
        FileKind::State => say(
            subject,
            &["permissions", "hooks", "sandbox"],
            "is read only from a `settings.json`",
        ),
        kind => [in_wrong_file(subject, kind), at_wrong_level(subject)]
            .into_iter()
            .flatten()
            .collect(),
    };
    if subject.is_main() && subject.target.config.is_none() {
        hits.extend(unread_files(subject));
    }
    hits
}

fn say(subject: &Subject<'_>, keys: &[&str], why: &str) -> Vec<Hit> {
    subject
        .select(keys)
        .iter()
        .map(|setting| setting.that(why))
        .collect()
}

fn in_wrong_file(subject: &Subject<'_>, kind: FileKind) -> Vec<Hit> {
    let mut hits = say(
        subject,
        &["mcpServers"],
        "is read only from `.mcp.json` and `~/.claude.json`",
    );
    hits.extend(say(
        subject,
        &ONLY_STATE,
        "is read only from `~/.claude.json`",
    ));
    if kind != FileKind::OtherSettings {
        hits.extend(say(
            subject,
            &ONLY_MANAGED,
            "is read only from an organisation's managed settings",
        ));
    }
    if matches!(kind, FileKind::ProjectSettings | FileKind::LocalSettings) {
        hits.extend(say(
            subject,
            &ONLY_USER,
            "is read only from `~/.claude/settings.json`",
        ));
        let mode = subject.get("permissions.defaultMode");
        if mode.is("auto") {
            hits.push(mode.that("can be \"auto\" only in `~/.claude/settings.json`"));
        }
    }
    if kind == FileKind::ProjectSettings {
        hits.extend(say(
            subject,
            &NOT_SHARED,
            "is not read from a project's shared settings",
        ));
    }
    hits
}

fn at_wrong_level(subject: &Subject<'_>) -> Vec<Hit> {
    let mut hits = OUTLINE.strays(subject);
    hits.extend(HOOKS.ignored_matchers(subject));
    hits.extend(say(
        subject,
        &["permissions.mcpServers"],
        "is read only from `.mcp.json` and `~/.claude.json`",
    ));
    for setting in subject.root.children() {
        let name = setting.name();
        let is_variable =
            name.contains('_') && !name.contains(char::is_lowercase) && !name.starts_with('_');
        let replacement = REPLACED.iter().find(|(old, _)| *old == name);
        let first_part = name.split_once('.').map(|(first, _)| first);
        if HOOKS.has_event(name) {
            hits.push(setting.that("belongs in `hooks`"));
        } else if is_variable {
            hits.push(setting.that("belongs in `env`"));
        } else if let Some((_, new)) = replacement {
            hits.push(setting.that(format!("is not read from the settings; `{new}` is")));
        } else if first_part.is_some_and(|first| OUTLINE.has_at_top(first)) {
            hits.push(
                setting.that("is one key with a dot in it, and must be written as nested objects"),
            );
        }
    }
    hits
}

fn in_servers_file(subject: &Subject<'_>) -> Vec<Hit> {
    let judge = |setting: &Setting<'_>| match setting.name() {
        "servers" | "mcp_servers" | "mcp" => Some(setting.that("must be called `mcpServers`")),
        "permissions"
        | "hooks"
        | "env"
        | "enabledMcpjsonServers"
        | "enableAllProjectMcpServers" => Some(setting.that("is read only from a `settings.json`")),
        _ => None,
    };
    subject.root.children().iter().filter_map(judge).collect()
}

fn unread_files(subject: &Subject<'_>) -> Vec<Hit> {
    let mut folders: Vec<_> = [subject.target.project.join(".claude")]
        .into_iter()
        .chain(subject.folder())
        .collect();
    folders.dedup();
    let mut hits = Vec::new();
    for folder in folders {
        for (name, place) in UNREAD_FILES {
            let file = folder.join(name);
            if file.is_file() {
                hits.push(Hit::in_file(
                    file,
                    format!("Claude Code does not load this file; its content belongs in {place}"),
                ));
            }
        }
    }
    hits
}
