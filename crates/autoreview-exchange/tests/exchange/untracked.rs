//! Many untracked files are stored without git's help, and remembered. The tree is still the one git would make.

use std::fs::{self, File};
use std::time::Duration;

use aq_core::os::Store;
use autoreview_exchange::worktree::{WatchedFolder, Workspace};
use autoreview_exchange::{Repository, RulesSource};

use crate::project::{Project, edits};

fn add_notes(project: &Project, word: &str) {
    for n in 0..100 {
        project.write(format!("notes/{n}.txt"), format!("{word} {n}\n"));
    }
}

/// A file that has only just changed is never remembered.
fn let_files_settle() {
    std::thread::sleep(Duration::from_millis(50));
}

fn state(project: &Project) -> Store {
    Store::new(project.home.join("state"))
}

async fn our_tree(project: &Project) -> String {
    let repository = Repository::open(&project.root, &project.env).await.unwrap();
    let repository = repository.keep_objects_in(&state(project)).unwrap();
    repository.snapshot().await.unwrap().tree
}

/// Made in a copy, so that git's objects cannot stand in for ours.
fn gits_tree(project: &Project) -> String {
    let script =
        "rm -rf ../copy && cp -a . ../copy && cd ../copy && git add --all && git write-tree";
    let output = project.run("sh", &["-c", script]);
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[tokio::test]
async fn the_tree_is_gits_own_in_both_object_formats() {
    for format in ["sha1", "sha256"] {
        let project = Project::unborn();
        fs::remove_dir_all(project.root.join(".git")).unwrap();
        project.git(&["init", "--quiet", "--object-format", format]);
        add_notes(&project, "note");
        project.write(".gitattributes", "*.bat text\n*.c ident\n");
        project.write("run.bat", "echo one\r\necho two\r\n");
        project.write("main.c", "/* $Id: old $ */\n");
        project.write("run.sh", "exit 0\n");
        project.chmod("run.sh", 0o755);
        project.write("empty", "");
        project.write("same as/0.txt", "note 0\n");
        project.write("\"quoted\".txt", "q\n");
        project.write("large.txt", "a line\n".repeat(30_000));
        project.write("picture.png", [0x89, b'P', 0, 0xff]);
        std::os::unix::fs::symlink("run.sh", project.root.join("link")).unwrap();
        let_files_settle();

        let expected = gits_tree(&project);
        assert_eq!(our_tree(&project).await, expected, "{format}");
        assert_eq!(our_tree(&project).await, expected, "{format}, remembered");
    }
}

#[tokio::test]
async fn no_change_hides_behind_what_is_remembered() {
    let project = Project::new(&[("app.py", "a\n")]);
    add_notes(&project, "note");
    let with_the_old_size_and_time = |project: &Project| {
        let path = project.root.join("notes/1.txt");
        let modified = path.metadata().unwrap().modified().unwrap();
        project.write("notes/1.txt", "NOTE 1\n");
        File::open(path).unwrap().set_modified(modified).unwrap();
    };
    let changes: [&dyn Fn(&Project); 8] = [
        &|_| {},
        &with_the_old_size_and_time,
        &|project| project.remove("notes/2.txt"),
        &|project| project.chmod("notes/3.txt", 0o755),
        &|project| project.write("app.py", "b\n"),
        &|project| project.write(".git/info/exclude", "4.txt\n"),
        &|project| drop(project.git(&["add", "notes/5.txt"])),
        &|project| add_notes(project, "rewritten"),
    ];
    for (step, change) in changes.into_iter().enumerate() {
        change(&project);
        let_files_settle();
        assert_eq!(our_tree(&project).await, gits_tree(&project), "step {step}");
    }
}

#[tokio::test]
async fn tidying_drops_old_content_and_keeps_what_is_remembered() {
    let project = Project::new(&[("app.py", "a\n")]);
    let folder = WatchedFolder::Repository(project.root.clone());
    let state = state(&project);
    let workspace = Workspace::open(folder, &state, &project.env);
    let workspace = workspace.await.unwrap();
    for word in ["first", "second"] {
        add_notes(&project, word);
        let_files_settle();
        workspace.snapshot(None).await.unwrap();
    }
    let packs = || {
        let listed = project.run("find", &["../state", "-name", "*.pack"]).stdout;
        String::from_utf8(listed).unwrap().lines().count()
    };
    assert_eq!(packs(), 2);
    for _ in 0..64 {
        workspace.tidy(Vec::new).await.unwrap();
    }
    assert_eq!(packs(), 1);

    let before = workspace.snapshot(None).await.unwrap();
    project.write("notes/7.txt", "edited\n");
    let after = workspace.snapshot(Some(&before)).await.unwrap();
    let rules = RulesSource::default();
    let difference = workspace.compare(&before, &after, &rules).await.unwrap();
    assert_eq!(edits(&difference.change), ["-second 7", "+edited"]);
}
