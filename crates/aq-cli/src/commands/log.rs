//! Lists the recorded runs, or shows one in full.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write as _;

use anyhow::{Context as _, Result};
use aq_core::model::Usage;
use aq_core::summary::cost;
use aq_core::text::{clip, one_line, printable};
use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::history::{History, Run};
use crate::settings::Guard;
use crate::terminal::{self, DIM};
use crate::{Context, Exit};

const SCHEMA_VERSION: u32 = 1;
const MAX_SUMMARY_CHARS: usize = 100;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  aq log --guard loop\n  aq log 3f9a1c07")]
pub struct Args {
    /// Show this run in full, with its patches
    id: Option<String>,
    /// List only the runs of this guard
    #[arg(long, conflicts_with = "id")]
    guard: Option<Guard>,
    /// List at most this many runs
    #[arg(
        short = 'n',
        long,
        default_value_t = 30,
        value_name = "N",
        conflicts_with = "id"
    )]
    limit: usize,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Exit {
    let shown = History::open(context).and_then(|history| match &args.id {
        Some(id) => show(&history, id, args.json),
        None => list(&history, args),
    });
    let Err(error) = shown else {
        return Exit::PASS;
    };
    if args.json {
        // The error is on stderr too, so a stdout that fails loses nothing.
        let _ = terminal::print_json(&failure(&terminal::describe(&error)));
    }
    terminal::fail(&error)
}

/// The JSON document of a run that failed.
pub(super) fn failure(message: &str) -> Value {
    json!({"schema_version": SCHEMA_VERSION, "error": message})
}

fn show(history: &History, id: &str, as_json: bool) -> Result<()> {
    let run = history
        .get(id)?
        .with_context(|| format!("there is no run {}; `aq log` lists them", one_line(id)))?;
    if as_json {
        terminal::print_json(&json!({"schema_version": SCHEMA_VERSION, "run": run}))?;
    } else {
        terminal::print(&in_full(&run))?;
    }
    Ok(())
}

fn in_full(run: &Run) -> String {
    let title = format!("{} {}: {}", name(run.guard), run.id, one_line(&run.outcome));
    let subject = run.subject.to_string_lossy();
    let mut details = format!("{}, {}", local(run).strftime("%F %T"), one_line(&subject));
    if run.usage.calls > 0 {
        details += &format!(", {}", cost(run.usage));
    }
    let body = if run.text.is_empty() {
        &run.summary
    } else {
        &run.text
    };
    let body = printable(body.trim_end());
    format!("{title}\n{DIM}{details}{DIM:#}\n\n{body}\n")
}

/// The listed runs of one local date.
struct Day<'a> {
    date: String,
    /// The cost of the whole day, with the runs that are not listed.
    usage: Usage,
    runs: Vec<&'a Run>,
}

fn list(history: &History, args: &Args) -> Result<()> {
    // One damaged record must not hide the others.
    let warn =
        |error: &anyhow::Error| terminal::note(&format!("warning: {}", terminal::describe(error)));
    let readable = history.runs()?.filter_map(|run| run.inspect_err(warn).ok());
    let wanted = readable.filter(|run| args.guard.is_none_or(|guard| guard == run.guard));
    let mut runs: Vec<Run> = wanted.take(args.limit).collect();
    runs.sort_by_key(|run| Reverse(run.time));
    let days = by_day(&runs, history)?;
    if args.json {
        terminal::print_json(&list_json(&runs, &days))?;
    } else {
        terminal::print(&list_text(&runs, &days)?)?;
    }
    Ok(())
}

/// The days of `runs`, the latest first.
fn by_day<'a>(runs: &'a [Run], history: &History) -> Result<Vec<Day<'a>>> {
    let mut by_date: BTreeMap<String, Vec<&Run>> = BTreeMap::new();
    for run in runs {
        let date = local(run).date().to_string();
        by_date.entry(date).or_default().push(run);
    }
    let mut days = Vec::new();
    for (date, runs) in by_date {
        let usage = history.usage_on(&date)?;
        days.push(Day { date, usage, runs });
    }
    days.reverse();
    Ok(days)
}

fn list_json(runs: &[Run], days: &[Day]) -> Value {
    let runs = runs.iter().map(|run| {
        json!({
            "id": run.id,
            "time": run.time,
            "guard": run.guard,
            "subject": run.subject,
            "outcome": run.outcome,
            "summary": run.summary,
            "usage": run.usage,
        })
    });
    let days = days
        .iter()
        .map(|day| json!({"date": day.date, "usage": day.usage}));
    json!({
        "schema_version": SCHEMA_VERSION,
        "runs": Vec::from_iter(runs),
        "days": Vec::from_iter(days),
    })
}

fn list_text(runs: &[Run], days: &[Day]) -> Result<String> {
    let Some(width) = runs.iter().map(|run| run.outcome.len()).max() else {
        return Ok("no runs yet\n".to_owned());
    };
    let mut text = String::new();
    for day in days {
        writeln!(text, "{}: {}", day.date, cost(day.usage))?;
        for run in &day.runs {
            let subject = run.subject.file_name().unwrap_or_default();
            writeln!(
                text,
                "  {} {DIM}{}{DIM:#}  {:10}  {:width$}  {}: {}",
                run.id,
                local(run).strftime("%R"),
                name(run.guard),
                one_line(&run.outcome),
                one_line(&subject.to_string_lossy()),
                clip(&one_line(&run.summary), MAX_SUMMARY_CHARS),
            )?;
        }
    }
    Ok(text)
}

fn local(run: &Run) -> ZonedDateTime {
    run.time.to_zoned_datetime(TimeZone::system())
}

fn name(guard: Guard) -> String {
    format!("{guard:?}").to_lowercase()
}
