//! Chooses the engine before any work, and holds its calls to the user's policy.

mod budget;
mod engine;
mod models;
mod name;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use aq_core::model::Model;
use aq_core::os::Process;
use autoreview_exchange::engine::{Agent, Api, Cli, Command, Launcher, NESTED, Provider, SetupError};

use self::budget::Budget;
use self::engine::Backend;
pub(crate) use self::engine::Engine;
use self::models::Models;
pub(crate) use self::models::Role;
pub(crate) use self::name::Name;
use crate::Context;
use crate::settings::Settings;

/// How long one call may take, retries included, unless the caller says.
const TIMEOUT: Duration = Duration::from_secs(600);

/// The order in which `auto` looks: what was set up for aq, then keys, which need no process, then logins.
const AUTO: [Name; 6] =
    [Name::Command, Name::Anthropic, Name::Openai, Name::Claude, Name::Codex, Name::Openclaw];

/// What a caller asks for, over the settings.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Wish<'a> {
    pub engine: Option<Name>,
    pub model: Option<&'a str>,
    pub thinking: Option<&'a str>,
    pub timeout: Option<Duration>,
    /// The agent whose hook is running: its login is known to work, so `auto` takes it before any key.
    pub prefer: Option<Name>,
    /// The repository. No engine inside it runs, and agent CLIs are kept out of it.
    pub root: Option<&'a Path>,
}

/// Who will read the change.
pub(crate) enum Choice {
    /// Only the built-in checks.
    Offline,
    /// The process that started aq, over the exchange.
    Host,
    Engine(Box<Engine>),
    /// Nobody can, for this reason.
    Unavailable(String),
}

/// Decides on the engine and its models. It starts no process and calls nobody.
pub(crate) fn choose(context: &Context, settings: &Settings, wish: Wish<'_>) -> Result<Choice> {
    let name = match wish.engine {
        Some(name) => name,
        None => Name::from_setting(settings.engine.as_deref())?,
    };
    let candidates = match name {
        Name::Offline => return Ok(Choice::Offline),
        Name::Host => return Ok(Choice::Host),
        Name::Auto => candidates(settings, wish),
        name => vec![name],
    };
    let mut obstacles = Vec::new();
    for candidate in candidates {
        match connect(candidate, context, settings, wish) {
            Ok(Some(backend)) => return assemble(candidate, backend, context, settings, wish),
            Ok(None) if name == Name::Auto => {}
            Ok(None) => {
                obstacles.push(format!("the {name} engine is not set up; {}", how_to(name, settings)))
            }
            Err(error) => {
                obstacles.push(format!("the {candidate} engine cannot be used: {error:#}"));
                // The code must not go to another provider because the one that was set up has a fault.
                if !is_incidental(candidate, &error) {
                    return Ok(Choice::Unavailable(obstacles.join("; ")));
                }
            }
        }
    }
    if name == Name::Auto {
        obstacles.push(format!(
            "no engine is set up; set {}, or OPENAI_BASE_URL for a local model, or install claude, codex or \
             openclaw (`--engine offline` runs the built-in checks alone)",
            settings.anthropic_api_key_env
        ));
    }
    Ok(Choice::Unavailable(obstacles.join("; ")))
}

/// Puts a host's own model under the same policy as any engine.
pub(crate) fn lent(
    context: &Context,
    settings: &Settings,
    wish: Wish<'_>,
    model: impl Model + 'static,
) -> Result<Choice> {
    let backend = Backend::Lent { model: Box::new(model), timeout: wish.timeout.unwrap_or(TIMEOUT) };
    assemble(Name::Host, backend, context, settings, wish)
}

/// A process for one of the user's own commands, under the rules that hold for an engine's.
pub(crate) fn program(
    context: &Context,
    command: &[String],
    root: Option<&Path>,
    timeout: Duration,
) -> Result<Process> {
    Ok(launcher(context, root, timeout).process(command)?)
}

/// Whether this process runs below one of aq's own reviewers or fixers.
pub(crate) fn is_nested(context: &Context) -> bool {
    context.env.get(NESTED).is_some()
}

