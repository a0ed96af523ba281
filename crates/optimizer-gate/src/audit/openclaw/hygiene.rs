//! Keys that are out of date, contradict each other, or were left on.

use std::collections::HashSet;

use super::installed::{bundled_plugins, own_plugins};
use super::schema;
use super::scopes::{roster, tool_policies};
use crate::audit::Subject;
use crate::audit::check::When::Is;
use crate::audit::check::{Check, Hit, Location, fail, info, top, top_if, warn};
use crate::audit::setting::{Scope, Setting};
use crate::document::{Edit, KeyPath};
use crate::report::Risk::{Low, Neutral};
use crate::report::Status;

const RETIRED: [&str; 7] = [
    "meta.lastTouchedAt",
    "logging.redactSensitive",
    "commands.ownerDisplay",
    "gateway.controlUi.allowInsecureAuth",
    "gateway.tailscale.resetOnExit",
    "agents.defaults.timeFormat",
    "agents.defaults.compaction.reserveTokensFloor",
];

const INERT: [&str; 3] = [
    NO_DEVICE_AUTH,
    "session.mainKey",
    "agents.defaults.contextTokens",
];
const NO_DEVICE_AUTH: &str = "gateway.controlUi.dangerouslyDisableDeviceAuth";

const MOVED: [(&str, &str); 5] = [
    ("messages.tts", "tts"),
    ("agents.defaults.memorySearch", "memory.search"),
    ("gateway.nodes.denyCommands", "gateway.nodes.commands.deny"),
    ("tools.exec.timeoutSec", "tools.exec.timeoutSeconds"),
    (
        "channels.telegram.streamMode",
        "channels.telegram.streaming.mode",
    ),
];

const BY_VERSION: &str =
    "run `openclaw doctor --fix`; aq offers this only when it finds OpenClaw 2026.9 or later";

#[rustfmt::skip]
pub(super) const CHECKS: &[Check] = &[
    fail("include-broken", "The host refuses the whole config, and aq could not check what the file holds.")
        .by(broken_includes).advise("correct the path or the file"),
    fail("retired-key", "OpenClaw 2026.9 no longer has this key, and refuses a config with it.")
        .by(retired).edits(Neutral).advise(BY_VERSION),
    fail("moved-key", "OpenClaw 2026.9 refuses the old name. Deleting it would lose the setting.")
        .by(moved).edits(Low).advise("move it, or run `openclaw doctor --fix`"),
    fail("comment-key", "The host takes it for an unknown key. The file is JSON5, which has real comments.")
        .by(|subject| comment_keys(subject).iter().map(|setting| setting.that("is a comment in a key").edit([Edit::CommentOut(setting.path.clone())])).collect())
        .edits(Low),
    warn("legacy-agent-list", "The list still loads, but `agents.entries` has replaced it.")
        .by(|subject| subject.select(&["agents.list"]).iter().map(|list| list.that("is the old form of the roster")).collect())
        .advise("run `openclaw doctor --fix`"),
    info("legacy-exec-policy", "`mode` has replaced `security` and `ask`, and must not be added beside them.")
        .by(legacy_exec).edits(Low).advise("replace both with `mode`, unless you rely on `ask: \"always\"`"),
    warn("inert-key", "OpenClaw 2026.9 ignores this key, so it does not do what it says.")
        .by(inert).edits(Neutral).advise(BY_VERSION),
    warn("allow-denied", "Deny wins, so the entry on the allow side only misleads.")
        .by(allowed_and_denied).edits(Neutral).advise("take it off one list; an empty `allow` would allow everything"),
    warn("plugin-stale", "The entry does nothing now, and would trust any later plugin of that name.")
        .by(stale_plugins).advise("install it or remove the entry; an empty `plugins.allow` allows every plugin"),
    warn("debug-left-on", "Debug output fills the disk and holds the text of conversations.")
        .when(top, &["logging.level", "diagnostics.cacheTrace.enabled"], Is(&["debug", "trace", "true"])).unset(Low),
    warn("prerelease-auto-update", "Untested releases are installed while nobody is watching.")
        .when(on_prereleases, &["update.auto.enabled"], Is(&["true"])).set("false", Low),
    warn("config-symlink", "aq keeps the link, but OpenClaw's own writes replace it with a copy.")
        .by(symlink).advise("point OPENCLAW_CONFIG_PATH at the real file"),
];

