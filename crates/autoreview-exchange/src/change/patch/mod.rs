//! Reads a unified diff. A hunk's counts decide where it ends, so content never passes for a header.

mod headers;
mod hunks;

use std::collections::HashSet;
use std::iter::{Peekable, Zip};
use std::ops::RangeFrom;
use std::str::Lines;

use hunks::{expect_hunk, with_hunks};

use super::{ChangeKind, Commit, FileChange, Skip};
use crate::error::Error;
use crate::paths;

type Cursor<'a> = Peekable<Zip<RangeFrom<usize>, Lines<'a>>>;

const MAX_FILES: usize = 50_000;

/// Rules are looked for in every folder on a path, at a cost of its length times its depth.
const MAX_PATH_BYTES: usize = 4096;
const MAX_PATH_DEPTH: usize = 128;

const NO_FILE: &str = "/dev/null";
const COLOURED: &str = "the patch has colour codes; make it with `git diff --no-color`";

/// The files of a patch. A series lists a file once for each commit that changes it.
pub(super) struct Patch {
    pub files: Vec<FileChange>,
    /// The commits that it names, and the same files by commit if there are several.
    pub commits: Vec<Commit>,
}

/// What stands above the files of one commit.
struct CommitStart<'a> {
    id: &'a str,
    message: String,
    /// The index of its first file.
    first_file: usize,
}

pub(super) fn parse(text: &str) -> Result<Patch, Error> {
    if text.trim_end().contains('\r') && !text.trim_end().contains('\n') {
        return Err(malformed(
            1,
            "its lines end in CR alone; save it with LF or CRLF",
        ));
    }
    let mut cursor: Cursor = (1..).zip(text.lines()).peekable();
    let mut files: Vec<FileChange> = Vec::new();
    let mut commit_starts: Vec<CommitStart> = Vec::new();
    // A commit's message is free text, which may well look like a header.
    let mut in_message = false;
    while let Some((number, line)) = cursor.next() {
        if let Some(id) = headers::commit_id(line) {
            commit_starts.push(CommitStart {
                id,
                message: String::new(),
                first_file: files.len(),
            });
            in_message = true;
            continue;
        }
        let Some(file) = file_at(line, number, &mut cursor, in_message)? else {
            if let Some(start) = commit_starts.last_mut().filter(|_| in_message) {
                start.message.extend([line, "\n"]);
            }
            continue;
        };
        in_message = false;
        if has_overlong_path(&file) {
            return Err(malformed(
                number,
                "a path has over 4,096 bytes or 128 folders; shorten it",
            ));
        }
        match files.last_mut() {
            Some(last) if last.path == file.path && headers::is_properties_only(&file) => {
                last.notes.extend(file.notes);
            }
            _ => files.push(file),
        }
        if files.len() > MAX_FILES {
            return Err(malformed(
                number,
                "the patch has over 50,000 files; split it",
            ));
        }
    }
    if files.is_empty() && !text.trim().is_empty() {
        return Err(malformed(
            1,
            "this is not a unified diff; make one with `git diff` or `diff -u`",
        ));
    }
    let commits = by_commit(&files, commit_starts);
    Ok(Patch { files, commits })
}

/// Reads the file that starts at `line`, if one does.
fn file_at(
    line: &str,
    number: usize,
    cursor: &mut Cursor,
    in_message: bool,
) -> Result<Option<FileChange>, Error> {
    if let Some(names) = line.strip_prefix("diff --git ") {
        return git_file(names, number, cursor).map(Some);
    }
    if let Some(names) = name_lines(line, cursor) {
        return plain_file(names, number, cursor).map(Some);
    }
    if let Some(cause) = headers::unreadable(line, cursor, in_message) {
        return Err(malformed(number, cause));
    }
    headers::file_without_hunks(line, number, cursor, in_message)
}

fn malformed(line: usize, cause: &'static str) -> Error {
    Error::Patch { line, cause }
}

