//! The `aq` command as a library.
//!
//! [`main`] is the whole program. To mount its subcommands in another clap parser, embed [`Command`] and
//! call [`Command::run`] with a [`Context`].
//!
//! ```
//! assert_eq!(aq_cli::main(["aq", "--version"]), aq_cli::Exit::PASS);
//! ```

mod commands;
mod compaction;
mod context;
mod engines;
mod exchange;
mod exit;
mod forge;
mod gating;
mod hints;
mod history;
mod hosts;
mod logging;
mod looping;
mod masking;
mod render;
mod reviewing;
mod settings;
mod setup;
mod terminal;
mod tools;

use std::ffi::OsString;

use clap::Parser;

pub use commands::Command;
pub use context::Context;
pub use exit::Exit;

/// Keeps coding agents honest: reviews their edits, audits their compactions and gates their config.
#[derive(Debug, Parser)]
#[command(
    name = "aq",
    version,
    max_term_width = 110,
    after_help = "Example:\n  aq review --engine offline"
)]
pub struct Cli {
    /// What to do.
    #[command(subcommand)]
    pub command: Command,
}

/// Parses `args`, the program's name first, and runs the command.
pub fn main(args: impl IntoIterator<Item = impl Into<OsString>>) -> Exit {
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    let cli = match Cli::try_parse_from(&args) {
        Ok(cli) => cli,
        Err(error) => return commands::usage_error(&args, &error),
    };
    match tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
    {
        Ok(runtime) => {
            let context = Context::from_process();
            logging::start(&context.env);
            let exit = runtime.block_on(cli.command.run(&context));
            // A thread that still waits on stdin must not keep the process alive.
            runtime.shutdown_background();
            exit
        }
        Err(error) => terminal::fail(&error.into()),
    }
}
