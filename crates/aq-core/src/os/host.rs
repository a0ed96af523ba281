use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Env;
use crate::path::expand_home;

/// A program that runs coding agents, and where it keeps its files.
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

impl Host {
    /// Every host, in the order in which one is looked for.
    pub const ALL: [Self; 3] = [Self::OpenClaw, Self::ClaudeCode, Self::Codex];

    /// Its name on a command line and in stored records.
    pub fn slug(self) -> &'static str {
        match self {
            Self::OpenClaw => "openclaw",
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
        }
    }

    /// The folder in which the host keeps the user's config and state, unless `env` names no home.
    pub fn folder(self, env: &Env) -> Option<PathBuf> {
        let variable = match self {
            Self::OpenClaw => "OPENCLAW_STATE_DIR",
            Self::ClaudeCode => "CLAUDE_CONFIG_DIR",
            Self::Codex => "CODEX_HOME",
        };
        if let Some(folder) = env.path(variable) {
            return Some(self.expand(folder, env));
        }
        let name = match (self, env.get("OPENCLAW_PROFILE")) {
            (Self::OpenClaw, None | Some("default")) => ".openclaw".to_owned(),
            (Self::OpenClaw, Some(profile)) => format!(".openclaw-{profile}"),
            (Self::ClaudeCode, _) => ".claude".to_owned(),
            (Self::Codex, _) => ".codex".to_owned(),
        };
        Some(self.home(env)?.join(name))
    }

    /// The file in which the host keeps the user's MCP servers, unless `env` names no home.
    pub fn servers_file(self, env: &Env) -> Option<PathBuf> {
        Some(match self {
            Self::OpenClaw => self.folder(env)?.join("openclaw.json"),
            Self::ClaudeCode if env.path("CLAUDE_CONFIG_DIR").is_none() => {
                self.home(env)?.join(".claude.json")
            }
            Self::ClaudeCode => self.folder(env)?.join(".claude.json"),
            Self::Codex => self.folder(env)?.join("config.toml"),
        })
    }

    /// `path`, with what the host takes for the home folder in place of a leading `~`.
    pub fn expand(self, path: &Path, env: &Env) -> PathBuf {
        expand_home(path, self.home(env).as_deref())
    }

    /// What the host takes for the home folder. OpenClaw has a variable of its own for it.
    pub fn home(self, env: &Env) -> Option<PathBuf> {
        match env.path("OPENCLAW_HOME") {
            Some(own) if self == Self::OpenClaw => Some(expand_home(own, env.home())),
            _ => env.home().map(Path::to_owned),
        }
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
