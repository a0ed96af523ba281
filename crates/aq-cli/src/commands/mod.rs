//! The subcommands, a file each.

mod completions;

use std::ffi::OsString;

use crate::{Context, Exit};

/// A subcommand of `aq`.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    /// Runs the command, within a Tokio runtime. It prints its own results and errors.
    pub async fn run(self, context: &Context) -> Exit {
        match self {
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
        _ => Exit::NOT_CHECKED,
    }
}
