//! Finds the one JSON object in what a model wrote.

use std::fmt;

use serde::de::{DeserializeOwned, Deserializer as _, IgnoredAny, MapAccess, Visitor};
use serde_json::{Deserializer, Value};

/// How many times over the text may be read in the search, which keeps the cost linear.
const MAX_REREADS: usize = 16;

/// Why an answer cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AnswerError {
    /// There is no text.
    #[error("the answer is empty")]
    Empty,
    /// There is only prose, or JSON of another kind.
    #[error("the answer holds no JSON object of the requested schema")]
    NoObject,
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
pub fn parse_answer<T: DeserializeOwned>(text: &str, key: &str) -> Result<T, AnswerError> {
    if text.trim().is_empty() {
        return Err(AnswerError::Empty);
    }
    let mut found: Option<Value> = None;
    // A local reasoning model thinks aloud first, often with a draft of the object.
    let mut rest = match text.trim_start().strip_prefix("<think>") {
        Some(thinking) => {
            thinking
                .split_once("</think>")
                .ok_or(AnswerError::Unfinished)?
                .1
        }
        None => text,
    };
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
                let lines: usize = rest
                    .split_inclusive('\n')
                    .take(error.line().saturating_sub(1))
                    .map(str::len)
                    .sum();
                let read = rest.floor_char_boundary(lines + error.column());
                if rest[..read].contains(&format!("\"{key}\"")) {
                    return Err(AnswerError::Shape(error.to_string()));
                }
                budget = budget.checked_sub(read).ok_or(AnswerError::NoObject)?;
                rest = &rest[1..];
            }
            None => break,
        }
    }
    serde_json::from_value(found.ok_or(AnswerError::NoObject)?)
        .map_err(|error| AnswerError::Shape(error.to_string()))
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
    fn an_object_inside_a_broken_answer_is_not_taken_for_the_answer() {
        assert!(matches!(
            parse(r#"{"a": oops, "quote": {"a": 1}}"#),
            Err(AnswerError::Shape(_))
        ));
    }
}
