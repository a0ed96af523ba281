//! Decides what becomes of a reply's claims at the end of a turn.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use aq_core::machine::{CheckStatus, Machine};
use aq_core::path::is_prose;

use super::Turns;
use super::authors::changed_at;
use super::claims::{self, FalseClaim, RunKind, SimpleCommand};
use super::sessions::SessionRecord;
use crate::change::Change;
use crate::git::nul_terminated;
use crate::worktree::Workspace;

/// An agent that has twice been shown the same run will not be moved by a third time.
const MAX_CLAIM_ROUNDS: u32 = 2;

/// Programs that change nothing but the files that they are given.
#[rustfmt::skip]
const LOCAL_PROGRAMS: [&str; 21] = [
    "awk", "cat", "cd", "cut", "diff", "echo", "find", "grep", "head", "jq", "ls", "patch", "perl", "printf", "pwd", "rg",
    "sed", "sort", "tail", "true", "wc",
];

const GIT_QUERIES: [&str; 6] = ["blame", "diff", "grep", "log", "show", "status"];

/// How a reply stands against what happened.
#[derive(Debug, Default)]
pub(super) struct ClaimCheck {
    pub false_claims: Vec<FalseClaim>,
    /// What the reply says to pass, and has not run since the last edit.
    pub unverified: Vec<RunKind>,
}

impl ClaimCheck {
    /// Holds the masked `reply` against the session's commands.
    pub(super) fn of(reply: &str, record: &SessionRecord) -> Self {
        let false_claims = record.commands.contradictions(reply);
        let unverified = match record.last_code_edit {
            Some(last_edit) if false_claims.is_empty() => {
                record.commands.unverified(reply, last_edit)
            }
            _ => Vec::new(),
        };
        Self {
            false_claims,
            unverified,
        }
    }

    /// Counts the rules' own checks, which the loop ran after the last edit.
    pub(super) fn count_checks(&mut self, machine: &Machine) {
        let checks = machine
            .inspection()
            .into_iter()
            .flat_map(|seen| &seen.checks);
        for check in checks.filter(|check| check.status == CheckStatus::Passed) {
            let parts = claims::simple_commands(&check.run);
            self.unverified
                .retain(|kind| parts.iter().all(|part| part.kind() != Some(*kind)));
        }
    }
}

impl Turns {
    /// Whether a false claim may go back to the agent once more.
    pub(super) fn has_claim_round_left(&self, record: &SessionRecord) -> bool {
        let rounds = record.turn.claim_rounds;
        rounds < MAX_CLAIM_ROUNDS && rounds + 1 < self.config.limits.max_iterations
    }

    /// The reply's claim of an edit, in a turn whose snapshots show none and that can have hidden none.
    pub(super) async fn false_claim_of_an_edit(
        &self,
        reply: &str,
        record: &SessionRecord,
        workspace: &Workspace,
    ) -> Option<FalseClaim> {
        let words = claims::claim_of_an_edit(reply)?;
        let may_be_an_account = !claims::asks_for_work(record.conversation.request());
        if may_be_an_account
            || record.turn.may_have_changed_something
            || record.session.has_subagents()
        {
            return None;
        }
        let is_own_note = |path: &Path| {
            let folder = record.folder.as_deref().unwrap_or(workspace.root());
            (self.host.is_own_note)(path.strip_prefix(folder).unwrap_or(path))
        };
        let edited = &record.turn.edited;
        // Without git, only the edit tools are watched.
        let is_shell_unseen = workspace.repository.is_none() && !record.commands.runs().is_empty();
        if is_shell_unseen || edited.iter().any(|path| is_own_note(path)) {
            return None;
        }
        if let Some(repository) = workspace.repository.as_ref().filter(|_| !edited.is_empty()) {
            let paths = nul_terminated(edited.iter().map(|path| path.as_os_str().as_bytes()));
            let ignored = repository
                .git
                .ask(&["check-ignore", "-z", "--stdin"], &paths)
                .await
                .ok()?;
            if !ignored.stdout.is_empty() {
                return None;
            }
        }
        Some(FalseClaim {
            words: words.to_owned(),
            run: None,
        })
    }
}

/// Whether a command line can have changed something that no snapshot of the work tree at `root` shows: a
/// package, a server, a commit, or a file outside it or ignored in it.
pub(super) fn acts_beyond_the_work_tree(parts: &[SimpleCommand], root: &Path) -> bool {
    let leads_out = |word: &String| {
        let path = word.trim_start_matches(['>', '<', '1', '2']);
        let is_outside = Path::new(path).is_absolute()
            && path != "/dev/null"
            && !Path::new(path).starts_with(root);
        is_outside
            || path.starts_with(['~', '$'])
            || path.starts_with("..")
            || path.contains(".env")
    };
    let is_contained = |part: &SimpleCommand| match part.program() {
        Some(("git", [query, ..])) => GIT_QUERIES.contains(&query.as_str()),
        _ => {
            part.kind().is_some()
                || part.is_one_of(&LOCAL_PROGRAMS) && !part.words.iter().any(leads_out)
        }
    };
    !parts.iter().all(is_contained)
}

/// When code last changed in `change`, which is under `root`.
pub(super) fn last_code_edit(root: &Path, change: &Change) -> Option<SystemTime> {
    let code = change.reviewable().filter(|file| !is_prose(&file.path));
    code.filter_map(|file| changed_at(&root.join(&file.path)))
        .max()
}
