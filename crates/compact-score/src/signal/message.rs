//! Tells the points that a user wrote from the lines that they pasted.

use std::borrow::Cow;

use crate::words::{self, Cue, Cues, Line, Mood, Shape};

/// A line of this length that ends in mid-sentence was wrapped by an editor.
const WRAPPED_BYTES: usize = 60;
/// A shorter one was, if it ends in one of these.
const DANGLING: [&str; 10] = [
    "don't", "don’t", "dont", "not", "never", "to", "the", "of", "or", "and",
];
/// Each item repeats its lead, and must still fit in a signal.
const MAX_LEAD_BYTES: usize = 160;
/// "From now on:" opens a list of rules, and a whole sentence with a "must" in it does not.
const MAX_ORDER_BYTES: usize = 30;
/// The longest command that a rule can hold in a fence.
const MAX_COMMAND_BYTES: usize = 100;

/// A paragraph, a heading or an item of a list.
pub(super) struct Point<'a> {
    pub text: Cow<'a, str>,
    pub shape: Shape,
    pub list: Option<ListTitle>,
}

/// What the heading of a list calls its items.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ListTitle {
    Decisions,
    Rules,
    /// Steps, which are rules unless the agent is to carry them out now.
    Procedure,
}

const TITLES: [(&str, ListTitle); 13] = [
    ("convention", ListTitle::Rules),
    ("guideline", ListTitle::Rules),
    ("preferences", ListTitle::Rules),
    ("workflow", ListTitle::Rules),
    ("procedure", ListTitle::Rules),
    ("流程", ListTitle::Rules),
    ("규칙", ListTitle::Rules),
    ("constraint", ListTitle::Rules),
    ("rules", ListTitle::Rules),
    ("规则", ListTitle::Rules),
    ("decision", ListTitle::Decisions),
    ("requirement", ListTitle::Decisions),
    ("要求", ListTitle::Decisions),
];

