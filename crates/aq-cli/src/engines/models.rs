//! Which model plays each role, within `allowedModels`.

use anyhow::{Result, bail};
use aq_core::model::ModelError;
use aq_core::text::one_line;

use super::Name;
use crate::settings::Settings;

/// What a model is asked to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Reviewer,
    Gatekeeper,
    Fixer,
}

impl Role {
    pub(super) fn of(schema_name: &str) -> Self {
        match schema_name {
            "decide" => Self::Gatekeeper,
            "fix" => Self::Fixer,
            _ => Self::Reviewer,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Reviewer => "reviewer",
            Self::Gatekeeper => "gatekeeper",
            Self::Fixer => "fixer",
        }
    }

    /// The setting that names the model of this role alone.
    pub(super) fn setting(self) -> &'static str {
        match self {
            Self::Reviewer => "defaultReviewerModel",
            Self::Gatekeeper => "gatekeeperModel",
            Self::Fixer => "defaultFixerModel",
        }
    }

    /// aq's own choice: as Claude Code's alias, and as the API's id.
    pub(super) fn default_model(self) -> (&'static str, &'static str) {
        match self {
            Self::Reviewer | Self::Fixer => ("sonnet", "claude-sonnet-4-6"),
            Self::Gatekeeper => ("haiku", "claude-haiku-4-5-20251001"),
        }
    }
}

/// The model of each role, by [`Role`]'s order. `None` leaves it to the engine.
#[derive(Debug)]
pub(super) struct Models {
    by_role: [Option<String>; 3],
    allowed: Option<Vec<String>>,
    /// Says which models had to give way to `allowedModels`.
    pub note: Option<String>,
}

impl Models {
    /// `flag` is the caller's model, and `session_model` the one that the agent's session uses.
    pub(super) fn resolve(
        engine: Name,
        settings: &Settings,
        flag: Option<&str>,
        session_model: Option<&str>,
    ) -> Result<Self> {
        let mut models = Self {
            by_role: Default::default(),
            allowed: settings.allowed_models.clone(),
            note: None,
        };
        if models.allowed.as_ref().is_some_and(Vec::is_empty) {
            bail!(
                "`allowedModels` is empty, so no model may be called; add one, or remove the setting"
            );
        }
        let explicit = flag.or(settings.model.as_deref());
        if let Some(model) = explicit {
            models.permit(model)?;
        }
        let reviewer = explicit
            .or(settings.default_reviewer_model.as_deref())
            .or(session_model);
        // Where no default name applies, the one model that is known to exist serves all roles.
        let shared = if engine.is_anthropic() {
            explicit
        } else {
            reviewer
        };
        let roles = [
            (Role::Reviewer, reviewer),
            (
                Role::Gatekeeper,
                settings.gatekeeper_model.as_deref().or(shared),
            ),
            (
                Role::Fixer,
                settings.default_fixer_model.as_deref().or(shared),
            ),
        ];
        let mut replaced = Vec::new();
        for (role, named) in roles {
            let wanted = named.or(models.default_for(engine, role));
            let stand_in = models.stand_in(engine, wanted).map(str::to_owned);
            if let Some(stand_in) = &stand_in {
                let wanted = wanted.unwrap_or("the engine's own model");
                let change = format!("the {} is {stand_in} instead of {wanted}", role.name());
                replaced.push(one_line(&change).into_owned());
            }
            models.by_role[role as usize] = stand_in.or(wanted.map(str::to_owned));
        }
        if !replaced.is_empty() {
            models.note = Some(format!(
                "because of `allowedModels`, {}",
                replaced.join(", ")
            ));
        }
        Ok(models)
    }

    /// Claude Code gets an alias, which follows new models and the deployment that a company has pinned.
    fn default_for(&self, engine: Name, role: Role) -> Option<&'static str> {
        let (alias, id) = role.default_model();
        let allows_only_the_id = self.permit(alias).is_err() && self.permit(id).is_ok();
        match engine {
            Name::Claude if !allows_only_the_id => Some(alias),
            Name::Claude | Name::Anthropic => Some(id),
            _ => None,
        }
    }

    /// Whether the reviewer gets a name on an engine that has no default.
    pub(super) fn are_named(settings: &Settings, flag: Option<&str>) -> bool {
        flag.is_some()
            || settings.model.is_some()
            || settings.default_reviewer_model.is_some()
            || settings.allowed_models.is_some()
    }

    pub(super) fn get(&self, role: Role) -> Option<&str> {
        self.by_role[role as usize].as_deref()
    }

    /// The model for one call: the one that it names, if that is allowed, or else its role's.
    pub(super) fn for_call<'a>(
        &'a self,
        role: Role,
        named: Option<&'a str>,
    ) -> Result<Option<&'a str>, ModelError> {
        named.map_or(Ok(self.get(role)), |model| {
            self.permit(model).map(|()| Some(model))
        })
    }

    fn permit(&self, model: &str) -> Result<(), ModelError> {
        match &self.allowed {
            Some(allowed) if !allowed.iter().any(|name| name == model) => {
                let message = format!(
                    "{model} is not in `allowedModels`; choose from {}",
                    allowed.join(", ")
                );
                Err(ModelError::Unavailable(one_line(&message).into_owned()))
            }
            _ => Ok(()),
        }
    }

    /// The model to take if `wanted` is not allowed. An engine's own choice is unknown, and so never is.
    fn stand_in(&self, engine: Name, wanted: Option<&str>) -> Option<&str> {
        let allowed = self
            .allowed
            .as_ref()
            .filter(|_| wanted.is_none_or(|model| self.permit(model).is_err()))?;
        allowed
            .iter()
            .min_by_key(|model| engine.cannot_serve(model))
            .map(String::as_str)
    }
}
