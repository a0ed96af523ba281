//! One file of JSON5, JSON or TOML: its values, where each is written, and edits that change nothing else.
//!
//! `jsonc-parser` and `toml_edit` parse, and an edit replaces ranges of the original text. Their own editors change
//! bytes that the user did not ask to change. `jsonc-parser`'s `cst` drops the comment beside a removed key, quotes
//! new keys among bare ones, and spreads a one-line object over several. `toml_edit` drops the comment above a removed
//! key, a byte order mark and every carriage return, and regroups dotted keys.

mod bracketed;
mod edit;
mod json;
mod node;
mod path;
mod render;
mod rewrite;
mod sections;
mod toml;

use std::path::Path;
use std::sync::Arc;

use aq_core::os::Host;
use serde_json::Value;

pub use edit::Edit;
pub(crate) use node::{Entries, Kind, Layout, Node};
pub use path::KeyPath;

/// No config nests like this, and the code that walks one recurses.
pub(crate) const MAX_DEPTH: usize = 64;

/// The syntax of a config file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// JSON5, as OpenClaw reads it.
    Json5,
    /// Strict JSON.
    Json,
    /// TOML.
    Toml,
}

impl Format {
    /// The syntax in which `host` reads `file`.
    pub(crate) fn of(host: Host, file: &Path) -> Self {
        let extension = file.extension().and_then(|extension| extension.to_str());
        match (host, extension) {
            (_, Some("toml")) => Self::Toml,
            (Host::OpenClaw, _) | (_, Some("json5")) => Self::Json5,
            _ if file.ends_with("openclaw.json") => Self::Json5,
            (Host::ClaudeCode, _) | (_, Some("json")) => Self::Json,
            (Host::Codex, _) => Self::Toml,
        }
    }
}

/// A parsed file that remembers its text.
///
/// ```
/// use optimizer_gate::{Document, Edit, Format};
///
/// let before = Document::parse("{ port: 1, /* keep */ tls: true }", Format::Json5)?;
/// let after = before.edit(&Edit::set("port", 2))?;
/// assert_eq!(after.text(), "{ port: 2, /* keep */ tls: true }");
/// # Ok::<(), optimizer_gate::DocumentError>(())
/// ```
#[derive(Clone)]
pub struct Document {
    text: String,
    format: Format,
    pub(crate) root: Arc<Node>,
    /// The keys that occur again in their object, each with the offset of the repeat.
    pub(crate) duplicates: Vec<(String, usize)>,
    line_starts: Vec<usize>,
}

/// Why a text could not be parsed or edited. It never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct DocumentError {
    /// The line, from 1.
    pub line: usize,
    /// What is wrong there.
    pub reason: String,
}

/// What a parser found wrong, and at which offset.
type ParseFailure = (usize, String);

impl Document {
    /// Parses `text`. Of a repeated JSON key the last counts, as in the hosts.
    pub fn parse(text: impl Into<String>, format: Format) -> Result<Self, DocumentError> {
        let text = text.into();
        let line_starts: Vec<usize> = [0]
            .into_iter()
            .chain(text.match_indices('\n').map(|(at, _)| at + 1))
            .collect();
        // Spaces as wide as the byte order mark keep the offsets true.
        let unmarked = text
            .strip_prefix('\u{feff}')
            .map(|rest| format!("   {rest}"));
        let source = unmarked.as_deref().unwrap_or(&text);
        let mut duplicates = Vec::new();
        let parsed = match format {
            Format::Toml => toml::parse(source),
            Format::Json5 | Format::Json => {
                json::parse(source, format == Format::Json5, &mut duplicates)
            }
        };
        match parsed {
            Ok(root) => Ok(Self {
                text,
                format,
                root: root.into(),
                duplicates,
                line_starts,
            }),
            Err((at, reason)) => Err(DocumentError {
                line: line_of(&line_starts, at),
                reason,
            }),
        }
    }

    /// The text, byte for byte.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    /// The values, as JSON.
    pub fn value(&self) -> Value {
        self.root.to_value()
    }

    pub(crate) fn line(&self, offset: usize) -> usize {
        line_of(&self.line_starts, offset)
    }

    fn error(&self, offset: usize, reason: impl Into<String>) -> DocumentError {
        DocumentError {
            line: self.line(offset),
            reason: reason.into(),
        }
    }

    fn newline(&self) -> &'static str {
        if self
            .text
            .split_inclusive('\n')
            .next()
            .is_some_and(|line| line.ends_with("\r\n"))
        {
            "\r\n"
        } else {
            "\n"
        }
    }

    /// Where the line that holds `offset` starts, after any byte order mark.
    fn line_start(&self, offset: usize) -> usize {
        match self.line_starts[self.line(offset) - 1] {
            0 if self.text.starts_with('\u{feff}') => '\u{feff}'.len_utf8(),
            start => start,
        }
    }

    /// Where the line after the one that holds `offset` starts.
    fn next_line(&self, offset: usize) -> usize {
        self.line_starts
            .get(self.line(offset))
            .copied()
            .unwrap_or(self.text.len())
    }

    /// The indentation of the line that holds `offset`.
    fn indent(&self, offset: usize) -> &str {
        let line = &self.text[self.line_start(offset)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    fn starts_line(&self, offset: usize) -> bool {
        self.line_start(offset) + self.indent(offset).len() == offset
    }

    fn ends_line(&self, offset: usize) -> bool {
        self.text[offset..self.next_line(offset)].trim().is_empty()
    }
}

/// Shows no text, which may hold secrets.
impl std::fmt::Debug for Document {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Document({:?}, {} bytes)", self.format, self.text.len())
    }
}

fn line_of(line_starts: &[usize], offset: usize) -> usize {
    line_starts.partition_point(|&start| start <= offset)
}

fn too_deep(offset: usize) -> ParseFailure {
    (offset, format!("values nest more than {MAX_DEPTH} deep"))
}
