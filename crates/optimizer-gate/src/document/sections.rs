//! Adds and removes the lines and `[sections]` of TOML.

use serde_json::Value;

use super::render::{Fragment, Style};
use super::rewrite::Splice;
use super::{Document, Layout, Node};

impl Document {
    /// Adds `value` at `keys`, of which the first `known` lead to a table that is not written inline.
    pub(super) fn insert_line(&self, keys: &[String], known: usize, value: &Value) -> Splice {
        let table = |depth: usize| self.root.find(&keys[..depth]).unwrap_or(&self.root);
        let is_plain = keys.len() == known + 1 && !value.is_object();
        if table(known).layout == Layout::Implied
            || !is_plain && table(known).layout == Layout::Section
        {
            return match (value, keys.split_last()) {
                (Value::Object(_), _) | (_, None) => self.new_section(("[", "]"), keys, value),
                (_, Some((key, header))) => self.new_section(
                    ("[", "]"),
                    header,
                    &Value::from_iter([(key, value.clone())]),
                ),
            };
        }
        let depth = (0..=known)
            .rfind(|&depth| table(depth).layout == Layout::Section)
            .unwrap_or(0);
        let line = self.assignment(&keys[depth..], value);
        match last_line(table(depth)).or((depth > 0).then_some(table(depth))) {
            Some(last) if depth == 0 || last.layout == Layout::Inline => self.lines_at(
                self.next_line(last.span.end),
                &format!("{}{line}", self.indent(last.start)),
            ),
            Some(header) => self.lines_at(self.next_line(header.span.start), &line),
            None => self.lines_at(self.line_start(0), &line),
        }
    }

    /// A section at the end of the file, with the entries of `table`.
    pub(super) fn new_section(
        &self,
        (open, close): (&str, &str),
        keys: &[String],
        table: &Value,
    ) -> Splice {
        let entries = table.as_object().into_iter().flatten();
        let lines = entries.map(|(key, value)| self.assignment(std::slice::from_ref(key), value));
        let gap = (!self.text.is_empty()).then(String::new);
        let header = format!("{open}{}{close}", self.dotted(keys));
        let lines: Vec<String> = gap.into_iter().chain([header]).chain(lines).collect();
        self.lines_at(self.text.len(), &lines.join(self.newline()))
    }

    /// Removes the lines that define `node`. Comments stay.
    pub(super) fn remove_lines(&self, node: &Node) -> Vec<Splice> {
        let start = self.line_start(node.start) + self.indent(node.start).len();
        let own = match node.layout {
            Layout::Inline => return vec![Splice::delete(self.with_padding(start..node.span.end))],
            Layout::Section => {
                let mut header = self.with_padding(node.span.clone());
                // The blank line that sets a section off goes with it.
                if self.text[..header.start]
                    .strip_suffix(self.newline())
                    .is_some_and(|rest| rest.ends_with('\n'))
                {
                    header.start -= self.newline().len();
                }
                Some(Splice::delete(header))
            }
            Layout::Dotted | Layout::Implied => None,
        };
        own.into_iter()
            .chain(
                node.children()
                    .iter()
                    .flat_map(|(_, child)| self.remove_lines(child)),
            )
            .collect()
    }

    fn lines_at(&self, offset: usize, lines: &str) -> Splice {
        let newline = self.newline();
        let is_line_start = self.line_start(offset) == offset;
        Splice::insert(
            offset,
            if is_line_start {
                [lines, newline]
            } else {
                [newline, lines]
            }
            .concat(),
        )
    }

    fn assignment(&self, keys: &[String], value: &Value) -> String {
        let value = Style::of(self, &self.root).fragment(Fragment::Value(value), None);
        format!("{} = {value}", self.dotted(keys))
    }

    fn dotted(&self, keys: &[String]) -> String {
        let style = Style::of(self, &self.root);
        keys.iter()
            .map(|key| style.key(key))
            .collect::<Vec<_>>()
            .join(".")
    }
}

/// The last assignment under a section's own header.
fn last_line(section: &Node) -> Option<&Node> {
    let lines = section
        .children()
        .into_iter()
        .filter_map(|(_, child)| match child.layout {
            Layout::Inline => Some(child),
            Layout::Dotted => last_line(child),
            Layout::Section | Layout::Implied => None,
        });
    lines.max_by_key(|line| line.span.end)
}
