//! Decides whether a change brings a new issue. Most real configs have some already.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use aq_core::os::{Env, Host, PRIVATE};
use serde::Serialize;
use serde_json::Value;

use super::ResolvedChange;
use super::disk::{self, TempFile};
use super::validator::{Issue, Validator};
use crate::audit::LoadedConfigs;
use crate::document::Edit;
use crate::error::Error;
use crate::files::{self, Content, FileChange};
use crate::report::{Finding, Status};

/// The check that a change passed: it brought no new issue.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// `openclaw config validate`, or `aq gate audit` where no validator of the host's is installed.
    pub by: &'static str,
    /// How many issues that check found before the change.
    pub issues_before: usize,
    /// How many it finds now.
    pub issues_after: usize,
    /// Issues that were there before, and that the host reports only now that those in front of them are fixed.
    pub revealed: Vec<String>,
}

pub(super) struct Verifier<'a> {
    change: &'a ResolvedChange,
    before: Option<LoadedConfigs<'a>>,
    after: Option<LoadedConfigs<'a>>,
    /// The verdict of aq's own checks.
    own: Verification,
    /// The host's validator, and what it says of the config as it is.
    host: Option<(Validator, BTreeSet<Issue>)>,
}

impl<'a> Verifier<'a> {
    /// Runs aq's own checks on both sides of the change, and the host's on the present one.
    pub(super) async fn start(change: &'a ResolvedChange, env: &'a Env) -> Result<Self, Error> {
        let read = |mut files| match LoadedConfigs::read(&change.target, env, &mut files) {
            Err(Error::ConfigNotFound { .. }) => Ok(None),
            read => read.map(Some).map_err(Error::while_changing),
        };
        let before = read(change.files.unchanged())?;
        let after = read(change.files.clone())?;
        let own = compare_failures(before.as_ref(), after.as_ref())?;
        let mut host = None;
        if let Some(validator) =
            Validator::find(env).filter(|_| change.target.host == Host::OpenClaw && after.is_some())
        {
            let baseline = match change.configs.first().filter(|_| before.is_some()) {
                Some(config) => validator
                    .issues(config)
                    .await
                    .map_err(|reason| Error::ValidatorUnusable { reason })?,
                None => BTreeSet::new(),
            };
            host = Some((validator, baseline));
        }
        Ok(Self {
            change,
            before,
            after,
            own,
            host,
        })
    }

    /// Whether the host reads `file` as part of its config.
    pub(super) fn is_config(&self, file: &FileChange) -> bool {
        let mut sources = self
            .after
            .iter()
            .flat_map(|loaded| &loaded.configs)
            .flat_map(|config| &config.sources);
        sources.any(|source| files::real_path(&source.path).is_ok_and(|real| real == file.real))
    }

    /// Shows the host the config as it would be, while the real one is still untouched.
    pub(super) async fn check_candidate(&self) -> Result<Verification, Error> {
        let (Some((validator, _)), Some(config)) = (
            &self.host,
            self.after.iter().flat_map(|loaded| &loaded.configs).next(),
        ) else {
            return Ok(self.own.clone());
        };
        // Its includes would lead to the old files, so a config with any is shown in one piece.
        let text = match &config.sources[..] {
            [only] => only.document.text().to_owned(),
            _ => config.root.to_value().to_string(),
        };
        self.judge(self.try_out(validator, &text).await?).await
    }

    /// Shows the host the written files, unless the candidate was already exactly those.
    pub(super) async fn check_result(&self) -> Result<Option<Verification>, Error> {
        let has_includes = self
            .after
            .iter()
            .flat_map(|loaded| &loaded.configs)
            .any(|config| config.sources.len() > 1);
        match self.host.as_ref().filter(|_| {
            has_includes || self.change.files.changed().any(|file| file.after.is_none())
        }) {
            Some((validator, _)) => self
                .judge(validator.issues(self.config()).await.map_err(unverified)?)
                .await
                .map(Some),
            None => Ok(None),
        }
    }

