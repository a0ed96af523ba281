//! Reads what each commit of a range says, adds and removes.
//!
//! A review compares the two ends of a range, and a push publishes all that lies between them.

use std::collections::{HashMap, HashSet};

use crate::change::{ChangeKind, Commit, FileChange, Line, LineKind, Skip, content};
use crate::error::Error;
use crate::git::Repository;
use crate::git::objects::Blob;
use crate::git::raw_diff::RawChange;
use crate::limits::{Limit, MAX_FILE_BYTES, MAX_RANGE_BYTES};
use crate::paths;

/// How much of the files of a range is in memory at once.
const BATCH_BYTES: u64 = 32 << 20;

/// The unchanged lines kept above an added one. They may hold the label that makes it a credential.
const LINES_ABOVE: usize = 3;

/// A changed path with its blobs: the new version's, then one for each parent.
type Versions = (RawChange, Vec<Option<Blob>>);

impl Repository {
    /// The commits that `tip` has and `base` lacks, the oldest first.
    pub(crate) async fn commits(&self, base: &str, tip: &str) -> Result<Vec<Commit>, Error> {
        if base == tip {
            return Ok(Vec::new());
        }
        self.read_commits(&[&format!("{base}..{tip}")]).await
    }

    /// Those of the commits with these `ids` that exist, the oldest first.
    pub(crate) async fn commits_by_id(&self, ids: &[&str]) -> Result<Vec<Commit>, Error> {
        self.read_commits(&[&["--no-walk", "--ignore-missing"], ids].concat())
            .await
    }

    /// The commits that `git rev-list` gives for `revisions`.
    async fn read_commits(&self, revisions: &[&str]) -> Result<Vec<Commit>, Error> {
        let mut commits = self.messages(revisions).await?;
        let ids: String = commits
            .iter()
            .flat_map(|commit| [&commit.id, "\n"])
            .collect();
        let mut changes = self.raw_diff_of_each(ids.as_bytes()).await?;
        changes.retain(|change| !self.is_out_of_scope(&change.path));

        let mut files: HashMap<String, Vec<FileChange>> = HashMap::new();
        for batch in self.batches(changes).await? {
            let blobs: Vec<Option<Blob>> =
                batch.iter().flat_map(|(_, blobs)| blobs).cloned().collect();
            let mut contents = self.contents(&blobs).await?.into_iter();
            for (change, blobs) in batch {
                let versions: Vec<_> = contents.by_ref().take(blobs.len()).collect();
                let file = file_change(&paths::display(&change.path), &versions);
                files.entry(change.commit).or_default().push(file);
            }
        }
        for commit in &mut commits {
            commit.files = files.remove(&commit.id).unwrap_or_default();
        }
        Ok(commits)
    }

    /// The commits of `revisions`, the oldest first, with their messages and as yet no files.
    async fn messages(&self, revisions: &[&str]) -> Result<Vec<Commit>, Error> {
        let format = "--format=%x00%H%n%B";
        let args = [
            "rev-list",
            "--reverse",
            "--no-commit-header",
            "--encoding=UTF-8",
            format,
        ];
        let output = self.git.run(&[&args, revisions].concat(), b"").await?;
        let commit = |record: &str| {
            let (id, message) = record.split_once('\n')?;
            Some(Commit {
                id: id.to_owned(),
                message: message.to_owned(),
                files: Vec::new(),
            })
        };
        Ok(String::from_utf8_lossy(&output)
            .split('\0')
            .filter_map(commit)
            .collect())
    }

    async fn batches(&self, changes: Vec<RawChange>) -> Result<Vec<Vec<Versions>>, Error> {
        let names: Vec<Vec<u8>> = changes
            .iter()
            .flat_map(blob_ids)
            .map(|id| id.unwrap_or("0").into())
            .collect();
        let blobs = self.blobs(&names).await?;
        let is_missing = |(id, blob): (Option<&str>, &Option<Blob>)| id.is_some() && blob.is_none();
        if self.is_partial
            && changes
                .iter()
                .flat_map(blob_ids)
                .zip(&blobs)
                .any(is_missing)
        {
            return Err(Error::PartialClone);
        }
        let mut blobs = blobs.into_iter();
        let mut batches: Vec<Vec<Versions>> = Vec::new();
        let mut total = 0;
        for change in changes {
            let blobs: Vec<_> = blobs.by_ref().take(1 + change.old.len()).collect();
            let sizes = blobs.iter().flatten().map(|blob| blob.size);
            total += sizes.filter(|size| *size <= MAX_FILE_BYTES).sum::<u64>();
            if total > MAX_RANGE_BYTES {
                return Err(Limit::RangeBytes.into());
            }
            let index = (total / BATCH_BYTES) as usize;
            batches.resize_with(index + 1, Vec::new);
            batches[index].push((change, blobs));
        }
        Ok(batches)
    }
}

/// The new version's id, then each parent's. A missing file and a submodule have none.
fn blob_ids(change: &RawChange) -> impl Iterator<Item = Option<&str>> {
    let versions = std::iter::once(&change.new).chain(&change.old);
    versions.map(|version| {
        version
            .as_ref()
            .filter(|(mode, _)| mode != "160000")
            .map(|(_, id)| id.as_str())
    })
}

/// Compares sets of lines, which is much quicker than a diff: a line is added if no parent has it.
fn file_change(path: &str, versions: &[Option<Vec<u8>>]) -> FileChange {
    let texts: Vec<_> = versions
        .iter()
        .map(|bytes| {
            bytes
                .as_deref()
                .filter(|bytes| !content::is_binary(path, bytes))
        })
        .map(|bytes| content::decode(bytes.unwrap_or_default()))
        .collect();
    let mut file = FileChange::skipped(path, ChangeKind::Modified, Skip::Binary);
    if let [new, parents @ ..] = &texts[..] {
        let before = parents.iter().flat_map(|text| text.lines()).collect();
        file.skip = None;
        file.lines = lines_not_in(&before, new, LineKind::Added);
        let after = new.lines().collect();
        file.lines.extend(
            parents
                .iter()
                .flat_map(|text| lines_not_in(&after, text, LineKind::Removed)),
        );
    }
    file.classified()
}

/// The lines of `text` that `other` lacks, as lines of `kind`, each with a few lines above it.
fn lines_not_in(other: &HashSet<&str>, text: &str, kind: LineKind) -> Vec<Line> {
    let lines: Vec<&str> = text.lines().collect();
    let is_own: Vec<bool> = lines.iter().map(|line| !other.contains(line)).collect();
    let is_kept = |index: &usize| {
        is_own[*index..]
            .iter()
            .take(1 + LINES_ABOVE)
            .any(|own| *own)
    };
    let line = |index: usize| Line {
        kind: if is_own[index] {
            kind
        } else {
            LineKind::Context
        },
        number: content::line_number(index),
        text: lines[index].to_owned(),
    };
    (0..lines.len()).filter(is_kept).map(line).collect()
}
