//! Gives the roles of a loop to the host's agents and models.

use std::path::Path;

use anyhow::Result;

use super::Hook;
use super::event::End;
use super::model::{Agent, HostModel, Remarks};
use crate::engines::{self, Choice, EngineOverrides};
use crate::settings::Settings;

/// Who reviews and who fixes.
pub(super) struct Roles {
    /// `None` if the host is not the engine.
    model: Option<HostModel>,
    settings: Settings,
    /// `None` if the reviewer's model has to write the fix.
    pub subagent: Option<Agent>,
}

impl Roles {
    pub(super) fn new(hook: &Hook, end: &End, remarks: Remarks) -> Result<Self> {
        let reviewer = Agent::reviewer(hook, &end.agents, remarks)?;
        // A prompt from a sandbox must never reach an agent that has tools.
        let fixer = hook
            .session
            .sandbox
            .is_none()
            .then(|| reviewer.fixer(hook, &end.agents))
            .transpose()?;
        let subagent = fixer.filter(|fixer| end.fixers.contains(&fixer.id));
        if subagent.is_none() {
            reviewer.remark(
                "no subagent can edit these files, so the reviewer's model writes any fix"
                    .to_owned(),
            );
        }
        let model = HostModel::new(hook, &reviewer, None);
        let settings = model.as_ref().map_or_else(
            || hook.settings.clone(),
            |model| model.settings(hook, subagent.as_ref()),
        );
        // Another engine's names for its models mean nothing to the host's subagents.
        Ok(Self {
            subagent: subagent.filter(|_| model.is_some()),
            model,
            settings,
        })
    }

    pub(super) fn engine(&self, hook: &Hook, root: Option<&Path>) -> Result<Choice> {
        let overrides = EngineOverrides {
            root,
            ..EngineOverrides::default()
        };
        match &self.model {
            Some(model) => engines::lent(&hook.context, &self.settings, overrides, model.clone()),
            None => engines::choose(&hook.context, &self.settings, overrides),
        }
    }
}
