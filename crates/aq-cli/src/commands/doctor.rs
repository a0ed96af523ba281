//! `aq doctor`.

use std::fmt::Write;

use anstyle::Style;
use optimizer_gate::Host;
use serde_json::json;

use super::gate::host_parser;
use crate::setup::{Check, Status};
use crate::terminal::{self, BAD, DIM, GOOD, UNSURE};
use crate::{Context, Exit, hosts};

const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  aq doctor\n  aq doctor codex --json")]
pub struct Args {
    /// Only this host, in which aq must be installed [default: each]
    #[arg(value_parser = host_parser())]
    host: Option<Host>,
    /// Also send a trial alert through OpenClaw
    #[arg(long)]
    test_alert: bool,
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Exit {
    let checks = hosts::doctor(context, args.host, args.test_alert).await;
    let has = |status| checks.iter().any(|check| check.status == status);
    let is_in_a_host = checks
        .iter()
        .any(|check| check.subject != "aq" && check.status != Status::NotInstalled);
    let (exit, verdict) = match () {
        () if has(Status::Fail) => (Exit::FAIL, "Something needs fixing: see each `fail` above."),
        () if has(Status::NotChecked) => (Exit::NOT_CHECKED, "Not everything could be checked."),
        () if is_in_a_host => (Exit::PASS, "Every check passed."),
        () => (
            Exit::PASS,
            "aq's commands work, and no host runs its guards here.",
        ),
    };
    let printed = if args.json {
        terminal::print_json(
            &json!({ "schema_version": SCHEMA_VERSION, "ok": exit == Exit::PASS, "checks": checks }),
        )
    } else {
        terminal::print(&format!("{}{verdict}\n", table(&checks)))
    };
    printed.map_or_else(|error| terminal::fail(&error.into()), |()| exit)
}

/// Answers a usage error, which clap has already explained on stderr.
pub(crate) fn usage_error(message: &str, wants_json: bool) -> Exit {
    if wants_json {
        let _ = terminal::print_json(
            &json!({ "schema_version": SCHEMA_VERSION, "ok": false, "checks": [], "error": message }),
        );
    }
    Exit::NOT_CHECKED
}

fn table(checks: &[Check]) -> String {
    let (mut out, bold) = (String::new(), Style::new().bold());
    for group in checks.chunk_by(|one, next| one.subject == next.subject) {
        let _ = writeln!(out, "{bold}{}{bold:#}", group[0].subject);
        for Check {
            name,
            status,
            message,
            fix,
            ..
        } in group
        {
            let (style, word) = match status {
                Status::Pass => (GOOD, "pass"),
                Status::Fail => (BAD, "fail"),
                Status::NotChecked => (UNSURE, "not checked"),
                Status::NotInstalled => (DIM, "off"),
            };
            let _ = writeln!(out, "  {style}{word:<4}{style:#}  {name}: {message}");
            out.extend(fix.iter().map(|fix| format!("        {DIM}{fix}{DIM:#}\n")));
        }
        out.push('\n');
    }
    out
}
