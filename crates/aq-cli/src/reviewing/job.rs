//! What a person or an agent asks to have reviewed.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use aq_core::finding::Priority;
use aq_core::path::relative_to;
use autoreview_exchange::{
    Change, Error, Options, PathFilter, Repository, RuleSet, RulesFile, RulesSource, Target,
};
use serde::{Deserialize, Serialize};

use super::{Prepared, evidence, trust};
use crate::settings::Settings;
use crate::{Context, masking, terminal};

/// A review that has been asked for. What is `None` takes the setting or the default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ReviewJob {
    pub source: Source,
    pub paths: Vec<PathBuf>,
    pub rules: Option<PathBuf>,
    pub checks: Checks,
    pub max_priority: Option<Priority>,
    pub verify: bool,
    pub thinking: Option<String>,
    pub prompts: Vec<String>,
    pub prompt_files: Vec<PathBuf>,
    pub datasets: Vec<PathBuf>,
    pub source_context: Vec<PathBuf>,
    pub source_context_files: Vec<PathBuf>,
    pub max_prompt_bytes: Option<usize>,
    pub max_passes: Option<usize>,
    pub no_cache: bool,
    pub no_context: bool,
    /// Whether files may come from outside the repository. A person's may; an agent's may not.
    pub reads_anywhere: bool,
}

/// Where the change comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    Git(Target),
    Patch(Vec<u8>),
}

impl Default for Source {
    fn default() -> Self {
        Self::Git(Target::Auto { base: None })
    }
}

/// What becomes of the rules' commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Checks {
    #[default]
    IfTrusted,
    Run,
    Waive,
}

/// What is compared with what.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    /// The branch's commits and the uncommitted work
    #[default]
    Auto,
    /// The uncommitted work, staged or not
    #[value(alias = "uncommitted")]
    #[serde(alias = "uncommitted")]
    Local,
    /// What `git commit` would record
    Staged,
    /// The branch's commits
    Branch,
    /// One commit
    Commit,
}

/// The target that the three inputs name together. An input that would be ignored is an error.
pub(crate) fn target(mode: Mode, base: Option<String>, commit: Option<String>) -> Result<Target> {
    Ok(match (mode, base, commit) {
        (Mode::Auto, base, None) => Target::Auto { base },
        (Mode::Local, base, None) => Target::Local { base },
        (Mode::Staged, None, None) => Target::Staged,
        (Mode::Staged, Some(_), _) => {
            bail!("the staged change is compared with HEAD; leave out --base")
        }
        (Mode::Branch, base, None) => Target::Branch { base },
        (Mode::Auto | Mode::Commit, None, commit) => {
            Target::Commit(commit.unwrap_or_else(|| "HEAD".into()))
        }
        (Mode::Auto | Mode::Commit, Some(_), _) => {
            bail!("a commit is compared with its parent; leave out --base")
        }
        (Mode::Local | Mode::Staged | Mode::Branch, _, Some(_)) => {
            bail!("--commit needs --mode commit, or no mode")
        }
    })
}

impl ReviewJob {
    /// Whether it asks for all the uncommitted work, by the project's usual bar.
    pub(super) fn is_whole(&self) -> bool {
        let has_all_uncommitted_work = matches!(
            self.source,
            Source::Git(Target::Auto { base: None } | Target::Local { base: None })
        );
        let is_usual_bar =
            self.rules.is_none() && self.max_priority.is_none() && self.checks != Checks::Waive;
        has_all_uncommitted_work && self.paths.is_empty() && is_usual_bar
    }

