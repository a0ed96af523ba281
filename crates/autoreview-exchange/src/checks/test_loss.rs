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
    let is_checked = |file: &&FileChange| {
        !file.staged
            && matches!(file.skip, None | Some(Skip::Generated))
            && paths::is_source(&file.path)
    };
    let files = || change.files.iter().filter(is_checked);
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
    // Outside a test file, tests start at the first declaration; the assertions above it are the program's.
    let is_test_file = paths::is_test(file.old_path());
    let starts_tests = |line: &&Line| is_test_file || is(&DECLARATION, line);
    let Some(start) = old.lines.iter().position(starts_tests) else {
        return Vec::new();
    };
    let mut findings: Vec<Finding> = added(&new)
        .filter(|(_, text)| TAUTOLOGY.is_match(text.as_bytes()))
        .take(MAX_FINDINGS)
        .map(|(index, _)| WEAKENED.on_line(&new, index))
        .collect();
    findings.extend(loss(file, &old, start, arrived));
    findings
}

/// A finding if `file` has fewer tests than before, or else if it has fewer assertions. It points at the first
/// one that did not just move. The tests in `old` begin at the index `start`.
fn loss(
    file: &FileChange,
    old: &Listing,
    start: usize,
    arrived: &HashSet<String>,
) -> Option<Finding> {
    let removed = |regex: &Regex| -> Vec<usize> {
        let is_removed = |line: &Line| line.kind == LineKind::Removed && is(regex, line);
        (start..old.lines.len())
            .filter(|index| is_removed(old.lines[*index]))
            .collect()
    };
    let added_count = |regex: &Regex| {
        file.lines_of(LineKind::Added)
            .filter(|line| is(regex, line))
            .count()
    };
    let is_gone = |index: &usize| !arrived.contains(&squeeze(&old.lines[*index].text));
    let finding = |template: FindingTemplate, index: usize, lost: String| Finding {
        body: format!("This file has {lost} fewer. {}", template.advice),
        ..template.on_line(old, index)
    };

    let tests = removed(&DECLARATION);
    let lost_tests = tests.len().saturating_sub(added_count(&DECLARATION));
    let mut names = tests.into_iter().map(|index| line_with_name(old, index));
    if lost_tests > 0
        && let Some(index) = names.find(is_gone)
    {
        return Some(finding(DELETED, index, count(lost_tests, "test")));
    }

    let assertions = removed(&ASSERTION);
    let lost_assertions = assertions.len().saturating_sub(added_count(&ASSERTION));
    if lost_assertions == 0 {
        return None;
    }
    let index = assertions.into_iter().find(is_gone)?;
    Some(finding(
        WEAKENED,
        index,
        count(lost_assertions, "assertion"),
    ))
}

/// An attribute such as `#[test]` is the same for every test; the line below it has the name.
fn line_with_name(listing: &Listing, declaration: usize) -> usize {
    let text = listing.lines[declaration].text.trim_start();
    let is_attribute = text.starts_with(['#', '@', '[']);
    if is_attribute && declaration + 1 < listing.lines.len() {
        declaration + 1
    } else {
        declaration
    }
}

fn is(regex: &Regex, line: &Line) -> bool {
    regex.is_match(line.text.as_bytes())
}
