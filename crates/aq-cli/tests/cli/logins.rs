//! Which account a review goes to. A script stands for each CLI here; the real ones are in the host tests.

use std::fs;

use serde_json::{Value, json};

use crate::engines::{edited, models_asked_of, server};
use crate::scratch::Scratch;

/// An agent CLI that fails, and keeps the arguments of its last call in `~/args`.
const RECORDING: &str = r#"case "$*" in *debug*) echo '{"models": []}'; exit;; *"mcp list"*) echo '[]'; exit;; esac
echo "$*" > ~/args; exit 1"#;

/// A turn that edits a file, and the hook's answer to its end.
fn turn(scratch: &Scratch, host: &str, more: &Value) -> String {
    let send = |name: &str| {
        let mut event = more.clone();
        event["hook_event_name"] = name.into();
        event["session_id"] = "s".into();
        event["prompt"] = "Change it.".into();
        event["cwd"] = json!(scratch.project);
        scratch
            .aq_with_stdin(&["hook", host], event.to_string())
            .stdout
    };
    send("UserPromptSubmit");
    let before = fs::read_to_string(scratch.project.join("a.py")).unwrap();
    scratch.write("a.py", before + "y = 3\n");
    send("Stop")
}

fn take_args(scratch: &Scratch) -> String {
    let file = scratch.home.join("args");
    let args = fs::read_to_string(&file).unwrap_or_default();
    let _ = fs::remove_file(file);
    args
}

fn engine_for(scratch: &Scratch, model: &[&str]) -> Value {
    scratch
        .aq(&[&["review", "--dry-run", "--json"], model].concat())
        .json()["engine"]
        .clone()
}

#[test]
fn auto_sends_claudes_own_names_to_no_other_vendor() {
    let mut scratch = edited();
    scratch
        .set("OPENAI_API_KEY", "key")
        .set("ANTHROPIC_API_KEY", "key");
    scratch.program("codex", RECORDING);
    let names = [
        "sonnet",
        "opus[1m]",
        "arn:aws:bedrock:us-east-1:1:application-inference-profile/a",
        "us.anthropic.claude-sonnet-4-6",
        "claude-sonnet-4-5@20250929",
    ];
    for name in names {
        assert_eq!(
            engine_for(&scratch, &["--model", name]),
            Value::Null,
            "{name}"
        );
    }
    assert_eq!(
        engine_for(&scratch, &["--model", "qwen/qwen3-coder"]),
        "codex"
    );
    scratch.program("claude", RECORDING);
    for name in names {
        assert_eq!(engine_for(&scratch, &["--model", name]), "claude", "{name}");
    }
}

#[test]
fn auto_prefers_claude_codes_cloud_provider_to_a_key() {
    let mut scratch = edited();
    scratch.program("claude", RECORDING);
    scratch
        .set("ANTHROPIC_API_KEY", "key")
        .set("CLAUDE_CODE_USE_BEDROCK", "0");
    assert_eq!(engine_for(&scratch, &[]), "anthropic");
    let settings = json!({"env": {"CLAUDE_CODE_USE_VERTEX": 1}});
    scratch.write(
        scratch.home.join(".claude/settings.json"),
        settings.to_string(),
    );
    assert_eq!(engine_for(&scratch, &[]), "claude");
}

