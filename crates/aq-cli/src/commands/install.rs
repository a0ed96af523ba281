//! `aq install`, and what it shares with `aq uninstall`.

use std::fmt::Write;

use anyhow::Result;
use aq_core::text::one_line;
use optimizer_gate::Host;

use super::gate::host_parser;
use crate::settings::Guard;
use crate::setup::{Done, Installation, Scope};
use crate::terminal::{self, GOOD};
use crate::{Context, Exit, hosts, render};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  aq install claude-code\n  aq install codex --scope user --only gate,compaction"
)]
pub struct Args {
    /// The program that runs your agent
    #[arg(value_parser = host_parser())]
    host: Host,
    /// Only these guards [default: all]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "GUARD,...")]
    only: Option<Vec<Guard>>,
    /// Where the guards apply [default: project; OpenClaw has only user]
    #[arg(long, value_enum)]
    scope: Option<Scope>,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Exit {
    let Args {
        host,
        only,
        scope,
        dry_run,
    } = args;
    let done = async {
        let installation = Installation {
            only,
            dry_run,
            ..Installation::new(context, host, scope)?
        };
        hosts::install(&installation)?
            .finish(
                &installation,
                &format!("Install aq in {host}"),
                &format!("aq install {}", host.slug()),
            )
            .await
    };
    report(done.await, &format!("aq is installed in {host}"))
}

/// Prints the diff, how to undo it, and the notes. `state` says how things stand afterwards.
pub(super) fn report(done: Result<Done>, state: &str) -> Exit {
    let text = done.map(
        |Done {
             diff,
             dry_run,
             applied,
             notes,
         }| {
            let mut out = render::gate::diff(&diff);
            let _ = match applied {
                Some(applied) => {
                    let [backup, command] =
                        [applied.backup_id, applied.rollback_hint].map(Option::unwrap_or_default);
                    writeln!(
                        out,
                        "\n{GOOD}{state}.{GOOD:#} Backup {backup} has the old files: {command}"
                    )
                }
                None if diff.is_empty() => writeln!(out, "Nothing to change: {state}."),
                None if dry_run => writeln!(out, "\nThis was a dry run: nothing was changed."),
                None => writeln!(out, "\n{GOOD}{state}.{GOOD:#}"),
            };
            out.extend(notes.iter().map(|note| format!("{}\n", one_line(note))));
            out
        },
    );
    text.and_then(|text| Ok(terminal::print(&text)?))
        .map_or_else(|error| terminal::fail(&error), |()| Exit::PASS)
}
