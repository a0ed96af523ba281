//! What the agent's tool calls changed, and which errors they got past.

use std::collections::VecDeque;
use std::sync::LazyLock;

use aq_core::text::clip;
use regex::Regex;

use super::fact::{Fact, Reading};
use super::{Kind, MAX_TEXT_CHARS, Voice};
use crate::transcript::{Action, CallId};
use crate::words::{self, Cue, Cues};

/// How many calls can wait for their results, and how many errors for their fixes.
const MAX_WAITING: usize = 64;
const MAX_OPEN_ERRORS: usize = 8;
const RECENT_COMMANDS: usize = 5;
const HEADLINE_CHARS: usize = 140;

/// A call that failed, and has not been seen to work since.
struct OpenError<'a> {
    /// The program and its first argument, or the tool.
    attempt: String,
    action: &'a Action,
    headline: Fact,
    /// What the agent said next, if it was about the error.
    explanation: Option<Fact>,
    is_answered: bool,
}

/// A command that the agent ran.
pub(crate) struct Ran<'a> {
    pub command: &'a str,
    pub worked: bool,
}

#[derive(Default)]
pub(super) struct Work<'a> {
    waiting: VecDeque<(CallId, usize, &'a Action)>,
    errors: VecDeque<OpenError<'a>>,
    pub recent: VecDeque<Ran<'a>>,
}

impl<'a> Work<'a> {
    pub(super) fn call(&mut self, id: CallId, line: usize, action: &'a Action) {
        push_bounded(&mut self.waiting, (id, line, action), MAX_WAITING);
    }

    /// The files that the call changed, and the errors that it shows to be cured.
    pub(super) fn success(&mut self, reading: &mut Reading<'_>, id: CallId) -> Vec<Fact> {
        let Some((line, action)) = self.take(id, true) else { return Vec::new() };
        let mut facts: Vec<Fact> =
            changed_files(action).into_iter().map(|path| file(reading, line, path)).collect();
        if !self.errors.is_empty() {
            let attempt = attempt(action);
            while let Some(at) = self.errors.iter().position(|error| error.attempt == attempt) {
                facts.extend(self.errors.remove(at).map(|error| error.cured_by(reading, Some(action))));
            }
        }
        facts
    }

    pub(super) fn failure(&mut self, reading: &mut Reading<'_>, id: CallId, output: &str) {
        // An edit that misses its mark is retried at once, and teaches nothing.
        let Some((_, action @ (Action::Run(_) | Action::Use(_)))) = self.take(id, false) else { return };
        let output = without_styles(output);
        let Some(headline) = headline(&output) else { return };
        let text = reading.clean(headline);
        let headline = reading.fact(Voice::Tool, &clip(&text, HEADLINE_CHARS));
        let error =
            OpenError { attempt: attempt(action), action, headline, explanation: None, is_answered: false };
        push_bounded(&mut self.errors, error, MAX_OPEN_ERRORS);
    }

    /// Takes what the agent says after a failure as its account of it.
    pub(super) fn explain(&mut self, reading: &mut Reading<'_>, message: &str) {
        let Some(error) = self.errors.back_mut().filter(|error| error.explanation.is_none()) else { return };
        let is_first = !std::mem::replace(&mut error.is_answered, true);
        let Some(line) = words::lines(message).next() else { return };
        if is_first || Cues::of(line.text).has(Cue::Cure) {
            let text = reading.clean(line.text);
            let fact = reading.fact(Voice::Agent, &text);
            let is_specific = fact.words.iter().any(|word| word.class.is_literal());
            let is_about_it = fact.cues.any([Cue::Cure, Cue::Fault])
                || words::share(&fact.words, &error.headline.words) > 0.2;
            if words::substance(&fact.words) >= 2.0 && (is_specific || is_about_it) {
                error.explanation = Some(fact);
            }
        }
    }

