//! One HTTP request to a provider.

use std::error::Error as _;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use aq_core::model::Usage;
use aq_core::secrets::Masker;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, Response, Url, redirect};
use serde_json::Value;

use super::failure::{Failure, Refusal};
use super::retry::Retry;
use super::{Provider, anthropic, openai};
use crate::engine::{MAX_ANSWER_BYTES, SetupError, quote};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const OLLAMA_PORT: u16 = 11434;

/// A shorter key is a stand-in, such as local servers take, and would mask ordinary words.
const MIN_KEY_LENGTH: usize = 8;

/// An address, and the key that goes with it.
pub(super) struct Endpoint {
    pub provider: Provider,
    pub url: Url,
    headers: HeaderMap,
    /// Knows the key, which a server may repeat in an error.
    masker: Masker,
    /// Built at the first call, since loading the system's certificates takes longer than a cached review.
    client: OnceLock<Result<Client, String>>,
}

impl Endpoint {
    pub(super) fn new(
        provider: Provider,
        base_url: Option<&str>,
        key: Option<&str>,
    ) -> Result<Self, SetupError> {
        let (own_url, path) = match provider {
            Provider::Anthropic => ("https://api.anthropic.com", ["v1", "messages"]),
            Provider::Openai => ("https://api.openai.com/v1", ["chat", "completions"]),
        };
        let url = join(base_url.unwrap_or(own_url), path)
            .ok_or(SetupError::MalformedUrl { example: own_url })?;

        let mut headers = HeaderMap::new();
        let mut masker = Masker::default();
        if provider == Provider::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if let Some(key) = key.map(str::trim) {
            let (name, value) = match provider {
                Provider::Anthropic => ("x-api-key", key.to_owned()),
                Provider::Openai => ("authorization", format!("Bearer {key}")),
            };
            let mut value = HeaderValue::try_from(value).map_err(|_| SetupError::MalformedKey)?;
            value.set_sensitive(true);
            headers.insert(name, value);
            if key.len() >= MIN_KEY_LENGTH {
                masker.add(key, "key");
            }
        }
        Ok(Self {
            provider,
            url,
            headers,
            masker,
            client: OnceLock::new(),
        })
    }

    pub(super) fn host(&self) -> String {
        let host = self.url.host_str().unwrap_or_default();
        match self.url.port() {
            Some(port) => format!("{host}:{port}"),
            None => host.to_owned(),
        }
    }

    /// Whether the server is on this machine or its network, or is an Ollama anywhere.
    pub(super) fn is_local(&self) -> bool {
        let name = self.url.host_str().unwrap_or_default();
        let is_private = match self.address() {
            Some(IpAddr::V4(address)) => address.is_private(),
            Some(IpAddr::V6(address)) => address.is_unique_local(),
            None => name.ends_with(".local") || name == "host.docker.internal",
        };
        is_private || self.is_this_machine() || self.url.port() == Some(OLLAMA_PORT)
    }

    fn is_this_machine(&self) -> bool {
        let name = self.url.host_str().unwrap_or_default();
        match self.address() {
            Some(address) => address.is_loopback() || address.is_unspecified(),
            None => name == "localhost" || name.ends_with(".localhost"),
        }
    }

    fn address(&self) -> Option<IpAddr> {
        self.url.host_str()?.trim_matches(['[', ']']).parse().ok()
    }

    /// Makes one attempt, and gives the reply as one JSON object, even if it was streamed.
    pub(super) async fn post(&self, body: &Value) -> Result<Value, Failure> {
        let client = self
            .client
            .get_or_init(|| self.build_client().map_err(|error| root_cause(&error)))
            .as_ref()
            .map_err(|cause| self.failure("cannot be called", cause, Retry::Never))?;
        let response = client
            .post(self.url.clone())
            .headers(self.headers.clone())
            .json(body)
            .send()
            .await
            .map_err(|error| self.failure("cannot be reached", &root_cause(&error), Retry::Soon))?;
        let status = response.status();
        let headers = response.headers().clone();
        let text = self.read_body(response).await?;

        let reply = match serde_json::from_str(&text) {
            // Gemini wraps an error in a list.
            Ok(Value::Array(items)) => items.into_iter().next().unwrap_or_default(),
            Ok(reply) => reply,
            Err(_) if self.provider == Provider::Anthropic => anthropic::join_events(&text),
            Err(_) => Value::Null,
        };
        let Some(refusal) = Refusal::find(status, &reply, &text) else {
            return Ok(reply);
        };
        let usage = match self.provider {
            Provider::Anthropic => anthropic::usage(&reply["usage"]),
            Provider::Openai => openai::usage(&reply),
        };
        let what = format!("answered {}{}", refusal.status, refusal.advice());
        let failure = self.failure(&what, &refusal.words, refusal.retry(&headers));
        Err(Failure {
            // The attempts of one call count as one.
            usage: Usage { calls: 0, ..usage },
            refusal: Some(Box::new(refusal)),
            ..failure
        })
    }

    async fn read_body(&self, mut response: Response) -> Result<String, Failure> {
        let broke_off =
            |error| self.failure("broke off its answer", &root_cause(&error), Retry::Soon);
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_ANSWER_BYTES {
                let what = format!("sent more than {} MiB", MAX_ANSWER_BYTES >> 20);
                return Err(self.failure(&what, "", Retry::Never));
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn build_client(&self) -> reqwest::Result<Client> {
        // A redirect would hand the key and the code to an address that the user never chose.
        let mut builder = Client::builder()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .user_agent(concat!("aq/", env!("CARGO_PKG_VERSION")));
        if self.url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        // What is meant for a model on this machine must not leave it for a proxy.
        if self.is_this_machine() {
            builder = builder.no_proxy();
        }
        builder.build()
    }

    fn failure(&self, what: &str, words: &str, retry: Retry) -> Failure {
        let words = quote(&self.masker.mask(words));
        let colon = if words.is_empty() { "" } else { ": " };
        Failure {
            message: format!("{} {what}{colon}{words}", self.host()),
            retry,
            usage: Usage::default(),
            refusal: None,
        }
    }
}

/// Leaves out the key, and any credential in the URL.
impl std::fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} at {}", self.provider, self.host())
    }
}

fn join(base_url: &str, path: [&str; 2]) -> Option<Url> {
    let mut url = Url::parse(base_url.trim()).ok()?;
    url.path_segments_mut().ok()?.pop_if_empty().extend(path);
    matches!(url.scheme(), "http" | "https").then_some(url)
}

/// The outer layers of an error only repeat the URL, which may hold a credential.
fn root_cause(error: &reqwest::Error) -> String {
    let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
    root.map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}
