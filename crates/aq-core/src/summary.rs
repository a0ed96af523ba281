//! A loop in words, as plain text that is safe to print.

use std::fmt::Write as _;

use crate::finding::Finding;
use crate::machine::{CheckResult, CheckStatus, Machine, Outcome, Standing, Step, TakenStep};
use crate::model::Usage;
use crate::text::{clip, count, one_line, printable};

/// How many open findings a summary names.
const MAX_LISTED: usize = 5;
const MAX_LINE_CHARS: usize = 400;

/// What the loop is about to do. `None` for a step that is over in a moment.
pub fn progress(machine: &Machine) -> Option<String> {
    let (next, cap) = (machine.iterations() + 1, machine.config().max_iterations);
    match machine.step() {
        Step::Inspect { .. } => Some("running the checks".into()),
        Step::Decide(_) => Some("choosing the next step".into()),
        Step::Review(task) if task.since.is_some() => {
            Some(format!("reviewing the fix ({next} of at most {cap})"))
        }
        Step::Review(_) => Some(format!("reviewing the change ({next} of at most {cap})")),
        Step::Fix(task) => {
            let parts = [
                (task.findings.len(), "finding"),
                (task.checks.len(), "failing check"),
            ];
            let parts: Vec<_> = parts
                .iter()
                .filter(|(n, _)| *n > 0)
                .map(|(n, noun)| count(*n, noun))
                .collect();
            Some(format!("fixing {}", parts.join(" and ")))
        }
        Step::TakeBack => Some("taking the fix back".into()),
        Step::Confirm | Step::Done(_) => None,
    }
}

/// A step that was taken, in one line.
pub fn line(record: &TakenStep) -> String {
    tidy(&match record {
        TakenStep::Checks { results } => {
            format!(
                "checks: {}",
                results.iter().map(check).collect::<Vec<_>>().join("; ")
            )
        }
        TakenStep::Decide {
            action,
            reason,
            overruled: false,
        } => {
            format!("gatekeeper: {}: {reason}", action.as_str())
        }
        TakenStep::Decide {
            action,
            reason,
            overruled: true,
        } => {
            format!("{reason}; took the stricter step, {}", action.as_str())
        }
        TakenStep::Review {
            iteration,
            complete,
            found,
            closed,
            blocking,
        } => {
            let incomplete = if *complete { "" } else { " (incomplete)" };
            let (found, closed) = (found.len(), closed.len());
            format!(
                "review {iteration}{incomplete}: {found} new, {closed} closed, {blocking} blocking"
            )
        }
        TakenStep::Fix {
            refused: Some(reason),
            ..
        } => format!("fix: not applied: {reason}"),
        TakenStep::Fix {
            summary, disputed, ..
        } => {
            let summary = summary
                .lines()
                .find(|line| !line.trim().is_empty())
                .unwrap_or("done");
            match disputed.len() {
                0 => format!("fix: {summary}"),
                n => format!("fix, disputing {}: {summary}", count(n, "finding")),
            }
        }
        TakenStep::TakeBack { check: Some(check) } => format!("fix taken back: it broke `{check}`"),
        TakenStep::TakeBack { check: None } => "fix taken back: it erased the whole change".into(),
        TakenStep::Note { text } => format!("note: {text}"),
    })
}

/// The result in one line, such as `approved after 2 reviews: 1 found, 1 fixed`.
pub fn headline(machine: &Machine) -> String {
    let mut text = machine
        .ending()
        .map_or("not finished", |ending| ending.outcome.as_str())
        .to_owned();
    if !machine.is_reviewed()
        && machine
            .ending()
            .is_some_and(|ending| !ending.outcome.passes())
    {
        text = format!("not reviewed ({text})");
    } else if machine.iterations() > 0 {
        let _ = write!(
            text,
            " after {}",
            count(machine.iterations() as usize, "review")
        );
    }
    let with = |wanted| {
        machine
            .findings()
            .filter(|(_, standing)| *standing == wanted)
            .count()
    };
    let tally = [
        (machine.findings().count(), "found"),
        (with(Standing::Fixed), "fixed"),
        (with(Standing::Withdrawn), "withdrawn"),
        (with(Standing::Dismissed), "dismissed"),
        (with(Standing::Open), "still open"),
    ];
    let tally: Vec<_> = tally
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, what)| format!("{n} {what}"))
        .collect();
    if !tally.is_empty() {
        let _ = write!(text, ": {}", tally.join(", "));
    }
    text
}

