//! Who will review, in a hook of Claude Code or Codex above all, and who will pay.

use std::time::Duration;

use aq_core::os::{Env, work_tree_root};

use super::Check;
use crate::engines::{self, Choice, Engine, EngineOverrides, Name, Role, Session};
use crate::{Context, terminal};

const NAME: &str = "reviewer";
const STATUS_TIMEOUT: Duration = Duration::from_secs(60);

/// What files and variables say about the reviews of the host whose own CLI is `own`.
pub(crate) fn check_reviewer(context: &Context, own: Name) -> Check {
    match hook_engine(context, own) {
        Ok(engine) => describe(&engine, &context.env),
        Err(check) => check,
    }
}

/// As [`check_reviewer`], and asks the CLI for a login that only it can see.
pub(crate) async fn check_reviewer_login(context: &Context, own: Name) -> Check {
    let engine = match hook_engine(context, own) {
        Ok(engine) => engine,
        Err(check) => return check,
    };
    let check = describe(&engine, &context.env);
    if check.fix.is_some() || !engine.shows_no_login() {
        return check;
    }
    let cli = engine.name;
    let fix = format!("start `{cli}` and log in, or set `engine` in aq's settings");
    match engine.is_logged_in().await {
        Ok(true) => check,
        Ok(false) => Check::fail(NAME, format!("{cli} is not logged in"), fix),
        Err(error) => Check::not_checked(NAME, error.to_string(), fix),
    }
}

/// The check of the `command` setting, where there is one and none of the hosts' `checks` covers it.
pub(crate) fn check_command(context: &Context, checks: &[Check]) -> Option<Check> {
    let settings = context.settings().ok()?;
    if settings.command.is_empty() || checks.iter().any(|check| check.name == NAME) {
        return None;
    }
    let overrides = EngineOverrides {
        root: work_tree_root(&context.cwd),
        ..EngineOverrides::default()
    };
    let why = match engines::choose(context, &settings, overrides) {
        Ok(Choice::Engine(engine)) if engine.name == Name::Command => {
            return Some(describe(&engine, &context.env));
        }
        Ok(Choice::Engine(_) | Choice::Offline | Choice::Host) => return None,
        Ok(Choice::Unavailable(why)) => why,
        Err(error) => terminal::describe(&error),
    };
    Some(Check::fail(
        NAME,
        why,
        "correct `command` or `engine` in aq's settings",
    ))
}

/// The engine that a hook would choose here, or the whole check if it would choose none.
fn hook_engine(context: &Context, own: Name) -> Result<Box<Engine>, Check> {
    let hook_context = Context {
        env: engines::hook_env(own, &context.env, &context.cwd),
        cwd: context.cwd.clone(),
    };
    let overrides = EngineOverrides {
        session: Some(Session::of(own)),
        root: work_tree_root(&context.cwd),
        timeout: Some(STATUS_TIMEOUT),
        ..EngineOverrides::default()
    };
    let choice = context
        .settings()
        .and_then(|settings| engines::choose(&hook_context, &settings, overrides));
    let why = match choice {
        Ok(Choice::Engine(engine)) => return Ok(engine),
        Ok(Choice::Offline) => {
            let message = "the engine is `offline`: no model reads a change, so turns end as not reviewed and nothing is billed";
            return Err(Check::pass(NAME, message));
        }
        Ok(Choice::Host) => "the engine is `host`, and this host lends no model".to_owned(),
        Ok(Choice::Unavailable(why)) => why,
        Err(error) => terminal::describe(&error),
    };
    let fix = "put the host's CLI on PATH, or set `engine` in aq's settings";
    Err(Check::fail(NAME, why, fix))
}

/// `env` is the user's, of which a hook gets only a part.
fn describe(engine: &Engine, env: &Env) -> Check {
    if let Some(problem) = engine.login_problem() {
        return Check::fail(NAME, problem, "set it where you start the host");
    }
    if let Some(problem) = engine.start_problem() {
        return Check::fail(
            NAME,
            problem.to_string(),
            "correct `command` in aq's settings",
        );
    }
    let is_login_hidden = engines::is_hidden_from_hooks(engine.name, env);
    if is_login_hidden && engine.shows_no_login() {
        return Check::fail(
            NAME,
            "Claude Code keeps CLAUDE_CODE_OAUTH_TOKEN from its hooks, and there is no other login",
            "run `claude auth login`, or put the token under `env` in your own settings.json",
        );
    }
    let mut message = format!("reviews go to {}", engine.billing());
    let gatekeeper = engine.model(Role::Gatekeeper);
    if let Some(model) = gatekeeper.filter(|_| gatekeeper != engine.model(Role::Reviewer)) {
        message += &format!(", as is the gatekeeper ({model})");
    }
    if is_login_hidden {
        message += "; hooks do not get the CLAUDE_CODE_OAUTH_TOKEN of your shell";
    }
    Check::pass(NAME, message)
}
