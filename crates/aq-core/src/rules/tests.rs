use super::*;

const FILE: &str = r#"---
minIterations: 2 # twice
maxIterations: "3"
qualityGate: >
  every change
  has a test
ignore: [vendor/, "*.snap", /docs/*.md]
checks: ["cargo test", { run: "npm test", paths: "web/**", timeoutSeconds: 120 }]
forbid: [{ pattern: "dbg!\\(", paths: ["src/**"], message: "Remove debug output" }]
---
# Our rules

### Reviewer Instructions:
Mind the locks.
```
## Fixer instructions
```
#### Detail
And the clocks.

## Skip rules
Docs.

## Background
We are small.
"#;

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for text in [
        FILE.to_owned(),
        format!("\u{feff}{FILE}"),
        format!("\n \n{FILE}"),
        FILE.replace('\n', "\r\n"),
    ] {
        let rules = Rules::parse(&text).unwrap();
        assert_eq!((rules.min_iterations, rules.max_iterations), (2, Some(3)));
        assert_eq!(rules.quality_gate, "every change has a test");
        assert_eq!(
            rules.reviewer,
            "Mind the locks.\n```\n## Fixer instructions\n```\n#### Detail\nAnd the clocks."
        );
        assert_eq!((rules.skip.as_str(), rules.fixer.as_str()), ("Docs.", ""));
        assert_eq!(rules.general, "# Our rules\n\n## Background\nWe are small.");
        let checks: Vec<_> = rules
            .checks
            .iter()
            .map(|c| (&*c.run, c.timeout_seconds, c.paths.selects("a.rs")))
            .collect();
        assert_eq!(
            checks,
            [("cargo test", 300, true), ("npm test", 120, false)]
        );
        assert!(rules.forbid[0].pattern.is_match("dbg!(x)"));
    }
}

#[test]
fn globs_read_like_gitignore() {
    let ignore = Rules::parse(FILE).unwrap().ignore;
    assert!(
        ["vendor/a/b.c", "x/vendor/b.c", "x/y.snap", "docs/a.md"]
            .iter()
            .all(|path| ignore.matches(path))
    );
    assert!(
        !["vendored.c", "docs/deep/a.md", "x/docs/a.md"]
            .iter()
            .any(|path| ignore.matches(path))
    );
}

#[test]
fn errors_give_the_line() {
    let bomb = format!(
        "---\na: &a/b [{}]\nb: [{}]\n---\n",
        "1, ".repeat(500),
        "*a/b, ".repeat(500)
    );
    let nest = |inner| format!("{}{inner}{}", "[".repeat(20), "]".repeat(20));
    let deep = format!("---\na: &a {}\nb: {}\n---\n", nest("1"), nest("*a"));
    for (text, line, cause) in [
        ("\n---\nignore: [a]\n# Rules\n", 2, "never ends"),
        (
            "---\n\nminIterations: 1\nmaxIterations: many\n---\n",
            4,
            "whole number",
        ),
        (
            "\n---\nminIterations: 1\nqualityGate: a: b\n---\n",
            4,
            "invalid YAML",
        ),
        (
            "---\nignore: []\nforbid:\n  - pattern: '('\n---\n",
            3,
            "unclosed group",
        ),
        (
            "---\nchecks: [{ command: make }]\n---\n",
            2,
            "unknown field `command`",
        ),
        (
            "---\nmaxIterations: 2\nminIterations: 3\n---\n",
            3,
            "is above",
        ),
        ("---\nignore: [a]\nignore: [b]\n---\n", 3, "duplicate"),
        (&bomb, 3, "aliases"),
        (&deep, 3, "32 deep"),
    ] {
        let error = Rules::parse(text).unwrap_err();
        assert!(
            error.line == line && error.message.contains(cause),
            "{text:?}: {error}"
        );
    }
}

#[test]
fn an_alias_may_be_used_often() {
    let checks = "{ run: make, paths: *web }, ".repeat(40);
    let rules = Rules::parse(&format!(
        "---\nignore: &web [web/]\nchecks: [{checks}]\n---\n"
    ))
    .unwrap();
    assert!(rules.checks[39].paths.matches("web/a.js"));
}

#[test]
fn a_new_file_keeps_only_what_tightens() {
    let rules = Rules::parse(FILE).unwrap().tightening_only();
    assert!(
        !rules.ignore.matches("vendor/a")
            && rules.skip.is_empty()
            && rules.max_iterations.is_none()
    );
    assert_eq!((rules.checks.len(), rules.forbid.len()), (2, 1));
}

#[test]
fn settings_that_are_not_at_the_top_are_an_error_and_an_example_of_them_is_not() {
    for (text, line) in [
        ("<!-- ours -->\n---\nchecks: [make]\n---\n", 3),
        ("# Rules\n\n---\n# why\nforbid: []\n---\n", 5),
        ("checks: [make]\n", 1),
    ] {
        assert_eq!(Rules::parse(text).unwrap_err().line, line);
    }
    assert!(
        Rules::parse("Write it so:\n```\n---\nchecks: [make]\n---\n```\n\n---\nNote: be kind.\n")
            .is_ok()
    );
}
