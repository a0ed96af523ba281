use std::collections::BTreeSet;
use std::fmt::Write as _;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use aq_core::finding::{Finding, Source};
use aq_core::text::{clip, count, one_line, printable};
use autoreview_exchange::{Report, Status};

use crate::terminal::{BAD, DIM, GOOD, UNSURE};

const MAX_NAMED_PATHS: usize = 3;
const WIDTH: usize = 110;
/// A minified line would fill the screen.
const MAX_LINE_CHARS: usize = 400;

/// A snippet for each finding, what was not checked, and last the verdict.
pub(crate) fn styled(report: &Report) -> String {
    let mut text: String = super::standing(report)
        .map(|(finding, blocks)| snippet(finding, blocks) + "\n\n")
        .collect();
    if let Some(looked_at) = looked_at(report) {
        let _ = writeln!(text, "{DIM}also read:{DIM:#} {}", one_line(&looked_at));
    }
    for remark in super::remarks(report) {
        let _ = writeln!(text, "{DIM}note:{DIM:#} {}", one_line(&remark));
    }
    for problem in report
        .problems
        .iter()
        .filter(|_| report.review_status != Status::Error)
    {
        let _ = writeln!(
            text,
            "{UNSURE}not checked:{UNSURE:#} {}",
            printable(problem).replace('\n', "\n  ")
        );
    }
    if let Some(summary) = report
        .fix_loop
        .as_ref()
        .and_then(|course| course["summary"].as_str())
    {
        let _ = writeln!(text, "{DIM}loop:{DIM:#} {}", printable(summary));
    }
    let style = [GOOD, BAD, UNSURE][usize::from(report.review_status.exit_code())];
    let _ = writeln!(
        text,
        "{style}{}:{style:#} {}",
        report.review_status,
        super::tally(report)
    );
    // GitHub Actions obeys a log's line that starts with two colons, however far it is indented.
    let inert = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen("::", "> ::", 1),
        false => line.to_owned(),
    };
    text.split_inclusive('\n').map(inert).collect()
}

/// What the reviewer saw beyond the change, in a line. The JSON has all of it.
fn looked_at(report: &Report) -> Option<String> {
    let paths: BTreeSet<&str> = report.context.iter().map(|file| &*file.path).collect();
    let first_paths: Vec<&str> = paths.iter().copied().take(MAX_NAMED_PATHS).collect();
    let mut parts = Vec::new();
    match paths.len() - first_paths.len() {
        _ if paths.is_empty() => {}
        0 => parts.push(first_paths.join(", ")),
        more => parts.push(format!(
            "{} and {}",
            first_paths.join(", "),
            count(more, "more file")
        )),
    }
    if !report.lookups.is_empty() {
        parts.push(count(report.lookups.len(), "look-up"));
    }
    (!parts.is_empty()).then(|| parts.join("; "))
}

fn snippet(finding: &Finding, blocks: bool) -> String {
    let (path, line) = (
        one_line(&finding.code_location.file_path),
        finding.code_location.line as usize,
    );
    let lines: Vec<String> = finding
        .excerpt
        .lines()
        .map(|line| printable(&clip(line, MAX_LINE_CHARS)).into())
        .collect();
    let code = lines.join("\n");
    let level = if blocks { Level::ERROR } else { Level::WARNING };
    let title = level
        .primary_title(one_line(&finding.title))
        .id(finding.priority.to_string());
    let group = if code.trim().is_empty() {
        title.element(Origin::path(path).line(line))
    } else {
        let span = code.len() - code.trim_start().len()..code.trim_end().len();
        let mark = AnnotationKind::Primary
            .span(span)
            .label(super::whereabouts(finding));
        title.element(
            Snippet::source(&code)
                .path(path)
                .line_start(line)
                .annotation(mark),
        )
    };
    // What a failed command printed keeps its lines.
    let body = printable(&finding.body);
    let body = if finding.source == Source::Check {
        body
    } else {
        textwrap::fill(&body, WIDTH - 10).into()
    };
    let body = (!body.is_empty()).then(|| Level::NOTE.no_name().message(body));
    let id = Level::NOTE.with_name("id").message(one_line(&finding.id));
    Renderer::styled()
        .term_width(WIDTH)
        .render(&[group.elements(body).element(id)])
}
