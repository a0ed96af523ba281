//! Parses the records of one session, passes them to the reader of their host, and counts what is broken.

use serde::Deserialize;

use super::json::Lazy;
use super::{Format, Transcript, credentials};

/// A longer line is skipped as broken, so that memory stays bounded.
pub(super) const MAX_RECORD_BYTES: usize = 64 << 20;

/// How near to its start the hosts write a record's type.
const TYPE_WITHIN_BYTES: usize = 80;

/// Is shown each tool output: its line, and the JSON of its text.
pub(crate) type OnOutput<'a> = &'a mut (dyn FnMut(usize, &str) + Send);

/// Turns one host's records into a transcript.
pub(super) trait HostReader: Default + Send {
    const FORMAT: Format;
    /// The type of the record that holds a whole compaction, if the host has one.
    const COMPACTION_TYPE: Option<&str> = None;

    /// The fields of a record that the reader needs.
    type Record<'a>: Deserialize<'a>;

    /// Takes the record on `line`.
    fn record(&mut self, line: usize, record: &Self::Record<'_>, on_output: OnOutput<'_>);

    /// Takes a record of that type which could not be read. It counts as a compaction without a summary, so that
    /// the one before it does not pass for the latest.
    fn broken_compaction(&mut self, _line: usize) {}

    fn finish(self) -> Transcript;
}

/// Enough of a record to tell whose it is.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct RecordOutline<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    id: Lazy<'a>,
    message: Lazy<'a>,
    payload: Lazy<'a>,
    summary: Lazy<'a>,
    subtype: Lazy<'a>,
    session_id: Lazy<'a>,
    leaf_uuid: Lazy<'a>,
}

impl<'a> RecordOutline<'a> {
    /// `None` if `json` is no JSON object.
    pub(super) fn of(json: &'a str) -> Option<Self> {
        let is_object = json.starts_with('{');
        serde_json::from_str(json).ok().filter(|_| is_object)
    }

    pub(super) fn format(&self) -> Option<Format> {
        let has_message = self.message.source().starts_with('{');
        match self.kind.name() {
            "session" if self.id.is_set() => Some(Format::Openclaw),
            "message" if has_message => Some(Format::Openclaw),
            "compaction" if self.summary.is_set() => Some(Format::Openclaw),
            "user" | "assistant" if has_message => Some(Format::ClaudeCode),
            "queue-operation" if self.session_id.is_set() => Some(Format::ClaudeCode),
            "summary" if self.leaf_uuid.is_set() => Some(Format::ClaudeCode),
            "system" if self.subtype.name() == "compact_boundary" => Some(Format::ClaudeCode),
            "session_meta" | "response_item" | "event_msg" | "compacted"
                if self.payload.is_set() =>
            {
                Some(Format::Codex)
            }
            _ => None,
        }
    }

    /// Whether a record of this type carries conversation, so that failing to read it is a loss.
    fn is_conversation(&self) -> bool {
        matches!(
            self.kind.name(),
            "message" | "compaction" | "user" | "assistant" | "compacted"
        )
    }
}

/// A line without the white space around it and the byte order mark before it. `None` if it is blank.
pub(super) fn json_in(line: &str) -> Option<&str> {
    let json = line.trim_start_matches('\u{feff}').trim();
    (!json.is_empty()).then_some(json)
}

/// What a line holds. Parsing it needs no other line, so it can happen on any thread.
pub(super) enum ParsedLine<'a, Host: HostReader> {
    Record(Host::Record<'a>),
    /// A record of some other shape. Hosts add types of every shape, and failing to read those loses nothing.
    Unknown,
    /// This text is no JSON object, or is conversation of a shape that cannot be read.
    Broken(&'a str),
}

impl<'a, Host: HostReader> ParsedLine<'a, Host> {
    /// `None` if `line` is blank.
    pub(super) fn of(line: &'a str) -> Option<Self> {
        let json = json_in(line)?;
        if let Ok(record) = serde_json::from_str(json) {
            return Some(Self::Record(record));
        }
        Some(match RecordOutline::of(json) {
            Some(outline) if !outline.is_conversation() => Self::Unknown,
            _ => Self::Broken(json),
        })
    }
}

/// Whether the broken `line` starts like a record of the type `kind`.
fn starts_as(kind: &str, line: &str) -> bool {
    let start = &line[..line.floor_char_boundary(TYPE_WITHIN_BYTES)];
    start
        .replace(' ', "")
        .contains(&format!(r#""type":"{kind}""#))
}

/// Takes the lines of one session in order.
pub(super) struct TranscriptReader<'a, Host> {
    host: Host,
    on_output: OnOutput<'a>,
    credential_lines: String,
    last_line: usize,
    /// How many lines were broken.
    pub skipped: usize,
}

impl<'a, Host: HostReader> TranscriptReader<'a, Host> {
    pub(super) fn new(on_output: OnOutput<'a>) -> Self {
        Self {
            host: Host::default(),
            on_output,
            credential_lines: String::new(),
            last_line: 0,
            skipped: 0,
        }
    }

    /// Parses and takes the line with the number `line`.
    pub(super) fn push_text(&mut self, line: usize, text: &str) {
        if let Some(parsed) = ParsedLine::of(text) {
            self.push(line, &parsed);
        }
    }

    pub(super) fn push(&mut self, line: usize, parsed: &ParsedLine<'_, Host>) {
        self.last_line = line;
        match parsed {
            ParsedLine::Record(record) => {
                let mut on_output = |line: usize, output: &str| {
                    credentials::keep_lines(output, &mut self.credential_lines);
                    (self.on_output)(line, output);
                };
                self.host.record(line, record, &mut on_output);
            }
            ParsedLine::Unknown => {}
            ParsedLine::Broken(text) => {
                if Host::COMPACTION_TYPE.is_some_and(|kind| starts_as(kind, text)) {
                    self.host.broken_compaction(line);
                }
                self.skipped += 1;
            }
        }
    }

    pub(super) fn finish(self) -> Transcript {
        Transcript {
            format: Some(Host::FORMAT),
            credential_lines: self.credential_lines,
            lines: self.last_line,
            skipped_lines: self.skipped,
            ..self.host.finish()
        }
    }
}
