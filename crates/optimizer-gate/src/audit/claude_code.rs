//! The checks of Claude Code's settings and `.mcp.json`.

use std::collections::HashSet;

use super::check::When::Is;
use super::check::{Check, Hit, fail, info, top, warn};
use super::setting::Setting;
use super::shape::misfits;
use super::subject::{embedded_secrets, is_interpreter, is_literal_secret, variables};
use super::{Subject, Table, UNPARSABLE};
use crate::document::Edit;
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

const HOOK_EVENTS: &str = "PreToolUse PostToolUse PostToolUseFailure PostToolBatch Notification UserPromptSubmit \
    UserPromptExpansion SessionStart SessionEnd Stop StopFailure SubagentStart SubagentStop PreCompact PostCompact \
    PermissionRequest PermissionDenied Setup TeammateIdle TaskCreated TaskCompleted Elicitation ElicitationResult \
    ConfigChange WorktreeCreate WorktreeRemove InstructionsLoaded CwdChanged FileChanged MessageDisplay \
    Interrupt PreModelSwitch PostModelSwitch DirectoryAdded PreSkillShellCommand";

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
    warn("cc-mcp-secret", "A secret in a shared file is everybody's, and a server with an unset variable does not start.")
        .by(mcp_secrets).advise("write ${NAME}, and set the variable or give it a default with ${NAME:-value}"),
];

#[rustfmt::skip]
const RELIABILITY: &[Check] = &[
    NOT_JSON,
    UNPARSABLE.by(|subject| misfits(subject, &[
        ("acceptEdits|auto|bypassPermissions|default|dontAsk|manual|plan", &["permissions.defaultMode"]),
        ("#o", &["permissions", "hooks", "hooks.*.*", "hooks.*.*.hooks.*", "env", "sandbox", "sandbox.network",
            "mcpServers", "mcpServers.*", "mcpServers.*.env", "mcpServers.*.headers"]),
        ("#l", &["permissions.allow", "permissions.ask", "permissions.deny", "permissions.additionalDirectories",
            "hooks.*", "hooks.*.*.hooks", "mcpServers.*.args"]),
        ("#s", &["permissions.allow.*", "permissions.ask.*", "permissions.deny.*", "permissions.additionalDirectories.*",
            "hooks.*.*.matcher", "hooks.*.*.hooks.*.command", "mcpServers.*.command", "mcpServers.*.url"]),
        ("#b", &["disableAllHooks", "enableAllProjectMcpServers", "sandbox.enabled", "sandbox.failIfUnavailable",
            "sandbox.allowUnsandboxedCommands"]),
        ("#n", &["cleanupPeriodDays", "hooks.*.*.hooks.*.timeout"]),
    ])),
    warn("cc-hooks-dead", "These hooks never run, so whatever they guard is unguarded.")
        .by(dead_hooks).advise("remove `disableAllHooks`, or correct the entry"),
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

/// One entry of a permission list, such as `Bash(npm test:*)`.
struct Rule<'a> {
    setting: Setting<'a>,
    list: &'static str,
    text: &'a str,
    tool: &'a str,
    /// What is in the brackets.
    pattern: &'a str,
}

impl Rule<'_> {
    fn hit(&self) -> Hit {
        let message = format!("`permissions.{}` has {}", self.list, self.text);
        Hit {
            message: Some(message),
            path: self.list_path(),
            ..self.setting.hit()
        }
    }

    fn removed(&self) -> Hit {
        self.hit()
            .edit([Edit::RemoveItem(self.list_path(), self.text.into())])
    }

    fn replaced(&self, with: String) -> Hit {
        self.hit().edit([
            Edit::Append(self.list_path(), with.into()),
            Edit::RemoveItem(self.list_path(), self.text.into()),
        ])
    }

    fn list_path(&self) -> crate::KeyPath {
        ["permissions", self.list].into_iter().collect()
    }
}

fn rules<'a>(
    subject: &Subject<'a>,
    list: &'static str,
) -> impl Iterator<Item = Rule<'a>> + use<'a> {
    subject
        .get("permissions")
        .key(list)
        .children()
        .into_iter()
        .filter_map(move |setting| {
            let text = setting.str()?;
            let (tool, pattern) = text
                .strip_suffix(')')
                .and_then(|rule| rule.split_once('('))
                .unwrap_or((text, ""));
            Some(Rule {
                setting,
                list,
                text,
                tool,
                pattern,
            })
        })
}

fn any_command(subject: &Subject<'_>) -> Vec<Hit> {
    let is_anything = |pattern: &str| match pattern
        .strip_suffix('*')
        .map(|start| start.trim_end_matches([':', ' ']))
    {
        Some(start) => {
            start.is_empty()
                || is_interpreter(start.trim_end_matches(" -c").trim_end_matches(" -e"))
        }
        None => pattern.is_empty(),
    };
    rules(subject, "allow")
        .filter(|rule| rule.tool == "Bash" && is_anything(rule.pattern))
        .map(|rule| rule.removed())
        .collect()
}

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

