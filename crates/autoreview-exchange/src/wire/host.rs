//! The half that answers.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use aq_core::lookup::MAX_ROUNDS;
use aq_core::model::{Model, ModelError, Request, Usage};
use aq_core::os::Process;
use futures_util::future::{AbortHandle, FutureExt, abortable};
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::line::{Fault, FaultKind, Line, Lines};
use super::{Completion, Error, Event, Kind};
use crate::engine::quote;

/// Twice the passes that a review runs at once.
const MAX_OPEN_CALLS: usize = 16;
const MAX_SCHEMA_BYTES: usize = 32 << 10;

/// How long a guest has to end its own processes once its input is closed.
const GRACE: Duration = Duration::from_secs(3);

/// What a guest may ask for. One that asks for more is ended.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The names of the schemas that it may use.
    pub schemas: &'static [&'static str],
    /// How many model calls it may make.
    pub max_calls: usize,
    /// The most bytes in one call's instructions and prompt.
    pub max_request_bytes: usize,
}

impl Limits {
    /// Enough for a review with these options.
    pub fn for_review(max_passes: usize, max_prompt_bytes: usize, verify: bool) -> Self {
        let schemas: &[&str] = if verify {
            &["review", "verify"]
        } else {
            &["review"]
        };
        Self {
            schemas,
            // Each verdict may take its rounds of look-ups, and one repair.
            max_calls: max_passes.saturating_mul((MAX_ROUNDS + 2) * schemas.len()),
            // A verification repeats its pass and adds the findings.
            max_request_bytes: max_prompt_bytes.saturating_add(512 << 10),
        }
    }
}

/// The host's end of one exchange. It takes prompts and a result from the guest, and nothing else: the
/// model and its effort are the host's choice, whatever a request says.
pub struct Host<'a> {
    model: &'a dyn Model,
    limits: Limits,
    progress: &'a (dyn Fn(&str) + Sync),
    call_log: Mutex<CallLog>,
}

/// What the host saw for itself.
#[derive(Debug, Default)]
pub(super) struct CallLog {
    pub usage: Usage,
    /// How many `review` calls got an answer.
    pub reviews: usize,
    pub model: Option<String>,
    pub first_error: Option<ModelError>,
}

