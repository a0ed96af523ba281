use jsonc_parser::ast::{self, ObjectPropName};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde_json::Value;

use super::{Entries, Kind, MAX_DEPTH, Node, ParseFailure, too_deep};

pub(super) fn parse(
    text: &str,
    json5: bool,
    duplicates: &mut Vec<(String, usize)>,
) -> Result<Node, ParseFailure> {
    let options = ParseOptions {
        allow_missing_commas: false,
        allow_comments: json5,
        allow_loose_object_property_names: json5,
        allow_trailing_commas: json5,
        allow_single_quoted_strings: json5,
        allow_hexadecimal_numbers: json5,
        allow_unary_plus_numbers: json5,
        allow_bare_decimal_point_numbers: json5,
        allow_non_finite_numbers: json5,
        allow_extended_string_escapes: json5,
    };
    let parsed = parse_to_ast(text, &CollectOptions::default(), &options)
        .map_err(|error| (error.range().start, error.kind().to_string().to_lowercase()))?;
    let value = parsed
        .value
        .ok_or((0, "the file holds no value".to_owned()))?;
    let root = convert(value, text, 0, duplicates)?;
    duplicates.sort_by_key(|(_, offset)| *offset);
    Ok(root)
}

fn convert(
    value: ast::Value<'_>,
    text: &str,
    depth: usize,
    duplicates: &mut Vec<(String, usize)>,
) -> Result<Node, ParseFailure> {
    let span = value.start()..value.end();
    if depth > MAX_DEPTH {
        return Err(too_deep(span.start));
    }
    let kind = match value {
        ast::Value::StringLit(_) if has_bare_line_break(&text[span.clone()]) => {
            return Err((span.start, "a string is not closed on its line".to_owned()));
        }
        ast::Value::StringLit(string) => Kind::Scalar(string.value.into()),
        ast::Value::NumberLit(literal) => Kind::Scalar(number(literal.value)),
        ast::Value::BooleanLit(boolean) => Kind::Scalar(boolean.value.into()),
        ast::Value::NullKeyword(_) => Kind::Scalar(Value::Null),
        ast::Value::Array(array) => {
            let mut items = Vec::with_capacity(array.elements.len());
            for item in array.elements {
                items.push(convert(item, text, depth + 1, duplicates)?);
            }
            Kind::List(items)
        }
        ast::Value::Object(object) => {
            let mut entries = Vec::with_capacity(object.properties.len());
            for ast::ObjectProp { name, value } in object.properties {
                let start = name.start();
                // The parser takes `my-key` and `123` for names, which JSON5 does not.
                if matches!(&name, ObjectPropName::Word(word) if !is_identifier(word.value)) {
                    return Err((start, "this key needs quotes".to_owned()));
                }
                let node = Node {
                    start,
                    ..convert(value, text, depth + 1, duplicates)?
                };
                entries.push((name.into_string(), node));
            }
            Kind::Table(Entries::new(entries, |key, repeat| {
                duplicates.push((key.to_owned(), repeat.start));
            }))
        }
    };
    Ok(Node::new(kind, span))
}

/// Whether JSON5 lets `key` go without quotes.
pub(super) fn is_identifier(key: &str) -> bool {
    key.starts_with(|c: char| !c.is_numeric())
        && key.chars().all(|c| c.is_alphanumeric() || "_$".contains(c))
}

fn has_bare_line_break(literal: &str) -> bool {
    literal
        .match_indices('\n')
        .any(|(at, _)| !literal[..at].trim_end_matches('\r').ends_with('\\'))
}

/// `Infinity` and `NaN` become null, as they do in JSON.
fn number(literal: &str) -> Value {
    let (sign, digits) = literal
        .strip_prefix('-')
        .map_or((1, literal.trim_start_matches('+')), |rest| (-1, rest));
    let whole = match digits.get(..2) {
        Some("0x" | "0X") => i64::from_str_radix(&digits[2..], 16).map(|whole| sign * whole),
        _ => literal.parse(),
    };
    whole.map_or_else(
        |_| literal.parse::<f64>().map_or(Value::Null, Value::from),
        Value::from,
    )
}
