//! Finds the tool calls that would change a host's settings or aq's, so that a person is asked first.

mod commands;
mod files;
mod question;
mod real_paths;

use std::path::{Path, PathBuf};

use aq_core::text::{clip, one_line};
use aq_core::turn::ToolUse;
use optimizer_gate::WatchedPath;
use optimizer_gate::shell::{self, Effect};
use serde_json::Value;

pub(crate) use self::files::{GuardedFiles, Owner};
pub(crate) use self::question::{CallQuestion, question};
use crate::Context;
use crate::settings::Settings;

/// The hosts' own edit tools. Taking one out of `mutatingTools` spares it a review, and not this guard.
const EDIT_TOOLS: [&str; 3] = ["edit", "write", "apply_patch"];

/// The hosts' tools that run a line of shell.
const SHELL_TOOLS: [&str; 5] = ["bash", "exec", "exec_command", "monitor", "shell"];

/// A call of one of the agent's tools.
#[derive(Clone, Copy)]
pub(crate) struct ToolCall<'a> {
    pub tool: &'a str,
    pub input: &'a Value,
    /// The files that the host expects it to change.
    pub expected_paths: &'a [PathBuf],
}

/// Why a call needs a person's yes.
#[derive(Debug)]
pub(crate) struct Objection {
    pub owner: Owner,
    /// The first guarded file as the call names it, or the command that changes settings by itself.
    subject: Subject,
    /// All guarded files that it may change.
    pub paths: Vec<WatchedPath>,
}

#[derive(Debug)]
enum Subject {
    File(PathBuf),
    Command(String),
}

impl<'a> ToolCall<'a> {
    /// The line that it runs, if it is a shell's call.
    pub(crate) fn command(&self) -> Option<&'a str> {
        let is_shell = SHELL_TOOLS
            .iter()
            .any(|shell| shell.eq_ignore_ascii_case(self.tool));
        self.text(&["command", "cmd"]).filter(|_| is_shell)
    }

    /// The first of these inputs that is a string.
    pub(crate) fn text(&self, keys: &[&str]) -> Option<&'a str> {
        keys.iter().find_map(|key| self.input[key].as_str())
    }
}

impl Objection {
    /// One line for the agent and the person: what would change, and what to do instead.
    pub(crate) fn reason(&self) -> String {
        let owner = self.owner;
        let what = match &self.subject {
            Subject::File(path) => format!(
                "{} is part of",
                clip(&one_line(&path.to_string_lossy()), 200)
            ),
            Subject::Command(command) => format!("`{command}` changes"),
        };
        match owner {
            Owner::Host(_) => format!(
                "{what} {owner}'s settings, which change only with the user's consent. Ask the user to make this \
                 change; for a fix that aq knows, use optimizer_plan and optimizer_apply."
            ),
            Owner::Aq => format!(
                "{what} aq's own settings or records, which only the user may change. Ask the user to make this change."
            ),
        }
    }

    fn add(objection: &mut Option<Self>, owner: Owner, subject: Subject, paths: Vec<WatchedPath>) {
        objection
            .get_or_insert(Self {
                owner,
                subject,
                paths: Vec::new(),
            })
            .paths
            .extend(paths);
    }
}

/// The objection to `call`, if it has one. It starts no process, so it can run before every call.
pub(crate) fn objection(
    context: &Context,
    settings: &Settings,
    call: ToolCall<'_>,
) -> Option<Objection> {
    match call.command() {
        Some(command) => {
            let folder = Path::new(call.text(&["workdir", "cwd"]).unwrap_or_default());
            let cwd = context
                .cwd
                .join(aq_core::path::expand_home(folder, context.env.home()));
            to_command(context, &shell::effects(command, &cwd, &context.env))
        }
        None => to_edit(context, settings, call),
    }
}

fn to_edit(context: &Context, settings: &Settings, call: ToolCall<'_>) -> Option<Objection> {
    let edit_tools = [&EDIT_TOOLS.map(String::from)[..], &settings.mutating_tools].concat();
    let ToolUse::Edits(named) = ToolUse::of(call.tool, call.input, &edit_tools) else {
        return None;
    };
    // OpenClaw's edit tools drop the sign with which a user points at a file.
    let unsigned = named
        .iter()
        .filter_map(|path| path.to_str()?.strip_prefix('@').map(Path::new));
    let guarded = GuardedFiles::new(context);
    let mut objection = None;
    for path in named
        .iter()
        .chain(call.expected_paths)
        .map(PathBuf::as_path)
        .chain(unsigned)
    {
        if let Some(owner) = guarded.owner_of(path) {
            Objection::add(
                &mut objection,
                owner,
                Subject::File(path.to_owned()),
                vec![guarded.watched(owner, path)],
            );
        }
    }
    objection
}

fn to_command(context: &Context, effects: &[Effect]) -> Option<Objection> {
    let guarded = GuardedFiles::new(context);
    let mut objection = None;
    for effect in effects {
        match effect {
            Effect::Writes(path) | Effect::Removes(path) | Effect::Unpacks(path) => {
                let reached = match (guarded.owner_of(path), effect) {
                    (Some(owner), _) => vec![(owner, path.clone())],
                    (None, Effect::Removes(_)) => guarded.within(path),
                    (None, Effect::Unpacks(_)) => guarded.in_settings_folder(path),
                    (None, _) => Vec::new(),
                };
                for (owner, file) in reached {
                    let watched = vec![guarded.watched(owner, &file)];
                    Objection::add(
                        &mut objection,
                        owner,
                        Subject::File(aq_core::path::normalize(&file)),
                        watched,
                    );
                }
            }
            Effect::Runs { program, args } => {
                if let Some((owner, command)) = commands::changes_settings(program, args) {
                    Objection::add(
                        &mut objection,
                        owner,
                        Subject::Command(command),
                        guarded.to_watch(),
                    );
                }
            }
            _ => {}
        }
    }
    objection
}

#[cfg(test)]
mod tests;
