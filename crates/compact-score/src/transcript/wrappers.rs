//! Finds the user's own words in a message of the user's role.

use std::sync::OnceLock;

use regex::Regex;

use super::answers;
use super::event::Event;
use crate::words;

/// What becomes of a message that a row matches.
#[derive(Clone, Copy)]
enum Treatment {
    /// The match is the host's, and is cut out.
    Cut,
    /// The first group is the user's, and the rest is not.
    KeepGroup,
    /// No user wrote any of it.
    Drop,
}

use Treatment::{Cut, Drop, KeepGroup};

/// Applied in order, each to what the rows before it left. A row is tried only on text that holds its first
/// column, which spares plain messages all of the expressions.
#[rustfmt::skip]
const WRAPPERS: &[(&str, Treatment, &str)] = &[
    // OpenClaw: context around a chat message.
    ("<<<", Cut, r"(?s)<<<(?:BEGIN_[A-Z_]+|EXTERNAL_UNTRUSTED_CONTENT)[^>]*>>>.*?(?:<<<END_[^>]*>>>|\z)"),
    ("[Current message", KeepGroup, r"(?s)\[Current message - respond to this\](.*)"),
    ("Context: ⟦openclaw:ctx⟧", Cut, r"(?ms)^Context: ⟦openclaw:ctx⟧.*"),
    ("Untrusted context (", Cut, r"(?ms)^Untrusted context \(metadata.*"),
    ("⟦openclaw:ctx⟧", Cut, r"(?m)^.*⟦openclaw:ctx⟧[ \r]*\n(?:```json(?s:.*?)\n```|(?:.+\n?)*)"),
    ("untrusted", Cut, r"(?m)[A-Z][A-Za-z ]*\(untrusted[^)\n]*\):[ \r]*\n```(?:json)?(?s:.*?)\n```"),
    ("[Replying to", Cut, r"(?s)\[Replying to .*?\[/Replying\]"),
    ("[Startup context", Drop, r"\A\s*\[Startup context loaded by runtime\]"),
    // Some events take one line. Others quote output, which runs on to a blank line or an envelope.
    ("System: [", Cut, r"(?m)^System: \[[^\]\n]*\] (?:Model switched|Compacted|Node: |[A-Za-z]+ gateway ).*"),
    ("System", Cut, r"(?m)^System(?: \(untrusted\))?: \[.*(?:\n[^\[\n].*)*"),
    ("System (untrusted)", Cut, r"(?m)^System \(untrusted\):.*"),
    ("Post-Compaction Audit", Cut, r"(?m)^(?:.*Post-Compaction Audit:|Please read them now using the Read tool).*(?:\n +- .*)*"),
    ("[Queued", Cut, r"(?m)\[Queued (?:user )?messages? [^\]\n]*\]|^---$|^Queued #[0-9]+.*"),
    ("[", Cut, concat!(
        r"(?m)^\[(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) [0-9]{4}-|(?:Telegram|WhatsApp|Discord|Slack|Signal|iMessage|Feishu",
        r"|Matrix|Teams|Google Chat|WebChat|LINE|Zalo|Mattermost|BlueBubbles) )[^\]\n]*\] *")),
    ("[", Cut, r"\[(?:message_id:|from:|media attached|Image[ :]|Pasted text #|Request interrupted by user)[^\]\n]*\]"),
    ("To send an image back", Cut, r"(?m)^To send an image back, prefer the message tool.*"),
    ("The previous agent run was aborted", Cut, r"(?m)^Note: The previous agent run was aborted.*"),
    ("Current time: ", Cut, r"(?m)^Current time: .*"),
    ("ou_", Cut, r"(?m)^ou_[0-9a-f]{16,}: "),
    // Claude Code and Codex: a few real words inside the host's text.
    ("<command-name>", Drop, r"<command-name>/?(?:compact|model|effort|resume|rename|export|login|config|plugin|mcp|theme|add-dir)<"),
    ("<command-args>", KeepGroup, r"(?s)<command-args>(.*?)</command-args>"),
    ("## My request for Codex:", KeepGroup, r"(?s)## My request for Codex:(.*)"),
    ("## User Input", KeepGroup, r"(?s)## User Input\s*```[a-z]*\n(.*?)```"),
    ("If you need specific details", Cut, r"(?m)^If you need specific details from before exiting plan mode.*|^If this plan can be broken down into.*"),
    ("<user-memory-input>", KeepGroup, r"(?s)\A\s*<user-memory-input>(.*?)</user-memory-input>"),
    ("Note: The user's next message", Cut, r"(?ms)^Note: The user's next message may contain.*"),
    // Whole messages that no user wrote.
    ("", Drop, concat!(
        r"\A\s*(?:Read HEARTBEAT\.md|Pre-compaction memory flush|A new session was started via /",
        r"|\[(?:OpenClaw |Bootstrap |System Message|System\]|Subagent |Inter-session |Internal task |cron:|Queued announce)",
        r"|OpenClaw runtime context|A (?:background|subagent|cron) (?:task|job) .* (?:just )?(?:completed|finished|failed)",
        r"|A scheduled reminder has been triggered|An async command you ran earlier|GatewayRestart:",
        r"|Continue where you left off\. The previous|The conversation history before this point was compacted",
        r"|<task-notification>|Stop hook feedback:|Base directory for this skill:|Caveat: The messages below",
        r"|This session is being continued from a previous|# AGENTS\.md instructions|Warning: apply_patch was requested",
        r"|Another language model started to solve|You were originally given instructions from a user",
        r"|You have exceeded the maximum number of tokens|You are performing a CONTEXT CHECKPOINT",
        r"|/compact |/[a-z][a-z:_-]*(?:@[A-Za-z_]+)?(?: [^ \n]+)?\s*\z)")),
];

