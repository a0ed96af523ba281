//! Makes the verdict. A model's own is only ever a reason to be stricter.

pub(crate) mod claim;
pub(crate) mod dismissal;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use aq_core::finding::{Finding, Source};
use aq_core::secrets::Masker;
use aq_core::text::{self, count};

use crate::change::anchor::distinct;
use crate::change::{Change, Skip};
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
    report.notes = change.rules().notes();
    report.notes.extend(change.reviewable().filter(|file| file.moves_a_submodule()).map(|file| {
        format!("{} is a repository of its own: only its commit id was read, not the commits behind it; review it by itself", file.path)
    }));
    // A path can have a staged version too.
    report.notes.dedup();
    report.checks = check_runs(change, options);
    let mut findings = checks::run(change, masker);
    if findings.len() >= checks::MAX_FINDINGS {
        report.problems.push(format!(
            "the checks stopped at {} findings; split the change",
            checks::MAX_FINDINGS
        ));
    }
    findings.extend(
        report
            .checks
            .iter_mut()
            .flat_map(|run| run.judge(change, masker)),
    );

    let (passes, unavailable, is_offline) = match reading {
        Reading::Offline => (Vec::new(), None, true),
        Reading::Unavailable(status, reason) => (Vec::new(), Some((status, reason)), false),
        Reading::Passes(passes) => (passes, None, false),
    };
    // A value from a file that was not read would pass the check for credentials.
    report
        .problems
        .extend(masker.gap().filter(|_| is_offline).map(str::to_owned));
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
    let calls_it_incorrect = passes
        .iter()
        .any(|pass| pass.is_adverse && !pass.pass.prior.iter().any(is_open));
    report
        .problems
        .extend(unavailable.iter().map(|(_, reason)| reason.clone()));
    let status_without_a_reading = unavailable.map(|(status, _)| status).or_else(|| {
        let is_outage = !passes.is_empty()
            && passes
                .iter()
                .all(|pass| pass.failure.is_some() && !pass.has_answer);
        is_outage.then_some(Status::ReviewerUnavailable)
    });
    findings.extend(absorb(&mut report, passes));
    sort_findings(&mut report, findings, still_open, change, options);
    report
        .problems
        .extend(gaps(change, &report).into_iter().chain(drift));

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
    let failed = options
        .checks
        .iter()
        .filter(|run| run.status == CheckStatus::Failed);
    runs.extend(
        failed
            .filter(|run| !runs.contains(run))
            .cloned()
            .collect::<Vec<_>>(),
    );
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

/// Silence closes nothing, and neither does a pass that was not shown the finding.
fn prior(options: &Options, passes: &[PassResult]) -> Vec<PriorVerdict> {
    let verdict = |id: &String| {
        let shown = passes.iter().filter(|pass| pass.pass.prior.contains(id));
        let said = shown.map(|pass| {
            pass.prior
                .get(id)
                .copied()
                .filter(|_| pass.is_complete)
                .unwrap_or(PriorStatus::Open)
        });
        let status = said
            .min_by_key(|status| *status != PriorStatus::Open)
            .unwrap_or(PriorStatus::Open);
        PriorVerdict {
            id: id.clone(),
            status,
        }
    };
    options
        .prior
        .iter()
        .map(|prior| verdict(&prior.finding.id))
        .collect()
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
        report
            .notes
            .extend(pass.note.filter(|note| !report.notes.contains(note)));
        findings.extend(pass.findings);
        explanations.extend(
            Some(pass.explanation).filter(|text| !text.is_empty() && !explanations.contains(text)),
        );
        if let Some(problem) = pass.problem {
            *troubles.entry(problem).or_default() += 1;
        }
    }
    report.overall_explanation = explanations.join("\n");
    report.problems.extend(troubles.into_iter().map(
        |(problem, times)| match report.passes.planned {
            1 => problem,
            planned => format!("in {times} of {planned} passes, {problem}"),
        },
    ));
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
    let files = change.files.iter().filter(|file| file.leaves_a_gap());
    let mut gaps: Vec<String> = files
        .filter_map(|file| {
            Some(format!(
                "{} was not reviewed: {}",
                file.path,
                file.skip?.explanation()
            ))
        })
        .collect();
    if let Some(more) = gaps
        .len()
        .checked_sub(MAX_NAMED_GAPS)
        .filter(|more| *more > 1)
    {
        gaps.truncate(MAX_NAMED_GAPS);
        gaps.push(format!(
            "{more} more files were not reviewed; the report lists them under `files`"
        ));
    }
    let is_withheld = |file: &&crate::change::FileChange| {
        matches!(file.skip, Some(Skip::SecretFile | Skip::Filtered))
    };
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
    let texts = findings
        .flat_map(|finding| {
            [
                &mut finding.title,
                &mut finding.body,
                &mut finding.excerpt,
                &mut finding.code_location.file_path,
            ]
        })
        .chain(
            report
                .checks
                .iter_mut()
                .flat_map(|run| [&mut run.run, &mut run.output]),
        )
        .chain(report.files.iter_mut().map(|file| &mut file.path))
        .chain(
            report
                .problems
                .iter_mut()
                .chain(&mut report.notes)
                .chain([&mut report.overall_explanation, &mut report.target]),
        );
    for text in texts {
        if let std::borrow::Cow::Owned(masked) = masker.mask(text) {
            *text = masked;
        }
    }
}
