//! A conflict that is shown on purpose does not block, and a real one in the same place does.

use autoreview_exchange::{Options, Review};

use crate::project::between;

fn conflict() -> String {
    format!(
        "{} HEAD\nblue\n{}\ngreen\n{} topic\n",
        "<".repeat(7),
        "=".repeat(7),
        ">".repeat(7)
    )
}

fn blocks(path: &str, old: &str, new: &str) -> bool {
    let change = between(&[(path, old)], &[(path, new)]);
    !Review::new(&change, Options::default())
        .offline()
        .findings
        .is_empty()
}

#[test]
fn a_sample_comes_with_its_quotes_and_a_real_conflict_lands_between_old_ones() {
    for (path, open, close) in [
        ("tests/test_merge.py", "SAMPLE = \"\"\"", "\"\"\""),
        ("merge.test.js", "const sample = `", "`;"),
        (
            "src/merge.rs",
            "#[cfg(test)]\nconst SAMPLE: &'static str = r#\"",
            "\"#;",
        ),
        ("test/merge.sh", "cat > file <<'EOF'", "EOF"),
        ("README.md", "~~~text", "~~~"),
        ("README.md", "````\n```", "```\n````"),
    ] {
        let quoted = |text: &str| format!("{open}\n{text}{close}\n");
        assert!(
            !blocks(path, "", &quoted(&conflict())),
            "a sample in {path}"
        );
        assert!(
            blocks(path, &quoted("blue\n"), &quoted(&conflict())),
            "inside, in {path}"
        );
        assert!(
            blocks(path, "", &(quoted("blue\n") + &conflict())),
            "below, in {path}"
        );
    }
    assert!(blocks(
        "app.py",
        "",
        &format!("\"\"\"\n{}\"\"\"\n", conflict())
    ));
}

#[test]
fn a_lone_marker_of_the_base_blocks_and_a_table_row_does_not() {
    let bars = "|".repeat(7);
    assert!(blocks(
        "a.py",
        "",
        &format!("a = 1\n{bars} merged common ancestors\n")
    ));
    assert!(!blocks("a.md", "", &format!("{bars} total |\n")));
}
