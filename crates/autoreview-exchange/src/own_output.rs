//! Recognises the running program's own output in the work tree.

use std::sync::{Arc, Mutex, PoisonError};

/// What the running program has printed so far. Clones share it.
///
/// `aq review 2>&1 | tee log` writes into the work tree while that is under review, so the change would never
/// stand still. A [`Repository`](crate::Repository) that knows the output freezes such a file without it. Only
/// text that was recorded here is left out, so nobody else's edit can hide this way.
#[derive(Clone, Debug, Default)]
pub struct OwnOutput(Arc<Mutex<String>>);

impl OwnOutput {
    /// Records a line. Call it before the line is printed.
    pub fn record(&self, line: &str) {
        let mut printed = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        printed.extend([line, "\n"]);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .is_empty()
    }

    /// How many bytes at the end of `content` are this output. A pipe may lag, so they can be any start of it.
    pub(crate) fn len_at_end_of(&self, content: &[u8]) -> usize {
        let printed = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut line_ends = printed.rmatch_indices('\n').map(|(at, _)| at + 1);
        line_ends
            .find(|end| content.ends_with(&printed.as_bytes()[..*end]))
            .unwrap_or(0)
    }
}
