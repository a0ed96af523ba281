//! The checks of the rules in `permissions.allow`, `ask` and `deny`.

use std::collections::HashSet;

use super::HOOKS;
use crate::audit::check::Hit;
use crate::audit::credentials::holds_secret;
use crate::audit::setting::Setting;
use crate::audit::{Subject, is_interpreter};
use crate::document::{Edit, KeyPath};

const LISTS: [&str; 3] = ["allow", "ask", "deny"];

/// The inputs that a rule matches by its pattern, and cannot match by name.
const MAIN_INPUTS: [&str; 5] = ["command:", "file_path:", "notebook_path:", "path:", "url:"];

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

    fn list_path(&self) -> KeyPath {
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

pub(super) fn any_command(subject: &Subject<'_>) -> Vec<Hit> {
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

pub(super) fn url_rules(subject: &Subject<'_>) -> Vec<Hit> {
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

pub(super) fn shadowed_rules(subject: &Subject<'_>) -> Vec<Hit> {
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

pub(super) fn ignored_rules(subject: &Subject<'_>) -> Vec<Hit> {
    let with_path = LISTS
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

pub(super) fn single_slash(subject: &Subject<'_>) -> Vec<Hit> {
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

pub(super) fn readable_dotenv(subject: &Subject<'_>) -> Vec<Hit> {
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

pub(super) fn saved_secrets(subject: &Subject<'_>) -> Vec<Hit> {
    let patterns = [
        "permissions.allow.*",
        "permissions.ask.*",
        "permissions.deny.*",
        "projects.*.allowedTools.*",
    ];
    // The bracket and the wildcard that end a rule are no part of its last word.
    let is_secret = |rule: &str| holds_secret(rule.trim_end_matches([')', '*', ':']));
    let rules = subject
        .select(&patterns)
        .into_iter()
        .filter(|rule| rule.str().is_some_and(is_secret));
    let commands = subject.select(&[
        "hooks.*.*.hooks.*.command",
        "statusLine.command",
        "apiKeyHelper",
    ]);
    let commands = commands
        .into_iter()
        .filter(|command| command.str().is_some_and(holds_secret));
    rules
        .chain(commands)
        .map(|setting| setting.that("holds a credential"))
        .collect()
}

pub(super) fn invalid_rules(subject: &Subject<'_>) -> Vec<Hit> {
    let all = LISTS.into_iter().flat_map(|list| rules(subject, list));
    all.filter_map(|rule| {
        let why = rule.why_invalid()?;
        Some(rule.setting.that(format!("is {}, {why}", rule.text)))
    })
    .collect()
}

impl Rule<'_> {
    fn why_invalid(&self) -> Option<String> {
        let Self {
            text,
            tool,
            pattern,
            ..
        } = *self;
        let is_allow = self.list == "allow";
        let server = tool
            .strip_prefix("mcp__")
            .map(|rest| rest.split_once("__").map_or(rest, |(server, _)| server));
        let why = if tool.contains(['(', ')']) {
            "which does not end with its closing bracket"
        } else if text.ends_with("()") && pattern.is_empty() {
            "whose brackets are empty"
        } else if is_allow && server.unwrap_or(tool).contains('*') {
            "but a wildcard allows tools only after `mcp__<server>__`"
        } else if is_allow && server.is_some() && !pattern.is_empty() {
            "but an MCP tool is allowed without brackets"
        } else if tool == "WebFetch"
            && !["", "*"].contains(&pattern)
            && !pattern.starts_with("domain:")
        {
            "but `WebFetch` takes `domain:<host>`"
        } else if ["Read", "Edit"].contains(&tool) && pattern.ends_with(":*") {
            "but `:*` is for commands, and a path takes `*` or `**`"
        } else if MAIN_INPUTS.iter().any(|input| pattern.starts_with(input))
            && pattern != "command:*"
        {
            "but a tool's main input is matched without its name"
        } else {
            return self
                .meant_tool()
                .map(|meant| format!("but the tool is called `{meant}`"));
        };
        Some(why.to_owned())
    }

    /// The tool whose name this rule nearly has.
    fn meant_tool(&self) -> Option<&'static str> {
        let tools: Vec<&str> = HOOKS.tools.split_whitespace().collect();
        if tools.contains(&self.tool) || self.tool.contains(['_', '*']) {
            return None;
        }
        let first_word = self.tool.split([' ', ':']).next().unwrap_or_default();
        let respelled = tools
            .iter()
            .copied()
            .find(|tool| tool.eq_ignore_ascii_case(first_word));
        respelled.or_else(|| similar::get_close_matches(self.tool, &tools, 1, 0.85).pop())
    }
}
