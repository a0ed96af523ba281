//! The note that gives an agent back what a compaction lost.
//!
//! The agent acts on the note, so a line that is no longer true does more harm than a missing one, which recall can
//! still find. A lost signal is therefore quoted only if it is of a kind that lasts and nothing later in the
//! conversation puts it in doubt. `from_user` and `from_agent` have those rules, `conversation` knows what came
//! later, and `layout` fits the quotations into a short text.

mod conversation;
mod from_agent;
mod from_user;
mod layout;
mod steps;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use aq_core::secrets::Masker;
use aq_core::text::clip;

use self::conversation::Conversation;
use self::layout::Draft;
pub use self::layout::{MAX_NOTE_CHARS, Note};
pub(crate) use self::layout::{Quotation, Section};
use crate::signal::{MAX_TEXT_CHARS, OpenPlan, Signal};
use crate::transcript::{Entry, Event};

/// The conversation around one compaction, which an audit keeps for writing its note.
#[derive(Clone)]
#[cfg_attr(
    not(feature = "model"),
    expect(dead_code, reason = "only a model is shown the summary")
)]
pub(crate) struct History {
    pub entries: Arc<Vec<Entry>>,
    /// How many of the entries came before the compaction.
    pub before: usize,
    pub masker: Arc<Masker>,
    /// Masked. `None` if it cannot be read.
    pub summary: Option<String>,
    /// The lines that the host keeps in the context word for word.
    pub kept_lines: Vec<Range<usize>>,
    pub plan: Option<OpenPlan>,
    /// Where the work stood, if there is no score to say that the summary tells it.
    pub progress: Vec<String>,
}

#[cfg(feature = "model")]
impl History {
    pub(crate) fn is_kept_by_host(&self, line: usize) -> bool {
        self.kept_lines.iter().any(|lines| lines.contains(&line))
    }
}

/// Leaves out the entries, in which secrets are not masked yet.
impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("History").finish_non_exhaustive()
    }
}

/// The note for an audit with these `signals`. What a model `picked` goes in before all that is picked by rule, but
/// for the request, the rules and the plan.
pub(crate) fn write(signals: &[Signal], history: &History, picked: Vec<Quotation>) -> Note {
    let mut conversation = Conversation::new(history);
    let mut draft = Draft::default();
    // The request goes in first, so that a crowd of rules cannot push it out.
    draft.extend(from_user::open_request(signals, &conversation));
    draft.extend(from_user::rules(signals, &conversation));
    if let Some(plan) = &history.plan {
        draft.extend(steps::of_plan(plan, signals, &mut conversation));
    }
    draft.extend(picked);
    draft.extend(from_user::answers(signals));
    let compaction = history.entries.get(history.before);
    if compaction.is_none_or(|entry| !conversation.is_older_than(entry.line, 1)) {
        let quote =
            |step: &String| Quotation::new(Section::Progress, 0, &clip(step, MAX_TEXT_CHARS / 2));
        draft.extend(history.progress.iter().map(quote));
    }
    draft.extend(from_user::lasting_remarks(signals, &mut conversation));
    draft.extend(from_agent::quotations(signals, &mut conversation));

    let mut note = draft.into_note();
    for entry in &history.entries[history.before..] {
        if let Event::User(message) = &entry.event {
            note.drop_overridden(message);
        }
    }
    note
}

/// A note for the summariser that quotes the user's standing rules.
pub(crate) fn standing_rules(signals: &[Signal], history: &History) -> Option<String> {
    let mut draft = Draft::default();
    draft.extend(from_user::rules(signals, &Conversation::new(history)));
    draft.into_note().text_for_summariser()
}
