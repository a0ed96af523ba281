//! Tells what an agent changed, in a repository or outside one, and undoes what a fix changed.
//!
//! A [`Workspace`] takes [`WorkspaceSnapshot`]s of its files and compares two of them. A [`Checkpoint`] keeps
//! the files from before a fix.

mod blobs;
mod checkpoint;
mod failures;
mod folder;
mod imports;
mod own_commits;
mod reapply;
mod snapshot;
mod upkeep;

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use aq_core::os::{Env, Lock, PRIVATE, Store, write_atomic};
use aq_core::turn::Span;

pub(crate) use checkpoint::link_above;
pub use checkpoint::{Checkpoint, Undone};
pub(crate) use failures::Failures;
pub use folder::WatchedFolder;
pub(crate) use imports::{commits_made, has_own_commits};
use reapply::{Move, Prefer};
pub use snapshot::WorkspaceSnapshot;
use snapshot::{Content, MAX_NAMED};

use crate::change::{
    Change, ChangeKind, FileChange, LineKind, RuleSet, RulesFile, RulesSource, Skip, Snapshot,
    content,
};
use crate::error::Error;
use crate::git::Repository;
use crate::paths;

const LOCK_POLL: Duration = Duration::from_millis(50);

/// What a folder without git has no `.gitignore` to leave out.
const NEVER_SOURCE: &str = "node_modules/\n__pycache__/\n.venv/\n.cache/\n.DS_Store\n";

