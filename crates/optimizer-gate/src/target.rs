//! Whose config it is, and where each host keeps its files.

use std::fmt;
use std::path::{Path, PathBuf};

use aq_core::os::Env;
use serde::{Deserialize, Serialize};

use crate::Format;

/// A program that runs coding agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    /// OpenClaw.
    #[serde(rename = "openclaw")]
    OpenClaw,
    /// Claude Code.
    ClaudeCode,
    /// The Codex CLI.
    Codex,
}

/// The config to work on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// Whose config it is.
    pub host: Host,
    /// One file, by its absolute path, in place of those that the host would read.
    pub config: Option<PathBuf>,
    /// The folder that the host is started in, where Claude Code and Codex find a project's settings.
    pub project: PathBuf,
}

impl Host {
    /// Every host, in the order in which one is looked for.
    pub const ALL: [Self; 3] = [Self::OpenClaw, Self::ClaudeCode, Self::Codex];

    /// The host that names its config like `file`.
    pub fn owning(file: &Path) -> Self {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        match &*name {
            "settings.json" | "settings.local.json" | "managed-settings.json" | ".mcp.json" => {
                Self::ClaudeCode
            }
            _ if name.ends_with(".toml") => Self::Codex,
            _ => Self::OpenClaw,
        }
    }

    /// The folder in which the host keeps the user's config and state, unless `env` names no home.
    pub fn folder(self, env: &Env) -> Option<PathBuf> {
        let (variable, name) = match (self, env.get("OPENCLAW_PROFILE")) {
            (Self::OpenClaw, None | Some("default")) => ("OPENCLAW_STATE_DIR", ".openclaw".to_owned()),
            (Self::OpenClaw, Some(profile)) => ("OPENCLAW_STATE_DIR", format!(".openclaw-{profile}")),
            (Self::ClaudeCode, _) => ("CLAUDE_CONFIG_DIR", ".claude".to_owned()),
            (Self::Codex, _) => ("CODEX_HOME", ".codex".to_owned()),
        };
        env.path(variable).map(|folder| self.expand(folder, env)).or_else(|| Some(self.home(env)?.join(name)))
    }

    /// `path`, with the home folder for a leading `~`.
    pub(crate) fn expand(self, path: &Path, env: &Env) -> PathBuf {
        let under_home = path.strip_prefix("~").ok().zip(self.home(env));
        under_home.map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
    }

    pub(crate) fn format(self, file: &Path) -> Format {
        match (self, file.extension().and_then(|extension| extension.to_str())) {
            (_, Some("toml")) => Format::Toml,
            (Self::OpenClaw, _) | (_, Some("json5")) => Format::Json5,
            (Self::ClaudeCode, _) | (_, Some("json")) => Format::Json,
            (Self::Codex, _) => Format::Toml,
        }
    }

    fn home(self, env: &Env) -> Option<&Path> {
        env.path("OPENCLAW_HOME").filter(|_| self == Self::OpenClaw).or(env.path("HOME"))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OpenClaw => "OpenClaw",
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
        })
    }
}

impl Target {
    /// The files that `host` reads when it is started in `project`.
    pub fn new(host: Host, project: impl Into<PathBuf>) -> Self {
        Self { host, config: None, project: project.into() }
    }

    /// Only `file`, which is relative to the project.
    #[must_use]
    pub fn with_config(self, file: impl AsRef<Path>) -> Self {
        Self { config: Some(self.project.join(file).components().collect()), ..self }
    }

    /// The config's files, whether they exist or not. A later one overrides an earlier one.
    pub fn files(&self, env: &Env) -> Vec<PathBuf> {
        let named = env.path("OPENCLAW_CONFIG_PATH").filter(|_| self.host == Host::OpenClaw);
        if let Some(file) = self.config.clone().or(named.map(|file| self.host.expand(file, env))) {
            return vec![self.project.join(file)];
        }
        let (user, project): (&str, &[&str]) = match self.host {
            Host::OpenClaw => ("openclaw.json", &[]),
            Host::ClaudeCode => {
                ("settings.json", &[".claude/settings.json", ".claude/settings.local.json", ".mcp.json"])
            }
            Host::Codex => ("config.toml", &[".codex/config.toml"]),
        };
        let user = self.host.folder(env).map(|folder| folder.join(user));
        let files = user.into_iter().chain(project.iter().map(PathBuf::from));
        let mut files: Vec<PathBuf> = files.map(|file| self.project.join(file)).collect();
        // In the home folder, the user's settings are the project's.
        files.dedup();
        files
    }
}
