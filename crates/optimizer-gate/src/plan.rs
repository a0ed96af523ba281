//! Turns findings into proposals, and a stored plan back into a change.
//!
//! A stored plan holds no edit, only a digest of each. Applying one audits the same bytes again, and takes the
//! fixes that have those digests. So a plan has no need of a secret, and a forged one can add no edit.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use aq_core::os::{Env, Store, StoreError, Versioned};
use aq_core::text::count;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::approval::Action;
use crate::audit::{Problem, Setup};
use crate::config::Config;
use crate::draft::requires_restart;
use crate::error::shown;
use crate::files::Files;
use crate::{Draft, Edit, Envelope, Error, ErrorKind, Host, KeyPath, Request, Status, Target};

const KEEP: usize = 100;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// The most changes in one plan, and the most advice. Each change parses its file again.
const MAX_PROPOSALS: usize = 100;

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

/// What a change could cost its owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    /// Nothing: the behaviour stays. In JSON this is `low` too.
    #[serde(rename = "low")]
    Neutral,
    /// The behaviour changes, in a way that few would miss.
    Low,
    /// Something that works today may stop.
    Medium,
    /// The owner may lose access to the agent.
    High,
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

/// What is stored. The plan's id is its digest.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    target: Target,
    profile: Profile,
    config_hash: String,
    /// The id of each change, and a digest of its edits.
    changes: Vec<(String, String)>,
    proposals: Value,
}

impl Versioned for Record {
    const VERSION: u32 = 1;
}

impl Plan {
    /// The plan for a program.
    pub fn envelope(&self) -> Envelope {
        Envelope::new(0, self)
    }
}

impl Profile {
    fn allows(self, risk: Risk) -> bool {
        risk <= match self {
            Self::Minimal => Risk::Neutral,
            Self::Balanced => Risk::Low,
            Self::Aggressive => Risk::High,
        }
    }
}

impl Record {
    fn id(&self) -> String {
        aq_core::short_digest([serde_json::to_vec(self).unwrap_or_default()])
    }
}

pub(crate) fn create(
    store: &Store,
    target: &Target,
    profile: Profile,
    env: &Env,
) -> Result<Plan, Error> {
    let (plan, record) = work_out(target, profile, env)?;
    store.save(&plan.plan_id, &record)?;
    store.prune(KEEP, MAX_AGE)?;
    Ok(plan)
}

pub(crate) fn prepare(
    store: &Store,
    plan_id: &str,
    only: Option<&[String]>,
    env: &Env,
) -> Result<Request, Error> {
    let stored = load(store, plan_id)?;
    let stale = |why: &str| {
        Error::new(
            ErrorKind::Stale,
            format!("plan {plan_id} is out of date ({why}); run `aq gate plan` again"),
        )
    };
    let mut files = Files::default();
    let setup =
        Setup::read(&stored.target, env, &mut files).map_err(|error| stale(&error.message))?;
    if files.digest() != stored.config_hash {
        return Err(stale("the config has changed"));
    }
    let valid: Vec<&str> = stored.changes.iter().map(|(id, _)| id.as_str()).collect();
    if let Some(flaw) = setup
        .configs
        .iter()
        .find_map(Config::flaw)
        .filter(|_| valid.is_empty())
    {
        return Err(Error::precondition(format!(
            "aq cannot edit this config: {flaw}"
        )));
    }
    check_selection(plan_id, only, &valid)?;
    let fixable = setup
        .problems()
        .into_iter()
        .filter(|problem| problem.finding.machine_fixable);
    let fixes: HashMap<String, Problem> = fixable
        .map(|problem| (digest_of(&problem), problem))
        .collect();
    let mut draft = Draft::from_files(stored.target.clone(), env.clone(), files);
    let (mut proposals, mut steps) = (Vec::new(), Vec::new());
    for (id, digest) in stored
        .changes
        .iter()
        .filter(|(id, _)| only.is_none_or(|only| only.contains(id)))
    {
        let problem = fixes
            .get(digest)
            .ok_or_else(|| stale(&format!("an audit here does not call for {id}")))?;
        make(&mut draft, problem)?;
        // The stored id is anybody's text.
        proposals.push(format!(
            "p{}-{}",
            valid.iter().take_while(|other| *other != id).count() + 1,
            problem.finding.check
        ));
        steps.push((problem.risk, &*problem.finding.fix));
    }
    // If the description is cut, it is the harmless end that goes.
    steps.sort_by_key(|(risk, _)| std::cmp::Reverse(*risk));
    let details = steps
        .iter()
        .map(|(_, step)| *step)
        .collect::<Vec<_>>()
        .join("; ");
    let title = format!(
        "Apply {} of plan {plan_id} to {}'s config",
        count(proposals.len(), "change"),
        stored.target.host
    );
    let selection = only
        .map(|_| format!(" --only {}", proposals.join(",")))
        .unwrap_or_default();
    let (question, change) = draft.resolve(
        &title,
        format!("aq gate apply {plan_id}{selection}"),
        &details,
    )?;
    Ok(Request::new(
        question,
        Action::Apply {
            change,
            plan_id: Some(plan_id.to_owned()),
            proposals,
        },
    ))
}

