//! The subcommands, a file each.

mod compact_audit;
mod completions;
mod doctor;
mod gate;
mod hook;
mod install;
mod log;
mod mcp;
mod pause;
mod review;
mod status;
mod uninstall;

use std::ffi::OsString;

use crate::{Context, Exit, terminal};

/// A subcommand of `aq`.
#[derive(Debug, clap::Subcommand)]
// A hook runs around every tool call, and need not build the flags of the other subcommands.
#[command(defer = true)]
pub enum Command {
    /// Review a change, and fix what the review finds
    Review(Box<review::Args>),
    /// Find what a compaction lost, and give it back
    CompactAudit(compact_audit::Args),
    /// Audit an agent's config, and change it only with your consent
    Gate(gate::Args),
    /// Turn on aq's guards in OpenClaw, Claude Code or Codex
    Install(install::Args),
    /// Take out of a host what `aq install` put in
    Uninstall(uninstall::Args),
    /// Say which guards are really live, and what to do about the others
    Doctor(doctor::Args),
    /// Say what is on, paused, under way and unapproved here, and today's tokens
    Status(status::Args),
    /// Leave the agent's turns unreviewed for a while; it needs you at a terminal
    Pause(pause::Args),
    /// End a pause
    Resume(pause::ResumeArgs),
    /// List past runs with the tokens of each day, or show one with its patches
    Log(log::Args),
    /// Answer one event of a host; `aq install` sets this up
    Hook(hook::Args),
    /// Serve aq's tools to an MCP client over stdio
    Mcp(mcp::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    /// Runs the command, within a Tokio runtime. It prints its own results and errors.
    pub async fn run(self, context: &Context) -> Exit {
        match self {
            Self::Review(args) => review::run(*args, context).await,
            Self::CompactAudit(args) => compact_audit::run(&args, context).await,
            Self::Gate(args) => gate::run(args, context).await,
            Self::Install(args) => install::run(args, context).await,
            Self::Uninstall(args) => uninstall::run(args, context).await,
            Self::Doctor(args) => doctor::run(args, context).await,
            Self::Status(args) => status::run(&args, context),
            Self::Pause(args) => pause::run(&args, context).await,
            Self::Resume(_) => pause::resume(context),
            Self::Log(args) => log::run(&args, context),
            Self::Hook(args) => hook::run(args, context).await,
            Self::Mcp(args) => mcp::run(args, context).await,
            Self::Completions(args) => completions::run(&args),
        }
    }
}

/// Prints what clap has to say, help included, and picks the exit code that the subcommand promises.
pub(crate) fn usage_error(args: &[OsString], error: &clap::Error) -> Exit {
    let _ = error.print();
    if !error.use_stderr() {
        return Exit::PASS;
    }
    let wants_json = args
        .iter()
        .any(|arg| arg == "--json" || arg == "--format=json")
        || args.windows(2).any(|pair| pair == ["--format", "json"]);
    let rendered = error.to_string();
    let cause = rendered
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ");
    let message = &*Vec::from_iter(cause.split_whitespace()).join(" ");
    match args.get(1).and_then(|name| name.to_str()) {
        Some("review") => review::usage_error(message, wants_json),
        Some("gate") => gate::usage_error(message, wants_json),
        Some("doctor") => doctor::usage_error(message, wants_json),
        // To a host, 2 means "block".
        Some("hook") => Exit::PASS,
        Some("log") if wants_json => {
            let _ = terminal::print_json(&log::failure(message));
            Exit::NOT_CHECKED
        }
        Some("compact-audit") if wants_json => {
            compact_audit::print_usage_error(message);
            Exit::NOT_CHECKED
        }
        _ => Exit::NOT_CHECKED,
    }
}
