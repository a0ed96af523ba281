use serde::Serialize;
use serde_json::{Value, json};

use crate::Error;

/// The version of the native results' fields.
const SCHEMA_VERSION: u32 = 1;

/// What every verb returns to a program, from either back end.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "format", rename = "json", rename_all = "camelCase")]
pub struct Envelope {
    /// Whether the exit code is 0.
    pub ok: bool,
    /// The exit code.
    pub exit_code: u8,
    /// The result, or `{error, message, ...}`.
    pub data: Value,
    /// What else a reader must know, such as that an interrupted change was undone first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Envelope {
    /// Wraps one of this crate's results.
    pub fn new(exit_code: u8, result: &impl Serialize) -> Self {
        let mut data = json!({ "schemaVersion": SCHEMA_VERSION });
        if let (Some(data), Ok(Value::Object(fields))) =
            (data.as_object_mut(), serde_json::to_value(result))
        {
            data.extend(fields);
        }
        Self::verbatim(exit_code, data)
    }

    /// Wraps a failure. `restoring` says whether the verb was `rollback`, which has exit codes of its own.
    pub fn failure(error: &Error, restoring: bool) -> Self {
        Self::new(error.kind.exit_code(restoring), error)
    }

    pub(crate) fn verbatim(exit_code: u8, data: Value) -> Self {
        Self {
            ok: exit_code == 0,
            exit_code,
            data,
            notes: Vec::new(),
        }
    }
}
