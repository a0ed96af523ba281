//! Whatever goes wrong, the hook exits 0, holds nobody up, and approves nothing that it did not see.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use super::model::{Model, Purpose};
use super::session::{BUG, CLAUDE_CODE, CODEX, FIX, HOSTS, Session, project, reviewer};
use crate::scratch::{Ran, Scratch};

fn state(scratch: &Scratch) -> PathBuf {
    scratch.home.join(".local/state/aq")
}

/// `path` and everything under it.
fn tree(path: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(path)
        .into_iter()
        .flatten()
        .flat_map(|entry| tree(&entry.unwrap().path()));
    children.chain([path.to_owned()]).collect()
}

fn at_once(count: usize, work: impl Fn(usize) + Sync) {
    std::thread::scope(|scope| {
        let work = &work;
        (0..count).for_each(|index| drop(scope.spawn(move || work(index))));
    });
}

#[test]
fn a_usage_error_exits_0() {
    for args in [
        &["hook"][..],
        &["hook", "emacs"],
        &["hook", "codex", "--fast"],
    ] {
        let ran = Scratch::new().aq(args);
        assert!(
            ran.code == 0 && ran.stdout.is_empty() && ran.stderr.contains("error"),
            "{ran:#?}"
        );
    }
}

#[test]
fn an_unreadable_event_is_a_line_for_the_user() {
    let scratch = Scratch::new();
    let session = Session::new(&scratch, CODEX);
    for (stdin, cause) in [
        (&b""[..], "not a JSON object"),
        (b"[1]", "not a JSON object"),
        (b"\xff\x00{", "not a JSON object"),
        (br#"{"hook_event_name": "Stop", "sess"#, "not a JSON object"),
        (br#"{"hook_event_name": 7}"#, "no `hook_event_name`"),
        (br#"{"hook_event_name": "Stop"}"#, "no `session_id`"),
        (&vec![b' '; (64 << 20) + 1], "larger than 64 MiB"),
    ] {
        session.send_raw("Stop", stdin).assert_ends_with(cause);
    }
}

#[test]
fn an_event_that_aq_has_no_use_for_leaves_no_trace() {
    let scratch = Scratch::new();
    let session = Session::new(&scratch, CLAUDE_CODE);
    for name in ["SessionStart", "SessionEnd", "YetToBeInvented"] {
        assert!(
            session.send(name, json!({"source": "startup"})).is_silent(),
            "{name}"
        );
    }
    assert!(!state(&scratch).exists());
}

#[test]
fn a_turn_whose_start_was_missed_is_not_reviewed() {
    let model = Model::start(reviewer);
    let scratch = project(&model);
    let session = Session::new(&scratch, CODEX);
    session.shell("split.py", BUG);
    session.stop("Done.").assert_ends_with("not reviewed");
}

#[test]
fn with_broken_settings_no_model_is_asked_and_the_change_waits() {
    let model = Model::start(reviewer);
    let scratch = project(&model);
    scratch.settings("maxIterations = 'many'");
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Split the bill.");
    session.shell("split.py", BUG);
    session
        .stop("Done.")
        .assert_ends_with("config.toml are invalid");
    assert!(model.requests().is_empty());

    scratch.settings("");
    session.prompt("Add a tip.");
    session.edit("tip.py", "tip = 5\n");
    assert!(!session.stop("Done.").for_user.contains("approved"));
    assert!(model.requests_for(Purpose::Review)[0].text().contains(BUG));
}

#[test]
fn damaged_state_costs_one_review_and_no_more() {
    for host in HOSTS {
        let model = Model::start(reviewer);
        let scratch = project(&model);
        let mut session = Session::new(&scratch, host);
        session.prompt("Split the bill.");
        session.edit("split.py", BUG);
        let mut records = tree(&state(&scratch));
        records.retain(|path| {
            path.extension()
                .is_some_and(|extension| extension == "json")
        });
        assert!(!records.is_empty());
        records
            .iter()
            .for_each(|path| fs::write(path, r#"{"version":1,"da"#).unwrap());
        session.edit("tip.py", "tip = 5\n");
        session.stop("Done.").assert_ends_with("not reviewed");

        session.prompt("Mind the zero.");
        session.edit("split.py", FIX);
        session.stop("Done.").assert_ends_with("approved");
    }
}

#[test]
fn a_read_only_state_folder_blocks_no_edit_and_opens_no_gate() {
    let model = Model::start(reviewer);
    let mut scratch = project(&model);
    let folder = state(&scratch);
    fs::create_dir_all(&folder).unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o500)).unwrap();
    // No mode stops root, who cannot write below a file either.
    if folder.metadata().unwrap().uid() == 0 {
        scratch.set("AQ_STATE_DIR", scratch.home.join(".gitconfig/state"));
    }
    let mut session = Session::new(&scratch, CODEX);
    assert!(session.prompt("Split the bill.").is_silent());
    session.edit("split.py", BUG);
    assert_eq!(
        session
            .send("PreToolUse", session.edit_call(".codex/hooks.json"))
            .permission,
        "deny"
    );
    session.stop("Done.").assert_ends_with("not reviewed");
}

#[test]
fn twenty_tools_at_once_are_all_tracked() {
    let model = Model::start(reviewer);
    let scratch = project(&model);
    // Without git, a file whose event was lost would be missing from the review.
    fs::remove_dir_all(scratch.project.join(".git")).unwrap();
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Write twenty files.");
    at_once(20, |n| {
        session.edit(&format!("part{n}.py"), &format!("part_{n}_value = 1\n"));
    });
    session.stop("Done.").assert_ends_with("approved");
    let reviewed = model.requests_for(Purpose::Review)[0].text();
    assert!(
        (0..20).all(|n| reviewed.contains(&format!("part_{n}_value"))),
        "{reviewed}"
    );
}

#[test]
fn twenty_stops_at_once_make_one_review() {
    let model = Model::start(reviewer);
    let scratch = project(&model);
    let mut session = Session::new(&scratch, CODEX);
    session.prompt("Split the bill.");
    session.shell("split.py", FIX);
    let said = std::sync::Mutex::new(Vec::new());
    at_once(20, |_| {
        let heard = session.stop("Done.");
        said.lock()
            .unwrap()
            .extend((!heard.is_silent()).then_some(heard));
    });
    let [only] = &said.lock().unwrap()[..] else {
        panic!("{said:#?}")
    };
    only.assert_ends_with("approved");
    assert_eq!(model.requests_for(Purpose::Review).len(), 1);
}

#[test]
fn twenty_sessions_at_once_each_get_their_own_verdict() {
    let model = Model::start(reviewer);
    let scratch = project(&model);
    at_once(20, |n| {
        let mut session = Session {
            id: n.to_string().leak(),
            ..Session::new(&scratch, HOSTS[n % 2])
        };
        session.prompt("Write a file.");
        session.edit(&format!("part{n}.py"), "part = 1\n");
        // Others write while this one is reviewed, so it may end unapproved; but it ends, and was reviewed.
        let heard = session.stop("Done.");
        heard.assert_ends_with("review");
        assert!(!heard.for_user.contains("error"), "{heard:#?}");
    });
    assert_eq!(
        scratch.aq(&["log", "--json"]).json()["runs"]
            .as_array()
            .unwrap()
            .len(),
        20
    );
}

#[test]
fn a_review_that_the_user_interrupts_is_not_an_approval() {
    let (asked, was_asked) = std::sync::mpsc::channel();
    let model = Model::start(move |request| {
        let _ = asked.send(());
        reviewer(request).after(Duration::from_secs(3600))
    });
    let scratch = project(&model);
    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Split the bill.");
    session.shell("split.py", FIX);
    let mut command = scratch.aq_command(&["hook", CLAUDE_CODE]);
    let mut hook = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    write!(
        hook.stdin.take().unwrap(),
        "{}",
        session.event("Stop", json!({}))
    )
    .unwrap();
    was_asked.recv_timeout(Duration::from_secs(120)).unwrap();
    assert!(
        scratch
            .command("/bin/sh")
            .args(["-c", &format!("kill {}", hook.id())])
            .status()
            .unwrap()
            .success()
    );
    let ran = Ran::from(hook.wait_with_output().unwrap());
    assert_eq!(ran.code, 0);
    session
        .hear("Stop", ran.stdout)
        .assert_ends_with("not reviewed (aborted)");
}
