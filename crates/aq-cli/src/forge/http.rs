//! Requests to a forge's API: with the token, within its rate limits, and through all pages of a list.

use std::error::Error as _;
use std::time::Duration;

use aq_core::secrets::Masker;
use aq_core::text::{clip, one_line};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, Method, Url, redirect};
use serde_json::Value;
use tracing::debug;

use super::ForgeError;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 128 << 20;
const MAX_RETRIES: u32 = 3;

/// A list of more pages is taken for a loop.
pub(super) const MAX_PAGES: usize = 1000;

/// The longest pause that a rate limit can ask for. A job has better uses for its time.
const MAX_PAUSE: Duration = Duration::from_secs(120);

/// What GitHub asks for when it names no time.
const DEFAULT_PAUSE: Duration = Duration::from_secs(60);

/// Whether a request may be sent again when its outcome is unknown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeat {
    Harmless,
    WouldDuplicate,
}

/// A forge's API. The token goes to its address alone, so no redirect is followed and no link taken as it is.
pub(super) struct Api {
    client: Client,
    base: Url,
    masker: Masker,
    /// What to tell the user when the token may not do something.
    advice: &'static str,
}

struct Reply {
    status: u16,
    headers: HeaderMap,
    body: Value,
}

impl Api {
    /// `credential` is the name and the value of the header that holds `token`.
    pub(super) fn new(
        base: Url,
        token: &str,
        credential: (&'static str, String),
        advice: &'static str,
    ) -> Result<Self, ForgeError> {
        let (name, value) = credential;
        let mut value =
            HeaderValue::try_from(value).map_err(|_| ForgeError::Malformed("the token"))?;
        value.set_sensitive(true);
        let mut headers = HeaderMap::new();
        headers.insert(name, value);
        let mut builder = Client::builder()
            .default_headers(headers)
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT)
            .user_agent(concat!("aq/", env!("CARGO_PKG_VERSION")));
        if base.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        let client = builder
            .build()
            .map_err(|error| ForgeError::Uncertain(root_cause(&error)))?;
        let mut masker = Masker::default();
        masker.add(token, "token");
        Ok(Self {
            client,
            base,
            masker,
            advice,
        })
    }

    /// The address of `path` below the API's own.
    pub(super) fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/{path}",
            self.base.path().trim_end_matches('/')
        ));
        url
    }

    pub(super) async fn get(&self, path: &str) -> Result<Value, ForgeError> {
        let reply = self.request(Method::GET, self.url(path), None, Repeat::Harmless);
        Ok(reply.await?.body)
    }

    /// Every item of a list.
    pub(super) async fn list(&self, path: &str) -> Result<Vec<Value>, ForgeError> {
        let mut items = Vec::new();
        let mut query = "per_page=100".to_owned();
        for _ in 0..MAX_PAGES {
            let mut url = self.url(path);
            url.set_query(Some(&query));
            let reply = self
                .request(Method::GET, url, None, Repeat::Harmless)
                .await?;
            let Value::Array(page) = reply.body else {
                return Err(ForgeError::Malformed("a list from the forge"));
            };
            items.extend(page);
            match next_query(&reply.headers) {
                Some(next) => query = next,
                None => return Ok(items),
            }
        }
        Err(ForgeError::Malformed("the forge's numbering of pages"))
    }

    pub(super) async fn send(
        &self,
        method: Method,
        url: Url,
        body: &Value,
        repeat: Repeat,
    ) -> Result<Value, ForgeError> {
        Ok(self.request(method, url, Some(body), repeat).await?.body)
    }

    /// The error for a refusal with `status`, in the server's `words`.
    pub(super) fn refusal(&self, status: u16, words: &str) -> ForgeError {
        let host = self.base.host_str().unwrap_or_default();
        let words = self.masker.mask(words);
        let message = format!("{host} answered {status}: {}", one_line(&clip(&words, 300)));
        match status {
            401 | 403 => ForgeError::Denied {
                refusal: message,
                advice: self.advice,
            },
            408 | 500.. => ForgeError::Uncertain(message),
            _ => ForgeError::Refused { status, message },
        }
    }

    async fn request(
        &self,
        method: Method,
        url: Url,
        body: Option<&Value>,
        repeat: Repeat,
    ) -> Result<Reply, ForgeError> {
        let mut retries = 0;
        loop {
            debug!(%method, path = url.path(), "asking the forge");
            let (error, rate_limit) = match self.attempt(method.clone(), url.clone(), body).await {
                Err(error) => (error, None),
                Ok(reply) => match reply.rate_limit_pause() {
                    Some(pause) => (self.refusal(429, &reply.complaint()), Some(pause)),
                    None if (200..300).contains(&reply.status) => return Ok(reply),
                    None => (self.refusal(reply.status, &reply.complaint()), None),
                },
            };
            let may_repeat =
                repeat == Repeat::Harmless && matches!(error, ForgeError::Uncertain(_));
            let pause = rate_limit.or(may_repeat.then(|| Duration::from_millis(500 << retries)));
            match pause {
                Some(pause) if pause <= MAX_PAUSE && retries < MAX_RETRIES => {
                    debug!(?pause, "{error}");
                    tokio::time::sleep(pause).await;
                    retries += 1;
                }
                _ => return Err(error),
            }
        }
    }

    async fn attempt(
        &self,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<Reply, ForgeError> {
        let no_answer = |error: reqwest::Error| {
            let host = self.base.host_str().unwrap_or_default();
            ForgeError::Uncertain(format!("{host} did not answer: {}", root_cause(&error)))
        };
        let mut request = self.client.request(method, url);
        if let Some(body) = body {
            request = request.json(body);
        }
        let mut response = request.send().await.map_err(no_answer)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(no_answer)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_REPLY_BYTES {
                return Err(ForgeError::Malformed("the forge's endless answer"));
            }
        }
        Ok(Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: serde_json::from_slice(&bytes)
                .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()),
        })
    }
}

