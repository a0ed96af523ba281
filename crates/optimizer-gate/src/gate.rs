use std::path::PathBuf;

use aq_core::os::{Env, Store};

use crate::approval::{Action, Approval, Request};
use crate::audit::{self, LoadedConfigs};
use crate::draft::Draft;
use crate::error::Error;
use crate::files::Files;
use crate::outcome::{Applied, Outcome, Restored};
use crate::plan;
use crate::plan::{Plan, Profile};
use crate::report::Report;
use crate::scan;
use crate::target::Target;
use crate::transaction::{self, Backup, BackupStore, Recovery};
use crate::watch::Watch;

/// Audits, plans and changes configs. Only [`apply`](Self::apply) and [`recover`](Self::recover) write to one.
#[derive(Clone, Debug)]
pub struct Gate {
    plans: Store,
    watches: Store,
    backups: BackupStore,
    env: Env,
}

impl Gate {
    /// A gate that keeps its plans and backups in `state`. In `env` it finds the hosts' folders and validators.
    pub fn new(state: Store, env: Env) -> Self {
        Self {
            plans: state.sub("plans"),
            watches: state.sub("watches"),
            backups: BackupStore::new(state),
            env,
        }
    }

    /// Runs the host's checks. A config that the host would reject is audited as far as it can be read.
    pub fn audit(&self, target: &Target) -> Result<Report, Error> {
        let _span = tracing::debug_span!("audit", host = %target.host).entered();
        let mut files = Files::default();
        let mut loaded = LoadedConfigs::read_with_side_files(target, &self.env, &mut files)?;
        let drifted = self.backups.drifted(&files, &mut loaded.not_checked);
        Ok(loaded.report(&drifted))
    }

    /// [`audit_text`](crate::audit_text), in this gate's environment.
    pub fn audit_text(&self, target: &Target, text: &str) -> Result<Report, Error> {
        audit::audit_text(target, text, &self.env)
    }

    /// Reads the skills, plugins, hooks and MCP entries that the host would load, and runs none of them.
    pub fn scan(&self, target: &Target) -> Result<Report, Error> {
        let _span = tracing::debug_span!("scan", host = %target.host).entered();
        scan::installed(target, &self.env)
    }

    /// Works out the changes that `profile` allows, and stores them under an id.
    pub fn plan(&self, target: &Target, profile: Profile) -> Result<Plan, Error> {
        plan::create(&self.plans, target, profile, &self.env)
    }

    /// Resolves a stored plan into a change: the proposals in `only`, or all that are not just advice.
    pub fn prepare_apply(&self, plan_id: &str, only: Option<&[String]>) -> Result<Request, Error> {
        plan::prepare(&self.plans, plan_id, only, &self.env)
    }

    /// The backups, the newest first: all of them, or those of `target`.
    pub fn backups(&self, target: Option<&Target>) -> Result<Vec<Backup>, Error> {
        let files: Option<Vec<PathBuf>> = target.map(|target| target.files(&self.env));
        let stored_backups = self.backups.stored_backups()?;
        let wanted = stored_backups
            .iter()
            .filter(|backup| files.as_ref().is_none_or(|files| backup.is_of(files)));
        Ok(wanted.map(Backup::from).collect())
    }

    /// Resolves the restoring of a backup into a change. Without an id, it is the newest of [`backups`](Self::backups).
    pub fn prepare_rollback(
        &self,
        backup_id: Option<&str>,
        target: Option<&Target>,
    ) -> Result<Request, Error> {
        let backups = self.backups(target)?;
        let wanted = match backup_id {
            Some(id) => {
                let found = backups.iter().find(|backup| backup.backup_id == id);
                found.ok_or_else(|| Error::BackupNotFound {
                    backup_id: id.to_owned(),
                })?
            }
            None => backups.first().ok_or(Error::NoBackups)?,
        };
        let (backup, files) = self.backups.restoration(&wanted.backup_id)?;
        let draft = Draft::from_files(backup.target.clone(), self.env.clone(), files);
        draft.into_restoring_request(&backup)
    }

    /// Starts a change of your own, of any number of files. The target's host verifies it.
    pub fn draft(&self, target: &Target) -> Draft {
        Draft::from_files(target.clone(), self.env.clone(), Files::default())
    }

    /// The watch called `name`, which notices changes that are made around the gate.
    pub fn watch(&self, name: &str) -> Watch {
        Watch::new(&self.watches, name, self.backups.clone(), self.env.clone())
    }

    /// Makes an approved change, whether from a plan, a draft or a backup: all of it or none.
    ///
    /// If the future is dropped half-way, or the process killed, [`recover`](Self::recover) undoes it.
    pub async fn apply(&self, approval: Approval) -> Result<Outcome, Error> {
        match approval.into_action() {
            Action::Apply {
                change,
                plan_id,
                proposals,
            } => {
                let done = transaction::commit(&self.backups, &change, &self.env).await?;
                Ok(Outcome::Applied(Applied::new(
                    &change, done, plan_id, proposals,
                )))
            }
            Action::Restore { change, backup_id } => {
                let done = transaction::commit(&self.backups, &change, &self.env).await?;
                Ok(Outcome::Restored(Restored::new(&change, done, backup_id)))
            }
            Action::External(change) => change.run().await.map(Outcome::External),
        }
    }

    /// Finishes or undoes a change that was interrupted, if there is one and nobody is still at work on it.
    ///
    /// If one of its files has been edited since, every file is left alone, and the error says so once.
    pub fn recover(&self) -> Result<Option<Recovery>, Error> {
        transaction::recover(&self.backups)
    }
}
