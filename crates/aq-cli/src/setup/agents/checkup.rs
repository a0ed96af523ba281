//! Whether Claude Code or Codex really starts aq here.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use aq_core::os::Process;
use clap::ValueEnum;
use optimizer_gate::Host;
use serde_json::{Value, json};

use super::entries::{self, Hook, items};
use super::{KEEP_ONE, Place, has_tools, own_engine, trust};
use crate::commands::gate::consent;
use crate::settings::Guard;
use crate::setup::changes::at;
use crate::setup::{Check, Job, Scope, Status, narrow_guards};
use crate::terminal;

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

/// A file that has hooks of aq's.
struct Installation {
    scope: Scope,
    place: Place,
    settings: Value,
    hooks: Vec<Hook>,
}

/// Empty if aq is not installed.
pub(in crate::setup) async fn doctor(job: &Job<'_>) -> Vec<Check> {
    let (context, host) = (job.context, job.target.host);
    let (mut checks, mut found) = (Vec::new(), Vec::<Installation>::new());
    for (scope, place) in [Scope::User, Scope::Project].map(|scope| (scope, job.place(scope))) {
        match read(job, &place.hooks).map(|settings| (entries::own_hooks(job, &settings), settings))
        {
            Ok((hooks, _))
                if hooks.is_empty() || found.iter().any(|other| other.place == place) => {}
            Ok((hooks, settings)) => found.push(Installation {
                scope,
                place,
                settings,
                hooks,
            }),
            Err(error) => checks.push(Check::fail(
                "hooks",
                terminal::describe(&error),
                "correct it: the host skips the whole file",
            )),
        }
    }
    checks.extend(found.iter().map(|installation| hooks(job, installation)));
    let Some(nearest) = found.last() else {
        return checks;
    };
    let program = &nearest.hooks[0].program;
    let command = entries::hook_command(host, program);
    if host == Host::Codex {
        checks.extend((found.len() > 1).then(|| {
            Check::fail(
                "hooks",
                "Codex runs both sets, and so reviews each turn twice",
                KEEP_ONE,
            )
        }));
        checks.push(trust::codex(job, &nearest.place.hooks, &command, nearest.hooks.len()).await);
    } else {
        checks.extend([
            trust::claude_code(job, &nearest.place.hooks).await,
            switch(job),
        ]);
    }
    // Bad settings have a check of their own.
    let Some(mut guards) = context
        .settings()
        .ok()
        .filter(|settings| settings.enabled)
        .map(|settings| settings.guards)
    else {
        return checks;
    };
    narrow_guards(context, host, &context.cwd, &mut guards);
    let names: Vec<String> = guards
        .iter()
        .filter_map(|guard| Some(guard.to_possible_value()?.get_name().to_owned()))
        .collect();
    checks.push(match names.is_empty() {
        true => Check::fail(
            "guards",
            "every guard is switched off",
            "compare `guards` in aq's settings with the --only that you installed with",
        ),
        false => Check::pass("guards", names.join(", ")),
    });
    if guards.contains(&Guard::Gate)
        && checks
            .iter()
            .all(|check| check.name != "hooks" || check.status == Status::Pass)
    {
        checks.push(probe(job, nearest, &command).await);
    }
    checks.extend(has_tools(Some(&guards)).then(|| server(job, nearest.scope)));
    if guards.contains(&Guard::Loop) || guards.contains(&Guard::Review) {
        checks.push(crate::setup::checkup::reviewer(context, own_engine(host)));
    }
    checks
}

fn read(job: &Job<'_>, file: &Path) -> Result<Value> {
    Ok(consent::open(job.context)?.draft(&job.target).value(file)?)
}

fn hooks(
    job: &Job<'_>,
    Installation {
        scope,
        place,
        settings,
        hooks,
    }: &Installation,
) -> Check {
    let (file, program) = (place.hooks.display(), &hooks[0].program);
    let fail = |message| {
        Check::fail(
            "hooks",
            message,
            format!("run {}", job.install_command(*scope)),
        )
    };
    let mut wanted = entries::wanted_groups(job.target.host, program);
    wanted.retain(|(event, group)| {
        !hooks
            .iter()
            .any(|hook| hook.event == *event && hook.group(settings) == group)
    });
    let lacking: Vec<&str> = wanted.iter().map(|(event, _)| *event).collect();
    if !exists(job, program) {
        fail(format!(
            "{file} starts {}, which is gone",
            program.display()
        ))
    } else if !lacking.is_empty() {
        fail(format!(
            "{file} lacks aq's hook, or has an altered one, for {}",
            lacking.join(", ")
        ))
    } else {
        Check::pass("hooks", format!("{} in {file}", hooks.len()))
    }
}