fn by_commit(files: &[FileChange], starts: Vec<CommitStart>) -> Vec<Commit> {
    let is_series = starts.len() > 1;
    let later_starts = starts.iter().skip(1).map(|start| start.first_file);
    let ends: Vec<usize> = later_starts.chain([files.len()]).collect();
    let commit = |(start, end): (CommitStart, usize)| Commit {
        id: start.id.to_owned(),
        message: start.message,
        files: if is_series {
            files[start.first_file..end].to_vec()
        } else {
            Vec::new()
        },
    };
    let mut commits: Vec<Commit> = starts.into_iter().zip(ends).map(commit).collect();
    if !is_series {
        commits.extend(by_repeated_paths(files));
    }
    commits
}

/// The commits of a series whose headers are not known, by number. A path that comes again starts the next.
fn by_repeated_paths(files: &[FileChange]) -> Vec<Commit> {
    let mut seen = HashSet::new();
    let mut starts = vec![0];
    for (index, file) in files.iter().enumerate() {
        if !seen.insert(&file.path) {
            seen = HashSet::from([&file.path]);
            starts.push(index);
        }
    }
    if starts.len() < 2 {
        return Vec::new();
    }
    starts.push(files.len());
    let commit = |(number, bounds): (usize, &[usize])| Commit {
        id: format!("number {number}"),
        message: String::new(),
        files: files[bounds[0]..bounds[1]].to_vec(),
    };
    (1..).zip(starts.windows(2)).map(commit).collect()
}

/// The file under a `---` and a `+++` line that no header of git's introduces.
fn plain_file(
    (old, new): (String, String),
    number: usize,
    cursor: &mut Cursor,
) -> Result<FileChange, Error> {
    let has_prefixes = [(&old, "a/"), (&new, "b/")]
        .iter()
        .all(|(name, prefix)| *name == NO_FILE || name.starts_with(prefix));
    let mut file = named(&old, &new, has_prefixes);
    if let Some(notes) = headers::properties_after_blank(cursor) {
        file.notes = notes;
        return Ok(file.classified());
    }
    expect_hunk(number + 1, cursor)?;
    with_hunks(file, cursor)
}

fn has_overlong_path(file: &FileChange) -> bool {
    let is_overlong =
        |path: &str| path.len() > MAX_PATH_BYTES || path.matches('/').count() > MAX_PATH_DEPTH;
    is_overlong(&file.path) || is_overlong(file.old_path())
}

/// The file under a `diff --git <names>` line.
fn git_file(names: &str, number: usize, cursor: &mut Cursor) -> Result<FileChange, Error> {
    let mut header = GitHeader::read(cursor);
    if header.hunk_names.is_some() {
        match headers::properties_after_blank(cursor) {
            Some(properties) => header.notes.extend(properties),
            None => expect_hunk(number, cursor)?,
        }
    }
    let path = header
        .target
        .or_else(|| shared_name(names))
        .or_else(|| {
            header
                .hunk_names
                .map(|(old, new)| named(&old, &new, true).path)
        })
        .ok_or(malformed(number, "the header names no file"))?;
    // Subversion gives its top folder no name.
    let path = if path.is_empty() { ".".into() } else { path };
    let skip = header.is_binary.then(|| without_lines(&path, &header.kind));
    let file = FileChange {
        path,
        kind: header.kind,
        staged: false,
        notes: header.notes,
        skip,
        lines: Vec::new(),
    };
    with_hunks(file, cursor)
}

/// What git writes between a `diff --git` line and the first hunk.
struct GitHeader {
    kind: ChangeKind,
    notes: Vec<String>,
    is_binary: bool,
    /// The new path of a file that was renamed or copied.
    target: Option<String>,
    /// The names on the `---` and `+++` lines, which end the header.
    hunk_names: Option<(String, String)>,
}

impl GitHeader {
    const LINE_STARTS: [&str; 11] = [
        "old mode",
        "new ",
        "deleted ",
        "rename ",
        "copy ",
        "similarity",
        "dissimilarity",
        "index ",
        "--- ",
        "Binary files ",
        "GIT binary patch",
    ];

    fn read(cursor: &mut Cursor) -> Self {
        let mut header = Self {
            kind: ChangeKind::Modified,
            notes: Vec::new(),
            is_binary: false,
            target: None,
            hunk_names: None,
        };
        let is_part = |line: &str| {
            Self::LINE_STARTS
                .iter()
                .any(|start| line.starts_with(start))
        };
        while header.hunk_names.is_none()
            && let Some((_, line)) = cursor.next_if(|(_, line)| is_part(line))
        {
            header.add(line, cursor);
        }
        header
    }

