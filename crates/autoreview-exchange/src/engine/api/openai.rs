//! OpenAI's Chat Completions.

use aq_core::model::{Answer, ModelError, Request, Usage};
use serde_json::{Value, json};

use super::unexpected_stop;
use crate::engine::{quote, tokens};

/// It names no output limit: servers disagree on the field, and each has a limit of its own.
pub(super) fn body(request: &Request) -> Value {
    let mut body = json!({
        "messages": [{"role": "system", "content": request.system}, {"role": "user", "content": request.prompt}],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": request.schema_name, "strict": true, "schema": request.schema},
        },
    });
    for (key, value) in [
        ("model", &request.model),
        ("reasoning_effort", &request.thinking),
    ] {
        if let Some(value) = value {
            body[key] = value.as_str().into();
        }
    }
    body
}

pub(super) fn read(reply: &Value) -> Result<Answer, ModelError> {
    let usage = &reply["usage"];
    let usage = Usage::call(
        tokens(usage, &["prompt_tokens"]),
        tokens(usage, &["completion_tokens"]),
    );
    let choice = &reply["choices"][0];
    if let Some(reason) = choice["message"]["refusal"]
        .as_str()
        .filter(|reason| !reason.is_empty())
    {
        return Err(ModelError::Refused(quote(reason), usage));
    }
    match choice["finish_reason"].as_str() {
        Some("stop") => {}
        Some("length") => return Err(ModelError::Truncated(usage)),
        Some("content_filter") => {
            return Err(ModelError::Refused(
                "the provider's content filter".into(),
                usage,
            ));
        }
        _ => return Err(unexpected_stop(&choice["finish_reason"])),
    }
    Ok(Answer {
        text: choice["message"]["content"]
            .as_str()
            .unwrap_or_default()
            .to_owned(),
        model: reply["model"].as_str().map(quote),
        usage,
    })
}
