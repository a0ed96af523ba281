use clap::CommandFactory;

use crate::{Cli, Exit, terminal};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  aq completions bash > ~/.local/share/bash-completion/completions/aq"
)]
pub struct Args {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

pub(super) fn run(args: &Args) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "aq", &mut script);
    terminal::print_raw(&String::from_utf8_lossy(&script))
        .map_or_else(|error| terminal::fail(&error.into()), |()| Exit::PASS)
}
