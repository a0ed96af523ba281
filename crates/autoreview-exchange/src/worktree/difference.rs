//! Compares two snapshots of a workspace.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aq_core::turn::Span;

use super::reapply::{self, Prefer};
use super::snapshot::{Content, MAX_NAMED};
use super::{Workspace, WorkspaceSnapshot, imports};
use crate::change::{
    Change, ChangeKind, FileChange, LineKind, RuleSet, RulesFile, RulesSource, Skip, content,
};
use crate::error::Error;
use crate::git::Repository;
use crate::paths;

/// What happened between two [`WorkspaceSnapshot`]s.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The edits. A file outside the workspace has its absolute path.
    pub change: Change,
    /// What else happened, and why it is not among them.
    pub gaps: Vec<String>,
}

impl Difference {
    /// Whether nothing happened.
    pub fn is_empty(&self) -> bool {
        self.change.files.is_empty() && self.gaps.is_empty()
    }
}

impl Workspace {
    /// `start` as it would be had `change`, which came before it, never been made.
    pub async fn without(
        &self,
        start: &WorkspaceSnapshot,
        Span { from, to }: &Span<WorkspaceSnapshot>,
    ) -> Result<WorkspaceSnapshot, Error> {
        let mut base = WorkspaceSnapshot {
            time: from.time,
            ..start.clone()
        };
        if let Some(repository) = &self.repository {
            let trees = [start, to, from].map(|snapshot| snapshot.git.tree.as_str());
            base.git.tree = reapply::reapply(repository, trees, Prefer::Edit).await?;
        }
        let changed = from
            .named
            .iter()
            .filter(|(path, then)| to.named.get(*path) != Some(then));
        base.named
            .extend(changed.map(|(path, then)| (path.clone(), then.clone())));
        Ok(base)
    }

    /// The change from `from` to `to`, less what checkouts and pulls brought in between them.
    pub async fn span(
        &self,
        from: &WorkspaceSnapshot,
        to: &WorkspaceSnapshot,
    ) -> Result<Span<WorkspaceSnapshot>, Error> {
        Ok(Span {
            from: self.aligned(from, to).await?.0,
            to: to.clone(),
        })
    }

    /// The root's rules as `base` has them. Only where it has none does the version in `now` count.
    /// A file that no snapshot covers must be [watched](WorkspaceSnapshot::watch).
    pub async fn rules(
        &self,
        source: &RulesSource,
        base: &WorkspaceSnapshot,
        now: &WorkspaceSnapshot,
    ) -> Result<RulesFile, Error> {
        let is_named = |path: &String| base.named.contains_key(&self.root().join(path));
        Ok(match (&self.repository, source) {
            (_, RulesSource::Root(file)) => (**file).clone(),
            (_, RulesSource::Given(rules)) => rules.root.clone(),
            (Some(repository), RulesSource::Base(path)) if !is_named(path) => {
                repository
                    .rules(source, &base.git.tree, &now.git.tree, &[])
                    .await?
                    .root
            }
            (_, RulesSource::Base(path)) => {
                let file = self.root().join(path);
                let [then, now] = [base, now].map(|snapshot| self.bytes(snapshot.named.get(&file)));
                RulesFile::read(path, then?.as_deref(), now?.as_deref())?
                    .unwrap_or(RuleSet::default().root)
            }
        })
    }

    /// What happened between two snapshots. What checkouts and pulls brought in is no part of it.
    pub async fn compare(
        &self,
        from: &WorkspaceSnapshot,
        to: &WorkspaceSnapshot,
        rules: &RulesSource,
    ) -> Result<Difference, Error> {
        let (aligned, mut gaps) = self.aligned(from, to).await?;
        let mut change = match (&self.repository, rules) {
            (Some(repository), _) => {
                repository
                    .change_between(&aligned.git, &to.git, rules)
                    .await?
            }
            (None, RulesSource::Given(rules)) => Change::default().with_rules((**rules).clone()),
            (None, _) => Change::default().with_rules(RuleSet {
                root: self.rules(rules, from, to).await?,
                nested: Vec::new(),
            }),
        };
        for (path, now) in &to.named {
            let then = from.named.get(path).unwrap_or(&Content::Absent);
            self.add_named(&mut change, path, then, now)?;
        }
        if from.is_overfull {
            gaps.push(format!(
                "over {MAX_NAMED} files outside the repository were edited, and the rest not reviewed"
            ));
        }
        let is_left_out = |path: &str| (self.leaves_out)(&self.root().join(path));
        change
            .files
            .retain(|file| !is_left_out(&file.path) || !is_left_out(file.old_path()));
        let rules = change.rules().clone();
        let change = change.with_rules(rules);
        let is_live = from.reflog.is_some();
        for file in change.reviewable().filter(|file| is_live && !file.staged) {
            if self.has_nested_commits(file, from, to).await {
                let path = &file.path;
                gaps.push(format!(
                    "the commits made in {path} were not reviewed, since it is another repository; run `aq review --mode commit` in it"
                ));
            }
        }
        Ok(Difference { change, gaps })
    }

