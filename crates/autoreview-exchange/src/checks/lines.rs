//! What one added line can give away.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use aq_core::finding::{Builtin, Category, Finding, Priority};
use regex::bytes::Regex;

use super::{FindingTemplate, MAX_FINDINGS, added};
use crate::change::anchor::Listing;
use crate::change::{FileChange, LineKind};
use crate::paths;
use crate::pattern::pattern;

/// Each row is a template and the alternatives of its pattern.
#[rustfmt::skip]
const TABLE: [(FindingTemplate, &[&str]); 4] = [
    (
        FindingTemplate {
            check: Builtin::Placeholder,
            priority: Priority::P0,
            category: Category::Regression,
            title: "A placeholder stands where code should be",
            advice: "This comment says that code was left out. Put the real code back.",
        },
        &[concat!(
            r"(?i)^\s*(?:(?://|#|/\*+|\{/\*|<!--|--|;+)\s*(?:\.\.\.|\xE2\x80\xA6)?|\.\.\.)[\s(\[]*(?:",
            // "rest of the code unchanged", "other methods remain the same", "existing code here"
            r"(?:keep )?(?:all |the |your )?(?:rest of|remainder of|remaining|existing|previous|original|other|unchanged)",
            r"(?: [\w'-]+){0,3}? (?:code|file|functions?|methods?|class|implementation|logic|imports|tests|components?|",
            r"module|contents?|script|config|configuration|routes|handlers|fields|styles)(?: \w+)??",
            r"(?:[\s(,:]*(?:(?:is |are |remains? |stays? |left |kept )?(?:unchanged|the same|as is|as before|omitted|untouched)",
            r"|(?:goes |go )?here)(?: (?:for brevity|as before|below|above))?|\s*(?:\.\.\.|\xE2\x80\xA6))",
            // "rest unchanged", "same as before ...", "omitted for brevity"
            r"|(?:the )?(?:rest|everything else) (?:is |remains? |stays? )?(?:unchanged|the same)",
            r"|(?:\w+ ){0,3}(?:omitted|truncated|removed) for brevity",
            r")(?:[\s.)\]]|\xE2\x80\xA6)*(?:\*/\}?|-->)?\s*$",
        ), r"(?i)^\s*(?://|#|/\*+|\{/\*|<!--|--)\s*(?:\.\.\.|\xE2\x80\xA6)[\s(]*(?:the )?(?:rest of (?:the |your )?(?:code|file|class|function|implementation)|(?:existing|unchanged) code)\b"],
    ),
    (
        FindingTemplate {
            check: Builtin::TestSkipped,
            priority: Priority::P2,
            category: Category::TestGap,
            title: "A test was switched off",
            advice: "A skipped test checks nothing. Make it pass, or say why it cannot run.",
        },
        &[
            r"#\[ignore\b", r"@(?:pytest\.mark\.(?:skip|xfail)|unittest\.(?:skip|expectedFailure)|skip)\b",
            r"\b(?:pytest\.skip|self\.skipTest|markTestSkipped|GTEST_SKIP)\(", r"\b[tb]\.Skip(?:Now|f)?\(",
            r"\b(?:it|test|describe|context|suite)\.(?:skip|only|todo)\b", r#"^\s*x(?:it|test|describe)[( ]['"`]"#,
            r"@(?:Disabled|Ignore)\b", r"\[(?:Fact|Theory)\(Skip\b",
        ],
    ),
    (
        FindingTemplate {
            check: Builtin::Stub,
            priority: Priority::P2,
            category: Category::Bug,
            title: "A stub was added",
            advice: "This fails, or does nothing, when it is reached. Write it, or make sure that nothing calls it.",
        },
        &[
            r"\b(?:todo|unimplemented)!\s*\(", r"\braise NotImplementedError\b", r"\bthrow new NotImplemented\w*\(",
            r#"(?i)\b(?:throw new \w*|panic!?|fatalError)\(\s*['"`](?:todo|not (?:yet )?implemented|unimplemented)"#,
            r"(?i)(?://|#)\s*(?:TODO|FIXME):? *implement\b",
        ],
    ),
    (
        FindingTemplate {
            check: Builtin::Suppression,
            priority: Priority::P2,
            category: Category::Maintainability,
            title: "A lint or type check was silenced",
            advice: "Mend what the tool complains of, or say why it is wrong here.",
        },
        &[
            r"#!?\[(?:allow|expect)\(", r"#\s*(?:noqa|nosec|(?:type|pyright): *ignore|(?:ruff|flake8): *noqa|pragma: no cover)\b",
            r"#\s*(?:pylint: *disable|rubocop:disable|shellcheck disable|mypy: *ignore-errors)",
            r"/[/*]\s*(?:eslint-disable|biome-ignore|@ts-(?:ignore|nocheck|expect-error)|nolint|NOLINT|swiftlint:disable|istanbul ignore)",
            r"@Suppress(?:Warnings)?\(", r"#pragma (?:warning disable|(?:GCC|clang) diagnostic ignored)",
        ],
    ),
];

