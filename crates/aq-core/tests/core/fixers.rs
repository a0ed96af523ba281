use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Mutex;

use aq_core::drive::{Fixer, PromptInputs};
use aq_core::fix::{self, Files, ModelFixer, Rewrite, WriteError};
use aq_core::machine::{CheckResult, CheckStatus, Fix, FixTask, OpenFinding};
use aq_core::model::{Answer, BoxFuture, ModelError, Request};
use aq_core::rules::Rules;
use aq_core::secrets::Masker;
use serde_json::{Value, json};

use crate::script::finding;

struct Memory(Mutex<BTreeMap<String, String>>);

impl Files for Memory {
    fn read<'a>(&'a self, path: &'a str) -> BoxFuture<'a, Result<Option<String>, String>> {
        Box::pin(ready(Ok(self.0.lock().unwrap().get(path).cloned())))
    }

    fn write<'a>(&'a self, rewrites: &'a [Rewrite]) -> BoxFuture<'a, Result<String, WriteError>> {
        self.0.lock().unwrap().extend(
            rewrites
                .iter()
                .map(|rewrite| (rewrite.path.clone(), rewrite.after.clone())),
        );
        Box::pin(ready(Ok(String::new())))
    }
}

fn task(findings: u32) -> FixTask {
    let output = "FAILED tests/test_a.py:3.".into();
    FixTask {
        findings: (0..findings)
            .map(|n| OpenFinding {
                finding: finding(&format!("f{n}"), 1),
                dispute: None,
            })
            .collect(),
        checks: vec![CheckResult {
            run: "pytest".into(),
            status: CheckStatus::Failed,
            output,
        }],
        paths: vec!["a.py".into()],
        last_problem: None,
        focus: None,
        model: None,
    }
}

/// The fix, the prompt, and the files afterwards.
async fn propose(files: &[(&str, &str)], edits: Value) -> (Fix, String, BTreeMap<String, String>) {
    let files = Memory(Mutex::new(
        files
            .iter()
            .map(|(path, text)| (path.to_string(), text.to_string()))
            .collect(),
    ));
    let prompt = Mutex::new(String::new());
    let model = |request: &Request| -> Result<Answer, ModelError> {
        prompt.lock().unwrap().clone_from(&request.prompt);
        Ok(json!({"summary": "Done.", "edits": edits, "disputed": []})
            .to_string()
            .into())
    };
    let rules = Rules::parse("## Fixer instructions\nKeep the style.\n").unwrap();
    let inputs = PromptInputs {
        rules: &rules,
        request: "Count to two.",
        masker: &Masker::default(),
    };
    let fix = ModelFixer {
        model: &model,
        files: &files,
    }
    .fix(&task(1), inputs, "+n = 1")
    .await
    .unwrap();
    (
        fix,
        prompt.into_inner().unwrap(),
        files.0.into_inner().unwrap(),
    )
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"file_path": path, "old": old, "new": new})
}

#[tokio::test]
async fn a_model_gets_the_findings_the_output_the_instructions_and_the_files_masked() {
    let files = [
        ("a.py", "n = 1\nlogin('tr0ub4dor&3')\n"),
        ("tests/test_a.py", "password = \"tr0ub4dor&3\"\nassert n\n"),
    ];
    let (_, prompt, _) = propose(&files, json!([])).await;
    for part in [
        "finding_id: f0",
        "FAILED",
        "Keep the style.",
        "Count to two.",
        "login('[masked:",
        "assert n",
    ] {
        assert!(prompt.contains(part), "{part:?} is not in {prompt}");
    }
    assert!(!prompt.contains("tr0ub4dor"));
}

#[tokio::test]
async fn edits_apply_in_order_and_may_create_a_file() {
    let edits = json!([
        edit("a.py", "1", "2"),
        edit("./a.py", "n = 2", "m = 2"),
        edit("new/b.py", "", "x\n")
    ]);
    let (fix, _, files) = propose(&[("a.py", "n = 1\n")], edits).await;
    assert_eq!(
        (fix.refused, &*files["a.py"], &*files["new/b.py"]),
        (None, "m = 2\n", "x\n")
    );
}

#[tokio::test]
async fn one_bad_edit_keeps_all_from_being_applied() {
    let bad = [
        edit("a.py", "absent", ""),
        edit("review-rules.md", "", "x"),
        edit("../b", "", "x"),
        json!(3),
    ];
    for bad in bad {
        let (fix, _, files) =
            propose(&[("a.py", "n = 1\n")], json!([edit("a.py", "1", "2"), bad])).await;
        assert!(fix.refused.is_some());
        assert_eq!(files, [("a.py".into(), "n = 1\n".into())].into());
    }
}

#[tokio::test]
async fn a_long_file_is_shown_around_its_findings() {
    let long = format!("n = 1\n{}the end\n", "filler = 0\n".repeat(20_000));
    let (_, prompt, _) = propose(&[("a.py", &long)], json!([])).await;
    assert!(prompt.contains("Lines 1 to 121 of the file a.py") && !prompt.contains("the end"));
}

#[test]
fn what_is_handed_back_fits_a_hook_and_says_what_did_not_fit() {
    let inputs = PromptInputs {
        rules: &Rules::default(),
        request: "",
        masker: &Masker::default(),
    };
    let message = fix::hand_back(&task(500), inputs);
    assert!(message.chars().count() < 10_000);
    for part in [
        "finding_id: f0",
        "$ pytest",
        "more items did not fit",
        "aq-dispute <its id>",
    ] {
        assert!(message.contains(part), "{part:?} is not in {message}");
    }
}

#[test]
fn disputes_are_read_however_an_agent_dresses_them() {
    let reply = "Fixed one.\n- **aq-dispute a1**: line 2 guards it\n`aq-dispute: b2` - it is dead code\naq-dispute c3:";
    let fix = fix::read_reply(reply, &Masker::default());
    let disputed: Vec<_> = fix
        .disputed
        .iter()
        .map(|dispute| (&*dispute.id, &*dispute.reason))
        .collect();
    assert_eq!(
        disputed,
        [("a1", "line 2 guards it"), ("b2", "it is dead code")]
    );
    assert!(fix.summary.starts_with("Fixed one."));
}
