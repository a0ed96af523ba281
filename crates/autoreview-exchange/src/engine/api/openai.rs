//! OpenAI's Chat Completions, as the many servers that copy it speak it.

use aq_core::model::{Answer, ModelError, Request, Usage, closing_object};
use serde_json::{Value, json};

use super::dialect::{Dialect, Format};
use super::unexpected_stop;
use crate::engine::{instructions, quote, tokens};

/// Where servers report the tokens that came from their prompt cache.
const CACHED_TOKENS: [&str; 5] = [
    "/usage/prompt_tokens_details/cached_tokens",
    "/usage/cached_tokens",
    "/usage/prompt_cache_hit_tokens",
    "/usage/cache_read_input_tokens",
    "/timings/cache_n",
];

/// The prompt spells out the schema, since llama.cpp and others enforce one without showing it to the model.
/// It names no output limit: servers disagree on the field, and each has a limit of its own.
pub(super) fn body(request: &Request, dialect: Dialect) -> Value {
    let mut body = json!({
        "messages": [
            {"role": "system", "content": instructions(request)},
            {"role": "user", "content": request.prompt},
        ],
    });
    match dialect.format {
        Format::Schema => {
            body["response_format"] = json!({
                "type": "json_schema",
                "json_schema": {"name": request.schema_name, "strict": true, "schema": request.schema},
            });
        }
        Format::Json => body["response_format"] = json!({"type": "json_object"}),
        Format::Text => {}
    }
    if let Some(model) = &request.model {
        body["model"] = model.as_str().into();
    }
    if let Some(level) = &request.thinking {
        body["reasoning_effort"] = level.as_str().into();
    }
    body
}

/// Has OpenRouter refuse a prompt that does not fit. For a model with a small window, it would drop the middle.
pub(super) fn uncompressed(mut body: Value) -> Value {
    body["plugins"] = json!([{"id": "context-compression", "enabled": false}]);
    body
}

pub(super) fn read(reply: &Value) -> Result<Answer, ModelError> {
    let usage = usage(reply);
    let choice = &reply["choices"][0];
    let refusal = choice["message"]["refusal"].as_str().unwrap_or_default();
    if !refusal.is_empty() {
        return Err(ModelError::Refused(quote(refusal), usage));
    }
    let finish_reason = choice["finish_reason"].as_str().map(str::to_lowercase);
    match finish_reason.as_deref() {
        Some("stop" | "eos" | "eos_token" | "end_turn") => Ok(Answer {
            text: text(&choice["message"]),
            model: reply["model"].as_str().map(quote),
            usage,
        }),
        Some("length" | "model_length") => Err(ModelError::Truncated(usage)),
        Some("content_filter") => {
            let reason = "the provider's content filter".to_owned();
            Err(ModelError::Refused(reason, usage))
        }
        _ => Err(unexpected_stop(&choice["finish_reason"], usage)),
    }
}

fn text(message: &Value) -> String {
    let content: String = match &message["content"] {
        // Mistral sends parts, with the reasoning as a part of another type.
        Value::Array(parts) => parts
            .iter()
            .filter(|part| part["type"] == "text")
            .filter_map(|part| part["text"].as_str())
            .collect(),
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    if !content.trim().is_empty() {
        return content;
    }
    // A schema keeps a model from closing its reasoning, so LM Studio files the answer there. An object with
    // more thoughts after it is only a draft.
    ["reasoning_content", "reasoning"]
        .into_iter()
        .find_map(|field| closing_object(message[field].as_str()?))
        .unwrap_or_default()
        .to_owned()
}

pub(super) fn usage(reply: &Value) -> Usage {
    let counts = &reply["usage"];
    let prompt = tokens(counts, &["prompt_tokens"]);
    let completion = tokens(counts, &["completion_tokens"]);

    // `prompt_tokens` should include what the cache held or took. Where it is smaller than that, it does not.
    let cache_read = CACHED_TOKENS
        .iter()
        .filter_map(|pointer| reply.pointer(pointer)?.as_u64())
        .max()
        .unwrap_or(0);
    let cached = cache_read.saturating_add(tokens(counts, &["cache_creation_input_tokens"]));
    let total = tokens(counts, &["total_tokens"]);
    let unexplained = total.saturating_sub(prompt).saturating_sub(completion);
    let is_cache_apart = cached > prompt || (cached > 0 && cached == unexplained);
    let input = prompt.saturating_add(if is_cache_apart { cached } else { 0 });

    // Likewise for reasoning. Gemini shows it only in the total.
    let reasoning = tokens(&counts["completion_tokens_details"], &["reasoning_tokens"])
        .max(tokens(counts, &["reasoning_tokens"]));
    let is_reasoning_apart = reasoning > completion;
    let output = completion.saturating_add(if is_reasoning_apart { reasoning } else { 0 });
    Usage::call(input, output.max(total.saturating_sub(input)))
}
