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

    /// Whether `model` is plainly another vendor's. This orders choices, and refuses none.
    pub(super) fn cannot_serve(self, model: &str) -> bool {
        match self {
            Self::Anthropic | Self::Claude => model.starts_with("gpt-") || model.contains('/'),
            Self::Codex => model.starts_with("claude-") || model.contains('/'),
            Self::Openai => model.starts_with("claude-"),
            _ => false,
        }
    }

    /// `None` where the levels depend on a server or a model that aq does not know.
    pub(super) fn thinking_levels(self) -> Option<&'static [&'static str]> {
        self.is_anthropic()
            .then_some(&["low", "medium", "high", "xhigh", "max"])
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
