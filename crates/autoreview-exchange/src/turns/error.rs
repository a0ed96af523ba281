use std::path::PathBuf;

use aq_core::os::StoreError;

/// Why a turn could not be followed. None of these is a judgement of the code.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TurnError {
    /// Neither the event nor an earlier one named a folder.
    #[error("the host did not say where the agent works")]
    NoFolder,
    /// The rules are to come from outside the work tree, and are not there.
    #[error("there is no rules file {}; check `rulesPath`", .0.display())]
    NoRules(PathBuf),
    /// The system gave no random bytes for the key that hides secrets.
    #[error("cannot make a key to hide secrets with")]
    NoRandomness(#[source] std::io::Error),
    /// The files could not be read or compared.
    #[error(transparent)]
    WorkTree(#[from] crate::error::Error),
    /// A record could not be read or written.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl TurnError {
    /// With its causes.
    pub(super) fn describe(&self) -> String {
        aq_core::secrets::mask(&aq_core::text::with_causes(self)).into_owned()
    }
}
