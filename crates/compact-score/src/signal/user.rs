//! What a user's message asks for, decides and tells.

use super::fact::{Fact, Reading};
use super::message::{self, List, Point};
use super::{Kind, MAX_TEXT_CHARS, Voice, values};
use crate::words::{self, Cue, Cues, Shape};

/// A sentence with less substance makes sense only together with its neighbour.
const THIN: f32 = 1.9;
/// A message with less is an acknowledgement.
const EMPTY: f32 = 0.7;
/// Of a longer message, the middle is a document: only its rules count.
const OPENING_SENTENCES: usize = 60;
const CLOSING_SENTENCES: usize = 12;
/// A message with more sentences is a plan or a brief. After its opening, its points are decisions.
const BRIEF_SENTENCES: usize = 14;

struct Sentence<'a> {
    text: &'a str,
    /// The sentence that a rule was cut from, which it may need to be understood.
    whole: &'a str,
    point: &'a Point<'a>,
    /// Which point of the message that is.
    row: usize,
}

pub(super) fn facts(reading: &mut Reading<'_>, message: &str) -> Vec<Fact> {
    let (points, pasted) = message::points(message);
    let sentences = sentences(&points);
    let is_brief = sentences.len() > BRIEF_SENTENCES;
    let middle = OPENING_SENTENCES..sentences.len().saturating_sub(CLOSING_SENTENCES);
    let mut said: Vec<(Fact, &Sentence<'_>)> = Vec::new();
    for (at, sentence) in sentences.iter().enumerate() {
        if middle.contains(&at) && !Cues::of(sentence.text).any([Cue::Forbid, Cue::Rule]) {
            continue;
        }
        let text = reading.clean(sentence.text);
        for piece in words::pieces(&text, MAX_TEXT_CHARS) {
            let fact = reading.fact(Voice::User, piece);
            match said.last_mut() {
                Some((last, before))
                    if before.row == sentence.row && belong_together(last, &fact) =>
                {
                    *last = reading.fact(Voice::User, &format!("{} {}", last.text, fact.text));
                }
                _ => said.push((fact, sentence)),
            }
        }
    }
    said.retain(|(fact, sentence)| {
        let is_title =
            sentence.point.shape == Shape::Heading && words::substance(&fact.words) < THIN;
        !is_title && !is_small_talk(fact)
    });

    for at in 0..said.len() {
        if is_conversational(&said[at].0) {
            let near = said[at.saturating_sub(2)..said.len().min(at + 3)].iter();
            let near = near
                .filter(|(_, other)| other.row == said[at].1.row)
                .flat_map(|(other, _)| &other.words);
            let mut topic: Vec<_> = near
                .copied()
                .filter(|word| !words::has(&said[at].0.words, word.term))
                .collect();
            topic.sort_unstable_by_key(|word| word.term);
            topic.dedup_by_key(|word| word.term);
            said[at].0.topic = topic;
        }
    }

    // A long message matters more than a short one, but not by its length.
    let share = (said.len() as f32).powf(-0.5);
    let mut facts = Vec::new();
    for (at, (mut fact, sentence)) in said.into_iter().enumerate() {
        let substance = (words::substance(&fact.words) / 4.0).clamp(0.4, 1.0);
        let list = sentence.point.list;
        let kind = match kind(&fact) {
            Kind::Request if list.is_some() || is_brief && at > 2 => Kind::Decision,
            kind => kind,
        };
        fact.standing = kind == Kind::Decision
            && (fact.cues.any([Cue::Forbid, Cue::Rule]) || list == Some(List::Rules));
        if fact.standing
            && sentence.whole != sentence.text
            && sentence.whole.len() <= MAX_TEXT_CHARS
        {
            fact.quote = Some(reading.clean(sentence.whole).into());
        }
        let importance = match (fact.standing, is_brief) {
            (true, false) => 1.6,
            (true, true) => 0.7,
            _ if list.is_some() || fact.cues.has(Cue::Choice) => share.max(0.6),
            (false, true) if at > 2 => share * substance * 0.6,
            (false, true) => 0.6,
            (false, false) if fact.cues.has(Cue::Steer) => share * substance * 1.2,
            // A question was answered in its turn.
            (false, false) if fact.text.ends_with(['?', '？']) => share * substance * 0.7,
            (false, false) => share * substance,
        };
        // An address is owed by itself too: a summary may keep it and lose the order around it.
        let value = (kind != Kind::Infra && fact.has_exact_value()).then(|| Fact {
            standing: false,
            ..fact.clone()
        });
        facts.push(fact.rated(kind, importance));
        facts.extend(value.map(|value| value.rated(Kind::Infra, share)));
    }
    for line in pasted
        .into_iter()
        .filter(|line| values::find(line).iter().any(|(sort, _)| sort.is_exact()))
        .take(5)
    {
        let text = reading.clean(line);
        facts.push(reading.fact(Voice::Tool, &text).rated(Kind::Infra, 0.15));
    }
    facts
}

fn sentences<'a>(points: &'a [Point<'a>]) -> Vec<Sentence<'a>> {
    let mut sentences = Vec::new();
    for (row, point) in points.iter().enumerate() {
        let text = &*point.text;
        // An item of a list is one point, however many sentences it takes.
        let is_one =
            point.shape == Shape::Item && text.len() < 160 && !Cues::of(text).has(Cue::Forbid);
        let wholes: Vec<_> = if is_one {
            vec![text]
        } else {
            words::sentences(text).collect()
        };
        for whole in wholes {
            sentences.extend(rule_apart(whole).map(|text| Sentence {
                text,
                whole,
                point,
                row,
            }));
        }
    }
    sentences
}

/// Splits "do this, and never that" in two, unless the first half is the rule's condition.
fn rule_apart(sentence: &str) -> impl Iterator<Item = &str> {
    let start = Cues::of(sentence).forbid().map_or(0, |phrase| phrase.start);
    let head = sentence[..start].trim_end();
    let joint = [" and", " but", ",", "，", "，但", "，但是"]
        .iter()
        .find_map(|joint| head.strip_suffix(joint));
    let request = joint.map(|head| head.trim_end_matches([',', ' ']));
    match request.filter(|head| head.len() > 14 && !Cues::of(head).any([Cue::Condition, Cue::Rule]))
    {
        Some(request) if sentence[start..].len() > 20 => [Some(request), Some(&sentence[start..])],
        _ => [Some(sentence), None],
    }
    .into_iter()
    .flatten()
}

fn belong_together(first: &Fact, second: &Fact) -> bool {
    let is_thin = |fact: &Fact| words::substance(&fact.words) < THIN;
    let is_rule = |fact: &Fact| fact.cues.any([Cue::Forbid, Cue::Rule]);
    // "That is the old schema. Don't touch it."
    let points_back = is_rule(second) && words::substance(&second.words) < EMPTY;
    let are_alike = !is_rule(first) && !is_rule(second) && kind(first) == kind(second);
    let are_said = !first.words.is_empty() && !second.words.is_empty();
    first.text.len() + second.text.len() < MAX_TEXT_CHARS
        && (points_back || are_alike && are_said && (is_thin(first) || is_thin(second)))
}

/// Whether a sentence is a question or a musing, which a summary retells together with those around it. A terse
/// order stands alone.
fn is_conversational(fact: &Fact) -> bool {
    !fact.cues.any([Cue::Forbid, Cue::Rule])
        && (fact.text.ends_with(['?', '？']) || fact.text.split(' ').count() > 14)
}

fn is_small_talk(fact: &Fact) -> bool {
    let substance = words::substance(&fact.words);
    let has_name = fact.words.iter().any(|word| word.class.is_literal());
    let is_polite =
        fact.cues.any([Cue::Assent, Cue::Pleasantry]) && !has_name && !fact.cues.has(Cue::Forbid);
    substance < EMPTY
        || is_polite
            && substance
                < if fact.cues.has(Cue::Pleasantry) {
                    2.1
                } else {
                    1.3
                }
}

fn kind(fact: &Fact) -> Kind {
    let (cues, is_question) = (fact.cues, fact.text.ends_with(['?', '？']));
    let tells_value = fact.has_exact_value() || values::tells_state(&fact.text, cues);
    if cues.has(Cue::Pending) && !cues.has(Cue::Forbid) && !is_question {
        Kind::Pending
    } else if cues.any([Cue::Forbid, Cue::Rule, Cue::Choice])
        || cues.has(Cue::InsteadOf) && !is_question
    {
        Kind::Decision
    } else if (cues.has(Cue::State) || cues.has(Cue::Done) && cues.has(Cue::Change))
        && tells_value
        && !is_question
    {
        Kind::Infra
    } else {
        Kind::Request
    }
}
