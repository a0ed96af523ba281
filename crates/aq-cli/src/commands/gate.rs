//! `aq gate`: the arguments, and the person at the terminal.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use optimizer_gate::{Answer, Approver, Envelope, ErrorKind, Failure, Host, Profile, Question};

use crate::gating::{Call, Finished, Verb};
use crate::render::gate::Rendered;
use crate::{Context, Exit, render, terminal};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  aq gate audit\n  aq gate plan\n  aq gate apply 3f9c2a71b0de")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Whose config it is [default: the first of these that has one]
    #[arg(long, global = true, value_parser = host_parser())]
    host: Option<Host>,
    /// This file, in place of those that the host would read
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Which engine does the work
    #[arg(long, global = true, value_enum, default_value_t = Backend::Native)]
    backend: Backend,
    /// Print {format, ok, exitCode, data} as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Find what is risky, wasteful or broken in a config
    #[command(after_help = "Example:\n  aq gate audit --host claude-code")]
    Audit {
        /// Show every finding, not only those that matter most
        #[arg(long)]
        all: bool,
    },
    /// Propose fixes and show them as a diff, changing nothing
    #[command(after_help = "Example:\n  aq gate plan --profile minimal")]
    Plan {
        /// minimal keeps the behaviour, balanced adds low risks, aggressive may lock you out [default: balanced]
        #[arg(long, value_parser = names::<Profile>(["minimal", "balanced", "aggressive"]))]
        profile: Option<Profile>,
    },
    /// Make a plan's changes, after you have seen them and typed yes
    #[command(after_help = "Example:\n  aq gate apply 3f9c2a71b0de --only p1-heartbeat-frequent")]
    Apply {
        /// The id that `aq gate plan` printed
        plan_id: String,
        /// Only these proposals
        #[arg(long, value_delimiter = ',', value_name = "ID,...")]
        only: Option<Vec<String>>,
    },
    /// Restore a backup, after you have seen the change and typed yes
    #[command(
        after_help = "Example:\n  aq gate rollback --list\n  aq gate rollback --to 8d1e44c09a27"
    )]
    Rollback {
        /// List the backups, and restore none
        #[arg(long, conflicts_with = "to")]
        list: bool,
        /// The backup to restore [default: the newest]
        #[arg(long, value_name = "BACKUP_ID")]
        to: Option<String>,
    },
    /// Read skills, plugins, hooks and MCP entries for signs of harm, running none of them
    #[command(after_help = "Example:\n  aq gate scan ~/Downloads/some-skill")]
    Scan {
        /// Files or folders [default: all that the host has installed]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Show every finding, not only those that matter most
        #[arg(long)]
        all: bool,
    },
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Backend {
    /// aq's own
    Native,
    /// The program at the setting `cliPath`
    AgentOptimizer,
}

/// Whoever sits at the terminal.
struct Person;

impl Approver for Person {
    async fn approve(&self, question: &Question) -> Answer {
        if !terminal::is_interactive() {
            return Answer::Unavailable;
        }
        terminal::note(&render::gate::question(question));
        match terminal::ask("Type yes to allow this once:")
            .await
            .as_deref()
        {
            Some("yes") => Answer::AllowOnce,
            _ => Answer::Deny,
        }
    }
}

pub(super) async fn run(args: Args, context: &Context) -> Exit {
    let (verb, all) = match args.action {
        Action::Audit { all } => (Verb::Audit, all),
        Action::Plan { profile } => (Verb::Plan { profile }, true),
        Action::Apply { plan_id, only } => (Verb::Apply { plan_id, only }, true),
        Action::Rollback { list: true, .. } => (Verb::Backups, true),
        Action::Rollback { to, .. } => (Verb::Rollback { backup_id: to }, true),
        Action::Scan { paths, all } => (Verb::Scan { paths }, all),
    };
    let cli_path = match args.backend {
        Backend::Native => None,
        Backend::AgentOptimizer => match context.settings() {
            Ok(settings) => Some(settings.cli_path),
            Err(error) => {
                let failure = Failure::new(ErrorKind::CliFailed, &terminal::describe(&error));
                let line = Rendered::Stderr(render::gate::failure(&failure));
                return show(
                    &Envelope::failure(failure, false),
                    (!args.json).then_some(line),
                    false,
                );
            }
        },
    };
    let writes = matches!(verb, Verb::Apply { .. } | Verb::Rollback { .. });
    let call = Call {
        verb,
        host: args.host,
        config: args.config,
        cli_path,
    };
    let Finished { result, envelope } = call.run(context, &Person).await;
    let text = (!args.json).then(|| render::gate::result(&call, &result, all));
    show(&envelope, text, writes)
}

/// Answers a usage error, which clap has already explained on stderr.
pub(super) fn usage_error(message: &str, wants_json: bool) -> Exit {
    let envelope = Envelope::failure(Failure::new(ErrorKind::Usage, message), false);
    if wants_json {
        show(&envelope, None, false)
    } else {
        Exit(envelope.exit_code)
    }
}

/// Prints `text`, or with none the envelope.
fn show(envelope: &Envelope, text: Option<Rendered>, writes: bool) -> Exit {
    if text.is_some() {
        for note in &envelope.notes {
            terminal::note(&format!("note: {note}"));
        }
    }
    let printed = match text {
        None => terminal::print_json(envelope),
        Some(Rendered::Stdout(text)) => terminal::print(&text),
        Some(Rendered::Stderr(line)) => {
            terminal::note(&line);
            Ok(())
        }
    };
    match printed.map_err(|error| terminal::fail(&error.into())) {
        // After a write, the exit code says what became of the config, whether or not anybody could be told.
        Err(not_checked) if envelope.exit_code == 0 && !writes => not_checked,
        _ => Exit(envelope.exit_code),
    }
}

pub(super) fn host_parser() -> impl TypedValueParser<Value = Host> {
    names(Host::ALL.map(Host::slug))
}

/// Parses a library's enum by the names that it has in JSON.
fn names<T>(names: [&'static str; 3]) -> impl TypedValueParser<Value = T>
where
    T: serde::de::DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}