    /// `from` with what was brought in on the way to `to`, and the commits that were left behind.
    async fn aligned(
        &self,
        from: &WorkspaceSnapshot,
        to: &WorkspaceSnapshot,
    ) -> Result<(WorkspaceSnapshot, Vec<String>), Error> {
        let mut aligned = from.clone();
        let (Some(repository), Some(_)) = (self.repository(), &from.reflog) else {
            return Ok((aligned, Vec::new()));
        };
        let imports = imports::between(repository, from, to).await?;
        for import in &imports.moves {
            let trees = [&aligned.git.tree, &import.before, &import.after].map(String::as_str);
            aligned.git.tree = reapply::reapply(repository, trees, import.prefer).await?;
        }
        aligned.git.head.clone_from(&to.git.head);
        aligned.reflog.clone_from(&to.reflog);
        let advice = |id: &String| {
            format!(
                "commit {id:.12} is no longer checked out, and was not reviewed; run `aq review --commit {id:.12}`"
            )
        };
        Ok((aligned, imports.left_behind.iter().map(advice).collect()))
    }

    /// Whether `file` is a repository in which commits were made since `from`. A reviewer sees only its id.
    async fn has_nested_commits(
        &self,
        file: &FileChange,
        from: &WorkspaceSnapshot,
        to: &WorkspaceSnapshot,
    ) -> bool {
        let id = |kind| {
            let line = file.lines_of(kind).next()?;
            line.text
                .strip_prefix("Subproject commit ")
                .map(str::to_owned)
        };
        let folder = self.root().join(&file.path);
        let Some(new) = id(LineKind::Added).filter(|_| folder.join(".git").exists()) else {
            return false;
        };
        // What was merged from a linked work tree is in the change itself.
        if let (Some(repository), Some(head)) = (&self.repository, &to.git.head)
            && let Ok(Some(_)) = repository
                .git
                .maybe(&["merge-base", "--is-ancestor", &new, head])
                .await
        {
            return false;
        }
        let look = async {
            let nested = Repository::open(&folder, &self.env).await?;
            imports::has_own_commits(&nested, from.time, id(LineKind::Removed)).await
        };
        look.await.unwrap_or(true)
    }

    /// Adds the watched file at `path`, which git's snapshots do not cover, to `change`.
    fn add_named(
        &self,
        change: &mut Change,
        path: &Path,
        then: &Content,
        now: &Content,
    ) -> Result<(), Error> {
        // Inside a repository, a path from the root would be taken for one of the repository's own.
        let shown = match path.strip_prefix(self.root()) {
            Ok(relative) if self.repository.is_none() => relative,
            _ => path,
        };
        let name = paths::display(shown.as_os_str().as_bytes());
        let new = self.bytes(Some(now))?;
        if let Some(bytes) = &new
            && !content::is_binary(&name, bytes)
        {
            let text = content::decode(bytes).into_owned();
            change.beside.insert(name.clone(), text);
        }
        if then == now {
            return Ok(());
        }
        let file = match now {
            Content::Unread(why, _) => {
                FileChange::skipped(&name, ChangeKind::Modified, *why).classified()
            }
            Content::Absent if !matches!(then, Content::Copy(_)) => {
                FileChange::skipped(&name, ChangeKind::Deleted, Skip::Unreadable).classified()
            }
            _ => {
                let old = self.bytes(Some(then))?;
                let kind = ChangeKind::of(old.as_ref(), new.as_ref());
                FileChange::new(&name, kind, old.as_deref(), new.as_deref())
            }
        };
        change.files.push(file);
        Ok(())
    }

    fn bytes(&self, content: Option<&Content>) -> Result<Option<Vec<u8>>, Error> {
        match content {
            Some(Content::Copy(name)) => self.place.copies(&self.state).get(name).map(Some),
            _ => Ok(None),
        }
    }
}