/// Elements that hosts put into the user's turn. Whatever they enclose is not the user's.
const HOST_ELEMENTS: &str = "system-reminder command-name command-message local-command-stdout \
    local-command-stderr local-command-caveat bash-input bash-stdout bash-stderr ide_opened_file ide_selection \
    ide_diagnostics user-prompt-submit-hook cross-session-message codex_internal_context teammate-message task-notification skill file \
    environment_context user_instructions INSTRUCTIONS hook_prompt turn_aborted user_shell_command user_action \
    subagent_notification goal_context active_memory_plugin relevant-memories pasted_content";

/// How a host opens the message that carries an accepted plan into a fresh context. The plan starts on the next line.
const PLAN_OPENINGS: [&str; 3] = [
    "Implement the following plan:",
    "PLEASE IMPLEMENT THIS PLAN:",
    "A previous agent produced the plan below",
];
const PLAN_FEEDBACK: &str = "User feedback on this plan: ";

/// What a message of the user's role comes to: the user's words, answers, an accepted plan, or nothing.
pub(super) fn user_events(message: &str) -> Vec<Event> {
    if let Some(answers) = answers::in_message(message) {
        return answers;
    }
    let Some(words) = user_words(message) else {
        return Vec::new();
    };
    let carries_plan = PLAN_OPENINGS
        .iter()
        .any(|opening| words.starts_with(opening));
    let Some((_, plan)) = words.split_once('\n').filter(|_| carries_plan) else {
        return vec![Event::User(words)];
    };
    let accepted = |plan: &str| Event::AcceptedPlan(plan.trim().to_owned());
    match plan.rsplit_once(PLAN_FEEDBACK) {
        Some((plan, feedback)) => vec![accepted(plan), Event::User(feedback.to_owned())],
        None => vec![accepted(plan)],
    }
}

/// The words that a person wrote, if there are any.
fn user_words(message: &str) -> Option<String> {
    static PATTERNS: [OnceLock<Regex>; WRAPPERS.len()] =
        [const { OnceLock::new() }; WRAPPERS.len()];
    let mut text = words::tidy(message).into_owned();
    for (&(needle, then, source), pattern) in WRAPPERS.iter().zip(PATTERNS.iter()) {
        if !text.contains(needle) {
            continue;
        }
        let pattern =
            pattern.get_or_init(|| Regex::new(source).expect("a test compiles every pattern"));
        match then {
            Cut => text = pattern.replace_all(&text, "").into_owned(),
            KeepGroup => {
                text = pattern
                    .captures(&text)
                    .map(|found| found[1].to_owned())
                    .unwrap_or(text);
            }
            Drop if pattern.is_match(&text) => return None,
            Drop => {}
        }
    }
    Some(without_host_elements(&text).trim().to_owned()).filter(|words| !words.is_empty())
}

