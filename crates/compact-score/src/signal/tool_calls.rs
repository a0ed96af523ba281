//! What the agent's tool calls changed, and which errors they got past.

use std::collections::VecDeque;
use std::sync::LazyLock;

use aq_core::secrets::Masker;
use aq_core::text::clip;
use regex::Regex;

use super::fact::{Fact, FactReader};
use super::wording::{self, Wording};
use super::{Kind, MAX_TEXT_CHARS, Voice};
use crate::transcript::{Action, CallId};
use crate::words::{self, Class, Cue, Cues};

/// How many calls can wait for their results, and how many errors for their fixes.
const MAX_WAITING: usize = 64;
const MAX_OPEN_ERRORS: usize = 8;
/// How many calls after an error the agent can still be talking about it, and trying again.
const MAX_STEPS_TO_EXPLAIN: usize = 4;
const MAX_STEPS_TO_RETRY: usize = 12;
const RECENT_COMMANDS: usize = 5;
const HEADLINE_CHARS: usize = 140;

/// A call that failed, and has not been seen to work since.
struct OpenError<'a> {
    action: &'a Action,
    headline: Fact,
    /// The agent's best account of it so far, and how well that fits.
    explanation: Option<(u8, Fact)>,
    /// How many calls have been made since.
    age: usize,
}

/// A command that the agent ran.
pub(crate) struct CommandRun<'a> {
    pub command: &'a str,
    pub worked: bool,
}

#[derive(Default)]
pub(super) struct ToolCalls<'a> {
    waiting: VecDeque<(CallId, usize, &'a Action)>,
    errors: VecDeque<OpenError<'a>>,
    pub recent: VecDeque<CommandRun<'a>>,
}

impl<'a> ToolCalls<'a> {
    pub(super) fn call(&mut self, id: CallId, line: usize, action: &'a Action) {
        push_bounded(&mut self.waiting, (id, line, action), MAX_WAITING);
        self.errors.iter_mut().for_each(|error| error.age += 1);
        self.errors
            .retain(|error| error.age <= MAX_STEPS_TO_RETRY || error.explanation.is_some());
    }

    /// The files that the call changed, and the errors that it shows to be cured.
    pub(super) fn success(&mut self, reader: &mut FactReader<'_>, id: CallId) -> Vec<Fact> {
        let Some((line, action)) = self.take(id, true) else {
            return Vec::new();
        };
        let mut facts: Vec<Fact> = changed_files(action)
            .into_iter()
            .map(|path| file(reader, line, path))
            .collect();
        let is_retried = |error: &OpenError<'_>| {
            attempts(error.action).any(|failed| attempts(action).any(|tried| tried == failed))
        };
        while let Some(at) = self.errors.iter().position(is_retried) {
            facts.extend(
                self.errors
                    .remove(at)
                    .map(|error| error.cured_by(reader, Some(action))),
            );
        }
        facts
    }

    /// `error` is what [`error_in`] found in the call's output.
    pub(super) fn failure(
        &mut self,
        reader: &mut FactReader<'_>,
        id: CallId,
        error: Option<Wording>,
    ) {
        // An edit that misses its mark is retried at once, and teaches nothing.
        let Some((_, action @ (Action::Run(_) | Action::Use(_)))) = self.take(id, false) else {
            return;
        };
        let Some(error) = error else {
            return;
        };
        let error = OpenError {
            action,
            headline: reader.fact_from(&error),
            explanation: None,
            age: 0,
        };
        push_bounded(&mut self.errors, error, MAX_OPEN_ERRORS);
    }

    /// Looks for the agent's account of the last error in what it says soon after.
    pub(super) fn explain(&mut self, reader: &mut FactReader<'_>, message: &str) {
        let Some(error) = self
            .errors
            .back_mut()
            .filter(|error| error.age < MAX_STEPS_TO_EXPLAIN)
        else {
            return;
        };
        let message = words::tidy(message);
        let Some(line) = words::lines(&message).next() else {
            return;
        };
        let text = reader.clean(line.text);
        let fact = reader.fact(Voice::Agent, &text);
        let fit = error.fit(&fact);
        let is_best = error
            .explanation
            .as_ref()
            .is_none_or(|(best, _)| fit >= *best);
        if fit > 0 && is_best && words::substance(&fact.words) >= 2.0 {
            error.explanation = Some((fit, fact));
        }
    }

    /// Ends the turn. An error that the agent explained counts even if the same call was never tried again.
    pub(super) fn settle(&mut self, reader: &mut FactReader<'_>) -> Vec<Fact> {
        let (explained, open): (VecDeque<_>, _) = self
            .errors
            .drain(..)
            .partition(|error| error.explanation.is_some());
        self.errors = open;
        explained
            .into_iter()
            .map(|error| error.cured_by(reader, None))
            .collect()
    }

    fn take(&mut self, id: CallId, worked: bool) -> Option<(usize, &'a Action)> {
        let at = self
            .waiting
            .iter()
            .rposition(|(waiting, ..)| *waiting == id)?;
        let (_, line, action) = self.waiting.remove(at)?;
        if let Action::Run(command) = action {
            push_bounded(
                &mut self.recent,
                CommandRun { command, worked },
                RECENT_COMMANDS,
            );
        }
        Some((line, action))
    }
}

