//! What makes an engine's calls.

use std::time::Duration;

use aq_core::model::{Answer, Model, ModelError, Request};
use autoreview_exchange::engine::{Agent, Api, Command, Isolation};

use super::Name;
use super::login::Account;

pub(super) enum Backend {
    Api {
        api: Box<Api>,
        key_variable: Option<String>,
    },
    Agent {
        agent: Box<Agent>,
        account: Box<Account>,
    },
    Command(Box<Command>),
    /// A host's own model.
    Lent {
        model: Box<dyn Model>,
        timeout: Duration,
    },
}

impl Backend {
    pub(super) fn model(&self) -> &dyn Model {
        match self {
            Self::Api { api, .. } => &**api,
            Self::Agent { agent, .. } => &**agent,
            Self::Command(command) => &**command,
            Self::Lent { model, .. } => &**model,
        }
    }

    pub(super) async fn call(&self, request: &Request) -> Result<Answer, ModelError> {
        let call = self.model().complete(request);
        // The others keep their deadline themselves.
        let Self::Lent { timeout, .. } = self else {
            return call.await;
        };
        tokio::time::timeout(*timeout, call)
            .await
            .unwrap_or(Err(ModelError::Timeout(timeout.as_secs())))
    }

    pub(super) fn account(&self) -> Option<&Account> {
        match self {
            Self::Agent { account, .. } => Some(account),
            _ => None,
        }
    }

    pub(super) fn session_model(&self) -> Option<&str> {
        self.account()?.model.as_deref()
    }

    /// Whether a request for `model` would only show the code to a vendor that cannot answer it.
    /// A gateway may serve any model under any name.
    pub(super) fn surely_lacks(&self, engine: Name, model: &str) -> bool {
        // As in `qwen/qwen3-coder`, which an agent CLI may have through a custom provider.
        let is_third_partys = model.contains('/') && !model.starts_with("arn:");
        match self {
            Self::Api { api, .. } => {
                api.is_providers_own() && (is_third_partys || engine.cannot_serve(model))
            }
            Self::Agent { .. } => !is_third_partys && engine.cannot_serve(model),
            Self::Command(_) | Self::Lent { .. } => false,
        }
    }

    /// Who pays, as the end of a sentence.
    pub(super) fn payer(&self, engine: Name) -> String {
        match self {
            Self::Api { api, key_variable } => match key_variable {
                Some(key) => format!("billed to the key in {key} at {}", api.host()),
                None => format!("at {}, with no key", api.host()),
            },
            Self::Agent { account, .. } => match &account.payer {
                Some(payer) => format!("billed to {payer}"),
                None => format!("billed to the account that {engine} uses"),
            },
            Self::Command(_) => "your program from the `command` setting".into(),
            Self::Lent { .. } => "billed to the host's account".into(),
        }
    }

    /// It differs wherever the same request could reach another model. A host's model has none.
    pub(super) fn fingerprint(&self) -> Option<String> {
        match self {
            Self::Api { api, .. } => Some(api.fingerprint()),
            Self::Agent { agent, .. } => Some(agent.fingerprint().to_owned()),
            Self::Command(command) => Some(command.fingerprint().to_owned()),
            Self::Lent { .. } => None,
        }
    }

    pub(super) fn isolation(&self) -> Option<Isolation> {
        match self {
            Self::Api { .. } => Some(Isolation::Api),
            Self::Agent { agent, .. } => agent.isolation(),
            Self::Command(_) => Some(Isolation::Folder),
            Self::Lent { .. } => Some(Isolation::Host),
        }
    }
}