/// The files that a loop is about, and the private folder in which their earlier states are kept.
pub struct Workspace {
    place: WatchedFolder,
    state: Store,
    pub(crate) repository: Option<Repository>,
    /// For looking into nested repositories. Where that fails, their commits are in doubt.
    env: Env,
    leaves_out: Box<dyn Fn(&Path) -> bool + Send + Sync>,
}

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
    /// Opens `place` so that its snapshots outlive this process, in `state`.
    pub async fn open(place: WatchedFolder, state: &Store, env: &Env) -> Result<Self, Error> {
        let store = Self::store_of(place.root(), state);
        store.create()?;
        upkeep::hide(state, place.root())?;
        let repository = match &place {
            WatchedFolder::NamedFiles(_) => None,
            WatchedFolder::Repository(root) => Some(Repository::open(root, env).await?),
            WatchedFolder::Folder(root) => {
                let (git, info) = (store.sub("git"), store.sub("git").sub("info"));
                let exclude = info.create()?.join("exclude");
                if !exclude.exists() {
                    write_atomic(&exclude, NEVER_SOURCE.as_bytes(), PRIVATE)
                        .map_err(Error::io(exclude))?;
                }
                Some(Repository::open_plain_folder(root, &git, env).await?)
            }
        };
        let repository = repository
            .map(|found| found.keep_objects_in(&store.sub(upkeep::OBJECTS)))
            .transpose()?;
        let env = env.path_outside(place.root());
        Ok(Self {
            place,
            state: state.clone(),
            repository,
            env,
            leaves_out: Box::new(|_| false),
        })
    }

    /// The work tree of `repository`, for one process. Only its checkpoint and lock are in `state`.
    pub fn of(repository: Repository, state: &Store) -> Self {
        let place = WatchedFolder::Repository(repository.root().to_owned());
        let (repository, env) = (Some(repository), Env::default());
        Self {
            place,
            state: state.clone(),
            repository,
            env,
            leaves_out: Box::new(|_| false),
        }
    }

    /// Makes the files that `leaves_out` accepts, given their absolute path, no part of any change.
    #[must_use]
    pub fn leaving_out(self, leaves_out: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        Self {
            leaves_out: Box::new(leaves_out),
            ..self
        }
    }

    /// The top folder.
    pub fn root(&self) -> &Path {
        self.place.root()
    }

    /// The repository, if the workspace is one.
    pub fn repository(&self) -> Option<&Repository> {
        self.repository
            .as_ref()
            .filter(|_| matches!(self.place, WatchedFolder::Repository(_)))
    }

    /// Takes the lock that keeps two loops from interleaving, waiting for it at most `wait`.
    pub async fn lock(&self, wait: Duration) -> Result<Lock, Error> {
        let (start, file) = (Instant::now(), self.store().create()?.join(upkeep::LOCK));
        upkeep::hide(&self.state, self.root())?;
        if !file.exists() {
            upkeep::prune_places(&self.state);
        }
        loop {
            match Lock::try_acquire(&file).map_err(Error::io(&file))? {
                Some(lock) => return Ok(lock),
                None if start.elapsed() < wait => tokio::time::sleep(LOCK_POLL).await,
                None => return Err(Error::Busy(self.root().to_owned())),
            }
        }
    }

    /// Whether a loop holds the lock of the workspace at `root` just now.
    pub fn is_locked(root: &Path, state: &Store) -> bool {
        let file = Self::store_of(root, state).dir().join(upkeep::LOCK);
        file.exists() && matches!(Lock::try_acquire(&file), Ok(None))
    }

    /// The files as they are now, with those that `earlier` watches.
    pub async fn snapshot(
        &self,
        earlier: Option<&WorkspaceSnapshot>,
    ) -> Result<WorkspaceSnapshot, Error> {
        let time = SystemTime::now();
        let mut snapshot = match &self.repository {
            None => WorkspaceSnapshot::new(time, Snapshot::default(), None),
            Some(repository) => {
                let (snapshot, reflog, newest_commits) = tokio::try_join!(
                    repository.snapshot(),
                    imports::mark(repository),
                    imports::newest_commits(repository, time)
                )?;
                WorkspaceSnapshot {
                    newest_commits,
                    ..WorkspaceSnapshot::new(time, snapshot, Some(reflog))
                }
            }
        };
        for path in earlier.iter().flat_map(|earlier| earlier.named.keys()) {
            snapshot.named.insert(
                path.clone(),
                Content::read(path, &self.place.copies(&self.state))?,
            );
        }
        Ok(snapshot)
    }

    /// The files of the commit or tree `id`.
    pub(crate) async fn snapshot_of_commit(&self, id: &str) -> Result<WorkspaceSnapshot, Error> {
        let repository = self.repository.as_ref().ok_or(Error::NotTheWorkTree)?;
        let mut snapshot = Snapshot::default();
        snapshot.tree = repository
            .git
            .text(&["rev-parse", &format!("{id}^{{tree}}")])
            .await?;
        Ok(WorkspaceSnapshot::new(SystemTime::now(), snapshot, None))
    }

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
            self.add_named(
                &mut change,
                path,
                from.named.get(path).unwrap_or(&Content::Absent),
                now,
            )?;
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
        for file in change
            .reviewable()
            .filter(|file| from.reflog.is_some() && !file.staged)
        {
            if self.has_nested_commits(file, from, to).await {
                let path = &file.path;
                gaps.push(format!(
                    "the commits made in {path} were not reviewed, since it is another repository; run `aq review --mode commit` in it"
                ));
            }
        }
        Ok(Difference { change, gaps })
    }

    fn store(&self) -> Store {
        Self::store_of(self.root(), &self.state)
    }

    /// The folder of `state` that holds all that is kept of the workspace at `root`.
    fn store_of(root: &Path, state: &Store) -> Store {
        state
            .sub(upkeep::PLACES)
            .sub(&aq_core::short_digest([root.as_os_str().as_bytes()]))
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
        for Move {
            before,
            after,
            prefer,
        } in &imports.moves
        {
            let trees = [&aligned.git.tree, before, after].map(String::as_str);
            aligned.git.tree = reapply::reapply(repository, trees, *prefer).await?;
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
            file.lines_of(kind)
                .next()?
                .text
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

    fn add_named(
        &self,
        change: &mut Change,
        path: &Path,
        then: &Content,
        now: &Content,
    ) -> Result<(), Error> {
        // Inside a repository, a path from the root would be taken for one of the repository's own.
        let short = path
            .strip_prefix(self.root())
            .ok()
            .filter(|_| self.repository.is_none());
        let name = paths::display(short.unwrap_or(path).as_os_str().as_bytes());
        let new = self.bytes(Some(now))?;
        if let Some(bytes) = new
            .as_deref()
            .filter(|bytes| !content::is_binary(&name, bytes))
        {
            change
                .beside
                .insert(name.clone(), content::decode(bytes).into_owned());
        }
        match now {
            _ if then == now => {}
            Content::Unread(why, _) => {
                change
                    .files
                    .push(FileChange::skipped(&name, ChangeKind::Modified, *why).classified());
            }
            Content::Absent if !matches!(then, Content::Copy(_)) => {
                change.files.push(
                    FileChange::skipped(&name, ChangeKind::Deleted, Skip::Unreadable).classified(),
                );
            }
            _ => {
                let old = self.bytes(Some(then))?;
                let kind = ChangeKind::of(old.as_ref(), new.as_ref());
                change
                    .files
                    .push(FileChange::new(&name, kind, old.as_deref(), new.as_deref()));
            }
        }
        Ok(())
    }

    fn bytes(&self, content: Option<&Content>) -> Result<Option<Vec<u8>>, Error> {
        match content {
            Some(Content::Copy(name)) => self.place.copies(&self.state).get(name).map(Some),
            _ => Ok(None),
        }
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace")
            .field("place", &self.place)
            .finish_non_exhaustive()
    }
}
