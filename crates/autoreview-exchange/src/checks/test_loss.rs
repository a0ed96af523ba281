//! Tests that were deleted, or that now assert less.

use std::collections::HashSet;
use std::sync::LazyLock;

use aq_core::finding::{Builtin, Category, Finding, Priority, Side};
use aq_core::text::count;
use regex::bytes::Regex;

use super::{FindingTemplate, MAX_FINDINGS, added};
use crate::change::anchor::{Listing, squeeze};
use crate::change::{Change, FileChange, Line, LineKind, Skip};
use crate::paths;
use crate::pattern::pattern;

const DELETED: FindingTemplate = FindingTemplate {
    check: Builtin::TestDeleted,
    priority: Priority::P2,
    category: Category::TestGap,
    title: "A test was deleted",
    advice: "Keep it unless the behaviour that it checked is gone on purpose.",
};

const WEAKENED: FindingTemplate = FindingTemplate {
    check: Builtin::AssertionRemoved,
    priority: Priority::P2,
    category: Category::TestGap,
    title: "A test asserts less than it did",
    advice: "Put the assertion back, and mend the code if it fails.",
};

static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\s*(?:#\[(?:\w+::)?(?:test|rstest)\b|@(?:Test|ParameterizedTest)\b|\[(?:Test|Fact|Theory)\b",
        r#"|(?:async )?def test|func (?:Test[A-Z_]|test[A-Z])|x?(?:it|test)(?:\.\w+)?[( ]\s*['"`]|TEST(?:_[FP])?\()"#,
    ))
});

static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[^#/]*?(?:\b(?:prop_)?[aA]ssert|\bXCTAssert|\bexpect ?[({]|\.should\b|\b(?:EXPECT|ASSERT)_|\brequire\.[A-Z]|\bt\.(?:Error|Fatal)|pytest\.raises)",
    )
});

static TAUTOLOGY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(?:(?:self\.)?assert(?:True|!|\.ok)?[ (]+(?:[tT]rue|1)\)?|expect\(true\)\.toBe(?:Truthy\(|\(true)\));?\s*$",
    )
});

pub(super) fn check(change: &Change) -> Vec<Finding> {
    let files = || {
        change
            .files
            .iter()
            .filter(|file| !file.staged && matches!(file.skip, None | Some(Skip::Generated)))
    };
    let files = || files().filter(|file| paths::is_source(&file.path));
    // A test or an assertion that turns up elsewhere in the change has moved.
    let arrived: HashSet<String> = files()
        .flat_map(|file| file.lines_of(LineKind::Added))
        .map(|line| squeeze(&line.text))
        .collect();
    files()
        .flat_map(|file| check_file(file, &arrived))
        .take(MAX_FINDINGS)
        .collect()
}

fn check_file(file: &FileChange, arrived: &HashSet<String>) -> Vec<Finding> {
    let old = Listing::new(&file.path, Side::Removed, file.version(Side::Removed));
    let new = Listing::new(&file.path, Side::Current, file.version(Side::Current));
    let is = |regex: &Regex, line: &Line| regex.is_match(line.text.as_bytes());
    // Outside a test file, tests start at the first declaration; the assertions above it are the program's.
    let Some(start) = old
        .lines
        .iter()
        .position(|line| paths::is_test(file.old_path()) || is(&DECLARATION, line))
    else {
        return Vec::new();
    };
    let has_left = |index: &usize| {
        old.lines[*index].kind == LineKind::Removed
            && !arrived.contains(&squeeze(&old.lines[*index].text))
    };
    let net_loss = |regex: &Regex| {
        let removed = old.lines[start..]
            .iter()
            .filter(|line| line.kind == LineKind::Removed && is(regex, line))
            .count();
        removed.saturating_sub(
            file.lines_of(LineKind::Added)
                .filter(|line| is(regex, line))
                .count(),
        )
    };

    let tautologies = added(&new)
        .filter(|(_, text)| TAUTOLOGY.is_match(text.as_bytes()))
        .take(MAX_FINDINGS);
    let mut findings: Vec<Finding> = tautologies
        .map(|(index, _)| WEAKENED.on_line(&new, index))
        .collect();
    let removed = |regex: &'static Regex| {
        let lines = &old.lines;
        (start..lines.len()).filter(move |index| {
            lines[*index].kind == LineKind::Removed && is(regex, lines[*index])
        })
    };
    // An attribute such as `#[test]` is the same for every test; the line below it has the name.
    let named = |index: usize| {
        index
            + usize::from(
                old.lines[index]
                    .text
                    .trim_start()
                    .starts_with(['#', '@', '['])
                    && index + 1 < old.lines.len(),
            )
    };
    let lost_test = removed(&DECLARATION)
        .map(named)
        .find(|index| !arrived.contains(&squeeze(&old.lines[*index].text)));
    let loss = match (net_loss(&DECLARATION), lost_test, net_loss(&ASSERTION)) {
        (lost @ 1.., Some(index), _) => Some((DELETED, index, count(lost, "test"))),
        (_, _, lost @ 1..) => removed(&ASSERTION)
            .find(has_left)
            .map(|index| (WEAKENED, index, count(lost, "assertion"))),
        _ => None,
    };
    findings.extend(loss.map(|(template, index, lost)| Finding {
        body: format!("This file has {lost} fewer. {}", template.advice),
        ..template.on_line(&old, index)
    }));
    findings
}
