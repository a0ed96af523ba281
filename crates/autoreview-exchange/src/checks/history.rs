//! Credentials that a push would publish, though they are not in the change's result: in a commit's files, or in
//! its message.

use std::collections::HashSet;

use aq_core::finding::{Finding, Priority, Side};
use aq_core::secrets::Masker;

use super::{MAX_FINDINGS, credentials, credentials_in};
use crate::change::anchor::{Listing, squeeze};
use crate::change::{Change, ChangeKind, FileChange, Skip, content};

/// The words that start the body of each such finding.
const IN_HISTORY: &str = "It is in the history";

/// Stands for a file in a finding on a message. It is git's name for the message that is being edited.
const MESSAGE_PATH: &str = "COMMIT_EDITMSG";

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

/// The credentials in the commits' messages. `known` are the values that the change removes, which its base has
/// published already.
pub(super) fn check_messages(
    change: &Change,
    known: &HashSet<&str>,
    masker: &Masker,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for commit in &change.commits {
        let message = FileChange {
            skip: None,
            lines: content::diff("", &commit.message),
            ..FileChange::skipped(MESSAGE_PATH, ChangeKind::Added, Skip::Binary)
        };
        let listing = Listing::new(MESSAGE_PATH, Side::Current, message.version(Side::Current));
        for mut finding in credentials::check(&message, &listing, known, masker) {
            finding.title += &format!(" in the message of commit {:.12}", commit.id);
            finding.body = format!(
                "{IN_HISTORY}, and a push publishes every message. Reword that commit, as with `git commit --amend` or `git rebase -i`. If it was ever pushed, revoke the value."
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
