//! The checks of Claude Code's settings and `.mcp.json`.

mod placement;
mod rules;

use self::placement::{FileKind, ignored_settings};
use self::rules::{
    any_command, ignored_rules, invalid_rules, readable_dotenv, saved_secrets, shadowed_rules,
    single_slash, url_rules,
};
use super::check::When::Is;
use super::check::{Check, Hit, fail, info, top, warn};
use super::credentials::{embedded_secrets, is_secret};
use super::hooks::HookDialect;
use super::outline::Outline;
use super::setting::Setting;
use super::shape::misfits;
use super::subject::variables;
use super::{Subject, Table, UNPARSABLE};
use crate::files::read_text;
use crate::report::Risk::{High, Low, Medium, Neutral};
use crate::report::Status;

pub(super) const TABLES: [Table; 3] = [
    ("security", SECURITY),
    ("reliability", RELIABILITY),
    ("cost", COST),
];

pub(super) const NOT_JSON: Check = fail(
    "cc-not-json",
    "Claude Code skips the whole file, its deny rules included.",
)
.advise("make it strict JSON, with no comments and no trailing commas");

const MAX_MEMORY_LINES: usize = 200;

const OUTLINE: Outline = Outline(include_str!("keys.txt"));

const HOOKS: HookDialect = HookDialect {
    events: "PreToolUse PostToolUse PostToolUseFailure PostToolBatch Notification UserPromptSubmit \
    UserPromptExpansion SessionStart SessionEnd Stop StopFailure SubagentStart SubagentStop PreCompact PostCompact \
    PermissionRequest PermissionDenied Setup TeammateIdle TaskCreated TaskCompleted Elicitation ElicitationResult \
    ConfigChange WorktreeCreate WorktreeRemove InstructionsLoaded CwdChanged FileChanged MessageDisplay \
    Interrupt PreModelSwitch PostModelSwitch DirectoryAdded PreSkillShellCommand",
    tools: "Agent Artifact AskUserQuestion Bash BashOutput CronCreate CronDelete CronList Edit EndConversation \
        EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree Glob Grep KillBash KillShell ListAgents \
        ListMcpResourcesTool LS LSP Monitor MultiEdit NotebookEdit NotebookRead PowerShell PushNotification Read \
        ReadMcpResourceTool RemoteTrigger ReportFindings ScheduleWakeup SendMessage SendUserFile \
        ShareOnboardingGuide Skill SlashCommand StructuredOutput Task TaskCreate TaskGet TaskList TaskOutput TaskStop \
        TaskUpdate TeamCreate TeamDelete TodoRead TodoWrite ToolSearch WaitForMcpServers WebFetch WebSearch Workflow Write",
    knows_all_tools: true,
    handlers: &[
        ("command", Some("command")),
        ("prompt", Some("prompt")),
        ("agent", Some("prompt")),
        ("http", Some("url")),
        ("mcp_tool", Some("tool")),
    ],
};

/// The shapes of the values whose keys are the user's own.
#[rustfmt::skip]
const SHAPES: &[(&str, &[&str])] = &[
    ("#o", &["hooks.*.*", "hooks.*.*.hooks.*", "mcpServers", "mcpServers.*", "mcpServers.*.env", "mcpServers.*.headers"]),
    ("#l", &["hooks.*", "mcpServers.*.args"]),
    ("#s", &["permissions.allow.*", "permissions.ask.*", "permissions.deny.*", "permissions.additionalDirectories.*",
             "hooks.*.*.hooks.*.command", "mcpServers.*.command", "mcpServers.*.url"]),
    ("#n", &["hooks.*.*.hooks.*.timeout"]),
];

/// Where MCP servers are defined. `~/.claude.json` has some for each project.
const SERVERS: [&str; 2] = ["mcpServers.*", "projects.*.mcpServers.*"];

