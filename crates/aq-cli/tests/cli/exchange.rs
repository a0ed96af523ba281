//! `--via` and `--engine host`, with a script in the sandbox's place. The host tests have a real one.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::engines::{CONTENT, HANGING, asked, edited, interrupt, with_command};
use crate::scratch::Scratch;

/// Makes `box`, which runs its arguments in the project with a home of their own and no settings.
fn boxed(scratch: Scratch) -> Scratch {
    symlink(env!("CARGO_BIN_EXE_aq"), scratch.bin.join("aq")).unwrap();
    let (root, project) = (scratch.root.display(), scratch.project.display());
    scratch.program(
        "box",
        &format!("env > '{root}/environment'; cd '{project}'; HOME='{root}/box' exec \"$@\""),
    );
    scratch
}

fn lines(stdout: &str) -> Vec<Value> {
    stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn the_sandbox_captures_and_this_side_pays_and_keeps_its_keys() {
    let mut scratch = boxed(with_command(CONTENT, "allowedModels = [\"small\"]"));
    scratch
        .set("ANTHROPIC_API_KEY", "first-of-two-keys")
        .set("TEAM_LOGIN", "second-of-two-keys");
    scratch.write("b.py", "y = 1\n");
    let mut aq = scratch.aq_command(&[
        "review",
        "--json",
        "--via",
        "box",
        "--prompt",
        "it's $HOME; `x`",
        "--",
        "a.py",
    ]);
    let report = crate::scratch::Ran::from(aq.current_dir(&scratch.home).output().unwrap()).json();

    assert_eq!(report["review_status"], "scoped-clean", "{report:#}");
    assert_eq!(
        (&report["engine"], &report["model"]),
        (&json!("command"), &json!("small"))
    );
    assert_eq!(
        report["usage"],
        json!({"calls": 1, "input_tokens": 90, "output_tokens": 10})
    );
    let [request] = &asked(&scratch)[..] else {
        panic!("one call was due")
    };
    let prompt = request["prompt"].as_str().unwrap();
    assert!(
        prompt.contains("x = 2") && prompt.contains("it's $HOME; `x`") && !prompt.contains("y = 1"),
        "{prompt}"
    );
    assert_eq!(request["model"], "small");
    assert!(
        !fs::read_to_string(scratch.root.join("environment"))
            .unwrap()
            .contains("two-keys")
    );
    assert!(scratch.aq(&["log"]).stdout.contains("scoped-clean"));
}

#[test]
fn with_no_engine_the_sandboxs_checks_still_run() {
    let scratch = boxed(edited());
    scratch.write("b.py", "def f():\n    # ... rest of the code unchanged\n");
    let ran = scratch.aq(&["review", "--json", "--via", "box"]);
    assert_eq!(
        (ran.code, ran.json()["findings"].as_array().unwrap().len()),
        (2, 1),
        "{ran:#?}"
    );
    assert!(ran.stdout.contains("no engine is set up"), "{ran:#?}");
}

#[test]
fn a_sandbox_that_does_not_answer_is_never_replaced_by_this_sides_repository() {
    let scratch = boxed(with_command(CONTENT, ""));
    for (via, expected) in [
        ("echo 'no such container' >&2; exit 1;", "no such container"),
        ("true", "ended without a result"),
        ("box </dev/null", "expects an event on stdin"),
        ("echo 'Welcome!'; box", "not part of it: Welcome!"),
        ("cd /;", "not in a git work tree"),
    ] {
        let ran = scratch.aq(&["review", "--via", via]);
        assert!(
            ran.code == 2 && ran.stderr.contains(expected),
            "{via}: {ran:#?}"
        );
    }
    assert!(asked(&scratch).is_empty());
}

#[test]
fn a_file_that_changes_during_the_review_is_noticed_inside() {
    let scratch = boxed(with_command(
        &format!("echo 'x = 3' > \"$HOME/../project/a.py\"\n{CONTENT}"),
        "",
    ));
    let ran = scratch.aq(&["review", "--via", "box"]);
    assert!(
        ran.code == 2 && ran.stdout.contains("a.py changed during the review"),
        "{ran:#?}"
    );
}

#[test]
fn ctrl_c_ends_the_engine_outside() {
    let scratch = boxed(with_command(HANGING, ""));
    assert_eq!(
        interrupt(&scratch, &["review", "--json", "--via", "box"])["usage"]["calls"],
        1
    );
}

#[test]
fn ctrl_c_ends_a_check_inside() {
    let check = "(echo started; exec sleep 600) > ../home/alive";
    let scratch = boxed(Scratch::repo(&[(
        "review-rules.md",
        &format!("---\nchecks: ['{check}']\n---\n"),
    )]));
    scratch.write("a.py", "x = 2\n");
    let report = interrupt(
        &scratch,
        &["review", "--json", "--run-checks", "--via", "box"],
    );
    assert_eq!(report["review_status"], "error");
}

#[test]
fn a_host_that_closes_stdin_gets_no_pass() {
    let event = json!({"version": 1, "type": "event", "name": "review"});
    let ran = edited().aq_with_stdin(&["review", "--engine", "host"], format!("{event}\n"));
    let result = lines(&ran.stdout).pop().unwrap();
    assert_eq!(
        (ran.code, &result["type"], &result["data"]["review_status"]),
        (2, &json!("result"), &json!("error"))
    );
}

#[test]
fn an_input_that_this_aq_does_not_know_is_an_error() {
    let scratch = boxed(with_command(CONTENT, ""));
    let event =
        json!({"version": 1, "type": "event", "name": "review", "data": {"pathz": ["b.py"]}});
    let ran = scratch.aq(&[
        "review",
        "--via",
        &format!("(echo '{event}'; cat >/dev/null) | box"),
    ]);
    assert!(
        ran.code == 2 && ran.stderr.contains("unknown input `pathz`"),
        "{ran:#?}"
    );
}
