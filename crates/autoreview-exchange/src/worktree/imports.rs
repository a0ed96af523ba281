//! Tells the commits that a turn made from those that a checkout, merge or pull brought in.
//!
//! Two snapshots show that files changed, and not who wrote them. After `git pull` or `git switch`, most of the
//! difference is other people's work. HEAD's reflog tells the two apart: it has a line for each move of HEAD, with
//! the commit that it moved to and the action that moved it. Each snapshot keeps the newest line as a mark, so
//! the lines between two marks are what the turn did.
//!
//! An action such as `commit`, `cherry-pick` or a rebase's `pick` made a commit, which is the turn's own. Others,
//! such as `checkout`, `reset` and a fast-forward, only moved to one that was there. The edits of those foreign
//! commits are replayed onto the turn's *starting* snapshot, so that they are on both sides and cancel out.
//!
//! Whatever is in doubt counts as the turn's own, and so is reviewed. That is so if the reflog is off, or does not
//! reach back to the first mark.

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use super::WorkspaceSnapshot;
use super::own_commits::OwnCommits;
use super::reapply::{Move, Prefer};
use crate::error::Error;
use crate::git::Repository;

/// How far back the reflog is read.
const MAX_ENTRIES: &str = "--max-count=1000";

/// What came into the work tree without being written there.
#[derive(Default)]
pub(super) struct Imports {
    /// The edits that were brought in, in order, and then the reverse of those that were the turn's own.
    pub moves: Vec<Move>,
    /// The turn's own commits that it left on another branch, and whose edits are not in the work tree.
    pub left_behind: Vec<String>,
}

/// One move of HEAD.
struct Entry<'a> {
    from: &'a str,
    to: &'a str,
    /// Such as `commit (amend)` or `pull --rebase (pick)`.
    action: &'a str,
    detail: &'a str,
}

impl Entry<'_> {
    fn made_a_commit(&self) -> bool {
        let is_move = matches!(self.action, "checkout" | "reset" | "clone" | "initial pull");
        let is_rebase_move = ["(start)", "(finish)", "(abort)", "(reset)"]
            .iter()
            .any(|step| self.action.ends_with(step));
        // The detail of a commit is its subject, which may start with any word.
        let is_fast_forward = !self.action.starts_with("commit")
            && self.detail.to_ascii_lowercase().starts_with("fast-forward");
        let only_moves = is_move || is_rebase_move || is_fast_forward;
        self.from != self.to && !only_moves
    }

    fn switched(&self) -> bool {
        self.action == "checkout" && self.from != self.to
    }
}

/// The ids of the commits that were made between two snapshots, whether or not HEAD still has them.
pub(crate) async fn commits_made(
    repository: &Repository,
    from: &WorkspaceSnapshot,
    to: &WorkspaceSnapshot,
) -> Result<Vec<String>, Error> {
    let Some(head) = to
        .git
        .head
        .as_ref()
        .filter(|_| to.git.head != from.git.head)
    else {
        return Ok(Vec::new());
    };
    let log = reflog(repository, MAX_ENTRIES).await?;
    let entries = entries(&log, from, to).unwrap_or_default();
    let old = from.git.head.iter().chain(&from.newest_commits);
    let own = own_commits(repository, &entries, from.time, old, head).await?;
    Ok(own.commits.into_keys().collect())
}

/// The newest entry of HEAD's reflog, or nothing.
pub(super) async fn mark(repository: &Repository) -> Result<String, Error> {
    reflog(repository, "--max-count=1").await
}

/// The existing commits that are dated `time` or later. By their date alone they would pass for the turn's own.
pub(super) async fn newest_commits(
    repository: &Repository,
    time: SystemTime,
) -> Result<Vec<String>, Error> {
    let listed = repository
        .git
        .text(&[
            "rev-list",
            "--branches",
            "--max-count=100",
            &dated_from(time),
        ])
        .await?;
    Ok(listed.lines().map(String::from).collect())
}

/// Commits are dated to the second.
fn dated_from(time: SystemTime) -> String {
    format!("--max-age={}", seconds(time))
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}

