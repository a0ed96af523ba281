//! Writes a change as a unified diff, for people and models to read.

use std::fmt::Write as _;

use aq_core::finding::Side;
use aq_core::secrets::Masker;
use aq_core::text::{clip, one_line};
use similar::{Algorithm, TextDiff};

use crate::change::{Change, ChangeKind, FileChange, content, encoded};

/// A patch is stored with its loop, which must stay small.
const MAX_CHARS: usize = 200_000;

/// The masked patch. A file that no model may see is only named.
pub(super) fn render(change: &Change, masker: &Masker) -> String {
    let mut masker = masker.clone();
    change.collect_secrets(&mut masker);
    let mut patch = String::new();
    for file in change.files.iter().filter(|file| !file.staged) {
        match file.skip {
            Some(skip) => {
                let _ = writeln!(
                    patch,
                    "# {} is not shown: {}",
                    one_line(&file.path),
                    skip.explanation()
                );
            }
            None => write_file(&mut patch, file),
        }
    }
    clip(&masker.mask(&patch), MAX_CHARS).into_owned()
}

/// The lines that the reviewable files gain and lose.
pub(super) fn size(change: &Change) -> usize {
    change
        .reviewable()
        .filter(|file| !file.staged)
        .map(|file| file.changed_lines().count())
        .sum()
}

fn write_file(patch: &mut String, file: &FileChange) {
    let name = |side: &str, path: &str, absent| match path.trim_start_matches('/') {
        _ if file.kind == absent => "/dev/null".to_owned(),
        path => format!("{side}/{}", one_line(path)),
    };
    for note in &file.notes {
        let _ = writeln!(patch, "# {}: {note}", one_line(&file.path));
    }
    let (old, new) = (
        name("a", file.old_path(), ChangeKind::Added),
        name("b", &file.path, ChangeKind::Deleted),
    );
    let _ = writeln!(patch, "--- {old}\n+++ {new}");
    let text = |side| -> String {
        let lines = file.version(side).into_iter();
        lines
            .map(|line| format!("{}\n", encoded::elide(&line.text)))
            .collect()
    };
    let (old, new) = (text(Side::Removed), text(Side::Current));
    let diff = TextDiff::configure()
        .algorithm(Algorithm::Patience)
        .timeout(content::DIFF_PATIENCE)
        .diff_lines(&old, &new);
    let _ = write!(patch, "{}", diff.unified_diff());
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn distant_edits_get_hunks_of_their_own_and_a_secret_file_is_only_named() {
        let old: String = (1..=20).map(|n| format!("{n}\n")).collect();
        let new = old
            .replace("1\n2\n3\n", "1\n3\n")
            .replace("19\n", "19\nx\n");
        let before = BTreeMap::from([("a".to_owned(), old)]);
        let after = BTreeMap::from([
            ("a".to_owned(), new),
            ("b".into(), "new\n".into()),
            (".env".into(), "A=1\n".into()),
        ]);
        let patch = render(&Change::from_files(&before, &after), &Masker::default());
        assert_eq!(
            patch,
            "# .env is not shown: it is a file of credentials\n--- a/a\n+++ b/a\n@@ -1,5 +1,4 @@\n 1\n-2\n 3\n 4\n 5\n\
             @@ -17,4 +16,5 @@\n 17\n 18\n 19\n+x\n 20\n--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+new\n"
        );
    }
}
