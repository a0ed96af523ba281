//! Gives the end of a loop as a report, whose status has the loop's exit code.

use aq_core::finding::Source;
use aq_core::machine::{Ending, Machine, Outcome, Standing, TakenStep};
use aq_core::summary;
use serde_json::json;

use super::inspect::LoopState;
use crate::change::Skip;
use crate::review::{Correctness, Options, Report, Status};

pub(super) fn report(machine: &Machine, memory: &LoopState, options: &Options) -> Report {
    let mut report = memory.last.as_ref().map_or_else(
        || Report::blank(Status::Incomplete),
        |(_, last)| last.clone(),
    );
    report
        .findings
        .retain(|finding| finding.source == Source::Check);
    report
        .findings
        .extend(machine.open().into_iter().map(|open| open.finding));
    let is_blocking = |id: &String| machine.findings().any(|(finding, _)| finding.id == *id);
    let of_models = memory
        .reviews
        .iter()
        .flat_map(|review| &review.priority_filtered_findings);
    for finding in of_models.filter(|finding| finding.source == Source::Model) {
        if report
            .priority_filtered_findings
            .iter()
            .all(|known| known.id != finding.id)
        {
            report.priority_filtered_findings.push(finding.clone());
        }
    }
    report
        .priority_filtered_findings
        .retain(|finding| !is_blocking(&finding.id));
    let dismissed = machine
        .findings()
        .filter(|(it, standing)| *standing == Standing::Dismissed && it.source == Source::Model);
    let of_reviews = memory
        .reviews
        .iter()
        .flat_map(|review| &review.dismissed_findings)
        .filter(|it| it.source == Source::Model);
    report.dismissed_findings.extend(
        dismissed
            .map(|(finding, _)| finding)
            .chain(of_reviews)
            .cloned(),
    );
    add_reviews(&mut report, &memory.reviews);
    report.usage = machine.usage();
    report.notes.extend(
        memory
            .notes
            .iter()
            .map(|note| options.masker.mask(note).into_owned()),
    );
    if !machine.is_reviewed() {
        for file in report.files.iter_mut().filter(|file| file.reviewed) {
            (file.reviewed, file.reason) = (false, Some(Skip::NoAnswer));
        }
    }

    report.review_status = status(machine, &report, memory.reviews.last());
    let reason = machine
        .ending()
        .map_or("the findings went back to the agent", |ending| {
            &ending.reason
        });
    if report.review_status.exit_code() == 2
        && !report
            .problems
            .iter()
            .any(|problem| reason.contains(problem))
    {
        report.problems.push(reason.to_owned());
    }
    report.overall_correctness = match report.review_status {
        _ if !report.findings.is_empty() => Some(Correctness::Incorrect),
        Status::ScopedClean | Status::Filtered => Some(Correctness::Correct),
        _ => None,
    };
    let explanation = memory
        .reviews
        .last()
        .map(|review| &*review.overall_explanation)
        .filter(|text| !text.is_empty());
    report.overall_explanation = explanation
        .filter(|_| machine.is_reviewed())
        .unwrap_or(reason)
        .to_owned();
    report.fix_loop = Some(json!({
        "outcome": machine.ending().map(|ending| ending.outcome),
        "reason": reason,
        "iterations": machine.iterations(),
        "summary": summary::summary(machine),
        "steps": machine.history(),
    }));
    let has_fix = machine
        .history()
        .iter()
        .any(|record| matches!(record, TakenStep::Fix { .. }));
    if has_fix
        && memory
            .last
            .as_ref()
            .is_some_and(|(change, _)| change.files.iter().any(|file| file.staged))
    {
        report.notes.push(
            "the index still has the versions from before the fixes; `git add` them before you commit".into(),
        );
    }
    report
}

fn add_reviews(report: &mut Report, reviews: &[Report]) {
    for review in reviews {
        report
            .rejected_findings
            .extend_from_slice(&review.rejected_findings);
        report.note_looked_at(&review.context, &review.lookups);
        report.passes.planned += review.passes.planned;
        report.passes.answered += review.passes.answered;
        report.passes.cached += review.passes.cached;
        report.model = review.model.clone().or(report.model.take());
        report.overall_confidence = review.overall_confidence.or(report.overall_confidence);
        report.failure = review.failure;
        let new_notes: Vec<String> = review
            .notes
            .iter()
            .filter(|note| !report.notes.contains(note))
            .cloned()
            .collect();
        report.notes.extend(new_notes);
    }
}

fn status(machine: &Machine, report: &Report, last_review: Option<&Report>) -> Status {
    let has_minor_findings =
        !report.priority_filtered_findings.is_empty() || !report.rejected_findings.is_empty();
    let was_outage =
        last_review.is_some_and(|review| review.review_status == Status::ReviewerUnavailable);
    match machine.ending() {
        Some(Ending {
            outcome: Outcome::Approved,
            ..
        }) if has_minor_findings => Status::Filtered,
        Some(Ending {
            outcome: Outcome::Approved,
            ..
        }) => Status::ScopedClean,
        Some(Ending {
            outcome: Outcome::Skipped,
            ..
        }) if report
            .files
            .iter()
            .any(|file| file.reason == Some(Skip::NoAnswer)) =>
        {
            Status::ChecksOnly
        }
        Some(Ending {
            outcome: Outcome::Skipped,
            ..
        }) => Status::NothingToReview,
        Some(Ending {
            outcome: Outcome::Error,
            ..
        }) if was_outage => Status::ReviewerUnavailable,
        Some(Ending { outcome, .. }) if outcome.is_interruption() => Status::Incomplete,
        _ if machine.blocking() > 0 => Status::Findings,
        _ => Status::Incomplete,
    }
}
