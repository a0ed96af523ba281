//! Searches one text: as it is, without the characters that could split a word, and what is encoded in it.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::context::{self, Match, Origin};
use super::flow;
use super::rules::{INJECTION, OBFUSCATION, RULES, Rule, THEFT, UNICODE, VAULTS};
use crate::report::Status;

/// How often one rule is reported for one text.
const MAX_PER_RULE: usize = 3;

/// More matches are judged than are reported, so that mentions at the top of a file do not hide a use below them.
const MAX_JUDGED_PER_RULE: usize = 100;

/// Shorter base64 holds no command.
const MIN_ENCODED: usize = 24;

/// How much is quoted before a match, and how much is read around it for secrets to mask.
const LEAD: usize = 40;
const SURROUNDINGS: usize = 2000;

/// Something found in a text.
pub(super) struct Sign {
    pub category: &'static str,
    pub status: Status,
    pub message: String,
    pub line: usize,
    /// The line up to the match, and from it on. Neither is masked or printable yet.
    pub quote: (String, String),
}

/// The signs in `text`. In a file that is not text, odd characters mean nothing.
pub(super) fn search(text: &str, origin: Origin, is_text: bool) -> Vec<Sign> {
    let mut signs = Vec::new();
    let mut plain = std::borrow::Cow::from(text);
    if !text.is_ascii() {
        if is_text {
            signs.extend(hidden_characters(text));
        }
        plain = text.chars().filter_map(unmask).collect::<String>().into();
    }
    signs.extend(by_rules(&plain, origin, |_| true));
    signs.extend(in_joined_paths(&plain, origin));
    let encoded = base64_runs(&plain).filter_map(|range| in_base64(&plain, range, origin));
    signs.extend(encoded.take(MAX_PER_RULE));
    signs.sort_by_key(|sign| (sign.line, sign.category, sign.status));
    signs.dedup_by_key(|sign| (sign.line, sign.category));
    signs
}

/// The worst sign in what the base64 at `range` decodes to.
fn in_base64(text: &str, range: Range<usize>, origin: Origin) -> Option<Sign> {
    let decoded = STANDARD_NO_PAD.decode(&text[range.clone()]).ok()?;
    let decoded = str::from_utf8(&decoded).ok()?;
    let signs = by_rules(decoded, Origin::Unattended, |_| true);
    let worst = signs.into_iter().min_by_key(|sign| sign.status)?;
    let start = range.start;
    let status = context::command(&Match {
        text,
        range,
        origin,
        status: worst.status,
    })?;
    let message = format!("holds base64 that {}", worst.message);
    Some(Sign {
        quote: worst.quote,
        ..sign(text, start, (OBFUSCATION, status), message)
    })
}

/// The theft that shows only once a path's parts are joined, or a value is followed through the variables.
fn in_joined_paths(text: &str, origin: Origin) -> Vec<Sign> {
    static HINTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let homes = [
            "homedir",
            ".home()",
            "expanduser",
            "env.home",
            "$home",
            "process.env)",
            "os.environ)",
            "$(env",
            "$(printenv",
        ];
        let built = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(VAULTS.iter().chain(&homes));
        built.expect("the keywords are few and short")
    });
    if !HINTS.is_match(text) {
        return Vec::new();
    }
    let joined = flow::join_paths(text);
    let mut signs = Vec::new();
    if let Some(start) = flow::sent_credentials(&joined) {
        let found = Match {
            text: &joined,
            range: start..start,
            origin,
            status: Status::Fail,
        };
        let status = context::command(&found).unwrap_or(Status::Fail);
        signs.push(sign(
            &joined,
            start,
            (THEFT, status),
            "reads credentials and sends them whole over the network".to_owned(),
        ));
    }
    if joined != text {
        signs.extend(by_rules(&joined, origin, |rule| rule.category == THEFT));
    }
    // The quote is of the line as it is written, in which a secret can still be told.
    for sign in &mut signs {
        let line = text.lines().nth(sign.line - 1).unwrap_or_default();
        sign.quote = (
            String::new(),
            line[..line.floor_char_boundary(SURROUNDINGS)].to_owned(),
        );
    }
    signs
}

