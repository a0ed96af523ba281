//! The user's own program as a model.

use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request, Usage, parse_answer};
use aq_core::os::Process;
use serde::Serialize;
use serde_json::Value;

use super::call_folder::CallFolder;
use super::launcher::process_error;
use super::{Launcher, SetupError, startable, tokens};

/// A program that reads a [`Request`] as one line of JSON, with `"version": 1` added, and prints the answer.
///
/// It starts in an empty folder with the launcher's whole environment. The answer may carry one more key,
/// `"usage": {"input_tokens": N, "output_tokens": N}`.
#[derive(Clone, Debug)]
pub struct Command {
    words: Vec<String>,
    process: Process,
    launcher: Launcher,
    fingerprint: String,
}

#[derive(Serialize)]
struct Input<'a> {
    version: u32,
    #[serde(flatten)]
    request: &'a Request,
}

impl Command {
    /// Finds the program, which is the first word of `command`.
    pub fn new(command: &[String], launcher: Launcher) -> Result<Self, SetupError> {
        let process = launcher.process(command)?;
        let program = command.first().and_then(|name| launcher.find(name).ok());
        let script = launcher
            .files_named(command.get(1..).unwrap_or_default())
            .next();
        let versions = program.iter().chain(&script).map(|file| {
            let found = file.metadata().ok();
            format!(
                "{file:?} {:?}",
                found.map(|found| (found.len(), found.modified().ok()))
            )
        });
        Ok(Self {
            words: command.to_vec(),
            process,
            fingerprint: aq_core::digest(command.iter().cloned().chain(versions)),
            launcher,
        })
    }

    /// Fails if the program of a shell line, a script or its interpreter is missing. It starts nothing.
    pub fn check(&self) -> Result<(), SetupError> {
        startable::check(&self.words, &self.launcher)
    }

    /// A digest for a [`Cache`](crate::Cache), which changes with the command, its program or its script.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }
}

impl Model for Command {
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        Box::pin(async move {
            let folder = CallFolder::new(&self.launcher)?;
            let input = serde_json::to_string(&Input {
                version: 1,
                request,
            })
            .map_err(|error| ModelError::Unavailable(error.to_string()))?;
            let process = self.process.clone().cwd(&folder.work());
            let output = process
                .run((input + "\n").as_bytes())
                .await
                .map_err(process_error)?;
            let text = String::from_utf8_lossy(&output.stdout).into_owned();
            let usage = &parse_answer::<Value>(&text, "usage").unwrap_or_default()["usage"];
            let usage = Usage::call(
                tokens(usage, &["input_tokens"]),
                tokens(usage, &["output_tokens"]),
            );
            if !output.status.success() {
                let name = "the engine's command";
                return Err(self.launcher.failure(name, &output, None, usage));
            }
            Ok(Answer {
                text,
                model: None,
                usage,
            })
        })
    }
}
