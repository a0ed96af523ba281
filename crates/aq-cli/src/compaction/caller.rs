//! Finds the session of the agent that calls a tool over MCP. Several sessions can share a folder.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use aq_core::os::{Host, poll_async};
use serde_json::{Map, Value};

use super::{Source, homes};
use crate::Context;

/// The calling session is being written, so it is among the very newest.
pub(crate) const MAX_SESSIONS_TRIED: usize = 30;
/// Claude Code writes a call to its transcript a moment after it makes it.
const WRITE_LAG: Duration = Duration::from_millis(1500);
/// The call is among the last records.
const TAIL_BYTES: u64 = 1 << 20;

/// The session that a call's `_meta` points to. Codex names its thread there, and Claude Code the call itself.
pub(crate) async fn calling_session(
    context: &Context,
    meta: &Map<String, Value>,
) -> Option<Source> {
    let field = |name: &str| meta.get(name)?.as_str().filter(|id| !id.is_empty());
    if let Some(thread) = field("threadId") {
        let mut sessions = homes::sessions_of(context, Host::Codex)
            .into_iter()
            .flatten();
        return sessions.find(|session| session.is_named(thread));
    }
    let call = format!("\"{}\"", field("claudecode/toolUseId")?);
    let mut sessions: Vec<Source> = homes::sessions_of(context, Host::ClaudeCode)
        .into_iter()
        .flatten()
        .collect();
    sessions.sort_by_key(|session| Reverse(session.updated));
    sessions.truncate(MAX_SESSIONS_TRIED);
    // Each look reads only the files that have grown since the one before.
    let mut lengths = vec![0; sessions.len()];
    let look = || {
        let mut all = sessions.iter().zip(&mut lengths);
        let found = all.find_map(|(session, seen)| {
            has_grown_to_hold(&session.path, seen, &call)
                .ok()?
                .then_some(session)
        });
        Ok::<_, Infallible>(found.cloned())
    };
    poll_async(WRITE_LAG, look).await.ok()?
}

/// Whether the file is longer than the `seen` bytes, and has `text` near its end.
fn has_grown_to_hold(path: &Path, seen: &mut u64, text: &str) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    if std::mem::replace(seen, length) == length {
        return Ok(false);
    }
    file.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES)))?;
    let mut tail = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).contains(text))
}
