//! Reads the JSON that both hosts send to a hook.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use aq_core::turn::ToolUse;
use serde::Deserializer as _;
use serde_json::Value;
use serde_json::value::RawValue;

use super::tool_result::Response;

/// One call of a hook.
#[derive(Debug)]
pub(super) struct Event {
    /// The host's name for it, which an answer repeats.
    pub name: String,
    pub session: String,
    pub turn: Option<String>,
    /// The subagent that it comes from, or is about.
    pub subagent: Option<String>,
    pub cwd: Option<PathBuf>,
    pub transcript: Option<PathBuf>,
    /// Codex names the session's model.
    pub model: Option<String>,
    pub sender: Sender,
    pub kind: Kind,
}

/// Which program sent an event. Others also run the hooks that they find in Claude Code's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sender {
    /// The host that the hook was installed for.
    Own,
    Copilot,
    Cursor,
}

/// The end of a turn.
#[derive(Debug)]
pub(super) struct Stop {
    pub reply: String,
    pub follows_hand_back: bool,
    /// The ids of the tasks in the background, if the host lists them.
    pub running_tasks: Option<Vec<String>>,
}

#[derive(Debug)]
pub(super) enum Kind {
    Prompted {
        request: String,
    },
    /// Claude Code prompts the agent with the result of a background `task`, or with none of a hook.
    Notified {
        task: Option<String>,
    },
    BeforeTool {
        tool: Tool,
        bypasses_permissions: bool,
    },
    AfterTool(Tool, Response),
    SubagentStarted,
    SubagentStopped,
    Stopped(Stop),
    SessionEnded {
        is_cleared: bool,
    },
    BeforeCompaction,
    /// Claude Code's summariser has answered, which it reports as the end of a nameless subagent.
    Summarised {
        summary: String,
    },
    /// The agent is about to go on from the summary. This is the moment to add to its context.
    Resuming,
    AfterCompaction {
        summary: String,
    },
}

/// A call of a tool.
#[derive(Debug)]
pub(super) struct Tool {
    pub name: String,
    /// The arguments that are strings or flags. No other kind says what is written.
    pub input: Value,
}

impl Event {
    /// `None` for a kind of event that aq has no use for.
    pub(super) fn parse(json: &str) -> Result<Option<Self>> {
        let fields = Fields(serde_json::from_str(json).context("it is not a JSON object")?);
        let name = fields.required("hook_event_name")?;
        let Some(kind) = Kind::parse(&name, &fields)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            name,
            session: fields.required("session_id")?,
            turn: fields.text("prompt_id").or_else(|| fields.text("turn_id")),
            subagent: fields.text("agent_id"),
            cwd: fields.text("cwd").map(PathBuf::from),
            transcript: fields.text("transcript_path").map(PathBuf::from),
            model: fields.text("model"),
            sender: Sender::of(&fields),
            kind,
        }))
    }
}

impl Kind {
    fn parse(name: &str, fields: &Fields<'_>) -> Result<Option<Self>> {
        let text = |key| fields.text(key).unwrap_or_default();
        let tool = || {
            anyhow::Ok(Tool {
                name: fields.required("tool_name")?,
                input: fields.arguments("tool_input"),
            })
        };
        Ok(Some(match name {
            "UserPromptSubmit" => match text("prompt") {
                notice if notice.starts_with("<task-notification>") => Self::Notified {
                    task: task_id(&notice),
                },
                request => Self::Prompted { request },
            },
            "PreToolUse" => Self::BeforeTool {
                tool: tool()?,
                bypasses_permissions: text("permission_mode") == "bypassPermissions",
            },
            "PostToolUse" => {
                let tool = tool()?;
                let response = fields.response_to(&tool);
                Self::AfterTool(tool, response)
            }
            "PostToolUseFailure" => Self::AfterTool(tool()?, Response::of_error(&text("error"))),
            "SubagentStart" => Self::SubagentStarted,
            "SubagentStop" => match text("last_assistant_message") {
                summary if text("agent_type").is_empty() && summary.contains("<summary>") => {
                    Self::Summarised { summary }
                }
                _ => Self::SubagentStopped,
            },
            "Stop" => Self::Stopped(Stop {
                reply: text("last_assistant_message"),
                follows_hand_back: fields.value("stop_hook_active") == true,
                running_tasks: task_ids(&fields.value("background_tasks")),
            }),
            "SessionEnd" => Self::SessionEnded {
                is_cleared: text("reason") == "clear",
            },
            "PreCompact" => Self::BeforeCompaction,
            "SessionStart" if text("source") == "compact" => Self::Resuming,
            "PostCompact" if fields.0.contains_key("compact_summary") => Self::AfterCompaction {
                summary: text("compact_summary"),
            },
            _ => return Ok(None),
        }))
    }
}

