//! What the person who installs aq should know.

use super::needs::Needs;
use crate::Context;
use crate::engines::{self, Choice, EngineOverrides};
use crate::hosts::openclaw::hook::{REVIEWER_AGENT, is_engine};
use crate::settings::Guard;
use crate::tools;

pub(super) const NAME_APPROVERS: &str = "set channels.telegram.execApprovals to { enabled: true, approvers: [\"YOUR_NUMERIC_ID\"] }, \
     or approvals.plugin for another channel";

pub(super) fn after_install(context: &Context, needs: &Needs) -> Vec<String> {
    let Needs {
        config,
        settings,
        replaced,
        ..
    } = needs;
    let mut lines = Vec::new();
    if !replaced.is_empty() {
        lines.push(format!(
            "aq has taken over the settings of {}, now switched off.",
            replaced.join(", ")
        ));
    }
    if needs.has_any(&[Guard::Loop, Guard::Review]) {
        lines.push(billing(context, needs));
    }
    if needs.has_any(&[Guard::Loop]) {
        lines.push(
            "The loop holds each reply until it is reviewed, so Telegram shows no live preview of replies."
                .into(),
        );
    }
    if needs.has_any(&[Guard::Compaction]) && settings.telegram_chat_id.is_none() {
        lines.push(
            "For alerts about poor compactions, set plugins.entries.aq.config.telegramChatId."
                .into(),
        );
    }
    if needs.has_any(&[Guard::Gate]) && !config.has_approvers() {
        lines.push(format!(
            "No approvers are named, so no chat can allow a config change: {NAME_APPROVERS}."
        ));
    }
    let denied: Vec<_> = tools::offered(settings)
        .map(|tool| tool.name)
        .filter(|tool| config.denies(tool))
        .collect();
    if !denied.is_empty() {
        lines.push(format!(
            "Your tools.deny stays, and keeps the agent from {}.",
            denied.join(", ")
        ));
    }
    lines.extend(
        config
            .obstacle()
            .map(|obstacle| format!("aq cannot work while {obstacle}; change that yourself.")),
    );
    lines.push(
        "Restart the gateway (`openclaw gateway restart`), then run `aq doctor openclaw`.".into(),
    );
    lines
}

fn billing(
    context: &Context,
    Needs {
        config, settings, ..
    }: &Needs,
) -> String {
    if !is_engine(settings) {
        return match engines::choose(context, settings, EngineOverrides::default()) {
            Ok(Choice::Engine(engine)) => {
                format!("As `engine` says, reviews go to {}.", engine.billing())
            }
            _ => {
                "`engine` names one that has no model here; remove that setting to use OpenClaw's."
                    .to_owned()
            }
        };
    }
    let agent = settings
        .reviewer_agent_id
        .as_deref()
        .unwrap_or(REVIEWER_AGENT);
    let has_agent = config
        .agents()
        .iter()
        .any(|(id, _)| id.eq_ignore_ascii_case(agent));
    let own = config
        .model_of(if has_agent { agent } else { "main" })
        .unwrap_or("the agent's own model");
    let model = match settings
        .model
        .as_ref()
        .or(settings.default_reviewer_model.as_ref())
    {
        Some(set) if config.full_name(set) != own => {
            format!(
                "{} (or {own}, if OpenClaw cannot use that)",
                config.full_name(set)
            )
        }
        _ => own.to_owned(),
    };
    format!("Reviews are billed to OpenClaw's account for {model}.")
}
