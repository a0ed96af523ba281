//! Splits input into records, recognises the host, and counts what is broken.

use std::io::{self, BufRead, BufReader, Read};

use serde::Deserialize;

use super::json::{Lazy, lossy};
use super::{Format, OtherContent, ReadError, Transcript, claude, codex, credentials, openclaw};

/// A longer line is skipped as broken, so that memory stays bounded.
pub(super) const MAX_RECORD_BYTES: usize = 64 << 20;

/// The largest transcript, and the largest that is unpacked or decoded, which can take far more memory than disk.
const MAX_BYTES: u64 = 4 << 30;
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

/// Input with no record of any host within this many lines is refused without reading on.
const MAX_LINES_TO_RECOGNISE: usize = 1000;

/// How near to its start the hosts write a record's type.
const TYPE_WITHIN_BYTES: usize = 80;

const BUFFER_BYTES: usize = 256 << 10;

/// Is shown each tool output: its line, and the JSON of its text.
pub(crate) type OnOutput<'a> = &'a mut dyn FnMut(usize, &str);

/// Turns one host's records into a transcript.
pub(super) trait HostReader {
    /// Takes the record on `line`. An error means that it does not have the shape of the host's messages.
    fn record(
        &mut self,
        line: usize,
        json: &str,
        on_output: OnOutput<'_>,
    ) -> serde_json::Result<()>;

    /// Takes the start of a line that could not be read. If that shows a compaction, it is one without a summary.
    fn broken(&mut self, _line: usize, _start: &str) {}

    fn finish(self: Box<Self>) -> Transcript;
}

/// Enough of a record to tell whose it is.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RecordOutline<'a> {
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
    fn of(json: &'a str) -> Option<Self> {
        let is_object = json.starts_with('{');
        serde_json::from_str(json).ok().filter(|_| is_object)
    }

    fn format(&self) -> Option<Format> {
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

/// Takes the records of one session in order, and passes them to the reader of their host once that is known.
pub(super) struct TranscriptReader<'a> {
    reader: Option<(Format, Box<dyn HostReader>)>,
    on_output: OnOutput<'a>,
    credential_lines: String,
    last_line: usize,
    skipped: usize,
    saw_json: bool,
}

impl<'a> TranscriptReader<'a> {
    /// Without a `format`, the first record that shows one settles it.
    pub(super) fn new(format: Option<Format>, on_output: OnOutput<'a>) -> Self {
        Self {
            reader: format.map(|format| (format, reader(format))),
            on_output,
            credential_lines: String::new(),
            last_line: 0,
            skipped: 0,
            saw_json: false,
        }
    }

    pub(super) fn push(&mut self, line: usize, bytes: &[u8]) {
        let json = lossy(bytes);
        let json = json.trim_start_matches('\u{feff}').trim();
        if json.is_empty() {
            return;
        }
        self.last_line = line;
        if self.reader.is_none() {
            let Some(outline) = RecordOutline::of(json) else {
                return self.skip();
            };
            self.saw_json = true;
            self.reader = outline.format().map(|format| (format, reader(format)));
        }
        let Some((_, reader)) = &mut self.reader else {
            return;
        };
        let mut on_output = |line: usize, output: &str| {
            credentials::keep_lines(output, &mut self.credential_lines);
            (self.on_output)(line, output);
        };
        if reader.record(line, json, &mut on_output).is_ok() {
            return;
        }
        // Hosts add record types of every shape, and failing to read those loses nothing.
        if RecordOutline::of(json).is_none_or(|outline| outline.is_conversation()) {
            let start = &json[..json.floor_char_boundary(TYPE_WITHIN_BYTES)];
            reader.broken(line, &start.replace(' ', ""));
            self.skip();
        }
    }

    pub(super) fn skip(&mut self) {
        self.skipped += 1;
    }

