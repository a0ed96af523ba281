//! Follows the commits that a turn made: which came back inside others' commits, and which it left behind.

use std::collections::{BTreeSet, HashMap};

use super::reapply::{self, Move, Prefer};
use crate::error::Error;
use crate::git::Repository;

/// The commits that a turn made, with their parents.
pub(super) struct OwnCommits<'a> {
    pub repository: &'a Repository,
    pub commits: HashMap<String, Vec<String>>,
}

impl OwnCommits<'_> {
    pub(super) fn has(&self, id: &str) -> bool {
        self.commits.contains_key(id)
    }

    /// The commit on which the turn began the line that ends in `id`, unless that line has no other's commit.
    pub(super) fn fork<'a>(&'a self, id: &'a str) -> Option<&'a str> {
        self.first_parents(id).last().filter(|id| !self.has(id))
    }

    /// The newest commits under `tips` that are not the turn's own.
    pub(super) fn frontier<'a>(
        &'a self,
        tips: impl IntoIterator<Item = &'a str>,
    ) -> BTreeSet<&'a str> {
        self.under(tips)
            .into_iter()
            .filter(|id| !self.has(id))
            .collect()
    }

    /// The moves that take the turn's work out of `foreign` commits, as when a server has merged what it pushed.
    /// `left` are the commits that it went away from.
    pub(super) async fn reclaim(
        &self,
        foreign: &[&str],
        left: &BTreeSet<&str>,
        start: Option<&str>,
    ) -> Result<Vec<Move>, Error> {
        let git = &self.repository.git;
        let parents: BTreeSet<&String> = self.commits.values().flatten().collect();
        let tips = self
            .commits
            .keys()
            .filter(|id| !parents.contains(id) || left.contains(id.as_str()));
        let mut returned = BTreeSet::new();
        for tip in tips {
            for other in foreign.iter().filter(|id| Some(**id) != start) {
                // A squash has the edits of a line, and none of its commits.
                let is_whole = self.is_in(other, tip).await?;
                let missing = if is_whole {
                    String::new()
                } else {
                    self.missing_from(other, tip).await?
                };
                returned.extend(
                    self.under([&**tip])
                        .into_iter()
                        .filter(|id| self.has(id) && !missing.contains(id)),
                );
            }
        }
        if returned.is_empty() {
            return Ok(Vec::new());
        }
        let old = start.map(|id| format!("^{id}"));
        let range: String = returned
            .iter()
            .copied()
            .chain(old.as_deref())
            .flat_map(|id| [id, "\n"])
            .collect();
        let newest_first = git
            .run(&["rev-list", "--topo-order", "--stdin"], range.as_bytes())
            .await?;
        let mut moves = Vec::new();
        for id in String::from_utf8_lossy(&newest_first)
            .lines()
            .filter(|id| returned.contains(id))
        {
            let parents = self.commits.get(id).into_iter().flatten();
            let first = parents
                .clone()
                .next()
                .map_or(self.repository.empty_tree(), String::as_str);
            moves.push(Move::new(id, first, Prefer::Edit));
            // Of a merge, only what it resolved is the turn's own.
            for merged in parents.skip(1) {
                let fork = git.maybe(&["merge-base", first, merged]).await?;
                moves.extend(fork.map(|fork| Move::new(&fork, merged, Prefer::Tree)));
            }
        }
        Ok(moves)
    }

    /// The turn's newest commit in the line of `id` that a branch, tag or remote still holds.
    pub(super) async fn still_held<'a>(&'a self, id: &'a str) -> Result<Option<&'a str>, Error> {
        let unheld = ["rev-list", id, "--not", "--branches", "--tags", "--remotes"];
        let dropped = self.repository.git.text(&unheld).await?;
        Ok(self
            .first_parents(id)
            .find(|id| self.has(id) && !dropped.contains(id)))
    }

    /// Whether the line that ends in `id` has work that neither `head` nor the work tree's `tree` has.
    pub(super) async fn is_left_behind(
        &self,
        id: &str,
        head: &str,
        tree: &str,
    ) -> Result<bool, Error> {
        Ok(!self.missing_from(head, id).await?.is_empty() && !self.is_in(tree, id).await?)
    }

    /// The commits up to `id` that `other` lacks. One that was rebased or picked lives on under another id.
    async fn missing_from(&self, other: &str, id: &str) -> Result<String, Error> {
        self.repository
            .git
            .text(&[
                "rev-list",
                "--cherry-pick",
                "--left-only",
                &format!("{id}...{other}"),
            ])
            .await
    }

    /// Whether `tree` has all the edits of the line that ends in `id`.
    async fn is_in(&self, tree: &str, id: &str) -> Result<bool, Error> {
        let fork = self.fork(id).unwrap_or(self.repository.empty_tree());
        reapply::has_edits(self.repository, [tree, fork, id]).await
    }

    fn first_parents<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(id), |id| {
            Some(self.commits.get(*id)?.first()?.as_str())
        })
    }

    /// `tips` and their ancestors, as far as the first commits that are not the turn's own.
    fn under<'a>(&'a self, tips: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let (mut seen, mut waiting) = (BTreeSet::new(), Vec::from_iter(tips));
        while let Some(id) = waiting.pop() {
            if seen.insert(id) {
                waiting.extend(
                    self.commits
                        .get(id)
                        .into_iter()
                        .flatten()
                        .map(String::as_str),
                );
            }
        }
        seen
    }
}
