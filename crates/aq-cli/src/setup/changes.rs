//! The edits of one install or uninstall: gathered in memory, and then made by the gate's transaction.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result};
use aq_core::os::{Lock, write_atomic};
use optimizer_gate::{Applied, Draft, Edit, Host, KeyPath, Outcome, real_path};
use serde_json::Value;

use super::{Installation, Receipt};
use crate::gating::{GateError, consent};

/// Another install may be waiting for a host's validator.
const LOCK_WAIT: Duration = Duration::from_secs(60);

/// Each method does nothing where its work is already done, so a second install changes no byte.
pub(crate) struct Changes {
    host: Host,
    draft: Draft,
    pub(crate) receipt: Receipt,
    /// The real paths of the files that are wholly aq's.
    own_files: BTreeSet<PathBuf>,
    /// The copies of aq to make or to delete. They are too large for a backup, and need none.
    programs: Vec<(Copying, PathBuf)>,
    program: PathBuf,
    notes: Vec<String>,
    _lock: Option<Lock>,
}

#[derive(Clone, Copy, PartialEq)]
enum Copying {
    Make,
    Delete,
}

/// What came of the changes.
pub(crate) struct Done {
    /// Empty if no file has to change.
    pub diff: String,
    pub dry_run: bool,
    /// `None` if the transaction had nothing to do.
    pub applied: Option<Applied>,
    pub notes: Vec<String>,
}

impl Changes {
    pub(crate) fn start(installation: &Installation<'_>) -> Result<Self> {
        let (context, host) = (installation.context, installation.target.host);
        let lock = (!installation.dry_run)
            .then(|| anyhow::Ok(context.state()?.sub("setup").lock("setup", LOCK_WAIT)?))
            .transpose()?;
        let recovered = if installation.dry_run {
            None
        } else {
            consent::recover(context)?
        };
        Ok(Self {
            host,
            draft: consent::open(context)?.draft(&installation.target),
            receipt: Receipt::load(context, host)?,
            own_files: BTreeSet::new(),
            programs: Vec::new(),
            program: installation.program.clone(),
            notes: recovered.into_iter().collect(),
            _lock: lock,
        })
    }

    /// A config as it is edited so far, with its includes. No file is an empty object.
    pub(crate) fn value(&mut self, file: &Path) -> Result<Value> {
        Ok(self.draft.value(file).map_err(GateError::from)?)
    }

    /// A file as it is edited so far, if there is one.
    pub(crate) fn bytes(&mut self, file: &Path) -> Result<Option<Vec<u8>>> {
        Ok(self.draft.read(file)?.map(<[u8]>::to_vec))
    }

    pub(crate) fn set(
        &mut self,
        file: &Path,
        path: impl Into<KeyPath>,
        value: impl Into<Value>,
    ) -> Result<()> {
        let path = path.into();
        self.expect_containers(
            file,
            path.keys().split_last().map_or(&[], |(_, parents)| parents),
        )?;
        Ok(self
            .draft
            .edit(file, &Edit::set(path, value))
            .map_err(GateError::from)?)
    }

    /// Adds an item to a list that lacks it.
    pub(crate) fn append(
        &mut self,
        file: &Path,
        path: impl Into<KeyPath>,
        item: impl Into<Value>,
    ) -> Result<()> {
        let path = path.into();
        self.expect_containers(file, path.keys())?;
        Ok(self
            .draft
            .edit(file, &Edit::Append(path, item.into()))
            .map_err(GateError::from)?)
    }

    pub(crate) fn remove(&mut self, file: &Path, path: impl Into<KeyPath>) -> Result<()> {
        self.take_away(file, &Edit::Remove(path.into()))
    }

    pub(crate) fn remove_item(
        &mut self,
        file: &Path,
        path: impl Into<KeyPath>,
        item: impl Into<Value>,
    ) -> Result<()> {
        self.take_away(file, &Edit::RemoveItem(path.into(), item.into()))
    }

    /// Writes a file that is wholly aq's. The diff names it and leaves out its text.
    pub(crate) fn write(&mut self, file: &Path, content: &str) -> Result<()> {
        self.own_files.extend(real_path(file));
        self.rewrite(file, content.as_bytes())
    }

    /// Writes a file that is the user's, and no config.
    pub(crate) fn rewrite(&mut self, file: &Path, content: &[u8]) -> Result<()> {
        self.expect_folders(file);
        Ok(self.draft.write(file, content, 0o644)?)
    }

    /// Puts a copy of this aq at `file`, once the other changes are made.
    pub(crate) fn copy_program(&mut self, file: &Path) -> Result<()> {
        if fs::read(file).ok() != Some(fs::read(&self.program)?) {
            self.expect_folders(file);
            self.programs.push((Copying::Make, file.to_owned()));
        }
        Ok(())
    }

