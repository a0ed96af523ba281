//! Reads the hunks of one file.

use std::ops::Range;

use super::{COLOURED, Cursor, malformed};
use crate::change::{FileChange, Line, LineKind, Skip, content};
use crate::error::Error;

/// A file that is named and then shows no line would pass unread.
pub(super) fn expect_hunk(line: usize, cursor: &mut Cursor) -> Result<(), Error> {
    match cursor.peek() {
        Some((_, next)) if next.starts_with("@@ ") => Ok(()),
        _ => Err(malformed(
            line,
            "this file has no hunk; the patch may be cut off",
        )),
    }
}

/// `file` with the lines of the hunks that come next.
pub(super) fn with_hunks(mut file: FileChange, cursor: &mut Cursor) -> Result<FileChange, Error> {
    while let Some((number, header)) = cursor.next_if(|(_, line)| line.starts_with("@@ ")) {
        hunk(header, number, cursor, &mut file.lines)?;
    }
    // A mail's signature, a series' next mail and the next file may follow; more changed lines may not.
    let is_stray = |line: &str| {
        line.starts_with(['+', '-', ' ']) && line.trim_end() != "--" && !line.starts_with("--- ")
    };
    while cursor.next_if(|(_, line)| line.trim().is_empty()).is_some() {}
    if let Some((line, _)) = cursor.next_if(|(_, line)| is_stray(line)) {
        return Err(malformed(
            line,
            "the hunk above has more lines than its header counts",
        ));
    }
    if was_marked_generated(&file) {
        file.skip.get_or_insert(Skip::Generated);
    }
    Ok(file.classified())
}

/// Added lines do not count, so that a change cannot excuse itself by adding the mark.
fn was_marked_generated(file: &FileChange) -> bool {
    let top: Vec<&str> = file
        .lines
        .iter()
        .filter(|line| line.kind != LineKind::Added && line.number <= 5)
        .map(|line| line.text.as_str())
        .collect();
    content::is_marked_generated(&top.join("\n"))
}

/// Reads the hunk below `header`, which is line `at` of the patch, into `lines`.
fn hunk(
    header: &str,
    mut at: usize,
    cursor: &mut Cursor,
    lines: &mut Vec<Line>,
) -> Result<(), Error> {
    let cut_off = |line| {
        malformed(
            line,
            "the hunk ends before its header's counts; the patch may be cut off",
        )
    };
    let Some((mut old, mut new)) = line_ranges(header) else {
        return Err(malformed(at, "the hunk's header is malformed"));
    };
    while !old.is_empty() || !new.is_empty() {
        let (number, line) = cursor.next().ok_or(cut_off(at))?;
        at = number;
        let mut chars = line.chars();
        let (kind, number) = match chars.next() {
            // Editors and mailers strip the space of an empty context line.
            Some(' ') | None => (LineKind::Context, old.next().and(new.next())),
            Some('+') => (LineKind::Added, new.next()),
            Some('-') => (LineKind::Removed, old.next()),
            Some('\\') => continue,
            Some('\x1b') => return Err(malformed(at, COLOURED)),
            Some(_) => return Err(cut_off(at)),
        };
        lines.push(Line {
            kind,
            number: number.ok_or(cut_off(at))?,
            text: chars.as_str().trim_end_matches('\r').to_owned(),
        });
    }
    // "\ No newline at end of file"
    cursor.next_if(|(_, line)| line.starts_with('\\'));
    Ok(())
}

/// The old and the new line numbers in `@@ -start,count +start,count @@`. A missing count is 1.
fn line_ranges(header: &str) -> Option<(Range<u32>, Range<u32>)> {
    let range = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let start: u32 = start.parse().ok()?;
        let end = start.checked_add(count.parse().ok()?)?;
        Some(start..end)
    };
    let mut words = header.split(' ').skip(1);
    let old = range(words.next()?.strip_prefix('-')?)?;
    let new = range(words.next()?.strip_prefix('+')?)?;
    Some((old, new))
}
