//! Capture writes nothing of the user's, runs nothing of the repository's, and lets no edit hide.

use std::fs::File;
use std::time::Duration;

use autoreview_exchange::{Repository, Status, Target};

use crate::project::{Project, edits, paths, token};

/// Writes a script that leaves a mark if it is ever run.
fn trap(project: &Project, path: &str) -> String {
    project.write(
        path,
        format!(
            "#!/bin/sh\necho \"$0\" >> '{}/ran'\ncat\n",
            project.home.display()
        ),
    );
    project.chmod(path, 0o755);
    project.root.join(path).to_str().unwrap().to_owned()
}

#[tokio::test]
async fn no_program_that_the_repository_names_is_run() {
    let mut project = Project::new(&[
        (".gitattributes", "*.dat filter=x=y\n*.py diff=x\n"),
        ("a.dat", "a\n"),
        ("a.py", "a\n"),
    ]);
    let script = trap(&project, ".git/hooks/post-index-change");
    for key in [
        "filter.x=y.clean",
        "filter.x=y.process",
        "core.fsmonitor",
        "diff.external",
        "diff.x.textconv",
        "core.pager",
    ] {
        project.git(&["config", key, &script]);
    }
    project.git(&["config", "filter.x=y.required", "true"]);
    trap(&project, "bin/git");
    let path = format!(
        "{}/bin:bin::{}",
        project.root.display(),
        project.env.get("PATH").unwrap()
    );
    project.env = project.env.with("PATH", path);
    project.write("a.dat", "b\n");
    project.write("a.py", "b\n");
    assert_eq!(
        paths(&project.change().await),
        ["a.dat (filtered)", "a.py", "bin/git"]
    );
    assert!(!project.home.join("ran").exists());
}

#[tokio::test]
async fn the_git_directory_is_not_written_even_with_a_split_index() {
    let project = Project::new(&[("a.py", "a\n")]);
    project.git(&["config", "core.splitIndex", "true"]);
    project.git(&["config", "core.untrackedCache", "true"]);
    project.git(&["update-index", "--split-index"]);
    project.write("a.py", "b\n");
    project.write("new.py", "c\n");
    let before = project.git_dir();
    assert_eq!(project.review().await.0.review_status, Status::ScopedClean);
    assert!(before == project.git_dir());
}

#[tokio::test]
async fn a_partial_clone_fetches_nothing_and_does_not_pass_on_what_it_lacks() {
    let mut project = Project::new(&[("a.py", "first\n")]);
    project.write("a.py", "second\n");
    project.commit();
    project.git(&["config", "uploadpack.allowFilter", "true"]);
    project.clone_with(&["--filter=blob:none"]);
    let before = project.git_dir();
    if let Ok(change) = project.capture(&Target::Commit("HEAD".into())).await {
        assert_eq!(paths(&change), ["a.py (unreadable)"]);
    }
    assert!(before == project.git_dir());
}

#[tokio::test]
async fn the_plaintext_of_an_encrypted_file_is_never_sent() {
    let project = Project::unborn();
    project.git(&["config", "filter.crypt.clean", "tr a-y b-z"]);
    project.write(".gitattributes", "vault.txt filter=crypt\n");
    project.write("vault.txt", "plaintext\n");
    project.commit();
    project.run("touch", &["-t", "203001010000", "vault.txt"]);
    project.write("a.py", "a\n");
    let (report, sent) = project.review().await;
    assert_eq!(report.review_status, Status::ScopedClean);
    assert!(!sent.contains("plaintext"));
    assert_eq!(
        project.change().await.read("vault.txt").await.unwrap(),
        None
    );

    // Taking the attribute away does not release it either.
    project.remove(".gitattributes");
    assert!(!project.review().await.1.contains("plaintext"));
}

#[tokio::test]
async fn a_filter_that_the_change_adds_leaves_it_incomplete() {
    let project = Project::new(&[("a.py", "a\n")]);
    project.write(".gitattributes", "*.py filter=lfs\n");
    project.write("a.py", "b\n");
    assert_eq!(
        paths(&project.change().await),
        [".gitattributes", "a.py (newly-filtered)"]
    );
    assert_eq!(project.review().await.0.review_status, Status::Incomplete);
}

#[tokio::test]
async fn an_edit_of_the_same_size_and_time_is_seen() {
    let project = Project::new(&[("a.py", "a\n")]);
    let (file, index) = (project.root.join("a.py"), project.root.join(".git/index"));
    let then = file.metadata().unwrap().modified().unwrap();
    project.git(&["config", "core.trustctime", "false"]);
    project.write("a.py", "b\n");
    for path in [file, index] {
        File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_modified(then)
            .unwrap();
    }
    assert_eq!(edits(&project.change().await), ["-a", "+b"]);
}

