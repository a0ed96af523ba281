//! Git attributes as a given tree has them, whatever the work tree says now.

use std::collections::{BTreeSet, HashMap};

use super::Repository;
use super::{Git, nul_terminated, records};
use crate::error::Error;
use crate::paths;

pub(crate) const FILE_NAME: &[u8] = b".gitattributes";

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Attributes {
    /// Whether git filters the path, be it by the tree's word or by this clone's.
    pub withheld: bool,
    pub filtered: bool,
    pub generated: bool,
}

impl Repository {
    /// Git 2.39 reads attributes only from a work tree or an index, so this builds an index of just those files.
    pub(crate) async fn attributes(
        &self,
        tree: &str,
        paths: &[&[u8]],
    ) -> Result<HashMap<Vec<u8>, Attributes>, Error> {
        if paths.is_empty() {
            return Ok(HashMap::new());
        }
        let folders: BTreeSet<&[u8]> = paths.iter().flat_map(|path| paths::folders(path)).collect();
        let files: Vec<Vec<u8>> = folders
            .iter()
            .map(|folder| [folder, FILE_NAME].concat())
            .collect();
        let found = files.iter().zip(self.blobs_in(tree, &files).await?);
        let entries = nul_terminated(found.filter_map(|(path, blob)| {
            Some([b"100644 ", blob?.id.as_bytes(), b"\t", path].concat())
        }));

        let scratch = self.scratch_folder()?;
        let git = self
            .git
            .with("GIT_INDEX_FILE", scratch.path().join("index"));
        if !entries.is_empty() {
            git.run(&["update-index", "-z", "--index-info"], &entries)
                .await?;
        }
        let mut attributes = ask(&git, paths).await?;
        if attributes
            .values()
            .any(|found| found.filtered || found.generated)
        {
            // `.git/info/attributes` and the settings can be written at any time, so they excuse nothing.
            let git = git.unconfigured(scratch.path());
            let format = if self.empty_tree.len() == 64 {
                "sha256"
            } else {
                "sha1"
            };
            let init = ["init", "--quiet", "--template=", "--object-format", format];
            git.with("GIT_OBJECT_DIRECTORY", scratch.path().join(".git/objects"))
                .run(&init, b"")
                .await?;
            for (path, of_tree) in ask(&git, paths).await? {
                let entry = attributes.entry(path).or_default();
                *entry = Attributes {
                    withheld: entry.withheld || of_tree.withheld,
                    ..of_tree
                };
            }
        }
        Ok(attributes)
    }
}

/// `diff` and `binary` are not asked for: whether a file is text follows from its content.
async fn ask(git: &Git, paths: &[&[u8]]) -> Result<HashMap<Vec<u8>, Attributes>, Error> {
    let args = [
        "check-attr",
        "--cached",
        "-z",
        "--stdin",
        "filter",
        "linguist-generated",
    ];
    let answer = git.run(&args, &nul_terminated(paths)).await?;
    let read = |[path, _, filter, _, _, generated]: &[&[u8]; 6]| {
        let filtered = !matches!(*filter, b"unspecified" | b"unset");
        let generated = matches!(*generated, b"set" | b"true");
        (
            path.to_vec(),
            Attributes {
                withheld: filtered,
                filtered,
                generated,
            },
        )
    };
    Ok(records(&answer)
        .collect::<Vec<_>>()
        .as_chunks()
        .0
        .iter()
        .map(read)
        .collect())
}
