//! Makes in one tree the edits that lie between two others.
//!
//! `git merge-tree` would run the merge drivers that the repository names.

use std::collections::BTreeMap;
use std::fs;

use crate::error::Error;
use crate::git::raw_diff::Renames;
use crate::git::{Repository, nul_terminated};

/// Past this many files that both sides changed, one side's version stands for each.
const MAX_MERGES: usize = 100;

/// What wins where the edits do not fit the tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Prefer {
    Tree,
    Edit,
}

/// The edits from one commit to another, to be made in some other tree.
pub(super) struct Move {
    pub before: String,
    pub after: String,
    pub prefer: Prefer,
}

impl Move {
    pub(super) fn new(before: &str, after: &str, prefer: Prefer) -> Self {
        Self {
            before: before.to_owned(),
            after: after.to_owned(),
            prefer,
        }
    }
}

/// A mode and an id, as `update-index --index-info` reads them. The mode of no file is all zeros.
type Version = String;

/// The id of `tree` with the edits from `before` to `after`. Each is a tree or a commit.
pub(super) async fn reapply(
    repository: &Repository,
    [tree, before, after]: [&str; 3],
    prefer: Prefer,
) -> Result<String, Error> {
    if before == after {
        return Ok(tree.to_owned());
    }
    let (edits, own) = tokio::try_join!(
        differences(repository, before, after),
        differences(repository, before, tree)
    )?;
    let (mut entries, mut merges) = (Vec::new(), 0);
    for (path, edited) in edits {
        let version = match own.get(&path) {
            None => Some(edited),
            Some(kept) if *kept == edited => None,
            Some(kept) => {
                merges += 1;
                let may_merge =
                    merges <= MAX_MERGES && kept.starts_with("100") && edited.starts_with("100");
                let merged = if may_merge {
                    merge(repository, [tree, before, after], &path, prefer).await?
                } else {
                    None
                };
                merged
                    .map(|id| format!("{kept:.6} {id}"))
                    .or((prefer == Prefer::Edit).then_some(edited))
            }
        };
        entries.extend(version.map(|version| [version.as_bytes(), b"\t", &path].concat()));
    }
    if entries.is_empty() {
        return Ok(tree.to_owned());
    }
    let scratch = repository.scratch_folder()?;
    let git = repository
        .git
        .with("GIT_INDEX_FILE", scratch.path().join("index"));
    git.run(&["read-tree", tree], b"").await?;
    git.run(
        &["update-index", "-z", "--index-info"],
        &nul_terminated(entries),
    )
    .await?;
    git.text(&["write-tree", "--missing-ok"]).await
}

/// Whether the first tree already has the edits from the second to the third.
pub(super) async fn has_edits(repository: &Repository, trees: [&str; 3]) -> Result<bool, Error> {
    let edited = reapply(repository, trees, Prefer::Edit).await?;
    Ok(differences(repository, trees[0], &edited).await?.is_empty())
}

/// The paths that differ, each with its version in `new`.
async fn differences(
    repository: &Repository,
    old: &str,
    new: &str,
) -> Result<BTreeMap<Vec<u8>, Version>, Error> {
    let changes = repository.raw_diff(old, new, Renames::Ignore).await?;
    let no_file = format!("000000 {}", "0".repeat(repository.empty_tree().len()));
    let versions = changes.into_iter().map(|change| match change.new {
        Some((mode, id)) => (change.path, format!("{mode} {id}")),
        None => (change.path, no_file.clone()),
    });
    Ok(versions.collect())
}

/// The id of a file that has both sides' edits. `None` unless it is text in all three trees.
async fn merge(
    repository: &Repository,
    trees: [&str; 3],
    path: &[u8],
    prefer: Prefer,
) -> Result<Option<String>, Error> {
    let scratch = repository.scratch_folder()?;
    let files = ["tree", "before", "after"].map(|name| scratch.path().join(name));
    for (tree, file) in trees.into_iter().zip(&files) {
        let bytes = repository
            .files_in(tree, &[path.to_vec()])
            .await?
            .pop()
            .flatten();
        let Some(bytes) = bytes.filter(|bytes| !bytes.contains(&0)) else {
            return Ok(None);
        };
        fs::write(file, bytes).map_err(Error::io(file))?;
    }
    let [ours, base, theirs] = files.each_ref().map(|file| file.to_string_lossy());
    let side = if prefer == Prefer::Tree {
        "--ours"
    } else {
        "--theirs"
    };
    let merged = repository
        .git
        .run(
            &["merge-file", "--stdout", side, &ours, &base, &theirs],
            b"",
        )
        .await?;
    let id = repository
        .git
        .run(&["hash-object", "-w", "--no-filters", "--stdin"], &merged)
        .await?;
    Ok(Some(String::from_utf8_lossy(&id).trim_end().to_owned()))
}
