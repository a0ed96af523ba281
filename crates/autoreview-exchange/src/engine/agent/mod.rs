//! An agent's CLI as a model, so that a review needs no key beyond the login that the user has.

mod claude;
mod codex;
mod openclaw;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request};
use aq_core::os::{Env, Output, Process};
use serde_json::Value;
use tokio::sync::{OnceCell, Semaphore};

use super::launcher::unfinished;
use super::room::Room;
use super::{Isolation, Launcher, NESTED, SetupError, confine};

/// What any program needs to find its user, its keyring and the network.
const BASIC_VARIABLES: &[&str] = &[
    NESTED,
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_*",
    "TZ",
    "XDG_*",
    "DBUS_SESSION_BUS_ADDRESS",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_*",
    "NODE_EXTRA_CA_CERTS",
];

/// What version managers need to find the program behind their shim.
const SHIM_VARIABLES: &[&str] = &["ASDF_*", "MISE_DATA_DIR", "VOLTA_HOME"];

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
struct Profile {
    program: &'static str,
    /// The variables that choose its account and endpoint.
    variables: &'static [&'static str],
    /// The variables that aq sets.
    fixed: &'static [(&'static str, &'static str)],
    /// How many may run at once.
    parallel: usize,
    /// Its config file, then the other paths that hold its login.
    paths: fn(&Launcher) -> Vec<PathBuf>,
}

impl Cli {
    fn profile(self) -> &'static Profile {
        match self {
            Self::Claude => &claude::PROFILE,
            Self::Codex => &codex::PROFILE,
            Self::Openclaw => &openclaw::PROFILE,
        }
    }
}

impl fmt::Display for Cli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.profile().program)
    }
}

/// An agent CLI stripped down to its model: an empty folder, no tools, hooks, MCP servers or project
/// files, and only the variables that its login needs.
pub struct Agent {
    cli: Cli,
    program: PathBuf,
    launcher: Launcher,
    env: Env,
    paths: Vec<PathBuf>,
    /// The text of its config file.
    config: String,
    fingerprint: String,
    places: Semaphore,
    isolation: Mutex<Option<Isolation>>,
    /// What had to be asked of the CLI itself before the first call.
    survey: OnceCell<Value>,
}

