//! The gate's errors, each with what to do next on aq's command line.

use optimizer_gate::{Error, ErrorKind, Failure};

/// A failure whose message ends with a hint, if there is one to give.
#[derive(Debug)]
pub(crate) struct GateError(pub Failure);

impl GateError {
    pub(crate) fn new(kind: ErrorKind, message: &str) -> Self {
        Self(Failure::new(kind, message))
    }
}

impl From<Error> for GateError {
    fn from(error: Error) -> Self {
        let mut failure = Failure::from(&error);
        if let Some(hint) = hint(&error) {
            failure.message = format!("{}; {hint}", failure.message);
        }
        Self(failure)
    }
}

impl std::fmt::Display for GateError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for GateError {}

fn hint(error: &Error) -> Option<String> {
    let hint = match error {
        Error::ConfigNotFound { .. } => "name one with --config, or pick --host",
        Error::Syntax { .. } => "correct it, or run `aq gate rollback`",
        Error::BrokenConfig { .. } => "see `aq gate audit`",
        Error::PlanNotFound { .. } | Error::PlanAltered { .. } | Error::PlanUnreadable { .. } => {
            "run `aq gate plan` for a new one"
        }
        Error::PlanOutdated { .. } => "run `aq gate plan` again",
        Error::NothingToApply { .. } => "a bolder --profile may have",
        Error::BackupNotFound { .. } => "`aq gate rollback --list` shows those that there are",
        Error::NotPutBack { .. } => "the next `aq gate` command tries again",
        Error::ProgramNotFound { .. } => "install it, or set `cliPath` to its absolute path",
        Error::NewestBackupUnknown { .. } => "name one with --to",
        Error::NobodyToAsk { command } | Error::Denied { command } => {
            return Some(format!("a person can run `{command}` in a terminal"));
        }
        Error::EditedMidway { backup_id, .. } => {
            return Some(format!(
                "`aq gate rollback --to {backup_id}` restores the first"
            ));
        }
        _ => return None,
    };
    Some(hint.to_owned())
}