#[test]
fn a_list_of_allowed_ids_keeps_them_in_place_of_the_aliases() {
    let scratch = edited();
    scratch.program("claude", RECORDING);
    scratch.settings(r#"allowedModels = ["claude-haiku-4-5-20251001", "claude-sonnet-4-6"]"#);
    assert_eq!(scratch.aq(&["review", "--json"]).json()["notes"], json!([]));
    assert!(take_args(&scratch).contains("--model=claude-sonnet-4-6"));
}

#[tokio::test]
async fn a_hook_without_its_cli_uses_the_sessions_key_and_no_other_provider() {
    let (mut scratch, openai, anthropic) = (edited(), server().await, server().await);
    scratch
        // A remote provider, which is reached only through the test's own proxy.
        .set("OPENAI_BASE_URL", "http://models.invalid/v1")
        .set("HTTP_PROXY", openai.uri())
        .set("ANTHROPIC_BASE_URL", anthropic.uri());
    let key = "sk-ant-api03-made-up-for-this-test-0123456789";
    scratch.set("ANTHROPIC_API_KEY", key);
    assert!(turn(&scratch, "codex", &json!({})).contains("`codex` is not on PATH"));

    let declined = json!({"customApiKeyResponses": {"rejected": [&key[key.len() - 20..]]}});
    let state = scratch.write(scratch.home.join(".claude.json"), declined.to_string());
    assert!(turn(&scratch, "claude-code", &json!({})).contains("`claude` is not on PATH"));
    assert!(models_asked_of(&anthropic).await.is_empty());

    fs::remove_file(state).unwrap();
    turn(&scratch, "claude-code", &json!({}));
    assert_eq!(models_asked_of(&anthropic).await.len(), 1);
    assert!(models_asked_of(&openai).await.is_empty());
}

#[test]
fn a_projects_key_helper_stops_the_review_unless_the_flag_insists() {
    let scratch = edited();
    scratch.program("claude", RECORDING);
    scratch.write(
        ".claude/settings.local.json",
        r#"{"apiKeyHelper": "work-key"}"#,
    );
    let ran = scratch.aq(&["review"]);
    assert!(
        ran.code == 2 && ran.stdout.contains("`apiKeyHelper`"),
        "{ran:#?}"
    );
    assert_eq!(take_args(&scratch), "");

    let report = scratch
        .aq(&["review", "--json", "--engine", "claude"])
        .json();
    assert!(report["notes"].to_string().contains("your own login pays"));
    assert_ne!(take_args(&scratch), "");
}

#[test]
fn a_codex_profile_is_told_by_the_transcript_and_never_guessed() {
    let scratch = edited();
    scratch.program("codex", RECORDING);
    let write =
        |name: &str, text: &str| scratch.write(scratch.home.join(".codex").join(name), text);
    write("config.toml", "model_provider = 'cloud'");
    let local = "model_provider = 'local'\nmodel_providers.local.base_url";
    write(
        "desk.config.toml",
        &format!("{local} = 'http://127.0.0.1:1'"),
    );
    let transcript = [
        json!({"type": "session_meta", "payload": {"model_provider": "cloud"}}),
        json!({"type": "event_msg", "payload": {"thread_settings": {"model_provider_id": "local"}}}),
    ];
    let transcript = write(
        "t.jsonl",
        &format!("{}\n{}\n", transcript[0], transcript[1]),
    );
    let event = json!({"transcript_path": transcript, "model": "qwen"});

    turn(&scratch, "codex", &event);
    let args = take_args(&scratch);
    for expected in ["--profile=desk", "model_provider=\"local\"", "--model=qwen"] {
        assert!(args.contains(expected), "{args}");
    }

    write(
        "lab.config.toml",
        &format!("{local} = 'http://127.0.0.1:2'"),
    );
    let answer = turn(&scratch, "codex", &event);
    assert!(
        answer.contains("the profile `desk` or on the profile `lab`"),
        "{answer}"
    );
    assert_eq!(take_args(&scratch), "");
}

#[test]
fn pass_env_reaches_the_cli_and_codexs_entry_for_aq() {
    let mut scratch = edited();
    scratch.program(
        "codex",
        &RECORDING.replace("\"$*\" >", "\"$TEAM_A,$OTHER\" >"),
    );
    scratch.set("TEAM_A", "a").set("OTHER", "b");
    let config = scratch.home.join(".codex/config.toml");
    scratch.write(&config, "model_providers.work.env_key = 'WORK_KEY'\n");
    scratch.aq(&["install", "codex", "--scope", "user"]);
    scratch.settings("passEnv = ['TEAM_*']");
    scratch.aq(&["review"]);
    assert_eq!(take_args(&scratch), "a,\n");

    scratch.aq(&["install", "codex", "--scope", "user"]);
    let config = fs::read_to_string(config).unwrap();
    for name in ["TEAM_A", "WORK_KEY", "HTTPS_PROXY", "AWS_PROFILE"] {
        assert!(config.contains(&format!("\"{name}\"")), "{name}: {config}");
    }
}
