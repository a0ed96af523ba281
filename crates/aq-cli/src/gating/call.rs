//! One use of the gate, whether it comes from the command line or from an agent's tool.

use std::path::{Path, PathBuf};

use optimizer_gate::{
    Approver, Backup, Envelope, ErrorKind, External, Failure, Host, Outcome, Plan, Profile, Report,
    Request, Target,
};
use serde_json::json;

use super::{GateError, consent};
use crate::Context;

/// What to do, and to which config.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub verb: Verb,
    pub host: Option<Host>,
    pub config: Option<PathBuf>,
    /// The `agent-optimizer` executable, if that is to do the work.
    pub cli_path: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Verb {
    Audit,
    Plan {
        profile: Option<Profile>,
    },
    Apply {
        plan_id: String,
        only: Option<Vec<String>>,
    },
    Backups,
    Rollback {
        backup_id: Option<String>,
    },
    Scan {
        paths: Vec<PathBuf>,
    },
}

/// How far a call gets without a person.
pub(crate) enum Step {
    Done(Box<CallResult>),
    Ask(Box<Request>),
}

pub(crate) enum CallResult {
    Audited(Report),
    Scanned(Report),
    Planned(Plan),
    Backups(Vec<Backup>),
    Changed(Outcome),
    /// What the other back end said, in a format of its own.
    External(Envelope),
    Failed(Failure),
}

/// A call that has run to its end.
pub(crate) struct Finished {
    pub result: CallResult,
    /// The same result for a program, with the exit code and the notes.
    pub envelope: Envelope,
}

impl From<CallResult> for Step {
    fn from(result: CallResult) -> Self {
        Self::Done(result.into())
    }
}

impl From<Request> for Step {
    fn from(request: Request) -> Self {
        Self::Ask(request.into())
    }
}

impl Call {
    /// Runs it to the end. `approver` is asked only before a change, and then once.
    pub(crate) async fn run(&self, context: &Context, approver: &impl Approver) -> Finished {
        let mut notes = Vec::new();
        let result = self.try_run(context, approver, &mut notes).await;
        let result = result.unwrap_or_else(|GateError(failure)| CallResult::Failed(failure));
        let mut envelope = match &result {
            CallResult::Audited(report) | CallResult::Scanned(report) => report.envelope(),
            CallResult::Planned(plan) => plan.envelope(),
            CallResult::Backups(backups) => Envelope::new(0, &json!({ "generations": backups })),
            CallResult::Changed(outcome) => outcome.envelope(),
            CallResult::External(envelope) => envelope.clone(),
            CallResult::Failed(failure) => {
                let is_restoring = matches!(self.verb, Verb::Rollback { .. });
                Envelope::failure(failure.clone(), is_restoring)
            }
        };
        envelope.notes.splice(..0, notes);
        Finished { result, envelope }
    }

    async fn try_run(
        &self,
        context: &Context,
        approver: &impl Approver,
        notes: &mut Vec<String>,
    ) -> Result<CallResult, GateError> {
        if self.cli_path.is_none() && !matches!(self.verb, Verb::Scan { .. }) {
            notes.extend(consent::recover(context)?);
        }
        notes.extend(self.other_hosts(context));
        let step = self.start(context).await;
        match step.inspect_err(|error| self.record_refusal(context, error))? {
            Step::Done(result) => Ok(*result),
            Step::Ask(request) => Ok(CallResult::Changed(
                consent::change(context, *request, approver).await?,
            )),
        }
    }

    /// Does all that needs no approval, and changes no config.
    ///
    /// A host that asks in a step of its own shows this request's question. It then calls [`run`](Self::run)
    /// with an approver that says yes only to a question with the same digest.
    pub(crate) async fn start(&self, context: &Context) -> Result<Step, GateError> {
        match &self.cli_path {
            Some(cli_path) => self.start_external(context, cli_path).await,
            None => self.start_native(context),
        }
    }

    fn start_native(&self, context: &Context) -> Result<Step, GateError> {
        if let Verb::Scan { paths } = &self.verb
            && !paths.is_empty()
        {
            let paths: Vec<PathBuf> = paths.iter().map(|path| context.cwd.join(path)).collect();
            return Ok(CallResult::Scanned(optimizer_gate::scan_paths(&paths)?).into());
        }
        let gate = consent::open(context)?;
        let target = self.target(context);
        let named = (self.host.is_some() || self.config.is_some()).then_some(&target);
        Ok(match &self.verb {
            Verb::Audit => CallResult::Audited(gate.audit(&target)?).into(),
            Verb::Scan { .. } => CallResult::Scanned(gate.scan(&target)?).into(),
            Verb::Plan { profile } => {
                if target
                    .config
                    .as_ref()
                    .is_some_and(|config| is_aqs_own(context, config))
                {
                    let message =
                        "that file is aq's own, which no plan may change; edit it yourself";
                    return Err(GateError::new(ErrorKind::Precondition, message));
                }
                CallResult::Planned(gate.plan(&target, profile.unwrap_or_default())?).into()
            }
            Verb::Backups => CallResult::Backups(gate.backups(named)?).into(),
            Verb::Rollback { backup_id } => {
                gate.prepare_rollback(backup_id.as_deref(), named)?.into()
            }
            Verb::Apply { plan_id, only } => {
                let request = gate.prepare_apply(plan_id, only.as_deref())?;
                let planned = &request.question().config;
                if target
                    .config
                    .is_some_and(|config| !is_same_file(&config, planned))
                {
                    let message = format!(
                        "plan {plan_id} is for {}; leave out --config, or plan again",
                        planned.display()
                    );
                    return Err(GateError::new(ErrorKind::PlanNotFound, &message));
                }
                request.into()
            }
        })
    }

