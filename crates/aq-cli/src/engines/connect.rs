//! Finds what each engine needs in the environment and the settings.

use std::path::Path;
use std::time::Duration;

use aq_core::os::Env;
use autoreview_exchange::engine::{Agent, Api, Cli, Command, Launcher, Provider, SetupError};

use super::login::{self, Account, ClaudeConfig};
use super::{Backend, EngineOverrides, Models, Name};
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
    let connector = Connector {
        context,
        settings,
        overrides,
    };
    match name {
        Name::Anthropic => connector.anthropic(),
        Name::Openai => connector.openai(),
        Name::Claude => connector.agent(name, Cli::Claude),
        Name::Codex => connector.agent(name, Cli::Codex),
        Name::Openclaw => connector.agent(name, Cli::Openclaw),
        Name::Command => connector.command(),
        Name::Auto | Name::Host | Name::Offline => {
            Err(Obstacle::Fault("it has no model of its own".into()))
        }
    }
}

pub(super) fn launcher(env: &Env, root: Option<&Path>, timeout: Duration) -> Launcher {
    let launcher = Launcher::new(env.clone(), timeout);
    match root {
        Some(root) => launcher.outside(root),
        None => launcher,
    }
}

struct Connector<'a> {
    context: &'a Context,
    settings: &'a Settings,
    overrides: EngineOverrides<'a>,
}

impl Connector<'_> {
    fn anthropic(&self) -> Result<Backend, Obstacle> {
        let key_variable = &self.settings.anthropic_api_key_env;
        if !self.is_set(key_variable) {
            return Err(Obstacle::NotSetUp(format!("set {key_variable}")));
        }
        self.api(Provider::Anthropic, "ANTHROPIC_BASE_URL", key_variable)
    }

    fn openai(&self) -> Result<Backend, Obstacle> {
        let has_model = Models::are_named(self.settings, self.overrides.model);
        match (self.is_set("OPENAI_BASE_URL"), self.is_set("OPENAI_API_KEY")) {
            (false, false) => Err(Obstacle::NotSetUp(
                "set OPENAI_API_KEY, or OPENAI_BASE_URL for a local model".into(),
            )),
            (false, true) if !has_model => Err(Obstacle::Incidental(
                "OPENAI_API_KEY is set but no model is; name one with --model or the `model` setting"
                    .into(),
            )),
            _ => self.api(Provider::Openai, "OPENAI_BASE_URL", "OPENAI_API_KEY"),
        }
    }

    fn api(
        &self,
        provider: Provider,
        url_variable: &str,
        key_variable: &str,
    ) -> Result<Backend, Obstacle> {
        let url = self.context.env.get(url_variable);
        let key = self.context.env.get(key_variable);
        let api = Api::new(provider, url, key, self.overrides.timeout()).map_err(|error| {
            Obstacle::Fault(format!("check {url_variable} and {key_variable}: {error}"))
        })?;
        Ok(Backend::Api {
            api: Box::new(api),
            key_variable: key.map(|_| key_variable.to_owned()),
        })
    }

    fn agent(&self, name: Name, cli: Cli) -> Result<Backend, Obstacle> {
        let not_installed =
            || Obstacle::NotSetUp(format!("install {cli}, put it on PATH and log in"));
        let env = &self.context.env;
        if env.find_program(&cli.to_string(), None).is_none() {
            return Err(not_installed());
        }
        let session = self
            .overrides
            .session
            .filter(|session| session.engine == name);
        let account = match cli {
            Cli::Claude => {
                let insists = self.overrides.engine == Some(name);
                ClaudeConfig::read(env, &self.context.cwd, session.is_some()).account(insists)
            }
            Cli::Codex => login::find_codex(env, session),
            Cli::Openclaw => Ok(Account {
                env: env.clone(),
                ..Account::default()
            }),
        };
        let mut account = account.map_err(Obstacle::Fault)?;
        account.login.pass_env.clone_from(&self.settings.pass_env);
        match Agent::with_login(cli, self.launcher(&account.env), account.login.clone()) {
            Ok(agent) => Ok(Backend::Agent {
                agent: Box::new(agent),
                account: Box::new(account),
            }),
            Err(SetupError::NotFound(_)) => Err(not_installed()),
            Err(error) => Err(Obstacle::Incidental(error.to_string())),
        }
    }

    fn command(&self) -> Result<Backend, Obstacle> {
        if self.settings.command.is_empty() {
            let remedy = "set `command` in aq's config.toml to your program";
            return Err(Obstacle::NotSetUp(remedy.into()));
        }
        Command::new(&self.settings.command, self.launcher(&self.context.env))
            .map(|command| Backend::Command(Box::new(command)))
            .map_err(|error| Obstacle::Fault(error.to_string()))
    }

    fn launcher(&self, env: &Env) -> Launcher {
        launcher(env, self.overrides.root, self.overrides.timeout())
    }

    fn is_set(&self, variable: &str) -> bool {
        self.context.env.get(variable).is_some()
    }
}
