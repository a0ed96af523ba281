//! What Mercurial, Subversion, Bazaar, Perforce and `diff` write around their hunks.
//!
//! Each line that names a changed file must end up as a file of the change, or as an error. Skipping one would
//! let that file pass unread.

use super::{Cursor, NO_FILE, malformed, without_lines};
use crate::change::{ChangeKind, FileChange, Skip};
use crate::error::Error;

const PROPERTIES: &str = "Property changes on: ";
const PROPERTY_NOTE: &str = "svn properties: ";
const MAX_PROPERTY_CHARS: usize = 2000;

/// The commit that starts at `line`, in the output of `git format-patch`, `git log -p` or `hg export`.
pub(super) fn commit_id(line: &str) -> Option<&str> {
    let rest = ["From ", "commit ", "# Node ID "]
        .iter()
        .find_map(|start| line.strip_prefix(start))?;
    let id = rest.split(' ').next()?;
    (id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

/// Why the patch cannot be reviewed, if `line` starts a change in a form that does not show its lines.
pub(super) fn unreadable(
    line: &str,
    cursor: &mut Cursor,
    in_message: bool,
) -> Option<&'static str> {
    let next = cursor.peek().map_or("", |(_, next)| next);
    if line.starts_with("diff --cc ") || line.starts_with("diff --combined ") {
        return Some("a combined diff of a merge cannot be reviewed; diff against one parent");
    }
    if line.starts_with("@@ -") {
        return Some("this hunk belongs to no file; a hunk above may have the wrong counts");
    }
    if line.starts_with("\x1b[") {
        return Some(super::COLOURED);
    }
    if line.starts_with("*** ") && next.starts_with("--- ") {
        return Some("this is a context diff; make a unified one with `diff -u`");
    }
    // The remaining forms could be ordinary text in a commit's message.
    if in_message {
        return None;
    }
    if is_edit_command(line) && next.starts_with(['<', '>']) {
        return Some("this is not a unified diff; make one with `git diff` or `diff -u`");
    }
    let reads = |start: &str, middle: &str| line.starts_with(start) && line.contains(middle);
    if reads("Only in ", ": ")
        || reads("Files ", " differ")
        || reads("Symbolic links ", " differ")
        || reads("File ", " while file ")
    {
        return Some("the patch names a file without its content; make it with `diff -ruN`");
    }
    if line.starts_with("* Unmerged path ") {
        return Some(
            "the patch names an unmerged file without its content; resolve the conflict first",
        );
    }
    None
}

/// Whether `line` is like `3,4c5`, with which plain `diff` starts a change.
fn is_edit_command(line: &str) -> bool {
    line.starts_with(|c: char| c.is_ascii_digit())
        && line.contains(['a', 'c', 'd'])
        && line
            .chars()
            .all(|c| c.is_ascii_digit() || "acd,".contains(c))
}

/// The file that `line` names, unless it names none or the usual `---` and `+++` lines follow.
pub(super) fn file_without_hunks(
    line: &str,
    number: usize,
    cursor: &mut Cursor,
    in_message: bool,
) -> Result<Option<FileChange>, Error> {
    if let Some(file) = binary(line) {
        return Ok(Some(file));
    }
    if in_message {
        return Ok(None);
    }
    if let Some(path) = line.strip_prefix(PROPERTIES) {
        return Ok(Some(with_notes(
            path,
            ChangeKind::Modified,
            properties(cursor),
        )));
    }
    if let Some(file) = submodule(line) {
        return Ok(Some(file));
    }
    if let Some(name) = line.strip_prefix("Index: ") {
        return Ok(after_index_line(name, cursor));
    }
    let announces_a_file = line.starts_with("diff -")
        || line.starts_with("==== //")
        || line.starts_with("=== ") && line.contains(" file '");
    if announces_a_file && !cursor.peek().is_some_and(|(_, next)| shows_a_file(next)) {
        return Err(malformed(
            number,
            "this header has no unified diff below it; the patch may be cut off, or in another format",
        ));
    }
    Ok(None)
}

fn shows_a_file(line: &str) -> bool {
    ["--- ", "*** ", "diff --git ", "Binary file"]
        .iter()
        .any(|start| line.starts_with(start))
}

fn binary(line: &str) -> Option<FileChange> {
    // Mercurial's form.
    if let Some(rest) = line.strip_prefix("Binary file ") {
        let path = rest.strip_suffix(" has changed")?;
        return Some(unread(path, ChangeKind::Modified));
    }
    let names = line
        .strip_prefix("Binary files ")?
        .strip_suffix(" differ")?;
    Some(match names.rsplit_once(" and ").unwrap_or((names, names)) {
        (old, NO_FILE) => unread(old, ChangeKind::Deleted),
        (_, new) => unread(new, ChangeKind::Modified),
    })
}

/// `git diff --submodule=log` says in a sentence what became of a submodule.
fn submodule(line: &str) -> Option<FileChange> {
    let rest = line.strip_prefix("Submodule ")?;
    if let Some((path, _)) = rest.split_once(" contains ") {
        return Some(FileChange::skipped(
            path,
            ChangeKind::Modified,
            Skip::NestedRepository,
        ));
    }
    // The rest reads `<path> <old>..<new>:`, and the path may hold spaces.
    let dots = rest.rfind("..")?;
    let space = rest[..dots].rfind(' ')?;
    let (path, commits) = (&rest[..space], &rest[space + 1..]);
    let notes = vec![format!("a submodule: {commits}")];
    Some(with_notes(path, ChangeKind::Modified, notes))
}

/// Subversion and CVS start each file with `Index:` and a rule, and may then show nothing of it.
fn after_index_line(name: &str, cursor: &mut Cursor) -> Option<FileChange> {
    let is_preamble = |line: &str| {
        ["====", "RCS file: ", "retrieving revision "]
            .iter()
            .any(|start| line.starts_with(start))
    };
    while cursor.next_if(|(_, line)| is_preamble(line)).is_some() {}
    let next = cursor.peek().map_or("", |(_, next)| next);
    if shows_a_file(next) || next.starts_with("diff -") {
        return None;
    }
    Some(if let Some(path) = name.strip_suffix(" (deleted)") {
        with_notes(
            path,
            ChangeKind::Deleted,
            vec!["its lines are not in the patch".into()],
        )
    } else if let Some(path) = name.strip_suffix(" (added)") {
        FileChange::skipped(path, ChangeKind::Added, Skip::Unreadable).classified()
    } else if next.starts_with("Cannot display: ") {
        unread(name, ChangeKind::Modified)
    } else if next.is_empty() || next.starts_with("Index: ") {
        with_notes(
            name,
            ChangeKind::Added,
            vec!["empty, or an unchanged copy".into()],
        )
    } else {
        FileChange::skipped(name, ChangeKind::Modified, Skip::Unreadable).classified()
    })
}

/// The notes of a block of Subversion properties, if one comes next in place of a hunk.
pub(super) fn properties_after_blank(cursor: &mut Cursor) -> Option<Vec<String>> {
    let mut ahead = cursor.clone();
    ahead.next_if(|(_, line)| line.is_empty())?;
    ahead.next_if(|(_, line)| line.starts_with(PROPERTIES.trim_end()))?;
    *cursor = ahead;
    Some(properties(cursor))
}

/// Reads a block of properties. Some of them run or fetch code, so the reviewer is shown it.
fn properties(cursor: &mut Cursor) -> Vec<String> {
    let is_part = |line: &str| {
        let starts = [
            "___",
            "Added: ",
            "Modified: ",
            "Deleted: ",
            "## ",
            "+",
            "-",
            " ",
            "\\",
        ];
        line.is_empty()
            || starts.iter().any(|start| line.starts_with(start)) && !line.starts_with("--- ")
    };
    let mut words = Vec::new();
    while let Some((_, line)) = cursor.next_if(|(_, line)| is_part(line)) {
        let text = line.trim();
        if !text.is_empty() && !text.starts_with(['_', '#', '\\']) {
            words.push(text);
        }
    }
    let text = words.join(" ");
    let text = aq_core::text::clip(&text, MAX_PROPERTY_CHARS);
    vec![format!("{PROPERTY_NOTE}{text}")]
}

/// Whether `file` only adds properties to the file above it.
pub(super) fn is_properties_only(file: &FileChange) -> bool {
    file.lines.is_empty()
        && file
            .notes
            .first()
            .is_some_and(|note| note.starts_with(PROPERTY_NOTE))
}

fn unread(path: &str, kind: ChangeKind) -> FileChange {
    let skip = without_lines(path, &kind);
    FileChange::skipped(path, kind, skip).classified()
}

fn with_notes(path: &str, kind: ChangeKind, notes: Vec<String>) -> FileChange {
    FileChange {
        skip: None,
        notes,
        ..FileChange::skipped(path, kind, Skip::Binary)
    }
    .classified()
}
