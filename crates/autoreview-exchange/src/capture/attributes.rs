//! Git attributes as a given tree has them, whatever the work tree says now.

use std::collections::{BTreeSet, HashMap};

use super::Repository;
use super::git::{nul_terminated, records};
use crate::{Error, paths};

pub(super) const FILE_NAME: &[u8] = b".gitattributes";

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Attributes {
    pub filtered: bool,
    pub generated: bool,
    pub binary: bool,
}

impl Repository {
    /// Git 2.39 reads attributes only from a work tree or an index, so this builds an index of just those files.
    pub(super) async fn attributes(
        &self,
        tree: &str,
        paths: &[&[u8]],
    ) -> Result<HashMap<Vec<u8>, Attributes>, Error> {
        let mut attributes: HashMap<Vec<u8>, Attributes> = HashMap::new();
        if paths.is_empty() {
            return Ok(attributes);
        }
        let folders: BTreeSet<&[u8]> = paths.iter().flat_map(|path| paths::folders(path)).collect();
        let files: Vec<Vec<u8>> = folders.iter().map(|folder| [folder, FILE_NAME].concat()).collect();
        let found = files.iter().zip(self.blobs_in(tree, &files).await?);
        let entries = nul_terminated(
            found.filter_map(|(path, blob)| Some([b"100644 ", blob?.id.as_bytes(), b"\t", path].concat())),
        );

        let workspace = self.workspace()?;
        let git = self.git.with("GIT_INDEX_FILE", workspace.path().join("index"));
        if !entries.is_empty() {
            git.run(&["update-index", "-z", "--index-info"], &entries).await?;
        }
        let args = ["check-attr", "--cached", "-z", "--stdin", "filter", "linguist-generated", "diff"];
        let answer = git.run(&args, &nul_terminated(paths)).await?;
        for [path, name, value] in records(&answer).collect::<Vec<_>>().as_chunks::<3>().0 {
            let entry = attributes.entry(path.to_vec()).or_default();
            match *name {
                b"filter" => entry.filtered = !matches!(*value, b"unspecified" | b"unset"),
                b"diff" => entry.binary = *value == b"unset",
                _ => entry.generated = matches!(*value, b"set" | b"true"),
            }
        }
        Ok(attributes)
    }
}
