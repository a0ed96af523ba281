//! Each engine, against a scripted server or program.

#[cfg(feature = "http")]
mod api;
#[cfg(feature = "http")]
mod cuts;
mod programs;
#[cfg(feature = "http")]
mod servers;

use aq_core::model::Request;
use serde_json::json;

pub(crate) fn request(prompt: &str) -> Request {
    Request {
        schema_name: "review".into(),
        schema: json!({"type": "object"}),
        system: "Be brief.".into(),
        prompt: prompt.into(),
        model: Some("first".into()),
        thinking: Some("high".into()),
    }
}