#[rustfmt::skip]
const SECURITY: &[Check] = &[
    warn("gate-bypass", "The agent can change these settings without asking anybody, so the gate is only a convention.")
        .by(bypass).advise("switch the sandbox on and forbid commands outside it, or have the shell ask"),
    fail("cc-bypass", "Every tool runs without a prompt, which is safe only in a container that you can throw away.")
        .when(top, &["permissions.defaultMode"], Is(&["bypassPermissions"])).unset(Medium),
    warn("cc-bypass-unconfirmed", "Nobody is asked before all prompts are switched off.")
        .when(top, &["skipDangerousModePermissionPrompt"], Is(&["true"])).unset(Low),
    fail("cc-allow-all-shell", "Any command at all runs without a prompt.")
        .by(any_command).edits(Medium),
    warn("cc-url-rule", "An option before the URL, a redirect or a variable gets past such a rule.")
        .by(url_rules).advise("deny curl and wget, and allow WebFetch(domain:...) instead"),
    warn("cc-rule-ignored", "Paths are looked up only in `Edit` and `Read` rules, so this one does nothing.")
        .by(ignored_rules).edits(Medium),
    warn("cc-single-slash", "One slash means the folder of the settings, so the rule protects nothing.")
        .by(single_slash).edits(Low),
    warn("cc-secrets-readable", "The agent can read the project's secrets and send them to the model.")
        .by(readable_dotenv).edits(Low),
    warn("cc-wide-directory", "The agent's file tools reach everything that you own.")
        .by(wide_directories).advise("list only the folders that the work needs"),
    warn("cc-all-project-mcp", "Any repository that you open can start programs through its `.mcp.json`.")
        .when(top, &["enableAllProjectMcpServers"], Is(&["true"])).unset(Medium),
    warn("cc-sandbox-soft", "The sandbox is on, but commands can still run outside it.")
        .by(soft_sandbox).edits(High),
    warn("cc-sandbox-holes", "Commands in the sandbox can reach Docker and other ways out.")
        .when(top, &["sandbox.network.allowAllUnixSockets", "sandbox.enableWeakerNestedSandbox"], Is(&["true"])).unset(Medium),
    info("cc-hook-answers-prompts", "A script can answer permission prompts in your place, aq's among them.")
        .by(answering_hooks).advise("make sure that it never allows a change of settings"),
    warn("cc-secret-in-command", "\"Don't ask again\" saves the whole command, and whoever reads the file has its token.")
        .by(saved_secrets).advise("remove the entry or use a variable, and replace the credential"),
    warn("cc-mcp-secret", "Whoever reads the file has the secret, and a server with an unset variable does not start.")
        .by(mcp_secrets).advise("write ${NAME}, and set the variable or give it a default with ${NAME:-value}"),
];

#[rustfmt::skip]
const RELIABILITY: &[Check] = &[
    NOT_JSON,
    UNPARSABLE.by(refused),
    warn("cc-setting-ignored", "Claude Code passes over a key that is misspelled, in the wrong file or at the wrong level.")
        .by(ignored_settings).advise("move it, or correct its name"),
    warn("cc-rule-invalid", "Claude Code skips this rule, so it allows or forbids nothing.")
        .by(invalid_rules).advise("correct the rule, or remove it"),
    warn("cc-hooks-dead", "These hooks never run, so whatever they guard is unguarded.")
        .by(dead_hooks).advise("correct the entry, or remove it"),
    fail("cc-cleanup-zero", "Zero is not valid, and the file is skipped for it.")
        .when(top, &["cleanupPeriodDays"], Is(&["0"])).advise("set it to 1 or more"),
    warn("cc-mcp-transport", "A server with a `url` and no `type` is skipped, and `sse` is deprecated.")
        .by(transports).edits(Medium),
    info("cc-rule-shadowed", "`deny` and `ask` win, so the entry in `allow` only misleads.")
        .by(shadowed_rules).edits(Neutral).advise("take it off one of the lists"),
];

#[rustfmt::skip]
const COST: &[Check] = &[
    warn("cc-token-cost", "This makes every session cost more than the default does.")
        .by(costly).edits(Low),
    warn("cc-memory-large", "The whole file is loaded into every session, and long ones are followed less well.")
        .by(large_memory).advise("move the details into files that it points to"),
];

fn bypass(subject: &Subject<'_>) -> Vec<Hit> {
    let mode = subject.get("permissions.defaultMode");
    let is_confined = subject.is_in_effect("sandbox.enabled", "true")
        && subject.is_in_effect("sandbox.allowUnsandboxedCommands", "false");
    let shell = any_command(subject)
        .into_iter()
        .next()
        .filter(|_| !is_confined);
    let way = mode.is("bypassPermissions").then(|| mode.hit()).or(shell);
    way.map(|hit| {
        Hit::at(
            hit.place,
            "an agent can go round the gate with tools that never ask",
        )
    })
    .into_iter()
    .collect()
}

fn wide_directories(subject: &Subject<'_>) -> Vec<Hit> {
    let folders = subject.select(&["permissions.additionalDirectories.*"]);
    folders
        .iter()
        .filter(|folder| folder.str().is_some_and(|path| subject.is_wide(path)))
        .map(Setting::hit)
        .collect()
}

fn soft_sandbox(subject: &Subject<'_>) -> Vec<Hit> {
    let strict = [
        ("sandbox.failIfUnavailable", true),
        ("sandbox.allowUnsandboxedCommands", false),
    ]
    .into_iter();
    let soft = strict.filter(|(key, value)| {
        subject.get("sandbox.enabled").is("true") && !subject.is_in_effect(key, &value.to_string())
    });
    soft.map(|(key, value)| subject.get(key).hit().set(value))
        .collect()
}

fn answering_hooks(subject: &Subject<'_>) -> Vec<Hit> {
    let hooks = subject.select(&["hooks.PermissionRequest", "hooks.Elicitation"]);
    hooks
        .iter()
        .filter(|hooks| hooks.is_filled())
        .map(|hooks| hooks.that("has a hook"))
        .collect()
}

