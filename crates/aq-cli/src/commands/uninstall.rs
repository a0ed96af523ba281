//! `aq uninstall`.

use optimizer_gate::Host;

use super::gate::host_parser;
use crate::setup::{Installation, Scope};
use crate::{Context, Exit, hosts};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  aq uninstall claude-code")]
pub struct Args {
    /// The program that runs your agent
    #[arg(value_parser = host_parser())]
    host: Host,
    /// Only this installation [default: this project's and the user's]
    #[arg(long, value_enum)]
    scope: Option<Scope>,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Exit {
    let Args {
        host,
        scope,
        dry_run,
    } = args;
    let scopes = scope.map_or(vec![Scope::Project, Scope::User], |scope| vec![scope]);
    let done = async {
        let installation = Installation {
            dry_run,
            ..Installation::new(context, host, scope)?
        };
        let (title, command) = (
            format!("Uninstall aq from {host}"),
            format!("aq uninstall {}", host.slug()),
        );
        hosts::uninstall(&installation, &scopes)?
            .finish(&installation, &title, &command)
            .await
    };
    let settings = match scope {
        Some(Scope::Project) => "settings for this project",
        Some(Scope::User) => "user settings",
        None => "settings",
    };
    super::install::report(done.await, &format!("aq is out of {host}'s {settings}"))
}
