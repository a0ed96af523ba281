//! Sends a message through Telegram's Bot API.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

/// The API's limit on a message, in UTF-16 units after its markup is parsed.
const MAX_MESSAGE_UNITS: usize = 4096;
const ATTEMPTS: u32 = 3;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// If Telegram asks for a longer pause, the message fails instead: a hook is waiting.
const MAX_PAUSE_SECONDS: u64 = 10;

/// A bot that can write to chats.
#[derive(Clone)]
pub struct Bot {
    token: String,
    api_root: String,
}

/// Why a message was not sent. It never holds the token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TelegramError {
    /// The token has characters that no token has.
    #[error("the bot token is malformed; it looks like `123456:ABC-def`")]
    Token,
    /// There was no answer.
    #[error("cannot reach Telegram: {0}")]
    Unreachable(String),
    /// Telegram said no.
    #[error("Telegram answered {status}: {description}")]
    Refused {
        /// The HTTP status.
        status: u16,
        /// Telegram's reason.
        description: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiResponse {
    ok: bool,
    description: Option<String>,
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
struct Parameters {
    retry_after: Option<u64>,
}

impl Bot {
    /// The bot with this token, at `https://api.telegram.org`.
    pub fn new(token: &str) -> Result<Self, TelegramError> {
        let token = token.trim();
        if token.is_empty()
            || !token
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b":_-".contains(&b))
        {
            return Err(TelegramError::Token);
        }
        Ok(Self {
            token: token.to_owned(),
            api_root: "https://api.telegram.org".into(),
        })
    }

    /// Uses a Bot API server of your own.
    #[must_use]
    pub fn at(self, api_root: &str) -> Self {
        Self {
            api_root: api_root.trim_end_matches('/').to_owned(),
            ..self
        }
    }

    /// Sends `text`, cut to the API's limit. Its first line is bold, and nothing in the rest becomes a link, a mention
    /// or a command. If Telegram is busy, it waits as long as it is told to and tries again.
    pub async fn send(&self, chat_id: &str, text: &str) -> Result<(), TelegramError> {
        // A redirect would carry the token, which is part of the path, to another server.
        let client = reqwest::Client::builder()
            .timeout(REQUEST_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none());
        let client = client.build().map_err(|error| self.unreachable(error))?;
        let url = format!("{}/bot{}/sendMessage", self.api_root, self.token);
        let message = json!({
            "chat_id": chat_id,
            "text": html(text),
            "parse_mode": "HTML",
            "link_preview_options": { "is_disabled": true },
        });
        let mut attempt = 1;
        loop {
            let response = client
                .post(&url)
                .json(&message)
                .send()
                .await
                .map_err(|error| self.unreachable(error))?;
            let status = response.status();
            let answer: ApiResponse = response.json().await.unwrap_or_default();
            if status.is_success() && answer.ok {
                return Ok(());
            }
            let pause = answer.parameters.retry_after.unwrap_or(1);
            let is_busy = status.as_u16() == 429 || status.is_server_error();
            if !is_busy || attempt == ATTEMPTS || pause > MAX_PAUSE_SECONDS {
                let description =
                    self.hide(answer.description.as_deref().unwrap_or("no reason given"));
                return Err(TelegramError::Refused {
                    status: status.as_u16(),
                    description,
                });
            }
            tokio::time::sleep(Duration::from_secs(pause)).await;
            attempt += 1;
        }
    }

    fn unreachable(&self, error: reqwest::Error) -> TelegramError {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
            error.source()
        });
        TelegramError::Unreachable(
            self.hide(&causes.last().map(ToString::to_string).unwrap_or_default()),
        )
    }

    /// A proxy's answer may quote the path, with the colon encoded or not.
    fn hide(&self, text: &str) -> String {
        let secret = self
            .token
            .rsplit(':')
            .find(|part| !part.is_empty())
            .unwrap_or(&self.token);
        aq_core::text::clip(&text.replace(secret, "[masked:telegram-token]"), 300).into_owned()
    }
}

impl fmt::Debug for Bot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bot").finish_non_exhaustive()
    }
}

fn html(text: &str) -> String {
    let mut units = 0;
    let fits = |c: &char| {
        units += c.len_utf16();
        units <= MAX_MESSAGE_UNITS
    };
    let text: String = text.chars().take_while(fits).collect();
    let escaped = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    match escaped.split_once('\n') {
        Some((title, body)) => format!("<b>{title}</b>\n<pre>{body}</pre>"),
        None => format!("<b>{escaped}</b>"),
    }
}
