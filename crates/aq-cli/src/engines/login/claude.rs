//! Claude Code's login.
//!
//! The reviewer is `claude --print` with only the user's settings. It differs from a session in three ways: it takes
//! any key without asking, it runs no program that a project names, and the user's `env` is not overridden by the
//! project's. Each of them would move a review to another account.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use aq_core::os::{Env, Host, read_file_capped, work_tree_root};
use aq_core::text;
use autoreview_exchange::engine::Cli;
use serde_json::Value;

use super::Account;

/// Claude Code removes it from the environment of its hooks.
pub(super) const OAUTH_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const API_KEY: &str = "ANTHROPIC_API_KEY";

/// Claude Code remembers the user's answer about a key under this many of its last characters.
const KEY_SUFFIX_LENGTH: usize = 20;

/// `.claude.json` also holds each project's history.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// The variables that move Claude Code to a cloud provider.
const CLOUDS: [(&str, &str); 6] = [
    ("CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock"),
    ("CLAUDE_CODE_USE_MANTLE", "Amazon Bedrock"),
    ("CLAUDE_CODE_USE_ANTHROPIC_AWS", "AWS"),
    ("CLAUDE_CODE_USE_VERTEX", "Google Vertex AI"),
    ("CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "Google Cloud"),
    ("CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry"),
];

/// A project's settings, the one that wins first.
const PROJECT_SETTINGS: [&str; 2] = [".claude/settings.local.json", ".claude/settings.json"];

/// Claude Code's settings, as far as they choose the account.
pub(in crate::engines) struct ClaudeConfig<'a> {
    env: &'a Env,
    /// In a session, the environment already holds every `env` of the settings, merged.
    is_in_session: bool,
    user: Value,
    project: Vec<(PathBuf, Value)>,
}

impl<'a> ClaudeConfig<'a> {
    pub(in crate::engines) fn read(env: &'a Env, cwd: &Path, is_in_session: bool) -> Self {
        let folder = Host::ClaudeCode.folder(env).unwrap_or_default();
        Self {
            env,
            is_in_session,
            user: read_json(&folder.join("settings.json")),
            project: project_settings(env, cwd),
        }
    }