    pub(super) fn finish(self) -> Result<Transcript, ReadError> {
        let Some((format, reader)) = self.reader else {
            return Err(ReadError::NotATranscript(
                match (self.saw_json, self.skipped) {
                    (true, _) => OtherContent::UnknownRecords,
                    (false, 0) => OtherContent::Empty,
                    (false, _) => OtherContent::NotJsonLines,
                },
            ));
        };
        Ok(Transcript {
            format: Some(format),
            credential_lines: self.credential_lines,
            lines: self.last_line,
            skipped_lines: self.skipped,
            ..reader.finish()
        })
    }
}

fn reader(format: Format) -> Box<dyn HostReader> {
    match format {
        Format::Openclaw => Box::<openclaw::OpenClawReader>::default(),
        Format::ClaudeCode => Box::<claude::ClaudeReader>::default(),
        Format::Codex => Box::<codex::CodexReader>::default(),
    }
}

pub(super) fn read(mut input: impl Read, on_output: OnOutput<'_>) -> Result<Transcript, ReadError> {
    let mut start = Vec::new();
    input.by_ref().take(16).read_to_end(&mut start)?;
    let input = start.as_slice().chain(input);
    match start.as_slice() {
        b"SQLite format 3\0" => Err(ReadError::Database),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            within(MAX_UNPACKED_BYTES, zstd::Decoder::new(input)?, |input| {
                read_lines(input, on_output)
            })
        }
        [0x1f, 0x8b, ..] => Err(ReadError::NotATranscript(OtherContent::Gzip)),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            let mut utf16 = Vec::new();
            within(MAX_UNPACKED_BYTES, input, |input| {
                Ok(input.read_to_end(&mut utf16)?)
            })?;
            read_lines(aq_core::text::decode(&utf16).as_bytes(), on_output)
        }
        _ => within(MAX_BYTES, input, |input| read_lines(input, on_output)),
    }
}

/// What `read` makes of `input`, unless that goes on past `limit` bytes.
fn within<R: Read, T>(
    limit: u64,
    input: R,
    read: impl FnOnce(&mut io::Take<R>) -> Result<T, ReadError>,
) -> Result<T, ReadError> {
    let mut input = input.take(limit + 1);
    let outcome = read(&mut input);
    if input.limit() == 0 {
        Err(ReadError::TooLarge(limit))
    } else {
        outcome
    }
}

fn read_lines(input: impl Read, on_output: OnOutput<'_>) -> Result<Transcript, ReadError> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    let mut records = TranscriptReader::new(None, on_output);
    let mut long_line = Vec::new();
    for line in 1.. {
        if records.reader.is_none() && line > MAX_LINES_TO_RECOGNISE {
            break;
        }
        match read_line(&mut input, &mut long_line, line, &mut records) {
            Ok(true) => {}
            Ok(false) => break,
            // An archive that is cut short is a half-written line.
            Err(error)
                if error.kind() == io::ErrorKind::UnexpectedEof && records.reader.is_some() =>
            {
                records.skip();
                break;
            }
            Err(error) => return Err(error.into()),
        }
    }
    records.finish()
}

/// Feeds one line to `records`, straight from the buffer where it can. Returns whether to go on.
fn read_line(
    input: &mut impl BufRead,
    long_line: &mut Vec<u8>,
    line: usize,
    records: &mut TranscriptReader<'_>,
) -> io::Result<bool> {
    let buffer = input.fill_buf()?;
    if let Some(end) = memchr::memchr(b'\n', buffer) {
        records.push(line, &buffer[..end]);
        input.consume(end + 1);
        return Ok(true);
    }
    long_line.clear();
    let length = input
        .by_ref()
        .take(MAX_RECORD_BYTES as u64)
        .read_until(b'\n', long_line)?;
    if length < MAX_RECORD_BYTES || long_line.ends_with(b"\n") {
        records.push(line, long_line);
        return Ok(length > 0);
    }
    records.skip();
    Ok(records.reader.is_some() && input.skip_until(b'\n')? > 0)
}
