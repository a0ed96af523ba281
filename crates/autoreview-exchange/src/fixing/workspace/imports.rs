//! Tells the commits that a turn made from those that a checkout, merge or pull brought in.
//!
//! Whatever is in doubt counts as the turn's own, and so is reviewed.

use std::collections::{BTreeSet, HashMap};
use std::time::{SystemTime, UNIX_EPOCH};

use super::Moment;
use crate::{Error, Repository};

/// How far back the reflog is read.
const MAX_ENTRIES: &str = "--max-count=1000";

/// What came into the work tree without being written there.
#[derive(Debug, Default)]
pub(super) struct Imports {
    /// Pairs of commits. The edits from the first to the second were brought in, in this order.
    pub moves: Vec<[String; 2]>,
    /// The turn's own commits from which it went to another branch, and that it did not merge.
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
        let only_moves = matches!(self.action, "checkout" | "reset" | "clone" | "initial pull")
            || ["(start)", "(finish)", "(abort)", "(reset)"].iter().any(|step| self.action.ends_with(step))
            || !self.action.starts_with("commit")
                && self.detail.to_ascii_lowercase().starts_with("fast-forward");
        self.from != self.to && !only_moves
    }

    fn switched(&self) -> bool {
        self.action == "checkout" && self.from != self.to
    }
}

/// The newest entry of HEAD's reflog, or nothing.
pub(super) async fn mark(repository: &Repository) -> Result<String, Error> {
    reflog(repository, "--max-count=1").await
}

/// The commits that are there already, and that their date does not tell from those made after `time`.
pub(super) async fn newest_commits(repository: &Repository, time: SystemTime) -> Result<Vec<String>, Error> {
    let listed =
        repository.git.text(&["rev-list", "--branches", "--max-count=100", &dated_from(time)]).await?;
    Ok(listed.lines().map(String::from).collect())
}

/// Commits are dated to the second.
fn dated_from(time: SystemTime) -> String {
    format!("--max-age={}", time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs())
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

pub(super) async fn between(repository: &Repository, from: &Moment, to: &Moment) -> Result<Imports, Error> {
    let Some(head) = to.snapshot.head.as_deref() else { return Ok(Imports::default()) };
    let has_moved = from.reflog != to.reflog;
    let merging = repository.git.maybe(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]);
    let log = async { if has_moved { reflog(repository, MAX_ENTRIES).await } else { Ok(String::new()) } };
    let (merging, log) = tokio::try_join!(merging, log)?;
    let start = from.snapshot.head.as_deref().unwrap_or_default();
    let entries =
        entries(&log, from, to).filter(|entries| entries.last().map_or(start, |last| last.to) == head);
    let Some(entries) = entries.filter(|entries| !entries.is_empty() || merging.is_some()) else {
        return Ok(Imports::default());
    };
    let own = own_commits(repository, &entries, from, head).await?;

    let mut imports = Imports::default();
    let mut known: Vec<&str> = from.snapshot.head.as_deref().into_iter().collect();
    if let Some(switch) = entries.iter().rfind(|entry| entry.switched()) {
        let first_parents =
            std::iter::successors(Some(switch.to), |id| Some(own.get(*id)?.first()?.as_str()));
        let branch = first_parents.last().filter(|id| !own.contains_key(*id));
        let trees =
            [known.first().copied(), branch].map(|id| id.unwrap_or(repository.empty_tree()).to_owned());
        imports.moves.push(trees);
        known = branch.into_iter().collect();
    }
    for foreign in frontier(&own, [Some(head), merging.as_deref()].into_iter().flatten()) {
        let fork = match known[..] {
            [] => None,
            _ => repository.git.maybe(&[&["merge-base", foreign], &known[..]].concat()).await?,
        };
        imports.moves.push([fork.unwrap_or_else(|| repository.empty_tree().to_owned()), foreign.to_owned()]);
        known.push(foreign);
    }
    let departures = entries.iter().filter(|entry| entry.switched() && own.contains_key(entry.from));
    for id in departures.map(|entry| entry.from).collect::<BTreeSet<_>>() {
        // A commit that was rebased or picked lives on under another id.
        let unmerged =
            ["rev-list", "--max-count=1", "--cherry-pick", "--left-only", &format!("{id}...{head}")];
        if !repository.git.text(&unmerged).await?.is_empty() {
            imports.left_behind.push(id.to_owned());
        }
    }
    Ok(imports)
}

