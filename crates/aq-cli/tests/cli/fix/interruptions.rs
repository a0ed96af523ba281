//! Deadlines, signals and a second loop.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, SystemTime};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::critic::{calls, critic};
use super::{BUGGY, buggy, fix, fix_with};
use crate::hook::model::Model;
use crate::review::eventually;
use crate::scratch::{Ran, Scratch};

/// Leaves its work half done, and waits on a child whose id is in `~/pid`.
const HANGS: &str =
    "echo half > a.py; echo x > new.py; sleep 600 & echo $! > ~/next; mv ~/next ~/pid; wait";

fn spawn(scratch: &Scratch) -> Child {
    let mut command =
        scratch.aq_command(&["review", "--fix", "--json", "--run-checks", "--no-cache"]);
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn signal_once_it_hangs(scratch: &Scratch, signal: Signal) -> Ran {
    let aq = spawn(scratch);
    eventually(|| scratch.home.join("pid").exists());
    kill(Pid::from_raw(aq.id().try_into().unwrap()), signal).unwrap();
    aq.wait_with_output().unwrap().into()
}

fn wait_for_the_childs_end(scratch: &Scratch) {
    let pid = scratch.text_of("../home/pid");
    // Where nothing reaps orphans, an ended process stays in the table without its command line.
    let is_zombie =
        || std::fs::read(format!("/proc/{}/cmdline", pid.trim())).is_ok_and(|line| line.is_empty());
    eventually(|| is_zombie() || kill(Pid::from_raw(pid.trim().parse().unwrap()), None).is_err());
}

#[track_caller]
fn assert_undoes(scratch: &Scratch) {
    let ran = scratch.aq(&["review", "undo"]);
    assert_eq!((ran.code, &*scratch.text_of("a.py")), (0, BUGGY), "{ran:?}");
    assert_eq!(scratch.git(&["status", "--short", "--", "*.py"]), " M a.py");
}

#[test]
fn ctrl_c_ends_the_fixers_children_and_leaves_an_undo() {
    let model = Model::start(critic);
    let scratch = buggy(&model, &[]);
    fix_with(&scratch, HANGS, "");
    let ran = signal_once_it_hangs(&scratch, Signal::SIGINT);
    assert_eq!(
        (ran.code, ran.json()["loop"]["outcome"].as_str()),
        (2, Some("aborted"))
    );
    wait_for_the_childs_end(&scratch);
    assert_undoes(&scratch);
}

#[test]
fn a_fixer_that_takes_too_long_is_ended() {
    let model = Model::start(critic);
    let scratch = buggy(&model, &[]);
    // The review is cached first, so that only the fixer can be too slow.
    scratch.aq(&["review"]);
    fix_with(&scratch, HANGS, "subagentRunTimeoutSeconds = 10");
    let (code, outcome, report) = fix(&scratch, &[]);
    assert_eq!((code, &*outcome), (2, "timeout"));
    assert!(
        report["loop"]["reason"]
            .as_str()
            .unwrap()
            .contains("`subagentRunTimeoutSeconds`")
    );
    wait_for_the_childs_end(&scratch);
    assert_undoes(&scratch);
}

#[test]
fn the_loops_own_deadline_ends_a_slow_review() {
    let model = Model::start(|request| critic(request).after(Duration::from_secs(600)));
    let scratch = buggy(&model, &[]);
    scratch.settings("loopTimeoutSeconds = 1");
    let (code, outcome, report) = fix(&scratch, &[]);
    assert_eq!((code, &*outcome), (2, "timeout"));
    assert!(
        report["loop"]["reason"]
            .as_str()
            .unwrap()
            .contains("`loopTimeoutSeconds`")
    );
}

#[test]
fn after_a_kill_the_fixer_dies_too_and_undo_spares_what_a_person_wrote_later() {
    let model = Model::start(critic);
    let scratch = buggy(&model, &[("b.py", "b = 0\n")]);
    fix_with(&scratch, HANGS, "");
    signal_once_it_hangs(&scratch, Signal::SIGKILL);
    let killed = SystemTime::now();
    wait_for_the_childs_end(&scratch);
    eventually(|| killed.elapsed().unwrap() > Duration::from_secs(3));
    scratch.write("b.py", "mine\n");
    scratch.write("c.py", "mine\n");
    let ran = scratch.aq(&["review", "undo"]);
    assert!(
        ran.code == 1
            && ran
                .stdout
                .starts_with("restored a.py\nremoved new.py\nleft b.py alone"),
        "{ran:?}"
    );
    assert_eq!(
        ["a.py", "b.py", "c.py"].map(|path| scratch.text_of(path)),
        [BUGGY, "mine\n", "mine\n"]
    );
}

/// Kills aq ever later after its first fix, until a loop gets through.
#[test]
fn undo_works_after_a_kill_at_any_point_of_a_fix() {
    let model = Model::start(critic);
    let scratch = buggy(
        &model,
        &[("review-rules.md", "---\nchecks: [grep x a.py]\n---\n")],
    );
    // The first fix breaks the check and is taken back, and the second is approved.
    let script = "if test -f ~/tried; then echo 'x = 1' > a.py; else echo $PPID > ~/tried; echo y > a.py; fi; echo x > new.py";
    fix_with(&scratch, script, "");
    let git = scratch.bin.join("git").read_link().unwrap();
    std::fs::remove_file(scratch.bin.join("git")).unwrap();
    // A git that starts once aq is dead has another parent, which must be left alone.
    let count = r#"if grep -qsx $PPID ~/tried; then
        echo >> ~/calls; test $(grep -c '' ~/calls) -lt $(cat ~/at) || kill -9 $PPID
    fi"#;
    scratch.program("git", &format!("{count}\nexec '{}' \"$@\"", git.display()));
    let mut kills = 0;
    // A step of the loop makes more calls than this, so each step is hit.
    for at in (1..).step_by(7) {
        scratch.write(scratch.home.join("at"), at.to_string());
        let ran = Ran::from(spawn(&scratch).wait_with_output().unwrap());
        for name in ["calls", "tried"] {
            std::fs::remove_file(scratch.home.join(name)).unwrap();
        }
        assert_undoes(&scratch);
        if ran.code == 0 {
            break;
        }
        assert_eq!(ran.code, -1, "{ran:?}");
        kills += 1;
    }
    assert!(kills > 10, "only {kills} points were tried");
}

#[test]
fn a_second_loop_waits_for_the_first_and_undo_refuses_meanwhile() {
    let model = Model::start(critic);
    let scratch = buggy(&model, &[]);
    fix_with(
        &scratch,
        ": > ~/began; until test -f ~/go; do sleep 0.05; done; echo 'y = 1' > a.py",
        "",
    );
    let first = spawn(&scratch);
    eventually(|| scratch.home.join("began").exists());
    let mut second = spawn(&scratch);
    let mut said = BufReader::new(second.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap() == "waiting for another loop in this work tree"));
    let undo = scratch.aq(&["review", "undo"]);
    assert!(
        undo.code == 2
            && undo
                .stderr
                .contains("another review and fix loop is running"),
        "{undo:?}"
    );
    assert_eq!(calls(&model), "review decide");
    scratch.write(scratch.home.join("go"), "");
    assert!(
        [first, second]
            .into_iter()
            .all(|aq| aq.wait_with_output().unwrap().status.success())
    );
    assert_eq!(calls(&model), "review decide review review");
}
