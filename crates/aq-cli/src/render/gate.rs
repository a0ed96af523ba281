//! The gate's results for a person. They are drawn from the JSON, so one view serves both back ends.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use aq_core::text::{count, one_line, printable};
use optimizer_gate::Question;
use serde_json::Value;

use crate::gating::{Call, Verb};
use crate::setup::slug;
use crate::terminal::{BAD, DIM, GOOD, UNSURE};
use aq_core::text::shell_word;

const BOLD: Style = Style::new().bold();

/// How many checks are explained, and how many places are shown of each, without `--all`.
const LEADING_CHECKS: usize = 5;
const LEADING_PLACES: usize = 3;

/// How much of each host's schema an audit checks, and what checks the rest.
const PARTIAL_SCHEMAS: [(&str, &str); 3] = [
    (
        "openclaw",
        "aq knows the upper levels of the schema; `openclaw config validate` checks every key.",
    ),
    (
        "claude-code",
        "aq knows only a part of the schema; `claude doctor` lists the settings that are invalid.",
    ),
    (
        "codex",
        "aq knows only a part of the schema; Codex checks the rest when it starts.",
    ),
];

pub(crate) fn result(call: &Call, data: &Value, all: bool) -> String {
    match call.verb {
        Verb::Audit => {
            let limit = PARTIAL_SCHEMAS
                .iter()
                .find(|(host, _)| data["host"] == *host);
            let limit = limit.map(|(_, limit)| format!("{DIM}{limit}{DIM:#}\n"));
            report(call, data, all, "Nothing found.") + &limit.unwrap_or_default()
        }
        Verb::Scan { .. } => report(
            call,
            data,
            all,
            "Nothing found. The scan knows common patterns, and can miss others.",
        ),
        Verb::Plan { .. } => plan(call, data),
        Verb::Apply { .. } => applied(data),
        Verb::Backups => backups(data),
        Verb::Rollback { .. } => restored(data),
    }
}

/// The message for stderr, if `data` is a failure.
pub(crate) fn failure(data: &Value) -> Option<String> {
    data.get("error").filter(|slug| !slug.is_null())?;
    let said = [&data["message"], &data["stderr"]]
        .map(text)
        .into_iter()
        .filter(|part| !part.is_empty());
    Some(format!(
        "{BAD}error:{BAD:#} {} ({})",
        said.collect::<Vec<_>>().join(": "),
        text(&data["error"])
    ))
}

pub(crate) fn question(question: &Question) -> String {
    format!(
        "{BOLD}{}{BOLD:#}\n\n{}\n{}\n",
        question.title,
        diff(&question.diff()),
        question.description
    )
}

/// A unified diff, in colour.
pub(crate) fn diff(diff: &str) -> String {
    let paint = |line: &str| {
        let style = match line.as_bytes() {
            [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] | [b'@', ..] => DIM,
            [b'-', ..] => AnsiColor::Red.on_default(),
            [b'+', ..] => AnsiColor::Green.on_default(),
            _ => Style::new(),
        };
        format!("{style}{}{style:#}\n", printable(line))
    };
    diff.lines().map(paint).collect()
}