fn refused(subject: &Subject<'_>) -> Vec<Hit> {
    let mut hits = misfits(subject, SHAPES);
    if FileKind::of(subject).is_settings() {
        hits.extend(OUTLINE.misfits(subject));
        hits.extend(HOOKS.refused(subject));
        let status_line = subject.get("statusLine");
        if status_line.is_table() && !status_line.key("type").is_set() {
            hits.push(status_line.key("type").that("must be \"command\""));
        }
    } else {
        let lacks_servers = subject.root.is_filled() && !subject.get("mcpServers").is_set();
        if lacks_servers && FileKind::of(subject) == FileKind::Servers {
            hits.push(
                subject
                    .get("mcpServers")
                    .that("is missing, and the servers must be inside it"),
            );
        }
        let is_unreachable = |server: &Setting<'_>| {
            ["command", "url"]
                .iter()
                .all(|key| !server.key(key).is_set())
        };
        let servers = subject
            .select(&["mcpServers.*"])
            .into_iter()
            .filter(Setting::is_table);
        hits.extend(
            servers
                .filter(is_unreachable)
                .map(|server| server.that("has neither `command` nor `url`")),
        );
    }
    hits
}

fn dead_hooks(subject: &Subject<'_>) -> Vec<Hit> {
    let switch = subject.get("disableAllHooks");
    let has_hooks = subject.everywhere("hooks").iter().any(Setting::is_filled);
    let all = (switch.is("true") && has_hooks).then(|| switch.hit());
    all.into_iter().chain(HOOKS.never_run(subject)).collect()
}

fn transports(subject: &Subject<'_>) -> Vec<Hit> {
    let remote = subject
        .select(&SERVERS)
        .into_iter()
        .filter(|server| server.key("url").is_set());
    let types = remote
        .map(|server| server.key("type"))
        .filter(|kind| !kind.is_set() || kind.is("sse"));
    types
        .map(|kind| {
            kind.hit()
                .set("http")
                .status_if(!kind.is_set(), Status::Fail)
        })
        .collect()
}

fn mcp_secrets(subject: &Subject<'_>) -> Vec<Hit> {
    let servers = subject.select(&SERVERS);
    let of_servers = servers
        .iter()
        .flat_map(|server| [server.select("env.*"), server.select("headers.*")]);
    let values: Vec<Setting<'_>> = of_servers
        .flatten()
        .chain(subject.select(&["env.*"]))
        .collect();
    let mut hits = Vec::new();
    // These two files are where Claude Code tells people to keep a variable such as their API key.
    if !matches!(
        FileKind::of(subject),
        FileKind::UserSettings | FileKind::LocalSettings
    ) {
        let literal = values
            .iter()
            .filter(|value| is_secret(subject, value))
            .cloned();
        let secrets = servers.iter().flat_map(embedded_secrets).chain(literal);
        hits.extend(secrets.map(|setting| setting.that("holds the secret itself")));
    }
    let is_unset = |name: &&str| {
        subject.env.get(name).is_none() && subject.everywhere(&format!("env.{name}")).is_empty()
    };
    // Another project's variables may well be set only there.
    for value in values
        .iter()
        .filter(|value| value.path.keys()[0] != "projects")
    {
        let unset = variables(value.str().unwrap_or_default()).find(is_unset);
        hits.extend(
            unset.map(|name| value.that(format!("names the variable {name}, which is not set"))),
        );
    }
    hits
}

fn costly(subject: &Subject<'_>) -> Vec<Hit> {
    let on = subject
        .select(&["fastMode"])
        .into_iter()
        .filter(|setting| setting.is("true"));
    let off = subject
        .select(&["autoCompactEnabled", "env.ENABLE_TOOL_SEARCH"])
        .into_iter()
        .filter(|setting| setting.is("false"));
    let raised = subject
        .select(&["env.MAX_MCP_OUTPUT_TOKENS"])
        .into_iter()
        .filter(|setting| setting.number() > Some(25_000.0));
    on.chain(off)
        .chain(raised)
        .map(|setting| setting.hit().unset())
        .collect()
}

fn large_memory(subject: &Subject<'_>) -> Vec<Hit> {
    let in_project = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"]
        .map(|name| subject.project().join(name));
    let files = in_project
        .into_iter()
        .chain(subject.folder().map(|folder| folder.join("CLAUDE.md")));
    let sized = files
        .filter(|_| subject.is_main())
        .map(|file| (read_text(&file).lines().count(), file));
    let large = sized.filter(|(lines, _)| *lines > MAX_MEMORY_LINES);
    large
        .map(|(lines, file)| {
            Hit::in_file(
                file,
                format!("the file has {lines} lines, more than {MAX_MEMORY_LINES}"),
            )
        })
        .collect()
}