#[tokio::test]
async fn no_index_bit_hides_an_edit() {
    let project = Project::new(&[("assumed.py", "a\n"), ("skipped.py", "a\n")]);
    project.git(&["config", "core.ignoreStat", "true"]);
    project.write("unstatted.py", "a\n");
    project.commit();
    project.git(&["update-index", "--assume-unchanged", "assumed.py"]);
    project.git(&["update-index", "--skip-worktree", "skipped.py"]);
    let names = ["assumed.py", "skipped.py", "unstatted.py"];
    names
        .iter()
        .for_each(|name| project.write(name, "edited\n"));
    assert_eq!(paths(&project.change().await), names);
}

#[tokio::test]
async fn a_sparse_checkout_shows_its_new_files_and_no_deletions() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let project = Project::new(&[("in/a.py", "a\n"), ("out/b.py", "b\n")]);
        project.git(&["sparse-checkout", "set", "--cone", index, "in"]);
        project.write("out/new.py", "c\n");
        assert_eq!(paths(&project.change().await), ["out/new.py"]);
    }
}

#[tokio::test]
async fn settings_that_would_stop_git_or_alter_its_output_do_not() {
    let project = Project::new(&[("a.py", "a\n\nb\n")]);
    for (key, value) in [
        ("core.autocrlf", "true"),
        ("core.safecrlf", "true"),
        ("color.ui", "always"),
        ("diff.suppressBlankEmpty", "true"),
        ("diff.noprefix", "true"),
        ("status.showUntrackedFiles", "no"),
        ("diff.renames", "copies"),
    ] {
        project.git(&["config", "--global", key, value]);
    }
    project.write("a.py", "a\n\nc\n");
    project.write("mixed.py", "d\r\ne\n");
    assert_eq!(edits(&project.change().await), ["-b", "+c", "+d", "+e"]);
}

#[tokio::test]
async fn what_cannot_be_read_is_named_and_the_rest_is_reviewed() {
    let project = Project::new(&[("pipe.py", "a\n")]);
    project.remove("pipe.py");
    project.run("mkfifo", &["pipe.py"]);
    project.git(&["init", "--quiet", "nested"]);
    project.write("nested/a.py", "a\n");
    project.write("fine.py", "fine\n");
    assert_eq!(
        paths(&project.change().await),
        [
            "fine.py",
            "nested (nested-repository)",
            "pipe.py (unreadable)"
        ]
    );
    let (report, sent) = project.review().await;
    assert_eq!(
        (report.review_status, report.problems.len()),
        (Status::Incomplete, 2)
    );
    assert!(sent.contains("+fine"));
}

#[tokio::test]
async fn a_fifo_for_a_gitignore_ends_at_the_deadline() {
    let project = Project::new(&[("a.py", "a\n")]);
    project.run("mkfifo", &[".gitignore"]);
    let repository = Repository::open(&project.root, &project.env)
        .await
        .unwrap()
        .with_deadline(Duration::from_millis(300));
    assert!(
        repository
            .snapshot()
            .await
            .unwrap_err()
            .to_string()
            .contains("look for a FIFO")
    );
}

#[tokio::test]
async fn a_huge_file_is_never_stored_and_is_a_gap_only_if_it_is_text() {
    let project = Project::new(&[("a.py", "a\n")]);
    project.write("a.py", "b\n");
    File::create(project.root.join("disk.img"))
        .unwrap()
        .set_len(500 << 20)
        .unwrap();
    let store = aq_core::os::Store::new(project.home.join("objects"));
    let repository = Repository::open(&project.root, &project.env)
        .await
        .unwrap()
        .keep_objects_in(&store)
        .unwrap();
    repository.snapshot().await.unwrap();
    let stored = project.run(
        "find",
        &["../objects", "-type", "f", "!", "-name", "*.json"],
    );
    let stored = String::from_utf8(stored.stdout).unwrap();
    assert_eq!(stored.lines().count(), 2, "one blob and one tree: {stored}");
    assert_eq!(project.review().await.0.review_status, Status::ScopedClean);

    project.write("dump.sql", "insert into t values (1);\n".repeat(400_000));
    assert_eq!(
        paths(&project.change().await),
        ["a.py", "disk.img (binary)", "dump.sql (too-large)"]
    );
    assert_eq!(project.review().await.0.review_status, Status::Incomplete);
}

