//! Runs `openclaw config validate`.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aq_core::os::{Env, Process};
use serde_json::Value;

use crate::document::KeyPath;
use crate::error::Error;

const TIMEOUT: Duration = Duration::from_secs(120);

/// How the host starts a complaint about keys that it does not know, which it then lists in quotes.
const UNKNOWN_KEYS: [&str; 2] = ["Unrecognized key", "must not have additional properties"];

pub(crate) struct Validator {
    program: PathBuf,
    env: Env,
}

/// One thing that the host rejects. Unknown keys are one issue each, so that fixing one makes no new issue.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Issue {
    pub path: KeyPath,
    message: String,
}

impl Validator {
    pub(crate) const NAME: &str = "openclaw config validate";

    /// The validator, if OpenClaw is on `PATH`.
    pub(crate) fn find(env: &Env) -> Option<Self> {
        Some(Self {
            program: env.find_program("openclaw", None)?,
            env: env.clone(),
        })
    }

    /// What the host rejects in `config`, or why it gave no verdict.
    pub(crate) async fn issues(&self, config: &Path) -> Result<BTreeSet<Issue>, String> {
        tracing::debug!(config = %config.display(), "running the host's validator");
        let env = self.env.clone().with("OPENCLAW_CONFIG_PATH", config);
        let process =
            Process::new(&self.program, env, TIMEOUT).args(["config", "validate", "--json"]);
        let output = process
            .cwd(&config.with_file_name(""))
            .run(b"")
            .await
            .map_err(|error| Error::ProgramFailed(error).message())?;
        let verdict = first_object(&output.stdout).unwrap_or_default();
        let issues: BTreeSet<Issue> = verdict["issues"]
            .as_array()
            .into_iter()
            .flatten()
            .flat_map(split)
            .collect();
        match verdict["valid"].as_bool() {
            Some(true) if output.status.success() => Ok(BTreeSet::new()),
            Some(false) if !issues.is_empty() => Ok(issues),
            _ => Err(format!(
                "`{}` gave no verdict ({}) {}",
                Self::NAME,
                output.status,
                output.complaint()
            )),
        }
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.message)
    }
}

/// The first JSON object that starts a line, since a plugin may log before it.
fn first_object(stdout: &[u8]) -> Option<Value> {
    let starts =
        (0..stdout.len()).filter(|&at| stdout[at] == b'{' && (at == 0 || stdout[at - 1] == b'\n'));
    starts.take(100).find_map(|at| {
        serde_json::Deserializer::from_slice(&stdout[at..])
            .into_iter::<Value>()
            .next()?
            .ok()
            .filter(|found| found["valid"].is_boolean())
    })
}

fn split(issue: &Value) -> Vec<Issue> {
    let path = KeyPath::from(
        issue["path"]
            .as_str()
            .filter(|path| *path != "<root>")
            .unwrap_or_default(),
    );
    let message = issue["message"].as_str().unwrap_or("invalid");
    let listed = UNKNOWN_KEYS
        .iter()
        .find_map(|start| message.split_once(start))
        .map_or("", |(_, keys)| keys);
    let unknown = listed.split('"').skip(1).step_by(2).map(|key| Issue {
        path: path.key(key),
        message: "unknown key".to_owned(),
    });
    let unknown: Vec<Issue> = unknown.collect();
    if unknown.is_empty() {
        vec![Issue {
            path,
            message: message.to_owned(),
        }]
    } else {
        unknown
    }
}
