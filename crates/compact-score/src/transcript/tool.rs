//! What tool calls do, and whether they worked.

use std::sync::LazyLock;

use aq_core::apply_patch;
use aq_core::text::tail;
use regex::Regex;
use serde::Deserialize;

use super::event::{Action, CallId, Event};
use super::json::Lazy;

const COMMAND_BYTES: usize = 400;
/// How much of each end of a failed call's output is kept.
const OUTPUT_BYTES: usize = 1500;
/// How far from either end of its output a host says that a call failed.
const STATUS_BYTES: usize = 160;

/// The arguments that matter, under the names that any of the hosts gives them.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Arguments<'a> {
    path: Lazy<'a>,
    file_path: Lazy<'a>,
    notebook_path: Lazy<'a>,
    command: Lazy<'a>,
    cmd: Lazy<'a>,
    input: Lazy<'a>,
    message: Lazy<'a>,
    todos: Lazy<'a>,
    plan: Lazy<'a>,
    status: Lazy<'a>,
    #[serde(rename = "taskId")]
    task_id: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Step<'a> {
    content: Lazy<'a>,
    step: Lazy<'a>,
    status: Lazy<'a>,
}

/// The event for a call with a JSON object of `arguments`. Looking at things is no event.
pub(super) fn call(id: CallId, name: &str, arguments: &str) -> Option<Event> {
    let arguments = || serde_json::from_str::<Arguments<'_>>(arguments).unwrap_or_default();
    let is_closed = |status: Lazy<'_>| {
        matches!(
            status.name(),
            "completed" | "done" | "cancelled" | "deleted"
        )
    };
    let action = match name.to_ascii_lowercase().as_str() {
        "read" | "grep" | "glob" | "ls" | "find" | "taskcreate" | "tool_call" => return None,
        "edit" | "write" | "multiedit" | "notebookedit" => {
            let Arguments {
                path,
                file_path,
                notebook_path,
                ..
            } = arguments();
            Action::Edit(vec![path.or(file_path).or(notebook_path).string()?])
        }
        "apply_patch" => patch(&arguments().input.text())?,
        "bash" | "exec" | "shell" | "exec_command" | "shell_command" => {
            let Arguments { command, cmd, .. } = arguments();
            shell(command.or(cmd))
        }
        "todowrite" | "update_plan" => {
            let Arguments { todos, plan, .. } = arguments();
            let open = todos
                .or(plan)
                .parse::<Vec<Step<'_>>>()?
                .into_iter()
                .filter(|step| !is_closed(step.status));
            return Some(Event::TodoList(
                open.filter_map(|step| step.content.or(step.step).string())
                    .collect(),
            ));
        }
        "taskupdate" => {
            let Arguments {
                status, task_id, ..
            } = arguments();
            return is_closed(status).then(|| Event::TaskClosed {
                id: task_id.source().trim_matches('"').into(),
            });
        }
        "exitplanmode" => return arguments().plan.string().map(Event::ProposedPlan),
        "message" => return arguments().message.string().map(Event::Agent),
        _ => Action::Use(name.to_owned()),
    };
    Some(Event::Call(id, action))
}

/// What a command does that is given as a line, or as a program and its arguments.
pub(super) fn shell(arguments: Lazy<'_>) -> Action {
    if !arguments.source().starts_with('[') {
        return command(&arguments.text());
    }
    match arguments.parse::<Vec<String>>().as_deref() {
        Some([_, flag, script]) if matches!(flag.as_str(), "-c" | "-lc") => command(script),
        Some(words) => command(&words.join(" ")),
        None => command(&arguments.text()),
    }
}

/// What a line for the shell does.
pub(super) fn command(line: &str) -> Action {
    if line.contains("apply_patch")
        && let Some(edit) = patch(line)
    {
        return edit;
    }
    Action::Run(first_words(line, COMMAND_BYTES).to_owned())
}

/// The files that an `apply_patch` text changes.
pub(super) fn patch(text: &str) -> Option<Action> {
    let paths: Vec<String> = apply_patch::paths(text).map(str::to_owned).collect();
    (!paths.is_empty()).then_some(Action::Edit(paths))
}

/// The event for a call's `output`. Hosts often leave `flagged` unset and report failure only in the text.
pub(super) fn outcome(id: CallId, flagged: bool, output: Lazy<'_>) -> Event {
    static FAILED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r#"status\\": ?\\"(?:error|failed)|(?:exited with code|Exit code:?|exit_code\\":) ?-?[1-9]"#,
            r#"|^"(?:apply_patch verification failed|patch rejected|Script failed|failed in sandbox)"#
        );
        Regex::new(pattern).expect("the pattern is valid")
    });
    let source = output.source();
    if !flagged
        && !FAILED.is_match(head(source, STATUS_BYTES))
        && !FAILED.is_match(tail(source, STATUS_BYTES))
    {
        return Event::Success(id);
    }
    failure(id, &output.text())
}

pub(super) fn failure(id: CallId, output: &str) -> Event {
    #[derive(Deserialize)]
    struct Envelope {
        #[serde(alias = "output")]
        error: String,
    }
    let envelope = serde_json::from_str::<Envelope>(output).ok();
    let output = envelope.as_ref().map_or(output, |envelope| &envelope.error);
    if output.len() <= 2 * OUTPUT_BYTES {
        return Event::Failure(id, output.to_owned());
    }
    let start = first_words(output, OUTPUT_BYTES);
    let end = tail(output, OUTPUT_BYTES)
        .split_once('\n')
        .unwrap_or_default()
        .1;
    Event::Failure(id, format!("{start}\n{end}"))
}

/// Cuts between words, because half of a secret would no longer be recognised as one.
fn first_words(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    head(text, bytes)
        .rsplit_once(char::is_whitespace)
        .unwrap_or_default()
        .0
}

fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
