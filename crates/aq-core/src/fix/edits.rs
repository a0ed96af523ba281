//! Applies a model's edits to text that it saw masked and with plain line ends.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::rules;
use crate::secrets::{Masker, contains_mask};

const BOM: &str = "\u{feff}";

/// One replacement, in the `fix` schema.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Edit {
    /// The path from the work tree's root.
    pub file_path: String,
    /// Text that occurs exactly once in the file. Empty, the edit creates the file.
    pub old: String,
    /// What takes its place.
    pub new: String,
}

/// A whole file, before and after its edits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    /// The path, which has passed [`check_path`].
    pub path: String,
    /// The text that the edits were made to; `None` if there was no file.
    pub before: Option<String>,
    /// The text to write.
    pub after: String,
}

/// The plain form of a path that a fixer may edit, as far as its name can tell, or why it may not.
pub fn check_path(path: &str) -> Result<String, &'static str> {
    let parts: Vec<&str> = path
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    // Case does not tell names apart on every file system, and HFS+ ignores some characters altogether.
    let is = |part: &str, name: &str| {
        let is_ignored = |c: &char| matches!(c, '\u{200c}'..='\u{206f}' | '\u{feff}');
        part.chars()
            .filter(|c| !is_ignored(c))
            .collect::<String>()
            .eq_ignore_ascii_case(name)
    };
    match parts.last() {
        _ if path.starts_with('/') || parts.contains(&"..") => Err("it is outside the work tree"),
        _ if parts.iter().any(|part| is(part, ".git")) => Err("it belongs to git"),
        Some(name) if is(name, rules::FILE_NAME) => Err("a fix may not change the review rules"),
        Some(_) if !path.contains('\0') && !path.ends_with('/') => Ok(parts.join("/")),
        _ => Err("it is not the name of a file"),
    }
}

/// A file as a model sees it. It has the same lines as the file.
pub(super) fn view(text: &str, masker: &Masker) -> String {
    masker
        .mask(text.strip_prefix(BOM).unwrap_or(text))
        .replace("\r\n", "\n")
}

impl Edit {
    /// The file after this edit, or why it cannot be made.
    pub(super) fn apply(
        &self,
        text: Option<&str>,
        masker: &Masker,
    ) -> Result<String, &'static str> {
        if contains_mask(&self.new) {
            return Err(
                "`new` holds a masked value; leave that line out of the edit, or remove the secret",
            );
        }
        let text = match text {
            None | Some("") if self.old.is_empty() => return Ok(self.new.clone()),
            None => return Err("there is no such file; leave `old` empty to create one"),
            Some(_) if self.old.is_empty() => return Err("`old` is empty, and the file exists"),
            Some(text) => text,
        };
        let (bom, body) = text.split_at(if text.starts_with(BOM) { BOM.len() } else { 0 });
        let shown = view(text, masker);
        let found = only_match(&shown, &self.old.replace("\r\n", "\n"))?;
        let (start, end) = raw_offset(body, &shown, found.start)
            .zip(raw_offset(body, &shown, found.end))
            .ok_or("`old` starts or ends among masked values; quote the whole line")?;
        let line_end = body[start..]
            .find('\n')
            .map(|at| start + at)
            .or_else(|| body.rfind('\n'));
        let mut new = self.new.replace("\r\n", "\n");
        if line_end.is_some_and(|at| body[..at].ends_with('\r')) {
            new = new.replace('\n', "\r\n");
        }
        Ok([bom, &body[..start], &new, &body[end..]].concat())
    }
}

fn only_match(text: &str, old: &str) -> Result<Range<usize>, &'static str> {
    let start = text.find(old).ok_or("`old` is not in the file")?;
    if text[text.ceil_char_boundary(start + 1)..].contains(old) {
        return Err("`old` is in the file more than once; quote more of the lines around it");
    }
    Ok(start..start + old.len())
}