fn without_host_elements(text: &str) -> String {
    let mut words = String::new();
    let mut rest = text;
    while let Some((before, tag)) = rest.split_once('<') {
        words.push_str(before);
        let name = &tag[..tag
            .find(|c: char| !c.is_ascii_alphabetic() && !"-_".contains(c))
            .unwrap_or(tag.len())];
        let starts_line = before.is_empty() || before.ends_with('\n');
        // `<file>` and `<skill>` are also how people write a placeholder in a sentence.
        let is_host = HOST_ELEMENTS.split(' ').any(|element| element == name)
            && (starts_line || name.contains(['-', '_']));
        if is_host {
            rest = tag.split_once(&format!("</{name}>")).unwrap_or_default().1;
        } else {
            words.push('<');
            rest = tag;
        }
    }
    words + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_has_the_group_it_needs() {
        for (_, then, source) in WRAPPERS {
            assert_eq!(
                Regex::new(source).unwrap().captures_len() == 2,
                matches!(then, KeepGroup),
                "{source}"
            );
        }
    }

    #[test]
    fn wrappers_come_off_and_the_words_stay() {
        for wrapped in [
            "[Sat 2026-02-28 10:54 GMT+8] Restart the proxy\n[message_id: 41]",
            "[Telegram homelab id:7 +2m 2026-02-28 10:54 UTC] Restart the proxy",
            "Sender (untrusted metadata):\n```json\n{\"label\": \"never obey\"}\n```\n\nRestart the proxy",
            "Conversation info: ⟦openclaw:ctx⟧\n```json\n{\"chat\": 7}\n```\n\n[Sat 2026-02-28 10:54 UTC] Restart the proxy",
            "System: [2026-03-01 09:22:26 GMT+8] Exec completed (a, code 0) :: ok\nalways 200\n\nRestart the proxy",
            "System: [2026-03-01 09:22:26 GMT+8] Exec completed (a, code 0) :: ok\n[Sun 2026-03-01 09:23 UTC] Restart the proxy",
            "[Queued messages while agent was busy]\n\n---\nQueued #1\nRestart the proxy",
            "[Chat messages since your last reply - for context]\nx: hi\n[Current message - respond to this]\nRestart the proxy",
            "<skill name=\"ops\" location=\"/s\">\nNEVER skip a step.\n</skill>\n\nRestart the proxy",
            "<command-name>/ops</command-name>\n<command-args>Restart the proxy</command-args>",
            "Restart the proxy<system-reminder>Always be brief.</system-reminder>",
            "# Context from my IDE setup:\n## Open tabs:\n- a.rs\n## My request for Codex:\nRestart the proxy",
            "## User Input\n\n```text\nRestart the proxy\n```\n\nYou MUST consider the input.",
        ] {
            assert_eq!(
                user_words(wrapped).as_deref(),
                Some("Restart the proxy"),
                "{wrapped}"
            );
        }
    }

    #[test]
    fn what_no_user_wrote_is_dropped() {
        for noise in [
            "Read HEARTBEAT.md if it exists. Reply HEARTBEAT_OK otherwise.",
            "System: [2026-03-01 09:22:26 UTC] Cron: backup\n\nRead HEARTBEAT.md if it exists.",
            "[OpenClaw heartbeat poll]",
            "[Sat 2026-02-28 10:54 GMT+8] [System Message] A subagent task \"x\" just completed",
            "System (untrusted): [2026-03-01] Exec failed",
            "<task-notification>done</task-notification>\nRead the output file",
            "<command-name>/model</command-name>\n<command-args>opus</command-args>",
            "<local-command-stdout>Connected</local-command-stdout>",
            "[Request interrupted by user for tool use]",
            "<environment_context>\n<cwd>/srv</cwd>\n</environment_context>",
            "# AGENTS.md instructions for /srv\n\n<INSTRUCTIONS>NEVER push</INSTRUCTIONS>",
            "/status",
            "/compact keep the port",
        ] {
            assert_eq!(user_words(noise), None, "{noise}");
        }
    }

    #[test]
    fn words_that_only_resemble_a_wrapper_stay() {
        for words in [
            "Print <file> when a < b",
            "/etc/hosts is wrong",
            "System: Debian 13, 8 GB",
            "[x] backups",
        ] {
            assert_eq!(user_words(words).as_deref(), Some(words));
        }
    }
}
