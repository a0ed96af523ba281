use std::path::{Path, PathBuf};

use aq_core::os::Env;

use super::openclaw::Version;
use super::setting::Setting;
use crate::config::Config;
use crate::target::Target;

/// What a check looks at: one config, among those that the host reads with it.
pub(crate) struct Subject<'a> {
    pub root: Setting<'a>,
    pub config: &'a Config,
    /// All of them; a later one overrides an earlier one.
    pub configs: &'a [Config],
    pub target: &'a Target,
    pub env: &'a Env,
    pub version: Option<&'a Version>,
}

impl<'a> Subject<'a> {
    pub(crate) fn get(&self, dotted: &str) -> Setting<'a> {
        self.root.get(dotted)
    }

    /// The values at any of the patterns.
    pub(crate) fn select(&self, patterns: &[&str]) -> Vec<Setting<'a>> {
        patterns
            .iter()
            .flat_map(|pattern| self.root.select(pattern))
            .collect()
    }

    /// The key in every config that sets it, the winner first. For reading: a hit must be in this config.
    pub(crate) fn everywhere(&self, dotted: &str) -> Vec<Setting<'a>> {
        let dormant = self.target.dormant_file(self.env);
        self.configs
            .iter()
            .rev()
            .filter(|config| {
                std::ptr::eq(*config, self.config) || Some(config.path()) != dormant.as_deref()
            })
            .map(|config| Setting::root(&config.root).get(dotted))
            .filter(Setting::is_set)
            .collect()
    }

    pub(crate) fn is_in_effect(&self, dotted: &str, word: &str) -> bool {
        self.everywhere(dotted)
            .first()
            .is_some_and(|setting| setting.is(word))
    }

    /// Whether this is the config that answers for checks of the whole loaded: the most specific settings.
    pub(crate) fn is_main(&self) -> bool {
        let settings = self
            .configs
            .iter()
            .rfind(|config| !config.path().ends_with(".mcp.json"));
        std::ptr::eq(settings.unwrap_or(self.config), self.config)
    }

    pub(crate) fn folder(&self) -> Option<PathBuf> {
        self.target.host.folder(self.env)
    }

    /// The project that the config belongs to.
    pub(crate) fn project(&self) -> &'a Path {
        let folder = self
            .config
            .path()
            .parent()
            .filter(|folder| Some(*folder) != self.folder().as_deref());
        let in_project =
            folder.filter(|folder| folder.ends_with(".claude") || folder.ends_with(".codex"));
        in_project
            .and_then(Path::parent)
            .unwrap_or(&self.target.project)
    }

    /// A path from the config, as the host would find it.
    pub(crate) fn locate(&self, path: &str) -> PathBuf {
        self.config
            .path()
            .with_file_name("")
            .join(self.target.host.expand(Path::new(path), self.env))
    }

    /// Whether `path` is the home folder or lies above it.
    pub(crate) fn is_wide(&self, path: &str) -> bool {
        let path = path.replace("${HOME}", "~").replace("$HOME", "~");
        let path = aq_core::path::expand_home(Path::new(&path), self.env.home());
        let home = self.env.path("HOME").unwrap_or(Path::new("~"));
        path == Path::new("/") || !path.as_os_str().is_empty() && home.starts_with(path)
    }
}

/// Whether a command's name is that of a program that runs whatever it is given.
pub(crate) fn is_interpreter(command: &str) -> bool {
    const NAMES: [&str; 22] = [
        "sh",
        "bash",
        "zsh",
        "dash",
        "fish",
        "ksh",
        "pwsh",
        "python",
        "node",
        "deno",
        "bun",
        "ruby",
        "perl",
        "php",
        "lua",
        "osascript",
        "env",
        "eval",
        "sudo",
        "xargs",
        "npx",
        "uvx",
    ];
    let name = command.rsplit('/').next().unwrap_or(command);
    NAMES.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || ".*".contains(c)))
}

/// The names in the `${NAME}`s of `text`. `$${NAME}` is none.
pub(crate) fn variables(text: &str) -> impl Iterator<Item = &str> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.match_indices("${")
        .filter(|(at, _)| !text[..*at].ends_with('$'))
        .filter_map(move |(at, _)| {
            let rest = &text[at + 2..];
            let (name, after) = rest.split_at(rest.find(|c| !is_name(c))?);
            (after.starts_with('}') && !name.is_empty()).then_some(name)
        })
}
