//! Hooks that never run, or that the host refuses. Claude Code and Codex write theirs in the same form.

use regex::RegexBuilder;

use super::Subject;
use super::check::Hit;
use super::setting::Setting;

const TOOL_EVENTS: [&str; 5] = [
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PermissionRequest",
    "PermissionDenied",
];

/// The events whose matcher picks from a fixed list.
const FIXED_CHOICES: [(&str, &str); 6] = [
    ("SessionStart", "startup resume clear compact fork"),
    (
        "SessionEnd",
        "clear resume logout prompt_input_exit bypass_permissions_disabled other",
    ),
    ("Setup", "init maintenance"),
    ("PreCompact", "manual auto"),
    ("PostCompact", "manual auto"),
    (
        "ConfigChange",
        "user_settings project_settings local_settings policy_settings skills",
    ),
];

/// The events that run their hooks whatever the matcher says.
const UNFILTERED_EVENTS: [&str; 4] = ["UserPromptSubmit", "Stop", "PostToolBatch", "CwdChanged"];

/// A matcher is a few names. One that needs more memory than this is left to the host.
const MAX_REGEX_BYTES: usize = 1 << 18;

/// What one host accepts. Each list is of words with spaces between them.
pub(super) struct HookDialect {
    pub events: &'static str,
    pub tools: &'static str,
    /// Whether `tools` has them all, so that a hook for any other name never fires.
    pub knows_all_tools: bool,
    /// Each type of handler, and the key that it cannot do without.
    pub handlers: &'static [(&'static str, Option<&'static str>)],
}

impl HookDialect {
    pub(super) fn has_event(&self, name: &str) -> bool {
        self.events.split_whitespace().any(|event| event == name)
    }

    pub(super) fn never_run(&self, subject: &Subject<'_>) -> Vec<Hit> {
        let mut hits = Vec::new();
        // Codex keeps its record of the hooks that it trusts in `hooks.state`.
        for event in subject
            .select(&["hooks.*"])
            .iter()
            .filter(|event| event.name() != "state")
        {
            if !self.has_event(event.name()) {
                hits.push(event.that(format!(
                    "is not an event that {} knows",
                    subject.target.host
                )));
                continue;
            }
            for group in event.children().iter().filter(|group| group.is_table()) {
                if !group.key("hooks").is_set() {
                    hits.push(group.that("has no list `hooks`"));
                }
                let matcher = group.key("matcher");
                let why = matcher
                    .str()
                    .and_then(|text| self.why_unmatched(event.name(), text));
                hits.extend(why.map(|why| matcher.that(why)));
                if !TOOL_EVENTS.contains(&event.name()) {
                    let conditions = group.select("hooks.*.if");
                    hits.extend(
                        conditions
                            .iter()
                            .map(|condition| condition.that("can hold only for a tool's event")),
                    );
                }
            }
        }
        hits
    }

    /// The matchers that the host passes over, so that their hook runs every time.
    pub(super) fn ignored_matchers(&self, subject: &Subject<'_>) -> Vec<Hit> {
        let narrows =
            |matcher: &Setting<'_>| matcher.str().is_some_and(|text| !matches_everything(text));
        let mut hits = Vec::new();
        for event in UNFILTERED_EVENTS {
            let matchers = subject
                .get("hooks")
                .key(event)
                .select("*.matcher")
                .into_iter()
                .filter(narrows);
            hits.extend(matchers.map(|matcher| {
                matcher.that(format!("filters nothing: `{event}` takes no matcher"))
            }));
        }
        let inner = subject
            .select(&["hooks.*.*.hooks.*.matcher"])
            .into_iter()
            .filter(narrows);
        hits.extend(inner.map(|matcher| matcher.that("belongs one level up, beside `hooks`")));
        hits
    }

