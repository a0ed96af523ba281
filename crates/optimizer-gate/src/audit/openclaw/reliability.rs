//! Settings that stop the gateway, or make an agent fail or forget.

use std::collections::{BTreeSet, HashSet};

use aq_core::secrets::{is_placeholder, names_credential};

use super::cost::{FILE_CAP, TOTAL_CAP};
use super::installed::{bootstraps, state_folders};
use super::schema;
use super::scopes::{
    agent_id, agents, beating, channels, primary, provider, roster, tool_policies, tools, tools_of,
};
use crate::audit::check::When::{Is, Test, Unset};
use crate::audit::check::{Check, Hit, fail, info, top, top_if, warn};
use crate::audit::credentials::is_for_local_server;
use crate::audit::setting::{Scope, Setting};
use crate::audit::subject::variables;
use crate::audit::{Subject, UNPARSABLE};
use crate::document::Edit;
use crate::files::read_text;
use crate::redact::is_reference;
use crate::report::Risk::{Low, Medium, Neutral};

/// No setting raises this one.
const USER_FILE_CAP: usize = 4000;

#[rustfmt::skip]
pub(super) const CHECKS: &[Check] = &[
    UNPARSABLE.by(schema::invalid).advise("correct or remove it; `openclaw doctor --fix` knows many old keys"),
    warn("gateway-mode-missing", "The gateway does not start without a mode.")
        .by(mode_missing).edits(Low).advise("set it to \"local\" or \"remote\""),
    warn("no-fallback", "When this model is down or rate-limited, the agent stops answering.")
        .by(no_fallback).advise("list a model of another provider in `model.fallbacks`"),
    warn("fallback-one-provider", "One outage or one expired key takes out the primary and every fallback.")
        .by(one_provider).advise("add a fallback from another provider"),
    warn("fallback-duplicate", "Trying a model that has just failed adds nothing.")
        .by(repeated_fallbacks).edits(Neutral),
    warn("model-unqualified", "The host has to guess the provider, which is deprecated.")
        .by(unqualified).advise("write it as provider/model"),
    warn("model-legacy-provider", "The `openai-codex/` prefix is retired, and its login has moved too.")
        .by(legacy_provider).advise("run `openclaw doctor --fix`"),
    warn("compaction-off", "A long session is compacted only after it has overflowed.")
        .when(agents, &["compaction.enabled"], Is(&["false"])).unset(Low),
    warn("memory-flush-off", "The agent gets no chance to save notes before a compaction.")
        .when(agents, &["compaction.memoryFlush.enabled"], Is(&["false"])).unset(Low),
    warn("bootstrap-truncated", "The agent never sees the part that is cut.")
        .by(truncated).advise("shorten the file"),
    warn("heartbeat-empty-window", "A window that ends when it starts skips every beat.")
        .when(beating, &["heartbeat.activeHours"], Test(|hours| hours.key("start").str().is_some_and(|start| hours.key("end").is(start))))
        .advise("change the start or the end"),
    warn("heartbeat-cron-off", "A heartbeat is set, and without the scheduler it never runs.")
        .when(with_heartbeat, &["cron.enabled"], Is(&["false"])).advise("switch cron on, or the heartbeat off"),
    warn("run-unbounded", "A run that hangs is never ended.")
        .when(agents, &["timeoutSeconds"], Is(&["0"])).unset(Low),
    warn("loop-guard-off", "Nothing stops an agent that repeats one tool call, not even after a compaction.")
        .when(tools, &["loopDetection.enabled"], Is(&["false"])).unset(Low),
    warn("session-cleanup-off", "The session store grows without bound. Cleaning it up removes old sessions.")
        .when(top, &["session.maintenance.mode"], Is(&["warn"])).unset(Medium),
    info("reload-off", "Changes to the config wait for a restart.")
        .when(top, &["gateway.reload.mode"], Is(&["off"])).unset(Medium),
    warn("env-ref-unset", "The text stays as written, and whatever needs the value is unavailable.")
        .by(unset_variables).advise("set it, in upper case, where the gateway runs; its environment may differ from this one"),
    fail("placeholder-secret", "It is no credential, or else one that anybody can guess.")
        .by(placeholders).advise("put the real value back"),
    warn("allowlist-empty", "Nobody can send this channel a direct message.")
        .when(with_nobody_listed, &["dmPolicy"], Is(&["allowlist"])).advise("list your id in `allowFrom`"),
    fail("binding-unknown-agent", "The host refuses a binding to an agent that does not exist.")
        .by(unknown_agents).advise("correct the id, or add the agent"),
    fail("roster-no-owner", "With several agents, the host must be told which owns what.")
        .when(with_unowned_roster, &["agents.ownership"], Unset).advise("set it to \"explicit\", then bind each channel to an agent"),
    fail("allow-with-also-allow", "The host refuses both lists in one place.")
        .by(both_allow_lists).edits(Low).advise("keep `alsoAllow` if it is to extend the profile, or else `allow`"),
    fail("exec-sandbox-missing", "Commands are sent to a sandbox that is switched off, so each one fails.")
        .when(unsandboxed_tools, &["exec.host"], Is(&["sandbox"])).advise("switch `sandbox.mode` on, or pick another host"),
];

