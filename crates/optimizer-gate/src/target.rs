//! Whose config it is, and which files make it up.

use std::path::{Path, PathBuf};

use aq_core::os::{Env, Host, work_tree_root};
use serde::{Deserialize, Serialize};

use crate::config;
use crate::files::read_text;

/// The file that Claude Code rewrites all the time, and that also holds the user's MCP servers.
pub(crate) const CLAUDE_STATE: &str = ".claude.json";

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

impl Target {
    /// The files that `host` reads when it is started in `project`.
    pub fn new(host: Host, project: impl Into<PathBuf>) -> Self {
        Self {
            host,
            config: None,
            project: project.into(),
        }
    }

    /// Only `file`, as the config of the host that names its files so. It is relative to `project`.
    pub fn of_file(file: impl AsRef<Path>, project: impl Into<PathBuf>) -> Self {
        let name = file
            .as_ref()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let host = match &*name {
            "settings.json"
            | "settings.local.json"
            | "managed-settings.json"
            | ".mcp.json"
            | CLAUDE_STATE => Host::ClaudeCode,
            _ if name.ends_with(".toml") => Host::Codex,
            _ => Host::OpenClaw,
        };
        Self::new(host, project).with_config(file)
    }

    /// Only `file`, which is relative to the project.
    #[must_use]
    pub fn with_config(self, file: impl AsRef<Path>) -> Self {
        Self {
            config: Some(self.project.join(file).components().collect()),
            ..self
        }
    }

    /// The folder whose settings the host uses in `project`: the top of its repository, unless that is the home
    /// folder. Claude Code keeps one set for all work trees, in the main one.
    pub fn root(&self, env: &Env) -> PathBuf {
        let top = if self.host == Host::ClaudeCode {
            self.main_checkout()
        } else {
            self.checkout().map(Path::to_owned)
        };
        top.filter(|top| Some(top.as_path()) != env.path("HOME"))
            .unwrap_or_else(|| self.project.clone())
    }

    /// The top of the main work tree of the repository that `project` is in.
    pub fn main_checkout(&self) -> Option<PathBuf> {
        let top = self.checkout()?;
        let shared = git_folder(top).filter(|git| git.ends_with(".git"));
        Some(
            shared
                .as_deref()
                .and_then(Path::parent)
                .unwrap_or(top)
                .to_owned(),
        )
    }

    /// The files that an audit reads, whether they exist or not. A later one overrides an earlier one.
    pub fn files(&self, env: &Env) -> Vec<PathBuf> {
        let named = env
            .path("OPENCLAW_CONFIG_PATH")
            .filter(|_| self.host == Host::OpenClaw);
        if let Some(file) = self
            .config
            .clone()
            .or(named.map(|file| self.host.expand(file, env)))
        {
            return vec![self.project.join(file)];
        }
        let mut levels: Vec<&Path> = self.project.ancestors().collect();
        levels.reverse();
        let (user, project) = match self.host {
            Host::OpenClaw => ("openclaw.json", Vec::new()),
            Host::ClaudeCode => {
                let local = ".claude/settings.local.json";
                let settings = [
                    ".claude/settings.json".into(),
                    local.into(),
                    self.root(env).join(local),
                ];
                let servers = levels.iter().map(|folder| folder.join(".mcp.json"));
                (
                    "settings.json",
                    self.dormant_file(env)
                        .into_iter()
                        .chain(settings)
                        .chain(servers)
                        .collect(),
                )
            }
            Host::Codex => {
                let root = self.root(env);
                let within = levels.iter().filter(|folder| folder.starts_with(&root));
                (
                    "config.toml",
                    within
                        .map(|folder| folder.join(".codex/config.toml"))
                        .collect(),
                )
            }
        };
        let user = self.host.folder(env).map(|folder| folder.join(user));
        let mut files: Vec<PathBuf> = user
            .into_iter()
            .chain(project)
            .map(|file| self.project.join(file))
            .collect();
        // The project may be the root, or the home folder.
        files.dedup();
        files
    }

    /// The files that an audit and a scan read besides [`files`](Self::files), and that no plan changes: Claude Code's
    /// `~/.claude.json`, which it rewrites all the time, and Codex's `hooks.json`, whose entries it trusts by digest.
    pub fn side_files(&self, env: &Env) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> = match self.host {
            _ if self.config.is_some() => Vec::new(),
            Host::OpenClaw => Vec::new(),
            Host::ClaudeCode => self.host.servers_file(env).into_iter().collect(),
            Host::Codex => {
                let in_checkouts = self
                    .main_checkout()
                    .map(|top| top.join(".codex/config.toml"));
                let configs = self.files(env).into_iter().chain(in_checkouts);
                configs
                    .map(|config| config.with_file_name("hooks.json"))
                    .collect()
            }
        };
        files.sort();
        files.dedup();
        files
    }

    /// The one of [`files`](Self::files) that is the project's and is not in effect: Claude Code reads the shared
    /// settings at the top of a repository only when it is started there.
    pub fn dormant_file(&self, env: &Env) -> Option<PathBuf> {
        let is_above = |top: &&Path| *top != self.project && Some(*top) != env.path("HOME");
        let top = self
            .checkout()
            .filter(is_above)
            .filter(|_| self.host == Host::ClaudeCode)?;
        Some(top.join(".claude/settings.json"))
    }

    /// Every file and folder that decides what the host's agent may do: [`files`](Self::files), all that they
    /// include, and the hooks, rules and approvals that are kept beside them.
    pub fn settings(&self, env: &Env) -> Vec<PathBuf> {
        let (own, in_project): (&[&str], &[&str]) = match self.host {
            Host::OpenClaw => (&["openclaw.json", "exec-approvals.json", ".env"], &[]),
            Host::ClaudeCode => (
                &[],
                &[
                    ".claude/settings.json",
                    ".claude/settings.local.json",
                    ".mcp.json",
                ],
            ),
            Host::Codex => (
                &["hooks.json", "rules"],
                &[".codex/hooks.json", ".codex/rules"],
            ),
        };
        let mut paths = self.files(env);
        if self.host == Host::OpenClaw {
            paths = paths
                .iter()
                .flat_map(|config| config::with_includes(config, env))
                .collect();
        }
        paths.extend(
            self.host
                .folder(env)
                .iter()
                .flat_map(|folder| own.iter().map(|name| folder.join(name))),
        );
        let folders = [
            self.main_checkout(),
            self.checkout().map(Path::to_owned),
            Some(self.project.clone()),
        ];
        paths.extend(
            folders
                .iter()
                .flatten()
                .flat_map(|folder| in_project.iter().map(|name| folder.join(name))),
        );
        paths.extend(
            self.host
                .servers_file(env)
                .filter(|_| self.host == Host::ClaudeCode),
        );
        paths
    }

    pub(crate) fn checkout(&self) -> Option<&Path> {
        work_tree_root(&self.project)
    }
}

/// The folder that all work trees of the repository at `top` share.
fn git_folder(top: &Path) -> Option<PathBuf> {
    let named_in = |file: PathBuf| {
        Some(read_text(&file).trim_end().to_owned()).filter(|text| !text.is_empty())
    };
    let own = top.join(named_in(top.join(".git"))?.strip_prefix("gitdir: ")?);
    own.join(named_in(own.join("commondir"))?)
        .canonicalize()
        .ok()
}
