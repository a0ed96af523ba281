//! Says of each guard whether it is at work in OpenClaw.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::advice::NAME_APPROVERS;
use super::cli::{Gateway, Loaded, OLDEST, OpenClawCli};
use super::config::Config;
use super::needs::Needs;
use super::{HostFiles, plugin};
use crate::gating::consent;
use crate::hosts::openclaw::hook::{HELPER, Probed};
use crate::settings::Guard;
use crate::setup::{Check, Installation, Status};
use crate::terminal::describe;
use crate::tools::TOOLS;

const AQ_PATH: &str = "plugins.entries.aq.config.aqPath";
const REINSTALL: &str = "run `aq install openclaw`, and restart the gateway";
const RESTART: &str = "run `openclaw gateway restart`";

/// Each guard, and the hooks without which it does nothing.
const GUARDS: [(Guard, &str, &[&str]); 4] = [
    (
        Guard::Loop,
        "loop",
        &[
            "before_prompt_build",
            "after_tool_call",
            "before_agent_finalize",
            "reply_payload_sending",
        ],
    ),
    (Guard::Review, "review", &[]),
    (
        Guard::Compaction,
        "compaction",
        &["after_compaction", "before_prompt_build"],
    ),
    (Guard::Gate, "gate", &["before_tool_call"]),
];

pub(in crate::hosts) async fn doctor(installation: &Installation<'_>) -> Vec<Check> {
    let (places, needs) = match read(installation) {
        Ok(Some(installed)) => installed,
        Ok(None) => return Vec::new(),
        Err(error) => {
            let fix = "correct OpenClaw's config";
            return vec![Check::fail("plugin", describe(&error), fix)];
        }
    };
    let mut checks = vec![check_files(&places, &needs)];
    if needs.wants_helper() {
        checks.push(sandbox(installation, &places, &needs.config));
    }

    let evidence = evidence(installation, &mut checks).await;
    for (guard, name, hooks) in GUARDS {
        checks.push(match &evidence {
            _ if !needs.has_any(&[guard]) => not_installed(name),
            Err(obstacle) => Check {
                name,
                ..obstacle.clone()
            },
            Ok((loaded, gateway)) => missing(guard, name, hooks, loaded, &needs.config)
                .unwrap_or_else(|| liveness(guard, name, gateway, &needs)),
        });
    }
    if installation.test_alert {
        let gateway = evidence.ok().map(|(_, gateway)| gateway);
        checks.push(test_alert(gateway));
    }
    checks
}

fn not_installed(guard: &'static str) -> Check {
    let fix = "name it in `aq install openclaw --only`, or leave that flag out";
    Check {
        status: Status::NotInstalled,
        ..Check::fail(guard, "off", fix)
    }
}

fn test_alert(gateway: Option<Gateway>) -> Check {
    let alert = match gateway {
        Some(Gateway::Answered(probed)) => probed.alert,
        _ => None,
    };
    match alert {
        Some(Ok(chat)) => {
            let message = format!("a test alert went to the Telegram chat {chat}");
            Check::pass("alert", message)
        }
        Some(Err(why)) => {
            let fix =
                "set plugins.entries.aq.config.telegramChatId to a chat that OpenClaw's bot is in";
            Check::fail("alert", why, fix)
        }
        None => {
            let fix = "get the gateway to run the plugin first";
            Check::not_checked("alert", "no test alert was sent", fix)
        }
    }
}

/// What the config still needs, if it has aq's entry.
fn read(installation: &Installation<'_>) -> Result<Option<(HostFiles, Needs)>> {
    let context = installation.context;
    let places = HostFiles::of(installation)?;
    let mut draft = consent::open(context)?.draft(&installation.target);
    let config = Config(draft.value(&places.config)?);
    let Some(program) = config.get(AQ_PATH).as_str() else {
        return Ok(None);
    };
    let needs = Needs::of(context, config.clone(), Path::new(program), None)?;
    Ok(Some((places, needs)))
}

fn check_files(places: &HostFiles, needs: &Needs) -> Check {
    if let Some(obstacle) = needs.config.obstacle() {
        return Check::fail("plugin", obstacle, "change that in OpenClaw's config");
    }
    match why_reinstall(places, needs) {
        Some(why) => Check::fail("plugin", why, REINSTALL),
        None => Check::pass("plugin", places.plugin.display().to_string()),
    }
}

/// The first thing that is not as `aq install` would leave it.
fn why_reinstall(places: &HostFiles, needs: &Needs) -> Option<String> {
    for (name, text) in plugin::files() {
        let path = places.plugin.join(name);
        if !fs::read(&path).is_ok_and(|bytes| bytes == text.as_bytes()) {
            return Some(format!("{} is missing, or not this aq's", path.display()));
        }
    }
    let program = needs.config.get(AQ_PATH).as_str().unwrap_or_default();
    if !Path::new(program).is_file() {
        return Some(format!("it runs {program}, which is gone"));
    }
    let lacking: BTreeSet<&str> = needs.edits.iter().map(|edit| edit.path()).collect();
    if !lacking.is_empty() {
        let keys = Vec::from_iter(lacking).join(", ");
        return Some(format!("the config is not as aq needs it at {keys}"));
    }
    None
}