fn report(call: &Call, data: &Value, all: bool, nothing: &str) -> String {
    let findings: Vec<&Value> = list(&data["results"])
        .iter()
        .filter(|finding| finding["status"] != "pass")
        .collect();
    let mut groups: Vec<Vec<&Value>> = Vec::new();
    for &finding in &findings {
        let is_like = |first: &Value| {
            first["check"].is_string()
                && ["check", "status"]
                    .iter()
                    .all(|key| first[key] == finding[key])
        };
        match groups.iter_mut().find(|group| is_like(group[0])) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    let (leading, places) = if all {
        (usize::MAX, usize::MAX)
    } else {
        (LEADING_CHECKS, LEADING_PLACES)
    };
    let mut out: String = groups
        .iter()
        .take(leading)
        .map(|group| explain(group, places))
        .collect();
    if groups.len() > leading {
        let names: Vec<String> = groups[leading..]
            .iter()
            .map(|group| name(group[0]))
            .collect();
        let _ = writeln!(out, "Also: {}. --all explains them.\n", names.join(", "));
    }
    let unchecked = list(&data["notChecked"]);
    for part in unchecked {
        let _ = writeln!(out, "{UNSURE}not checked:{UNSURE:#} {}", text(part));
    }
    let summary = &data["summary"];
    let scope = summary["files"]
        .as_u64()
        .map(|files| format!(" in {}", count(files as usize, "file")))
        .unwrap_or_default();
    let _ = match (&data["results"], findings.len(), unchecked.len()) {
        (Value::Null, ..) => writeln!(out, "{}", printable(&format!("{data:#}"))),
        (_, 0, 0) => writeln!(out, "{nothing} {DIM}Looked{scope}.{DIM:#}"),
        (_, 0, _) => writeln!(out, "Nothing found in the rest."),
        _ => {
            let counted = |status: &str| {
                findings
                    .iter()
                    .filter(|finding| finding["status"] == status)
                    .count() as u64
            };
            let counts = ["fail", "warn", "info"].map(|status| {
                format!(
                    "{} {status}",
                    summary[status].as_u64().unwrap_or(counted(status))
                )
            });
            writeln!(out, "{}{scope}.", counts.join(", "))
        }
    };
    let fixable = findings
        .iter()
        .filter(|finding| finding["machineFixable"] == true)
        .count();
    if fixable > 0 {
        let _ = writeln!(
            out,
            "aq can fix {fixable}: see {BOLD}aq gate plan{}{BOLD:#}",
            options(call)
        );
    }
    out
}

/// One check's findings: what and where, then why it matters and what to do.
fn explain(group: &[&Value], places: usize) -> String {
    let first = group[0];
    let style = [("fail", BAD), ("warn", UNSURE)]
        .iter()
        .find(|(status, _)| first["status"] == *status)
        .map_or(DIM, |(_, style)| *style);
    let mut out = format!(
        "{style}{}{style:#} {BOLD}{}{BOLD:#}  {}\n",
        text(&first["status"]),
        name(first),
        text(&first["why"])
    );
    let shown = &group[..group.len().min(places)];
    for (at, finding) in shown.iter().enumerate() {
        let place = finding
            .get("file")
            .map(|file| format!("{}:{}  ", text(file), text(&finding["line"])));
        let _ = writeln!(
            out,
            "  {DIM}{}{DIM:#}{}",
            place.unwrap_or_default(),
            text(&finding["message"])
        );
        if let Some(excerpt) = finding.get("excerpt") {
            let _ = writeln!(out, "    {DIM}untrusted text:{DIM:#} {}", text(excerpt));
        }
        if finding["fix"].is_string()
            && shown
                .get(at + 1)
                .is_none_or(|next| next["fix"] != finding["fix"])
        {
            let who = if finding["machineFixable"] == true {
                "aq can fix it"
            } else {
                "for you to do"
            };
            let _ = writeln!(out, "    {who}: {}", text(&finding["fix"]));
        }
    }
    if group.len() > shown.len() {
        let _ = writeln!(
            out,
            "  and {} more, which --all shows",
            group.len() - shown.len()
        );
    }
    out + "\n"
}

fn plan(call: &Call, data: &Value) -> String {
    let (advice, changes): (Vec<&Value>, Vec<&Value>) = list(&data["proposals"])
        .iter()
        .partition(|one| one["info"] == true);
    let mut out = String::new();
    for change in &changes {
        let style = if change["risk"] == "low" { DIM } else { UNSURE };
        let restart = if change["requiresRestart"] == true {
            ", needs a restart"
        } else {
            ""
        };
        let what = match change.get("change") {
            Some(words) => text(words),
            None => format!(
                "{}: {} -> {}",
                text(&change["path"]),
                text(&change["current"]),
                text(&change["recommended"])
            ),
        };
        let _ = writeln!(
            out,
            "{BOLD}{}{BOLD:#} {style}({} risk{restart}){style:#}",
            text(&change["id"]),
            text(&change["risk"])
        );
        let _ = writeln!(out, "  {what}\n  {DIM}{}{DIM:#}", text(&change["reason"]));
    }
    if let Some(changed) = data["diff"].as_str().filter(|changed| !changed.is_empty()) {
        let _ = writeln!(out, "\n{}", diff(changed));
    }
    if !advice.is_empty() {
        let _ = writeln!(
            out,
            "{} only you can fix: see aq gate audit --all{}",
            count(advice.len(), "finding"),
            options(call)
        );
    }
    if let Some(held @ 1..) = data["heldBack"].as_u64() {
        let next = if data["profile"] == "aggressive" {
            "a second plan after this one"
        } else {
            "a bolder --profile"
        };
        let _ = writeln!(out, "{} left for {next}.", count(held as usize, "change"));
    }
    let backend = if call.cli_path.is_some() {
        " --backend agent-optimizer"
    } else {
        ""
    };
    let _ = match changes.len() {
        0 => writeln!(out, "This plan has nothing to change."),
        n => writeln!(
            out,
            "Nothing is changed yet. To make {}: {BOLD}aq gate apply {}{backend}{BOLD:#}",
            count(n, "change"),
            text(&data["planId"])
        ),
    };
    out
}

fn applied(data: &Value) -> String {
    let mut out = format!(
        "{GOOD}Applied{GOOD:#} {}.\n",
        count(list(&data["applied"]).len(), "change")
    );
    let check = &data["verification"];
    if check.is_object() {
        let [by, before, after] =
            ["by", "issuesBefore", "issuesAfter"].map(|key| text(&check[key]));
        let _ = writeln!(
            out,
            "`{by}` finds no new issue: {before} before, {after} now."
        );
        if by.starts_with("aq") {
            out.push_str("No validator of the host's was run.\n");
        }
    }
    for issue in list(&check["revealed"]) {
        let _ = writeln!(
            out,
            "{UNSURE}It now also reports an older issue:{UNSURE:#} {}",
            text(issue)
        );
    }
    let remarks = [
        (
            "reformatted",
            "The file was rewritten without its comments.\n",
        ),
        (
            "requiresRestart",
            "Restart the host for it to take effect.\n",
        ),
    ];
    out.extend(
        remarks
            .iter()
            .filter(|(key, _)| data[key] == true)
            .map(|(_, remark)| *remark),
    );
    out + &undo(data)
}

fn restored(data: &Value) -> String {
    match list(&data["restored"]) {
        [] => "The files are already as in that backup.\n".to_owned(),
        files => files
            .iter()
            .map(|file| format!("{GOOD}Restored{GOOD:#} {}\n", text(file)))
            .chain([undo(data)])
            .collect(),
    }
}

fn backups(data: &Value) -> String {
    let line = |backup: &Value| match backup["createdAt"]
        .as_str()
        .and_then(|time| time.parse::<jiff::Timestamp>().ok())
    {
        Some(time) if backup["summary"].is_string() => {
            let files: String = list(&backup["files"])
                .iter()
                .map(|file| format!("  {DIM}{}{DIM:#}\n", text(file)))
                .collect();
            let state = if backup["interrupted"] == true {
                " (interrupted)"
            } else {
                ""
            };
            format!(
                "{BOLD}{}{BOLD:#}  {time:.0}  before: {}{state}\n{files}",
                text(&backup["backupId"]),
                text(&backup["summary"])
            )
        }
        _ => text(backup) + "\n",
    };
    match list(&data["generations"]) {
        [] => "There are no backups.\n".to_owned(),
        backups => backups.iter().map(line).collect(),
    }
}

fn undo(data: &Value) -> String {
    data["rollbackHint"]
        .as_str()
        .map(|command| format!("To undo: {}\n", one_line(command)))
        .unwrap_or_default()
}

/// The options that keep the next command on the same config.
fn options(call: &Call) -> String {
    let host = call.host.map(|host| format!(" --host {}", slug(host)));
    let config = call.config.as_ref().map(|file| {
        format!(
            " --config {}",
            shell_word(&one_line(&file.to_string_lossy()))
        )
    });
    let backend = call
        .cli_path
        .as_ref()
        .map(|_| " --backend agent-optimizer".to_owned());
    [host, config, backend].into_iter().flatten().collect()
}

fn name(finding: &Value) -> String {
    text(finding.get("check").unwrap_or(&finding["id"]))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Any JSON value as one printable line.
fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(string) => one_line(string).into_owned(),
        other => one_line(&other.to_string()).into_owned(),
    }
}
