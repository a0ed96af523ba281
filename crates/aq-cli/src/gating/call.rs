//! One use of the gate, whether it comes from the command line or from an agent's tool.

use std::path::{Path, PathBuf};

use optimizer_gate::{
    Approver, Envelope, Error, ErrorKind, External, Gate, Host, Profile, Request, Target,
};
use serde_json::json;

use super::consent;
use crate::{Context, setup};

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
    Done(Envelope),
    Ask(Box<Request>),
}

impl Call {
    /// Runs it to the end. `approver` is asked only before a change, and then once.
    pub(crate) async fn run(&self, context: &Context, approver: &impl Approver) -> Envelope {
        let mut notes = Vec::new();
        let result = async {
            if self.cli_path.is_none() && !matches!(self.verb, Verb::Scan { .. }) {
                notes.extend(consent::recover(context)?);
            }
            notes.extend(self.other_hosts(context));
            match self
                .start(context)
                .await
                .inspect_err(|error| self.record_refusal(context, error))?
            {
                Step::Done(envelope) => Ok(envelope),
                Step::Ask(request) => Ok(consent::change(context, *request, approver)
                    .await?
                    .envelope()),
            }
        };
        let is_restoring = matches!(self.verb, Verb::Rollback { .. });
        let mut envelope = result
            .await
            .unwrap_or_else(|error| Envelope::failure(&error, is_restoring));
        envelope.notes.splice(..0, notes);
        envelope
    }

    /// Does all that needs no approval, and changes no config.
    ///
    /// A host that asks in a step of its own shows this request's question. It then calls [`run`](Self::run)
    /// with an approver that says yes only to a question with the same digest.
    pub(crate) async fn start(&self, context: &Context) -> Result<Step, Error> {
        match &self.cli_path {
            Some(cli_path) => self.start_external(context, cli_path).await,
            None => self.start_native(context),
        }
    }

    fn start_native(&self, context: &Context) -> Result<Step, Error> {
        if let Verb::Scan { paths } = &self.verb
            && !paths.is_empty()
        {
            let paths: Vec<PathBuf> = paths.iter().map(|path| context.cwd.join(path)).collect();
            return Ok(Step::Done(optimizer_gate::scan_paths(&paths)?.envelope()));
        }
        let (gate, target): (Gate, _) = (consent::open(context)?, self.target(context));
        let named = (self.host.is_some() || self.config.is_some()).then_some(&target);
        Ok(match &self.verb {
            Verb::Audit => Step::Done(gate.audit(&target)?.envelope()),
            Verb::Scan { .. } => Step::Done(gate.scan(&target)?.envelope()),
            Verb::Plan { .. }
                if target
                    .config
                    .as_ref()
                    .is_some_and(|config| is_aqs_own(context, config)) =>
            {
                return Err(Error::new(
                    ErrorKind::Precondition,
                    "that file is aq's own, which no plan may change; edit it yourself",
                ));
            }
            Verb::Plan { profile } => {
                Step::Done(gate.plan(&target, profile.unwrap_or_default())?.envelope())
            }
            Verb::Backups => Step::Done(Envelope::new(
                0,
                &json!({ "generations": gate.backups(named)? }),
            )),
            Verb::Rollback { backup_id } => {
                Step::Ask(gate.prepare_rollback(backup_id.as_deref(), named)?.into())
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
                    return Err(Error::new(ErrorKind::PlanNotFound, message));
                }
                Step::Ask(request.into())
            }
        })
    }

    async fn start_external(&self, context: &Context, cli_path: &str) -> Result<Step, Error> {
        let external = External::new(cli_path, context.env.clone())?;
        let config = self.config.as_ref().map(|config| context.cwd.join(config));
        let refuse = |what: &str| {
            Err(Error::new(
                ErrorKind::Usage,
                format!("agent-optimizer {what}; use --backend native"),
            ))
        };
        Ok(match &self.verb {
            _ if self.host.is_some_and(|host| host != Host::OpenClaw) => {
                return refuse("takes no --host");
            }
            Verb::Scan { paths } if !paths.is_empty() => return refuse("scans no PATH"),
            Verb::Audit => Step::Done(external.audit(config.as_deref()).await?),
            Verb::Scan { .. } => Step::Done(external.scan(config.as_deref()).await?),
            _ if config.is_some_and(|config| !is_same_file(&config, &external.config())) => {
                return refuse(&format!(
                    "plans for and changes only {}",
                    external.config().display()
                ));
            }
            Verb::Plan { profile } => Step::Done(external.plan(*profile).await?),
            Verb::Backups => Step::Done(external.backups().await?),
            Verb::Apply { plan_id, only } => {
                Step::Ask(external.prepare_apply(plan_id, only.as_deref())?.into())
            }
            Verb::Rollback { backup_id } => Step::Ask(
                external
                    .prepare_rollback(backup_id.as_deref())
                    .await?
                    .into(),
            ),
        })
    }

    fn target(&self, context: &Context) -> Target {
        let of = |host| Target::new(host, &context.cwd);
        match &self.config {
            Some(config) => of(self.host.unwrap_or(Host::owning(config))).with_config(config),
            None => of(self
                .host
                .or_else(|| self.hosts(context).next())
                .unwrap_or(Host::OpenClaw)),
        }
    }

    /// The hosts that have a config, and for a scan then those that have only something to scan.
    fn hosts(&self, context: &Context) -> impl Iterator<Item = Host> {
        let (env, is_scan) = (&context.env, matches!(self.verb, Verb::Scan { .. }));
        let targets = Host::ALL
            .into_iter()
            .map(|host| Target::new(host, &context.cwd));
        let (configured, others): (Vec<Target>, Vec<Target>) = targets.partition(|target| {
            target
                .files(env)
                .iter()
                .any(|file| file.symlink_metadata().is_ok())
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
        let (picked, others) = (hosts.next()?, hosts.map(setup::slug).collect::<Vec<_>>());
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
    fn record_refusal(&self, context: &Context, error: &Error) {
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
