//! What counts as a turn's change.

use std::time::UNIX_EPOCH;

use aq_core::turn::Span;
use autoreview_exchange::RulesSource;
use autoreview_exchange::fixing::{Difference, Moment, Place, Workspace};

use crate::project::{Project, edits, paths};

/// `a` has the lines 1 to 9. The remote's `main` is ahead by an edit of the first and a new file, and the
/// branch `other` edits the fifth.
fn project() -> Project {
    let mut project = Project::new(&[("a", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")]);
    project.clone_with(&[]);
    project.write("../edit", "sed \"s/^$1$/$2/\" a > a.new; mv a.new a\n");
    project.sh("git checkout -qb other; sh ../edit 5 other; git commit -qam Other; git checkout -q main
        cd ../project; sh ../edit 1 upstream; echo new > b; git add -A; git commit -qm Upstream");
    project
}

fn run(project: &Project, script: &str) {
    project.sh(&format!(
        "edit() {{ sh ../edit $1 $2; }}; commit() {{ git add -A; git commit -qm Work; }}\n{script}"
    ));
}

async fn compare(workspace: &Workspace, from: &Moment, to: &Moment) -> Difference {
    workspace.compare(from, to, &RulesSource::default()).await.unwrap()
}

async fn turn(project: &Project, script: &str) -> Difference {
    let start = project.workspace().await.moment(None).await.unwrap();
    run(project, script);
    let workspace = project.workspace().await;
    compare(&workspace, &start, &workspace.moment(None).await.unwrap()).await
}

#[tokio::test]
async fn a_turn_has_its_own_edits_and_commits_and_nothing_that_was_brought_in_or_dirty_before() {
    const MINE: &str = "-9 +mine";
    for (before, during, expected) in [
        ("edit 3 dirty; echo old > c", "edit 9 mine", MINE),
        ("edit 3 dirty", "edit 9 mine; commit", MINE),
        ("edit 3 earlier; commit", "edit 9 mine; git commit -qa --amend -m Again", MINE),
        ("edit 3 earlier; commit", "git reset -q --soft HEAD~1", ""),
        ("edit 3 dirty", "git stash -q; git stash pop -q; git add -A", ""),
        ("", "git checkout -q other", ""),
        ("", "git checkout -q other; edit 9 mine", MINE),
        ("", "git checkout -q other; edit 9 mine; commit", MINE),
        ("edit 3 dirty", "git checkout -qm other; edit 9 mine", MINE),
        ("", "git pull -q", ""),
        ("", "git pull -q; edit 9 mine", MINE),
        ("", "git pull -q; rm b", "-new"),
        ("", "edit 9 mine; commit; git pull -q --no-rebase --no-edit", MINE),
        ("edit 3 earlier; commit", "edit 9 mine; commit; git pull -q --rebase", MINE),
        ("edit 3 dirty", "git pull -q --rebase --autostash; edit 9 mine", MINE),
        ("", "git fetch -q; git reset -q --hard origin/main", ""),
        ("", "git merge -q other; git pull -q --no-rebase --no-edit", ""),
        ("", "git merge -q --no-ff --no-commit other; edit 9 mine; commit", MINE),
        ("", "git merge -q --no-ff --no-commit other; edit 9 mine", MINE),
        (
            "edit 1 earlier; commit",
            "! git pull -q --no-rebase; git checkout --ours a; edit earlier both; commit",
            "-earlier +both",
        ),
        ("", "git checkout -qb work; edit 9 mine; commit; git checkout -q main; git merge -q work", MINE),
        (
            "",
            "git checkout -qb work; edit 9 mine; commit; git checkout -q main; git merge -q --no-ff --no-edit work",
            MINE,
        ),
        ("", "git checkout -qb work; edit 9 mine; commit; git push -q origin work", MINE),
        ("", "edit 9 mine; git commit -qam Fast-forward", MINE),
        ("", "git cherry-pick -x other", "-5 +other"),
        ("git config core.logAllRefUpdates false; rm -r .git/logs", "edit 9 mine; commit", MINE),
        ("", "edit 9 mine; commit; git reflog expire --expire=now --all", MINE),
    ] {
        let project = project();
        run(&project, before);
        let difference = turn(&project, during).await;
        assert_eq!(
            (edits(&difference.change).join(" "), difference.gaps),
            (expected.into(), vec![]),
            "{during}"
        );
    }
}

#[tokio::test]
async fn a_commit_from_another_work_tree_is_the_turns_own_however_soon_and_even_if_pushed() {
    for afterwards in
        ["", "git push -q origin sub", "git push -q origin sub; git fetch -q; git merge -q other"]
    {
        let project = project();
        let workspace = project.workspace().await;
        let start = workspace.moment(None).await.unwrap();
        let second = start.time.duration_since(UNIX_EPOCH).unwrap().as_secs();
        run(&project, &format!(
            "git worktree add -qb sub ../sub; (cd ../sub; edit 9 mine; export GIT_COMMITTER_DATE='{second} +0000'; commit)
            {afterwards}
            git merge -q --no-edit sub; git worktree remove ../sub; git branch -qD sub"
        ));
        let difference = compare(&workspace, &start, &workspace.moment(None).await.unwrap()).await;
        assert_eq!(edits(&difference.change), ["-9", "+mine"], "{afterwards}");
    }
}

#[tokio::test]
async fn a_commit_that_was_left_on_another_branch_is_named_as_not_reviewed() {
    let project = project();
    let difference = turn(&project, "git checkout -qb work; edit 9 mine; commit; git checkout -q main").await;
    let id = project.git(&["rev-parse", "--short=12", "work"]);
    assert!(difference.change.files.is_empty() && !difference.is_empty());
    assert!(matches!(&difference.gaps[..], [gap] if gap.ends_with(&format!("`aq review --commit {id}`"))));
}

#[tokio::test]
async fn a_first_commit_is_the_turns_own_and_a_first_pull_is_not() {
    assert_eq!(edits(&turn(&Project::unborn(), "echo mine > a; commit").await.change), ["+mine"]);
    let (source, project) = (Project::new(&[("a", "theirs\n")]), Project::unborn());
    let script = format!("git pull -q {} main; echo mine > b", source.root.display());
    assert_eq!(edits(&turn(&project, &script).await.change), ["+mine"]);
}

#[tokio::test]
async fn a_carried_change_joins_the_next_and_what_a_person_did_in_between_does_not() {
    let (project, mut moments) = (project(), Vec::new());
    let workspace = project.workspace().await;
    for script in
        ["", "edit 3 carried; echo carried > c", "edit 6 person; commit; git pull -q --rebase", "edit 9 mine"]
    {
        run(&project, script);
        moments.push(workspace.moment(None).await.unwrap());
    }
    let [from, to, start, end] = <[Moment; 4]>::try_from(moments).unwrap();
    let base = workspace.without(&start, &Span { from, to }).await.unwrap();
    assert_eq!(
        edits(&compare(&workspace, &base, &end).await.change),
        ["-3", "+carried", "-9", "+mine", "+carried"]
    );
}

#[tokio::test]
async fn taking_moments_writes_nothing_into_the_repository() {
    let project = project();
    let workspace = project.workspace().await;
    let start = workspace.moment(None).await.unwrap();
    run(&project, "edit 9 mine; git pull -q --rebase --autostash; echo mine > c");
    let before = project.git_dir();
    assert_eq!(
        paths(&compare(&workspace, &start, &workspace.moment(None).await.unwrap()).await.change),
        ["a", "c"]
    );
    assert!(project.git_dir() == before);
}

#[tokio::test]
async fn a_folder_without_git_is_watched_whole_even_with_the_state_inside_it() {
    let mut project = Project::new(&[("a", "old\n")]);
    project.sh("rm -rf .git");
    assert_eq!(
        edits(&turn(&project, "echo new > a; mkdir node_modules; echo x > node_modules/x.js").await.change),
        ["-old", "+new"]
    );
    assert!(!project.root.join(".git").exists());
    project.root.clone_from(&project.home);
    assert_eq!(paths(&turn(&project, "echo x > project/b").await.change), ["project/b"]);
}

#[tokio::test]
async fn a_named_file_beyond_the_snapshot_joins_the_change() {
    let project = Project::new(&[("a", "a\n")]);
    project.sh(
        "git init -q nested; echo old > nested/n; echo old > ../outside; echo same > ../same; mkfifo ../fifo",
    );
    let (place, workspace) = (Place::Repository(project.root.clone()), project.workspace().await);
    let mut start = workspace.moment(None).await.unwrap();
    for path in
        ["project/a", "project/nested/n", "project/.git/hooks/x", "outside", "same", "fifo", "created"]
    {
        start.watch(&project.home.join(path), true, &place, &project.state()).unwrap();
    }
    project.sh("for file in a nested/n .git/hooks/x ../outside ../created; do echo new > $file; done");
    let change = compare(&workspace, &start, &workspace.moment(Some(&start)).await.unwrap()).await.change;
    let names = paths(&change).join(" ").replace(project.home.to_str().unwrap(), "~");
    assert_eq!(
        names,
        "a nested (nested-repository) ~/created ~/outside ~/project/.git/hooks/x ~/project/nested/n"
    );
    assert_eq!(edits(&change).join(" "), "-a +new +new -old +new +new -old +new");
    assert_eq!(change.read(project.home.join("same").to_str().unwrap()).await.unwrap().unwrap(), "same\n");
}

#[tokio::test]
async fn tidying_keeps_what_a_moment_needs_and_nothing_else() {
    let project = Project::new(&[]);
    let (place, workspace) = (Place::Repository(project.root.clone()), project.workspace().await);
    let mut moments = Vec::new();
    for text in ["kept", "dropped"] {
        project.sh(&format!("echo {text} > a; echo {text} > ../outside"));
        moments.push(workspace.moment(None).await.unwrap());
        moments
            .last_mut()
            .unwrap()
            .watch(&project.home.join("outside"), true, &place, &project.state())
            .unwrap();
    }
    project.sh("echo now > a; echo now > ../outside");
    for _ in 0..64 {
        workspace.tidy(|| vec![moments[0].clone()]).await.unwrap();
    }
    let now = workspace.moment(Some(&moments[0])).await.unwrap();
    assert_eq!(
        edits(&compare(&workspace, &moments[0], &now).await.change),
        ["-kept", "+now", "-kept", "+now"]
    );
    assert!(workspace.compare(&moments[1], &now, &RulesSource::default()).await.is_err());
}
