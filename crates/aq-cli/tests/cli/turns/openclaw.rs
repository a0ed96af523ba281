//! Turns in a host that lends the fixer, and whose subagents have sessions of their own.

use serde_json::{Value, json};

use super::samples::recording;
use crate::openclaw::plugin::{BUG, Plugin, model};
use crate::scratch::Scratch;

/// Passes on a recorded hook as the plugin would, if it asks nothing of the host.
fn forward(plugin: &mut Plugin, recorded: &Value) -> Value {
    let (event, context) = (&recorded["event"], &recorded["ctx"]);
    let call = json!({"tool": event["toolName"], "input": event["params"]});
    match recorded["hook"].as_str().unwrap() {
        "before_prompt_build" => {
            plugin.header["session"]["run"] = context["runId"].clone();
            plugin.tell("prompt", json!({"request": event["prompt"]}))
        }
        "before_tool_call" => plugin.tell("before_tool", call),
        "after_tool_call" => plugin.tell("after_tool", call),
        "subagent_spawned" => plugin.tell("spawned", json!({"child": event["childSessionKey"]})),
        "subagent_ended" => plugin.tell("returned", json!({"child": event["targetSessionKey"]})),
        hook => panic!("{hook} needs an answer"),
    }
}

/// Ends the turn with a subagent that runs `fix`.
fn end(plugin: &mut Plugin, mut fix: impl FnMut()) -> String {
    plugin.end(|kind, data| {
        if kind == "fix" {
            fix();
            return json!({"text": "Done."});
        }
        model(data)
    })
}

#[test]
fn recorded_events_give_each_tools_edit_and_a_subagents_that_lands_after_its_parents_turn() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "one\n");
    let (mut plugin, recorded) = (
        Plugin::new(&scratch),
        recording(&scratch, "openclaw", "events"),
    );
    let [start, tools @ .., spawned, _reply, ended, announced] = &recorded[..] else {
        panic!()
    };
    forward(&mut plugin, start);
    for (tool, path) in tools
        .iter()
        .zip(["b.txt", "a.txt", "", "", "c.txt", "d.txt"])
    {
        if !path.is_empty() {
            scratch.write(path, format!("in {path}\n"));
        }
        forward(&mut plugin, tool);
    }
    forward(&mut plugin, spawned);
    assert!(end(&mut plugin, || ()).contains("aq: approved after 1 review"));
    let prompt = plugin.asked("model", "prompt")[0].to_owned();
    assert!(
        ["a", "b", "c", "d"]
            .iter()
            .all(|name| prompt.contains(&format!("+in {name}.txt"))),
        "{prompt}"
    );

    let mut child = Plugin::new(&scratch);
    child.header["session"]["key"] = spawned["event"]["childSessionKey"].clone();
    scratch.write("a.py", format!("{BUG}\n"));
    forward(&mut child, tools.last().unwrap());
    forward(&mut plugin, ended);
    assert!(
        forward(&mut plugin, announced)["told"]
            .as_str()
            .unwrap()
            .contains("approved after 1 review")
    );
    let summary = end(&mut plugin, || {
        drop(scratch.write("a.py", "share = 1 / 2\n"));
    });
    assert!(
        summary.contains("aq: approved after 2 reviews: 1 found, 1 fixed"),
        "{summary}"
    );
    assert!(!plugin.asked("model", "prompt")[1].contains("in a.txt"));
}

#[test]
fn a_subagents_fix_in_a_folder_without_git_can_be_undone_from_a_subfolder() {
    let mut scratch = Scratch::new();
    scratch.write("lib/keep.py", "kept = 1\n");
    let mut plugin = Plugin::new(&scratch);
    plugin.edit("a.py", BUG);
    end(&mut plugin, || {
        scratch.write("a.py", "share = 1 / 2\n");
        std::fs::remove_file(scratch.project.join("lib/keep.py")).unwrap();
    });
    scratch.project.push("lib");
    assert!(
        scratch
            .aq(&["review", "undo"])
            .stdout
            .starts_with("restored a.py\nrestored lib/keep.py\n")
    );
    assert_eq!(
        scratch.text_of("../a.py") + &scratch.text_of("keep.py"),
        format!("{BUG}\nkept = 1\n")
    );
}

#[test]
fn the_outcome_is_told_to_the_next_turn_alone_and_memory_notes_are_no_change() {
    let scratch = Scratch::repo(&[("review-rules.md", "Review everything.\n")]);
    let mut plugin = Plugin::new(&scratch);
    plugin.edit("a.py", "share = 1");
    end(&mut plugin, || ());
    let mut is_told = |run: &str| {
        plugin.header["session"]["run"] = run.into();
        plugin.tell("prompt", json!({"request": "Remember it."}))["told"].is_string()
    };
    assert_eq!(["2", "2", "3"].map(&mut is_told), [true, true, false]);
    plugin.edit("memory/2026-01-02.md", "The user likes tea.");
    assert_eq!(
        plugin.tell("end", json!({"reply": "Noted."}))["summary"],
        Value::Null
    );
}

#[test]
fn a_file_outside_the_workspace_is_reviewed_and_never_given_to_the_fixer() {
    let scratch = Scratch::repo(&[]);
    let mut plugin = Plugin::new(&scratch);
    let call = json!({"tool": "write", "input": {"path": "~/tool.py"}});
    plugin.tell("prompt", json!({"request": "Write a tool."}));
    plugin.tell("before_tool", call.clone());
    scratch.write(
        scratch.home.join("tool.py"),
        "# ... rest of the code unchanged\n",
    );
    plugin.tell("after_tool", call);
    let summary = end(&mut plugin, || panic!("the fixer was started"));
    assert!(
        summary.contains("aq: stopped after 1 review: 1 found, 1 still open"),
        "{summary}"
    );
}

#[test]
fn the_summary_names_what_does_not_block() {
    let scratch = Scratch::repo(&[]);
    let mut plugin = Plugin::new(&scratch);
    plugin.edit("a.py", "share = q  # noqa");
    let summary = end(&mut plugin, || ());
    assert!(
        summary
            .contains("\n  1 finding not blocking: P2 a.py:1 A lint or type check was silenced\n"),
        "{summary}"
    );
}
