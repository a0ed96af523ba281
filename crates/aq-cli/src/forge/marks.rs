//! The hidden first line by which aq knows its own comments, and all that it remembers between pushes.

use std::collections::BTreeSet;

use aq_core::finding::{Finding, Source};
use aq_core::short_digest;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const FINDING: &str = "<!-- aq:finding:1 ";
const SUMMARY: &str = "<!-- aq:summary:1 ";
const END: &str = " -->";

/// The most threads that a summary remembers having closed.
const MAX_CLOSED: usize = 500;

/// What a thread is about.
#[derive(Serialize, Deserialize)]
pub(super) struct FindingMark {
    pub id: String,
    pub source: Source,
    #[serde(with = "percent_encoded")]
    pub path: String,
    /// Digests of the first quoted line and of the title, which tell a finding that a model has reworded.
    pub line: String,
    pub title: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SummaryMark {
    /// The threads that aq closed, by [`thread_key`]. The token may be a person's, so the account does not tell.
    pub closed: BTreeSet<String>,
}

impl FindingMark {
    pub(super) fn of(finding: &Finding) -> Self {
        Self {
            id: finding.id.clone(),
            source: finding.source,
            path: finding.code_location.file_path.clone(),
            line: text_key(finding.excerpt.lines().next().unwrap_or_default()),
            title: text_key(&finding.title),
        }
    }

    pub(super) fn read(body: &str) -> Option<Self> {
        read(FINDING, body)
    }

    pub(super) fn write(&self) -> String {
        write(FINDING, self)
    }
}

impl SummaryMark {
    pub(super) fn read(body: &str) -> Option<Self> {
        read(SUMMARY, body)
    }

    pub(super) fn write(&self) -> String {
        let closed = self.closed.iter().take(MAX_CLOSED).cloned().collect();
        write(SUMMARY, &Self { closed })
    }
}

pub(super) fn thread_key(id: &str) -> String {
    short_digest([id])
}

/// A digest that white space and case do not change.
pub(super) fn text_key(text: &str) -> String {
    short_digest([text.split_whitespace().collect::<String>().to_lowercase()])
}

/// Only the first line counts, which no quoted text can be.
fn read<T: DeserializeOwned>(start: &str, body: &str) -> Option<T> {
    let line = body.lines().next()?;
    serde_json::from_str(line.strip_prefix(start)?.strip_suffix(END)?).ok()
}

fn write(start: &str, mark: &impl Serialize) -> String {
    format!("{start}{}{END}\n", serde_json::json!(mark))
}

/// A path could hold the end of an HTML comment.
mod percent_encoded {
    use serde::{Deserialize as _, Deserializer, Serializer};

    use super::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

    pub(super) fn serialize<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&utf8_percent_encode(text, NON_ALPHANUMERIC))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<String, D::Error> {
        let encoded = String::deserialize(deserializer)?;
        Ok(percent_decode_str(&encoded)
            .decode_utf8_lossy()
            .into_owned())
    }
}
