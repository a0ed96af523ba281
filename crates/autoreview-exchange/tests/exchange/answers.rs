//! A model proposes, and code decides.

use aq_core::finding::{Category, Priority, Side};
use aq_core::model::{ModelError, Request};
use aq_core::rules::Dismissal;
use autoreview_exchange::{
    Change, Correctness, Options, Prior, PriorStatus, Report, Review, Status,
};
use serde_json::{Value, json};

use crate::project::{Project, between};
use crate::scripted::{Scripted, answer, claim, with};

const BUG: &str = "return total / len(items)";

fn change() -> Change {
    let new = format!("def mean(items):\n    total = sum(items)\n    {BUG}\n");
    between(
        &[(
            "a.py",
            "def mean(items):\n    assert items\n    total = sum(items)\n",
        )],
        &[("a.py", &new)],
    )
}

async fn review(model: &Scripted<'_>) -> Report {
    Review::new(&change(), Options::default()).run(model).await
}

async fn claiming(claims: &[Value]) -> Report {
    review(&Scripted::finding(claims.to_vec())).await
}

#[tokio::test]
async fn p0_and_p1_block_unless_the_threshold_is_moved() {
    let at = |priority: &str| with(claim("a.py", 3, BUG), "priority", priority);
    assert_eq!(claiming(&[at("P1")]).await.review_status, Status::Findings);
    assert_eq!(claiming(&[at("P2")]).await.review_status, Status::Filtered);
    for (max_priority, priority, status) in [
        (Priority::P0, "P1", Status::Filtered),
        (Priority::P3, "P3", Status::Findings),
    ] {
        let (change, model) = (change(), Scripted::finding(vec![at(priority)]));
        let report = Review::new(
            &change,
            Options {
                max_priority,
                ..Options::default()
            },
        )
        .run(&model)
        .await;
        assert_eq!(report.review_status, status);
    }
}

#[tokio::test]
async fn a_report_is_found_among_prose_but_two_reports_are_none() {
    let fenced = |request: &Request, claims: &[Value]| {
        format!("```json\n{}\n```\n", answer(request, claims))
    };
    let chatty = Scripted::new(|request| {
        Ok(format!(
            "Checked {{3}} files.\n{}Done :}}",
            fenced(request, &[claim("a.py", 3, BUG)])
        ))
    });
    assert_eq!(
        (review(&chatty).await.review_status, chatty.requests().len()),
        (Status::Findings, 1)
    );
    let torn = Scripted::new(|request| {
        Ok(fenced(request, &[claim("a.py", 3, BUG)]) + &fenced(request, &[]))
    });
    assert_eq!(
        review(&torn).await.review_status,
        Status::ReviewerUnavailable
    );
}

#[tokio::test]
async fn an_unusable_answer_gets_one_more_try_and_is_never_a_verdict() {
    let unusable: [fn(&Request) -> String; 7] = [
        |request| with(answer(request, &[]), "issues", [claim("a.py", 3, BUG)]).to_string(),
        |_| "High: lock is never released. No issues found otherwise.".into(),
        |_| "**Nothing to fix.**".into(),
        |_| String::new(),
        |_| "[]".into(),
        |request| answer(request, &[]).to_string()[..60].into(),
        // This reviewer never read its input.
        |request| with(answer(request, &[]), "pass_id", "could not open the patch").to_string(),
    ];
    for script in unusable {
        let model = Scripted::new(|request| Ok(script(request)));
        let report = review(&model).await;
        assert_eq!(
            (report.review_status.exit_code(), model.requests().len()),
            (2, 2)
        );
        assert!(!report.files[0].reviewed && report.overall_correctness.is_none());
    }
    let mended = Scripted::new(|request| {
        Ok(if request.prompt.starts_with("Your last answer") {
            answer(request, &[]).to_string()
        } else {
            "Fine!".into()
        })
    });
    assert_eq!(review(&mended).await.review_status, Status::ScopedClean);
}

