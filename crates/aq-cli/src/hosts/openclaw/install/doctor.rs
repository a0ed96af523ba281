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
            return vec![Check::fail(
                "plugin",
                describe(&error),
                "correct OpenClaw's config",
            )];
        }
    };
    let mut checks = vec![check_files(&places, &needs)];
    checks.extend(
        needs
            .wants_helper()
            .then(|| sandbox(installation, &places, &needs.config)),
    );

    let evidence = evidence(installation, &mut checks).await;
    for (guard, name, hooks) in GUARDS {
        checks.push(match &evidence {
            _ if !needs.has_any(&[guard]) => Check {
                status: Status::NotInstalled,
                ..Check::fail(
                    name,
                    "off",
                    "name it in `aq install openclaw --only`, or leave that flag out",
                )
            },
            Err(obstacle) => Check {
                name,
                ..obstacle.clone()
            },
            Ok((loaded, gateway)) => missing(guard, name, hooks, loaded, &needs.config)
                .unwrap_or_else(|| liveness(guard, name, gateway, &needs)),
        });
    }
    if installation.test_alert {
        checks.push(match evidence {
            Ok((
                _,
                Gateway::Answered(Probed {
                    alert: Some(Ok(chat)),
                    ..
                }),
            )) => Check::pass(
                "alert",
                format!("a test alert went to the Telegram chat {chat}"),
            ),
            Ok((
                _,
                Gateway::Answered(Probed {
                    alert: Some(Err(why)),
                    ..
                }),
            )) => Check::fail(
                "alert",
                why,
                "set plugins.entries.aq.config.telegramChatId to a chat that OpenClaw's bot is in",
            ),
            _ => Check::not_checked(
                "alert",
                "no test alert was sent",
                "get the gateway to run the plugin first",
            ),
        });
    }
    checks
}

/// What the config still needs, if it has aq's entry.
fn read(installation: &Installation<'_>) -> Result<Option<(HostFiles, Needs)>> {
    let places = HostFiles::of(installation)?;
    let config = Config(
        consent::open(installation.context)?
            .draft(&installation.target)
            .value(&places.config)?,
    );
    let Some(program) = config.get("plugins.entries.aq.config.aqPath").as_str() else {
        return Ok(None);
    };
    Ok(Some((
        places,
        Needs::of(
            installation.context,
            config.clone(),
            Path::new(program),
            None,
        )?,
    )))
}

fn check_files(places: &HostFiles, needs: &Needs) -> Check {
    let is_stale = |(name, text): &(&str, String)| {
        !fs::read(places.plugin.join(name)).is_ok_and(|file| file == text.as_bytes())
    };
    let program = needs
        .config
        .get("plugins.entries.aq.config.aqPath")
        .as_str()
        .unwrap_or_default();
    let lacking: BTreeSet<&str> = needs.edits.iter().map(|edit| edit.path()).collect();
    if let Some(obstacle) = needs.config.obstacle() {
        Check::fail("plugin", obstacle, "change that in OpenClaw's config")
    } else if let Some((name, _)) = plugin::files().find(is_stale) {
        Check::fail(
            "plugin",
            format!(
                "{} is missing, or not this aq's",
                places.plugin.join(name).display()
            ),
            REINSTALL,
        )
    } else if !Path::new(program).is_file() {
        Check::fail(
            "plugin",
            format!("it runs {program}, which is gone"),
            REINSTALL,
        )
    } else if !lacking.is_empty() {
        Check::fail(
            "plugin",
            format!(
                "the config is not as aq needs it at {}",
                Vec::from_iter(lacking).join(", ")
            ),
            REINSTALL,
        )
    } else {
        Check::pass("plugin", places.plugin.display().to_string())
    }
}

fn sandbox(installation: &Installation<'_>, places: &HostFiles, config: &Config) -> Check {
    if let Some(backend) = config
        .sandboxes()
        .into_iter()
        .find(|backend| !["docker", "podman"].contains(backend))
    {
        let message = format!(
            "the {backend} backend has no read-only mount for aq's helper, so its sessions are not reviewed"
        );
        return Check::fail("sandbox", message, "use the docker or podman backend");
    }
    match (
        fs::read(places.plugin.join(HELPER)),
        fs::read(&installation.program),
    ) {
        (Ok(helper), Ok(own)) if helper == own => Check::pass(
            "sandbox",
            "the helper is installed; its mount is checked before each use",
        ),
        _ => Check::fail(
            "sandbox",
            "the helper for sandboxes is missing, or not this aq",
            REINSTALL,
        ),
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
    let shown = |version: &[u32]| {
        version
            .iter()
            .map(u32::to_string)
            .collect::<Vec<_>>()
            .join(".")
    };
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
        Check::fail(
            "host",
            format!("OpenClaw does not load the plugin: {}", describe(&error)),
            REINSTALL,
        )
    };
    Ok((loaded.map_err(unloaded)?, gateway))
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
        return Some(Check::fail(
            name,
            format!("not live: OpenClaw drops {}", dropped.join(", ")),
            REINSTALL,
        ));
    }
    let denied: Vec<&str> = tools.filter(|tool| config.denies(tool)).collect();
    let message = format!("tools.deny keeps the agent from {}", denied.join(", "));
    (!denied.is_empty()).then(|| {
        Check::fail(
            name,
            message,
            "narrow that rule, or leave this guard out with `--only`",
        )
    })
}

fn liveness(guard: Guard, name: &'static str, gateway: &Gateway, needs: &Needs) -> Check {
    let probed = match gateway {
        Gateway::Answered(probed) if probed.guards.contains(&guard) => probed,
        Gateway::Answered(_) => {
            return Check::fail(name, "not live: it is off in the running gateway", RESTART);
        }
        Gateway::Failed(why) => {
            return Check::fail(
                name,
                format!("not live in the running gateway: {why}"),
                REINSTALL,
            );
        }
        Gateway::Unreachable(why) => {
            return Check::not_checked(
                name,
                format!("it would load, but no gateway answers: {why}"),
                RESTART,
            );
        }
    };
    let no_model = |why: &str| {
        Check::fail(
            name,
            format!("no model answers: {why}"),
            "run `openclaw models status`",
        )
    };
    let remarks: String = probed
        .remarks
        .iter()
        .map(|remark| format!("; {remark}"))
        .collect();
    match (guard, &probed.reviewer, &probed.others) {
        (Guard::Loop | Guard::Review, Some(Err(why)), _) | (Guard::Loop, _, Some(Err(why))) => {
            no_model(why)
        }
        (Guard::Loop, Some(Ok(reviewer)), Some(Ok(others))) => {
            Check::pass(name, format!("live: {reviewer} reviews, {others}{remarks}"))
        }
        (Guard::Review, Some(Ok(reviewer)), _) => {
            Check::pass(name, format!("live: {reviewer} reviews"))
        }
        (Guard::Loop | Guard::Review, ..) => no_model("none was tried"),
        (Guard::Compaction, ..) => Check::pass(
            name,
            match &needs.settings.telegram_chat_id {
                Some(chat) => format!("live, with no model; alerts go to the Telegram chat {chat}"),
                None => {
                    "live, with no model; no alerts, since `telegramChatId` is not set".to_owned()
                }
            },
        ),
        (Guard::Gate, ..) if needs.config.has_approvers() => {
            Check::pass(name, "live, with no model")
        }
        (Guard::Gate, ..) => Check {
            fix: Some(format!("to answer from a chat, {NAME_APPROVERS}")),
            ..Check::pass(
                name,
                "live, with no model; no approvers are named, so only a connected client can allow a change",
            )
        },
    }
}
