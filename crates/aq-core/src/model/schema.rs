//! The one schema dialect that all providers accept.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// Keywords that some provider rejects, and doc comments, which are for programmers.
const DROPPED: [&str; 7] = [
    "$schema",
    "title",
    "description",
    "format",
    "minimum",
    "maximum",
    "default",
];

/// `T`'s schema with no references or limits, every property required and no others allowed.
pub(super) fn strict<T: JsonSchema>() -> Value {
    SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(tighten))
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

fn tighten(schema: &mut Schema) {
    for keyword in DROPPED {
        schema.remove(keyword);
    }
    if let Some(properties) = schema.get("properties").and_then(Value::as_object) {
        let names = properties.keys().cloned().collect();
        schema.insert("required".into(), names);
        schema.insert("additionalProperties".into(), false.into());
    }
    // Documented variants come out as a `oneOf` of constants, which strict modes do not take.
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        let names: Vec<&Value> = variants
            .iter()
            .flat_map(|variant| {
                variant
                    .get("const")
                    .into_iter()
                    .chain(variant["enum"].as_array().into_iter().flatten())
            })
            .collect();
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), json!(names));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Priority;

    #[derive(JsonSchema, serde::Serialize)]
    struct Sample {
        /// A field that shares its name with a keyword.
        title: Option<u32>,
        priority: Priority,
    }

    #[test]
    fn optional_fields_are_required_and_nullable_and_enums_are_plain() {
        let expected = json!({
            "type": "object",
            "properties": {
                "title": {"type": ["integer", "null"]},
                "priority": {"type": "string", "enum": ["P0", "P1", "P2", "P3"]},
            },
            "required": ["title", "priority"],
            "additionalProperties": false,
        });
        assert_eq!(strict::<Sample>(), expected);
    }
}
