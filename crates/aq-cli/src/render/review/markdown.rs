use std::fmt::Write as _;

use aq_core::finding::{Finding, Source};
use aq_core::text::{one_line, printable};
use autoreview_exchange::Report;

use crate::masking::mask_output;

/// An invisible character. Forges find addresses and mentions after they have undone the escapes, so those need
/// something in between.
const JOINER: &str = "&#8288;";

/// The verdict, a section for each finding, and what was not checked.
pub(crate) fn markdown(report: &Report) -> String {
    let status = prose(&report.review_status.to_string());
    let mut text = format!(
        "## aq review: {status}\n\n{}\n",
        prose(&super::tally(report))
    );
    for (finding, blocks) in super::standing(report) {
        text += &finding_section(finding, blocks);
    }
    for (heading, items) in [
        ("Not checked", &report.problems),
        ("Notes", &super::remarks(report)),
    ] {
        if !items.is_empty() {
            let _ = writeln!(text, "\n### {heading}\n");
            text.extend(items.iter().map(|item| format!("- {}\n", prose(item))));
        }
    }
    text
}

/// A finding with its place and its lines.
pub(crate) fn finding_section(finding: &Finding, blocks: bool) -> String {
    let mut text = format!(
        "\n### {}\n\nIn {} (id {})\n",
        finding_heading(finding, blocks),
        prose(&finding.code_location.to_string()),
        prose(&finding.id)
    );
    if !finding.excerpt.is_empty() {
        text += &code(&finding.excerpt);
    }
    text + &finding_body(finding)
}

pub(crate) fn finding_heading(finding: &Finding, blocks: bool) -> String {
    let weight = if blocks { "" } else { ", not blocking" };
    format!("{}{weight}: {}", finding.priority, prose(&finding.title))
}

/// What a command printed keeps its lines.
pub(crate) fn finding_body(finding: &Finding) -> String {
    match finding.source {
        Source::Check => code(&finding.body),
        _ => format!("\n{}\n", prose(&super::explanation(finding))),
    }
}

/// One paragraph that makes no markup, link, image, mention, reference or GitLab quick action.
pub(crate) fn prose(text: &str) -> String {
    // An escaped secret would no longer be recognised.
    let masked = mask_output(text);
    let words = masked.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = one_line(&words);
    let mut escaped = String::new();
    let mut characters = line.chars().peekable();
    while let Some(c) = characters.next() {
        let is_first = escaped.is_empty();
        let follows_a_number = !is_first && escaped.bytes().all(|byte| byte.is_ascii_digit());
        let opens_a_block =
            (is_first && "-+=/".contains(c)) || (follows_a_number && ".)".contains(c));
        if opens_a_block || "\\`*_[]<>&|~#$".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
        let is_reference = "#!".contains(c) && characters.peek().is_some_and(char::is_ascii_digit);
        if c == '@' || is_reference {
            escaped += JOINER;
        }
    }
    escaped
        .replace("://", &format!(":{JOINER}//"))
        .replace("www.", &format!("www{JOINER}."))
}

/// A block whose fence is longer than any run of backticks in it.
fn code(text: &str) -> String {
    let text = printable(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let block = format!("{fence}\n{text}\n{fence}");
    // GitLab looks for quick actions and quotes with patterns that do not know every fence. They must start a
    // line, and Markdown takes a block's indentation off again.
    let looks_active = |line: &str| line.starts_with('/') || line.starts_with(">>>");
    if text.lines().any(looks_active) {
        return format!("\n {}\n", block.replace('\n', "\n "));
    }
    format!("\n{block}\n")
}
