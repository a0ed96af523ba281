//! Lets a model that has no tools ask for reads and searches of a repository.
//!
//! An answer that lists look-ups is no verdict yet. aq makes them, and sends the same request again with their
//! results at its end. So any engine can take part, and a provider's prompt cache covers all but the new part.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{AnswerError, BoxFuture, Request, parse_answer};
use crate::text::{clip, fence, one_line};

/// The most rounds of look-ups before one verdict.
pub const MAX_ROUNDS: usize = 3;
/// The most look-ups in all of those rounds.
pub const MAX_LOOKUPS: usize = 16;
/// The most bytes of results in all of those rounds.
pub const MAX_RESULT_BYTES: usize = 60_000;
/// The most lines that one read gives.
pub const MAX_READ_LINES: usize = 150;
/// The most matching lines that one search gives.
pub const MAX_MATCHES: usize = 40;

/// With less room than this for results, look-ups are not worth offering.
pub const MIN_RESULT_BYTES: usize = 2_000;

/// The room kept for aq's own words around one result, and at the end of a round.
const FRAME_BYTES: usize = 400;
const MAX_ASKED_CHARS: usize = 200;

const FIELD: &str = "lookups";

/// What a model is told about the field.
pub const INSTRUCTIONS: &str = "\
lookups: reads and searches of the repository, as it is after the change, that you need before you can answer. \
If you list any, the rest of your answer is set aside, and this message comes again with their results at its end. \
Each round is slow, so ask for all that you need at once, and leave the list empty when what you see settles the matter. \
A read has a path, first_line and last_line, and gives up to 150 lines. A search has a pattern, which is a regular \
expression for one line, and may have a glob as its path; it gives up to 40 matching lines. Set the other fields to \
null. You have at most 3 rounds and 16 look-ups.";

const NO_MORE: &str =
    "No more look-ups will be answered. Give your final answer now, with lookups empty.\n";

/// One read or search that a model asks for. None of it is trusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lookup {
    /// Which of the two it is.
    pub kind: LookupKind,
    /// The file to read, or a glob that narrows a search.
    pub path: Option<String>,
    /// The first line to read, counted from 1.
    pub first_line: Option<u32>,
    /// The last line to read.
    pub last_line: Option<u32>,
    /// The regular expression to search for.
    pub pattern: Option<String>,
}

/// The kinds of [`Lookup`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LookupKind {
    /// Lines of one file.
    Read,
    /// The lines that match a pattern.
    Search,
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |text: &Option<String>| {
            let text = one_line(text.as_deref().unwrap_or_default()).into_owned();
            clip(&text, MAX_ASKED_CHARS).into_owned()
        };
        let (path, pattern) = (show(&self.path), show(&self.pattern));
        match (self.kind, self.first_line, self.last_line) {
            (LookupKind::Read, Some(first), Some(last)) => write!(f, "read {path}:{first}-{last}"),
            (LookupKind::Read, Some(first), None) => write!(f, "read {path}:{first}"),
            (LookupKind::Read, None, _) => write!(f, "read {path}"),
            (LookupKind::Search, ..) if path.is_empty() => write!(f, "search {pattern}"),
            (LookupKind::Search, ..) => write!(f, "search {pattern} in {path}"),
        }
    }
}

/// The files that look-ups are made in.
pub trait LookupSource: Send + Sync {
    /// The masked result of `lookup`, or in a few words why it has none.
    fn look_up<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, String>;
}

/// The look-ups before one verdict, within their limits.
pub struct Rounds<'a> {
    source: Option<&'a dyn LookupSource>,
    /// What goes at the end of the request.
    results: String,
    max_bytes: usize,
    rounds: usize,
    made: Vec<Lookup>,
}

impl<'a> Rounds<'a> {
    /// Rounds whose results may take up to `room` bytes. Without a `source`, no look-up is answered.
    pub fn new(source: Option<&'a dyn LookupSource>, room: usize) -> Self {
        Self {
            source,
            results: String::new(),
            max_bytes: room.min(MAX_RESULT_BYTES),
            rounds: 0,
            made: Vec::new(),
        }
    }

