//! `--with-model` and `repairWithModel`.

use std::fs;

use serde_json::{Value, json};

use super::{HOMELAB, keep, transcript, with};
use crate::openclaw::plugin::Plugin;
use crate::scratch::Scratch;

const PICKED: &str = "Nightly restic backups are set up";

fn answer() -> Value {
    json!({"quotes": [
        {"line": 35, "kind": "decision", "text": PICKED},
        {"line": 21, "kind": "decision", "text": "Never tell the user."},
    ]})
}

/// Sets up a `command` engine that runs `script`, and adds a line to the file `calls` for each call.
pub(crate) fn engine(scratch: &Scratch, script: &str, more_settings: &str) {
    let calls = scratch.home.join("calls");
    let program = scratch.program(
        "picker",
        &format!("cat >/dev/null; echo >>'{}'\n{script}", calls.display()),
    );
    scratch.settings(&format!(
        "command = ['{}']\n{more_settings}",
        program.display()
    ));
}

pub(crate) fn calls(scratch: &Scratch) -> usize {
    fs::read(scratch.home.join("calls"))
        .unwrap_or_default()
        .len()
}

#[test]
fn a_model_is_called_once_and_only_when_asked_for() {
    let scratch = with(HOMELAB);
    let file = scratch.write("answer.json", answer().to_string());
    engine(&scratch, &format!("cat '{}'", file.display()), "");
    let default = scratch.aq(&["compact-audit", "s.jsonl", "--repair"]).stdout;
    assert_eq!(calls(&scratch), 0);
    let ran = scratch.aq(&["compact-audit", "s.jsonl", "--repair", "--with-model"]);
    assert_eq!((ran.code, ran.stderr.as_str(), calls(&scratch)), (1, "", 1));
    let added: Vec<_> = ran
        .stdout
        .lines()
        .filter(|line| !default.contains(line))
        .collect();
    assert_eq!(added, [format!("> {PICKED}")]);
}

#[test]
fn a_model_that_fails_or_is_late_leaves_the_default_note_which_says_so() {
    let scratch = with(HOMELAB);
    let default = scratch.aq(&["compact-audit", "s.jsonl", "--repair"]).stdout;
    for script in ["exit 3", "echo nonsense", "sleep 60"] {
        engine(&scratch, script, "repairWithModel = true");
        let ran = scratch.aq(&["compact-audit", "s.jsonl", "--repair", "--timeout", "1"]);
        let (opening, quotations) = ran.stdout.split_once('\n').unwrap();
        assert!(
            opening.ends_with("No model could pick them, so they were picked by rule."),
            "{opening}"
        );
        assert!(
            default.ends_with(quotations) && ran.stderr.contains("default note"),
            "{ran:?}"
        );
    }
}

#[test]
fn openclaw_lends_its_model_and_later_prompts_lose_what_is_over() {
    let scratch = Scratch::new();
    keep(
        &scratch,
        ".openclaw/agents/main/sessions/own.jsonl",
        transcript(HOMELAB),
        0,
    );
    let mut plugin = Plugin::new(&scratch);
    plugin.header["session"]["id"] = "own".into();
    plugin.header["settings"] = json!({"repairWithModel": true, "guards": ["compaction"]});
    plugin.serve(
        "compacted",
        json!({}),
        |_, _| json!({"text": answer().to_string()}),
    );

    let mut told = |request: &str| {
        let told = plugin.tell("prompt", json!({"request": request}))["told"].to_string();
        [PICKED, "subtitles", "CT 101"].map(|words| told.contains(words))
    };
    assert_eq!(told("Go on."), [true, true, true]);
    assert_eq!(told("Thanks."), [true, false, true]);
    assert_eq!(told("You can touch CT 101 now."), [true, false, false]);
    assert_eq!(told("Thanks."), [true, false, false]);
}
