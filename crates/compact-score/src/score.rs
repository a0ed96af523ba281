//! Weighted coverage, from 0 to 100.

use crate::signal::{Kind, Signal, Voice};

/// A kind has its full weight once its signals are as important as this many recent sentences of the user's.
/// More add nothing, so a flood of one kind cannot drown the others.
const FULL_KIND: f32 = 3.0;

/// What the host keeps by itself counts as kept, but for no more than this share of what the summary owes, plus
/// the weight of one request. Otherwise a long tail would excuse an empty summary.
const VERBATIM_SHARE: f32 = 0.4;

/// What a lost sentence earns if the summary has its gist: most of its words, or another part of its message.
const GIST_CREDIT: f32 = 0.5;
const GIST_CLOSENESS: f32 = 0.65;

/// The score of `signals`, which are in the order of their lines. `None` if something is owed and nothing of it
/// could be judged.
pub(crate) fn score(signals: &[Signal]) -> Option<u8> {
    let mut kinds = [Sums::default(); Kind::ALL.len()];
    for message in signals.chunk_by(|a, b| a.line == b.line) {
        let is_retold = message.iter().any(|signal| {
            signal.voice == Voice::User && signal.kept == Some(true) && !signal.verbatim
        });
        for signal in message {
            kinds[signal.kind as usize].add(signal, is_retold);
        }
    }
    let mut all = Sums::default();
    for (kind, sums) in Kind::ALL.into_iter().zip(kinds) {
        // The scale rests on all that is owed, judged or not, so that no verdict changes what another one weighs.
        let scale = |importance: f32| kind.weight() * FULL_KIND / importance.max(FULL_KIND);
        all.verbatim += scale(sums.verbatim) * sums.verbatim;
        all.owed += scale(sums.owed) * sums.owed;
        all.judged += scale(sums.owed) * sums.judged;
        all.kept += scale(sums.owed) * sums.kept;
        all.hinted += scale(sums.owed) * sums.hinted;
    }
    let Sums {
        verbatim,
        owed,
        judged,
        kept,
        hinted,
    } = all;
    if judged == 0.0 {
        return signals
            .iter()
            .all(|signal| signal.kept.is_some())
            .then_some(100);
    }
    // What could be judged stands for all that is owed. A gist among the rest can only raise that share.
    let share = f32::max(
        kept / judged,
        (kept + GIST_CREDIT * hinted) / (judged + hinted),
    );
    let credit = f32::min(verbatim, VERBATIM_SHARE * owed + Kind::Request.weight());
    let score = (100.0 * (share * owed + credit) / (owed + credit)).round() as u8;
    // 100 means that nothing was lost.
    Some(score.min(if signals.iter().any(Signal::is_lost) {
        99
    } else {
        100
    }))
}

/// The importance of one kind's signals.
#[derive(Clone, Copy, Default)]
struct Sums {
    verbatim: f32,
    owed: f32,
    judged: f32,
    kept: f32,
    /// Not judged, and yet the summary has their gist.
    hinted: f32,
}

impl Sums {
    fn add(&mut self, signal: &Signal, is_retold: bool) {
        if signal.verbatim {
            self.verbatim += signal.importance;
            return;
        }
        self.owed += signal.importance;
        // A rule or a value is kept or it is not.
        let can_have_gist = !signal.standing && !matches!(signal.kind, Kind::Infra | Kind::File);
        let has_gist = can_have_gist
            && (signal.closeness >= GIST_CLOSENESS || is_retold && signal.kind == Kind::Request);
        let Some(is_kept) = signal.kept else {
            self.hinted += signal.importance * f32::from(has_gist);
            return;
        };
        self.judged += signal.importance;
        self.kept += signal.importance
            * if is_kept {
                1.0
            } else {
                GIST_CREDIT * f32::from(has_gist)
            };
    }
}
