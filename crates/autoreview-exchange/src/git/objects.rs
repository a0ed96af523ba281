//! Reads many blobs with two git calls.

use tokio::io::AsyncReadExt;

use super::Repository;
use super::{failure, nul_terminated};
use crate::error::Error;
use crate::limits::{Limit, MAX_CHANGE_BYTES, MAX_FILE_BYTES};

/// How much of a large file is read to tell text from binary.
pub(crate) const SNIFF_BYTES: u64 = 8192;

#[derive(Clone, Debug)]
pub(crate) struct Blob {
    pub id: String,
    pub size: u64,
}

impl Repository {
    /// Looks up object names, such as ids or `tree:path`. What is missing or no blob gives `None`.
    pub(crate) async fn blobs(&self, names: &[Vec<u8>]) -> Result<Vec<Option<Blob>>, Error> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let output = self
            .git
            .run(&["cat-file", "--batch-check", "-z"], &nul_terminated(names))
            .await?;
        let mut rest = output.as_slice();
        let next = |name: &Vec<u8>| {
            // A missing name is echoed, and may have newlines in it.
            if let Some(after) = rest
                .strip_prefix(name.as_slice())
                .and_then(|after| after.strip_prefix(b" missing\n"))
            {
                rest = after;
                return None;
            }
            let (line, after) = split_line(rest);
            rest = after;
            let (id, size) = std::str::from_utf8(line).ok()?.split_once(" blob ")?;
            Some(Blob {
                id: id.to_owned(),
                size: size.parse().ok()?,
            })
        };
        Ok(names.iter().map(next).collect())
    }

    /// The content of each blob that is there and not too large.
    pub(crate) async fn contents(
        &self,
        blobs: &[Option<Blob>],
    ) -> Result<Vec<Option<Vec<u8>>>, Error> {
        let wanted = blobs
            .iter()
            .map(|blob| blob.as_ref().filter(|blob| blob.size <= MAX_FILE_BYTES));
        if wanted.clone().flatten().map(|blob| blob.size).sum::<u64>() > MAX_CHANGE_BYTES {
            return Err(Limit::ChangeBytes.into());
        }
        let ids = nul_terminated(wanted.clone().flatten().map(|blob| &blob.id));
        let args = ["cat-file", "--batch", "-z"];
        let output = if ids.is_empty() {
            Vec::new()
        } else {
            self.git.run(&args, &ids).await?
        };
        let mut rest = output.as_slice();
        let mut next = |blob: &Blob| {
            let (header, after) = split_line(rest);
            let split = after
                .split_at_checked(blob.size as usize)
                .filter(|_| !header.ends_with(b"missing"));
            let (bytes, after) =
                split.ok_or_else(|| failure(&args, format!("object {} is gone", blob.id)))?;
            rest = split_line(after).1;
            Ok(bytes.to_vec())
        };
        wanted.map(|blob| blob.map(&mut next).transpose()).collect()
    }

    /// The blobs at `paths` in a tree or commit.
    pub(crate) async fn blobs_in(
        &self,
        tree: &str,
        paths: &[Vec<u8>],
    ) -> Result<Vec<Option<Blob>>, Error> {
        self.blobs(
            &paths
                .iter()
                .map(|path| [tree.as_bytes(), b":", path].concat())
                .collect::<Vec<_>>(),
        )
        .await
    }

    /// The content of `paths` in a tree or commit.
    pub(crate) async fn files_in(
        &self,
        tree: &str,
        paths: &[Vec<u8>],
    ) -> Result<Vec<Option<Vec<u8>>>, Error> {
        self.contents(&self.blobs_in(tree, paths).await?).await
    }

    /// The start of a blob that is too large to read.
    pub(crate) async fn sniff(&self, blob: &Blob) -> Result<Vec<u8>, Error> {
        let mut running = self.git.process(&["cat-file", "blob", &blob.id]).start()?;
        let mut start = Vec::new();
        if let Some((_stdin, stdout)) = running.take_pipes() {
            // What could not be read counts as text, which is the stricter case.
            let _ = tokio::time::timeout(
                self.git.deadline,
                stdout.take(SNIFF_BYTES).read_to_end(&mut start),
            )
            .await;
        }
        Ok(start)
    }
}

fn split_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes
        .iter()
        .position(|byte| *byte == b'\n')
        .map_or((bytes, &[]), |at| (&bytes[..at], &bytes[at + 1..]))
}