impl<'a> Host<'a> {
    /// A host that answers from `model`. `progress` gets the guest's progress as one printable line.
    pub fn new(model: &'a dyn Model, limits: Limits, progress: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self {
            model,
            limits,
            progress,
            call_log: Mutex::default(),
        }
    }

    /// What the guest's calls have cost so far.
    pub fn usage(&self) -> Usage {
        self.call_log().usage
    }

    /// Starts `guest`, serves it until its result or until `stop`, and leaves none of its processes behind.
    pub async fn serve(
        &self,
        guest: Process,
        event: Event,
        stop: impl Future<Output = ()>,
    ) -> Result<Value, Error> {
        let mut running = guest.start()?;
        let (input, output) = running.take_pipes().ok_or(Error::Closed)?;
        // The process is watched throughout, since that drains its stderr and keeps its deadline.
        let mut exit = pin!(running.finish(b"").fuse());
        let (result, ended) = {
            let mut talk = pin!(self.converse(output, input, event));
            tokio::select! {
                result = &mut talk => (result, None),
                () = stop => (Err(Error::Stopped), None),
                ended = &mut exit => {
                    let ended = ended?;
                    (timeout(GRACE, talk).await.unwrap_or(Err(Error::Closed)), Some(ended))
                }
            }
        };
        let ended = match ended {
            None => timeout(GRACE, exit).await.ok().and_then(Result::ok),
            ended => ended,
        };
        match (result, ended) {
            (Err(Error::Closed), Some(ended)) => {
                let words = [ended.status.to_string(), ended.complaint()];
                Err(Error::Exited(
                    words.join("; ").trim_end_matches("; ").to_owned(),
                ))
            }
            (result, _) => result,
        }
    }

    /// Serves a guest over any pair of pipes, until its result. Calls that are still open then are dropped.
    pub async fn converse(
        &self,
        from_guest: impl AsyncRead + Unpin,
        mut to_guest: impl AsyncWrite + Unpin,
        event: Event,
    ) -> Result<Value, Error> {
        let (outbox, mut outgoing) = mpsc::unbounded_channel::<Vec<u8>>();
        let _ = outbox.send(Line::Event(event).encode()?);
        let write = async {
            while let Some(line) = outgoing.recv().await {
                // A guest that has stopped reading may still have a result, or a reason, to give.
                let _ = to_guest.write_all(&line).await.and(to_guest.flush().await);
            }
        };
        tokio::select! {
            result = self.answer(Lines::new(from_guest), &outbox) => result,
            () = write => Err(Error::Closed),
        }
    }

    async fn answer(
        &self,
        mut lines: Lines<impl AsyncRead + Unpin>,
        outbox: &mpsc::UnboundedSender<Vec<u8>>,
    ) -> Result<Value, Error> {
        let mut calls = FuturesUnordered::new();
        let mut open = HashMap::<u64, AbortHandle>::new();
        let (mut last_id, mut asked) = (0, 0);
        loop {
            let line = tokio::select! {
                line = lines.next() => line?,
                Some(ended) = calls.next() => {
                    if let Ok((id, reply)) = ended {
                        open.remove(&id);
                        let _ = outbox.send(Line::encode(&reply)?);
                    }
                    continue;
                }
            };
            let (id, kind, data) = match line {
                Line::Result { data } => return Ok(data),
                Line::Request { id, kind, data } if id > last_id => (id, kind, data),
                Line::Request { id, .. } => {
                    return Err(Error::Protocol(format!("used the id {id} out of order")));
                }
                Line::Cancel { id } => {
                    open.remove(&id).inspect(AbortHandle::abort);
                    continue;
                }
                Line::Event(_) | Line::Reply { .. } => {
                    return Err(Error::Protocol(
                        "sent what only a host sends; is its input echoed?".into(),
                    ));
                }
            };
            last_id = id;
            if kind == Kind::Progress {
                (self.progress)(&quote(data["text"].as_str().unwrap_or_default()));
                continue;
            }
            asked += 1;
            let request = self.admit(data, kind, asked, open.len())?;
            let (call, handle) = abortable(async move { (id, self.reply(id, request).await) });
            open.insert(id, handle);
            calls.push(call);
        }
    }

    /// The call that the guest's `asked`th request may make, or `None` for a kind that is not served.
    fn admit(
        &self,
        data: Value,
        kind: Kind,
        asked: usize,
        open: usize,
    ) -> Result<Option<Request>, Error> {
        let Limits {
            schemas,
            max_calls,
            max_request_bytes,
        } = self.limits;
        let over = |what| Err(Error::OverLimit(what));
        if asked > max_calls {
            return over(format!("more than {max_calls} calls"));
        } else if open >= MAX_OPEN_CALLS {
            return over(format!("more than {MAX_OPEN_CALLS} calls at once"));
        } else if kind != Kind::Model {
            return Ok(None);
        }
        let request: Request = serde_json::from_value(data).map_err(|error| {
            Error::Protocol(format!(
                "sent a malformed request: {}",
                quote(&error.to_string())
            ))
        })?;
        if !schemas.contains(&request.schema_name.as_str()) {
            over(format!(
                "a call of the kind `{}`",
                quote(&request.schema_name)
            ))
        } else if !request.schema.is_object() || request.schema.to_string().len() > MAX_SCHEMA_BYTES
        {
            over(format!(
                "a schema that is not an object of at most {MAX_SCHEMA_BYTES} bytes"
            ))
        } else if request.system.len() + request.prompt.len() > max_request_bytes {
            over(format!("a prompt of more than {max_request_bytes} bytes"))
        } else {
            Ok(Some(Request {
                model: None,
                thinking: None,
                ..request
            }))
        }
    }

    async fn reply(&self, id: u64, request: Option<Request>) -> Line {
        let refusal = |error| Line::Reply {
            id,
            data: Value::Null,
            error: Some(error),
        };
        let Some(request) = request else {
            return refusal(Fault {
                kind: FaultKind::Unavailable,
                message: "this host lends only a model".into(),
                usage: None,
            });
        };
        // Counted first: a call that is cancelled has been made all the same.
        self.call_log().usage += Usage::call(0, 0);
        let outcome = self.model.complete(&request).await;
        let mut call_log = self.call_log();
        let spent = outcome
            .as_ref()
            .map_or_else(ModelError::usage, |answer| answer.usage);
        call_log.usage += Usage { calls: 0, ..spent };
        match outcome {
            Ok(answer) => {
                call_log.reviews += usize::from(request.schema_name == "review");
                call_log.model = call_log.model.take().or(answer.model.clone());
                Line::Reply {
                    id,
                    data: json!(Completion::from(answer)),
                    error: None,
                }
            }
            Err(error) => {
                let fault = Fault::of(&error);
                call_log.first_error.get_or_insert(error);
                refusal(fault)
            }
        }
    }

    pub(super) fn call_log(&self) -> MutexGuard<'_, CallLog> {
        self.call_log.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
