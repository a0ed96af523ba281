//! Whether a value is of the kind that its host takes. Other checks would read a wrong one as not set.
//!
//! A shape lists, between `|`, the words that a value may be, or `#s`tring, `#n`umber, `#b`oolean, `#o`bject,
//! `#l`ist and `#0` for null.

use serde_json::Value;

use super::Subject;
use super::check::Hit;
use super::setting::Setting;
use crate::document::{Kind, Node};

/// The values that do not fit their row: a shape, and the keys that have it.
pub(super) fn misfits(subject: &Subject<'_>, rows: &[(&str, &[&str])]) -> Vec<Hit> {
    let of_row = |(shape, keys): &(&str, &[&str])| -> Vec<Hit> {
        subject
            .select(keys)
            .iter()
            .filter_map(|setting| judge(setting, shape))
            .collect()
    };
    rows.iter().flat_map(of_row).collect()
}

/// A hit if `setting` is set and has another shape.
pub(super) fn judge(setting: &Setting<'_>, shape: &str) -> Option<Hit> {
    let kind = kind_of(setting.node?);
    let is_allowed = |form: &str| form.is_empty() || form == kind || setting.str() == Some(form);
    if shape.split('|').any(is_allowed) {
        return None;
    }
    let in_words = |form| match form {
        "#s" => "a string".to_owned(),
        "#n" => "a number".to_owned(),
        "#b" => "true or false".to_owned(),
        "#o" => "an object".to_owned(),
        "#l" => "a list".to_owned(),
        "#0" => "null".to_owned(),
        word => format!("\"{word}\""),
    };
    Some(setting.that(
        format!("must be {}", shape.split('|').map(in_words).collect::<Vec<_>>().join(" or ")),
    ))
}

fn kind_of(node: &Node) -> &'static str {
    match node.kind {
        Kind::Table(_) => "#o",
        Kind::List(_) => "#l",
        Kind::Scalar(Value::String(_)) => "#s",
        Kind::Scalar(Value::Number(_)) => "#n",
        Kind::Scalar(Value::Bool(_)) => "#b",
        Kind::Scalar(_) => "#0",
    }
}