#[tokio::test]
async fn a_change_cannot_excuse_its_own_source() {
    let project = Project::new(&[("attr.py", "a\n"), ("marked.py", "a\n"), ("nul.py", "a\n")]);
    project.write(".gitattributes", "*.py -diff linguist-generated\n");
    project.write("attr.py", "b\n");
    project.write("marked.py", "# @generated\nb\n");
    project.write("new.py", "# Code generated by hand. DO NOT EDIT.\n");
    project.write("nul.py", "b = '\0'\n");
    assert_eq!(
        paths(&project.change().await),
        [".gitattributes", "attr.py", "marked.py", "new.py", "nul.py"]
    );
}

#[tokio::test]
async fn source_that_the_change_makes_git_ignore_is_named() {
    let project = Project::new(&[(".gitignore", "build/\n"), ("a.py", "a\n")]);
    project.write("build/out.py", "ignored before\n");
    project.write("sub/.gitignore", "*\n");
    project.write("sub/evil.py", "hidden\n");
    assert_eq!(
        paths(&project.change().await),
        [
            "sub/.gitignore (newly-ignored)",
            "sub/evil.py (newly-ignored)"
        ]
    );
    assert_eq!(project.review().await.0.review_status, Status::Incomplete);
}

#[tokio::test]
async fn text_is_checked_whatever_its_attributes_call_it() {
    let project = Project::new(&[(
        ".gitattributes",
        "a.sql -diff\nb.sql binary\nc.sql linguist-generated\n",
    )]);
    for path in ["a.sql", "b.sql", "c.sql"] {
        project.write(path, format!("{} HEAD\n{}\n", "<".repeat(7), token()));
    }
    assert_eq!(
        paths(&project.change().await),
        ["a.sql", "b.sql", "c.sql (generated)"]
    );
    let (report, _) = project.review().await;
    assert_eq!(
        (report.review_status, report.findings.len()),
        (Status::Findings, 6)
    );
}

#[tokio::test]
async fn attributes_outside_the_base_excuse_no_source() {
    for file in [
        ".git/info/attributes",
        "../.config/git/attributes",
        "../named-in-the-settings",
    ] {
        let project = Project::new(&[(".gitattributes", "api.py linguist-generated\n")]);
        if file.ends_with("settings") {
            project.git(&["config", "core.attributesFile", "~/named-in-the-settings"]);
        }
        project.write(
            file,
            "a.py -diff\nb.py linguist-generated\nc.* filter=strip\n",
        );
        ["a.py", "api.py", "b.py", "c.ipynb", "c.py"]
            .iter()
            .for_each(|path| project.write(path, path));
        assert_eq!(
            paths(&project.change().await),
            [
                "a.py",
                "api.py (generated)",
                "b.py",
                "c.ipynb (filtered)",
                "c.py (newly-filtered)"
            ],
            "{file}"
        );
    }
}

#[tokio::test]
async fn a_newly_ignored_folder_is_a_gap_if_it_hides_source_that_no_tool_wrote() {
    let project = Project::new(&[(".gitignore", "*_pb2.py\n"), ("src/a.py", "a\n")]);
    project.write(
        ".gitignore",
        "node_modules/\ntarget/\n.venv/\ndist/\npy312/\nlib/\n",
    );
    for path in [
        "node_modules/left-pad/index.js",
        "target/debug/out.rs",
        ".venv/bin/activate_this.py",
        "web/dist/app.js",
        "py312/pyvenv.cfg",
        "py312/bin/tool.py",
        "src/lib/data.csv",
        "src/lib/ignored_before_pb2.py",
        "src/lib/node_modules/a/index.js",
    ] {
        project.write(path, "x\n");
    }
    assert_eq!(project.review().await.0.review_status, Status::ScopedClean);

    project.write("src/lib/deep/x.py", "hidden\n");
    let (report, _) = project.review().await;
    assert_eq!(
        (report.review_status, report.problems.len()),
        (Status::Incomplete, 1)
    );
    assert!(
        report.problems[0].starts_with("src/lib/deep/x.py was not reviewed"),
        "{report:?}"
    );
}

#[tokio::test]
async fn many_hidden_files_are_all_listed_and_make_few_problems() {
    let project = Project::new(&[]);
    project.write(".gitignore", "lib/\n");
    (0..30).for_each(|n| project.write(format!("lib/{n}.py"), "x\n"));
    let (report, _) = project.review().await;
    assert_eq!(
        report
            .files
            .iter()
            .filter(|file| file.path.ends_with(".py"))
            .count(),
        30
    );
    assert_eq!(
        report.problems[20..],
        ["10 more files were not reviewed; the report lists them under `files`"]
    );
}
