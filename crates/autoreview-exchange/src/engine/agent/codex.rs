//! `codex exec`, which has no one switch for "no tools".

use std::path::Path;

use aq_core::model::{Answer, ModelError, Request, Usage};
use serde_json::{Value, json};

use super::{Agent, Invocation, Outcome, Profile, Room, folder, strings};
use crate::engine::{NESTED, tokens};

pub(super) const PROFILE: Profile = Profile {
    program: "codex",
    variables: &[
        "CODEX_HOME",
        "CODEX_API_KEY",
        "CODEX_CA_CERTIFICATE",
        "CODEX_SQLITE_HOME",
        "OPENAI_*",
    ],
    fixed: &[],
    parallel: 4,
    paths: |launcher| {
        let home = folder(launcher, "CODEX_HOME", ".codex");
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

/// The kinds of item that are only words. Those of type `error` are warnings.
const WORDS: [&str; 4] = ["agent_message", "reasoning", "todo_list", "error"];

pub(super) async fn reviewer(
    agent: &Agent,
    room: &Room,
    request: &Request,
) -> Result<Invocation, ModelError> {
    let survey = agent.survey.get_or_try_init(async || {
        let work = room.work();
        let (catalogue, servers) =
            tokio::try_join!(catalogue(agent, room), servers(agent, room, &work))?;
        Ok(json!({"catalogue": catalogue, "servers": servers}))
    });
    let survey = survey.await?;
    let schema = room.write("schema.json", &request.schema.to_string())?;
    let mut args = exec("read-only", &survey["servers"])?;
    args.extend(strings(&["--output-schema", &schema]));
    args.extend(NO_PROJECT.iter().flat_map(|setting| config(setting)));
    let texts = [
        (
            "model_instructions_file",
            Some(room.write("system.md", &request.system)?),
        ),
        (
            "model_catalog_json",
            Some(room.write("models.json", &survey["catalogue"].to_string())?),
        ),
        ("model_reasoning_effort", request.thinking.clone()),
    ];
    for (key, text) in texts {
        args.extend(
            text.iter()
                .flat_map(|text| config(&format!("{key}={}", json!(text)))),
        );
    }
    Ok((args, agent.env.clone()))
}

pub(super) async fn editor(
    agent: &Agent,
    room: &Room,
    root: &Path,
) -> Result<Invocation, ModelError> {
    let mut args = exec("workspace-write", &servers(agent, room, root).await?)?;
    // It reads files through its shell, which has no use for the login.
    args.extend(config("shell_environment_policy.inherit=\"core\""));
    args.extend(config(&format!(
        "shell_environment_policy.set.{NESTED}=\"1\""
    )));
    Ok((args, agent.env.clone()))
}

fn exec(sandbox: &str, servers: &Value) -> Result<Vec<String>, ModelError> {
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
    args.extend(NO_EXTRAS.iter().flat_map(|setting| config(setting)));
    args.extend(config(&format!("mcp_servers={{{}}}", off.join(","))));
    Ok(args)
}

fn config(setting: &str) -> Vec<String> {
    strings(&["--config", setting])
}

/// The MCP servers that Codex would start in `folder`. Each has to be switched off by name.
async fn servers(agent: &Agent, room: &Room, folder: &Path) -> Result<Value, ModelError> {
    let args = [
        "mcp",
        "list",
        "--json",
        "--config=features.plugins=false",
        "--config=features.apps=false",
    ];
    agent.query(room, folder, &args).await
}

/// Codex's catalogue of models, in which each has lost the tools that no setting removes.
async fn catalogue(agent: &Agent, room: &Room) -> Result<Value, ModelError> {
    let mut catalogue = agent
        .query(room, &room.work(), &["debug", "models", "--bundled"])
        .await?;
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
    let mut outcome = Outcome::Failed(None);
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
                    words => Outcome::Failed(words.map(str::to_owned)),
                };
            }
            _ => {}
        }
    }
    outcome
}
