//! Keeps text from users, repositories and models from acting as anything but text.

use std::borrow::Cow;

use crate::short_digest;

/// Decodes a file that a person saved: UTF-8, or whatever its byte order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Spells out the characters that would drive a terminal or hide from a reader. Keeps newlines and tabs.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| c != '\n' && c != '\t' && is_hidden(c))
}

/// Like [`printable`], and spells out newlines and tabs too. For paths, titles and table cells.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, is_hidden)
}

/// Cuts `text` to at most `max` characters, the last of which is then an ellipsis.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    if text.chars().nth(max).is_none() {
        return text.into();
    }
    text.chars()
        .take(max.saturating_sub(1))
        .chain((max > 0).then_some('…'))
        .collect::<String>()
        .into()
}

/// The end of `text`, of at most `max_bytes`.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    let start = text.len().saturating_sub(max_bytes);
    &text[text.ceil_char_boundary(start)..]
}

/// `word` as one word for a POSIX shell.
///
/// Installed hook commands are written with this, and Codex stops trusting a hook whose command changes
/// by a byte. So the form is fixed here, where a library's could change with its version.
pub fn shell_word(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-+@".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Wraps `data` for a prompt. The markers carry a digest of the data, so the data cannot close them.
pub fn fence(label: &str, data: &str) -> String {
    let tag = short_digest([label, data]);
    let data = data.strip_suffix('\n').unwrap_or(data);
    format!("<<<{label} {tag}\n{data}\n{label} {tag}>>>\n")
}

/// An error and its causes, as `what failed: why`. A cause that the message has already is not repeated.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

/// "1 file", "2 files", "2 passes".
pub fn count(n: usize, noun: &str) -> String {
    let suffix = match n {
        1 => "",
        _ if noun.ends_with(['s', 'x']) => "es",
        _ => "s",
    };
    format!("{n} {noun}{suffix}")
}

/// Control characters, direction overrides, zero-width spaces, line separators and tag characters.
/// The joiners are left alone, since Persian, Indic scripts and emoji need them.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        || matches!(c, '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

fn escape(text: &str, must_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&must_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if must_escape(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_codes_and_direction_overrides_are_spelled_out() {
        assert_eq!(
            printable("a\x1b[2J\u{202e}b\n\tü"),
            "a\\u{1b}[2J\\u{202e}b\n\tü"
        );
        assert_eq!(one_line("a\nb"), "a\\nb");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(
            [clip("größe", 5), clip("größe", 4), clip("größe", 0)],
            ["größe", "grö…", ""]
        );
    }

    #[test]
    fn data_cannot_close_its_fence_by_quoting_one() {
        let inner = fence("change", "x");
        let closing = fence("change", &inner).lines().last().unwrap().to_owned();
        assert!(!inner.contains(&closing));
    }
}
