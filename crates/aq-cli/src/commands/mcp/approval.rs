//! Asks the person behind an MCP client, through elicitation.
//!
//! Up to 2025 the server sends the client a request in the middle of a call. Since protocol 2026-07-28 it ends the
//! call with the question, and the client calls again with the answer.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use optimizer_gate::{Answer, Approver, Question};
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationSchema, InputRequest, InputRequiredResult, ProtocolVersion,
};
use rmcp::service::RequestContext;
use serde::Deserialize;

/// The name of the form, and of its one field.
const APPROVE: &str = "approve";
/// The most that a person is expected to read in a form. A longer change is for the terminal.
const MAX_FORM_CHARS: usize = 12_000;
const MAX_OPEN: usize = 32;
const PATIENCE: Duration = Duration::from_secs(600);

/// The questions that went out with a result. The client holds only a handle, and each is answered once.
#[derive(Default)]
pub(super) struct OpenQuestions {
    count: AtomicU64,
    open: Mutex<VecDeque<Open>>,
}

struct Open {
    handle: String,
    digest: String,
    asked: Instant,
}

/// How one call reaches a person.
pub(super) enum Client<'a> {
    CannotAsk,
    AsksDuringCall(&'a RequestContext<RoleServer>),
    AsksBetweenCalls,
    /// It has called again. This is the digest of the change that got a yes, if one did.
    Answered(Option<String>),
}

impl OpenQuestions {
    /// The result that has the client ask `question` and call again. `None` if no form can hold it.
    pub(super) fn open(&self, question: &Question) -> Option<InputRequiredResult> {
        let form = form(question)?;
        let handle = format!(
            "{}-{}",
            std::process::id(),
            self.count.fetch_add(1, Ordering::Relaxed)
        );
        let mut open = self.lock();
        open.truncate(MAX_OPEN - 1);
        open.push_front(Open {
            handle: handle.clone(),
            digest: question.digest.clone(),
            asked: Instant::now(),
        });
        let request = InputRequest::Elicitation(ElicitRequest::new(form));
        Some(InputRequiredResult::new(
            Some([(APPROVE.to_owned(), request)].into()),
            Some(handle),
        ))
    }

    /// Spends `handle`, and gives the digest of its question unless that has expired.
    fn close(&self, handle: &str) -> Option<String> {
        let mut open = self.lock();
        let at = open.iter().position(|question| question.handle == handle)?;
        open.remove(at)
            .filter(|question| question.asked.elapsed() <= PATIENCE)
            .map(|question| question.digest)
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Open>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<'a> Client<'a> {
    pub(super) fn of(
        request: &'a RequestContext<RoleServer>,
        call: &CallToolRequestParams,
        questions: &OpenQuestions,
    ) -> Self {
        let elicitation = request
            .client_capabilities()
            .and_then(|capabilities| capabilities.elicitation);
        if !elicitation.is_some_and(|elicitation| elicitation.supports_form()) {
            return Self::CannotAsk;
        }
        if request
            .protocol_version()
            .is_none_or(|version| version.as_str() < ProtocolVersion::V_2026_07_28.as_str())
        {
            return Self::AsksDuringCall(request);
        }
        let Some(handle) = &call.request_state else {
            return Self::AsksBetweenCalls;
        };
        let result = call
            .input_responses
            .as_ref()
            .and_then(|all| ElicitResult::deserialize(all.get(APPROVE)?).ok());
        Self::Answered(
            questions
                .close(handle)
                .filter(|_| result.as_ref().is_some_and(is_yes)),
        )
    }

    pub(super) fn needs_round_trip(&self) -> bool {
        matches!(self, Self::AsksBetweenCalls)
    }
}

impl Approver for Client<'_> {
    async fn approve(&self, question: &Question) -> Answer {
        let answer = |is_yes| {
            if is_yes {
                Answer::AllowOnce
            } else {
                Answer::Deny
            }
        };
        let Some(form) = form(question) else {
            return Answer::Unavailable;
        };
        match self {
            Self::CannotAsk | Self::AsksBetweenCalls => Answer::Unavailable,
            Self::Answered(digest) => answer(digest.as_ref() == Some(&question.digest)),
            Self::AsksDuringCall(request) => tokio::select! {
                biased;
                () = request.ct.cancelled() => Answer::Deny,
                result = request.peer.create_elicitation(form) => {
                    result.map_or(Answer::Unavailable, |result| answer(is_yes(&result)))
                }
            },
        }
    }
}

/// The form shows the whole change, or every changed key if that is all that changes. Otherwise there is none.
fn form(question: &Question) -> Option<ElicitRequestParams> {
    let keys_only = question
        .is_told_by_changes
        .then(|| format!("{}\n{}", question.title, question.summary()));
    let mut messages = [question.in_full()].into_iter().chain(keys_only);
    let message = messages.find(|message| message.chars().count() <= MAX_FORM_CHARS)?;
    // A client may accept a form with no field by itself, so the yes is a field that starts out as no.
    let requested_schema = ElicitationSchema::builder()
        .required_bool_with(APPROVE, |field| {
            field.title("Make this change, once").with_default(false)
        })
        .build_unchecked();
    Some(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema,
    })
}

fn is_yes(result: &ElicitResult) -> bool {
    result.action == ElicitationAction::Accept
        && result
            .content
            .as_ref()
            .is_some_and(|form| form[APPROVE] == true)
}
