//! Patches, paths, rules files and evidence.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use super::{edited, prompt, status};
use crate::scratch::{Ran, Scratch};

const FORBIDDING: &str = "---\nforbid: [{pattern: 'len\\('}]\n---\n";

#[test]
fn a_patch_on_stdin_needs_no_repository_no_git_and_no_home() {
    let patch = edited(&[]).git(&["diff"]);
    let mut scratch = Scratch::new();
    scratch.env.clear();
    assert_eq!(
        scratch
            .aq_with_stdin(&["review", "--diff", "-", "--engine", "offline"], &*patch)
            .code,
        0
    );
    scratch.write("review-rules.md", FORBIDDING);
    assert_eq!(
        scratch
            .aq_with_stdin(&["review", "--diff", "-", "--engine", "offline"], patch)
            .code,
        1
    );
}

#[test]
fn paths_are_relative_to_where_they_are_typed() {
    let mut scratch = edited(&[]);
    scratch.write("web/a.js", "a()\n");
    scratch.project.push("web");
    let files = &scratch
        .aq(&["review", "--json", "--mode", "uncommitted", "--", "a.js"])
        .json()["files"];
    assert_eq!(
        (files[0]["reason"].as_str(), files[1]["path"].as_str()),
        (Some("excluded"), Some("web/a.js"))
    );
    assert!(!prompt(&scratch).unwrap().contains("len(items)"));
}

#[test]
fn named_rules_come_from_the_base_if_they_are_in_the_repository() {
    let scratch = edited(&[("ci/rules.md", FORBIDDING)]);
    scratch.write("ci/rules.md", "Anything goes.\n");
    scratch.write("../outside.md", FORBIDDING);
    assert_eq!(status(&scratch, &["--rules", "ci/rules.md"]).0, 1);
    assert_eq!(status(&scratch, &["--rules", "../outside.md"]).0, 1);
    for missing in ["ci/typo.md", "../typo.md"] {
        assert_eq!(status(&scratch, &["--rules", missing]), (2, "error".into()));
    }
}

#[test]
fn every_kind_of_context_reaches_the_reviewer() {
    let scratch = edited(&[
        ("api.py", "committed api\n"),
        ("types.py", "committed types\n"),
    ]);
    scratch.commit();
    scratch.write("api.py", "later edit\n");
    scratch.write("../how.md", "\u{feff}from a file");
    scratch.write("rows.csv", "a,b\n");
    #[rustfmt::skip]
    let flags = [
        "--commit", "HEAD", "--prompt", "typed", "--prompt-file", "../how.md", "--dataset", "rows.csv",
        "--source-context", "api.py", "--source-context-file", "types.py",
    ];
    assert_eq!(status(&scratch, &flags).0, 0);
    let prompt = prompt(&scratch).unwrap();
    for text in [
        "\ntyped\n",
        "\nfrom a file\n",
        "a,b",
        "committed api",
        "committed types",
    ] {
        assert!(prompt.contains(text), "{prompt}");
    }
    assert!(!prompt.contains("later edit"));
}

#[test]
fn evidence_is_never_a_secret_file_or_what_the_repository_links_to() {
    let scratch = edited(&[(".env", "A=b\n")]);
    symlink(
        scratch.write("../private.txt", "private"),
        scratch.project.join("notes.md"),
    )
    .unwrap();
    symlink(".env", scratch.project.join("plain.txt")).unwrap();
    for (flag, file, cause) in [
        ("--dataset", ".env", "a file of credentials"),
        ("--dataset", "plain.txt", "a file of credentials"),
        ("--source-context", ".env", "that a model may see"),
        ("--prompt-file", "notes.md", "leads out of the repository"),
        ("--dataset", "/dev/zero", "must be a file"),
    ] {
        let ran = scratch.aq(&["review", flag, file]);
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{ran:?}");
    }
    assert_eq!(prompt(&scratch), None);
}

#[test]
fn an_unreadable_file_or_folder_is_named_and_the_rest_is_reviewed() {
    let scratch = edited(&[("tracked/a.py", "a\n")]);
    let closed = ["closed.py", "folder", "tracked"].map(|name| scratch.project.join(name));
    scratch.write("closed.py", "a\n");
    scratch.write("folder/a.py", "a\n");
    scratch.write("tracked/a.py", "edited\n");
    let set_mode = |mode| {
        for path in &closed {
            std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
        }
    };
    set_mode(0);
    let mut aq = scratch.aq_command(&[]);
    // Root reads everything, so it hands the folder and a copy of aq to a user who does not.
    if std::fs::read(&closed[0]).is_ok() {
        let script = "cp \"$0\" ../aq && chown -hR 65534 ..";
        let mut hand_over = scratch.command("/bin/sh");
        assert!(
            hand_over
                .env("PATH", "/usr/bin:/bin")
                .args(["-c", script])
                .arg(aq.get_program())
                .status()
                .unwrap()
                .success()
        );
        aq = scratch.command(scratch.root.join("aq"));
        aq.uid(65534).gid(65534);
    }
    let ran = Ran::from(aq.args(["review", "--engine", "offline"]).output().unwrap());
    set_mode(0o755);
    assert_eq!(ran.code, 2);
    assert!(
        ran.stdout
            .contains("not reviewed (unreadable): closed.py, folder/, tracked/\n"),
        "{ran:?}"
    );
    assert!(ran.stdout.contains("1 of 4 files checked"));
}
