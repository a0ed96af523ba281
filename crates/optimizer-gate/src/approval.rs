//! A change is made only with a yes for that one change.

use std::fmt;
use std::time::{Duration, Instant};

use crate::error::Error;
use crate::external_program::ExternalChange;
use crate::question::Question;
use crate::transaction::ResolvedChange;

/// The longest that any host waits for an answer.
const PATIENCE: Duration = Duration::from_secs(600);

/// Whoever can put a question to a person.
pub trait Approver {
    /// Shows `question` and returns the answer. Any failure to get one is not [`Answer::AllowOnce`].
    fn approve(&self, question: &Question) -> impl Future<Output = Answer>;
}

/// A person's answer. There is no "always".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Yes, for this change, now.
    AllowOnce,
    /// Anything else that was said, or silence.
    Deny,
    /// There is nobody to ask.
    Unavailable,
}

/// A change that is resolved to the byte, and that nobody has approved yet.
#[must_use]
pub struct Request {
    question: Question,
    action: Action,
}

/// A yes to one [`Request`], which [`Gate::apply`](crate::Gate::apply) consumes.
///
/// With one, a change is made:
///
/// ```
/// # use optimizer_gate::*;
/// async fn change(gate: Gate, request: Request, person: impl Approver) -> Result<Outcome, Error> {
///     let approval = request.ask(&person).await?;
///     gate.apply(approval).await
/// }
/// ```
///
/// Without one, it does not compile:
///
/// ```compile_fail,E0308
/// # use optimizer_gate::*;
/// async fn change(gate: Gate, request: Request) -> Result<Outcome, Error> {
///     gate.apply(request).await
/// }
/// ```
///
/// Nor can one be made up:
///
/// ```compile_fail,E0423
/// # use optimizer_gate::*;
/// async fn change(gate: Gate, request: Request) -> Result<Outcome, Error> {
///     gate.apply(Approval(request)).await
/// }
/// ```
///
/// Nor used twice:
///
/// ```compile_fail,E0382
/// # use optimizer_gate::*;
/// async fn change(gate: Gate, approval: Approval) -> Result<Outcome, Error> {
///     gate.apply(approval).await?;
///     gate.apply(approval).await
/// }
/// ```
///
/// Nor copied:
///
/// ```compile_fail,E0599
/// # use optimizer_gate::*;
/// async fn change(gate: Gate, approval: Approval) -> Result<Outcome, Error> {
///     gate.apply(approval.clone()).await
/// }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Approval(Request);

/// What is done after the yes.
pub(crate) enum Action {
    Apply {
        change: ResolvedChange,
        plan_id: Option<String>,
        proposals: Vec<String>,
    },
    Restore {
        change: ResolvedChange,
        backup_id: String,
    },
    External(ExternalChange),
}

impl Request {
    pub(crate) fn new(question: Question, action: Action) -> Self {
        Self { question, action }
    }

    /// What a person will be asked.
    pub fn question(&self) -> &Question {
        &self.question
    }

    /// Asks. Anything but [`Answer::AllowOnce`] within ten minutes is an error that names a command to run.
    pub async fn ask(self, approver: &impl Approver) -> Result<Approval, Error> {
        self.ask_within(PATIENCE, approver).await
    }

    async fn ask_within(
        self,
        patience: Duration,
        approver: &impl Approver,
    ) -> Result<Approval, Error> {
        let asked = Instant::now();
        let answer = tokio::time::timeout(patience, approver.approve(&self.question)).await;
        let command = self.question.command.clone();
        match answer {
            // An approver that blocks the thread keeps the timer from firing.
            Ok(Answer::AllowOnce) if asked.elapsed() <= patience => Ok(Approval(self)),
            Ok(Answer::Unavailable) => Err(Error::NobodyToAsk { command }),
            Ok(_) | Err(_) => Err(Error::Denied { command }),
        }
    }
}

impl Approval {
    pub(crate) fn into_action(self) -> Action {
        self.0.action
    }
}

/// Shows the question only: the files hold secrets.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Request").field(&self.question).finish()
    }
}

#[cfg(test)]
mod tests {
    use aq_core::os::Env;

    use super::*;
    use crate::files::Files;
    use crate::{Draft, ErrorKind, Host, Target};

    enum Person {
        Away,
        Late,
    }

    impl Approver for Person {
        async fn approve(&self, _: &Question) -> Answer {
            match self {
                Self::Away => std::future::pending().await,
                Self::Late => std::thread::sleep(Duration::from_millis(5)),
            }
            Answer::AllowOnce
        }
    }

    #[tokio::test]
    async fn silence_and_a_late_yes_are_denials() {
        for person in [Person::Away, Person::Late] {
            let draft = Draft::from_files(
                Target::new(Host::OpenClaw, "/"),
                Env::default(),
                Files::default(),
            );
            let asked = draft
                .into_request("Nothing", "true")
                .unwrap()
                .ask_within(Duration::from_millis(1), &person);
            assert_eq!(asked.await.unwrap_err().kind(), ErrorKind::ApprovalDenied);
        }
    }
}