fn with_heartbeat<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    top_if(
        subject,
        beating(subject)
            .iter()
            .any(|agent| agent.get("heartbeat").is_set()),
    )
}

fn with_nobody_listed<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let mut channels = channels(subject);
    channels.retain(|channel| {
        !channel.get("allowFrom").is_filled() && !channel.own.key("accounts").is_filled()
    });
    channels
}

fn with_unowned_roster<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let roster = roster(subject);
    let is_owned = roster.len() < 2 || roster.iter().any(|agent| agent.key("default").is("true"));
    top_if(subject, !is_owned)
}

fn unsandboxed_tools<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let bare = agents(subject)
        .into_iter()
        .filter(|agent| !agent.get("sandbox.mode").is_any(&["all", "non-main"]));
    bare.map(|agent| tools_of(subject, &agent)).collect()
}

/// One agent for each `model`, however many inherit it.
fn with_distinct_models<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let mut agents = agents(subject);
    let mut seen = HashSet::new();
    agents.retain(|agent| seen.insert(agent.get("model").path));
    agents
}

fn mode_missing(subject: &Subject<'_>) -> Vec<Hit> {
    let mode = Some(subject.get("gateway.mode")).filter(|mode| !mode.is_set());
    mode.iter()
        .map(|mode| {
            mode.hit()
                .set("local")
                .only_if(!subject.get("gateway.remote").is_set())
        })
        .collect()
}

fn no_fallback(subject: &Subject<'_>) -> Vec<Hit> {
    let models = agents(subject).into_iter().map(|agent| agent.get("model"));
    let alone = models.filter(|model| model.is_set() && !model.key("fallbacks").is_filled());
    alone.map(|model| model.that("has no fallback")).collect()
}

fn one_provider(subject: &Subject<'_>) -> Vec<Hit> {
    let exposed = with_distinct_models(subject)
        .into_iter()
        .filter_map(|agent| {
            let only = provider(primary(&agent).str()?)?;
            let fallbacks = agent.get("model").key("fallbacks");
            let is_alike = fallbacks.is_filled()
                && fallbacks
                    .strings()
                    .iter()
                    .all(|model| provider(model) == Some(only));
            is_alike.then(|| fallbacks.that(format!("has only models of {only}, like the primary")))
        });
    exposed.collect()
}

fn repeated_fallbacks(subject: &Subject<'_>) -> Vec<Hit> {
    let repeating = with_distinct_models(subject)
        .into_iter()
        .filter_map(|agent| {
            let model = agent.get("model");
            let mut seen = HashSet::from([model.key("primary").str()]);
            let fallbacks = model.key("fallbacks");
            let mut repeats = fallbacks.children();
            repeats.retain(|item| item.str().is_some() && !seen.insert(item.str()));
            let edits = repeats
                .iter()
                .rev()
                .map(|item| Edit::Remove(item.path.clone()));
            (!repeats.is_empty()).then(|| fallbacks.hit().edit(edits))
        });
    repeating.collect()
}

fn unqualified(subject: &Subject<'_>) -> Vec<Hit> {
    const BUILT_IN: [&str; 8] = [
        "opus",
        "sonnet",
        "gpt",
        "gpt-mini",
        "gpt-nano",
        "gemini",
        "gemini-flash",
        "gemini-flash-lite",
    ];
    let own = subject.select(&[
        "agents.defaults.models.*.alias",
        "agents.entries.*.models.*.alias",
    ]);
    let aliases: HashSet<&str> = own
        .iter()
        .filter_map(Setting::str)
        .chain(BUILT_IN)
        .collect();
    let is_bare = |model: &str| !model.contains(['/', '$']) && !aliases.contains(model);
    agents(subject)
        .iter()
        .map(primary)
        .filter(|model| model.str().is_some_and(is_bare))
        .map(|model| model.hit())
        .collect()
}

