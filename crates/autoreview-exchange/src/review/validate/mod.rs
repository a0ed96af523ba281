//! Makes the verdict from the checks and the passes. A model's own verdict can make it stricter, never milder.

pub(crate) mod claim;
pub(crate) mod dismissal;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use aq_core::finding::{Finding, Source};
use aq_core::secrets::Masker;
use aq_core::text::{self, count};

use crate::change::anchor::distinct;
use crate::change::{Change, FileChange, Skip};
use crate::checks;
use crate::checks::{CheckRun, CheckStatus};
use crate::review::pass::PassResult;
use crate::review::report::{Correctness, FileStatus, Passes, PriorStatus, PriorVerdict};
use crate::review::{Options, Report, Status};

/// How many files that were left out get a problem each. One hidden folder can hold thousands.
const MAX_NAMED_GAPS: usize = 20;

/// How far a model got with the change.
pub(crate) enum Reading<'a> {
    /// None was meant to read it.
    Offline,
    /// None could be asked, for this reason.
    Unavailable(Status, String),
    /// These passes were made.
    Passes(Vec<PassResult<'a>>),
}

/// `drift` says why the work tree is no longer known to be what was reviewed.
pub(crate) fn report(
    change: &Change,
    options: &Options,
    masker: &Masker,
    reading: Reading,
    drift: Option<String>,
) -> Report {
    let mut report = Report {
        target: change.description.clone(),
        model: options.model.clone(),
        ..Report::blank(Status::Error)
    };
    report.notes = notes(change);
    let mut findings = run_checks(&mut report, change, options, masker);

    let (passes, unavailable, is_offline) = match reading {
        Reading::Offline => (Vec::new(), None, true),
        Reading::Unavailable(status, reason) => (Vec::new(), Some((status, reason)), false),
        Reading::Passes(passes) => (passes, None, false),
    };
    // A value from a file that was not read would pass the check for credentials.
    if is_offline && let Some(gap) = masker.gap() {
        report.problems.push(gap.to_owned());
    }
    report.files = files(change, &passes, unavailable.is_some());
    report.prior = prior(options, &passes);
    let is_open = |id: &String| {
        report
            .prior
            .iter()
            .any(|verdict| verdict.id == *id && verdict.status == PriorStatus::Open)
    };
    let still_open: Vec<Finding> = options
        .prior
        .iter()
        .map(|prior| prior.finding.clone())
        .filter(|old| is_open(&old.id))
        .collect();
    // An earlier finding that is still open accounts for a pass's verdict of "incorrect".
    let calls_it_incorrect = passes
        .iter()
        .any(|pass| pass.is_adverse && !pass.pass.prior.iter().any(is_open));
    let status_without_a_reading = match unavailable {
        Some((status, reason)) => {
            report.problems.push(reason);
            Some(status)
        }
        None if is_outage(&passes) => Some(Status::ReviewerUnavailable),
        None => None,
    };
    findings.extend(absorb(&mut report, passes));
    sort_findings(&mut report, findings, still_open, change, options);
    report.problems.extend(gaps(change, &report));
    report.problems.extend(drift);

    let has_minor_findings =
        !report.priority_filtered_findings.is_empty() || !report.rejected_findings.is_empty();
    report.review_status = match status_without_a_reading {
        Some(status) => status,
        None if !report.problems.is_empty() => Status::Incomplete,
        None if !report.findings.is_empty() => Status::Findings,
        None if calls_it_incorrect => Status::Incorrect,
        None if change.reviewable().next().is_none() && report.passes.planned == 0 => {
            Status::NothingToReview
        }
        None if is_offline => Status::ChecksOnly,
        None if has_minor_findings => Status::Filtered,
        None => Status::ScopedClean,
    };
    conclude(&mut report, is_offline);
    mask(&mut report, masker);
    report
}

fn notes(change: &Change) -> Vec<String> {
    let mut notes = change.rules().notes();
    for file in change.reviewable().filter(|file| file.moves_a_submodule()) {
        let path = &file.path;
        notes.push(format!(
            "{path} is a repository of its own: only its commit id was read, not the commits behind it; review it by itself"
        ));
    }
    // A path can have a staged version too.
    notes.dedup();
    notes
}

/// The findings of the built-in checks and of the rules' commands. The commands' runs go into `report`.
fn run_checks(
    report: &mut Report,
    change: &Change,
    options: &Options,
    masker: &Masker,
) -> Vec<Finding> {
    report.checks = check_runs(change, options);
    let mut findings = checks::run(change, masker);
    if findings.len() >= checks::MAX_FINDINGS {
        report.problems.push(format!(
            "the checks stopped at {} findings; split the change",
            checks::MAX_FINDINGS
        ));
    }
    for run in &mut report.checks {
        findings.extend(run.judge(change, masker));
    }
    findings
}

