//! Finds the one JSON object in what a model wrote.

use std::fmt;
use std::ops::Range;

use serde::de::{DeserializeOwned, Deserializer as _, IgnoredAny, MapAccess, Visitor};
use serde_json::{Deserializer, Value};

/// How many times over the text may be read in the search, which keeps the cost linear.
const MAX_REREADS: usize = 16;

/// The tags around the reasoning that a model writes before its answer.
const REASONING_TAGS: [(&str, &str); 8] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis", "<|channel|>final"),
];

/// Why an answer cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AnswerError {
    /// There is no text.
    #[error("the answer is empty")]
    Empty,
    /// There is only prose.
    #[error("the answer holds no JSON object of the requested schema")]
    NoObject,
    /// There is a JSON object, and it lacks this field.
    #[error("the answer does not fit the schema: missing field `{0}`")]
    MissingField(String),
    /// The text ends inside an object.
    #[error("the answer ends in the middle of its JSON")]
    Unfinished,
    /// There is no telling which object is meant.
    #[error("the answer holds two different JSON objects, or a field twice")]
    Ambiguous,
    /// The object does not fit the schema.
    #[error("the answer does not fit the schema: {0}")]
    Shape(String),
}

/// Parses the object in `text` that has the field `key`, whether it is bare, fenced or among prose.
///
/// Reasoning before the answer is skipped, with any draft of the object that it holds.
pub fn parse_answer<T: DeserializeOwned>(text: &str, key: &str) -> Result<T, AnswerError> {
    if text.trim().is_empty() {
        return Err(AnswerError::Empty);
    }
    let mut found: Option<Value> = None;
    let mut if_none = AnswerError::NoObject;
    let mut rest = after_reasoning(text)?;
    let mut budget = text.len().saturating_mul(MAX_REREADS);
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        match values.next() {
            Some(Ok(value)) => {
                let written;
                (written, rest) = rest.split_at(values.byte_offset());
                let Some(fields) = value.as_object().filter(|fields| fields.contains_key(key))
                else {
                    if_none = AnswerError::MissingField(key.to_owned());
                    continue;
                };
                // Of a field that is given twice, only the last would count.
                let repeats_a_field = Deserializer::from_str(written).deserialize_map(Count).ok()
                    != Some(fields.len());
                if repeats_a_field || found.as_ref().is_some_and(|first| *first != value) {
                    return Err(AnswerError::Ambiguous);
                }
                found = Some(value);
            }
            // A later object that breaks off may have been a correction of the earlier one.
            Some(Err(error)) if error.is_eof() && rest.contains('"') => {
                return Err(AnswerError::Unfinished);
            }
            Some(Err(error)) => {
                let read = bytes_read(rest, &error);
                if rest[..read].contains(&format!("\"{key}\"")) {
                    return Err(AnswerError::Shape(error.to_string()));
                }
                budget = budget.checked_sub(read).ok_or(AnswerError::NoObject)?;
                rest = &rest[1..];
            }
            None => break,
        }
    }
    serde_json::from_value(found.ok_or(if_none)?)
        .map_err(|error| AnswerError::Shape(error.to_string()))
}

/// The JSON object with which `text` ends, before any white space or code fence.
pub fn closing_object(text: &str) -> Option<&str> {
    let text = text.trim_end().trim_end_matches('`').trim_end();
    match pieces(text).ok()?.pop()? {
        Piece::Object(range) => Some(&text[range]),
        Piece::Prose(_) => None,
    }
}

/// What follows the model's reasoning.
///
/// Many chat templates put the opening tag in the prompt, so the closing tag alone marks the end. A tag inside a
/// JSON object does not count: there it is a quotation from the code under review.
fn after_reasoning(text: &str) -> Result<&str, AnswerError> {
    let end_of_tag = |piece: &Piece| {
        let Piece::Prose(range) = piece else {
            return None;
        };
        let prose = &text[range.clone()];
        REASONING_TAGS
            .iter()
            .filter_map(|(_, closing)| Some(range.start + prose.rfind(closing)? + closing.len()))
            .max()
    };
    let opens_reasoning = REASONING_TAGS
        .iter()
        .any(|(opening, _)| text.trim_start().starts_with(opening));
    match pieces(text)?.iter().rev().find_map(end_of_tag) {
        Some(end) => Ok(&text[end..]),
        None if opens_reasoning => Err(AnswerError::Unfinished),
        None => Ok(text),
    }
}

/// A stretch of a model's text.
enum Piece {
    Object(Range<usize>),
    Prose(Range<usize>),
}

