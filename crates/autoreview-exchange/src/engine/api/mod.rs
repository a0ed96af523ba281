//! A provider's HTTP API as a model.

mod anthropic;
mod dialect;
mod endpoint;
mod failure;
mod marks;
mod openai;
mod retry;
mod window;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use aq_core::model::{
    Answer, BoxFuture, DEFAULT_CONCURRENCY, Model, ModelError, Request, Usage, ensure_read_whole,
    is_real_count,
};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};
use tracing::{Instrument as _, debug, debug_span};

use self::dialect::Dialect;
use self::endpoint::Endpoint;
use self::failure::Failure;
use self::marks::Echo;
use self::retry::Retry;
use super::{SetupError, quote};

/// A kind of API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// Anthropic's Messages. Its base URL stops before `/v1`.
    Anthropic,
    /// OpenAI's Chat Completions, which Ollama, llama.cpp, vLLM and OpenRouter speak too. Its base URL
    /// includes `/v1`.
    Openai,
}

/// One endpoint and its key. A request is retried twice at most, and follows no redirect.
///
/// If the server refuses a schema, the same model is asked in JSON mode, and then in plain text. An answer to a
/// prompt that the server cut short is an error.
#[derive(Debug)]
pub struct Api {
    endpoint: Endpoint,
    timeout: Duration,
    /// The form of request that the server last accepted.
    dialect: Mutex<Dialect>,
}

impl Api {
    /// An endpoint at `base_url`, or at the provider's own. `timeout` covers a call with all its retries.
    pub fn new(
        provider: Provider,
        base_url: Option<&str>,
        key: Option<&str>,
        timeout: Duration,
    ) -> Result<Self, SetupError> {
        Ok(Self {
            endpoint: Endpoint::new(provider, base_url, key)?,
            timeout,
            dialect: Mutex::default(),
        })
    }

    /// The host and port that it calls, without any credential that the URL holds.
    pub fn host(&self) -> String {
        self.endpoint.host()
    }

    /// Whether the server is the provider's own, and not a gateway or a local one.
    pub fn is_providers_own(&self) -> bool {
        matches!(&*self.host(), "api.anthropic.com" | "api.openai.com")
    }

    /// Whether the server is on this machine or its network.
    pub fn is_local(&self) -> bool {
        self.endpoint.is_local()
    }

    /// A digest of the endpoint, for a [`Cache`](crate::Cache).
    pub fn fingerprint(&self) -> String {
        aq_core::digest([self.endpoint.url.as_str()])
    }

    async fn call(&self, request: &Request) -> Result<Answer, ModelError> {
        let deadline = Instant::now() + self.timeout;
        // The providers' own servers refuse a prompt that does not fit.
        if self.is_providers_own() {
            return self.ask(request, deadline).await;
        }
        let marked = marks::add_to(request);
        let mut answer = self.ask(&marked, deadline).await?;
        let echo = marks::take_from(&mut answer.text, request);
        let read = answer.usage.input_tokens;
        match echo {
            Echo::Missed if !is_real_count(read) => Err(ModelError::PromptTooLong {
                message: "the server seems to have cut the prompt: the model could not repeat its start, so its \
                          answer is discarded"
                    .into(),
                window: None,
                usage: answer.usage,
            }),
            // A small model can miss a mark that it was shown.
            Echo::Missed => self.confirm_by_count(&marked, answer, deadline).await,
            _ if is_real_count(read) && window::may_be_full(&marked, read, echo) => {
                self.confirm_by_count(&marked, answer, deadline).await
            }
            _ => Ok(answer),
        }
    }