fn candidates(settings: &Settings, wish: Wish<'_>) -> Vec<Name> {
    let model = wish.model.or(settings.model.as_deref());
    let mut names = AUTO.to_vec();
    names.sort_by_key(|&name| {
        (
            model.is_some_and(|model| name.cannot_serve(model)),
            name != Name::Command,
            Some(name) != wish.prefer,
        )
    });
    names
}

/// `None` if nothing of the engine is set up.
fn connect(name: Name, context: &Context, settings: &Settings, wish: Wish<'_>) -> Result<Option<Backend>> {
    let timeout = wish.timeout.unwrap_or(TIMEOUT);
    let api = |provider, url_variable: &str, key_variable: &str| {
        let key = context.env.get(key_variable);
        let api = Api::new(provider, context.env.get(url_variable), key, timeout)
            .with_context(|| format!("check {url_variable} and {key_variable}"))?;
        Ok(Some(Backend::Api { api: Box::new(api), key_variable: key.map(|_| key_variable.to_owned()) }))
    };
    let agent = |cli| match Agent::new(cli, launcher(context, wish.root, timeout)) {
        Err(SetupError::NotFound(_)) => Ok(None),
        found => Ok(Some(Backend::Agent(Box::new(found?)))),
    };
    let is_set = |variable: &str| context.env.get(variable).is_some();
    match name {
        Name::Anthropic if is_set(&settings.anthropic_api_key_env) => {
            api(Provider::Anthropic, "ANTHROPIC_BASE_URL", &settings.anthropic_api_key_env)
        }
        Name::Openai if is_set("OPENAI_BASE_URL") || is_set("OPENAI_API_KEY") => {
            ensure!(is_set("OPENAI_BASE_URL") || Models::are_named(settings, wish.model), NoModel);
            api(Provider::Openai, "OPENAI_BASE_URL", "OPENAI_API_KEY")
        }
        Name::Claude => agent(Cli::Claude),
        Name::Codex => agent(Cli::Codex),
        Name::Openclaw => agent(Cli::Openclaw),
        Name::Command if !settings.command.is_empty() => Ok(Some(Backend::Command(Command::new(
            &settings.command,
            launcher(context, wish.root, timeout),
        )?))),
        _ => Ok(None),
    }
}

fn assemble(
    name: Name,
    backend: Backend,
    context: &Context,
    settings: &Settings,
    wish: Wish<'_>,
) -> Result<Choice> {
    if let (Some(level), Some(levels)) = (wish.thinking, name.thinking_levels())
        && !levels.contains(&level)
    {
        bail!("the {name} engine has no thinking level `{level}`; choose from {}", levels.join(", "));
    }
    let (models, notes) = Models::resolve(name, settings, wish.model)?;
    let budget = Budget::open(context, settings)?;
    Ok(match budget.check() {
        Ok(()) => Choice::Engine(Box::new(Engine::new(name, backend, models, budget, notes, settings, wish))),
        Err(spent) => Choice::Unavailable(spent.to_string()),
    })
}

fn launcher(context: &Context, root: Option<&Path>, timeout: Duration) -> Launcher {
    let launcher = Launcher::new(context.env.clone(), timeout);
    root.into_iter().fold(launcher, Launcher::outside)
}

/// A key that is in the environment for other programs, and says nothing of which model to use.
#[derive(Debug)]
struct NoModel;

impl std::fmt::Display for NoModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("OPENAI_API_KEY is set but no model is; name one with --model or the `model` setting")
    }
}

/// Whether an engine only happens to be half there, so that `auto` may look further.
fn is_incidental(name: Name, error: &anyhow::Error) -> bool {
    error.is::<NoModel>() || matches!(name, Name::Claude | Name::Codex | Name::Openclaw)
}

fn how_to(name: Name, settings: &Settings) -> String {
    match name {
        Name::Anthropic => format!("set {}", settings.anthropic_api_key_env),
        Name::Openai => "set OPENAI_API_KEY, or OPENAI_BASE_URL for a local model".into(),
        Name::Command => "set `command` in aq's config.toml to your program".into(),
        _ => format!("install {name}, put it on PATH and log in"),
    }
}
