//! The lines with which runners sum up. They tell the result where an exit code is hidden or not reported.

use std::collections::BTreeMap;
use std::ops::Range;

use memchr::{memmem, memrchr_iter};

use super::commands::RunResult::{self, Failed, Passed};
use super::runners::RunKind::{self, Build, Lint, Tests, Types};

/// How many of the last lines are read, and how much of each.
const MAX_LINES: usize = 1_000;
const MAX_LINE_BYTES: usize = 300;

/// One form of a line. In its pattern, `…` is any text and `§` is a number other than 0.
pub(super) struct Summary {
    /// The runs of which it speaks. With none, it is a task runner's word on whatever it ran last.
    pub kinds: &'static [RunKind],
    pub result: RunResult,
    pub pattern: &'static str,
}

const fn row(kinds: &'static [RunKind], result: RunResult, pattern: &'static str) -> Summary {
    Summary {
        kinds,
        result,
        pattern,
    }
}

const TESTS: &[RunKind] = &[Tests];
const CODE: &[RunKind] = &[Build, Lint, Types];

/// The first row that fits a line counts, so failures stand before the passes that they resemble.
#[rustfmt::skip]
pub(super) const SUMMARIES: &[Summary] = &[
    // Cargo
    row(TESTS, Failed, "test result: FAILED…"),
    row(TESTS, Passed, "test result: ok…"),
    row(TESTS, Failed, "error: test…failed…"),
    row(&[], Failed, "error: could not compile…"),
    row(CODE, Passed, "Finished …target(s) in…"),
    // unittest and Django
    row(TESTS, Failed, "FAILED (…=§…"),
    row(&[Tests], Passed, "OK"),
    row(TESTS, Passed, "OK (…"),
    // pytest, Jest, Vitest, nextest, Playwright and Deno
    row(TESTS, Failed, "…§ failed…passed…"),
    row(TESTS, Failed, "…passed…§ failed…"),
    row(TESTS, Failed, "…§ failed… in …s…"),
    row(TESTS, Failed, "Test…§ failed…"),
    row(TESTS, Failed, "§ failed"),
    row(TESTS, Failed, "…§ error in …s…"),
    row(TESTS, Failed, "…§ errors in ….…s…"),
    row(TESTS, Passed, "…§ passed… in …s…"),
    row(TESTS, Passed, "Test…§ passed…"),
    row(TESTS, Passed, "…tests run: § passed…"),
    row(TESTS, Passed, "§ passed (…"),
    // Mocha, Node and Bun
    row(TESTS, Failed, "§ failing"),
    row(TESTS, Passed, "§ passing…"),
    row(TESTS, Failed, "# fail §"),
    row(TESTS, Failed, "ℹ fail §"),
    row(TESTS, Passed, "… fail 0"),
    row(TESTS, Failed, "§ fail"),
    row(TESTS, Passed, "0 fail"),
    // Go
    row(TESTS, Failed, "--- FAIL: …"),
    row(TESTS, Failed, "FAIL"),
    row(TESTS, Failed, "FAIL\t…"),
    row(TESTS, Passed, "ok  \t…"),
    row(CODE, Failed, "….go:§:§: …"),
    // RSpec, Minitest, ExUnit and XCTest
    row(TESTS, Failed, "§ …, § failure…"),
    row(TESTS, Failed, "§ runs, …, § error…"),
    row(TESTS, Passed, "§ …, 0 failures…"),
    row(TESTS, Failed, "Executed § test…with § failure…"),
    // Maven, Gradle, PHPUnit, .NET, CTest and Dart
    row(TESTS, Failed, "…Tests run: …Failures: §…"),
    row(TESTS, Failed, "…Tests run: …Errors: §…"),
    row(TESTS, Passed, "…Tests run: §…"),
    row(TESTS, Failed, "§ test… completed, § failed…"),
    row(TESTS, Failed, "FAILURES!"),
    row(TESTS, Failed, "ERRORS!"),
    row(TESTS, Failed, "Failed!…Failed:…"),
    row(TESTS, Passed, "Passed!…Failed:…"),
    row(TESTS, Failed, "…% tests passed, § tests failed…"),
    row(TESTS, Passed, "100% tests passed…"),
    row(TESTS, Failed, "…: Some tests failed."),
    row(TESTS, Passed, "…: All tests passed!"),
    row(&[], Failed, "…BUILD FAIL…"),
    row(&[], Passed, "…BUILD SUCCESS…"),
    row(&[], Failed, "Build FAILED."),
    // Linters and type checkers
    row(CODE, Passed, "Found § error…, 0 remaining)."),
    row(CODE, Failed, "Found § error…"),
    row(CODE, Passed, "All checks passed!"),
    row(CODE, Passed, "Success: no issues found…"),
    row(CODE, Failed, "✖ § problem… (§ error…"),
    row(CODE, Failed, "§ error…, … warning…"),
    row(CODE, Failed, "…inspected, § offense… detected"),
    row(CODE, Failed, "….py:§:§: E…"),
    row(CODE, Failed, "….py:§:§: F…"),
    row(CODE, Failed, "…error TS§:…"),
    // Compilers and bundlers
    row(&[Build], Failed, "…:§: error: …"),
    row(&[Build], Failed, "Failed to compile…"),
    row(&[Build], Failed, "error during build:…"),
    row(&[Build], Failed, "ninja: build stopped…"),
    // Task runners
    row(&[], Failed, "make…: *** …Error §"),
    row(&[], Failed, "npm ERR! …"),
    row(&[], Failed, "npm error …"),
    row(&[], Failed, "ELIFECYCLE …"),
    row(&[], Failed, "error Command failed with exit code §…"),
    row(&[], Failed, "error: Recipe …failed…"),
];