/// The place in `raw` that is at `offset` in its view. Between a line's first and last mask there is none.
fn raw_offset(raw: &str, shown: &str, offset: usize) -> Option<usize> {
    let (before, after) = shown.split_at(offset);
    let line_start: usize = raw
        .split_inclusive('\n')
        .take(before.matches('\n').count())
        .map(str::len)
        .sum();
    let line = raw[line_start..].lines().next().unwrap_or_default();
    let (head, tail) = (before.rsplit('\n').next()?, after.split('\n').next()?);
    if line.starts_with(head) {
        return Some(line_start + head.len());
    }
    // The closing bracket of a mask is not the line's own, though the secret may end in one.
    let cuts_a_mask = head.rsplit(']').next().is_some_and(contains_mask);
    (line.ends_with(tail) && !cuts_a_mask).then(|| line_start + line.len() - tail.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(text: &str, old: &str, new: &str) -> Result<String, &'static str> {
        let edit = Edit {
            file_path: "a".into(),
            old: old.into(),
            new: new.into(),
        };
        edit.apply(Some(text), &Masker::default())
    }

    fn with_secret() -> String {
        format!(
            "a = 1\ntoken = \"{}_{}\" # ci\nb = 2\n",
            "ghp", "k9Xw2LmQ7vRt4ZpB8nYc3HdF6sJa1GeU5oTi"
        )
    }

    #[test]
    fn old_must_occur_exactly_once_overlaps_included() {
        assert_eq!(apply("x = 1\n", "1", "2").as_deref(), Ok("x = 2\n"));
        for (text, old) in [("x\n", "y"), ("x x\n", "x"), ("ééé", "éé"), ("x\n", "")] {
            assert!(apply(text, old, "z").is_err(), "{old:?} in {text:?}");
        }
    }

    #[test]
    fn line_ends_and_a_byte_order_mark_stay_as_the_file_has_them() {
        let edited = apply("\u{feff}a\r\nb\r\nc\nd\r\n", "a\nb", "x\ny\nz");
        assert_eq!(edited.as_deref(), Ok("\u{feff}x\r\ny\r\nz\r\nc\nd\r\n"));
        assert_eq!(
            apply("a\r\nb\r\n", "\nb\n", "\nc\n").as_deref(),
            Ok("a\r\nc\r\n")
        );
        assert_eq!(apply("a\r\nb", "b", "b\nc").as_deref(), Ok("a\r\nb\r\nc"));
    }

    #[test]
    fn a_secret_can_be_removed_by_quoting_its_mask() {
        let edited = apply(
            &with_secret(),
            "\"[masked:github-token]\"",
            "env(\"TOKEN\")",
        );
        assert_eq!(
            edited.as_deref(),
            Ok("a = 1\ntoken = env(\"TOKEN\") # ci\nb = 2\n")
        );
    }

    #[test]
    fn an_edit_beside_a_secret_keeps_it_and_a_mask_is_never_written() {
        let text = with_secret();
        assert_eq!(
            apply(&text, "# ci\nb = 2", "\nb = 3"),
            Ok(text.replace("# ci\nb = 2", "\nb = 3"))
        );
        assert!(apply(&text, "b = 2", "b = \"[masked:github-token]\"").is_err());
        assert!(apply(&text, "github-token]\"", "\"").is_err());
    }

    #[test]
    fn paths_outside_the_tree_in_git_or_of_the_rules_are_refused() {
        assert_eq!(check_path("./src//a.rs").as_deref(), Ok("src/a.rs"));
        assert!(check_path(".github/x.yml").is_ok());
        let refused = [
            "/etc/x",
            "../x",
            "a/../../x",
            ".git/config",
            "a/.GIT/hooks/x",
            ".g\u{200c}it/x",
        ];
        for path in refused
            .into_iter()
            .chain(["web/Review-Rules.md", "", ".", "a/", "a\0"])
        {
            assert!(check_path(path).is_err(), "{path:?}");
        }
    }
}
