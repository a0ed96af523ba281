use std::fmt::Write as _;

use aq_core::finding::Source;
use aq_core::text::{one_line, printable};
use autoreview_exchange::Report;

/// The verdict, a section for each finding, and what was not checked.
pub(crate) fn markdown(report: &Report) -> String {
    let status = prose(&report.review_status.to_string());
    let mut text = format!(
        "## aq review: {status}\n\n{}\n",
        prose(&super::tally(report))
    );
    for (finding, blocks) in super::standing(report) {
        let weight = if blocks { "" } else { ", not blocking" };
        let _ = writeln!(
            text,
            "\n### {}{weight}: {}\n",
            finding.priority,
            prose(&finding.title)
        );
        let _ = writeln!(
            text,
            "In {} (id {})",
            prose(&finding.code_location.to_string()),
            prose(&finding.id)
        );
        if !finding.excerpt.is_empty() {
            text += &code(&finding.excerpt);
        }
        text += &match finding.source {
            Source::Check => code(&finding.body),
            _ => format!("\n{}\n", prose(&super::explanation(finding))),
        };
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

/// One paragraph that makes no markup, link, image or mention.
fn prose(text: &str) -> String {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut escaped = String::new();
    for c in one_line(&words).chars() {
        let opens_a_block = "-+=".contains(c) && escaped.is_empty()
            || ".)".contains(c)
                && !escaped.is_empty()
                && escaped.bytes().all(|byte| byte.is_ascii_digit());
        if opens_a_block || "\\`*_[]<>&|~#$".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    // GitHub finds addresses and mentions after it has undone the escapes, so these need a character between.
    escaped
        .replace("://", ":&#8288;//")
        .replace("www.", "www&#8288;.")
        .replace('@', "@&#8288;")
}

/// A block whose fence is longer than any run of backticks in it.
fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("\n{fence}\n{}\n{fence}\n", printable(text))
}
