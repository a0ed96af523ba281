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
    shown.map_or_else(
        |error| {
            if args.json {
                // The error is on stderr too, so a stdout that fails loses nothing.
                let _ = terminal::print_json(&failure(&terminal::describe(&error)));
            }
            terminal::fail(&error)
        },
        |()| Exit::PASS,
    )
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
        return Ok(terminal::print_json(
            &json!({"schema_version": SCHEMA_VERSION, "run": run}),
        )?);
    }
    let (time, subject) = (local(&run), run.subject.to_string_lossy());
    let mut text = format!(
        "{} {}: {}\n",
        name(run.guard),
        run.id,
        one_line(&run.outcome)
    );
    let _ = write!(
        text,
        "{DIM}{}, {}",
        time.strftime("%F %T"),
        one_line(&subject)
    );
    if run.usage.calls > 0 {
        let _ = write!(text, ", {}", cost(run.usage));
    }
    let body = if run.text.is_empty() {
        &run.summary
    } else {
        &run.text
    };
    let _ = writeln!(text, "{DIM:#}\n\n{}", printable(body.trim_end()));
    Ok(terminal::print(&text)?)
}

fn list(history: &History, args: &Args) -> Result<()> {
    // One damaged record must not hide the others.
    let warn =
        |error: &anyhow::Error| terminal::note(&format!("warning: {}", terminal::describe(error)));
    let readable = history.runs()?.filter_map(|run| run.inspect_err(warn).ok());
    let wanted = readable.filter(|run| args.guard.is_none_or(|guard| guard == run.guard));
    let mut runs: Vec<Run> = wanted.take(args.limit).collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.time));
    let mut days: BTreeMap<String, (Usage, Vec<&Run>)> = BTreeMap::new();
    for run in &runs {
        days.entry(local(run).date().to_string())
            .or_default()
            .1
            .push(run);
    }
    for (date, (usage, _)) in &mut days {
        *usage = history.usage_on(date)?;
    }

    if args.json {
        let brief = |Run {
                         id,
                         time,
                         guard,
                         subject,
                         outcome,
                         summary,
                         usage,
                         ..
                     }: &Run| json!({"id": id, "time": time, "guard": guard, "subject": subject, "outcome": outcome, "summary": summary, "usage": usage});
        let runs: Vec<Value> = runs.iter().map(brief).collect();
        let days: Vec<Value> = days
            .iter()
            .rev()
            .map(|(date, (usage, _))| json!({"date": date, "usage": usage}))
            .collect();
        return Ok(terminal::print_json(
            &json!({"schema_version": SCHEMA_VERSION, "runs": runs, "days": days}),
        )?);
    }
    let width = runs.iter().map(|run| run.outcome.len()).max().unwrap_or(0);
    let mut text = if runs.is_empty() {
        "no runs yet\n".to_owned()
    } else {
        String::new()
    };
    for (date, (usage, runs)) in days.iter().rev() {
        let _ = writeln!(text, "{date}: {}", cost(*usage));
        for run in runs {
            let subject = run
                .subject
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            let _ = writeln!(
                text,
                "  {} {DIM}{}{DIM:#}  {:10}  {:width$}  {}: {}",
                run.id,
                local(run).strftime("%R"),
                name(run.guard),
                one_line(&run.outcome),
                one_line(&subject),
                clip(&one_line(&run.summary), MAX_SUMMARY_CHARS),
            );
        }
    }
    Ok(terminal::print(&text)?)
}

fn local(run: &Run) -> ZonedDateTime {
    run.time.to_zoned_datetime(TimeZone::system())
}

fn name(guard: Guard) -> String {
    format!("{guard:?}").to_lowercase()
}