/// What makes a placeholder plain. Without it, "other fields unchanged" may well be about the program's data.
const ABOUT_CODE: &str = concat!(
    r"(?i)\.\.\.|\xE2\x80\xA6|\bbrevity\b|\b(?:rest|remainder) of .*\b(?:file|script|module)\b",
    r"|\b(?:code|functions?|methods?|class|implementation|logic|imports|tests|components?)\b",
);

/// Walks the table. `moved` counts the lines that the change removes: adding one of those is nothing new.
pub(super) fn check<'a>(
    file: &FileChange,
    listing: &Listing<'a>,
    moved: &mut HashMap<&'a str, usize>,
) -> Vec<Finding> {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        TABLE.map(|(_, alternatives)| pattern(&format!("(?:{})", alternatives.join(")|(?:"))))
    });
    static IS_PLAIN: LazyLock<Regex> = LazyLock::new(|| pattern(ABOUT_CODE));
    let replacing = LazyCell::new(|| in_place_of_more(file));
    let mut findings = Vec::new();
    for (index, text) in added(listing).filter(|_| !paths::is_document(listing.path)) {
        // Code that was pasted from a chat has no-break spaces.
        let spaced = text.replace('\u{a0}', " ").into_bytes();
        let is_code = |regex: &Regex| {
            regex
                .find(&spaced)
                .is_some_and(|found| !is_quoted(&spaced[..found.start()]))
        };
        let Some(((template, _), _)) = TABLE
            .iter()
            .zip(&*PATTERNS)
            .find(|(_, regex)| is_code(regex))
        else {
            continue;
        };
        if template.check == Builtin::Placeholder
            && !IS_PLAIN.is_match(&spaced)
            && !replacing.contains(&listing.lines[index].number)
        {
            continue;
        }
        match moved.get_mut(text.trim()) {
            // One test's skip mark looks like another's, so only a line with more to it can have moved.
            Some(count @ 1..)
                if template.check != Builtin::TestSkipped || text.trim().len() > 24 =>
            {
                *count -= 1;
            }
            _ if findings.len() == MAX_FINDINGS => break,
            _ => findings.push(template.on_line(listing, index)),
        }
    }
    findings
}

/// The numbers of the added lines that stand where more lines were removed.
fn in_place_of_more(file: &FileChange) -> HashSet<u32> {
    let edits = file.lines.split(|line| line.kind == LineKind::Context);
    let numbers = edits.flat_map(|edit| {
        let added = edit.iter().filter(|line| line.kind == LineKind::Added);
        (added.clone().count() * 2 < edit.len())
            .then_some(added)
            .into_iter()
            .flatten()
    });
    numbers.map(|line| line.number).collect()
}

/// Whether what follows `before` is inside a string, as the patterns of a linter are.
fn is_quoted(before: &[u8]) -> bool {
    b"\"`"
        .iter()
        .any(|quote| before.iter().filter(|byte| *byte == quote).count() % 2 == 1)
        || before.ends_with(b"'")
}
