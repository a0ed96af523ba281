//! Reads the rules from the base of a change.

use std::collections::BTreeSet;

use aq_core::rules::{FILE_NAME, Rules};

use crate::change::{Change, RuleSet, RulesFile};
use crate::error::Error;
use crate::git::objects::Blob;
use crate::git::{Repository, records};
use crate::limits::{Limit, MAX_FILE_BYTES};
use crate::paths;

/// Where a change's rules come from.
#[derive(Clone, Debug)]
pub enum RulesSource {
    /// The file at this path from the root, and those in subfolders, as the base of the change has them.
    Base(String),
    /// This file in place of the root's; those in subfolders still come from the base.
    Root(Box<RulesFile>),
    /// Exactly these.
    Given(Box<RuleSet>),
}

impl Default for RulesSource {
    fn default() -> Self {
        Self::Base(FILE_NAME.into())
    }
}

impl Repository {
    /// Gives a change that came as a patch the rules of the commit that is checked out.
    pub async fn apply_rules(&self, change: Change, source: &RulesSource) -> Result<Change, Error> {
        let head = self.head().await?;
        let head = head.as_deref().unwrap_or(self.empty_tree);
        let changed: Vec<&[u8]> = change
            .files
            .iter()
            .map(|file| file.path.as_bytes())
            .collect();
        let rules = self.rules(source, head, head, &changed).await?;
        Ok(change.with_rules(rules))
    }

    /// The paths of the rules files in subfolders of the work tree, whether git tracks them or not.
    pub async fn nested_rules_files(&self) -> Result<Vec<String>, Error> {
        let pattern = format!(":(glob)*/**/{FILE_NAME}");
        let list = [
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
            "--",
            &pattern,
        ];
        let listed = self.git.run(&list, b"").await?;
        Ok(records(&listed).map(paths::display).collect())
    }

    pub(crate) async fn rules(
        &self,
        source: &RulesSource,
        base: &str,
        new: &str,
        changed: &[&[u8]],
    ) -> Result<RuleSet, Error> {
        let root_path = match source {
            RulesSource::Given(rules) => return Ok((**rules).clone()),
            RulesSource::Base(path) => path.as_str(),
            RulesSource::Root(_) => FILE_NAME,
        };
        // A patch may name any path, and git stops at one that leads out of the tree.
        let inside = changed.iter().filter(|path| {
            !path
                .split(|byte| *byte == b'/')
                .any(|part| matches!(part, b"" | b"." | b".."))
        });
        let folders: BTreeSet<&[u8]> = inside
            .flat_map(|path| paths::folders(path).skip(1))
            .collect();
        let nested = folders
            .iter()
            .map(|folder| [folder, FILE_NAME.as_bytes()].concat());
        let files: Vec<Vec<u8>> = std::iter::once(root_path.into())
            .chain(nested.filter(|path| path != root_path.as_bytes()))
            .collect();
        let (before, after) = tokio::try_join!(
            self.rules_files(base, &files),
            self.rules_files(new, &files)
        )?;
        let mut versions = files.iter().zip(before.into_iter().zip(after));

        let (before, after) = versions
            .next()
            .map(|(_, versions)| versions)
            .unwrap_or_default();
        let root = match source {
            RulesSource::Root(file) => Some((**file).clone()),
            _ => RulesFile::read(
                root_path,
                before.as_deref(),
                after.or_else(|| self.untracked(root_path)).as_deref(),
            )?,
        };
        let nested = versions.filter_map(|(path, (before, after))| {
            RulesFile::read(&paths::display(path), before.as_deref(), after.as_deref()).transpose()
        });
        Ok(RuleSet {
            root: root.unwrap_or_else(|| RulesFile {
                path: root_path.into(),
                rules: Rules::default(),
                is_new: false,
            }),
            nested: nested.collect::<Result<_, _>>()?,
        })
    }

    /// Like `files_in`, but a file that is too large is an error, and a link within the tree is followed.
    async fn rules_files(
        &self,
        tree: &str,
        files: &[Vec<u8>],
    ) -> Result<Vec<Option<Vec<u8>>>, Error> {
        let blobs = self.blobs_in(tree, files).await?;
        if blobs
            .iter()
            .flatten()
            .any(|blob| blob.size > MAX_FILE_BYTES)
        {
            return Err(Limit::RulesBytes.into());
        }
        if self.is_partial {
            self.expect_absent(tree, files, &blobs).await?;
        }
        let mut contents = self.contents(&blobs).await?;
        for (path, content) in files.iter().zip(&mut contents) {
            let target = content
                .as_deref()
                .filter(|bytes| !bytes.contains(&b'\n') && !bytes.contains(&0));
            let Some(target) = target.and_then(|bytes| std::str::from_utf8(bytes).ok()) else {
                continue;
            };
            let Some(linked) =
                aq_core::path::relative_to(&self.root, &self.path_of(path).with_file_name(target))
            else {
                continue;
            };
            let linked = [linked.into_os_string().into_encoded_bytes()];
            if let Some(Some(bytes)) = self
                .files_in(tree, &linked)
                .await?
                .pop()
                .filter(|_| paths::is_document(target))
            {
                *content = Some(bytes);
            }
        }
        Ok(contents)
    }

    /// In a partial clone, a rules file that was never fetched would look like none at all.
    async fn expect_absent(
        &self,
        tree: &str,
        files: &[Vec<u8>],
        blobs: &[Option<Blob>],
    ) -> Result<(), Error> {
        let unfound = files.iter().zip(blobs).filter(|(_, blob)| blob.is_none());
        let unfound: Vec<String> = unfound.map(|(path, _)| paths::display(path)).collect();
        if unfound.is_empty() {
            return Ok(());
        }
        let mut args = vec!["ls-tree", "--name-only", tree, "--"];
        args.extend(unfound.iter().map(String::as_str));
        let listed = self
            .git
            .with("GIT_LITERAL_PATHSPECS", "1")
            .run(&args, b"")
            .await?;
        if listed.is_empty() {
            Ok(())
        } else {
            Err(Error::PartialClone)
        }
    }

    /// A rules file that git ignores, or that the reviewed commit predates, is in neither tree.
    fn untracked(&self, path: &str) -> Option<Vec<u8>> {
        let file = self.root.join(path);
        let bytes = aq_core::os::read_file_capped(&file, MAX_FILE_BYTES).ok();
        bytes.filter(|_| !file.is_symlink())
    }
}
