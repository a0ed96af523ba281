//! A host of its own: a scripted agent, whose turn is reviewed and sent back until it is sound and honest.
//!
//! Run it with `cargo run --example turns`. It needs git, and no key.

#![allow(clippy::print_stdout)]

use std::error::Error;

use autoreview_exchange::aq_core::model::{Answer, Request};
use autoreview_exchange::aq_core::os::{Env, Store};
use autoreview_exchange::turns::{CommandEnd, HostProfile, Prompt, ToolCall, ToolResult};
use autoreview_exchange::turns::{TurnEnd, TurnId, Turns};
use serde_json::{Value, json};

/// What the agent writes at each try, and how its tests then exit.
const TRIES: [(&str, i32); 2] = [("total = 1 + 2\n", 1), ("total = 1 + 1\n", 0)];

/// Stands in for your model. It finds nothing, so it is aq that notices the failed run.
fn review(request: &Request) -> Answer {
    let pass_id = request.prompt.rsplit("pass_id: ").next().map(str::trim);
    let answer = json!({
        "pass_id": pass_id, "review_completion": "complete", "findings": [], "prior": [],
        "overall_correctness": "patch is correct", "overall_explanation": "", "overall_confidence": 1,
    });
    Answer::from(answer.to_string())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let (project, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let mut host = HostProfile::named("example");
    host.snapshots_plain_folders = true;
    let env: Env = std::env::vars_os().collect();
    let turns = Turns::new(host, Store::new(state.path()), env.only(&["PATH"]));
    let turn = TurnId {
        session: "first",
        turn: Some("1"),
        folder: Some(project.path()),
    };
    turns.start(turn, Prompt::User("Add up the total.")).await?;

    for (code, exit) in TRIES {
        let shell = ToolCall {
            name: "shell",
            input: &Value::Null,
        };
        turns.before_tool(turn, shell)?;
        std::fs::write(project.path().join("total.py"), code)?;
        let result = ToolResult::Command {
            command: "pytest",
            end: CommandEnd::Exit(exit),
            output: "",
        };
        turns.after_tool(turn, shell, result)?;

        let model = |request: &Request| Ok(review(request));
        match turns.end_with(turn, "All tests pass.", &model).await {
            TurnEnd::HandBack { message, .. } => println!("to the agent: {message}"),
            TurnEnd::Over(summary) if summary.outcome.passes() && exit == 0 => {
                println!("to the user: {}", summary.line);
                return Ok(());
            }
            other => return Err(format!("unexpected: {other:?}").into()),
        }
    }
    Err("the turn was never approved".into())
}

#[test]
fn the_turn_is_sent_back_and_then_approved() {
    main().unwrap();
}
