//! Replays events that the real hosts sent, and makes the edits that their tools made.

use std::path::Path;

use serde_json::Value;

use super::project;
use crate::fix::critic::{calls, critic, last_review};
use crate::hook::model::Model;
use crate::hook::session::{HOSTS, Heard, Session};
use crate::scratch::Scratch;

/// A recording of `host`, moved into the scratch project.
pub(super) fn recording(scratch: &Scratch, host: &str, name: &str) -> Vec<Value> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("../../fixtures/hooks/{host}/{name}.jsonl"));
    let text = std::fs::read_to_string(file)
        .unwrap()
        .replace("/home/user/project", scratch.project.to_str().unwrap());
    let text = text.replace("/home/user", scratch.home.to_str().unwrap());
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Sends every event, lets `act` follow each, and gives the answers that were not empty.
fn replay(
    scratch: &Scratch,
    host: &'static str,
    name: &str,
    act: impl Fn(&Value, &Heard),
) -> Vec<Heard> {
    let session = Session::new(scratch, host);
    let send = |event: &Value| {
        let heard = session.send_raw(
            event["hook_event_name"].as_str().unwrap(),
            event.to_string(),
        );
        act(event, &heard);
        heard
    };
    recording(scratch, host, name)
        .iter()
        .map(send)
        .filter(|heard| !heard.is_silent())
        .collect()
}

fn is_about_to_run(event: &Value, tools: &[&str]) -> bool {
    event["hook_event_name"] == "PreToolUse" && tools.iter().any(|tool| event["tool_name"] == *tool)
}

#[test]
fn a_recorded_turn_has_its_shell_edit_handed_back_and_the_fix_approved() {
    for host in HOSTS {
        let model = Model::start(critic);
        let scratch = project(&model, &[("app.txt", "hello\n")]);
        let heard = replay(&scratch, host, "basic", |event, heard| {
            if is_about_to_run(event, &["Edit", "apply_patch"]) {
                scratch.write("app.txt", "edited\n");
            } else if is_about_to_run(event, &["Bash"]) {
                scratch.write("shell.py", "x = BUG\n");
            } else if !heard.for_agent.is_empty() {
                assert!(
                    last_review(&model).contains("+edited")
                        && last_review(&model).contains("Change app.txt.")
                );
                scratch.write("shell.py", "x = 1\n");
            }
        });
        let [first, second] = &heard[..] else {
            panic!("{heard:#?}")
        };
        first.assert_gives_agent("shell.py:1");
        second.assert_ends_with("approved after 2 reviews: 1 found, 1 fixed");
        assert_eq!(calls(&model), "review decide review");
    }
}

#[test]
fn a_recorded_subagents_edit_is_reviewed_once_at_the_end_of_the_users_turn() {
    for host in HOSTS {
        let model = Model::start(critic);
        let scratch = project(&model, &[]);
        let heard = replay(&scratch, host, "subagent", |event, heard| {
            assert!(heard.is_silent() || event["hook_event_name"] == "Stop");
            if is_about_to_run(event, &["Bash"]) {
                scratch.write("child.py", "x = BUG\n");
            }
        });
        assert!(
            matches!(&heard[..], [only] if only.for_agent.contains("child.py:1")),
            "{heard:#?}"
        );
        assert!(last_review(&model).contains("Delegate this."));
    }
}

#[test]
fn a_recorded_turn_that_edits_nothing_calls_no_model() {
    for (host, name) in HOSTS
        .into_iter()
        .flat_map(|host| [(host, "basic"), (host, "subagent")])
    {
        let model = Model::start(critic);
        assert!(
            replay(&project(&model, &[]), host, name, |_, _| ()).is_empty()
                && model.requests().is_empty()
        );
    }
}