    async fn judge(&self, issues: BTreeSet<Issue>) -> Result<Verification, Error> {
        let Some((validator, baseline)) = &self.host else {
            return Ok(self.own.clone());
        };
        let unseen = &issues - baseline;
        // The host stops at the first stage that fails. What it says of the old config, with all that it
        // complained of taken out, was therefore wrong before the change.
        let mut hidden = BTreeSet::new();
        if let Some(mut peeled) = self
            .old_value()
            .filter(|_| !unseen.is_empty() && !baseline.is_empty())
        {
            for issue in baseline.iter().rev() {
                Edit::Remove(issue.path.clone()).apply_to(&mut peeled);
            }
            hidden = self.try_out(validator, &peeled.to_string()).await?;
        }
        let new = self.masked(unseen.difference(&hidden));
        if !new.is_empty() {
            return Err(rejected(Validator::NAME, new));
        }
        let revealed = self.masked(unseen.iter());
        Ok(Verification {
            by: Validator::NAME,
            issues_before: baseline.len(),
            issues_after: issues.len(),
            revealed,
        })
    }

    async fn try_out(&self, validator: &Validator, text: &str) -> Result<BTreeSet<Issue>, Error> {
        let content = Content {
            bytes: text.as_bytes().into(),
            mode: PRIVATE,
        };
        let stage = |place: &Path| {
            disk::stage(place, TempFile::Candidate, Some(&content))
                .map(|()| TempFile::Candidate.beside(place))
        };
        // The host finds plugins and `.env` beside the config's name, which may be a link in a read-only folder.
        let candidate = stage(self.config()).or_else(|_| {
            stage(&files::real_path(self.config()).map_err(Error::writing(self.config()))?)
        })?;
        validator.issues(&candidate).await.map_err(unverified)
    }

    fn config(&self) -> &Path {
        self.change
            .configs
            .first()
            .unwrap_or(&self.change.target.project)
    }

    fn old_value(&self) -> Option<Value> {
        Some(self.before.as_ref()?.configs.first()?.root.to_value())
    }

    fn masked<'i>(&self, issues: impl Iterator<Item = &'i Issue>) -> Vec<String> {
        issues
            .filter_map(|issue| Some(self.after.as_ref()?.redactor.line(&issue.to_string(), 300)))
            .collect()
    }
}

/// Fails if any check fails more often than before. Counting lets a finding move with its key.
fn compare_failures(
    before: Option<&LoadedConfigs<'_>>,
    after: Option<&LoadedConfigs<'_>>,
) -> Result<Verification, Error> {
    const NAME: &str = "aq gate audit";
    let failures = |loaded: Option<&LoadedConfigs<'_>>| {
        let mut by_check = BTreeMap::<&str, Vec<Finding>>::new();
        for finding in loaded
            .map(LoadedConfigs::problems)
            .unwrap_or_default()
            .into_iter()
            .map(|problem| problem.finding)
        {
            if finding.status == Status::Fail {
                by_check.entry(finding.check).or_default().push(finding);
            }
        }
        by_check
    };
    let before = failures(before);
    let after = failures(after);
    for (check, found) in &after {
        let known = before.get(check).map_or(&[][..], Vec::as_slice);
        if found.len() > known.len() {
            let new = found
                .iter()
                .filter(|finding| known.iter().all(|old| old.id != finding.id));
            return Err(rejected(
                NAME,
                new.take(20)
                    .map(|finding| finding.message.clone())
                    .collect(),
            ));
        }
    }
    let total = |failures: &BTreeMap<_, Vec<Finding>>| failures.values().map(Vec::len).sum();
    Ok(Verification {
        by: NAME,
        issues_before: total(&before),
        issues_after: total(&after),
        revealed: Vec::new(),
    })
}

fn rejected(by: &'static str, issues: Vec<String>) -> Error {
    Error::Rejected { by, issues }
}

fn unverified(reason: String) -> Error {
    Error::NotVerified { reason }
}