/// Refuses a selection that is empty or names anything but the `valid` ids.
pub(crate) fn check_selection(
    plan_id: &str,
    only: Option<&[String]>,
    valid: &[&str],
) -> Result<(), Error> {
    let message = match only.map(|only| {
        (
            only.is_empty(),
            only.iter().find(|id| !valid.contains(&id.as_str())),
        )
    }) {
        _ if valid.is_empty() => {
            format!("plan {plan_id} has no change to apply; a bolder --profile may have")
        }
        Some((true, _)) => format!("the selection is empty; pick from {}", valid.join(", ")),
        Some((_, Some(id))) => format!(
            "plan {plan_id} has no change {id:?}; pick from {}",
            valid.join(", ")
        ),
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::BadSelection, message).with("validIds", valid))
}

fn load(store: &Store, plan_id: &str) -> Result<Record, Error> {
    let again = |kind, what: &str| {
        Error::new(
            kind,
            format!("plan {plan_id:?} {what}; run `aq gate plan` for a new one"),
        )
    };
    match store.load::<Record>(plan_id) {
        Ok(Some(record)) if record.id() == plan_id => Ok(record),
        Ok(None) | Err(StoreError::Name(_)) => {
            Err(again(ErrorKind::PlanNotFound, "does not exist"))
        }
        Ok(Some(_)) => Err(again(
            ErrorKind::PlanCorrupt,
            "was altered after it was made",
        )),
        Err(error) => Err(again(
            ErrorKind::PlanCorrupt,
            &format!("cannot be read ({error})"),
        )),
    }
}

