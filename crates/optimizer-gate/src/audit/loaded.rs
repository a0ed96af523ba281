//! Reads a host's configs, and runs the checks over them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use aq_core::os::{Env, Host};
use aq_core::text::one_line;

use super::check::{Hit, Location};
use super::openclaw::Version;
use super::{
    CHANGED_OUTSIDE, Problem, SHARED, Setting, Subject, UNPARSABLE, checks, claude_code, tables,
};
use crate::config::Config;
use crate::document::Format;
use crate::error::{Error, shown};
use crate::files::{Content, Files};
use crate::redact::Redactor;
use crate::report::Report;
use crate::target::Target;

/// The checks that say something about a file of [`Target::side_files`].
#[rustfmt::skip]
const SIDE_FILE_CHECKS: [&str; 7] = [
    "config-invalid", "cc-not-json", "cc-mcp-secret", "cc-mcp-transport", "cc-secret-in-command", "cc-setting-ignored",
    "cx-hooks-dead",
];

/// A host's configs, read and ready to be checked.
pub(crate) struct LoadedConfigs<'a> {
    pub configs: Vec<Config>,
    pub redactor: Redactor,
    pub not_checked: Vec<String>,
    target: &'a Target,
    env: &'a Env,
    pub(super) version: Option<Version>,
    /// The files that the host cannot parse.
    pub(super) rejected: Vec<Hit>,
    side_files: Vec<PathBuf>,
    side_problems: Vec<Problem>,
}

impl<'a> LoadedConfigs<'a> {
    /// Reads the target's files as `files` has them.
    pub(crate) fn read(target: &'a Target, env: &'a Env, files: &mut Files) -> Result<Self, Error> {
        let mut loaded = Self::empty(target, env);
        let paths = target.files(env);
        for path in &paths {
            if let Some(content) = files.open(path)?.after.clone() {
                loaded.load(path, content, files);
            }
        }
        if loaded.configs.is_empty() && loaded.rejected.is_empty() {
            return Err(Error::ConfigNotFound {
                host: target.host,
                looked_for: paths,
            });
        }
        for config in &loaded.configs {
            for source in &config.sources {
                loaded.redactor.learn(&source.document);
            }
            let reasons = config
                .broken_includes
                .iter()
                .map(|broken| one_line(&broken.reason).into_owned());
            loaded.not_checked.extend(reasons.take(20));
        }
        if target.host == Host::OpenClaw {
            loaded.version = Version::find(env, loaded.configs.first());
        }
        Ok(loaded)
    }

    /// As [`read`](Self::read), with the problems of the [side files](Target::side_files) too.
    pub(crate) fn read_with_side_files(
        target: &'a Target,
        env: &'a Env,
        files: &mut Files,
    ) -> Result<Self, Error> {
        let side_files: Vec<PathBuf> = target
            .side_files(env)
            .into_iter()
            .filter(|file| file.exists())
            .collect();
        let mut loaded = match Self::read(target, env, files) {
            Err(Error::ConfigNotFound { .. }) if !side_files.is_empty() => Self::empty(target, env),
            loaded => loaded?,
        };
        for file in side_files {
            let side_target = target.clone().with_config(&file);
            match LoadedConfigs::read(&side_target, env, &mut Files::default()) {
                Ok(side) => {
                    let problems = side.problems().into_iter();
                    let problems = problems
                        .filter(|problem| SIDE_FILE_CHECKS.contains(&problem.finding.check));
                    loaded.side_problems.extend(problems.map(|problem| {
                        match problem.finding.machine_fixable {
                            true => problem.by_hand("no plan changes this file"),
                            false => problem,
                        }
                    }));
                    loaded.not_checked.extend(side.not_checked);
                    loaded.side_files.push(file);
                }
                Err(error) => loaded.not_checked.push(error.message()),
            }
        }
        Ok(loaded)
    }

