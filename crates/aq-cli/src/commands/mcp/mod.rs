//! `aq mcp`: the agent tools, served over stdio.

mod approval;
mod large_results;
mod server;

use std::time::Duration;

use anyhow::{Context as _, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use self::server::Server;
use crate::{Context, Exit, terminal};

/// How long calls that were cut off get to end their processes, and a change to a config to finish.
const LAST_CALLS_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
#[command(after_help = "\
A client starts this in the project's folder. `aq install` registers it with Claude Code and Codex.

Example, in any other client's settings:
  {\"mcpServers\": {\"aq\": {\"command\": \"aq\", \"args\": [\"mcp\"]}}}")]
pub struct Args {}

pub(crate) async fn run(_: Args, context: &Context) -> Exit {
    let server = Server::new(context.clone());
    let running = server.running();
    // Either way the service is dropped, which cancels its calls.
    let served = tokio::select! {
        served = serve(server) => served,
        () = terminal::interrupted() => Ok(()),
    };
    let _ = tokio::time::timeout(LAST_CALLS_WAIT, running.write()).await;
    served.map_or_else(|error| terminal::fail(&error), |()| Exit::PASS)
}

async fn serve(server: Server) -> Result<()> {
    match server.serve(rmcp::transport::stdio()).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        started => {
            let service = started.context("stdin is not an MCP client; see `aq mcp --help`")?;
            service
                .waiting()
                .await
                .map(drop)
                .context("the server failed")
        }
    }
}
