//! Whether Claude Code would run aq's hooks.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::hosts::agent_cli::{Installed, host_command, read_config};
use crate::setup::{Check, Installation};
use crate::terminal;

pub(super) async fn check_hooks(
    installation: &Installation<'_>,
    found: &[Installed],
) -> Vec<Check> {
    let Some(nearest) = found.last() else {
        return Vec::new();
    };
    let loaded = check_loaded(installation, &nearest.files.hooks).await;
    vec![loaded, check_enabled(installation)]
}

/// Whether Claude Code accepts `file`. One bad value makes it skip the whole of it.
async fn check_loaded(installation: &Installation<'_>, file: &Path) -> Check {
    let report = match own_report(installation).await {
        Ok(report) => report,
        Err(error) => {
            let error = terminal::describe(&error);
            return Check::not_checked(
                "loaded",
                format!("cannot ask Claude Code whether it accepts the file: {error}"),
                "make sure that `claude` starts, and run `aq doctor` again",
            );
        }
    };
    let start = format!("- {} › ", file.display());
    let mut faults = report.lines().filter_map(|line| line.strip_prefix(&start));
    let costs_only_its_entry = |fault: &str| fault.contains("ignored") || fault.contains("skipped");
    match faults.find(|fault| !costs_only_its_entry(fault)) {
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

/// What `claude doctor` prints.
async fn own_report(installation: &Installation<'_>) -> Result<String> {
    // Without this it would also test its connection.
    let env = installation
        .context
        .env
        .clone()
        .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    let output = host_command(installation, "claude", env)?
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
}

/// Whether a settings file switches all hooks off.
fn check_enabled(installation: &Installation<'_>) -> Check {
    let (target, env) = (&installation.target, &installation.context.env);
    let dormant = target.dormant_file(env);
    let mut files = target.files(env);
    files.retain(|file| Some(file) != dormant.as_ref());
    let disables = |file: &Path| read_config(installation, file).ok()?["disableAllHooks"].as_bool();
    let last_word = files
        .iter()
        .rev()
        .find_map(|file| Some((file, disables(file)?)));
    match last_word {
        Some((file, true)) => Check::fail(
            "enabled",
            format!(
                "hooks are disabled by `disableAllHooks` in {}",
                file.display()
            ),
            "remove that key",
        ),
        _ => Check::pass(
            "enabled",
            "no settings file of yours disables hooks (an organisation's policy is not read)",
        ),
    }
}