    /// Gives `answer` back if the server reads more of a prompt that is a little longer than `request`.
    async fn confirm_by_count(
        &self,
        request: &Request,
        answer: Answer,
        deadline: Instant,
    ) -> Result<Answer, ModelError> {
        debug!("the prompt may have been cut; asking again with a longer one");
        let read = answer.usage.input_tokens;
        let second = self.ask(&window::padded(request), deadline).await;
        let mut usage = answer.usage;
        let second = second.map_err(|error| {
            usage += error.usage();
            ModelError::Aborted(error.to_string(), usage)
        })?;
        usage += second.usage;
        if second.usage.input_tokens > read.saturating_add(window::SLACK) {
            return Ok(Answer { usage, ..answer });
        }
        Err(ModelError::PromptTooLong {
            message: format!(
                "the server cut the prompt: the model read only {read} tokens, so its answer is discarded"
            ),
            window: Some(read),
            usage,
        })
    }

    /// Sends the request until it is answered, or neither a retry nor a plainer form is left.
    async fn ask(&self, request: &Request, deadline: Instant) -> Result<Answer, ModelError> {
        let mut dialect = *self.dialect.lock().unwrap_or_else(PoisonError::into_inner);
        let mut pauses = retry::pauses();
        // What the attempts that broke off have cost.
        let mut wasted = Usage::default();
        let (body, reply) = loop {
            let body = self.body(request, dialect);
            let failure = match self.endpoint.post(&body).await {
                Ok(reply) => break (body, reply),
                Err(failure) => failure,
            };
            wasted += failure.usage;
            if let Some(plainer) = dialect.step_down(self.endpoint.provider, &failure) {
                debug!(?plainer, "the server refused the form of the request");
                dialect = plainer;
                continue;
            }
            match pause_before_retry(&failure, pauses.next(), deadline) {
                Ok(pause) => {
                    debug!(?pause, "retrying: {}", failure.message);
                    sleep(pause).await;
                }
                Err(message) => return Err(failure.into_error(message, wasted)),
            }
        };
        *self.dialect.lock().unwrap_or_else(PoisonError::into_inner) = dialect;

        let (mut answer, system) = match self.endpoint.provider {
            Provider::Anthropic => (anthropic::read(&reply)?, &body["system"]),
            Provider::Openai => (openai::read(&reply)?, &body["messages"][0]["content"]),
        };
        let system = system.as_str().unwrap_or_default();
        ensure_read_whole(&[system, &request.prompt], answer.usage)?;
        answer.usage += wasted;
        Ok(answer)
    }

    fn body(&self, request: &Request, dialect: Dialect) -> Value {
        match self.endpoint.provider {
            Provider::Anthropic => anthropic::body(request, dialect),
            Provider::Openai if self.host() == "openrouter.ai" => {
                openai::uncompressed(openai::body(request, dialect))
            }
            Provider::Openai => openai::body(request, dialect),
        }
    }
}

impl Model for Api {
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        let call = async move {
            let late = ModelError::Timeout(self.timeout.as_secs());
            timeout(self.timeout, self.call(request))
                .await
                .unwrap_or(Err(late))
        };
        Box::pin(call.instrument(debug_span!("api", host = self.host())))
    }

    /// A local server usually works on one request at a time.
    fn concurrency(&self) -> usize {
        if self.is_local() {
            1
        } else {
            DEFAULT_CONCURRENCY
        }
    }
}

/// How long to wait before the next attempt, or the message with which to give up.
fn pause_before_retry(
    failure: &Failure,
    usual_pause: Option<Duration>,
    deadline: Instant,
) -> Result<Duration, String> {
    let time_left = deadline.saturating_duration_since(Instant::now());
    let longest = time_left.min(retry::MAX_PAUSE);
    match (failure.retry, usual_pause) {
        (Retry::After(pause), _) if pause >= longest => Err(format!(
            "{}; it asks for a pause of {} s",
            failure.message,
            pause.as_secs_f64().ceil()
        )),
        (Retry::After(pause), Some(_)) | (Retry::Soon, Some(pause)) if pause < longest => Ok(pause),
        _ => Err(failure.message.clone()),
    }
}

fn unexpected_stop(reason: &Value, usage: Usage) -> ModelError {
    let reason = quote(&reason.to_string());
    let message = format!("the answer did not end normally (its stop reason is {reason})");
    ModelError::Aborted(message, usage)
}
