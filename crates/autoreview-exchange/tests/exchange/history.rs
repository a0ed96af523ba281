//! A push publishes every commit, so each is checked for credentials.

use autoreview_exchange::{Change, Options, Review, Target};

use crate::project::{AUTO, LOCAL, Project, token};

const BRANCH: Target = Target::Branch { base: None };

fn blocking(change: &Change) -> Vec<String> {
    let report = Review::new(change, Options::default()).offline();
    assert!(!serde_json::to_string(&report).unwrap().contains(&token()));
    report
        .findings
        .into_iter()
        .map(|finding| finding.title)
        .collect()
}

/// A branch whose one commit adds a token, and the title of the finding on that commit.
fn leaked(encode: fn(String) -> Vec<u8>) -> (Project, String) {
    let project = Project::new(&[("a.py", "a = 1\n")]);
    project.git(&["switch", "--quiet", "--create", "topic"]);
    project.write("b.py", encode(format!("t = '{}'\n", token())));
    project.commit();
    let id = project.git(&["rev-parse", "HEAD"]);
    (
        project,
        format!("A credential was added (github-token) in commit {id:.12}"),
    )
}

#[tokio::test]
async fn a_token_that_a_later_edit_removes_still_blocks() {
    let utf16 = |text: String| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    for encode in [String::into_bytes, utf16] {
        let (project, title) = leaked(encode);
        assert_eq!(
            blocking(&project.capture(&AUTO).await.unwrap()),
            ["A credential was added (github-token)"]
        );
        project.remove("b.py");
        assert_eq!(blocking(&project.capture(&AUTO).await.unwrap()), [&*title]);
        assert_eq!(blocking(&project.capture(&LOCAL).await.unwrap()), [""; 0]);
        project.commit();
        assert_eq!(
            blocking(&project.capture(&BRANCH).await.unwrap()),
            [&*title]
        );
    }
}

#[test]
fn each_patch_of_a_series_is_checked() {
    let (project, title) = leaked(String::into_bytes);
    project.write("b.py", "t = read_token()\n");
    project.commit();
    for args in [
        ["format-patch", "--stdout", "main"],
        ["log", "-p", "main.."],
    ] {
        let change = Change::from_patch(&project.run("git", &args).stdout).unwrap();
        assert_eq!(blocking(&change), [&*title]);
    }
    let bare = project
        .run("git", &["log", "--oneline", "-p", "main.."])
        .stdout;
    let title = "A credential was added (github-token) in commit number 2";
    assert_eq!(blocking(&Change::from_patch(&bare).unwrap()), [title]);
}

#[tokio::test]
async fn a_merge_answers_for_what_it_adds_and_not_for_what_it_brings_in() {
    let project = Project::new(&[("a.py", "a = 1\n")]);
    project.git(&["branch", "topic"]);
    project.write("theirs.py", format!("t = '{}'\n", token()));
    project.commit();
    project.git(&["switch", "--quiet", "topic"]);
    project.write("a.py", "a = 2\n");
    project.commit();
    project.git(&["merge", "--quiet", "--no-edit", "main"]);
    assert_eq!(blocking(&project.capture(&BRANCH).await.unwrap()), [""; 0]);

    project.write("a.py", format!("a = '{}'\n", token()));
    project.git(&["commit", "--quiet", "--all", "--amend", "--no-edit"]);
    project.write("a.py", "a = 2\n");
    project.commit();
    assert_eq!(blocking(&project.capture(&BRANCH).await.unwrap()).len(), 1);
}
