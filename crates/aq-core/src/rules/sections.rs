//! Sorts the prose of a rules file under its four known headings.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use super::Rules;

type Section = fn(&mut Rules) -> &mut String;

const HEADINGS: [(&str, Section); 6] = [
    ("when to trigger a review", |rules| &mut rules.trigger),
    ("trigger rules", |rules| &mut rules.trigger),
    ("when to skip review", |rules| &mut rules.skip),
    ("skip rules", |rules| &mut rules.skip),
    ("reviewer instructions", |rules| &mut rules.reviewer),
    ("fixer instructions", |rules| &mut rules.fixer),
];

const GENERAL: Section = |rules| &mut rules.general;

/// A section runs to the next known heading, or to any heading that is not below it.
pub(super) fn read(body: &str, rules: &mut Rules) {
    let (mut section, mut open_level, mut start) = (GENERAL, None, 0);
    for (level, title, range) in headings(body) {
        let title = title.trim().trim_end_matches(':').trim_end().to_lowercase();
        let next = match HEADINGS.iter().find(|(name, _)| *name == title) {
            Some((_, known)) => (*known, Some(level), range.end),
            None if open_level.is_some_and(|open| level <= open) => (GENERAL, None, range.start),
            None => continue,
        };
        append(section(rules), &body[start..range.start]);
        (section, open_level, start) = next;
    }
    append(section(rules), &body[start..]);
}

fn headings(body: &str) -> Vec<(HeadingLevel, String, Range<usize>)> {
    let mut headings = Vec::new();
    let mut title = String::new();
    for (event, range) in Parser::new(body).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { .. }) => title.clear(),
            Event::Text(text) | Event::Code(text) => title.push_str(&text),
            Event::End(TagEnd::Heading(level)) => headings.push((level, title.clone(), range)),
            _ => {}
        }
    }
    headings
}

fn append(section: &mut String, text: &str) {
    let text = text.trim();
    if !section.is_empty() && !text.is_empty() {
        section.push_str("\n\n");
    }
    section.push_str(text);
}
