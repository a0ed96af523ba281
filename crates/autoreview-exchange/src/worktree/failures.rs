//! Remembers on which trees a check failed, so that a later change is not blamed for it.

use aq_core::os::Versioned;
use serde::{Deserialize, Serialize};

use super::{Workspace, WorkspaceSnapshot};
use crate::checks::{CheckRun, CheckStatus};
use crate::error::Error;

const NAME: &str = "failures";
const KEEP: usize = 100;

/// Digests of a tree and a command, the oldest first.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Failures(Vec<String>);

impl Versioned for Failures {
    const VERSION: u32 = 1;
}

impl Failures {
    /// What cannot be read is not known, and then the change takes the blame.
    pub(crate) fn load(workspace: &Workspace) -> Self {
        workspace
            .store()
            .load(NAME)
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    pub(crate) fn has(&self, snapshot: &WorkspaceSnapshot, run: &str) -> bool {
        self.0.contains(&key(snapshot, run))
    }
}

impl Workspace {
    /// Remembers how the checks went on the files of `snapshot`.
    pub fn note_checks(
        &self,
        snapshot: &WorkspaceSnapshot,
        runs: &[CheckRun],
    ) -> Result<(), Error> {
        let known = Failures::load(self).0;
        let with = |status| {
            runs.iter()
                .filter(move |run| run.status == status && !run.is_judged_by_lines)
                .map(|run| key(snapshot, &run.run))
        };
        let mut keys = known.clone();
        keys.retain(|key| with(CheckStatus::Passed).all(|passed| passed != *key));
        keys.extend(with(CheckStatus::Failed).filter(|key| !known.contains(key)));
        keys.drain(..keys.len().saturating_sub(KEEP));
        if keys != known && self.repository.is_some() {
            self.store().save(NAME, &Failures(keys))?;
        }
        Ok(())
    }
}

fn key(snapshot: &WorkspaceSnapshot, run: &str) -> String {
    aq_core::digest([&snapshot.git.tree, run])
}
