use std::io::IsTerminal;

use optimizer_gate::Host;

use super::gate::host_parser;
use crate::hosts::StopEntry;
use crate::{Context, Exit, hosts, terminal};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Reads the event on stdin, answers on stdout, and exits 0 unless it wakes an agent.\n\n\
                        Example:\n  aq hook claude-code < event.json"
)]
pub struct Args {
    /// The program that sends the event
    #[arg(value_parser = host_parser())]
    host: Host,
    /// Review the end of a turn only if that can be done in the background, and exit 2 to wake the agent
    #[arg(long, conflicts_with = "foreground")]
    background: bool,
    /// Review the end of a turn only if `--background` does not
    #[arg(long)]
    foreground: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Exit {
    if std::io::stdin().is_terminal() {
        terminal::note(
            "`aq hook` is run by a host, with an event on stdin. `aq install` sets that up.",
        );
        return Exit::PASS;
    }
    let entry = match (args.background, args.foreground) {
        (true, _) => StopEntry::Background,
        (_, true) => StopEntry::Foreground,
        _ => StopEntry::Only,
    };
    hosts::hook(args.host, entry, context).await
}
