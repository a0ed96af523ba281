//! The five `optimizer_*` tools: the gate's verbs, in the gate's envelope.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use optimizer_gate::{Approver, Envelope, ErrorKind, Failure, Profile, Question};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Caller, Reply, Task, input};
use crate::gating::{Call, Step, Verb};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Audit {
    /// A config file to read in place of the agent's own.
    config: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Plan {
    /// minimal keeps the behaviour, balanced (the default) adds low risks, aggressive may lock the owner out.
    #[schemars(with = "Option<String>", extend("enum" = ["minimal", "balanced", "aggressive"]))]
    profile: Option<Profile>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Apply {
    /// The planId that optimizer_plan returned.
    plan_id: String,
    /// The ids of the proposals to apply. Leave it out for all of them.
    only: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Rollback {
    /// The backup to restore. Leave it out for the newest.
    backup_id: Option<String>,
    /// List the backups, and restore none.
    list: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Scan {
    /// A config file whose skills and plugins to read, in place of the agent's own.
    config: Option<PathBuf>,
}

/// A verb, and the config that the agent named for it.
pub(super) struct GateInput(Verb, Option<PathBuf>);

/// The input of one of the five tools.
pub(super) trait Input: DeserializeOwned {
    fn into_gate_input(self) -> Result<GateInput>;
}

impl Input for Audit {
    fn into_gate_input(self) -> Result<GateInput> {
        Ok(GateInput(Verb::Audit, self.config))
    }
}

impl Input for Plan {
    fn into_gate_input(self) -> Result<GateInput> {
        Ok(GateInput(
            Verb::Plan {
                profile: self.profile,
            },
            None,
        ))
    }
}

impl Input for Apply {
    fn into_gate_input(self) -> Result<GateInput> {
        Ok(GateInput(
            Verb::Apply {
                plan_id: self.plan_id,
                only: self.only,
            },
            None,
        ))
    }
}

impl Input for Rollback {
    fn into_gate_input(self) -> Result<GateInput> {
        let Self { backup_id, list } = self;
        ensure!(
            list != Some(true) || backup_id.is_none(),
            "give either list or backupId, and not both"
        );
        Ok(GateInput(
            if list == Some(true) {
                Verb::Backups
            } else {
                Verb::Rollback { backup_id }
            },
            None,
        ))
    }
}

impl Input for Scan {
    fn into_gate_input(self) -> Result<GateInput> {
        Ok(GateInput(Verb::Scan { paths: Vec::new() }, self.config))
    }
}

pub(super) fn parse<T: Input>(input: Value) -> Result<Task> {
    input::parse::<T>(input)?.into_gate_input().map(Task::Gate)
}

impl GateInput {
    pub(super) async fn run(self, caller: &Caller<'_>, approver: &impl Approver) -> Reply {
        if caller.sandbox.is_some() && self.1.is_some() {
            return usage("a sandboxed session cannot name a file of the host; leave out config");
        }
        reply(
            &self
                .call(caller)
                .run(caller.context, approver)
                .await
                .envelope,
        )
    }

    pub(super) async fn question(self, caller: &Caller<'_>) -> Option<Question> {
        // Starting any other verb would run it.
        if !matches!(self.0, Verb::Apply { .. } | Verb::Rollback { .. }) {
            return None;
        }
        match self.call(caller).start(caller.context).await.ok()? {
            Step::Ask(request) => Some(request.question().clone()),
            Step::Done(_) => None,
        }
    }

    fn call(self, caller: &Caller<'_>) -> Call {
        let Self(verb, config) = self;
        // A file that is named may be another host's.
        Call {
            verb,
            host: caller.host.filter(|_| config.is_none()),
            config,
            cli_path: None,
        }
    }
}

pub(super) fn usage(message: &str) -> Reply {
    reply(&Envelope::failure(
        Failure::new(ErrorKind::Usage, message),
        false,
    ))
}

fn reply(envelope: &Envelope) -> Reply {
    Reply {
        json: serde_json::json!(envelope),
        is_error: envelope.data.get("error").is_some(),
    }
}