#[tokio::test]
async fn a_failure_that_would_only_recur_is_not_tried_again() {
    for error in [
        ModelError::Truncated(Default::default()),
        ModelError::Refused("no".into(), Default::default()),
        ModelError::Timeout(1),
    ] {
        let model = Scripted::new(|_| Err(error.clone()));
        assert_eq!(
            (review(&model).await.review_status, model.requests().len()),
            (Status::ReviewerUnavailable, 1)
        );
    }
}

#[tokio::test]
async fn an_unfinished_or_adverse_answer_without_findings_is_no_pass() {
    for (key, value, status) in [
        ("review_completion", "incomplete", Status::Incomplete),
        (
            "overall_correctness",
            "patch is incorrect",
            Status::Incorrect,
        ),
    ] {
        let model = Scripted::new(|request| Ok(with(answer(request, &[]), key, value).to_string()));
        assert_eq!(review(&model).await.review_status, status);
    }
}

#[tokio::test]
async fn a_model_that_calls_a_bug_correct_is_overruled() {
    let model = Scripted::new(|request| {
        Ok(with(
            answer(request, &[claim("a.py", 3, BUG)]),
            "overall_correctness",
            "patch is correct",
        )
        .to_string())
    });
    assert_eq!(
        review(&model).await.overall_correctness,
        Some(Correctness::Incorrect)
    );
}

#[tokio::test]
async fn one_bad_finding_never_costs_the_others() {
    let report = claiming(&[
        claim("a.py", 3, BUG),
        with(claim("a.py", 2, "total = sum(items)"), "category", "logic"),
        with(
            claim("a.py", 1, "def mean(items):"),
            "title",
            "long ".repeat(60),
        ),
        json!("not even an object"),
    ])
    .await;
    assert_eq!(
        (report.findings.len(), report.rejected_findings.len()),
        (3, 1)
    );
    assert!(
        report
            .findings
            .iter()
            .all(|finding| finding.category == Category::Bug)
    );
}

#[tokio::test]
async fn a_blocking_claim_that_cannot_be_placed_is_rejected_and_is_no_pass() {
    for invented in [
        claim("a.py", 99999, "return 42"),
        claim("b.py", 3, BUG),
        claim("../a.py", 3, BUG),
        claim("a.py", 3, " "),
    ] {
        let report = claiming(std::slice::from_ref(&invented)).await;
        assert_eq!(
            (report.review_status, report.rejected_findings.len()),
            (Status::Incomplete, 1),
            "{invented}"
        );
        assert_eq!(
            claiming(&[with(invented, "priority", "P3")])
                .await
                .review_status,
            Status::Filtered
        );
    }
}

#[tokio::test]
async fn the_excerpt_corrects_the_line_and_the_spelling() {
    for (path, line, excerpt) in [
        ("a.py", 99999, BUG),
        ("./a.py", 0, "   3 +    return total/len(items)"),
        ("b\\a.py", 3, BUG),
    ] {
        let report = claiming(&[claim(path, line, excerpt)]).await;
        assert_eq!(report.findings[0].code_location.to_string(), "a.py:3");
    }
    let removed = claiming(&[claim("a.py", 1, "assert items")])
        .await
        .findings
        .remove(0);
    assert_eq!(
        (removed.code_location.line, removed.side),
        (2, Side::Removed)
    );
}

#[tokio::test]
async fn a_finding_in_an_unchanged_caller_stands() {
    let project = Project::new(&[
        ("lib.py", "def old(): pass\n"),
        ("main.py", "import lib\nlib.old()\n"),
    ]);
    project.write("lib.py", "def new(): pass\n");
    let absolute = project.root.join("main.py");
    let model = Scripted::finding(vec![claim(absolute.to_str().unwrap(), 1, "lib.old()")]);
    let report = Review::new(&project.change().await, Options::default())
        .run(&model)
        .await;
    assert_eq!(
        (
            report.review_status,
            report.findings[0].code_location.to_string()
        ),
        (Status::Findings, "main.py:2".into())
    );
}

