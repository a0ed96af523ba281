//! The engines' names, and what is known of each without asking it.

use std::fmt;

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// A value of `--engine`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Name {
    /// The first that is set up: command, anthropic, openai, claude, codex, openclaw
    Auto,
    /// The Anthropic API, with ANTHROPIC_API_KEY
    Anthropic,
    /// Chat Completions at OPENAI_BASE_URL: OpenAI, Ollama, llama.cpp, vLLM, OpenRouter
    Openai,
    /// Claude Code, with its login
    Claude,
    /// Codex, with its login
    Codex,
    /// OpenClaw, with its providers
    Openclaw,
    /// Your own program, from the `command` setting
    Command,
    /// The program that started aq, over JSON lines on stdin and stdout
    Host,
    /// No model: the built-in checks alone
    Offline,
}

impl Name {
    pub(super) fn from_setting(setting: Option<&str>) -> Result<Self> {
        let Some(text) = setting else {
            return Ok(Self::Auto);
        };
        Self::from_str(text.trim(), true).map_err(|_| {
            let names: Vec<_> = Self::value_variants().iter().map(Self::to_string).collect();
            anyhow!(
                "there is no engine `{text}`; set AQ_ENGINE or `engine` to one of {}",
                names.join(", ")
            )
        })
    }

    /// Whether aq's default model names mean anything to it.
    pub(super) fn is_anthropic(self) -> bool {
        matches!(self, Self::Anthropic | Self::Claude)
    }

    /// Whether `model` is plainly another vendor's, or a name that only another engine understands.
    pub(super) fn cannot_serve(self, model: &str) -> bool {
        let is_openais = ["gpt-", "chatgpt-", "codex-", "o1", "o3", "o4"]
            .iter()
            .any(|prefix| model.starts_with(prefix));
        let is_only_for_claude_code = is_claude_code_name(model);
        let is_claudes = is_only_for_claude_code || model.starts_with("claude-");
        // As in `openrouter/qwen`. A Bedrock ARN has a slash too.
        let names_a_provider = model.contains('/') && !is_only_for_claude_code;
        match self {
            Self::Anthropic => is_openais || names_a_provider || is_only_for_claude_code,
            Self::Claude => is_openais || names_a_provider,
            Self::Codex => is_claudes || names_a_provider,
            Self::Openai => is_claudes,
            _ => false,
        }
    }

    /// `None` where the levels depend on a server or a model that aq does not know.
    pub(super) fn thinking_levels(self) -> Option<&'static [&'static str]> {
        self.is_anthropic()
            .then_some(&["low", "medium", "high", "xhigh", "max"])
    }
}

/// Whether `model` is one of Claude Code's aliases, or Claude's name at Bedrock or Vertex AI.
fn is_claude_code_name(model: &str) -> bool {
    let model = model.to_lowercase();
    let is_alias = ["sonnet", "haiku", "opus", "opusplan", "fable", "best"].contains(&&*model);
    let is_bedrocks = model.starts_with("arn:") || model.contains("anthropic.claude");
    let is_vertexs = model.starts_with("claude-") && model.contains('@');
    is_alias || is_bedrocks || is_vertexs || model.ends_with("[1m]")
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
