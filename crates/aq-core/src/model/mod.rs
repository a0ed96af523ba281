//! A model call: a prompt and a named schema in, text out.

mod answer;
mod error;
mod schema;
mod tokens;

use std::future::{Future, ready};
use std::ops::AddAssign;
use std::pin::Pin;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use answer::{AnswerError, closing_object, parse_answer};
pub use error::ModelError;
pub use tokens::{ensure_read_whole, fewest_tokens, is_real_count};

/// How many calls a [`Model`] takes at once, unless it says otherwise.
pub const DEFAULT_CONCURRENCY: usize = 8;

/// The future that a trait object's method returns.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Anything that answers a [`Request`]. A closure from `&Request` to a result is one.
///
/// Dropping the future must end the call and any process that it started.
pub trait Model: Send + Sync {
    /// Makes one call. The answer is not trusted: the caller validates it.
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>>;

    /// How many calls may be under way at once. A call that waits in a server's queue uses up its deadline.
    fn concurrency(&self) -> usize {
        DEFAULT_CONCURRENCY
    }
}

impl<F> Model for F
where
    F: Fn(&Request) -> Result<Answer, ModelError> + Send + Sync,
{
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        Box::pin(ready(self(request)))
    }
}

/// What a model is asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// `review`, `verify`, `decide` or `fix`.
    pub schema_name: String,
    /// The JSON Schema of the answer, in the strict form that every provider takes.
    pub schema: serde_json::Value,
    /// The standing instructions.
    pub system: String,
    /// The task and its data.
    pub prompt: String,
    /// The model to use; `None` leaves the choice to the engine.
    pub model: Option<String>,
    /// The reasoning effort; `None` leaves the choice to the engine.
    pub thinking: Option<String>,
}

impl Request {
    /// A request whose answer has the shape of `T`.
    pub fn new<T: JsonSchema>(
        schema_name: &str,
        system: impl Into<String>,
        prompt: impl Into<String>,
    ) -> Self {
        Self {
            schema_name: schema_name.to_owned(),
            schema: schema::strict::<T>(),
            system: system.into(),
            prompt: prompt.into(),
            model: None,
            thinking: None,
        }
    }
}

/// What a model said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The text, which should hold one JSON object.
    pub text: String,
    /// The model that answered, if the engine says.
    pub model: Option<String>,
    /// What the call cost.
    pub usage: Usage,
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self {
            text,
            model: None,
            usage: Usage::call(0, 0),
        }
    }
}

/// Calls made and tokens spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Model calls.
    pub calls: u32,
    /// Tokens read, cached ones included.
    pub input_tokens: u64,
    /// Tokens written.
    pub output_tokens: u64,
}

impl Usage {
    /// What has been spent since the total was `earlier`.
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        Self {
            calls: self.calls.saturating_sub(earlier.calls),
            input_tokens: self.input_tokens.saturating_sub(earlier.input_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
        }
    }

    /// One call.
    pub fn call(input_tokens: u64, output_tokens: u64) -> Self {
        Self {
            calls: 1,
            input_tokens,
            output_tokens,
        }
    }

    /// Tokens in both directions.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}
