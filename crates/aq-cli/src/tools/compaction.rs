//! The tools `compact_audit` and `compact_recall`: an agent asks what its own compaction lost.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use aq_core::os::Host;
use aq_core::secrets::mask;
use compact_score::{Auditor, Search, Transcript};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Caller, Reply};
use crate::compaction::{self, MAX_SESSIONS_TRIED, Source};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AuditInput {
    /// The key or id of another session.
    session: Option<String>,
    /// A transcript, a session store or a folder of them, in place of those that the hosts keep.
    path: Option<PathBuf>,
    /// A summary of your own, such as a hand-over note, to judge against the whole conversation.
    summary: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RecallInput {
    /// A few words that were likely used, or an exact name, path or address.
    query: String,
    /// The key or id of another session.
    session: Option<String>,
    /// A transcript, a session store or a folder of them, in place of those that the hosts keep.
    path: Option<PathBuf>,
}

pub(super) fn recall(input: &RecallInput, caller: &Caller<'_>) -> Reply {
    let search = match Search::new(&input.query) {
        Ok(search) => search,
        Err(error) => return Reply::failure("usage", &error.into()),
    };
    let read = |source: &Source| source.read_for(&search);
    let (source, transcript) = match find(
        input.session.as_deref(),
        input.path.as_deref(),
        caller,
        read,
    ) {
        Ok(found) => found,
        Err(error) => return Reply::failure("not-checked", &error),
    };
    let recall = search.run(&transcript, caller.context.masker());
    let json = json!({
        "found": recall.passages.len(),
        "passages": recall.to_string(),
        "source": mask(&source.label()),
    });
    Reply {
        json,
        is_error: false,
    }
}

pub(super) fn audit(input: &AuditInput, caller: &Caller<'_>) -> Reply {
    let (source, transcript) = match find(
        input.session.as_deref(),
        input.path.as_deref(),
        caller,
        Source::read,
    ) {
        Ok(found) => found,
        Err(error) => return Reply::failure("not-checked", &error),
    };
    let source = mask(&source.label()).into_owned();
    let auditor = Auditor::with_masker(&transcript, caller.context.masker());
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

/// The session that `name` or `path` points to, or else the caller's own, and what `read` makes of it.
fn find(
    name: Option<&str>,
    path: Option<&Path>,
    caller: &Caller<'_>,
    read: impl Fn(&Source) -> Result<Transcript>,
) -> Result<(Source, Transcript)> {
    if let Some(own) = &caller.session
        && path.is_none()
        && name.is_none_or(|name| own.is_named(name))
    {
        return Ok((own.clone(), read(own)?));
    }
    let wants_own = name.is_none() && path.is_none();
    // The sessions of one gateway are different people's, and they share a folder.
    if caller.sandbox.is_some() || caller.host == Some(Host::OpenClaw) {
        ensure!(
            wants_own,
            "a chat or sandboxed session can read only itself; leave out session and path"
        );
        bail!("found no transcript of this session");
    }
    let found = match path {
        Some(path) => Source::under(&caller.context.cwd.join(path)),
        None => compaction::sessions_of_all_hosts(caller.context),
    };
    let mut failure = None;
    let mut sources = Vec::new();
    for source in found {
        match source {
            Ok(source) if name.is_none_or(|name| source.is_named(name)) => sources.push(source),
            Ok(_) => {}
            Err(error) => failure = Some(error),
        }
    }
    sources.sort_by_key(|source| Reverse(source.updated));
    for source in sources.into_iter().take(MAX_SESSIONS_TRIED) {
        match read(&source) {
            // Another project's rules must not come back as this one's.
            Ok(transcript) if wants_own && !is_in(&transcript, &caller.context.cwd) => {}
            Ok(transcript) => return Ok((source, transcript)),
            Err(error) => failure = Some(error),
        }
    }
    match failure {
        Some(error) if path.is_some() => Err(error),
        _ if wants_own => {
            bail!("found no recent session in this folder; give its id as session, or its path")
        }
        _ => bail!("found no such session; `aq compact-audit --all` lists them"),
    }
}

fn is_in(transcript: &Transcript, folder: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().ok();
    transcript
        .cwd()
        .and_then(|cwd| real(Path::new(cwd)))
        .is_some_and(|cwd| Some(cwd) == real(folder))
}