/// The keys outside the schema that a check here, or the host's loader, knows better.
pub(super) fn explained_keys(subject: &Subject<'_>) -> HashSet<KeyPath> {
    let known =
        subject.select(&[&RETIRED[..], &INERT, &["agents.list", "agents.list.*.id"]].concat());
    let moved = moves(subject).into_iter().map(|(from, _)| from);
    known
        .into_iter()
        .chain(moved)
        .chain(comment_keys(subject))
        .map(|setting| setting.path)
        .collect()
}

/// A hit on a key that came or went with a release: aq edits only where it knows the release.
fn by_version(subject: &Subject<'_>, hit: Hit) -> Hit {
    let is_old = subject.version.map(|version| version.is_old());
    hit.only_if(is_old == Some(false))
        .status_if(is_old == Some(true), Status::Info)
}

fn on_prereleases<'a>(subject: &Subject<'a>) -> Vec<Scope<'a>> {
    top_if(
        subject,
        subject.get("update.channel").is_any(&["beta", "dev"]),
    )
}

fn broken_includes(subject: &Subject<'_>) -> Vec<Hit> {
    let broken = subject.config.broken_includes.iter();
    broken
        .map(|setting| Hit {
            path: setting.path.clone(),
            ..Hit::at(
                Location::Source(setting.source, setting.offset),
                &setting.reason,
            )
        })
        .collect()
}

fn retired(subject: &Subject<'_>) -> Vec<Hit> {
    subject
        .select(&RETIRED)
        .iter()
        .map(|setting| by_version(subject, setting.hit().unset()))
        .collect()
}

fn inert(subject: &Subject<'_>) -> Vec<Hit> {
    let judge = |setting: &Setting<'_>| match subject.version {
        Some(old)
            if old.is_old() && setting.path == NO_DEVICE_AUTH.into() && setting.is("true") =>
        {
            setting
                .that(format!(
                    "switches device checks off in OpenClaw {}",
                    old.text
                ))
                .status_if(true, Status::Fail)
        }
        _ => by_version(subject, setting.hit().unset()),
    };
    subject.select(&INERT).iter().map(judge).collect()
}

/// Each key that is set under an old name, with its new one.
fn moves<'a>(subject: &Subject<'a>) -> Vec<(Setting<'a>, Setting<'a>)> {
    let fixed = MOVED
        .iter()
        .map(|(from, to)| (subject.get(from), subject.get(to)));
    let of_agents = roster(subject)
        .into_iter()
        .map(|agent| (agent.key("memorySearch"), agent.get("memory.search")));
    let variables = subject
        .select(&["env.*"])
        .into_iter()
        .filter(|setting| setting.str().is_some() && !is_comment(setting));
    let variables = variables
        .map(|setting| (subject.get("env.vars").key(setting.name()), setting))
        .map(|(to, from)| (from, to));
    fixed
        .chain(of_agents)
        .chain(variables)
        .filter(|(from, _)| from.is_set())
        .collect()
}

fn moved(subject: &Subject<'_>) -> Vec<Hit> {
    let offer = |(from, to): (Setting<'_>, Setting<'_>)| {
        let like = if from.name() == "memorySearch" {
            "memory.search".into()
        } else {
            to.path.clone()
        };
        let is_free = !to.is_set() && to.anchor.is_table();
        let hit = from
            .that(format!("is now `{}`", to.path))
            .edit([Edit::Move(from.path.clone(), to.path)]);
        by_version(subject, hit.only_if(is_free && schema::fits(&from, like)))
    };
    moves(subject).into_iter().map(offer).collect()
}

fn is_comment(setting: &Setting<'_>) -> bool {
    ["_comment", "__comment", "$comment", "//", "#"]
        .iter()
        .any(|start| setting.name().starts_with(start))
}

