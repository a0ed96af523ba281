//! Finds the branch that work merges into, without asking a remote.

use super::Repository;
use crate::error::Error;

const USUAL_NAMES: [&str; 5] = ["main", "master", "trunk", "default", "develop"];

struct Branch {
    id: String,
    /// The remote that has it, or `None` for a local branch.
    remote: Option<String>,
    name: String,
    /// For a remote's `HEAD`, the short name of what it points to.
    target: String,
}

impl Repository {
    /// The default branch's commit and name: what a remote calls so, else a branch of a usual name, else the
    /// branch that this repository started on.
    pub(crate) async fn default_branch(&self) -> Result<(String, String), Error> {
        let format = "--format=%(objectname) %(refname) %(symref:short)";
        let listing = self
            .git
            .text(&["for-each-ref", format, "refs/heads", "refs/remotes"])
            .await?;
        let mut branches: Vec<Branch> = listing.lines().filter_map(Branch::parse).collect();
        // A remote's copy comes first, so that commits not yet pushed to the default branch are reviewed.
        branches.sort_by_key(|branch| {
            (
                branch.remote.is_none(),
                branch.remote.as_deref() != Some("origin"),
            )
        });
        let called = |name: &str| {
            branches
                .iter()
                .find(|branch| branch.name == name)
                .map(Branch::found)
        };
        if let Some(found) = called("HEAD").or_else(|| USUAL_NAMES.into_iter().find_map(called)) {
            return Ok(found);
        }
        // A clone of one branch would take that for the default, and find nothing to review on it.
        let fetched = self
            .git
            .maybe(&["config", "--get-all", "remote.origin.fetch"])
            .await?;
        if !self.is_shallow && fetched.is_some_and(|refspecs| !refspecs.contains('*')) {
            return Err(Error::SingleBranchClone);
        }
        let configured = self.git.maybe(&["config", "init.defaultBranch"]).await?;
        if let Some(found) = configured.as_deref().and_then(called) {
            return Ok(found);
        }
        let log = self
            .git
            .text(&["reflog", "show", "--format=%gs", "HEAD", "--"])
            .await?;
        let left = log.lines().rev().filter_map(|line| {
            line.strip_prefix("checkout: moving from ")?
                .split(' ')
                .next()
        });
        let only_name = branches
            .first()
            .map(|first| &*first.name)
            .filter(|name| branches.iter().all(|other| other.name == *name));
        match left.chain(only_name).find_map(called) {
            Some(found) if !self.is_shallow => Ok(found),
            _ if self.is_shallow => Err(Error::ShallowClone),
            _ => Err(Error::NoDefaultBranch),
        }
    }
}

impl Branch {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let (id, full_name) = (words.next()?.to_owned(), words.next()?);
        let (remote, name) = match full_name.strip_prefix("refs/heads/") {
            Some(name) => (None, name),
            None => full_name
                .strip_prefix("refs/remotes/")?
                .split_once('/')
                .map(|(remote, name)| (Some(remote.into()), name))?,
        };
        Some(Self {
            id,
            remote,
            name: name.to_owned(),
            target: words.next().unwrap_or_default().to_owned(),
        })
    }

    fn found(&self) -> (String, String) {
        let name = match &self.remote {
            _ if !self.target.is_empty() => self.target.clone(),
            Some(remote) => format!("{remote}/{}", self.name),
            None => self.name.clone(),
        };
        (self.id.clone(), name)
    }
}
