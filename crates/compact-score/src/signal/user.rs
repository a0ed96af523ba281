//! What a user's message asks for, decides and tells.

use aq_core::secrets::Masker;

use super::fact::{Fact, FactReader};
use super::message::{self, ListTitle, Point};
use super::withdrawal::Hold;
use super::wording::Wording;
use super::{Kind, MAX_TEXT_CHARS, Origin, Voice, values};
use crate::words::{self, Cue, Cues, Mood, Shape};

/// A sentence with less substance makes sense only together with its neighbour.
const THIN: f32 = 1.9;
/// A message with less is an acknowledgement.
const EMPTY: f32 = 0.7;
/// Of a longer message, the middle is a document: only its rules count.
const OPENING_SENTENCES: usize = 60;
const CLOSING_SENTENCES: usize = 12;
/// A message with more sentences is a plan or a brief. After its opening, its points are decisions.
const BRIEF_SENTENCES: usize = 14;
const MAX_PASTED_LINES: usize = 5;

/// A sentence as it is cut from a message.
struct Sentence<'a> {
    text: &'a str,
    /// The sentence that a rule was cut from, which it may need to be understood.
    whole: &'a str,
    cues: Cues,
    point: &'a Point<'a>,
    /// Which point of the message that is.
    row: usize,
}

/// The sentences of a message that could be facts. Finding them needs nothing that was said before.
#[derive(Default)]
pub(super) struct UserMessage {
    occasion: Occasion,
    is_brief: bool,
    candidates: Vec<Candidate>,
    /// The first few pasted lines that have an exact value.
    pasted: Vec<Wording>,
    /// How many sentences were passed over because the message was only skimmed.
    skimmed: usize,
}

/// A sentence that could be a fact, or a piece of a long one.
struct Candidate {
    wording: Wording,
    /// For a half of a sentence, the whole, unless that is too long to quote.
    whole: Option<String>,
    shape: Shape,
    list: Option<ListTitle>,
    row: usize,
}

/// What is known of a message apart from its words.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Occasion {
    #[default]
    Ordinary,
    /// The agent only said that it understood. So the message told it something to bear in mind, and set no task.
    Acknowledged,
    /// It is a plan that the user accepted.
    Plan,
}

/// A fact, and the sentence that it was made of.
type Statement<'a> = (Fact, &'a Candidate);

impl UserMessage {
    /// If the message is only skimmed, its rules and values are all that is wanted.
    pub(super) fn of(masker: &Masker, message: &str, occasion: Occasion, skims: bool) -> Self {
        let message = masker.mask(message);
        let (points, pasted) = message::points(&message);
        let mut sentences = sentences(&points);
        let count = sentences.len();
        if skims && occasion == Occasion::Ordinary {
            sentences.retain(outlasts_its_time);
        }
        let has_exact_value =
            |line: &&str| values::find(line).iter().any(|(kind, _)| kind.is_exact());
        let pasted = pasted
            .into_iter()
            .filter(has_exact_value)
            .take(MAX_PASTED_LINES);
        Self {
            occasion,
            is_brief: count > BRIEF_SENTENCES,
            candidates: candidates(&sentences),
            pasted: pasted
                .map(|line| Wording::of(Voice::Tool, &words::plain(line)))
                .collect(),
            skimmed: count - sentences.len(),
        }
    }
}