/// What the lines of `output` say of a run of `kind`, in order. `is_last` if no other run followed it.
pub(super) fn read(output: &str, kind: RunKind, is_last: bool) -> Vec<RunResult> {
    let applies = |row: &&Summary| row.kinds.contains(&kind) || row.kinds.is_empty() && is_last;
    results(output, SUMMARIES.iter().filter(applies))
}

/// Whether `output` is a test runner's. A summary of one word is too little to go by.
pub(super) fn is_of_tests(output: &str) -> bool {
    const UNITTEST_COUNT: Summary = row(TESTS, Passed, "Ran § test… in …s");
    let is_telling = |row: &&Summary| row.kinds == TESTS && row.pattern.len() > "§ failed".len();
    let rows = SUMMARIES.iter().filter(is_telling).chain([&UNITTEST_COUNT]);
    !results(output, rows).is_empty()
}

/// For each of the last lines of `output`, the result of the first of `rows` that it fits.
///
/// Trying every row on every line would take longer than the rest of a hook. So each row is tried only on the lines
/// that hold its longest run of words, which one search of the output finds.
fn results<'a>(output: &str, rows: impl Iterator<Item = &'a Summary>) -> Vec<RunResult> {
    let output = last_lines(output);
    let mut by_line_start = BTreeMap::new();
    for row in rows {
        let words = row
            .pattern
            .split(['…', '§'])
            .max_by_key(|words| words.len());
        for line in lines_with(words.unwrap_or_default(), output) {
            let text = output[line.clone()].trim();
            if text.len() <= MAX_LINE_BYTES && fits(row.pattern, text) {
                by_line_start.entry(line.start).or_insert(row.result);
            }
        }
    }
    by_line_start.into_values().collect()
}

fn last_lines(output: &str) -> &str {
    let output = output.trim_end();
    let before_them = memrchr_iter(b'\n', output.as_bytes()).nth(MAX_LINES - 1);
    &output[before_them.map_or(0, |line_end| line_end + 1)..]
}

/// Where the lines of `text` are that hold `words`.
fn lines_with(words: &str, text: &str) -> Vec<Range<usize>> {
    let mut lines: Vec<Range<usize>> = Vec::new();
    for found in memmem::find_iter(text.as_bytes(), words) {
        if lines.last().is_none_or(|line| line.end < found) {
            let start = text[..found].rfind('\n').map_or(0, |line_end| line_end + 1);
            let length = text[start..].find('\n').unwrap_or(text.len() - start);
            lines.push(start..start + length);
        }
    }
    lines
}

/// Whether all of `line` has the form of `pattern`. A table of expressions would take longer to compile than a
/// hook may take in all.
fn fits(pattern: &str, line: &str) -> bool {
    let mut pieces = pattern.split('…').peekable();
    let Some(mut end) = pieces.next().and_then(|first| piece_at(first, line, 0)) else {
        return false;
    };
    while let Some(piece) = pieces.next() {
        let is_last = pieces.peek().is_none();
        if piece.is_empty() {
            return true;
        }
        // Most lines lack the piece's words, which is quick to see.
        if !piece.split('§').all(|words| line[end..].contains(words)) {
            return false;
        }
        let starts = line[end..].char_indices().map(|(index, _)| end + index);
        let mut ends = starts.filter_map(|start| piece_at(piece, line, start));
        match ends.find(|end| !is_last || *end == line.len()) {
            Some(found) => end = found,
            None => return false,
        }
    }
    end == line.len()
}

/// Where `piece`, which has no `…`, ends if it stands at `start`.
fn piece_at(piece: &str, line: &str, start: usize) -> Option<usize> {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut rest = &line[start..];
    for (index, words) in piece.split('§').enumerate() {
        if index > 0 {
            let is_inside_a_number = line[..line.len() - rest.len()].ends_with(is_digit);
            if is_inside_a_number || !rest.starts_with(|c| is_digit(c) && c != '0') {
                return None;
            }
            rest = rest.trim_start_matches(is_digit);
        }
        rest = rest.strip_prefix(words)?;
    }
    Some(line.len() - rest.len())
}
