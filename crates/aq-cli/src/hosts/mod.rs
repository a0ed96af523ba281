//! The programs that run agents. Each has a folder with its hook, its install and its doctor.
//!
//! A host only translates: it turns its own events into calls of the guards, and their results into its own
//! answers. Claude Code and Codex speak nearly the same protocol, so they share [`agent_cli`], and their folders
//! hold what differs. To add a host, give it a folder and an arm in each `match` below.

mod agent_cli;
mod claude_code;
mod codex;

mod openclaw;

use std::path::Path;

use anyhow::Result;
use optimizer_gate::Host;

use self::agent_cli::AgentCli;
pub(crate) use self::agent_cli::StopEntry;
use crate::settings::Guard;
use crate::setup::{self, Changes, Check, Installation, Scope, Status};
use crate::{Context, Exit, terminal};

/// The protocol that a host speaks.
enum Protocol {
    /// Hook commands and an MCP server, listed in the host's settings.
    AgentCli(&'static dyn AgentCli),
    /// A plugin inside the gateway.
    OpenClaw,
}

fn protocol(host: Host) -> Protocol {
    match host {
        Host::ClaudeCode => Protocol::AgentCli(&claude_code::ClaudeCode),
        Host::Codex => Protocol::AgentCli(&codex::Codex),
        Host::OpenClaw => Protocol::OpenClaw,
    }
}

/// Answers the event on stdin.
pub(crate) async fn hook(host: Host, entry: StopEntry, context: &Context) -> Exit {
    match protocol(host) {
        Protocol::AgentCli(agent) => agent_cli::hook::run(agent, entry, context).await,
        Protocol::OpenClaw => {
            openclaw::hook::run(context).await;
            Exit::PASS
        }
    }
}

/// What `aq install` changes.
pub(crate) fn install(installation: &Installation<'_>) -> Result<Changes> {
    let mut changes = Changes::start(installation)?;
    match protocol(installation.target.host) {
        Protocol::AgentCli(agent) => agent_cli::install(agent, installation, &mut changes)?,
        Protocol::OpenClaw => openclaw::install::install(installation, &mut changes)?,
    }
    Ok(changes)
}

/// What `aq uninstall` changes in each of `scopes`.
pub(crate) fn uninstall(installation: &Installation<'_>, scopes: &[Scope]) -> Result<Changes> {
    let mut changes = Changes::start(installation)?;
    match protocol(installation.target.host) {
        Protocol::AgentCli(agent) => {
            agent_cli::uninstall(agent, installation, scopes, &mut changes)?;
        }
        Protocol::OpenClaw => openclaw::install::uninstall(installation, &mut changes)?,
    }
    Ok(changes)
}

/// Takes out of `guards` those that `aq install --only` left out for the host's work in `cwd`.
pub(crate) fn narrow_guards(context: &Context, host: Host, cwd: &Path, guards: &mut Vec<Guard>) {
    match protocol(host) {
        Protocol::AgentCli(agent) => agent_cli::narrow_guards(agent, context, cwd, guards),
        // Its `--only` is written to the plugin's own `guards`.
        Protocol::OpenClaw => {}
    }
}

/// The hosts that an install has covered the working directory in. It asks none of them; `aq doctor` does.
pub(crate) fn installed_here(context: &Context) -> Vec<&'static str> {
    let is_installed = |host: &Host| match protocol(*host) {
        Protocol::AgentCli(agent) => agent_cli::is_installed(agent, context),
        Protocol::OpenClaw => openclaw::install::is_installed(context),
    };
    Host::ALL
        .into_iter()
        .filter(is_installed)
        .map(Host::slug)
        .collect()
}

/// Checks aq itself, and then its place in the `wanted` host, or in each.
pub(crate) async fn doctor(
    context: &Context,
    wanted: Option<Host>,
    test_alert: bool,
) -> Vec<Check> {
    let mut checks = setup::check_aq(context);
    let own_count = checks.len();
    for host in wanted.map_or(Host::ALL.to_vec(), |host| vec![host]) {
        let mut found = check_host(context, host, test_alert).await;
        if found.is_empty() {
            found.push(not_installed(host, wanted.is_some()));
        }
        for check in &mut found {
            check.subject = host.slug();
        }
        checks.extend(found);
    }
    if let Some(check) = setup::check_command(context, &checks) {
        checks.insert(own_count, check);
    }
    checks
}

/// Empty if aq is not installed in `host`.
async fn check_host(context: &Context, host: Host, test_alert: bool) -> Vec<Check> {
    let installation = match Installation::new(context, host, None) {
        Ok(installation) => Installation {
            test_alert,
            ..installation
        },
        Err(error) => {
            let message = terminal::describe(&error);
            return vec![Check::not_checked(
                "install",
                message,
                "run `aq doctor` again",
            )];
        }
    };
    match protocol(host) {
        Protocol::AgentCli(agent) => agent_cli::doctor(agent, &installation).await,
        Protocol::OpenClaw => openclaw::install::doctor(&installation).await,
    }
}

fn not_installed(host: Host, is_expected: bool) -> Check {
    let mut check = Check::fail(
        "install",
        format!("aq is not installed in {host}"),
        format!("run `aq install {}`", host.slug()),
    );
    if !is_expected {
        check.status = Status::NotInstalled;
    }
    check
}