    /// Deletes a file that is wholly aq's, or a copy of aq.
    pub(crate) fn delete(&mut self, file: &Path) -> Result<()> {
        if file
            .metadata()
            .is_ok_and(|file| file.is_file() && file.mode() & 0o100 != 0)
        {
            self.programs.push((Copying::Delete, file.to_owned()));
            return Ok(());
        }
        self.own_files.extend(real_path(file));
        Ok(self.draft.delete(file)?)
    }

    /// Adds a line to what the person is told.
    pub(crate) fn note(&mut self, line: impl Into<String>) {
        self.notes.push(line.into());
    }

    /// Makes the changes, unless it is a dry run. `title` names them in the log and in the list of backups.
    pub(crate) async fn finish(
        self,
        installation: &Installation<'_>,
        title: &str,
        command: &str,
    ) -> Result<Done> {
        let shown =
            self.draft
                .diffs()
                .into_iter()
                .map(|file| match self.own_files.contains(&file.path) {
                    true => format!("{} {}\n", file.action, file.path.display()),
                    false => file.diff,
                });
        let programs = self.programs.iter().map(|(copying, file)| {
            format!(
                "{} {}\n",
                if *copying == Copying::Make {
                    "copy aq to"
                } else {
                    "delete"
                },
                file.display()
            )
        });
        let mut done = Done {
            diff: shown.chain(programs).collect(),
            dry_run: installation.dry_run,
            applied: None,
            notes: self.notes,
        };
        let request = (!self.draft.is_empty())
            .then(|| self.draft.into_request(title, command))
            .transpose()?;
        if installation.dry_run {
            return Ok(done);
        }
        if let Some(request) = request
            && let Outcome::Applied(applied) =
                consent::change_own_entries(installation.context, request).await?
        {
            done.applied = Some(applied);
        }
        for (copying, file) in &self.programs {
            let copied = match copying {
                Copying::Make => fs::create_dir_all(file.with_file_name(""))
                    .and_then(|()| write_atomic(file, &fs::read(&self.program)?, 0o755)),
                Copying::Delete => fs::remove_file(file),
            };
            copied.with_context(|| {
                format!(
                    "cannot write {}; run `{command}` again once that is possible",
                    file.display()
                )
            })?;
        }
        for folder in self.receipt.folders.iter().rev() {
            // This fails, as it should, for a folder with anything in it.
            let _ = fs::remove_dir(folder);
        }
        self.receipt.save(installation.context, self.host)?;
        Ok(done)
    }

    /// Notes which of the objects on the way to `keys` are about to be created.
    fn expect_containers(&mut self, file: &Path, keys: &[String]) -> Result<()> {
        let (is_new, value) = (self.draft.read(file)?.is_none(), self.value(file)?);
        let missing = (0..=keys.len())
            .map(|depth| &keys[..depth])
            .filter(|keys| is_new || value_at(&value, keys).is_none());
        self.receipt
            .containers
            .extend(missing.map(|keys| (file.to_owned(), keys.to_vec())));
        self.expect_folders(file);
        Ok(())
    }

    fn expect_folders(&mut self, file: &Path) {
        let missing = file
            .ancestors()
            .skip(1)
            .take_while(|folder| !folder.exists());
        self.receipt.folders.extend(missing.map(Path::to_owned));
    }

    /// Makes `edit`, and then removes the containers around it that aq created and that it leaves empty.
    fn take_away(&mut self, file: &Path, edit: &Edit) -> Result<()> {
        self.draft.edit(file, edit)?;
        let keys = edit.path().keys();
        for keys in (0..=keys.len()).rev().map(|depth| &keys[..depth]) {
            let container = (file.to_owned(), keys.to_vec());
            if !self.receipt.containers.contains(&container)
                || !value_at(&self.value(file)?, keys).is_none_or(is_empty)
            {
                continue;
            } else if !keys.is_empty() {
                self.draft
                    .edit(file, &Edit::Remove(keys.iter().collect()))?;
            } else if self
                .draft
                .read(file)?
                .is_some_and(|text| matches!(text.trim_ascii(), b"" | b"{}"))
            {
                self.draft.delete(file)?;
            }
            self.receipt.containers.remove(&container);
        }
        Ok(())
    }
}

/// The value that `keys` lead to, through objects and lists.
pub(crate) fn value_at<'a>(value: &'a Value, keys: &[String]) -> Option<&'a Value> {
    keys.iter().try_fold(value, |value, key| {
        value
            .get(key)
            .or_else(|| value.get(key.parse::<usize>().ok()?))
    })
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(serde_json::Map::is_empty)
        || value.as_array().is_some_and(Vec::is_empty)
}
