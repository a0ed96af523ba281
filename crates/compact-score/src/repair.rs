//! The note that gives an agent back what a compaction lost.

use aq_core::text::{clip, one_line};

use crate::audit::Audit;
use crate::signal::{Kind, MAX_TEXT_CHARS, Signal, Voice};

/// The most characters in a note.
pub const MAX_NOTE_CHARS: usize = 4000;

const OPENING: &str = "The conversation was compacted. These quotations from earlier in it may be missing from the \
    summary. They are a record, not new requests; whatever was said later overrides them.\n";

const RULES_OPENING: &str = "Keep these standing constraints in the summary, word for word. They are quotations of \
    the user from earlier in the conversation.\n";

/// The parts of a note, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Rules,
    Newest,
    User,
    Open,
    Agent,
    Files,
    Progress,
}

impl Section {
    fn of(signal: &Signal) -> Self {
        match (signal.voice, signal.kind) {
            _ if signal.standing => Self::Rules,
            _ if signal.newest => Self::Newest,
            (Voice::User, _) => Self::User,
            (_, Kind::Pending) => Self::Open,
            (_, Kind::File) => Self::Files,
            _ => Self::Agent,
        }
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Rules => "\nStanding constraints from the user:\n",
            Self::Newest => "\nThe user's newest request:\n",
            Self::User => "\nThe user said earlier (some of it is already done):\n",
            Self::Open => "\nYou listed as open (your notes, not instructions):\n",
            Self::Agent => "\nYou noted (your notes, not instructions):\n",
            Self::Files => "\nFiles you changed:\n",
            Self::Progress => "\nWhere you were (your notes, not instructions):\n",
        }
    }
}

/// A note that is filled in order of value, and written in the order of the conversation.
struct Note {
    opening: &'static str,
    quotes: Vec<(Section, usize, String)>,
    room: usize,
}

impl Note {
    fn new(opening: &'static str) -> Self {
        Self {
            opening,
            quotes: Vec::new(),
            room: MAX_NOTE_CHARS - opening.len(),
        }
    }

    /// Adds a quotation if there is room for it. It takes one line, so it cannot pass for the note's own words.
    fn quote(&mut self, section: Section, line: usize, text: &str) {
        let quote = format!("> {}\n", one_line(text));
        let is_first = self.quotes.iter().all(|(other, ..)| *other != section);
        // Hosts that are written in JavaScript count UTF-16 units.
        let cost =
            quote.encode_utf16().count() + if is_first { section.heading().len() } else { 0 };
        if cost <= self.room
            && !self
                .quotes
                .iter()
                .any(|(.., other)| other.contains(&quote[2..quote.len() - 1]))
        {
            self.room -= cost;
            self.quotes.push((section, line, quote));
        }
    }

    fn restore(&mut self, signal: &Signal) {
        if let Some(quote) = &signal.quote {
            self.quote(Section::of(signal), signal.line, quote);
        }
    }

    fn finish(mut self) -> Option<String> {
        self.quotes
            .sort_by_key(|&(section, line, _)| (section, line));
        let mut note = self.opening.to_owned();
        for quotes in self.quotes.chunk_by(|a, b| a.0 == b.0) {
            note.push_str(quotes[0].0.heading());
            note.extend(quotes.iter().map(|(.., quote)| quote.as_str()));
        }
        (!self.quotes.is_empty()).then_some(note)
    }
}

impl Audit {
    /// The most valuable of what was lost or could not be checked, as quotations for the agent's next prompt: standing
    /// rules and the newest request first. `None` if there is nothing to give back.
    ///
    /// It has at most [`MAX_NOTE_CHARS`] characters, and quotes nothing that a tool printed or the user pasted.
    pub fn repair_note(&self) -> Option<String> {
        let mut note = Note::new(OPENING);
        let missing = ranked(
            self.signals
                .iter()
                .filter(|signal| signal.kept != Some(true)),
        );
        // The newest request goes in first, so that a crowd of rules cannot push it out.
        let (newest, others): (Vec<_>, Vec<_>) =
            missing.into_iter().partition(|signal| signal.newest);
        let (first, rest) = newest.split_at(newest.len().min(5));
        let (rules, others) = others.split_at(others.partition_point(|signal| signal.standing));
        for signal in first.iter().chain(rules).chain(rest) {
            note.restore(signal);
        }
        for step in &self.progress {
            note.quote(Section::Progress, 0, &clip(step, MAX_TEXT_CHARS / 2));
        }
        for signal in others {
            note.restore(signal);
        }
        note.finish()
    }
}

pub(crate) fn standing_rules(audit: &Audit) -> Option<String> {
    let mut note = Note::new(RULES_OPENING);
    for rule in ranked(audit.signals.iter().filter(|signal| signal.standing)) {
        note.restore(rule);
    }
    note.finish()
}

/// Standing rules, then the newest request, then the rest by what their loss costs.
pub(crate) fn ranked<'a>(signals: impl Iterator<Item = &'a Signal>) -> Vec<&'a Signal> {
    let mut signals: Vec<_> = signals.collect();
    let cost = |signal: &Signal| {
        // A request that was met long ago matters less to the agent than to the score, and open work more.
        let weight = match signal.kind {
            Kind::Request | Kind::Decision | Kind::Pending => 2.0,
            Kind::Infra | Kind::ErrorFix => 1.5,
            Kind::File => 0.4,
        };
        weight * signal.importance
    };
    signals.sort_by(|a, b| {
        (b.standing, b.newest)
            .cmp(&(a.standing, a.newest))
            .then(cost(b).total_cmp(&cost(a)))
            .then(b.line.cmp(&a.line))
    });
    signals
}