    fn add(&mut self, line: &str, cursor: &mut Cursor) {
        let words: Vec<&str> = line.splitn(3, ' ').collect();
        match words[..] {
            ["new", "file", _] => self.kind = ChangeKind::Added,
            ["deleted", ..] => self.kind = ChangeKind::Deleted,
            ["rename", "from", from] => self.kind = ChangeKind::Renamed(unquote(from)),
            ["copy", "from", from] => {
                let from = unquote(from);
                self.notes.push(format!("copied from {from}"));
                // A copy of a secret file is secret too. Treating it as a rename keeps it from the model.
                self.kind = if paths::is_secret_file(&from) {
                    ChangeKind::Renamed(from)
                } else {
                    ChangeKind::Added
                };
            }
            ["rename" | "copy", "to", to] => self.target = Some(unquote(to)),
            ["new", "mode", mode] => self.notes.push(format!("mode changed to {mode}")),
            ["Binary" | "GIT", ..] => self.is_binary = true,
            _ => self.hunk_names = name_lines(line, cursor),
        }
        if line.ends_with(" 120000") {
            self.notes
                .push("a symbolic link; the line is its target".into());
        }
    }
}

/// Why a file that the patch calls binary is left out. Git says that of any text with `-diff` or a NUL.
fn without_lines(path: &str, kind: &ChangeKind) -> Skip {
    let is_source = paths::is_source(path) && !paths::is_minified(path);
    if is_source && *kind != ChangeKind::Deleted {
        Skip::Unreadable
    } else {
        Skip::Binary
    }
}

/// The one path in `a/path b/path`, whatever the prefixes are. It may hold spaces, so the middle divides.
fn shared_name(names: &str) -> Option<String> {
    let (old, new) = names.split_at_checked(names.len() / 2)?;
    let (old, new) = (unquote(old), unquote(new.strip_prefix(' ')?));
    if old == new {
        return Some(new);
    }
    let (old, new) = (old.split_once('/')?.1, new.split_once('/')?.1);
    (old == new).then(|| new.to_owned())
}

/// The names on a `---` line and the `+++` line after it.
fn name_lines(line: &str, cursor: &mut Cursor) -> Option<(String, String)> {
    // A name that really ends in a space has a tab after it.
    let name = |text: &str| {
        unquote(
            text.split_once('\t')
                .map_or(text.trim_end(), |(name, _)| name),
        )
    };
    let old = line.strip_prefix("--- ")?;
    let (_, new) = cursor.next_if(|(_, next)| next.starts_with("+++ "))?;
    Some((name(old), name(&new[4..])))
}

fn named(old: &str, new: &str, has_prefixes: bool) -> FileChange {
    let kind = ChangeKind::of(
        (old != NO_FILE).then_some(()),
        (new != NO_FILE).then_some(()),
    );
    let name = if new == NO_FILE { old } else { new };
    let path = name
        .split_once('/')
        .filter(|_| has_prefixes)
        .map_or(name, |(_, path)| path);
    let skip = paths::is_secret_file(old).then_some(Skip::SecretFile);
    FileChange {
        path: path.to_owned(),
        kind,
        staged: false,
        notes: Vec::new(),
        skip,
        lines: Vec::new(),
    }
}

/// Undoes git's C-style quoting of a path.
fn unquote(name: &str) -> String {
    let Some(quoted) = name
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    else {
        return name.to_owned();
    };
    let mut bytes = quoted.bytes();
    let mut path = Vec::new();
    while let Some(byte) = bytes.next() {
        let escaped = if byte == b'\\' { bytes.next() } else { None };
        path.push(match escaped {
            None => byte,
            // Three octal digits.
            Some(first @ b'0'..=b'3') => {
                let rest = bytes.by_ref().take(2);
                rest.fold(first - b'0', |value, digit| (value << 3) | (digit & 7))
            }
            Some(b'a') => 0x07,
            Some(b'b') => 0x08,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'v') => 0x0b,
            Some(b'f') => 0x0c,
            Some(b'r') => b'\r',
            Some(other) => other,
        });
    }
    paths::display(&path)
}
