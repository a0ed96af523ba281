//! `codex exec`, which has no one switch for "no tools".

use std::path::{Path, PathBuf};

use aq_core::model::{Answer, ModelError, Request, Usage};
use aq_core::os::Host;
use serde_json::{Value, json};

use super::{Agent, CallFolder, Invocation, Outcome, Spec, strings};
use crate::engine::{NESTED, tokens};

pub(super) const SPEC: Spec = Spec {
    program: "codex",
    variables: &[
        "CODEX_HOME",
        "CODEX_API_KEY",
        "CODEX_CA_CERTIFICATE",
        "CODEX_SQLITE_HOME",
        "CODEX_ACCESS_TOKEN",
        "CODEX_OSS_*",
        "OPENAI_*",
        "AWS_*",
        "AZURE_*",
    ],
    fixed: &[],
    concurrency: 4,
    paths: |env| {
        let home = Host::Codex.folder(env).unwrap_or_default();
        vec![home.join("config.toml"), home]
    },
};

/// Off for reviewer and editor alike. Unlike `--disable`, a setting may name a feature that a version lacks.
const NO_EXTRAS: &[&str] = &[
    "features.hooks=false",
    "features.plugins=false",
    "features.apps=false",
    "features.multi_agent=false",
    "features.goals=false",
    "features.memories=false",
    "features.image_generation=false",
    "features.browser_use=false",
    "features.computer_use=false",
    "features.tool_suggest=false",
    "features.sleep_tool=false",
    "features.shell_snapshot=false",
    "features.unbounded_connection_retries=false",
    "agents.enabled=false",
    "skills.include_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
    "web_search=\"disabled\"",
    "approval_policy=\"never\"",
    "notify=[]",
];

const NO_PROJECT: &[&str] = &[
    "features.shell_tool=false",
    "features.view_image=false",
    "project_doc_max_bytes=0",
    "developer_instructions=\"\"",
    "include_environment_context=false",
    "include_permissions_instructions=false",
];

/// The files in Codex's folder that hold the user's standing instructions.
const INSTRUCTIONS: [&str; 2] = ["AGENTS.md", "AGENTS.override.md"];

/// How the names of Codex's providers for Amazon Bedrock start.
const BEDROCK: &str = "amazon-bedrock";

/// The kinds of item that are only words. Those of type `error` are warnings.
const WORDS: [&str; 4] = ["agent_message", "reasoning", "todo_list", "error"];

pub(super) async fn reviewer(
    agent: &Agent,
    folder: &CallFolder,
    request: &Request,
) -> Result<Invocation, ModelError> {
    let ask_codex = async || {
        let work = folder.work();
        let (catalogue, servers) =
            tokio::try_join!(catalogue(agent, folder), servers(agent, folder, &work))?;
        Ok(json!({"catalogue": catalogue, "servers": servers}))
    };
    let report = agent.self_report.get_or_try_init(ask_codex).await?;
    let schema = folder.write("schema.json", &request.schema.to_string())?;
    let system = folder.write("system.md", &request.system)?;
    let models = folder.write("models.json", &report["catalogue"].to_string())?;

    let mut args = exec(agent, "read-only", &report["servers"])?;
    args.extend(strings(&["--output-schema", &schema]));
    args.extend(NO_PROJECT.iter().flat_map(|setting| config(setting)));
    args.extend(config_text("model_instructions_file", &system));
    args.extend(config_text("model_catalog_json", &models));
    if let Some(level) = &request.thinking {
        args.extend(config_text("model_reasoning_effort", level));
    }
    let env = match home_without_instructions(agent, folder)? {
        Some(home) => agent.env.clone().with("CODEX_HOME", home),
        None => agent.env.clone(),
    };
    Ok((args, env))
}

/// A stand-in for Codex's folder that links to all of it but the user's `AGENTS.md`, if there is one.
///
/// Codex sends that file with every request, and has no setting against it. It renews its login by writing
/// through the link. A login in the keyring is filed under the folder's own path, and would not be found.
fn home_without_instructions(
    agent: &Agent,
    folder: &CallFolder,
) -> Result<Option<PathBuf>, ModelError> {
    let home = Host::Codex.folder(&agent.launcher.env).unwrap_or_default();
    let has_instructions = INSTRUCTIONS.iter().any(|name| home.join(name).exists());
    let names_the_keyring = agent.config.lines().any(|line| {
        let is_the_setting = line.trim_start().starts_with("cli_auth_credentials_store");
        is_the_setting && (line.contains("keyring") || line.contains("auto"))
    });
    let may_use_keyring = names_the_keyring && !home.join("auth.json").exists();
    if !has_instructions || may_use_keyring {
        return Ok(None);
    }
    folder.link_all("codex", &home, &INSTRUCTIONS).map(Some)
}

