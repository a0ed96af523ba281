//! One type gives a tool both the schema of its input and the parser.

use anyhow::{Context as _, Result};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// A flat schema with one type for each property, which is all that some providers accept.
pub(super) fn schema<T: JsonSchema>() -> Map<String, Value> {
    let mut generated = SchemaSettings::default()
        .into_generator()
        .into_root_schema_for::<T>();
    let mut schema = std::mem::take(generated.ensure_object());
    schema.retain(|key, _| !matches!(key.as_str(), "$schema" | "title" | "description"));
    let properties = schema
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten();
    for property in properties.filter_map(|(_, property)| property.as_object_mut()) {
        property.remove("format");
        // An optional input is one that may be left out; the generator also offers null.
        if let Some(first) = property.get("type").and_then(|types| types.get(0)).cloned() {
            property.insert("type".into(), first);
        }
    }
    schema
}

pub(super) fn parse<T: DeserializeOwned>(input: Value) -> Result<T> {
    let input = if input.is_null() { json!({}) } else { input };
    anyhow::ensure!(input.is_object(), "the input must be a JSON object");
    serde_json::from_value(input).context("the input does not fit the tool's schema")
}
