//! Finds what each engine needs in the environment and the settings.

use std::path::Path;
use std::time::Duration;

use autoreview_exchange::engine::{Agent, Api, Cli, Command, Launcher, Provider, SetupError};

use super::{Backend, EngineOverrides, Models, Name, TIMEOUT};
use crate::Context;
use crate::settings::Settings;

/// Why an engine cannot be used.
pub(super) enum Obstacle {
    /// Nothing of it is there. The text says what to do.
    NotSetUp(String),
    /// Part of it is there by chance, so `auto` may look further.
    Incidental(String),
    /// It was set up, wrongly. That is no reason to send the code to another provider.
    Fault(String),
}

pub(super) fn connect(
    name: Name,
    context: &Context,
    settings: &Settings,
    overrides: EngineOverrides<'_>,
) -> Result<Backend, Obstacle> {
    let timeout = overrides.timeout.unwrap_or(TIMEOUT);
    let api = |provider, url_variable: &str, key_variable: &str| {
        let key = context.env.get(key_variable);
        let api =
            Api::new(provider, context.env.get(url_variable), key, timeout).map_err(|error| {
                Obstacle::Fault(format!("check {url_variable} and {key_variable}: {error}"))
            })?;
        Ok(Backend::Api {
            api: Box::new(api),
            key_variable: key.map(|_| key_variable.to_owned()),
        })
    };
    let agent = |cli| match Agent::new(cli, launcher(context, overrides.root, timeout)) {
        Ok(agent) => Ok(Backend::Agent(Box::new(agent))),
        Err(SetupError::NotFound(_)) => Err(Obstacle::NotSetUp(format!(
            "install {cli}, put it on PATH and log in"
        ))),
        Err(error) => Err(Obstacle::Incidental(error.to_string())),
    };
    let is_set = |variable: &str| context.env.get(variable).is_some();
    let anthropic_key = &settings.anthropic_api_key_env;
    match name {
        Name::Anthropic if is_set(anthropic_key) => {
            api(Provider::Anthropic, "ANTHROPIC_BASE_URL", anthropic_key)
        }
        Name::Anthropic => Err(Obstacle::NotSetUp(format!("set {anthropic_key}"))),
        Name::Openai => match (is_set("OPENAI_BASE_URL"), is_set("OPENAI_API_KEY")) {
            (false, false) => {
                Err(Obstacle::NotSetUp("set OPENAI_API_KEY, or OPENAI_BASE_URL for a local model".into()))
            }
            (false, true) if !Models::are_named(settings, overrides.model) => Err(Obstacle::Incidental(
                "OPENAI_API_KEY is set but no model is; name one with --model or the `model` setting".into(),
            )),
            _ => api(Provider::Openai, "OPENAI_BASE_URL", "OPENAI_API_KEY"),
        },
        Name::Claude => agent(Cli::Claude),
        Name::Codex => agent(Cli::Codex),
        Name::Openclaw => agent(Cli::Openclaw),
        Name::Command if settings.command.is_empty() => {
            Err(Obstacle::NotSetUp("set `command` in aq's config.toml to your program".into()))
        }
        Name::Command => Command::new(&settings.command, launcher(context, overrides.root, timeout))
            .map(Backend::Command)
            .map_err(|error| Obstacle::Fault(error.to_string())),
        Name::Auto | Name::Host | Name::Offline => Err(Obstacle::Fault("it has no model of its own".into())),
    }
}

pub(super) fn launcher(context: &Context, root: Option<&Path>, timeout: Duration) -> Launcher {
    let launcher = Launcher::new(context.env.clone(), timeout);
    root.into_iter().fold(launcher, Launcher::outside)
}