fn legacy_provider(subject: &Subject<'_>) -> Vec<Hit> {
    let is_legacy = |setting: &Setting<'_>| {
        [setting.str().unwrap_or_default(), setting.name()]
            .iter()
            .any(|text| text.starts_with("openai-codex/"))
    };
    subject
        .root
        .descendants()
        .into_iter()
        .filter(is_legacy)
        .map(|setting| setting.that("names a model of `openai-codex`"))
        .collect()
}

fn truncated(subject: &Subject<'_>) -> Vec<Hit> {
    let mut hits = Vec::new();
    for (agent, files) in bootstraps(subject) {
        let cap = |key, default| agent.get(key).number().map_or(default, |cap| cap as usize);
        let mut room = cap("bootstrapTotalMaxChars", TOTAL_CAP);
        for (file, size) in files {
            let own = cap("bootstrapMaxChars", FILE_CAP).min(if file.ends_with("USER.md") {
                USER_FILE_CAP
            } else {
                usize::MAX
            });
            let sent = size.min(own).min(room);
            room -= sent;
            if sent < size {
                hits.push(Hit::in_file(
                    file,
                    format!("only {sent} of this file's {size} characters fit in the prompt"),
                ));
            }
        }
    }
    hits
}

fn unset_variables(subject: &Subject<'_>) -> Vec<Hit> {
    let dotenv: String = state_folders(subject)
        .iter()
        .map(|folder| read_text(&folder.join(".env")) + "\n")
        .collect();
    let in_file = dotenv
        .lines()
        .filter_map(|line| Some(line.split_once('=')?.0.trim().trim_start_matches("export ")));
    let inline = subject.select(&["env.*", "env.vars.*"]);
    let in_config = inline
        .iter()
        .filter(|setting| setting.str().is_some_and(|value| !value.contains("${")))
        .map(Setting::name);
    let known: HashSet<&str> = in_file.chain(in_config).collect();
    let mut hits = Vec::new();
    for setting in subject.root.descendants() {
        let text = setting.str().unwrap_or_default();
        for name in variables(text).collect::<BTreeSet<_>>() {
            if name.contains(char::is_lowercase) {
                hits.extend(
                    is_reference(text).then(|| {
                        setting.that(format!("names `{name}`, which is not in upper case"))
                    }),
                );
            } else if !known.contains(name) && subject.env.get(name).is_none() {
                hits.push(setting.that(format!("names the variable {name}, which is not set")));
            }
        }
    }
    hits
}

fn placeholders(subject: &Subject<'_>) -> Vec<Hit> {
    // The host fills in a variable, and nothing else.
    let is_stand_in = |value: &str| is_placeholder(value) && !value.contains('$');
    let is_left_over = |setting: &Setting<'_>| {
        let is_unfilled =
            names_credential(setting.name()) && setting.str().is_some_and(is_stand_in);
        setting.is("__OPENCLAW_REDACTED__") || is_unfilled && !is_for_local_server(subject, setting)
    };
    subject
        .root
        .descendants()
        .into_iter()
        .filter(is_left_over)
        .map(|setting| setting.that("holds a placeholder"))
        .collect()
}

fn unknown_agents(subject: &Subject<'_>) -> Vec<Hit> {
    let roster = roster(subject);
    let ids: HashSet<String> = roster
        .iter()
        .map(|agent| agent_id(agent).to_lowercase())
        .collect();
    let is_unknown = |id: &str| {
        if ids.is_empty() {
            id != "main"
        } else {
            !ids.contains(&id.to_lowercase())
        }
    };
    let bound = subject.select(&["bindings.*.agentId"]);
    bound
        .iter()
        .filter(|id| id.str().is_some_and(is_unknown))
        .map(Setting::hit)
        .collect()
}

fn both_allow_lists(subject: &Subject<'_>) -> Vec<Hit> {
    let policies = tool_policies(subject);
    // `alsoAllow` widens a profile and `allow` narrows it, so with a profile the two cannot be merged.
    let has_profile = policies.iter().any(|tools| {
        tools
            .key("profile")
            .str()
            .is_some_and(|profile| profile != "full")
    });
    let both = policies
        .iter()
        .filter(|tools| tools.key("allow").is_filled() && tools.key("alsoAllow").is_filled());
    let merge = |tools: &Setting<'_>| {
        let allow = tools.key("allow");
        let also = tools.key("alsoAllow");
        let moved = also
            .strings()
            .into_iter()
            .map(|tool| Edit::Append(allow.path.clone(), tool.into()));
        let hit = also.that("is set beside `allow`").edit(moved);
        let would_inherit =
            tools.path.keys().len() > 1 && subject.get("tools.alsoAllow").is_filled();
        if would_inherit {
            hit.set(Vec::<String>::new())
        } else {
            hit.unset()
        }
        .only_if(!has_profile)
    };
    both.map(merge).collect()
}
