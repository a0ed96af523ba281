mod recall;

use std::cmp::Reverse;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use aq_core::os::work_tree_root;
use aq_core::text;
use compact_score::{Audit, Auditor};

use crate::compaction::render::{self, AuditedSession};
use crate::compaction::{self, Source, is_no_transcript};
use crate::engines::{self, EngineOverrides, Name};
use crate::settings::Settings;
use crate::{Context, Exit, terminal};

/// No host keeps a summary of anywhere near this size.
const MAX_SUMMARY_BYTES: u64 = 4 << 20;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exit code: 0 if each session's latest compaction reaches the minimum, 1 if one does not, 2 if one was not checked.
With --recall: 0 if a passage was found, 1 if none was, 2 if the session could not be searched.

Examples:
  aq compact-audit                          the newest compacted session of any host
  aq compact-audit --all                    a row for each session
  aq compact-audit session.jsonl --repair   the note that gives back what was lost
  aq compact-audit --recall 'staging port'  what was said about it before the compaction")]
pub struct Args {
    /// Transcripts, OpenClaw stores, or folders of them [default: where the hosts keep theirs]
    #[arg(value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// Only the session with this key or id
    #[arg(long, value_name = "KEY")]
    session: Option<String>,
    /// Audit every session, and show a row for each
    #[arg(long, conflicts_with_all = ["summary", "repair"])]
    all: bool,
    /// Judge this summary (`-` for stdin) against the whole transcript
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// The lowest score that passes [default: minScoreToAlert, or 70]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=100))]
    min_score: Option<u8>,
    /// Put the latest compaction in the daily notes and `aq log`, and alert if it is below the minimum
    #[arg(long)]
    record: bool,
    /// Print one JSON document, with every signal and its evidence
    #[arg(long)]
    json: bool,
    /// Print the note that gives the agent back what the latest compaction lost
    #[arg(long, conflicts_with = "json")]
    repair: bool,
    /// Print the passages from before the latest compaction that best fit these words
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true, conflicts_with_all = ["all", "summary", "min_score", "record", "repair"])]
    recall: Option<String>,

    /// Let a model pick the note's quotations [default: repairWithModel]
    #[arg(long, requires = "repair", help_heading = "Model")]
    with_model: bool,
    /// What picks them [default: the setting, else auto]
    #[arg(long, requires = "repair", help_heading = "Model")]
    engine: Option<Name>,
    /// The model that picks them [default: the reviewer's]
    #[arg(long, requires = "repair", help_heading = "Model")]
    model: Option<String>,
    /// How long to wait for it, before the default note is printed
    #[arg(long, value_name = "SECONDS", default_value_t = 180, value_parser = clap::value_parser!(u64).range(1..=3600), help_heading = "Model")]
    timeout: u64,
}

/// What was audited, and the masked messages of what could not be.
#[derive(Default)]
struct Outcome {
    sessions: Vec<AuditedSession>,
    errors: Vec<String>,
}

impl Outcome {
    fn fail(&mut self, error: &anyhow::Error) {
        let _ = terminal::fail(error);
        self.errors.push(terminal::describe(error));
    }

    fn latest_audits(&self) -> impl Iterator<Item = (&Source, &Audit)> {
        self.sessions
            .iter()
            .filter_map(|session| Some((&session.source, session.audits.last()?)))
    }

    fn exit(&self, min_score: u8) -> Exit {
        if !self.errors.is_empty() || self.latest_audits().any(|(_, audit)| audit.score.is_none()) {
            Exit::NOT_CHECKED
        } else if self
            .latest_audits()
            .any(|(_, audit)| audit.is_below(min_score))
        {
            Exit::FAIL
        } else {
            Exit::PASS
        }
    }
}

