//! Runs the `agent-optimizer` program, and passes on its JSON and its exit code.

use std::path::{Path, PathBuf};
use std::time::Duration;

use aq_core::os::{Env, Process};
use serde_json::Value;

use crate::envelope::Envelope;
use crate::error::Error;
use crate::files::Files;
use crate::redact::Redactor;
use crate::transaction::Validator;

#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub path: PathBuf,
    pub env: Env,
    pub timeout: Duration,
}

/// A run of the program that changes the config.
pub(crate) struct ExternalChange {
    pub program: Program,
    pub args: Vec<String>,
    /// The files that the question was drawn from, as they were then.
    pub shown: Files,
}

impl Program {
    /// The only config that the program changes.
    pub(crate) fn config(&self) -> PathBuf {
        self.in_home(".openclaw/openclaw.json")
    }

    pub(crate) fn in_home(&self, path: &str) -> PathBuf {
        self.env
            .home()
            .unwrap_or(Path::new("/nonexistent"))
            .join(path)
    }

    /// Reads the config into `files`, and learns its secrets.
    pub(crate) fn redactor(&self, files: &mut Files) -> Result<Redactor, Error> {
        let mut redactor = Redactor::new(&self.env);
        if let Some(config) = &files.open(&self.config())?.before {
            redactor.learn_text(&String::from_utf8_lossy(&config.bytes));
        }
        Ok(redactor)
    }

    pub(crate) async fn run(&self, args: &[impl AsRef<str>]) -> Result<Envelope, Error> {
        tracing::debug!(program = %self.path.display(), "running the external back end");
        let process = Process::new(&self.path, self.env.clone(), self.timeout)
            .args(args.iter().map(AsRef::as_ref));
        let output = process.run(b"").await.map_err(Error::ProgramFailed)?;
        let exit_code = output
            .status
            .code()
            .and_then(|code| u8::try_from(code).ok());
        match (serde_json::from_slice(&output.stdout), exit_code) {
            (Ok(mut data @ (Value::Object(_) | Value::Array(_))), Some(exit_code)) => {
                mask(&mut data);
                Ok(Envelope::verbatim(exit_code, data))
            }
            _ => Err(Error::ProgramGaveNoResult {
                program: self.path.clone(),
                status: output.status,
                stderr: self.env.masker().mask(&output.complaint()).into_owned(),
            }),
        }
    }
}

impl ExternalChange {
    pub(crate) async fn run(&self) -> Result<Envelope, Error> {
        self.shown
            .iter()
            .try_for_each(|file| file.check_unchanged())?;
        let result = self.program.run(&self.args).await;
        let mut envelope = result.map_err(|error| Error::OutcomeUnknown {
            source: error.into(),
        })?;
        // The program's idea of a valid config may be older than the host's.
        if envelope.ok
            && let Some(validator) = Validator::find(&self.program.env)
        {
            envelope.notes.push(self.validate(&validator).await);
        }
        Ok(envelope)
    }

    async fn validate(&self, validator: &Validator) -> String {
        let note = match validator.issues(&self.program.config()).await {
            Ok(issues) if issues.is_empty() => format!("`{}` accepts the result", Validator::NAME),
            Ok(issues) => {
                let issues: Vec<String> = issues.iter().map(ToString::to_string).collect();
                format!(
                    "`{}` rejects the result: {}",
                    Validator::NAME,
                    issues.join("; ")
                )
            }
            Err(cause) => format!("the result was not validated: {cause}"),
        };
        let redactor = self
            .program
            .redactor(&mut Files::default())
            .unwrap_or_default();
        redactor.line(&note, 1000)
    }
}

fn mask(value: &mut Value) {
    match value {
        Value::String(text) => *text = aq_core::secrets::mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(fields) => fields.values_mut().for_each(mask),
        _ => {}
    }
}
