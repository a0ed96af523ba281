//! A turn's tool calls and subagents. None of this starts a process or waits for a loop.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use aq_core::os::work_tree_root;
use aq_core::turn::{ToolUse, When};
use serde_json::Value;

use super::claims::{CommandEnd, CommandRun};
use super::sessions::SessionRecord;
use super::{TurnError, TurnId, Turns, elsewhere, honesty};

const MAX_EDITED: usize = 50;
const MAX_WORK_TREES: usize = 20;

/// A call of one of the agent's tools.
#[derive(Clone, Copy, Debug)]
pub struct ToolCall<'a> {
    /// The tool's name.
    pub name: &'a str,
    /// Its arguments.
    pub input: &'a Value,
}

/// What came of a [`ToolCall`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum ToolResult<'a> {
    /// It did its work.
    Done,
    /// It failed, and may have written all the same.
    Failed,
    /// It ran a shell command.
    Command {
        /// The command line.
        command: &'a str,
        /// How it ended.
        end: CommandEnd,
        /// What it printed.
        output: &'a str,
    },
    /// It started a command that goes on in the background, under this id.
    Background(&'a str),
    /// The user has accepted this plan.
    PlanAccepted(&'a str),
}

impl Turns {
    /// Notes that a tool is about to run.
    pub fn before_tool(&self, id: TurnId<'_>, call: ToolCall<'_>) -> Result<(), TurnError> {
        let used = self.tool_use(id, call)?;
        self.sessions
            .update(&self.sessions.root(id.session), |record| {
                if let Some(prompt) = call.input["prompt"].as_str() {
                    record.conversation.note_own_prompt(prompt);
                }
                self.note_use(record, &used, When::Before)
            })
    }

    /// Notes that a tool has run.
    pub fn after_tool(
        &self,
        id: TurnId<'_>,
        call: ToolCall<'_>,
        result: ToolResult<'_>,
    ) -> Result<(), TurnError> {
        let mut used = self.tool_use(id, call)?;
        let was_left_running = used == ToolUse::Background;
        if let ToolResult::Background(_) = result {
            // The task stands for it from here on.
            used = ToolUse::Unknown;
        }
        self.sessions
            .update(&self.sessions.root(id.session), |record| {
                self.note_use(record, &used, When::After)?;
                let folder = self.folder(id, record).ok();
                match (result, &used) {
                    (
                        ToolResult::Command {
                            command,
                            end,
                            output,
                        },
                        _,
                    ) => {
                        self.note_command(record, command, end, output, folder.as_deref())?;
                    }
                    (ToolResult::Background(task), _) => {
                        record.activity.start_background(task, SystemTime::now());
                        record.turn.may_have_changed_something = true;
                        // A command that the agent left running is usually a server. One that the host moved will end,
                        // and what it writes until then is this turn's work.
                        if !was_left_running {
                            record.session.spawned(task);
                        }
                    }
                    (ToolResult::PlanAccepted(plan), _) => {
                        let plan = self.masker(record, &[plan])?.mask(plan);
                        record.conversation.accept_plan(&plan);
                    }
                    (ToolResult::Done, ToolUse::Edits(paths)) => record.note_edits(paths),
                    (ToolResult::Done, ToolUse::Unknown | ToolUse::Background) => {
                        record.turn.may_have_changed_something = true;
                    }
                    (ToolResult::Done, ToolUse::Reads) | (ToolResult::Failed, _) => {}
                }
                Ok(())
            })
    }

    /// Notes which of a session's background tasks are still running. The others have ended.
    pub fn keep_tasks(
        &self,
        session: &str,
        is_running: impl Fn(&str) -> bool,
    ) -> Result<(), TurnError> {
        self.sessions
            .update(&self.sessions.root(session), |record| {
                let tasks: Vec<String> = record
                    .activity
                    .background_tasks()
                    .map(str::to_owned)
                    .collect();
                for task in tasks.iter().filter(|task| !is_running(task)) {
                    record.end_background_task(task);
                }
                Ok(())
            })
    }

    /// Notes that `parent` started a subagent, whose edits are then the root session's.
    pub fn subagent_started(&self, parent: &str, child: &str) -> Result<(), TurnError> {
        self.sessions.link(child, parent)?;
        self.sessions.update(&self.sessions.root(parent), |record| {
            record.session.spawned(child);
            Ok(())
        })
    }

    /// Notes that a subagent has finished.
    pub fn subagent_ended(&self, parent: &str, child: &str) -> Result<(), TurnError> {
        self.sessions.update(&self.sessions.root(parent), |record| {
            record.session.returned(child);
            Ok(())
        })
    }

    /// What a call writes, with canonical paths.
    fn tool_use(&self, id: TurnId<'_>, call: ToolCall<'_>) -> Result<ToolUse, TurnError> {
        let mut used = ToolUse::of(call.name, call.input, &self.config.edit_tools);
        if let ToolUse::Edits(paths) = &mut used {
            let folder = match id.folder {
                Some(folder) => folder.to_owned(),
                None => self.folder(id, &self.sessions.load(id.session))?,
            };
            for path in paths {
                *path = self.resolve(&folder, path);
            }
        }
        Ok(used)
    }

    fn note_use(
        &self,
        record: &mut SessionRecord,
        used: &ToolUse,
        when: When,
    ) -> Result<(), TurnError> {
        record.activity.note(used, when, SystemTime::now());
        if let (ToolUse::Edits(paths), Some(watched), Some(turn)) =
            (used, &record.watched, record.session.turn_mut())
        {
            for path in paths {
                turn.start
                    .watch(path, when == When::Before, watched, &self.store)?;
            }
        }
        Ok(())
    }

    fn note_command(
        &self,
        record: &mut SessionRecord,
        command: &str,
        end: CommandEnd,
        output: &str,
        folder: Option<&Path>,
    ) -> Result<(), TurnError> {
        let parts = super::claims::simple_commands(command);
        if let (Some(folder), Some(watched)) = (folder, &record.watched) {
            record.turn.may_have_changed_something |=
                honesty::acts_beyond_the_work_tree(&parts, watched.root());
            // The command may just have made a secret file.
            if command.contains("env") {
                record.secret_files.add_those_in(folder);
            }
            for visited in elsewhere::folders_written_in(&parts) {
                let visited = self.resolve(folder, visited);
                let root = if visited.exists() {
                    work_tree_root(&visited)
                } else {
                    None
                };
                let other = root
                    .filter(|root| *root != watched.root())
                    .map(Path::to_owned);
                let others = &mut record.turn.other_work_trees;
                others.extend(other.filter(|_| others.len() < MAX_WORK_TREES));
            }
        }
        // Learning a `.env` takes a fifth of this hook's time. A colour code may hide that it is quoted.
        let texts = [command, output];
        let masker = if output.contains('\x1b') || record.secret_files.may_be_quoted_in(&texts) {
            self.masker(record, &texts)?
        } else {
            self.masker_without_files(record)?
        };
        let run = CommandRun::new(command, end, output, &masker);
        record.commands.push(run, SystemTime::now());
        Ok(())
    }
}

impl SessionRecord {
    pub(super) fn end_background_task(&mut self, task: &str) {
        self.activity.end_background(task, SystemTime::now());
        self.session.returned(task);
    }

    fn note_edits(&mut self, paths: &[PathBuf]) {
        for path in paths {
            self.secret_files.add_if_secret(path);
            if self.turn.edited.len() < MAX_EDITED {
                self.turn.edited.insert(path.clone());
            } else {
                self.turn.may_have_changed_something = true;
            }
        }
    }
}
