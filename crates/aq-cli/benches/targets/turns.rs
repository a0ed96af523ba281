//! What the loop adds to each turn, in time and in stored state.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::measure::{Target, large_repo, source_path};
use crate::scratch::Scratch;

const TURNS: usize = 1_000;

pub(crate) fn run(scale: usize) {
    let files = 20_000 * scale;
    let scratch = large_repo(files);
    for index in 0..10 {
        scratch.write(source_path(index * 1_000), "dirty = True\n");
    }
    let status = || {
        let mut command = scratch.command("git");
        command.args(["status", "--porcelain"]);
        command
    };
    let mut turn = 0;
    let subject = format!("a turn's first snapshot, {files} files");
    Target {
        subject: &subject,
        baseline: "`git status`",
        limit: 1.5,
        exit: 0,
    }
    .measure(
        || {
            assert!(says_nothing(hook(&scratch, "Stop", turn)) || turn == 0);
            turn += 1;
            hook(&scratch, "UserPromptSubmit", turn)
        },
        status,
    );
    let subject = format!("the end of a turn that changed nothing, {files} files");
    Target {
        subject: &subject,
        baseline: "`git status`",
        limit: 2.5,
        exit: 0,
    }
    .measure(
        || {
            turn += 1;
            assert!(says_nothing(hook(&scratch, "UserPromptSubmit", turn)));
            hook(&scratch, "Stop", turn)
        },
        status,
    );
    scratch.write(source_path(1), "edited = True\n");
    assert!(
        !says_nothing(hook(&scratch, "Stop", turn)),
        "the turns were not tracked"
    );
    beside_untracked_files(scale);
    if scale == 1 {
        state_over_turns();
    }
}

/// A workspace such as OpenClaw's, whose files were never committed.
fn beside_untracked_files(scale: usize) {
    let files = 20_000 * scale;
    let scratch = Scratch::repo(&[("app.py", "value = 0\n")]);
    for index in 0..files {
        scratch.write(source_path(index), format!("value = {index}\n"));
    }
    scratch.write("app.py", "value = 1\n");
    let measure = |subject: String, command: &mut dyn FnMut() -> Command| {
        let target = Target {
            subject: &subject,
            baseline: "`git status -uall`",
            limit: 15.0,
            exit: 0,
        };
        target.measure(command, || {
            let mut status = scratch.command("git");
            status.args(["status", "--porcelain", "--untracked-files=all"]);
            status
        });
    };
    measure(
        format!("the very first snapshot of {files} untracked files"),
        &mut || {
            let _ = fs::remove_dir_all(scratch.home.join(".local/state/aq"));
            hook(&scratch, "UserPromptSubmit", 0)
        },
    );
    let mut turn = 0;
    measure(
        format!("the end of a later turn with no edit, {files} untracked files"),
        &mut || {
            turn += 1;
            assert!(says_nothing(hook(&scratch, "UserPromptSubmit", turn)));
            hook(&scratch, "Stop", turn)
        },
    );
}

/// Every turn edits a file and is reviewed. The log and the cache have caps of their own, and are set apart.
fn state_over_turns() {
    let scratch = Scratch::repo(&[("app.py", "value = 0\n")]);
    scratch.reviewer("");
    let state = scratch.home.join(".local/state/aq");
    let mut peaks = [0; 2];
    for turn in 1..=TURNS {
        assert!(says_nothing(hook(&scratch, "UserPromptSubmit", turn)));
        scratch.write("app.py", format!("value = {turn}\n"));
        let verdict = hook(&scratch, "Stop", turn).output().unwrap().stdout;
        assert!(String::from_utf8(verdict).unwrap().contains("approved"));
        let peak = &mut peaks[usize::from(turn > TURNS / 10)];
        *peak = (size(&state.join("places")) + size(&state.join("sessions"))).max(*peak);
    }
    let ([early, late], ratio) = (
        peaks.map(|bytes| bytes / 1000),
        peaks[1] as f64 / peaks[0] as f64,
    );
    let verdict = if ratio <= 1.1 { "" } else { ", missed" };
    println!(
        "| the most state of turns, over {TURNS} ({} kB with the log and the cache) | {late} kB | over the first {} \
         | {early} kB | {ratio:.2} | 1.1{verdict} | |",
        size(&state) / 1000,
        TURNS / 10
    );
}

fn hook(scratch: &Scratch, name: &str, turn: usize) -> Command {
    let event = json!({
        "hook_event_name": name, "session_id": "bench", "prompt_id": turn.to_string(), "cwd": scratch.project,
        "prompt": "Go on.", "last_assistant_message": "Done.",
    });
    let file = scratch.write(scratch.root.join("event.json"), event.to_string());
    let mut command = scratch.aq_command(&["hook", "claude-code"]);
    command.stdin(File::open(file).unwrap());
    command
}

fn says_nothing(mut command: Command) -> bool {
    command
        .stderr(Stdio::null())
        .output()
        .unwrap()
        .stdout
        .is_empty()
}

fn size(path: &Path) -> u64 {
    let entries =
        fs::read_dir(path).map(|entries| entries.map(|entry| size(&entry.unwrap().path())).sum());
    entries.unwrap_or_else(|_| path.metadata().unwrap().len())
}