    /// Freezes the change and reads all that goes with it. No model is called and no check is run.
    pub(crate) async fn prepare(&self, context: &Context, settings: &Settings) -> Result<Prepared> {
        let repository = self.open_repository(context).await?;
        let cwd = context
            .cwd
            .canonicalize()
            .context("the working directory is gone")?;
        let root = &repository
            .as_ref()
            .map_or(&*cwd, Repository::root)
            .to_owned();
        let rules = self.rules(settings, repository.as_ref(), &cwd)?;
        let filter = PathFilter::new(root, &cwd, &self.paths)?;
        let repository = match (repository, &self.source) {
            (Some(repository), Source::Git(_)) => Some(repository.narrowed_to(&filter).await?),
            (repository, _) => repository,
        };
        let change = self.capture(repository.as_ref(), &rules, &cwd).await?;
        let change = change.only(&filter)?;

        let mut defaults = super::options(context, settings, repository.as_ref())?;
        change.collect_secrets(&mut defaults.masker);
        masking::remember(&defaults.masker);
        let (instructions, evidence) = evidence::read(self, &change, root, &cwd).await?;
        let options = Options {
            max_priority: self.max_priority.unwrap_or(defaults.max_priority),
            max_prompt_bytes: self.max_prompt_bytes.unwrap_or(defaults.max_prompt_bytes),
            max_passes: self.max_passes.unwrap_or(defaults.max_passes),
            verify: self.verify,
            context: defaults.context && !self.no_context,
            thinking: self.thinking.clone(),
            instructions,
            evidence,
            ..defaults
        };
        let may_run_checks = match (self.checks, &repository) {
            (Checks::Waive, _) | (_, None) => false,
            (Checks::Run, _) => true,
            (Checks::IfTrusted, Some(repository)) => {
                trust::is_trusted(context, repository, change.rules())?
            }
        };
        Ok(Prepared {
            job: self.clone(),
            repository,
            rules,
            filter,
            change,
            options,
            may_run_checks,
        })
    }

    /// The repository around the working directory. Only a patch can be reviewed without one.
    async fn open_repository(&self, context: &Context) -> Result<Option<Repository>> {
        let is_patch = matches!(self.source, Source::Patch(_));
        match Repository::open(&context.cwd, &context.env).await {
            Err(Error::NotARepository(_) | Error::NoGit) if is_patch => Ok(None),
            opened => Ok(Some(opened?.with_own_output(terminal::own_output()))),
        }
    }

    async fn capture(
        &self,
        repository: Option<&Repository>,
        rules: &RulesSource,
        cwd: &Path,
    ) -> Result<Change, Error> {
        match (&self.source, repository) {
            (Source::Git(target), Some(repository)) => repository.capture(target, rules).await,
            (Source::Git(_), None) => Err(Error::NotARepository(cwd.to_owned())),
            (Source::Patch(patch), Some(repository)) => {
                let change = Change::from_patch(patch)?;
                repository.apply_rules(change, rules).await
            }
            (Source::Patch(patch), None) => {
                let mut rule_set = RuleSet::default();
                if let RulesSource::Root(file) = rules {
                    rule_set.root = (**file).clone();
                }
                Ok(Change::from_patch(patch)?.with_rules(rule_set))
            }
        }
    }

    /// Rules inside the repository come from the base of the change, however they are named.
    pub(crate) fn rules(
        &self,
        settings: &Settings,
        repository: Option<&Repository>,
        cwd: &Path,
    ) -> Result<RulesSource> {
        let root = repository.map_or(cwd, Repository::root);
        let path = match &self.rules {
            Some(typed) => cwd.join(typed),
            None => root.join(&settings.rules_path),
        };
        if repository.is_some()
            && let Some(inside) = relative_to(root, &path)
        {
            ensure!(
                self.rules.is_none() || path.is_file(),
                "there is no rules file {}",
                path.display()
            );
            return Ok(RulesSource::Base(inside.to_string_lossy().into_owned()));
        }
        let is_asked_for = self.rules.is_some() || settings.rules_path != aq_core::rules::FILE_NAME;
        if !is_asked_for && !path.exists() {
            return Ok(RulesSource::default());
        }
        let bytes = evidence::read_file(&path)?;
        Ok(
            match RulesFile::read(&path.to_string_lossy(), Some(&bytes), None)? {
                Some(file) => RulesSource::Root(Box::new(file)),
                None => RulesSource::default(),
            },
        )
    }
}
