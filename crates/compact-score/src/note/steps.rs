//! Quotes numbered steps together and in order. One step alone, or several in another order, would mislead.

use aq_core::text::clip;

use super::conversation::Conversation;
use super::{Quotation, Section};
use crate::signal::{OpenPlan, Origin, Signal};
use crate::words::{self, Cue, Cues, Line, Shape};

const MAX_STEPS: usize = 20;
/// The steps of one list share this many characters, though each gets at least [`MIN_STEP_CHARS`].
const LIST_CHARS: usize = 1400;
const MIN_STEP_CHARS: usize = 70;
/// A longer go-ahead says more than yes, and may amend the plan.
const BARE_GO_AHEAD_WORDS: f32 = 2.0;

/// The ordered list of a masked `message` in which `sentence` stands, with the line that introduces it.
pub(super) fn list_around(message: &str, sentence: &str) -> Option<Vec<String>> {
    let lines: Vec<Line<'_>> = words::lines(message).collect();
    let is_step = |line: &Line<'_>| line.shape == Shape::Item;
    let holds_it = |line: &Line<'_>| {
        let text = words::plain(line.text);
        text.contains(sentence) || is_step(line) && sentence.ends_with(&text)
    };
    let at = lines.iter().position(holds_it)?;
    // The sentence is one of the steps, or the line above them.
    let inside = if is_step(&lines[at]) { at } else { at + 1 };
    let steps_above = lines[..inside]
        .iter()
        .rev()
        .take_while(|line| is_step(line))
        .count();
    let steps_below = lines[inside..]
        .iter()
        .take_while(|line| is_step(line))
        .count();
    let first = inside - steps_above;
    let steps = &lines[first..inside + steps_below];
    let lead = first
        .checked_sub(1)
        .map(|above| words::plain(lines[above].text));
    // Under "Never:" each item is a rule of its own, and is quoted with that word.
    let lists_prohibitions = lead
        .as_ref()
        .is_some_and(|lead| Cues::of(lead).has(Cue::Forbid));
    let is_procedure = lead
        .as_ref()
        .is_some_and(|lead| Cues::of(lead).has(Cue::Procedure));
    let has_order = is_procedure || steps.iter().any(|step| step.number.is_some());
    if !(2..=MAX_STEPS).contains(&steps.len()) || !has_order || lists_prohibitions {
        return None;
    }
    Some(lead.into_iter().chain(numbered(steps)).collect())
}

/// The steps of the accepted plan, if the summary lost anything of it.
pub(super) fn of_plan(
    plan: &OpenPlan,
    signals: &[Signal],
    conversation: &mut Conversation<'_>,
) -> Option<Quotation> {
    let is_of_plan = |signal: &&Signal| {
        signal.last_line == plan.line
            && matches!(signal.origin, Origin::Plan | Origin::PlanDecision)
    };
    if signals
        .iter()
        .filter(is_of_plan)
        .all(|signal| signal.kept == Some(true))
    {
        return None;
    }
    let text = conversation.masked(&plan.text);
    let lines: Vec<Line<'_>> = words::lines(&text)
        .filter(|line| line.shape != Shape::Quoted)
        .collect();
    let title = lines
        .first()
        .filter(|line| line.shape == Shape::Heading && line.number.is_none());
    let mut quoted = Vec::from_iter(title.map(|title| words::plain(title.text)));
    let steps = outline(&lines);
    quoted.extend(numbered(&steps[..steps.len().min(MAX_STEPS)]));
    if steps.len() > MAX_STEPS {
        quoted.push("…".to_owned());
    }
    if let Some(go_ahead) = conversation
        .message(plan.accepted_on)
        .filter(|_| plan.accepted_on != plan.line)
    {
        let reply = words::plain(&conversation.masked(go_ahead.text));
        if words::substance(&conversation.words(&reply)) >= BARE_GO_AHEAD_WORDS {
            quoted.push(format!("The user's reply: {}", clip(&reply, 400)));
        }
    }
    Some(Quotation::of_lines(Section::Plan, plan.line, quoted))
}

/// The lines that are a plan's steps: its numbered headings, or else its outermost items, or else its paragraphs.
fn outline<'a>(lines: &[Line<'a>]) -> Vec<Line<'a>> {
    let levels: [fn(&Line<'_>) -> bool; 3] = [
        |line| line.shape == Shape::Heading && line.number.is_some(),
        |line| line.shape == Shape::Item && line.indent < 2,
        |line| line.shape != Shape::Heading,
    ];
    let [headings, items, paragraphs] =
        levels.map(|is_step| lines.iter().copied().filter(is_step).collect::<Vec<_>>());
    if headings.len() >= 2 {
        headings
    } else if items.len() >= 2 {
        items
    } else {
        paragraphs
    }
}

fn numbered(steps: &[Line<'_>]) -> impl Iterator<Item = String> {
    let max_chars = (LIST_CHARS / steps.len().max(1)).max(MIN_STEP_CHARS);
    steps.iter().map(move |step| {
        let text = words::plain(step.text);
        let text = clip(&text, max_chars);
        match step.number {
            Some(number) if !text.starts_with("Step ") && !text.starts_with("Phase ") => {
                format!("{number}. {text}")
            }
            _ => text.into_owned(),
        }
    })
}
