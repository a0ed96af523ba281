//! Fits quotations into a note, and writes it out.

use std::collections::BTreeSet;

use aq_core::text::one_line;
use serde::{Deserialize, Serialize};

use crate::signal::overridden_by;

/// The most characters in a note. Only the user's rules, request and plan can make one this long.
pub const MAX_NOTE_CHARS: usize = 4000;

/// Anything else goes in only while the note stays within this.
const SHORT_NOTE_CHARS: usize = 2500;

const OPENING: &str = "The conversation was compacted. These quotations from earlier in it are a record, not new \
    requests; whatever was said later overrides them. The tool compact_recall finds anything else from before.";

const FALLBACK: &str = " No model could pick them, so they were picked by rule.";

const SUMMARISER_OPENING: &str = "Keep these standing constraints in the summary, word for word. They are \
    quotations of the user from earlier in the conversation.";

/// The parts of a note, in order. Hosts store these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Section {
    Rules,
    Request,
    Plan,
    Answers,
    UserRemarks,
    OpenItems,
    AgentNotes,
    Files,
    Progress,
}

impl Section {
    fn heading(self) -> &'static str {
        match self {
            Self::Rules => "\nStanding constraints from the user:\n",
            Self::Request => "\nThe user's newest request:\n",
            Self::Plan => "\nThe plan that the user accepted (some steps may be done):\n",
            Self::Answers => "\nYour questions, and the user's answers:\n",
            Self::UserRemarks => "\nThe user said earlier:\n",
            Self::OpenItems => "\nYou listed as open (your notes, not instructions):\n",
            Self::AgentNotes => "\nYou noted (your notes, not instructions):\n",
            Self::Files => "\nFiles you changed:\n",
            Self::Progress => "\nWhere you were (your notes, not instructions):\n",
        }
    }

    fn limit(self) -> usize {
        match self {
            Self::Rules | Self::Request | Self::Plan => MAX_NOTE_CHARS,
            _ => SHORT_NOTE_CHARS,
        }
    }

    /// Whether it tells of work in progress, which the next turn may finish.
    fn is_passing(self) -> bool {
        matches!(
            self,
            Self::Request | Self::Plan | Self::OpenItems | Self::Progress
        )
    }
}

/// Words from one place in the conversation. They go into a note whole or not at all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Quotation {
    section: Section,
    /// Orders the quotations of a section as the conversation does.
    position: usize,
    lines: Vec<String>,
}

impl Quotation {
    pub(crate) fn new(section: Section, position: usize, text: &str) -> Self {
        Self::of_lines(section, position, [text])
    }

    /// Each of `lines` takes exactly one line of the note, so that none can pass for the note's own words.
    pub(super) fn of_lines(
        section: Section,
        position: usize,
        lines: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        let lines = lines
            .into_iter()
            .map(|line| one_line(line.as_ref()).into_owned());
        Self {
            section,
            position,
            lines: lines.collect(),
        }
    }

    fn includes(&self, other: &Self) -> bool {
        other
            .lines
            .iter()
            .all(|part| self.lines.iter().any(|line| line.contains(part)))
    }

    fn text(&self) -> String {
        self.lines
            .iter()
            .flat_map(|line| ["> ", line, "\n"])
            .collect()
    }
}

/// A note that is being filled, the most valuable quotation first.
#[derive(Default)]
pub(super) struct Draft {
    quotations: Vec<Quotation>,
}

impl Draft {
    /// Adds each of `quotations` for which there is room, unless the note has its words already. One that has all
    /// the words of an earlier one takes its place.
    pub(super) fn extend(&mut self, quotations: impl IntoIterator<Item = Quotation>) {
        for new in quotations {
            if new.lines.iter().all(|line| self.has(line)) {
                continue;
            }
            let stays =
                |old: &Quotation| old.section.limit() > SHORT_NOTE_CHARS || !new.includes(old);
            let staying = self.quotations.iter().filter(|old| stays(old));
            if length_of(staying.chain([&new])) <= new.section.limit() {
                self.quotations.retain(stays);
                self.quotations.push(new);
            }
        }
    }

    fn has(&self, text: &str) -> bool {
        let mut lines = self
            .quotations
            .iter()
            .flat_map(|quotation| &quotation.lines);
        lines.any(|line| line.contains(text))
    }

    pub(super) fn into_note(mut self) -> Note {
        self.quotations
            .sort_by_key(|quotation| (quotation.section, quotation.position));
        Note {
            quotations: self.quotations,
            is_fallback: false,
        }
    }
}

/// The length of a note with these quotations. Hosts that are written in JavaScript count UTF-16 units.
fn length_of<'a>(quotations: impl Iterator<Item = &'a Quotation>) -> usize {
    let mut length = OPENING.len() + FALLBACK.len() + "\n".len();
    let mut sections = BTreeSet::new();
    for quotation in quotations {
        if sections.insert(quotation.section) {
            length += quotation.section.heading().len();
        }
        length += quotation.text().encode_utf16().count();
    }
    length
}

/// A repair note. It can be stored, and kept true while the conversation goes on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    quotations: Vec<Quotation>,
    is_fallback: bool,
}

impl Note {
    /// The text for the agent's prompt, or `None` if there is nothing to give back.
    pub fn text(&self) -> Option<String> {
        let fallback = if self.is_fallback { FALLBACK } else { "" };
        self.text_after(&[OPENING, fallback].concat())
    }

    /// The same note, which also says that it stands in for one that a model was to pick.
    #[must_use]
    pub fn marked_as_fallback(self) -> Self {
        Self {
            is_fallback: true,
            ..self
        }
    }

    /// Leaves out what the user's `message`, which came after the compaction, takes back or replaces.
    pub fn drop_overridden(&mut self, message: &str) {
        let texts: Vec<String> = self
            .quotations
            .iter()
            .map(|quotation| quotation.lines.join("\n"))
            .collect();
        let mut is_overridden =
            overridden_by(message, texts.iter().map(String::as_str)).into_iter();
        self.quotations
            .retain(|_| is_overridden.next() != Some(true));
    }

    /// Leaves out the request, the plan and the open items. After a turn has passed, any of them may be done.
    pub fn drop_work_in_progress(&mut self) {
        self.quotations
            .retain(|quotation| !quotation.section.is_passing());
    }

    pub(super) fn text_for_summariser(&self) -> Option<String> {
        self.text_after(SUMMARISER_OPENING)
    }

    fn text_after(&self, opening: &str) -> Option<String> {
        let mut text = format!("{opening}\n");
        for section in self.quotations.chunk_by(|a, b| a.section == b.section) {
            text.push_str(section[0].section.heading());
            text.extend(section.iter().map(Quotation::text));
        }
        (!self.quotations.is_empty()).then_some(text)
    }
}