    /// The cloud provider that Claude Code is set to use.
    pub(in crate::engines) fn cloud(&self) -> Option<&'static str> {
        let is_on = |value: &str| matches!(&*value.to_lowercase(), "1" | "true" | "yes" | "on");
        let (_, provider) = CLOUDS
            .iter()
            .find(|(name, _)| self.variable(name).is_some_and(|value| is_on(&value)))?;
        Some(provider)
    }

    /// Whether the key in the environment is all there is to the session's login.
    pub(in crate::engines) fn uses_plain_key(&self) -> bool {
        let has_other_login = self.cloud().is_some()
            || self.variable("ANTHROPIC_AUTH_TOKEN").is_some()
            || self.user["apiKeyHelper"].is_string()
            || self.project_helper().is_some();
        self.env.get(API_KEY).is_some() && !has_other_login && !self.is_key_declined()
    }

    /// The account for a review. It is an error if the project has its own, unless the user `insists`.
    pub(in crate::engines) fn account(&self, insists: bool) -> Result<Account, String> {
        let mut account = Account {
            env: self.env.clone(),
            ..Account::default()
        };
        if let Some((file, setting)) = self.project_helper() {
            let why = format!(
                "{} gets this project's credentials through `{setting}`, and aq runs no program that a repository names",
                file.display()
            );
            if !insists {
                return Err(format!(
                    "{why}; move it to your own settings.json, or choose another engine"
                ));
            }
            account.note = Some(format!("{why}, so your own login pays"));
        }
        account.login.pinned_env = self.overridden_variables();
        let is_key_declined = self.is_key_declined();
        if is_key_declined {
            account.env = account.env.without(&[API_KEY]);
            let pinned = &mut account.login.pinned_env;
            pinned.insert(API_KEY.to_owned(), String::new());
        }
        account.payer = self.payer(is_key_declined);
        Ok(account)
    }

    /// In the order in which Claude Code prefers them.
    fn payer(&self, is_key_declined: bool) -> Option<String> {
        if let Some(provider) = self.cloud() {
            return Some(format!("your account at {provider}"));
        }
        let is_set = |name| self.variable(name).is_some();
        let payer = if is_set("ANTHROPIC_AUTH_TOKEN") {
            "the token in ANTHROPIC_AUTH_TOKEN"
        } else if is_set(API_KEY) && !is_key_declined {
            "the key in ANTHROPIC_API_KEY"
        } else if self.user["apiKeyHelper"].is_string() {
            "the key from your `apiKeyHelper`"
        } else if is_set(OAUTH_TOKEN) {
            "the subscription in CLAUDE_CODE_OAUTH_TOKEN"
        } else {
            return self.stored_login();
        };
        Some(payer.to_owned())
    }

    fn stored_login(&self) -> Option<String> {
        let state = self.state();
        if let Some(email) = state["oauthAccount"]["emailAddress"].as_str() {
            return Some(format!("Claude Code's stored login ({email})"));
        }
        let credentials = Host::ClaudeCode.folder(self.env)?.join(".credentials.json");
        let is_stored = state["primaryApiKey"].is_string() || credentials.is_file();
        is_stored.then(|| "Claude Code's stored login".to_owned())
    }

    fn is_key_declined(&self) -> bool {
        let Some(key) = self.variable(API_KEY) else {
            return false;
        };
        let key = key.trim();
        let suffix = text::tail(key, KEY_SUFFIX_LENGTH);
        let state = self.state();
        let is_listed = |answer: &str| {
            let keys = state["customApiKeyResponses"][answer].as_array();
            keys.is_some_and(|keys| keys.iter().any(|listed| listed == suffix || listed == key))
        };
        is_listed("rejected") && !is_listed("approved")
    }

    /// The file and the setting by which the project names a program for its credentials, unless the user's
    /// settings name the same.
    fn project_helper(&self) -> Option<(&Path, &'static str)> {
        let setting = match self.cloud() {
            Some(_) => "awsCredentialExport",
            None => "apiKeyHelper",
        };
        let (file, settings) = self
            .project
            .iter()
            .find(|(_, settings)| settings[setting].is_string())?;
        let is_its_own = settings[setting] != "" && settings[setting] != self.user[setting];
        is_its_own.then_some((file, setting))
    }

    /// The login's variables for which the session has another value than the user's settings.
    fn overridden_variables(&self) -> BTreeMap<String, String> {
        if !self.is_in_session {
            return BTreeMap::new();
        }
        let of_login = self.env.only(Cli::Claude.login_variables());
        let mut overridden = BTreeMap::new();
        for (name, users_value) in variables_in(&self.user) {
            let is_emptied = |(_, settings): &(_, Value)| settings["env"][&name] == "";
            match of_login.get(&name) {
                Some(value) if value != users_value => overridden.insert(name, value.to_owned()),
                None if self.project.iter().any(is_emptied) => {
                    overridden.insert(name, String::new())
                }
                _ => None,
            };
        }
        overridden
    }

    /// A variable as the reviewer will see it.
    fn variable(&self, name: &str) -> Option<String> {
        let in_env = self.env.get(name).map(str::to_owned);
        let in_settings = variables_in(&self.user).remove(name);
        let value = if self.is_in_session {
            in_env.or(in_settings)
        } else {
            in_settings.or(in_env)
        };
        value.filter(|value| !value.is_empty())
    }

    fn state(&self) -> Value {
        read_json(&Host::ClaudeCode.servers_file(self.env).unwrap_or_default())
    }
}

/// What Claude Code makes of `env` for its hooks in `project`.
pub(super) fn hook_env(env: &Env, project: &Path) -> Env {
    let config = ClaudeConfig::read(env, project, false);
    let project_settings = config.project.iter().rev().map(|(_, settings)| settings);
    let mut hook_env = env.clone();
    for settings in [&config.user].into_iter().chain(project_settings) {
        // Only these are taken, since a project's settings must not steer what `aq doctor` runs or reads.
        let variables = Env::from_iter(variables_in(settings));
        let of_login = variables.only(&["ANTHROPIC_*", "CLAUDE_CODE_USE_*"]);
        hook_env = hook_env.iter().chain(of_login.iter()).collect();
    }
    hook_env.without(&[OAUTH_TOKEN])
}

fn project_settings(env: &Env, cwd: &Path) -> Vec<(PathBuf, Value)> {
    let project = env.path("CLAUDE_PROJECT_DIR").unwrap_or(cwd);
    [project]
        .into_iter()
        .chain(work_tree_root(project))
        .flat_map(|folder| PROJECT_SETTINGS.map(|name| folder.join(name)))
        .map(|file| {
            let settings = read_json(&file);
            (file, settings)
        })
        .collect()
}

fn variables_in(settings: &Value) -> BTreeMap<String, String> {
    let variables = settings["env"].as_object().into_iter().flatten();
    let as_text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    variables
        .map(|(name, value)| (name.clone(), as_text(value)))
        .collect()
}

/// Null for a file that is missing or malformed, which Claude Code skips too.
fn read_json(file: &Path) -> Value {
    let bytes = read_file_capped(file, MAX_FILE_BYTES).unwrap_or_default();
    serde_json::from_str(&text::decode(&bytes)).unwrap_or_default()
}
