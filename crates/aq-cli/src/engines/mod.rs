//! Chooses the engine before any work, and holds its calls to the user's policy.

mod budget;
mod connect;
mod engine;
mod models;
mod name;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use aq_core::model::Model;
use aq_core::os::Process;
use autoreview_exchange::engine::NESTED;

use self::budget::Budget;
use self::connect::{Obstacle, connect, launcher};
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
const AUTO: [Name; 6] = [
    Name::Command,
    Name::Anthropic,
    Name::Openai,
    Name::Claude,
    Name::Codex,
    Name::Openclaw,
];

/// What a caller asks for, over the settings.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EngineOverrides<'a> {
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
        Name::Auto => candidates(settings, overrides),
        name => vec![name],
    };
    let mut obstacles = Vec::new();
    for candidate in candidates {
        let cannot = |why| format!("the {candidate} engine cannot be used: {why}");
        match connect(candidate, context, settings, overrides) {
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
    overrides: EngineOverrides<'_>,
    model: impl Model + 'static,
) -> Result<Choice> {
    let backend = Backend::Lent {
        model: Box::new(model),
        timeout: overrides.timeout.unwrap_or(TIMEOUT),
    };
    assemble(Name::Host, backend, context, settings, overrides)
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

fn candidates(settings: &Settings, overrides: EngineOverrides<'_>) -> Vec<Name> {
    let model = overrides.model.or(settings.model.as_deref());
    let mut names = AUTO.to_vec();
    names.sort_by_key(|&name| {
        (
            model.is_some_and(|model| name.cannot_serve(model)),
            name != Name::Command,
            Some(name) != overrides.prefer,
        )
    });
    names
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
    let (models, notes) = Models::resolve(name, settings, overrides.model)?;
    let budget = Budget::open(context, settings)?;
    Ok(match budget.check() {
        Ok(()) => Choice::Engine(Box::new(Engine::new(
            name, backend, models, budget, notes, settings, overrides,
        ))),
        Err(spent) => Choice::Unavailable(spent.to_string()),
    })
}
