//! Reads a stream of JSON lines: unpacks it, recognises the host, and parses the lines on two threads.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc;

use super::claude::ClaudeReader;
use super::codex::CodexReader;
use super::json::lossy;
use super::openclaw::OpenClawReader;
use super::records::{
    HostReader, MAX_RECORD_BYTES, OnOutput, ParsedLine, RecordOutline, TranscriptReader, json_in,
};
use super::{Format, OtherContent, ReadError, Transcript};
use crate::threads;

/// The largest transcript, and the largest that is unpacked or decoded, which can take far more memory than disk.
const MAX_BYTES: u64 = 4 << 30;
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

/// Input with no record of any host within this many lines is refused without reading on.
const MAX_LINES_TO_RECOGNISE: usize = 1000;

/// A thread parses about this much at a time.
const CHUNK_BYTES: usize = 256 << 10;

pub(super) fn read(input: &mut dyn Read, on_output: OnOutput<'_>) -> Result<Transcript, ReadError> {
    let mut start = Vec::new();
    input.take(16).read_to_end(&mut start)?;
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
            read_lines(&mut aq_core::text::decode(&utf16).as_bytes(), on_output)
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

fn read_lines(input: &mut dyn Read, on_output: OnOutput<'_>) -> Result<Transcript, ReadError> {
    let mut input = BufReader::new(input);
    let first = find_first_record(&mut input)?;
    let transcript = match first.format {
        Format::Openclaw => read_from::<OpenClawReader>(&first, &mut input, on_output),
        Format::ClaudeCode => read_from::<ClaudeReader>(&first, &mut input, on_output),
        Format::Codex => read_from::<CodexReader>(&first, &mut input, on_output),
    };
    Ok(transcript?)
}

/// The first record that shows which host wrote the transcript.
struct FirstRecord {
    format: Format,
    line: usize,
    json: String,
    /// How many lines before it were broken.
    skipped: usize,
}

fn find_first_record(input: &mut impl BufRead) -> Result<FirstRecord, ReadError> {
    let mut skipped = 0;
    let mut saw_json = false;
    for line in 1..=MAX_LINES_TO_RECOGNISE {
        let mut bytes = Vec::new();
        if !read_to_line_end(input, &mut bytes)? {
            skipped += 1;
            break;
        }
        if bytes.is_empty() {
            break;
        }
        let text = lossy(&bytes);
        let Some(json) = json_in(&text) else {
            continue;
        };
        let Some(outline) = RecordOutline::of(json) else {
            skipped += 1;
            continue;
        };
        saw_json = true;
        if let Some(format) = outline.format() {
            return Ok(FirstRecord {
                format,
                line,
                json: json.to_owned(),
                skipped,
            });
        }
    }
    Err(ReadError::NotATranscript(match (saw_json, skipped) {
        (true, _) => OtherContent::UnknownRecords,
        (false, 0) => OtherContent::Empty,
        (false, _) => OtherContent::NotJsonLines,
    }))
}

/// Reads the transcript that starts with `first` and goes on in `input`.
fn read_from<Host: HostReader>(
    first: &FirstRecord,
    input: &mut impl BufRead,
    on_output: OnOutput<'_>,
) -> io::Result<Transcript> {
    let mut reader = TranscriptReader::<Host>::new(on_output);
    reader.skipped = first.skipped;
    reader.push_text(first.line, &first.json);

    // Buffers go back to be filled again, since fresh memory is slow to touch.
    let (to_reuse, used_buffers) = mpsc::channel();
    let mut chunks = Chunks::new(input);
    let jobs = std::iter::from_fn(|| chunks.next(used_buffers.try_recv().unwrap_or_default()));
    let mut state = (&mut reader, first.line + 1);
    threads::relay(jobs, &mut state, |chunk, turn| {
        let text = lossy(&chunk);
        let mut parsed = Vec::new();
        let mut line_ends = 0;
        for (row, line) in lines(&text).enumerate() {
            parsed.extend(ParsedLine::of(line).map(|line| (row, line)));
            line_ends = row;
        }
        turn.take(|(reader, first_line)| {
            for (row, line) in &parsed {
                reader.push(*first_line + row, line);
            }
            *first_line += line_ends;
        });
        drop(parsed);
        let _ = to_reuse.send(chunk);
    });
    reader.skipped += chunks.finish()?;
    Ok(reader.finish())
}

/// Like `text.split('\n')`, which is several times slower on long lines.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    let mut start = 0;
    ends.map(move |end| {
        let line = &text[start..end];
        start = end + 1;
        line
    })
}

/// Cuts a stream into chunks of whole lines.
struct Chunks<'a, R> {
    input: &'a mut R,
    /// How many lines were too long to be read.
    skipped: usize,
    error: Option<io::Error>,
}

impl<'a, R: BufRead> Chunks<'a, R> {
    fn new(input: &'a mut R) -> Self {
        Self {
            input,
            skipped: 0,
            error: None,
        }
    }

    /// Reads the next chunk into the buffer `bytes`. After an error, the whole lines before it are the last chunk.
    fn next(&mut self, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        if self.error.is_some() {
            return None;
        }
        bytes.clear();
        // There is room for the rest of the last line, but a buffer that a huge line has grown is not kept so large.
        bytes.shrink_to(2 * CHUNK_BYTES);
        bytes.reserve(2 * CHUNK_BYTES);
        if let Err(error) = self.fill(&mut bytes) {
            bytes.truncate(start_of_last_line(&bytes));
            self.error = Some(error);
        }
        (!bytes.is_empty()).then_some(bytes)
    }

    fn fill(&mut self, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.input.take(CHUNK_BYTES as u64).read_to_end(bytes)?;
        let is_at_end = bytes.len() < CHUNK_BYTES;
        if is_at_end || read_to_line_end(self.input, bytes)? {
            return Ok(());
        }
        // A blank line stands in for the one that is too long, so that later lines keep their numbers.
        bytes.truncate(start_of_last_line(bytes));
        bytes.push(b'\n');
        self.skipped += 1;
        self.input.skip_until(b'\n')?;
        Ok(())
    }

    /// How many lines were left out of the chunks, or the error that ended them.
    fn finish(self) -> io::Result<usize> {
        match self.error {
            None => Ok(self.skipped),
            // An archive that is cut short ends in a half-written line.
            Some(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(self.skipped + 1),
            Some(error) => Err(error),
        }
    }
}

/// Reads the rest of the last line of `bytes`. Returns `false`, and stops, if that line is too long for a record.
fn read_to_line_end(input: &mut impl BufRead, bytes: &mut Vec<u8>) -> io::Result<bool> {
    let max_length = start_of_last_line(bytes) + MAX_RECORD_BYTES;
    let room = max_length - bytes.len();
    input.take(room as u64).read_until(b'\n', bytes)?;
    Ok(bytes.len() < max_length || bytes.ends_with(b"\n"))
}

fn start_of_last_line(bytes: &[u8]) -> usize {
    memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1)
}
