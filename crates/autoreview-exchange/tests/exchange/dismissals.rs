//! A dismissal follows its defect, and covers no other.

use aq_core::rules::Dismissal;
use autoreview_exchange::{Options, Report, Review};
use serde_json::Value;

use crate::project::between;
use crate::scripted::{Scripted, claim, with};

const CODE: &str = "def mean(items):\n    total = sum(items)\n    return total / len(items)\n";
const DIVISION: &str = "return total / len(items)";

fn stated(excerpt: &str, category: &str, title: &str) -> Value {
    with(
        with(claim("a.py", 1, excerpt), "category", category),
        "title",
        title,
    )
}

async fn review(claims: Vec<Value>, dismissed: Vec<Dismissal>) -> Report {
    let change = between(&[], &[("a.py", CODE)]);
    let options = Options {
        dismissed,
        ..Options::default()
    };
    Review::new(&change, options)
        .run(&Scripted::finding(claims))
        .await
}

/// The titles that still block. Dismissals from the first release have no title.
async fn standing(claims: Vec<Value>, has_title: bool) -> Vec<String> {
    let first = stated(DIVISION, "bug", "Divides by zero for an empty list");
    let first = review(vec![first], Vec::new()).await.findings.remove(0);
    let title = if has_title {
        first.title
    } else {
        String::new()
    };
    let dismissal = Dismissal {
        id: first.id,
        title,
        reason: String::new(),
    };
    let findings = review(claims, vec![dismissal]).await.findings;
    findings.into_iter().map(|finding| finding.title).collect()
}

#[tokio::test]
async fn the_same_defect_stays_dismissed_under_other_lines_and_categories() {
    for has_title in [true, false] {
        assert!(
            standing(vec![stated(CODE, "regression", "It crashes")], has_title)
                .await
                .is_empty()
        );
    }
    let elsewhere = stated(
        "def mean(items):",
        "security",
        "An empty list is divided by zero",
    );
    assert!(standing(vec![elsewhere], true).await.is_empty());
}

#[tokio::test]
async fn another_defect_on_or_near_the_same_lines_stands() {
    for other in [
        stated(DIVISION, "security", "Other"),
        stated("total = sum(items)", "bug", "Other"),
    ] {
        assert_eq!(standing(vec![other], true).await, ["Other"]);
    }
    let both = vec![
        stated(CODE, "bug", "Other"),
        stated(
            "/ len(items)",
            "regression",
            "Division by zero on an empty list",
        ),
    ];
    assert_eq!(standing(both, true).await, ["Other"]);
}
