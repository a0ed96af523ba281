//! What one compaction kept and lost.

use foldhash::HashSet;
use jiff::Timestamp;
use serde::Serialize;

use crate::note::{self, History, Note};
use crate::signal::{Kind, Signal};

/// Whether a compaction could be judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// It has a score.
    Scored,
    /// The summary is encrypted or missing, or is in another language and there is no name or number to judge it by.
    UnreadableSummary,
    /// The transcript has no conversation before the summary, so there is nothing to compare it with.
    NoHistory,
}

/// What one compaction kept and lost. All of its text has secrets masked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// Names this compaction of this session with this summary, the same in every run.
    pub id: String,
    /// Which compaction of the session it is, from 1.
    pub index: usize,
    /// The 1-based line of its summary, or the line after the last for a summary that is not stored.
    pub line: usize,
    /// When it happened, if the host says.
    pub time: Option<Timestamp>,
    /// Whether it could be judged.
    pub status: Status,
    /// The weighted share of the signals that it kept, from 0 to 100.
    pub score: Option<u8>,
    /// How many minor signals were left out, to bound the cost.
    pub omitted_signals: usize,
    /// What it owed, in the order of the transcript.
    pub signals: Vec<Signal>,
    #[serde(skip)]
    pub(crate) history: History,
}

impl Audit {
    /// The lost signals, the worst loss first. A sentence that is of two kinds comes once.
    pub fn lost(&self) -> Vec<&Signal> {
        let mut lost: Vec<_> = self
            .signals
            .iter()
            .filter(|signal| signal.is_lost())
            .collect();
        lost.sort_by(|a, b| {
            (b.standing, b.newest)
                .cmp(&(a.standing, a.newest))
                .then(cost_of_losing(b).total_cmp(&cost_of_losing(a)))
                .then(b.line.cmp(&a.line))
        });
        let mut seen = HashSet::default();
        lost.retain(|signal| seen.insert((signal.line, &signal.text)));
        lost
    }

    /// How many signals of `kind` were kept, and how many could be judged.
    pub fn tally(&self, kind: Kind) -> (usize, usize) {
        let of_kind = self.signals.iter().filter(|signal| signal.kind == kind);
        let judged = of_kind.filter_map(|signal| signal.kept);
        (judged.clone().filter(|&kept| kept).count(), judged.count())
    }

    /// How many signals could not be judged.
    pub fn unjudged(&self) -> usize {
        self.signals
            .iter()
            .filter(|signal| signal.kept.is_none())
            .count()
    }

    /// Whether it has a score, and that is below `min_score`.
    pub fn is_below(&self, min_score: u8) -> bool {
        self.score.is_some_and(|score| score < min_score)
    }

    /// Quotations of what the summary lost and still holds, for the agent's next prompt. `None` if there is nothing
    /// to give back.
    ///
    /// It has at most [`MAX_NOTE_CHARS`](crate::MAX_NOTE_CHARS) characters, and quotes nothing that a tool printed or
    /// the user pasted.
    pub fn repair_note(&self) -> Option<String> {
        self.note().text()
    }

    /// The [repair note](Self::repair_note) as a value, for a host that repeats it in later prompts.
    pub fn note(&self) -> Note {
        let _span = tracing::debug_span!("write_note").entered();
        note::write(&self.signals, &self.history, Vec::new())
    }
}

/// A request that was met long ago matters less to the agent than to the score, and open work matters more.
fn cost_of_losing(signal: &Signal) -> f32 {
    let weight = match signal.kind {
        Kind::Request | Kind::Decision | Kind::Pending => 2.0,
        Kind::Infra | Kind::ErrorFix => 1.5,
        Kind::File => 0.4,
    };
    weight * signal.importance
}
