//! What an agent's message reports, concludes and leaves open.
//!
//! Agents say far more than a summary should keep, so a sentence counts only for a reason, and counts little.

use aq_core::secrets::Masker;

use super::fact::{Fact, FactReader, Value};
use super::values::{self, ValueKind};
use super::wording::Wording;
use super::{Kind, Origin, Voice};
use crate::words::{self, Class, Cue, Cues, Line, Shape, Word};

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
    /// It is so far from the next compaction that only its values are wanted.
    pub skims: bool,
}

/// A sentence of the agent's that counts for something.
pub(super) enum Remark {
    /// It reports work as finished.
    Finished(String),
    /// It offers to do something.
    Offer(Wording),
    /// It is a quoted line with an address or a port.
    Quoted(Wording),
    /// It is a fact, if it [stands alone](stands_alone).
    Rated(RatedSentence),
}

pub(super) struct RatedSentence {
    wording: Wording,
    kind: Kind,
    importance: f32,
    /// The shape of its line.
    shape: Shape,
    /// Whether it is in a table with a column of ports.
    lists_ports: bool,
}

/// The sentences of `message` that count, with secrets masked.
pub(super) fn remarks(masker: &Masker, message: &str, position: Position) -> Vec<Remark> {
    let is_passed_over = |text: &str| position.skims && !values::may_be_in(text);
    let mut remarks = Vec::new();
    let message = words::tidy(message);
    if is_passed_over(&message) {
        return remarks;
    }
    let message = masker.mask(&message);
    let mut above = LinesAbove::default();
    for (row, line) in words::lines(&message).take(MAX_LINES).enumerate() {
        if line.shape == Shape::Quoted {
            if position.ends_turn && has_address_or_port(line.text) {
                let text = words::plain(line.text);
                remarks.push(Remark::Quoted(Wording::of(Voice::Tool, &text)));
            }
            continue;
        }
        for (at, sentence) in points(line).enumerate() {
            if is_passed_over(sentence) {
                continue;
            }
            let cues = Cues::of(sentence);
            let wording =
                || Wording::of_sentence(Voice::Agent, &words::plain(sentence), sentence, cues);
            let says_done = cues.has(Cue::Done) || above.is_finished;
            if says_done && !cues.any([Cue::Pending, Cue::Narration, Cue::Fault]) {
                remarks.push(Remark::Finished(sentence.to_owned()));
            }
            if position.ends_turn && cues.has(Cue::Offer) {
                remarks.push(Remark::Offer(wording()));
                continue;
            }
            let opens = row == 0 && at == 0;
            if let Some((kind, importance)) = rate(sentence, cues, line, &above, position, opens) {
                remarks.push(Remark::Rated(RatedSentence {
                    wording: wording(),
                    kind,
                    importance,
                    shape: line.shape,
                    lists_ports: above.lists_ports,
                }));
            }
        }
        above.enter(line);
    }
    remarks
}

/// What the `remarks` of one message come to. Reports of finished work matter only if there are open tasks.
pub(super) fn read(
    reader: &mut FactReader<'_>,
    remarks: Vec<Remark>,
    has_open_tasks: bool,
) -> AgentReport {
    let mut report = AgentReport::default();
    for remark in remarks {
        match remark {
            Remark::Finished(sentence) if has_open_tasks => {
                report.finished.push(reader.vocabulary.words(&sentence));
            }
            Remark::Finished(_) => {}
            Remark::Offer(wording) => {
                report.offer = Some(Fact {
                    origin: Origin::Offer,
                    ..reader.fact_from(&wording)
                });
            }
            Remark::Quoted(wording) => {
                let fact = reader.fact_from(&wording);
                report.facts.push(fact.rated(Kind::Infra, 0.15));
            }
            Remark::Rated(sentence) => report.facts.extend(sentence.fact(reader)),
        }
    }
    report
}

impl RatedSentence {
    fn fact(&self, reader: &mut FactReader<'_>) -> Option<Fact> {
        let mut fact = reader
            .fact_from(&self.wording)
            .rated(self.kind, self.importance);
        if self.lists_ports && fact.values.is_empty() {
            let number = fact.words.iter().find(|word| word.class == Class::Number);
            fact.values.extend(number.map(Value::port));
        }
        stands_alone(&fact, self.shape).then_some(fact)
    }
}

fn has_address_or_port(text: &str) -> bool {
    let values = values::find(text);
    values
        .iter()
        .any(|(kind, _)| matches!(kind, ValueKind::Address | ValueKind::Port))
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
fn stands_alone(fact: &Fact, shape: Shape) -> bool {
    let substance = words::substance(&fact.words);
    let introduces = shape == Shape::Heading || fact.text.ends_with([':', '：']);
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
