//! Finds where a value ends. Positions are byte offsets, and no value spans lines.

use std::ops::Range;

pub(super) const QUOTES: [char; 3] = ['"', '\'', '`'];

/// What may stand before a string's opening quote.
#[rustfmt::skip]
const STRING_PREFIXES: [&str; 16] = [
    "[]byte(", "String::from(", "new String(", "SecretStr(", "SecretString::from(", "Buffer.from(", "Some(",
    "r#", "b", "r", "u", "f", "L", "N", "@", "$",
];

/// How far back a line is read to tell whether a place is inside a string.
const LOOK_BEHIND: usize = 300;

/// The content of the string that opens at `start`.
pub(super) fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..];
    let opens = |rest: &&str| rest.trim_start_matches('\\').starts_with(QUOTES);
    let unprefixed = STRING_PREFIXES
        .iter()
        .filter_map(|prefix| rest.strip_prefix(prefix));
    let rest = unprefixed.chain([rest]).find(opens)?;
    // Inside another string, the quotes are escaped.
    let delimiter = ["\"\"\"", "'''", "\\\"", "\\'", "\"", "'", "`"]
        .into_iter()
        .find(|delimiter| rest.starts_with(delimiter))?;
    let content = &rest[delimiter.len()..];
    let begin = text.len() - content.len();
    if closes_a_string(text, begin - 1) {
        return None;
    }
    Some(begin..begin + closing(content, delimiter)?)
}

/// The run from `start` up to the first character that `ends` it, or the end of the line.
pub(super) fn until(text: &str, start: usize, ends: impl Fn(char) -> bool) -> Range<usize> {
    let rest = &text[start..];
    let length = rest.find(|c| matches!(c, '\n' | '\r') || ends(c));
    start..start + length.unwrap_or(rest.len())
}

/// The word at `start`, without the punctuation of the sentence or the call around it.
pub(super) fn word(text: &str, start: usize) -> Range<usize> {
    let ends =
        |c: char| c.is_whitespace() || QUOTES.contains(&c) || c == '\\' || is_wide_punctuation(c);
    let run = until(text, start, ends);
    let mut value = text[run].trim_end_matches([',', ';', '.', ':']);
    if !value.contains(['(', '[', '{']) {
        value = value.trim_end_matches([')', ']', '}', ',', ';', '.']);
    }
    start..start + value.len()
}

/// The rest of the line from `start`, without a comment.
pub(super) fn rest_of_line(text: &str, start: usize) -> Range<usize> {
    let line = &text[until(text, start, |_| false)];
    let comment = [" #", "\t#", " ;", " //"]
        .iter()
        .filter_map(|mark| line.find(mark))
        .min();
    let value = line[..comment.unwrap_or(line.len())].trim_end_matches([' ', '\t', '\\']);
    start..start + value.len()
}

/// Three or more groups of equal length, as providers print an app password: `abCD efGH ijKL 1mNO`.
pub(super) fn groups(text: &str, start: usize) -> Option<Range<usize>> {
    const MAX_GROUPS: usize = 12;
    let is_group_part = |c: char| c.is_ascii_alphanumeric();
    let size = until(text, start, |c| !is_group_part(c)).len();
    if !(4..=6).contains(&size) {
        return None;
    }
    let (mut end, mut count) = (start + size, 1);
    while count < MAX_GROUPS
        && text[end..].starts_with(' ')
        && until(text, end + 1, |c| !is_group_part(c)).len() == size
    {
        end += 1 + size;
        count += 1;
    }
    let has_digit = text[start..end].contains(|c: char| c.is_ascii_digit());
    (count >= 4 || count == 3 && has_digit).then_some(start..end)
}

/// The lines after the one with `position` that are indented further than `indent`, each without its indentation.
pub(super) fn block(text: &str, position: usize, indent: usize) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut start = position;
    for (number, line) in text[position..].split_inclusive('\n').enumerate() {
        let content = line.trim();
        let depth = line.len() - line.trim_start().len();
        if number > 0 && !content.is_empty() {
            if depth <= indent {
                break;
            }
            lines.push(start + depth..start + depth + content.len());
        }
        start += line.len();
    }
    lines
}

/// What stands before `position` on its line, or the end of that if the line is long.
pub(super) fn line_before(text: &str, position: usize) -> &str {
    let before = crate::text::tail(&text[..position], LOOK_BEHIND);
    before.rsplit('\n').next().unwrap_or_default()
}

/// Whether the quote at `position` ends a string, as the second of `"Password: " + name + "!"` does.
fn closes_a_string(text: &str, position: usize) -> bool {
    let quote = char::from(text.as_bytes()[position]);
    let is_open = line_before(text, position).matches(quote).count() % 2 == 1;
    let continues_as_code = |c: char| " +),;.]}%<>".contains(c);
    is_open && text[position + 1..].starts_with(continues_as_code)
}

/// Where the string with `content` ends, if it does so on its line.
fn closing(content: &str, delimiter: &str) -> Option<usize> {
    let mut characters = content.char_indices();
    while let Some((index, c)) = characters.next() {
        let rest = &content[index..];
        // SQL and YAML double a quote that belongs to the value.
        if delimiter == "'" && index > 0 && rest.starts_with("''") {
            characters.next();
        } else if rest.starts_with(delimiter) {
            return Some(index);
        } else if c == '\\' && !rest[1..].starts_with('\n') {
            characters.next();
        } else if c == '\n' {
            break;
        }
    }
    None
}

fn is_wide_punctuation(c: char) -> bool {
    "，。、；！？」”）".contains(c)
}