#[tokio::test]
async fn a_dismissal_survives_a_shift_and_ends_when_the_code_changes() {
    let dismissed = [claiming(&[claim("a.py", 3, BUG)])
        .await
        .findings
        .remove(0)
        .id];
    for (line, status) in [
        (BUG, Status::ScopedClean),
        ("return total // len(items)", Status::Findings),
    ] {
        let change = between(
            &[],
            &[("a.py", &format!("import os\n\n\n\n        {line}\n"))],
        );
        let model = Scripted::finding(vec![with(
            claim("a.py", 5, line),
            "title",
            "In other words",
        )]);
        let report = Review::new(
            &change,
            Options {
                dismissed: vec![Dismissal {
                    id: dismissed[0].clone(),
                    ..Dismissal::default()
                }],
                ..Options::default()
            },
        )
        .run(&model)
        .await;
        assert_eq!(report.review_status, status);
    }
}

#[tokio::test]
async fn verification_drops_only_what_it_refutes() {
    let claims = [
        claim("a.py", 1, "def mean(items):"),
        claim("a.py", 2, "total = sum(items)"),
        claim("a.py", 3, BUG),
    ];
    let verify = async |verdicts: &(dyn Fn(Vec<&str>) -> Value + Sync)| {
        let model = Scripted::new(|request| {
            let ids = request
                .prompt
                .lines()
                .filter_map(|line| line.strip_prefix("finding_id: "))
                .collect();
            Ok(if request.schema_name == "verify" {
                verdicts(ids)
            } else {
                answer(request, &claims)
            }
            .to_string())
        });
        Review::new(
            &change(),
            Options {
                verify: true,
                ..Options::default()
            },
        )
        .run(&model)
        .await
    };
    let verdict = |id: &str, holds| json!({"id": id, "holds": holds, "reason": "traced"});
    let report =
        verify(&|ids| json!({"verdicts": [verdict(ids[0], false), verdict(ids[1], true)]})).await;
    assert_eq!(
        Vec::from_iter(
            report
                .findings
                .iter()
                .map(|finding| finding.code_location.line)
        ),
        [2, 3]
    );
    assert_eq!(report.rejected_findings[0].reason, "refuted: traced");
    let report = verify(&|_| json!("all wrong")).await;
    assert_eq!(
        (report.review_status, report.findings.len()),
        (Status::Incomplete, 3)
    );
}

#[tokio::test]
async fn silence_does_not_close_an_earlier_finding() {
    let finding = claiming(&[claim("a.py", 3, BUG)]).await.findings.remove(0);
    for (said, status, open) in [
        (json!([]), PriorStatus::Open, 1),
        (
            json!([{"id": finding.id, "status": "fixed"}]),
            PriorStatus::Fixed,
            0,
        ),
    ] {
        let model = Scripted::new(|request| {
            Ok(with(answer(request, &[]), "prior", said.clone()).to_string())
        });
        let options = Options {
            prior: vec![Prior {
                finding: finding.clone(),
                dispute: None,
            }],
            ..Options::default()
        };
        let report = Review::new(&change(), options).run(&model).await;
        assert_eq!(
            (report.prior[0].status, report.findings.len()),
            (status, open)
        );
        assert!(
            model
                .sent()
                .contains(&format!("finding_id: {}", finding.id))
        );
    }
}

#[tokio::test]
async fn a_report_past_the_limit_is_an_error_and_is_not_cut() {
    let report = claiming(&[claim("a.py", 3, BUG)]).await;
    let large = Report {
        notes: vec!["x".repeat(8 << 20)],
        ..report.clone()
    };
    assert!(matches!(
        large.within_limit(),
        Err(autoreview_exchange::Error::Limit(
            autoreview_exchange::Limit::ReportBytes
        ))
    ));
    assert_eq!(report.clone().within_limit().unwrap(), report);
}
