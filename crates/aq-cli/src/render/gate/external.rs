//! The results of `agent-optimizer`. Its documented fields are shown in words, and any other result as its JSON.

use std::fmt::Write;

use aq_core::text::{count, one_line, printable};
use optimizer_gate::Envelope;
use serde::Deserialize;
use serde_json::Value;

use super::changes::undo;
use super::{BOLD, Rendered, error_line};

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Said {
    Failure {
        error: String,
        message: Option<String>,
        stderr: Option<String>,
    },
    Report {
        results: Vec<Finding>,
    },
    Plan {
        plan_id: String,
        proposals: Vec<Proposal>,
    },
    Applied {
        applied: Vec<Value>,
        reformatted: Option<bool>,
        requires_restart: Option<bool>,
        rollback_hint: Option<String>,
    },
}

#[derive(Deserialize)]
struct Finding {
    id: String,
    status: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Proposal {
    id: String,
    path: String,
    current: Value,
    recommended: Value,
    reason: String,
    risk: String,
    info: bool,
}

pub(super) fn result(envelope: &Envelope) -> Rendered {
    Rendered::Stdout(match Said::deserialize(&envelope.data) {
        Ok(Said::Failure {
            error,
            message,
            stderr,
        }) => {
            return Rendered::Stderr(error_line(&error, [message.as_deref(), stderr.as_deref()]));
        }
        Ok(Said::Report { results }) => report(&results),
        Ok(Said::Plan { plan_id, proposals }) => plan(&plan_id, &proposals),
        Ok(Said::Applied {
            applied,
            reformatted,
            requires_restart,
            rollback_hint,
        }) => {
            let mut out = format!("Applied {}.\n", count(applied.len(), "change"));
            if reformatted == Some(true) {
                out += "The file was rewritten without its comments.\n";
            }
            if requires_restart == Some(true) {
                out += "Restart the host for it to take effect.\n";
            }
            out + &undo(rollback_hint.as_deref())
        }
        Err(_) => format!("{}\n", printable(&format!("{:#}", envelope.data))),
    })
}

fn report(results: &[Finding]) -> String {
    let problems = results.iter().filter(|finding| finding.status != "pass");
    let lines: String = problems
        .map(
            |Finding {
                 id,
                 status,
                 message,
             }| format!("{}\n", one_line(&format!("{status} {id}  {message}"))),
        )
        .collect();
    if lines.is_empty() {
        "Nothing found.\n".to_owned()
    } else {
        lines
    }
}

fn plan(plan_id: &str, proposals: &[Proposal]) -> String {
    let mut out = String::new();
    for Proposal {
        id,
        path,
        current,
        recommended,
        reason,
        risk,
        info,
    } in proposals
    {
        let kind = if *info {
            "advice".to_owned()
        } else {
            format!("{risk} risk")
        };
        for line in [
            format!("{id} ({kind})"),
            format!("  {path}: {current} → {recommended}"),
            format!("  {reason}"),
        ] {
            let _ = writeln!(out, "{}", printable(&line.replace('\n', " ")));
        }
    }
    if proposals.iter().all(|proposal| proposal.info) {
        return out + "This plan has nothing to change.\n";
    }
    let command = format!(
        "aq gate apply {} --backend agent-optimizer",
        one_line(plan_id)
    );
    out + &format!("Nothing is changed yet. To make the changes: {BOLD}{command}{BOLD:#}\n")
}
