use std::path::PathBuf;

use serde_json::Value;

use crate::apply_patch;

/// The keys under which edit tools name their file.
const PATH_KEYS: [&str; 4] = ["file_path", "path", "notebook_path", "filePath"];

/// The keys under which `apply_patch` takes its patch.
const PATCH_KEYS: [&str; 3] = ["command", "input", "patch"];

/// The keys with which a shell is asked to leave its command running.
const BACKGROUND_KEYS: [&str; 2] = ["run_in_background", "background"];

/// Tools that one host splits off from another's `edit`.
const KINDS_OF_EDIT: [&str; 2] = ["multiedit", "notebookedit"];

/// Tools that are known to write nothing themselves. A subagent's tools report on their own.
const READ_ONLY: [&str; 16] = [
    "read",
    "glob",
    "grep",
    "ls",
    "webfetch",
    "websearch",
    "web_fetch",
    "web_search",
    "todowrite",
    "update_plan",
    "view_image",
    "memory_search",
    "tool_call",
    "agent",
    "task",
    "sessions_spawn",
];

/// What a tool call says about the files that it changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToolUse {
    /// It changes none.
    Reads,
    /// It changes these, named as the agent wrote them.
    Edits(Vec<PathBuf>),
    /// It may change any, as a shell does.
    Unknown,
    /// It may change any, and goes on after the call has returned.
    Background,
}

impl ToolUse {
    /// Whether `tool` is known to write nothing itself.
    pub fn only_reads(tool: &str) -> bool {
        READ_ONLY.iter().any(|name| name.eq_ignore_ascii_case(tool))
    }

    /// Reads a call of `tool`, given the `mutatingTools` setting.
    pub fn of(tool: &str, input: &Value, mutating_tools: &[String]) -> Self {
        if !is_mutating(tool, mutating_tools) {
            return match BACKGROUND_KEYS.iter().any(|key| input[key] == true) {
                _ if Self::only_reads(tool) => Self::Reads,
                true => Self::Background,
                false => Self::Unknown,
            };
        }
        let strings =
            |keys: &'static [&str]| keys.iter().filter_map(|key| input.get(key)?.as_str());
        let in_patch = strings(&PATCH_KEYS)
            .chain(input.as_str())
            .flat_map(apply_patch::paths);
        let named = strings(&PATH_KEYS)
            .chain(in_patch)
            .filter(|path| !path.is_empty());
        match named.map(PathBuf::from).collect::<Vec<_>>() {
            paths if paths.is_empty() => Self::Unknown,
            paths => Self::Edits(paths),
        }
    }
}

/// Whether `mutating_tools` lists `tool`. Hosts differ in case, so that does not count.
pub fn is_mutating(tool: &str, mutating_tools: &[String]) -> bool {
    let is_listed = |tool: &str| {
        mutating_tools
            .iter()
            .any(|listed| listed.eq_ignore_ascii_case(tool))
    };
    is_listed(tool)
        || KINDS_OF_EDIT
            .iter()
            .any(|kind| kind.eq_ignore_ascii_case(tool))
            && is_listed("edit")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_names_its_files_or_may_have_changed_any() {
        let of = |tool, input| ToolUse::of(tool, &input, &["edit".into(), "apply_patch".into()]);
        let edits = |paths: &[&str]| ToolUse::Edits(paths.iter().map(PathBuf::from).collect());
        let patch =
            "*** Begin Patch\r\n*** Update File: a b\r\n  *** Move to: c\r\n+*** Add File: no\r\n";
        assert_eq!(
            of("apply_patch", json!({"input": patch})),
            edits(&["a b", "c"])
        );
        assert_eq!(
            of("NotebookEdit", json!({"notebook_path": "/n.ipynb"})),
            edits(&["/n.ipynb"])
        );
        assert_eq!(of("Read", json!({"file_path": "/a"})), ToolUse::Reads);
        assert_eq!(of("Write", json!({"file_path": "/a"})), ToolUse::Unknown);
        assert_eq!(of("edit", json!(null)), ToolUse::Unknown);
        assert_eq!(
            of("Bash", json!({"run_in_background": true})),
            ToolUse::Background
        );
    }
}
