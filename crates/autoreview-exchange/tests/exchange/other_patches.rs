//! Every file that a patch from another tool names is read, listed or refused.

use autoreview_exchange::Change;

use crate::project::paths;

const HUNK: &str = "--- a/a.py\n+++ b/a.py\n@@ -1 +1,2 @@\n a=1\n+b=2\n";
const RULE: &str = "===================================================================";

fn after_a_file(rest: &str) -> Result<Change, autoreview_exchange::Error> {
    Change::from_patch(format!("{HUNK}{rest}").as_bytes())
}

#[test]
fn a_file_without_hunks_is_listed() {
    let binary =
        "Cannot display: file marked as a binary type.\nsvn:mime-type = application/octet-stream";
    for (rest, listed) in [
        (
            "diff -r 11 -r 22 u.py\nBinary file u.py has changed\n".to_owned(),
            "u.py (unreadable)",
        ),
        (
            "diff -r 11 x.png\nBinary file x.png has changed\n".into(),
            "x.png (binary)",
        ),
        (
            "Binary files o/x.py and /dev/null differ\n".into(),
            "o/x.py (binary)",
        ),
        (
            format!("Index: u.py\n{RULE}\n{binary}\n"),
            "u.py (unreadable)",
        ),
        (
            format!("Index: u.py (added)\n{RULE}\n"),
            "u.py (unreadable)",
        ),
        (format!("Index: u.py (deleted)\n{RULE}\n"), "u.py"),
        (format!("Index: __init__.py\n{RULE}\n"), "__init__.py"),
        ("Submodule lib 1234567..89abcde:\n  > Work\n".into(), "lib"),
        (
            "Submodule lib contains modified content\n".into(),
            "lib (nested-repository)",
        ),
    ] {
        assert_eq!(
            paths(&after_a_file(&rest).unwrap()),
            ["a.py", listed],
            "{rest}"
        );
    }
}

#[test]
fn a_change_in_another_format_is_refused() {
    for (rest, cause) in [
        (
            "diff -rcN o/b n/b\n*** o/b\t1970\n--- n/b\t1970\n***************\n",
            "context diff",
        ),
        ("diff -r o/b n/b\n1c1\n< a\n---\n> b\n", "no unified diff"),
        ("2a3,4\n> b\n> c\n", "not a unified diff"),
        ("Files o/b and n/b differ\n", "without its content"),
        (
            "File o/b is a directory while file n/b is a regular file\n",
            "without its content",
        ),
        ("diff -r 11 -r 22 b.py\n", "cut off"),
        ("* Unmerged path b.py\n", "unmerged"),
    ] {
        let error = after_a_file(rest).unwrap_err().to_string();
        assert!(error.contains(cause), "{rest}: {error}");
    }
}

#[test]
fn svn_properties_are_notes() {
    let block = |path| {
        format!(
            "\nProperty changes on: {path}\n______\nAdded: svn:externals\n## -0,0 +1 ##\n+lib url\n"
        )
    };
    let folder = format!("Index: .\n{RULE}\n--- .\t(revision 0)\n+++ .\t(working copy)\n");
    let change = after_a_file(&format!("{}{folder}{}", block("a.py"), block("."))).unwrap();
    assert_eq!(paths(&change), ["a.py", "."]);
    for file in change.files {
        assert_eq!(
            file.notes,
            ["svn properties: Added: svn:externals +lib url"]
        );
    }
}

#[test]
fn svn_properties_in_gits_format_are_notes_too() {
    let rest = "diff --git a/ b/\n--- a/\t(revision 1)\n+++ b/\t(working copy)\n\nProperty changes on: \nAdded: svn:ignore\n+x\n";
    assert_eq!(paths(&after_a_file(rest).unwrap()), ["a.py", "."]);
}

#[test]
fn a_commit_message_may_look_like_a_header() {
    let id = "a".repeat(40);
    let mail = format!(
        "From {id} Mon Sep 17 00:00:00 2001\nSubject: x\n\ndiff -u was slow\nIndex: none\nOnly in tests: x\n---\n{HUNK}"
    );
    assert_eq!(
        paths(&Change::from_patch(mail.as_bytes()).unwrap()),
        ["a.py"]
    );
}
