//! The forms in which a request can be put, from the strictest to the one that every server takes.

use super::Provider;
use super::failure::Failure;

/// How servers name the part of a request that holds the answer to a format.
const FORMAT_WORDS: [&str; 14] = [
    "response_format",
    "response format",
    "responseformat",
    "output_config",
    "output format",
    "schema",
    "json_object",
    "json mode",
    "structured output",
    "structured_output",
    "grammar",
    "guided",
    "response_mime_type",
    // OpenRouter, when none of a model's providers takes a schema.
    "requested parameters",
];

/// The form of a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Dialect {
    pub format: Format,
    /// Whether thinking is asked for by a number of tokens, as Claude's models before 4.6 need it.
    pub has_thinking_budget: bool,
}

/// What holds the model to the schema, beside the prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Format {
    #[default]
    Schema,
    /// Any JSON object.
    Json,
    /// Nothing.
    Text,
}

impl Dialect {
    /// The form to try next, if the server objected to this one.
    pub(super) fn step_down(self, provider: Provider, failure: &Failure) -> Option<Self> {
        let refusal = failure.refusal.as_ref()?;
        if !refusal.is_about_the_request() || refusal.is_about_length() {
            return None;
        }
        let is_anthropic = provider == Provider::Anthropic;
        if is_anthropic && !self.has_thinking_budget && refusal.mentions(&["adaptive"]) {
            return Some(Self {
                has_thinking_budget: true,
                ..self
            });
        }
        if !refusal.mentions(&FORMAT_WORDS) {
            return None;
        }
        let format = match self.format {
            Format::Schema if !is_anthropic => Format::Json,
            Format::Schema | Format::Json => Format::Text,
            Format::Text => return None,
        };
        Some(Self { format, ..self })
    }
}
