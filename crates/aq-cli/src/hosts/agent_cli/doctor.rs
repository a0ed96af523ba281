//! Whether the host really starts aq here.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result};
use aq_core::os::{Env, Process, is_work_tree};
use serde_json::{Value, json};

use super::entries::{self, OwnHook, items};
use super::install::{has_tools, narrow_guards, needs_reviewer};
use super::{AgentCli, SettingsFiles};
use crate::gating::consent;
use crate::settings::Guard;
use crate::setup::{self, Check, Installation, Scope, Status, value_at};
use crate::terminal;

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
const HOST_TIMEOUT: Duration = Duration::from_secs(60);

/// A settings file that has hooks of aq's.
pub(in crate::hosts) struct Installed {
    scope: Scope,
    pub files: SettingsFiles,
    settings: Value,
    /// Never empty.
    pub hooks: Vec<OwnHook>,
    /// The line that the hooks run.
    pub command: String,
}

/// Empty if aq is not installed.
pub(in crate::hosts) async fn doctor(
    agent: &dyn AgentCli,
    installation: &Installation<'_>,
) -> Vec<Check> {
    let context = installation.context;
    let (found, mut checks) = find(agent, installation);
    checks.extend(
        found
            .iter()
            .map(|installed| check_entries(agent, installation, installed)),
    );
    let Some(nearest) = found.last() else {
        return checks;
    };
    checks.extend(agent.check_hooks(installation, &found).await);

    // Settings that are bad, or that switch aq off, have a check of their own.
    let mut guards = match context.settings() {
        Ok(settings) if settings.enabled => settings.guards,
        _ => return checks,
    };
    narrow_guards(agent, context, &context.cwd, &mut guards);
    checks.push(check_guards(&guards));
    let are_hooks_sound = checks
        .iter()
        .all(|check| check.name != "hooks" || check.status == Status::Pass);
    if guards.contains(&Guard::Gate) && are_hooks_sound {
        checks.push(try_an_edit(agent, installation, nearest).await);
    }
    if has_tools(Some(&guards)) {
        checks.push(check_server(agent, installation, nearest.scope));
    }
    if needs_reviewer(Some(&guards)) {
        checks.push(setup::check_reviewer_login(context, agent.engine()).await);
    }
    checks
}

/// A settings file of the host's, as a value.
pub(in crate::hosts) fn read_config(installation: &Installation<'_>, file: &Path) -> Result<Value> {
    let gate = consent::open(installation.context)?;
    Ok(gate.draft(&installation.target).value(file)?)
}

/// The host's own program, and never one that the repository brings.
pub(in crate::hosts) fn host_command(
    installation: &Installation<'_>,
    name: &str,
    mut env: Env,
) -> Result<Process> {
    let repository = Some(installation.target.root(&env)).filter(|root| is_work_tree(root));
    let program = env
        .find_program(name, repository.as_deref())
        .with_context(|| format!("`{name}` is not on PATH"))?;
    if let Some(root) = &repository {
        env = env.path_outside(root);
    }
    Ok(Process::new(program, env, HOST_TIMEOUT).cwd(&installation.context.cwd))
}

/// The files that have aq's hooks, the nearest last, and a failed check for each that cannot be read.
fn find(agent: &dyn AgentCli, installation: &Installation<'_>) -> (Vec<Installed>, Vec<Check>) {
    let mut found: Vec<Installed> = Vec::new();
    let mut unreadable = Vec::new();
    for scope in [Scope::User, Scope::Project] {
        let files = agent.files(installation.context, &installation.target, scope);
        let settings = match read_config(installation, &files.hooks) {
            Ok(settings) => settings,
            Err(error) => {
                let fix = "correct it: the host skips the whole file";
                unreadable.push(Check::fail("hooks", terminal::describe(&error), fix));
                continue;
            }
        };
        let hooks = entries::own_hooks(installation, &settings);
        let is_new = found.iter().all(|other| other.files != files);
        if let Some(first) = hooks.first().filter(|_| is_new) {
            let command = entries::hook_command(agent.host(), &first.program);
            found.push(Installed {
                scope,
                files,
                settings,
                hooks,
                command,
            });
        }
    }
    (found, unreadable)
}

