//! Shows a changed file to a model: numbered, masked, and with the function around each hunk.

use std::collections::BTreeSet;

use aq_core::secrets::Masker;
use aq_core::text;

use crate::change::{ChangeKind, FileChange, Line, LineKind, encoded};
use crate::paths;
use crate::review::plan::Section;

/// Lines shown on both sides of a change, whatever encloses it.
const CONTEXT: usize = 5;

/// How far the enclosing function is followed on each side. Beyond it, only its first line is shown.
const FUNCTION_REACH: usize = 80;

/// The same for a class, a table or a suite of tests, in which distant lines seldom bear on each other.
const BLOCK_REACH: usize = 25;

/// How far up its first line is sought.
const SEARCH: usize = 1000;

/// The most characters shown of a line that is not under review.
pub(crate) const MAX_UNCHANGED_CHARS: usize = 400;

/// From this many lines on, wrapped base64 is shown as one mark.
const MIN_WRAPPED_LINES: usize = 16;

/// Lines that open a block without being a definition.
const CONTROL_WORDS: [&str; 20] = [
    "begin", "case", "catch", "default", "describe", "do", "elif", "else", "except", "finally",
    "for", "foreach", "if", "loop", "match", "switch", "try", "unless", "while", "with",
];

const DEFINING_WORDS: [&str; 7] = ["def", "defp", "fn", "fun", "func", "function", "sub"];

/// The changed lines of `file` with their surroundings, and the `further` lines at these indices of its new version.
pub(crate) fn section(file: &FileChange, further: &BTreeSet<usize>, masker: &Masker) -> Section {
    let mut body = String::new();
    let mut next = 1;
    let is_further = |line: &Line| {
        line.kind == LineKind::Context
            && further.contains(&(line.number as usize).saturating_sub(1))
    };
    let lines = file.lines.iter().zip(shown(&file.lines));
    let lines: Vec<&Line> = lines
        .filter_map(|(line, is_shown)| (is_shown || is_further(line)).then_some(line))
        .collect();
    let is_same_data = |a: &&Line, b: &&Line| {
        a.kind == b.kind
            && b.number.checked_sub(a.number) == Some(1)
            && encoded::is_wrapped(&a.text)
            && encoded::is_wrapped(&b.text)
    };
    for run in lines.chunk_by(is_same_data) {
        let (first, last) = (run[0], run[run.len() - 1]);
        if first.kind != LineKind::Removed {
            body.push_str(if first.number > next { "  ...\n" } else { "" });
            next = last.number.saturating_add(1);
        }
        if run.len() >= MIN_WRAPPED_LINES {
            let data: String = run.iter().map(|line| line.text.trim()).collect();
            let text = format!("{} up to line {}", encoded::mark(&data), last.number);
            body.push_str(&row(
                &Line {
                    text,
                    ..first.clone()
                },
                masker,
            ));
        } else {
            body.extend(run.iter().map(|line| row(line, masker)));
        }
    }
    let last = file
        .lines
        .iter()
        .rfind(|line| line.kind != LineKind::Removed);
    if !body.is_empty() && last.is_some_and(|line| line.number >= next) {
        body.push_str("  ...\n");
    }
    Section {
        name: file.path.clone(),
        subject: paths::subject(&file.path).to_owned(),
        header: header(file, masker),
        body,
    }
}

pub(crate) fn header(file: &FileChange, masker: &Masker) -> String {
    let kind = match &file.kind {
        ChangeKind::Added => "added".into(),
        ChangeKind::Modified => "modified".into(),
        ChangeKind::Deleted => "deleted".into(),
        ChangeKind::Renamed(from) => format!("renamed from {from}"),
    };
    let staged = file
        .staged
        .then(|| "the staged version, which is not the work tree's".to_owned());
    let notes: Vec<String> = [kind]
        .into_iter()
        .chain(staged)
        .chain(file.notes.iter().cloned())
        .collect();
    text::one_line(&masker.mask(&format!("=== {} ({})", file.path, notes.join("; ")))).into_owned()
}

