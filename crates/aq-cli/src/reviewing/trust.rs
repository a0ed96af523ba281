//! The commands that a person has agreed to run in a repository.

use std::collections::BTreeSet;
use std::time::SystemTime;

use anyhow::Result;
use aq_core::os::Versioned;
use aq_core::rules::Check;
use autoreview_exchange::{Repository, RuleSet};
use serde::{Deserialize, Serialize};

use crate::Context;

#[derive(Serialize, Deserialize)]
struct Trust {
    /// When the git directory was made: another clone in the same place is another repository.
    created: Option<SystemTime>,
    /// Digests, since a command may hold a secret.
    commands: BTreeSet<String>,
}

impl Versioned for Trust {
    const VERSION: u32 = 1;
}

/// Whether a person has said yes to every check of `rules` in `repository`.
pub(crate) fn is_trusted(
    context: &Context,
    repository: &Repository,
    rules: &RuleSet,
) -> Result<bool> {
    if rules.checks().next().is_none() {
        return Ok(true);
    }
    let trust = context
        .state()?
        .sub("trust")
        .load::<Trust>(&repository.id())?;
    let trust = trust.filter(|trust| trust.created == created(repository));
    Ok(trust.is_some_and(|trust| {
        rules
            .checks()
            .all(|check| trust.commands.contains(&digest(check)))
    }))
}

/// Records a person's yes to `checks`, in place of any earlier one.
pub(crate) fn grant(context: &Context, repository: &Repository, checks: &[Check]) -> Result<()> {
    let commands = checks.iter().map(digest).collect();
    Ok(context.state()?.sub("trust").save(
        &repository.id(),
        &Trust {
            created: created(repository),
            commands,
        },
    )?)
}

/// A yes to a command holds for one folder. In another, the same words run other code.
fn digest(check: &Check) -> String {
    match check.folder.as_str() {
        "" => aq_core::digest([&check.run]),
        folder => aq_core::digest([folder, &check.run]),
    }
}

fn created(repository: &Repository) -> Option<SystemTime> {
    repository
        .common_dir()
        .metadata()
        .and_then(|found| found.created())
        .ok()
}
