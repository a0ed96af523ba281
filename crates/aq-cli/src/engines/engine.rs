//! The chosen engine.

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request, Usage};
use aq_core::text::one_line;
use autoreview_exchange::Report;
use autoreview_exchange::engine::{SetupError, instructions};
use tokio::sync::Semaphore;
use tracing::{Instrument as _, debug, debug_span};

use super::hints::with_hint;
use super::{Backend, Budget, EngineOverrides, Models, Name, Role};
use crate::masking;
use crate::settings::Settings;

/// One engine for a whole run. A request that names no model gets its role's, and none gets past
/// `allowedModels`, `maxConcurrency` or `maxTokensPerDay`.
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
    concurrency: usize,
    /// One permit for each call that may be under way. A call's deadline starts when it has one.
    permits: Semaphore,
    too_long: Mutex<Option<TooLong>>,
}

/// A request that did not fit its model. The other passes of a review are about as long, and are not sent.
struct TooLong {
    model: Option<String>,
    bytes: usize,
    message: String,
}

impl Engine {
    pub(super) fn new(
        name: Name,
        backend: Backend,
        models: Models,
        budget: Budget,
        settings: &Settings,
        overrides: EngineOverrides<'_>,
    ) -> Self {
        let endpoint = backend
            .fingerprint()
            .or_else(|| settings.reviewer_agent_id.clone())
            .unwrap_or_default();
        let model = models.get(Role::Reviewer);
        let thinking = overrides.thinking;
        let account_note = backend.account().and_then(|account| account.note.clone());
        let concurrency = settings
            .max_concurrency
            .unwrap_or(backend.model().concurrency());
        Self {
            name,
            notes: models.note.iter().cloned().chain(account_note).collect(),
            cache_key: format!("{name} {endpoint} {model:?} {thinking:?}"),
            backend,
            models,
            thinking: thinking.map(str::to_owned),
            budget,
            concurrency,
            permits: Semaphore::new(concurrency),
            too_long: Mutex::default(),
        }
    }

    /// For an engine that stands behind another, which counts the tokens.
    pub(crate) fn uncounted(self) -> Self {
        Self {
            budget: Budget::default(),
            ..self
        }
    }

    /// `None` if the engine chooses.
    pub(crate) fn model(&self, role: Role) -> Option<&str> {
        self.models.get(role)
    }

    /// A printable line that names the engine, the reviewer's model and who pays.
    pub(crate) fn billing(&self) -> String {
        let model = self
            .model(Role::Reviewer)
            .map(|model| format!(" ({model})"))
            .unwrap_or_default();
        let payer = self.backend.payer(self.name);
        one_line(&format!("{}{model}, {payer}", self.name)).into_owned()
    }

    /// Whether it is an agent CLI for which no file or variable shows a login. It may have one in a keyring.
    pub(crate) fn shows_no_login(&self) -> bool {
        let has_one_login = matches!(self.name, Name::Claude | Name::Codex);
        let account = self.backend.account();
        has_one_login && account.is_some_and(|account| account.payer.is_none())
    }

    /// Why its login is sure to fail, if it is.
    pub(crate) fn login_problem(&self) -> Option<&str> {
        self.backend.account()?.problem.as_deref()
    }

    /// Why the user's own program would not start, if that shows without starting it.
    pub(crate) fn start_problem(&self) -> Option<SetupError> {
        match &self.backend {
            Backend::Command(command) => command.check().err(),
            _ => None,
        }
    }

    /// Asks an agent CLI whether it is logged in. The other engines need no login.
    pub(crate) async fn is_logged_in(&self) -> Result<bool, ModelError> {
        match &self.backend {
            Backend::Agent { agent, .. } => agent.is_logged_in().await,
            _ => Ok(true),
        }
    }

    /// Puts on a finished report what only the engine knows.
    pub(crate) fn sign(&self, report: &mut Report) {
        report.engine = Some(self.name.to_string());
        report.isolation = self.backend.isolation().map(|kind| kind.to_string());
        if report.model.is_none() {
            report.model = self.model(Role::Reviewer).map(str::to_owned);
        }
        report.notes.retain(|note| !self.notes.contains(note));
        report.notes.extend_from_slice(&self.notes);
    }

    pub(crate) fn edits_in_place(&self) -> bool {
        matches!(&self.backend, Backend::Agent { agent, .. } if agent.can_edit())
    }

    /// Has an agent CLI edit the files under `root`, and gives its last words.
    pub(crate) async fn edit(
        &self,
        root: &Path,
        prompt: &str,
        model: Option<&str>,
        timeout: Duration,
    ) -> Result<Answer, ModelError> {
        let Backend::Agent { agent, .. } = &self.backend else {
            let message = format!("the {} engine cannot edit in place", self.name);
            return Err(ModelError::Unavailable(message));
        };
        let model = self.models.for_call(Role::Fixer, model)?;
        let edit = agent.edit(root, prompt, model, timeout);
        self.budget.spend(prompt.len(), edit).await
    }

    async fn call(&self, request: &Request) -> Result<Answer, ModelError> {
        if let Some(reason) = masking::gap() {
            return Err(ModelError::Unavailable(reason));
        }
        let role = Role::of(&request.schema_name);
        let model = self.models.for_call(role, request.model.as_deref())?;
        // The level was chosen for the reviewer's model, and the others may not know it.
        let usual_thinking = self.thinking.clone().filter(|_| role == Role::Reviewer);
        let request = Request {
            model: model.map(str::to_owned),
            thinking: request.thinking.clone().or(usual_thinking),
            prompt: masking::mask_output(&request.prompt).into_owned(),
            ..request.clone()
        };
        let bytes = instructions(&request).len() + request.prompt.len();

        let _permit = self.permits.acquire().await;
        self.refuse_if_too_long(model, bytes)?;
        debug!(model, bytes, "calling the model");
        let outcome = self.budget.spend(bytes, self.backend.call(&request)).await;

        let (alias, id) = role.default_model();
        let is_own_default = model == Some(alias) || model == Some(id);
        let outcome = outcome.map_err(|error| with_hint(error, role, is_own_default));
        if let Err(ModelError::PromptTooLong { message, .. }) = &outcome {
            *self.too_long.lock().unwrap_or_else(PoisonError::into_inner) = Some(TooLong {
                model: request.model,
                bytes,
                message: message.clone(),
            });
        }
        outcome
    }

    fn refuse_if_too_long(&self, model: Option<&str>, bytes: usize) -> Result<(), ModelError> {
        match &*self.too_long.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(failed) if failed.model.as_deref() == model && bytes >= failed.bytes * 9 / 10 => {
                Err(ModelError::PromptTooLong {
                    message: failed.message.clone(),
                    window: None,
                    usage: Usage::default(),
                })
            }
            _ => Ok(()),
        }
    }
}

impl Model for Engine {
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        let span = debug_span!("engine", name = %self.name, schema = request.schema_name);
        Box::pin(self.call(request).instrument(span))
    }

    fn concurrency(&self) -> usize {
        self.concurrency
    }
}
