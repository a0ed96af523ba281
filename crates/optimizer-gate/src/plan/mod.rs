//! Turns findings into proposals, and a stored plan back into a change.

mod create;
mod stored;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use aq_core::os::{Env, Host, Store};
use aq_core::text::count;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::stored::{StoredPlan, digest_of};
use crate::approval::{Action, Request};
use crate::audit::{LoadedConfigs, Problem};
use crate::document::{Edit, KeyPath};
use crate::draft::{Draft, Wording};
use crate::envelope::Envelope;
use crate::error::Error;
use crate::files::Files;
use crate::report::Risk;
use crate::target::Target;

/// How far a plan goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    /// Only what keeps the behaviour.
    Minimal,
    /// Also the changes of low risk.
    #[default]
    Balanced,
    /// Everything, including what could lock the owner out.
    Aggressive,
}

/// A list of proposals, bound to the bytes of every config file that was read. It holds no secret.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Twelve hex digits.
    pub plan_id: String,
    /// A digest of the files.
    pub config_hash: String,
    /// Whose config it is.
    pub host: Host,
    /// How far it goes.
    pub profile: Profile,
    /// The changes, and then the advice.
    pub proposals: Vec<Proposal>,
    /// How many more changes a bolder profile would make, or a second plan after this one.
    pub held_back: usize,
    /// All of the changes as a unified diff.
    pub diff: String,
}

/// One change, or one piece of advice.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Proposal {
    /// `p<N>-<check>`.
    pub id: String,
    /// The check that it answers.
    pub check: &'static str,
    /// The file.
    pub file: PathBuf,
    /// The line, from 1.
    pub line: usize,
    /// The key, with dots.
    pub path: String,
    /// Its value now; null if it is not set or not shown.
    pub current: Value,
    /// Its value afterwards; null if it is removed.
    pub recommended: Value,
    /// The change in words, or the advice.
    pub change: String,
    /// What is wrong, and why that matters.
    pub reason: String,
    /// What it could cost.
    pub risk: Risk,
    /// Whether the host must start again to take it up.
    pub requires_restart: bool,
    /// Whether it is only advice, and never applied.
    pub info: bool,
}

impl Plan {
    /// The plan for a program.
    pub fn envelope(&self) -> Envelope {
        Envelope::new(0, self)
    }
}

impl Profile {
    fn allows(self, risk: Risk) -> bool {
        let highest = match self {
            Self::Minimal => Risk::Neutral,
            Self::Balanced => Risk::Low,
            Self::Aggressive => Risk::High,
        };
        risk <= highest
    }
}

pub(crate) fn create(
    store: &Store,
    target: &Target,
    profile: Profile,
    env: &Env,
) -> Result<Plan, Error> {
    let _span = tracing::debug_span!("plan", host = %target.host).entered();
    let (plan, stored) = create::work_out(target, profile, env)?;
    stored.save(store)?;
    Ok(plan)
}

