//! What an agent's message reports, concludes and leaves open.
//!
//! Agents say far more than a summary should keep, so a sentence counts only for a reason, and counts little.

use super::fact::{Fact, FactReader, Value};
use super::values::{self, ValueKind};
use super::{Kind, Origin, Voice};
use crate::words::{self, Cue, Cues, Line, Shape, Word};

/// Of a longer message, the rest is a document that the agent wrote or relayed.
const MAX_LINES: usize = 120;
/// A sentence with less substance cannot be recognised in a summary.
const THIN: f32 = 2.0;

#[derive(Default)]
pub(super) struct AgentReport {
    pub facts: Vec<Fact>,
    /// The words of each sentence that reports work as finished.
    pub finished: Vec<Vec<Word>>,
    /// What the agent offered to do.
    pub offer: Option<Fact>,
}

/// Where in the conversation a message stands.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// The agent said this last in its turn: it is an answer, and not a remark between two tool calls.
    pub ends_turn: bool,
    /// Whether any task is open, which the message might report as finished.
    pub has_open_tasks: bool,
}

pub(super) fn read(reader: &mut FactReader<'_>, message: &str, position: Position) -> AgentReport {
    let message = &*reader.masker.mask(message);
    let mut report = AgentReport::default();
    let mut above = LinesAbove::default();
    for (row, line) in words::lines(message).take(MAX_LINES).enumerate() {
        if line.shape == Shape::Quoted {
            if position.ends_turn
                && values::find(line.text)
                    .iter()
                    .any(|(kind, _)| matches!(kind, ValueKind::Address | ValueKind::Port))
            {
                let text = words::plain(line.text);
                report
                    .facts
                    .push(reader.fact(Voice::Tool, &text).rated(Kind::Infra, 0.15));
            }
            continue;
        }
        for (at, sentence) in points(line).enumerate() {
            if reader.skims && !values::may_be_in(sentence) {
                continue;
            }
            let cues = Cues::of(sentence);
            let is_finished = (cues.has(Cue::Done) || above.is_finished)
                && !cues.any([Cue::Pending, Cue::Narration]);
            if is_finished && position.has_open_tasks && !cues.has(Cue::Fault) {
                report.finished.push(reader.vocabulary.words(sentence));
            }
            if position.ends_turn && cues.has(Cue::Offer) {
                let text = words::plain(sentence);
                report.offer = Some(Fact {
                    origin: Origin::Offer,
                    ..reader.fact(Voice::Agent, &text)
                });
                continue;
            }
            let Some((kind, importance)) =
                rate(sentence, cues, line, &above, position, row + at == 0)
            else {
                continue;
            };
            let text = words::plain(sentence);
            let mut fact = reader.fact(Voice::Agent, &text).rated(kind, importance);
            if above.lists_ports && fact.values.is_empty() {
                fact.values.extend(
                    fact.words
                        .iter()
                        .find(|word| word.class == words::Class::Number)
                        .map(Value::port),
                );
            }
            if stands_alone(&fact, line) {
                report.facts.push(fact);
            }
        }
        above.enter(line);
    }
    report
}

/// A short item of a list is one point, and any other line has one for each sentence.
fn points(line: Line<'_>) -> impl Iterator<Item = &str> {
    let is_one = line.shape != Shape::Prose && line.text.len() < 200;
    let (whole, to_split) = if is_one {
        (Some(line.text), "")
    } else {
        (None, line.text)
    };
    whole.into_iter().chain(words::sentences(to_split))
}

/// Whether a sentence says something without the lines around it, which a title or a bare link does not.
fn stands_alone(fact: &Fact, line: Line<'_>) -> bool {
    let substance = words::substance(&fact.words);
    let introduces = line.shape == Shape::Heading || fact.text.ends_with([':', '：']);
    match fact.kind {
        _ if fact.has_exact_value() => true,
        _ if introduces => {
            substance >= 2.0 * THIN || fact.kind == Kind::Infra && !fact.values.is_empty()
        }
        Kind::Infra => substance >= 1.2 && fact.text.contains(|c: char| c == ' ' || !c.is_ascii()),
        Kind::Pending => substance >= 1.2,
        _ => substance >= THIN && !fact.text.ends_with(['?', '？']),
    }
}

/// What the lines above say about this one.
#[derive(Default)]
struct LinesAbove {
    is_agenda: bool,
    is_finished: bool,
    /// It is a table with a column of ports.
    lists_ports: bool,
}

impl LinesAbove {
    fn enter(&mut self, line: Line<'_>) {
        match line.shape {
            Shape::Heading => {
                let cues = Cues::of(line.text);
                let is_agenda = cues.has(Cue::Agenda);
                *self = Self {
                    is_agenda,
                    is_finished: cues.has(Cue::Done) && !is_agenda,
                    lists_ports: false,
                };
            }
            Shape::Item if line.text.contains('|') => {
                let is_port = |cell: &str| {
                    cell.eq_ignore_ascii_case("port") || cell == "端口" || cell == "포트"
                };
                self.lists_ports |= line
                    .text
                    .split('|')
                    .any(|cell| is_port(cell.trim_matches([' ', '*'])));
            }
            Shape::Prose => *self = Self::default(),
            Shape::Item | Shape::Quoted => {}
        }
    }
}

/// The kind and importance of a sentence, if it is worth keeping.
fn rate(
    sentence: &str,
    cues: Cues,
    line: Line<'_>,
    above: &LinesAbove,
    position: Position,
    opens: bool,
) -> Option<(Kind, f32)> {
    let values = values::find(sentence);
    let has = |wanted: &[ValueKind]| values.iter().any(|(kind, _)| wanted.contains(kind));
    let is_remark = !position.ends_turn;
    let is_narration = is_remark && cues.has(Cue::Narration);
    let is_open = !cues.has(Cue::Done) || cues.has(Cue::Negate);
    let is_to_do =
        cues.has(Cue::Pending) || above.is_agenda && line.shape == Shape::Item && line.indent < 2;
    let (kind, importance) = if is_to_do && is_open && !is_narration {
        (Kind::Pending, 0.6)
    } else if has(&[ValueKind::Address, ValueKind::Port, ValueKind::Guest]) || above.lists_ports {
        (Kind::Infra, 0.7)
    } else if cues.has(Cue::Cure) && (!is_narration || sentence.contains(" by ")) {
        (Kind::ErrorFix, 0.4)
    } else if is_narration {
        return None;
    } else if cues.any([Cue::Choice, Cue::Forbid]) {
        (Kind::Decision, 0.3)
    } else if values::tells_state(sentence, cues) {
        (Kind::Infra, 0.3)
    } else if is_remark {
        return None;
    } else if cues.has(Cue::Reason) {
        (Kind::Decision, 0.25)
    } else if has(&[ValueKind::Hash, ValueKind::Version, ValueKind::Path]) {
        (Kind::Infra, 0.25)
    } else if has(&[ValueKind::Url]) && !sentence.contains("](") {
        (Kind::Infra, 0.12)
    } else if cues.has(Cue::Fault) && cues.has(Cue::Done) {
        (Kind::ErrorFix, 0.15)
    } else if opens && sentence.contains(['`', '*']) {
        (Kind::Decision, 0.12)
    } else {
        return None;
    };
    Some((
        kind,
        if is_remark {
            importance * 0.6
        } else {
            importance
        },
    ))
}
