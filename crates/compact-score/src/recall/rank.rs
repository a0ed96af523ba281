//! Cuts texts into excerpts, and ranks those by BM25.

use std::ops::Range;

use super::Speaker;
use super::matcher::Matcher;

/// An excerpt is whole lines up to this size, or a part of a longer line.
const EXCERPT_BYTES: usize = 480;
/// BM25's usual constants: how soon a repeated term stops counting, and how much length counts against an excerpt.
const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.6;

/// A message, a command or a tool's output. Its text is not masked.
pub(super) struct Document<'a> {
    pub line: usize,
    pub speaker: Speaker,
    pub text: std::borrow::Cow<'a, str>,
}

/// A part of a document that has some of the terms.
pub(super) struct Excerpt {
    /// The position of its document.
    pub document: usize,
    pub range: Range<usize>,
    pub score: f32,
    /// Each term that it has, and how often.
    counts: Vec<(usize, u32)>,
}

/// The excerpts of `documents` that have any term, the best first. Of two that are as good, the later one wins.
pub(super) fn excerpts(matcher: &Matcher, documents: &[Document<'_>]) -> Vec<Excerpt> {
    let mut excerpts = Vec::new();
    let mut buffer = Vec::new();
    let (mut total, mut bytes) = (0, 0);
    for (at, document) in documents.iter().enumerate() {
        total += document.text.len() / EXCERPT_BYTES + 1;
        bytes += document.text.len();
        add_excerpts(matcher, at, &document.text, &mut buffer, &mut excerpts);
    }
    let mut with_term = vec![0; matcher.terms.len()];
    for (term, _) in excerpts.iter().flat_map(|excerpt| &excerpt.counts) {
        with_term[*term] += 1;
    }
    let weights: Vec<f32> = (matcher.terms.iter().zip(with_term))
        .map(|(term, count)| term.weight * rarity(count, total))
        .collect();
    let average = bytes as f32 / total.max(1) as f32;
    for excerpt in &mut excerpts {
        let length = 1.0 - LENGTH_PENALTY + LENGTH_PENALTY * excerpt.range.len() as f32 / average;
        let of_term = |&(term, count): &(usize, u32)| {
            weights[term] * count as f32 * (SATURATION + 1.0) / (count as f32 + SATURATION * length)
        };
        excerpt.score = documents[excerpt.document].speaker.weight()
            * excerpt.counts.iter().map(of_term).sum::<f32>();
    }
    let line = |excerpt: &Excerpt| documents[excerpt.document].line;
    excerpts.sort_by(|a, b| b.score.total_cmp(&a.score).then(line(b).cmp(&line(a))));
    excerpts
}

/// BM25's inverse document frequency, for a term that `count` of `total` texts have.
pub(super) fn rarity(count: usize, total: usize) -> f32 {
    (1.0 + (total.saturating_sub(count) as f32 + 0.5) / (count as f32 + 0.5)).ln()
}

fn add_excerpts(
    matcher: &Matcher,
    document: usize,
    text: &str,
    buffer: &mut Vec<u8>,
    excerpts: &mut Vec<Excerpt>,
) {
    let mut range = 0..0;
    matcher.find(text, buffer, |term, offset| {
        if offset >= range.end {
            while offset >= range.end {
                range = range.end..range.end + excerpt_length(&text[range.end..]);
            }
            excerpts.push(Excerpt {
                document,
                range: range.clone(),
                score: 0.0,
                counts: Vec::new(),
            });
        }
        let Some(Excerpt { counts, .. }) = excerpts.last_mut() else {
            return;
        };
        match counts.iter_mut().find(|(counted, _)| *counted == term) {
            Some((_, count)) => *count += 1,
            None => counts.push((term, 1)),
        }
    });
}

/// How many bytes of `text` its first excerpt takes. It ends with a paragraph if it can, or a line, a sentence or a word.
pub(super) fn excerpt_length(text: &str) -> usize {
    if text.len() <= EXCERPT_BYTES {
        return text.len();
    }
    let start = &text[..text.floor_char_boundary(EXCERPT_BYTES)];
    let after = |mark: &&str| {
        start
            .rfind(mark)
            .map(|at| at + mark.len())
            .filter(|&end| end > EXCERPT_BYTES / 3)
    };
    ["\n\n", "\n", ". ", "。", " "]
        .iter()
        .find_map(after)
        .unwrap_or(start.len())
}
