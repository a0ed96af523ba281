//! The files after a change, as far as a model may see them.
//!
//! Context and look-ups get unchanged code from here and nowhere else, so this is the one place that keeps
//! secret, ignored and filtered files at home. A path is only ever looked up in the tree's own list of regular
//! files, which has no links, no `.git` and nothing outside.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::{Change, FrozenTree, Origin, Skip, content};
use crate::error::Error;
use crate::git::scan::{Scan, TreeFile};
use crate::git::{nul_terminated, records};
use crate::paths;

/// A view of the files after a [`Change`].
#[derive(Debug)]
pub(crate) struct Tree<'a> {
    pub change: &'a Change,
    files: OnceCell<Arc<Vec<TreeFile>>>,
    unlike_work_tree: OnceCell<HashSet<String>>,
}

/// How closely a search must follow the frozen files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Accuracy {
    /// A file that was edited on disk since it was frozen may be missed.
    Quick,
    Exact,
}

impl<'a> Tree<'a> {
    /// `None` for a patch, which has no files behind it.
    pub(crate) fn of(change: &'a Change) -> Option<Self> {
        let tree = Self {
            change,
            files: OnceCell::new(),
            unlike_work_tree: OnceCell::new(),
        };
        (!matches!(change.origin, Origin::Patch)).then_some(tree)
    }

    /// The files that no name and no rule withholds. [`read`](Self::read) withholds more.
    pub(crate) async fn files(&self) -> Result<&Arc<Vec<TreeFile>>, Error> {
        let list = async || {
            let mut files = match &self.change.origin {
                Origin::Git(frozen) => frozen.repository.list_tree(&frozen.tree).await?,
                Origin::Memory(files) => {
                    let file = |path: &String| TreeFile {
                        path: path.clone(),
                        id: String::new(),
                    };
                    files.keys().map(file).collect()
                }
                Origin::Patch => Vec::new(),
            };
            let unsent =
                self.change.files.iter().filter(|file| {
                    !matches!(file.skip, None | Some(Skip::Generated | Skip::Excluded))
                });
            let unsent: HashSet<&str> = unsent.map(|file| file.path.as_str()).collect();
            // A file that is outside the paths asked for is marked as that, whatever else is true of it.
            let moved_secrets = self
                .change
                .files
                .iter()
                .filter(|file| paths::is_secret_file(file.old_path()));
            let moved_secrets: HashSet<&str> =
                moved_secrets.map(|file| file.path.as_str()).collect();
            files.retain(|TreeFile { path, .. }| {
                !unsent.contains(&**path)
                    && !moved_secrets.contains(&**path)
                    && !self.is_withheld_by_name(path)
            });
            Ok(Arc::new(files))
        };
        self.files.get_or_try_init(list).await
    }

    /// The text of the [`files`](Self::files) at `indices`. `None` for one that is withheld, binary or too large.
    pub(crate) async fn read(&self, indices: &[usize]) -> Result<Vec<Option<String>>, Error> {
        let all = self.files().await?;
        let files: Vec<&TreeFile> = indices.iter().map(|index| &all[*index]).collect();
        let frozen = match &self.change.origin {
            Origin::Git(frozen) => frozen,
            Origin::Memory(texts) => {
                return Ok(files
                    .iter()
                    .map(|file| texts.get(&file.path).cloned())
                    .collect());
            }
            Origin::Patch => return Ok(Vec::new()),
        };
        let repository = &frozen.repository;
        let ids: Vec<Vec<u8>> = files.iter().map(|file| file.id.clone().into()).collect();
        let paths: Vec<&str> = files.iter().map(|file| file.path.as_str()).collect();
        let contents = async { repository.contents(&repository.blobs(&ids).await?).await };
        let (contents, withheld) =
            tokio::try_join!(contents, withheld_by_git(frozen, &frozen.tree, &paths))?;
        let text = |(path, bytes): (&str, Option<Vec<u8>>)| {
            as_text(path, bytes.filter(|_| !withheld.contains(path))?)
        };
        Ok(paths.into_iter().zip(contents).map(text).collect())
    }

