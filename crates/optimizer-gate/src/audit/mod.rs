//! Runs a host's table of checks over its config.

mod check;
mod claude_code;
mod codex;
mod openclaw;
mod setting;
mod shape;
mod subject;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use aq_core::os::{Env, Host};
use aq_core::text::one_line;
use serde_json::Value;

use self::check::{Check, Hit, Location, fail, warn};
use self::openclaw::Version;
pub(crate) use self::openclaw::{installed_folders, restarts_gateway};
pub(crate) use self::setting::Setting;
pub(crate) use self::subject::{Subject, is_interpreter};
use crate::config::Config;
use crate::document::{Edit, Format, KeyPath, Kind};
use crate::error::{Error, shown};
use crate::files::{Content, Files};
use crate::redact::Redactor;
use crate::report::{Finding, Report, Risk, finding_id};
use crate::target::Target;

/// The most steps in one fix, each of which parses its file again.
const MAX_STEPS: usize = 100;

/// The longest list from which a fix removes items, each of which is looked for in all of it.
const MAX_LIST_ITEMS: usize = 5000;

type Table = (&'static str, &'static [Check]);

const CHANGED_OUTSIDE: Check = warn(
    "changed-outside-gate",
    "Nobody approved this change through aq. It may be yours, the host's or an agent's.",
)
.advise("check that you meant it; the gate's backups have the earlier versions");

/// The checks that every host gets.
const SHARED: Table = (
    "gate",
    &[
        CHANGED_OUTSIDE,
        warn(
            "duplicate-key",
            "The host silently uses the last one, and aq will not edit such a file.",
        )
        .by(duplicate_keys)
        .advise("delete one of them"),
    ],
);

const UNPARSABLE: Check = fail(
    "config-invalid",
    "The host refuses or skips a config, or a part of it, for an unknown key or a bad value.",
)
.advise("correct it, or roll back to a backup");

/// A host's configs, read and ready to be checked.
pub(crate) struct LoadedConfigs<'a> {
    pub configs: Vec<Config>,
    pub redactor: Redactor,
    pub not_checked: Vec<String>,
    target: &'a Target,
    env: &'a Env,
    version: Option<Version>,
    /// The files that the host cannot parse.
    rejected: Vec<Hit>,
}

/// A finding, with all that a plan needs to know of it.
pub(crate) struct Problem {
    pub finding: Finding,
    pub current: Value,
    pub key: KeyPath,
    pub risk: Risk,
    /// The config through which the edits are made.
    pub config: PathBuf,
    pub edits: Vec<Edit>,
    /// A file, and the permission bits to give it.
    pub mode: Option<(PathBuf, u32)>,
}

/// The ids of the checks that an audit of `host` runs.
pub fn checks(host: Host) -> impl Iterator<Item = &'static str> {
    tables(host)
        .flat_map(|(_, checks)| checks)
        .map(|check| check.id)
}

/// Audits `text` as if it were the content of the target's first file. It stores nothing.
///
/// ```
/// use optimizer_gate::{Env, Host, Target, audit_text};
///
/// let target = Target::new(Host::OpenClaw, ".").with_config("openclaw.json");
/// let report = audit_text(&target, "{ logging: { level: 'debug' } }", &Env::default())?;
/// assert!(report.results.iter().any(|result| result.check == "debug-left-on"));
/// # Ok::<(), optimizer_gate::Error>(())
/// ```
pub fn audit_text(target: &Target, text: &str, env: &Env) -> Result<Report, Error> {
    let mut files = Files::default();
    if let Some(first) = target.files(env).first() {
        files.open(first)?.after = Some(Content {
            bytes: text.as_bytes().into(),
            mode: aq_core::os::PRIVATE,
        });
    }
    Ok(LoadedConfigs::read(target, env, &mut files)?.report(&[]))
}