fn candidates(sentences: &[Sentence<'_>]) -> Vec<Candidate> {
    let middle = OPENING_SENTENCES..sentences.len().saturating_sub(CLOSING_SENTENCES);
    let mut candidates = Vec::new();
    for (at, sentence) in sentences.iter().enumerate() {
        if middle.contains(&at) && !sentence.cues.any([Cue::Forbid, Cue::Rule]) {
            continue;
        }
        let is_half = sentence.whole != sentence.text;
        let can_be_quoted = sentence.whole.len() <= MAX_TEXT_CHARS;
        for piece in words::pieces(&words::plain(sentence.text), MAX_TEXT_CHARS) {
            candidates.push(Candidate {
                wording: Wording::of_sentence(Voice::User, piece, sentence.text, sentence.cues),
                whole: (is_half && can_be_quoted).then(|| sentence.whole.to_owned()),
                shape: sentence.point.shape,
                list: sentence.point.list,
                row: sentence.row,
            });
        }
    }
    candidates
}

/// The facts in the text of a `message`.
pub(super) fn facts(reader: &mut FactReader<'_>, message: &str, occasion: Occasion) -> Vec<Fact> {
    let message = UserMessage::of(reader.masker, message, occasion, reader.skims);
    read(reader, &message)
}

/// The facts in a message whose sentences have been found.
pub(super) fn read(reader: &mut FactReader<'_>, message: &UserMessage) -> Vec<Fact> {
    let UserMessage {
        occasion, is_brief, ..
    } = *message;
    reader.skimmed += message.skimmed;
    let mut statements = statements(reader, &message.candidates);
    add_topics(&mut statements);

    // A long message matters more than a short one, but not by its length.
    let share = (statements.len() as f32).powf(-0.5);
    let is_acknowledged = occasion == Occasion::Acknowledged && !is_brief;
    let mut facts = Vec::with_capacity(statements.len());
    for (at, (mut fact, sentence)) in statements.into_iter().enumerate() {
        let list = match sentence.list {
            Some(ListTitle::Procedure) => is_acknowledged.then_some(ListTitle::Rules),
            list => list,
        };
        let is_detail_of_brief = is_brief && at > 2;
        let is_implied_rule =
            fact.mood == Mood::Habit && !is_brief || is_acknowledged && could_be_rule(&fact);
        let kind = match kind(&fact) {
            Kind::Request if list.is_some() || is_detail_of_brief || is_implied_rule => {
                Kind::Decision
            }
            kind => kind,
        };
        let is_rule = fact.cues.any([Cue::Forbid, Cue::Rule])
            || list == Some(ListTitle::Rules)
            || is_implied_rule;
        fact.standing = kind == Kind::Decision && is_rule;
        if fact.standing || fact.cues.has(Cue::PlanOnly) {
            fact.hold = Hold::of(reader, &fact);
        }
        // The task in "fix this, and don't touch that" is done one day, and must not come back with the rule.
        if fact.standing
            && let Some(whole) = &sentence.whole
            && (Mood::of(whole, fact.cues) != Mood::Task || refers_back(&fact.text))
        {
            fact.quote = Some(words::plain(whole).into());
        }
        if occasion == Occasion::Plan {
            fact.origin = if list.is_some() {
                Origin::PlanDecision
            } else {
                Origin::Plan
            };
        }
        let weight = share * (words::substance(&fact.words) / 4.0).clamp(0.4, 1.0);
        let importance = match (fact.standing, is_brief) {
            (true, false) => 1.6,
            (true, true) => 0.7,
            _ if list.is_some() || fact.cues.has(Cue::Choice) => share.max(0.6),
            (false, true) if is_detail_of_brief => weight * 0.6,
            (false, true) => 0.6,
            (false, false) if fact.cues.has(Cue::Steer) => weight * 1.2,
            // A question was answered in its turn.
            (false, false) if fact.text.ends_with(['?', '？']) => weight * 0.7,
            (false, false) => weight,
        };
        // An address is owed by itself too: a summary may keep it and lose the order around it.
        let value = (kind != Kind::Infra && fact.has_exact_value()).then(|| Fact {
            standing: false,
            ..fact.clone()
        });
        facts.push(fact.rated(kind, importance));
        facts.extend(value.map(|value| value.rated(Kind::Infra, share)));
    }
    for line in &message.pasted {
        facts.push(reader.fact_from(line).rated(Kind::Infra, 0.15));
    }
    facts
}

/// A fact for each sentence that says something. One that is too thin to stand alone is joined to its neighbour.
fn statements<'a>(reader: &mut FactReader<'_>, sentences: &'a [Candidate]) -> Vec<Statement<'a>> {
    let mut statements: Vec<Statement<'_>> = Vec::with_capacity(sentences.len());
    for sentence in sentences {
        let fact = reader.fact_from(&sentence.wording);
        match statements.last_mut() {
            Some((last, before)) if before.row == sentence.row && belong_together(last, &fact) => {
                *last = reader.fact(Voice::User, &format!("{} {}", last.text, fact.text));
            }
            _ => statements.push((fact, sentence)),
        }
    }
    statements.retain(|(fact, sentence)| {
        let is_title = sentence.shape == Shape::Heading && words::substance(&fact.words) < THIN;
        !is_title && !is_small_talk(fact)
    });
    statements
}

/// Gives each conversational sentence the words of its neighbours in the same paragraph.
fn add_topics(statements: &mut [Statement<'_>]) {
    for at in 0..statements.len() {
        let (fact, sentence) = &statements[at];
        if !is_conversational(fact) {
            continue;
        }
        let near = &statements[at.saturating_sub(2)..statements.len().min(at + 3)];
        let mut topic: Vec<_> = near
            .iter()
            .filter(|(_, other)| other.row == sentence.row)
            .flat_map(|(other, _)| &other.words)
            .filter(|word| !words::has(&fact.words, word.term))
            .copied()
            .collect();
        topic.sort_unstable_by_key(|word| word.term);
        topic.dedup_by_key(|word| word.term);
        statements[at].0.topic = topic;
    }
}

/// Whether a sentence with no word of command in it could still say how to work.
fn could_be_rule(fact: &Fact) -> bool {
    let cues = fact.cues;
    // A value is a fact of its own kind, which a later value replaces.
    let tells_how_things_are =
        cues.any([Cue::Fault, Cue::Done, Cue::Today]) || !fact.values.is_empty();
    let is_report = fact.mood == Mood::Statement && tells_how_things_are && !cues.has(Cue::Steer);
    let takes_back = cues.any([Cue::Retract, Cue::Approve, Cue::ScratchThat]);
    let introduces = fact.text.ends_with([':', '：']);
    matches!(fact.mood, Mood::Manner | Mood::Statement) && !is_report && !takes_back && !introduces
}

/// Whether a rule points to something that was named before it: "don't restart it".
fn refers_back(rule: &str) -> bool {
    let mut words = rule.split(|c: char| !c.is_alphabetic());
    !rule.is_ascii()
        || words.any(|word| {
            matches!(
                word,
                "it" | "its" | "them" | "there" | "that" | "those" | "else" | "other"
            )
        })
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
            let cues = Cues::of_user(whole);
            let sentence = |text, cues| Sentence {
                text,
                whole,
                cues,
                point,
                row,
            };
            match rule_apart(whole, cues) {
                Some(halves) => {
                    sentences.extend(halves.map(|half| sentence(half, Cues::of_user(half))));
                }
                None => sentences.push(sentence(whole, cues)),
            }
        }
    }
    sentences
}

