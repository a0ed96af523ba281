//! The commands of a turn, with what each showed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::SystemTime;

use aq_core::secrets::Masker;
use aq_core::text::{clip, printable, tail};
use serde::{Deserialize, Serialize};

use super::runners::{self, RunKind};
use super::summaries;

const MAX_COMMANDS: usize = 30;
const MAX_COMMAND_CHARS: usize = 300;

/// How much is kept of the output of tests, a build or a linter, and of any other command's.
const MAX_OUTPUT_BYTES: usize = 1_200;
const MAX_OTHER_OUTPUT_BYTES: usize = 200;

/// After this many more commands, a run that has been repeated keeps only as much output as any other command.
const RECENT_COMMANDS: usize = 4;

/// How much of a command and of the end of its output is read.
const READ_BYTES: usize = 64 << 10;

/// How much is masked before it is cut to size. A secret may begin before the part that is kept.
const MASKED_BYTES: usize = 8 << 10;

/// What a host knows of how a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandEnd {
    /// It exited with this code.
    Exit(i32),
    /// It ended, and the host does not say how.
    Unreported,
    /// It was interrupted or refused, or it is still running.
    Unfinished,
}

/// What a command showed of the tests, the build or a linter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::turns) enum RunResult {
    Passed,
    Failed,
    Unknown,
}

/// One command. Its text is masked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::turns) struct CommandRun {
    pub command: String,
    pub end: CommandEnd,
    /// The end of what it printed.
    pub output: String,
    pub results: BTreeMap<RunKind, RunResult>,
}

/// The commands of a session's current turn, in order. Its size is bounded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandLog {
    runs: Vec<CommandRun>,
    /// When each kind last ran without failing, in any turn.
    last_sound: BTreeMap<RunKind, SystemTime>,
}

impl CommandLog {
    /// Adds a command that ended at `time`, having printed `output`.
    pub fn record(
        &mut self,
        command: &str,
        end: CommandEnd,
        output: &str,
        masker: &Masker,
        time: SystemTime,
    ) {
        self.push(CommandRun::new(command, end, output, masker), time);
    }

    pub(in crate::turns) fn push(&mut self, run: CommandRun, time: SystemTime) {
        for (kind, result) in &run.results {
            match result {
                RunResult::Failed => self.last_sound.remove(kind),
                RunResult::Passed | RunResult::Unknown => self.last_sound.insert(*kind, time),
            };
        }
        self.runs.push(run);
        if self.runs.len() > MAX_COMMANDS {
            let oldest = (0..self.runs.len()).find(|index| !self.is_last_of_a_kind(*index));
            self.runs.remove(oldest.unwrap_or(0));
        }
        // Every hook reads and writes this log, and a reviewer has room for only a few long outputs.
        for index in 0..self.runs.len().saturating_sub(RECENT_COMMANDS) {
            if !self.is_last_of_a_kind(index) {
                let output = &mut self.runs[index].output;
                *output = last_whole_words(output, MAX_OTHER_OUTPUT_BYTES).to_owned();
            }
        }
    }

    /// Whether a claim would be held against the run at `index`, which must then stay as it is.
    fn is_last_of_a_kind(&self, index: usize) -> bool {
        let later = &self.runs[index + 1..];
        let recurs = |kind| later.iter().any(|run| run.results.contains_key(kind));
        !self.runs[index].results.keys().all(recurs)
    }

    /// Masks what has been learned to be secret since the commands ran.
    pub(in crate::turns) fn mask(&mut self, masker: &Masker) {
        for run in &mut self.runs {
            run.command = masker.mask(&run.command).into_owned();
            run.output = masker.mask(&run.output).into_owned();
        }
    }

    /// Forgets the commands, and keeps when each kind last ran.
    pub fn begin_turn(&mut self) {
        self.runs.clear();
    }

    pub(in crate::turns) fn runs(&self) -> &[CommandRun] {
        &self.runs
    }

    pub(super) fn last_run(&self, kind: RunKind) -> Option<(&CommandRun, RunResult)> {
        self.runs
            .iter()
            .rev()
            .find_map(|run| Some((run, *run.results.get(&kind)?)))
    }

    pub(super) fn has_run_since(&self, kind: RunKind, time: SystemTime) -> bool {
        let has_run = |kind| self.last_sound.get(&kind).is_some_and(|last| *last >= time);
        // Tests cannot run on code that does not build, and a compiler checks types.
        has_run(kind)
            || matches!(kind, RunKind::Build | RunKind::Types)
                && RunKind::ALL.into_iter().any(has_run)
    }
}

