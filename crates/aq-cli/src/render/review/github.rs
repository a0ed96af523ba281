use aq_core::text::printable;
use autoreview_exchange::Report;

/// Workflow commands. Every line is one, so that no foreign text can start a command of its own.
pub(super) fn annotations(report: &Report) -> String {
    let findings = super::standing(report).map(|(finding, blocks)| {
        let level = if blocks { "error" } else { "warning" };
        let (file, line) = (
            property(&finding.code_location.file_path),
            finding.code_location.line,
        );
        let title = property(&format!("{}: {}", finding.priority, finding.title));
        let body = data(&format!(
            "{} (id {})",
            super::explanation(finding),
            finding.id
        ));
        format!("::{level} file={file},line={line},title={title}::{body}\n")
    });
    let problems = report
        .problems
        .iter()
        .map(|problem| format!("::error title=aq%3A not checked::{}\n", data(problem)));
    let mut summary = vec![format!(
        "{}: {}",
        report.review_status,
        super::tally(report)
    )];
    summary.extend(super::remarks(report));
    let level = if report.review_status.exit_code() == 0 {
        "notice"
    } else {
        "error"
    };
    findings
        .chain(problems)
        .chain([format!(
            "::{level} title=aq review::{}\n",
            data(&summary.join("\n"))
        )])
        .collect()
}

fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
