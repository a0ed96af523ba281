//! The host's models and agents, lent through the plugin.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request, ensure_read_whole};
use aq_core::text::{clip, one_line};
use autoreview_exchange::engine::instructions;
use autoreview_exchange::wire::{Completion, Guest, Kind};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};

use super::Hook;
use super::event::Agents;
use crate::engines::{self, Budget, Choice, Engine, EngineOverrides, Name};
use crate::settings::Settings;

/// The default of `reviewerAgentId`.
pub(crate) const REVIEWER_AGENT: &str = "code-reviewer";
/// The default of `fixerAgentId`.
const FIXER_AGENT: &str = "coder";

/// Takes what belongs on the record of a run, while it runs.
pub(super) type Remarks = mpsc::UnboundedSender<String>;

/// One of the host's agents, at work for a session.
#[derive(Clone)]
pub(super) struct Agent {
    pub id: String,
    /// Its own `provider/model`.
    pub model: String,
    caller: String,
    guest: Guest,
    remarks: Remarks,
    /// Whether its own model may serve for one that the settings prefer and the host declines.
    may_stand_in: bool,
    /// The models that the host has declined in this run, to any agent.
    declined: Arc<Mutex<Vec<String>>>,
    /// As a fixer: the model that the settings give that role, and the day's tokens.
    pub fixer_model: Option<String>,
    pub budget: Budget,
}

/// The host sent nothing to a provider.
#[derive(Deserialize)]
struct Declined {
    declined: Why,
    reason: String,
}

#[derive(PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Why {
    /// A policy rules the model out.
    Forbidden,
    /// The host has no such model, or no credentials for it.
    Absent,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply {
    Declined(Declined),
    Completed {
        stop_reason: Option<String>,
        #[serde(flatten)]
        completion: Completion,
    },
}

/// An agent's model without its tools.
#[derive(Clone)]
pub(super) struct HostModel {
    agent: Agent,
    /// The model that the call asked for by name. No other stands in for it.
    explicit: Option<String>,
    /// The Anthropic API, for a host that lends no model.
    spare: Option<Arc<Engine>>,
}

impl Agent {
    /// The agent that reviews for the hook's session.
    pub(super) fn reviewer(hook: &Hook, agents: &Agents, remarks: Remarks) -> Result<Self> {
        let caller = hook.session.agent().to_owned();
        let model = agents
            .get(&caller)
            .with_context(|| format!("OpenClaw has no agent `{caller}`"))?
            .clone();
        let guest = hook.guest.clone();
        let session = Self {
            id: caller.clone(),
            model,
            caller,
            guest,
            remarks,
            may_stand_in: true,
            declined: Arc::default(),
            fixer_model: None,
            budget: Budget::default(),
        };
        let set = hook.settings.reviewer_agent_id.as_deref();
        session.colleague(hook, agents, "reviewerAgentId", set, REVIEWER_AGENT)
    }

    /// The agent that fixes what this one finds.
    pub(super) fn fixer(&self, hook: &Hook, agents: &Agents) -> Result<Self> {
        let set = hook.settings.fixer_agent_id.as_deref();
        let fixer = self.colleague(hook, agents, "fixerAgentId", set, FIXER_AGENT)?;
        Ok(Self {
            fixer_model: engines::host_fixer_model(&hook.settings, &fixer.model)?,
            budget: Budget::open(&hook.context, &hook.settings)?,
            ..fixer
        })
    }

    fn colleague(
        &self,
        hook: &Hook,
        agents: &Agents,
        key: &str,
        set: Option<&str>,
        default: &str,
    ) -> Result<Self> {
        let wanted = set.unwrap_or(default).to_lowercase();
        let (id, model) = match agents.get_key_value(&wanted).ok_or(wanted) {
            Ok(found) => found,
            Err(wanted) if wanted == default => {
                self.remark(format!(
                    "{key}: there is no agent `{default}`, so the session's, `{}`, serves",
                    self.caller
                ));
                (
                    &self.caller,
                    agents.get(&self.caller).unwrap_or(&self.model),
                )
            }
            Err(wanted) => {
                bail!(
                    "`{key}` is `{wanted}`, and OpenClaw has no such agent; add it, or remove the setting"
                )
            }
        };
        let may_stand_in = hook
            .settings
            .allowed_models
            .as_ref()
            .is_none_or(|allowed| allowed.contains(model));
        Ok(Self {
            id: id.clone(),
            model: model.clone(),
            may_stand_in,
            ..self.clone()
        })
    }

    pub(super) fn remark(&self, text: String) {
        // Nobody listens once the run is on the record.
        let _ = self.remarks.send(text);
    }

    /// Has the host do `work` with `model`, or with the agent's own if the host declines that one beforehand.
    pub(super) async fn work(
        &self,
        kind: Kind,
        work: Value,
        model: Option<&str>,
    ) -> Result<Answer, ModelError> {
        self.attempt(kind, work, model, false)
            .await?
            .map_err(Declined::into_error)
    }

