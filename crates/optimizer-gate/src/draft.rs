//! Changes to any number of files, held in memory until somebody approves them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use aq_core::os::{Env, Host, PRIVATE};
use serde_json::Value;

use crate::approval::{Action, Request};
use crate::audit::{Setting, restarts_gateway};
use crate::config::Config;
use crate::diff::{FileDiff, Preview};
use crate::document::{Document, Edit, Format, KeyPath};
use crate::error::{Error, shown};
use crate::files::{Content, FileChange, Files};
use crate::outcome::rollback_command;
use crate::question::{Question, QuestionParts};
use crate::redact::Redactor;
use crate::report::Risk;
use crate::target::{CLAUDE_STATE, Target};
use crate::transaction::{ResolvedChange, StoredBackup};

/// With one of these set to 1, OpenClaw's config is made elsewhere and must not be written.
const READ_ONLY_VARIABLES: [&str; 2] = ["OPENCLAW_CONFIG_READONLY", "OPENCLAW_NIX_MODE"];

/// How a draft is put to a person.
#[derive(Default)]
pub(crate) struct Wording {
    pub title: String,
    pub command: String,
    /// A sentence that comes before the files and their changes.
    pub remark: String,
    pub risks: Vec<(KeyPath, Risk)>,
}

/// Changes to any number of files, held in memory. Relative paths start at the target's project.
///
/// ```
/// # use aq_core::os::{Env, Store};
/// use optimizer_gate::{Edit, Gate, Host, Target};
///
/// # let folder = tempfile::tempdir()?;
/// # let gate = Gate::new(Store::new(folder.path().join("state")), Env::default());
/// let mut draft = gate.draft(&Target::new(Host::ClaudeCode, folder.path()));
/// draft.edit(".mcp.json", &Edit::set("mcpServers.notes.command", "notes"))?;
/// draft.write(".claude/skills/notes/SKILL.md", "# Notes\n", 0o644)?;
/// let request = draft.into_request("Install the notes server", "notes install")?;
/// assert_eq!(request.question().files.len(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Draft {
    target: Target,
    env: Env,
    files: Files,
    requires_restart: bool,
}

impl Draft {
    pub(crate) fn from_files(target: Target, env: Env, files: Files) -> Self {
        Self {
            target,
            env,
            files,
            requires_restart: false,
        }
    }

    /// The values of a config as the draft has it, with its includes merged in. No file is an empty object.
    pub fn value(&mut self, file: impl AsRef<Path>) -> Result<Value, Error> {
        Ok(self.config(file.as_ref())?.root.to_value())
    }

    /// The bytes of a file as the draft has it, if there is one.
    pub fn read(&mut self, file: impl AsRef<Path>) -> Result<Option<&[u8]>, Error> {
        Ok(self
            .open(file.as_ref())?
            .after
            .as_ref()
            .map(|content| &*content.bytes))
    }

    /// Edits a config, or the file that it includes at that key. A missing file is created, for its owner only.
    ///
    /// The syntax is TOML for `.toml`, and else the host's. An edit that is already made does nothing.
    pub fn edit(&mut self, file: impl AsRef<Path>, edit: &Edit) -> Result<(), Error> {
        self.edit_all(file.as_ref(), std::slice::from_ref(edit))
    }

    pub(crate) fn edit_all(&mut self, file: &Path, edits: &[Edit]) -> Result<(), Error> {
        let config = self.config(file)?;
        if config.broken_includes.is_empty()
            && edits.iter().all(|edit| edit.is_made_in(&config.root))
        {
            return Ok(());
        }
        let mut by_file = BTreeMap::new();
        for edit in edits {
            let (source, local_edit) = config.owner(edit)?;
            let (_, local_edits) = by_file
                .entry(&source.path)
                .or_insert((&source.document, Vec::new()));
            local_edits.push(local_edit);
        }
        for (path, (document, local_edits)) in by_file {
            let edited = document.edit_all(&local_edits);
            let edited = edited.map_err(|source| Error::Edit {
                path: path.clone(),
                source,
            })?;
            self.write(path, edited.text(), PRIVATE)?;
        }
        self.requires_restart |= edits
            .iter()
            .any(|edit| requires_restart(self.target.host, &config, edit));
        Ok(())
    }

    /// Gives a file this content. A new one gets `mode`; one that exists keeps its own.
    pub fn write(
        &mut self,
        file: impl AsRef<Path>,
        content: impl AsRef<[u8]>,
        mode: u32,
    ) -> Result<(), Error> {
        let file = self.open(file.as_ref())?;
        let mode = file.after.as_ref().map_or(mode, |old| old.mode);
        file.after = Some(Content {
            bytes: content.as_ref().into(),
            mode,
        });
        Ok(())
    }

    /// Deletes a file, if there is one. For a link, that is the file that it leads to.
    pub fn delete(&mut self, file: impl AsRef<Path>) -> Result<(), Error> {
        self.open(file.as_ref())?.after = None;
        Ok(())
    }

    pub(crate) fn set_mode(&mut self, file: &Path, mode: u32) -> Result<(), Error> {
        self.open(file)?
            .after
            .iter_mut()
            .for_each(|content| content.mode = mode);
        Ok(())
    }

    /// Whether no file would change.
    pub fn is_empty(&self) -> bool {
        self.files.changed().next().is_none()
    }

    /// What would change, without secrets.
    pub fn diffs(&self) -> Vec<FileDiff> {
        self.preview().files
    }

