//! Drives the `agent-optimizer` program through its documented arguments, behind the same approval.

use std::path::{Path, PathBuf};
use std::time::Duration;

use aq_core::os::Env;
use aq_core::path::expand_home;
use aq_core::text::count;
use serde_json::Value;

use crate::approval::{Action, Request};
use crate::diff::{FileDiff, Preview};
use crate::envelope::Envelope;
use crate::error::{Error, shown};
use crate::external_program::{ExternalChange, Program};
use crate::files::Files;
use crate::plan::{Profile, check_selection};
use crate::question::{Question, QuestionParts};
use crate::redact::Redactor;

const TIMEOUT: Duration = Duration::from_secs(120);
const REFORMATS: &str = "It may rewrite the file as plain JSON, without its comments.";

/// The `agent-optimizer` back end. Its JSON and its exit code are passed on, with only credentials masked.
#[derive(Clone, Debug)]
pub struct External(Program);

/// What a request to the program is made from.
struct Invocation {
    /// Completes "Let agent-optimizer ...".
    purpose: String,
    /// The same request in the words of `aq gate`.
    verb: String,
    args: Vec<String>,
    files: Files,
    details: String,
    steps: Vec<String>,
}

impl External {
    /// The executable at `cli_path`, which is an absolute path, one under `~`, or a name to find on `PATH`.
    pub fn new(cli_path: &str, env: Env) -> Result<Self, Error> {
        let named = expand_home(Path::new(cli_path), env.home());
        let path = if named.is_absolute() {
            Some(named)
        } else if cli_path.contains('/') {
            None
        } else {
            env.find_program(cli_path, None)
        };
        let path = path.ok_or_else(|| Error::ProgramNotFound {
            name: cli_path.to_owned(),
        })?;
        Ok(Self(Program {
            path,
            env,
            timeout: TIMEOUT,
        }))
    }

    /// Gives each run this long, in place of two minutes.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self(Program { timeout, ..self.0 })
    }

    /// The only config that its `plan`, `apply` and `rollback` work on.
    pub fn config(&self) -> PathBuf {
        self.0.config()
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
        let mut args = vec!["optimize".to_owned(), "--plan".to_owned()];
        if let Some(profile) = profile {
            args.extend([
                "--profile".to_owned(),
                format!("{profile:?}").to_lowercase(),
            ]);
        }
        self.0.run(&args).await
    }

    /// `rollback --list --json`.
    pub async fn backups(&self) -> Result<Envelope, Error> {
        self.0.run(&["rollback", "--list", "--json"]).await
    }

    /// Resolves `optimize --apply-plan <id> [--only <ids>] --json`, from the program's own file of the plan.
    pub fn prepare_apply(&self, plan_id: &str, only: Option<&[String]>) -> Result<Request, Error> {
        if plan_id.len() != 12 || !plan_id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::PlanNotFound {
                plan_id: plan_id.to_owned(),
            });
        }
        let mut files = Files::default();
        let plan_file = self
            .0
            .in_home(&format!(".agent-optimizer/plans/{plan_id}.json"));
        let stored = files.open(&plan_file)?.before.as_ref();
        let plan: Value = stored
            .and_then(|file| serde_json::from_slice(&file.bytes).ok())
            .unwrap_or_default();
        let changes = changes_in(&plan);
        let chosen = choose(plan_id, only, changes.as_deref())?;

        let redactor = self.0.redactor(&mut files)?;
        let steps: Vec<String> = changes
            .iter()
            .flatten()
            .filter(|(id, _)| chosen.iter().any(|chosen| chosen == id))
            .map(|(_, proposal)| describe(proposal, &redactor))
            .collect();
        let details = match changes {
            Some(_) => format!("{}: {}", count(steps.len(), "change"), steps.join("; ")),
            None => format!(
                "aq cannot show what will change: it finds no plan in {}.",
                plan_file.display()
            ),
        };
        let mut verb = format!("apply {plan_id}");
        let mut args = vec![
            "optimize".to_owned(),
            "--apply-plan".to_owned(),
            plan_id.to_owned(),
        ];
        if !chosen.is_empty() {
            verb += &format!(" --only {}", chosen.join(","));
            args.extend(["--only".to_owned(), chosen.join(",")]);
        }
        args.push("--json".to_owned());
        Ok(self.request(Invocation {
            purpose: format!("apply plan {plan_id}"),
            verb,
            args,
            files,
            details: format!("{REFORMATS} {details}"),
            steps,
        }))
    }

    /// Resolves `rollback --to <id> --json`. Without an id, it asks the program which backup is the newest.
    pub async fn prepare_rollback(&self, backup_id: Option<&str>) -> Result<Request, Error> {
        let backup_id = match backup_id {
            Some(id) => id.to_owned(),
            None => self.newest_backup().await?,
        };
        if !is_plain(&backup_id) {
            return Err(Error::BackupNotFound { backup_id });
        }
        let mut files = Files::default();
        files.open(&self.config())?;
        Ok(self.request(Invocation {
            purpose: format!("restore backup {backup_id}"),
            verb: format!("rollback --to {backup_id}"),
            args: ["rollback", "--to", &backup_id, "--json"]
                .map(String::from)
                .into(),
            files,
            details: "The backup is that program's own, so aq cannot show what is in it."
                .to_owned(),
            steps: Vec::new(),
        }))
    }

    async fn newest_backup(&self) -> Result<String, Error> {
        let list = self.backups().await?;
        let backups = &list.data["generations"];
        if backups.as_array().is_some_and(Vec::is_empty) {
            return Err(Error::NoBackups);
        }
        let newest = &backups[0];
        let id = [&newest["backupId"], &newest["id"], newest]
            .into_iter()
            .find_map(Value::as_str);
        id.map(str::to_owned).ok_or(Error::NewestBackupUnknown {
            exit_code: list.exit_code,
        })
    }

    fn request(&self, invocation: Invocation) -> Request {
        let Invocation {
            purpose,
            verb,
            args,
            files,
            details,
            steps,
        } = invocation;
        let program = self.0.path.display();
        let config = shown(&self.config());
        let mut preview = Preview::default();
        if !steps.is_empty() {
            preview.files.push(FileDiff {
                path: config.clone(),
                action: "edit",
                diff: steps.join("\n") + "\n",
            });
        }
        let question = Question::new(QuestionParts {
            title: format!("Let agent-optimizer {purpose}"),
            command: format!("aq gate {verb} --backend agent-optimizer"),
            state: format!("{program} {} {}", args.join(" "), files.digest()),
            introduction: format!("{program} will edit {}. {details}", config.display()),
            config,
            preview,
            risks: Vec::new(),
        });
        let change = ExternalChange {
            program: self.0.clone(),
            args,
            shown: files,
        };
        Request::new(question, Action::External(change))
    }

    async fn inspect(&self, verb: &str, config: Option<&Path>) -> Result<Envelope, Error> {
        let mut args = vec![verb.to_owned(), "--json".to_owned()];
        if let Some(config) = config {
            args.extend(["-c".to_owned(), config.to_string_lossy().into_owned()]);
        }
        self.0.run(&args).await
    }
}

