//! The plan that the user accepted, from its proposal until the agent reports it finished.

use std::sync::Arc;

use crate::words::{self, Cue, Cues};

/// After this many further requests, the user has moved on from a plan whatever the agent reported.
const MAX_LATER_REQUESTS: u32 = 3;

/// An accepted plan that is still being carried out.
#[derive(Clone, Debug)]
pub(crate) struct OpenPlan {
    pub line: usize,
    /// Not masked yet.
    pub text: Arc<str>,
    /// The line of the message that accepted it, which may also amend it.
    pub accepted_on: usize,
    /// How many tasks the user has set since.
    pub(super) later_requests: u32,
}

impl OpenPlan {
    pub(super) fn is_left_behind(&self) -> bool {
        self.later_requests >= MAX_LATER_REQUESTS
    }
}

/// Whether an agent's message lays out a plan, in a host or a mode that has no record for one.
pub(super) fn is_proposal(message: &str) -> bool {
    let steps = words::lines(message).filter(|line| line.number.is_some());
    steps.count() >= 2 && Cues::of(message).has(Cue::Plan)
}

/// Whether the agent's last message of a turn reports the whole of the work as finished.
pub(super) fn reports_completion(message: &str) -> bool {
    let opening = words::pieces(message, 300).next().unwrap_or_default();
    let cues = Cues::of(opening);
    cues.has(Cue::Done)
        && !cues.any([Cue::Partly, Cue::Pending])
        && !Cues::of(message).has(Cue::GoOn)
}