    async fn start_external(&self, context: &Context, cli_path: &str) -> Result<Step, GateError> {
        let external = External::new(cli_path, context.env.clone())?;
        let config = self.config.as_ref().map(|config| context.cwd.join(config));
        let refuse = |what: &str| {
            let message = format!("agent-optimizer {what}; use --backend native");
            Err(GateError::new(ErrorKind::Usage, &message))
        };
        if self.host.is_some_and(|host| host != Host::OpenClaw) {
            return refuse("takes no --host");
        }
        Ok(match &self.verb {
            Verb::Scan { paths } if !paths.is_empty() => return refuse("scans no PATH"),
            Verb::Audit => CallResult::External(external.audit(config.as_deref()).await?).into(),
            Verb::Scan { .. } => {
                CallResult::External(external.scan(config.as_deref()).await?).into()
            }
            _ if config.is_some_and(|config| !is_same_file(&config, &external.config())) => {
                return refuse(&format!(
                    "plans for and changes only {}",
                    external.config().display()
                ));
            }
            Verb::Plan { profile } => CallResult::External(external.plan(*profile).await?).into(),
            Verb::Backups => CallResult::External(external.backups().await?).into(),
            Verb::Apply { plan_id, only } => {
                external.prepare_apply(plan_id, only.as_deref())?.into()
            }
            Verb::Rollback { backup_id } => external
                .prepare_rollback(backup_id.as_deref())
                .await?
                .into(),
        })
    }

    fn target(&self, context: &Context) -> Target {
        match (self.host, &self.config) {
            (Some(host), Some(config)) => Target::new(host, &context.cwd).with_config(config),
            (None, Some(config)) => Target::of_file(config, &context.cwd),
            (host, None) => {
                let host = host.or_else(|| self.hosts(context).next());
                Target::new(host.unwrap_or(Host::OpenClaw), &context.cwd)
            }
        }
    }

    /// The hosts that have a config, and for a scan then those that have only something to scan.
    fn hosts(&self, context: &Context) -> impl Iterator<Item = Host> {
        let env = &context.env;
        let is_scan = matches!(self.verb, Verb::Scan { .. });
        let targets = Host::ALL
            .into_iter()
            .map(|host| Target::new(host, &context.cwd));
        let (configured, others): (Vec<Target>, Vec<Target>) = targets.partition(|target| {
            let files = [target.files(env), target.side_files(env)].concat();
            files.iter().any(|file| file.symlink_metadata().is_ok())
        });
        let extended = others
            .into_iter()
            .filter(move |target| is_scan && target.has_extensions(env));
        configured
            .into_iter()
            .chain(extended)
            .map(|target| target.host)
    }

    /// Says so if the host was picked from several, since the result is silent about the others.
    fn other_hosts(&self, context: &Context) -> Option<String> {
        let looks_at_a_host = match &self.verb {
            Verb::Scan { paths } => paths.is_empty(),
            verb => matches!(verb, Verb::Audit | Verb::Plan { .. }),
        };
        let is_open = self.host.is_none() && self.config.is_none() && self.cli_path.is_none();
        let mut hosts = (looks_at_a_host && is_open).then(|| self.hosts(context))?;
        let picked = hosts.next()?;
        let others = hosts.map(Host::slug).collect::<Vec<_>>();
        (!others.is_empty()).then(|| {
            let what = if matches!(self.verb, Verb::Scan { .. }) {
                "something to scan"
            } else {
                "a config"
            };
            format!(
                "this is about {picked} only; there is also {what} for --host {}",
                others.join(" and ")
            )
        })
    }

    /// A change that was refused before anybody was asked is still a request.
    fn record_refusal(&self, context: &Context, error: &GateError) {
        if matches!(self.verb, Verb::Apply { .. } | Verb::Rollback { .. }) {
            consent::record_failure(context, error);
        }
    }
}

fn is_aqs_own(context: &Context, file: &Path) -> bool {
    context
        .config_path()
        .is_ok_and(|own| is_same_file(&own, file))
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other
        || one
            .canonicalize()
            .is_ok_and(|real| other.canonicalize().is_ok_and(|other| other == real))
}
