//! Turns two trees into a [`Change`].

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use super::scope::MAX_OUTSIDE_BYTES;
use super::{FrozenTree, RulesSource, Snapshot};
use crate::change::{Change, ChangeKind, FileChange, Origin, Skip, content};
use crate::error::Error;
use crate::git::Repository;
use crate::git::attributes::{self, Attributes};
use crate::git::objects::Blob;
use crate::git::raw_diff::{RawChange, Renames};
use crate::git::status::Version;
use crate::paths;

const SUBMODULE: &str = "160000";
const SYMLINK: &str = "120000";
pub(super) const EXECUTABLE: &str = "100755";
pub(super) const REGULAR: &str = "100644";

/// One path's two versions, each a mode and an id.
#[derive(Debug)]
struct Entry {
    old_path: Vec<u8>,
    path: Vec<u8>,
    old: Version,
    new: Version,
    staged: bool,
}

impl Repository {
    /// What happened to the work tree between two snapshots. What was already so in `old` is no part of it.
    pub async fn change_between(
        &self,
        old: &Snapshot,
        new: &Snapshot,
        rules: &RulesSource,
    ) -> Result<Change, Error> {
        let mut new = new.clone();
        new.left_out
            .retain(|path, entry| old.left_out.get(path) != Some(entry));
        new.staged
            .retain(|path, entry| old.staged.get(path) != Some(entry));
        let mut change = self
            .compare(&old.tree, &new.tree.clone(), Some(new), rules)
            .await?;
        change.description = "edits to the work tree".into();
        Ok(change)
    }

    /// `base` and `tree` are ids of commits or trees; `snapshot` is what `tree` was taken as, if anything.
    pub(crate) async fn compare(
        &self,
        base: &str,
        tree: &str,
        snapshot: Option<Snapshot>,
        rules: &RulesSource,
    ) -> Result<Change, Error> {
        let mut entries = self.entries(base, tree).await?;
        if let Some(snapshot) = &snapshot {
            let staged = self.staged_entries(base, snapshot, &entries).await?;
            entries.extend(staged);
        }

        let names = touched_paths(&entries, snapshot.as_ref());
        let edits_attributes = names
            .iter()
            .any(|path| path.ends_with(attributes::FILE_NAME));
        let ids: Vec<Vec<u8>> = entries.iter().flat_map(Entry::blob_ids).collect();
        let (rules, before, after, mut blobs) = tokio::try_join!(
            self.rules(rules, base, tree, &names),
            self.attributes(base, &names),
            self.attributes(tree, if edits_attributes { &names } else { &[] }),
            self.blobs(&ids),
        )?;
        let mut files = self.set_aside_bulk(&mut entries, &mut blobs);
        let contents = self.contents(&blobs).await?;
        crate::change::check_lines(contents.iter().flatten().map(Vec::as_slice))?;

        // Blobs and contents come in pairs: each entry's old version, then its new one.
        let pairs = blobs.as_chunks().0.iter().zip(contents.as_chunks().0);
        for (entry, (blobs, contents)) in entries.iter().zip(pairs) {
            let file = self.file_change(entry, blobs, contents).await?;
            let names = [entry.old_path.as_slice(), &entry.path];
            files.push(apply_attributes(file, names, &before, &after));
        }
        for (path, entry) in snapshot.iter().flat_map(|snapshot| &snapshot.left_out) {
            let mut file = FileChange::skipped(path, ChangeKind::Modified, entry.reason);
            if entry.reason == Skip::TooLarge {
                file = file.classified();
            }
            // A file that the snapshot left out is missing from its tree, but was not deleted.
            files.retain(|stored| stored.path != *path || stored.kind != ChangeKind::Deleted);
            let names = [path.as_bytes(); 2];
            files.push(apply_attributes(file, names, &before, &after));
        }
        files.sort_by(|a, b| (&a.path, a.staged).cmp(&(&b.path, b.staged)));
        let frozen = FrozenTree {
            versions: new_versions(entries),
            repository: self.clone(),
            tree: tree.to_owned(),
            base: base.to_owned(),
            snapshot,
        };
        Ok(Change::new(files, "", Origin::Git(Box::new(frozen))).with_rules(rules))
    }

