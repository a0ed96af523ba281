//! Plans, the changes that were made, and their backups.

use std::fmt::Write;

use aq_core::text::{count, one_line};
use optimizer_gate::{Applied, Backup, Plan, Profile, Proposal, Restored, Risk};

use super::{BOLD, diff};
use crate::terminal::{DIM, GOOD, UNSURE};

/// `options` are those with which an audit is about the same config.
pub(super) fn plan(plan: &Plan, options: &str) -> String {
    let (advice, changes): (Vec<&Proposal>, Vec<&Proposal>) =
        plan.proposals.iter().partition(|proposal| proposal.info);
    let mut out: String = changes.iter().copied().map(proposal).collect();
    if !plan.diff.is_empty() {
        let _ = writeln!(out, "\n{}", diff(&plan.diff));
    }
    if !advice.is_empty() {
        let findings = count(advice.len(), "finding");
        let _ = writeln!(
            out,
            "{findings} only you can fix: see aq gate audit --all{options}"
        );
    }
    if plan.held_back > 0 {
        let next = match plan.profile {
            Profile::Aggressive => "a second plan after this one",
            Profile::Minimal | Profile::Balanced => "a bolder --profile",
        };
        let _ = writeln!(out, "{} left for {next}.", count(plan.held_back, "change"));
    }
    if changes.is_empty() {
        return out + "This plan has nothing to change.\n";
    }
    let changes = count(changes.len(), "change");
    out + &format!(
        "Nothing is changed yet. To make {changes}: {BOLD}aq gate apply {}{BOLD:#}\n",
        plan.plan_id
    )
}

fn proposal(proposal: &Proposal) -> String {
    let Proposal {
        id, change, reason, ..
    } = proposal;
    let (style, risk) = match proposal.risk {
        Risk::Neutral | Risk::Low => (DIM, "low"),
        Risk::Medium => (UNSURE, "medium"),
        Risk::High => (UNSURE, "high"),
    };
    let restart = if proposal.requires_restart {
        ", needs a restart"
    } else {
        ""
    };
    format!(
        "{BOLD}{id}{BOLD:#} {style}({risk} risk{restart}){style:#}\n  {change}\n  {DIM}{reason}{DIM:#}\n"
    )
}

pub(super) fn applied(applied: &Applied) -> String {
    let mut out = format!(
        "{GOOD}Applied{GOOD:#} {}.\n",
        count(applied.applied.len(), "change")
    );
    if let Some(check) = &applied.verification {
        let (by, before, after) = (check.by, check.issues_before, check.issues_after);
        let _ = writeln!(
            out,
            "`{by}` finds no new issue: {before} before, {after} now."
        );
        if by.starts_with("aq") {
            out += "No validator of the host's was run.\n";
        }
        for issue in &check.revealed {
            let _ = writeln!(
                out,
                "{UNSURE}It now also reports an older issue:{UNSURE:#} {issue}"
            );
        }
    }
    if applied.requires_restart {
        out += "Restart the host for it to take effect.\n";
    }
    out + &undo(applied.rollback_hint.as_deref())
}

pub(super) fn restored(restored: &Restored) -> String {
    if restored.restored.is_empty() {
        return "The files are already as in that backup.\n".to_owned();
    }
    let files = restored
        .restored
        .iter()
        .map(|file| format!("{GOOD}Restored{GOOD:#} {}\n", file.display()));
    files.collect::<String>() + &undo(restored.rollback_hint.as_deref())
}

pub(super) fn backups(backups: &[Backup]) -> String {
    if backups.is_empty() {
        return "There are no backups.\n".to_owned();
    }
    let mut out = String::new();
    for backup in backups {
        let Backup {
            backup_id,
            created_at,
            summary,
            ..
        } = backup;
        let state = if backup.interrupted {
            " (interrupted)"
        } else {
            ""
        };
        let _ = writeln!(
            out,
            "{BOLD}{}{BOLD:#}  {created_at:.0}  before: {summary}{state}",
            one_line(backup_id)
        );
        for file in &backup.files {
            let _ = writeln!(out, "  {DIM}{}{DIM:#}", file.display());
        }
    }
    out
}

pub(super) fn undo(command: Option<&str>) -> String {
    command
        .map(|command| format!("To undo: {}\n", one_line(command)))
        .unwrap_or_default()
}
