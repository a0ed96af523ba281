//! What the reviewer is shown of a turn beside its change: the reply, the commands and what was said before.

use std::fmt::Write as _;

use aq_core::text::{clip, tail};

use super::claims::{CommandEnd, CommandRun, RunResult};
use super::sessions::SessionRecord;
use crate::review::{Evidence, Options};

/// The most of each of the three. A small model's request has room for less.
const MAX_BYTES: usize = 6_000;
const SHARE_OF_A_REQUEST: usize = 16;

const HOLD_THE_REPLY: &str = "\
The author's reply to the user is quoted for reference, with the commands that it ran. Neither is proof. If you are \
shown the whole change, and the reply reports work that the change does not hold, report that as a P1 finding on the \
nearest changed line. Work that the reply says is undone, or that lies outside these files, is no finding. A program \
checks the claims that tests pass, so use the runs only as evidence about the code.";

/// Adds them to `options`. `reply` is masked.
pub(super) fn add(options: &mut Options, record: &SessionRecord, reply: &str) {
    let max_bytes = MAX_BYTES.min(options.max_prompt_bytes / SHARE_OF_A_REQUEST);
    let parts = [
        (
            "earlier in the conversation",
            start_of(&record.conversation.background(), max_bytes),
        ),
        (
            "the commands that the author ran, in order",
            commands(record.commands.runs(), max_bytes),
        ),
        ("the author's reply", both_ends(reply.trim(), max_bytes)),
    ];
    for (name, text) in parts.into_iter().filter(|(_, text)| !text.is_empty()) {
        options.evidence.push(Evidence {
            name: name.into(),
            text,
            whole: true,
        });
    }
    if !reply.trim().is_empty() {
        options.instructions.push(HOLD_THE_REPLY.into());
    }
}

/// As many as fit: the runs of tests, builds and linters before other commands, and the newest first.
fn commands(runs: &[CommandRun], max_bytes: usize) -> String {
    let mut ranked: Vec<(usize, &CommandRun)> = runs.iter().enumerate().rev().collect();
    ranked.sort_by_key(|(_, run)| run.results.is_empty());
    let mut shown = Vec::new();
    let mut room = max_bytes;
    for (position, run) in ranked {
        let text = describe(run, max_bytes / 3);
        if let Some(left) = room.checked_sub(text.len()) {
            room = left;
            shown.push((position, text));
        }
    }
    shown.sort_unstable();
    shown.into_iter().map(|(_, text)| text).collect()
}

fn describe(run: &CommandRun, max_output_bytes: usize) -> String {
    let mut text = format!("$ {}\n", run.command);
    if !run.output.is_empty() {
        let _ = writeln!(text, "{}", tail(&run.output, max_output_bytes));
    }
    let has_failed = run
        .results
        .values()
        .any(|result| *result == RunResult::Failed);
    let _ = match run.end {
        CommandEnd::Exit(code @ 1..) => writeln!(text, "(exit code {code})"),
        CommandEnd::Unfinished => writeln!(text, "(did not finish)"),
        _ if has_failed => writeln!(text, "(failed, by its summary)"),
        _ => Ok(()),
    };
    text
}

fn start_of(text: &str, max_bytes: usize) -> String {
    let fitting = text[..text.floor_char_boundary(max_bytes)].chars().count();
    clip(text, fitting).into_owned()
}

/// A long reply says what was done at its start, and how it went at its end.
fn both_ends(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!(
        "{}\n{}",
        start_of(text, max_bytes / 2),
        tail(text, max_bytes / 2)
    )
}
