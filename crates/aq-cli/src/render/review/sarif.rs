use std::collections::BTreeSet;

use aq_core::finding::Finding;
use autoreview_exchange::Report;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::rule;

const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// A SARIF 2.1.0 log. A review that did not check everything is an execution that did not succeed.
pub(super) fn sarif(report: &Report) -> Value {
    let rules: BTreeSet<&str> = super::standing(report)
        .map(|(finding, _)| rule(finding))
        .collect();
    let notice = |level: &str, text: &String| json!({"level": level, "message": message(text)});
    let problems = report
        .problems
        .iter()
        .map(|problem| notice("error", problem));
    let notices: Vec<Value> = problems
        .chain(
            super::remarks(report)
                .iter()
                .map(|note| notice("note", note)),
        )
        .collect();
    let exit_code = report.review_status.exit_code();
    json!({
        "version": "2.1.0",
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "runs": [{
            "tool": {"driver": {
                "name": "aq",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.iter().map(|id| json!({"id": id}))),
            }},
            "invocations": [{
                "executionSuccessful": exit_code < 2,
                "exitCode": exit_code,
                "exitCodeDescription": report.review_status,
                "toolExecutionNotifications": notices,
            }],
            "results": Vec::from_iter(super::standing(report).map(result)),
        }],
    })
}

fn result((finding, blocks): (&Finding, bool)) -> Value {
    let uri = utf8_percent_encode(&finding.code_location.file_path, NOT_IN_A_PATH).to_string();
    json!({
        "ruleId": rule(finding),
        "level": if blocks { "error" } else { "warning" },
        "message": message(&format!("{}: {}\n{}", finding.priority, finding.title, super::explanation(finding))),
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": uri},
            "region": {"startLine": finding.code_location.line.max(1), "snippet": {"text": finding.excerpt}},
        }}],
        "partialFingerprints": {"aqFindingId/v1": finding.id},
    })
}

/// In SARIF's plain text, brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let text = aq_core::text::printable(text)
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}