/// Keys that are there for a reader, in objects whose keys are not the user's to choose.
fn comment_keys<'a>(subject: &Subject<'a>) -> Vec<Setting<'a>> {
    let is_note = |setting: &Setting<'_>| {
        (is_comment(setting) || setting.name().starts_with('_'))
            && schema::is_unknown(&setting.path)
    };
    // These objects take any name, but only for another object or for a known setting.
    let in_maps = subject.select(&[
        "models.providers.*",
        "agents.defaults.models.*",
        "channels.*",
        "channels.*.*",
        "plugins.entries.*",
    ]);
    let in_maps = in_maps
        .into_iter()
        .filter(|setting| is_comment(setting) && setting.str().is_some());
    subject
        .root
        .descendants()
        .into_iter()
        .filter(is_note)
        .chain(in_maps)
        .collect()
}

fn legacy_exec(subject: &Subject<'_>) -> Vec<Hit> {
    let policies = tool_policies(subject)
        .into_iter()
        .map(|tools| tools.key("exec"));
    let legacy: Vec<Setting<'_>> = policies
        .filter(|exec| exec.key("security").is_set() || exec.key("ask").is_set())
        .collect();
    let mode = |exec: &Setting<'_>| match (exec.key("security").str()?, exec.key("ask").str()) {
        _ if exec.key("mode").is_set() => None,
        ("deny", None | Some("off" | "on-miss")) => Some("deny"),
        ("allowlist", Some("off")) => Some("allowlist"),
        ("allowlist", Some("on-miss")) => Some("ask"),
        ("full", Some("off")) => Some("full"),
        _ => None,
    };
    // Half a pair inherits its other half, so either all are rewritten or none.
    let all_have_one = legacy.iter().all(|exec| mode(exec).is_some());
    let offer = |exec: &Setting<'_>| {
        let old = ["security", "ask"]
            .map(|key| exec.key(key))
            .into_iter()
            .filter(Setting::is_set);
        let edits = [Edit::set(exec.path.key("mode"), mode(exec))]
            .into_iter()
            .chain(old.map(|setting| Edit::Remove(setting.path)));
        by_version(
            subject,
            exec.that("uses `security` and `ask`")
                .edit(edits)
                .only_if(all_have_one),
        )
    };
    legacy.iter().map(offer).collect()
}

fn allowed_and_denied(subject: &Subject<'_>) -> Vec<Hit> {
    let mut hits = Vec::new();
    for tools in tool_policies(subject) {
        let denied: HashSet<&str> = tools.key("deny").strings().into_iter().collect();
        for list in [tools.key("allow"), tools.key("alsoAllow")] {
            let stays_in_force =
                list.name() != "allow" || list.strings().iter().any(|tool| !denied.contains(tool));
            hits.extend(
                list.strings()
                    .into_iter()
                    .filter(|tool| denied.contains(tool))
                    .map(|tool| {
                        let hit = list.that(format!("has `{tool}`, which `deny` has too"));
                        hit.edit([Edit::RemoveItem(list.path.clone(), tool.into())])
                            .only_if(stays_in_force)
                    }),
            );
        }
    }
    hits
}

fn stale_plugins(subject: &Subject<'_>) -> Vec<Hit> {
    let named = subject.select(&["plugins.allow.*", "plugins.entries.*"]);
    if named.is_empty() {
        return Vec::new();
    }
    let installed = &own_plugins(subject) | &bundled_plugins(subject);
    let stale = |setting: &Setting<'_>| {
        let id = if setting.path.keys()[1] == "allow" {
            setting.str()?
        } else {
            setting.name()
        };
        (!installed.contains(id) && !is_comment(setting))
            .then(|| setting.that(format!("names the plugin `{id}`, which is not installed")))
    };
    named.iter().filter_map(stale).collect()
}

fn symlink(subject: &Subject<'_>) -> Vec<Hit> {
    let path = subject.config.path();
    path.is_symlink()
        .then(|| Hit::in_file(path, "the config is a symbolic link"))
        .into_iter()
        .collect()
}
