//! Picks the lines of a large secret file that may hold a value which some short text quotes.
//!
//! Judging every line of a large file would make a hook slow. A value that the text quotes has its first bytes
//! in the text too, and looking for such shared bytes is quick.

use std::collections::HashSet;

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
        for text in texts {
            // A masker also knows a value as a URL or a string literal spells it.
            let unescaped = text.replace("\\\"", "\"").replace(r"\\", r"\");
            for spelling in [
                text.as_bytes(),
                unescaped.as_bytes(),
                &Vec::from_iter(percent_decode_str(text)),
            ] {
                // Indentation is common to all lines, and no value starts with it.
                for piece in spelling
                    .array_windows()
                    .filter(|piece| !piece[0].is_ascii_whitespace())
                {
                    overlap.sieve[slot(*piece)] = true;
                    overlap.pieces.insert(*piece);
                }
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