/// The proposals of the program's `plan` that are more than advice, each with its id. `None` if it is no plan.
fn changes_in(plan: &Value) -> Option<Vec<(&str, &Value)>> {
    let proposals = plan["proposals"].as_array()?;
    let changes = proposals
        .iter()
        .filter(|proposal| proposal["info"] != true)
        .filter_map(|proposal| Some((proposal["id"].as_str()?, proposal)));
    Some(changes.collect())
}

/// The ids to apply: `only` those given, or else all. Where the plan's `changes` are not known, the program is left
/// to judge whether an id exists.
fn choose(
    plan_id: &str,
    only: Option<&[String]>,
    changes: Option<&[(&str, &Value)]>,
) -> Result<Vec<String>, Error> {
    let ids = changes.unwrap_or_default().iter().map(|(id, _)| *id);
    let valid_ids: Vec<String> = ids.map(str::to_owned).collect();
    if changes.is_some() {
        check_selection(plan_id, only, &valid_ids)?;
    } else if only.is_some_and(<[String]>::is_empty) {
        return Err(Error::EmptySelection { valid_ids });
    }
    let chosen = only.map_or(valid_ids, <[String]>::to_vec);
    if let Some(id) = chosen.iter().find(|id| !is_plain(id)) {
        return Err(Error::UnknownProposal {
            plan_id: plan_id.to_owned(),
            id: id.clone(),
            valid_ids: Vec::new(),
        });
    }
    Ok(chosen)
}

fn describe(proposal: &Value, redactor: &Redactor) -> String {
    let path = proposal["path"].as_str().unwrap_or("?");
    let name = path.rsplit('.').next().unwrap_or(path);
    let old = redactor.value(name, &proposal["current"]);
    let new = redactor.value(name, &proposal["recommended"]);
    format!("{}: {old} → {new}", redactor.line(path, 200))
}

/// Whether `id` is one word to the program's parser, and to the shell of a person who is told to run it.
fn is_plain(id: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:+@".contains(&byte);
    id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.len() <= 200
        && id.bytes().all(is_allowed)
}
