//! `aq status`.

use std::fmt::Write as _;
use std::path::PathBuf;

use anyhow::Result;
use aq_core::model::Usage;
use aq_core::summary::cost;
use aq_core::text::one_line;
use autoreview_exchange::turns::{FolderStatus, Pauses};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::history::History;
use crate::settings::Guard;
use crate::{Context, Exit, hosts, terminal};

const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  aq status\n  aq status --line")]
pub struct Args {
    /// Print one short line, for a status line or a prompt
    #[arg(long, conflicts_with = "json")]
    line: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Status {
    schema_version: u32,
    folder: PathBuf,
    /// The guards that the settings leave on.
    guards: Vec<Guard>,
    /// The hosts in which `aq install` has turned them on here.
    hosts: Vec<&'static str>,
    paused_until: Option<Timestamp>,
    reviewing: bool,
    unapproved: Vec<String>,
    today: Usage,
    max_tokens_per_day: Option<u64>,
}

pub(crate) fn run(args: &Args, context: &Context) -> Exit {
    let printed = Status::read(context).and_then(|status| {
        Ok(match args {
            Args { json: true, .. } => terminal::print_json(&status),
            Args { line: true, .. } => terminal::print(&status.line()),
            _ => terminal::print(&status.table()),
        }?)
    });
    printed.map_or_else(|error| terminal::fail(&error), |()| Exit::PASS)
}

impl Status {
    /// It starts no process, so that a status line may ask all the time.
    fn read(context: &Context) -> Result<Self> {
        let (settings, state) = (context.settings()?, context.state()?);
        let folder = super::pause::folder(context)?;
        let turns = FolderStatus::of(&folder, &state);
        let paused_until = Pauses::in_store(&state).until(&folder);
        Ok(Self {
            schema_version: SCHEMA_VERSION,
            folder: folder.to_string_lossy().into_owned().into(),
            guards: if settings.enabled {
                settings.guards
            } else {
                Vec::new()
            },
            hosts: hosts::installed_here(context),
            paused_until: paused_until.map(Timestamp::try_from).transpose()?,
            reviewing: turns.is_under_review,
            unapproved: turns.unapproved,
            today: History::open(context)?.today()?,
            max_tokens_per_day: settings.max_tokens_per_day,
        })
    }

    fn line(&self) -> String {
        let mut states = Vec::new();
        states.extend(
            self.pause_end("%H:%M")
                .map(|end| format!("paused until {end}")),
        );
        states.extend(self.reviewing.then(|| "reviewing".to_owned()));
        states.extend((!self.unapproved.is_empty()).then(|| "unapproved edits".to_owned()));
        if states.is_empty() {
            let reviews_turns = self.guards.contains(&Guard::Loop) && !self.hosts.is_empty();
            states.push(if reviews_turns { "on" } else { "off" }.to_owned());
        }
        format!(
            "aq: {}, {} tokens today\n",
            states.join(", "),
            self.today.tokens()
        )
    }

    fn table(&self) -> String {
        let list = |names: &[&str], none: &str| {
            if names.is_empty() {
                none.to_owned()
            } else {
                names.join(", ")
            }
        };
        let guards: Vec<&str> = self.guards.iter().map(|guard| guard.name()).collect();
        let mut rows = vec![
            ("folder", self.folder.display().to_string()),
            ("guards", list(&guards, "none")),
            ("hosts", list(&self.hosts, "none; run `aq install HOST`")),
        ];
        if let Some(end) = self.pause_end("%Y-%m-%d %H:%M") {
            rows.push(("paused", format!("until {end}; `aq resume` ends it")));
        }
        if self.reviewing {
            rows.push(("under way", "a review".to_owned()));
        }
        rows.extend(
            self.unapproved
                .iter()
                .map(|why| ("unapproved", why.clone())),
        );
        let cap = self
            .max_tokens_per_day
            .map(|cap| format!(" of at most {cap}"));
        rows.push(("today", cost(self.today) + &cap.unwrap_or_default()));

        let mut table = String::new();
        for (name, value) in rows {
            let _ = writeln!(table, "{name:<11} {}", one_line(&value));
        }
        table
    }

    fn pause_end(&self, format: &str) -> Option<String> {
        Some(
            self.paused_until?
                .to_zoned_datetime(TimeZone::system())
                .strftime(format)
                .to_string(),
        )
    }
}