    fn empty(target: &'a Target, env: &'a Env) -> Self {
        Self {
            configs: Vec::new(),
            redactor: Redactor::new(env),
            not_checked: Vec::new(),
            target,
            env,
            version: None,
            rejected: Vec::new(),
            side_files: Vec::new(),
            side_problems: Vec::new(),
        }
    }

    fn load(&mut self, path: &Path, mut content: Content, files: &mut Files) {
        let host = self.target.host;
        // Claude Code takes a blank file for one without settings.
        if host == Host::ClaudeCode && content.bytes.trim_ascii().is_empty() {
            content.bytes = b"{}"[..].into();
        }
        let format = Format::of(host, path);
        let mut config = Config::load(host, (path, format), &content, files, self.env);
        if let Err(error) = &config {
            let message = format!("the file does not parse: {}", error.reason);
            self.rejected.push(Hit::at(
                Location::File(path.to_owned(), error.line),
                message,
            ));
            // What the file was meant to say is still worth checking.
            if format == Format::Json {
                config = Config::load(host, (path, Format::Json5), &content, files, self.env);
            }
        }
        match config {
            Ok(config) => self.configs.push(config),
            Err(_) => self
                .not_checked
                .push(format!("{}: it does not parse", shown(path).display())),
        }
    }

    pub(crate) fn subjects(&self) -> impl Iterator<Item = Subject<'_>> {
        let configs = &self.configs[..];
        let target = self.target;
        let env = self.env;
        let version = self.version.as_ref();
        configs.iter().map(move |config| Subject {
            root: Setting::root(&config.root),
            config,
            configs,
            target,
            env,
            version,
        })
    }

    /// What the checks find, in the order of the tables.
    pub(crate) fn problems(&self) -> Vec<Problem> {
        let unparsable = if self.target.host == Host::ClaudeCode {
            claude_code::NOT_JSON
        } else {
            UNPARSABLE
        };
        let mut problems: Vec<Problem> = self
            .rejected
            .iter()
            .map(|hit| self.problem(("reliability", &unparsable), None, hit))
            .collect();
        for (category, checks) in tables(self.target.host) {
            for (check, subject) in checks
                .iter()
                .flat_map(|check| self.subjects().map(move |subject| (check, subject)))
            {
                // Agents that inherit one bad value are one finding.
                let mut seen = HashSet::new();
                let hits = check.run(&subject).into_iter();
                let distinct = hits.filter(|hit| {
                    seen.insert((hit.place.clone(), hit.path.clone(), hit.message.clone()))
                });
                problems.extend(
                    distinct.map(|hit| self.problem((category, check), Some(subject.config), &hit)),
                );
            }
        }
        problems
    }

    /// The audit. `drifted` are the files that are no longer as aq left them, each with the time it did.
    pub(crate) fn report(&self, drifted: &[(PathBuf, jiff::Timestamp)]) -> Report {
        let outside = drifted.iter().map(|(file, time)| {
            let message = format!("the file has changed since aq wrote this config at {time:.0}");
            self.problem(
                (SHARED.0, &CHANGED_OUTSIDE),
                None,
                &Hit::in_file(file, message),
            )
        });
        let mut report = Report {
            host: Some(self.target.host),
            openclaw_version: self
                .version
                .as_ref()
                .map(|version| self.redactor.line(&version.text, 40)),
            sources: self
                .configs
                .iter()
                .flat_map(|config| &config.sources)
                .map(|source| &source.path)
                .chain(&self.side_files)
                .map(|file| shown(file))
                .collect(),
            results: outside
                .chain(self.problems())
                .map(|problem| problem.finding)
                .chain(
                    self.side_problems
                        .iter()
                        .map(|problem| problem.finding.clone()),
                )
                .collect(),
            not_checked: self.not_checked.clone(),
            ..Report::default()
        };
        report.summary.files = report.sources.len();
        report.finish(checks(self.target.host))
    }
}
