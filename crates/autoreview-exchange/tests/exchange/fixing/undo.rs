//! No work is lost.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use aq_core::machine::Outcome;
use autoreview_exchange::fix::Fixer;
use autoreview_exchange::worktree::Undone;

use super::{critic, criticise};
use crate::project::Project;
use crate::scripted::Scripted;

/// The mode and the bytes or target of everything in the work tree.
fn contents(project: &Project) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![project.root.clone()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|it| !it.ends_with(".git"))
        {
            let metadata = path.symlink_metadata().unwrap();
            let target =
                fs::read_link(&path).map(|target| target.into_os_string().into_encoded_bytes());
            found.insert(
                path.clone(),
                (
                    metadata.mode(),
                    target.or_else(|_| fs::read(&path)).unwrap_or_default(),
                ),
            );
            folders.extend(metadata.is_dir().then_some(path));
        }
    }
    found
}

fn refused(undone: &Undone) -> Vec<String> {
    undone
        .refused
        .iter()
        .map(|(path, why)| format!("{}: {why}", path.display()))
        .collect()
}

#[tokio::test]
async fn undo_gives_back_every_byte_and_mode_whatever_a_fixer_did() {
    let project = Project::unborn();
    project.sh(
        "git config core.autocrlf true; git config filter.rot.clean 'tr a-z b-za'; git config filter.rot.smudge 'tr b-za a-z'
        echo '*.rot filter=rot' > .gitattributes; printf '.env\\nbuild/\\n' > .gitignore; echo plain > secret.rot
        printf 'one\\r\\ntwo\\nthree\\r\\n' > mixed.txt; echo x > private; chmod 600 private; echo x > tool; chmod 755 tool
        mkdir -p dir/deep build; echo x > dir/deep/f; echo x > file; ln -s file link; echo x > kept; echo x > a.py
        git add -A 2> /dev/null; git commit -qm First
        echo ONLY=copy > .env; echo x > build/out; echo 'y = BUG' > a.py; echo x > untracked; chmod 640 untracked
        echo x > \"$(printf 'odd\\n name')\"; echo staged > kept; git add kept 2> /dev/null; echo x > stashed; git stash -qu -- stashed",
    );
    let before = contents(&project);
    let editor = project.editor(
        "test ! -f ../done || exit 0; touch ../done
        for name in a.py mixed.txt private secret.rot odd* kept; do echo fixed > \"$name\"; done; chmod 644 private tool
        rm -r untracked dir file; echo x > dir; mkdir -p file new/deep; echo x > file/inner; echo x > new/deep/f
        rm link; ln -s tool link; : > .gitignore",
    );
    let git_dir = project.git_dir();
    project.fix(&critic(&[]), Fixer::InPlace(&editor)).await;
    project.git(&["gc", "--quiet", "--prune=now"]);
    let index = git_dir[&project.root.join(".git/index")].clone();
    assert!(contents(&project) != before);

    let undone = project.undo().await;
    assert_eq!((refused(&undone), undone.has_blind_spot), (vec![], true));
    assert_eq!(contents(&project), before);
    assert!(fs::read(project.root.join(".git/index")).unwrap() == index);
    assert_eq!(project.git(&["stash", "list"]).lines().count(), 1);
    assert_eq!(
        fs::read_to_string(undone.copies.unwrap().join("replaced/a.py")).unwrap(),
        "fixed\n"
    );
    assert_eq!(project.undo().await, Undone::default());
}

#[tokio::test]
async fn undo_works_after_a_fixer_that_commits() {
    let project = Project::new(&[("a.py", "x\n"), ("clean.py", "clean\n")]);
    project.write("a.py", "y = BUG\n");
    let before = contents(&project);
    let editor = project.editor(
        "echo y > a.py; echo z > clean.py; echo z > new.py; git add -A; git commit -qm Fix",
    );
    project
        .fix(&critic(&[]), Fixer::InPlace(&editor))
        .await
        .ends(Outcome::Approved, 0);
    project.undo().await;
    assert_eq!(contents(&project), before);
}

#[tokio::test]
async fn undo_refuses_a_file_that_was_edited_since_and_restores_the_rest() {
    let project = Project::new(&[]);
    project.sh("echo 'a = BUG' > a.py; echo 'b = BUG' > b.py; chmod 600 b.py");
    let model = critic(&[&[
        ["a.py", "BUG", "1"],
        ["b.py", "BUG", "1"],
        ["c.py", "", "c = 1\n"],
    ]]);
    project
        .fix(&model, Fixer::Model)
        .await
        .ends(Outcome::Approved, 0);
    assert_eq!(
        project.root.join("b.py").metadata().unwrap().mode() & 0o777,
        0o600
    );
    project.sh("echo mine >> a.py; echo mine >> c.py");

    let undone = project.undo().await;
    assert_eq!(
        refused(&undone),
        ["a.py: it was edited since", "c.py: it was edited since"]
    );
    assert_eq!(
        project.sh("cat a.py b.py c.py"),
        "a = 1\nmine\nb = BUG\nc = 1\nmine\n"
    );
    assert_eq!(
        fs::read_to_string(undone.copies.unwrap().join("before/a.py")).unwrap(),
        "a = BUG\n"
    );
    project.write("a.py", "a = 1\n");
    assert_eq!(project.undo().await.restored, [Path::new("a.py")]);
}

