//! The `compact_audit` tool: an agent asks what its own compaction lost.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use aq_core::secrets::mask;
use compact_score::{Auditor, Transcript};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Caller, Reply};
use crate::compaction::{self, Source};

/// The calling session is being written, so it is among the very newest.
const MAX_SESSIONS_TRIED: usize = 30;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// The key or id of another session.
    session: Option<String>,
    /// A transcript, a session store or a folder of them, in place of those that the hosts keep.
    path: Option<PathBuf>,
    /// A summary of your own, such as a hand-over note, to judge against the whole conversation.
    summary: Option<String>,
}

pub(super) fn run(input: &Input, caller: &Caller<'_>) -> Reply {
    let (source, transcript) = match find(input, caller) {
        Ok(found) => found,
        Err(error) => return Reply::failure("not-checked", &error),
    };
    let source = mask(&source.label()).into_owned();
    let auditor = Auditor::with_masker(&transcript, caller.context.env.masker());
    let audit = input
        .summary
        .as_deref()
        .map(|summary| auditor.summary(summary))
        .or_else(|| auditor.latest());
    let Some(audit) = audit else {
        return Reply {
            json: json!({ "status": "no-compaction", "source": source }),
            is_error: false,
        };
    };
    // Only the note quotes the conversation, because it leaves out what tools and web pages wrote.
    let json = json!({
        "status": audit.status,
        "source": source,
        "index": audit.index,
        "score": audit.score,
        "minScore": caller.settings.min_score_to_alert,
        "lost": audit.lost().len(),
        "notChecked": audit.unjudged() + audit.omitted_signals,
        "skippedLines": transcript.skipped_lines(),
        "note": audit.repair_note(),
    });
    Reply {
        json,
        is_error: false,
    }
}

fn find(input: &Input, caller: &Caller<'_>) -> Result<(Source, Transcript)> {
    let is_own = input.session.is_none() && input.path.is_none();
    if let Some(source) = caller.session.as_ref().filter(|_| is_own) {
        return Ok((source.clone(), source.read()?));
    }
    ensure!(
        caller.sandbox.is_none(),
        "a sandboxed session can audit only itself; leave out session and path"
    );
    let found = match &input.path {
        Some(path) => Source::under(&caller.context.cwd.join(path)),
        None => compaction::sessions_of_all_hosts(caller.context),
    };
    let mut failure = None;
    let mut sources: Vec<_> = found
        .into_iter()
        .filter_map(|source| source.map_err(|error| failure = Some(error)).ok())
        .collect();
    sources.retain(|source| {
        input
            .session
            .as_deref()
            .is_none_or(|name| source.is_named(name))
    });
    sources.sort_by_key(|source| Reverse(source.updated));
    for source in sources.into_iter().take(MAX_SESSIONS_TRIED) {
        match source.read() {
            // Another project's rules must not come back as this one's.
            Ok(transcript) if is_own && !is_in(&transcript, &caller.context.cwd) => {}
            Ok(transcript) => return Ok((source, transcript)),
            Err(error) => failure = Some(error),
        }
    }
    match failure.filter(|_| input.path.is_some()) {
        Some(error) => Err(error),
        None if is_own => None
            .context("found no recent session in this folder; give its id as session, or its path"),
        None => None.context("found no such session; `aq compact-audit --all` lists them"),
    }
}

fn is_in(transcript: &Transcript, folder: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().ok();
    transcript
        .cwd()
        .and_then(|cwd| real(Path::new(cwd)))
        .is_some_and(|cwd| Some(cwd) == real(folder))
}