async fn reflog(repository: &Repository, limit: &str) -> Result<String, Error> {
    let args = [
        "log",
        "--walk-reflogs",
        limit,
        "--date=unix",
        "--format=%H %gd %gs",
        "--ignore-missing",
        "HEAD",
        "--",
    ];
    repository.git.text(&args).await
}

/// What was brought into the work tree between two snapshots.
pub(super) async fn between(
    repository: &Repository,
    from: &WorkspaceSnapshot,
    to: &WorkspaceSnapshot,
) -> Result<Imports, Error> {
    let Some(head) = to.git.head.as_deref() else {
        return Ok(Imports::default());
    };
    let has_moved = from.reflog != to.reflog;
    let merging = repository
        .git
        .maybe(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]);
    let log = async {
        if has_moved {
            reflog(repository, MAX_ENTRIES).await
        } else {
            Ok(String::new())
        }
    };
    let (merging, log) = tokio::try_join!(merging, log)?;
    let Some(entries) = entries(&log, from, to) else {
        return Ok(Imports::default());
    };
    let start = from.git.head.as_deref();
    let reflog_end = entries
        .last()
        .map_or(start.unwrap_or_default(), |last| last.to);
    let is_quiet = entries.is_empty() && merging.is_none();
    if reflog_end != head || is_quiet {
        return Ok(Imports::default());
    }
    let old = from.git.head.iter().chain(&from.newest_commits);
    let own = own_commits(repository, &entries, from.time, old, head).await?;

    let mut imports = Imports::default();
    // The commits whose edits the starting snapshot has, once the moves so far are replayed onto it.
    let mut known = Vec::from_iter(start);
    if let Some(switch) = entries.iter().rfind(|entry| entry.switched()) {
        let branch = own.fork(switch.to);
        imports.moves.push(bring_in(repository, start, branch));
        known = Vec::from_iter(branch);
    }
    let tips = [Some(head), merging.as_deref()].into_iter().flatten();
    for foreign in own.frontier(tips) {
        let fork = merge_base(repository, foreign, &known).await?;
        imports
            .moves
            .push(bring_in(repository, fork.as_deref(), Some(foreign)));
        known.push(foreign);
    }
    known.dedup();

    let left = own_commits_left(&entries, &own).await?;
    imports
        .moves
        .extend(own.reclaim(&known, &left, start).await?);
    for id in left {
        if own.is_left_behind(id, head, &to.git.tree).await? {
            imports.left_behind.push(id.to_owned());
        }
    }
    Ok(imports)
}

/// The edits from one commit to another. `None` stands for the empty tree.
fn bring_in(repository: &Repository, before: Option<&str>, after: Option<&str>) -> Move {
    let empty = repository.empty_tree();
    Move::new(
        before.unwrap_or(empty),
        after.unwrap_or(empty),
        Prefer::Tree,
    )
}

/// The newest commit that `commit` shares with any of `others`.
async fn merge_base(
    repository: &Repository,
    commit: &str,
    others: &[&str],
) -> Result<Option<String>, Error> {
    if others.is_empty() {
        return Ok(None);
    }
    let args = [&["merge-base", commit], others].concat();
    repository.git.maybe(&args).await
}

/// The turn's own commits that HEAD moved away from. After a reset, they count only if a branch, a tag or a remote
/// still has them.
async fn own_commits_left<'a>(
    entries: &[Entry<'a>],
    own: &'a OwnCommits<'_>,
) -> Result<BTreeSet<&'a str>, Error> {
    let mut left = BTreeSet::new();
    for entry in entries {
        if entry.from == entry.to || !own.has(entry.from) {
            continue;
        }
        if entry.action == "checkout" {
            left.insert(entry.from);
        } else if entry.action == "reset" {
            left.extend(own.still_held(entry.from).await?);
        }
    }
    Ok(left)
}