#[tokio::test]
async fn undo_refuses_a_file_that_a_person_edited_between_two_fixes() {
    let project = Project::new(&[]);
    project.write("a.py", "a = BUG\n");
    let model = Scripted::new(|request| {
        if project.read("a.py") == "a = 2 * BUG\n" {
            project.write("a.py", "a = 2 * BUG\nmine\n");
        }
        Ok(criticise(request).to_string())
    });
    let editor = project.editor("if grep -q mine a.py; then printf 'a = 1\\nmine\\n'; else echo 'a = 2 * BUG'; fi > ../a; cat ../a > a.py");
    project
        .fix(&model, Fixer::InPlace(&editor))
        .await
        .ends(Outcome::Approved, 0);
    assert_eq!(
        refused(&project.undo().await),
        ["a.py: it was edited since"]
    );
    assert_eq!(project.read("a.py"), "a = 1\nmine\n");
}

#[tokio::test]
async fn a_loop_that_changes_nothing_leaves_the_last_ones_undo() {
    let project = Project::new(&[("review-rules.md", "---\nchecks: ['true']\n---\n")]);
    project.write("a.py", "a = BUG\n");
    project
        .fix(&critic(&[&[["a.py", "BUG", "1"]]]), Fixer::Model)
        .await
        .ends(Outcome::Approved, 0);
    project
        .fix(&critic(&[]), Fixer::Model)
        .await
        .ends(Outcome::Approved, 0);
    project.undo().await;
    assert_eq!(project.read("a.py"), "a = BUG\n");
}

#[tokio::test]
async fn a_damaged_copy_is_never_written_and_nothing_is_written_through_a_link() {
    let project = Project::new(&[]);
    project.sh("mkdir dir ../out; echo 'a = BUG' > a.py; echo 'b = BUG' > dir/b.py");
    let editor = project.editor("echo 'a = 1' > a.py; rm dir/b.py");
    project
        .fix(&critic(&[]), Fixer::InPlace(&editor))
        .await
        .ends(Outcome::Approved, 0);
    project.sh("rmdir dir; ln -s ../out dir; echo rot > \"$(grep -l 'a = BUG' ../state/places/*/checkpoint/blobs/*)\"");
    let undone = project.undo().await;
    assert_eq!(
        refused(&undone),
        [
            "a.py: aq's copy of it is damaged",
            "dir/b.py: something else is in its place"
        ]
    );
    assert_eq!(project.sh("cat a.py; ls ../out"), "a = 1\n");
}

#[tokio::test]
async fn taking_a_fix_back_spares_and_names_the_files_that_may_be_the_users() {
    let rules = (
        "review-rules.md",
        "---\nchecks: ['grep -q keep a.py']\n---\n",
    );
    let project = Project::new(&[rules, ("mine.py", "old\n"), ("named.py", "old\n")]);
    project.write("a.py", "keep = BUG\n");
    project.write("of_the_change.py", "old\n");
    let editor = project.editor(
        "test ! -f ../done || exit 0; touch ../done
        for name in a.py named.py mine.py draft.py of_the_change.py; do echo new > $name; done
        echo 'I also edited named.py.'",
    );
    let fixed = project.fix(&critic(&[]), Fixer::InPlace(&editor)).await;
    assert_eq!(
        project.sh("cat a.py named.py mine.py draft.py of_the_change.py"),
        "keep = BUG\nold\nnew\nnew\nnew\n"
    );
    let left = fixed
        .report
        .notes
        .iter()
        .filter(|note| note.contains("stays as it is"));
    assert_eq!(left.count(), 3, "{:?}", fixed.report.notes);
}

#[tokio::test]
async fn a_fix_keeps_owners_and_names_every_file_that_it_edited() {
    let project = Project::new(&[("old.py", "old\n")]);
    project.write("a.py", "a = BUG\n");
    // Only root can give files away. For anyone else, the owner is the same all along.
    project.run("chown", &["4321:4321", "a.py"]);
    std::fs::create_dir(project.root.join("lib")).unwrap();
    project.run("chown", &["4321:4321", "lib"]);
    let owner = |path: &str| project.root.join(path).metadata().unwrap().uid();
    let before = owner("a.py");
    let model = critic(&[&[
        ["a.py", "BUG", "1"],
        ["old.py", "old", "new"],
        ["lib/new/b.py", "", "b\n"],
    ]]);
    let fixed = project.fix(&model, Fixer::Model).await;
    assert_eq!(["a.py", "lib/new", "lib/new/b.py"].map(owner), [before; 3]);
    assert_eq!(
        fixed.report.notes[0],
        "the loop edited a.py, lib/new/b.py, old.py"
    );
}

#[tokio::test]
async fn undo_restores_an_ignored_file_of_credentials() {
    let project = Project::new(&[(".gitignore", ".env\n")]);
    project.sh("echo 'a = BUG' > a.py; echo ONLY=copy > .env");
    let editor = project.editor("echo 'a = 1' > a.py; echo GONE=1 > .env");
    project.fix(&critic(&[]), Fixer::InPlace(&editor)).await;
    project.undo().await;
    assert_eq!(project.read(".env"), "ONLY=copy\n");
}
