//! What is compared with what.

use autoreview_exchange::{Options, Review, Status, Target};

use crate::project::{AUTO, Project, edits, paths};
use crate::scripted::{Scripted, answer};

const BRANCH: Target = Target::Branch { base: None };

/// `feature` is checked out and has a commit, and the default branch has moved on.
fn diverged(default: &str) -> Project {
    let project = Project::new(&[("shared.py", "a\n")]);
    project.git(&["branch", "--move", default]);
    project.git(&["branch", "feature"]);
    project.write("theirs.py", "theirs\n");
    project.commit();
    project.git(&["checkout", "--quiet", "feature"]);
    project.write("ours.py", "ours\n");
    project.commit();
    project
}

async fn refusal(project: &Project, target: &Target) -> String {
    project.capture(target).await.unwrap_err().to_string()
}

#[tokio::test]
async fn auto_takes_the_commits_and_the_uncommitted_work_whatever_the_default_branch_is_called() {
    for default in ["main", "master", "production"] {
        let project = diverged(default);
        project.write("stray.txt", "stray\n");
        assert_eq!(
            paths(&project.capture(&AUTO).await.unwrap()),
            ["ours.py", "stray.txt"],
            "{default}"
        );
        assert_eq!(paths(&project.capture(&BRANCH).await.unwrap()), ["ours.py"]);
        assert_eq!(paths(&project.change().await), ["stray.txt"]);
    }
}

#[tokio::test]
async fn the_remote_says_which_branch_is_the_default_and_unpushed_commits_count() {
    let mut project = diverged("main");
    project.clone_with(&[]);
    project.write("unpushed.py", "a\n");
    project.commit();
    let change = project.capture(&AUTO).await.unwrap();
    assert_eq!(paths(&change), ["unpushed.py"]);
    assert!(change.description.contains("origin/feature"));
}

#[tokio::test]
async fn a_local_base_is_taken_as_it_is() {
    let change = diverged("main")
        .capture(&Target::Local {
            base: Some("main".into()),
        })
        .await
        .unwrap();
    assert_eq!(edits(&change), ["+ours", "-theirs"]);
}

#[tokio::test]
async fn a_running_merge_shows_its_conflict_and_not_what_the_other_side_brings() {
    let project = diverged("main");
    for (branch, text) in [("main", "left\n"), ("feature", "right\n")] {
        project.git(&["checkout", "--quiet", branch]);
        project.write("shared.py", text);
        project.commit();
    }
    assert!(!project.run("git", &["merge", "main"]).status.success());
    let change = project.capture(&AUTO).await.unwrap();
    assert_eq!(paths(&change), ["ours.py", "shared.py"]);
    assert_eq!(
        Review::new(&change, Options::default()).offline().findings[0].title,
        "A merge conflict was left in"
    );
}

#[tokio::test]
async fn a_commit_is_compared_with_its_first_parent_or_with_nothing() {
    let project = diverged("main");
    project.git(&["merge", "--quiet", "--message", "Bring in main", "main"]);
    let merge = project
        .capture(&Target::Commit("HEAD".into()))
        .await
        .unwrap();
    assert_eq!(
        (paths(&merge), merge.message),
        (vec!["theirs.py".into()], Some("Bring in main".into()))
    );
    assert_eq!(
        paths(
            &project
                .capture(&Target::Commit("main~1".into()))
                .await
                .unwrap()
        ),
        ["shared.py"]
    );
}

#[tokio::test]
async fn a_commit_does_not_move_when_the_work_tree_does() {
    let project = diverged("main");
    let model = Scripted::new(|request| {
        project.write("ours.py", "meanwhile\n");
        Ok(answer(request, &[]).to_string())
    });
    let change = project
        .capture(&Target::Commit("HEAD".into()))
        .await
        .unwrap();
    assert_eq!(
        Review::new(&change, Options::default())
            .run(&model)
            .await
            .review_status,
        Status::ScopedClean
    );
}

#[tokio::test]
async fn a_shallow_clone_is_refused_with_a_command_that_mends_it() {
    let mut project = diverged("main");
    project.clone_with(&["--depth=1"]);
    assert!(
        refusal(&project, &Target::Commit("HEAD".into()))
            .await
            .contains("git fetch --deepen=1")
    );
    let target = Target::Branch {
        base: Some("origin/main".into()),
    };
    project.git(&[
        "fetch",
        "--quiet",
        "--depth=1",
        "origin",
        "main:refs/remotes/origin/main",
    ]);
    let message = refusal(&project, &target).await;
    assert!(message.contains("no merge base"), "{message}");
    assert!(
        project
            .run("sh", &["-c", message.split('`').nth(1).unwrap()])
            .status
            .success()
    );
    assert_eq!(paths(&project.capture(&target).await.unwrap()), ["ours.py"]);
}

#[tokio::test]
async fn a_clone_of_one_branch_does_not_take_it_for_the_default() {
    let mut project = diverged("production");
    project.git(&["checkout", "--quiet", "production"]);
    project.clone_with(&["--single-branch", "--branch=feature"]);
    let message = refusal(&project, &AUTO).await;
    assert!(
        project
            .run("sh", &["-c", message.split('`').nth(1).unwrap()])
            .status
            .success(),
        "{message}"
    );
    assert_eq!(paths(&project.capture(&AUTO).await.unwrap()), ["ours.py"]);
}

#[tokio::test]
async fn a_revision_is_never_an_option_or_a_path() {
    let project = diverged("main");
    for name in ["--output=x", "HEAD:ours.py", "", "no-such-branch", "a b"] {
        assert!(
            refusal(&project, &Target::Commit(name.into()))
                .await
                .contains("is not a commit"),
            "{name}"
        );
    }
}

#[tokio::test]
async fn an_empty_range_calls_no_model() {
    let (project, model) = (Project::new(&[("a.py", "a\n")]), Scripted::clean());
    let report = Review::new(&project.capture(&BRANCH).await.unwrap(), Options::default())
        .run(&model)
        .await;
    assert_eq!(
        (report.review_status, model.requests().len()),
        (Status::NothingToReview, 0)
    );
    assert_eq!(
        report.overall_explanation,
        "There is no change in the commits since main."
    );
}
