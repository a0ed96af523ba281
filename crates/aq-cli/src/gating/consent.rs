//! Asks, changes and recovers, and keeps each step for `aq log`.

use optimizer_gate::{Answer, Approver, Envelope, ErrorKind, Gate, Outcome, Question, Request};
use serde_json::json;

use super::GateError;
use crate::history::Run;
use crate::settings::Guard;
use crate::{Context, terminal};

/// How much of a diff is kept in the log. The backup has the files.
const MAX_LOGGED_DIFF: usize = 20_000;

/// The gate, with its plans and backups in the user's state folder.
pub(crate) fn open(context: &Context) -> Result<Gate, GateError> {
    let state = context
        .state()
        .map_err(|error| GateError::new(ErrorKind::Unreadable, &terminal::describe(&error)))?;
    Ok(Gate::new(state.sub("gate"), context.env.clone()))
}

/// Finishes or undoes a change that was interrupted, and says so. It comes before any use of a config.
pub(crate) fn recover(context: &Context) -> Result<Option<String>, GateError> {
    let recovered = open(context)?.recover().map_err(GateError::from);
    let Some(recovery) = recovered.inspect_err(|error| record_failure(context, error))? else {
        return Ok(None);
    };
    let subject = recovery.files.first().unwrap_or(&context.cwd);
    Run {
        detail: json!(recovery),
        ..Run::new(Guard::Gate, subject, "recovered", recovery.to_string())
    }
    .record(context);
    Ok(Some(recovery.to_string()))
}

/// Asks `approver`, and makes the change on a yes.
pub(super) async fn change(
    context: &Context,
    request: Request,
    approver: &impl Approver,
) -> Result<Outcome, GateError> {
    carry_out(context, request, approver, "allow-once").await
}

/// Makes a change of aq's own entries, which running `aq install` or `aq uninstall` has already asked for.
pub(crate) async fn change_own_entries(
    context: &Context,
    request: Request,
) -> Result<Outcome, GateError> {
    struct Caller;
    impl Approver for Caller {
        async fn approve(&self, _: &Question) -> Answer {
            Answer::AllowOnce
        }
    }
    carry_out(
        context,
        request,
        &Caller,
        "by the command itself; nobody was asked",
    )
    .await
}

/// The request, the decision and the outcome are each recorded as they happen, so a run that is killed
/// leaves the last of them in the log. `yes` is how that records an approval.
async fn carry_out(
    context: &Context,
    request: Request,
    approver: &impl Approver,
    yes: &str,
) -> Result<Outcome, GateError> {
    let question = request.question().clone();
    let mut run = Run::new(Guard::Gate, &question.config, "", &question.title);
    let diff = aq_core::text::clip(&question.diff(), MAX_LOGGED_DIFF).into_owned();
    run.text = format!("{}\n\n{}\n\n", question.summary(), diff.trim_end());
    run.detail = json!({ "request": question.title, "digest": question.digest, "command": question.command });
    advance(context, &mut run, "requested", &question.command);

    let approval = request.ask(approver).await;
    let (outcome, decision) = match &approval {
        Ok(_) => ("allowed", yes),
        Err(error) if error.kind() == ErrorKind::ApprovalRequired => ("denied", "nobody to ask"),
        Err(_) => ("denied", "deny"),
    };
    run.detail["decision"] = decision.into();
    advance(context, &mut run, outcome, decision);

    let result = open(context)?
        .apply(approval?)
        .await
        .map_err(GateError::from);
    let envelope = match &result {
        Ok(outcome) => outcome.envelope(),
        Err(GateError(failure)) => Envelope::failure(failure.clone(), false),
    };
    let (outcome, words) = match &result {
        Ok(Outcome::Applied(applied)) => ("applied", undo_with(applied.rollback_hint.as_deref())),
        Ok(Outcome::Restored(restored)) => {
            ("restored", undo_with(restored.rollback_hint.as_deref()))
        }
        Ok(Outcome::External(said)) => (
            if said.ok { "applied" } else { "failed" },
            format!("exit code {}", said.exit_code),
        ),
        Err(GateError(failure)) => (failure.kind.slug(), failure.message.clone()),
    };
    run.detail["result"] = envelope.data;
    advance(context, &mut run, outcome, &words);
    result
}

pub(super) fn record_failure(context: &Context, GateError(failure): &GateError) {
    let mut run = Run::new(
        Guard::Gate,
        &context.cwd,
        failure.kind.slug(),
        &failure.message,
    );
    run.detail = json!(failure);
    run.text = format!("{}\n", failure.message);
    run.record(context);
}

fn advance(context: &Context, run: &mut Run, outcome: &str, words: &str) {
    run.outcome = outcome.to_owned();
    run.text.push_str(&format!(
        "{:.0} {outcome}: {words}\n",
        jiff::Timestamp::now()
    ));
    run.record(context);
}

fn undo_with(command: Option<&str>) -> String {
    command.map_or("no file had to change".to_owned(), |command| {
        format!("`{command}` undoes it")
    })
}
