//! The checks of Codex's `config.toml`.

mod schema;

use super::check::When::Is;
use super::check::{Check, Hit, fail, info, top, warn};
use super::credentials::{embedded_secrets, is_secret};
use super::hooks::HookDialect;
use super::setting::Setting;
use super::{Subject, Table, UNPARSABLE};
use crate::document::Edit;
use crate::files::read_text;
use crate::report::Risk::{High, Low, Medium};
use crate::report::Status;

pub(super) const TABLES: [Table; 3] = [
    ("security", SECURITY),
    ("reliability", RELIABILITY),
    ("cost", COST),
];

const HOOKS: HookDialect = HookDialect {
    events: "PreToolUse PostToolUse PermissionRequest PreCompact PostCompact SessionStart SessionEnd UserPromptSubmit \
        SubagentStart SubagentStop Stop Interrupt",
    tools: "Bash apply_patch Edit Write",
    knows_all_tools: false,
    handlers: &[
        ("command", Some("command")),
        ("mcp_tool", None),
        ("prompt", None),
        ("agent", None),
    ],
};

const DEFAULT_INSTRUCTION_BYTES: f64 = 32_768.0;

#[rustfmt::skip]
const SECURITY: &[Check] = &[
    warn("gate-bypass", "The agent can change this config without asking anybody, so the gate is only a convention.")
        .by(bypass).advise("use the `workspace-write` sandbox, with your home folder outside its writable roots"),
    warn("cx-no-sandbox", "Commands run with all of your rights. With `approval_policy = \"never\"`, nobody is asked either.")
        .by(no_sandbox).edits(High),
    warn("cx-network", "Commands in the sandbox can send your code anywhere, and fetch anything.")
        .when(top, &["sandbox_workspace_write.network_access"], Is(&["true"])).unset(Medium),
    warn("cx-wide-root", "Everything that you own is writable, or every folder's own config is trusted.")
        .by(wide_roots).advise("name the project's folder instead"),
    warn("cx-env-secrets", "Variables with KEY, SECRET or TOKEN in their name reach every command.")
        .by(secrets_in_shell).edits(Medium),
    warn("cx-secret-inline", "Whoever reads the file has the secret.")
        .by(inline_secrets).advise("name a variable in `env_key`, `env_vars`, `bearer_token_env_var` or `env_http_headers`"),
    warn("cx-live-search", "Live web pages can carry instructions for the agent; the `features` switches are deprecated.")
        .by(live_search).edits(Low),
    warn("cx-prompt-export", "The text of your prompts goes to the telemetry collector.")
        .when(top, &["otel.log_user_prompt"], Is(&["true"])).unset(Low),
];

#[rustfmt::skip]
const RELIABILITY: &[Check] = &[
    UNPARSABLE.by(schema::refused),
    warn("cx-setting-ignored", "Codex passes over a key that is misspelled, in the wrong file or at the wrong level.")
        .by(schema::ignored_settings).advise("move it, or correct its name; top-level keys go above the first [table]"),
    warn("cx-hooks-dead", "These hooks never run, so whatever they guard is unguarded.")
        .by(|subject| HOOKS.never_run(subject)).advise("correct the entry"),
    warn("cx-approval-retired", "`on-failure` is deprecated, and since 0.149 Codex does not start with `untrusted`.")
        .by(retired_approval).edits(Low).advise("pick `on-request`, which asks less often, with a stricter sandbox"),
    fail("cx-legacy-profile", "Since 0.134 Codex refuses the selector and ignores the tables.")
        .by(legacy_profiles).advise("move each profile to its own <name>.config.toml"),
    warn("cx-instructions-cut", "The agent never sees the instructions past the limit.")
        .by(cut_instructions).advise("shorten the AGENTS.md files, or raise the limit"),
];

#[rustfmt::skip]
const COST: &[Check] = &[
    info("cx-effort-max", "Every turn pays for the deepest reasoning, however simple it is.")
        .when(top, &["model_reasoning_effort"], Is(&["xhigh"])).unset(Low),
];

fn no_sandbox(subject: &Subject<'_>) -> Vec<Hit> {
    let never_asks = subject.is_in_effect("approval_policy", "never");
    let modes = subject
        .select(&["sandbox_mode"])
        .into_iter()
        .filter(|mode| mode.is("danger-full-access"));
    modes
        .map(|mode| {
            mode.hit()
                .set("workspace-write")
                .status_if(never_asks, Status::Fail)
        })
        .collect()
}

fn wide_writable_roots(subject: &Subject<'_>) -> Vec<Hit> {
    let roots = subject.select(&["sandbox_workspace_write.writable_roots.*"]);
    roots
        .iter()
        .filter(|root| root.str().is_some_and(|path| subject.is_wide(path)))
        .map(Setting::hit)
        .collect()
}