fn check_entries(
    agent: &dyn AgentCli,
    installation: &Installation<'_>,
    installed: &Installed,
) -> Check {
    let file = installed.files.hooks.display();
    let program = &installed.hooks[0].program;
    let is_there = |event: &str, group: &Value| {
        let is_it =
            |hook: &OwnHook| hook.event == event && hook.group(&installed.settings) == group;
        installed.hooks.iter().any(is_it)
    };
    let mut lacking: Vec<&str> = entries::wanted_groups(agent, program)
        .into_iter()
        .filter(|(event, group)| !is_there(event, group))
        .map(|(event, _)| event)
        .collect();
    lacking.dedup();
    let has_plain_stop = installed
        .hooks
        .iter()
        .any(|hook| hook.is_plain_stop(agent.host(), &installed.settings));
    let lacks_only_newer = has_plain_stop
        && lacking
            .iter()
            .all(|event| matches!(*event, "Stop" | "SessionEnd"));
    let problem = if !exists(installation, program) {
        format!("{file} starts {}, which is gone", program.display())
    } else if lacks_only_newer {
        let message = format!(
            "{} in {file}; `aq install` has new entries to add",
            installed.hooks.len()
        );
        let fix = Some(installation.install_again(installed.scope));
        return Check {
            fix,
            ..Check::pass("hooks", message)
        };
    } else if !lacking.is_empty() {
        format!(
            "{file} lacks aq's hook, or has an altered one, for {}",
            lacking.join(", ")
        )
    } else {
        return Check::pass("hooks", format!("{} in {file}", installed.hooks.len()));
    };
    Check::fail(
        "hooks",
        problem,
        installation.install_again(installed.scope),
    )
}

fn check_guards(guards: &[Guard]) -> Check {
    if guards.is_empty() {
        return Check::fail(
            "guards",
            "every guard is switched off",
            "compare `guards` in aq's settings with the --only that you installed with",
        );
    }
    let names: Vec<&str> = guards.iter().map(|guard| guard.name()).collect();
    Check::pass("guards", names.join(", "))
}

/// Runs the hook as the host would, for an edit of the hooks' own file.
async fn try_an_edit(
    agent: &dyn AgentCli,
    installation: &Installation<'_>,
    installed: &Installed,
) -> Check {
    let context = installation.context;
    let fix = installation.install_again(installed.scope);
    // A repository can bring such a file, so what it names is run only if it is this program.
    let program = &installed.hooks[0].program;
    let is_this_aq = program.is_absolute()
        && program.canonicalize().ok() == installation.program.canonicalize().ok();
    if !is_this_aq {
        let message = format!(
            "the hooks start {}, which is not this aq",
            program.display()
        );
        return Check::not_checked("gate", message, fix);
    }
    let (tool, input) = agent.trial_edit(&installed.files.hooks.to_string_lossy());
    let event = json!({
        "hook_event_name": "PreToolUse",
        "session_id": "aq-doctor",
        "cwd": context.cwd.to_string_lossy(),
        "tool_name": tool,
        "tool_input": input,
    });
    let hook =
        Process::shell(&installed.command, context.env.clone(), PROBE_TIMEOUT).cwd(&context.cwd);
    let output = match hook.run(event.to_string().as_bytes()).await {
        Ok(output) => output,
        Err(error) => {
            let error = terminal::describe(&error.into());
            return Check::fail("gate", format!("the hook does not run: {error}"), fix);
        }
    };
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    match answer["hookSpecificOutput"]["permissionDecision"].as_str() {
        Some(decision @ ("ask" | "deny")) => Check::pass(
            "gate",
            format!("a trial edit of the settings got `{decision}`"),
        ),
        _ => {
            let complaint = output.complaint();
            let message = format!("a trial edit of the settings was let through. {complaint}");
            Check::fail("gate", message, fix)
        }
    }
}

fn check_server(agent: &dyn AgentCli, installation: &Installation<'_>, scope: Scope) -> Check {
    let (context, target) = (installation.context, &installation.target);
    let fix = installation.install_again(scope);
    let repository = target
        .main_checkout()
        .unwrap_or_else(|| target.project.clone());
    for scope in [Scope::Project, Scope::User] {
        let files = agent.files(context, target, scope);
        let file = files.servers.display();
        let settings = match read_config(installation, &files.servers) {
            Ok(settings) => settings,
            Err(error) => {
                return Check::fail("tools", terminal::describe(&error), "correct the file");
            }
        };
        let Some(server) = value_at(&settings, files.server.keys()) else {
            continue;
        };
        let project = &settings["projects"][&*repository.to_string_lossy()];
        let is_disabled = server["enabled"] == false
            || items(&project["disabledMcpServers"]).contains(&json!("aq"));
        return match entries::server_program(installation, server) {
            None => Check::fail(
                "tools",
                format!("the MCP server `aq` in {file} is another program"),
                fix,
            ),
            Some(program) if !exists(installation, program) => Check::fail(
                "tools",
                format!("{file} starts {}, which is gone", program.display()),
                format!("{fix}, or correct the entry if you wrote it"),
            ),
            Some(_) if is_disabled => Check::fail(
                "tools",
                format!("the MCP server `aq` is disabled in {file}"),
                "switch it on there",
            ),
            Some(_) => Check::pass("tools", format!("the MCP server `aq` is in {file}")),
        };
    }
    Check::fail("tools", "aq's MCP server is not registered", fix)
}

fn exists(installation: &Installation<'_>, program: &Path) -> bool {
    let env = &installation.context.env;
    program.is_file() || env.find_program(&program.to_string_lossy(), None).is_some()
}