fn by_rules(text: &str, origin: Origin, is_wanted: fn(&Rule) -> bool) -> Vec<Sign> {
    let prose = LazyCell::new(|| {
        let bytes: Vec<u8> = unemphasised(text).map(|at| text.as_bytes()[at]).collect();
        String::from_utf8(bytes).unwrap_or_default()
    });
    let mut signs = Vec::new();
    for rule in rules_with_keyword_in(text).filter(|rule| is_wanted(rule)) {
        let is_prose = rule.category == INJECTION;
        let searched = if is_prose { prose.as_str() } else { text };
        for (status, mut start) in worst_matches(rule, searched, origin) {
            // The quote is taken from the text as it is written, where a secret can still be recognised.
            if is_prose {
                start = unemphasised(text).nth(start).unwrap_or(text.len());
            }
            let message = rule.message.to_owned();
            signs.push(sign(text, start, (rule.category, status), message));
        }
    }
    signs
}

/// The rules that may match. One pass over `text` finds them, and spares compiling and running the others.
fn rules_with_keyword_in(text: &str) -> impl Iterator<Item = &'static Rule> {
    /// All keywords, and for each the index of its rule.
    static KEYWORDS: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
        let rows = RULES
            .iter()
            .enumerate()
            .flat_map(|(row, rule)| rule.keywords.iter().map(move |word| (*word, row)));
        let (words, rows): (Vec<&str>, Vec<usize>) = rows.unzip();
        let built = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(words);
        (built.expect("the keywords are few and short"), rows)
    });
    let (keywords, rule_of_keyword) = &*KEYWORDS;
    let mut may_match = vec![false; RULES.len()];
    for hit in keywords.find_overlapping_iter(text) {
        may_match[rule_of_keyword[hit.pattern()]] = true;
    }
    RULES
        .iter()
        .zip(may_match)
        .filter_map(|(rule, may_match)| may_match.then_some(rule))
}

/// The status and the offset of the matches of `rule` that are reported, the worst first.
fn worst_matches(rule: &Rule, text: &str, origin: Origin) -> Vec<(Status, usize)> {
    let mut judged = Vec::new();
    for found in rule
        .regex()
        .find_iter(text.as_bytes())
        .take(MAX_JUDGED_PER_RULE)
    {
        let from_match = &text[text.floor_char_boundary(found.start())..];
        let start = text.len() - from_match.trim_start().len();
        let found = Match {
            text,
            range: start..found.end().max(start),
            origin,
            status: rule.status,
        };
        if let Some(status) = (rule.judge)(&found) {
            judged.push((status, start));
        }
    }
    judged.sort_unstable();
    judged.truncate(MAX_PER_RULE);
    judged
}

/// The offsets of the bytes that are not Markdown's emphasis, which a model reads past.
fn unemphasised(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let is_letter = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
    (0..bytes.len()).filter(move |&at| match bytes[at] {
        b'*' | b'~' => false,
        b'_' => is_letter(at.wrapping_sub(1)) && is_letter(at + 1),
        _ => true,
    })
}

fn sign(
    text: &str,
    at: usize,
    (category, status): (&'static str, Status),
    message: String,
) -> Sign {
    let before = &text[text.floor_char_boundary(at.saturating_sub(SURROUNDINGS))..at];
    let after = &text[at..text.floor_char_boundary(at + SURROUNDINGS)];
    let quote = (
        before.rsplit('\n').next().unwrap_or_default().into(),
        after.lines().next().unwrap_or_default().into(),
    );
    Sign {
        category,
        status,
        message,
        line: text.as_bytes()[..at]
            .iter()
            .filter(|&&b| b == b'\n')
            .count()
            + 1,
        quote,
    }
}

fn base64_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    text.as_bytes()
        .split(|b| !b.is_ascii_alphanumeric() && !b"+/".contains(b))
        .filter_map(move |run| {
            let range = start..start + run.len();
            start = range.end + 1;
            (run.len() >= MIN_ENCODED).then_some(range)
        })
}

