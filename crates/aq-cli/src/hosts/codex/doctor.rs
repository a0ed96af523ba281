//! Whether Codex would run aq's hooks.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::KEEP_ONE;
use crate::hosts::agent_cli::{Installed, host_command, items};
use crate::setup::{Check, Installation};
use crate::terminal;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT: u64 = 16 << 20;

pub(super) async fn check_hooks(
    installation: &Installation<'_>,
    found: &[Installed],
) -> Vec<Check> {
    let mut checks = Vec::new();
    if found.len() > 1 {
        let message = "Codex runs both sets, and so reviews each turn twice";
        checks.push(Check::fail("hooks", message, KEEP_ONE));
    }
    if let Some(nearest) = found.last() {
        checks.push(check_trust(installation, nearest).await);
    }
    checks
}

async fn check_trust(installation: &Installation<'_>, installed: &Installed) -> Check {
    let listed = tokio::time::timeout(TIMEOUT, list_hooks(installation)).await;
    let listed = match listed.context("Codex did not answer").flatten() {
        Ok(listed) => listed,
        Err(error) => {
            let error = terminal::describe(&error);
            return Check::not_checked(
                "trust",
                format!("cannot ask Codex which hooks it trusts: {error}"),
                "make sure that `codex` starts, and run `aq doctor` again",
            );
        }
    };
    let file = installed.files.hooks.canonicalize().ok();
    let is_ours = |hook: &&Value| {
        let source = Path::new(hook["sourcePath"].as_str().unwrap_or_default());
        hook["command"] == installed.command && source.canonicalize().ok() == file
    };
    let ours: Vec<&Value> = items(&listed["hooks"]).iter().filter(is_ours).collect();
    let is_trusted = |hook: &Value| hook["trustStatus"] == "trusted" || hook["isManaged"] == true;
    let untrusted = ours.iter().filter(|hook| !is_trusted(hook)).count();
    let disabled = ours.iter().filter(|hook| hook["enabled"] == false).count();
    let expected = installed.hooks.len();
    if ours.len() < expected {
        let errors: String = items(&listed["errors"])
            .iter()
            .filter_map(|error| Some(format!(" ({})", error["message"].as_str()?)))
            .collect();
        Check::fail(
            "trust",
            format!(
                "Codex loads {} of aq's {expected} hooks{errors}",
                ours.len()
            ),
            "start `codex` here and trust the project; `features.hooks` must not be false",
        )
    } else if untrusted > 0 {
        let message =
            format!("{untrusted} of aq's {expected} hooks are untrusted, and Codex skips them");
        Check::fail("trust", message, "start `codex` here and trust them")
    } else if disabled > 0 {
        let message = format!("{disabled} of aq's {expected} hooks are disabled");
        Check::fail(
            "trust",
            message,
            "start `codex` here and switch them on in /hooks",
        )
    } else {
        Check::pass(
            "trust",
            format!("Codex trusts and runs all {expected} hooks"),
        )
    }
}

/// What the app server's `hooks/list` says of the working directory.
async fn list_hooks(installation: &Installation<'_>) -> Result<Value> {
    let context = installation.context;
    let mut server = host_command(installation, "codex", context.env.clone())?
        .args(["app-server"])
        .start()?;
    let (mut input, output) = server.take_pipes().context("it has no pipes")?;
    let mut lines = BufReader::new(output.take(MAX_OUTPUT)).lines();
    let client = json!({"name": "aq", "version": env!("CARGO_PKG_VERSION")});
    let requests = [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": client}}),
        json!({"id": 2, "method": "hooks/list", "params": {"cwds": [context.cwd.to_string_lossy()]}}),
    ];
    let mut reply = Value::Null;
    for request in requests {
        // If it has ended, reading says why.
        let _ = input.write_all(format!("{request}\n").as_bytes()).await;
        while reply["id"] != request["id"] {
            let Some(line) = lines.next_line().await? else {
                bail!("it ended: {}", server.finish(b"").await?.complaint())
            };
            reply = serde_json::from_str(&line).unwrap_or_default();
        }
        if let Some(message) = reply["error"]["message"].as_str() {
            bail!("{message}");
        }
    }
    reply
        .pointer("/result/data/0")
        .cloned()
        .context("its answer has no list")
}
