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

/// A branch whose first commit has `message` and changes no file, and that commit's id.
fn with_message(message: &str) -> (Project, String) {
    let project = Project::new(&[("a.py", "a = 1\n"), (".gitignore", ".env\n")]);
    project.git(&["switch", "--quiet", "--create", "topic"]);
    project.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
    let id = project.git(&["rev-parse", "HEAD"]);
    (project, id)
}

#[tokio::test]
async fn a_token_in_a_commit_message_blocks_wherever_the_commit_is_reviewed() {
    let (project, id) = with_message(&format!("Deploy\n\nTried with {}.", token()));
    let title = format!("A credential was added (github-token) in the message of commit {id:.12}");
    for target in [AUTO, BRANCH, Target::Commit(id.clone())] {
        assert_eq!(
            blocking(&project.capture(&target).await.unwrap()),
            [&*title]
        );
    }
    assert_eq!(blocking(&project.capture(&LOCAL).await.unwrap()), [""; 0]);

    project.write("a.py", "a = 2\n");
    project.commit();
    assert_eq!(
        blocking(&project.capture(&BRANCH).await.unwrap()),
        [&*title]
    );
    let series = project.run("git", &["log", "-p", "main.."]).stdout;
    assert_eq!(blocking(&Change::from_patch(&series).unwrap()), [&*title]);

    project.git(&["commit", "--quiet", "--amend", "--message", &token()]);
    let mail = project
        .run("git", &["format-patch", "--stdout", "-1"])
        .stdout;
    assert_eq!(blocking(&Change::from_patch(&mail).unwrap()).len(), 1);
}

#[tokio::test]
async fn a_value_from_a_secret_file_blocks_in_a_message_and_talk_of_passwords_does_not() {
    let talk = "Fix login\n\npassword: required for postgres://user:password@localhost/db\n\
                Token: see 3fce3b5bb0236da2df6d99672afb8a719642eca7\nChange-Id: I8473b95934b5732ac55d26311a706c9c2bde9940";
    let (project, _) = with_message(&format!("{talk}\nLog in with Tq7!vbn2Lw."));
    assert_eq!(blocking(&project.capture(&BRANCH).await.unwrap()), [""; 0]);
    project.write(".env", "DB_PASSWORD='Tq7!vbn2Lw'\n");
    assert_eq!(blocking(&project.capture(&BRANCH).await.unwrap()).len(), 1);
}