impl Reply {
    /// How long to wait, if a rate limit stopped the request. GitHub says so with a 403 too, and in GraphQL with a 200.
    fn rate_limit_pause(&self) -> Option<Duration> {
        let number = |name| header(&self.headers, name)?.parse::<u64>().ok();
        let asked_for = number("retry-after").map(Duration::from_secs);
        let is_spent = number("x-ratelimit-remaining").or(number("ratelimit-remaining")) == Some(0);
        let is_limited = match self.status {
            429 => true,
            403 => asked_for.is_some() || is_spent || self.complaint().contains("rate limit"),
            _ => self.body["errors"][0]["type"] == "RATE_LIMITED",
        };
        let until_reset = || {
            let reset = number("x-ratelimit-reset").or(number("ratelimit-reset"))?;
            let now = jiff::Timestamp::now().as_second().unsigned_abs();
            is_spent.then(|| Duration::from_secs(reset.saturating_sub(now).saturating_add(1)))
        };
        is_limited.then(|| asked_for.or_else(until_reset).unwrap_or(DEFAULT_PAUSE))
    }

    fn complaint(&self) -> String {
        let parts = match &self.body {
            Value::Object(_) => ["message", "error", "errors"]
                .map(|key| &self.body[key])
                .to_vec(),
            other => vec![other],
        };
        let words = |part: &Value| {
            part.as_str()
                .map_or_else(|| part.to_string(), str::to_owned)
        };
        let parts = parts.into_iter().filter(|part| !part.is_null());
        parts.map(words).collect::<Vec<_>>().join(" ")
    }
}

/// The address in the variable `name`.
pub(super) fn parse_url(name: &'static str, value: &str) -> Result<Url, ForgeError> {
    Url::parse(value.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or(ForgeError::Malformed(name))
}

/// The query of a list's next page. Of a link only that is taken, wherever it points.
fn next_query(headers: &HeaderMap) -> Option<String> {
    let mut links = header(headers, "link").unwrap_or_default().split('<');
    let linked = links.find_map(|link| {
        let (url, relation) = link.split_once('>')?;
        let (_, query) = url.split_once('?')?;
        relation.contains("rel=\"next\"").then(|| query.to_owned())
    });
    linked.or_else(|| {
        let page: u32 = header(headers, "x-next-page")?.parse().ok()?;
        Some(format!("per_page=100&page={page}"))
    })
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

/// The outer layers of an error only repeat the URL, which may hold a credential.
fn root_cause(error: &reqwest::Error) -> String {
    let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
    root.map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}
