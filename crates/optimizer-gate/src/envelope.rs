use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{Error, ErrorKind, shown};
use aq_core::{secrets, text};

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

/// An [`Error`] for a program: the `data` of a failed [`Envelope`].
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// What kind of failure it is.
    #[serde(rename = "error")]
    pub kind: ErrorKind,
    /// What failed, masked and printable.
    pub message: String,
    /// The fields that only some kinds have, such as `validIds`, `inconsistent` and `command`.
    #[serde(flatten)]
    pub details: Box<serde_json::Map<String, Value>>,
}

impl Failure {
    /// A failure of the caller's own. Its message is masked and made printable.
    pub fn new(kind: ErrorKind, message: &str) -> Self {
        let message = text::one_line(&secrets::mask(message)).into_owned();
        Self {
            kind,
            message,
            details: Box::default(),
        }
    }
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        let details = details(error).as_object().cloned().unwrap_or_default();
        Self {
            kind: error.kind(),
            message: error.message(),
            details: details.into(),
        }
    }
}

fn details(error: &Error) -> Value {
    let names =
        |files: &[std::path::PathBuf]| files.iter().map(|file| shown(file)).collect::<Vec<_>>();
    match error {
        Error::Undone { source, .. } | Error::OutcomeUnknown { source } => details(source),
        Error::NothingToApply { .. } => json!({ "validIds": [] }),
        Error::EmptySelection { valid_ids } | Error::UnknownProposal { valid_ids, .. } => {
            json!({ "validIds": valid_ids })
        }
        Error::NobodyToAsk { command } | Error::Denied { command } => json!({ "command": command }),
        Error::Rejected { issues, .. } => json!({ "issues": issues }),
        Error::EditedMidway {
            files, backup_id, ..
        } => json!({ "inconsistent": names(files), "backupId": backup_id }),
        Error::NotPutBack { files, .. } => json!({ "inconsistent": names(files) }),
        Error::ProgramGaveNoResult { status, stderr, .. } => {
            json!({ "exitCode": status.code(), "stderr": stderr })
        }
        Error::NewestBackupUnknown { exit_code } => json!({ "exitCode": exit_code, "stderr": "" }),
        Error::ProgramNotFound { .. } | Error::ProgramFailed(_) => {
            json!({ "exitCode": null, "stderr": "" })
        }
        _ => Value::Null,
    }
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
    pub fn failure(failure: impl Into<Failure>, restoring: bool) -> Self {
        let failure = failure.into();
        Self::new(failure.kind.exit_code(restoring), &failure)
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