/// Whether the model was asked, and every pass failed without an answer.
fn is_outage(passes: &[PassResult]) -> bool {
    let has_failed = |pass: &PassResult| pass.failure.is_some() && !pass.has_answer;
    !passes.is_empty() && passes.iter().all(has_failed)
}

fn check_runs(change: &Change, options: &Options) -> Vec<CheckRun> {
    let run = |check: &aq_core::rules::Check| {
        let given = options
            .checks
            .iter()
            .find(|run| run.run == check.name())
            .cloned();
        given.unwrap_or_else(|| CheckRun::unrun(check, CheckStatus::NotRun, "nobody ran it"))
    };
    let mut runs: Vec<CheckRun> = change.due_checks().into_iter().map(run).collect();
    // A command that failed counts even if the change that made it due has since been rewritten.
    let failed: Vec<CheckRun> = options
        .checks
        .iter()
        .filter(|run| run.status == CheckStatus::Failed && !runs.contains(run))
        .cloned()
        .collect();
    runs.extend(failed);
    runs
}

fn files(change: &Change, passes: &[PassResult], none_was_asked: bool) -> Vec<FileStatus> {
    let unanswered: HashSet<&String> = passes
        .iter()
        .filter(|pass| !pass.is_complete)
        .flat_map(|pass| &pass.pass.paths)
        .collect();
    // A path can have two versions, and counts as reviewed only if both were.
    let mut reasons: BTreeMap<&String, Option<Skip>> = BTreeMap::new();
    for file in &change.files {
        let no_answer =
            (none_was_asked || unanswered.contains(&file.path)).then_some(Skip::NoAnswer);
        let reason = reasons.entry(&file.path).or_default();
        *reason = reason.or(file.skip).or(no_answer);
    }
    reasons
        .into_iter()
        .map(|(path, reason)| FileStatus {
            path: path.clone(),
            reviewed: reason.is_none(),
            reason,
        })
        .collect()
}

fn prior(options: &Options, passes: &[PassResult]) -> Vec<PriorVerdict> {
    let verdict = |id: &String| PriorVerdict {
        id: id.clone(),
        status: prior_status(id, passes),
    };
    options
        .prior
        .iter()
        .map(|prior| verdict(&prior.finding.id))
        .collect()
}

/// An earlier finding is closed only if some pass was shown it, and each such pass is complete and closes it.
fn prior_status(id: &String, passes: &[PassResult]) -> PriorStatus {
    let mut closed_as = None;
    for pass in passes.iter().filter(|pass| pass.pass.prior.contains(id)) {
        let said = pass.prior.get(id).copied().unwrap_or(PriorStatus::Open);
        if !pass.is_complete || said == PriorStatus::Open {
            return PriorStatus::Open;
        }
        closed_as.get_or_insert(said);
    }
    closed_as.unwrap_or(PriorStatus::Open)
}

/// Adds up the passes, and returns their findings.
fn absorb(report: &mut Report, passes: Vec<PassResult>) -> Vec<Finding> {
    let (mut findings, mut explanations) = (Vec::new(), Vec::new());
    let mut troubles: BTreeMap<String, usize> = BTreeMap::new();
    report.passes = Passes {
        planned: passes.len(),
        ..Passes::default()
    };
    for pass in passes {
        report.passes.answered += usize::from(pass.is_complete);
        report.passes.cached += usize::from(pass.is_cached);
        report.usage += pass.usage;
        report.note_looked_at(&pass.pass.context, &pass.lookups);
        report.model = pass.model.or(report.model.take());
        report.failure = report.failure.or(pass.failure);
        report.overall_confidence = report
            .overall_confidence
            .into_iter()
            .chain(pass.confidence)
            .reduce(f64::min);
        report.rejected_findings.extend(pass.rejected);
        if let Some(note) = pass.note
            && !report.notes.contains(&note)
        {
            report.notes.push(note);
        }
        findings.extend(pass.findings);
        if !pass.explanation.is_empty() && !explanations.contains(&pass.explanation) {
            explanations.push(pass.explanation);
        }
        if let Some(problem) = pass.problem {
            *troubles.entry(problem).or_default() += 1;
        }
    }
    report.overall_explanation = explanations.join("\n");
    for (problem, times) in troubles {
        report.problems.push(match report.passes.planned {
            1 => problem,
            planned => format!("in {times} of {planned} passes, {problem}"),
        });
    }
    findings
}