/// Whether commits were made in a `nested` repository since `time`, when it was at `old`.
pub(crate) async fn has_own_commits(
    nested: &Repository,
    time: SystemTime,
    old: Option<String>,
) -> Result<bool, Error> {
    let log = reflog(nested, MAX_ENTRIES).await?;
    // No snapshot marks this reflog, so its dates have to do.
    let is_older = |line: &&str| {
        let date = line
            .split(['{', '}'])
            .nth(1)
            .and_then(|date| date.parse::<u64>().ok());
        date.is_some_and(|date| date < seconds(time))
    };
    let lines: Vec<&str> = log.lines().take_while(|line| !is_older(line)).collect();
    let mut entries = parse(&lines, old.as_deref().unwrap_or_default());
    // `git worktree add` begins a reflog with an entry that names no action.
    entries.retain(|entry| !entry.action.is_empty());
    let own = own_commits(nested, &entries, time, old.iter(), "HEAD").await?;
    Ok(!own.commits.is_empty())
}

/// The moves between two snapshots, the oldest first. `None` if the reflog does not reach back so far.
fn entries<'a>(
    log: &'a str,
    from: &'a WorkspaceSnapshot,
    to: &WorkspaceSnapshot,
) -> Option<Vec<Entry<'a>>> {
    let is_mark = |line: &str, snapshot: &WorkspaceSnapshot| {
        Some(line.trim_end()) == snapshot.reflog.as_deref()
    };
    let lines: Vec<&str> = log.lines().skip_while(|line| !is_mark(line, to)).collect();
    let count = match lines.iter().position(|line| is_mark(line, from)) {
        Some(count) => count,
        // Before the first commit there was no line to mark.
        None if lines.is_empty() || from.git.head.is_none() => lines.len(),
        None => return None,
    };
    let start = from.git.head.as_deref().unwrap_or_default();
    Some(parse(&lines[..count], start))
}

/// The moves in a reflog's `lines`, the oldest first. HEAD was at `start` before them.
///
/// A line reads `<commit> HEAD@{<date>} <action>: <detail>`.
fn parse<'a>(lines: &[&'a str], start: &'a str) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    let mut from = start;
    for line in lines.iter().rev() {
        let mut fields = line.splitn(3, ' ');
        let to = fields.next().unwrap_or_default();
        let message = fields.nth(1).unwrap_or_default();
        let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
        entries.push(Entry {
            from,
            to,
            action,
            detail,
        });
        from = to;
    }
    entries
}

/// The commits that were made since `time`, when the `old` ones were there already.
async fn own_commits<'a>(
    repository: &'a Repository,
    entries: &[Entry<'_>],
    time: SystemTime,
    old: impl Iterator<Item = &String>,
    head: &str,
) -> Result<OwnCommits<'a>, Error> {
    // The agent or a subagent may commit in another work tree, of which this reflog knows nothing. Such a commit
    // is new, and is on no remote unless it was pushed from here.
    let pushes = [
        "log",
        "--walk-reflogs",
        "--remotes",
        "--grep-reflog=^update by push",
        MAX_ENTRIES,
        "--format=%H",
    ];
    let pushed = repository.git.run(&pushes, b"").await?;
    let not_old: String = old.map(|id| format!("^{id}\n")).collect();
    let pushed_and_not_old = [&pushed, not_old.as_bytes()].concat();
    let made_here: String = entries
        .iter()
        .filter(|entry| entry.made_a_commit())
        .flat_map(|entry| [entry.to, "\n"])
        .collect();

    let since = dated_from(time);
    let list_new = [
        "rev-list",
        "--parents",
        "--ignore-missing",
        &since,
        "--stdin",
    ];
    let on_no_remote = [head, "--not", "--remotes", "FETCH_HEAD", "--"];
    let list_local = [list_new, on_no_remote].concat();
    let list_given = ["rev-list", "--parents", "--no-walk", "--stdin"];
    let git = &repository.git;
    let (local, pushed, made) = tokio::try_join!(
        git.run(&list_local, not_old.as_bytes()),
        git.run(&list_new, &pushed_and_not_old),
        git.run(&list_given, made_here.as_bytes())
    )?;
    // Each line has a commit and then its parents.
    let commit = |line: &str| {
        let mut ids = line.split(' ').map(str::to_owned);
        Some((ids.next()?, ids.collect()))
    };
    let commits = String::from_utf8_lossy(&[local, pushed, made].concat())
        .lines()
        .filter_map(commit)
        .collect();
    Ok(OwnCommits {
        repository,
        commits,
    })
}
