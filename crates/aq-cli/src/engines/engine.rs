//! The chosen engine.

use std::path::Path;
use std::time::Duration;

use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request};
use aq_core::text::one_line;
use autoreview_exchange::Report;
use autoreview_exchange::engine::{Agent, Api, Command, Isolation};

use super::{Budget, EngineOverrides, Models, Name, Role};
use crate::settings::Settings;

/// What makes the calls.
pub(super) enum Backend {
    Api {
        api: Box<Api>,
        key_variable: Option<String>,
    },
    Agent(Box<Agent>),
    Command(Command),
    Lent {
        model: Box<dyn Model>,
        timeout: Duration,
    },
}

/// One engine for a whole run. A request that names no model gets its role's, and none gets past
/// `allowedModels` or `maxTokensPerDay`.
pub(crate) struct Engine {
    pub name: Name,
    /// What belongs on the record of the run.
    pub notes: Vec<String>,
    /// It differs wherever the same request could reach another model.
    pub cache_key: String,
    backend: Backend,
    models: Models,
    thinking: Option<String>,
    budget: Budget,
}

impl Engine {
    pub(super) fn new(
        name: Name,
        backend: Backend,
        models: Models,
        budget: Budget,
        notes: Vec<String>,
        settings: &Settings,
        overrides: EngineOverrides<'_>,
    ) -> Self {
        let endpoint = match &backend {
            Backend::Api { api, .. } => api.fingerprint(),
            Backend::Agent(agent) => agent.fingerprint().to_owned(),
            Backend::Command(command) => command.fingerprint().to_owned(),
            Backend::Lent { .. } => settings.reviewer_agent_id.clone().unwrap_or_default(),
        };
        let (model, thinking) = (models.get(Role::Reviewer), overrides.thinking);
        let cache_key = format!("{name} {endpoint} {model:?} {thinking:?}");
        Self {
            name,
            notes,
            cache_key,
            backend,
            models,
            thinking: thinking.map(str::to_owned),
            budget,
        }
    }

    /// `None` if the engine chooses.
    pub(crate) fn model(&self, role: Role) -> Option<&str> {
        self.models.get(role)
    }

    /// A printable line that names the engine, the reviewer's model and who pays.
    pub(crate) fn billing(&self) -> String {
        let payer = match &self.backend {
            Backend::Api {
                api,
                key_variable: Some(key),
            } => {
                format!("billed to the key in {key} at {}", api.host())
            }
            Backend::Api {
                api,
                key_variable: None,
            } => format!("at {}, with no key", api.host()),
            Backend::Agent(_) => format!("billed to the account that {} uses", self.name),
            Backend::Command(_) => "your program from the `command` setting".into(),
            Backend::Lent { .. } => "billed to the host's account".into(),
        };
        let model = self
            .model(Role::Reviewer)
            .map(|model| format!(" ({model})"))
            .unwrap_or_default();
        one_line(&format!("{}{model}, {payer}", self.name)).into_owned()
    }

    /// The weakest isolation of the calls so far; `None` for an agent CLI that has not run.
    pub(crate) fn isolation(&self) -> Option<Isolation> {
        match &self.backend {
            Backend::Api { .. } => Some(Isolation::Api),
            Backend::Agent(agent) => agent.isolation(),
            Backend::Command(_) => Some(Isolation::Folder),
            Backend::Lent { .. } => Some(Isolation::Host),
        }
    }

    /// Puts on a finished report what only the engine knows.
    pub(crate) fn sign(&self, report: &mut Report) {
        report.engine = Some(self.name.to_string());
        report.isolation = self.isolation().map(|isolation| isolation.to_string());
        report.model = report
            .model
            .take()
            .or_else(|| self.model(Role::Reviewer).map(str::to_owned));
        report.notes.retain(|note| !self.notes.contains(note));
        report.notes.extend_from_slice(&self.notes);
    }

    pub(crate) fn edits_in_place(&self) -> bool {
        matches!(&self.backend, Backend::Agent(agent) if agent.can_edit())
    }

    /// Has an agent CLI edit the files under `root`, and gives its last words.
    pub(crate) async fn edit(
        &self,
        root: &Path,
        prompt: &str,
        model: Option<&str>,
        timeout: Duration,
    ) -> Result<Answer, ModelError> {
        let Backend::Agent(agent) = &self.backend else {
            return Err(ModelError::Unavailable(format!(
                "the {} engine cannot edit in place",
                self.name
            )));
        };
        self.metered(agent.edit(
            root,
            prompt,
            self.models.for_call(Role::Fixer, model)?,
            timeout,
        ))
        .await
    }

    async fn metered(
        &self,
        call: impl Future<Output = Result<Answer, ModelError>>,
    ) -> Result<Answer, ModelError> {
        self.budget.check()?;
        let outcome = call.await;
        self.budget.spend(
            outcome
                .as_ref()
                .map_or_else(ModelError::usage, |answer| answer.usage),
        );
        outcome
    }

    async fn call(&self, request: &Request) -> Result<Answer, ModelError> {
        match &self.backend {
            Backend::Api { api, .. } => api.complete(request).await,
            Backend::Agent(agent) => agent.complete(request).await,
            Backend::Command(command) => command.complete(request).await,
            Backend::Lent { model, timeout } => {
                tokio::time::timeout(*timeout, model.complete(request))
                    .await
                    .unwrap_or(Err(ModelError::Timeout(timeout.as_secs())))
            }
        }
    }
}

impl Model for Engine {
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        Box::pin(async move {
            let role = Role::of(&request.schema_name);
            let model = self
                .models
                .for_call(role, request.model.as_deref())?
                .map(str::to_owned);
            // The level was chosen for the reviewer's model, and the others may not know it.
            let thinking = request
                .thinking
                .clone()
                .or(self.thinking.clone().filter(|_| role == Role::Reviewer));
            self.metered(self.call(&Request {
                model,
                thinking,
                ..request.clone()
            }))
            .await
        })
    }
}
