//! A change is made only with a yes for that one change.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use aq_core::text::{clip, one_line};
use serde::Serialize;

use crate::transaction::Change;
use crate::{Error, ErrorKind, FileDiff, external};

/// The longest that any host waits for an answer.
const PATIENCE: Duration = Duration::from_secs(600);

/// What OpenClaw shows of a request, which is the least that any host does.
const MAX_TITLE: usize = 80;
const MAX_DESCRIPTION: usize = 512;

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

/// What a person is asked. All of it is drawn from the resolved change, masked and printable.
#[derive(Clone, Debug, Serialize)]
pub struct Question {
    /// The request, in at most 80 characters.
    pub title: String,
    /// The digest, the files and what changes in them, in at most 512 characters.
    pub description: String,
    /// The config that it is about.
    pub config: PathBuf,
    /// The whole change.
    pub files: Vec<FileDiff>,
    /// A digest of the request, of where each file is, and of its bytes and mode before and after. The same
    /// request on the same files has the same digest, so one process can ask and another apply.
    pub digest: String,
    /// The command with which a person can make the same change in a terminal.
    pub command: String,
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
        change: Change,
        plan_id: Option<String>,
        proposals: Vec<String>,
    },
    Restore {
        change: Change,
        backup_id: String,
    },
    External(external::Call),
}

impl Question {
    /// `state` stands for all that the change depends on, and `details` say what it does.
    pub(crate) fn new(
        title: &str,
        command: String,
        config: PathBuf,
        state: &str,
        details: &str,
    ) -> Self {
        let digest = aq_core::digest([title, &command, state]);
        Self {
            title: clip(&one_line(title), MAX_TITLE).into_owned(),
            description: clip(
                &format!("Change {}. {}", &digest[..12], one_line(details)),
                MAX_DESCRIPTION,
            )
            .into_owned(),
            config,
            files: Vec::new(),
            digest,
            command,
        }
    }

    /// The diffs of all files, as one text.
    pub fn diff(&self) -> String {
        self.files.iter().map(|file| file.diff.as_str()).collect()
    }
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
        let (kind, reason) = match answer {
            // An approver that blocks the thread keeps the timer from firing.
            Ok(Answer::AllowOnce) if asked.elapsed() <= patience => return Ok(Approval(self)),
            Ok(Answer::Unavailable) => (
                ErrorKind::ApprovalRequired,
                "this needs a person's yes, and there is nobody to ask",
            ),
            Ok(_) | Err(_) => (ErrorKind::ApprovalDenied, "the change was not approved"),
        };
        let command = self.question.command;
        let message =
            format!("{reason}; nothing was changed. A person can run `{command}` in a terminal");
        Err(Error::new(kind, message).with("command", command))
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
    use crate::{Draft, Host, Target};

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
            assert_eq!(asked.await.unwrap_err().kind, ErrorKind::ApprovalDenied);
        }
    }
}
