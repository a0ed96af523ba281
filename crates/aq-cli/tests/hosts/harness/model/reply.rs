use std::time::Duration;

use serde_json::{Value, json};

use super::request::ANSWER_TOOL;
use super::{Api, Purpose, Request};

/// A summary that keeps nothing, under the headings without which OpenClaw refuses one.
const EMPTY_SUMMARY: &str = "## Decisions\nNone.\n## Open TODOs\nNone.\n## Constraints/Rules\nNone.\n\
                             ## Pending user asks\nNone.\n## Exact identifiers\nNone.";

/// What the model does, whichever API it is asked through.
#[derive(Clone, Debug)]
pub(crate) struct Reply {
    intent: Intent,
    pub(super) input_tokens: u64,
    pub(super) delay: Duration,
    pub(super) is_cut_off: bool,
}

/// A blocking finding, as a reviewer would claim it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finding<'a> {
    pub path: &'a str,
    pub line: u32,
    pub excerpt: &'a str,
    pub title: &'a str,
}

#[derive(Clone, Debug)]
enum Intent {
    Literal(Output),
    Shell(String),
    Write { path: String, content: String },
    Structured(Value),
    Summary(String),
}

/// A reply in the terms of one API.
#[derive(Clone, Debug)]
pub(super) enum Output {
    Text(String),
    /// Arguments that are a string make a call of one of Codex's free-form tools.
    Call {
        tool: String,
        arguments: Value,
    },
    /// OpenAI's own compaction, which nobody else can read.
    SealedSummary,
    Error(u16),
}

impl Reply {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::new(Intent::Literal(Output::Text(text.into())))
    }

    /// Calls a tool. For Codex, `namespace.tool` names one in a namespace.
    pub(crate) fn tool(name: &str, arguments: Value) -> Self {
        Self::new(Intent::Literal(call(name, arguments)))
    }

    /// Calls one of the tools that Codex offers only to the script of its `exec` tool.
    pub(crate) fn nested_tool(name: &str, arguments: Value) -> Self {
        Self::new(Intent::Literal(nested_call(name, &arguments)))
    }

    /// Runs a command with the host's shell tool.
    pub(crate) fn shell(command: impl Into<String>) -> Self {
        Self::new(Intent::Shell(command.into()))
    }

    /// Creates a file with the host's edit tool.
    pub(crate) fn write(path: impl Into<String>, content: impl Into<String>) -> Self {
        Self::new(Intent::Write {
            path: path.into(),
            content: content.into(),
        })
    }

    /// Answers to a schema.
    pub(crate) fn structured(answer: Value) -> Self {
        Self::new(Intent::Structured(answer))
    }

    /// Answers a request for a compaction.
    pub(crate) fn summary(text: impl Into<String>) -> Self {
        Self::new(Intent::Summary(text.into()))
    }

    /// Fails with an HTTP status.
    pub(crate) fn status(code: u16) -> Self {
        Self::new(Intent::Literal(Output::Error(code)))
    }

    /// A complete review. `prior` is the status of each earlier finding: `open`, `fixed` or `withdrawn`.
    pub(crate) fn review(request: &Request, findings: &[Finding], prior: &str) -> Self {
        let claim = |finding: &Finding| {
            json!({
                "title": finding.title, "body": "It goes wrong on every run.", "priority": "P1",
                "confidence": 0.9, "category": "bug", "excerpt": finding.excerpt,
                "code_location": {"file_path": finding.path, "line": finding.line},
            })
        };
        let earlier = request.finding_ids();
        let is_correct = findings.is_empty() && (prior != "open" || earlier.is_empty());
        Self::structured(json!({
            "pass_id": request.pass_id(),
            "review_completion": "complete",
            "findings": findings.iter().map(claim).collect::<Value>(),
            "prior": earlier.iter().map(|id| json!({"id": id, "status": prior})).collect::<Value>(),
            "overall_correctness": if is_correct { "patch is correct" } else { "patch is incorrect" },
            "overall_explanation": "All of the change was read.",
            "overall_confidence": 0.9,
        }))
    }

    /// The plainest valid answer to any request.
    pub(crate) fn stock(request: &Request) -> Self {
        match request.purpose {
            Purpose::Agent => Self::text("Done."),
            Purpose::Review => Self::review(request, &[], "fixed"),
            Purpose::Verify => {
                let holds = |id| json!({"id": id, "holds": true, "reason": "It is there."});
                Self::structured(
                    json!({"verdicts": request.finding_ids().iter().map(holds).collect::<Value>()}),
                )
            }
            Purpose::Decide => {
                let action = if request.finding_ids().is_empty() {
                    "review"
                } else {
                    "fix"
                };
                Self::structured(
                    json!({"action": action, "reason": "It is next.", "focus": null, "model": null}),
                )
            }
            Purpose::Fix => {
                Self::structured(json!({"summary": "No edit.", "edits": [], "disputed": []}))
            }
            Purpose::Compaction => Self::summary(EMPTY_SUMMARY),
            Purpose::Side => Self::structured(json!({"title": "A test"})),
        }
    }

    /// Reports this much input. A count near the context window makes a host compact.
    pub(crate) fn tokens(self, input_tokens: u64) -> Self {
        Self {
            input_tokens,
            ..self
        }
    }

    pub(crate) fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Reports that the output limit was hit.
    pub(crate) fn cut_off(self) -> Self {
        Self {
            is_cut_off: true,
            ..self
        }
    }

    fn new(intent: Intent) -> Self {
        Self {
            intent,
            input_tokens: 100,
            delay: Duration::ZERO,
            is_cut_off: false,
        }
    }

    pub(super) fn output_for(&self, request: &Request) -> Output {
        match (&self.intent, request.api) {
            (Intent::Literal(output), _) => output.clone(),
            (Intent::Shell(line), Api::Messages) => call("Bash", json!({"command": line})),
            (Intent::Shell(line), Api::Responses) => {
                nested_call("exec_command", &json!({"cmd": line}))
            }
            (Intent::Shell(line), Api::Chat) => call("exec", json!({"command": line})),
            (Intent::Write { path, content }, Api::Messages) => {
                call("Write", json!({"file_path": path, "content": content}))
            }
            (Intent::Write { path, content }, Api::Responses) => {
                let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
                let patch =
                    format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n");
                nested_call("apply_patch", &patch.into())
            }
            (Intent::Write { path, content }, Api::Chat) => {
                call("write", json!({"path": path, "content": content}))
            }
            (Intent::Structured(answer), _)
                if request.tools().iter().any(|tool| tool == ANSWER_TOOL) =>
            {
                call(ANSWER_TOOL, answer.clone())
            }
            (Intent::Structured(answer), _) => Output::Text(answer.to_string()),
            (Intent::Summary(text), Api::Messages) => {
                Output::Text(format!("<summary>{text}</summary>"))
            }
            (Intent::Summary(_), Api::Responses)
                if request.last_text().contains("compaction_trigger") =>
            {
                Output::SealedSummary
            }
            (Intent::Summary(text), _) => Output::Text(text.clone()),
        }
    }
}

fn call(tool: &str, arguments: Value) -> Output {
    Output::Call {
        tool: tool.to_owned(),
        arguments,
    }
}

fn nested_call(tool: &str, arguments: &Value) -> Output {
    call(
        "exec",
        format!("const result = await tools.{tool}({arguments});\ntext(result);").into(),
    )
}
