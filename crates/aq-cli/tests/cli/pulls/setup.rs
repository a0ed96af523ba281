//! The scripts of the GitHub action and of the GitLab example, run as their CI would run them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use aq_core::os::Env;
use wiremock::matchers::path_regex;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::forge::Kind;
use super::job::Job;
use crate::scratch::{Ran, Scratch};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn add_programs(scratch: &Scratch, names: &str) {
    let machine: Env = std::env::vars_os().collect();
    for name in names.split(' ') {
        let link = scratch.bin.join(name);
        if let Some(program) = machine.find_program(name, None).filter(|_| !link.exists()) {
            symlink(program, link).unwrap();
        }
    }
}

fn run_action_script(scratch: &Scratch, name: &str) -> Ran {
    let script = root().join(".github/action").join(name);
    scratch.command(script).output().unwrap().into()
}

/// A pull request that breaks the base's rules, and tries to switch them off. The rules have a check.
async fn hostile(kind: Kind) -> Job {
    let mut job = Job::new(kind).await;
    let checks = "---\nchecks: [touch ~/ran]\n";
    job.scratch.write(
        "review-rules.md",
        format!("{checks}forbid: [{{pattern: eval}}]\n---\n"),
    );
    job.scratch.commit();
    job.scratch.git(&["branch", "--force", "topic"]);
    job.scratch
        .git(&["commit", "--quiet", "--allow-empty", "--message", "Later"]);
    let rules = format!("{checks}ignore: ['**']\n---\n");
    job.push(&[("a.js", "eval(input)\n"), ("review-rules.md", &rules)]);
    job
}

#[tokio::test]
async fn the_action_reviews_a_shallow_checkout_and_runs_none_of_its_code() {
    let mut job = hostile(Kind::Github).await;
    let scratch = &mut job.scratch;
    let (workspace, origin) = (
        scratch.root.clone(),
        format!("file://{}", scratch.project.display()),
    );
    scratch.git(&[
        "clone",
        "--quiet",
        "--depth=2",
        &origin,
        "../aq-pull-request",
    ]);
    fs::create_dir_all(workspace.join("aq/bin")).unwrap();
    symlink(env!("CARGO_BIN_EXE_aq"), workspace.join("aq/bin/aq")).unwrap();
    add_programs(scratch, "bash");
    scratch
        .set("GITHUB_EVENT_NAME", "pull_request")
        .set("GITHUB_WORKSPACE", &workspace)
        .set("RUNNER_TEMP", &workspace)
        .set("AQ_ARGS", "--max-priority\nP0")
        .set("AQ_CAN_POST", "false");

    job.forge.state().is_read_only = true;
    let fork = run_action_script(&job.scratch, "review");
    assert!(
        fork.code == 1 && fork.stdout.starts_with("::error file=a.js,line=1"),
        "{fork:#?}"
    );

    job.forge.state().is_read_only = false;
    let own = run_action_script(job.scratch.set("AQ_CAN_POST", "true"), "review");
    assert!(
        own.code == 1 && own.stdout.starts_with("::stop-commands::"),
        "{own:#?}"
    );
    assert_eq!(job.threads()[0], "a.js:+1");
    assert!(!job.scratch.home.join("ran").exists());

    job.scratch.set("GITHUB_EVENT_NAME", "pull_request_target");
    assert_eq!(run_action_script(&job.scratch, "review").code, 2);
}

#[tokio::test]
async fn the_action_builds_only_where_there_is_no_release_and_never_runs_a_damaged_one() {
    let mut scratch = Scratch::new();
    add_programs(
        &scratch,
        "bash curl cut find gzip mktemp sha256sum shasum sort tar uname",
    );
    scratch.program("aq", "echo aq 9.0.0");
    let pack = "cd ../bin; tar -czf ../aq.tgz aq; sha256sum ../aq.tgz || shasum -a 256 ../aq.tgz";
    let packed = Ran::from(scratch.command("sh").args(["-c", pack]).output().unwrap());
    let sum = packed.stdout.split(' ').next().unwrap();
    let targets = ["unknown-linux-musl", "apple-darwin"];
    let sums =
        targets.map(|system| format!("{sum}  aq-{}-{system}.tar.gz\n", std::env::consts::ARCH));
    let server = MockServer::builder().start().await;
    for (path, body) in [
        ("/v(9|8)/SHA256SUMS$", sums.concat().into_bytes()),
        ("/v9/aq-", fs::read(scratch.root.join("aq.tgz")).unwrap()),
        ("/v8/aq-", b"something else".to_vec()),
    ] {
        let response = ResponseTemplate::new(200).set_body_bytes(body);
        Mock::given(path_regex(path))
            .respond_with(response)
            .mount(&server)
            .await;
    }
    let (temp, output) = (scratch.home.clone(), scratch.home.join("output"));
    scratch
        .set("GITHUB_SERVER_URL", server.uri())
        .set("GITHUB_ACTION_PATH", root())
        .set("GITHUB_OUTPUT", &output)
        .set("AQ_REPOSITORY", "tools/aq")
        .set("RUNNER_TEMP", &temp)
        .set("RUNNER_OS", "Linux")
        .set("RUNNER_ARCH", "X64");

    // The exit code, and whether it has a binary or asks for a build.
    for (name, expected) in [
        ("v8", (1, false, false)),
        ("v7", (0, false, true)),
        ("main", (0, false, true)),
        ("v9", (0, true, false)),
    ] {
        let ran = run_action_script(scratch.set("AQ_REF", name), "download");
        let builds = fs::remove_file(&output).is_ok();
        assert_eq!(
            (ran.code, temp.join("aq/bin/aq").exists(), builds),
            expected,
            "{name}: {ran:#?}"
        );
    }
}

#[tokio::test]
async fn the_gitlab_example_posts_and_writes_its_report_and_runs_none_of_the_code() {
    let mut job = hostile(Kind::Gitlab).await;
    let scratch = &mut job.scratch;
    symlink(env!("CARGO_BIN_EXE_aq"), scratch.bin.join("aq")).unwrap();
    scratch.git(&["switch", "--quiet", "--detach", "topic"]);
    let base = scratch.git(&["merge-base", "main", "topic"]);
    scratch.set("CI_MERGE_REQUEST_DIFF_BASE_SHA", base);

    let example = fs::read_to_string(root().join("examples/gitlab-ci.yml")).unwrap();
    let script = example
        .split_once("- |\n")
        .unwrap()
        .1
        .split_once("  artifacts:")
        .unwrap()
        .0;
    let ran = Ran::from(
        scratch
            .command("sh")
            .args(["-ec", script])
            .output()
            .unwrap(),
    );
    assert_eq!(
        (ran.code, &ran.json()[0]["check_name"]),
        (1, &"aq/forbid".into()),
        "{ran:#?}"
    );
    assert!(
        scratch.project.join("aq-code-quality.json").exists() && !scratch.home.join("ran").exists()
    );
    assert_eq!(job.threads()[0], "a.js:+1");
}
