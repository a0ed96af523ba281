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

    /// The hooks whose event, matcher or condition never holds.
    pub(super) fn never_run(&self, subject: &Subject<'_>) -> Vec<Hit> {
        let mut hits = Vec::new();
        for event in subject.select(&["hooks.*"]) {
            // Codex keeps its record of the hooks that it trusts in `hooks.state`.
            if event.name() == "state" {
                continue;
            }
            if !self.has_event(event.name()) {
                let host = subject.target.host;
                hits.push(event.that(format!("is not an event that {host} knows")));
                continue;
            }
            for group in event.children().iter().filter(|group| group.is_table()) {
                hits.extend(self.never_run_in_group(event.name(), group));
            }
        }
        hits
    }

    /// A group is one matcher with its list of hooks.
    fn never_run_in_group(&self, event: &str, group: &Setting<'_>) -> Vec<Hit> {
        let mut hits = Vec::new();
        if !group.key("hooks").is_set() {
            hits.push(group.that("has no list `hooks`"));
        }
        let matcher = group.key("matcher");
        if let Some(text) = matcher.str()
            && let Some(why) = self.why_unmatched(event, text)
        {
            hits.push(matcher.that(why));
        }
        if !TOOL_EVENTS.contains(&event) {
            for condition in group.select("hooks.*.if") {
                hits.push(condition.that("can hold only for a tool's event"));
            }
        }
        hits
    }

    /// The matchers that the host passes over, so that their hook runs every time.
    pub(super) fn ignored_matchers(&self, subject: &Subject<'_>) -> Vec<Hit> {
        let narrows =
            |matcher: &&Setting<'_>| matcher.str().is_some_and(|text| !matches_everything(text));
        let mut hits = Vec::new();
        for event in UNFILTERED_EVENTS {
            let matchers = subject.get("hooks").key(event).select("*.matcher");
            for matcher in matchers.iter().filter(narrows) {
                hits.push(matcher.that(format!("filters nothing: `{event}` takes no matcher")));
            }
        }
        let in_handlers = subject.select(&["hooks.*.*.hooks.*.matcher"]);
        for matcher in in_handlers.iter().filter(narrows) {
            hits.push(matcher.that("belongs one level up, beside `hooks`"));
        }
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
    fn why_unmatched(&self, event: &str, text: &str) -> Option<String> {
        // The hosts know look-around, which this crate's regular expressions do not.
        let has_look_around = ["(?=", "(?!", "(?<"]
            .iter()
            .any(|start| text.contains(start));
        if matches_everything(text) || has_look_around {
            return None;
        }
        let choices = FIXED_CHOICES.iter().find(|(name, _)| *name == event);
        let names = match choices {
            Some((_, choices)) => choices,
            None if TOOL_EVENTS.contains(&event) => self.tools,
            None => return None,
        };
        let matcher = Matcher::new(text, names);
        if !matcher.is_list && matches!(compile(text, false), Err(regex::Error::Syntax(_))) {
            return Some(format!(
                "is {text:?}, which is no regular expression, so it never fires"
            ));
        }
        let parts = alternatives(text, matcher.is_list);
        let fires = parts.iter().any(|part| matcher.pick(part, false).is_some());
        if choices.is_some() {
            let names = matcher.names.join(", ");
            return (!fires)
                .then(|| format!("is {text:?}, and `{event}` is matched against {names}"));
        }
        for part in parts {
            if let Some(why) = matcher.mistake_in(part) {
                return Some(format!("has {part:?}, which never fires: {why}"));
            }
        }
        let may_be_other_tool = !self.knows_all_tools || !matcher.is_list || text.contains("__");
        (!fires && !may_be_other_tool).then(|| format!("is {text:?}, which names no tool"))
    }
}

/// A hook's matcher, with the names that its event is matched against.
struct Matcher<'a> {
    text: &'a str,
    /// Whether it is a list of exact names. Otherwise it is a regular expression.
    is_list: bool,
    names: Vec<&'a str>,
}

impl<'a> Matcher<'a> {
    fn new(text: &'a str, names: &'a str) -> Self {
        let is_list = text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_- ,|".contains(c));
        let names = names.split_whitespace().collect();
        Self {
            text,
            is_list,
            names,
        }
    }

    /// The first name that the alternative `part` matches.
    fn pick(&self, part: &str, ignores_case: bool) -> Option<&'a str> {
        let pattern = if self.is_list {
            format!("^{part}$")
        } else {
            part.to_owned()
        };
        let regex = compile(&pattern, ignores_case).ok()?;
        self.names.iter().copied().find(|name| regex.is_match(name))
    }

    /// Why the alternative `part` matches no tool, if that is because of a known mistake.
    fn mistake_in(&self, part: &str) -> Option<String> {
        if self.pick(part, false).is_some() {
            return None;
        }
        let is_covered =
            |name: &str| compile(self.text, false).is_ok_and(|regex| regex.is_match(name));
        // A pattern that is open at its start may be meant for MCP tools, whose names are in lower case.
        if !part.starts_with('.')
            && let Some(name) = self.pick(part, true)
            && !is_covered(name)
        {
            return Some(format!("the tool is `{name}`, and case counts"));
        }
        let names_only_a_server = part
            .strip_prefix("mcp__")
            .is_some_and(|rest| !rest.contains("__"));
        if self.is_list && names_only_a_server {
            return Some(format!("a server's tools are `{part}__.*`"));
        }
        is_about_arguments(part, &self.names)
            .then(|| "a matcher sees only the tool's name".to_owned())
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
        depth == 0 && (c == '|' || (is_list && c == ','))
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
