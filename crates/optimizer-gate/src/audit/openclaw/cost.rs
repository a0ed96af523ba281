//! Settings that spend tokens or money for little.

use super::installed::bootstraps;
use super::scopes::{agents, beating, channels, minutes, primary, provider};
use crate::audit::Subject;
use crate::audit::check::When::{Above, Is, IsNot, Test, Unset};
use crate::audit::check::{Check, Hit, info, top_if, warn};
use crate::audit::setting::{Scope, Setting};
use crate::report::Risk::{Low, Medium};

pub(super) const FILE_CAP: usize = 20_000;
pub(super) const TOTAL_CAP: usize = 60_000;

/// From here on, sending the workspace files with every turn is worth a mention.
const LARGE_BOOTSTRAP: usize = 10_000;

#[rustfmt::skip]
pub(super) const CHECKS: &[Check] = &[
    warn("heartbeat-frequent", "Each beat is a full model turn, billed whether or not there is anything to do.")
        .when(beating, &["heartbeat.every"], Test(|every| minutes(every).is_some_and(|every| every > 0.0 && every < 30.0)))
        .set(r#""30m""#, Low),
    warn("heartbeat-full-history", "Each beat resends the whole chat: about 100,000 tokens, against 5,000 without it.")
        .when(beating, &["heartbeat.isolatedSession"], IsNot("true")).set("true", Low),
    warn("heartbeat-full-bootstrap", "Each beat resends the workspace files. Without them it also lacks the rules in them.")
        .when(beating, &["heartbeat.lightContext"], IsNot("true")).set("true", Medium),
    info("heartbeat-all-day", "Beats are billed through the night too.")
        .when(beating, &["heartbeat.activeHours"], Unset).advise("set the hours in which you want them"),
    info("heartbeat-primary-model", "Beats use the primary model, though a cheaper one is configured.")
        .when(|subject| with_cheaper_model(subject, beating(subject)), &["heartbeat.model"], Unset)
        .advise("name the cheaper model there"),
    warn("pruning-off", "Old tool results stay in every request, and are paid for again when the cache expires.")
        .by(pruning_off).edits(Low),
    warn("cache-disabled", "Without the prompt cache, every turn pays the full price for the whole conversation.")
        .by(cache_disabled).edits(Low),
    warn("cache-not-opted-in", "On this route Claude's prompt cache is off until it is asked for.")
        .by(cache_not_opted_in).edits(Low),
    warn("prune-before-cache-expiry", "Pruning throws away a cache that is paid for and good for an hour.")
        .by(prunes_early).edits(Low),
    info("bootstrap-every-turn", "The workspace files are large, and are sent again on turns that only continue.")
        .when(large_bootstraps, &["contextInjection"], Test(|mode| !mode.is_set() || mode.is("always")))
        .set(r#""continuation-skip""#, Medium),
    warn("bootstrap-cap-raised", "The workspace files use the extra room in every prompt. The default would cut them.")
        .by(cap_raised).edits(Medium),
    warn("image-oversize", "Images above the default of 1200 pixels cost more vision tokens.")
        .when(agents, &["imageMaxDimensionPx"], Above(1200.0)).unset(Low),
    warn("thinking-max", "Every turn pays for the deepest reasoning, however simple it is.")
        .when(agents, &["thinkingDefault"], Is(&["xhigh", "max", "ultra"])).unset(Low),
    warn("fast-mode-always", "Every turn is billed at the priority rate.")
        .when(agents, &["fastModeDefault"], Is(&["true"])).unset(Low),
    warn("utility-routing-off", "Titles and other chores go to the primary model instead of a small one.")
        .when(agents, &["utilityModel"], Is(&[""])).unset(Low),
    info("subagent-primary-model", "Subagents use their caller's model, though a cheaper one is configured.")
        .when(|subject| with_cheaper_model(subject, agents(subject)), &["subagents.model"], Unset)
        .advise("name the cheaper model there"),
    warn("subagent-fanout", "One request can start more subagents than the defaults allow, each with its own bill.")
        .by(fanout).edits(Low),
    info("subagent-no-timeout", "A subagent that is stuck keeps running and spending.")
        .when(agents, &["subagents.runTimeoutSeconds"], Test(|limit| !limit.is_set() || limit.is("0")))
        .set("900", Medium),
    warn("group-history-large", "More than the default of 50 group messages go into each prompt.")
        .when(group_chats, &["historyLimit"], Above(50.0)).unset(Low),
    warn("tool-search-off", "The schema of every MCP tool goes into every prompt.")
        .when(with_mcp_servers, &["tools.toolSearch"], Is(&["false"])).unset(Low),
];

fn with_cheaper_model<'a>(subject: &Subject<'a>, mut agents: Vec<Scope<'a>>) -> Vec<Scope<'a>> {
    let is_small = |model: &str| {
        let mut words = model.split(|c: char| !c.is_ascii_alphabetic());
        words.any(|word| ["haiku", "mini", "nano", "flash", "lite", "small"].contains(&word))
    };
    let named = subject.select(&[
        "agents.defaults.model.fallbacks.*",
        "models.providers.*.models.*.id",
    ]);
    let listed = subject.select(&["agents.defaults.models.*"]);
    let exists = named
        .iter()
        .filter_map(Setting::str)
        .chain(listed.iter().map(Setting::name))
        .any(is_small);
    agents.retain(|agent| exists && !primary(agent).str().is_some_and(is_small));
    agents
}

fn with_mcp_servers<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    top_if(subject, subject.get("mcp.servers").is_filled())
}

fn group_chats<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let shared = subject.select(&[
        "messages.groupChat",
        "agents.entries.*.groupChat",
        "agents.list.*.groupChat",
    ]);
    shared
        .into_iter()
        .map(|chat| Scope::new(chat, []))
        .chain(channels(subject))
        .collect()
}