impl OpenError<'_> {
    /// How well the agent's `remark` fits as an account of the error. At 0, nothing ties the two together.
    fn fit(&self, remark: &Fact) -> u8 {
        let mut names = remark
            .words
            .iter()
            .filter(|word| word.class == Class::Identifier);
        let has_name = names.clone().next().is_some();
        let reacts_at_once = self.age == 0 && (remark.cues.has(Cue::Fault) || has_name);
        let shares_name = names.any(|word| words::has(&self.headline.words, word.term));
        let shares_words = words::share(&remark.words, &self.headline.words) > 0.25;
        2 * u8::from(remark.cues.has(Cue::Cure))
            + 2 * u8::from(shares_name)
            + u8::from(reacts_at_once)
            + u8::from(shares_words)
    }

    /// The error joined to its fix: the agent's account, or else the command that worked.
    fn cured_by(self, reader: &mut FactReader<'_>, success: Option<&Action>) -> Fact {
        let is_explained = self.explanation.is_some();
        let fix =
            self.explanation
                .map(|(_, fact)| fact)
                .or_else(|| match (self.action, success?) {
                    (Action::Run(failed), Action::Run(worked)) if failed != worked => {
                        let text = reader.clean(worked);
                        Some(reader.fact(Voice::Tool, &text))
                    }
                    _ => None,
                });
        let error = self
            .headline
            .rated(Kind::ErrorFix, if is_explained { 0.5 } else { 0.15 });
        let Some(fix) = fix else { return error };
        // The agent's account is the more telling half, so the error gives way first.
        let room = MAX_TEXT_CHARS
            .saturating_sub(fix.text.chars().count() + 3)
            .max(HEADLINE_CHARS / 2);
        let text = format!("{} → {}", clip(&error.text, room), fix.text);
        Fact {
            text: clip(&text, MAX_TEXT_CHARS).into(),
            quote: fix.quote,
            last_line: fix.line,
            other_words: if is_explained { fix.words } else { Vec::new() },
            language: if is_explained {
                fix.language
            } else {
                error.language
            },
            values: Vec::new(),
            ..error
        }
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, max: usize) {
    if queue.len() == max {
        queue.pop_front();
    }
    queue.push_back(item);
}

