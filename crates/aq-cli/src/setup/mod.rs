//! Puts aq into a host's settings, takes it out, and says whether it is at work there.

mod agents;
mod changes;
mod checkup;
mod openclaw;
mod receipt;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use optimizer_gate::{Host, Target};

pub(crate) use self::changes::{Changes, Done};
pub(crate) use self::checkup::{Check, Status, doctor};
use self::receipt::Receipt;
use crate::Context;
use crate::settings::Guard;

/// Where aq is installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Scope {
    /// This repository, or this folder if it is in none
    Project,
    /// Every project of yours
    User,
}

/// One installation of aq in one host.
#[derive(Clone)]
pub(crate) struct Job<'a> {
    pub context: &'a Context,
    pub target: Target,
    pub scope: Scope,
    /// The guards that were asked for by name. `None` is all of them.
    pub only: Option<Vec<Guard>>,
    /// The absolute path of this aq.
    pub program: PathBuf,
    /// Whether the changes are only shown.
    pub dry_run: bool,
    /// Whether `aq doctor` also sends an alert.
    pub test_alert: bool,
}

impl<'a> Job<'a> {
    /// Without a `scope`, it is the narrowest that the host has.
    pub(crate) fn new(context: &'a Context, host: Host, scope: Option<Scope>) -> Result<Self> {
        let has_projects = host != Host::OpenClaw;
        ensure!(
            has_projects || scope != Some(Scope::Project),
            "{host} has no settings for a project; leave out --scope"
        );
        host.folder(&context.env)
            .context("HOME is not set; set it, so that aq can find the host's settings")?;
        Ok(Self {
            context,
            target: Target::new(host, &context.cwd),
            scope: scope.unwrap_or(if has_projects {
                Scope::Project
            } else {
                Scope::User
            }),
            only: None,
            program: program(context)?,
            dry_run: false,
            test_alert: false,
        })
    }

    /// What `aq install` changes.
    pub(crate) fn install(&self) -> Result<Changes> {
        let mut changes = Changes::start(self)?;
        match self.target.host {
            Host::OpenClaw => openclaw::install(self, &mut changes)?,
            Host::ClaudeCode | Host::Codex => agents::install(self, &mut changes)?,
        }
        Ok(changes)
    }

    /// What `aq uninstall` changes in each of `scopes`.
    pub(crate) fn uninstall(&self, scopes: &[Scope]) -> Result<Changes> {
        let mut changes = Changes::start(self)?;
        match self.target.host {
            Host::OpenClaw => openclaw::uninstall(self, &mut changes)?,
            Host::ClaudeCode | Host::Codex => agents::uninstall(self, scopes, &mut changes)?,
        }
        Ok(changes)
    }
}

/// Takes out of `guards` those that `aq install --only` left out for the host's work in `cwd`.
pub(crate) fn narrow_guards(context: &Context, host: Host, cwd: &Path, guards: &mut Vec<Guard>) {
    // Without its receipt, an installation errs on the side of guarding.
    let receipt = Receipt::load(context, host).unwrap_or_default();
    if receipt.installations.values().all(Option::is_none) {
        return;
    }
    let target = Target::new(host, cwd);
    let files = [Scope::Project, Scope::User]
        .into_iter()
        .map(|scope| agents::hooks_file(context, &target, scope));
    let nearest = files
        .filter(|file| file.exists())
        .find_map(|file| receipt.installations.get(&file));
    if let Some(Some(only)) = nearest {
        guards.retain(|guard| only.contains(guard));
    }
}

/// The host as the command line names it.
pub(crate) fn slug(host: Host) -> &'static str {
    match host {
        Host::OpenClaw => "openclaw",
        Host::ClaudeCode => "claude-code",
        Host::Codex => "codex",
    }
}

/// This program, by its name on `PATH` if it has one: that link outlives an upgrade, and the file may not.
fn program(context: &Context) -> Result<PathBuf> {
    let own = std::env::current_exe()
        .and_then(|own| own.canonicalize())
        .context("cannot tell where aq is")?;
    let link = context
        .env
        .find_program("aq", None)
        .filter(|link| link.canonicalize().is_ok_and(|real| real == own));
    let program = link.unwrap_or(own);
    ensure!(
        program.to_str().is_some(),
        "a config cannot hold the path {}; move aq",
        program.display()
    );
    Ok(program)
}

/// `word` as one word for a POSIX shell.
pub(crate) fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"/._-+@".contains(&b));
    if is_plain {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