pub(super) async fn editor(
    agent: &Agent,
    folder: &CallFolder,
    root: &Path,
) -> Result<Invocation, ModelError> {
    let mut args = exec(
        agent,
        "workspace-write",
        &servers(agent, folder, root).await?,
    )?;
    // It reads files through its shell, which has no use for the login.
    args.extend(config("shell_environment_policy.inherit=\"core\""));
    args.extend(config(&format!(
        "shell_environment_policy.set.{NESTED}=\"1\""
    )));
    Ok((args, agent.env.clone()))
}

fn exec(agent: &Agent, sandbox: &str, servers: &Value) -> Result<Vec<String>, ModelError> {
    let servers = servers.as_array().ok_or_else(unknown_version)?;
    let off: Vec<_> = servers
        .iter()
        .map(|server| format!("{}={{enabled=false}}", server["name"]))
        .collect();
    let mut args = strings(&[
        "exec",
        "--json",
        "--ephemeral",
        "--skip-git-repo-check",
        "--ignore-rules",
    ]);
    args.push(format!("--sandbox={sandbox}"));
    let login = &agent.login;
    args.extend(profile_flag(agent));
    args.extend(login.config.iter().flat_map(|setting| config(setting)));
    if let Some(provider) = &login.provider {
        args.extend(config_text("model_provider", provider));
    }
    args.extend(NO_EXTRAS.iter().flat_map(|setting| config(setting)));
    args.extend(config(&format!("mcp_servers={{{}}}", off.join(","))));
    Ok(args)
}

fn config(setting: &str) -> Vec<String> {
    strings(&["--config", setting])
}

fn config_text(key: &str, text: &str) -> Vec<String> {
    config(&format!("{key}={}", json!(text)))
}

fn profile_flag(agent: &Agent) -> Option<String> {
    let name = agent.login.profile.as_ref()?;
    Some(format!("--profile={name}"))
}

/// The MCP servers that Codex would start in `cwd`. Each has to be switched off by name.
async fn servers(agent: &Agent, folder: &CallFolder, cwd: &Path) -> Result<Value, ModelError> {
    let mut args = Vec::from_iter(profile_flag(agent));
    args.extend(strings(&[
        "mcp",
        "list",
        "--json",
        "--config=features.plugins=false",
        "--config=features.apps=false",
    ]));
    agent.query(folder, cwd, &args).await
}

/// Codex's catalogue of models, in which each has lost the tools that no setting removes.
async fn catalogue(agent: &Agent, folder: &CallFolder) -> Result<Value, ModelError> {
    let mut args = strings(&["debug", "models"]);
    // Bedrock has its own names for the models. Otherwise the bundled list spares a request.
    match agent.login.provider.as_deref() {
        Some(provider) if provider.starts_with(BEDROCK) => {
            args.extend(config_text("model_provider", provider));
        }
        None if agent.config.contains(BEDROCK) => {}
        _ => args.push("--bundled".into()),
    }
    let mut catalogue = agent.query(folder, &folder.work(), &args).await?;
    let models = catalogue
        .get_mut("models")
        .and_then(Value::as_array_mut)
        .ok_or_else(unknown_version)?;
    for model in models.iter_mut().filter_map(Value::as_object_mut) {
        for key in ["tool_mode", "apply_patch_tool_type", "multi_agent_version"] {
            model.insert(key.into(), Value::Null);
        }
        model.insert("experimental_supported_tools".into(), json!([]));
        model.insert("supports_search_tool".into(), false.into());
    }
    Ok(catalogue)
}

fn unknown_version() -> ModelError {
    ModelError::Unavailable(
        "aq cannot switch off the tools of this version of codex; choose another engine".into(),
    )
}

pub(super) fn read(stdout: &str, may_use_tools: bool) -> Outcome {
    let mut outcome = Outcome::silent();
    let mut text = String::new();
    for event in stdout
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
    {
        match (event["type"].as_str(), event["item"]["type"].as_str()) {
            (_, Some(kind)) if !may_use_tools && !WORDS.contains(&kind) => {
                return Outcome::UsedTools;
            }
            (Some("item.completed"), Some("agent_message")) => {
                event["item"]["text"]
                    .as_str()
                    .unwrap_or_default()
                    .clone_into(&mut text);
            }
            (Some("turn.completed"), _) => {
                let usage = &event["usage"];
                let usage = Usage::call(
                    tokens(usage, &["input_tokens"]),
                    tokens(usage, &["output_tokens"]),
                );
                outcome = Outcome::Answered(Answer {
                    text: std::mem::take(&mut text),
                    model: None,
                    usage,
                });
            }
            (Some("turn.failed"), _) => {
                outcome = match event["error"]["message"].as_str() {
                    Some(words) if words.contains("max_output_tokens") => {
                        Outcome::Unusable(ModelError::Truncated(Usage::call(0, 0)))
                    }
                    words => Outcome::Failed(words.map(str::to_owned), Usage::call(0, 0)),
                };
            }
            _ => {}
        }
    }
    outcome
}
