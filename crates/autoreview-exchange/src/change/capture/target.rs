//! Decides what is compared with what.

use serde::{Deserialize, Serialize};
use tracing::Instrument;

use super::RulesSource;
use crate::change::{Change, Commit};
use crate::error::Error;
use crate::git::Repository;

/// What to review. A `base` of `None` is the default branch, or for `Local` the last commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The branch's commits and the uncommitted work, together.
    Auto {
        /// The branch that it will merge into.
        base: Option<String>,
    },
    /// The work tree.
    Local {
        /// The revision to compare it with, as it is.
        base: Option<String>,
    },
    /// The index against the last commit: what `git commit` would record.
    Staged,
    /// The branch's commits.
    Branch {
        /// The branch that it will merge into.
        base: Option<String>,
    },
    /// One commit, against its first parent.
    Commit(String),
}

impl Repository {
    /// Freezes `target`.
    pub async fn capture(&self, target: &Target, rules: &RulesSource) -> Result<Change, Error> {
        let span = tracing::debug_span!("capture", ?target);
        match self.freeze(target, rules).instrument(span).await {
            // Git itself stops at a missing tree, and at a missing file when it looks for renames.
            Err(Error::Git { complaint, .. }) if self.is_partial && lacks_an_object(&complaint) => {
                Err(Error::PartialClone)
            }
            frozen => frozen,
        }
    }

    async fn freeze(&self, target: &Target, rules: &RulesSource) -> Result<Change, Error> {
        let (mut change, description) = match target {
            Target::Auto { base } | Target::Local { base } => {
                let ((base, description), snapshot) =
                    tokio::try_join!(self.work_tree_base(target, base), self.snapshot())?;
                let tree = snapshot.tree.clone();
                let head = snapshot.head.clone().unwrap_or_else(|| base.clone());
                let (mut change, commits) = tokio::try_join!(
                    self.compare(&base, &tree, Some(snapshot), rules),
                    self.commits(&base, &head)
                )?;
                change.commits = commits;
                (change, description)
            }
            Target::Staged => {
                let (head, tree) = tokio::try_join!(self.head(), self.staged_tree())?;
                let base = head.as_deref().unwrap_or(self.empty_tree);
                (
                    self.compare(base, &tree, None, rules).await?,
                    "the staged change".to_owned(),
                )
            }
            Target::Branch { base } => {
                let head = self.commit("HEAD").await?;
                let (base, name) = self.fork_point(base.as_deref(), &[&head]).await?;
                let (mut change, commits) = tokio::try_join!(
                    self.compare(&base, &head, None, rules),
                    self.commits(&base, &head)
                )?;
                change.commits = commits;
                (change, format!("the commits since {name}"))
            }
            Target::Commit(name) => {
                let id = self.commit(name).await?;
                let (parent, message) = self.parent_and_message(&id).await?;
                let mut change = self.compare(&parent, &id, None, rules).await?;
                let description = format!("commit {id:.12}");
                change.message = Some(message.clone());
                // Its files are those of the change.
                let files = Vec::new();
                change.commits = vec![Commit { id, message, files }];
                (change, description)
            }
        };
        change.description = description;
        Ok(change)
    }

    /// The id that the work tree is compared with, and the comparison in words.
    async fn work_tree_base(
        &self,
        target: &Target,
        base: &Option<String>,
    ) -> Result<(String, String), Error> {
        let uncommitted = || "the uncommitted work".to_owned();
        match (target, base, self.head().await?) {
            (Target::Auto { .. }, _, Some(head)) => {
                // During a merge, what the other side brings in is not this branch's work.
                let merging = self
                    .git
                    .maybe(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"])
                    .await?;
                let tips: Vec<&str> = [Some(&*head), merging.as_deref()]
                    .into_iter()
                    .flatten()
                    .collect();
                let (id, name) = self.fork_point(base.as_deref(), &tips).await?;
                Ok((
                    id,
                    format!("the commits since {name} and {}", uncommitted()),
                ))
            }
            (_, Some(name), _) => Ok((
                self.commit(name).await?,
                format!("the work tree against {name}"),
            )),
            (_, None, head) => Ok((
                head.unwrap_or_else(|| self.empty_tree.into()),
                uncommitted(),
            )),
        }
    }

    pub(crate) async fn head(&self) -> Result<Option<String>, Error> {
        self.git
            .maybe(&["rev-parse", "--quiet", "--verify", "HEAD^{commit}"])
            .await
    }

    async fn commit(&self, name: &str) -> Result<String, Error> {
        let is_plain = !name.is_empty()
            && !name.starts_with(['-', '^'])
            && !name.contains([':', '\0', '\n', ' ']);
        let query = [
            "rev-parse",
            "--quiet",
            "--verify",
            &format!("{name}^{{commit}}"),
        ];
        let id = if is_plain {
            self.git.maybe(&query).await?
        } else {
            None
        };
        id.ok_or_else(|| Error::UnknownRevision {
            name: name.to_owned(),
            is_shallow: self.is_shallow,
        })
    }

    /// Where `tips` left `base`, and the base's name.
    async fn fork_point(
        &self,
        base: Option<&str>,
        tips: &[&str],
    ) -> Result<(String, String), Error> {
        let (id, name) = match base {
            Some(name) => (self.commit(name).await?, name.to_owned()),
            None => self.default_branch().await?,
        };
        match self
            .git
            .maybe(&[&["merge-base", &id], tips].concat())
            .await?
        {
            Some(fork) => Ok((fork, name)),
            None if self.is_shallow => Err(Error::ShallowBranch { base: name }),
            None => Err(Error::UnrelatedBase { base: name }),
        }
    }

    /// The raw object is read because git shows a shallow clone's oldest commit as having no parent.
    async fn parent_and_message(&self, id: &str) -> Result<(String, String), Error> {
        let object = self.git.text(&["cat-file", "commit", id]).await?;
        let (header, message) = object.split_once("\n\n").unwrap_or((&object, ""));
        let parent = match header.lines().find_map(|line| line.strip_prefix("parent ")) {
            None => self.empty_tree.to_owned(),
            Some(parent) => self
                .commit(parent)
                .await
                .map_err(|_| Error::ShallowCommit {
                    commit: id.to_owned(),
                })?,
        };
        Ok((parent, message.to_owned()))
    }
}

fn lacks_an_object(complaint: &str) -> bool {
    [
        "promisor",
        "lazy fetch",
        "unable to read",
        "bad object",
        "bad tree",
    ]
    .iter()
    .any(|words| complaint.contains(words))
}
