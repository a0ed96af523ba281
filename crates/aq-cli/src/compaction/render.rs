//! Audits of compactions, for a terminal and as JSON.

use anstyle::Style;
use aq_core::secrets::mask;
use aq_core::text::{count, one_line};
use compact_score::{Audit, Format, Kind, Passage, Recall, Status};
use serde::Serialize;

use super::Source;
use crate::terminal::{BAD, DIM, GOOD, UNSURE};

pub(crate) const MAX_LOSSES: usize = 20;
pub(crate) const MAX_EARLIER: usize = 10;
const BAR_CELLS: usize = 20;

/// A session and its audits, the oldest first.
pub(crate) struct AuditedSession {
    pub source: Source,
    pub format: Option<Format>,
    pub skipped_lines: usize,
    pub audits: Vec<Audit>,
}

#[derive(Serialize)]
pub(crate) struct AuditDocument<'a> {
    schema_version: u32,
    skipped_lines: usize,
    compactions: Vec<CompactionJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct CompactionJson<'a> {
    source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<&'a str>,
    format: Option<Format>,
    #[serde(flatten)]
    audit: &'a Audit,
}

/// The JSON result of a recall.
#[derive(Serialize)]
pub(crate) struct RecallDocument<'a> {
    schema_version: u32,
    source: Option<String>,
    passages: &'a [Passage],
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl<'a> RecallDocument<'a> {
    /// `errors` are masked already.
    pub(crate) fn new(found: Option<&'a (Source, Recall)>, errors: &[String]) -> Self {
        Self {
            schema_version: 1,
            source: found.map(|(source, _)| mask(&source.label()).into_owned()),
            passages: found.map_or(&[], |(_, recall)| &recall.passages),
            error: (!errors.is_empty()).then(|| errors.join("\n")),
        }
    }
}

/// The JSON result. `errors` are masked already.
pub(crate) fn document<'a>(sessions: &'a [AuditedSession], errors: &[String]) -> AuditDocument<'a> {
    let compactions = sessions.iter().flat_map(|session| {
        let source = mask(&session.source.path.to_string_lossy()).into_owned();
        session.audits.iter().map(move |audit| CompactionJson {
            source: source.clone(),
            session: session.source.session(),
            format: session.format,
            audit,
        })
    });
    AuditDocument {
        schema_version: 1,
        skipped_lines: sessions.iter().map(|session| session.skipped_lines).sum(),
        compactions: compactions.collect(),
        error: (!errors.is_empty()).then(|| errors.join("\n")),
    }
}

/// One session: its latest compaction in full, and the scores of those before.
pub(crate) fn session(session: &AuditedSession, min_score: u8) -> String {
    let mut text = format!(
        "{} {DIM}({}){DIM:#}\n",
        label(&session.source),
        host(session)
    );
    if session.skipped_lines > 0 {
        text += &format!(
            "{UNSURE}Skipped {}.{UNSURE:#}\n",
            count(session.skipped_lines, "broken line")
        );
    }
    let Some((latest, earlier)) = session.audits.split_last() else {
        return text + "This session has no compaction, so there is nothing to audit.\n";
    };
    if let Some(first) = earlier.first().filter(|first| first.index > 1) {
        let hidden = count(first.index - 1, "earlier compaction");
        text += &format!("{DIM}… {hidden}, which `--json` audits too{DIM:#}\n");
    }
    for audit in earlier {
        text += &format!(
            "{DIM}Compaction {}, line {}: {}{DIM:#}\n",
            audit.index,
            audit.line,
            audit.headline()
        );
    }
    text + &audit(latest, min_score)
}

/// The score, a bar for each kind, and the losses, worst first.
pub(crate) fn audit(audit: &Audit, min_score: u8) -> String {
    let style = style(audit, min_score);
    let mut text = format!("Compaction {}, line {}: ", audit.index, audit.line);
    if audit.status == Status::NoHistory {
        return text
            + &format!("{style}not checked{style:#} (no-history)\n")
            + "The transcript has no conversation before the summary. Audit the file that the session began in.\n";
    }
    let Some(score) = audit.score else {
        return text
            + &format!("{style}not checked{style:#} (unreadable-summary)\n")
            + "The summary is encrypted, missing, or in another language with no names or numbers to compare.\n"
            + "`--repair` still gives a note of where the work stood.\n";
    };
    let verdict = if audit.is_below(min_score) {
        "below the minimum of"
    } else {
        "the minimum is"
    };
    text += &format!("{style}score {score}{style:#}, {verdict} {min_score}\n\n");
    for (kind, (kept, judged)) in Kind::ALL.map(|kind| (kind, audit.tally(kind))) {
        if let Some(full) = (kept * BAR_CELLS).checked_div(judged) {
            let (full, empty) = ("█".repeat(full), "░".repeat(BAR_CELLS - full));
            text += &format!(
                "  {:<9}  {full}{DIM}{empty}{DIM:#}  {kept}/{judged}\n",
                kind.label()
            );
        }
    }
    if audit.signals.is_empty() {
        text += "  aq found nothing before it that a summary owes.\n";
    }
    let lost = audit.lost();
    if !lost.is_empty() {
        text += "\nLost, worst first:\n";
    }
    for signal in lost.iter().take(MAX_LOSSES) {
        let kind = if signal.standing {
            "rule"
        } else {
            signal.kind.label()
        };
        text += &format!(
            "  {DIM}line {:<5}{DIM:#} {kind:<9}  {}\n",
            signal.line,
            one_line(&signal.text)
        );
    }
    if lost.len() > MAX_LOSSES {
        text += &format!(
            "  … and {} more, which `--json` lists\n",
            lost.len() - MAX_LOSSES
        );
    }
    for (number, reason) in [
        (audit.unjudged(), "the summary is in another language"),
        (
            audit.omitted_signals,
            "minor ones, from far back in the session",
        ),
    ] {
        if number > 0 {
            text += &format!(
                "\n{UNSURE}{} not checked:{UNSURE:#} {reason}\n",
                count(number, "signal")
            );
        }
    }
    text
}

/// A row for each session, with its latest compaction.
pub(crate) fn table(sessions: &[AuditedSession], min_score: u8) -> String {
    let mut text = format!("{DIM}SCORE  LOST  COMPACTIONS  HOST         SESSION{DIM:#}\n");
    for session in sessions {
        let latest = session.audits.last();
        let (score, lost) = match latest.map(|audit| (audit.score, audit.lost().len())) {
            Some((Some(score), lost)) => (score.to_string(), lost.to_string()),
            Some((None, _)) => ("?".into(), "?".into()),
            None => ("-".into(), "-".into()),
        };
        let style = latest.map_or(DIM, |audit| style(audit, min_score));
        let compactions = latest.map_or(0, |audit| audit.index);
        let (host, label) = (host(session), label(&session.source));
        text += &format!(
            "{style}{score:>5}{style:#}  {lost:>4}  {compactions:>11}  {host:<11}  {label}"
        );
        if session.skipped_lines > 0 {
            text += &format!(
                " {UNSURE}(skipped {}){UNSURE:#}",
                count(session.skipped_lines, "broken line")
            );
        }
        text.push('\n');
    }
    text
}

pub(crate) fn label(source: &Source) -> String {
    one_line(&mask(&source.label())).into_owned()
}

fn host(session: &AuditedSession) -> String {
    session
        .format
        .map(|format| format.to_string())
        .unwrap_or_default()
}

fn style(audit: &Audit, min_score: u8) -> Style {
    match audit.score {
        None => UNSURE,
        Some(_) if audit.is_below(min_score) => BAD,
        Some(_) => GOOD,
    }
}
