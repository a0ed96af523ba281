//! Asks a host whether it would run aq's hooks. Both skip hooks without a word.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use aq_core::os::{Env, Process};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::entries::items;
use crate::setup::{Check, Job};
use crate::terminal;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT: u64 = 16 << 20;

/// Whether Codex runs the `expected` hooks of `file` that start `command`.
pub(super) async fn codex(job: &Job<'_>, file: &Path, command: &str, expected: usize) -> Check {
    let listed = match tokio::time::timeout(TIMEOUT, list(job))
        .await
        .context("Codex did not answer")
        .flatten()
    {
        Ok(listed) => listed,
        Err(error) => {
            let message = format!(
                "cannot ask Codex which hooks it trusts: {}",
                terminal::describe(&error)
            );
            return Check::not_checked(
                "trust",
                message,
                "make sure that `codex` starts, and run `aq doctor` again",
            );
        }
    };
    let real = |path: &Path| path.canonicalize().ok();
    let is_ours = |hook: &&Value| {
        hook["command"] == command
            && hook["sourcePath"]
                .as_str()
                .is_some_and(|source| real(source.as_ref()) == real(file))
    };
    let ours: Vec<&Value> = items(&listed["hooks"]).iter().filter(is_ours).collect();
    let untrusted = ours
        .iter()
        .filter(|hook| hook["trustStatus"] != "trusted" && hook["isManaged"] != true)
        .count();
    let disabled = ours.iter().filter(|hook| hook["enabled"] == false).count();
    if ours.len() < expected {
        let errors: String = items(&listed["errors"])
            .iter()
            .filter_map(|error| Some(format!(" ({})", error["message"].as_str()?)))
            .collect();
        let message = format!(
            "Codex loads {} of aq's {expected} hooks{errors}",
            ours.len()
        );
        Check::fail(
            "trust",
            message,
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

/// What `hooks/list` says of the working directory.
async fn list(job: &Job<'_>) -> Result<Value> {
    let context = job.context;
    let mut server = host_command(job, "codex", context.env.clone())?
        .args(["app-server"])
        .start()?;
    let (mut input, output) = server.take_pipes().context("it has no pipes")?;
    let mut lines = BufReader::new(output.take(MAX_OUTPUT)).lines();
    let client = json!({ "clientInfo": { "name": "aq", "version": env!("CARGO_PKG_VERSION") } });
    let mut reply = Value::Null;
    for (id, method, params) in [
        (1, "initialize", client),
        (
            2,
            "hooks/list",
            json!({ "cwds": [context.cwd.to_string_lossy()] }),
        ),
    ] {
        // If it has ended, reading says why.
        let _ = input
            .write_all(
                format!(
                    "{}\n",
                    json!({ "id": id, "method": method, "params": params })
                )
                .as_bytes(),
            )
            .await;
        while reply["id"] != id {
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

/// Whether Claude Code accepts `file`. One bad value makes it skip the whole of it.
pub(super) async fn claude_code(job: &Job<'_>, file: &Path) -> Check {
    let asked = async {
        // Without this it would also test its connection.
        let env = job
            .context
            .env
            .clone()
            .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let output = host_command(job, "claude", env)?
            .args(["doctor"])
            .run(b"")
            .await?;
        let report = String::from_utf8_lossy(&output.stdout).into_owned();
        ensure!(
            report.contains("Claude Code doctor"),
            "`claude doctor` gave no report ({})",
            output.status
        );
        Ok(report)
    };
    let report = match asked.await {
        Ok(report) => report,
        Err(error) => {
            let message = format!(
                "cannot ask Claude Code whether it accepts the file: {}",
                terminal::describe(&error)
            );
            return Check::not_checked(
                "loaded",
                message,
                "make sure that `claude` starts, and run `aq doctor` again",
            );
        }
    };
    let start = format!("- {} › ", file.display());
    let mut faults = report.lines().filter_map(|line| line.strip_prefix(&start));
    // Those that cost only their own entry say so.
    match faults.find(|fault| {
        !["ignored", "skipped"]
            .iter()
            .any(|word| fault.contains(word))
    }) {
        Some(fault) => Check::fail(
            "loaded",
            format!("Claude Code skips {} for {fault}", file.display()),
            "correct that value",
        ),
        None => Check::pass(
            "loaded",
            "`claude doctor` finds no value for which it would skip the file",
        ),
    }
}

/// The host's own program, and never one that the repository brings.
fn host_command(job: &Job<'_>, name: &str, env: Env) -> Result<Process> {
    let repository = Some(job.target.root(&env)).filter(|root| root.join(".git").exists());
    let program = env
        .find_program(name, repository.as_deref())
        .with_context(|| format!("`{name}` is not on PATH"))?;
    let env = repository.map_or(env.clone(), |root| env.path_outside(&root));
    Ok(Process::new(program, env, TIMEOUT).cwd(&job.context.cwd))
}
