//! Cuts Markdown-like text into lines, sentences and clauses.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// What a line is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Prose,
    /// A list item or a table row.
    Item,
    /// A heading, or a short line that introduces what follows.
    Heading,
    /// Fenced or quoted: someone else's words, or code.
    Quoted,
}

/// A line that is not blank.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line<'a> {
    /// Without its bullet, number or hashes.
    pub text: &'a str,
    pub shape: Shape,
    /// The number of an item or a heading that has one.
    pub number: Option<u8>,
    pub indent: usize,
    pub follows_blank: bool,
}

const MAX_HEADING_BYTES: usize = 60;

pub(crate) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let (mut fenced, mut is_blank) = (false, false);
    text.lines().filter_map(move |raw| {
        let line = raw.trim();
        let follows_blank = std::mem::replace(&mut is_blank, line.is_empty());
        let indent = raw.len() - raw.trim_start().len();
        if (line.starts_with("```") || line.starts_with("~~~")) && !line[3..].contains("```") {
            fenced = !fenced;
            return None;
        }
        let (text, shape) = if fenced || line.starts_with('>') {
            (line, Shape::Quoted)
        } else {
            shape(line)
        };
        text.contains(char::is_alphanumeric).then_some(Line {
            text,
            shape,
            number: number(line).filter(|_| shape != Shape::Quoted),
            indent,
            follows_blank,
        })
    })
}

fn shape(line: &str) -> (&str, Shape) {
    if let Some(title) = line
        .strip_prefix('#')
        .and_then(|rest| rest.trim_start_matches('#').strip_prefix(' '))
    {
        return (without_marker(title).unwrap_or(title), Shape::Heading);
    }
    if let Some(item) = without_marker(line) {
        return (item, Shape::Item);
    }
    let is_bold = line.starts_with("**") && line.ends_with("**") && line.matches("**").count() == 2;
    let introduces = line.trim_end_matches('*').ends_with([':', '：']);
    match line {
        _ if line.starts_with('|') => (line.trim_matches(['|', ' ']), Shape::Item),
        _ if (is_bold || introduces) && line.len() <= MAX_HEADING_BYTES => (line, Shape::Heading),
        _ => (line, Shape::Prose),
    }
}

fn number(line: &str) -> Option<u8> {
    let line = line.trim_start_matches(['#', '*', ' ']);
    let line = line
        .strip_prefix("Step ")
        .or(line.strip_prefix("Phase "))
        .unwrap_or(line);
    let (digits, rest) = line.split_at(line.find(|c: char| !c.is_ascii_digit())?);
    let is_marker = [". ", ") ", ": ", "、"]
        .iter()
        .any(|mark| rest.starts_with(mark));
    digits.parse().ok().filter(|_| is_marker)
}

fn without_marker(line: &str) -> Option<&str> {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = match line.len() - after_number.len() {
        0 => ["- ", "* ", "+ ", "•"]
            .iter()
            .find_map(|bullet| line.strip_prefix(bullet)),
        1 | 2 => [". ", ") ", "、"]
            .iter()
            .find_map(|mark| after_number.strip_prefix(mark)),
        _ => None,
    };
    rest.map(str::trim_start)
}

/// The sentences of a line. A semicolon ends one too.
pub(crate) fn sentences(line: &str) -> impl Iterator<Item = &str> {
    split(line, |before, mark, after| match mark {
        '。' | '！' | '？' | '；' => true,
        '.' => {
            let word = before.rsplit([' ', '(']).next().unwrap_or_default();
            after.starts_with(' ')
                && word.len() > 1
                && !matches!(word, "e.g" | "i.e" | "etc" | "vs" | "cf")
        }
        '!' | '?' | ';' => after.starts_with(' '),
        _ => false,
    })
}

/// The stretches of a line over which a "not" reaches.
pub(crate) fn clauses(line: &str) -> impl Iterator<Item = &str> {
    split(line, |_, mark, after| match mark {
        '。' | '！' | '？' | '；' => true,
        '.' | '!' | ';' => after.starts_with(' '),
        ',' => after.starts_with(" but ") || after.starts_with(" and "),
        _ => false,
    })
}

