//! Gives the end of a loop as a report, whose status has the loop's exit code.

use aq_core::finding::{Finding, Source};
use aq_core::machine::{Machine, Outcome, Standing, TakenStep};
use aq_core::summary;
use serde_json::json;

use super::inspect::LoopState;
use crate::change::Skip;
use crate::review::{Correctness, Options, Report, Status};

/// Starts from what the checks made of the last state of the change, and adds all of the loop's reviews.
pub(super) fn report(machine: &Machine, memory: &LoopState, options: &Options) -> Report {
    let mut report = match &memory.last {
        Some((_, last)) => last.clone(),
        None => Report::blank(Status::Incomplete),
    };
    set_open_findings(&mut report, machine);
    add_minor_findings(&mut report, machine, &memory.reviews);
    add_dismissed_findings(&mut report, machine, &memory.reviews);
    add_reviews(&mut report, &memory.reviews);
    report.usage = machine.usage();
    for note in &memory.notes {
        report.notes.push(options.masker.mask(note).into_owned());
    }
    if !machine.is_reviewed() {
        for file in report.files.iter_mut().filter(|file| file.reviewed) {
            file.reviewed = false;
            file.reason = Some(Skip::NoAnswer);
        }
    }
    conclude(&mut report, machine, memory.reviews.last());
    if is_index_behind(machine, memory) {
        report.notes.push(
            "the index still has the versions from before the fixes; `git add` them before you commit".into(),
        );
    }
    report
}

/// The machine knows which findings are still open. Only those of failed commands are not among them.
fn set_open_findings(report: &mut Report, machine: &Machine) {
    let open = machine.open().into_iter().map(|open| open.finding);
    report
        .findings
        .retain(|finding| finding.source == Source::Check);
    report.findings.extend(open);
}

/// Lists each finding below the threshold once, unless some review rated it as blocking.
fn add_minor_findings(report: &mut Report, machine: &Machine, reviews: &[Report]) {
    let minor = &mut report.priority_filtered_findings;
    let of_reviews = reviews
        .iter()
        .flat_map(|review| &review.priority_filtered_findings);
    for finding in of_reviews.filter(is_from_model) {
        if minor.iter().all(|known| known.id != finding.id) {
            minor.push(finding.clone());
        }
    }
    let was_blocking = |id: &String| machine.findings().any(|(finding, _)| finding.id == *id);
    minor.retain(|finding| !was_blocking(&finding.id));
}

fn add_dismissed_findings(report: &mut Report, machine: &Machine, reviews: &[Report]) {
    let of_machine = machine
        .findings()
        .filter(|(_, standing)| *standing == Standing::Dismissed)
        .map(|(finding, _)| finding);
    let of_reviews = reviews.iter().flat_map(|review| &review.dismissed_findings);
    let dismissed = of_machine.chain(of_reviews).filter(is_from_model);
    report.dismissed_findings.extend(dismissed.cloned());
}

fn is_from_model(finding: &&Finding) -> bool {
    finding.source == Source::Model
}

/// Sets the verdict, and says how the loop got there.
fn conclude(report: &mut Report, machine: &Machine, last_review: Option<&Report>) {
    report.review_status = status(machine, report, last_review);
    let reason = match machine.ending() {
        Some(ending) => ending.reason.as_str(),
        None => "the findings went back to the agent",
    };
    let has_no_verdict = report.review_status.exit_code() == 2;
    let is_explained = report
        .problems
        .iter()
        .any(|problem| reason.contains(problem));
    if has_no_verdict && !is_explained {
        report.problems.push(reason.to_owned());
    }
    report.overall_correctness = match report.review_status {
        _ if !report.findings.is_empty() => Some(Correctness::Incorrect),
        Status::ScopedClean | Status::Filtered => Some(Correctness::Correct),
        _ => None,
    };
    let explanation = last_review
        .map(|review| review.overall_explanation.as_str())
        .filter(|text| !text.is_empty() && machine.is_reviewed());
    report.overall_explanation = explanation.unwrap_or(reason).to_owned();
    report.fix_loop = Some(json!({
        "outcome": machine.ending().map(|ending| ending.outcome),
        "reason": reason,
        "iterations": machine.iterations(),
        "summary": summary::summary(machine),
        "steps": machine.history(),
    }));
}

/// Whether a fix was made while some file of the change has another version staged.
fn is_index_behind(machine: &Machine, memory: &LoopState) -> bool {
    let Some((change, _)) = &memory.last else {
        return false;
    };
    let is_fix = |step: &TakenStep| matches!(step, TakenStep::Fix { .. });
    machine.history().iter().any(is_fix) && change.files.iter().any(|file| file.staged)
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
    let has_unread_files = report
        .files
        .iter()
        .any(|file| file.reason == Some(Skip::NoAnswer));
    match machine.ending().map(|ending| ending.outcome) {
        Some(Outcome::Approved) if has_minor_findings => Status::Filtered,
        Some(Outcome::Approved) => Status::ScopedClean,
        Some(Outcome::Skipped) if has_unread_files => Status::ChecksOnly,
        Some(Outcome::Skipped) => Status::NothingToReview,
        Some(Outcome::Error) if was_outage => Status::ReviewerUnavailable,
        Some(outcome) if outcome.is_interruption() => Status::Incomplete,
        _ if machine.blocking() > 0 => Status::Findings,
        _ => Status::Incomplete,
    }
}