fn sandbox(installation: &Installation<'_>, places: &HostFiles, config: &Config) -> Check {
    let mut backends = config.sandboxes().into_iter();
    if let Some(backend) = backends.find(|backend| !["docker", "podman"].contains(backend)) {
        let message = format!(
            "the {backend} backend has no read-only mount for aq's helper, so its sessions are not reviewed"
        );
        return Check::fail("sandbox", message, "use the docker or podman backend");
    }
    let helper = fs::read(places.plugin.join(HELPER));
    let own = fs::read(&installation.program);
    if matches!((helper, own), (Ok(helper), Ok(own)) if helper == own) {
        let message = "the helper is installed; its mount is checked before each use";
        Check::pass("sandbox", message)
    } else {
        let message = "the helper for sandboxes is missing, or not this aq";
        Check::fail("sandbox", message, REINSTALL)
    }
}

/// What the host says of the plugin, or the check that stands for every guard if it says nothing.
async fn evidence(
    installation: &Installation<'_>,
    checks: &mut Vec<Check>,
) -> Result<(Loaded, Gateway), Check> {
    let unasked = |why: String| Check::not_checked("host", why, "put a working openclaw on PATH");
    let program = installation
        .context
        .env
        .find_program("openclaw", None)
        .ok_or_else(|| unasked("openclaw is not on PATH".into()))?;
    let cli = OpenClawCli {
        context: installation.context,
        program: &program,
    };
    let version = cli
        .version()
        .await
        .map_err(|error| unasked(describe(&error)))?;
    if version[..] < OLDEST[..] {
        let message = format!(
            "OpenClaw {} is too old: the plugin needs {} or later",
            shown(&version),
            shown(&OLDEST)
        );
        return Err(Check::fail("host", message, "run `openclaw update`"));
    }
    checks.push(Check::pass("host", format!("OpenClaw {}", shown(&version))));
    let (loaded, gateway) = tokio::join!(cli.load(), cli.probe(installation.test_alert));
    let unloaded = |error| {
        let message = format!("OpenClaw does not load the plugin: {}", describe(&error));
        Check::fail("host", message, REINSTALL)
    };
    Ok((loaded.map_err(unloaded)?, gateway))
}

fn shown(version: &[u32]) -> String {
    let numbers: Vec<String> = version.iter().map(u32::to_string).collect();
    numbers.join(".")
}

/// A failure, if the host drops one of the guard's hooks or tools.
fn missing(
    guard: Guard,
    name: &'static str,
    hooks: &[&str],
    loaded: &Loaded,
    config: &Config,
) -> Option<Check> {
    let tools = TOOLS
        .iter()
        .filter(|tool| tool.guard == guard)
        .map(|tool| tool.name);
    let hooks = hooks.iter().copied().filter(|hook| !loaded.has_hook(hook));
    let dropped: Vec<&str> = hooks
        .chain(tools.clone().filter(|tool| !loaded.has_tool(tool)))
        .collect();
    if !dropped.is_empty() {
        let message = format!("not live: OpenClaw drops {}", dropped.join(", "));
        return Some(Check::fail(name, message, REINSTALL));
    }
    let denied: Vec<&str> = tools.filter(|tool| config.denies(tool)).collect();
    if !denied.is_empty() {
        let message = format!("tools.deny keeps the agent from {}", denied.join(", "));
        let fix = "narrow that rule, or leave this guard out with `--only`";
        return Some(Check::fail(name, message, fix));
    }
    None
}

/// Whether the running gateway has `guard` on.
fn liveness(guard: Guard, name: &'static str, gateway: &Gateway, needs: &Needs) -> Check {
    match gateway {
        Gateway::Answered(probed) if probed.guards.contains(&guard) => match guard {
            Guard::Loop | Guard::Review => live_with_models(guard, name, probed),
            Guard::Compaction => live_compaction(name, needs),
            Guard::Gate => live_gate(name, needs),
        },
        Gateway::Answered(_) => {
            Check::fail(name, "not live: it is off in the running gateway", RESTART)
        }
        Gateway::Failed(why) => {
            let message = format!("not live in the running gateway: {why}");
            Check::fail(name, message, REINSTALL)
        }
        Gateway::Unreachable(why) => {
            let message = format!("it would load, but no gateway answers: {why}");
            Check::not_checked(name, message, RESTART)
        }
    }
}

/// A review needs the reviewer's model to answer. The loop also needs the model of its other roles.
fn live_with_models(guard: Guard, name: &'static str, probed: &Probed) -> Check {
    let no_model = |why: &str| {
        let message = format!("no model answers: {why}");
        Check::fail(name, message, "run `openclaw models status`")
    };
    match (guard, &probed.reviewer, &probed.others) {
        (_, Some(Err(why)), _) | (Guard::Loop, _, Some(Err(why))) => no_model(why),
        (Guard::Loop, Some(Ok(reviewer)), Some(Ok(others))) => {
            let remarks: String = probed.remarks.iter().map(|it| format!("; {it}")).collect();
            Check::pass(name, format!("live: {reviewer} reviews, {others}{remarks}"))
        }
        (Guard::Review, Some(Ok(reviewer)), _) => {
            Check::pass(name, format!("live: {reviewer} reviews"))
        }
        _ => no_model("none was tried"),
    }
}

fn live_compaction(name: &'static str, needs: &Needs) -> Check {
    let alerts = match &needs.settings.telegram_chat_id {
        Some(chat) => format!("alerts go to the Telegram chat {chat}"),
        None => "no alerts, since `telegramChatId` is not set".to_owned(),
    };
    Check::pass(name, format!("live, with no model; {alerts}"))
}

fn live_gate(name: &'static str, needs: &Needs) -> Check {
    if needs.config.has_approvers() {
        return Check::pass(name, "live, with no model");
    }
    let message = "live, with no model; no approvers are named, so only a connected client can allow a change";
    Check {
        fix: Some(format!("to answer from a chat, {NAME_APPROVERS}")),
        ..Check::pass(name, message)
    }
}
