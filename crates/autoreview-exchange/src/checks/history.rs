//! Credentials that are in a commit of the change, and no longer in its result.

use std::collections::HashSet;

use aq_core::finding::{Finding, Priority};
use aq_core::secrets::Masker;

use super::{MAX_FINDINGS, credentials_in};
use crate::change::Change;
use crate::change::anchor::squeeze;

/// The words that start the body of each such finding.
const IN_HISTORY: &str = "It is in the history";

/// `known` are the findings on the change as a whole, which are not repeated.
pub(super) fn check(change: &Change, known: &[Finding], masker: &Masker) -> Vec<Finding> {
    let key = |finding: &Finding| match squeeze(&finding.excerpt) {
        line if line.is_empty() => finding.code_location.file_path.clone(),
        line => line,
    };
    let mut seen: HashSet<String> = known
        .iter()
        .filter(|finding| finding.priority == Priority::P0)
        .map(key)
        .collect();
    let mut findings = Vec::new();
    for commit in &change.commits {
        for mut finding in credentials_in(&commit.files, masker) {
            if finding.priority != Priority::P0 || !seen.insert(key(&finding)) {
                continue;
            }
            finding.title += &format!(" in commit {:.12}", commit.id);
            finding.body = format!(
                "{IN_HISTORY}, although a later edit takes it out, and a push publishes every commit. Rewrite that commit, as with `git rebase -i`. If it was ever pushed, revoke the value."
            );
            findings.push(finding);
        }
        if findings.len() >= MAX_FINDINGS {
            break;
        }
    }
    findings
}

/// Whether `finding` is about a commit, so that no edit of the work tree can fix it.
pub(crate) fn is_in_history(finding: &Finding) -> bool {
    finding.check.is_some() && finding.body.starts_with(IN_HISTORY)
}