impl Agent {
    /// Finds the program. Whether it is logged in shows only at the first call.
    pub fn new(cli: Cli, launcher: Launcher) -> Result<Self, SetupError> {
        let profile = cli.profile();
        let program = launcher.find(profile.program)?;
        let paths = (profile.paths)(&launcher);
        let config = paths
            .first()
            .and_then(|file| std::fs::read(file).ok())
            .unwrap_or_default();
        let config = String::from_utf8_lossy(&config).into_owned();
        // A custom provider's key may have any name, which the config then mentions.
        let mentioned = config
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|word| word.starts_with(|c: char| c.is_ascii_uppercase()));
        let own: Vec<&str> = mentioned.chain(profile.variables.iter().copied()).collect();
        let account = launcher.env.only(&own).without_credentials();
        let parts = account
            .iter()
            .flat_map(|(name, value)| [name, value])
            .map(|text| text.as_encoded_bytes());
        let fingerprint = aq_core::digest(
            parts.chain([program.as_os_str().as_encoded_bytes(), config.as_bytes()]),
        );
        let env = launcher
            .env
            .only(&[BASIC_VARIABLES, SHIM_VARIABLES, &own].concat());
        Ok(Self {
            env: profile
                .fixed
                .iter()
                .fold(env, |env, (name, value)| env.with(name, value)),
            places: Semaphore::new(profile.parallel),
            isolation: Mutex::default(),
            survey: OnceCell::new(),
            cli,
            program,
            launcher,
            paths,
            config,
            fingerprint,
        })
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
        let room = Room::new(&self.launcher)?;
        let (args, env) = match self.cli {
            Cli::Claude => claude::editor(self),
            Cli::Codex => codex::editor(self, &room, root).await?,
            Cli::Openclaw => {
                return Err(ModelError::Unavailable(
                    "openclaw cannot edit in place".into(),
                ));
            }
        };
        let process = self
            .process(&room, env, timeout)
            .args(args)
            .args(model.map(model_flag))
            .cwd(root);
        self.read(
            &process.run(prompt.as_bytes()).await.map_err(unfinished)?,
            true,
        )
    }

    async fn ask(&self, request: &Request) -> Result<Answer, ModelError> {
        let _place = self.places.acquire().await;
        let room = Room::new(&self.launcher)?;
        let (args, env) = match self.cli {
            Cli::Claude => claude::reviewer(self, &room, request)?,
            Cli::Codex => codex::reviewer(self, &room, request).await?,
            Cli::Openclaw => openclaw::reviewer(self, &room, request).await?,
        };
        let input = match self.cli {
            Cli::Openclaw => &openclaw::message(request),
            _ => &request.prompt,
        };
        let process = self.process(&room, env, self.launcher.timeout).args(args);
        let process = process.args(request.model.as_deref().map(model_flag));
        self.read(&self.run_confined(process, &room, input).await?, false)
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
            Outcome::Answered(_) | Outcome::Failed(None) => Err(self.failure(output, None)),
            Outcome::Failed(Some(words)) => Err(self.failure(output, Some(&words))),
            Outcome::Unusable(error) => Err(error),
            Outcome::UsedTools => Err(ModelError::Unavailable(format!(
                "this version of {} kept a tool that aq had switched off, and the model used it, so its \
                 answer is discarded; choose another engine",
                self.cli
            ))),
        }
    }

    fn failure(&self, output: &Output, words: Option<&str>) -> ModelError {
        self.launcher
            .failure(self.cli.profile().program, output, words)
    }

    /// It dies with aq, since a host kills a late hook outright and the agent would go on spending.
    fn process(&self, room: &Room, env: Env, timeout: Duration) -> Process {
        let env = env.with("TMPDIR", room.tmp());
        self.launcher
            .prepare(&self.program, &env, timeout)
            .cwd(&room.work())
            .dying_with_parent()
    }

    /// Asks the CLI about itself, in `folder`. No model is involved.
    async fn query(&self, room: &Room, folder: &Path, args: &[&str]) -> Result<Value, ModelError> {
        let process = self
            .process(room, self.env.clone(), self.launcher.timeout)
            .args(args)
            .cwd(folder);
        let output = process.run(b"").await.map_err(unfinished)?;
        let value = serde_json::from_slice(&output.stdout)
            .ok()
            .filter(|_| output.status.success());
        value.ok_or_else(|| self.failure(&output, None))
    }

    async fn run_confined(
        &self,
        process: Process,
        room: &Room,
        input: &str,
    ) -> Result<Output, ModelError> {
        let own = [&self.paths[..], &[room.path().to_owned()]].concat();
        let (running, is_shut_out) =
            confine::start(process, self.launcher.repository.as_deref(), &own);
        {
            let mut weakest = self
                .isolation
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            let always = is_shut_out && *weakest != Some(Isolation::Folder);
            *weakest = Some(if always {
                Isolation::Landlock
            } else {
                Isolation::Folder
            });
        }
        running
            .map_err(unfinished)?
            .finish(input.as_bytes())
            .await
            .map_err(unfinished)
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
        Box::pin(self.ask(request))
    }
}

/// A CLI's arguments and environment for one call.
type Invocation = (Vec<String>, Env);

/// What a CLI's stdout says.
enum Outcome {
    Answered(Answer),
    /// With its reason, if it gave one.
    Failed(Option<String>),
    Unusable(ModelError),
    UsedTools,
}

/// Joined by `=`, so that no name can pass for a flag.
fn model_flag(name: &str) -> String {
    format!("--model={name}")
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

/// The path in `variable`, or else the folder `name` in the home directory.
fn folder(launcher: &Launcher, variable: &str, name: &str) -> PathBuf {
    launcher.expand(launcher.env.get(variable).unwrap_or(&format!("~/{name}")))
}
