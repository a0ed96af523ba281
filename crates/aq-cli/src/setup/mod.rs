//! What installing aq needs whatever the host: the edits, their receipt, and the checks of `aq doctor`.

mod changes;
mod checkup;
mod receipt;
mod reviewer;

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use optimizer_gate::{Host, Target};

pub(crate) use self::changes::{Changes, Done, value_at};
pub(crate) use self::checkup::{Check, Status, check_aq};
pub(crate) use self::receipt::Receipt;
pub(crate) use self::reviewer::{check_command, check_reviewer, check_reviewer_login};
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
pub(crate) struct Installation<'a> {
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

impl<'a> Installation<'a> {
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

    /// The advice to install again in `scope`.
    pub(crate) fn install_again(&self, scope: Scope) -> String {
        let flag = match scope {
            Scope::User => " --scope user",
            Scope::Project => "",
        };
        format!("run `aq install {}{flag}`", self.target.host.slug())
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
