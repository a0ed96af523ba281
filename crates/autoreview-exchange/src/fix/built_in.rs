//! What the built-in checks say of a loop's change and of its fixes.

use aq_core::finding::{Builtin, Finding, Priority};
use aq_core::rules::Check;

use crate::change::{Change, Skip};
use crate::checks::{CheckRun, CheckStatus};
use crate::review::{Options, Report, Review};

/// The machine judges the rules' commands itself, so a review must not count them as missing.
pub(super) fn without_checks(change: &Change, options: &Options) -> Options {
    let waive = |check: &Check| CheckRun::unrun(check, CheckStatus::Waived, "");
    Options {
        checks: change.due_checks().into_iter().map(waive).collect(),
        ..options.clone()
    }
}

/// The report of the built-in checks alone, with no command and no model.
pub(super) fn report(change: &Change, options: &Options) -> Report {
    Review::new(change, without_checks(change, options)).offline()
}

pub(super) fn lowers_the_bar(finding: &Finding) -> bool {
    finding.check.is_some_and(|check| check.lowers_the_bar())
}

/// The findings in `fixes` that block, although a review of the `whole` change would let them through.
///
/// There are two kinds. A fix may not lower the bar, as by deleting a test, whatever the priority of that finding.
/// And a fix is checked even in the files that the user excluded from the review.
pub(super) fn weakened(fixes: &Change, whole: &Change, options: &Options) -> Vec<Finding> {
    let file_of = |finding: &Finding| {
        let path = &finding.code_location.file_path;
        whole
            .files
            .iter()
            .find(|file| file.path == *path || file.old_path() == path)
    };
    let is_excluded =
        |finding: &Finding| file_of(finding).is_some_and(|file| file.skip == Some(Skip::Excluded));
    // A fix that puts the rules or CI back as the base has them lowers nothing.
    let restores_the_base = |finding: &Finding| {
        let edits_rules_or_ci = matches!(
            finding.check,
            Some(Builtin::RulesEdited | Builtin::CiEdited)
        );
        edits_rules_or_ci && file_of(finding).is_none()
    };

    let report = report(fixes, options);
    let mut found = report.findings;
    found.retain(|finding| lowers_the_bar(finding) || is_excluded(finding));
    let minor = report.priority_filtered_findings.into_iter();
    found.extend(minor.filter(lowers_the_bar));
    found.retain(|finding| !restores_the_base(finding));
    for finding in found.iter_mut().filter(|finding| lowers_the_bar(finding)) {
        finding.priority = finding.priority.min(Priority::P1);
        finding.body = format!(
            "A fix did this, and a fix may not lower the bar: put it back. {}",
            finding.body
        );
    }
    found
}
