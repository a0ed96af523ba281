//! Reads a session ahead of the tracker, on another thread.
//!
//! The tracker must take the entries in order, since what a sentence comes to depends on all that was said before it.
//! About half of the work does not: masking the messages and the tools' errors, cutting them into sentences,
//! and finding the cues and values in those. That half is done here.

use std::sync::Arc;

use aq_core::secrets::Masker;

use super::agent::{self, Remark};
use super::tool_calls;
use super::user::{Occasion, UserMessage};
use super::wording::Wording;
use crate::threads;
use crate::transcript::{Entry, Event, ends_turn};
use crate::words::{Cue, Cues};

/// This much of the messages before each compaction is read for every kind of signal, which is about 250,000 tokens
/// without any tool output. No summary retells the requests before that, so only rules and values are taken there.
const CLOSELY_READ_BYTES: usize = 1 << 20;
/// A longer reply does more than acknowledge.
const MAX_ACKNOWLEDGEMENT_BYTES: usize = 240;

/// What an entry shows without the entries before it. The fields for other kinds of entry are empty.
#[derive(Default)]
pub(crate) struct Preview {
    /// Whether it is so far from the next compaction that only its rules and values are wanted.
    pub(super) skims: bool,
    /// For a message of the user's, its sentences.
    pub(super) user: UserMessage,
    /// For a message of the agent's, whether it is the last of its turn, and the sentences that count.
    pub(super) ends_turn: bool,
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
        Preview::of(event, later, &masker, bytes_left > CLOSELY_READ_BYTES)
    }))
}

impl Preview {
    fn of(event: &Event, later: &[Entry], masker: &Masker, skims: bool) -> Self {
        let mut preview = Self {
            skims,
            ..Self::default()
        };
        match event {
            Event::User(message) => {
                let occasion = if is_only_acknowledged(later) {
                    Occasion::Acknowledged
                } else {
                    Occasion::Ordinary
                };
                preview.user = UserMessage::of(masker, message, occasion, skims);
            }
            Event::Agent(message) => {
                let ends_turn = ends_turn(later);
                preview.ends_turn = ends_turn;
                preview.remarks =
                    agent::remarks(masker, message, agent::Position { ends_turn, skims });
            }
            Event::Failure(_, output) => preview.error = tool_calls::error_in(masker, output),
            _ => {}
        }
        preview
    }
}

/// Whether the agent's whole turn after a message is a short "understood".
fn is_only_acknowledged(later: &[Entry]) -> bool {
    let Some((next, rest)) = later.split_first() else {
        return false;
    };
    let Event::Agent(reply) = &next.event else {
        return false;
    };
    if reply.len() > MAX_ACKNOWLEDGEMENT_BYTES || !ends_turn(rest) {
        return false;
    }
    let cues = Cues::of(reply);
    cues.has(Cue::Acknowledge) && !cues.has(Cue::Done) && !reply.contains(['?', '？'])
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
