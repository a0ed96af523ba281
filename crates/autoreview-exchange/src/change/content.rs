//! From a file's bytes to its lines.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use regex::bytes::Regex;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::{Line, LineKind};
use crate::paths;
use crate::pattern::pattern;

/// After this, the rest of a file is shown as replaced: a longer diff, and still a true one.
pub(crate) const DIFF_PATIENCE: Duration = Duration::from_secs(2);

/// Whether the bytes are mostly not text. Git's test is one NUL, which would let any source file opt out.
pub(crate) fn is_binary(path: &str, bytes: &[u8]) -> bool {
    let controls = bytes
        .iter()
        .filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31))
        .count();
    match std::str::from_utf8(bytes) {
        _ if Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8) => {
            decode(bytes).contains("\0\0")
        }
        Ok(_) => !paths::is_source(path) && controls > 1 && controls * 10 > bytes.len(),
        Err(_) if paths::is_source(path) => controls > 16 && controls * 20 > bytes.len(),
        // These formats start with text, and may have little else.
        Err(_) => {
            controls * 100 > bytes.len()
                || bytes.starts_with(b"%PDF-")
                || bytes.starts_with(b"\x89PNG")
        }
    }
}

/// Decodes without loss: were bad bytes replaced, a change to one of them would not show.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    match UTF_8.decode(bytes) {
        (text, _, false) => text,
        _ => WINDOWS_1252.decode_without_bom_handling(bytes).0,
    }
}

/// Every line of both versions, in order. Line ends are not compared; see [`line_ends`].
pub(crate) fn diff(old: &str, new: &str) -> Vec<Line> {
    let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    let line = |kind, index, text: &str| Line {
        kind,
        number: line_number(index),
        text: text.to_owned(),
    };
    let mut lines = Vec::with_capacity(new.len());
    for op in capture_diff_slices_deadline(
        Algorithm::Patience,
        &old,
        &new,
        Some(Instant::now() + DIFF_PATIENCE),
    ) {
        let (tag, before, after) = op.as_tag_tuple();
        if tag == DiffTag::Equal {
            lines.extend(after.map(|at| line(LineKind::Context, at, new[at])));
        } else {
            lines.extend(before.map(|at| line(LineKind::Removed, at, old[at])));
            lines.extend(after.map(|at| line(LineKind::Added, at, new[at])));
        }
    }
    lines
}

/// The number of the line at `index`.
pub(crate) fn line_number(index: usize) -> u32 {
    u32::try_from(index + 1).unwrap_or(u32::MAX)
}

/// The kind of line ends that a text has, if it has any.
pub(crate) fn line_ends(text: &str) -> Option<&'static str> {
    match (text.matches('\n').count(), text.matches("\r\n").count()) {
        (0, _) => None,
        (_, 0) => Some("LF"),
        (all, crlf) if all == crlf => Some("CRLF"),
        _ => Some("mixed"),
    }
}

/// Whether a comment at the top says that a program wrote this very file. A generator says the like of another.
pub(crate) fn is_marked_generated(text: &str) -> bool {
    static OF_ITSELF: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^\s*[/#*<;-]\W*(?:(?:warning|note|do not edit(?: this file| by hand| manually| directly)*)\W+)*",
            r"(?:(?:this (?:\w+ )?(?:file|code|module)|this|it) (?:is|was|has been) (?:an? )?|code |file )?",
            r"(?:(?:auto|automatically|machine)[ -]?)?",
            r"(?:@generated|generated(?: (?:file|code))?(?: (?:by|from|with|using|automatically|do not)\b|\s*(?:[^\w\s]|$)))",
        ))
    });
    text.lines()
        .take(5)
        .map(str::to_ascii_lowercase)
        .any(|line| {
            (line.contains("@generated")
                || line.contains("generated") && line.contains("do not edit"))
                && OF_ITSELF.is_match(line.as_bytes())
        })
}
