//! Why the gate did not do what it was asked.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use aq_core::os::{Host, ProcessError, StoreError};
use aq_core::{secrets, text};
use serde::Serialize;

use crate::document::{DocumentError, KeyPath};

/// A failure of the gate. [`kind`](Self::kind) sorts these into the cases that a caller treats alike.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum Error {
    #[error("found no config of {host} ({})", none_of(looked_for))]
    ConfigNotFound {
        host: Host,
        looked_for: Vec<PathBuf>,
    },
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Store(#[from] StoreError),

    #[error("{} does not parse", path.display())]
    Syntax {
        path: PathBuf,
        source: DocumentError,
    },
    #[error("cannot edit {}", path.display())]
    Edit {
        path: PathBuf,
        source: DocumentError,
    },
    #[error("aq cannot edit `{key}` in {}: {reason}", path.display())]
    KeyNotEditable {
        path: PathBuf,
        key: KeyPath,
        reason: String,
    },
    #[error("aq cannot edit {}: {reason}", path.display())]
    ConfigNotEditable { path: PathBuf, reason: String },
    #[error("{variable}=1 marks the config as read-only; change it where it is made")]
    ReadOnly { variable: &'static str },
    #[error("the change cannot be made")]
    CannotChange { source: Box<Error> },

    #[error("cannot plan for a broken config ({reason})")]
    BrokenConfig { reason: String },
    #[error("plan {plan_id:?} does not exist")]
    PlanNotFound { plan_id: String },
    #[error("plan {plan_id:?} was altered after it was made")]
    PlanAltered { plan_id: String },
    #[error("plan {plan_id:?} cannot be read")]
    PlanUnreadable { plan_id: String, source: StoreError },
    #[error("plan {plan_id} is out of date ({reason})")]
    PlanOutdated { plan_id: String, reason: String },
    #[error("plan {plan_id} has no change to apply")]
    NothingToApply { plan_id: String },
    #[error("the selection is empty{}", pick_from(valid_ids))]
    EmptySelection { valid_ids: Vec<String> },
    #[error("plan {plan_id} has no change {id:?}{}", pick_from(valid_ids))]
    UnknownProposal {
        plan_id: String,
        id: String,
        valid_ids: Vec<String>,
    },

    #[error("this needs a person's yes, and there is nobody to ask; nothing was changed")]
    NobodyToAsk { command: String },
    #[error("the change was not approved; nothing was changed")]
    Denied { command: String },

    #[error("another aq is changing a config; try again when it is done")]
    Busy,
    #[error("another program holds {}; try again when it is done", path.display())]
    Locked { path: PathBuf },
    #[error("{} changed while aq was at work; start again", path.display())]
    FileChanged { path: PathBuf },
    #[error("{} has other hard links, which would keep the old content; make them symbolic links", path.display())]
    HardLinked { path: PathBuf },
    #[error("cannot keep {what} of {}", path.display())]
    MetadataNotKept {
        path: PathBuf,
        what: String,
        source: io::Error,
    },
    #[error("{} does not read back as it was written", path.display())]
    ReadBackDiffers { path: PathBuf },
    #[error("the change could not be verified, so it was not made: {reason}")]
    ValidatorUnusable { reason: String },
    #[error("the change could not be verified: {reason}")]
    NotVerified { reason: String },
    #[error("the change was refused, since `{by}` finds something new in it: {}", issues.join("; "))]
    Rejected {
        by: &'static str,
        issues: Vec<String>,
    },
    #[error("aq has left every file as it found it")]
    Undone {
        had_written: bool,
        source: Box<Error>,
    },
    #[error(
        "{} was edited during a change that did not finish, so aq has left it alone. \
         The versions before and after that change are in {}",
        list(files), copies.display()
    )]
    EditedMidway {
        files: Vec<PathBuf>,
        copies: PathBuf,
        backup_id: String,
    },
    #[error("{} could not be put back, and the old content is in {}", list(files), copies.display())]
    NotPutBack {
        files: Vec<PathBuf>,
        copies: PathBuf,
        source: Option<Box<Error>>,
    },

    #[error("no backup could be made, so nothing was changed")]
    BackupNotMade { source: Box<Error> },
    #[error("there is no backup to restore; one is made whenever a config is changed")]
    NoBackups,
    #[error("there is no backup {backup_id:?}")]
    BackupNotFound { backup_id: String },
    #[error("the backup {} is missing or damaged; pick another", path.display())]
    BackupDamaged { path: PathBuf },

    #[error("cannot find {name:?} on PATH")]
    ProgramNotFound { name: String },
    #[error(transparent)]
    ProgramFailed(ProcessError),
    #[error("{} gave no JSON result ({status})", program.display())]
    ProgramGaveNoResult {
        program: PathBuf,
        status: ExitStatus,
        stderr: String,
    },
    #[error("cannot tell which backup is the newest")]
    NewestBackupUnknown { exit_code: u8 },
    #[error("the program may have changed the config, so audit it")]
    OutcomeUnknown { source: Box<Error> },
}

