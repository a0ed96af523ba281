//! Puts aq into the host's settings, and takes it out.

use std::path::Path;

use anyhow::Result;
use optimizer_gate::Target;

use super::{AgentCli, entries};
use crate::Context;
use crate::settings::Guard;
use crate::setup::{self, Changes, Installation, Receipt, Scope};

pub(in crate::hosts) fn install(
    agent: &dyn AgentCli,
    installation: &Installation<'_>,
    changes: &mut Changes,
) -> Result<()> {
    let entries = entries::Entries::new(agent, installation, installation.scope);
    let only = installation.only.as_deref();
    let owns_server = entries.owns_server(changes)?;
    entries.add_hooks(changes)?;
    if has_tools(only) {
        entries.add_server(owns_server, changes)?;
    } else {
        entries.remove_server(owns_server, changes)?;
    }
    let hooks_file = entries.files.hooks;
    changes
        .receipt
        .installations
        .insert(hooks_file, installation.only.clone());

    if needs_reviewer(only) {
        let reviewer = setup::check_reviewer(installation.context, agent.engine());
        changes.note(match reviewer.fix {
            Some(fix) => format!("Nothing can review yet ({}): {fix}.", reviewer.message),
            None => format!("Billing: {}.", reviewer.message),
        });
    }
    agent.finish_install(installation, changes)
}

pub(in crate::hosts) fn uninstall(
    agent: &dyn AgentCli,
    installation: &Installation<'_>,
    scopes: &[Scope],
    changes: &mut Changes,
) -> Result<()> {
    for &scope in scopes {
        let entries = entries::Entries::new(agent, installation, scope);
        let owns_server = entries.owns_server(changes)?;
        entries.remove_hooks(changes)?;
        entries.remove_server(owns_server, changes)?;
        agent.finish_uninstall(installation, scope, changes)?;
        changes.receipt.installations.remove(&entries.files.hooks);
    }
    let remaining: Vec<_> = changes.receipt.installations.keys().cloned().collect();
    for file in remaining.iter().filter(|file| file.exists()) {
        changes.note(format!("aq is still installed in {}.", file.display()));
    }
    Ok(())
}

/// Takes out of `guards` those that `aq install --only` left out for the host's work in `cwd`.
pub(in crate::hosts) fn narrow_guards(
    agent: &dyn AgentCli,
    context: &Context,
    cwd: &Path,
    guards: &mut Vec<Guard>,
) {
    // Without its receipt, an installation errs on the side of guarding.
    let receipt = Receipt::load(context, agent.host()).unwrap_or_default();
    if receipt.installations.values().all(Option::is_none) {
        return;
    }
    if let Some(Some(only)) = nearest_installation(agent, context, cwd, &receipt) {
        guards.retain(|guard| only.contains(guard));
    }
}

/// Whether an install covers the working directory.
pub(in crate::hosts) fn is_installed(agent: &dyn AgentCli, context: &Context) -> bool {
    let receipt = Receipt::load(context, agent.host()).unwrap_or_default();
    nearest_installation(agent, context, &context.cwd, &receipt).is_some()
}

/// The `--only` of the installation that covers `cwd`, if there is one.
fn nearest_installation<'a>(
    agent: &dyn AgentCli,
    context: &Context,
    cwd: &Path,
    receipt: &'a Receipt,
) -> Option<&'a Option<Vec<Guard>>> {
    let target = Target::new(agent.host(), cwd);
    [Scope::Project, Scope::User]
        .into_iter()
        .map(|scope| agent.files(context, &target, scope).hooks)
        .filter(|file| file.exists())
        .find_map(|file| receipt.installations.get(&file))
}

/// Every guard but the loop has a tool. `None` is all guards.
pub(super) fn has_tools(guards: Option<&[Guard]>) -> bool {
    guards.is_none_or(|guards| guards.iter().any(|guard| *guard != Guard::Loop))
}

pub(super) fn needs_reviewer(guards: Option<&[Guard]>) -> bool {
    guards.is_none_or(|guards| guards.contains(&Guard::Loop) || guards.contains(&Guard::Review))
}
