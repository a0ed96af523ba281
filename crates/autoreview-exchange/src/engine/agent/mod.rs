//! An agent's CLI as a model, so that a review needs no key beyond the login that the user has.

mod claude;
mod codex;
mod login;
mod openclaw;
mod variables;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request, Usage, ensure_read_whole};
use aq_core::os::{Env, Output, Process};
use aq_core::text;
use serde_json::Value;
use tokio::sync::OnceCell;
use tracing::{Instrument as _, debug_span};

pub use self::login::Login;
use super::call_folder::CallFolder;
use super::launcher::process_error;
use super::{Isolation, Launcher, SetupError, confine};

/// An agent's command-line program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// OpenClaw.
    Openclaw,
}

/// What sets one CLI apart, as far as that is data.
struct Spec {
    program: &'static str,
    /// The variables that choose its account and endpoint.
    variables: &'static [&'static str],
    /// The variables that aq sets.
    fixed: &'static [(&'static str, &'static str)],
    /// How many may run at once.
    concurrency: usize,
    /// Its config file, then the other paths that hold its login.
    paths: fn(&Env) -> Vec<PathBuf>,
}

impl Cli {
    /// The variables that choose its account and endpoint. `AWS_*` stands for all that start so.
    pub fn login_variables(self) -> &'static [&'static str] {
        self.spec().variables
    }

    fn spec(self) -> &'static Spec {
        match self {
            Self::Claude => &claude::SPEC,
            Self::Codex => &codex::SPEC,
            Self::Openclaw => &openclaw::SPEC,
        }
    }
}

impl fmt::Display for Cli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.spec().program)
    }
}

/// An agent CLI stripped down to its model: an empty folder, no tools, hooks, MCP servers or project
/// files, and only the variables that its login needs.
pub struct Agent {
    cli: Cli,
    program: PathBuf,
    launcher: Launcher,
    login: Login,
    env: Env,
    paths: Vec<PathBuf>,
    /// The text of its config, with all that the login adds.
    config: String,
    fingerprint: String,
    isolation: Mutex<Option<Isolation>>,
    /// What had to be asked of the CLI itself before the first call.
    self_report: OnceCell<Value>,
}

impl Agent {
    /// Finds the program, to run it on the user's usual login. Whether there is one shows at the first call.
    pub fn new(cli: Cli, launcher: Launcher) -> Result<Self, SetupError> {
        Self::with_login(cli, launcher, Login::default())
    }

    /// As [`new`](Self::new), on the account and provider that `login` selects.
    pub fn with_login(cli: Cli, launcher: Launcher, login: Login) -> Result<Self, SetupError> {
        let spec = cli.spec();
        let program = launcher.find(spec.program)?;
        let paths = (spec.paths)(&launcher.env);
        let profile_file = login.profile_file(&launcher.env);
        let config_files = paths.first().into_iter().chain(&profile_file);
        let config: String = config_files
            .filter_map(|file| std::fs::read(file).ok())
            .map(|bytes| text::decode(&bytes).into_owned())
            .chain(login.config.iter().cloned())
            .map(|text| text + "\n")
            .collect();

        let own_variables = variables::of_login(spec, &launcher, &login, &config);
        let public_variables = own_variables.without_credentials();
        let pinned = Env::from_iter(&login.pinned_env).without_credentials();
        let variables = public_variables.iter().chain(pinned.iter());
        let fingerprint = aq_core::digest(
            variables
                .flat_map(|(name, value)| [name.as_encoded_bytes(), value.as_encoded_bytes()])
                .chain([program.as_os_str().as_encoded_bytes(), config.as_bytes()])
                .chain(login.provider.as_deref().map(str::as_bytes)),
        );
        Ok(Self {
            env: variables::environment(spec, &launcher.env, &own_variables),
            isolation: Mutex::default(),
            self_report: OnceCell::new(),
            cli,
            program,
            launcher,
            login,
            paths,
            config,
            fingerprint,
        })
    }

    /// Asks the CLI whether it has a stored login. No model is involved.
    pub async fn is_logged_in(&self) -> Result<bool, ModelError> {
        let folder = CallFolder::new(&self.launcher)?;
        let (args, env) = match self.cli {
            Cli::Claude => claude::login_status(self, &folder)?,
            Cli::Codex => (strings(&["login", "status"]), self.env.clone()),
            Cli::Openclaw => {
                let message = "openclaw has a login for each provider, and not one of its own";
                return Err(ModelError::Unavailable(message.into()));
            }
        };
        let process = self.process(&folder, env, self.launcher.timeout).args(args);
        let output = process.run(b"").await.map_err(process_error)?;
        Ok(output.status.success())
    }

