//! Every kind of file is either reviewed or listed with its reason.

use std::os::unix::fs::symlink;

use autoreview_exchange::{
    ChangeKind, Options, PathFilter, Repository, Review, RulesSource, Status,
};

use crate::project::{LOCAL, Project, between, edits, paths, token};
use crate::scripted::{Scripted, answer, claim};

#[tokio::test]
async fn odd_names_and_lines_that_look_like_headers_are_read_literally() {
    let names = [
        "-rf",
        ":(top)x",
        "app/(shop)/größe.py",
        "line\nbreak\r",
        "q\"t.py",
        "tab\t ",
        "x b/y.py",
    ];
    let project = Project::new(
        &[
            &names.map(|name| (name, "a\n"))[..],
            &[("s.sql", "-- a/z\n")],
        ]
        .concat(),
    );
    names.iter().for_each(|name| project.write(name, "b\n"));
    project.write("s.sql", "++ b/z\n");

    let mut expected = [&names[..], &["s.sql"]].concat();
    expected.sort_unstable();
    assert_eq!(paths(&project.change().await), expected);
    let (report, sent) = project.review().await;
    assert_eq!(report.review_status, Status::ScopedClean);
    assert!(
        sent.contains("=== line\\nbreak\\r (modified)") && sent.contains("1 +++ b/z"),
        "{sent}"
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_name_that_is_not_utf8_is_reviewed() {
    use std::os::unix::ffi::OsStrExt;
    let project = Project::new(&[]);
    project.write(std::ffi::OsStr::from_bytes(b"caf\xe9.py"), "x = 1\n");
    assert_eq!(paths(&project.change().await), ["caf\\xe9.py"]);
}

#[tokio::test]
async fn a_clean_crlf_checkout_has_nothing_to_review() {
    let project = Project::unborn();
    project.git(&["config", "--global", "core.autocrlf", "true"]);
    project.write("w.txt", "a\r\nb\r\n");
    project.commit();
    project.run("touch", &["-t", "203001010000", "w.txt"]);
    let (report, sent) = project.review().await;
    assert_eq!(
        (report.review_status, sent.as_str()),
        (Status::NothingToReview, "")
    );
}

#[tokio::test]
async fn text_in_any_common_encoding_is_shown_as_text() {
    let utf16 = |text: &str| {
        Vec::from_iter(
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        )
    };
    let project = Project::new(&[("crlf.py", "a = 1\r\nb = 2\r\n")]);
    project.write("latin.py", b"s = 'caf\xe9'\n");
    project.write("wide.ps1", utf16("$a = 'é'\r\n"));
    project.commit();
    project.write("crlf.py", "a = 1\r\nb = 3\r\n");
    // Decoded with loss, both versions would be the same.
    project.write("latin.py", b"s = 'caf\xe8'\n");
    project.write("wide.ps1", utf16("$a = 'ü'\r\n"));
    let expected = [
        "-b = 2",
        "+b = 3",
        "-s = 'café'",
        "+s = 'cafè'",
        "-$a = 'é'",
        "+$a = 'ü'",
    ];
    assert_eq!(edits(&project.change().await), expected);
}

#[tokio::test]
async fn a_change_without_changed_lines_is_still_described() {
    let project = Project::new(&[("ends.py", "a\nb\n"), ("run.sh", "true\n")]);
    project.write("ends.py", "a\r\nb\r\n");
    project.chmod("run.sh", 0o755);
    project.write("empty.py", "");
    let (_, sent) = project.review().await;
    for header in [
        "empty.py (added)",
        "ends.py (modified; line ends changed from LF to CRLF)",
        "run.sh (modified; now executable)",
    ] {
        assert!(sent.contains(header), "{sent}");
    }
}

#[tokio::test]
async fn a_pure_rename_is_listed_once_and_sends_no_lines() {
    let long: String = (0..3000).map(|n| format!("line_{n} = {n}\n")).collect();
    let project = Project::new(&[("old.py", &long)]);
    std::fs::rename(project.root.join("old.py"), project.root.join("new.py")).unwrap();
    let (report, sent) = project.review().await;
    assert_eq!(
        Vec::from_iter(report.files.iter().map(|file| &file.path)),
        ["new.py"]
    );
    assert!(
        sent.contains("=== new.py (renamed from old.py)") && !sent.contains("line_1"),
        "{sent}"
    );
}

#[tokio::test]
async fn a_name_that_says_token_or_private_withholds_nothing() {
    let project = Project::new(&[
        ("Status.swift", "\"bad-token\" => \"expired\",\n"),
        ("tokens.json", "[1]\n"),
    ]);
    project.remove("Status.swift");
    project.write("private/x.rs", "fn hidden() {}\n");
    project.write("tokenizer.rs", "fn split() {}\n");
    project.write("tokens.json", "[2]\n");
    let (report, sent) = project.review().await;
    assert!(report.files.len() == 4 && report.files.iter().all(|file| file.reviewed));
    for line in [
        "-\"bad-token\" => \"expired\",",
        "+fn hidden() {}",
        "+fn split() {}",
        "+[2]",
    ] {
        assert!(sent.contains(line), "{sent}");
    }
}

#[tokio::test]
async fn what_is_not_for_a_model_is_listed_and_the_rest_is_reviewed() {
    let project = Project::new(&[
        (".gitattributes", "api/** linguist-generated\n"),
        ("api/client.py", "a\n"),
        ("pb.go", "// Code generated by protoc. DO NOT EDIT.\n"),
    ]);
    project.write("gone.png", [0xff, 0, 1].repeat(40));
    project.commit();
    project.remove("gone.png");
    project.write("logo.png", b"\x89PNG\r\n\x1a\n\0\0\x01\xff\xfe\0\0");
    project.write("Cargo.lock", "version = 4\n");
    project.write("api/client.py", "b\n");
    project.write(
        "pb.go",
        "// Code generated by protoc. DO NOT EDIT.\nvar x\n",
    );
    project.write(".env", "MODE=fast\n");
    project.write("main.py", "print(1)\n");
    assert_eq!(
        paths(&project.change().await),
        [
            ".env (secret-file)",
            "Cargo.lock (generated)",
            "api/client.py (generated)",
            "gone.png (binary)",
            "logo.png (binary)",
            "main.py",
            "pb.go (generated)",
        ]
    );
    let (report, sent) = project.review().await;
    assert_eq!(report.review_status, Status::ScopedClean);
    assert!(sent.contains("+print(1)") && !sent.contains("MODE") && !sent.contains("var x"));
}

#[test]
fn a_header_marks_a_file_as_generated_only_if_it_speaks_of_that_file() {
    for (header, is_generated) in [
        ("// Code generated by protoc. DO NOT EDIT.", true),
        (
            "# Generated by the protocol buffer compiler.  DO NOT EDIT!",
            true,
        ),
        ("# This file is automatically @generated by Cargo.", true),
        (" * @generated SignedSource<<0123>>", true),
        (
            "/* DO NOT EDIT THIS FILE - it is machine generated */",
            true,
        ),
        ("<!-- WARNING: AUTO-GENERATED FILE, DO NOT EDIT -->", true),
        (
            "-- This file was generated from schema.yml; do not edit it.",
            true,
        ),
        (
            "# Writes api.py, which is generated. Do not edit api.py by hand; edit this script.",
            false,
        ),
        ("# Generated code goes to api.py. Do not edit that.", false),
        (
            "# Do not edit api.py: it is generated by this script.",
            false,
        ),
        ("// Puts @generated at the top of each output.", false),
    ] {
        let change = between(
            &[("a.py", header)],
            &[("a.py", &format!("{header}\nx = 1\n"))],
        );
        assert_eq!(
            paths(&change),
            [if is_generated {
                "a.py (generated)"
            } else {
                "a.py"
            }],
            "{header}"
        );
    }
}

#[tokio::test]
async fn only_binaries_are_nothing_to_review_and_only_secrets_are_not_checked() {
    let project = Project::new(&[]);
    project.write("logo.png", b"\x89PNG\r\n\x1a\n\0\0");
    let (report, _) = project.review().await;
    assert_eq!(report.review_status, Status::NothingToReview);
    assert!(report.overall_explanation.contains("logo.png (binary)"));
    project.write(".env", "MODE=fast\n");
    assert_eq!(project.review().await.0.review_status, Status::Incomplete);
}

#[tokio::test]
async fn a_renamed_secret_file_stays_secret() {
    let project = Project::new(&[(".env", "A=plum\nB=pear\nC=fig\nD=lime\n")]);
    project.git(&["mv", ".env", "notes.txt"]);
    project.write("notes.txt", "A=plum\nB=pear\nC=fig\nD=kiwi\n");
    let change = project.change().await;
    assert_eq!(paths(&change)[0], "notes.txt (secret-file)");
    assert_eq!(change.read("notes.txt").await.unwrap(), None);
}

#[tokio::test]
async fn a_link_is_reviewed_as_its_target_and_never_followed() {
    let project = Project::new(&[("folder/a.py", "inside\n")]);
    project.write("../outside/a.py", "private\n");
    symlink("../outside/a.py", project.root.join("link")).unwrap();
    std::fs::remove_dir_all(project.root.join("folder")).unwrap();
    symlink("../outside", project.root.join("folder")).unwrap();
    let (_, sent) = project.review().await;
    assert!(
        sent.contains("+../outside/a.py") && sent.contains("-inside") && !sent.contains("private"),
        "{sent}"
    );
}

#[tokio::test]
async fn a_file_and_a_folder_can_swap_places() {
    let project = Project::new(&[("a", "file\n"), ("b/c", "nested\n")]);
    project.remove("a");
    project.write("a/d", "now nested\n");
    std::fs::remove_dir_all(project.root.join("b")).unwrap();
    project.write("b", "now a file\n");
    assert_eq!(paths(&project.change().await), ["a", "a/d", "b", "b/c"]);
}

#[tokio::test]
async fn a_bug_that_is_only_staged_is_found() {
    let project = Project::new(&[("a.py", "x = 1\n")]);
    project.write("a.py", "x = 1 / 0\n");
    project.git(&["add", "a.py"]);
    project.write("a.py", "x = 1\n");
    let model = Scripted::finding(vec![claim("a.py", 1, "x = 1 / 0")]);
    let report = Review::new(&project.change().await, Options::default())
        .run(&model)
        .await;
    assert_eq!(report.findings[0].side, aq_core::finding::Side::Staged);
    assert_eq!(report.files.len(), 1);
}

#[tokio::test]
async fn a_submodule_is_its_commit_and_uncommitted_work_in_it_is_a_gap() {
    let (project, library) = (Project::new(&[]), Project::new(&[("lib.py", "a\n")]));
    project.git(&[
        "submodule",
        "--quiet",
        "add",
        library.root.to_str().unwrap(),
        "lib",
    ]);
    project.commit();
    project.write("lib/lib.py", "b\n");
    assert_eq!(paths(&project.change().await), ["lib (nested-repository)"]);
    assert_eq!(project.review().await.0.review_status, Status::Incomplete);

    project.git(&[
        "-C",
        "lib",
        "commit",
        "--quiet",
        "--all",
        "--message",
        "Work",
    ]);
    let id = project.git(&["-C", "lib", "rev-parse", "HEAD"]);
    assert_eq!(
        edits(&project.change().await)[1],
        format!("+Subproject commit {id}")
    );
}

#[tokio::test]
async fn the_report_says_that_a_submodules_commits_were_not_read() {
    let (project, library) = (Project::new(&[]), Project::new(&[("lib.py", "a\n")]));
    project.git(&[
        "submodule",
        "--quiet",
        "add",
        library.root.to_str().unwrap(),
        "lib",
    ]);
    project.commit();
    project.git(&[
        "-C",
        "lib",
        "commit",
        "--quiet",
        "--allow-empty",
        "--message",
        "More",
    ]);
    let patch =
        autoreview_exchange::Change::from_patch(&project.run("git", &["diff"]).stdout).unwrap();
    for change in [project.change().await, patch] {
        let notes = Review::new(&change, Options::default()).offline().notes;
        assert!(
            matches!(&notes[..], [note] if note.starts_with("lib ") && note.contains("not the commits")),
            "{notes:?}"
        );
    }
}

#[tokio::test]
async fn a_repository_with_no_commit_is_all_new() {
    let project = Project::unborn();
    project.write("a.py", "a\n");
    let change = project.capture(&crate::project::AUTO).await.unwrap();
    assert_eq!(
        (change.files[0].path.as_str(), &change.files[0].kind),
        ("a.py", &ChangeKind::Added)
    );
}

#[tokio::test]
async fn a_subfolder_and_a_linked_worktree_see_their_own_whole_tree() {
    let mut project = Project::new(&[("top.py", "a\n"), ("sub/low.py", "a\n")]);
    project.git(&["worktree", "add", "--quiet", "-b", "side", "../side"]);
    project.write("top.py", "main\n");
    project.root = project.home.join("side");
    project.write("top.py", "side\n");
    let repository = Repository::open(&project.root.join("sub"), &project.env)
        .await
        .unwrap();
    assert_eq!(
        edits(
            &repository
                .capture(&LOCAL, &RulesSource::default())
                .await
                .unwrap()
        ),
        ["-a", "+side"]
    );
}

#[tokio::test]
async fn paths_narrow_the_review_and_a_mistyped_one_is_an_error() {
    let project = Project::new(&[]);
    ["a.py", "sub/b.py", "sub/c.rs"]
        .iter()
        .for_each(|path| project.write(path, path));
    let only = async |typed: &str| {
        let filter = PathFilter::new(&project.root, &project.root.join("sub"), &[typed.into()])?;
        project
            .change()
            .await
            .only(&filter)
            .map(|change| paths(&change))
    };
    assert_eq!(
        only("*.py").await.unwrap(),
        ["a.py (excluded)", "sub/b.py", "sub/c.rs (excluded)"]
    );
    assert_eq!(
        only(".").await.unwrap(),
        ["a.py (excluded)", "sub/b.py", "sub/c.rs"]
    );
    assert!(
        only("typo.py")
            .await
            .unwrap_err()
            .to_string()
            .contains("matches no file")
    );
    assert!(
        only("../..")
            .await
            .unwrap_err()
            .to_string()
            .contains("outside the repository")
    );
}

#[tokio::test]
async fn an_edit_during_the_review_counts_only_if_it_is_to_reviewed_content() {
    let project = Project::new(&[("a.py", "a\n"), ("other.py", "a\n")]);
    for (path, expected) in [
        ("other.py", Status::ScopedClean),
        ("new.txt", Status::ScopedClean),
        ("a.py", Status::Incomplete),
    ] {
        project.write("a.py", "b\n");
        let model = Scripted::new(|request| {
            project.write(path, "meanwhile\n");
            Ok(answer(request, &[]).to_string())
        });
        assert_eq!(
            Review::new(&project.change().await, Options::default())
                .run(&model)
                .await
                .review_status,
            expected
        );
    }
}

#[tokio::test]
async fn a_secret_is_masked_on_added_removed_and_context_lines_and_in_the_answer() {
    let secret = token();
    let project = Project::new(&[("a.py", &format!("kept = '{secret}'\nold = '{secret}'\n"))]);
    project.write("a.py", format!("kept = '{secret}'\nnew = '{secret}'\n"));
    let echo = crate::scripted::with(
        claim("a.py", 2, "new = '[masked:github-token]'"),
        "body",
        format!("It is {secret}"),
    );
    let model = Scripted::finding(vec![echo]);
    let options = Options {
        instructions: vec![format!("Use {secret}")],
        ..Options::default()
    };
    let report = Review::new(&project.change().await, options)
        .run(&model)
        .await;
    assert_eq!(model.sent().matches("[masked:github-token]").count(), 4);
    assert_eq!(report.findings.len(), 1);
    assert!(!(model.sent() + &serde_json::to_string(&report).unwrap()).contains(&secret));
}
