//! Reads a session ahead of the tracker, on another thread.
//!
//! The tracker must take the entries in order, since what a sentence comes to depends on all that was said before it.
//! About half of the work does not: masking the agent's messages and the tools' errors, cutting them into sentences,
//! and finding the cues and values in those. That half is done here.

use std::sync::Arc;

use aq_core::secrets::Masker;

use super::agent::{self, Remark};
use super::tool_calls;
use super::wording::Wording;
use crate::threads;
use crate::transcript::{Entry, Event, ends_turn};

/// This much of the messages before each compaction is read for every kind of signal, which is about 250,000 tokens
/// without any tool output. No summary retells the requests before that, so only rules and values are taken there.
const CLOSELY_READ_BYTES: usize = 1 << 20;

/// What an entry shows without the entries before it.
pub(crate) struct Preview {
    /// Whether it is so far from the next compaction that only its rules and values are wanted.
    pub(super) skims: bool,
    /// For a message of the agent's, the sentences that count.
    pub(super) remarks: Vec<Remark>,
    /// For a failed call, the line that says what went wrong.
    pub(super) error: Option<Wording>,
}

/// A preview of each of the `entries`, in their order.
pub(crate) fn previews(entries: Arc<Vec<Entry>>, masker: Arc<Masker>) -> threads::Ahead<Preview> {
    // The bytes of the messages between the current entry and the next compaction.
    let mut bytes_left = 0;
    threads::ahead((0..entries.len()).map(move |at| {
        let (event, later) = (&entries[at].event, &entries[at + 1..]);
        if at == 0 || event.is_compaction() {
            bytes_left = bytes_to_compaction(later);
        } else {
            bytes_left -= message_bytes(event);
        }
        let mut preview = Preview {
            skims: bytes_left > CLOSELY_READ_BYTES,
            remarks: Vec::new(),
            error: None,
        };
        match event {
            Event::Agent(message) => {
                let position = agent::Position {
                    ends_turn: ends_turn(later),
                    skims: preview.skims,
                };
                preview.remarks = agent::remarks(&masker, message, position);
            }
            Event::Failure(_, output) => preview.error = tool_calls::error_in(&masker, output),
            _ => {}
        }
        preview
    }))
}

/// How many bytes of messages the `entries` have before their first compaction, or their end.
fn bytes_to_compaction(entries: &[Entry]) -> usize {
    let events = entries.iter().map(|entry| &entry.event);
    events
        .take_while(|event| !event.is_compaction())
        .map(message_bytes)
        .sum()
}

fn message_bytes(event: &Event) -> usize {
    event.words().map_or(0, str::len)
}
