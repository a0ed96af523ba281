//! Tells what an agent changed, in a repository or outside one, and undoes what a fix changed.
//!
//! A [`Workspace`] takes [`WorkspaceSnapshot`]s of its files and compares two of them. A [`Checkpoint`] keeps
//! the files from before a fix.

mod blobs;
mod checkpoint;
mod difference;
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

pub(crate) use checkpoint::link_above;
pub use checkpoint::{Checkpoint, Undone};
pub use difference::Difference;
pub(crate) use failures::Failures;
pub use folder::WatchedFolder;
pub(crate) use imports::{commits_made, has_own_commits};
use snapshot::Content;
pub use snapshot::WorkspaceSnapshot;

use crate::change::Snapshot;
use crate::error::Error;
use crate::git::Repository;

const LOCK_POLL: Duration = Duration::from_millis(50);

/// What is ignored in a folder without git, which has no `.gitignore` to say so.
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
                let git = store.sub("git");
                let exclude = git.sub("info").create()?.join("exclude");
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
        Self {
            place,
            state: state.clone(),
            repository: Some(repository),
            env: Env::default(),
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
        let start = Instant::now();
        let file = self.store().create()?.join(upkeep::LOCK);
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
            let content = Content::read(path, &self.place.copies(&self.state))?;
            snapshot.named.insert(path.clone(), content);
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

    fn store(&self) -> Store {
        Self::store_of(self.root(), &self.state)
    }

    /// The folder of `state` that holds all that is kept of the workspace at `root`.
    fn store_of(root: &Path, state: &Store) -> Store {
        state
            .sub(upkeep::PLACES)
            .sub(&aq_core::short_digest([root.as_os_str().as_bytes()]))
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace")
            .field("place", &self.place)
            .finish_non_exhaustive()
    }
}