impl CommandRun {
    pub(in crate::turns) fn new(
        command: &str,
        end: CommandEnd,
        output: &str,
        masker: &Masker,
    ) -> Self {
        let command = &command[..command.floor_char_boundary(READ_BYTES)];
        let output = without_colours(tail(output, READ_BYTES));
        let results = results(command, end, &output);
        let command_start = &command[..command.floor_char_boundary(MASKED_BYTES)];
        let output_end = tail(output.trim_end(), MASKED_BYTES);
        let [command, output] = masker.clone().learn_and_mask([command_start, output_end]);
        let kept_bytes = if results.is_empty() {
            MAX_OTHER_OUTPUT_BYTES
        } else {
            MAX_OUTPUT_BYTES
        };
        Self {
            command: clip(&printable(&command), MAX_COMMAND_CHARS).into_owned(),
            end,
            output: last_whole_words(&printable(&output), kept_bytes).to_owned(),
            results,
        }
    }
}

/// The end of `text`, without a word that the cut would halve. Half of a secret that is learned later, from a `.env`
/// that the agent writes next, would not be recognised.
fn last_whole_words(text: &str, max_bytes: usize) -> &str {
    let end = tail(text, max_bytes);
    if end.len() == text.len() {
        return text;
    }
    end.split_once(char::is_whitespace).unwrap_or_default().1
}

/// What a command line showed, for each kind of run that it holds.
fn results(command: &str, end: CommandEnd, output: &str) -> BTreeMap<RunKind, RunResult> {
    if end == CommandEnd::Unfinished {
        return BTreeMap::new();
    }
    let parts = runners::simple_commands(command);
    let mut kinds: Vec<(RunKind, Option<RunResult>)> = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        if let Some(kind) = part.kind() {
            let never_started = part.was_not_found(output).then_some(RunResult::Failed);
            kinds.push((kind, by_exit_code(&parts, index, end).or(never_started)));
        }
    }
    // A script of the project's own is known by the summary that it prints.
    let has_tests = kinds.iter().any(|(kind, _)| *kind == RunKind::Tests);
    let script = parts.iter().rposition(|part| !part.only_reads());
    if let Some(script) = script.filter(|_| !has_tests && summaries::is_of_tests(output)) {
        kinds.push((RunKind::Tests, by_exit_code(&parts, script, end)));
    }

    let mut results = BTreeMap::new();
    for (index, (kind, by_exit)) in kinds.iter().enumerate() {
        let summaries = summaries::read(output, *kind, index + 1 == kinds.len());
        let is_repeated = kinds.iter().filter(|(other, _)| other == kind).count() > 1;
        let last = summaries.last().copied();
        // One run may print a summary for each package. Of two runs in one line, the second counts.
        let any_failed = summaries.contains(&RunResult::Failed) && !is_repeated;
        let result = match (*by_exit, last) {
            (Some(RunResult::Passed), None | Some(RunResult::Passed)) => RunResult::Passed,
            _ if any_failed => RunResult::Failed,
            // The tests passed, and something after them did not, such as a coverage threshold.
            (Some(RunResult::Failed), Some(RunResult::Passed)) => RunResult::Unknown,
            (_, Some(result)) | (Some(result), None) => result,
            (None, None) => RunResult::Unknown,
        };
        results.insert(*kind, result);
    }
    // After a mixed task that passed, no claim can be called false or unverified.
    let has_passed = |index| by_exit_code(&parts, index, end) != Some(RunResult::Failed);
    if (0..parts.len()).any(|index| parts[index].is_mixed() && has_passed(index)) {
        for kind in RunKind::ALL {
            if !summaries::read(output, kind, true).contains(&RunResult::Failed) {
                results.entry(kind).or_insert(RunResult::Unknown);
            }
        }
    }
    results
}

/// What the line's exit code says of its command at `index`. A pipe or `|| true` after it hides that.
fn by_exit_code(
    parts: &[runners::SimpleCommand],
    index: usize,
    end: CommandEnd,
) -> Option<RunResult> {
    let CommandEnd::Exit(code) = end else {
        return None;
    };
    let has_pipefail = parts
        .iter()
        .any(|part| part.words.iter().any(|word| word == "pipefail"));
    let later = &parts[index + 1..];
    let keeps_the_code = |part: &runners::SimpleCommand| match part.joint {
        "|" => has_pipefail && part.is_one_of(&["tail", "tee", "cat"]),
        "&&" => code == 0 || part.is_one_of(&["echo"]),
        _ => false,
    };
    // In `lint && test`, a failure may be the linter's, and then the tests did not run.
    let may_not_have_run = code != 0
        && parts[index].joint == "&&"
        && parts[..index]
            .iter()
            .any(|part| part.kind().is_some() || part.is_one_of(&["grep", "test", "["]));
    let result = if code == 0 {
        RunResult::Passed
    } else {
        RunResult::Failed
    };
    (later.iter().all(keeps_the_code) && !may_not_have_run).then_some(result)
}

/// `output` without a terminal's colour codes, which runners put in the middle of their summaries.
fn without_colours(output: &str) -> Cow<'_, str> {
    if !output.contains('\x1b') && !output.contains('\r') {
        return output.into();
    }
    let mut pieces = output.split("\x1b[");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let mut rest = piece
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
            .chars();
        rest.next();
        plain.push_str(rest.as_str());
    }
    plain.replace("\r\n", "\n").into()
}
