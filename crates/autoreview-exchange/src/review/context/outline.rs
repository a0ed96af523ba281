//! Where the functions and types of a file begin and end.

use std::ops::Range;

use super::names::{is_word_byte, words};

/// The words after which a name is being defined, in the languages that have such words.
#[rustfmt::skip]
const FUNCTION_WORDS: [&str; 9] = ["def", "defp", "fn", "fun", "func", "function", "macro_rules", "proc", "sub"];
#[rustfmt::skip]
const TYPE_WORDS: [&str; 9] = ["class", "enum", "interface", "object", "protocol", "record", "struct", "trait", "type"];
const VALUE_WORDS: [&str; 6] = ["const", "define", "final", "static", "val", "var"];

/// Words that put a name before a bracket without defining it.
#[rustfmt::skip]
const STATEMENT_WORDS: [&str; 13] = [
    "await", "case", "catch", "else", "for", "go", "if", "match", "new", "return", "switch", "throw", "while",
];

/// The most lines that a guessed definition has, and the most of the comment above any.
const MAX_GUESSED_LINES: usize = 400;
const MAX_COMMENT_LINES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Function,
    Type,
    /// A constant or a global variable.
    Value,
    /// A block that implements a type or an interface, and is named after it.
    Implementation,
}

#[derive(Clone, Debug)]
pub(super) struct Definition {
    pub name: String,
    pub kind: Kind,
    /// Lines are given by their indices.
    pub name_line: usize,
    pub lines: Range<usize>,
}

/// The definitions of a file, outer ones first.
#[derive(Debug, Default)]
pub(super) struct Outline {
    pub definitions: Vec<Definition>,
    /// For each line, the index of the innermost definition that holds it.
    innermost: Vec<Option<usize>>,
    /// For each definition, the index of the one around it.
    outer: Vec<Option<usize>>,
}

impl Outline {
    /// The outline by a grammar, if there is one for `path`.
    #[cfg(feature = "grammars")]
    pub(super) fn parsed(path: &str, text: &str) -> Option<Self> {
        let mut definitions = super::grammar::definitions(path, text)?;
        let lines: Vec<&str> = text.lines().collect();
        // Tag queries leave out most constants, and a macro in a signature hides a function from the parser.
        let outline = Self::new(definitions.clone(), lines.len());
        let is_missed = |guessed: &Definition| {
            let is_at_margin = !lines[guessed.name_line].starts_with(char::is_whitespace);
            let around = outline.around(guessed.name_line);
            is_at_margin
                && around.is_none_or(|around| {
                    around.name != guessed.name && around.kind != Kind::Function
                })
                || guessed.kind == Kind::Value && around.is_none()
        };
        definitions.extend(guess(&lines).into_iter().filter(is_missed));
        Some(Self::new(definitions, lines.len()))
    }

    #[cfg(not(feature = "grammars"))]
    pub(super) fn parsed(_path: &str, _text: &str) -> Option<Self> {
        None
    }

    /// The outline by keywords and indentation, which serves any language roughly.
    pub(super) fn guessed(lines: &[String]) -> Self {
        Self::new(guess(lines), lines.len())
    }

    fn new(mut definitions: Vec<Definition>, line_count: usize) -> Self {
        definitions.retain(|definition| definition.name_line < line_count);
        definitions.sort_by_key(|definition| {
            (
                definition.lines.start,
                std::cmp::Reverse(definition.lines.end),
            )
        });
        let mut innermost = vec![None; line_count];
        let mut outer = Vec::new();
        for (index, definition) in definitions.iter_mut().enumerate() {
            outer.push(innermost[definition.lines.start]);
            definition.lines.end = definition.lines.end.min(line_count);
            innermost[definition.lines.clone()].fill(Some(index));
        }
        Self {
            outer,
            definitions,
            innermost,
        }
    }

    /// The innermost definition that holds `line`.
    pub(super) fn around(&self, line: usize) -> Option<&Definition> {
        self.definitions.get((*self.innermost.get(line)?)?)
    }

    /// The definitions that hold `line`, the innermost first.
    pub(super) fn all_around(&self, line: usize) -> impl Iterator<Item = &Definition> {
        let innermost = self.innermost.get(line).copied().flatten();
        std::iter::successors(innermost, |index| self.outer[*index])
            .map(|index| &self.definitions[index])
    }