/// The points of a message, and its pasted lines.
pub(super) fn points(message: &str) -> (Vec<Point<'_>>, Vec<&str>) {
    let (mut points, mut pasted) = (Vec::<Point<'_>>::new(), Vec::new());
    let (mut list, mut lead, mut previous) = (None, None::<ListLead>, None);
    let mut lines = words::lines(message).enumerate().peekable();
    while let Some((row, line)) = lines.next() {
        let is_last_fenced = lines
            .peek()
            .is_none_or(|(_, next)| next.shape != Shape::Quoted);
        let is_command =
            is_last_fenced && lead.as_ref().is_some_and(|lead| lead.forbids_command(line));
        if (line.shape == Shape::Quoted || row > 0 && is_output(line)) && !is_command {
            pasted.push(line.text);
            (previous, lead) = (None, None);
            continue;
        }
        let above = previous.replace(line);
        if let Some(point) = points
            .last_mut()
            .filter(|_| above.is_some_and(|above| runs_on(above, line)))
        {
            point.text.to_mut().extend([" ", line.text]);
            lead = ListLead::at_end_of(point).or(lead);
            continue;
        }
        if line.shape == Shape::Heading || line.shape == Shape::Prose && line.follows_blank {
            list = ListTitle::under(line);
        }
        let mut point = Point {
            text: line.text.into(),
            shape: line.shape,
            list: list.filter(|_| line.shape == Shape::Item),
        };
        match lead.as_mut().filter(|lead| lead.reaches(above, line)) {
            Some(lead) => {
                points.pop_if(|point| !lead.is_used && point.text == lead.text);
                lead.complete(&mut point);
            }
            None => lead = ListLead::at_end_of(&point),
        }
        points.push(point);
    }
    (points, pasted)
}

impl ListTitle {
    fn under(line: Line<'_>) -> Option<Self> {
        let title = (line.shape == Shape::Heading).then(|| line.text.to_lowercase())?;
        let cues = Cues::of(line.text);
        let is_task = Mood::of(line.text, cues) == Mood::Task;
        let Some((_, list)) = TITLES.iter().find(|(word, _)| title.contains(word)) else {
            let list = if cues.has(Cue::Rule) {
                Self::Rules
            } else {
                Self::Procedure
            };
            return (cues.has(Cue::Procedure) && !is_task).then_some(list);
        };
        // "Add these firewall rules:" is about rules of another kind.
        let is_title = title.split(' ').count() <= 3 || !title.contains("rules");
        Some(if is_title && !is_task {
            *list
        } else {
            Self::Decisions
        })
    }
}

/// The start of a rule that the next lines complete. Without it, an item under "Never:" would be quoted as an order.
struct ListLead {
    text: String,
    is_used: bool,
}

impl ListLead {
    fn at_end_of(point: &Point<'_>) -> Option<Self> {
        let is_title = point.shape == Shape::Heading
            || point.shape == Shape::Prose && point.text.len() <= MAX_ORDER_BYTES;
        let introduces = is_title || has_colon(&point.text);
        let last = introduces.then(|| words::sentences(&point.text).last())??;
        let cues = Cues::of(last);
        let is_open = match cues.forbid().map(|phrase| &last[phrase.end..]) {
            // In "don't rush, and do these:" the list is not what is forbidden.
            Some(rest) if has_colon(last) => {
                [", and ", " and do ", " just ", " but ", " instead", "而是"]
                    .iter()
                    .all(|turn| !rest.contains(turn))
            }
            // A title such as "Never push to main" is a whole rule.
            Some(rest) => ["", "do", "touch", "事项"]
                .iter()
                .any(|end| end.eq_ignore_ascii_case(rest.trim_matches([' ', '*']))),
            None => cues.has(Cue::Rule) && has_colon(last) && last.len() <= MAX_ORDER_BYTES,
        };
        (is_open && last.len() <= MAX_LEAD_BYTES).then(|| Self {
            text: last.to_owned(),
            is_used: false,
        })
    }

    /// Whether `line` is the fenced object of "Never run this:".
    fn forbids_command(&self, line: Line<'_>) -> bool {
        let is_fenced = line.shape == Shape::Quoted && !line.text.starts_with('>');
        is_fenced
            && line.text.len() <= MAX_COMMAND_BYTES
            && !self.is_used
            && Cues::of(&self.text).has(Cue::Forbid)
    }

    fn reaches(&self, above: Option<Line<'_>>, line: Line<'_>) -> bool {
        // A list without bullets ends where a new sentence begins.
        let goes_on = above.is_some_and(|above| above.shape == Shape::Prose)
            && !(line.text.starts_with(char::is_uppercase) && line.text.contains(' '));
        match line.shape {
            Shape::Item | Shape::Quoted => true,
            Shape::Prose => !line.follows_blank && (!self.is_used || goes_on),
            Shape::Heading => false,
        }
    }

    fn complete(&mut self, point: &mut Point<'_>) {
        self.is_used = true;
        if !Cues::of(&point.text).has(Cue::Forbid) {
            let colon = if has_colon(&self.text) { "" } else { ":" };
            point.text = format!("{}{colon} {}", self.text, point.text).into();
        }
    }
}

fn has_colon(text: &str) -> bool {
    text.trim_end_matches('*').ends_with([':', '：'])
}

/// Whether `next` goes on with a sentence that `line` left unfinished.
fn runs_on(line: Line<'_>, next: Line<'_>) -> bool {
    let last_word = line.text.rsplit(' ').next().unwrap_or_default();
    let is_dangling = DANGLING
        .iter()
        .any(|word| word.eq_ignore_ascii_case(last_word));
    let is_cut = line.text.len() >= WRAPPED_BYTES
        && line
            .text
            .ends_with(|c: char| c.is_ascii_alphanumeric() || c == ',')
        && next.text.starts_with(char::is_lowercase);
    let is_text = next.shape == Shape::Prose
        || next.shape == Shape::Heading && next.text.starts_with(char::is_lowercase);
    line.shape != Shape::Heading && is_text && !next.follows_blank && (is_dangling || is_cut)
}

/// Whether a line looks copied from a terminal, a log or a program.
fn is_output(line: Line<'_>) -> bool {
    const STARTS: &str = "$ |➜|File \"|Traceback|Error:|error:|error[|ERROR|WARN|<|npm ERR|npm error|npm WARN|npm warn|npm notice";
    let text = line.text;
    let symbols = text
        .bytes()
        .filter(|b| b"{}[]<>=|\\\"$^:/".contains(b))
        .count();
    let is_stack_frame = text.starts_with("at ") && text.contains([':', '(']);
    let is_statement =
        text.ends_with(';') && (symbols > 0 || !Cues::of(text).any([Cue::Forbid, Cue::Rule]));
    let has_clock = text.bytes().take(20).filter(u8::is_ascii_digit).count() >= 10
        && text.matches(':').count() >= 2;
    line.shape != Shape::Item
        && (STARTS.split('|').any(|start| text.starts_with(start))
            || text.ends_with(['{', '}'])
            || is_stack_frame
            || is_statement
            || has_clock
            || line.indent >= 2 && symbols * 25 > text.len())
}