fn wide_roots(subject: &Subject<'_>) -> Vec<Hit> {
    let projects = subject
        .select(&["projects.*"])
        .into_iter()
        .filter(|project| subject.is_wide(project.name()));
    let trusted = projects
        .map(|project| project.key("trust_level"))
        .filter(|level| level.is("trusted"));
    wide_writable_roots(subject)
        .into_iter()
        .chain(trusted.map(|level| level.hit()))
        .collect()
}

fn bypass(subject: &Subject<'_>) -> Vec<Hit> {
    let way = no_sandbox(subject)
        .into_iter()
        .chain(wide_writable_roots(subject))
        .next();
    way.map(|hit| Hit::at(hit.place, "an agent can go round the gate with its shell"))
        .into_iter()
        .collect()
}

fn secrets_in_shell(subject: &Subject<'_>) -> Vec<Hit> {
    const KEY: &str = "shell_environment_policy.ignore_default_excludes";
    let own = subject.get(KEY);
    let is_filtered = subject
        .everywhere("shell_environment_policy.inherit")
        .first()
        .is_some_and(|from| from.is_any(&["none", "core"]));
    // Where nothing sets it, the place for it is the user's own file.
    let is_first = std::ptr::eq(&subject.configs[0], subject.config);
    let leaks = own.is("true") || is_first && subject.everywhere(KEY).is_empty();
    (leaks && !is_filtered)
        .then(|| own.hit().set(false))
        .into_iter()
        .collect()
}

fn inline_secrets(subject: &Subject<'_>) -> Vec<Hit> {
    let places = subject.select(&[
        "model_providers.*.experimental_bearer_token",
        "model_providers.*.http_headers.*",
        "mcp_servers.*.bearer_token",
        "mcp_servers.*.http_headers.*",
        "mcp_servers.*.env.*",
    ]);
    let servers = subject.select(&["mcp_servers.*"]);
    let secrets = places
        .into_iter()
        .filter(|setting| is_secret(subject, setting))
        .chain(servers.iter().flat_map(embedded_secrets));
    secrets
        .map(|setting| setting.that("holds the secret itself"))
        .collect()
}

fn live_search(subject: &Subject<'_>) -> Vec<Hit> {
    let mode = subject.get("web_search");
    let switches = subject
        .select(&["features.*"])
        .into_iter()
        .filter(|setting| setting.name().starts_with("web_search"));
    let retire = |switch: Setting<'_>| {
        let like_before = if switch.is("false") {
            "disabled"
        } else {
            "cached"
        };
        switch
            .hit()
            .unset()
            .edit((!mode.is_set()).then(|| Edit::set(mode.path.clone(), like_before)))
    };
    mode.is("live")
        .then(|| mode.hit().set("cached"))
        .into_iter()
        .chain(switches.map(retire))
        .collect()
}

fn retired_approval(subject: &Subject<'_>) -> Vec<Hit> {
    let policy = subject.get("approval_policy");
    match policy.str() {
        Some("on-failure") => vec![policy.hit().set("on-request")],
        // Any other value asks less often, so the choice is a person's.
        Some("untrusted") => vec![policy.hit().status_if(true, Status::Fail)],
        _ => Vec::new(),
    }
}

fn legacy_profiles(subject: &Subject<'_>) -> Vec<Hit> {
    let found = subject.select(&["profile", "profiles.*"]).into_iter();
    found
        .map(|setting| {
            setting
                .that("is a profile of the old kind")
                .status_if(setting.is_table(), Status::Warn)
        })
        .collect()
}

fn cut_instructions(subject: &Subject<'_>) -> Vec<Hit> {
    const KEY: &str = "project_doc_max_bytes";
    let limit = subject
        .everywhere(KEY)
        .first()
        .and_then(Setting::number)
        .unwrap_or(DEFAULT_INSTRUCTION_BYTES);
    // Codex reads one file in each folder, from the repository's root down to where it runs.
    let levels = subject
        .project()
        .ancestors()
        .position(aq_core::os::is_work_tree)
        .unwrap_or(0);
    let size = |folder: &std::path::Path| {
        let sizes =
            ["AGENTS.override.md", "AGENTS.md"].map(|name| read_text(&folder.join(name)).len());
        sizes.into_iter().find(|&size| size > 0).unwrap_or(0)
    };
    let total: usize = subject
        .project()
        .ancestors()
        .take(levels + 1)
        .map(size)
        .sum();
    let is_cut = subject.is_main() && limit > 0.0 && total as f64 > limit;
    is_cut
        .then(|| {
            subject
                .get(KEY)
                .that(format!("lets in {limit} of the {total} bytes of AGENTS.md"))
        })
        .into_iter()
        .collect()
}