/// Divides `text` into its well-formed JSON objects and what lies between them.
fn pieces(text: &str) -> Result<Vec<Piece>, AnswerError> {
    let mut pieces = Vec::new();
    let mut budget = text.len().saturating_mul(MAX_REREADS);
    let mut prose_start = 0;
    let mut position = 0;
    while let Some(offset) = text[position..].find('{') {
        let start = position + offset;
        let mut values = Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
        if let Some(Err(error)) = values.next() {
            let read = bytes_read(&text[start..], &error);
            budget = budget.checked_sub(read).ok_or(AnswerError::NoObject)?;
            position = start + 1;
            continue;
        }
        position = start + values.byte_offset();
        pieces.push(Piece::Prose(prose_start..start));
        pieces.push(Piece::Object(start..position));
        prose_start = position;
    }
    if prose_start < text.len() {
        pieces.push(Piece::Prose(prose_start..text.len()));
    }
    Ok(pieces)
}

/// How far the parser got in `text` before `error`.
fn bytes_read(text: &str, error: &serde_json::Error) -> usize {
    let whole_lines: usize = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1))
        .map(str::len)
        .sum();
    text.floor_char_boundary(whole_lines + error.column())
}

/// Counts an object's fields as they are written.
struct Count;

impl<'de> Visitor<'de> for Count {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<usize, A::Error> {
        Ok(std::iter::from_fn(|| map.next_entry::<IgnoredAny, IgnoredAny>().ok()?).count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Value, AnswerError> {
        parse_answer(text, "a")
    }

    #[test]
    fn an_object_is_found_among_prose_and_stray_braces() {
        let text = "Checked {3} files, {\"other\": 1}.\n```json\n{\"a\": \"}\"}\n```\nDone :} {\"a\": \"}\"}";
        assert_eq!(parse(text), Ok(serde_json::json!({"a": "}"})));
    }

    #[test]
    fn a_draft_among_the_thoughts_is_no_answer() {
        assert_eq!(
            parse(r#"<think>Perhaps {"a": 1}.</think> {"a": 2}"#),
            Ok(serde_json::json!({"a": 2}))
        );
    }

    #[test]
    fn reasoning_ends_at_its_closing_tag_whatever_it_holds() {
        let drafts = [
            r#"{"a": 1}"#,
            r#"{"a": [oops"#,
            r#"{"a": "open"#,
            "fn f() {",
        ];
        for (opening, closing) in REASONING_TAGS {
            for draft in drafts {
                for opening in [opening, ""] {
                    let text = format!(r#"{opening}Perhaps {draft}{closing} {{"a": 2}}"#);
                    assert_eq!(parse(&text), Ok(serde_json::json!({"a": 2})), "{text}");
                }
            }
        }
        assert_eq!(parse(r#"{"a": 1}</think>"#), Err(AnswerError::NoObject));
    }

    #[test]
    fn a_tag_that_the_answer_quotes_ends_nothing() {
        let answer = serde_json::json!({"a": "split(\"</think>\") {}"});
        assert_eq!(parse(&answer.to_string()), Ok(answer.clone()));
        assert_eq!(parse(&format!("Hm.</think>{answer}")), Ok(answer));
    }

    #[test]
    fn only_an_object_at_the_very_end_closes_a_text() {
        let text = "Maybe {\"a\": 1}. No:\n```json\n{\"a\": {\"b\": 2}}\n```\n";
        assert_eq!(closing_object(text), Some(r#"{"a": {"b": 2}}"#));
        assert_eq!(closing_object(r#"{"a": 1} But wait"#), None);
    }

    #[test]
    fn anything_but_exactly_one_object_is_an_error() {
        assert_eq!(parse(" \n"), Err(AnswerError::Empty));
        assert_eq!(parse("**Nothing to fix.**"), Err(AnswerError::NoObject));
        assert_eq!(parse(r#"{"a": 1} {"a": 2}"#), Err(AnswerError::Ambiguous));
        assert_eq!(parse(r#"{"a": [1], "a": []}"#), Err(AnswerError::Ambiguous));
        assert_eq!(
            parse(r#"<think>Perhaps {"a": 1}"#),
            Err(AnswerError::Unfinished)
        );
        assert_eq!(
            parse(r#"{"a": 1} no, rather {"a": [2"#),
            Err(AnswerError::Unfinished)
        );
    }

    #[test]
    fn an_object_without_the_field_is_told_which_it_lacks() {
        let message = parse("{}").unwrap_err().to_string();
        assert_eq!(
            message,
            "the answer does not fit the schema: missing field `a`"
        );
    }

    #[test]
    fn an_object_inside_a_broken_answer_is_not_taken_for_the_answer() {
        assert!(matches!(
            parse(r#"{"a": oops, "quote": {"a": 1}}"#),
            Err(AnswerError::Shape(_))
        ));
    }
}
