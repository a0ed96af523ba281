//! Remembers on which trees a check failed, so that a later change is not blamed for it.

use aq_core::os::Versioned;
use serde::{Deserialize, Serialize};

use super::{Moment, Workspace};
use crate::{CheckRun, CheckStatus, Error};

const NAME: &str = "failures";
const KEEP: usize = 100;

/// Digests of a tree and a command, the oldest first.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Failures(Vec<String>);

impl Versioned for Failures {
    const VERSION: u32 = 1;
}

impl Failures {
    /// What cannot be read is not known, and then the change takes the blame.
    pub(super) fn load(workspace: &Workspace) -> Self {
        workspace
            .store()
            .load(NAME)
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    pub(super) fn has(&self, moment: &Moment, run: &str) -> bool {
        self.0.contains(&key(moment, run))
    }
}

impl Workspace {
    /// Remembers how the checks went on the files of `moment`.
    pub fn note_checks(&self, moment: &Moment, runs: &[CheckRun]) -> Result<(), Error> {
        let known = Failures::load(self).0;
        let with = |status| {
            runs.iter()
                .filter(move |run| run.status == status)
                .map(|run| key(moment, &run.run))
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

fn key(moment: &Moment, run: &str) -> String {
    aq_core::digest([&moment.snapshot.tree, run])
}
