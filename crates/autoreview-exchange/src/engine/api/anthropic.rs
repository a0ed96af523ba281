//! Anthropic's Messages.

use aq_core::model::{Answer, ModelError, Request, Usage};
use serde_json::{Value, json};

use super::unexpected_stop;
use crate::engine::{quote, tokens};

/// Thinking counts toward it, so it is far more than any answer needs.
const MAX_TOKENS: u32 = 32_000;

pub(super) fn body(request: &Request) -> Value {
    let mut body = json!({
        "model": request.model,
        "max_tokens": MAX_TOKENS,
        "system": request.system,
        "messages": [{"role": "user", "content": request.prompt}],
        "output_config": {"format": {"type": "json_schema", "schema": request.schema}},
    });
    if let Some(level) = &request.thinking {
        body["output_config"]["effort"] = level.as_str().into();
    }
    body
}

pub(super) fn read(reply: &Value) -> Result<Answer, ModelError> {
    let usage = &reply["usage"];
    let read = tokens(
        usage,
        &[
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        ],
    );
    let usage = Usage::call(read, tokens(usage, &["output_tokens"]));
    match reply["stop_reason"].as_str() {
        Some("end_turn") => {}
        Some("max_tokens" | "model_context_window_exceeded") => {
            return Err(ModelError::Truncated(usage));
        }
        Some("refusal") => {
            let details = &reply["stop_details"];
            let reason = details["explanation"]
                .as_str()
                .or(details["category"].as_str());
            return Err(ModelError::Refused(
                quote(reason.unwrap_or("it gave no reason")),
                usage,
            ));
        }
        _ => return Err(unexpected_stop(&reply["stop_reason"])),
    }
    let blocks = reply["content"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|block| block["type"] == "text");
    Ok(Answer {
        text: blocks.filter_map(|block| block["text"].as_str()).collect(),
        model: reply["model"].as_str().map(quote),
        usage,
    })
}
