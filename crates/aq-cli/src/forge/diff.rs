//! The pull request's own diff, and where a reviewed line lies in it.
//!
//! A job usually reviews a trial merge, whose line numbers are those of the base plus the pull request. A comment
//! needs the numbers of the pull request alone. A shallow checkout does not have the commit where the two parted,
//! so lines are matched by their text and their neighbours.

use std::collections::{BTreeMap, HashMap};

use aq_core::finding::Side;
use autoreview_exchange::{FileChange, Line, LineKind};

/// How many neighbours on each side may decide between equal lines.
const MAX_NEIGHBOURS: usize = 20;

pub(super) struct PullDiff {
    /// By the path after the change.
    pub files: BTreeMap<String, PullFile>,
    /// Whether the forge listed every file.
    pub is_complete: bool,
}

pub(super) struct PullFile {
    pub old_path: String,
    pub path: String,
    /// Empty for a binary file, and for one that the forge finds too large.
    lines: Vec<DiffLine>,
}

struct DiffLine {
    hunk: usize,
    kind: LineKind,
    old_line: u32,
    new_line: u32,
    text: String,
}

/// A line of the pull request's diff. An added line has no old number, and a removed one no new.
pub(super) struct Position {
    pub old_path: String,
    pub new_path: String,
    pub old_line: Option<u32>,
    pub new_line: Option<u32>,
}

impl PullDiff {
    pub(super) fn new(files: impl Iterator<Item = PullFile>, is_complete: bool) -> Self {
        Self {
            files: files.map(|file| (file.path.clone(), file)).collect(),
            is_complete,
        }
    }

    /// The file that has `path` now, or had it before a rename.
    pub(super) fn file(&self, path: &str) -> Option<&PullFile> {
        let renamed = || self.files.values().find(|file| file.old_path == path);
        self.files.get(path).or_else(renamed)
    }
}

impl PullFile {
    /// `hunks` is a unified diff of the one file.
    pub(super) fn new(old_path: &str, path: &str, hunks: &str) -> Self {
        let mut lines = Vec::new();
        let (mut hunk, mut old_line, mut new_line) = (0, 0, 0);
        for line in hunks.lines() {
            if let Some(first_lines) = hunk_start(line) {
                (old_line, new_line) = first_lines;
                hunk += 1;
                continue;
            }
            let kind = match line.bytes().next() {
                _ if hunk == 0 => continue,
                Some(b'+') => LineKind::Added,
                Some(b'-') => LineKind::Removed,
                Some(b' ') | None => LineKind::Context,
                Some(_) => continue,
            };
            lines.push(DiffLine {
                hunk,
                kind,
                old_line,
                new_line,
                text: line.get(1..).unwrap_or_default().to_owned(),
            });
            old_line = old_line.saturating_add(u32::from(kind != LineKind::Added));
            new_line = new_line.saturating_add(u32::from(kind != LineKind::Removed));
        }
        Self {
            old_path: old_path.to_owned(),
            path: path.to_owned(),
            lines,
        }
    }

    pub(super) fn has_lines(&self) -> bool {
        !self.lines.is_empty()
    }

    /// Whether `reviewed` makes all of this file's change, and is not, say, only its last commit.
    ///
    /// Two diffs of the same change may pair lines differently, but each text is gained or lost as often in both.
    pub(super) fn is_covered_by(&self, reviewed: &FileChange) -> bool {
        let theirs = gains(self.lines.iter().map(|line| (line.kind, &*line.text)));
        let ours = gains(reviewed.lines.iter().map(|line| (line.kind, &*line.text)));
        theirs.iter().all(|(text, gain)| {
            let own_gain = ours.get(text).copied().unwrap_or(0);
            *gain == 0 || own_gain / gain >= 1
        })
    }

    /// Where the line `number` on one `side` of the `reviewed` file lies in this diff, if it does.
    pub(super) fn locate(
        &self,
        reviewed: &FileChange,
        side: Side,
        number: u32,
    ) -> Option<Position> {
        let other_side = match side {
            Side::Removed => LineKind::Added,
            _ => LineKind::Removed,
        };
        let ours: Vec<&Line> = reviewed
            .lines
            .iter()
            .filter(|it| it.kind != other_side)
            .collect();
        let theirs: Vec<&DiffLine> = self
            .lines
            .iter()
            .filter(|it| it.kind != other_side)
            .collect();
        let kind = match side {
            Side::Removed => LineKind::Removed,
            _ => LineKind::Added,
        };
        // An unchanged line bears its number in the new version, so only a removed one is found on the old side.
        let index = ours.iter().position(|line| {
            line.number == number && (side != Side::Removed || line.kind == kind)
        })?;
        let found =
            same_change(&ours, index, &theirs).or_else(|| same_place(&ours, index, &theirs))?;
        Some(Position {
            old_path: self.old_path.clone(),
            new_path: self.path.clone(),
            old_line: (found.kind != LineKind::Added).then_some(found.old_line),
            new_line: (found.kind != LineKind::Removed).then_some(found.new_line),
        })
    }
}

/// If both diffs change a text equally often, the nth time in one is the nth in the other.
fn same_change<'a>(ours: &[&Line], index: usize, theirs: &[&'a DiffLine]) -> Option<&'a DiffLine> {
    let line = ours[index];
    let is_alike = |kind: LineKind, text: &str| kind == line.kind && is_same(text, &line.text);
    let count = |lines: &[&Line]| {
        lines
            .iter()
            .filter(|it| is_alike(it.kind, &it.text))
            .count()
    };
    let alike: Vec<_> = theirs
        .iter()
        .filter(|it| is_alike(it.kind, &it.text))
        .collect();
    let is_comparable = line.kind != LineKind::Context && alike.len() == count(ours);
    is_comparable.then(|| *alike[count(&ours[..index])])
}