    async fn attempt(
        &self,
        kind: Kind,
        mut work: Value,
        model: Option<&str>,
        is_explicit: bool,
    ) -> Result<Result<Answer, Declined>, ModelError> {
        let wanted = model.map_or_else(|| self.model.clone(), with_provider);
        let has_stand_in = self.may_stand_in && !is_explicit && wanted != self.model;
        if !has_stand_in {
            return self.ask(kind, &mut work, &wanted).await;
        }
        if !self.declined.lock().await.contains(&wanted) {
            let Declined { reason, .. } = match self.ask(kind, &mut work, &wanted).await? {
                Ok(answer) => return Ok(Ok(answer)),
                Err(declined) => declined,
            };
            self.remark(format!(
                "{} serves for {wanted}, which OpenClaw declined: {}",
                self.model,
                clip(&reason, 200)
            ));
            self.declined.lock().await.push(wanted);
        }
        self.ask(kind, &mut work, &self.model).await
    }

    async fn ask(
        &self,
        kind: Kind,
        work: &mut Value,
        model: &str,
    ) -> Result<Result<Answer, Declined>, ModelError> {
        for (key, value) in [
            ("model", model),
            ("agent", &self.id),
            ("caller", &self.caller),
        ] {
            work[key] = value.into();
        }
        match self.guest.ask(kind, work).await? {
            Reply::Declined(declined) => Ok(Err(declined)),
            Reply::Completed {
                stop_reason,
                completion,
            } => match stop_reason.as_deref() {
                Some("length") => Err(ModelError::Truncated(Answer::from(completion).usage)),
                Some("error" | "aborted") => Err(ModelError::Unavailable(format!(
                    "OpenClaw's call to {} failed; see the gateway's log",
                    one_line(model)
                ))),
                _ => Ok(Ok(completion.into())),
            },
        }
    }
}

impl Declined {
    fn into_error(self) -> ModelError {
        let advice = match self.declined {
            Why::Forbidden => "to allow it, name it in aq's settings and run `aq install openclaw`",
            Why::Absent => {
                "give OpenClaw a model with credentials, or set the key that `anthropicApiKeyEnv` names"
            }
        };
        let reason = one_line(&clip(&aq_core::secrets::mask(&self.reason), 300)).into_owned();
        ModelError::Unavailable(format!(
            "OpenClaw does not lend the model ({reason}); {advice}"
        ))
    }
}

impl HostModel {
    /// `None` if the settings choose another engine than the host.
    pub(super) fn new(hook: &Hook, agent: &Agent, explicit: Option<&str>) -> Option<Self> {
        if !is_engine(&hook.settings) {
            return None;
        }
        let overrides = EngineOverrides {
            engine: Some(Name::Anthropic),
            ..EngineOverrides::default()
        };
        let spare = match engines::choose(&hook.context, &hook.settings, overrides) {
            Ok(Choice::Engine(engine)) => Some(Arc::new(engine.uncounted())),
            _ => None,
        };
        Some(Self {
            agent: agent.clone(),
            explicit: explicit.map(str::to_owned),
            spare,
        })
    }

    /// The hook's settings, with the agents' own models named for the roles that have none.
    pub(super) fn settings(&self, hook: &Hook, fixer: Option<&Agent>) -> Settings {
        let mut settings = hook.settings.clone();
        if settings.model.is_none() {
            settings
                .default_reviewer_model
                .get_or_insert_with(|| self.agent.model.clone());
            settings.default_fixer_model = settings
                .default_fixer_model
                .or(fixer.map(|agent| agent.model.clone()));
        }
        settings
    }
}

impl Model for HostModel {
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        Box::pin(async move {
            let is_explicit = self.explicit.is_some() && self.explicit == request.model;
            let call = json!({"system": instructions(request), "prompt": request.prompt, "thinking": request.thinking});
            let answer = self
                .agent
                .attempt(Kind::Model, call, request.model.as_deref(), is_explicit)
                .await?;
            match (answer, &self.spare) {
                (Ok(answer), _) => {
                    ensure_read_whole(&[&request.system, &request.prompt], answer.usage)?;
                    Ok(answer)
                }
                (
                    Err(Declined {
                        declined: Why::Absent,
                        ..
                    }),
                    Some(spare),
                ) if !is_explicit => {
                    self.agent.remark(format!(
                        "OpenClaw lends no model, so the engine is {}",
                        spare.billing()
                    ));
                    spare
                        .complete(&Request {
                            model: None,
                            ..request.clone()
                        })
                        .await
                }
                (Err(declined), _) => Err(declined.into_error()),
            }
        })
    }
}

/// The host takes a bare name for one of its default provider's, which Claude's models may not be.
pub(crate) fn with_provider(model: &str) -> String {
    if model.starts_with("claude-") {
        format!("anthropic/{model}")
    } else {
        model.to_owned()
    }
}

/// Whether the host's model reviews, as it does unless the settings name another engine.
pub(crate) fn is_engine(settings: &Settings) -> bool {
    matches!(
        settings.engine.as_deref(),
        None | Some("auto" | "host" | "openclaw")
    )
}
