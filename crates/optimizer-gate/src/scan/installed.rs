//! Finds what a host would load: folders of skills, plugins and hooks, and the commands in its config.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use aq_core::os::{Env, Host};

use super::context::Origin;
use super::{Scanner, text};
use crate::audit::{LoadedConfigs, Setting, Subject, installed_folders};
use crate::config::Config;
use crate::error::{Error, shown};
use crate::files::Files;
use crate::report::Report;
use crate::target::Target;

/// The keys under which a config names programs to run, or text for the model.
const ENTRIES: [&str; 9] = [
    "hooks",
    "mcp.servers",
    "mcpServers",
    "mcp_servers",
    "projects.*.mcpServers",
    "statusLine",
    "apiKeyHelper",
    "notify",
    "secrets.providers",
];

pub(crate) fn installed(target: &Target, env: &Env) -> Result<Report, Error> {
    let host = target.host;
    let folder = target.host.folder(env);
    let home = env.path("HOME");
    let mut scanner = Scanner::default();
    let projects = projects(target, env);
    let mut folders = usual_folders(host, folder.as_deref(), home, &projects);
    let mut parts = vec![target.clone()];
    for file in &target.side_files(env) {
        parts.push(target.clone().with_config(file));
    }
    let mut missing = None;
    for part in parts {
        let mut files = Files::default();
        let loaded = match LoadedConfigs::read(&part, env, &mut files) {
            Ok(loaded) => loaded,
            Err(error @ Error::ConfigNotFound { .. }) if target.config.is_none() => {
                missing.get_or_insert(error);
                continue;
            }
            Err(error) => return Err(error),
        };
        let not_checked = loaded.not_checked.iter().cloned();
        scanner.report.not_checked.extend(not_checked);
        for subject in loaded.subjects() {
            if host == Host::OpenClaw {
                folders.extend(installed_folders(&subject));
            }
            scanner.search_entries(&subject, &loaded, &projects);
        }
    }
    for (base, name) in folders {
        scanner.add_folder(&base, name);
    }
    scanner.report.not_checked.sort();
    scanner.report.not_checked.dedup();

    // A missing config is an error only if there is nothing else to scan.
    let found_nothing = scanner.roots.is_empty()
        && scanner.report.sources.is_empty()
        && scanner.report.not_checked.is_empty();
    if found_nothing && let Some(error) = missing {
        return Err(error);
    }
    Ok(Report {
        host: Some(host),
        ..scanner.finish()
    })
}

impl Target {
    /// Whether the host has a folder of skills, plugins or hooks, which it loads with or without a config.
    pub fn has_extensions(&self, env: &Env) -> bool {
        // `~/.agents` is no sign of OpenClaw, which reads it only as a guest.
        let home = env.path("HOME").filter(|_| self.host != Host::OpenClaw);
        let folders = usual_folders(
            self.host,
            self.host.folder(env).as_deref(),
            home,
            &projects(self, env),
        );
        folders.iter().any(|(base, name)| base.join(name).exists())
    }
}

/// The folders that the host may take for the project.
fn projects(target: &Target, env: &Env) -> BTreeSet<PathBuf> {
    let mut projects = BTreeSet::from([target.project.clone(), target.root(env)]);
    projects.extend(target.checkout().map(Path::to_owned));
    projects.extend(target.main_checkout());
    projects
}

/// The folders that a host reads whatever its config says: each a base, and a path that must stay within it.
fn usual_folders(
    host: Host,
    folder: Option<&Path>,
    home: Option<&Path>,
    projects: &BTreeSet<PathBuf>,
) -> Vec<(PathBuf, &'static str)> {
    let (own, in_project): (&[&str], &[&str]) = match host {
        Host::OpenClaw => (&["skills", "extensions", "hooks", "workspace/skills"], &[]),
        Host::ClaudeCode => (
            &["skills", "plugins/cache", "commands", "agents", "hooks"],
            &[
                ".claude/skills",
                ".claude/commands",
                ".claude/agents",
                ".claude/hooks",
            ],
        ),
        Host::Codex => (
            &["skills", "plugins", "prompts", "hooks"],
            &[".agents/skills", ".codex/skills", ".codex/hooks"],
        ),
    };
    let shared = home
        .filter(|_| host != Host::ClaudeCode)
        .map(|home| (home.to_owned(), ".agents/skills"));
    let own = folder
        .into_iter()
        .flat_map(|folder| own.iter().map(|name| (folder.to_owned(), *name)));
    let in_projects = projects
        .iter()
        .flat_map(|project| in_project.iter().map(|name| (project.clone(), *name)));
    own.chain(in_projects).chain(shared).collect()
}

impl Scanner {
    /// Adds the folder `name` under `base` to those to scan, if it exists.
    fn add_folder(&mut self, base: &Path, name: &str) {
        let resolved = base.canonicalize().and_then(|real_base| {
            let real = real_base.join(name).canonicalize()?;
            Ok((real, real_base))
        });
        match resolved {
            Ok((real, real_base)) if real.starts_with(&real_base) => {
                self.roots.insert(real);
            }
            // A folder that is a link could lead anywhere, and a repository may have made it.
            Ok(_) => self.skip(
                &base.join(name),
                "it is a link out of its folder; name it to scan it",
            ),
            Err(error) if crate::files::is_absent(&error) => {}
            Err(error) => self.skip(&base.join(name), &error.to_string()),
        }
    }

    /// Searches the commands and texts that a config holds, and the scripts that they name.
    fn search_entries(
        &mut self,
        subject: &Subject<'_>,
        loaded: &LoadedConfigs<'_>,
        projects: &BTreeSet<PathBuf>,
    ) {
        let Config { sources, .. } = subject.config;
        self.report.summary.files += sources.len();
        self.report.sources.push(shown(subject.config.path()));
        let entries = subject.select(&ENTRIES);
        let settings = entries
            .iter()
            .flat_map(|entry| [entry.clone()].into_iter().chain(entry.descendants()));
        for setting in settings {
            self.follow_scripts(subject, &setting, projects, &loaded.redactor);
            let source = &sources[setting.anchor.source];
            for mut sign in text::search(&words(&setting), Origin::Unattended, true) {
                sign.line = source.document.line(setting.anchor.start);
                let key = setting.path.to_string();
                if !self.is_reported_above(&source.path, &key, &sign) {
                    self.add(&source.path, &key, sign, &loaded.redactor);
                }
            }
        }
    }

    /// Whether a key that holds `key` was just reported for the same. A command is searched both whole and by its
    /// arguments, and so may show one sign twice.
    fn is_reported_above(&self, file: &Path, key: &str, sign: &text::Sign) -> bool {
        let mut recent = self.report.results.iter().rev().take(20);
        recent.any(|found| {
            found.check == sign.category
                && found.status <= sign.status
                && found.file == shown(file)
                && key.starts_with(&format!("{}.", found.path))
        })
    }
}

/// A value as the host would use it: a string, or a command with its arguments as one line.
fn words(setting: &Setting<'_>) -> String {
    match setting.key("command").str() {
        Some(command) if setting.key("args").is_filled() => {
            [vec![command], setting.key("args").strings()]
                .concat()
                .join(" ")
        }
        _ if setting.name() == "notify" => setting.strings().join(" "),
        _ => setting.str().unwrap_or_default().to_owned(),
    }
}
