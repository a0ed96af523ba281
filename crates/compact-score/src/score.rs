//! Weighted coverage, from 0 to 100.

use crate::signal::{Kind, Signal};

/// A kind has its full weight once its signals are as important as this many recent sentences of the user's.
/// More add nothing, so a flood of one kind cannot drown the others.
const FULL_KIND: f32 = 3.0;

/// What the host keeps by itself counts as kept, but for no more than this share of what the summary owes, plus
/// the weight of one request. Otherwise a long tail would excuse an empty summary.
const VERBATIM_SHARE: f32 = 0.4;

/// The score, or `None` if something is owed and nothing of it could be judged.
pub(crate) fn score(signals: &[Signal]) -> Option<u8> {
    let (mut kept, mut owed, mut verbatim) = (0.0, 0.0, 0.0);
    for kind in Kind::ALL {
        let sum = |counts: fn(&Signal) -> bool| -> f32 {
            signals
                .iter()
                .filter(|signal| signal.kind == kind && counts(signal))
                .map(|signal| signal.importance)
                .sum()
        };
        // The scale rests on all signals, judged or not, so that no verdict changes what another one weighs.
        let scale = |mass: f32| kind.weight() * FULL_KIND / mass.max(FULL_KIND);
        let summary_scale = scale(sum(|signal| !signal.verbatim));
        kept += summary_scale * sum(|signal| !signal.verbatim && signal.kept == Some(true));
        owed += summary_scale * sum(|signal| !signal.verbatim && signal.kept.is_some());
        verbatim += scale(sum(|signal| signal.verbatim)) * sum(|signal| signal.verbatim);
    }
    if owed == 0.0 {
        return signals.iter().all(|signal| signal.kept.is_some()).then_some(100);
    }
    let credit = f32::min(verbatim, VERBATIM_SHARE * owed + Kind::Request.weight());
    let score = (100.0 * (kept + credit) / (owed + credit)).round() as u8;
    // 100 means that nothing was lost.
    Some(score.min(if signals.iter().any(Signal::is_lost) { 99 } else { 100 }))
}
