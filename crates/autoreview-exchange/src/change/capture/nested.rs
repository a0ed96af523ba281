//! Notices uncommitted work in submodules and nested repositories, of which a tree holds only a commit id.

use std::collections::BTreeMap;

use super::snapshot::{LeftOut, stamp};
use crate::change::Skip;
use crate::error::Error;
use crate::git::Repository;
use crate::git::status::{Status, UncheckedEntries};
use crate::paths;

impl Repository {
    /// Those of the `submodules`, and of the untracked repositories in `status`, that have unfinished work.
    pub(super) async fn unfinished_repositories(
        &self,
        status: &Status,
        submodules: &[Vec<u8>],
    ) -> BTreeMap<String, LeftOut> {
        let untracked = status
            .untracked
            .iter()
            .filter_map(|path| path.strip_suffix(b"/"));
        let mut unfinished = BTreeMap::new();
        for path in untracked.chain(submodules.iter().map(Vec::as_slice)) {
            if let Some(stamp) = self.unfinished_work_in(path).await {
                let reason = Skip::NestedRepository;
                unfinished.insert(paths::display(path), LeftOut { reason, stamp });
            }
        }
        unfinished
    }

    /// A stamp of the nested repository at `path`, unless its commit says all that there is to say of it.
    async fn unfinished_work_in(&self, path: &[u8]) -> Option<String> {
        let folder = self.path_of(path);
        if folder.is_symlink() || !folder.join(".git").exists() {
            return None;
        }
        let look = async {
            let nested = Self::open(&folder, &self.env.path_outside(&self.root)).await?;
            // A repository that names another folder as its work tree could send this round in circles.
            if nested.root != folder {
                return Ok(Some(String::new()));
            }
            let (status, unchecked) = tokio::try_join!(
                Status::read(&nested.git),
                UncheckedEntries::read(&nested.git)
            )?;
            let staged = status.staged.iter().map(|(path, _)| path);
            let dirty = status
                .unstaged
                .iter()
                .chain(&status.untracked)
                .chain(staged);
            let mut stamps: Vec<String> = dirty.map(|path| stamp(&nested.path_of(path))).collect();
            for submodule in &unchecked.submodules {
                stamps.extend(nested.boxed_unfinished_work_in(submodule).await);
            }
            let is_unfinished = status.head.is_none() || !stamps.is_empty();
            stamps.extend(status.head);
            Ok::<_, Error>(is_unfinished.then(|| aq_core::short_digest(stamps)))
        };
        look.await.unwrap_or(Some(String::new()))
    }

    fn boxed_unfinished_work_in<'a>(
        &'a self,
        path: &'a [u8],
    ) -> aq_core::model::BoxFuture<'a, Option<String>> {
        Box::pin(self.unfinished_work_in(path))
    }
}
