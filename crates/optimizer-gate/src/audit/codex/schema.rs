//! What Codex refuses to start with, and what it passes over.

use super::HOOKS;
use crate::audit::Subject;
use crate::audit::check::Hit;
use crate::audit::outline::Outline;
use crate::audit::setting::Setting;
use crate::audit::shape::misfits;

const OUTLINE: Outline = Outline(include_str!("keys.txt"));

/// The shapes of the values whose keys are the user's own.
#[rustfmt::skip]
const SHAPES: &[(&str, &[&str])] = &[
    ("#o", &["mcp_servers.*", "model_providers.*", "permissions.*", "projects.*"]),
    ("#s", &["mcp_servers.*.args.*", "mcp_servers.*.env.*", "notify.*", "shell_environment_policy.set.*"]),
    ("#b|#o", &["features.*"]),
    ("#l|#o", &["hooks.*"]),
];

const ONLY_WITH_COMMAND: [&str; 4] = ["args", "cwd", "env", "env_vars"];
const ONLY_WITH_URL: [&str; 4] = [
    "url",
    "bearer_token_env_var",
    "env_http_headers",
    "http_headers",
];

/// The providers that come with Codex. Those of Amazon can be adjusted, and the others cannot.
const FIXED_PROVIDERS: [&str; 3] = ["openai", "ollama", "lmstudio"];
const AMAZON: &str = "amazon-";

/// A repository must not decide where credentials go, or what is run after a turn.
const NOT_IN_PROJECTS: [&str; 6] = [
    "chatgpt_base_url",
    "model_provider",
    "model_providers",
    "notify",
    "openai_base_url",
    "otel",
];

/// The keys that most often slip into the table above them, since TOML has no way to end one.
const OFTEN_TOO_LOW: [&str; 6] = [
    "approval_policy",
    "model",
    "model_provider",
    "model_reasoning_effort",
    "notify",
    "sandbox_mode",
];
const OTHER_TABLES: [&str; 9] = [
    "tui",
    "notice",
    "notice.model_migrations",
    "tools",
    "otel",
    "analytics",
    "feedback",
    "windows",
    "plugins.*",
];

pub(super) fn refused(subject: &Subject<'_>) -> Vec<Hit> {
    let mut hits = OUTLINE.misfits(subject);
    hits.extend(misfits(subject, SHAPES));
    hits.extend(HOOKS.refused(subject));
    for server in subject
        .select(&["mcp_servers.*"])
        .iter()
        .filter(|server| server.is_table())
    {
        hits.extend(transport_faults(subject, server));
    }
    if !is_of_project(subject) {
        hits.extend(provider_faults(subject));
    }
    hits
}

pub(super) fn ignored_settings(subject: &Subject<'_>) -> Vec<Hit> {
    let mut hits = OUTLINE.strays(subject);
    hits.extend(HOOKS.ignored_matchers(subject));
    for table in subject.select(&OTHER_TABLES) {
        let too_low = OFTEN_TOO_LOW
            .iter()
            .map(|key| table.key(key))
            .filter(Setting::is_set);
        hits.extend(too_low.map(|setting| setting.that("belongs at the top level")));
    }
    if is_of_project(subject) {
        let ignored = subject.select(&NOT_IN_PROJECTS);
        hits.extend(
            ignored
                .iter()
                .map(|setting| setting.that("is read only from `~/.codex/config.toml`")),
        );
    }
    hits
}

fn is_of_project(subject: &Subject<'_>) -> bool {
    let path = subject.config.path();
    subject.target.config.is_none() && path.parent() != subject.folder().as_deref()
}

/// A server is started by a command or reached at a URL. A project may add to one that the user's config defines.
fn transport_faults(subject: &Subject<'_>, server: &Setting<'_>) -> Vec<Hit> {
    let has = |key: &str| {
        let path = server.path.key(key);
        subject
            .configs
            .iter()
            .any(|config| config.root.find(path.keys()).is_some())
    };
    let (unfit, transport) = if has("command") {
        (ONLY_WITH_URL, "command")
    } else if has("url") {
        (ONLY_WITH_COMMAND, "url")
    } else {
        return vec![server.that("has neither `command` nor `url`")];
    };
    let unfit = unfit
        .into_iter()
        .chain(["bearer_token"])
        .map(|key| server.key(key))
        .filter(Setting::is_set);
    unfit
        .map(|setting| setting.that(format!("cannot be used together with `{transport}`")))
        .collect()
}

fn provider_faults(subject: &Subject<'_>) -> Vec<Hit> {
    let mut hits = Vec::new();
    let providers = subject.get("model_providers");
    for provider in providers
        .children()
        .iter()
        .filter(|provider| provider.is_table())
    {
        if FIXED_PROVIDERS.contains(&provider.name()) {
            hits.push(
                provider.that("has the name of a built-in provider, which cannot be replaced"),
            );
        } else if !provider.name().starts_with(AMAZON) && !provider.key("name").is_set() {
            hits.push(provider.that("has no `name`"));
        }
    }
    let chosen = subject.get("model_provider");
    let is_defined = |name: &str| {
        FIXED_PROVIDERS.contains(&name) || name.starts_with(AMAZON) || providers.key(name).is_set()
    };
    if chosen.str().is_some_and(|name| !is_defined(name)) {
        hits.push(chosen.that("names a provider that `model_providers` does not have"));
    }
    hits
}