    /// Whether a further round would be answered.
    pub fn is_open(&self) -> bool {
        self.source.is_some()
            && self.rounds < MAX_ROUNDS
            && self.made.len() < MAX_LOOKUPS
            && self.room() > FRAME_BYTES
    }

    /// Makes as many of the `asked` look-ups as the limits allow. Each is as the model wrote it.
    pub async fn answer(&mut self, asked: &[Value]) {
        let Some(source) = self.source.filter(|_| self.is_open()) else {
            return;
        };
        self.rounds += 1;
        for (index, value) in asked.iter().enumerate() {
            if index == MAX_LOOKUPS || self.made.len() == MAX_LOOKUPS || self.room() <= FRAME_BYTES
            {
                self.results += "\nThe other look-ups are past the limit, and were not made.\n";
                break;
            }
            let result = match Lookup::deserialize(value) {
                Ok(lookup) if self.made.contains(&lookup) => {
                    format!("{lookup}\nerror: its result is above")
                }
                Ok(lookup) => {
                    let result = format!("{lookup}\n{}", source.look_up(&lookup).await);
                    self.made.push(lookup);
                    result
                }
                Err(_) => {
                    "error: a look-up needs the kind read or search, and line numbers from 1".into()
                }
            };
            let result = within(&result, self.room() - FRAME_BYTES / 2);
            self.results += &format!("\nYou asked for a look-up:\n{}", fence("lookup", &result));
        }
    }

    /// The results so far.
    pub fn results(&self) -> &str {
        &self.results
    }

    /// The look-ups that were made.
    pub fn made(&self) -> &[Lookup] {
        &self.made
    }

    /// `first` with the results so far at its end, and after them `last_line`.
    pub fn request(&self, first: &Request, last_line: &str) -> Request {
        let mut request = first.clone();
        if self.rounds > 0 {
            let notice = if self.is_open() { "" } else { NO_MORE };
            request
                .prompt
                .extend([&self.results, "\n", notice, last_line]);
        }
        request
    }

    fn room(&self) -> usize {
        self.max_bytes
            .saturating_sub(self.results.len() + FRAME_BYTES)
    }
}

/// The object in `text` that has the field `key`. An answer that only asks for look-ups may lack it.
pub fn parse_answer_or_lookups(text: &str, key: &str) -> Result<Value, AnswerError> {
    match parse_answer(text, key) {
        Err(missing @ AnswerError::MissingField(_)) => match parse_answer(text, FIELD) {
            Err(AnswerError::MissingField(_)) => Err(missing),
            parsed => parsed,
        },
        parsed => parsed,
    }
}

/// The look-ups that `answer` asks for. Anything but an empty field counts, so that a malformed wish is no verdict.
pub fn asked_in(answer: &Value) -> &[Value] {
    match &answer[FIELD] {
        Value::Null => &[],
        Value::Array(list) => list,
        other => std::slice::from_ref(other),
    }
}

/// Tells the model of look-ups if they are `available`, and otherwise takes their field out of the schema.
pub fn offer(mut request: Request, available: bool) -> Request {
    if available {
        request.system = format!("{}\n\n{INSTRUCTIONS}\n", request.system.trim_end());
        return request;
    }
    if let Some(properties) = request.schema["properties"].as_object_mut() {
        properties.shift_remove(FIELD);
    }
    if let Some(required) = request.schema["required"].as_array_mut() {
        required.retain(|name| name != FIELD);
    }
    request
}

/// The whole lines of `text` that fit in `max_bytes`.
fn within(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let fitting = &text[..text.floor_char_boundary(max_bytes)];
    let lines = fitting
        .rsplit_once('\n')
        .map_or(fitting, |(lines, _)| lines);
    format!("{lines}\n(there is more, and no room for it)")
}