fn work_out(target: &Target, profile: Profile, env: &Env) -> Result<(Plan, Record), Error> {
    let mut files = Files::default();
    let setup = Setup::read(target, env, &mut files)?;
    if let Some(unread) = setup.not_checked.first() {
        return Err(Error::precondition(format!(
            "cannot plan for a broken config ({unread}); see `aq gate audit`"
        )));
    }
    let config_hash = files.digest();
    let (mut draft, mut held_back) = (Draft::from_files(target.clone(), env.clone(), files), 0);
    let (mut changes, mut advice, mut proposals) = (Vec::<Problem>::new(), Vec::new(), Vec::new());
    let mut attempts = 0;
    for problem in setup.problems() {
        if !problem.finding.machine_fixable {
            advice.extend((problem.finding.status != Status::Info).then_some(problem));
        } else if !profile.allows(problem.risk)
            || attempts == MAX_PROPOSALS
            || changes.iter().any(|other| clash(other, &problem))
        {
            held_back += 1;
        } else {
            attempts += 1;
            let mut attempt = draft.clone();
            match make(&mut attempt, &problem) {
                Ok(()) => {
                    proposals.push(propose(&setup, &problem, Some(&mut attempt)));
                    changes.push(problem);
                    draft = attempt;
                }
                Err(error) => {
                    advice.push(problem.by_hand(&setup.redactor.line(&error.message, 300)));
                }
            }
        }
    }
    advice.sort_by_key(|problem| problem.finding.status);
    proposals.extend(
        advice
            .iter()
            .take(MAX_PROPOSALS)
            .map(|problem| propose(&setup, problem, None)),
    );
    for (number, proposal) in (1..).zip(&mut proposals) {
        proposal.id = format!("p{number}-{}", proposal.check);
    }
    // The person who applies the plan may lack the variables that led a gateway to its config.
    let only_file = target
        .files(env)
        .pop()
        .filter(|_| target.host == Host::OpenClaw);
    let record = Record {
        target: Target {
            config: only_file.or(target.config.clone()),
            ..target.clone()
        },
        profile,
        config_hash: config_hash.clone(),
        changes: proposals
            .iter()
            .zip(&changes)
            .map(|(one, problem)| (one.id.clone(), digest_of(problem)))
            .collect(),
        proposals: serde_json::to_value(&proposals[..changes.len()]).unwrap_or_default(),
    };
    let diff = draft.diffs().into_iter().map(|file| file.diff).collect();
    let plan = Plan {
        plan_id: record.id(),
        config_hash,
        host: target.host,
        profile,
        proposals,
        held_back,
        diff,
    };
    Ok((plan, record))
}

fn digest_of(problem: &Problem) -> String {
    let fix = (
        problem.finding.check,
        &problem.config,
        &problem.edits,
        &problem.mode,
    );
    aq_core::digest([serde_json::to_vec(&fix).unwrap_or_default()])
}

fn make(draft: &mut Draft, problem: &Problem) -> Result<(), Error> {
    problem
        .edits
        .iter()
        .try_for_each(|edit| draft.edit(&problem.config, edit))?;
    problem
        .mode
        .iter()
        .try_for_each(|(file, mode)| draft.set_mode(file, *mode))
}

/// Whether two fixes touch the same value. Those of one plan never do, so any choice of them can be applied.
fn clash(one: &Problem, other: &Problem) -> bool {
    let touched = |problem: &Problem| -> Vec<KeyPath> {
        let paths = |edit: &Edit| match edit {
            Edit::Append(list, item) | Edit::RemoveItem(list, item) => {
                vec![list.key(item.to_string())]
            }
            _ => edit.paths().cloned().collect(),
        };
        problem.edits.iter().flat_map(paths).collect()
    };
    let theirs = touched(other);
    one.config == other.config
        && touched(one)
            .iter()
            .any(|path| theirs.iter().any(|their| path.overlaps(their)))
}

/// The proposal for `problem`: a change if `made` is the draft with it, and else advice.
fn propose(setup: &Setup<'_>, problem: &Problem, made: Option<&mut Draft>) -> Proposal {
    let (finding, info) = (&problem.finding, made.is_none());
    let config = setup
        .subjects()
        .find(|subject| subject.config.path() == problem.config)
        .filter(|_| !info);
    let after = made
        .and_then(|draft| draft.value(&problem.config).ok())
        .unwrap_or_default();
    let recommended = problem
        .key
        .keys()
        .iter()
        .fold(&after, |value, key| &value[key]);
    Proposal {
        id: String::new(),
        check: finding.check,
        file: shown(&finding.file),
        line: finding.line,
        path: finding.path.clone(),
        current: problem.current.clone(),
        recommended: match &problem.mode {
            Some((_, mode)) => format!("{mode:04o}").into(),
            None => setup.redactor.value(problem.key.name(), recommended),
        },
        change: finding.fix.clone(),
        reason: format!("{}. {}", finding.message, finding.why),
        risk: if info { Risk::Neutral } else { problem.risk },
        requires_restart: config.is_some_and(|subject| {
            problem
                .edits
                .iter()
                .any(|edit| requires_restart(subject.target.host, subject.config, edit))
        }),
        info,
    }
}