    /// The first definition that starts within `lines`.
    pub(super) fn first_in(&self, lines: Range<usize>) -> Option<&Definition> {
        let index = self
            .definitions
            .partition_point(|it| it.lines.start < lines.start);
        self.definitions
            .get(index)
            .filter(|it| it.lines.start < lines.end)
    }
}

/// The index of the first line of the comments and attributes above the line at `start`.
pub(super) fn comment_start(lines: &[String], start: usize) -> usize {
    let is_part = |line: &&String| {
        is_comment(line) || line.trim_start().starts_with(['@', '#']) && !line.starts_with("#def")
    };
    start
        - lines[..start]
            .iter()
            .rev()
            .take(MAX_COMMENT_LINES)
            .take_while(is_part)
            .count()
}

pub(super) fn is_comment(line: &str) -> bool {
    let line = line.trim();
    line == "*"
        || ["//", "/*", "* ", "*/", "# ", "-- "]
            .iter()
            .any(|start| line.starts_with(start))
}

/// What kind of thing a line seems to define, given what stands `before` and `after` a name in it.
pub(super) fn seems_to_define(before: &str, after: &str) -> Option<Kind> {
    let is_at_margin = !before.starts_with(char::is_whitespace);
    let (lead, after) = (before.trim(), after.trim());
    if is_comment(before) || lead.contains(['=', '"', '\'', '`', '.']) {
        return None;
    }
    let previous = lead
        .trim_end_matches(['!', '*'])
        .rsplit(|c: char| !c.is_ascii() || !is_word_byte(c as u8))
        .next()
        .unwrap_or_default();
    let is_assigned =
        after.starts_with(['=', ':']) && !after.starts_with("==") && !after.starts_with("::");
    let is_statement = words(lead).any(|word| STATEMENT_WORDS.contains(&word));
    // A signature in the manner of C: a type or a modifier, the name, and its parameters.
    let is_signature = after.starts_with('(')
        && !after.ends_with(';')
        && !is_statement
        && !lead.contains(['(', ',', '|', '!']);
    if FUNCTION_WORDS.contains(&previous)
        || lead.starts_with("func (") && lead.ends_with(')') && lead.matches('(').count() == 1
    {
        Some(Kind::Function)
    } else if TYPE_WORDS.contains(&previous) && !lead.contains('(') && !after.ends_with(';')
        || previous == "type" && is_assigned
    {
        Some(Kind::Type)
    } else if is_signature
        && (after.ends_with('{') && !after.contains("=>") || is_at_margin && !lead.is_empty())
    {
        Some(Kind::Function)
    } else if previous == "define"
        || is_assigned && is_at_margin
        || VALUE_WORDS.contains(&previous)
            && is_at_margin
            && !after.starts_with(char::is_alphabetic)
    {
        Some(Kind::Value)
    } else {
        None
    }
}

fn guess(lines: &[impl AsRef<str>]) -> Vec<Definition> {
    let define = |(index, line): (usize, &str)| {
        let line = &line[..line.floor_char_boundary(300)];
        words(line)
            .take(6)
            .filter(|word| !STATEMENT_WORDS.contains(word) && !FUNCTION_WORDS.contains(word))
            .find_map(|name| {
                let at = name.as_ptr() as usize - line.as_ptr() as usize;
                let kind = seems_to_define(&line[..at], &line[at + name.len()..])?;
                Some(Definition {
                    name: name.to_owned(),
                    kind,
                    name_line: index,
                    lines: index..block_end(lines, index),
                })
            })
    };
    lines
        .iter()
        .map(AsRef::as_ref)
        .enumerate()
        .filter_map(define)
        .collect()
}

/// The index after the block that the line at `start` opens: all that is indented deeper, and what closes it.
fn block_end(lines: &[impl AsRef<str>], start: usize) -> usize {
    let indent = |line: &str| line.find(|c: char| !c.is_whitespace());
    let depth = indent(lines[start].as_ref());
    let mut end = start + 1;
    for (index, line) in lines
        .iter()
        .map(AsRef::as_ref)
        .enumerate()
        .skip(start + 1)
        .take(MAX_GUESSED_LINES)
    {
        let continues = line.trim_start().starts_with(['{', '}', ')', ']']) || line.trim() == "end";
        match indent(line) {
            None => {}
            here if here > depth || here == depth && continues => end = index + 1,
            _ => break,
        }
    }
    end
}
