//! The half that asks.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

use super::line::{Fault, Line, Lines};
use super::{Completion, Error, Event, Kind};
use crate::engine::quote;

/// The guest's end of one exchange. Clones share it, and their requests may overlap.
#[derive(Clone, Debug)]
pub struct Guest {
    outbox: mpsc::UnboundedSender<Outgoing>,
    requests: Arc<Mutex<Requests>>,
    /// Why the host is gone, once it is.
    ending: watch::Receiver<Option<String>>,
}

#[derive(Debug, Default)]
struct Requests {
    last_id: u64,
    open: HashMap<u64, oneshot::Sender<Result<Value, Fault>>>,
}

#[derive(Debug)]
enum Outgoing {
    Line(Vec<u8>),
    Last(Vec<u8>, oneshot::Sender<io::Result<()>>),
}

/// Cancels its request unless that was answered.
struct Open<'a>(&'a Guest, u64);

impl Guest {
    /// Reads the event, and from then on serves the pipes from two Tokio tasks.
    pub async fn accept(
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(Self, Event), Error> {
        let mut lines = Lines::new(input);
        let Line::Event(event) = lines.next().await? else {
            return Err(Error::Protocol("did not start with an event".into()));
        };
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let (end, ending) = watch::channel(None);
        let requests = Arc::<Mutex<Requests>>::default();
        let guest = Self {
            outbox,
            requests: Arc::clone(&requests),
            ending,
        };
        tokio::spawn(write(output, outgoing));
        tokio::spawn(async move {
            tokio::select! {
                error = deliver(lines, &requests) => drop(end.send(Some(error.to_string()))),
                () = end.closed() => {}
            }
        });
        Ok((guest, event))
    }

    /// Asks the host, and waits for the reply. Dropping the future cancels the request.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        kind: Kind,
        data: &impl Serialize,
    ) -> Result<T, ModelError> {
        let failed =
            |error: &dyn std::error::Error| ModelError::Unavailable(quote(&error.to_string()));
        let data = serde_json::to_value(data).map_err(|error| failed(&error))?;
        let (sender, reply) = oneshot::channel();
        let _open = Open(
            self,
            self.request(kind, data, Some(sender))
                .map_err(|error| failed(&error))?,
        );
        let start = Instant::now();
        let reply = tokio::select! {
            biased;
            Ok(reply) = reply => reply,
            reason = self.stopped() => return Err(ModelError::Unavailable(reason)),
        };
        let data = reply.map_err(|fault| fault.into_error(start.elapsed().as_secs()))?;
        serde_json::from_value(data)
            .map_err(|error| failed(&Error::Protocol(format!("sent a malformed reply: {error}"))))
    }

    /// Tells the person who waits what is going on.
    pub fn progress(&self, text: &str) {
        // Progress that cannot be sent changes no result.
        let _ = self.request(Kind::Progress, json!({"text": text}), None);
    }

    /// Resolves, with the reason, when the host closes the input or breaks the protocol.
    pub async fn stopped(&self) -> String {
        let mut ending = self.ending.clone();
        let reason = ending
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|reason| reason.clone());
        reason.unwrap_or_else(|| Error::Closed.to_string())
    }

    /// Writes the result. Nothing is written after it.
    pub async fn finish(&self, result: &impl Serialize) -> Result<(), Error> {
        let line = Line::Result {
            data: serde_json::to_value(result).map_err(io::Error::from)?,
        }
        .encode()?;
        let (sender, written) = oneshot::channel();
        self.outbox
            .send(Outgoing::Last(line, sender))
            .map_err(|_| Error::Closed)?;
        Ok(written.await.map_err(|_| Error::Closed)??)
    }

    /// Holds the lock until the line is queued, so that ids leave in order.
    fn request(
        &self,
        kind: Kind,
        data: Value,
        waiter: Option<oneshot::Sender<Result<Value, Fault>>>,
    ) -> Result<u64, Error> {
        let mut requests = lock(&self.requests);
        let id = requests.last_id + 1;
        self.send(&Line::Request { id, kind, data })?;
        requests.last_id = id;
        requests.open.extend(waiter.map(|waiter| (id, waiter)));
        Ok(id)
    }

    fn send(&self, line: &Line) -> Result<(), Error> {
        self.outbox
            .send(Outgoing::Line(line.encode()?))
            .map_err(|_| Error::Closed)
    }
}

impl Model for Guest {
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        Box::pin(async move {
            self.ask::<Completion>(Kind::Model, request)
                .await
                .map(Answer::from)
        })
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let Self(guest, id) = *self;
        if lock(&guest.requests).open.remove(&id).is_some() {
            // A host that is gone has nothing to cancel.
            let _ = guest.send(&Line::Cancel { id });
        }
    }
}

/// Hands each reply to its request, until the input ends or goes wrong.
async fn deliver(mut lines: Lines<impl AsyncRead + Unpin>, requests: &Mutex<Requests>) -> Error {
    loop {
        let (id, reply) = match lines.next().await {
            Ok(Line::Reply { id, data, error }) => (id, error.map_or(Ok(data), Err)),
            Ok(_) => return Error::Protocol("sent something other than a reply".into()),
            Err(error) => return error,
        };
        let mut requests = lock(requests);
        if !(1..=requests.last_id).contains(&id) {
            return Error::Protocol(format!("replied to request {id}, which was never made"));
        }
        // A reply to progress, or to a cancelled request, has nobody waiting.
        if let Some(waiter) = requests.open.remove(&id) {
            let _ = waiter.send(reply);
        }
    }
}

async fn write(
    mut output: impl AsyncWrite + Unpin,
    mut outgoing: mpsc::UnboundedReceiver<Outgoing>,
) {
    while let Some(next) = outgoing.recv().await {
        let (Outgoing::Line(line) | Outgoing::Last(line, _)) = &next;
        let written = async { output.write_all(line).await.and(output.flush().await) }.await;
        match next {
            Outgoing::Line(_) if written.is_ok() => {}
            Outgoing::Line(_) => return,
            Outgoing::Last(_, done) => return drop(done.send(written)),
        }
    }
}

fn lock(requests: &Mutex<Requests>) -> MutexGuard<'_, Requests> {
    requests.lock().unwrap_or_else(PoisonError::into_inner)
}