/// The tables in the order of their importance.
fn tables(host: Host) -> impl Iterator<Item = Table> {
    let own: &[Table] = match host {
        Host::OpenClaw => &openclaw::TABLES,
        Host::ClaudeCode => &claude_code::TABLES,
        Host::Codex => &codex::TABLES,
    };
    [SHARED].into_iter().chain(own.iter().copied())
}

impl<'a> LoadedConfigs<'a> {
    /// Reads the target's files as `files` has them.
    pub(crate) fn read(target: &'a Target, env: &'a Env, files: &mut Files) -> Result<Self, Error> {
        let (host, paths) = (target.host, target.files(env));
        let (configs, not_checked, rejected) = Default::default();
        let mut loaded = Self {
            configs,
            redactor: Redactor::new(env),
            not_checked,
            target,
            env,
            version: None,
            rejected,
        };
        for path in &paths {
            let Some(content) = files.open(path)?.after.clone() else {
                continue;
            };
            let format = Format::of(host, path);
            // Claude Code takes a blank file for one without settings.
            let is_blank = host == Host::ClaudeCode && content.bytes.trim_ascii().is_empty();
            let content = if is_blank {
                Content {
                    bytes: b"{}"[..].into(),
                    ..content
                }
            } else {
                content
            };
            let config =
                Config::load(host, (path, format), &content, files, env).or_else(|error| {
                    let message = format!("the file does not parse: {}", error.reason);
                    loaded
                        .rejected
                        .push(Hit::at(Location::File(path.clone(), error.line), message));
                    // What the file was meant to say is still worth checking.
                    let lenient = if format == Format::Json {
                        Format::Json5
                    } else {
                        return Err(error);
                    };
                    Config::load(host, (path, lenient), &content, files, env)
                });
            match config {
                Ok(config) => loaded.configs.push(config),
                Err(_) => loaded
                    .not_checked
                    .push(format!("{}: it does not parse", shown(path).display())),
            }
        }
        if loaded.configs.is_empty() && loaded.rejected.is_empty() {
            return Err(Error::ConfigNotFound {
                host,
                looked_for: paths,
            });
        }
        for config in &loaded.configs {
            config
                .sources
                .iter()
                .for_each(|source| loaded.redactor.learn(&source.document));
            let unread = config
                .broken_includes
                .iter()
                .map(|broken| one_line(&broken.reason).into_owned());
            loaded.not_checked.extend(unread.take(20));
        }
        if host == Host::OpenClaw {
            loaded.version = Version::find(env, loaded.configs.first());
        }
        Ok(loaded)
    }