    /// A digest of all that decides which model the CLI reaches by itself, for a [`Cache`](crate::Cache).
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// The weakest isolation that held in any call; `None` before the first.
    pub fn isolation(&self) -> Option<Isolation> {
        *self
            .isolation
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether it can [`edit`](Self::edit).
    pub fn can_edit(&self) -> bool {
        self.cli != Cli::Openclaw
    }

    /// Has it change the files under `root` as `prompt` says, and gives its last words. It gets its tools
    /// for files back, and still no hooks or MCP servers.
    pub async fn edit(
        &self,
        root: &Path,
        prompt: &str,
        model: Option<&str>,
        timeout: Duration,
    ) -> Result<Answer, ModelError> {
        let folder = CallFolder::new(&self.launcher)?;
        let (args, env) = match self.cli {
            Cli::Claude => claude::editor(self, &folder)?,
            Cli::Codex => codex::editor(self, &folder, root).await?,
            Cli::Openclaw => {
                return Err(ModelError::Unavailable(
                    "openclaw cannot edit in place".into(),
                ));
            }
        };
        let process = self
            .process(&folder, env, timeout)
            .args(args)
            .args(model.map(model_flag))
            .cwd(root);
        let span = debug_span!("agent_fixer", cli = %self.cli);
        let output = process.run(prompt.as_bytes()).instrument(span).await;
        self.read(&output.map_err(process_error)?, true)
    }

    async fn ask(&self, request: &Request) -> Result<Answer, ModelError> {
        let folder = CallFolder::new(&self.launcher)?;
        let (args, env) = match self.cli {
            Cli::Claude => claude::reviewer(self, &folder, request)?,
            Cli::Codex => codex::reviewer(self, &folder, request).await?,
            Cli::Openclaw => openclaw::reviewer(self, &folder, request).await?,
        };
        let input = match self.cli {
            Cli::Openclaw => &openclaw::message(request),
            _ => &request.prompt,
        };
        let process = self.process(&folder, env, self.launcher.timeout).args(args);
        let process = process.args(request.model.as_deref().map(model_flag));
        let output = self.run_confined(process, &folder, input).await?;
        let answer = self.read(&output, false)?;
        // Each of them can be set up to use a local server.
        ensure_read_whole(&[&request.system, &request.prompt], answer.usage)?;
        Ok(answer)
    }

    fn read(&self, output: &Output, may_use_tools: bool) -> Result<Answer, ModelError> {
        let stdout = String::from_utf8_lossy(&output.stdout);
        let outcome = match self.cli {
            Cli::Claude => claude::read(&stdout),
            Cli::Codex => codex::read(&stdout, may_use_tools),
            Cli::Openclaw => openclaw::read(&stdout),
        };
        match outcome {
            Outcome::Answered(answer) if output.status.success() => Ok(answer),
            Outcome::Answered(answer) => Err(self.failure(output, None, answer.usage)),
            Outcome::Failed(words, usage) => Err(self.failure(output, words.as_deref(), usage)),
            Outcome::Unusable(error) => Err(error),
            Outcome::UsedTools => Err(ModelError::Unavailable(format!(
                "this version of {} kept a tool that aq had switched off, and the model used it, so its \
                 answer is discarded; choose another engine",
                self.cli
            ))),
        }
    }

    fn failure(&self, output: &Output, words: Option<&str>, usage: Usage) -> ModelError {
        self.launcher
            .failure(self.cli.spec().program, output, words, usage)
    }

    /// It dies with aq, since a host kills a late hook outright and the agent would go on spending.
    fn process(&self, folder: &CallFolder, env: Env, timeout: Duration) -> Process {
        let env = env.with("TMPDIR", folder.tmp());
        self.launcher
            .prepare(&self.program, &env, timeout)
            .cwd(&folder.work())
            .dying_with_parent()
    }

    /// Asks the CLI about itself, in `cwd`. No model is involved.
    async fn query(
        &self,
        folder: &CallFolder,
        cwd: &Path,
        args: &[String],
    ) -> Result<Value, ModelError> {
        let process = self
            .process(folder, self.env.clone(), self.launcher.timeout)
            .args(args)
            .cwd(cwd);
        let output = process.run(b"").await.map_err(process_error)?;
        let value = serde_json::from_slice(&output.stdout)
            .ok()
            .filter(|_| output.status.success());
        value.ok_or_else(|| self.failure(&output, None, Usage::call(0, 0)))
    }

    async fn run_confined(
        &self,
        process: Process,
        folder: &CallFolder,
        input: &str,
    ) -> Result<Output, ModelError> {
        let own = [&self.paths[..], &[folder.path().to_owned()]].concat();
        let (running, is_shut_out) =
            confine::start(process, self.launcher.repository.as_deref(), &own);
        self.record_isolation(is_shut_out);
        let running = running.map_err(process_error)?;
        let output = running.finish(input.as_bytes()).await;
        output.map_err(process_error)
    }

    /// Keeps the weakest isolation of all calls.
    fn record_isolation(&self, is_shut_out: bool) {
        let mut weakest = self
            .isolation
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if is_shut_out {
            weakest.get_or_insert(Isolation::Landlock);
        } else {
            *weakest = Some(Isolation::Folder);
        }
    }
}

/// Leaves out the config, which may hold keys.
impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent")
            .field("cli", &self.cli)
            .field("program", &self.program)
            .finish_non_exhaustive()
    }
}

impl Model for Agent {
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        let span = debug_span!("agent", cli = %self.cli);
        Box::pin(self.ask(request).instrument(span))
    }

    fn concurrency(&self) -> usize {
        match self.login.provider.as_deref() {
            Some("ollama" | "lmstudio") => 1,
            _ => self.cli.spec().concurrency,
        }
    }
}

/// A CLI's arguments and environment for one call.
type Invocation = (Vec<String>, Env);

/// What a CLI's stdout says.
enum Outcome {
    Answered(Answer),
    /// With its reason, if it gave one, and what it spent.
    Failed(Option<String>, Usage),
    Unusable(ModelError),
    UsedTools,
}

impl Outcome {
    /// The CLI printed nothing that aq can read.
    fn silent() -> Self {
        Self::Failed(None, Usage::call(0, 0))
    }
}

/// Joined by `=`, so that no name can pass for a flag.
fn model_flag(name: &str) -> String {
    format!("--model={name}")
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}
