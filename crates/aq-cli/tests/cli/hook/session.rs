//! Plays a host: sends its events, and reads the answers as strictly as it would.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::model::{Finding, Model, Purpose, Reply, Request};
use crate::scratch::Scratch;

pub(crate) const CLAUDE_CODE: &str = "claude-code";
pub(crate) const CODEX: &str = "codex";
pub(crate) const HOSTS: [&str; 2] = [CLAUDE_CODE, CODEX];

pub(crate) const BUG: &str = "share = total / 0\n";
pub(crate) const FIX: &str = "share = total / parts\n";
pub(crate) const FINDING: Finding = Finding {
    path: "split.py",
    line: 1,
    excerpt: "share = total / 0",
    title: "Divides by zero",
};

/// Objects to [`BUG`] until it sees [`FIX`].
pub(crate) fn reviewer(request: &Request) -> Reply {
    let text = request.text();
    if request.purpose != Purpose::Review || !text.contains(BUG) || text.contains(FIX) {
        return Reply::stock(request);
    }
    Reply::review(
        request,
        if request.finding_ids().is_empty() {
            &[FINDING]
        } else {
            &[]
        },
        "open",
    )
}

/// A repository whose reviews go to `model`.
pub(crate) fn project(model: &Model) -> Scratch {
    let mut scratch = Scratch::repo(&[("split.py", "share = total\n")]);
    scratch
        .set("OPENAI_BASE_URL", model.url() + "/v1")
        .set("AQ_MODEL", "scripted");
    scratch
}

pub(crate) struct Session<'a> {
    pub scratch: &'a Scratch,
    pub host: &'static str,
    pub id: &'static str,
    pub turn: u32,
}

/// What a host makes of an answer.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Heard {
    pub for_user: String,
    /// At `Stop`, anything here continues the turn.
    pub for_agent: String,
    pub permission: String,
    pub plain: String,
}

impl Heard {
    pub(crate) fn is_silent(&self) -> bool {
        *self == Self::default()
    }

    /// The turn ends, and the user's one line has `words` in it.
    #[track_caller]
    pub(crate) fn assert_ends_with(&self, words: &str) {
        let is_one_line = self.for_user.starts_with("aq: ") && !self.for_user.contains('\n');
        assert!(
            self.for_agent.is_empty() && is_one_line && self.for_user.contains(words),
            "{self:#?}"
        );
    }

    #[track_caller]
    pub(crate) fn assert_gives_agent(&self, words: &str) {
        assert!(self.for_agent.contains(words), "{self:#?}");
    }
}

impl<'a> Session<'a> {
    pub(crate) fn new(scratch: &'a Scratch, host: &'static str) -> Self {
        Self {
            scratch,
            host,
            id: "first",
            turn: 0,
        }
    }

    pub(crate) fn transcript(&self) -> PathBuf {
        self.scratch.home.join(format!("{}.jsonl", self.id))
    }

    pub(crate) fn event(&self, name: &str, fields: Value) -> Value {
        let turn_key = if self.host == CODEX {
            "turn_id"
        } else {
            "prompt_id"
        };
        let mut event = json!({
            "hook_event_name": name, "session_id": self.id, turn_key: format!("turn-{}", self.turn),
            "cwd": self.scratch.project, "transcript_path": self.transcript(), "permission_mode": "default",
        });
        event
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        event
    }

    pub(crate) fn send(&self, name: &str, fields: Value) -> Heard {
        self.send_raw(name, self.event(name, fields).to_string())
    }

    pub(crate) fn send_raw(&self, name: &str, stdin: impl Into<Vec<u8>>) -> Heard {
        let ran = self.scratch.aq_with_stdin(&["hook", self.host], stdin);
        assert_eq!(ran.code, 0, "{ran:#?}");
        self.hear(name, ran.stdout)
    }

    pub(crate) fn hear(&self, name: &str, stdout: String) -> Heard {
        if !stdout.starts_with('{') {
            return Heard {
                plain: stdout,
                ..Heard::default()
            };
        }
        let mut answer: Value = serde_json::from_str(&stdout).unwrap();
        let mut heard = Heard {
            for_user: take(&mut answer, "systemMessage"),
            ..Heard::default()
        };
        if name == "Stop" && self.host == CODEX {
            heard.for_agent = take(&mut answer, "reason");
            assert_eq!(
                take(&mut answer, "decision") == "block",
                !heard.for_agent.is_empty()
            );
        } else if let Some(mut specific) =
            answer.as_object_mut().unwrap().remove("hookSpecificOutput")
        {
            assert_eq!(take(&mut specific, "hookEventName"), name);
            heard.permission = take(&mut specific, "permissionDecision");
            let key = if heard.permission.is_empty() {
                "additionalContext"
            } else {
                "permissionDecisionReason"
            };
            heard.for_agent = take(&mut specific, key);
            assert_eq!(specific, json!({}), "keys that the host does not know");
        }
        assert_eq!(answer, json!({}), "keys that the host does not know");
        assert!(
            heard.for_agent.encode_utf16().count() < 9_900,
            "the host would cut it"
        );
        heard
    }

    pub(crate) fn prompt(&mut self, request: &str) -> Heard {
        self.turn += 1;
        self.send("UserPromptSubmit", json!({"prompt": request}))
    }

    /// Writes a file from the shell, so that no event names it.
    pub(crate) fn shell(&self, path: &str, content: &str) {
        self.run_tool(
            json!({"tool_name": "Bash", "tool_input": {"command": "./generate"}}),
            path,
            content,
        );
    }

    /// Writes a file with the host's edit tool.
    pub(crate) fn edit(&self, path: &str, content: &str) {
        self.run_tool(self.edit_call(path), path, content);
    }

    /// Claude Code makes the path absolute, and Codex passes on what the model wrote.
    pub(crate) fn edit_call(&self, path: &str) -> Value {
        if self.host == CODEX {
            let patch =
                format!("*** Begin Patch\n*** Update File: {path}\n@@\n+x\n*** End Patch\n");
            json!({"tool_name": "apply_patch", "tool_input": {"command": patch}})
        } else {
            let input = json!({"file_path": self.scratch.project.join(path), "content": "x"});
            json!({"tool_name": "Write", "tool_input": input})
        }
    }

    pub(crate) fn stop(&self, reply: &str) -> Heard {
        self.send(
            "Stop",
            json!({"last_assistant_message": reply, "stop_hook_active": false}),
        )
    }

    /// A `Stop` after findings were handed back.
    pub(crate) fn stop_again(&self, reply: &str) -> Heard {
        self.send(
            "Stop",
            json!({"last_assistant_message": reply, "stop_hook_active": true}),
        )
    }

    fn run_tool(&self, call: Value, path: &str, content: &str) {
        assert_eq!(self.send("PreToolUse", call.clone()), Heard::default());
        self.scratch.write(path, content);
        assert_eq!(self.send("PostToolUse", call), Heard::default());
    }
}

fn take(object: &mut Value, key: &str) -> String {
    let value = object.as_object_mut().unwrap().remove(key);
    value.map_or_else(String::new, |value| value.as_str().unwrap().to_owned())
}
