//! Lets a loop run while the agent goes on editing.

use std::sync::{Mutex, PoisonError};

use crate::checks::{CheckRun, CheckStatus};
use crate::worktree::WorkspaceSnapshot;

/// The snapshot that a loop takes for the files, whatever happens to them meanwhile.
pub(crate) struct FrozenFiles<'a> {
    snapshot: Mutex<WorkspaceSnapshot>,
    has_agent_gone_on: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> FrozenFiles<'a> {
    pub(crate) fn new(
        snapshot: WorkspaceSnapshot,
        has_agent_gone_on: &'a (dyn Fn() -> bool + Sync),
    ) -> Self {
        Self {
            snapshot: Mutex::new(snapshot),
            has_agent_gone_on,
        }
    }

    pub(super) fn snapshot(&self) -> WorkspaceSnapshot {
        self.snapshot
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// Squares the checks with the snapshot, since they can only run on the `live` files.
    ///
    /// While the agent rests, a difference is the checks' own doing, such as a formatter's, and the loop goes on
    /// with the new files. Once the agent is at work again, their results are not of the frozen change.
    pub(super) fn after_checks(&self, live: WorkspaceSnapshot, runs: &mut [CheckRun]) {
        let mut frozen = self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        if frozen.is_same_as(&live) {
            return;
        }
        if !(self.has_agent_gone_on)() {
            *frozen = live;
            return;
        }
        for run in runs {
            run.status = CheckStatus::NotRun;
            run.output = "the next turn edited while it ran; it runs again after that turn".into();
        }
    }
}