/// The line with the same text that shares the most neighbours, of which one must be changed in both diffs.
fn same_place<'a>(ours: &[&Line], index: usize, theirs: &[&'a DiffLine]) -> Option<&'a DiffLine> {
    let shared_neighbours = |candidate: usize| {
        let hunk = theirs[candidate].hunk;
        let agree = |(our, their): &(&&Line, &&DiffLine)| {
            their.hunk == hunk && is_same(&our.text, &their.text)
        };
        let downward = ours[index..].iter().zip(&theirs[candidate..]);
        let upward = ours[..index]
            .iter()
            .rev()
            .zip(theirs[..candidate].iter().rev());
        let mut shared: Vec<_> = downward.take(MAX_NEIGHBOURS).take_while(agree).collect();
        shared.extend(upward.take(MAX_NEIGHBOURS).take_while(agree));
        let has_a_change = shared
            .iter()
            .any(|(our, their)| our.kind != LineKind::Context && our.kind == their.kind);
        has_a_change.then_some(shared.len())
    };
    let distance = |candidate: usize| theirs[candidate].new_line.abs_diff(ours[index].number);
    (0..theirs.len())
        .filter(|&candidate| is_same(&theirs[candidate].text, &ours[index].text))
        .filter_map(|candidate| Some((candidate, shared_neighbours(candidate)?)))
        .max_by_key(|&(candidate, shared)| (shared, std::cmp::Reverse(distance(candidate))))
        .map(|(candidate, _)| theirs[candidate])
}

/// How many more times the new version has each text than the old.
fn gains<'a>(lines: impl Iterator<Item = (LineKind, &'a str)>) -> HashMap<Vec<u8>, i64> {
    let mut gains = HashMap::new();
    for (kind, text) in lines {
        let gain = match kind {
            LineKind::Added => 1,
            LineKind::Removed => -1,
            LineKind::Context => continue,
        };
        *gains.entry(comparable(text).collect()).or_default() += gain;
    }
    gains.remove(&Vec::new());
    gains
}

fn is_same(a: &str, b: &str) -> bool {
    comparable(a).eq(comparable(b))
}

/// A forge and aq may differ on line ends, byte order marks and encodings, and agree on the rest.
fn comparable(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(u8::is_ascii_graphic)
}

/// The first old and new line of `@@ -3,7 +3,9 @@`.
fn hunk_start(line: &str) -> Option<(u32, u32)> {
    let (old, rest) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let first = |range: &str| range.split([',', ' ']).next()?.parse().ok();
    Some((first(old)?, first(rest)?))
}

#[cfg(test)]
mod tests {
    use autoreview_exchange::ChangeKind;

    use super::*;

    /// Each letter is a line.
    fn reviewed(old: &str, new: &str) -> FileChange {
        let [old, new] = [old, new].map(|text| text.replace("", "\n")[1..].to_owned());
        FileChange::new(
            "a",
            ChangeKind::Modified,
            Some(old.as_bytes()),
            Some(new.as_bytes()),
        )
    }

    fn locate(
        hunks: &str,
        file: &FileChange,
        side: Side,
        line: u32,
    ) -> Option<(Option<u32>, Option<u32>)> {
        let position = PullFile::new("a", "a", hunks).locate(file, side, line)?;
        Some((position.old_line, position.new_line))
    }

    #[test]
    fn each_kind_of_line_gets_the_numbers_of_the_pull_request() {
        // The base has gained X and Y at the top.
        let merged = reviewed("XYabcdefgb", "XYabNNdefgb");
        let hunks =
            "@@ -2,3 +2,4 @@ fn\n b\r\n-c\r\n+N\r\n+N\r\n d\r\n\\ No newline at end of file";
        assert_eq!(
            locate(hunks, &merged, Side::Current, 5),
            Some((None, Some(3)))
        );
        assert_eq!(
            locate(hunks, &merged, Side::Current, 6),
            Some((None, Some(4)))
        );
        assert_eq!(
            locate(hunks, &merged, Side::Removed, 5),
            Some((Some(3), None))
        );
        assert_eq!(
            locate(hunks, &merged, Side::Current, 7),
            Some((Some(4), Some(5)))
        );
        // The base's own line, one outside the hunk, and a twin of one inside.
        for line in [1, 9, 11] {
            assert_eq!(locate(hunks, &merged, Side::Current, line), None, "{line}");
        }
    }

    #[test]
    fn of_equal_lines_the_one_with_the_same_neighbours_is_meant() {
        let last_commit = reviewed("aNbcdef", "aNbcdeNf");
        let hunks = "@@ -1,2 +1,3 @@\n a\n+N\n b\n@@ -5,2 +6,3 @@\n e\n+N\n f\n";
        assert_eq!(
            locate(hunks, &last_commit, Side::Current, 7),
            Some((None, Some(7)))
        );
        let pull = PullFile::new("a", "a", hunks);
        assert!(!pull.is_covered_by(&last_commit));
        assert!(pull.is_covered_by(&reviewed("Xabcdef", "XaNbcdeNf")));
    }
}