/// A clause up to the option that it turns down, and from there on: "use this" and ", not that".
pub(crate) fn options(clause: &str) -> (&str, &str) {
    static TURNS_DOWN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(", not | instead of | rather than |而不是").expect("the pattern is valid")
    });
    clause.split_at(
        TURNS_DOWN
            .find(clause)
            .map_or(clause.len(), |found| found.start()),
    )
}

/// A clause up to a condition or an afterthought, whose "not" says nothing of what came before it.
pub(crate) fn main_part(clause: &str) -> Option<&str> {
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(" (?:when|if|because|since|with no) |, no ").expect("the pattern is valid")
    });
    ASIDE.find(clause).map(|found| &clause[..found.start()])
}

/// Splits after each mark for which `ends` holds, given the text on either side.
fn split(line: &str, ends: fn(&str, char, &str) -> bool) -> impl Iterator<Item = &str> {
    let mut rest = line;
    std::iter::from_fn(move || {
        let marks = rest
            .char_indices()
            .filter(|(_, c)| matches!(c, '.' | '!' | '?' | ';' | ',' | '。' | '！' | '？' | '；'));
        let end = marks
            .map(|(at, mark)| (at, mark, at + mark.len_utf8()))
            .find(|&(at, mark, end)| ends(&rest[..at], mark, &rest[end..]))
            .map_or(rest.len(), |(.., end)| end);
        let part;
        (part, rest) = rest.split_at(end);
        (!part.is_empty()).then_some(part.trim())
    })
}

/// Cuts `text` into pieces of at most `max` characters: after a sentence if it can, or a comma, or a word.
pub(crate) fn pieces(text: &str, max: usize) -> impl Iterator<Item = &str> {
    let mut rest = text.trim();
    std::iter::from_fn(move || {
        let limit = if rest.len() <= max {
            None
        } else {
            rest.char_indices().nth(max)
        };
        let end = limit.map_or(rest.len(), |(limit, _)| {
            let after = |mark: &&str| {
                rest[..limit]
                    .rfind(mark)
                    .map(|at| at + mark.len())
                    .filter(|&end| end > limit / 3)
            };
            [". ", "。", "; ", ", ", "，", " "]
                .iter()
                .find_map(after)
                .unwrap_or(limit)
        });
        let piece;
        (piece, rest) = rest.split_at(end);
        (!piece.is_empty()).then_some(piece.trim())
    })
}

/// `text` with plain spaces and line ends, and without a terminal's colours. Pasted text is full of the others.
pub(crate) fn tidy(text: &str) -> Cow<'_, str> {
    static ODD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\r\n?|[\u{a0}\u{2007}\u{2009}\u{202f}]|\x1b\[[0-9;]*[A-Za-z]")
            .expect("the pattern is valid")
    });
    if !ODD.is_match(text) {
        return text.into();
    }
    ODD.replace_all(text, |found: &Captures<'_>| match found[0].as_bytes() {
        [b'\r', ..] => "\n",
        [0x1b, ..] => "",
        _ => " ",
    })
}

/// `text` on one line, without bold marks.
pub(crate) fn plain(text: &str) -> String {
    // Between slashes, two stars are a glob.
    let is_glob = |word: &str| word.contains("**/") || word.contains("/**") || word.contains("***");
    let has_bold = text.contains("**");
    let mut plain = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        if !plain.is_empty() {
            plain.push(' ');
        }
        if has_bold && word.contains("**") && !is_glob(word) {
            plain.extend(word.split("**"));
        } else {
            plain.push_str(word);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_abbreviations_do_not_end_a_sentence() {
        let found: Vec<_> = sentences("Use 10.0.0.1, e.g. for a.rs. Why? 好的。不要动").collect();
        assert_eq!(
            found,
            ["Use 10.0.0.1, e.g. for a.rs.", "Why?", "好的。", "不要动"]
        );
    }

    #[test]
    fn pieces_end_between_words() {
        assert_eq!(
            pieces("one two three four", 9).collect::<Vec<_>>(),
            ["one two", "three", "four"]
        );
        assert_eq!(
            pieces("一二三四五", 2).collect::<Vec<_>>(),
            ["一二", "三四", "五"]
        );
    }
}