    /// `text` without its own secrets, and without those of the files that the draft has read.
    pub fn mask(&self, text: &str) -> String {
        let mut redactor = Redactor::new(&self.env);
        redactor.learn_text(text);
        for file in self.files.iter() {
            let content = file
                .before
                .as_ref()
                .map(|content| aq_core::text::decode(&content.bytes))
                .unwrap_or_default();
            match Document::parse(&*content, Format::of(self.target.host, &file.path)) {
                Ok(document) => redactor.learn(&document),
                Err(_) => redactor.learn_text(&content),
            }
        }
        redactor.mask(text).into_owned()
    }

    /// What a person would be asked about these changes, for a caller that makes them in a way of its own.
    pub fn question(&self, title: &str) -> Question {
        self.worded_question(Wording {
            title: title.to_owned(),
            ..Wording::default()
        })
    }

    /// The request to make these changes. `title` names them, and `command` is how a person would make them.
    pub fn into_request(self, title: &str, command: &str) -> Result<Request, Error> {
        let wording = Wording {
            title: title.to_owned(),
            command: command.to_owned(),
            ..Wording::default()
        };
        let (question, change) = self.resolve(wording)?;
        Ok(Request::new(
            question,
            Action::Apply {
                change,
                plan_id: None,
                proposals: Vec::new(),
            },
        ))
    }

    pub(crate) fn into_restoring_request(self, backup: &StoredBackup) -> Result<Request, Error> {
        let backup_id = backup.id.clone();
        let mut remark = format!("Goes back to {:.0}. ", backup.time);
        let is_edited_since = |file: &FileChange| {
            let bytes = [&file.last_written, &file.before]
                .map(|content| content.as_ref().map(|content| &content.bytes));
            file.before.is_some() && bytes[0] != bytes[1]
        };
        if self.files.changed().any(is_edited_since) {
            remark += "It also undoes edits that were made later. ";
        }
        let (question, mut change) = self.resolve(Wording {
            title: format!(
                "Restore {}'s config from backup {backup_id}",
                backup.target.host
            ),
            command: rollback_command(&backup_id),
            remark,
            risks: Vec::new(),
        })?;
        change.is_restore = true;
        change.spare_folders = backup.folders.clone();
        Ok(Request::new(
            question,
            Action::Restore { change, backup_id },
        ))
    }

    /// The question and the change, unless the host has its config marked as not to be written.
    pub(crate) fn resolve(self, wording: Wording) -> Result<(Question, ResolvedChange), Error> {
        for variable in READ_ONLY_VARIABLES {
            if self.target.host == Host::OpenClaw && self.env.get(variable) == Some("1") {
                return Err(Error::ReadOnly { variable });
            }
        }
        let question = self.worded_question(wording);
        let change = ResolvedChange {
            configs: self.target.files(&self.env),
            target: self.target,
            files: self.files,
            summary: question.title.clone(),
            requires_restart: self.requires_restart,
            is_restore: false,
            spare_folders: Vec::new(),
        };
        Ok((question, change))
    }

    fn worded_question(&self, wording: Wording) -> Question {
        let preview = self.preview();
        let files: Vec<String> = preview
            .files
            .iter()
            .map(|file| format!("{}s {}", file.action, file.path.display()))
            .collect();
        let introduction = match files.is_empty() {
            true => format!("{}It changes no file.", wording.remark),
            false => format!("{}It {}:", wording.remark, files.join(", ")),
        };
        let configs = self.target.files(&self.env);
        let changes = |config: &&PathBuf| self.files.changed().any(|file| file.path == **config);
        let config = configs.iter().find(changes).or(configs.first());
        Question::new(QuestionParts {
            title: wording.title,
            command: wording.command,
            config: shown(config.unwrap_or(&self.target.project)),
            state: self.files.digest(),
            introduction,
            preview,
            risks: wording.risks,
        })
    }

    fn preview(&self) -> Preview {
        Preview::of(&self.files, self.target.host, Redactor::new(&self.env))
    }

    fn open(&mut self, file: &Path) -> Result<&mut FileChange, Error> {
        self.files
            .open(&self.target.project.join(file))
            .map_err(Error::while_changing)
    }

    fn config(&mut self, file: &Path) -> Result<Config, Error> {
        let host = self.target.host;
        let path = self.target.project.join(file);
        let format = Format::of(host, &path);
        let content = match self.open(file)?.after.clone() {
            Some(content) if !content.bytes.trim_ascii().is_empty() => content,
            _ => {
                let blank = if format == Format::Toml { "" } else { "{}\n" };
                Content {
                    bytes: blank.as_bytes().into(),
                    mode: PRIVATE,
                }
            }
        };
        let config = Config::load(host, (&path, format), &content, &mut self.files, &self.env);
        config.map_err(|source| Error::Syntax { path, source })
    }
}

/// Shows the paths only.
impl fmt::Debug for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set()
            .entries(self.files.changed().map(|file| &file.path))
            .finish()
    }
}

/// Whether `host` must start again to take up `edit`. Claude Code watches its settings; Codex does not.
pub(crate) fn requires_restart(host: Host, config: &Config, edit: &Edit) -> bool {
    match host {
        Host::OpenClaw => {
            Setting::root(&config.root)
                .get("gateway.reload.mode")
                .is("off")
                || edit.paths().any(restarts_gateway)
        }
        Host::ClaudeCode => [".mcp.json", CLAUDE_STATE]
            .iter()
            .any(|name| config.path().ends_with(name)),
        Host::Codex => true,
    }
}
