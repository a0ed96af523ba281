//! Finds credentials that are only in a turn's commits, where no review of its edits would see them.
//!
//! An agent may put a token in a commit's message, or commit one and then take it out, as it does when a review
//! asks it to. The edits are then clean, and a push still publishes the token. Only a person should rewrite history,
//! so this is told to the user and never handed back.
//!
//! A session remembers the ids of the commits that it made until each is settled: it has no credential, it has left
//! HEAD's history, or the user has been told. A commit whose credential is still in the work tree waits, since that
//! one is the review's to report, and the user may have dismissed it.

use std::collections::{BTreeSet, HashSet};

use aq_core::secrets::Masker;

use super::TurnError;
use super::sessions::SessionRecord;
use crate::change::{Change, Commit, RuleSet, content};
use crate::checks;
use crate::git::Repository;
use crate::worktree::{self, Workspace, WorkspaceSnapshot};

/// The most commits that one session has unsettled.
const MAX_COMMITS: usize = 1_000;

/// The most commits that the user's line names.
const MAX_NAMED: usize = 3;

/// What a look at the unsettled commits has found.
#[derive(Default)]
pub(super) struct CommitCheck {
    /// For the user. It is masked.
    pub warning: Option<String>,
    /// The commits that need no further look, once the warning has been given.
    pub settled: BTreeSet<String>,
}

enum CommitState {
    Clean,
    /// It adds a credential that the work tree has too.
    Waiting,
    /// It alone has a credential, in the place that these words name.
    Leaks(String),
}

/// The commits that the open turn of `record` has made, up to `now`.
pub(super) async fn made_in_turn(
    workspace: &Workspace,
    record: &SessionRecord,
    now: &WorkspaceSnapshot,
) -> Result<Vec<String>, TurnError> {
    match (workspace.repository(), record.session.turn()) {
        (Some(repository), Some(turn)) => {
            Ok(worktree::commits_made(repository, &turn.start, now).await?)
        }
        _ => Ok(Vec::new()),
    }
}

impl CommitCheck {
    /// Looks at the commits with these `ids`, when the files are as they are `now`.
    pub(super) async fn of(
        repository: &Repository,
        ids: &BTreeSet<String>,
        now: &WorkspaceSnapshot,
        rules: RuleSet,
        masker: &Masker,
    ) -> Self {
        let mut check = Self {
            warning: None,
            settled: ids.clone(),
        };
        let unchecked = |why: &str| {
            Some(format!(
                "the turn's commits were not checked for credentials ({why})"
            ))
        };
        check.warning = if ids.len() > MAX_COMMITS {
            unchecked(&format!("there are over {MAX_COMMITS}"))
        } else {
            match check.find_leaks(repository, now, rules, masker).await {
                Ok(leaks) => warning_of(&leaks),
                Err(error) => unchecked(&error.describe()),
            }
        };
        check.warning = check
            .warning
            .map(|warning| masker.mask(&warning).into_owned());
        check
    }

    /// Says where each leak is, and unsettles the commits that must wait.
    async fn find_leaks(
        &mut self,
        repository: &Repository,
        now: &WorkspaceSnapshot,
        rules: RuleSet,
        masker: &Masker,
    ) -> Result<Vec<String>, TurnError> {
        let ids: Vec<&str> = self.settled.iter().map(String::as_str).collect();
        let mut change = Change::default();
        change.commits = repository.commits_by_id(&ids).await?;
        let mut leaks = Vec::new();
        for commit in change.with_rules(rules).commits {
            match state_of(&commit, repository, now, masker).await? {
                CommitState::Clean => {}
                CommitState::Waiting => {
                    self.settled.remove(&commit.id);
                }
                CommitState::Leaks(place) => {
                    leaks.push(format!("{place} of commit {:.12}", commit.id));
                }
            }
        }
        Ok(leaks)
    }
}

async fn state_of(
    commit: &Commit,
    repository: &Repository,
    now: &WorkspaceSnapshot,
    masker: &Masker,
) -> Result<CommitState, TurnError> {
    let is_in_message = !checks::in_message(commit, &HashSet::new(), masker).is_empty();
    let lines = checks::lines_with_credentials(commit, masker);
    if !is_in_message && lines.is_empty() {
        return Ok(CommitState::Clean);
    }
    let head = now.git.head.as_deref().unwrap_or("HEAD");
    let is_ancestor = ["merge-base", "--is-ancestor", &commit.id, head];
    if repository.git.maybe(&is_ancestor).await?.is_none() {
        return Ok(CommitState::Clean);
    }
    if is_in_message {
        return Ok(CommitState::Leaks("the message".into()));
    }
    for of_file in lines.chunk_by(|(path, _), (next, _)| path == next) {
        let (path, _) = of_file[0];
        let mut files = repository.files_in(&now.git.tree, &[path.into()]).await?;
        let bytes = files.pop().flatten().unwrap_or_default();
        let text = content::decode(&bytes);
        let lines_now: HashSet<&str> = text.lines().map(str::trim).collect();
        if of_file
            .iter()
            .any(|(_, line)| !lines_now.contains(line.trim()))
        {
            return Ok(CommitState::Leaks(path.to_owned()));
        }
    }
    Ok(CommitState::Waiting)
}

fn warning_of(leaks: &[String]) -> Option<String> {
    let mut places = leaks
        .iter()
        .take(MAX_NAMED)
        .cloned()
        .reduce(|all, next| format!("{all}, {next}"))?;
    if leaks.len() > MAX_NAMED {
        places += " and more";
    }
    Some(format!(
        "a push would publish a credential in {places}; rewrite that history, and revoke the value if it was pushed"
    ))
}
