//! Reads a linter's output: lines of `path:line[:column]: message`, or a SARIF log.

use std::path::Path;
use std::sync::LazyLock;

use aq_core::path::relative_to;
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Deserializer, Value};

/// Also in the form that `tsc` prints, `path(line,column): message`.
static LOCATED_LINE: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^\s*(.+?)(?::([0-9]+)(?::[0-9]+:?|:)|\(([0-9]+),[0-9]+\):)\s*(\S.*)$")
});

/// Colours, and the codes around a link.
static TERMINAL_CODES: LazyLock<Regex> =
    LazyLock::new(|| compile(r"\x1b\[[0-9;]*[A-Za-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)"));

/// How many lines that start with a brace are tried as the start of a SARIF log.
const MAX_SARIF_ATTEMPTS: usize = 16;

/// One complaint of a linter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Diagnostic {
    /// From the top of the work tree if `is_known_file`, and otherwise as it was printed.
    pub path: String,
    pub is_known_file: bool,
    /// The first and the last line. `None` if it is about the whole file.
    pub lines: Option<(u32, u32)>,
    /// Not masked.
    pub message: String,
}

/// What a linter printed.
pub(crate) struct LinterOutput {
    pub diagnostics: Vec<Diagnostic>,
    /// Whether they account for a failure: they name the project's files, and the linter did not break off.
    pub is_readable: bool,
}

/// What `output` says, of a linter that ran in `folder` of the work tree at `root`.
pub(crate) fn read(output: &str, root: &Path, folder: &Path) -> LinterOutput {
    let output = TERMINAL_CODES.replace_all(output, "");
    let logs = sarif_logs(&output);
    let runs: Vec<&Value> = logs.iter().flat_map(|log| items(&log["runs"])).collect();
    let broke_off = runs
        .iter()
        .flat_map(|run| items(&run["invocations"]))
        .any(|invocation| invocation["executionSuccessful"] == false);
    let mut diagnostics: Vec<Diagnostic> = output.lines().filter_map(from_line).collect();
    for run in runs {
        let complaints = items(&run["results"]).filter(|result| is_complaint(result));
        diagnostics.extend(complaints.filter_map(|result| from_result(result, run)));
    }
    // Linters print a file's complaints together, so each path is looked up once.
    for same_file in diagnostics.chunk_by_mut(|a, b| a.path == b.path) {
        let printed = same_file[0].path.clone();
        let found = [folder, root].into_iter().find_map(|base| {
            let file = Some(base.join(&printed)).filter(|file| file.is_file())?;
            relative_to(root, &file)
        });
        let Some(path) = found else { continue };
        for diagnostic in same_file {
            diagnostic.path = path.to_string_lossy().into_owned();
            diagnostic.is_known_file = true;
        }
    }
    LinterOutput {
        is_readable: !broke_off && diagnostics.iter().any(|it| it.is_known_file),
        diagnostics,
    }
}

fn from_line(line: &str) -> Option<Diagnostic> {
    let parts = LOCATED_LINE.captures(line.trim_end())?;
    let number = parts.get(2).or(parts.get(3))?.as_str().parse().ok()?;
    let message = &parts[4];
    // Compilers explain the line before with these.
    let is_explanation = message.starts_with("note:");
    (!is_explanation).then(|| Diagnostic {
        path: parts[1].to_owned(),
        is_known_file: false,
        lines: (number > 0).then_some((number, number)),
        message: message.to_owned(),
    })
}

/// A tool may print progress around its log, and a script may run several tools.
fn sarif_logs(output: &str) -> Vec<Value> {
    let mut logs = Vec::new();
    let mut rest = output.trim_start_matches('\u{feff}').trim_start();
    for _ in 0..MAX_SARIF_ATTEMPTS {
        if !rest.starts_with('{') {
            let Some(line_end) = rest.find("\n{") else {
                break;
            };
            rest = &rest[line_end + 1..];
        }
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        let value = values.next().and_then(Result::ok);
        rest = &rest[values.byte_offset().max(1)..];
        logs.extend(value.filter(|log| log["runs"].is_array()));
    }
    logs
}

fn is_complaint(result: &Value) -> bool {
    let is_suppressed = items(&result["suppressions"]).any(|it| it["status"] != "rejected");
    let is_failure = matches!(result["kind"].as_str(), None | Some("fail"));
    is_failure && !is_suppressed && result["level"] != "none" && result["baselineState"] != "absent"
}

fn from_result(result: &Value, run: &Value) -> Option<Diagnostic> {
    let location = &result["locations"][0]["physicalLocation"];
    let mut artifact = &location["artifactLocation"];
    if let (None, Some(index)) = (artifact.get("uri"), artifact["index"].as_u64()) {
        artifact = &run["artifacts"][usize::try_from(index).ok()?]["location"];
    }
    let uri = artifact["uri"].as_str()?;
    let base = artifact["uriBaseId"]
        .as_str()
        .and_then(|id| run["originalUriBaseIds"][id]["uri"].as_str())
        .filter(|_| !uri.starts_with("file:") && !uri.starts_with('/'));
    let uri = format!("{}{uri}", base.unwrap_or_default());
    let path = uri
        .trim_start_matches("file://")
        .trim_start_matches("file:");

    let line = |key| u32::try_from(location["region"][key].as_u64()?).ok();
    let text = result["message"]["text"].as_str().unwrap_or_default();
    let rule = result["ruleId"].as_str().unwrap_or_default();
    Some(Diagnostic {
        path: percent_decode_str(path).decode_utf8_lossy().into_owned(),
        is_known_file: false,
        lines: line("startLine").map(|first| (first, line("endLine").unwrap_or(first).max(first))),
        message: format!("{rule} {text}").trim().to_owned(),
    })
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the tests run every built-in pattern")
}
