//! Credentials that a push would publish, though they are not in the change's result: in a commit's files, or in
//! its message.

use std::collections::HashSet;

use aq_core::finding::{Finding, Priority, Side};
use aq_core::secrets::Masker;

use super::{MAX_FINDINGS, credentials, credentials_in};
use crate::change::anchor::{Listing, squeeze};
use crate::change::{Change, ChangeKind, Commit, FileChange, LineKind, Skip, content};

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
        for mut finding in in_message(commit, known, masker) {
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

/// The credentials in the message of `commit`, but for the `known` values.
pub(crate) fn in_message(commit: &Commit, known: &HashSet<&str>, masker: &Masker) -> Vec<Finding> {
    let message = FileChange {
        skip: None,
        lines: content::diff("", &commit.message),
        ..FileChange::skipped(MESSAGE_PATH, ChangeKind::Added, Skip::Binary)
    };
    let listing = Listing::new(MESSAGE_PATH, Side::Current, message.version(Side::Current));
    credentials::check(&message, &listing, known, masker)
}

/// The lines on which `commit` adds a credential that blocks, each with its file's path.
pub(crate) fn lines_with_credentials<'a>(
    commit: &'a Commit,
    masker: &Masker,
) -> Vec<(&'a str, &'a str)> {
    let locate = |finding: &Finding| {
        let place = &finding.code_location;
        let file = commit
            .files
            .iter()
            .find(|file| file.path == place.file_path)?;
        let line = file
            .lines_of(LineKind::Added)
            .find(|line| line.number == place.line)?;
        Some((file.path.as_str(), line.text.as_str()))
    };
    let findings = credentials_in(&commit.files, masker);
    let blocking = findings
        .iter()
        .filter(|finding| finding.priority == Priority::P0);
    blocking.filter_map(locate).collect()
}

/// Whether `finding` is about a commit, so that no edit of the work tree can fix it.
pub(crate) fn is_in_history(finding: &Finding) -> bool {
    finding.check.is_some() && finding.body.starts_with(IN_HISTORY)
}