    /// Ends the turn. An error that the agent explained counts even if the same call was never tried again.
    pub(super) fn settle(&mut self, reading: &mut Reading<'_>) -> Vec<Fact> {
        let explained = self.errors.drain(..).filter(|error| error.explanation.is_some());
        explained.map(|error| error.cured_by(reading, None)).collect()
    }

    fn take(&mut self, id: CallId, worked: bool) -> Option<(usize, &'a Action)> {
        let at = self.waiting.iter().rposition(|(waiting, ..)| *waiting == id)?;
        let (_, line, action) = self.waiting.remove(at)?;
        if let Action::Run(command) = action {
            push_bounded(&mut self.recent, Ran { command, worked }, RECENT_COMMANDS);
        }
        Some((line, action))
    }
}

impl OpenError<'_> {
    /// The error joined to its fix: the agent's account, or else the command that worked.
    fn cured_by(self, reading: &mut Reading<'_>, success: Option<&Action>) -> Fact {
        let is_explained = self.explanation.is_some();
        let fix = self.explanation.or_else(|| match (self.action, success?) {
            (Action::Run(failed), Action::Run(worked)) if failed != worked => {
                let text = reading.clean(worked);
                Some(reading.fact(Voice::Tool, &text))
            }
            _ => None,
        });
        let error = self.headline.rated(Kind::ErrorFix, if is_explained { 0.5 } else { 0.15 });
        let Some(fix) = fix else { return error };
        // The agent's account is the more telling half, so the error gives way first.
        let room = MAX_TEXT_CHARS.saturating_sub(fix.text.chars().count() + 3).max(HEADLINE_CHARS / 2);
        let text = format!("{} → {}", clip(&error.text, room), fix.text);
        Fact {
            text: clip(&text, MAX_TEXT_CHARS).into(),
            quote: fix.quote,
            last_line: fix.line,
            other_words: if is_explained { fix.words } else { Vec::new() },
            language: if is_explained { fix.language } else { error.language },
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

fn file(reading: &mut Reading<'_>, line: usize, path: &str) -> Fact {
    let path = reading.masker.mask(path);
    let end = &path[path.char_indices().rev().nth(MAX_TEXT_CHARS - 1).map_or(0, |(at, _)| at)..];
    let words = reading.vocabulary.words(end.rsplit(['/', '\\']).next().unwrap_or_default());
    Fact { line, last_line: line, words, ..Fact::new(Voice::Agent, end) }.rated(Kind::File, 1.0)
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
            let outside_quotes =
                |at: usize| ['"', '\''].iter().all(|&quote| line[..at].matches(quote).count() % 2 == 0);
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

/// What a call tries to do, so that a later try of the same can be recognised.
fn attempt(action: &Action) -> String {
    match action {
        Action::Run(command) => {
            let step =
                command.split("&&").map(str::trim).find(|step| !step.starts_with("cd ")).unwrap_or_default();
            let words = step
                .split_whitespace()
                .filter(|word| *word != "sudo" && !word.starts_with('-') && !word.contains('='));
            words.take(2).collect::<Vec<_>>().join(" ")
        }
        Action::Use(tool) => tool.clone(),
        Action::Edit(_) => String::new(),
    }
}

/// The line of a failed call's output that says what went wrong.
fn headline(output: &str) -> Option<&str> {
    const HOST_LINES: [&str; 9] = [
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
            .map(str::trim)
            .filter(|line| line.len() > 10 && line.contains(char::is_alphabetic));
        lines.filter(|line| !HOST_LINES.iter().any(|start| line.starts_with(start)))
    };
    let names_a_place = |line: &str| {
        line.split(' ').next().is_some_and(|word| word.matches(':').count() >= 2 && word.contains('.'))
    };
    lines().find(|line| names_a_place(line) || Cues::of(line).has(Cue::Fault)).or_else(|| lines().next())
}

fn without_styles(output: &str) -> std::borrow::Cow<'_, str> {
    static STYLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[A-Za-z]").expect("the pattern is valid"));
    STYLE.replace_all(output, "")
}
