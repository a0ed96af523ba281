//! What differs between HEAD, an index and the work tree, before any content is stored.

use super::{Git, records};
use crate::error::Error;

/// A path's mode and object id, unless the path is absent.
pub(crate) type Version = Option<(String, String)>;

#[derive(Debug, Default)]
pub(crate) struct Status {
    pub head: Option<String>,
    /// Tracked paths whose work tree version is not the index's.
    pub unstaged: Vec<Vec<u8>>,
    /// Paths whose index version is not HEAD's, with its mode and id unless it is a deletion.
    pub staged: Vec<(Vec<u8>, Version)>,
    /// A nested repository is one entry that ends in a slash.
    pub untracked: Vec<Vec<u8>>,
    /// A folder that is ignored as a whole is one entry that ends in a slash.
    pub ignored: Vec<Vec<u8>>,
    pub unreadable: Vec<Vec<u8>>,
}

/// The entries of an index that `git status` does not look into.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct UncheckedEntries {
    pub assume_unchanged: Vec<Vec<u8>>,
    pub skip_worktree: Vec<Vec<u8>>,
    pub submodules: Vec<Vec<u8>>,
}

impl Status {
    pub(crate) async fn read(git: &Git) -> Result<Self, Error> {
        // Looking inside a submodule would run git there, with filters that are not switched off.
        #[rustfmt::skip]
        let args = [
            "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all",
            "--ignored=matching", "--ignore-submodules=dirty",
        ];
        let output = git.output(&args, b"").await?;
        let mut status = Self::default();
        records(&output.stdout).for_each(|record| status.add(record));
        // Git only warns of what it cannot read, and exits 0.
        for line in output.stderr.split(|byte| *byte == b'\n') {
            let folder = line.strip_prefix(b"warning: could not open directory '");
            let end = folder.and_then(|rest| rest.iter().rposition(|byte| *byte == b'\''));
            status
                .unreadable
                .extend(folder.zip(end).map(|(rest, end)| rest[..end].to_vec()));
        }
        Ok(status)
    }

    fn add(&mut self, record: &[u8]) {
        let fields = |count| {
            record
                .splitn(count, |byte| *byte == b' ')
                .collect::<Vec<_>>()
        };
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        match record {
            [b'1', b' ', index, work_tree, ..] => {
                let [_, _, _, _, mode, _, _, id, path] = fields(9)[..] else {
                    return;
                };
                if *index != b'.' {
                    self.staged.push((
                        path.to_vec(),
                        (*index != b'D').then(|| (text(mode), text(id))),
                    ));
                }
                if *work_tree != b'.' {
                    self.unstaged.push(path.to_vec());
                }
            }
            [b'u', ..] => self
                .unstaged
                .extend(fields(11).get(10).map(|path| path.to_vec())),
            [b'?', b' ', path @ ..] => self.untracked.push(path.to_vec()),
            [b'!', b' ', path @ ..] => self.ignored.push(path.to_vec()),
            _ => {
                if let Some(id) = record
                    .strip_prefix(b"# branch.oid ")
                    .filter(|id| *id != b"(initial)")
                {
                    self.head = Some(text(id));
                }
            }
        }
    }
}

impl UncheckedEntries {
    pub(crate) async fn read(git: &Git) -> Result<Self, Error> {
        let mut unchecked = Self::default();
        for record in records(&git.run(&["ls-files", "-z", "-v", "--stage"], b"").await?) {
            let [tag, b' ', entry @ ..] = record else {
                continue;
            };
            let path = || {
                entry
                    .splitn(2, |byte| *byte == b'\t')
                    .nth(1)
                    .map(<[u8]>::to_vec)
            };
            if tag.is_ascii_lowercase() {
                unchecked.assume_unchanged.extend(path());
            }
            if tag.eq_ignore_ascii_case(&b'S') {
                unchecked.skip_worktree.extend(path());
            }
            if entry.starts_with(b"160000") {
                unchecked.submodules.extend(path());
            }
        }
        Ok(unchecked)
    }
}
