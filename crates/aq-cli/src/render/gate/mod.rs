//! The gate's results for a person.

mod changes;
mod external;
mod report;

use anstyle::{AnsiColor, Style};
use aq_core::text::{one_line, printable, shell_word};
use optimizer_gate::{Failure, Outcome, Question};

use crate::gating::{Call, CallResult};
use crate::terminal::{BAD, DIM};

const BOLD: Style = Style::new().bold();

/// Text for one of the two streams.
pub(crate) enum Rendered {
    Stdout(String),
    Stderr(String),
}

/// `all` explains every finding, and not only those that matter most.
pub(crate) fn result(call: &Call, result: &CallResult, all: bool) -> Rendered {
    Rendered::Stdout(match result {
        CallResult::Audited(audit) => report::audit(audit, all, &options(call)),
        CallResult::Scanned(scan) => report::scan(scan, all),
        CallResult::Planned(plan) => changes::plan(plan, &options(call)),
        CallResult::Backups(backups) => changes::backups(backups),
        CallResult::Changed(Outcome::Applied(applied)) => changes::applied(applied),
        CallResult::Changed(Outcome::Restored(restored)) => changes::restored(restored),
        CallResult::Changed(Outcome::External(envelope)) | CallResult::External(envelope) => {
            return external::result(envelope);
        }
        CallResult::Failed(failed) => return Rendered::Stderr(failure(failed)),
    })
}

pub(crate) fn failure(failure: &Failure) -> String {
    let stderr = failure
        .details
        .get("stderr")
        .and_then(|stderr| stderr.as_str());
    error_line(failure.kind.slug(), [Some(&*failure.message), stderr])
}

fn error_line(slug: &str, parts: [Option<&str>; 2]) -> String {
    let parts: Vec<&str> = parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect();
    format!(
        "{BAD}error:{BAD:#} {} ({})",
        one_line(&parts.join(": ")),
        one_line(slug)
    )
}

pub(crate) fn question(question: &Question) -> String {
    format!(
        "{BOLD}{}{BOLD:#}\n\n{}\n{}\n",
        question.title,
        diff(&question.diff()),
        question.summary()
    )
}

/// A unified diff, in colour.
pub(crate) fn diff(diff: &str) -> String {
    let paint = |line: &str| {
        let is_header = ["--- ", "+++ ", "@"]
            .iter()
            .any(|start| line.starts_with(start));
        let style = match line.chars().next() {
            _ if is_header => DIM,
            Some('-') => AnsiColor::Red.on_default(),
            Some('+') => AnsiColor::Green.on_default(),
            _ => Style::new(),
        };
        format!("{style}{}{style:#}\n", printable(line))
    };
    diff.lines().map(paint).collect()
}

/// The options that keep the next command on the same config.
fn options(call: &Call) -> String {
    let mut options = String::new();
    if let Some(host) = call.host {
        options += &format!(" --host {}", host.slug());
    }
    if let Some(file) = &call.config {
        options += &format!(
            " --config {}",
            shell_word(&one_line(&file.to_string_lossy()))
        );
    }
    options
}
