//! Lists the paths that differ between trees.
//!
//! Paths come from `-z` records and never from patch headers, so no name can be misread.

use super::status::Version;
use super::{Repository, failure, records};
use crate::error::Error;

const RAW_DIFF: [&str; 6] = [
    "diff-tree",
    "-r",
    "-z",
    "--raw",
    "--no-abbrev",
    "--ignore-submodules=none",
];

/// One path that differs.
#[derive(Debug)]
pub(crate) struct RawChange {
    /// The commit that changed it, in a list of commits.
    pub commit: String,
    pub old_path: Vec<u8>,
    pub path: Vec<u8>,
    /// Its old version. A merge has one for each parent.
    pub old: Vec<Version>,
    pub new: Version,
}

/// Whether a file that moved is one change or two.
#[derive(Clone, Copy)]
pub(crate) enum Renames {
    Find,
    Ignore,
}

impl Repository {
    /// What differs between two trees or commits.
    pub(crate) async fn raw_diff(
        &self,
        old: &str,
        new: &str,
        renames: Renames,
    ) -> Result<Vec<RawChange>, Error> {
        let renames = match renames {
            Renames::Find => "--find-renames",
            Renames::Ignore => "--no-renames",
        };
        let args = [&RAW_DIFF[..], &[renames, old, new]].concat();
        parse(&self.git.run(&args, b"").await?)
    }

    /// What each of `commits`, one id a line, changed. A merge changed what differs from all of its parents.
    pub(crate) async fn raw_diff_of_each(&self, commits: &[u8]) -> Result<Vec<RawChange>, Error> {
        let args = [&RAW_DIFF[..], &["--stdin", "--root", "-c", "--no-renames"]].concat();
        parse(&self.git.run(&args, commits).await?)
    }
}

/// A change is a header and a path, or two paths for a rename. The header has a colon for each parent, then
/// the modes, the ids and a status. A record with no colon is the id of the commit whose changes follow.
fn parse(output: &[u8]) -> Result<Vec<RawChange>, Error> {
    let unexpected = || failure(&RAW_DIFF, "unexpected output");
    let mut records = records(output);
    let mut changes = Vec::new();
    let mut commit = String::new();
    while let Some(header) = records.next() {
        let header = String::from_utf8_lossy(header);
        if !header.starts_with(':') {
            commit = header.into_owned();
            continue;
        }
        let fields: Vec<&str> = header.trim_start_matches(':').split(' ').collect();
        let (status, fields) = fields.split_last().ok_or_else(unexpected)?;
        let (modes, ids) = fields.split_at(fields.len() / 2);
        let version = |(mode, id): (&&str, &&str)| {
            (*mode != "000000").then(|| (mode.to_string(), id.to_string()))
        };
        let mut old: Vec<Version> = modes.iter().zip(ids).map(version).collect();
        let new = old.pop().ok_or_else(unexpected)?;
        let old_path = records.next().ok_or_else(unexpected)?;
        let path = if status.starts_with('R') {
            records.next().ok_or_else(unexpected)?
        } else {
            old_path
        };
        changes.push(RawChange {
            commit: commit.clone(),
            old_path: old_path.to_vec(),
            path: path.to_vec(),
            old,
            new,
        });
    }
    Ok(changes)
}
