//! Tries, inside the running gateway, what the guards depend on. `aq doctor` reads the result.

use anyhow::{Result, bail};
use aq_core::model::{Model, Request};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc;

use super::event::{End, Probe};
use super::model::Remarks;
use super::roles::Roles;
use super::{Hook, compaction};
use crate::engines::{Choice, Role};
use crate::settings::Guard;
use crate::terminal;

/// What was found, or why it failed.
pub(crate) type Trial = Result<String, String>;

/// What aq found when the gateway ran it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Probed {
    /// The guards that are on, by the settings that the gateway has loaded.
    pub guards: Vec<Guard>,
    /// The model that answered as the reviewer, if a guard needs one.
    pub reviewer: Option<Trial>,
    /// The models of the loop's other roles.
    pub others: Option<Trial>,
    pub remarks: Vec<String>,
    /// The chat that got a test alert, if one was asked for.
    pub alert: Option<Trial>,
}

pub(super) async fn run(hook: &Hook, probe: Probe) -> Probed {
    let trial = |result: Result<String>| Some(result.map_err(|error| terminal::describe(&error)));
    let guards: Vec<Guard> = hook
        .settings
        .guards
        .iter()
        .copied()
        .filter(|guard| hook.is_on(*guard))
        .collect();
    let mut probed = Probed {
        guards,
        reviewer: None,
        others: None,
        remarks: Vec::new(),
        alert: None,
    };
    if hook.is_on(Guard::Loop) || hook.is_on(Guard::Review) {
        let (remarks, mut remarked) = mpsc::unbounded_channel();
        let end = End {
            fixers: probe.agents.keys().cloned().collect(),
            agents: probe.agents,
            ..End::default()
        };
        match models(hook, &end, remarks).await {
            Ok((reviewer, others)) => {
                (probed.reviewer, probed.others) = (Some(Ok(reviewer)), trial(others));
            }
            Err(error) => probed.reviewer = trial(Err(error)),
        }
        probed
            .remarks
            .extend(std::iter::from_fn(|| remarked.try_recv().ok()));
    }
    if probe.sends_alert {
        probed.alert = trial(alert(hook).await);
    }
    probed
}

/// Only a call shows that a model's grant and credentials work, so the reviewer's and the gatekeeper's get one.
async fn models(hook: &Hook, end: &End, remarks: Remarks) -> Result<(String, Result<String>)> {
    let engine = match Roles::new(hook, end, remarks)?.engine(hook, None)? {
        Choice::Engine(engine) => engine,
        Choice::Unavailable(why) => bail!(why),
        Choice::Offline | Choice::Host => {
            bail!("the engine has no model, so no change is reviewed")
        }
    };
    let answering = async |schema_name: &str| {
        let request = Request {
            schema_name: schema_name.to_owned(),
            schema: json!({"type": "object", "properties": {}, "required": [], "additionalProperties": false}),
            system: "This is a test of the connection.".to_owned(),
            prompt: "Answer {}.".to_owned(),
            model: None,
            thinking: None,
        };
        anyhow::Ok(
            engine
                .complete(&request)
                .await?
                .model
                .unwrap_or_else(|| engine.name.to_string()),
        )
    };
    let reviewer = answering("review").await?;
    let needs_trial =
        hook.is_on(Guard::Loop) && engine.model(Role::Gatekeeper) != engine.model(Role::Reviewer);
    let gatekeeper = if needs_trial {
        answering("decide").await
    } else {
        Ok(reviewer.clone())
    };
    let fixer = engine.model(Role::Fixer).unwrap_or(&reviewer);
    let others =
        gatekeeper.map(|gatekeeper| format!("{gatekeeper} decides, and {fixer} is set to fix"));
    Ok((reviewer, others))
}

async fn alert(hook: &Hook) -> Result<String> {
    let Some(chat) = &hook.settings.telegram_chat_id else {
        bail!("`telegramChatId` is not set")
    };
    compaction::alert(
        hook,
        chat,
        "aq: this is a test. Alerts about poor compactions will arrive here.",
    )
    .await?;
    Ok(chat.clone())
}