/// The kinds of [`Error`]. Each has a name in JSON and an exit code.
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
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::ConfigNotFound { .. } => ErrorKind::ConfigNotFound,
            Self::Read { .. } => ErrorKind::Unreadable,
            Self::Write { .. }
            | Self::Store(_)
            | Self::Syntax { .. }
            | Self::Edit { .. }
            | Self::KeyNotEditable { .. }
            | Self::ConfigNotEditable { .. }
            | Self::ReadOnly { .. }
            | Self::CannotChange { .. }
            | Self::BrokenConfig { .. }
            | Self::HardLinked { .. }
            | Self::MetadataNotKept { .. }
            | Self::ReadBackDiffers { .. }
            | Self::ValidatorUnusable { .. }
            | Self::BackupNotMade { .. }
            | Self::BackupDamaged { .. } => ErrorKind::Precondition,
            Self::PlanNotFound { .. } => ErrorKind::PlanNotFound,
            Self::PlanAltered { .. } | Self::PlanUnreadable { .. } => ErrorKind::PlanCorrupt,
            Self::PlanOutdated { .. } | Self::FileChanged { .. } => ErrorKind::Stale,
            Self::NothingToApply { .. }
            | Self::EmptySelection { .. }
            | Self::UnknownProposal { .. } => ErrorKind::BadSelection,
            Self::NobodyToAsk { .. } => ErrorKind::ApprovalRequired,
            Self::Denied { .. } => ErrorKind::ApprovalDenied,
            Self::Busy | Self::Locked { .. } => ErrorKind::Locked,
            Self::NotVerified { .. } | Self::Rejected { .. } => ErrorKind::RolledBack,
            Self::Undone {
                had_written,
                source,
            } => match source.kind() {
                ErrorKind::Precondition if *had_written => ErrorKind::RolledBack,
                kind => kind,
            },
            Self::EditedMidway { .. } => ErrorKind::Conflict,
            Self::NotPutBack { .. } => ErrorKind::RollbackFailed,
            Self::NoBackups | Self::BackupNotFound { .. } => ErrorKind::BackupNotFound,
            Self::ProgramNotFound { .. }
            | Self::ProgramFailed(_)
            | Self::ProgramGaveNoResult { .. }
            | Self::NewestBackupUnknown { .. }
            | Self::OutcomeUnknown { .. } => ErrorKind::CliFailed,
        }
    }

    /// The error and its causes as one line, masked and printable.
    pub fn message(&self) -> String {
        text::one_line(&secrets::mask(&text::with_causes(self))).into_owned()
    }

    /// The same failure, met while preparing a change.
    pub(crate) fn while_changing(self) -> Self {
        Self::CannotChange {
            source: self.into(),
        }
    }

    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Read {
            path: path.to_owned(),
            source,
        }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Write {
            path: path.to_owned(),
            source,
        }
    }
}

/// A path that JSON can hold and a terminal can show.
pub(crate) fn shown(path: &Path) -> PathBuf {
    text::one_line(&path.to_string_lossy()).into_owned().into()
}

fn list(files: &[PathBuf]) -> String {
    let names: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    names.join(", ")
}

fn none_of(files: &[PathBuf]) -> String {
    match files {
        [] => "HOME is not set".to_owned(),
        files => format!("no {}", list(files)),
    }
}

fn pick_from(ids: &[String]) -> String {
    match ids {
        [] => String::new(),
        ids => format!("; pick from {}", ids.join(", ")),
    }
}
