//! Finds an engine's program, and never in the repository.

use std::path::{Path, PathBuf};
use std::time::Duration;

use aq_core::model::{ModelError, Usage};
use aq_core::os::{Env, Output, Process, ProcessError};
use aq_core::path::expand_home;

use super::{MAX_ANSWER_BYTES, SetupError, quote};

/// The variable that is set in every program that an engine starts, so that hooks below it stay out.
pub const NESTED: &str = "AQ_NESTED";

/// How engines start programs: from which environment, for how long, and away from which repository.
#[derive(Clone, Debug)]
pub struct Launcher {
    pub(super) env: Env,
    pub(super) timeout: Duration,
    /// Canonical.
    pub(super) repository: Option<PathBuf>,
}

impl Launcher {
    /// A launcher that finds programs on the `PATH` of `env`, and gives each call `timeout`.
    pub fn new(env: Env, timeout: Duration) -> Self {
        Self {
            env: env.with(NESTED, "1"),
            timeout,
            repository: None,
        }
    }

    /// Runs nothing that lies in `repository`, and keeps agent CLIs out of it.
    #[must_use]
    pub fn outside(self, repository: &Path) -> Self {
        let repository = repository
            .canonicalize()
            .unwrap_or_else(|_| repository.to_owned());
        Self {
            repository: Some(repository),
            ..self
        }
    }

    /// A process for the user's own program and arguments, with the whole environment.
    pub fn process(&self, command: &[String]) -> Result<Process, SetupError> {
        let (name, args) = command
            .split_first()
            .ok_or_else(|| SetupError::NotFound(String::new()))?;
        if let Some(file) = self.files_named(args).find(|file| self.is_inside(file)) {
            return Err(SetupError::InsideRepository(file));
        }
        Ok(self
            .prepare(&self.find(name)?, &self.env, self.timeout)
            .args(args))
    }

    /// The files that `args` name, also within a shell line. An interpreter would run one of them.
    pub(super) fn files_named(&self, args: &[String]) -> impl Iterator<Item = PathBuf> {
        let words = args
            .iter()
            .flat_map(|arg| arg.split(|c: char| c.is_whitespace() || ";|&()".contains(c)));
        let quoted = args.iter().flat_map(|arg| arg.split(['"', '\'']));
        words
            .chain(quoted)
            .map(|word| self.expand(word))
            .filter(|file| file.is_absolute() && file.is_file())
    }

    pub(super) fn find(&self, name: &str) -> Result<PathBuf, SetupError> {
        let name = self.expand(name).to_string_lossy().into_owned();
        self.env
            .find_program(&name, self.repository.as_deref())
            .ok_or_else(|| {
                self.env
                    .find_program(&name, None)
                    .map_or(SetupError::NotFound(name), SetupError::InsideRepository)
            })
    }

    /// A process whose own search for programs, such as a script's for `node`, passes the repository by.
    pub(super) fn prepare(&self, program: &Path, env: &Env, timeout: Duration) -> Process {
        let env = self
            .repository
            .as_ref()
            .map_or_else(|| env.clone(), |root| env.path_outside(root));
        Process::new(program, env, timeout).max_stdout(MAX_ANSWER_BYTES)
    }

    pub(super) fn is_inside(&self, path: &Path) -> bool {
        self.repository
            .as_ref()
            .is_some_and(|root| path.canonicalize().is_ok_and(|real| real.starts_with(root)))
    }

    /// The path that a shell would make of `word`, as far as the home folder goes.
    pub(super) fn expand(&self, word: &str) -> PathBuf {
        let word = match word.strip_prefix("$HOME/") {
            Some(rest) => Path::new("~").join(rest),
            None => word.into(),
        };
        expand_home(&word, self.env.home())
    }

    /// The error of a program that ended without an answer, in its own `words` or failing those its stderr.
    pub(super) fn failure(
        &self,
        name: &str,
        output: &Output,
        words: Option<&str>,
        usage: Usage,
    ) -> ModelError {
        let masker = self.env.masker();
        let stderr = masker
            .mask(&String::from_utf8_lossy(&output.stderr))
            .into_owned()
            .into_bytes();
        let words = match words.filter(|words| !words.trim().is_empty()) {
            Some(words) => quote(&masker.mask(words)),
            None => Output {
                status: output.status,
                stdout: Vec::new(),
                stderr,
            }
            .complaint(),
        };
        let ending = match output.status.code() {
            Some(0) => "gave no answer".to_owned(),
            Some(code) => format!("exited with {code}"),
            None => "was ended by a signal".to_owned(),
        };
        let reason = if words.is_empty() {
            " and gave no reason".to_owned()
        } else {
            format!(": {words}")
        };
        ModelError::Exited {
            code: output.status.code(),
            message: format!("{name} {ending}{reason}"),
            usage,
        }
    }
}

pub(super) fn process_error(error: ProcessError) -> ModelError {
    match error {
        ProcessError::Timeout { after, .. } => ModelError::Timeout(after.as_secs()),
        other => ModelError::Unavailable(other.to_string()),
    }
}
