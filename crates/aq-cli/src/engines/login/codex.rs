//! Codex's login.
//!
//! A hook is not told which profile its session runs on. The transcript names the provider, and Codex's command line
//! the profile. Where the command line cannot be seen, the profile is the one that fits the session's provider and
//! model. If several fit that lead to different servers, there is no review.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use aq_core::os::{Env, Host};
use aq_core::text;
use serde_json::Value;

use super::codex_args::CodexArgs;
use super::{Account, Session};

const DEFAULT_PROVIDER: &str = "openai";
const LOCAL_PROVIDERS: [&str; 2] = ["ollama", "lmstudio"];

/// Only `codex exec` reads it. An interactive session goes on with its stored login.
const EXEC_KEY: &str = "CODEX_API_KEY";

/// The base config, alone or under a profile.
struct Profile {
    name: Option<String>,
    config: Value,
}

impl Profile {
    fn provider(&self) -> &str {
        let named = self.config["model_provider"].as_str();
        named.unwrap_or(DEFAULT_PROVIDER)
    }

    /// All that decides where a request to `provider` goes.
    fn route(&self, provider: &str) -> [&Value; 3] {
        let is_builtin = provider == DEFAULT_PROVIDER;
        let builtin = |key| {
            if is_builtin {
                &self.config[key]
            } else {
                &Value::Null
            }
        };
        [
            &self.config["model_providers"][provider],
            builtin("openai_base_url"),
            builtin("chatgpt_base_url"),
        ]
    }
}

/// What a transcript says of its session.
#[derive(Default)]
struct Recorded {
    provider: Option<String>,
    is_interactive: bool,
}

/// The account of `session`, or outside one that of the base config.
pub(in crate::engines) fn find(env: &Env, session: Option<Session<'_>>) -> Result<Account, String> {
    let profiles = read_profiles(env);
    let mut account = Account {
        env: env.clone(),
        ..Account::default()
    };
    let Some(session) = session else {
        let base = &profiles[0];
        describe(&mut account, base, base.provider());
        return Ok(account);
    };

    let recorded = session.transcript.map(read_transcript).unwrap_or_default();
    let mut provider = recorded.provider;
    let profile = match CodexArgs::of_parent() {
        Some(args) => {
            let named = profiles.iter().find(|profile| profile.name == args.profile);
            let profile = named.unwrap_or(&profiles[0]);
            if args.is_oss && provider.is_none() {
                let configured = profile.config["oss_provider"].as_str().map(str::to_owned);
                provider = Some(args.local_provider.or(configured).ok_or(
                    "this session runs with --oss, and does not say on which provider; pass it --local-provider",
                )?);
            }
            account.login.profile = args.profile;
            account.login.config = args.config;
            profile
        }
        None => {
            let profile = infer_profile(&profiles, provider.as_deref(), session.model)?;
            account.login.profile = profile.name.clone();
            profile
        }
    };

    let provider_name = provider.as_deref().unwrap_or(profile.provider());
    let has_own_key = profile.config["model_providers"][provider_name]["env_key"] == EXEC_KEY;
    if recorded.is_interactive && !has_own_key {
        account.env = account.env.without(&[EXEC_KEY]);
    }
    describe(&mut account, profile, provider_name);
    account.login.provider = provider;
    account.model = session.model.map(str::to_owned);
    Ok(account)
}

/// The variables that the providers of the user's config and profiles name for their keys and headers.
pub(crate) fn provider_variables(env: &Env) -> Vec<String> {
    let mut names = Vec::new();
    for profile in read_profiles(env) {
        let providers = profile.config["model_providers"].as_object();
        for provider in providers.into_iter().flat_map(|table| table.values()) {
            let headers = provider["env_http_headers"].as_object();
            let headers = headers.into_iter().flat_map(|table| table.values());
            let named = headers.chain([&provider["env_key"]]);
            names.extend(named.filter_map(Value::as_str).map(str::to_owned));
        }
    }
    names
}

