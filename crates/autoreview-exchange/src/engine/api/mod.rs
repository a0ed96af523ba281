//! A provider's HTTP API as a model.

mod anthropic;
mod openai;
mod retry;

use std::error::Error as _;
use std::sync::OnceLock;
use std::time::Duration;

use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, Response, StatusCode, Url, redirect};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use self::retry::Again;
use super::{MAX_ANSWER_BYTES, SetupError, quote};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// A kind of API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// Anthropic's Messages. Its base URL stops before `/v1`.
    Anthropic,
    /// OpenAI's Chat Completions, which Ollama, llama.cpp, vLLM and OpenRouter speak too. Its base URL
    /// includes `/v1`.
    Openai,
}

/// One endpoint and its key. A call is tried three times at most, and follows no redirect.
#[derive(Clone, Debug)]
pub struct Api {
    provider: Provider,
    url: Url,
    /// The key is marked as sensitive, which keeps it out of `Debug`.
    headers: HeaderMap,
    timeout: Duration,
    /// Built at the first call, since loading the system's certificates takes longer than a cached review.
    client: OnceLock<Result<Client, String>>,
}

/// A failed attempt.
struct Setback {
    message: String,
    again: Again,
}

impl Api {
    /// An endpoint at `base_url`, or at the provider's own. `timeout` covers a call with all its retries.
    pub fn new(
        provider: Provider,
        base_url: Option<&str>,
        key: Option<&str>,
        timeout: Duration,
    ) -> Result<Self, SetupError> {
        let (own, path) = match provider {
            Provider::Anthropic => ("https://api.anthropic.com", ["v1", "messages"]),
            Provider::Openai => ("https://api.openai.com/v1", ["chat", "completions"]),
        };
        let url = Url::parse(base_url.unwrap_or(own).trim())
            .ok()
            .and_then(|mut url| {
                url.path_segments_mut().ok()?.pop_if_empty().extend(path);
                matches!(url.scheme(), "http" | "https").then_some(url)
            });
        let url =
            url.ok_or_else(|| SetupError::Endpoint(format!("the base URL must look like {own}")))?;

        let mut headers = HeaderMap::new();
        if provider == Provider::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if let Some(key) = key.map(str::trim) {
            let (name, value) = match provider {
                Provider::Anthropic => ("x-api-key", key.to_owned()),
                Provider::Openai => ("authorization", format!("Bearer {key}")),
            };
            let mut value = HeaderValue::try_from(value).map_err(|_| {
                SetupError::Endpoint(
                    "the key holds a line break or a control character; set it again".into(),
                )
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(Self {
            provider,
            url,
            headers,
            timeout,
            client: OnceLock::new(),
        })
    }

    /// The host and port that it calls, without any credential that the URL holds.
    pub fn host(&self) -> String {
        let port = self
            .url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        format!("{}{port}", self.url.host_str().unwrap_or_default())
    }

    /// A digest of the endpoint, for a [`Cache`](crate::Cache).
    pub fn fingerprint(&self) -> String {
        aq_core::digest([self.url.as_str()])
    }

    async fn call(&self, request: &Request) -> Result<Answer, ModelError> {
        let body = match self.provider {
            Provider::Anthropic => anthropic::body(request),
            Provider::Openai => openai::body(request),
        };
        let (start, mut pauses) = (Instant::now(), retry::pauses());
        let reply = loop {
            let Setback { message, again } = match self.post(&body).await {
                Ok(reply) => break reply,
                Err(setback) => setback,
            };
            let time_left = self
                .timeout
                .saturating_sub(start.elapsed())
                .min(retry::MAX_WAIT);
            match (again, pauses.next()) {
                (Again::After(wait), _) if wait >= time_left => {
                    let wait = wait.as_secs_f64().ceil();
                    return Err(ModelError::Unavailable(format!(
                        "{message}; it asks for a pause of {wait} s"
                    )));
                }
                (Again::After(wait), Some(_)) | (Again::Soon, Some(wait)) if wait < time_left => {
                    sleep(wait).await;
                }
                _ => return Err(ModelError::Unavailable(message)),
            }
        };
        match self.provider {
            Provider::Anthropic => anthropic::read(&reply),
            Provider::Openai => openai::read(&reply),
        }
    }

    async fn post(&self, body: &Value) -> Result<Value, Setback> {
        let client = self
            .client
            .get_or_init(|| self.client().map_err(|error| causes(&error)));
        let client = client
            .as_ref()
            .map_err(|cause| self.setback("cannot be called", cause, Again::Never))?;
        let sent = client
            .post(self.url.clone())
            .headers(self.headers.clone())
            .json(body)
            .send()
            .await;
        let response =
            sent.map_err(|error| self.setback("cannot be reached", &causes(&error), Again::Soon))?;
        let (status, headers) = (response.status(), response.headers().clone());
        let bytes = self.read_body(response).await?;
        let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        // Some gateways report an error under status 200.
        let error = &reply["error"];
        if status.is_success() && reply.is_object() && error.is_null() {
            return Ok(reply);
        }
        let words = error["message"].as_str().or(error.as_str()).map(Into::into);
        let words = words.unwrap_or_else(|| String::from_utf8_lossy(&bytes));
        let what = format!("answered {}{}", status.as_u16(), advice(status, error));
        Err(self.setback(&what, &words, retry::judge(status, &headers, error)))
    }

    async fn read_body(&self, mut response: Response) -> Result<Vec<u8>, Setback> {
        let broke_off = |error| self.setback("broke off its answer", &causes(&error), Again::Soon);
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_ANSWER_BYTES {
                let what = format!("sent more than {} MiB", MAX_ANSWER_BYTES >> 20);
                return Err(self.setback(&what, "", Again::Never));
            }
        }
        Ok(bytes)
    }

    fn client(&self) -> reqwest::Result<Client> {
        // A redirect would hand the key and the code to an address that the user never chose.
        let mut builder = Client::builder()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if self.url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        // What is meant for a model on this machine must not leave it for a proxy.
        if matches!(
            self.url.host_str(),
            Some("localhost" | "127.0.0.1" | "[::1]")
        ) {
            builder = builder.no_proxy();
        }
        builder
            .user_agent(concat!("aq/", env!("CARGO_PKG_VERSION")))
            .build()
    }

    fn setback(&self, what: &str, words: &str, again: Again) -> Setback {
        let sent = self
            .headers
            .get(AUTHORIZATION)
            .or(self.headers.get("x-api-key"));
        let key = sent
            .and_then(|value| value.to_str().ok())
            .map(|value| value.trim_start_matches("Bearer "));
        let mut masker = aq_core::secrets::Masker::default();
        // A short key is a stand-in, such as local servers take, and would mask ordinary words.
        if let Some(key) = key.filter(|key| key.len() >= 8) {
            masker.add(key, "key");
        }
        let words = quote(&masker.mask(words));
        let colon = if words.is_empty() { "" } else { ": " };
        Setback {
            message: format!("{} {what}{colon}{words}", self.host()),
            again,
        }
    }
}

impl Model for Api {
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        Box::pin(async move {
            let late = ModelError::Timeout(self.timeout.as_secs());
            timeout(self.timeout, self.call(request))
                .await
                .unwrap_or(Err(late))
        })
    }
}

fn advice(status: StatusCode, error: &Value) -> &'static str {
    match status.as_u16() {
        _ if retry::is_out_of_credit(error) => " (check the account's credit and limits)",
        200..300 if error.is_null() => " with no JSON object (check the base URL)",
        _ if status.is_redirection() => {
            " (aq follows no redirect; set the base URL to the final address)"
        }
        401 | 403 => " (check the key)",
        404 => " (check the base URL and the model's name)",
        413 => " (lower --max-prompt-bytes)",
        _ => "",
    }
}

/// The root of an error, since the outer layers only repeat the URL, which may hold a credential.
fn causes(error: &reqwest::Error) -> String {
    let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
    root.map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}

fn unexpected_stop(reason: &Value) -> ModelError {
    ModelError::Unavailable(format!(
        "the answer did not end normally (its stop reason is {})",
        quote(&reason.to_string())
    ))
}
