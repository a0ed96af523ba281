//! Has the model show that it saw the start of each message.
//!
//! A server that cuts a prompt usually drops its start, and need not report a token count that gives this away.
//! So each message starts with a mark, which occurs nowhere else, and the schema gains a field for it. The schema
//! is enforced apart from the prompt: a model that was not shown a mark still has to fill its field, and cannot.
//! A scripted server answers without these fields, which is no sign either way.

use aq_core::model::{Request, closing_object, parse_answer};
use serde_json::{Map, Value, json};

const SYSTEM_FIELD: &str = "system_mark";
const USER_FIELD: &str = "user_mark";
const FIELDS: [&str; 2] = [SYSTEM_FIELD, USER_FIELD];

const INSTRUCTION: &str =
    "system_mark, user_mark: copy the values on the first lines of this message and the user's.";

/// What an answer says about the marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Echo {
    /// It has no field for them.
    Absent,
    Repeated,
    /// It has a field for one, with something else in it.
    Missed,
}

/// `request` with its marks. It is left as it is if its schema lists no fields.
pub(super) fn add_to(request: &Request) -> Request {
    let mut marked = request.clone();
    if !request.schema["properties"].is_object() || !request.schema["required"].is_array() {
        return marked;
    }
    for field in FIELDS {
        marked.schema["properties"][field] = json!({"type": "string"});
        if let Some(required) = marked.schema["required"].as_array_mut() {
            required.push(field.into());
        }
    }
    let [system_line, user_line] = FIELDS.map(|field| format!("{field}: {}", mark(request, field)));
    let system = request.system.trim_end();
    marked.system = format!("{system_line}\n{system}\n\n{INSTRUCTION}");
    marked.prompt = format!("{user_line}\n{}", request.prompt);
    marked
}

/// Checks the marks in `answer`, which is for `request` as it was before they were added.
///
/// A bare JSON object loses their fields, so that it fits the caller's schema.
pub(super) fn take_from(answer: &mut String, request: &Request) -> Echo {
    let with_field = |field| parse_answer::<Map<String, Value>>(answer, field).ok();
    let Some(mut fields) = FIELDS.into_iter().find_map(with_field) else {
        return Echo::Absent;
    };
    let mut echo = Echo::Repeated;
    for field in FIELDS {
        let said = fields.shift_remove(field).unwrap_or_default();
        if !said.to_string().contains(&mark(request, field)) {
            echo = Echo::Missed;
        }
    }
    if closing_object(answer) == Some(answer.trim()) {
        *answer = Value::Object(fields).to_string();
    }
    echo
}

/// A mark depends only on the instructions, so the start of a prompt stays the same for a provider's cache.
fn mark(request: &Request, field: &str) -> String {
    format!("{:.6}", aq_core::short_digest([field, &request.system]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{MARKS_BYTES, instructions};

    #[test]
    fn the_marks_fit_the_room_that_a_plan_keeps_for_them() {
        let request = Request::new::<aq_core::lookup::Lookup>("review", "Be brief.", "Review.");
        let bytes = |request: &Request| instructions(request).len() + request.prompt.len();
        let added = bytes(&add_to(&request)) - bytes(&request);
        assert!((1..=MARKS_BYTES).contains(&added), "{added}");
    }
}