    async fn entries(&self, base: &str, tree: &str) -> Result<Vec<Entry>, Error> {
        let entry = |mut change: RawChange| Entry {
            old_path: change.old_path,
            path: change.path,
            old: change.old.pop().flatten(),
            new: change.new,
            staged: false,
        };
        let changes = self.raw_diff(base, tree, Renames::Find).await?;
        Ok(changes.into_iter().map(entry).collect())
    }

    /// Takes the entries outside the scope out of `entries` and `blobs`, if they hold too much to read.
    fn set_aside_bulk(
        &self,
        entries: &mut Vec<Entry>,
        blobs: &mut Vec<Option<Blob>>,
    ) -> Vec<FileChange> {
        let is_outside = |entry: &Entry| {
            [&entry.old_path, &entry.path]
                .iter()
                .all(|path| self.is_out_of_scope(path))
        };
        let outside = entries
            .iter()
            .zip(blobs.chunks(2))
            .filter(|(entry, _)| is_outside(entry));
        let bytes: u64 = outside
            .flat_map(|(_, pair)| pair)
            .flatten()
            .map(|blob| blob.size)
            .sum();
        if bytes <= MAX_OUTSIDE_BYTES {
            return Vec::new();
        }
        let mut is_kept = entries.iter().flat_map(|entry| [!is_outside(entry); 2]);
        blobs.retain(|_| is_kept.next() == Some(true));
        let excluded = |entry: Entry| {
            FileChange::skipped(
                &paths::display(&entry.path),
                ChangeKind::of(entry.old, entry.new),
                Skip::Excluded,
            )
        };
        entries
            .extract_if(.., |entry| is_outside(entry))
            .map(excluded)
            .collect()
    }

    /// What `git commit` would record for the paths whose work tree version is another.
    async fn staged_entries(
        &self,
        base: &str,
        snapshot: &Snapshot,
        entries: &[Entry],
    ) -> Result<Vec<Entry>, Error> {
        let renamed: HashMap<&[u8], &Vec<u8>> = entries
            .iter()
            .map(|entry| (entry.path.as_slice(), &entry.old_path))
            .collect();
        let old_path = |path: &String| {
            renamed
                .get(path.as_bytes())
                .map_or(path.as_bytes(), |old| old)
                .to_vec()
        };
        let old_paths: Vec<Vec<u8>> = snapshot.staged.keys().map(old_path).collect();
        let olds = self.blobs_in(base, &old_paths).await?;
        let mut staged = Vec::new();
        for ((path, new), (old_path, old)) in
            snapshot.staged.iter().zip(old_paths.into_iter().zip(olds))
        {
            let mode = new
                .as_ref()
                .map(|(mode, _)| mode.as_str())
                .filter(|mode| *mode != SUBMODULE);
            let old = old.map(|blob| (mode.unwrap_or(REGULAR).to_owned(), blob.id));
            if old != *new {
                staged.push(Entry {
                    old_path,
                    path: path.clone().into(),
                    old,
                    new: new.clone(),
                    staged: true,
                });
            }
        }
        Ok(staged)
    }

    async fn file_change(
        &self,
        entry: &Entry,
        blobs: &[Option<Blob>; 2],
        contents: &[Option<Vec<u8>>; 2],
    ) -> Result<FileChange, Error> {
        let path = paths::display(&entry.path);
        let kind = if entry.old_path == entry.path {
            ChangeKind::of(entry.old.as_ref(), entry.new.as_ref())
        } else {
            ChangeKind::Renamed(paths::display(&entry.old_path))
        };
        let mut versions: [Option<Cow<[u8]>>; 2] = [None, None];
        // The new version goes first: where neither can be read, its reason counts.
        for side in [1, 0] {
            let Some((mode, id)) = [&entry.old, &entry.new][side] else {
                continue;
            };
            versions[side] = match (&blobs[side], &contents[side]) {
                _ if mode == SUBMODULE => {
                    Some(format!("Subproject commit {id}\n").into_bytes().into())
                }
                (_, Some(bytes)) => Some(bytes.into()),
                // A huge file that became a small one is reviewed as if new.
                (Some(_), None) if versions[1].is_some() => None,
                (Some(blob), None) => {
                    let is_binary = content::is_binary(&path, &self.sniff(blob).await?);
                    let skip = if is_binary {
                        Skip::Binary
                    } else {
                        Skip::TooLarge
                    };
                    return Ok(FileChange::skipped(&path, kind, skip).classified());
                }
                (None, None) if self.is_partial => return Err(Error::PartialClone),
                (None, None) => return Ok(FileChange::skipped(&path, kind, Skip::Unreadable)),
            };
        }
        let mut file = FileChange::new(&path, kind, versions[0].as_deref(), versions[1].as_deref());
        file.staged = entry.staged;
        file.notes.extend(entry.mode_note().map(str::to_owned));
        Ok(file)
    }
}