    /// The text of each of `paths` from before the change. A link to another document is followed.
    pub(crate) async fn read_in_base(
        &self,
        paths: &[String],
    ) -> Result<Vec<(String, String)>, Error> {
        let Origin::Git(frozen) = &self.change.origin else {
            return Ok(Vec::new());
        };
        let names: Vec<Vec<u8>> = paths.iter().map(|path| path.clone().into()).collect();
        let contents = frozen.repository.files_in(&frozen.base, &names).await?;
        let mut found = Vec::new();
        for (path, bytes) in paths.iter().zip(contents) {
            let Some(text) = bytes.and_then(|bytes| as_text(path, bytes)) else {
                continue;
            };
            // A link holds the path of its target, and an import is that path after an `@`.
            let target = text.trim().trim_start_matches('@');
            let is_link = paths::is_document(target) && !target.contains(char::is_whitespace);
            let root = frozen.repository.root();
            match aq_core::path::relative_to(root, &root.join(path).with_file_name(target))
                .filter(|_| is_link)
            {
                None => found.push((path.clone(), text)),
                Some(target) => {
                    let target = target.to_string_lossy().into_owned();
                    let bytes = frozen
                        .repository
                        .files_in(&frozen.base, &[target.clone().into()])
                        .await?
                        .pop()
                        .flatten();
                    found.extend(
                        bytes
                            .and_then(|bytes| as_text(&target, bytes))
                            .map(|text| (target, text)),
                    );
                }
            }
        }
        let paths: Vec<&str> = found.iter().map(|(path, _)| path.as_str()).collect();
        let withheld = withheld_by_git(frozen, &frozen.base, &paths).await?;
        found.retain(|(path, _)| !withheld.contains(path) && !self.is_withheld_by_name(path));
        Ok(found)
    }

    /// Runs `search` over the text of the [`files`](Self::files) at `indices`. What it finds says which files to
    /// [`read`](Self::read), and must itself be shown to nobody.
    pub(crate) async fn scan<T: Send + 'static>(
        &self,
        indices: Vec<usize>,
        accuracy: Accuracy,
        search: impl Fn(&[u8]) -> Option<T> + Send + Sync + 'static,
    ) -> Result<Scan<T>, Error> {
        let files = self.files().await?;
        let search = move |bytes: &[u8]| search(&searchable(bytes)?);
        let Origin::Git(frozen) = &self.change.origin else {
            let texts = self.read(&indices).await?;
            let found = indices
                .into_iter()
                .zip(texts)
                .filter_map(|(index, text)| Some((index, search(text?.as_bytes())?)));
            return Ok(Scan {
                found: found.collect(),
                is_partial: false,
            });
        };
        let repository = &frozen.repository;
        let unlike = match accuracy {
            Accuracy::Quick if frozen.is_work_tree() => &HashSet::new(),
            _ => {
                self.unlike_work_tree
                    .get_or_try_init(|| repository.paths_unlike_work_tree(&frozen.tree))
                    .await?
            }
        };
        repository.scan(files, indices, unlike, search).await
    }

    fn is_withheld_by_name(&self, path: &str) -> bool {
        paths::is_secret_file(path) || self.change.rules().ignores(path)
    }
}

/// Those of `paths` that have a git filter in `tree`, or that match an ignore pattern, be they tracked or not.
async fn withheld_by_git(
    frozen: &FrozenTree,
    tree: &str,
    paths: &[&str],
) -> Result<HashSet<String>, Error> {
    if paths.is_empty() {
        return Ok(HashSet::new());
    }
    let repository = &frozen.repository;
    let names: Vec<&[u8]> = paths.iter().map(|path| path.as_bytes()).collect();
    // With `./` before it, a name that starts with a colon is not read as pathspec magic.
    let question = nul_terminated(paths.iter().map(|path| format!("./{path}")));
    let ask_ignored = repository
        .git
        .ask(&["check-ignore", "--no-index", "-z", "--stdin"], &question);
    let (attributes, ignored) = tokio::try_join!(repository.attributes(tree, &names), ask_ignored)?;
    let filtered = attributes
        .iter()
        .filter(|(_, attributes)| attributes.withheld)
        .map(|(path, _)| &path[..]);
    let ignored = records(&ignored.stdout).filter_map(|path| path.strip_prefix(b"./"));
    Ok(filtered.chain(ignored).map(paths::display).collect())
}

fn as_text(path: &str, bytes: Vec<u8>) -> Option<String> {
    (!content::is_binary(path, &bytes)).then(|| content::decode(&bytes).into_owned())
}

/// The bytes in which to look for text: UTF-16 is decoded, and what is plainly binary is passed over.
fn searchable(bytes: &[u8]) -> Option<Cow<'_, [u8]>> {
    match bytes {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
            Some(content::decode(bytes).into_owned().into_bytes().into())
        }
        _ if bytes[..bytes.len().min(512)].contains(&0) => None,
        _ => Some(bytes.into()),
    }
}
