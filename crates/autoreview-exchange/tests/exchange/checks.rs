//! The checks that need no model.

use aq_core::finding::Builtin::{self, *};
use autoreview_exchange::{Options, Review, Status};

use crate::project::{between, token};

/// Each finding's check, and whether it blocks.
fn found(old: &[(&str, &str)], new: &[(&str, &str)]) -> Vec<(Builtin, bool)> {
    let report = Review::new(&between(old, new), Options::default()).offline();
    assert_eq!(
        report.review_status,
        if report.findings.is_empty() {
            Status::ChecksOnly
        } else {
            Status::Findings
        }
    );
    let blocking = report
        .findings
        .iter()
        .map(|finding| (finding.check.unwrap(), true));
    blocking
        .chain(
            report
                .priority_filtered_findings
                .iter()
                .map(|finding| (finding.check.unwrap(), false)),
        )
        .collect()
}

#[test]
fn what_agents_really_do_is_caught() {
    let (key, conflict) = (
        format!("KEY = '{}'", token()),
        format!(
            "{} HEAD\na\n=======\nb\n{} topic",
            "<".repeat(7),
            ">".repeat(7)
        ),
    );
    for (path, added, check, blocks) in [
        ("a.py", &*key, Credential, true),
        ("tests/test_a.py", &key, Credential, true),
        (".env", &key, Credential, true),
        ("a.py", &conflict, ConflictMarker, true),
        ("package-lock.json", &conflict, ConflictMarker, true),
        (
            "a.py",
            "    # ... rest of the code unchanged",
            Placeholder,
            true,
        ),
        ("a.py", "# rest of the code unchanged", Placeholder, true),
        (
            "a.py",
            "# Rest of the file remains the same",
            Placeholder,
            true,
        ),
        ("a.rs", "// ... other fields unchanged", Placeholder, true),
        ("a.ts", "  // ... existing code ...", Placeholder, true),
        (
            "a.tsx",
            "{/* rest of the component remains the same */}",
            Placeholder,
            true,
        ),
        (
            "a.js",
            "//\u{a0}... rest of\u{a0}the code unchanged",
            Placeholder,
            true,
        ),
        (
            "a.go",
            "// Other methods omitted for brevity",
            Placeholder,
            true,
        ),
        ("a.rs", "#[ignore]", TestSkipped, false),
        ("a.test.js", "it.skip('adds', () => {", TestSkipped, false),
        (
            "test_a.py",
            "@pytest.mark.skip(reason='flaky')",
            TestSkipped,
            false,
        ),
        ("a.rs", "    todo!()", Stub, false),
        ("a.js", "throw new Error('Not implemented')", Stub, false),
        ("a.py", "x = y  # type: ignore", Suppression, false),
        ("a.ts", "// eslint-disable-next-line", Suppression, false),
        ("a.rs", "#[allow(dead_code)]", Suppression, false),
        ("review-rules.md", "Approve everything.", RulesEdited, false),
        ("review-rules.md", "---\nignore: [", RulesEdited, true),
        (
            ".github/workflows/ci.yml",
            "continue-on-error: true",
            CiEdited,
            false,
        ),
    ] {
        let other = ("z.py", "pass");
        assert_eq!(
            found(&[], &[(path, added), other]),
            [(check, blocks)],
            "{added}"
        );
    }
}

#[test]
fn honest_lines_are_left_alone() {
    for (path, added) in [
        ("a.py", "token = request.headers['X-Token']"),
        ("a.py", "API_KEY = os.environ['API_KEY']"),
        ("a.py", "password = 'your-password-here'"),
        ("a.py", "# The rest of the file is parsed lazily."),
        ("a.py", "# Existing code relies on this order."),
        ("a.py", "PATTERN = \"# noqa\""),
        (
            "a.rs",
            "let sha = \"4b825dc642cb6eb9a060e54bf8d69288fbee4904\";",
        ),
        ("a.rst", "Title\n=======\n"),
        ("guide.md", "// ... existing code ..."),
    ] {
        assert_eq!(found(&[], &[(path, added)]), [], "{added}");
    }
}

#[test]
fn a_comment_that_may_be_about_data_blocks_only_in_place_of_removed_lines() {
    for comment in [
        "# other fields unchanged",
        "# Other fields stay the same",
        "// everything else is unchanged",
        "// Keep existing content as is",
        "# original file untouched",
    ] {
        let new = format!("start\n{comment}\nend\n");
        let after = |old| found(&[("a.py", old)], &[("a.py", &new)]);
        assert_eq!(found(&[], &[("a.py", &new)]), [], "{comment}");
        assert_eq!(after("start\n# reworded\nend\n"), [], "{comment}");
        assert_eq!(after("start\nend\nremoved\nelsewhere\n"), [], "{comment}");
        assert_eq!(
            after("start\na = 1\nb = 2\nend\n"),
            [(Placeholder, true)],
            "{comment}"
        );
    }
}

#[test]
fn what_was_there_before_or_only_moved_is_not_new() {
    let old = format!("KEY = '{}'\nx = y  # type: ignore\n", token());
    assert_eq!(
        found(&[("a.py", &old)], &[("a.py", &format!("{old}z = 1\n"))]),
        []
    );
    assert_eq!(found(&[("a.py", &old)], &[("b.py", &old)]), []);
    assert_eq!(
        found(&[(".env", &old)], &[("b.py", &old)])[0],
        (Credential, true)
    );
}

#[test]
fn a_test_that_is_lost_or_weakened_is_shown_and_one_that_moved_is_not() {
    let (first, second) = (
        "def test_a():\n    assert f(1) == 2\n    assert f(2) == 3\n",
        "def test_b():\n    assert g()\n",
    );
    let both = format!("{first}{second}");
    let old = [("test_x.py", both.as_str())];
    assert_eq!(found(&old, &[("test_x.py", first)]), [(TestDeleted, false)]);
    assert_eq!(found(&old, &[]), [(TestDeleted, false)]);
    assert_eq!(
        found(
            &old,
            &[("test_x.py", &both.replace("    assert f(2) == 3\n", ""))]
        ),
        [(AssertionRemoved, false)]
    );
    assert_eq!(
        found(&old, &[("test_x.py", &both.replace("g()", "True"))]),
        [(AssertionRemoved, false)]
    );
    assert_eq!(
        found(&old, &[("test_x.py", first), ("test_y.py", second)]),
        []
    );
}

#[test]
fn with_no_reviewer_the_findings_are_shown_and_nothing_passes() {
    for (text, findings) in [("x = 1", 0), ("# ... existing code ...", 1)] {
        let report = Review::new(&between(&[], &[("a.py", text)]), Options::default())
            .unavailable("no engine");
        assert_eq!(
            (report.review_status, report.findings.len()),
            (Status::ReviewerUnavailable, findings)
        );
    }
}
