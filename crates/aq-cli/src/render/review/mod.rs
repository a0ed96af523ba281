//! A review's report, in each format.

mod github;
mod gitlab;
pub(crate) mod markdown;
mod sarif;
mod text;

use std::collections::BTreeMap;

use aq_core::finding::{Finding, Side, Source};
use aq_core::summary::cost;
use aq_core::text::{count, one_line};
use autoreview_exchange::{FileStatus, Report, Status};

pub(crate) use text::styled;

/// How many paths are named for one reason. The JSON has them all.
const MAX_NAMED: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Snippets, as a compiler prints them
    #[default]
    Text,
    /// The whole report
    Json,
    /// For a pull request's comment or a job's summary
    Markdown,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
    /// A Code Quality report for GitLab
    Gitlab,
}

impl Format {
    /// The report without terminal styles.
    pub(crate) fn render(self, report: &Report) -> String {
        match self {
            Self::Text => plain(report),
            Self::Json => format!("{:#}\n", serde_json::json!(report)),
            Self::Markdown => markdown::markdown(report),
            Self::Sarif => format!("{:#}\n", sarif::sarif(report)),
            Self::Github => github::annotations(report),
            Self::Gitlab => format!("{:#}\n", gitlab::code_quality(report)),
        }
    }
}

/// What a terminal shows, without its styles.
pub(crate) fn plain(report: &Report) -> String {
    anstream::adapter::strip_str(&styled(report)).to_string()
}

/// The findings, the coverage and the cost, in one line.
pub(crate) fn tally(report: &Report) -> String {
    let has_no_change = matches!(
        report.review_status,
        Status::Error | Status::NothingToReview
    );
    if has_no_change && report.files.is_empty() {
        return one_line(&report.overall_explanation).into_owned();
    }
    format!("{}; {}", finding_counts(report), coverage(report))
}

fn finding_counts(report: &Report) -> String {
    let mut counts = count(report.findings.len(), "blocking finding");
    for (number, kind) in [
        (report.priority_filtered_findings.len(), "not blocking"),
        (report.rejected_findings.len(), "rejected"),
        (report.dismissed_findings.len(), "dismissed"),
    ] {
        if number > 0 {
            counts += &format!(", {number} {kind}");
        }
    }
    counts
}

/// How many files were read, by whom, and at what cost.
fn coverage(report: &Report) -> String {
    let read = report.files.iter().filter(|file| file.reviewed).count();
    let share = format!("{read} of {}", count(report.files.len(), "file"));
    let engine = match report.engine.as_deref() {
        None => return format!("{share} reviewed"),
        Some("offline") => return format!("{share} checked; no model read the change"),
        Some(engine) => one_line(engine),
    };
    let mut line = format!("{share} reviewed by {engine}");
    if let Some(model) = &report.model {
        line += &format!(" ({})", one_line(model));
    }
    line += &format!("; {}", cost(report.usage));
    if report.passes.cached > 0 {
        line += &format!(", {} cached", count(report.passes.cached, "pass"));
    }
    line
}

/// A line for each reason that paths were left out.
pub(crate) fn left_out(files: &[FileStatus]) -> Vec<String> {
    let mut by_reason: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for file in files {
        if let Some(reason) = file.reason {
            let paths = by_reason.entry(reason.to_string()).or_default();
            paths.push(&file.path);
        }
    }
    let line = |(reason, paths): (String, Vec<&str>)| {
        let (named, more) = paths.split_at(paths.len().min(MAX_NAMED));
        let mut line = format!("not reviewed ({reason}): {}", one_line(&named.join(", ")));
        if !more.is_empty() {
            line += &format!(", and {} more that --json lists", more.len());
        }
        line
    };
    by_reason.into_iter().map(line).collect()
}

/// Each finding that stands, the blocking ones first, with whether it blocks.
pub(crate) fn standing(report: &Report) -> impl Iterator<Item = (&Finding, bool)> {
    let blocking = report.findings.iter().map(|finding| (finding, true));
    blocking.chain(
        report
            .priority_filtered_findings
            .iter()
            .map(|finding| (finding, false)),
    )
}

/// The name of the kind of finding, for formats that group them.
fn rule(finding: &Finding) -> &'static str {
    match (finding.check, finding.source) {
        (Some(check), _) => check.as_str(),
        (_, Source::Rule) => "forbid",
        (_, Source::Check) => "check",
        _ => finding.category.as_str(),
    }
}

/// What a reader must know to find the lines, if they are not in the file as it is now.
fn whereabouts(finding: &Finding) -> Option<&'static str> {
    match finding.side {
        Side::Current => None,
        Side::Staged => Some("only in the staged version"),
        Side::Removed => Some("removed by this change"),
    }
}

/// The finding's body, with its whereabouts.
fn explanation(finding: &Finding) -> String {
    let place = whereabouts(finding).map(|place| format!(" (These lines are {place}.)"));
    finding.body.clone() + &place.unwrap_or_default()
}

/// All that is said beside the findings and the problems.
pub(crate) fn remarks(report: &Report) -> Vec<String> {
    let rejected = report
        .rejected_findings
        .iter()
        .map(|claim| format!("rejected: {} ({})", claim.title(), claim.reason));
    let waived = report
        .checks
        .iter()
        .filter(|run| run.status == autoreview_exchange::CheckStatus::Waived);
    let waived = waived.map(|run| format!("the check `{}` was not run: {}", run.run, run.output));
    let verdict = (report.review_status == Status::Incorrect).then(|| {
        format!(
            "the reviewer calls the change incorrect: {}",
            report.overall_explanation
        )
    });
    rejected
        .chain(left_out(&report.files))
        .chain(waived)
        .chain(report.notes.clone())
        .chain(verdict)
        .collect()
}
