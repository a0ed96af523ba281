//! The user's settings. Nothing in a repository is one.

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, ensure};
use aq_core::os::read_capped;
use aq_core::path::expand_home;
use aq_core::text;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::Context;

/// The version of the settings file that this release reads.
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;

/// One of the things that aq does for a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Guard {
    Loop,
    Review,
    Compaction,
    Gate,
}

impl Guard {
    /// As the settings and the command line name it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Loop => "loop",
            Self::Review => "review",
            Self::Compaction => "compaction",
            Self::Gate => "gate",
        }
    }
}

/// Every key of `config.toml` and of a host's plugin config. `docs/settings.md` explains them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Settings {
    pub version: u32,
    pub enabled: bool,
    pub guards: Vec<Guard>,
    pub engine: Option<String>,
    /// The program and arguments of the `command` engine.
    #[serde(deserialize_with = "command_line")]
    pub command: Vec<String>,
    /// The program and arguments of a fixer that edits in place.
    #[serde(deserialize_with = "command_line")]
    pub fix_command: Vec<String>,
    pub model: Option<String>,
    pub allowed_models: Option<Vec<String>>,
    pub anthropic_api_key_env: String,
    // The three models and two agents are `None` unless set, since their defaults suit only some engines.
    pub gatekeeper_model: Option<String>,
    pub default_reviewer_model: Option<String>,
    pub default_fixer_model: Option<String>,
    pub reviewer_agent_id: Option<String>,
    pub fixer_agent_id: Option<String>,
    pub rules_path: String,
    pub context: bool,
    pub max_review_passes: usize,
    pub max_tokens_per_day: Option<u64>,
    pub max_prompt_bytes: Option<usize>,
    pub max_concurrency: Option<usize>,
    pub pass_env: Vec<String>,
    pub max_iterations: u32,
    pub loop_timeout_seconds: u64,
    pub subagent_run_timeout_seconds: u64,
    pub background: bool,
    pub emit_liveness_updates: bool,
    pub mutating_tools: Vec<String>,
    pub workspace_dir: Option<PathBuf>,
    pub min_score_to_alert: u8,
    pub repair_with_model: bool,
    #[serde(deserialize_with = "string_or_number")]
    pub telegram_chat_id: Option<String>,
    pub cli_path: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: VERSION,
            enabled: true,
            guards: vec![Guard::Loop, Guard::Review, Guard::Compaction, Guard::Gate],
            engine: None,
            command: Vec::new(),
            fix_command: Vec::new(),
            model: None,
            allowed_models: None,
            anthropic_api_key_env: "ANTHROPIC_API_KEY".into(),
            gatekeeper_model: None,
            default_reviewer_model: None,
            default_fixer_model: None,
            reviewer_agent_id: None,
            fixer_agent_id: None,
            rules_path: aq_core::rules::FILE_NAME.into(),
            context: true,
            max_review_passes: 8,
            max_tokens_per_day: None,
            max_prompt_bytes: None,
            max_concurrency: None,
            pass_env: Vec::new(),
            max_iterations: 4,
            loop_timeout_seconds: 600,
            subagent_run_timeout_seconds: 180,
            background: true,
            emit_liveness_updates: true,
            mutating_tools: ["edit", "write", "apply_patch"].map(String::from).into(),
            workspace_dir: None,
            min_score_to_alert: 70,
            repair_with_model: false,
            telegram_chat_id: None,
            cli_path: "agent-optimizer".into(),
        }
    }
}

impl Context {
    /// The settings from the environment, the user's file and the defaults.
    pub(crate) fn settings(&self) -> Result<Settings> {
        Settings::load(self, Map::new())
    }
}

impl Settings {
    /// Lays the environment over `host` (a host's plugin config), over the user's file, over the defaults.
    pub(crate) fn load(context: &Context, host: Map<String, Value>) -> Result<Self> {
        let mut settings = Self::from_file(context)?;
        if !host.is_empty() {
            let mut keys: Map<String, Value> =
                serde_json::from_value(serde_json::to_value(&settings)?)?;
            keys.extend(host);
            let merged = serde_json::from_value::<Self>(keys.into()).map_err(anyhow::Error::from);
            settings = merged
                .and_then(Self::checked)
                .context("aq's plugin config is invalid")?;
        }
        let variable = |name| context.env.get(name).map(str::to_owned);
        settings.engine = variable("AQ_ENGINE").or(settings.engine);
        settings.model = variable("AQ_MODEL").or(settings.model);
        if let Some(folder) = &mut settings.workspace_dir {
            *folder = expand_home(folder, context.env.home());
        }
        Ok(settings)
    }

    fn from_file(context: &Context) -> Result<Self> {
        let Ok(path) = context.config_path() else {
            return Ok(Self::default());
        };
        let bytes = match File::open(&path).and_then(|file| read_capped(file, MAX_BYTES)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            read => {
                read.with_context(|| format!("cannot read the settings in {}", path.display()))?
            }
        };
        let source = text::decode(&bytes);
        // The parser's own message would quote the line, which may hold a secret.
        let parsed = toml_edit::de::from_str::<Self>(&source).map_err(|error| {
            let before = error
                .span()
                .and_then(|span| source.get(..span.start))
                .unwrap_or_default();
            anyhow!(
                "line {}: {}",
                before.matches('\n').count() + 1,
                error.message()
            )
        });
        parsed
            .and_then(Self::checked)
            .with_context(|| format!("the settings in {} are invalid", path.display()))
    }

    fn checked(self) -> Result<Self> {
        ensure!(
            self.version == VERSION,
            "they are of version {}, which needs a newer aq",
            self.version
        );
        for (key, value, range) in [
            ("maxIterations", self.max_iterations.into(), 1..=20),
            ("loopTimeoutSeconds", self.loop_timeout_seconds, 1..=3600),
            (
                "subagentRunTimeoutSeconds",
                self.subagent_run_timeout_seconds,
                1..=3600,
            ),
            ("minScoreToAlert", self.min_score_to_alert.into(), 0..=100),
            ("maxReviewPasses", self.max_review_passes as u64, 1..=10_000),
            (
                "maxConcurrency",
                self.max_concurrency.unwrap_or(1) as u64,
                1..=64,
            ),
            (
                "maxPromptBytes",
                self.max_prompt_bytes.unwrap_or(1) as u64,
                1..=1 << 30,
            ),
        ] {
            ensure!(
                range.contains(&value),
                "`{key}` is {value}; it must be from {} to {}",
                range.start(),
                range.end()
            );
        }
        Ok(self)
    }
}

/// A list of a program and its arguments, or one line for the shell.
fn command_line<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(line) => Ok(vec!["/bin/sh".into(), "-c".into(), line]),
        list => serde_json::from_value(list).map_err(serde::de::Error::custom),
    }
}

fn string_or_number<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Number(number) => Ok(Some(number.to_string())),
        other => serde_json::from_value(other).map_err(serde::de::Error::custom),
    }
}
