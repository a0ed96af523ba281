//! `claude --print`.

use aq_core::model::{Answer, ModelError, Request};
use aq_core::os::Host;
use serde_json::{Value, json};

use super::{Agent, CallFolder, Invocation, Outcome, Spec, strings};
use crate::engine::{anthropic_usage, quote};

pub(super) const SPEC: Spec = Spec {
    program: "claude",
    variables: &[
        "ANTHROPIC_*",
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_OAUTH_*",
        "CLAUDE_CODE_USE_*",
        "CLAUDE_CODE_SKIP_*",
        "CLAUDE_CODE_CLIENT_*",
        "CLAUDE_CODE_DISABLE_*",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
        "CLAUDE_CODE_API_KEY_HELPER_TTL_MS",
        "CLAUDE_CODE_CERT_STORE",
        "CLAUDE_CODE_PROXY_*",
        "DISABLE_TELEMETRY",
        "DISABLE_ERROR_REPORTING",
        "DO_NOT_TRACK",
        "AWS_*",
        "CLOUD_ML_REGION",
        "VERTEX_REGION_*",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "GOOGLE_CLOUD_*",
        "GCLOUD_PROJECT",
        "GCE_METADATA_*",
        "METADATA_SERVER_DETECTION",
        "CLOUDSDK_*",
        "AZURE_*",
        // Azure's managed identities.
        "IDENTITY_*",
        "MSI_*",
    ],
    fixed: &[
        // Otherwise an `@path` in the change would send that file, tools or no tools.
        ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
        // A failure must not hand the work to a model that nobody chose for it.
        ("CLAUDE_CODE_NO_MODEL_FALLBACK", "1"),
        ("CLAUDE_CODE_MAX_RETRIES", "2"),
        ("DISABLE_AUTOUPDATER", "1"),
    ],
    concurrency: 4,
    paths: |env| {
        let folder = Host::ClaudeCode.folder(env).unwrap_or_default();
        let account_file = Host::ClaudeCode.servers_file(env).unwrap_or_default();
        vec![folder.join("settings.json"), folder, account_file]
    },
};

/// `--bare` would be stricter, but it drops a subscription's login. A project's settings could name
/// another endpoint, or a program to fetch the key.
const PLAIN: &[&str] = &[
    "--print",
    "--output-format=json",
    "--safe-mode",
    "--setting-sources=user",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
];

pub(super) fn reviewer(
    agent: &Agent,
    folder: &CallFolder,
    request: &Request,
) -> Result<Invocation, ModelError> {
    let system = folder.write("system.md", &request.system)?;
    let schema = without_required_lookups(request.schema.clone()).to_string();
    let mut args = strings(PLAIN);
    args.extend(pinned_settings(agent, folder)?);
    args.extend(strings(&[
        "--tools",
        "",
        "--system-prompt-file",
        &system,
        "--json-schema",
        &schema,
    ]));
    args.extend(
        request
            .thinking
            .iter()
            .map(|level| format!("--effort={level}")),
    );
    Ok((args, agent.env.clone()))
}

/// Claude Code has the model answer again if a required field is missing, and an answer may leave this one out.
fn without_required_lookups(mut schema: Value) -> Value {
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name != "lookups");
    }
    schema
}

pub(super) fn editor(agent: &Agent, folder: &CallFolder) -> Result<Invocation, ModelError> {
    let tools = [
        "--tools=Read,Edit,Write,Glob,Grep",
        "--permission-mode=acceptEdits",
        "--max-turns=40",
    ];
    let mut args = strings(&[PLAIN, &tools].concat());
    args.extend(pinned_settings(agent, folder)?);
    Ok((args, agent.env.clone()))
}

pub(super) fn login_status(agent: &Agent, folder: &CallFolder) -> Result<Invocation, ModelError> {
    let mut args = Vec::from_iter(pinned_settings(agent, folder)?);
    args.extend(strings(&["auth", "status"]));
    Ok((args, agent.env.clone()))
}

/// The `env` of the user's settings overrides the environment, and only other settings override that.
/// They go in a file, since they may hold a key.
fn pinned_settings(agent: &Agent, folder: &CallFolder) -> Result<Option<String>, ModelError> {
    let pinned = &agent.login.pinned_env;
    if pinned.is_empty() {
        return Ok(None);
    }
    let file = folder.write("settings.json", &json!({"env": pinned}).to_string())?;
    Ok(Some(format!("--settings={file}")))
}

pub(super) fn read(stdout: &str) -> Outcome {
    let result = match serde_json::from_str(stdout) {
        // With the `verbose` setting, it prints every event and the result last.
        Ok(Value::Array(mut events)) => events.pop().unwrap_or_default(),
        Ok(result) => result,
        Err(_) => return Outcome::silent(),
    };
    let usage = anthropic_usage(&result["usage"]);
    let words = result["result"].as_str();
    match result["stop_reason"].as_str() {
        Some("max_tokens") => return Outcome::Unusable(ModelError::Truncated(usage)),
        Some("refusal") => {
            return Outcome::Unusable(ModelError::Refused(quote(words.unwrap_or_default()), usage));
        }
        _ if result["is_error"] != false => {
            let words = words
                .or(result["errors"][0].as_str())
                .or(result["subtype"].as_str());
            return Outcome::Failed(words.map(str::to_owned), usage);
        }
        _ => {}
    }
    let models = result["modelUsage"].as_object().into_iter().flatten();
    Outcome::Answered(Answer {
        text: match &result["structured_output"] {
            Value::Null => words.unwrap_or_default().to_owned(),
            answer => answer.to_string(),
        },
        model: models
            .max_by_key(|(_, usage)| usage["outputTokens"].as_u64())
            .map(|(name, _)| quote(name)),
        usage,
    })
}