impl Sender {
    fn of(fields: &Fields<'_>) -> Self {
        let has = |key| fields.0.contains_key(key);
        if has("cursor_version") {
            Self::Cursor
        } else if has("timestamp") && !has("prompt_id") && !has("turn_id") {
            Self::Copilot
        } else {
            Self::Own
        }
    }
}

/// The task that a notification is about. What follows its closing tag is a hook's output.
fn task_id(notice: &str) -> Option<String> {
    let (head, _) = notice
        .split_once("</task-notification>")
        .unwrap_or((notice, ""));
    let (id, _) = head.split_once("<task-id>")?.1.split_once("</task-id>")?;
    Some(id.to_owned())
}

fn task_ids(tasks: &Value) -> Option<Vec<String>> {
    let ids = tasks
        .as_array()?
        .iter()
        .filter_map(|task| task["id"].as_str());
    Some(ids.map(str::to_owned).collect())
}

/// An object whose values are decoded on demand, so that a large, deep or odd one that aq does not need, such as a
/// tool's output, cannot make the event unreadable.
#[derive(Default)]
struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl Fields<'_> {
    /// A string, unless it is empty.
    fn text(&self, key: &str) -> Option<String> {
        let mut value = serde_json::Deserializer::from_str(self.0.get(key)?.get());
        value
            .deserialize_bytes(Lossy)
            .ok()
            .filter(|text| !text.is_empty())
    }

    /// A small value, or null.
    fn value(&self, key: &str) -> Value {
        let value = self
            .0
            .get(key)
            .and_then(|raw| serde_json::from_str(raw.get()).ok());
        value.unwrap_or_default()
    }

    fn response_to(&self, tool: &Tool) -> Response {
        match self.0.get("tool_response") {
            // It may be a whole file, and tells nothing of what the agent did.
            _ if ToolUse::only_reads(&tool.name) => Response::of_fields(&Value::Null),
            Some(raw) if raw.get().starts_with('"') => {
                Response::of_text(self.text("tool_response").unwrap_or_default())
            }
            _ => Response::of_fields(&self.arguments("tool_response")),
        }
    }

    fn required(&self, key: &str) -> Result<String> {
        self.text(key).with_context(|| format!("it has no `{key}`"))
    }

    /// The strings and flags of the object at `key`.
    fn arguments(&self, key: &str) -> Value {
        let object = self
            .0
            .get(key)
            .and_then(|raw| serde_json::from_str(raw.get()).ok());
        let object = object.map(Fields).unwrap_or_default();
        let argument = |(key, raw): (&String, &&RawValue)| {
            let flag = raw.get().parse().ok().map(Value::Bool);
            Some((
                key.clone(),
                flag.or_else(|| object.text(key).map(Value::String))?,
            ))
        };
        object.0.iter().filter_map(argument).collect()
    }
}

/// Takes a string as bytes, since JavaScript may send half of a surrogate pair, which no `String` can hold.
struct Lossy;

impl serde::de::Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}
