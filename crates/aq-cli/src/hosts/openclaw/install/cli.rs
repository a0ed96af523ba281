//! Asks the host itself what became of the plugin.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use aq_core::os::Process;
use serde_json::{Value, json};

use crate::Context;
use crate::hosts::openclaw::hook::Probed;

/// The oldest host whose hooks, grants and session store the plugin is known to work with.
pub(super) const OLDEST: [u32; 3] = [2026, 9, 6];

const TIMEOUT: Duration = Duration::from_secs(150);

/// The `openclaw` program.
pub(super) struct OpenClawCli<'a> {
    pub context: &'a Context,
    pub program: &'a Path,
}

/// What the host makes of the plugin's files and config, in a process of its own.
pub(super) struct Loaded(Value);

/// What the running gateway says.
pub(super) enum Gateway {
    Answered(Probed),
    /// It runs, and has no plugin that can run aq.
    Failed(String),
    Unreachable(String),
}

impl OpenClawCli<'_> {
    /// Its version, such as `[2026, 9, 6]`.
    pub(super) async fn version(&self) -> Result<Vec<u32>> {
        let said = self.run(&["--version"]).await?;
        let parse = |word: &str| {
            word.split(['.', '-'])
                .take(3)
                .map(str::parse)
                .collect::<Result<Vec<u32>, _>>()
                .ok()
        };
        said.split_whitespace()
            .filter_map(parse)
            .find(|parts| parts.len() == 3)
            .context("`openclaw --version` named none")
    }

    pub(super) async fn load(&self) -> Result<Loaded> {
        let report = self
            .json(&["plugins", "inspect", "aq", "--runtime", "--json"])
            .await?;
        let plugin = &report["plugin"];
        if plugin["status"] != "loaded" {
            bail!(
                "{}",
                plugin["error"]
                    .as_str()
                    .or(plugin["status"].as_str())
                    .unwrap_or("it does not know the plugin")
            );
        }
        Ok(Loaded(report))
    }

    pub(super) async fn probe(&self, sends_alert: bool) -> Gateway {
        let params = json!({"sendsAlert": sends_alert}).to_string();
        let call = [
            "gateway",
            "call",
            "aq.probe",
            "--json",
            "--timeout",
            "100000",
            "--params",
            &params,
        ];
        let why = match self.json(&call).await {
            Ok(Value::Object(result)) if result.contains_key("guards") => {
                return serde_json::from_value(result.into()).map_or_else(
                    |error| Gateway::Failed(error.to_string()),
                    Gateway::Answered,
                );
            }
            Ok(result) => match result["error"].as_str() {
                Some(error) => return Gateway::Failed(error.to_owned()),
                None => result["error"]["message"]
                    .as_str()
                    .unwrap_or("it gave no reason")
                    .to_owned(),
            },
            Err(error) => format!("{error:#}"),
        };
        if why.contains("unknown method") {
            return Gateway::Failed("it has not loaded the plugin".to_owned());
        }
        Gateway::Unreachable(why.lines().next().unwrap_or_default().to_owned())
    }

    /// The document that it prints, after whatever a plugin logs.
    async fn json(&self, args: &[&str]) -> Result<Value> {
        let said = format!("\n{}", self.run(args).await?);
        let mut documents = said
            .match_indices("\n{")
            .map(|(at, _)| serde_json::Deserializer::from_str(&said[at..]));
        let document = documents.find_map(|document| document.into_iter::<Value>().next()?.ok());
        document.with_context(|| format!("`openclaw {}` printed no JSON", args[..2].join(" ")))
    }

    async fn run(&self, args: &[&str]) -> Result<String> {
        let output = Process::new(self.program, self.context.env.clone(), TIMEOUT)
            .args(args)
            .run(b"")
            .await?;
        if output.stdout.trim_ascii().is_empty() {
            bail!("{}", output.complaint());
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

impl Loaded {
    pub(super) fn has_hook(&self, name: &str) -> bool {
        self.0["typedHooks"]
            .as_array()
            .is_some_and(|hooks| hooks.iter().any(|hook| hook["name"] == name))
    }

    pub(super) fn has_tool(&self, name: &str) -> bool {
        self.0["plugin"]["toolNames"]
            .as_array()
            .is_some_and(|tools| tools.iter().any(|tool| tool == name))
    }
}