pub(crate) fn row(line: &Line, masker: &Masker) -> String {
    let mark = match line.kind {
        LineKind::Context => ' ',
        LineKind::Added => '+',
        LineKind::Removed => '-',
    };
    format!(
        "{:>4} {mark}{}\n",
        line.number,
        as_shown(&line.text, masker)
    )
}

/// The row of the line at `index` of a file that is not under review.
pub(crate) fn unchanged_row(index: usize, line: &str, masker: &Masker) -> String {
    let shown = as_shown(line, masker);
    format!(
        "{:>4}  {}\n",
        index + 1,
        text::clip(&shown, MAX_UNCHANGED_CHARS)
    )
}

/// A line's text as a model sees it.
pub(crate) fn as_shown(line: &str, masker: &Masker) -> String {
    text::printable(&masker.mask(&encoded::elide(line))).into_owned()
}

/// Which lines to show. Indentation stands in for a parser, since it serves every language.
pub(crate) fn shown(lines: &[Line]) -> Vec<bool> {
    let mut shown = vec![false; lines.len()];
    let is_changed = |index: usize| lines[index].kind != LineKind::Context;
    let mut index = 0;
    while let Some(first) = (index..lines.len()).find(|at| is_changed(*at)) {
        let end = (first..lines.len())
            .find(|at| !is_changed(*at))
            .unwrap_or(lines.len());
        shown[first.saturating_sub(CONTEXT)..lines.len().min(end + CONTEXT)].fill(true);
        if let Some((start, reach)) = enclosing(lines, first, end) {
            let depth = indent(&lines[start]);
            let limit = lines.len().min(end + reach);
            let closes = |at: &usize| indent(&lines[*at]).is_some() && indent(&lines[*at]) <= depth;
            let from = start.max(first.saturating_sub(reach));
            let to = (end..limit).find(closes).map_or(limit, |at| at + 1);
            shown[start] = true;
            shown[from..to].fill(true);
        }
        index = end;
    }
    shown
}

/// The first line of the function that holds `first..end`, or failing that of the outermost block, and how far from
/// the change that is followed.
fn enclosing(lines: &[Line], first: usize, end: usize) -> Option<(usize, usize)> {
    let mut depth = lines[first..end].iter().filter_map(indent).min()?;
    let mut outermost = None;
    for index in (first.saturating_sub(SEARCH)..first).rev() {
        let text = lines[index].text.trim();
        // A signature may span lines, and end in a line of its own such as `) -> u8 {`.
        let may_open = !text.starts_with([')', '{', '#', '/']) && text != "where";
        let Some(here) = indent(&lines[index]).filter(|here| may_open && *here < depth) else {
            continue;
        };
        if opens_a_function(text, here) {
            return Some((index, FUNCTION_REACH));
        }
        depth = here;
        outermost = Some((index, BLOCK_REACH));
        if depth == 0 {
            break;
        }
    }
    outermost
}

/// Whether `text`, which opens a block and is indented by `depth`, seems to be a function's first line.
fn opens_a_function(text: &str, depth: usize) -> bool {
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let is_control = words
        .first()
        .is_some_and(|word| CONTROL_WORDS.contains(word));
    let has_keyword = words.iter().any(|word| DEFINING_WORDS.contains(word));
    let before_bracket = text.split_once('(').map(|(before, _)| before);
    let is_method =
        text.ends_with('{') && before_bracket.is_some_and(|name| !name.contains(['=', '.']));
    // At the margin, brackets are enough: C's brace is often on the next line, and an arrow function has no keyword.
    let is_top_level = depth == 0
        && before_bracket.is_some()
        && !text.contains(['"', '\'', '`'])
        && !text.starts_with("class ");
    !is_control && (has_keyword || is_method || is_top_level)
}

/// The width of a line's indentation, unless it is blank.
fn indent(line: &Line) -> Option<usize> {
    line.text.find(|c: char| !c.is_whitespace())
}