/// A few lines on a finished loop: found, fixed, still open, and the cost. `None` if nothing happened.
pub fn summary(machine: &Machine) -> Option<String> {
    let ending = machine.ending()?;
    if ending.outcome == Outcome::Skipped && machine.usage().calls == 0 {
        return None;
    }
    let mut lines = vec![format!("{} ({})", headline(machine), cost(machine.usage()))];
    if ending.outcome != Outcome::Approved {
        lines.push(format!("why: {}", ending.reason));
    }
    let mut findings: Vec<_> = machine.findings().collect();
    findings.retain(|(_, standing)| matches!(standing, Standing::Open | Standing::Fixed));
    findings.sort_by_key(|(finding, standing)| (*standing != Standing::Open, finding.priority));
    for (finding, standing) in findings.iter().take(MAX_LISTED) {
        let state = if *standing == Standing::Open {
            "open"
        } else {
            "fixed"
        };
        let (priority, place, title, id) = (
            finding.priority,
            &finding.code_location,
            &finding.title,
            &finding.id,
        );
        lines.push(format!("{state}: {priority} {place} {title} [{id}]"));
    }
    if let more @ 1.. = findings.len().saturating_sub(MAX_LISTED) {
        lines.push(format!("and {more} more"));
    }
    lines.extend(
        machine
            .unmet_checks()
            .map(|result| format!("check: {}", check(result))),
    );
    let is_problem = |record: &&TakenStep| match record {
        TakenStep::Fix { refused, .. } => refused.is_some() && ending.outcome != Outcome::Approved,
        record => matches!(record, TakenStep::TakeBack { .. }),
    };
    lines.extend(machine.history().iter().filter(is_problem).map(line));
    lines.dedup();
    Some(
        lines
            .iter()
            .map(|line| tidy(line))
            .collect::<Vec<_>>()
            .join("\n  "),
    )
}

/// Every step with its patch, then every finding in full.
pub fn transcript(machine: &Machine) -> String {
    let mut text = String::new();
    for record in machine.history() {
        let _ = writeln!(text, "{}", line(record));
        match record {
            TakenStep::Fix {
                patch, disputed, ..
            } => {
                for dispute in disputed {
                    let _ = writeln!(
                        text,
                        "  disputed {}: {}",
                        dispute.id,
                        one_line(&dispute.reason)
                    );
                }
                if !patch.is_empty() {
                    let _ = writeln!(text, "\n{}\n", patch.trim_end_matches('\n'));
                }
            }
            TakenStep::Checks { results } => {
                for line in results.iter().flat_map(|result| result.output.lines()) {
                    let _ = writeln!(text, "  | {line}");
                }
            }
            _ => {}
        }
    }
    for (finding, standing) in machine.findings() {
        text += &in_full(&format!("{standing:?}").to_lowercase(), finding);
    }
    printable(&text).into_owned()
}

/// A finding and its `standing`, as a paragraph of a [`transcript`].
pub fn in_full(standing: &str, finding: &Finding) -> String {
    let (priority, place, title) = (
        finding.priority,
        &finding.code_location,
        one_line(&finding.title),
    );
    let mut text = format!(
        "\n{standing}: {priority} {place} {title} [{}]\n",
        finding.id
    );
    for line in finding.body.lines() {
        let _ = writeln!(text, "  {line}");
    }
    printable(&text).into_owned()
}

/// Calls and tokens, such as `4 calls, 5210 tokens`.
pub fn cost(usage: Usage) -> String {
    format!(
        "{}, {}",
        count(usage.calls as usize, "call"),
        count(usage.tokens() as usize, "token")
    )
}

fn check(result: &CheckResult) -> String {
    let status = match result.status {
        CheckStatus::Passed => "passed",
        CheckStatus::Failed => "failed",
        CheckStatus::FailedBefore => "failed, as it did before this change",
        CheckStatus::TimedOut => "ran out of time",
        CheckStatus::NotRun | CheckStatus::Waived => "was not run",
    };
    format!("`{}` {status}", result.run)
}

fn tidy(line: &str) -> String {
    clip(&one_line(line), MAX_LINE_CHARS).into_owned()
}