/// The moves between two moments, the oldest first. `None` if the reflog does not reach back so far.
fn entries<'a>(log: &'a str, from: &'a Moment, to: &Moment) -> Option<Vec<Entry<'a>>> {
    let is_mark = |line: &str, moment: &Moment| Some(line.trim_end()) == moment.reflog.as_deref();
    let lines: Vec<&str> = log.lines().skip_while(|line| !is_mark(line, to)).collect();
    let whole_log = (lines.is_empty() || from.snapshot.head.is_none()).then_some(lines.len());
    let count = lines.iter().position(|line| is_mark(line, from)).or(whole_log)?;
    let mut at = from.snapshot.head.as_deref().unwrap_or_default();
    let entry = |line: &&'a str| {
        let mut fields = line.splitn(3, ' ');
        let (to, message) = (fields.next().unwrap_or_default(), fields.nth(1).unwrap_or_default());
        let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
        Entry { from: std::mem::replace(&mut at, to), to, action, detail }
    };
    Some(lines[..count].iter().rev().map(entry).collect())
}

/// The commits that the turn made, with their parents.
async fn own_commits(
    repository: &Repository,
    entries: &[Entry<'_>],
    from: &Moment,
    head: &str,
) -> Result<HashMap<String, Vec<String>>, Error> {
    // The agent or a subagent may commit in another work tree, of which this reflog knows nothing. Such a commit
    // is new, and is on no remote unless it was pushed from here.
    let pushes =
        ["log", "--walk-reflogs", "--remotes", "--grep-reflog=^update by push", MAX_ENTRIES, "--format=%H"];
    let pushed = repository.git.run(&pushes, b"").await?;
    let old = from
        .snapshot
        .head
        .iter()
        .chain(&from.newest_commits)
        .map(|id| format!("^{id}\n"))
        .collect::<String>();
    let since = dated_from(from.time);
    let new = ["rev-list", "--parents", "--ignore-missing", &since, "--stdin"];
    let local = [&new[..], &[head, "--not", "--remotes", "FETCH_HEAD", "--"]].concat();
    let pushed = [&pushed, old.as_bytes()].concat();
    let made: String =
        entries.iter().filter(|entry| entry.made_a_commit()).flat_map(|entry| [entry.to, "\n"]).collect();
    let listed = ["rev-list", "--parents", "--no-walk", "--stdin"];
    let git = &repository.git;
    let (local, pushed, made) = tokio::try_join!(
        git.run(&local, old.as_bytes()),
        git.run(&new, &pushed),
        git.run(&listed, made.as_bytes())
    )?;
    let commit = |line: &str| {
        let mut ids = line.split(' ').map(str::to_owned);
        Some((ids.next()?, ids.collect()))
    };
    Ok(String::from_utf8_lossy(&[local, pushed, made].concat()).lines().filter_map(commit).collect())
}

/// The newest commits under `tips` that are not the turn's own.
fn frontier<'a>(
    own: &'a HashMap<String, Vec<String>>,
    tips: impl Iterator<Item = &'a str>,
) -> BTreeSet<&'a str> {
    let (mut seen, mut waiting): (BTreeSet<&str>, Vec<&str>) = (BTreeSet::new(), tips.collect());
    while let Some(id) = waiting.pop() {
        if seen.insert(id) {
            waiting.extend(own.get(id).into_iter().flatten().map(String::as_str));
        }
    }
    seen.retain(|id| !own.contains_key(*id));
    seen
}
