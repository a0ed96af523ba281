//! Picks the fixes that go into a plan, and describes them.

use std::collections::HashMap;
use std::path::Path;

use aq_core::os::{Env, Host};
use serde_json::Value;

use super::stored::{StoredPlan, digest_of};
use super::{Plan, Profile, Proposal, make_fixes};
use crate::audit::{LoadedConfigs, Problem};
use crate::document::{Edit, KeyPath};
use crate::draft::{Draft, requires_restart};
use crate::error::{Error, shown};
use crate::files::Files;
use crate::report::{Risk, Status};
use crate::target::Target;

/// The most changes in one plan, and the most advice.
const MAX_PROPOSALS: usize = 100;

/// An audit's problems, by what a plan does with them.
#[derive(Default)]
struct Selection {
    fixes: Vec<Problem>,
    advice: Vec<Problem>,
    held_back: usize,
}

pub(super) fn work_out(
    target: &Target,
    profile: Profile,
    env: &Env,
) -> Result<(Plan, StoredPlan), Error> {
    let mut files = Files::default();
    let loaded = LoadedConfigs::read(target, env, &mut files)?;
    if let Some(reason) = loaded.not_checked.first() {
        return Err(Error::BrokenConfig {
            reason: reason.clone(),
        });
    }
    let config_hash = files.digest();
    let mut selection = Selection::of(loaded.problems(), profile);
    let mut draft = Draft::from_files(target.clone(), env.clone(), files);
    selection.make_in(&mut draft, &loaded);
    let proposals = selection.proposals(&mut draft, &loaded)?;

    // The person who applies the plan may lack the variables that led a gateway to its config.
    let config = match target.host {
        Host::OpenClaw => target.files(env).pop(),
        Host::ClaudeCode | Host::Codex => target.config.clone(),
    };
    let changes = proposals.iter().zip(&selection.fixes);
    let stored = StoredPlan {
        target: Target {
            config,
            ..target.clone()
        },
        profile,
        config_hash: config_hash.clone(),
        changes: changes
            .map(|(proposal, fix)| (proposal.id.clone(), digest_of(fix)))
            .collect(),
        proposals: serde_json::to_value(&proposals[..selection.fixes.len()]).unwrap_or_default(),
    };
    let plan = Plan {
        plan_id: stored.id(),
        config_hash,
        host: target.host,
        profile,
        proposals,
        held_back: selection.held_back,
        diff: draft.diffs().into_iter().map(|file| file.diff).collect(),
    };
    Ok((plan, stored))
}

impl Selection {
    fn of(problems: Vec<Problem>, profile: Profile) -> Self {
        let mut selection = Self::default();
        // No two fixes of a plan touch the same value, so that any choice of them can be applied.
        let mut taken: HashMap<_, Vec<KeyPath>> = HashMap::new();
        for problem in problems {
            if !problem.finding.machine_fixable {
                if problem.finding.status != Status::Info {
                    selection.advice.push(problem);
                }
                continue;
            }
            if !profile.allows(problem.risk) || selection.fixes.len() == MAX_PROPOSALS {
                selection.held_back += 1;
                continue;
            }
            let touched = touched_by(&problem);
            let taken = taken.entry(problem.config.clone()).or_default();
            if touched
                .iter()
                .any(|path| taken.iter().any(|other| path.overlaps(other)))
            {
                selection.held_back += 1;
            } else {
                taken.extend(touched);
                selection.fixes.push(problem);
            }
        }
        selection
    }

    /// Makes the fixes. One that cannot be made becomes advice.
    fn make_in(&mut self, draft: &mut Draft, loaded: &LoadedConfigs<'_>) {
        let mut make = |fixes: &[&Problem]| {
            let mut attempt = draft.clone();
            make_fixes(&mut attempt, fixes).map(|()| *draft = attempt)
        };
        if make(&self.fixes.iter().collect::<Vec<_>>()).is_ok() {
            return;
        }
        tracing::debug!("a fix cannot be made, so each is tried by itself");
        for fix in std::mem::take(&mut self.fixes) {
            match make(&[&fix]) {
                Ok(()) => self.fixes.push(fix),
                Err(error) => self
                    .advice
                    .push(fix.by_hand(&loaded.redactor.line(&error.message(), 300))),
            }
        }
    }

    /// The changes, and then the advice. `draft` has all the fixes made.
    fn proposals(
        &mut self,
        draft: &mut Draft,
        loaded: &LoadedConfigs<'_>,
    ) -> Result<Vec<Proposal>, Error> {
        self.advice.sort_by_key(|problem| problem.finding.status);
        let mut fixed: HashMap<&Path, Value> = HashMap::new();
        let mut proposals = Vec::new();
        for fix in &self.fixes {
            if !fixed.contains_key(&*fix.config) {
                fixed.insert(&fix.config, draft.value(&fix.config)?);
            }
            proposals.push(change(fix, &fixed[&*fix.config], loaded));
        }
        proposals.extend(self.advice.iter().take(MAX_PROPOSALS).map(advice));
        for (number, proposal) in (1..).zip(&mut proposals) {
            proposal.id = format!("p{number}-{}", proposal.check);
        }
        Ok(proposals)
    }
}

/// The values that a fix changes. Different items of one list are different values.
fn touched_by(fix: &Problem) -> Vec<KeyPath> {
    let paths = |edit: &Edit| match edit {
        Edit::Append(list, item) | Edit::RemoveItem(list, item) => vec![list.key(item.to_string())],
        _ => edit.paths().cloned().collect(),
    };
    fix.edits.iter().flat_map(paths).collect()
}

fn change(fix: &Problem, fixed_config: &Value, loaded: &LoadedConfigs<'_>) -> Proposal {
    let recommended = match &fix.mode {
        Some((_, mode)) => format!("{mode:04o}").into(),
        None => {
            let value = fix
                .key
                .keys()
                .iter()
                .fold(fixed_config, |value, key| &value[key]);
            loaded.redactor.value(fix.key.name(), value)
        }
    };
    let subject = loaded
        .subjects()
        .find(|subject| subject.config.path() == fix.config);
    let requires_restart = subject.is_some_and(|subject| {
        fix.edits
            .iter()
            .any(|edit| requires_restart(subject.target.host, subject.config, edit))
    });
    Proposal {
        recommended,
        risk: fix.risk,
        requires_restart,
        info: false,
        ..advice(fix)
    }
}

fn advice(problem: &Problem) -> Proposal {
    let finding = &problem.finding;
    Proposal {
        id: String::new(),
        check: finding.check,
        file: shown(&finding.file),
        line: finding.line,
        path: finding.path.clone(),
        current: problem.current.clone(),
        recommended: Value::Null,
        change: finding.fix.clone(),
        reason: format!("{}. {}", finding.message, finding.why),
        risk: Risk::Neutral,
        requires_restart: false,
        info: true,
    }
}
