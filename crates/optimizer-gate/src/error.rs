use std::io;
use std::path::{Path, PathBuf};

use aq_core::os::StoreError;
use aq_core::{secrets, text};
use serde::Serialize;

/// Why the gate did not do what it was asked. As JSON, it is the `data` of a failed [`Envelope`](crate::Envelope).
#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What kind of failure it is.
    #[serde(rename = "error")]
    pub kind: ErrorKind,
    /// What failed and what to do next, masked and printable.
    pub message: String,
    /// The fields that only some kinds have, such as `validIds`, `inconsistent` and `command`.
    #[serde(flatten)]
    pub details: Box<serde_json::Map<String, serde_json::Value>>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no config at all.
    ConfigNotFound,
    /// A file that had to be read could not be.
    Unreadable,
    /// No plan has this id.
    PlanNotFound,
    /// The stored plan is not what its id says.
    PlanCorrupt,
    /// A file changed after the plan was made, or after the question was asked.
    Stale,
    /// The selection is empty, or names a proposal that cannot be applied.
    BadSelection,
    /// The change failed or was rejected, and every file is as it was.
    RolledBack,
    /// Another writer holds the lock.
    Locked,
    /// The change cannot be made safely. Nothing was written.
    Precondition,
    /// The change failed, and so did undoing it.
    RollbackFailed,
    /// A change was interrupted, and someone has edited one of its files since.
    Conflict,
    /// No backup has this id.
    BackupNotFound,
    /// Nobody could be asked.
    ApprovalRequired,
    /// The answer was not yes.
    ApprovalDenied,
    /// The external program gave no result.
    CliFailed,
    /// The arguments make no sense.
    Usage,
}

impl ErrorKind {
    /// The name that it has in JSON.
    pub fn slug(self) -> &'static str {
        self.contract().0
    }

    /// Its exit code, which for one kind depends on whether a backup was being restored.
    pub(crate) fn exit_code(self, restoring: bool) -> u8 {
        if restoring && self == Self::RollbackFailed {
            2
        } else {
            self.contract().1
        }
    }

    fn contract(self) -> (&'static str, u8) {
        match self {
            Self::BackupNotFound => ("not-found", 1),
            Self::ConfigNotFound => ("config-not-found", 2),
            Self::Unreadable => ("unreadable", 2),
            Self::PlanNotFound => ("plan-not-found", 2),
            Self::PlanCorrupt => ("plan-corrupt", 2),
            Self::CliFailed => ("cli-failed", 2),
            Self::Stale => ("plan-stale", 3),
            Self::BadSelection => ("bad-selection", 4),
            Self::RolledBack => ("apply-rolled-back", 5),
            Self::Locked => ("apply-locked", 6),
            Self::Precondition => ("apply-precondition", 7),
            Self::RollbackFailed | Self::Conflict => ("rollback-failed", 8),
            Self::ApprovalRequired => ("approval-required", 9),
            Self::ApprovalDenied => ("approval-denied", 9),
            Self::Usage => ("usage", 64),
        }
    }
}

impl Serialize for ErrorKind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.slug())
    }
}

impl Error {
    /// An error whose message is masked and made printable.
    pub fn new(kind: ErrorKind, message: impl AsRef<str>) -> Self {
        let message = text::one_line(&secrets::mask(message.as_ref())).into_owned();
        Self {
            kind,
            message,
            details: Box::default(),
        }
    }

    pub(crate) fn with(mut self, field: &str, value: impl Serialize) -> Self {
        self.details.insert(
            field.to_owned(),
            serde_json::to_value(value).unwrap_or_default(),
        );
        self
    }

    /// The same failure, met where it means something else.
    pub(crate) fn into_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn precondition(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::Precondition, message)
    }

    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| {
            Self::new(
                ErrorKind::Unreadable,
                format!("cannot read {}: {cause}", path.display()),
            )
        }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::precondition(format!("cannot write {}: {cause}", path.display()))
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::precondition(error.to_string())
    }
}

/// A path that JSON can hold and a terminal can show.
pub(crate) fn shown(path: &Path) -> PathBuf {
    text::one_line(&path.to_string_lossy()).into_owned().into()
}
