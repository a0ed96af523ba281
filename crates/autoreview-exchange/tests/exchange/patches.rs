//! Unified diffs, as git and other programs write them.

use autoreview_exchange::{Change, ChangeKind, LineKind};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::project::{Project, edits, paths};

const PATCH: &str = "--- a/a.py\n+++ b/a.py\n@@ -1,3 +1,3 @@\n a\n \n-b\n+c\n";

fn read(patch: impl AsRef<[u8]>) -> Change {
    Change::from_patch(patch.as_ref()).unwrap()
}

#[tokio::test]
async fn a_patch_from_git_is_the_change_that_capture_sees() {
    let long: String = (0..20).map(|n| format!("{n}\n")).collect();
    let names = [
        "app/(shop)/größe.py",
        "x b/y.py",
        "q\"t.py",
        "s.sql",
        "gone.py",
        "mode.sh",
    ];
    let project = Project::new(
        &[
            &names.map(|name| (name, "-- a/z\n"))[..],
            &[("old name.py", &long)],
        ]
        .concat(),
    );
    names[..4]
        .iter()
        .for_each(|name| project.write(name, format!("++ b/z\n{name}")));
    project.remove("gone.py");
    project.chmod("mode.sh", 0o755);
    project.git(&["mv", "old name.py", "new name.py"]);
    project.write("empty.py", "");
    project.write("logo.png", b"\x89PNG\0\0\xff");
    project.git(&["add", "--all"]);
    let captured = project.change().await;
    for flags in [
        &[][..],
        &["--binary"],
        &["--no-prefix"],
        &["--unified=0"],
        &["--stat", "--patch"],
    ] {
        let mut patched = read(
            project
                .run("git", &[&["diff", "--cached"], flags].concat())
                .stdout,
        );
        patched.files.sort_by(|a, b| a.path.cmp(&b.path));
        assert_eq!(
            (paths(&patched), edits(&patched)),
            (paths(&captured), edits(&captured)),
            "{flags:?}"
        );
    }
    project.commit();
    let mail = read(
        project
            .run("git", &["format-patch", "-1", "--stdout"])
            .stdout,
    );
    assert_eq!(mail.files.len(), captured.files.len());
    assert!(
        mail.files
            .iter()
            .any(|file| file.kind == ChangeKind::Renamed("old name.py".into()))
    );
}

#[test]
fn a_patch_reads_the_same_however_it_was_saved() {
    let utf16 = format!("\u{feff}{}", PATCH.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let saved: [Vec<u8>; 6] = [
        PATCH.replace(".py", ".py ").into(),
        PATCH.replace('\n', "\r\n").into(),
        format!("\u{feff}{PATCH}").into(),
        utf16,
        PATCH.replace(" \n", "\n").trim_end().into(),
        format!("Here it is:\n```diff\n{PATCH}```\n").into(),
    ];
    for bytes in saved {
        assert_eq!(read(bytes).files, read(PATCH).files);
    }
}

#[test]
fn a_patch_that_cannot_be_read_whole_names_the_cause() {
    for (patch, cause) in [
        ("hello".to_owned(), "not a unified diff"),
        (PATCH.replace("+c\n", ""), "may be cut off"),
        (
            format!("{PATCH}+smuggled\n"),
            "more lines than its header counts",
        ),
        (
            format!("{PATCH}\n+smuggled\n"),
            "more lines than its header counts",
        ),
        (format!("\x1b[1m{PATCH}"), "--no-color"),
        (PATCH.replace("+c", "\x1b[32m+c"), "--no-color"),
        (PATCH.replace('\n', "\r"), "CR alone"),
        (format!("{PATCH}Only in new: b.py\n"), "diff -ruN"),
        (format!("{PATCH}diff --cc b.py\n"), "combined diff"),
        ("--- a/a.py\n+++ b/a.py\n".to_owned(), "may be cut off"),
    ] {
        let error = Change::from_patch(patch.as_bytes())
            .map(|change| paths(&change))
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn source_that_a_patch_calls_binary_does_not_pass_as_binary() {
    let project = Project::new(&[(".gitattributes", "* -diff\n"), ("gone.sql", "drop;\n")]);
    project.remove("gone.sql");
    ["app.min.js", "logo.png", "new.sql"]
        .iter()
        .for_each(|path| project.write(path, path));
    project.git(&["add", "--all"]);
    assert_eq!(
        paths(&read(project.run("git", &["diff", "--cached"]).stdout)),
        [
            "app.min.js (binary)",
            "gone.sql (binary)",
            "logo.png (binary)",
            "new.sql (unreadable)"
        ]
    );
}

fn line() -> impl Strategy<Value = String> {
    prop_oneof![
        "[ab]",
        "(-- a/x|\\+\\+ b/x|@@ -1 \\+1 @@|diff --git a/x b/x|\\\\ No newline|é|)"
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_line_of_a_patch_is_where_it_says(
        old in prop::collection::vec(line(), 0..12),
        new in prop::collection::vec(line(), 0..12),
        context in 0..4usize,
    ) {
        let text = |lines: &[String]| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
        let (before, after) = (text(&old), text(&new));
        let diff = similar::TextDiff::from_lines(&before, &after);
        let change = read(diff.unified_diff().context_radius(context).header("a/f", "b/f").to_string());
        prop_assert_eq!(change.files.len(), usize::from(old != new));
        let lines = Vec::from_iter(change.files.iter().flat_map(|file| &file.lines));
        for line in &lines {
            let version = if line.kind == LineKind::Removed { &old } else { &new };
            prop_assert_eq!(&version[line.number as usize - 1], &line.text);
        }
        let count = |kind| lines.iter().filter(|line| line.kind == kind).count();
        prop_assert_eq!(old.len() + count(LineKind::Added), new.len() + count(LineKind::Removed));
    }

    #[test]
    fn no_damage_to_a_patch_panics(at in 0..PATCH.len(), cut in 0..6usize, noise in "(\\PC|\n|@@ -4294967295,9|\"\\\\3){0,4}") {
        let damaged = [&PATCH[..at], &noise, &PATCH[PATCH.len().min(at + cut)..]].concat();
        if let Ok(change) = Change::from_patch(format!("diff --git {noise} {noise}\n{damaged}").as_bytes()) {
            prop_assert!(change.files.iter().all(|file| file.lines.len() <= damaged.lines().count()));
        }
    }
}
