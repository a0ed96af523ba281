//! Who inherits what: agents from the defaults, and accounts from their channel.

use crate::audit::Subject;
use crate::audit::setting::{Scope, Setting};

/// The configured agents, in either form.
pub(super) fn roster<'a>(subject: &Subject<'a>) -> Vec<Setting<'a>> {
    subject
        .select(&["agents.entries.*", "agents.list.*"])
        .into_iter()
        .filter(Setting::is_table)
        .collect()
}

pub(super) fn agent_id<'b>(agent: &'b Setting<'_>) -> &'b str {
    agent.key("id").str().unwrap_or(agent.name())
}

/// Each agent over the defaults. Without a roster there is one agent, which has only those.
pub(super) fn agents<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let roster = roster(subject);
    let defaults = subject.get("agents.defaults");
    if roster.is_empty() {
        return vec![Scope::new(defaults, [])];
    }
    roster
        .into_iter()
        .map(|agent| Scope::new(agent, [defaults.clone()]))
        .collect()
}

/// An agent's `tools` over the global ones.
pub(super) fn tools_of<'a>(subject: &Subject<'a>, agent: &Scope<'a>) -> Scope<'a> {
    match agent.inherited[..] {
        [] => Scope::new(subject.get("tools"), []),
        _ => Scope::new(agent.own.key("tools"), [subject.get("tools")]),
    }
}

pub(super) fn tools<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    agents(subject)
        .iter()
        .map(|agent| tools_of(subject, agent))
        .collect()
}

/// Every `tools` object as it is written.
pub(super) fn tool_policies<'a>(subject: &Subject<'a>) -> Vec<Setting<'a>> {
    subject.select(&["tools", "agents.entries.*.tools", "agents.list.*.tools"])
}

/// The agents that have heartbeats: those with a block of their own, if any has one.
pub(super) fn beating<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let has_block = |agent: &Scope<'_>| agent.own.key("heartbeat").is_set();
    let mut agents = agents(subject);
    let only_those = agents.iter().any(has_block);
    agents.retain(|agent| {
        (has_block(agent) || !only_those) && minutes(&agent.get("heartbeat.every")) != Some(0.0)
    });
    agents
}

/// Each channel and account that is not switched off.
pub(super) fn channels<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let defaults = subject.get("channels.defaults");
    let is_on = |setting: &Setting<'_>| setting.is_table() && !setting.key("enabled").is("false");
    let mut scopes = Vec::new();
    for channel in subject.select(&["channels.*"]).into_iter().filter(is_on) {
        if !["defaults", "modelByChannel"].contains(&channel.name()) {
            let accounts = channel.select("accounts.*").into_iter().filter(is_on);
            scopes.extend(
                accounts.map(|account| Scope::new(account, [channel.clone(), defaults.clone()])),
            );
            scopes.push(Scope::new(channel, [defaults.clone()]));
        }
    }
    scopes
}

/// An agent's primary model, which is `model` itself when that is a string.
pub(super) fn primary<'a>(agent: &Scope<'a>) -> Setting<'a> {
    let named = |layer: &Setting<'a>| [layer.key("model"), layer.get("model.primary")];
    agent
        .layers()
        .flat_map(named)
        .find(|setting| setting.str().is_some())
        .unwrap_or_else(|| agent.get("model.primary"))
}

pub(super) fn provider(model: &str) -> Option<&str> {
    model.split_once('/').map(|(provider, _)| provider)
}

/// A duration such as `90s` or `1h30m`, in minutes, which is also the unit of a bare number.
pub(super) fn minutes(setting: &Setting<'_>) -> Option<f64> {
    setting.number().or_else(|| {
        let (mut rest, mut total) = (setting.str().filter(|text| !text.is_empty())?.trim(), 0.0);
        while !rest.is_empty() {
            let (amount, tail) = rest.split_at(rest.find(char::is_alphabetic)?);
            let (unit, tail) = tail.split_at(
                tail.find(|c: char| !c.is_alphabetic())
                    .unwrap_or(tail.len()),
            );
            let units = [
                ("ms", 1.0 / 60_000.0),
                ("s", 1.0 / 60.0),
                ("m", 1.0),
                ("h", 60.0),
                ("d", 1440.0),
            ];
            total += amount.parse::<f64>().ok()?
                * units
                    .iter()
                    .find(|(name, _)| unit.eq_ignore_ascii_case(name))?
                    .1;
            rest = tail;
        }
        Some(total)
    })
}