/// Turns the stored plan, or `only` some of its proposals, into a request for approval.
///
/// Anybody may have written the stored plan, so no edit is taken from it. The config is audited again, and the
/// plan only picks among the fixes that this audit calls for.
pub(crate) fn prepare(
    store: &Store,
    plan_id: &str,
    only: Option<&[String]>,
    env: &Env,
) -> Result<Request, Error> {
    let stored = StoredPlan::load(store, plan_id)?;
    let outdated = |reason: String| Error::PlanOutdated {
        plan_id: plan_id.to_owned(),
        reason,
    };
    let mut files = Files::default();
    let loaded = LoadedConfigs::read(&stored.target, env, &mut files)
        .map_err(|error| outdated(error.message()))?;
    if files.digest() != stored.config_hash {
        return Err(outdated("the config has changed".to_owned()));
    }
    let valid_ids: Vec<String> = stored.changes.iter().map(|(id, _)| id.clone()).collect();
    if valid_ids.is_empty() {
        check_editable(&loaded)?;
    }
    check_selection(plan_id, only, &valid_ids)?;

    let fixable = loaded
        .problems()
        .into_iter()
        .filter(|problem| problem.finding.machine_fixable);
    let by_digest: HashMap<String, Problem> = fixable.map(|fix| (digest_of(&fix), fix)).collect();
    let mut fixes = Vec::new();
    let mut proposals = Vec::new();
    for (number, (id, digest)) in (1..).zip(&stored.changes) {
        if only.is_some_and(|only| !only.contains(id)) {
            continue;
        }
        let fix = by_digest
            .get(digest)
            .ok_or_else(|| outdated(format!("an audit here does not call for {id}")))?;
        // The id is made anew, since anybody may have written the stored one.
        proposals.push(format!("p{number}-{}", fix.finding.check));
        fixes.push(fix);
    }
    let mut draft = Draft::from_files(stored.target.clone(), env.clone(), files);
    make_fixes(&mut draft, &fixes)?;

    let mut command = format!("aq gate apply {plan_id}");
    if only.is_some() {
        command += &format!(" --only {}", proposals.join(","));
    }
    let changes = count(proposals.len(), "change");
    let host = stored.target.host;
    let (question, change) = draft.resolve(Wording {
        title: format!("Apply {changes} of plan {plan_id} to {host}'s config"),
        command,
        remark: String::new(),
        risks: fixes.iter().flat_map(|fix| risks_of(fix)).collect(),
    })?;
    let action = Action::Apply {
        change,
        plan_id: Some(plan_id.to_owned()),
        proposals,
    };
    Ok(Request::new(question, action))
}

/// Says why a plan has no changes, if that is because a config cannot be edited.
fn check_editable(loaded: &LoadedConfigs<'_>) -> Result<(), Error> {
    for config in &loaded.configs {
        if let Some(reason) = config.why_not_editable() {
            let path = config.path().to_owned();
            return Err(Error::ConfigNotEditable { path, reason });
        }
    }
    Ok(())
}

/// Refuses a selection that is empty or names anything but the `valid_ids`.
pub(crate) fn check_selection(
    plan_id: &str,
    only: Option<&[String]>,
    valid_ids: &[String],
) -> Result<(), Error> {
    let plan_id = plan_id.to_owned();
    let valid_ids = valid_ids.to_vec();
    if valid_ids.is_empty() {
        return Err(Error::NothingToApply { plan_id });
    }
    if only.is_some_and(<[String]>::is_empty) {
        return Err(Error::EmptySelection { valid_ids });
    }
    let selected = only.unwrap_or_default();
    match selected.iter().find(|id| !valid_ids.contains(id)) {
        Some(id) => Err(Error::UnknownProposal {
            plan_id,
            id: id.clone(),
            valid_ids,
        }),
        None => Ok(()),
    }
}

/// Makes all edits of a config together, so that it is not read again for each.
fn make_fixes(draft: &mut Draft, fixes: &[&Problem]) -> Result<(), Error> {
    let mut edits: BTreeMap<&Path, Vec<Edit>> = BTreeMap::new();
    for fix in fixes {
        edits
            .entry(&fix.config)
            .or_default()
            .extend(fix.edits.iter().cloned());
        if let Some((file, mode)) = &fix.mode {
            draft.set_mode(file, *mode)?;
        }
    }
    for (config, edits) in &edits {
        draft.edit_all(config, edits)?;
    }
    Ok(())
}

/// The keys that a fix changes, each with its risk. The empty path stands for the file's mode.
fn risks_of(fix: &Problem) -> impl Iterator<Item = (KeyPath, Risk)> {
    let keys = fix.edits.iter().flat_map(Edit::paths).cloned();
    let mode = fix.mode.as_ref().map(|_| KeyPath::default());
    keys.chain(mode).map(|path| (path, fix.risk))
}
