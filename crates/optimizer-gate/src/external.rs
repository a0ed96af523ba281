//! Drives the `agent-optimizer` program through its documented arguments, behind the same approval.

use std::path::{Path, PathBuf};
use std::time::Duration;

use aq_core::os::{Env, Process};
use aq_core::text::count;
use serde_json::Value;

use crate::approval::Action;
use crate::error::shown;
use crate::files::Files;
use crate::plan::check_selection;
use crate::redact::Redactor;
use crate::transaction::Validator;
use crate::{Envelope, Error, ErrorKind, FileDiff, Profile, Question, Request};

const TIMEOUT: Duration = Duration::from_secs(120);

const REFORMATS: &str = "It may rewrite the file as plain JSON, without its comments.";

/// The `agent-optimizer` back end. Its JSON and its exit code are passed on, with only credentials masked.
#[derive(Clone, Debug)]
pub struct External {
    program: PathBuf,
    env: Env,
    timeout: Duration,
}

/// A run that changes the config, and the files that the question was drawn from.
pub(crate) struct Call {
    external: External,
    args: Vec<String>,
    watched: Vec<PathBuf>,
    digest: String,
}

impl External {
    /// The executable at `cli_path`, which is an absolute path, one under `~`, or a name to find on `PATH`.
    pub fn new(cli_path: &str, env: Env) -> Result<Self, Error> {
        let path = crate::Host::Codex.expand(Path::new(cli_path), &env);
        let on_path = || {
            env.find_program(cli_path, None)
                .filter(|_| !cli_path.contains('/'))
        };
        let program = Some(path).filter(|path| path.is_absolute()).or_else(on_path).ok_or_else(|| {
            failed(
                &format!(
                    "cannot find {cli_path:?} on PATH; install it, or set `cliPath` to its absolute path"
                ),
                None,
                "",
            )
        })?;
        Ok(Self {
            program,
            env,
            timeout: TIMEOUT,
        })
    }

    /// Gives each run this long, in place of two minutes.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The only config that its `plan`, `apply` and `rollback` work on.
    pub fn config(&self) -> PathBuf {
        self.in_home(".openclaw/openclaw.json")
    }

    /// `audit --json [-c <config>]`.
    pub async fn audit(&self, config: Option<&Path>) -> Result<Envelope, Error> {
        self.inspect("audit", config).await
    }

    /// `scan --json [-c <config>]`.
    pub async fn scan(&self, config: Option<&Path>) -> Result<Envelope, Error> {
        self.inspect("scan", config).await
    }

    /// `optimize --plan [--profile <profile>]`.
    pub async fn plan(&self, profile: Option<Profile>) -> Result<Envelope, Error> {
        let name = profile.map(|profile| format!("{profile:?}").to_lowercase());
        let option = name.iter().flat_map(|name| ["--profile", name]);
        self.run(
            &["optimize", "--plan"]
                .into_iter()
                .chain(option)
                .collect::<Vec<_>>(),
        )
        .await
    }

    /// `rollback --list --json`.
    pub async fn backups(&self) -> Result<Envelope, Error> {
        self.run(&["rollback", "--list", "--json"]).await
    }

