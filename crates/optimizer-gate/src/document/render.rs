//! Writes new values in the style of the file around them.

use serde_json::Value;

use super::{Document, Format, Node, json};

/// A value to be written.
#[derive(Clone, Copy)]
pub(super) enum Fragment<'a> {
    Value(&'a Value),
    /// A value's own text, comments included, and the indentation that it had.
    Text {
        text: &'a str,
        indent: &'a str,
    },
}

pub(super) struct Style<'a> {
    format: Format,
    bare_keys: bool,
    trailing_comma: &'static str,
    newline: &'a str,
    /// One level of indentation.
    pub step: &'a str,
}

impl<'a> Style<'a> {
    /// The style of `container`'s entries, or failing those, of the file's.
    pub(super) fn of(document: &'a Document, container: &Node) -> Self {
        let last = |node: &Node| {
            node.children()
                .last()
                .map(|(_, last)| (last.start, last.span.end))
        };
        let outermost = last(&document.root);
        let nearest = last(container)
            .filter(|_| container.is_table())
            .or(outermost);
        let is_json5 = document.format == Format::Json5;
        let has_comma = |(_, end)| is_json5 && document.comma_after(end).is_some();
        let step = outermost
            .map(|(start, _)| document.indent(start))
            .filter(|indent| !indent.is_empty());
        Self {
            format: document.format,
            bare_keys: is_json5
                && nearest.is_some_and(|(at, _)| !document.text[at..].starts_with(['"', '\''])),
            trailing_comma: if nearest.is_some_and(has_comma) {
                ","
            } else {
                ""
            },
            newline: document.newline(),
            step: step.unwrap_or("  "),
        }
    }

    /// `a: { b: value }` for the keys `a` and `b`. With an `indent`, it may take several lines.
    pub(super) fn entry(
        &self,
        keys: &[String],
        value: Fragment<'_>,
        indent: Option<&str>,
    ) -> String {
        let Some((key, rest)) = keys.split_first() else {
            return self.fragment(value, indent);
        };
        let value = match rest {
            [] => self.fragment(value, indent),
            _ => self.enclose(('{', '}'), indent, |inner| {
                vec![self.entry(rest, value, inner)]
            }),
        };
        let separator = if self.format == Format::Toml {
            " = "
        } else {
            ": "
        };
        format!("{}{separator}{value}", self.key(key))
    }

    pub(super) fn fragment(&self, fragment: Fragment<'_>, indent: Option<&str>) -> String {
        let entry = |keys: &[String], value, indent: Option<&str>| {
            self.entry(keys, Fragment::Value(value), indent)
        };
        match fragment {
            Fragment::Text { text, indent: old } => {
                text.replace(&format!("\n{old}"), &format!("\n{}", indent.unwrap_or(old)))
            }
            Fragment::Value(Value::Object(entries)) => self.enclose(('{', '}'), indent, |inner| {
                entries
                    .iter()
                    .map(|(key, value)| entry(std::slice::from_ref(key), value, inner))
                    .collect()
            }),
            Fragment::Value(Value::Array(items)) => {
                let indent = indent.filter(|_| items.iter().any(Value::is_object));
                self.enclose(('[', ']'), indent, |inner| {
                    items.iter().map(|item| entry(&[], item, inner)).collect()
                })
            }
            // JSON's escapes are TOML's too, which also wants one for this character.
            Fragment::Value(scalar) => scalar.to_string().replace('\u{7f}', "\\u007f"),
        }
    }

    pub(super) fn key(&self, key: &str) -> String {
        let is_bare = match self.format {
            Format::Toml => {
                !key.is_empty()
                    && key
                        .bytes()
                        .all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
            }
            Format::Json5 | Format::Json => {
                self.bare_keys && key.is_ascii() && json::is_identifier(key)
            }
        };
        if is_bare {
            key.to_owned()
        } else {
            self.fragment(Fragment::Value(&key.into()), None)
        }
    }

    fn enclose(
        &self,
        (open, close): (char, char),
        indent: Option<&str>,
        parts: impl FnOnce(Option<&str>) -> Vec<String>,
    ) -> String {
        let Self {
            newline,
            trailing_comma,
            step,
            ..
        } = self;
        let indent = indent.filter(|_| self.format != Format::Toml);
        let inner = indent.map(|indent| format!("{indent}{step}"));
        let parts = parts(inner.as_deref());
        match indent.zip(inner) {
            _ if parts.is_empty() => format!("{open}{close}"),
            Some((indent, inner)) => {
                let lines = parts.join(&format!(",{newline}{inner}"));
                format!("{open}{newline}{inner}{lines}{trailing_comma}{newline}{indent}{close}")
            }
            None if open == '{' => format!("{{ {} }}", parts.join(", ")),
            None => format!("[{}]", parts.join(", ")),
        }
    }
}