/// Splits "do this, and never that" in two, unless the first half is the rule's condition.
fn rule_apart(sentence: &str, cues: Cues) -> Option<[&str; 2]> {
    let (head, rule) = sentence.split_at(cues.forbid()?.start);
    let joints = [" and", " but", ",", "，", "，但", "，但是"];
    let request = joints
        .iter()
        .find_map(|joint| head.trim_end().strip_suffix(joint))?;
    let request = request.trim_end_matches([',', ' ']);
    let is_condition = Cues::of(request).any([Cue::Condition, Cue::Rule]);
    (request.len() > 14 && rule.len() > 20 && !is_condition).then_some([request, rule])
}

/// Whether a sentence from long ago could be a rule or a value, or take one back.
fn outlasts_its_time(sentence: &Sentence<'_>) -> bool {
    sentence.cues.any([
        Cue::Forbid,
        Cue::Rule,
        Cue::Retract,
        Cue::Revise,
        Cue::Everywhere,
    ]) || sentence.point.list.is_some()
        || values::may_be_in(sentence.text)
}

fn belong_together(first: &Fact, second: &Fact) -> bool {
    let is_thin = |fact: &Fact| words::substance(&fact.words) < THIN;
    let is_rule = |fact: &Fact| fact.cues.any([Cue::Forbid, Cue::Rule]) || fact.mood == Mood::Habit;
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
    let polite_limit = if fact.cues.has(Cue::Pleasantry) {
        2.1
    } else {
        1.3
    };
    substance < EMPTY || is_polite && substance < polite_limit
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
