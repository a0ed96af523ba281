//! Adds and removes entries between brackets, where commas separate them.

use std::ops::Range;

use super::render::{Fragment, Style};
use super::rewrite::Splice;
use super::{Document, Format, Node};

impl Document {
    /// Adds a last entry to `container`: `value` under `keys`, which are none for an item of a list.
    pub(super) fn insert_entry(
        &self,
        container: &Node,
        keys: &[String],
        value: Fragment<'_>,
    ) -> Vec<Splice> {
        let style = Style::of(self, container);
        let newline = self.newline();
        let inside = container.span.start + 1;
        let close = container.span.end - 1;
        let children = container.children();
        let Some((_, last)) = children.last() else {
            let outer = self.indent(container.span.start);
            let indent = format!("{outer}{}", style.step);
            let entry = style.entry(keys, value, Some(&indent));
            let is_root = std::ptr::eq(container, &*self.root);
            let is_word = container.is_list() && !entry.starts_with('{');
            let spreads = self.format != Format::Toml
                && !is_word
                && (is_root || self.starts_line(container.start));
            return vec![if self.starts_line(close) {
                Splice::insert(self.line_start(close), format!("{indent}{entry}{newline}"))
            } else if spreads {
                Splice::insert(close, format!("{newline}{indent}{entry}{newline}{outer}"))
            } else {
                let pad = if container.is_table() { " " } else { "" };
                Splice::insert(
                    inside,
                    format!("{pad}{}{pad}", style.entry(keys, value, None)),
                )
            }];
        };
        if !self.starts_line(last.start) || !self.starts_line(close) {
            return vec![Splice::insert(
                last.span.end,
                format!(", {}", style.entry(keys, value, None)),
            )];
        }
        let indent = self.indent(last.start);
        let entry = style.entry(keys, value, Some(indent));
        let (before, after) = if self.comma_after(last.span.end).is_some() {
            ("", ",")
        } else {
            (",", "")
        };
        vec![
            Splice::insert(last.span.end, before),
            Splice::insert(
                self.line_start(close),
                format!("{indent}{entry}{after}{newline}"),
            ),
        ]
    }

    /// Takes `entry` out of `container`. The comments around it stay.
    pub(super) fn remove_entry(&self, container: &Node, entry: &Node) -> Vec<Splice> {
        let (range, comma) = self.with_comma(container, entry);
        let inside = container.span.start + 1..container.span.end - 1;
        let is_blank = |range: Range<usize>| self.text[range].trim().is_empty();
        if is_blank(inside.start..range.start) && is_blank(range.end..inside.end) {
            return vec![Splice::delete(inside)];
        }
        comma
            .into_iter()
            .chain([Splice::delete(self.with_padding(range))])
            .collect()
    }

    /// Turns `entry` into line comments.
    pub(super) fn comment_out_entry(&self, container: &Node, entry: &Node) -> Vec<Splice> {
        let (range, comma) = self.with_comma(container, entry);
        let indent = self.indent(range.start);
        let mut comment = String::from("// ");
        for (number, line) in self.text[range.clone()].split_inclusive('\n').enumerate() {
            if number > 0 {
                comment.extend([indent, "// "]);
            }
            comment.push_str(line.strip_prefix(indent).unwrap_or(line));
        }
        if !self.ends_line(range.end) {
            comment.extend([self.newline(), indent]);
        }
        // JSON5 ends a comment at each of these too.
        let comment = comment
            .replace('\u{2028}', "\\u2028")
            .replace('\u{2029}', "\\u2029");
        comma
            .into_iter()
            .chain([Splice {
                range,
                text: comment,
            }])
            .collect()
    }

    /// The offset of the comma that follows `offset`, past any space and comments.
    pub(super) fn comma_after(&self, offset: usize) -> Option<usize> {
        let mut rest = self.text[offset..].trim_start();
        while !rest.starts_with(',') {
            let end = if rest.starts_with("//") || rest.starts_with('#') {
                "\n"
            } else {
                "*/"
            };
            let comment = if end == "\n" {
                rest
            } else {
                rest.strip_prefix("/*")?
            };
            rest = comment.split_once(end)?.1.trim_start();
        }
        Some(self.text.len() - rest.len())
    }

    /// `range` with the space that would be left over without it: its whole lines, if it has them to itself.
    pub(super) fn with_padding(&self, range: Range<usize>) -> Range<usize> {
        let before = &self.text[..range.start];
        let after = &self.text[range.end..];
        match (self.starts_line(range.start), self.ends_line(range.end)) {
            (true, true) => self.line_start(range.start)..self.next_line(range.end),
            (false, _) if before.ends_with(' ') => before.trim_end_matches(' ').len()..range.end,
            _ => range.start..self.text.len() - after.trim_start_matches(' ').len(),
        }
    }

    /// The entry's text with the comma right after it, or else the removal of the comma that it leaves over.
    fn with_comma(&self, container: &Node, entry: &Node) -> (Range<usize>, Option<Splice>) {
        let start = entry.start;
        let end = entry.span.end;
        let previous = container
            .children()
            .into_iter()
            .rfind(|(_, other)| other.start < start);
        match self
            .comma_after(end)
            .or_else(|| self.comma_after(previous?.1.span.end))
        {
            Some(comma) if comma == end => (start..end + 1, None),
            comma => (
                start..end,
                comma.map(|comma| Splice::delete(comma..comma + 1)),
            ),
        }
    }
}