pub(super) async fn run(args: &Args, context: &Context) -> Exit {
    if let Some(query) = &args.recall {
        return recall::run(query, args, context);
    }
    let mut outcome = Outcome::default();
    let mut settings = Settings::default();
    let audited = context.settings().and_then(|loaded| {
        settings = Settings {
            min_score_to_alert: args.min_score.unwrap_or(loaded.min_score_to_alert),
            ..loaded
        };
        audit(args, context, &mut outcome)
    });
    if let Err(error) = audited {
        outcome.fail(&error);
    }
    if args.record {
        record(context, &settings, &mut outcome).await;
    }
    let printed = match outcome.sessions.first() {
        Some(session) if args.repair => {
            print_note(session.audits.last(), args, context, &settings).await
        }
        _ => print(args, &outcome, settings.min_score_to_alert),
    };
    match printed {
        Ok(()) => outcome.exit(settings.min_score_to_alert),
        Err(error) => terminal::fail(&error.into()),
    }
}

/// Answers a command line that could not be parsed, for a caller that expects JSON.
pub(super) fn print_usage_error(message: &str) {
    let _ = terminal::print_json(&render::document(
        &[],
        &[aq_core::secrets::mask(message).into_owned()],
    ));
}

fn audit(args: &Args, context: &Context, outcome: &mut Outcome) -> Result<()> {
    let summary = args.summary.as_deref().map(read_summary).transpose()?;
    let mut sources = sources(args, context, outcome);
    let is_default_session = args.paths.is_empty() && !args.all;
    let wants_one = args.repair || summary.is_some() || is_default_session;
    if wants_one || args.all {
        sources.sort_by_key(|source| Reverse(source.updated));
    }
    let mut uncompacted = None;
    for source in &sources {
        let transcript = match source.read() {
            Ok(transcript) => transcript,
            Err(error) => {
                let is_named = args.paths.contains(&source.path);
                if is_named || !is_no_transcript(&error) {
                    outcome.fail(&error);
                }
                continue;
            }
        };
        let auditor = Auditor::with_masker(&transcript, context.masker());
        let audits = match &summary {
            Some(summary) => vec![auditor.summary(summary)],
            None if args.json => auditor.compactions().collect(),
            None if args.all || args.repair => auditor.last(1).collect(),
            None => auditor.last(render::MAX_EARLIER + 1).collect(),
        };
        let (format, skipped_lines) = (transcript.format(), transcript.skipped_lines());
        let session = AuditedSession {
            source: source.clone(),
            format,
            skipped_lines,
            audits,
        };
        if wants_one && session.audits.is_empty() {
            uncompacted.get_or_insert(session);
            continue;
        }
        outcome.sessions.push(session);
        if wants_one {
            if sources.len() > 1 || args.paths.is_empty() && args.session.is_none() {
                let which = if summary.is_some() {
                    "newest"
                } else {
                    "newest compacted"
                };
                terminal::note(&format!(
                    "Taking the {which} session: {}",
                    render::label(source)
                ));
            }
            return Ok(());
        }
    }
    if uncompacted.is_some() && sources.len() > 1 {
        terminal::note("None of the sessions has a compaction.");
    }
    outcome.sessions.extend(uncompacted);
    if outcome.sessions.is_empty() && outcome.errors.is_empty() {
        bail!(no_session(args));
    }
    Ok(())
}

fn no_session(args: &Args) -> String {
    match &args.session {
        Some(name) => {
            format!("found no session with the key or id {name:?}; `--all` lists the sessions")
        }
        None if args.paths.is_empty() => {
            "found no session of OpenClaw, pi, Claude Code or Codex; name a transcript or a folder"
                .into()
        }
        None => "found no transcript of OpenClaw, pi, Claude Code or Codex there".into(),
    }
}

