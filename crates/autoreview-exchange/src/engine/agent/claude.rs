//! `claude --print`.

use aq_core::model::{Answer, ModelError, Request, Usage};
use serde_json::Value;

use super::{Agent, Invocation, Outcome, Profile, Room, folder, strings};
use crate::engine::{quote, tokens};

pub(super) const PROFILE: Profile = Profile {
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
        "DISABLE_TELEMETRY",
        "DISABLE_ERROR_REPORTING",
        "DO_NOT_TRACK",
        "AWS_*",
        "CLOUD_ML_REGION",
        "VERTEX_REGION_*",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ],
    fixed: &[
        // Otherwise an `@path` in the change would send that file, tools or no tools.
        ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
        // A failure must not hand the work to a model that nobody chose for it.
        ("CLAUDE_CODE_NO_MODEL_FALLBACK", "1"),
        ("CLAUDE_CODE_MAX_RETRIES", "2"),
        ("DISABLE_AUTOUPDATER", "1"),
    ],
    parallel: 4,
    paths: |launcher| {
        let home = folder(launcher, "CLAUDE_CONFIG_DIR", ".claude");
        vec![
            home.join("settings.json"),
            home,
            launcher.expand("~/.claude.json"),
        ]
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
    room: &Room,
    request: &Request,
) -> Result<Invocation, ModelError> {
    let system = room.write("system.md", &request.system)?;
    let schema = request.schema.to_string();
    let mut args = strings(PLAIN);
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

pub(super) fn editor(agent: &Agent) -> Invocation {
    let tools = [
        "--tools=Read,Edit,Write,Glob,Grep",
        "--permission-mode=acceptEdits",
        "--max-turns=40",
    ];
    (strings(&[PLAIN, &tools].concat()), agent.env.clone())
}

pub(super) fn read(stdout: &str) -> Outcome {
    let result = match serde_json::from_str(stdout) {
        // With the `verbose` setting, it prints every event and the result last.
        Ok(Value::Array(mut events)) => events.pop().unwrap_or_default(),
        Ok(result) => result,
        Err(_) => return Outcome::Failed(None),
    };
    let usage = &result["usage"];
    let read = tokens(
        usage,
        &[
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        ],
    );
    let usage = Usage::call(read, tokens(usage, &["output_tokens"]));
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
            return Outcome::Failed(words.map(str::to_owned));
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