    /// Resolves `optimize --apply-plan <id> [--only <ids>] --json`, from the program's own file of the plan.
    pub fn prepare_apply(&self, plan_id: &str, only: Option<&[String]>) -> Result<Request, Error> {
        if plan_id.len() != 12 || !plan_id.bytes().all(|b| b.is_ascii_hexdigit()) {
            return Err(Error::new(
                ErrorKind::PlanNotFound,
                format!("{plan_id:?} is not a plan id, which is 12 hex digits"),
            ));
        }
        let (mut files, plan_file) = (
            Files::default(),
            self.in_home(&format!(".agent-optimizer/plans/{plan_id}.json")),
        );
        let plan: Option<Value> = files
            .open(&plan_file)?
            .before
            .as_ref()
            .and_then(|file| serde_json::from_slice(&file.bytes).ok());
        let listed = plan.as_ref().and_then(|plan| plan["proposals"].as_array());
        let changes: Vec<(&str, &Value)> = listed
            .into_iter()
            .flatten()
            .filter(|one| one["info"] != true)
            .filter_map(|one| Some((one["id"].as_str()?, one)))
            .collect();
        let valid: Vec<&str> = changes.iter().map(|(id, _)| *id).collect();
        let chosen: Vec<&str> = only.map_or(valid.clone(), |only| {
            only.iter().map(String::as_str).collect()
        });
        if listed.is_some() {
            check_selection(plan_id, only, &valid)?;
        }
        if only.is_some_and(<[String]>::is_empty) || !chosen.iter().all(|id| is_plain(id)) {
            return Err(Error::new(
                ErrorKind::BadSelection,
                "the selection is empty, or holds what is not a proposal's id",
            ));
        }
        let redactor = self.redactor(&mut files)?;
        let describe = |(_, one): &(&str, &Value)| {
            let path = one["path"].as_str().unwrap_or("?");
            let value =
                |field: &str| redactor.value(path.rsplit('.').next().unwrap_or(path), &one[field]);
            format!(
                "{}: {} -> {}",
                redactor.line(path, 200),
                value("current"),
                value("recommended")
            )
        };
        let steps: Vec<String> = changes
            .iter()
            .filter(|(id, _)| chosen.contains(id))
            .map(describe)
            .collect();
        let details = match listed {
            Some(_) => format!("{}: {}", count(steps.len(), "change"), steps.join("; ")),
            None => format!(
                "aq cannot show what will change: it finds no plan in {}.",
                plan_file.display()
            ),
        };
        let selection: Vec<String> = if chosen.is_empty() {
            Vec::new()
        } else {
            vec!["--only".into(), chosen.join(",")]
        };
        let args = [
            vec!["optimize".into(), "--apply-plan".into(), plan_id.into()],
            selection.clone(),
            vec!["--json".into()],
        ];
        let command = [vec!["apply".into(), plan_id.into()], selection]
            .concat()
            .join(" ");
        Ok(self.request(
            &format!("apply plan {plan_id}"),
            &command,
            args.concat(),
            &files,
            &format!("{REFORMATS} {details}"),
            &steps,
        ))
    }

    /// Resolves `rollback --to <id> --json`. Without an id, it asks the program which backup is the newest.
    pub async fn prepare_rollback(&self, backup_id: Option<&str>) -> Result<Request, Error> {
        let backup_id = match backup_id {
            Some(id) => id.to_owned(),
            None => self.newest_backup().await?,
        };
        if !is_plain(&backup_id) {
            return Err(Error::new(
                ErrorKind::BackupNotFound,
                format!("{backup_id:?} is not a backup's id"),
            ));
        }
        let mut files = Files::default();
        files.open(&self.config())?;
        let args = ["rollback", "--to", &backup_id, "--json"]
            .map(String::from)
            .into();
        let details = "The backup is that program's own, so aq cannot show what is in it.";
        Ok(self.request(
            &format!("restore backup {backup_id}"),
            &format!("rollback --to {backup_id}"),
            args,
            &files,
            details,
            &[],
        ))
    }

    async fn newest_backup(&self) -> Result<String, Error> {
        let list = self.backups().await?;
        let newest = &list.data["generations"][0];
        match [&newest["backupId"], &newest["id"], newest]
            .into_iter()
            .find_map(Value::as_str)
        {
            Some(id) => Ok(id.to_owned()),
            None if list.data["generations"] == Value::Array(Vec::new()) => Err(Error::new(
                ErrorKind::BackupNotFound,
                "agent-optimizer has no backup to restore",
            )),
            None => Err(failed(
                "cannot tell which backup is the newest; name one with --to",
                Some(list.exit_code.into()),
                "",
            )),
        }
    }

