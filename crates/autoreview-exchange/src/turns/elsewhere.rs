//! Notices the work that a turn's shell did in another work tree, which no snapshot of this one shows.
//!
//! Other sessions may be at work in the repository's other work trees, so only those are looked at in which this
//! turn's own commands have been.

use std::path::Path;
use std::time::SystemTime;

use super::authors::changed_at;
use super::claims::SimpleCommand;
use super::sessions::SessionRecord;
use super::{TurnError, Turns};
use crate::change::Change;
use crate::git::Repository;
use crate::git::status::Status;
use crate::worktree::{Workspace, WorkspaceSnapshot};

/// The folders that a command line goes to, as it names them. `.` is always among them.
pub(super) fn folders_written_in(parts: &[SimpleCommand]) -> Vec<&Path> {
    let mut folders = vec![Path::new(".")];
    for (program, arguments) in parts.iter().filter_map(SimpleCommand::program) {
        let named: Vec<&String> = match (program, arguments) {
            ("cd" | "pushd", [folder, ..]) => vec![folder],
            ("git", [flag, folder, ..]) if flag == "-C" => vec![folder],
            ("git", [worktree, add, rest @ ..]) if worktree == "worktree" && add == "add" => {
                rest.iter().collect()
            }
            _ => Vec::new(),
        };
        folders.extend(named.into_iter().map(Path::new));
    }
    folders
}

impl Turns {
    /// Why some of the turn's work is in no review, if it is not. `change` is what this work tree shows.
    pub(super) async fn work_elsewhere(
        &self,
        workspace: &Workspace,
        record: &SessionRecord,
        start: &WorkspaceSnapshot,
        change: Option<&Change>,
    ) -> Option<String> {
        // A nested repository that git does not ignore is a gap of the change itself.
        let is_in_change = |root: &Path| {
            let mut files = change.iter().flat_map(|change| &change.files);
            files.any(|file| workspace.root().join(&file.path) == root)
        };
        let by_hand = self.by_hand();
        for root in record
            .turn
            .other_work_trees
            .iter()
            .filter(|root| root.exists() && !is_in_change(root))
        {
            if self
                .has_work(root, workspace, record, start.time)
                .await
                .unwrap_or(true)
            {
                return Some(format!(
                    "the agent also worked in {}, which is another work tree; {by_hand} in it",
                    root.display()
                ));
            }
        }
        let branch = branch_of_a_removed_work_tree(workspace, record, start.time).await?;
        Some(format!(
            "the agent committed to `{branch}` in a work tree that it has removed; {by_hand} on that branch"
        ))
    }

    /// Whether the work tree at `root` has gained commits that this one lacks, or edits that no edit tool named.
    async fn has_work(
        &self,
        root: &Path,
        workspace: &Workspace,
        record: &SessionRecord,
        since: SystemTime,
    ) -> Result<bool, TurnError> {
        let other = Repository::open(root, &self.env.path_outside(workspace.root())).await?;
        let status = Status::read(&other.git).await?;
        let staged = status.staged.iter().map(|(path, _)| path);
        let is_by_the_shell = |path: &Vec<u8>| {
            let path = other.path_of(path);
            let is_new = changed_at(&path)
                .is_some_and(|time| time >= since && record.activity.could_write_at(time));
            is_new && !record.activity.named(&path, since)
        };
        if status
            .unstaged
            .iter()
            .chain(&status.untracked)
            .chain(staged)
            .any(is_by_the_shell)
        {
            return Ok(true);
        }
        let Some(head) = &status.head else {
            return Ok(false);
        };
        if let Some(own) = workspace.repository()
            && let Ok(Some(_)) = own
                .git
                .maybe(&["merge-base", "--is-ancestor", head, "HEAD"])
                .await
        {
            return Ok(false);
        }
        Ok(crate::worktree::has_own_commits(&other, since, None).await?)
    }
}

/// A branch that the turn's commands name, and that has new commits which are not checked out.
async fn branch_of_a_removed_work_tree(
    workspace: &Workspace,
    record: &SessionRecord,
    since: SystemTime,
) -> Option<String> {
    let commands = || record.commands.runs().iter().map(|run| &run.command);
    if !commands()
        .any(|command| command.contains("worktree remove") || command.contains("worktree add"))
    {
        return None;
    }
    let seconds = since.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs();
    let format = "--format=%(committerdate:unix) %(refname:short) %(worktreepath)";
    let unmerged = ["for-each-ref", "--no-merged=HEAD", format, "refs/heads"];
    let listed = workspace.repository()?.git.text(&unmerged).await.ok()?;
    listed.lines().find_map(|line| {
        let (date, branch) = line.trim_end().split_once(' ')?;
        let is_new = date.parse::<u64>().ok()? >= seconds;
        // A branch that is checked out is followed by its folder, and so is in no command.
        (is_new && !branch.contains(' ') && commands().any(|command| command.contains(branch)))
            .then(|| branch.to_owned())
    })
}