impl Entry {
    /// Two names for `cat-file`, of which an absent version's matches nothing.
    fn blob_ids(&self) -> [Vec<u8>; 2] {
        [&self.old, &self.new].map(|version| match version {
            Some((mode, id)) if mode != SUBMODULE => id.clone().into(),
            _ => b"0".to_vec(),
        })
    }

    fn mode_note(&self) -> Option<&'static str> {
        let [old, new] =
            [&self.old, &self.new].map(|version| version.as_ref().map(|(mode, _)| mode.as_str()));
        match (old, new) {
            (_, Some(SYMLINK)) | (Some(SYMLINK), None) => {
                Some("a symbolic link; the line is its target")
            }
            (_, Some(SUBMODULE)) | (Some(SUBMODULE), None) => {
                Some("a submodule; only its commit id is shown")
            }
            _ if old == new => None,
            (Some(SYMLINK), _) => Some("was a symbolic link"),
            (_, Some(EXECUTABLE)) => Some("now executable"),
            (Some(EXECUTABLE), Some(_)) => Some("no longer executable"),
            _ => None,
        }
    }
}

/// The paths whose rules and attributes matter, sorted.
fn touched_paths<'a>(entries: &'a [Entry], snapshot: Option<&'a Snapshot>) -> Vec<&'a [u8]> {
    let mut paths = BTreeSet::new();
    for entry in entries {
        paths.extend([entry.old_path.as_slice(), &entry.path]);
    }
    for (path, entry) in snapshot.into_iter().flat_map(|snapshot| &snapshot.left_out) {
        if entry.reason != Skip::Excluded {
            paths.insert(path.as_bytes());
        }
    }
    paths.into_iter().collect()
}

/// What the new tree has at each changed path. The old path of a renamed file has nothing, unless another took it.
fn new_versions(entries: Vec<Entry>) -> HashMap<Vec<u8>, Version> {
    let mut versions = HashMap::new();
    for entry in entries.into_iter().filter(|entry| !entry.staged) {
        versions.entry(entry.old_path).or_insert(None);
        versions.insert(entry.path, entry.new);
    }
    versions
}

/// Only the base's attributes can excuse a file. A filter on either side withholds it, since with filters off
/// the content of an encrypted file is its plaintext.
fn apply_attributes(
    mut file: FileChange,
    names: [&[u8]; 2],
    before: &HashMap<Vec<u8>, Attributes>,
    after: &HashMap<Vec<u8>, Attributes>,
) -> FileChange {
    let [was, is] =
        [before, after].map(|known| names.map(|name| known.get(name).copied().unwrap_or_default()));
    if was.iter().chain(&is).any(|attributes| attributes.withheld) {
        // Tools such as nbstripout set their filter in the clone alone, which is no reason to leave out source.
        let is_excused = was[0].filtered || (was[0].withheld && !paths::is_source(&file.path));
        file.skip = Some(if is_excused {
            Skip::Filtered
        } else {
            Skip::NewlyFiltered
        });
        file.lines.clear();
    } else if matches!(file.skip, None | Some(Skip::TooLarge))
        && was.iter().all(|attributes| attributes.generated)
    {
        file.skip = Some(Skip::Generated);
    }
    file
}
