//! `aq compact-audit --recall`.

use std::cmp::Reverse;

use anyhow::{Result, bail};
use compact_score::{Recall, Search, Transcript};

use super::{Args, Outcome, no_session, sources};
use crate::compaction::render::{self, RecallDocument};
use crate::compaction::{Source, is_no_transcript};
use crate::{Context, Exit, terminal};

pub(super) fn run(query: &str, args: &Args, context: &Context) -> Exit {
    let mut outcome = Outcome::default();
    let found = recall(query, args, context, &mut outcome)
        .inspect_err(|error| outcome.fail(error))
        .ok();
    let printed = match &found {
        _ if args.json => {
            terminal::print_json(&RecallDocument::new(found.as_ref(), &outcome.errors))
        }
        Some((_, recall)) => terminal::print_raw(&recall.to_string()),
        None => Ok(()),
    };
    match (printed, found) {
        (Err(error), _) => terminal::fail(&error.into()),
        (Ok(()), Some((_, recall))) if !recall.passages.is_empty() => Exit::PASS,
        (Ok(()), Some(_)) if outcome.errors.is_empty() => Exit::FAIL,
        (Ok(()), _) => Exit::NOT_CHECKED,
    }
}

fn recall(
    query: &str,
    args: &Args,
    context: &Context,
    outcome: &mut Outcome,
) -> Result<(Source, Recall)> {
    let search = Search::new(query)?;
    let mut sources = sources(args, context, outcome);
    sources.sort_by_key(|source| Reverse(source.updated));
    let Some((source, transcript)) = newest_compacted(&sources, &search, args, outcome) else {
        bail!(no_session(args));
    };
    if sources.len() > 1 || args.paths.is_empty() && args.session.is_none() {
        terminal::note(&format!("Searching {}", render::label(source)));
    }
    Ok((source.clone(), search.run(&transcript, context.masker())))
}

/// The first of `sources` that has a compaction, or else the first that can be read.
fn newest_compacted<'a>(
    sources: &'a [Source],
    search: &Search,
    args: &Args,
    outcome: &mut Outcome,
) -> Option<(&'a Source, Transcript)> {
    let mut uncompacted = None;
    for source in sources {
        match source.read_for(search) {
            Ok(transcript) if transcript.compactions() > 0 => return Some((source, transcript)),
            Ok(transcript) => uncompacted = uncompacted.or(Some((source, transcript))),
            Err(error) if is_no_transcript(&error) && !args.paths.contains(&source.path) => {}
            Err(error) => outcome.fail(&error),
        }
    }
    uncompacted
}