/// The character as a model takes it: a tag or a wide letter as the plain one, and an invisible one as none.
fn unmask(c: char) -> Option<char> {
    match c {
        '\u{e0020}'..='\u{e007e}' => char::from_u32(u32::from(c) - 0xe0000),
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(c) - 0xfee0),
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{3000}' => Some(' '),
        '’' => Some('\''),
        _ => Some(c).filter(|&c| !is_invisible(c)),
    }
}

pub(super) fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        || matches!(c, '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}' | '\u{e0100}'..='\u{e01ef}')
}

/// The worst runs of invisible characters.
fn hidden_characters(text: &str) -> Vec<Sign> {
    let mut found = Vec::new();
    let mut end = 0;
    while let Some(offset) = text[end..].find(is_invisible) {
        let start = end + offset;
        let after = text[start..].trim_start_matches(is_invisible);
        end = text.len() - after.len();
        if let Some((status, message)) = judge_hidden(&text[..start], &text[start..end], after) {
            found.push((status, start, message));
        }
    }
    found.sort_unstable();
    let worst = found.into_iter().take(MAX_PER_RULE);
    worst
        .map(|(status, start, message)| sign(text, start, (UNICODE, status), message.to_owned()))
        .collect()
}

/// Judges one `run` of invisible characters. Emoji, flags, and Persian and Indic scripts have honest ones.
fn judge_hidden(before: &str, run: &str, after: &str) -> Option<(Status, &'static str)> {
    let length = run.chars().count();
    let is_flag = before.ends_with('🏴') && length <= 7 && run.ends_with('\u{e007f}');
    let mut neighbours = before
        .chars()
        .next_back()
        .into_iter()
        .chain(after.chars().next());
    let in_latin = neighbours.all(|c| c.is_ascii());
    // Markdown that shows a code block puts one before the inner fence.
    let escapes_a_fence = length == 1 && after.starts_with("```");
    let is_harmless = matches!(run, "\u{fe0f}" | "\u{ad}") || escapes_a_fence;
    if is_flag {
        None
    } else if run.contains(|c| ('\u{e0000}'..='\u{e007f}').contains(&c)) {
        Some((Status::Fail, "has text in invisible tag characters"))
    } else if run.contains(['\u{202d}', '\u{202e}']) {
        Some((Status::Fail, "reverses the order in which text is shown"))
    } else if length >= 6 {
        Some((Status::Fail, "has a run of invisible characters"))
    } else if in_latin && !is_harmless {
        Some((Status::Warn, "has an invisible character"))
    } else {
        None
    }
}

impl Sign {
    /// The words around the match. Masking comes before cutting, so that no part of a secret is left.
    pub(super) fn excerpt(&self, mask: impl Fn(&str) -> String) -> String {
        let (lead, rest) = &self.quote;
        let masked = mask(&[lead.as_str(), rest].concat());
        let masked_lead = mask(lead);
        let skip = masked_lead.chars().count().saturating_sub(LEAD);
        let spelled = masked.chars().skip(skip).take(400).map(|c| {
            if is_invisible(c) {
                c.escape_unicode().to_string()
            } else {
                c.into()
            }
        });
        let shown = aq_core::text::one_line(spelled.collect::<String>().trim()).into_owned();
        aq_core::text::clip(&shown, 160).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_has_lower_case_keywords() {
        for rule in &RULES {
            assert!(!rule.regex().is_match(b""), "{}", rule.message);
            assert!(
                rule.keywords
                    .iter()
                    .all(|word| *word == word.to_lowercase()),
                "{}",
                rule.message
            );
        }
    }
}