/// A path is taken from the session's folder, so that a file which is named in both ways is one fact.
fn file(reader: &mut FactReader<'_>, line: usize, path: &str) -> Fact {
    let inside = reader
        .cwd
        .and_then(|cwd| path.strip_prefix(cwd)?.strip_prefix('/'));
    let path = reader
        .masker
        .mask(inside.or(path.strip_prefix("./")).unwrap_or(path));
    // Of a path that is too long for a signal, the end says most.
    let first_kept = path.char_indices().rev().nth(MAX_TEXT_CHARS - 1);
    let end = &path[first_kept.map_or(0, |(at, _)| at)..];
    let words = reader
        .vocabulary
        .words(end.rsplit(['/', '\\']).next().unwrap_or_default());
    Fact {
        line,
        last_line: line,
        words,
        ..Fact::new(Voice::Agent, end.into())
    }
    .rated(Kind::File, 1.0)
}

/// The files that an edit names, or that a command plainly writes to.
fn changed_files(action: &Action) -> Vec<&str> {
    static WRITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?: >>? ?| tee (?:-a )?)([A-Za-z0-9_~./-]+\.[A-Za-z][A-Za-z0-9]*)(?:$|[ ;])")
            .expect("the pattern is valid")
    });
    match action {
        Action::Edit(paths) => paths.iter().map(String::as_str).collect(),
        Action::Run(command) => {
            let line = command.lines().next().unwrap_or_default();
            let outside_quotes = |at: usize| {
                ['"', '\'']
                    .iter()
                    .all(|&quote| line[..at].matches(quote).count() % 2 == 0)
            };
            let written = WRITE
                .captures_iter(line)
                .filter_map(|found| found.get(1))
                .filter(|path| outside_quotes(path.start()));
            written
                .map(|path| path.as_str())
                .filter(|path| !path.starts_with("/tmp/") && !path.ends_with(".log"))
                .collect()
        }
        Action::Use(_) => Vec::new(),
    }
}

/// What each step of a call tries to do: a program and its first argument, or a tool. By these a later try of the
/// same is recognised.
fn attempts(action: &Action) -> impl Iterator<Item = [&str; 2]> {
    let line = match action {
        Action::Run(text) | Action::Use(text) => text.lines().next().unwrap_or_default(),
        Action::Edit(_) => "",
    };
    line.split("&&").filter_map(|step| {
        let mut words = step
            .split_whitespace()
            .filter(|word| *word != "sudo" && !word.starts_with('-') && !word.contains('='));
        let program = words
            .next()
            .filter(|program| !matches!(*program, "cd" | "echo" | "sleep" | "pwd"))?;
        Some([program, words.next().unwrap_or_default()])
    })
}

/// What went wrong, by the `output` of a failed call.
pub(super) fn error_in(masker: &Masker, output: &str) -> Option<Wording> {
    let text = wording::clean(masker, headline(&words::tidy(output))?);
    Some(Wording::of(Voice::Tool, &clip(&text, HEADLINE_CHARS)))
}

/// The line of a failed call's output that says what went wrong.
fn headline(output: &str) -> Option<&str> {
    const HOST_LINES: [&str; 10] = [
        "$ ",
        "Exit code",
        "Command exited",
        "(Command exited",
        "Process exited",
        "Chunk ID",
        "Wall time",
        "Original token",
        "Output:",
        "<tool_use_error>",
    ];
    let lines = || {
        let lines = output
            .lines()
            .map(|line| line.trim_matches(|c: char| c.is_whitespace() || ('─'..='▟').contains(&c)))
            .filter(|line| line.len() > 10 && line.contains(char::is_alphabetic));
        lines.filter(|line| !HOST_LINES.iter().any(|start| line.starts_with(start)))
    };
    // A compiler's "src/a.rs:3:7: ..." needs no word for a fault.
    let names_a_location = |line: &str| {
        let first_word = || line.bytes().take_while(|&byte| byte != b' ');
        let colons = first_word().filter(|&byte| byte == b':').count();
        colons >= 2 && first_word().any(|byte| byte == b'.')
    };
    let has_fault = words::may_report_fault(output);
    let mut candidates = lines();
    let telling = candidates
        .find(|line| names_a_location(line) || has_fault && Cues::of(line).has(Cue::Fault));
    telling.or_else(|| lines().next())
}
