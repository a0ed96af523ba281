use std::io::IsTerminal;

use optimizer_gate::Host;

use super::gate::host_parser;
use crate::{Context, Exit, hosts, terminal};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Reads the event on stdin, answers on stdout, and always exits 0.\n\n\
                        Example:\n  aq hook claude-code < event.json"
)]
pub struct Args {
    /// The program that sends the event
    #[arg(value_parser = host_parser())]
    host: Host,
}

pub(crate) async fn run(args: Args, context: &Context) -> Exit {
    if std::io::stdin().is_terminal() {
        terminal::note(
            "`aq hook` is run by a host, with an event on stdin. `aq install` sets that up.",
        );
    } else {
        hosts::hook(args.host, context).await;
    }
    // To a host, any other code means that the hook objects or is broken.
    Exit::PASS
}
