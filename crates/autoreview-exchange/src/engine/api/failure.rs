//! What a failed request means. Servers agree on neither statuses nor fields, so their words count too.

use std::time::Duration;

use aq_core::model::{ModelError, Usage};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::retry::{self, Retry};

/// How servers say that a prompt is longer than the context window.
const TOO_LONG: [&str; 8] = [
    "context_length_exceeded",
    "exceed_context_size",
    "context length",
    "context size",
    "context window",
    "prompt is too long",
    "input is too long",
    "exceeds the maximum number of tokens",
];

/// A failed attempt.
pub(super) struct Failure {
    /// Masked, and fit to print.
    pub message: String,
    pub retry: Retry,
    /// The tokens that the server says it spent all the same.
    pub usage: Usage,
    /// `None` if the server sent no whole reply.
    pub refusal: Option<Box<Refusal>>,
}

impl Failure {
    /// The error of a call that ends with this attempt, and spent `tokens` in all.
    pub(super) fn into_error(self, message: String, tokens: Usage) -> ModelError {
        let usage = Usage { calls: 1, ..tokens };
        match self.refusal {
            Some(refusal) if refusal.is_about_length() => ModelError::PromptTooLong {
                message,
                window: refusal.error["n_ctx"].as_u64(),
                usage,
            },
            Some(refusal) if refusal.is_about_the_model() => ModelError::UnknownModel(message),
            _ if usage.tokens() > 0 => ModelError::Aborted(message, usage),
            _ => ModelError::Unavailable(message),
        }
    }
}

/// A reply that is an error.
pub(super) struct Refusal {
    /// The HTTP status, or under status 200 the one that the error names.
    pub status: u16,
    /// The server's own message, not masked.
    pub words: String,
    error: Value,
    /// The whole error in lower case. Gateways nest the provider's message anywhere in it.
    text: String,
}

impl Refusal {
    /// `None` if `reply`, which was parsed from `body`, is an answer.
    pub(super) fn find(status: StatusCode, reply: &Value, body: &str) -> Option<Self> {
        // A gateway has sent its 200 by the time the provider fails, and so has a stream.
        let error = [&reply["error"], &reply["choices"][0]["error"]]
            .into_iter()
            .find(|error| !error.is_null());
        if status.is_success() && reply.is_object() && error.is_none() {
            return None;
        }
        let text = error.map_or_else(|| body.to_owned(), Value::to_string);
        let error = error.cloned().unwrap_or_default();
        let words = error["message"].as_str().or(error.as_str()).unwrap_or(body);
        let named_status = status_in(&error).filter(|_| status.is_success());
        Some(Self {
            status: named_status.unwrap_or(status.as_u16()),
            words: words.to_owned(),
            text: text.to_lowercase(),
            error,
        })
    }

    /// Whether the error holds one of `words`, which are in lower case.
    pub(super) fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.text.contains(word))
    }

    /// Whether the server objects to what was asked, and not to who asked or how often.
    pub(super) fn is_about_the_request(&self) -> bool {
        !matches!(self.status, 300..=399 | 401 | 402 | 408 | 429 | 529)
    }

    pub(super) fn is_about_length(&self) -> bool {
        self.status == 413 || (self.is_about_the_request() && self.mentions(&TOO_LONG))
    }

    fn is_about_the_model(&self) -> bool {
        let is_missing = self.status == 404 && self.mentions(&["model"]);
        is_missing || self.mentions(&["model_not_found", "invalid model", "not a valid model"])
    }

    pub(super) fn retry(&self, headers: &HeaderMap) -> Retry {
        if self.is_out_of_credit() || self.is_about_length() {
            return Retry::Never;
        }
        retry::judge(self.status, headers, self.retry_delay())
    }

    pub(super) fn advice(&self) -> &'static str {
        match self.status {
            _ if self.is_out_of_credit() => " (check the account's credit and limits)",
            200..300 if self.error.is_null() => " with no JSON object (check the base URL)",
            300..=399 => " (aq follows no redirect; set the base URL to the final address)",
            401 | 403 => " (check the key)",
            404 => " (check the base URL and the model's name)",
            _ => "",
        }
    }

    /// The pause that Gemini asks for, as in `"retryDelay": "37s"`.
    fn retry_delay(&self) -> Option<Duration> {
        let details = self.error["details"].as_array()?;
        let delay = details
            .iter()
            .find_map(|detail| detail["retryDelay"].as_str())?;
        let seconds = delay.strip_suffix('s')?.parse().ok()?;
        Duration::try_from_secs_f64(seconds).ok()
    }

    /// Both providers answer 429 for a spent budget too, which no pause cures.
    fn is_out_of_credit(&self) -> bool {
        let error = &self.error;
        let codes = [
            &error["type"],
            &error["code"],
            &error["details"]["error_code"],
        ];
        codes.into_iter().filter_map(Value::as_str).any(|code| {
            code.ends_with("_spend_limit_exceeded")
                || matches!(
                    code,
                    "insufficient_quota"
                        | "credit_balance_exhausted"
                        | "organization_usage_limit_exceeded"
                        | "enforced_spend_limit_reached"
                )
        })
    }
}

/// The status that an error stands for: OpenRouter gives its number, and Anthropic its name.
fn status_in(error: &Value) -> Option<u16> {
    let by_number = error["code"].as_u64().and_then(|code| code.try_into().ok());
    let by_name = match error["type"].as_str().or(error["code"].as_str()) {
        Some("overloaded_error") => Some(529),
        Some("rate_limit_error") => Some(429),
        Some("api_error" | "timeout_error" | "server_error") => Some(500),
        _ => None,
    };
    by_number
        .filter(|code| (400..600).contains(code))
        .or(by_name)
}
