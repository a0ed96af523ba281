use std::path::PathBuf;

use aq_core::os::{Env, Store};

use crate::approval::Action;
use crate::audit::Setup;
use crate::files::{Content, Files};
use crate::transaction::{self, Ledger};
use crate::{
    Applied, Approval, Backup, Draft, Error, ErrorKind, Outcome, Plan, Profile, Recovery, Report,
    Request, Restored, Target, plan, scan,
};

/// Audits, plans and changes configs. Only [`apply`](Self::apply) and [`recover`](Self::recover) write to one.
#[derive(Clone, Debug)]
pub struct Gate {
    plans: Store,
    ledger: Ledger,
    env: Env,
}

impl Gate {
    /// A gate that keeps its plans and backups in `state`. In `env` it finds the hosts' folders and validators.
    pub fn new(state: Store, env: Env) -> Self {
        Self {
            plans: state.sub("plans"),
            ledger: Ledger::new(state),
            env,
        }
    }

    /// Runs the host's checks. A config that the host would reject is audited as far as it can be read.
    pub fn audit(&self, target: &Target) -> Result<Report, Error> {
        let mut files = Files::default();
        let mut setup = Setup::read(target, &self.env, &mut files)?;
        let drifted = self.ledger.drifted(&files, &mut setup.not_checked);
        Ok(setup.report(&drifted))
    }

    /// Audits `text` as if it were the content of the target's first file.
    pub fn audit_text(&self, target: &Target, text: &str) -> Result<Report, Error> {
        let mut files = Files::default();
        if let Some(first) = target.files(&self.env).first() {
            files.open(first)?.after = Some(Content {
                bytes: text.as_bytes().into(),
                mode: aq_core::os::PRIVATE,
            });
        }
        Ok(Setup::read(target, &self.env, &mut files)?.report(&[]))
    }

    /// Reads the skills, plugins, hooks and MCP entries that the host would load, and runs none of them.
    pub fn scan(&self, target: &Target) -> Result<Report, Error> {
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
        let generations = self.ledger.generations()?;
        let wanted = generations
            .iter()
            .filter(|generation| files.as_ref().is_none_or(|files| generation.is_of(files)));
        Ok(wanted.map(Backup::from).collect())
    }

    /// Resolves the restoring of a backup into a change. Without an id, it is the newest of [`backups`](Self::backups).
    pub fn prepare_rollback(
        &self,
        backup_id: Option<&str>,
        target: Option<&Target>,
    ) -> Result<Request, Error> {
        let backups = self.backups(target)?;
        let backup =
            backups.iter().find(|backup| backup_id.is_none_or(|id| backup.backup_id == id)).ok_or_else(
                || {
                    let message = match backup_id {
                        Some(id) => format!(
                            "there is no backup {id:?}; `aq gate rollback --list` shows those that there are"
                        ),
                        None => "there is no backup to restore; aq makes one whenever it changes a config"
                            .to_owned(),
                    };
                    Error::new(ErrorKind::BackupNotFound, message)
                },
            )?;
        let (generation, files) = self.ledger.restoration(&backup.backup_id)?;
        let draft = Draft::from_files(generation.target.clone(), self.env.clone(), files);
        draft.into_restoring_request(&generation)
    }

    /// Starts a change of your own, of any number of files. The target's host verifies it.
    pub fn draft(&self, target: &Target) -> Draft {
        Draft::from_files(target.clone(), self.env.clone(), Files::default())
    }

    /// Makes an approved change, whether from a plan, a draft or a backup: all of it or none.
    ///
    /// If the future is dropped half-way, or the process killed, [`recover`](Self::recover) undoes it.
    pub async fn apply(&self, approval: Approval) -> Result<Outcome, Error> {
        let commit = async |change| transaction::commit(&self.ledger, change, &self.env).await;
        match &approval.into_action() {
            Action::Apply {
                change,
                plan_id,
                proposals,
            } => Ok(Outcome::Applied(Applied::new(
                change,
                commit(change).await?,
                plan_id.clone(),
                proposals.clone(),
            ))),
            Action::Restore { change, backup_id } => Ok(Outcome::Restored(Restored::new(
                change,
                commit(change).await?,
                backup_id.clone(),
            ))),
            Action::External(call) => Ok(Outcome::External(call.run().await?)),
        }
    }

    /// Finishes or undoes a change that was interrupted, if there is one and nobody is still at work on it.
    ///
    /// If one of its files has been edited since, every file is left alone, and the error says so once.
    pub fn recover(&self) -> Result<Option<Recovery>, Error> {
        transaction::recover(&self.ledger)
    }
}
