//! What a hook adds to each call of a tool.

use std::fs::File;

use serde_json::{Value, json};

use crate::measure::{Target, baseline_program};
use crate::scratch::Scratch;

/// It writes files, so the gate has to find out which files it guards.
const COMMAND: &str =
    "cd src && sed -i s/a/b/ app.py && python3 -m pytest -q > ../test.log 2>&1; rm -rf .cache";

pub(crate) fn run(scale: usize) {
    let scratch = Scratch::repo(&[("app.py", "print(1)\n")]);
    assert_eq!(scratch.aq(&["install", "claude-code"]).code, 0);
    let hook = |name: &str, tool: &str, response: &Value| {
        let event = json!({
            "hook_event_name": name, "session_id": "bench", "prompt_id": "1", "cwd": scratch.project,
            "prompt": "Look around.", "tool_name": tool, "tool_response": response,
            "tool_input": {"file_path": scratch.project.join("app.py"), "command": COMMAND},
        });
        let file = scratch.write(scratch.root.join("event.json"), event.to_string());
        let mut command = scratch.aq_command(&["hook", "claude-code"]);
        command.stdin(File::open(file).unwrap());
        command
    };
    let node = baseline_program("node");
    let measure = |subject: &str, name: &str, tool: &str, response: Value| {
        Target {
            subject,
            baseline: "`node -e 0`",
            limit: 0.2,
            exit: 0,
        }
        .measure(
            || hook(name, tool, &response),
            || {
                let mut command = scratch.command(&node);
                command.args(["-e", "0"]);
                command
            },
        );
    };
    assert!(
        hook("UserPromptSubmit", "", &Value::Null)
            .status()
            .unwrap()
            .success()
    );
    let content = "print(1)\n".repeat(5_000 * scale);
    let subject = format!("a hook after a read of {} kB", content.len() / 1000);
    measure(
        &subject,
        "PostToolUse",
        "Read",
        json!({"file": {"content": content}}),
    );
    let output =
        "tests/test_app.py::test_total PASSED\n".repeat(200 * scale) + "200 passed in 1.02s\n";
    let subject = format!(
        "a hook after a test run that printed {} kB",
        output.len() / 1000
    );
    measure(
        &subject,
        "PostToolUse",
        "Bash",
        json!({"stdout": output, "stderr": ""}),
    );
    if scale == 1 {
        measure("a hook before an edit", "PreToolUse", "Edit", Value::Null);
        measure(
            "a hook before a shell command",
            "PreToolUse",
            "Bash",
            Value::Null,
        );
    }
}
