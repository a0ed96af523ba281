//! What counts as a turn's change.

use std::time::{Duration, UNIX_EPOCH};

use aq_core::turn::Span;
use autoreview_exchange::RulesSource;
use autoreview_exchange::worktree::{Difference, WatchedFolder, Workspace, WorkspaceSnapshot};

use crate::project::{Project, edits, paths};

/// `a` has the lines 1 to 9. The remote's `main` is ahead by an edit of the first and a new file, and the
/// branch `other` edits the fifth.
fn project() -> Project {
    let mut project = Project::new(&[("a", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")]);
    project.clone_with(&[]);
    project.write("../edit", "sed \"s/^$1$/$2/\" a > a.new; mv a.new a\n");
    project.sh(
        "git checkout -qb other; sh ../edit 5 other; git commit -qam Other; git checkout -q main
        cd ../project; sh ../edit 1 upstream; echo new > b; git add -A; git commit -qm Upstream",
    );
    project
}

fn run(project: &Project, script: &str) {
    project.sh(&format!(
        "edit() {{ sh ../edit $1 $2; }}; commit() {{ git add -A; git commit -qm Work; }}\n{script}"
    ));
}

async fn compare(
    workspace: &Workspace,
    from: &WorkspaceSnapshot,
    to: &WorkspaceSnapshot,
) -> Difference {
    workspace
        .compare(from, to, &RulesSource::default())
        .await
        .unwrap()
}

async fn turn(project: &Project, script: &str) -> Difference {
    let start = project.workspace().await.snapshot(None).await.unwrap();
    run(project, script);
    let workspace = project.workspace().await;
    compare(&workspace, &start, &workspace.snapshot(None).await.unwrap()).await
}

#[tokio::test]
async fn a_turn_has_its_own_edits_and_commits_and_nothing_that_was_brought_in_or_dirty_before() {
    const MINE: &str = "-9 +mine";
    for (before, during, expected) in [
        ("edit 3 dirty; echo old > c", "edit 9 mine", MINE),
        ("edit 3 dirty", "edit 9 mine; commit", MINE),
        (
            "edit 3 earlier; commit",
            "edit 9 mine; git commit -qa --amend -m Again",
            MINE,
        ),
        ("edit 3 earlier; commit", "git reset -q --soft HEAD~1", ""),
        (
            "edit 3 dirty",
            "git stash -q; git stash pop -q; git add -A",
            "",
        ),
        ("", "git checkout -q other", ""),
        ("", "git checkout -q other; edit 9 mine", MINE),
        ("", "git checkout -q other; edit 9 mine; commit", MINE),
        ("edit 3 dirty", "git checkout -qm other; edit 9 mine", MINE),
        ("", "git pull -q", ""),
        ("", "git pull -q; edit 9 mine", MINE),
        ("", "git pull -q; rm b", "-new"),
        (
            "",
            "edit 9 mine; commit; git pull -q --no-rebase --no-edit",
            MINE,
        ),
        (
            "edit 3 earlier; commit",
            "edit 9 mine; commit; git pull -q --rebase",
            MINE,
        ),
        (
            "edit 3 dirty",
            "git pull -q --rebase --autostash; edit 9 mine",
            MINE,
        ),
        ("", "git fetch -q; git reset -q --hard origin/main", ""),
        (
            "",
            "git merge -q other; git pull -q --no-rebase --no-edit",
            "",
        ),
        (
            "",
            "git merge -q --no-ff --no-commit other; edit 9 mine; commit",
            MINE,
        ),
        (
            "",
            "git merge -q --no-ff --no-commit other; edit 9 mine",
            MINE,
        ),
        (
            "edit 1 earlier; commit",
            "! git pull -q --no-rebase; git checkout --ours a; edit earlier both; commit",
            "-earlier +both",
        ),
        (
            "",
            "git checkout -qb work; edit 9 mine; commit; git checkout -q main; git merge -q work",
            MINE,
        ),
        (
            "",
            "git checkout -qb work; edit 9 mine; commit; git checkout -q main; git merge -q --no-ff --no-edit work",
            MINE,
        ),
        (
            "",
            "git checkout -qb work; edit 9 mine; commit; git push -q origin work",
            MINE,
        ),
        ("", "edit 9 mine; commit; git reset -q --hard HEAD~", ""),
        (
            "",
            "edit 9 mine; commit; git branch kept; git reset -q --soft HEAD~",
            MINE,
        ),
        (
            "",
            "edit 9 first; commit; git push -q origin HEAD:work; edit first mine; git commit -qa --amend -m Again",
            MINE,
        ),
        (
            "",
            "git checkout -qb work; edit 9 first; commit; edit first mine; commit; git checkout -q main; git merge -q --squash work",
            MINE,
        ),
        ("", "edit 9 mine; git commit -qam Fast-forward", MINE),
        ("", "git cherry-pick -x other", "-5 +other"),
        (
            "git config core.logAllRefUpdates false; rm -r .git/logs",
            "edit 9 mine; commit",
            MINE,
        ),
        (
            "",
            "edit 9 mine; commit; git reflog expire --expire=now --all",
            MINE,
        ),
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
    for afterwards in [
        "",
        "git push -q origin sub",
        "git push -q origin sub; git fetch -q; git merge -q other",
    ] {
        let project = project();
        let workspace = project.workspace().await;
        let start = workspace.snapshot(None).await.unwrap();
        let second = start.time.duration_since(UNIX_EPOCH).unwrap().as_secs();
        run(&project, &format!(
            "git worktree add -qb sub ../sub; (cd ../sub; edit 9 mine; export GIT_COMMITTER_DATE='{second} +0000'; commit)
            {afterwards}
            git merge -q --no-edit sub; git worktree remove ../sub; git branch -qD sub"
        ));
        let difference =
            compare(&workspace, &start, &workspace.snapshot(None).await.unwrap()).await;
        assert_eq!(edits(&difference.change), ["-9", "+mine"], "{afterwards}");
    }
}

#[tokio::test]
async fn a_commit_that_was_left_on_another_branch_is_named_as_not_reviewed() {
    for script in [
        "git checkout -qb work; edit 9 mine; commit; git checkout -q main",
        "edit 9 mine; commit; git branch work; git reset -q --hard HEAD~",
        "edit 9 mine; commit; git branch work; edit 7 dropped; commit; git reset -q --hard HEAD~2",
    ] {
        let project = project();
        let difference = turn(&project, script).await;
        let advice = format!(
            "`aq review --commit {}`",
            project.git(&["rev-parse", "--short=12", "work"])
        );
        assert!(
            difference.change.files.is_empty() && !difference.is_empty(),
            "{script}"
        );
        assert!(
            matches!(&difference.gaps[..], [gap] if gap.ends_with(&advice)),
            "{script}"
        );
    }
}

#[tokio::test]
async fn a_commit_that_comes_back_from_the_server_is_still_the_turns_own() {
    const BRANCH: &str = "git checkout -qb work; edit 9 mine; commit";
    const TWO: &str = "edit 9 first; commit; edit first mine; commit";
    const MERGE: &str = "git merge -q --no-ff --no-edit work";
    const SQUASH: &str = "git merge -q --squash work; commit";
    const PULL: &str = "git checkout -q main; git pull -q --no-rebase --no-edit";
    for (work, server, back) in [
        (BRANCH, MERGE, PULL),
        (BRANCH, SQUASH, PULL),
        (BRANCH, MERGE, "git fetch -q; git checkout -q origin/main"),
        (
            &format!("{BRANCH}; git pull -q --no-rebase --no-edit origin main"),
            MERGE,
            PULL,
        ),
        (&format!("git checkout -qb work; {TWO}"), SQUASH, PULL),
        (TWO, MERGE, PULL),
        (TWO, SQUASH, "git fetch -q; git reset -q --hard origin/main"),
        ("edit 9 mine; commit", SQUASH, "git pull -q --rebase"),
    ] {
        let project = project();
        let workspace = project.workspace().await;
        let mut start = workspace.snapshot(None).await.unwrap();
        // By its date, the server's earlier commit could be one of the turn's.
        start.time += Duration::from_secs(60);
        let script =
            format!("{work}; git push -q origin HEAD:work; (cd ../project; {server}); {back}");
        run(&project, &script);
        let Difference { change, gaps } =
            compare(&workspace, &start, &workspace.snapshot(None).await.unwrap()).await;
        assert_eq!(
            (edits(&change).join(" "), gaps),
            ("-9 +mine".into(), vec![]),
            "{script}"
        );
    }
}

#[tokio::test]
async fn commits_made_in_a_nested_repository_are_named_as_not_reviewed_and_a_bump_is_not() {
    const EARLIER: &str = "export GIT_COMMITTER_DATE='2020-01-01T00:00:00Z'
        git submodule -q add ../project s; (cd s; echo old > c; commit; git branch old; git checkout -q HEAD~); commit
        git branch old $(git commit-tree -m Old HEAD~^{tree})";
    for (during, is_named) in [
        ("cd s; echo mine > c; commit", true),
        (
            "cd s; echo mine > c; commit; git push -q origin HEAD:refs/heads/work; cd ..; commit",
            true,
        ),
        ("git init -q web; cd web; echo mine > c; commit", true),
        (
            "git worktree add -q web; cd web; echo mine > z; commit",
            true,
        ),
        (
            "git worktree add -q web; (cd web; echo mine > z; commit); git merge -q web",
            false,
        ),
        ("git worktree add -q web old", false),
        ("git -C s checkout -q old", false),
        (
            "(cd ../project; echo theirs > c; commit); git submodule -q update --remote",
            false,
        ),
        ("git clone -q ../project web", false),
    ] {
        let project = project();
        run(&project, EARLIER);
        let Difference { change, gaps } = turn(&project, during).await;
        let named = format!(
            "the commits made in {} were not reviewed",
            change.files[0].path
        );
        let gaps: Vec<bool> = gaps.iter().map(|gap| gap.starts_with(&named)).collect();
        assert_eq!(gaps, Vec::from_iter(is_named.then_some(true)), "{during}");
    }
}

#[tokio::test]
async fn a_first_commit_is_the_turns_own_and_a_first_pull_is_not() {
    assert_eq!(
        edits(
            &turn(&Project::unborn(), "echo mine > a; commit")
                .await
                .change
        ),
        ["+mine"]
    );
    let (source, project) = (Project::new(&[("a", "theirs\n")]), Project::unborn());
    let script = format!("git pull -q {} main; echo mine > b", source.root.display());
    assert_eq!(edits(&turn(&project, &script).await.change), ["+mine"]);
}

#[tokio::test]
async fn a_carried_change_joins_the_next_and_what_a_person_did_in_between_does_not() {
    let (project, mut moments) = (project(), Vec::new());
    let workspace = project.workspace().await;
    for script in [
        "",
        "edit 3 carried; echo carried > c",
        "edit 6 person; commit; git pull -q --rebase",
        "edit 9 mine",
    ] {
        run(&project, script);
        moments.push(workspace.snapshot(None).await.unwrap());
    }
    let [from, to, start, end] = <[WorkspaceSnapshot; 4]>::try_from(moments).unwrap();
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
    let start = workspace.snapshot(None).await.unwrap();
    run(
        &project,
        "edit 9 mine; git pull -q --rebase --autostash; echo mine > c",
    );
    let before = project.git_dir();
    assert_eq!(
        paths(
            &compare(&workspace, &start, &workspace.snapshot(None).await.unwrap())
                .await
                .change
        ),
        ["a", "c"]
    );
    assert!(project.git_dir() == before);
}

#[tokio::test]
async fn a_folder_without_git_is_watched_whole_even_with_the_state_inside_it() {
    let mut project = Project::new(&[("a", "old\n")]);
    project.sh("rm -rf .git");
    assert_eq!(
        edits(
            &turn(
                &project,
                "echo new > a; mkdir node_modules; echo x > node_modules/x.js"
            )
            .await
            .change
        ),
        ["-old", "+new"]
    );
    assert!(!project.root.join(".git").exists());
    project.root.clone_from(&project.home);
    assert_eq!(
        paths(&turn(&project, "echo x > project/b").await.change),
        ["project/b"]
    );
}

#[tokio::test]
async fn a_named_file_beyond_the_snapshot_joins_the_change() {
    let project = Project::new(&[("a", "a\n")]);
    project.sh(
        "git init -q nested; echo old > nested/n; echo old > ../outside; echo same > ../same; mkfifo ../fifo",
    );
    let (place, workspace) = (
        WatchedFolder::Repository(project.root.clone()),
        project.workspace().await,
    );
    let mut start = workspace.snapshot(None).await.unwrap();
    for path in [
        "project/a",
        "project/nested/n",
        "project/.git/hooks/x",
        "outside",
        "same",
        "fifo",
        "created",
    ] {
        start
            .watch(&project.home.join(path), true, &place, &project.state())
            .unwrap();
    }
    project
        .sh("for file in a nested/n .git/hooks/x ../outside ../created; do echo new > $file; done");
    let change = compare(
        &workspace,
        &start,
        &workspace.snapshot(Some(&start)).await.unwrap(),
    )
    .await
    .change;
    let names = paths(&change)
        .join(" ")
        .replace(project.home.to_str().unwrap(), "~");
    assert_eq!(
        names,
        "a nested (nested-repository) ~/created ~/outside ~/project/.git/hooks/x ~/project/nested/n"
    );
    assert_eq!(
        edits(&change).join(" "),
        "-a +new +new -old +new +new -old +new"
    );
    assert_eq!(
        change
            .read(project.home.join("same").to_str().unwrap())
            .await
            .unwrap()
            .unwrap(),
        "same\n"
    );
}

#[tokio::test]
async fn tidying_keeps_what_a_moment_needs_and_nothing_else() {
    let project = Project::new(&[]);
    let (place, workspace) = (
        WatchedFolder::Repository(project.root.clone()),
        project.workspace().await,
    );
    let mut moments = Vec::new();
    for text in ["kept", "dropped"] {
        project.sh(&format!("echo {text} > a; echo {text} > ../outside"));
        moments.push(workspace.snapshot(None).await.unwrap());
        moments
            .last_mut()
            .unwrap()
            .watch(
                &project.home.join("outside"),
                true,
                &place,
                &project.state(),
            )
            .unwrap();
    }
    project.sh("echo now > a; echo now > ../outside");
    for _ in 0..64 {
        workspace.tidy(|| vec![moments[0].clone()]).await.unwrap();
    }
    let now = workspace.snapshot(Some(&moments[0])).await.unwrap();
    assert_eq!(
        edits(&compare(&workspace, &moments[0], &now).await.change),
        ["-kept", "+now", "-kept", "+now"]
    );
    assert!(
        workspace
            .compare(&moments[1], &now, &RulesSource::default())
            .await
            .is_err()
    );
}
