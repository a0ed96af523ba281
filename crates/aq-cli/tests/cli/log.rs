use serde_json::json;

use crate::scratch::Scratch;

fn record(scratch: &Scratch, path: &str, data: serde_json::Value) {
    scratch.write(
        scratch.home.join(".local/state/aq").join(path),
        json!({"version": 1, "data": data}).to_string(),
    );
}

fn with_runs() -> Scratch {
    let scratch = Scratch::new();
    let usage = json!({"calls": 4, "input_tokens": 900, "output_tokens": 100});
    for (id, time, guard, outcome) in [
        ("aaaa", "2026-03-01T23:30:00Z", "loop", "approved"),
        ("bbbb", "2026-03-02T08:00:00Z", "gate", "denied"),
    ] {
        let run = json!({
            "id": id, "time": time, "guard": guard, "subject": "/srv/shop", "outcome": outcome,
            "summary": "one\nline\u{1b}[2J", "usage": usage, "text": "-a\n+b\n", "detail": {"n": 1},
        });
        record(&scratch, &format!("runs/{id}.json"), run);
    }
    record(&scratch, "usage/2026-03-01.json", usage);
    scratch
}

#[test]
fn runs_are_listed_by_day_with_its_tokens() {
    insta::assert_snapshot!(with_runs().aq(&["log"]).stdout, @r"
    2026-03-02: 0 calls, 0 tokens
      bbbb 08:00  gate        denied    shop: one\nline\u{1b}[2J
    2026-03-01: 4 calls, 1000 tokens
      aaaa 23:30  loop        approved  shop: one\nline\u{1b}[2J
    ");
    assert_eq!(Scratch::new().aq(&["log"]).stdout, "no runs yet\n");
}

#[test]
fn one_run_is_shown_in_full() {
    let scratch = with_runs();
    insta::assert_snapshot!(scratch.aq(&["log", "aaaa"]).stdout, @r"
    loop aaaa: approved
    2026-03-01 23:30:00, /srv/shop, 4 calls, 1000 tokens

    -a
    +b
    ");
    assert_eq!(
        scratch.aq(&["log", "aaaa", "--json"]).json()["run"]["detail"]["n"],
        1
    );
}

#[test]
fn a_damaged_record_does_not_hide_the_others() {
    let scratch = with_runs();
    record(&scratch, "runs/cccc.json", json!(3));
    let ran = scratch.aq(&["log", "--json", "--guard", "loop"]);
    assert_eq!(
        (ran.code, ran.json()["runs"].as_array().unwrap().len()),
        (0, 1)
    );
    assert!(ran.stderr.contains("cccc.json is damaged"));
}

#[test]
fn a_failure_is_one_json_document_too() {
    for args in [
        ["log", "--json", "dddd"],
        ["log", "--json", "../x"],
        ["log", "--json", "--nope"],
    ] {
        let ran = with_runs().aq(&args);
        assert!(ran.code == 2 && ran.json()["error"].is_string(), "{ran:?}");
    }
}