fn sources(args: &Args, context: &Context, outcome: &mut Outcome) -> Vec<Source> {
    let mut found = if args.paths.is_empty() {
        compaction::sessions_of_all_hosts(context)
    } else {
        Vec::new()
    };
    for path in &args.paths {
        found.extend(Source::under(path));
    }
    let sources = found
        .into_iter()
        .filter_map(|source| source.inspect_err(|error| outcome.fail(error)).ok());
    let is_wanted = |source: &Source, name: &str| {
        // A file that was named may have been renamed, so its content gets a say too.
        let has_id = || {
            source
                .read()
                .is_ok_and(|transcript| transcript.id() == Some(name))
        };
        source.is_named(name)
            || source.stored.is_none() && args.paths.contains(&source.path) && has_id()
    };
    sources
        .filter(|source| {
            args.session
                .as_deref()
                .is_none_or(|name| is_wanted(source, name))
        })
        .collect()
}

fn read_summary(path: &Path) -> Result<String> {
    let read = || -> Result<_> {
        let input: Box<dyn Read> = if path == "-" {
            Box::new(std::io::stdin())
        } else {
            Box::new(std::fs::File::open(path)?)
        };
        let mut bytes = Vec::new();
        input.take(MAX_SUMMARY_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_SUMMARY_BYTES,
            "it is larger than 4 MiB; is it the transcript?"
        );
        Ok(text::decode(&bytes).into_owned())
    };
    read().with_context(|| format!("cannot read the summary in {}", path.display()))
}

async fn record(context: &Context, settings: &Settings, outcome: &mut Outcome) {
    let mut errors = Vec::new();
    for (source, audit) in outcome.latest_audits() {
        let send =
            async |chat: &str, text: &str| compaction::send_to_telegram(context, chat, text).await;
        let recorded = compaction::record(context, settings, source, audit, send).await;
        match recorded.report {
            Ok(Some(file)) => {
                terminal::note(&format!(
                    "Reported in {}",
                    text::one_line(&file.to_string_lossy())
                ));
            }
            Ok(None) => {}
            Err(error) => errors.push(error),
        }
        match recorded.alert {
            Ok(true) => terminal::note("Sent an alert to Telegram"),
            Ok(false) => {}
            Err(error) => terminal::note(&format!(
                "warning: the alert was not sent, and `--record` will try again: {}",
                terminal::describe(&error)
            )),
        }
    }
    if settings.workspace_dir.is_none() && outcome.latest_audits().next().is_some() {
        terminal::note("No daily report was written, since `workspaceDir` is not set");
    }
    errors.iter().for_each(|error| outcome.fail(error));
}

async fn print_note(
    audit: Option<&Audit>,
    args: &Args,
    context: &Context,
    settings: &Settings,
) -> std::io::Result<()> {
    let Some(audit) = audit else {
        terminal::note("This session has no compaction, so there is no note.");
        return Ok(());
    };
    let note = if args.with_model || settings.repair_with_model {
        let timeout = Duration::from_secs(args.timeout);
        let overrides = EngineOverrides {
            engine: args.engine,
            model: args.model.as_deref(),
            timeout: Some(timeout),
            root: work_tree_root(&context.cwd),
            ..EngineOverrides::default()
        };
        let selected = compaction::select(
            audit,
            engines::choose(context, settings, overrides),
            settings,
            timeout,
        )
        .await;
        selected.warning.inspect(|warning| terminal::note(warning));
        selected.note
    } else {
        audit.note()
    };
    let Some(text) = note.text() else {
        terminal::note("There is nothing to give back, so there is no note.");
        return Ok(());
    };
    terminal::print_raw(&text)
}

fn print(args: &Args, outcome: &Outcome, min_score: u8) -> std::io::Result<()> {
    match outcome.sessions.as_slice() {
        sessions if args.json => terminal::print_json(&render::document(sessions, &outcome.errors)),
        [] => Ok(()),
        sessions if args.all => terminal::print(&render::table(sessions, min_score)),
        sessions => {
            let reports: Vec<_> = sessions
                .iter()
                .map(|session| render::session(session, min_score))
                .collect();
            terminal::print(&reports.join("\n"))
        }
    }
}
