//! Chooses the engine before any work, and holds its calls to the user's policy.

mod auto;
mod backend;
mod budget;
mod connect;
mod engine;
mod hints;
mod login;
mod models;
mod name;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use aq_core::model::Model;
use aq_core::os::Process;
use autoreview_exchange::engine::NESTED;

use self::backend::Backend;
pub(crate) use self::budget::Budget;
use self::connect::{Obstacle, connect, launcher};
pub(crate) use self::engine::Engine;
pub(crate) use self::login::{Session, codex_provider_variables, hook_env, is_hidden_from_hooks};
use self::models::Models;
pub(crate) use self::models::Role;
pub(crate) use self::name::Name;
use crate::Context;
use crate::settings::Settings;

/// How long one call may take, retries included, unless the caller says.
const TIMEOUT: Duration = Duration::from_secs(600);

/// What a caller asks for, over the settings.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EngineOverrides<'a> {
    pub engine: Option<Name>,
    pub model: Option<&'a str>,
    pub thinking: Option<&'a str>,
    pub timeout: Option<Duration>,
    /// The agent's session, in its hook or its tool. `auto` then reviews on that session's account.
    pub session: Option<Session<'a>>,
    /// The repository. No engine inside it runs, and agent CLIs are kept out of it.
    pub root: Option<&'a Path>,
}

impl EngineOverrides<'_> {
    fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(TIMEOUT)
    }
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
pub(crate) fn choose(
    context: &Context,
    settings: &Settings,
    overrides: EngineOverrides<'_>,
) -> Result<Choice> {
    let name = match overrides.engine {
        Some(name) => name,
        None => Name::from_setting(settings.engine.as_deref())?,
    };
    let candidates = match name {
        Name::Offline => return Ok(Choice::Offline),
        Name::Host => return Ok(Choice::Host),
        Name::Auto => auto::candidates(context, settings, overrides),
        name => vec![name],
    };
    let model = auto::named_model(settings, overrides).unwrap_or_default();
    let mut obstacles = Vec::new();
    for candidate in candidates {
        let cannot = |why| format!("the {candidate} engine cannot be used: {why}");
        match connect(candidate, context, settings, overrides) {
            Ok(backend) if name == Name::Auto && backend.surely_lacks(candidate, model) => {
                obstacles.push(cannot(format!("it has no model `{model}`")));
            }
            Ok(backend) => return assemble(candidate, backend, context, settings, overrides),
            Err(Obstacle::NotSetUp(_)) if name == Name::Auto => {}
            Err(Obstacle::NotSetUp(remedy)) => {
                obstacles.push(format!("the {name} engine is not set up; {remedy}"));
            }
            Err(Obstacle::Incidental(why)) => obstacles.push(cannot(why)),
            Err(Obstacle::Fault(why)) => return Ok(Choice::Unavailable(cannot(why))),
        }
    }
    if name == Name::Auto {
        obstacles.push(nothing_is_set_up(settings, overrides));
    }
    Ok(Choice::Unavailable(obstacles.join("; ")))
}

/// Puts a host's own model under the same policy as any engine.
pub(crate) fn lent(
    context: &Context,
    settings: &Settings,
    overrides: EngineOverrides<'_>,
    model: impl Model + 'static,
) -> Result<Choice> {
    let backend = Backend::Lent {
        model: Box::new(model),
        timeout: overrides.timeout(),
    };
    assemble(Name::Host, backend, context, settings, overrides)
}

/// The model for a host's own fixer, whose model is `own` unless the settings name or allow only another.
pub(crate) fn host_fixer_model(settings: &Settings, own: &str) -> Result<Option<String>> {
    let mut settings = settings.clone();
    if settings.model.is_none() {
        settings.default_fixer_model.get_or_insert(own.to_owned());
    }
    let models = Models::resolve(Name::Host, &settings, None, None)?;
    Ok(models.get(Role::Fixer).map(str::to_owned))
}

/// A process for one of the user's own commands, under the rules that hold for an engine's.
pub(crate) fn program(
    context: &Context,
    command: &[String],
    root: Option<&Path>,
    timeout: Duration,
) -> Result<Process> {
    Ok(launcher(&context.env, root, timeout).process(command)?)
}

/// Whether this process runs below one of aq's own reviewers or fixers.
pub(crate) fn is_nested(context: &Context) -> bool {
    context.env.get(NESTED).is_some()
}

/// Why `auto` found nothing.
fn nothing_is_set_up(settings: &Settings, overrides: EngineOverrides<'_>) -> String {
    match overrides.session.map(|session| session.engine) {
        Some(own @ (Name::Claude | Name::Codex)) => format!(
            "no engine is set up: `{own}` is not on PATH, and aq sends a session's code to no other provider \
             unless `engine` names it"
        ),
        _ => format!(
            "no engine is set up; set {}, or OPENAI_BASE_URL for a local model, or install claude, codex or \
             openclaw (`--engine offline` runs the built-in checks alone)",
            settings.anthropic_api_key_env
        ),
    }
}

fn assemble(
    name: Name,
    backend: Backend,
    context: &Context,
    settings: &Settings,
    overrides: EngineOverrides<'_>,
) -> Result<Choice> {
    if let (Some(level), Some(levels)) = (overrides.thinking, name.thinking_levels())
        && !levels.contains(&level)
    {
        bail!(
            "the {name} engine has no thinking level `{level}`; choose from {}",
            levels.join(", ")
        );
    }
    let models = Models::resolve(name, settings, overrides.model, backend.session_model())?;
    let budget = Budget::open(context, settings)?;
    if let Some(reason) = budget.exhausted()? {
        return Ok(Choice::Unavailable(reason));
    }
    let engine = Engine::new(name, backend, models, budget, settings, overrides);
    tracing::debug!("the engine is {}", engine.billing());
    Ok(Choice::Engine(Box::new(engine)))
}
