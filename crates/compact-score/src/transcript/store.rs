//! OpenClaw's SQLite store.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use zstd::bulk::Decompressor;

use super::json::lossy;
use super::openclaw::OpenClawReader;
use super::records::{MAX_RECORD_BYTES, OnOutput, TranscriptReader};
use super::{OtherContent, ReadError, Transcript};

const BUSY_WAIT: Duration = Duration::from_secs(5);

/// The sessions of one OpenClaw agent, in `agents/<id>/agent/openclaw-agent.sqlite`.
///
/// It is opened read-only, also beside a running gateway. The same file holds credentials, so only
/// `session_nodes`, `session_windows` and `transcript_events` are ever read.
#[derive(Debug)]
pub struct SessionStore {
    connection: Connection,
    path: PathBuf,
}

/// A session in a [`SessionStore`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredSession {
    /// The id, which hooks call `sessionId`.
    pub id: String,
    /// The key, such as `agent:main:main`.
    pub key: String,
    /// Whether the key stands for this session now, and not for a later one.
    pub is_current: bool,
    /// When it last changed.
    pub updated: Timestamp,
}

impl SessionStore {
    /// Opens the store.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let failed = sqlite_error(path);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection =
            Connection::open_with_flags(uri(&path.canonicalize()?), flags).map_err(&failed)?;
        connection.busy_timeout(BUSY_WAIT).map_err(&failed)?;
        let has_events = connection.table_exists(None::<&str>, "transcript_events");
        if !has_events.map_err(&failed)? {
            return Err(ReadError::NotATranscript(OtherContent::UnknownDatabase));
        }
        Ok(Self {
            connection,
            path: path.to_owned(),
        })
    }

    /// The sessions, the last changed first.
    pub fn sessions(&self) -> Result<Vec<StoredSession>, ReadError> {
        self.query_sessions().map_err(sqlite_error(&self.path))
    }

    /// The transcript of the session `id`. The row with `seq` 0 is line 1, as in an export.
    pub fn transcript(&self, id: &str) -> Result<Transcript, ReadError> {
        self.transcript_with(id, &mut |_, _| {})
    }

    /// Like [`transcript`](Self::transcript), and shows each tool output to `on_output`.
    pub(crate) fn transcript_with(
        &self,
        id: &str,
        on_output: OnOutput<'_>,
    ) -> Result<Transcript, ReadError> {
        let _span = tracing::debug_span!("read_stored_session").entered();
        let mut records = TranscriptReader::new(on_output);
        self.query_events(id, &mut Decompressor::new()?, &mut records)
            .map_err(sqlite_error(&self.path))?;
        Ok(records.finish())
    }

    fn query_sessions(&self) -> rusqlite::Result<Vec<StoredSession>> {
        let mut query = self.connection.prepare(
            "SELECT session_id, session_key, session_id IS current_session_id, session_windows.updated_at
             FROM session_windows LEFT JOIN session_nodes USING (session_key) ORDER BY 4 DESC, 1",
        )?;
        let sessions = query.query_map([], |row| {
            Ok(StoredSession {
                id: row.get(0)?,
                key: row.get(1)?,
                is_current: row.get(2)?,
                updated: Timestamp::from_millisecond(row.get(3)?).unwrap_or_default(),
            })
        })?;
        sessions.collect()
    }

    fn query_events(
        &self,
        id: &str,
        zstd: &mut Decompressor<'_>,
        records: &mut TranscriptReader<'_, OpenClawReader>,
    ) -> rusqlite::Result<()> {
        let mut query = self.connection.prepare(
            "SELECT seq, event_json, event_zstd FROM transcript_events WHERE session_id = ? ORDER BY seq",
        )?;
        let mut rows = query.query([id])?;
        let mut json = Vec::new();
        while let Some(row) = rows.next()? {
            let line = row.get::<_, u32>(0)? as usize + 1;
            match (row.get_ref(1)?, row.get_ref(2)?) {
                (ValueRef::Text(json), _) => records.push_text(line, &lossy(json)),
                (_, ValueRef::Blob(frame)) => {
                    // Pages that are reserved and never written cost no memory.
                    json.clear();
                    json.reserve(MAX_RECORD_BYTES);
                    match zstd.decompress_to_buffer(frame, &mut json) {
                        Ok(_) => records.push_text(line, &lossy(&json)),
                        Err(_) => records.skipped += 1,
                    }
                }
                _ => records.skipped += 1,
            }
        }
        Ok(())
    }
}

fn sqlite_error(path: &Path) -> impl Fn(rusqlite::Error) -> ReadError {
    |source| ReadError::Sqlite {
        path: path.to_owned(),
        source,
    }
}

impl StoredSession {
    /// Whether `name` is this session's id, or a key that stands for it now.
    pub fn is_named(&self, name: &str) -> bool {
        self.id == name || self.is_current && self.key == name
    }
}

/// With no gateway running there is no write-ahead log, and even a read-only connection would leave one behind.
/// `immutable` prevents that.
fn uri(path: &Path) -> String {
    let mut uri = String::from("file:");
    for byte in path.as_os_str().as_encoded_bytes() {
        let _ = if *byte == b'/' {
            write!(uri, "/")
        } else {
            write!(uri, "%{byte:02X}")
        };
    }
    let has_writer = ["-wal", "-journal"].iter().any(|suffix| {
        let mut log = path.as_os_str().to_owned();
        log.push(suffix);
        Path::new(&log).exists()
    });
    uri + if has_writer { "" } else { "?immutable=1" }
}
