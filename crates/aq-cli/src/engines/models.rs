//! Which model plays each role, within `allowedModels`.

use anyhow::{Result, bail};
use aq_core::model::ModelError;
use aq_core::text::one_line;

use super::Name;
use crate::settings::Settings;

const REVIEWER: &str = "claude-sonnet-4-6";
const GATEKEEPER: &str = "claude-haiku-4-5-20251001";
const FIXER: &str = "claude-sonnet-4-6";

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
}

/// The model of each role, by [`Role`]'s order. `None` leaves it to the engine.
#[derive(Debug)]
pub(super) struct Models {
    by_role: [Option<String>; 3],
    allowed: Option<Vec<String>>,
}

impl Models {
    /// The models, and a note for each default that had to give way.
    pub(super) fn resolve(
        engine: Name,
        settings: &Settings,
        flag: Option<&str>,
    ) -> Result<(Self, Vec<String>)> {
        let mut models = Self {
            by_role: Default::default(),
            allowed: settings.allowed_models.clone(),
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
        let reviewer = explicit.or(settings.default_reviewer_model.as_deref());
        // Where no default name applies, the one model that is known to exist serves all roles.
        let shared = if engine.is_anthropic() {
            explicit
        } else {
            reviewer
        };
        let roles = [
            ("reviewer", reviewer, REVIEWER),
            (
                "gatekeeper",
                settings.gatekeeper_model.as_deref().or(shared),
                GATEKEEPER,
            ),
            (
                "fixer",
                settings.default_fixer_model.as_deref().or(shared),
                FIXER,
            ),
        ];
        let mut replaced = Vec::new();
        for (index, (role, set, default)) in roles.into_iter().enumerate() {
            let wanted = set.or(engine.is_anthropic().then_some(default));
            let stand_in = models.stand_in(engine, wanted).map(str::to_owned);
            if let Some(stand_in) = &stand_in {
                let wanted = wanted.unwrap_or("the engine's own model");
                replaced.push(
                    one_line(&format!("the {role} is {stand_in} instead of {wanted}")).into_owned(),
                );
            }
            models.by_role[index] = stand_in.or(wanted.map(str::to_owned));
        }
        let note = (!replaced.is_empty())
            .then(|| format!("because of `allowedModels`, {}", replaced.join(", ")));
        Ok((models, note.into_iter().collect()))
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
