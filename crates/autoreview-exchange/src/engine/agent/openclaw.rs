//! `openclaw agent exec`, under a config that includes the user's and takes the tools away.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use aq_core::model::{Answer, ModelError, Request, Usage};
use aq_core::os::{Env, Host};
use serde_json::{Value, json};

use super::{Agent, CallFolder, Invocation, Outcome, Spec, strings};
use crate::engine::{instructions, quote, tokens};

const INCLUDE_ROOTS: &str = "OPENCLAW_INCLUDE_ROOTS";

pub(super) const SPEC: Spec = Spec {
    program: "openclaw",
    variables: &[
        "OPENCLAW_HOME",
        "OPENCLAW_STATE_DIR",
        "OPENCLAW_CONFIG_PATH",
        "OPENCLAW_PROFILE",
        INCLUDE_ROOTS,
        "OPENCLAW_OFFLINE",
        "OPENCLAW_NO_AUTO_UPDATE",
        "ANTHROPIC_*",
        "OPENAI_*",
        "OPENROUTER_*",
        "GEMINI_*",
        "GOOGLE_*",
        "AWS_*",
        "AZURE_*",
        "DEEPSEEK_*",
        "GROQ_*",
        "MISTRAL_*",
        "OLLAMA_*",
        "XAI_*",
    ],
    // It would otherwise start itself again outside its process group, where no deadline reaches.
    fixed: &[("OPENCLAW_NO_RESPAWN", "1")],
    // Each takes most of a gigabyte.
    concurrency: 2,
    paths,
};

fn paths(env: &Env) -> Vec<PathBuf> {
    let state = Host::OpenClaw.folder(env).unwrap_or_default();
    let config = match env.path("OPENCLAW_CONFIG_PATH") {
        Some(file) => Host::OpenClaw.expand(file, env),
        None => state.join("openclaw.json"),
    };
    vec![config, state]
}

pub(super) async fn reviewer(
    agent: &Agent,
    folder: &CallFolder,
    request: &Request,
) -> Result<Invocation, ModelError> {
    let mut overlay = json!({
        "tools": {"deny": ["*"]},
        "agents": {"defaults": {"skills": [], "contextInjection": "never", "sandbox": {"mode": "off"}}},
    });
    let mut env = agent.env.clone();
    if let Some(config) = agent.paths.first().filter(|config| config.is_file()) {
        // An include appends to a list, so a list is emptied in two steps: to null, then to `[]`.
        let agents = agent
            .self_report
            .get_or_try_init(|| agents(agent, folder))
            .await?;
        let mut reset = json!({});
        replace_fallbacks(agents, &mut reset, &Value::Null);
        replace_fallbacks(agents, &mut overlay, &json!([]));
        overlay["$include"] = json!([
            config.to_string_lossy(),
            folder.write("reset.json", &reset.to_string())?
        ]);
        let roots = include_roots(config, &env);
        env = env.with(INCLUDE_ROOTS, roots);
    }
    let overlay = folder.write("openclaw.json", &overlay.to_string())?;
    let mut args = strings(&[
        "agent",
        "exec",
        "--json",
        "--message-file",
        "-",
        "--config",
        &overlay,
    ]);
    args.push(format!(
        "--timeout={}",
        agent.launcher.timeout.as_secs().max(1)
    ));
    args.extend(
        request
            .thinking
            .iter()
            .map(|level| format!("--thinking={level}")),
    );
    Ok((args, env))
}

/// The folders from which the overlay may include files. The user's folder is never written, so the overlay lies
/// elsewhere, and OpenClaw has to be told that it may include the user's config.
fn include_roots(config: &Path, env: &Env) -> OsString {
    let real_config = config.canonicalize().unwrap_or_default();
    let own = [config, &real_config].into_iter().filter_map(Path::parent);
    let users = std::env::split_paths(env.path(INCLUDE_ROOTS).unwrap_or(Path::new("")));
    let roots = own.map(Path::to_owned).chain(users);
    std::env::join_paths(roots.filter(|root| root.is_absolute())).unwrap_or_default()
}

/// The config's `agents`, if it may name fallback models: a failure must not hand the work to one of those.
/// Asking takes seconds, so a config that cannot have any is spared.
async fn agents(agent: &Agent, folder: &CallFolder) -> Result<Value, ModelError> {
    if !["fallbacks", "$include"]
        .iter()
        .any(|word| agent.config.contains(word))
    {
        return Ok(Value::Null);
    }
    agent
        .query(
            folder,
            &folder.work(),
            &strings(&["config", "get", "agents", "--json"]),
        )
        .await
}

/// Sets `value` in `config` wherever `agents` has a list of fallback models.
fn replace_fallbacks(agents: &Value, config: &mut Value, value: &Value) {
    let has_fallbacks = |agent: &Value| agent["model"]["fallbacks"].is_array();
    if has_fallbacks(&agents["defaults"]) {
        config["agents"]["defaults"]["model"]["fallbacks"] = value.clone();
    }
    for (id, _) in agents["entries"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, agent)| has_fallbacks(agent))
    {
        config["agents"]["entries"][id]["model"]["fallbacks"] = value.clone();
    }
}

/// The CLI takes neither a system prompt nor a schema.
pub(super) fn message(request: &Request) -> String {
    format!("{}\n\n{}", instructions(request), request.prompt)
}

pub(super) fn read(stdout: &str) -> Outcome {
    let Ok(result) = serde_json::from_str::<Value>(stdout) else {
        return Outcome::silent();
    };
    let tool_calls = tokens(&result["toolSummary"], &["calls"]);
    if tool_calls > tokens(&result["toolSummary"], &["failures"]) {
        return Outcome::UsedTools;
    }
    let usage = Usage::call(
        tokens(&result["usage"], &["input", "cacheRead", "cacheWrite"]),
        tokens(&result["usage"], &["output"]),
    );
    if result["ok"] != true {
        let words = result["error"]["message"].as_str().map(str::to_owned);
        return Outcome::Failed(words, usage);
    }
    let model = result["provider"].as_str().zip(result["model"].as_str());
    Outcome::Answered(Answer {
        text: result["final"].as_str().unwrap_or_default().to_owned(),
        model: model.map(|(provider, model)| quote(&format!("{provider}/{model}"))),
        usage,
    })
}
