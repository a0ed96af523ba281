//! A program with a command of its own, and aq's under `guard`.
//!
//! ```sh
//! cargo run --example mounted -- guard review --engine offline
//! ```

use std::process::ExitCode;

use clap::Parser;

/// A team's own tool.
#[derive(Parser)]
enum Tool {
    /// Review the branch as this team does before a merge
    Premerge,
    /// Keep coding agents honest
    #[command(subcommand)]
    Guard(aq_cli::Command),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let command = match Tool::parse() {
        Tool::Guard(command) => command,
        Tool::Premerge => aq_cli::Cli::parse_from(["aq", "review", "--mode", "branch"]).command,
    };
    command.run(&aq_cli::Context::from_process()).await.into()
}