fn url_rules(subject: &Subject<'_>) -> Vec<Hit> {
    let fetches = |pattern: &str| {
        ["curl", "wget"]
            .iter()
            .any(|name| pattern.starts_with(name))
            && pattern.contains("://")
    };
    rules(subject, "allow")
        .filter(|rule| rule.tool == "Bash" && fetches(rule.pattern))
        .map(|rule| rule.hit())
        .collect()
}

fn shadowed_rules(subject: &Subject<'_>) -> Vec<Hit> {
    let strict = |lists: Vec<Setting<'_>>| {
        lists
            .iter()
            .flat_map(Setting::strings)
            .map(str::to_owned)
            .collect::<HashSet<_>>()
    };
    let here = strict(subject.select(&["permissions.deny", "permissions.ask"]));
    let anywhere = strict(
        [
            subject.everywhere("permissions.deny"),
            subject.everywhere("permissions.ask"),
        ]
        .concat(),
    );
    // A rule that another file shadows may still count in other projects, or for other people.
    rules(subject, "allow")
        .filter(|rule| anywhere.contains(rule.text))
        .map(|rule| rule.removed().only_if(here.contains(rule.text)))
        .collect()
}

fn ignored_rules(subject: &Subject<'_>) -> Vec<Hit> {
    let with_path = ["allow", "ask", "deny"]
        .into_iter()
        .flat_map(|list| rules(subject, list))
        .filter(|rule| !rule.pattern.is_empty());
    let rewrite = |rule: Rule<'_>| match rule.tool {
        "Write" | "NotebookEdit" | "MultiEdit" => {
            Some(rule.replaced(format!("Edit({})", rule.pattern)))
        }
        "Glob" => Some(rule.replaced(format!("Read({})", rule.pattern))),
        _ => None,
    };
    with_path.filter_map(rewrite).collect()
}

fn single_slash(subject: &Subject<'_>) -> Vec<Hit> {
    let is_absolute = |pattern: &str| {
        ["/home/", "/Users/", "/etc/", "/root/"]
            .iter()
            .any(|start| pattern.starts_with(start))
    };
    let mistaken = rules(subject, "deny")
        .filter(|rule| ["Read", "Edit"].contains(&rule.tool) && is_absolute(rule.pattern));
    mistaken
        .map(|rule| rule.replaced(format!("{}(/{})", rule.tool, rule.pattern)))
        .collect()
}

fn readable_dotenv(subject: &Subject<'_>) -> Vec<Hit> {
    let covers = |rule: &str| {
        let pattern = rule
            .strip_prefix("Read(")
            .and_then(|rule| rule.strip_suffix(')'));
        rule == "Read"
            || pattern
                .and_then(|path| path.rsplit('/').next())
                .is_some_and(|name| [".env", ".env*", "*.env", "*.env*", ".*"].contains(&name))
    };
    let is_denied = subject
        .everywhere("permissions.deny")
        .iter()
        .flat_map(Setting::strings)
        .any(covers);
    let is_settings = subject.is_main() && !subject.config.path().ends_with(".mcp.json");
    if is_denied || !is_settings || !subject.project().join(".env").is_file() {
        return Vec::new();
    }
    let deny = subject.get("permissions.deny");
    vec![
        deny.that("does not cover the project's .env")
            .edit([Edit::Append(deny.path.clone(), "Read(./.env)".into())]),
    ]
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

fn dead_hooks(subject: &Subject<'_>) -> Vec<Hit> {
    let switch = subject.get("disableAllHooks");
    let all = (switch.is("true") && subject.everywhere("hooks").iter().any(Setting::is_filled))
        .then(|| switch.hit());
    let unknown = subject.select(&["hooks.*"]).into_iter().filter(|setting| {
        HOOK_EVENTS
            .split_whitespace()
            .all(|event| event != setting.name())
    });
    let unknown = unknown.map(|setting| setting.that("is not an event that Claude Code 2.1 knows"));
    let bare = subject
        .select(&["hooks.*.*"])
        .into_iter()
        .filter(|setting| setting.is_table() && !setting.key("hooks").is_set());
    all.into_iter()
        .chain(unknown)
        .chain(bare.map(|setting| setting.that("has no list `hooks`")))
        .collect()
}

fn transports(subject: &Subject<'_>) -> Vec<Hit> {
    let remote = subject
        .select(&["mcpServers.*"])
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
    let path = subject.config.path();
    let is_private =
        path.ends_with("settings.local.json") || path.parent() == subject.folder().as_deref();
    let servers = subject.select(&["mcpServers.*"]);
    let embedded = servers
        .iter()
        .filter(|_| !is_private)
        .flat_map(embedded_secrets);
    let mut hits: Vec<Hit> = embedded
        .map(|setting| setting.that("holds the secret itself"))
        .collect();
    for setting in subject.select(&["mcpServers.*.env.*", "mcpServers.*.headers.*", "env.*"]) {
        hits.extend(
            (!is_private && is_literal_secret(&setting))
                .then(|| setting.that("holds the secret itself")),
        );
        let is_unset = |name: &&str| {
            subject.env.get(name).is_none() && subject.everywhere(&format!("env.{name}")).is_empty()
        };
        let unset = variables(setting.str().unwrap_or_default()).find(is_unset);
        hits.extend(
            unset.map(|name| setting.that(format!("names the variable {name}, which is not set"))),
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