/// Whether a settings file of Claude Code's switches all hooks off.
fn switch(job: &Job<'_>) -> Check {
    let (mut files, dormant) = (
        job.target.files(&job.context.env),
        job.target.dormant_file(&job.context.env),
    );
    files.retain(|file| Some(file) != dormant.as_ref());
    let setting = |file: &Path| read(job, file).ok()?["disableAllHooks"].as_bool();
    match files
        .iter()
        .rev()
        .find_map(|file| Some((file, setting(file)?)))
    {
        Some((file, true)) => Check::fail(
            "enabled",
            format!(
                "hooks are disabled by `disableAllHooks` in {}",
                file.display()
            ),
            "remove that key",
        ),
        _ => Check::pass(
            "enabled",
            "no settings file of yours disables hooks (an organisation's policy is not read)",
        ),
    }
}

/// Runs the hook as the host would, for an edit of the hooks' own file.
async fn probe(job: &Job<'_>, installation: &Installation, command: &str) -> Check {
    let (context, file) = (job.context, installation.place.hooks.to_string_lossy());
    let again = format!("run {}", job.install_command(installation.scope));
    // A repository can bring such a file, so what it names is run only if it is this program.
    let program = &installation.hooks[0].program;
    if !program.is_absolute() || program.canonicalize().ok() != job.program.canonicalize().ok() {
        return Check::not_checked(
            "gate",
            format!(
                "the hooks start {}, which is not this aq",
                program.display()
            ),
            again,
        );
    }
    let (tool, input) = match job.target.host {
        Host::Codex => (
            "apply_patch",
            json!({ "command": format!("*** Begin Patch\n*** Delete File: {file}\n*** End Patch\n") }),
        ),
        _ => ("Write", json!({ "file_path": file, "content": "" })),
    };
    let event = json!({
        "hook_event_name": "PreToolUse",
        "session_id": "aq-doctor",
        "cwd": context.cwd.to_string_lossy(),
        "tool_name": tool,
        "tool_input": input,
    });
    let hook = Process::shell(command, context.env.clone(), PROBE_TIMEOUT).cwd(&context.cwd);
    match hook.run(event.to_string().as_bytes()).await {
        Ok(output) => {
            let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
            match answer["hookSpecificOutput"]["permissionDecision"].as_str() {
                Some(decision @ ("ask" | "deny")) => Check::pass(
                    "gate",
                    format!("a trial edit of the settings got `{decision}`"),
                ),
                _ => Check::fail(
                    "gate",
                    format!(
                        "a trial edit of the settings was let through. {}",
                        output.complaint()
                    ),
                    again,
                ),
            }
        }
        Err(error) => Check::fail("gate", format!("the hook does not run: {error}"), again),
    }
}

fn server(job: &Job<'_>, scope: Scope) -> Check {
    let fail = |message: String| {
        Check::fail(
            "tools",
            message,
            format!("run {}", job.install_command(scope)),
        )
    };
    let repository = job
        .target
        .main_checkout()
        .unwrap_or_else(|| job.target.project.clone());
    for place in [Scope::Project, Scope::User].map(|scope| job.place(scope)) {
        let (file, settings) = match read(job, &place.servers) {
            Ok(settings) => (place.servers.display(), settings),
            Err(error) => {
                return Check::fail("tools", terminal::describe(&error), "correct the file");
            }
        };
        let Some(server) = at(&settings, place.server.keys()) else {
            continue;
        };
        let project = &settings["projects"][&*repository.to_string_lossy()];
        return match entries::server_program(job, server) {
            None => fail(format!("the MCP server `aq` in {file} is another program")),
            Some(program) if !exists(job, program) => Check::fail(
                "tools",
                format!("{file} starts {}, which is gone", program.display()),
                format!(
                    "run {}, or correct the entry if you wrote it",
                    job.install_command(scope)
                ),
            ),
            Some(_)
                if server["enabled"] == false
                    || items(&project["disabledMcpServers"]).contains(&json!("aq")) =>
            {
                Check::fail(
                    "tools",
                    format!("the MCP server `aq` is disabled in {file}"),
                    "switch it on there",
                )
            }
            Some(_) => Check::pass("tools", format!("the MCP server `aq` is in {file}")),
        };
    }
    fail("aq's MCP server is not registered".to_owned())
}

fn exists(job: &Job<'_>, program: &Path) -> bool {
    program.is_file()
        || job
            .context
            .env
            .find_program(&program.to_string_lossy(), None)
            .is_some()
}