fn large_bootstraps<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    let agents = bootstraps(subject).into_iter();
    let large = agents
        .filter(|(_, files)| files.iter().map(|(_, size)| size).sum::<usize>() > LARGE_BOOTSTRAP);
    large.map(|(agent, _)| agent).collect()
}

/// Whether `model` is Claude, reached through something other than Anthropic's own provider.
fn is_indirect_claude(model: &str) -> bool {
    model.contains("claude")
        && provider(model).is_some_and(|provider| !["anthropic", "claude-cli"].contains(&provider))
}

fn pruning_off(subject: &Subject<'_>) -> Vec<Hit> {
    let off = agents(subject).into_iter().filter_map(|agent| {
        let mode = agent.get("contextPruning.mode");
        (mode.is("off") || !mode.is_set() && primary(&agent).str().is_some_and(is_indirect_claude))
            .then_some(mode)
    });
    off.map(|mode| mode.hit().set("cache-ttl")).collect()
}

/// The cache retention of an agent's primary model: the agent's own, the model's, or the default.
fn retention<'a>(agent: &Scope<'a>) -> Setting<'a> {
    let model = primary(agent).str().unwrap_or_default();
    let of_layer = |layer: &Setting<'a>| [layer.key("models").key(model), layer.clone()];
    let mut set = agent
        .layers()
        .flat_map(of_layer)
        .map(|setting| setting.get("params.cacheRetention"))
        .filter(Setting::is_set);
    set.next()
        .unwrap_or_else(|| agent.get("params.cacheRetention"))
}

fn cache_disabled(subject: &Subject<'_>) -> Vec<Hit> {
    let of_models = subject.select(&["agents.defaults.models.*.params.cacheRetention"]);
    let all = agents(subject)
        .into_iter()
        .map(|agent| retention(&agent))
        .chain(of_models);
    all.filter(|retention| retention.is("none"))
        .map(|retention| retention.hit().set("short"))
        .collect()
}

fn cache_not_opted_in(subject: &Subject<'_>) -> Vec<Hit> {
    let uncached = agents(subject).into_iter().filter_map(|agent| {
        let model = primary(&agent)
            .str()
            .filter(|model| is_indirect_claude(model))?;
        let route = provider(model)?;
        let api = subject.get("models.providers").key(route).key("api");
        let needs_opt_in = route.contains("bedrock") || api.is("anthropic-messages");
        // A first entry in `models` would also restrict the agent to that model.
        let entry = subject.get("agents.defaults.models").key(model);
        let place = if entry.is_set() {
            entry
        } else {
            subject.get("agents.defaults")
        };
        (needs_opt_in && !retention(&agent).is_set()).then(|| place.get("params.cacheRetention"))
    });
    uncached
        .map(|retention| retention.hit().set("short"))
        .collect()
}

fn prunes_early(subject: &Subject<'_>) -> Vec<Hit> {
    let early = agents(subject).into_iter().filter_map(|agent| {
        let ttl = agent.get("contextPruning.ttl");
        let is_direct = primary(&agent).str().and_then(provider) == Some("anthropic");
        let after = minutes(&ttl).unwrap_or(if is_direct { 60.0 } else { 5.0 });
        (agent.get("contextPruning.mode").is("cache-ttl")
            && retention(&agent).is("long")
            && after < 60.0)
            .then_some(ttl)
    });
    early.map(|ttl| ttl.hit().set("1h")).collect()
}

fn cap_raised(subject: &Subject<'_>) -> Vec<Hit> {
    let mut hits = Vec::new();
    for (agent, files) in bootstraps(subject) {
        let sizes = || files.iter().map(|(_, size)| *size);
        let largest = sizes().max().unwrap_or(0);
        let total = sizes().sum();
        for (key, default, used) in [
            ("bootstrapMaxChars", FILE_CAP, largest),
            ("bootstrapTotalMaxChars", TOTAL_CAP, total),
        ] {
            let cap = agent.get(key);
            if used > default && cap.number().is_some_and(|cap| cap > default as f64) {
                hits.push(cap.hit().unset());
            }
        }
    }
    hits
}

fn fanout(subject: &Subject<'_>) -> Vec<Hit> {
    let limits = [
        ("maxConcurrent", 8.0),
        ("maxChildrenPerAgent", 5.0),
        ("maxSpawnDepth", 5.0),
    ];
    let raised = limits.into_iter().filter_map(|(key, default)| {
        Some(subject.get("agents.defaults.subagents").key(key))
            .filter(|setting| setting.number().is_some_and(|limit| limit > default))
    });
    raised.map(|limit| limit.hit().unset()).collect()
}