fn sort_findings(
    report: &mut Report,
    new: Vec<Finding>,
    still_open: Vec<Finding>,
    change: &Change,
    options: &Options,
) {
    let dismissed: BTreeSet<&String> = options
        .dismissals(change)
        .map(|dismissal| &dismissal.id)
        .collect();
    // An open finding that is reported again, under whatever title, is the same one.
    let new = distinct(new)
        .into_iter()
        .filter(|finding| !still_open.iter().any(|old| old.id == finding.id));
    for finding in still_open.clone().into_iter().chain(new) {
        // A command must pass: its failure is not a matter of opinion.
        let list = if dismissed.contains(&finding.id) && finding.source != Source::Check {
            &mut report.dismissed_findings
        } else if finding.priority <= options.max_priority || blocks_at_any_threshold(&finding) {
            &mut report.findings
        } else {
            &mut report.priority_filtered_findings
        };
        list.push(finding);
    }
}

fn blocks_at_any_threshold(finding: &Finding) -> bool {
    matches!(finding.source, Source::Rule | Source::Check)
}

/// What was not checked, beyond the passes that failed.
fn gaps(change: &Change, report: &Report) -> Vec<String> {
    let mut gaps = unreviewed_files(change);
    let is_withheld =
        |file: &&FileChange| matches!(file.skip, Some(Skip::SecretFile | Skip::Filtered));
    let withheld: Vec<&str> = change
        .files
        .iter()
        .filter(is_withheld)
        .map(|file| file.path.as_str())
        .collect();
    if change.reviewable().next().is_none() && !withheld.is_empty() && report.findings.is_empty() {
        gaps.push(format!(
            "the change has only files that no model may see: {}",
            text::clip(&withheld.join(", "), 300)
        ));
    }
    let unrun = report.checks.iter().filter(|run| {
        matches!(
            run.status,
            CheckStatus::NotRun | CheckStatus::TimedOut | CheckStatus::FailedBefore
        )
    });
    gaps.extend(unrun.map(|run| format!("the check `{}` has no result: {}", run.run, run.output)));
    let rejected = report
        .rejected_findings
        .iter()
        .filter(|rejected| rejected.blocking)
        .count();
    if rejected > 0 {
        gaps.push(format!(
            "{} could not be tied to the code; read the rejected findings, or run again",
            count(rejected, "blocking finding")
        ));
    }
    gaps
}

/// A sentence for each of the first files that should have been reviewed, and one for all the rest.
fn unreviewed_files(change: &Change) -> Vec<String> {
    let mut gaps = Vec::new();
    for file in change.files.iter().filter(|file| file.leaves_a_gap()) {
        if let Some(skip) = file.skip {
            gaps.push(format!(
                "{} was not reviewed: {}",
                file.path,
                skip.explanation()
            ));
        }
    }
    let more = gaps.len().saturating_sub(MAX_NAMED_GAPS);
    if more > 1 {
        gaps.truncate(MAX_NAMED_GAPS);
        gaps.push(format!(
            "{more} more files were not reviewed; the report lists them under `files`"
        ));
    }
    gaps
}

fn conclude(report: &mut Report, is_offline: bool) {
    report.overall_correctness = match report.review_status {
        _ if !report.findings.is_empty() => Some(Correctness::Incorrect),
        Status::Incorrect => Some(Correctness::Incorrect),
        Status::ScopedClean | Status::Filtered => Some(Correctness::Correct),
        _ => None,
    };
    if report.review_status == Status::NothingToReview {
        let skipped = report
            .files
            .iter()
            .filter_map(|file| Some(format!("{} ({})", file.path, file.reason?)));
        report.overall_explanation = match skipped.collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => format!("There is no change in {}.", report.target),
            names => format!(
                "Only files that are not reviewed have changed: {}.",
                text::clip(&names, 2000)
            ),
        };
    } else if is_offline {
        report.overall_explanation = "Only the checks ran: no model read this change.".into();
    } else if report.overall_explanation.is_empty() {
        report.overall_explanation = report.problems.join("\n");
    }
}

/// A model's words were masked when they arrived; this covers what came from the repository.
fn mask(report: &mut Report, masker: &Masker) {
    let findings = report
        .findings
        .iter_mut()
        .chain(&mut report.priority_filtered_findings)
        .chain(&mut report.dismissed_findings);
    let mut texts = vec![&mut report.overall_explanation, &mut report.target];
    for finding in findings {
        texts.extend([&mut finding.title, &mut finding.body, &mut finding.excerpt]);
        texts.push(&mut finding.code_location.file_path);
    }
    for run in &mut report.checks {
        texts.extend([&mut run.run, &mut run.output]);
    }
    texts.extend(report.files.iter_mut().map(|file| &mut file.path));
    texts.extend(&mut report.problems);
    texts.extend(&mut report.notes);
    for text in texts {
        if let Cow::Owned(masked) = masker.mask(text) {
            *text = masked;
        }
    }
}
