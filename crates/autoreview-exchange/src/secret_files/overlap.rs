//! Tells which parts of a secret file some short text may quote.
//!
//! Judging every line of a file would make a hook slow. A value that the text quotes has its first bytes in the
//! text too, and looking for such shared bytes is quick.

use std::borrow::Cow;

use foldhash::{HashSet, HashSetExt};
use percent_encoding::percent_decode_str;

/// The length of the shortest value that a masker remembers.
const PIECE_BYTES: usize = 6;

/// The lines kept above one that shares a piece. They may hold its label.
const LINES_ABOVE: usize = 2;

type Piece = [u8; PIECE_BYTES];

/// Every run of a few bytes in some texts.
pub(super) struct Overlap {
    pieces: HashSet<Piece>,
    /// By the first three bytes of a piece, which spares a look into `pieces` at most places.
    sieve: Vec<bool>,
}

impl Overlap {
    pub(super) fn with(texts: &[&str]) -> Self {
        let mut overlap = Self {
            pieces: HashSet::new(),
            sieve: vec![false; 1 << 21],
        };
        for spelling in texts.iter().flat_map(|text| spellings(text)) {
            for piece in pieces(&spelling) {
                overlap.sieve[slot(*piece)] = true;
                overlap.pieces.insert(*piece);
            }
        }
        overlap
    }

    /// The lines of `content` that share a piece with the texts, each with a few lines above it.
    pub(super) fn lines_of(&self, content: &str) -> String {
        let is_shared = |piece: &Piece| self.sieve[slot(*piece)] && self.pieces.contains(piece);
        let lines: Vec<&str> = content.split_inclusive('\n').collect();
        let mut kept = String::new();
        let mut next = 0;
        for (index, line) in lines.iter().enumerate() {
            if without_json_key(line)
                .as_bytes()
                .array_windows()
                .any(is_shared)
            {
                let first = index.saturating_sub(LINES_ABOVE).max(next);
                kept.extend(lines[first..=index].iter().copied());
                next = index + 1;
            }
        }
        kept
    }
}

/// Whether `texts` share a piece with `content`, which is short.
pub(super) fn shares_a_piece(content: &str, texts: &[&str]) -> bool {
    let of_content: HashSet<&Piece> = pieces(content.as_bytes()).collect();
    let mut spellings = texts.iter().flat_map(|text| spellings(text));
    spellings.any(|spelling| pieces(&spelling).any(|piece| of_content.contains(piece)))
}

/// A masker also knows a value as a URL or a string literal spells it, so `text` is read in those ways too.
fn spellings(text: &str) -> Vec<Cow<'_, [u8]>> {
    let mut spellings = vec![text.as_bytes().into()];
    if text.contains('\\') {
        let unescaped = text.replace("\\\"", "\"").replace(r"\\", r"\");
        spellings.push(unescaped.into_bytes().into());
    }
    if text.contains('%') {
        spellings.push(percent_decode_str(text).into());
    }
    spellings
}

/// Indentation is common to all lines, and no value starts with it.
fn pieces(text: &[u8]) -> impl Iterator<Item = &Piece> {
    text.array_windows()
        .filter(|piece: &&Piece| !piece[0].is_ascii_whitespace())
}

/// Keys are ordinary words that recur throughout a large file, and most texts have one of them.
fn without_json_key(line: &str) -> &str {
    let key_and_value = line
        .trim_start()
        .strip_prefix('"')
        .and_then(|rest| rest.split_once('"'));
    key_and_value
        .and_then(|(_, rest)| rest.strip_prefix(':'))
        .unwrap_or(line)
}

fn slot(piece: Piece) -> usize {
    piece[..3]
        .iter()
        .fold(0, |slot, byte| slot << 7 | usize::from(byte & 0x7f))
}
