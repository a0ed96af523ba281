use std::fmt;
use std::path::{Path, PathBuf};

use aq_core::os::{Env, PRIVATE};
use aq_core::text::count;
use serde_json::Value;

use crate::approval::Action;
use crate::audit::restarts_gateway;
use crate::config::Config;
use crate::error::shown;
use crate::files::{Content, FileChange, Files};
use crate::outcome::rollback_command;
use crate::redact::Redactor;
use crate::target::CLAUDE_STATE;
use crate::transaction::{Change, Generation};
use crate::{Edit, Error, FileDiff, Format, Host, Question, Request, Target, diff};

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
        let config = self.config(file.as_ref())?;
        let before = config.root.to_value();
        let mut after = before.clone();
        if edit.apply_to(&mut after).is_some()
            && after == before
            && config.broken_includes.is_empty()
        {
            return Ok(());
        }
        let (source, local) = config.owner(edit)?;
        let edited = source.document.edit(&local);
        let edited = edited.map_err(|error| {
            Error::precondition(format!("cannot edit {}: {error}", source.path.display()))
        })?;
        self.requires_restart |= requires_restart(self.target.host, &config, edit);
        self.write(&source.path, edited.text(), PRIVATE)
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
        diff::of(&self.files, self.target.host, Redactor::new(&self.env))
    }

    /// The request to make these changes. `title` names them, and `command` is how a person would make them.
    pub fn into_request(self, title: &str, command: &str) -> Result<Request, Error> {
        let (question, change) = self.resolve(title, command.to_owned(), "")?;
        Ok(Request::new(
            question,
            Action::Apply {
                change,
                plan_id: None,
                proposals: Vec::new(),
            },
        ))
    }

    pub(crate) fn into_restoring_request(self, generation: &Generation) -> Result<Request, Error> {
        let backup_id = generation.id.clone();
        let title = format!(
            "Restore {}'s config from backup {backup_id}",
            self.target.host
        );
        let details = format!(
            "Goes back to {:.0}, before \"{}\".",
            generation.time, generation.summary
        );
        let (question, change) = self.resolve(&title, rollback_command(&backup_id), &details)?;
        let change = Change {
            is_restore: true,
            spare_folders: generation.folders.clone(),
            ..change
        };
        Ok(Request::new(
            question,
            Action::Restore { change, backup_id },
        ))
    }

    /// The question and the change, unless the host has its config marked as not to be written.
    pub(crate) fn resolve(
        self,
        title: &str,
        command: String,
        details: &str,
    ) -> Result<(Question, Change), Error> {
        let mut frozen = ["OPENCLAW_CONFIG_READONLY", "OPENCLAW_NIX_MODE"].into_iter();
        if let Some(name) = frozen
            .find(|name| self.target.host == Host::OpenClaw && self.env.get(name) == Some("1"))
        {
            return Err(Error::precondition(format!(
                "{name}=1 marks the config as read-only; change it where it is made"
            )));
        }
        let (files, configs) = (self.diffs(), self.target.files(&self.env));
        let names: Vec<_> = files
            .iter()
            .map(|file| format!("{} {}", file.action, file.path.display()))
            .collect();
        let details = format!(
            "{}: {}. {details}",
            count(files.len(), "file"),
            names.join(", ")
        );
        let config = shown(configs.first().unwrap_or(&self.target.project));
        let question = Question {
            files,
            ..Question::new(
                title,
                command,
                config,
                &self.files.digest(),
                details.trim_end(),
            )
        };
        let Self {
            target,
            files,
            requires_restart,
            ..
        } = self;
        let (summary, spare_folders) = (question.title.clone(), Vec::<PathBuf>::new());
        Ok((
            question,
            Change {
                target,
                configs,
                files,
                summary,
                requires_restart,
                is_restore: false,
                spare_folders,
            },
        ))
    }

    fn open(&mut self, file: &Path) -> Result<&mut FileChange, Error> {
        self.files
            .open(&self.target.project.join(file))
            .map_err(|error| error.into_kind(crate::ErrorKind::Precondition))
    }

    fn config(&mut self, file: &Path) -> Result<Config, Error> {
        let (host, path) = (self.target.host, self.target.project.join(file));
        let format = host.format(&path);
        let blank = || Content {
            bytes: if format == Format::Toml { "" } else { "{}\n" }
                .as_bytes()
                .into(),
            mode: PRIVATE,
        };
        let content = self
            .open(file)?
            .after
            .clone()
            .filter(|content| !content.bytes.trim_ascii().is_empty());
        Config::load(
            host,
            (&path, format),
            &content.unwrap_or_else(blank),
            &mut self.files,
            &self.env,
        )
        .map_err(|error| {
            Error::precondition(format!(
                "{} does not parse ({error}); correct it, or run `aq gate rollback`",
                path.display()
            ))
        })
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
            crate::audit::At::root(&config.root)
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
