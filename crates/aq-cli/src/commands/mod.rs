//! The subcommands, a file each.

mod compact_audit;
mod completions;
mod log;

use std::ffi::OsString;

use crate::{Context, Exit};

/// A subcommand of `aq`.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List past runs with the tokens of each day, or show one with its patches
    Log(log::Args),
    /// Find what a compaction lost, and give it back
    CompactAudit(compact_audit::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    /// Runs the command, within a Tokio runtime. It prints its own results and errors.
    pub async fn run(self, context: &Context) -> Exit {
        match self {
            Self::Log(args) => log::run(&args, context),
            Self::CompactAudit(args) => compact_audit::run(&args, context).await,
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
    let wants_json = args.iter().any(|arg| arg == "--json" || arg == "--format=json")
        || args.windows(2).any(|pair| pair == ["--format", "json"]);
    let rendered = error.to_string();
    let message = rendered.lines().next().unwrap_or_default().trim_start_matches("error: ");
    match args.get(1).and_then(|name| name.to_str()) {
        Some("log") if wants_json => {
            let _ = crate::terminal::print_json(&log::failure(message));
            Exit::NOT_CHECKED
        }
        Some("compact-audit") if wants_json => {
            compact_audit::print_usage_error(message);
            Exit::NOT_CHECKED
        }
        _ => Exit::NOT_CHECKED,
    }
}
