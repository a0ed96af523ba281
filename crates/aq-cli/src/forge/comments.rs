//! The Markdown of a comment and of the summary.

use aq_core::finding::Finding;
use aq_core::text::count;
use autoreview_exchange::{Report, Status};

use super::marks::{FindingMark, SummaryMark};
use super::plan::{Placement, Plan};
use crate::render::review::markdown::{finding_body, finding_heading, finding_section, prose};
use crate::render::review::{remarks, tally};

/// GitHub takes 65,536 characters. The rest is room for the line that says what was left out.
const MAX_SUMMARY_BYTES: usize = 65_000;

/// How many paths or notes one list names.
const MAX_LISTED: usize = 20;

/// A finding, to stand on its line.
pub(super) fn comment(finding: &Finding, blocks: bool) -> String {
    let finding = &clipped(finding);
    format!(
        "{}\n**{}**\n{}\naq, finding {}",
        FindingMark::of(finding).write(),
        finding_heading(finding, blocks),
        finding_body(finding),
        prose(&finding.id),
    )
}

/// The verdict and the cost, what was not read, and then the findings for as long as there is room.
pub(super) fn summary(report: &Report, plan: &Plan<'_>, mark: &SummaryMark) -> String {
    let mut text = format!(
        "{}\n## aq review: {}\n\n{}: {}\n",
        mark.write(),
        verdict(report.review_status),
        prose(&report.review_status.to_string()),
        prose(&shortened(&tally(report), 500)),
    );
    let mut unread = Vec::new();
    if !plan.uncovered.is_empty() && report.review_status != Status::Error {
        let named = plan.uncovered[..plan.uncovered.len().min(MAX_LISTED)].join(", ");
        let files = count(plan.uncovered.len(), "file");
        unread.push(format!(
            "the reviewed change lacks all or part of {files} of this pull request: {named}"
        ));
    }
    unread.extend_from_slice(&report.problems);

    let mut pieces = list("Not checked", &unread);
    pieces.extend(list("Notes", &remarks(report)));
    let mut in_full = Vec::new();
    let mut in_threads = Vec::new();
    for &(finding, blocks, placement) in &plan.findings {
        let finding = &clipped(finding);
        let line = |suffix| {
            let place = prose(&finding.code_location.to_string());
            format!("- {} ({place}){suffix}\n", finding_heading(finding, blocks))
        };
        match placement {
            Placement::Summary => in_full.push(finding_section(finding, blocks)),
            Placement::OpenThread => in_threads.push(line("")),
            Placement::ClosedThread => {
                in_threads.push(line(". Its thread is resolved, and the finding stands"));
            }
        }
    }
    pieces.extend(under("\n## Findings without a comment\n", in_full));
    pieces.extend(under("\n## Findings with a comment\n\n", in_threads));

    let mut left_out = 0;
    for piece in pieces {
        if left_out == 0 && text.len() + piece.len() <= MAX_SUMMARY_BYTES {
            text += &piece;
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        text += &format!("\n{left_out} more did not fit here. The job's log has them all.\n");
    }
    text
}

fn verdict(status: Status) -> &'static str {
    match (status, status.exit_code()) {
        (Status::ChecksOnly, _) => "the checks passed, and no model read the change",
        (_, 0) => "passed",
        (_, 1) => "failed",
        _ => "not checked",
    }
}

fn list(heading: &str, items: &[String]) -> Vec<String> {
    let item = |text: &String| format!("- {}\n", prose(&shortened(text, 1000)));
    let mut lines: Vec<String> = items.iter().take(MAX_LISTED).map(item).collect();
    if items.len() > MAX_LISTED {
        lines.push(format!("- and {} more\n", items.len() - MAX_LISTED));
    }
    under(&format!("\n### {heading}\n\n"), lines)
}

/// `pieces`, with `heading` joined to the first.
fn under(heading: &str, mut pieces: Vec<String>) -> Vec<String> {
    if let Some(first) = pieces.first_mut() {
        first.insert_str(0, heading);
    }
    pieces
}

/// Short enough for a comment, even if escaping makes every character eight.
fn clipped(finding: &Finding) -> Finding {
    Finding {
        title: shortened(&finding.title, 300),
        body: shortened(&finding.body, 4000),
        excerpt: shortened(&finding.excerpt, 1000),
        ..finding.clone()
    }
}

/// Masked first, since half of a secret is no longer recognised.
fn shortened(text: &str, max_chars: usize) -> String {
    aq_core::text::clip(&crate::masking::mask_output(text), max_chars).into_owned()
}
