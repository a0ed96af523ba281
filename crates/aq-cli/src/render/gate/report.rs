//! What an audit or a scan found.

use std::fmt::Write;

use aq_core::text::count;
use optimizer_gate::{Finding, Host, Report, Status};

use super::BOLD;
use crate::terminal::{BAD, DIM, UNSURE};

/// How many checks are explained, and how many places are shown of each, without `--all`.
const LEADING_CHECKS: usize = 5;
const LEADING_PLACES: usize = 3;

/// `options` are those with which a plan is about the same config.
pub(super) fn audit(report: &Report, all: bool, options: &str) -> String {
    let mut out = findings(report, all, "Nothing found.");
    let fixable = report
        .results
        .iter()
        .filter(|finding| finding.machine_fixable)
        .count();
    if fixable > 0 {
        let _ = writeln!(
            out,
            "aq can fix {fixable}: see {BOLD}aq gate plan{options}{BOLD:#}"
        );
    }
    if let Some(host) = report.host {
        let _ = writeln!(out, "{DIM}{}{DIM:#}", schema_limit(host));
    }
    out
}

pub(super) fn scan(report: &Report, all: bool) -> String {
    findings(
        report,
        all,
        "Nothing found. The scan knows common patterns, and can miss others.",
    )
}

/// How much of the host's schema an audit checks, and what checks the rest.
fn schema_limit(host: Host) -> &'static str {
    match host {
        Host::OpenClaw => {
            "aq knows the upper levels of the schema; `openclaw config validate` checks every key."
        }
        Host::ClaudeCode => {
            "aq knows only a part of the schema; `claude doctor` lists the settings that are invalid."
        }
        Host::Codex => "aq knows only a part of the schema; Codex checks the rest when it starts.",
    }
}

fn findings(report: &Report, all: bool, nothing_found: &str) -> String {
    let (checks, places) = if all {
        (usize::MAX, usize::MAX)
    } else {
        (LEADING_CHECKS, LEADING_PLACES)
    };
    let groups = by_check(&report.results);
    let mut out: String = groups
        .iter()
        .take(checks)
        .map(|group| explain(group, places))
        .collect();
    let others: Vec<&str> = groups
        .iter()
        .skip(checks)
        .map(|group| group[0].check)
        .collect();
    if !others.is_empty() {
        let _ = writeln!(out, "Also: {}. --all explains them.\n", others.join(", "));
    }
    for part in &report.not_checked {
        let _ = writeln!(
            out,
            "{UNSURE}not checked:{UNSURE:#} {}",
            aq_core::text::one_line(part)
        );
    }
    let summary = report.summary;
    let files = count(summary.files, "file");
    let _ = if !report.results.is_empty() {
        writeln!(
            out,
            "{} fail, {} warn, {} info in {files}.",
            summary.fail, summary.warn, summary.info
        )
    } else if report.not_checked.is_empty() {
        writeln!(out, "{nothing_found} {DIM}Looked in {files}.{DIM:#}")
    } else {
        writeln!(out, "Nothing found in the rest.")
    };
    out
}

/// The findings that have the same check and status, in the order of the first of each.
fn by_check(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in findings {
        let is_alike =
            |first: &Finding| first.check == finding.check && first.status == finding.status;
        match groups.iter_mut().find(|group| is_alike(group[0])) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups
}

/// One check's findings: why they matter, and for each where it is and what to do.
fn explain(group: &[&Finding], places: usize) -> String {
    let first = group[0];
    let (style, status) = match first.status {
        Status::Fail => (BAD, "fail"),
        Status::Warn => (UNSURE, "warn"),
        Status::Info => (DIM, "info"),
    };
    let mut out = format!(
        "{style}{status}{style:#} {BOLD}{}{BOLD:#}  {}\n",
        first.check, first.why
    );
    let (shown, left_out) = group.split_at(group.len().min(places));
    for with_same_fix in shown.chunk_by(|one, next| one.fix == next.fix) {
        for finding in with_same_fix {
            let _ = writeln!(
                out,
                "  {DIM}{}:{}  {DIM:#}{}",
                finding.file.display(),
                finding.line,
                finding.message
            );
            if let Some(excerpt) = &finding.excerpt {
                let _ = writeln!(out, "    {DIM}untrusted text:{DIM:#} {excerpt}");
            }
        }
        let Finding {
            fix,
            machine_fixable,
            ..
        } = with_same_fix[0];
        let who = if *machine_fixable {
            "aq can fix it"
        } else {
            "for you to do"
        };
        let _ = writeln!(out, "    {who}: {fix}");
    }
    if !left_out.is_empty() {
        let _ = writeln!(out, "  and {} more, which --all shows", left_out.len());
    }
    out + "\n"
}