    /// The handlers that lack what their type needs.
    pub(super) fn refused(&self, subject: &Subject<'_>) -> Vec<Hit> {
        let judge = |handler: &Setting<'_>| {
            let kind = handler.key("type");
            let Some((_, needed)) = self.handlers.iter().find(|(name, _)| kind.is(name)) else {
                let names: Vec<&str> = self.handlers.iter().map(|(name, _)| *name).collect();
                return Some(kind.that(format!("must be one of {}", names.join(", "))));
            };
            let needed = handler.key((*needed)?);
            (!needed.is_set()).then(|| needed.that("is missing"))
        };
        let handlers = subject.select(&["hooks.*.*.hooks.*"]);
        handlers
            .iter()
            .filter(|handler| handler.is_table())
            .filter_map(judge)
            .collect()
    }

    /// Why the matcher, or one of its alternatives, picks nothing.
    fn why_unmatched(&self, event: &str, matcher: &str) -> Option<String> {
        if matches_everything(matcher) {
            return None;
        }
        let choices = FIXED_CHOICES.iter().find(|(name, _)| *name == event);
        let names = match choices {
            Some((_, choices)) => choices,
            None if TOOL_EVENTS.contains(&event) => self.tools,
            None => return None,
        };
        let names: Vec<&str> = names.split_whitespace().collect();
        let is_list = matcher
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_- ,|".contains(c));
        // The hosts know look-around, which this crate's regular expressions do not.
        let has_look_around = ["(?=", "(?!", "(?<"]
            .iter()
            .any(|start| matcher.contains(start));
        if has_look_around {
            return None;
        }
        if !is_list && matches!(compile(matcher, false), Err(regex::Error::Syntax(_))) {
            return Some(format!(
                "is {matcher:?}, which is no regular expression, so it never fires"
            ));
        }
        let picks = |part: &str, ignores_case: bool| -> Option<&str> {
            let pattern = if is_list {
                format!("^{part}$")
            } else {
                part.to_owned()
            };
            let regex = compile(&pattern, ignores_case).ok()?;
            names.iter().copied().find(|name| regex.is_match(name))
        };
        let parts = alternatives(matcher, is_list);
        let fires = parts.iter().any(|part| picks(part, false).is_some());
        if choices.is_some() {
            return (!fires).then(|| {
                format!(
                    "is {matcher:?}, and `{event}` is matched against {}",
                    names.join(", ")
                )
            });
        }
        for part in parts.iter().filter(|part| picks(part, false).is_none()) {
            let is_covered =
                |name: &&str| compile(matcher, false).is_ok_and(|regex| regex.is_match(name));
            // A pattern that is open at its start may be meant for MCP tools, whose names are in lower case.
            let in_other_case = picks(part, true).filter(|_| !part.starts_with('.'));
            if let Some(name) = in_other_case.filter(|name| !is_covered(name)) {
                return Some(format!(
                    "has {part:?}, which never fires: the tool is `{name}`, and case counts"
                ));
            }
            if is_list
                && part
                    .strip_prefix("mcp__")
                    .is_some_and(|rest| !rest.contains("__"))
            {
                return Some(format!(
                    "has {part:?}, which never fires: a server's tools are `{part}__.*`"
                ));
            }
            if is_about_arguments(part, &names) {
                return Some(format!(
                    "has {part:?}, which never fires: a matcher sees only the tool's name"
                ));
            }
        }
        let may_be_other_tool = !self.knows_all_tools || !is_list || matcher.contains("__");
        (!fires && !may_be_other_tool).then(|| format!("is {matcher:?}, which names no tool"))
    }
}

fn matches_everything(matcher: &str) -> bool {
    ["", "*", ".*"].contains(&matcher)
}

fn compile(pattern: &str, ignores_case: bool) -> Result<regex::Regex, regex::Error> {
    RegexBuilder::new(pattern)
        .case_insensitive(ignores_case)
        .size_limit(MAX_REGEX_BYTES)
        .build()
}

/// The parts between the bars that are outside all brackets. A plain list may have commas too.
fn alternatives(matcher: &str, is_list: bool) -> Vec<&str> {
    let mut depth = 0_usize;
    let parts = matcher.split(|c| {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (c == '|' || is_list && c == ',')
    });
    let parts = parts.map(|part| if is_list { part.trim() } else { part });
    parts.filter(|part| !part.is_empty()).collect()
}

/// Whether a pattern that matches no built-in tool was meant for a command or a file, as in `Bash(git push:*)`.
fn is_about_arguments(pattern: &str, tools: &[&str]) -> bool {
    let follows_tool = |tool: &&str| {
        pattern
            .strip_prefix(*tool)
            .is_some_and(|rest| rest.starts_with(['(', '.', ':']))
    };
    let needs_other_characters =
        pattern.replace("(?:", "").contains([' ', ':', '/', '=']) || pattern.contains("\\.");
    !pattern.contains("mcp_") && (tools.iter().any(follows_tool) || needs_other_characters)
}
