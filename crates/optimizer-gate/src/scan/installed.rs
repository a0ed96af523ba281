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
    let others = target.side_files(env);
    let mut missing = None;
    for part in [target.clone()]
        .into_iter()
        .chain(others.iter().map(|file| target.clone().with_config(file)))
    {
        match LoadedConfigs::read(&part, env, &mut Files::default()) {
            Ok(loaded) => {
                scanner
                    .report
                    .not_checked
                    .extend(loaded.not_checked.iter().cloned());
                for subject in loaded.subjects() {
                    folders.extend(if host == Host::OpenClaw {
                        installed_folders(&subject)
                    } else {
                        Vec::new()
                    });
                    scanner.search_entries(&subject, &loaded, &projects);
                }
            }
            Err(error @ Error::ConfigNotFound { .. }) if target.config.is_none() => {
                missing = missing.or(Some(error));
            }
            Err(error) => return Err(error),
        }
    }
    for (base, name) in folders {
        // A folder that is a link could lead anywhere, and a repository may have made it.
        match base
            .canonicalize()
            .and_then(|base| Ok((base.join(name).canonicalize()?, base)))
        {
            Ok((real, base)) if real.starts_with(&base) => drop(scanner.roots.insert(real)),
            Ok(_) => scanner.skip(
                &base.join(name),
                "it is a link out of its folder; name it to scan it",
            ),
            Err(error) if crate::files::is_absent(&error) => {}
            Err(error) => scanner.skip(&base.join(name), &error.to_string()),
        }
    }
    scanner.report.not_checked.sort();
    scanner.report.not_checked.dedup();
    match missing {
        Some(error)
            if scanner.roots.is_empty()
                && scanner.report.sources.is_empty()
                && scanner.report.not_checked.is_empty() =>
        {
            Err(error)
        }
        _ => Ok(Report {
            host: Some(host),
            ..scanner.finish()
        }),
    }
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
    let tops = [
        target.checkout().map(Path::to_owned),
        target.main_checkout(),
    ]
    .into_iter()
    .flatten();
    [target.project.clone(), target.root(env)]
        .into_iter()
        .chain(tops)
        .collect()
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
    fn search_entries(
        &mut self,
        subject: &Subject<'_>,
        loaded: &LoadedConfigs<'_>,
        projects: &BTreeSet<PathBuf>,
    ) {
        let Config { sources, .. } = subject.config;
        self.report.summary.files += sources.len();
        self.report.sources.push(shown(subject.config.path()));
        for setting in subject
            .select(&ENTRIES)
            .iter()
            .flat_map(|entries| [entries.clone()].into_iter().chain(entries.descendants()))
        {
            self.follow_scripts(subject, &setting, projects, &loaded.redactor);
            let source = &sources[setting.anchor.source];
            for sign in text::search(&words(&setting), Origin::Unattended, true) {
                let sign = text::Sign {
                    line: source.document.line(setting.anchor.start),
                    ..sign
                };
                let is_repeat = self.report.results.iter().rev().take(20).any(|found| {
                    found.check == sign.category
                        && found.status <= sign.status
                        && found.file == shown(&source.path)
                        && setting
                            .path
                            .to_string()
                            .starts_with(&format!("{}.", found.path))
                });
                if !is_repeat {
                    self.add(
                        &source.path,
                        &setting.path.to_string(),
                        sign,
                        &loaded.redactor,
                    );
                }
            }
        }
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
