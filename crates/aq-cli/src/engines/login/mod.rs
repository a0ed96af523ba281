//! Finds the account that Claude Code or Codex uses here, so that a review goes to the same one.

mod claude;
mod codex;
mod codex_args;

use std::path::Path;

use aq_core::os::Env;
use autoreview_exchange::engine::Login;

pub(super) use self::claude::ClaudeConfig;
pub(super) use self::codex::find as find_codex;
pub(crate) use self::codex::provider_variables as codex_provider_variables;
use super::Name;

/// The agent's session for which a review is made.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Session<'a> {
    /// The engine that runs the agent's own CLI.
    pub engine: Name,
    pub transcript: Option<&'a Path>,
    pub model: Option<&'a str>,
}

impl Session<'_> {
    /// A session of which only the agent is known.
    pub(crate) fn of(engine: Name) -> Self {
        Self {
            engine,
            transcript: None,
            model: None,
        }
    }
}

/// How an agent CLI reaches its model.
#[derive(Default)]
pub(super) struct Account {
    pub login: Login,
    /// The environment in which it starts.
    pub env: Env,
    /// Who pays, where the files and variables show it.
    pub payer: Option<String>,
    /// The model to use if the settings name none.
    pub model: Option<String>,
    /// Why it is sure to fail, and what to do about that.
    pub problem: Option<String>,
    /// What belongs on the record of the run.
    pub note: Option<String>,
}

/// The environment that a hook of the agent will get, for a process that is no such hook.
pub(crate) fn hook_env(engine: Name, env: &Env, project: &Path) -> Env {
    match engine {
        Name::Claude => claude::hook_env(env, project),
        _ => env.clone(),
    }
}

/// Whether the user's login rests on a variable that the agent keeps from its hooks.
pub(crate) fn is_hidden_from_hooks(engine: Name, env: &Env) -> bool {
    engine == Name::Claude && env.get(claude::OAUTH_TOKEN).is_some()
}
