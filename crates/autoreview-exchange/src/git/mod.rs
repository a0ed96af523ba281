//! The one way that git is run, and the plumbing on top of it.

pub(crate) mod attributes;
mod default_branch;
pub(crate) mod objects;
pub(crate) mod pack;
pub(crate) mod raw_diff;
mod runner;
pub(crate) mod scan;
pub(crate) mod status;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aq_core::os::{Env, Store, work_tree_root};
use aq_core::secrets::Masker;
use tempfile::TempDir;

pub(crate) use runner::{Git, failure, nul_terminated, records};

use crate::error::Error;
use crate::filter::PathFilter;
use crate::own_output::OwnOutput;
use crate::secret_files::SecretFiles;

/// A git work tree, read through the `git` program.
///
/// Snapshots are written to a private object directory, which is temporary unless
/// [`keep_objects_in`](Self::keep_objects_in) names one. Clones share it.
#[derive(Clone, Debug)]
pub struct Repository {
    pub(crate) git: Git,
    pub(crate) root: PathBuf,
    pub(crate) common_dir: PathBuf,
    pub(crate) index: PathBuf,
    objects: PathBuf,
    /// The private object directory.
    pub(crate) private: Store,
    /// Whether that outlives this process.
    pub(crate) keeps_objects: bool,
    pub(crate) is_shallow: bool,
    /// Whether it was cloned with `--filter`, so that objects may be missing.
    pub(crate) is_partial: bool,
    /// Whether the git directory is aq's own, for a folder that has none.
    pub(crate) is_plain_folder: bool,
    pub(crate) empty_tree: &'static str,
    pub(crate) env: Env,
    pub(crate) scope: Arc<Scope>,
    pub(crate) own_output: OwnOutput,
    scratch: Arc<TempDir>,
    secrets: Arc<OnceLock<Masker>>,
}

/// The part of a work tree that was asked about.
#[derive(Debug, Default)]
pub(crate) struct Scope {
    pub filter: PathFilter,
    /// The untracked files outside the filter that snapshots leave out.
    pub set_aside: HashSet<Vec<u8>>,
}

impl Repository {
    /// The work tree that holds `folder`. `env` says where git and the user's git settings are.
    pub async fn open(folder: &Path, env: &Env) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(Error::io(folder))?;
        // The root is needed before git can be asked for it, to rule out a `git` that lies inside.
        let root = work_tree_root(&folder);
        let root = root.ok_or_else(|| Error::NotARepository(folder.clone()))?;
        Self::inspect(Git::new(root, env)?, env, false).await
    }

    /// Treats a `folder` that is in no repository as a work tree with no commit. Git's files go to `store`.
    pub async fn open_plain_folder(folder: &Path, store: &Store, env: &Env) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(Error::io(folder))?;
        let git = Git::new(&folder, env)?.with("GIT_DIR", store.create()?);
        if !store.dir().join("objects").exists() {
            git.run(&["init", "--quiet", "--bare", "--template="], b"")
                .await?;
        }
        Self::inspect(git.with("GIT_WORK_TREE", &folder), env, true).await
    }

    async fn inspect(git: Git, env: &Env, is_plain_folder: bool) -> Result<Self, Error> {
        #[rustfmt::skip]
        let query = [
            "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--git-path", "index",
            "--git-path", "objects", "--is-shallow-repository", "--show-object-format",
        ];
        let list_settings = ["config", "-z", "--name-only", "--list"];
        let (answer, settings) =
            tokio::try_join!(git.run(&query, b""), git.run(&list_settings, b""))?;
        let git = git.without_filters(records(&settings));
        let is_partial = records(&settings)
            .any(|key| key.ends_with(b".promisor") || key == b"extensions.partialclone");
        let lines: Vec<&[u8]> = answer.split(|byte| *byte == b'\n').collect();
        let [root, common_dir, index, objects, shallow, format, _] = lines[..] else {
            return Err(failure(
                &query,
                "unexpected answer; aq needs git 2.39 or later",
            ));
        };
        let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
        let temporary = env.path("TMPDIR").unwrap_or(Path::new("/tmp"));
        let scratch = tempfile::Builder::new()
            .prefix("aq-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(temporary);
        let scratch = scratch.map_err(Error::io(temporary))?;
        Ok(Self {
            git: git
                .at(&path(root))
                .with_objects(scratch.path(), &path(objects)),
            root: path(root),
            common_dir: path(common_dir),
            index: path(index),
            objects: path(objects),
            private: Store::new(scratch.path()),
            keeps_objects: false,
            is_shallow: shallow == b"true",
            is_partial,
            is_plain_folder,
            empty_tree: match format {
                b"sha256" => "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
                _ => "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
            },
            env: env.clone(),
            scope: Arc::default(),
            own_output: OwnOutput::default(),
            scratch: Arc::new(scratch),
            secrets: Arc::default(),
        })
    }

    /// Writes snapshots to `store`, where a later process that names the same store finds them.
    pub fn keep_objects_in(mut self, store: &Store) -> Result<Self, Error> {
        self.git = self.git.with_objects(store.create()?, &self.objects);
        self.private = store.clone();
        self.keeps_objects = true;
        Ok(self)
    }

    /// Sets how long one git call may take. The default is 30 s.
    #[must_use]
    pub fn with_deadline(mut self, deadline: Duration) -> Self {
        self.git.deadline = deadline;
        self
    }

    /// Leaves `output` out of the files that it is being written to.
    #[must_use]
    pub fn with_own_output(self, output: OwnOutput) -> Self {
        Self {
            own_output: output,
            ..self
        }
    }

    /// The top of the work tree.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The git directory that all linked worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// A name for this repository's records in a store. Its linked worktrees share it.
    pub fn id(&self) -> String {
        aq_core::short_digest([self.common_dir.as_os_str().as_bytes()])
    }

    /// The values in the work tree's secret files, such as an ignored `.env`. They are read on first use.
    pub fn secrets(&self) -> &Masker {
        self.secrets.get_or_init(|| {
            let mut files = SecretFiles::under(&self.root);
            // A linked work tree has no copy of what git ignores, so its agent reads the main one's.
            let main = self
                .common_dir
                .parent()
                .filter(|_| self.common_dir.ends_with(".git"));
            if let Some(main) = main.filter(|main| *main != self.root) {
                files.add_those_in(main);
            }
            files.read()
        })
    }

    /// The id of the tree with no files.
    pub fn empty_tree(&self) -> &'static str {
        self.empty_tree
    }

    pub(crate) fn path_of(&self, path: &[u8]) -> PathBuf {
        self.root.join(OsStr::from_bytes(path))
    }

    /// A private folder for one job, removed on drop.
    pub(crate) fn scratch_folder(&self) -> Result<TempDir, Error> {
        TempDir::new_in(self.scratch.path()).map_err(Error::io(self.scratch.path()))
    }
}