    pub(crate) fn subjects(&self) -> impl Iterator<Item = Subject<'_>> {
        let (configs, target, env, version) = (
            &self.configs[..],
            self.target,
            self.env,
            self.version.as_ref(),
        );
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
                .map(|source| shown(&source.path))
                .collect(),
            results: outside
                .chain(self.problems())
                .map(|problem| problem.finding)
                .collect(),
            not_checked: self.not_checked.clone(),
            ..Report::default()
        };
        report.summary.files = report.sources.len();
        report.finish(checks(self.target.host))
    }

    fn problem(
        &self,
        (category, check): (&'static str, &Check),
        config: Option<&Config>,
        hit: &Hit,
    ) -> Problem {
        let (file, line) = match (&hit.place, config) {
            (Location::File(file, line), _) => (file.as_path(), *line),
            (Location::Source(index, offset), Some(Config { sources, .. })) => (
                sources[*index].path.as_path(),
                sources[*index].document.line(*offset),
            ),
            (Location::Source(..), None) => (Path::new(""), 1),
        };
        let current = self.redactor.value(hit.path.name(), &hit.current);
        let message = hit.message.clone().unwrap_or_else(|| match &current {
            Value::Null => format!("`{}` is not set", hit.path),
            value => format!("`{}` is {value}", hit.path),
        });
        let message = self.redactor.line(&message, 300);
        let steps: Vec<String> = hit
            .edits
            .iter()
            .map(describe)
            .chain(hit.mode.map(|mode| format!("set its mode to {mode:04o}")))
            .collect();
        let obstacle = config.and_then(|config| {
            match hit.edits.iter().map(|edit| steps_of(config, edit)).sum() {
                Some(0..=MAX_STEPS) => hit
                    .edits
                    .iter()
                    .find_map(|edit| self.obstacle(config, edit)),
                Some(_) => Some(format!("it takes more than {MAX_STEPS} edits")),
                None => Some(format!("the list has more than {MAX_LIST_ITEMS} items")),
            }
        });
        let fix = if steps.is_empty() {
            check.advice.to_owned()
        } else {
            steps.join(", ")
        };
        let file_name = file.to_string_lossy();
        let problem = Problem {
            finding: Finding {
                id: finding_id(check.id, [&file_name, &message]),
                check: check.id,
                category,
                status: hit.status.unwrap_or(check.status),
                message,
                why: check.why,
                fix: self.redactor.line(&fix, 600),
                machine_fixable: !steps.is_empty(),
                file: shown(file),
                line,
                path: self.redactor.line(&hit.path.to_string(), 300),
                excerpt: None,
                untrusted: false,
            },
            current,
            key: hit.path.clone(),
            risk: check.risk,
            config: config.map_or(file, Config::path).to_owned(),
            edits: hit.edits.clone(),
            mode: hit.mode.map(|mode| (file.to_owned(), mode)),
        };
        match obstacle {
            Some(obstacle) => problem.by_hand(&self.redactor.line(&obstacle, 300)),
            None => problem,
        }
    }

    /// Why aq would not make `edit`.
    fn obstacle(&self, config: &Config, edit: &Edit) -> Option<String> {
        let adds_key =
            matches!(edit, Edit::Set(path, _) if config.root.find(path.keys()).is_none());
        if self
            .rejected
            .iter()
            .any(|hit| matches!(&hit.place, Location::File(file, _) if file == config.path()))
        {
            Some("the file does not parse".to_owned())
        } else if let Some(old) = self
            .version
            .as_ref()
            .filter(|version| adds_key && version.is_old())
        {
            Some(format!("OpenClaw {} may not know this key", old.text))
        } else {
            config.owner(edit).err().map(|error| error.message())
        }
    }
}

impl Problem {
    /// The same problem, for a person to fix because of `obstacle`.
    pub(crate) fn by_hand(mut self, obstacle: &str) -> Self {
        self.finding.fix = format!("{} by hand ({obstacle})", self.finding.fix);
        self.finding.machine_fixable = false;
        self
    }
}

/// An item that a list repeats is removed once for each time. `None` if the list is too long to look.
fn steps_of(config: &Config, edit: &Edit) -> Option<usize> {
    match (
        edit,
        config.root.find(edit.path().keys()).map(|node| &node.kind),
    ) {
        (Edit::RemoveItem(_, item), Some(Kind::List(items))) => (items.len() <= MAX_LIST_ITEMS)
            .then(|| {
                items
                    .iter()
                    .filter(|other| other.scalar() == Some(item))
                    .count()
            }),
        _ => Some(1),
    }
}

fn describe(edit: &Edit) -> String {
    match edit {
        Edit::Set(path, value) => format!("set `{path}` to {value}"),
        Edit::Remove(path) => format!("remove `{path}`"),
        Edit::Append(path, item) => format!("add {item} to `{path}`"),
        Edit::RemoveItem(path, item) => format!("remove {item} from `{path}`"),
        Edit::Move(from, to) => format!("move `{from}` to `{to}`"),
        Edit::CommentOut(path) => format!("turn `{path}` into a comment"),
    }
}

fn duplicate_keys(subject: &Subject<'_>) -> Vec<Hit> {
    let sources = subject.config.sources.iter().enumerate();
    let repeats = sources.flat_map(|(index, source)| {
        source
            .document
            .duplicates
            .iter()
            .map(move |repeat| (index, repeat))
    });
    repeats
        .map(|(index, (key, at))| {
            Hit::at(
                Location::Source(index, *at),
                format!("the key `{key}` occurs twice"),
            )
        })
        .collect()
}
