use aq_core::finding::{Finding, Priority};
use aq_core::text::one_line;
use autoreview_exchange::{Report, Status};
use serde_json::{Value, json};

/// A Code Quality report. It has no field for a verdict, so what was not checked is an entry too.
pub(super) fn code_quality(report: &Report) -> Value {
    let unread = report.files.iter().find(|file| !file.reviewed);
    let path = unread
        .or(report.files.first())
        .map_or(".", |file| &file.path);
    let about_the_review = |name: &str, description: String| {
        json!({
            "check_name": name,
            "description": one_line(&description),
            "fingerprint": aq_core::short_digest([name, &description]),
            "severity": "major",
            "location": {"path": path, "lines": {"begin": 1}},
        })
    };
    let mut entries: Vec<Value> = super::standing(report).map(entry).collect();
    for problem in &report.problems {
        entries.push(about_the_review(
            "aq/not-checked",
            format!("Not checked: {problem}"),
        ));
    }
    if report.review_status == Status::Incorrect {
        let description = format!(
            "The reviewer calls the change incorrect: {}",
            report.overall_explanation
        );
        entries.push(about_the_review("aq/incorrect", description));
    }
    entries.into()
}

fn entry((finding, blocks): (&Finding, bool)) -> Value {
    let severity = match (blocks, finding.priority) {
        (true, Priority::P0) => "blocker",
        (true, Priority::P1) => "critical",
        (true, _) => "major",
        (false, Priority::P3) => "info",
        (false, _) => "minor",
    };
    let explanation = super::explanation(finding).replace('\n', " ");
    let location = &finding.code_location;
    json!({
        "check_name": format!("aq/{}", super::rule(finding)),
        "description": one_line(format!("{}: {explanation}", finding.title).trim_end_matches([':', ' '])),
        "fingerprint": finding.id,
        "severity": severity,
        "location": {"path": location.file_path, "lines": {"begin": location.line.max(1)}},
    })
}
