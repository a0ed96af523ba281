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
use autoreview_exchange::{FileStatus, Report, Skip, Status};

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
    if matches!(
        report.review_status,
        Status::Error | Status::NothingToReview
    ) && report.files.is_empty()
    {
        return one_line(&report.overall_explanation).into_owned();
    }
    let others = [
        (report.priority_filtered_findings.len(), "not blocking"),
        (report.rejected_findings.len(), "rejected"),
        (report.dismissed_findings.len(), "dismissed"),
    ];
    let mut line = count(report.findings.len(), "blocking finding");
    line.extend(
        others
            .iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, what)| format!(", {n} {what}")),
    );
    let (read, files) = (
        report.files.iter().filter(|file| file.reviewed).count(),
        count(report.files.len(), "file"),
    );
    line + &match report.engine.as_deref() {
        Some("offline") => format!("; {read} of {files} checked; no model read the change"),
        None => format!("; {read} of {files} reviewed"),
        Some(engine) => {
            let model = report
                .model
                .as_deref()
                .map(|model| format!(" ({})", one_line(model)))
                .unwrap_or_default();
            let cached = Some(report.passes.cached).filter(|cached| *cached > 0);
            let cached = cached
                .map(|cached| format!(", {} cached", count(cached, "pass")))
                .unwrap_or_default();
            format!(
                "; {read} of {files} reviewed by {}{model}; {}{cached}",
                one_line(engine),
                cost(report.usage)
            )
        }
    }
}

/// A line for each reason that paths were left out.
pub(crate) fn left_out(files: &[FileStatus]) -> Vec<String> {
    let mut by_reason: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (path, reason) in files
        .iter()
        .filter_map(|file| Some((&file.path, file.reason?)))
    {
        by_reason
            .entry(Skip::to_string(&reason))
            .or_default()
            .push(path);
    }
    let line = |(reason, paths): (String, Vec<&str>)| {
        let more = paths.len().checked_sub(MAX_NAMED).filter(|more| *more > 0);
        let more = more
            .map(|more| format!(", and {more} more that --json lists"))
            .unwrap_or_default();
        format!(
            "not reviewed ({reason}): {}{more}",
            one_line(&paths[..paths.len().min(MAX_NAMED)].join(", "))
        )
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
