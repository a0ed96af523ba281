use std::path::PathBuf;

use serde::Serialize;

use crate::envelope::Envelope;
use crate::error::shown;
use crate::transaction::{Committed, ResolvedChange, Verification};

/// What came of an approved change.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// A plan or a draft was applied.
    Applied(Applied),
    /// A backup was restored.
    Restored(Restored),
    /// The external program ran, and this is what it said.
    External(Envelope),
}

/// A change that was made and verified.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    /// The plan, unless it was a draft.
    pub plan_id: Option<String>,
    /// The ids of the proposals.
    pub applied: Vec<String>,
    /// The files that were written or deleted.
    pub files: Vec<PathBuf>,
    /// The backup of what they were. `None` if no file had to change.
    pub backup_id: Option<String>,
    /// Whether [`verification`](Self::verification) was made.
    pub verified: bool,
    /// Which check was made, and what it found.
    pub verification: Option<Verification>,
    /// Whether the host must start again to take the change up.
    pub requires_restart: bool,
    /// Never true: the layout is kept.
    pub reformatted: bool,
    /// The command that undoes it.
    pub rollback_hint: Option<String>,
}

/// A backup that was put back, byte for byte.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    /// The files that were written or deleted.
    pub restored: Vec<PathBuf>,
    /// The backup that they came from.
    pub restored_from: String,
    /// The backup of what they replaced. `None` if no file had to change.
    pub backup_id: Option<String>,
    /// The command that undoes it.
    pub rollback_hint: Option<String>,
}

impl Outcome {
    /// The outcome for a program.
    pub fn envelope(&self) -> Envelope {
        match self {
            Self::Applied(applied) => Envelope::new(0, applied),
            Self::Restored(restored) => Envelope::new(0, restored),
            Self::External(envelope) => envelope.clone(),
        }
    }
}

impl Applied {
    pub(crate) fn new(
        change: &ResolvedChange,
        done: Committed,
        plan_id: Option<String>,
        applied: Vec<String>,
    ) -> Self {
        Self {
            plan_id,
            applied,
            files: written(change),
            rollback_hint: done.backup_id.as_deref().map(rollback_command),
            backup_id: done.backup_id,
            verified: done.verification.is_some(),
            verification: done.verification,
            requires_restart: change.requires_restart,
            reformatted: false,
        }
    }
}

impl Restored {
    pub(crate) fn new(change: &ResolvedChange, done: Committed, restored_from: String) -> Self {
        let rollback_hint = done.backup_id.as_deref().map(rollback_command);
        Self {
            restored: written(change),
            restored_from,
            backup_id: done.backup_id,
            rollback_hint,
        }
    }
}

pub(crate) fn rollback_command(backup_id: &str) -> String {
    format!("aq gate rollback --to {backup_id}")
}

fn written(change: &ResolvedChange) -> Vec<PathBuf> {
    change
        .files
        .changed()
        .map(|file| shown(&file.path))
        .collect()
}
