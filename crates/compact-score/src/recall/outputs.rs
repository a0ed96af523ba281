//! Keeps the tool outputs that are most likely to answer a query, while a transcript streams past.
//!
//! Tool output is most of a session, and does not fit in memory. So each one gets a first score from the terms that
//! it has and how rare those have been so far, and only the best are decoded and ranked in earnest.

use super::matcher::{MAX_TERMS, Matcher};
use crate::transcript::{ToolOutput, text_of};

const KEPT_OUTPUTS: usize = 256;
const KEPT_BYTES: usize = 4 << 20;
/// Of a longer output, only the start is searched.
const MAX_OUTPUT_BYTES: usize = 1 << 20;

struct Candidate {
    line: usize,
    json: String,
    /// A bit for each term that it has.
    terms: u64,
}

pub(super) struct BestOutputs<'a> {
    matcher: &'a Matcher,
    candidates: Vec<Candidate>,
    bytes: usize,
    /// How many outputs there have been, and how many of them had each term.
    seen: usize,
    seen_with: [usize; MAX_TERMS],
    buffer: Vec<u8>,
}

impl<'a> BestOutputs<'a> {
    pub(super) fn new(matcher: &'a Matcher) -> Self {
        Self {
            matcher,
            candidates: Vec::new(),
            bytes: 0,
            seen: 0,
            seen_with: [0; MAX_TERMS],
            buffer: Vec::new(),
        }
    }

    /// Looks at the output on `line`, whose text is `json`.
    pub(super) fn offer(&mut self, line: usize, json: &str) {
        let mut terms = 0_u64;
        let searched = &json[..json.floor_char_boundary(MAX_OUTPUT_BYTES)];
        self.matcher
            .find(searched, &mut self.buffer, |term, _| terms |= 1 << term);
        self.seen += 1;
        if terms == 0 {
            return;
        }
        members(terms).for_each(|term| self.seen_with[term] += 1);
        self.bytes += json.len();
        self.candidates.push(Candidate {
            line,
            json: json.to_owned(),
            terms,
        });
        if self.candidates.len() > 2 * KEPT_OUTPUTS || self.bytes > 2 * KEPT_BYTES {
            self.keep_best();
        }
    }

    /// The kept outputs, in the order of their lines.
    pub(super) fn finish(mut self) -> Vec<ToolOutput> {
        self.keep_best();
        self.candidates.sort_by_key(|candidate| candidate.line);
        let decode = |candidate: &Candidate| {
            let mut text = text_of(&candidate.json);
            if text.len() > MAX_OUTPUT_BYTES {
                let start = &text[..text.floor_char_boundary(MAX_OUTPUT_BYTES)];
                text.truncate(start.rfind(char::is_whitespace).unwrap_or(0));
            }
            ToolOutput {
                line: candidate.line,
                text,
            }
        };
        self.candidates.iter().map(decode).collect()
    }

    fn keep_best(&mut self) {
        let weights: Vec<f32> = (self.matcher.terms.iter().zip(self.seen_with))
            .map(|(term, count)| term.weight * super::rank::rarity(count, self.seen))
            .collect();
        // A large output has many terms by chance.
        let score = |candidate: &Candidate| {
            let sum: f32 = members(candidate.terms).map(|term| weights[term]).sum();
            sum / (candidate.json.len() as f32).max(1000.0).ln()
        };
        self.candidates
            .sort_by(|a, b| score(b).total_cmp(&score(a)).then(b.line.cmp(&a.line)));
        self.candidates.truncate(KEPT_OUTPUTS);
        self.bytes = 0;
        self.candidates.retain(|candidate| {
            let has_room = self.bytes == 0 || self.bytes + candidate.json.len() <= KEPT_BYTES;
            self.bytes += if has_room { candidate.json.len() } else { 0 };
            has_room
        });
    }
}

fn members(set: u64) -> impl Iterator<Item = usize> {
    (0..MAX_TERMS - set.leading_zeros() as usize).filter(move |term| set & (1 << term) != 0)
}