fn infer_profile<'a>(
    profiles: &'a [Profile],
    provider: Option<&str>,
    model: Option<&str>,
) -> Result<&'a Profile, String> {
    // With nothing to go by, as in `aq doctor`, the question is about a session that names no profile.
    if provider.is_none() && model.is_none() {
        return Ok(&profiles[0]);
    }
    let mut fitting: Vec<&Profile> = profiles.iter().collect();
    // A flag can override any of these, so a test that no profile passes rules out none.
    let mut narrow = |fits: &dyn Fn(&Profile) -> bool| {
        let any_fits = fitting.iter().any(|profile| fits(profile));
        fitting.retain(|profile| !any_fits || fits(profile));
        any_fits
    };
    if let Some(provider) = provider
        && !narrow(&|profile| profile.provider() == provider)
    {
        narrow(&|profile| profile.config["model_providers"][provider].is_object());
    }
    if !narrow(&|profile| profile.config["model"].as_str() == model) {
        narrow(&|profile| profile.config["model"].is_null());
    }

    let destination = |profile: &'a Profile| {
        let provider = provider.unwrap_or(profile.provider());
        (provider.to_owned(), profile.route(provider))
    };
    let first = fitting[0];
    match fitting
        .iter()
        .find(|other| destination(other) != destination(first))
    {
        None => Ok(first),
        Some(other) => {
            let [first, other] = [first, other].map(|profile| match &profile.name {
                Some(name) => format!("the profile `{name}`"),
                None => "the base config".to_owned(),
            });
            Err(format!(
                "this session may run on {first} or on {other}, which lead to different servers; \
                 give each its own `model_provider`, or choose another engine"
            ))
        }
    }
}

fn describe(account: &mut Account, profile: &Profile, provider: &str) {
    let env = &account.env;
    let key_variable = profile.config["model_providers"][provider]["env_key"].as_str();
    let home = Host::Codex.folder(env).unwrap_or_default();
    account.payer = match key_variable {
        Some(variable) => {
            let is_in_dotenv =
                fs::read_to_string(home.join(".env")).is_ok_and(|text| text.contains(variable));
            if env.get(variable).is_none() && !is_in_dotenv {
                account.problem = Some(format!(
                    "Codex's provider `{provider}` takes its key from {variable}, which is not set"
                ));
            }
            Some(format!(
                "the key in {variable} at Codex's provider `{provider}`"
            ))
        }
        None if LOCAL_PROVIDERS.contains(&provider) => {
            Some(format!("nobody: it runs on {provider}"))
        }
        None if provider != DEFAULT_PROVIDER => Some(format!("Codex's provider `{provider}`")),
        None if env.get(EXEC_KEY).is_some() => Some(format!("the key in {EXEC_KEY}")),
        None if home.join("auth.json").is_file() => Some("Codex's stored login".to_owned()),
        None => None,
    };
}

/// The base config first, and then each profile laid over it.
fn read_profiles(env: &Env) -> Vec<Profile> {
    let home = Host::Codex.folder(env).unwrap_or_default();
    let base = read_toml(&home.join("config.toml"));
    let files = fs::read_dir(&home).into_iter().flatten().flatten();
    let mut profiles: Vec<Profile> = files
        .filter_map(|file| {
            let name = file
                .file_name()
                .to_str()?
                .strip_suffix(".config.toml")?
                .to_owned();
            let mut config = base.clone();
            merge(&mut config, read_toml(&file.path()));
            let name = Some(name);
            Some(Profile { name, config })
        })
        .collect();
    profiles.push(Profile {
        name: None,
        config: base,
    });
    profiles.sort_by(|a, b| a.name.cmp(&b.name));
    profiles
}

/// A file that Codex cannot read either will stop it, so here it counts as empty.
fn read_toml(file: &Path) -> Value {
    let bytes = fs::read(file).unwrap_or_default();
    toml_edit::de::from_str(&text::decode(&bytes)).unwrap_or_else(|_| serde_json::json!({}))
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// A resumed session can have another provider than it began with, so the last one counts.
fn read_transcript(file: &Path) -> Recorded {
    let mut recorded = Recorded::default();
    let lines = File::open(file).map(|file| BufReader::new(file).lines());
    for line in lines.into_iter().flatten().map_while(Result::ok) {
        if !line.contains("\"model_provider") {
            continue;
        }
        let record: Value = serde_json::from_str(&line).unwrap_or_default();
        let payload = &record["payload"];
        let provider = if record["type"] == "session_meta" {
            recorded.is_interactive = matches!(payload["source"].as_str(), Some("cli" | "vscode"));
            &payload["model_provider"]
        } else {
            &payload["thread_settings"]["model_provider_id"]
        };
        if let Some(provider) = provider.as_str() {
            recorded.provider = Some(provider.to_owned());
        }
    }
    recorded
}