    fn request(
        &self,
        what: &str,
        command: &str,
        args: Vec<String>,
        files: &Files,
        details: &str,
        steps: &[String],
    ) -> Request {
        let (digest, config) = (files.digest(), shown(&self.config()));
        let state = format!("{} {} {digest}", self.program.display(), args.join(" "));
        let details = format!(
            "{} will edit {}. {details}",
            self.program.display(),
            config.display()
        );
        let command = format!("aq gate {command} --backend agent-optimizer");
        let mut question = Question::new(
            &format!("Let agent-optimizer {what}"),
            command,
            config.clone(),
            &state,
            &details,
        );
        if !steps.is_empty() {
            question.files.push(FileDiff {
                path: config,
                action: "edit",
                diff: steps.join("\n") + "\n",
            });
        }
        let watched = files.iter().map(|file| file.path.clone()).collect();
        Request::new(
            question,
            Action::External(Call {
                external: self.clone(),
                args,
                watched,
                digest,
            }),
        )
    }

    /// Reads the config into `files`, and learns its secrets.
    fn redactor(&self, files: &mut Files) -> Result<Redactor, Error> {
        let mut redactor = Redactor::new(&self.env);
        if let Some(config) = &files.open(&self.config())?.before {
            redactor.learn_text(&String::from_utf8_lossy(&config.bytes));
        }
        Ok(redactor)
    }

    fn in_home(&self, path: &str) -> PathBuf {
        self.env
            .path("HOME")
            .unwrap_or(Path::new("/nonexistent"))
            .join(path)
    }

    async fn inspect(&self, verb: &str, config: Option<&Path>) -> Result<Envelope, Error> {
        let config = config.map(Path::to_string_lossy);
        let option = config.iter().flat_map(|config| ["-c", config]);
        self.run(
            &[verb, "--json"]
                .into_iter()
                .chain(option)
                .collect::<Vec<_>>(),
        )
        .await
    }

    async fn run(&self, args: &[impl AsRef<str>]) -> Result<Envelope, Error> {
        let process = Process::new(&self.program, self.env.clone(), self.timeout)
            .args(args.iter().map(AsRef::as_ref));
        let output = process
            .run(b"")
            .await
            .map_err(|error| failed(&error.to_string(), None, ""))?;
        let code = output.status.code();
        match (
            serde_json::from_slice::<Value>(&output.stdout),
            code.and_then(|code| u8::try_from(code).ok()),
        ) {
            (Ok(mut data @ (Value::Object(_) | Value::Array(_))), Some(code)) => {
                mask(&mut data);
                Ok(Envelope::verbatim(code, data))
            }
            _ => {
                let message = format!(
                    "{} gave no JSON result ({})",
                    self.program.display(),
                    output.status
                );
                Err(failed(
                    &message,
                    code,
                    &self.env.masker().mask(&output.complaint()),
                ))
            }
        }
    }
}

impl Call {
    pub(crate) async fn run(&self) -> Result<Envelope, Error> {
        let mut files = Files::default();
        self.watched
            .iter()
            .try_for_each(|path| files.open(path).map(drop))?;
        if files.digest() != self.digest {
            return Err(Error::new(
                ErrorKind::Stale,
                "the plan or the config changed after the question was asked; start again",
            ));
        }
        let unknown = |error: Error| Error {
            message: format!(
                "{}; it may have changed the config, so audit it",
                error.message
            ),
            ..error
        };
        let mut envelope = self.external.run(&self.args).await.map_err(unknown)?;
        // Its idea of a valid config may be older than the host's.
        if let Some(validator) = Validator::find(&self.external.env).filter(|_| envelope.ok) {
            let redactor = self
                .external
                .redactor(&mut Files::default())
                .unwrap_or_default();
            let note = match validator.issues(&self.external.config()).await {
                Ok(issues) if issues.is_empty() => {
                    format!("`{}` accepts the result", Validator::NAME)
                }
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
            envelope.notes.push(redactor.line(&note, 1000));
        }
        Ok(envelope)
    }
}

/// Whether `id` is one word to the program's parser, and to the shell of a person who is told to run it.
fn is_plain(id: &str) -> bool {
    id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.len() <= 200
        && id
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"-_.:+@".contains(&b))
}

fn mask(value: &mut Value) {
    match value {
        Value::String(text) => *text = aq_core::secrets::mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(fields) => fields.values_mut().for_each(mask),
        _ => {}
    }
}

fn failed(message: &str, exit_code: Option<i32>, stderr: &str) -> Error {
    Error::new(ErrorKind::CliFailed, message)
        .with("exitCode", exit_code)
        .with("stderr", stderr)
}
