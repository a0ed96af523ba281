//! Reads what came of a tool call.
//!
//! Claude Code reports a failed command as an event of its own, with the exit code in its text. Codex gives a
//! command's output and nothing else.

use autoreview_exchange::turns::{CommandEnd, ToolResult};
use serde_json::Value;

use super::event::Tool;

const SHELLS: [&str; 3] = ["bash", "powershell", "shell"];

/// A host's report of a call that has run.
#[derive(Debug)]
pub(super) struct Response {
    has_failed: bool,
    end: CommandEnd,
    /// What it printed, or the plan that it had accepted.
    text: String,
    background_task: Option<String>,
}

impl Response {
    /// Claude Code's `tool_response`, with its strings and flags.
    pub(super) fn of_fields(fields: &Value) -> Self {
        let text = |key: &str| fields[key].as_str().unwrap_or_default();
        let end = if fields["interrupted"] == true {
            CommandEnd::Unfinished
        } else {
            CommandEnd::Exit(0)
        };
        // Runners print their summary on either stream, and a build's progress on stderr.
        let printed = [text("stderr"), text("stdout"), text("plan")];
        Self {
            has_failed: false,
            end,
            text: printed
                .into_iter()
                .filter(|text| !text.is_empty())
                .collect::<Vec<_>>()
                .join("\n"),
            background_task: fields["backgroundTaskId"].as_str().map(str::to_owned),
        }
    }

    /// Claude Code's `error`. Without an exit code, the command did not get to its end.
    pub(super) fn of_error(error: &str) -> Self {
        let (first_line, output) = error.split_once('\n').unwrap_or((error, ""));
        let (end, text) = match first_line
            .strip_prefix("Exit code ")
            .and_then(|code| code.trim().parse().ok())
        {
            // A signal says nothing of the code.
            Some(code @ ..128) => (CommandEnd::Exit(code), output),
            _ => (CommandEnd::Unfinished, error),
        };
        Self {
            has_failed: true,
            end,
            text: text.to_owned(),
            background_task: None,
        }
    }

    /// Codex's `tool_response`.
    pub(super) fn of_text(text: String) -> Self {
        let code = text
            .strip_prefix("Exit code: ")
            .and_then(|rest| rest.lines().next()?.parse().ok());
        let has_failed = code.is_some_and(|code| code != 0)
            || text.starts_with("apply_patch verification failed");
        Self {
            has_failed,
            end: code.map_or(CommandEnd::Unreported, CommandEnd::Exit),
            text,
            background_task: None,
        }
    }

    pub(super) fn result<'a>(&'a self, tool: &'a Tool) -> ToolResult<'a> {
        let is_shell = SHELLS
            .iter()
            .any(|shell| shell.eq_ignore_ascii_case(&tool.name));
        let command = tool.input["command"].as_str().filter(|_| is_shell);
        match (&self.background_task, command) {
            (Some(task), _) => ToolResult::Background(task),
            (None, Some(_)) if tool.input["run_in_background"] == true => ToolResult::Done,
            (None, Some(command)) => ToolResult::Command {
                command,
                end: self.end,
                output: &self.text,
            },
            (None, None) if self.has_failed => ToolResult::Failed,
            (None, None) if tool.name == "ExitPlanMode" => {
                ToolResult::PlanAccepted(tool.input["plan"].as_str().unwrap_or(&self.text))
            }
            (None, None) => ToolResult::Done,
        }
    }
}
