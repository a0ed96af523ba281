//! Runs a host's table of checks over its config.

mod check;
mod claude_code;
mod codex;
mod credentials;
mod hooks;
mod loaded;
mod openclaw;
mod outline;
mod problem;
mod setting;
mod shape;
mod subject;

use aq_core::os::{Env, Host};

use self::check::{Check, Hit, Location, fail, warn};
pub(crate) use self::loaded::LoadedConfigs;
pub(crate) use self::openclaw::{installed_folders, restarts_gateway};
pub(crate) use self::problem::Problem;
pub(crate) use self::setting::Setting;
pub(crate) use self::subject::{Subject, is_interpreter};
use crate::error::Error;
use crate::files::{Content, Files};
use crate::report::{Report, Status};
use crate::target::Target;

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

/// The ids of the checks that an audit of `host` runs.
pub fn checks(host: Host) -> impl Iterator<Item = &'static str> {
    catalogue(host).map(|check| check.id)
}

/// One of an audit's checks.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CheckInfo {
    /// Its name in a finding.
    pub id: &'static str,
    /// The group that it belongs to.
    pub category: &'static str,
    /// The status that its findings usually have.
    pub status: Status,
    /// Why they matter.
    pub why: &'static str,
}

/// The checks that an audit of `host` runs, the most important first.
pub fn catalogue(host: Host) -> impl Iterator<Item = CheckInfo> {
    tables(host).flat_map(|(category, checks)| {
        checks.iter().map(move |check| CheckInfo {
            id: check.id,
            category,
            status: check.status,
            why: check.why,
        })
    })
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
