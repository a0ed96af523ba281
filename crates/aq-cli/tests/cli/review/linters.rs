//! Checks with `diagnostics: true`.

use serde_json::{Value, json};

use crate::scratch::Scratch;

const FILE: &str = "src/my app.py";

/// The exit code and each finding, for a linter that prints `output` and exits with `code`. Line 3 is new.
fn linted(output: &str, code: u8) -> (i32, Vec<String>) {
    let rules = format!(
        "---\nchecks: [{{ run: 'cat ~/output >&2; exit {code}', diagnostics: true }}]\n---\n"
    );
    let scratch = Scratch::repo(&[
        ("review-rules.md", &rules),
        (FILE, "a = 1\nb = 2\n"),
        ("old.py", "c = 3\n"),
    ]);
    scratch.write(FILE, "a = 1\nb = 2\nimport os\n");
    let output = output.replace("ROOT", scratch.project.to_str().unwrap());
    scratch.write(scratch.home.join("output"), output);
    let flags = [
        "--engine=offline",
        "--run-checks",
        "--max-priority=P0",
        "--json",
    ];
    let ran = scratch.aq(&[&["review"], &flags[..]].concat());
    let describe = |finding: &Value| {
        let place = &finding["code_location"];
        let [path, title] =
            [&place["file_path"], &finding["title"]].map(|text| text.as_str().unwrap());
        format!("{path}:{} {title}", place["line"])
    };
    let findings = ran.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect();
    (ran.code, findings)
}

fn sarif(uri: &str, first: u32, last: u32, more: Value) -> Value {
    let location =
        json!({"artifactLocation": {"uri": uri}, "region": {"startLine": first, "endLine": last}});
    let mut result = json!({"ruleId": "F401", "message": {"text": "unused"}, "locations": [{"physicalLocation": location}]});
    result
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    json!({"version": "2.1.0", "runs": [{"results": [result]}]})
}

#[test]
fn a_complaint_about_a_changed_line_blocks_in_every_usual_form() {
    let old_warnings = "old.py:1:1: E1 old\n".repeat(10_000);
    for output in [
        "src/my app.py:3: F401 unused".to_owned(),
        "src/my app.py:1:1: E1 old\r\n./src/my app.py:3:8: F401 unused\r\n".to_owned(),
        "\x1b[1mROOT/src/my app.py\x1b[0m:3:8: \x1b[31mF401\x1b[0m unused".to_owned(),
        "src/my app.py(3,8): F401 unused\nsrc/my app.py:3: note: see above".to_owned(),
        "old.py:1: E1 old\nmy app.py:3:8: F401 unused".to_owned(),
        format!("src/my app.py:3:8: F401 unused\n{old_warnings}"),
        sarif("src/my%20app.py", 3, 3, json!({})).to_string(),
        format!(
            "Scanning\n{:#}\nDone",
            sarif("file://ROOT/src/my%20app.py", 1, 3, json!({}))
        ),
    ] {
        for code in [0, 1] {
            let expected = (1, vec![format!("{FILE}:3 F401 unused")]);
            assert_eq!(linted(&output, code), expected, "{output:.200}");
        }
    }
}

#[test]
fn old_complaints_block_nothing() {
    for output in [
        "src/my app.py:2:1: E1 old\nold.py:1: E1 old\nFound 2 errors.".to_owned(),
        sarif("src/my%20app.py", 1, 2, json!({})).to_string(),
    ] {
        assert_eq!(linted(&output, 1), (0, vec![]), "{output}");
    }
    let suppressed = sarif(
        "src/my%20app.py",
        3,
        3,
        json!({"suppressions": [{"kind": "inSource"}]}),
    );
    assert_eq!(linted(&suppressed.to_string(), 0), (0, vec![]));
}

#[test]
fn a_linter_that_fails_with_nothing_readable_or_breaks_off_still_fails() {
    let mut broken = sarif("old.py", 1, 1, json!({}));
    broken["runs"][0]["invocations"] = json!([{"executionSuccessful": false}]);
    for (output, code) in [
        ("cannot read the config", 2),
        ("12:30:45: the server at localhost:80: is down", 1),
        ("/usr/lib/lint/main.rb:7: undefined method", 1),
        (r#"{"runs": [{"results": []}]}"#, 1),
        (&broken.to_string(), 1),
        ("old.py:1: E1 old\nKilled", 137),
    ] {
        let (exit, findings) = linted(output, code);
        assert!(
            exit == 1 && findings[0].starts_with("review-rules.md:2 The check"),
            "{output}: {findings:?}"
        );
    }
}
