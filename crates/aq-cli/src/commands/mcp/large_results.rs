//! Keeps a result usable in Claude Code, which puts a large one into a file as a single line that its tools cannot read.

use std::time::Duration;

use anyhow::Result;
use aq_core::os::Store;

use serde_json::{Value, json};

use crate::Context;
use crate::tools::Reply;

/// About the 25,000 tokens that the host allows by default. Each tool declares it as its own limit.
pub(super) const MAX_CHARS: usize = 100_000;

/// What is kept free for the field that says what was left out.
const ROOM_FOR_THE_NOTE: usize = 5000;

const KEEP: usize = 20;
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

/// `reply` if it fits. Otherwise its longest lists and texts are shortened, and `partial` names a file with all of it.
pub(super) fn within_limit(context: &Context, mut reply: Reply) -> Reply {
    if size(&reply.json) <= MAX_CHARS {
        return reply;
    }
    let file = match context
        .state()
        .and_then(|state| save(&state.sub("results"), &reply.json))
    {
        Ok(file) => file,
        // The host then deals with it in its own way, and nothing is lost.
        Err(_) => return reply,
    };
    let left_out = shorten(&mut reply.json, MAX_CHARS - ROOM_FOR_THE_NOTE);
    reply.json["partial"] = json!({
        "message": "This is only the start of the result. Read the file for the rest before you call it complete.",
        "file": file,
        "leftOut": left_out,
    });
    reply
}

/// Writes the result with one value on each line, so that it can be read in parts.
fn save(store: &Store, result: &Value) -> Result<String> {
    let name = aq_core::short_digest([result.to_string()]);
    let file = store.create()?.join(format!("{name}.json"));
    let document = json!({ "version": 1, "data": result });
    aq_core::os::write_atomic(
        &file,
        format!("{document:#}\n").as_bytes(),
        aq_core::os::PRIVATE,
    )?;
    store.prune(KEEP, MAX_AGE)?;
    Ok(file.to_string_lossy().into_owned())
}

/// Cuts the end off the largest list or text until `value` fits. It gives how many items or bytes each has lost.
fn shorten(value: &mut Value, max: usize) -> serde_json::Map<String, Value> {
    let mut left_out = serde_json::Map::new();
    while let excess @ 1.. = size(value).saturating_sub(max) {
        let (path, largest) = largest_part(value, String::new());
        // No part gives up more than half at a time, so that one list is not emptied while another stays whole.
        let to_free = excess.min(size(largest) / 2).max(1);
        let lost = match largest {
            Value::Array(items) => {
                let mut freed = 0;
                let is_needed = |item: &&Value| {
                    let is_needed = freed < to_free;
                    freed += size(item) + 1;
                    is_needed
                };
                let lost = items.iter().rev().take_while(is_needed).count();
                items.truncate(items.len() - lost);
                lost
            }
            Value::String(text) => {
                let kept = text.floor_char_boundary(text.len().saturating_sub(to_free));
                text.split_off(kept).len()
            }
            _ => 0,
        };
        if lost == 0 {
            break;
        }
        let earlier = left_out.get(&path).and_then(Value::as_u64).unwrap_or(0);
        left_out.insert(path, (earlier + lost as u64).into());
    }
    left_out
}

fn largest_part(value: &mut Value, path: String) -> (String, &mut Value) {
    let largest = value
        .as_object()
        .and_then(|fields| fields.iter().max_by_key(|(_, field)| size(field)));
    match largest.map(|(key, _)| key.clone()) {
        Some(key) if path.is_empty() => largest_part(&mut value[&key], key),
        Some(key) => largest_part(&mut value[&key], format!("{path}.{key}")),
        None => (path, value),
    }
}

fn size(value: &Value) -> usize {
    value.to_string().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_parts_lose_their_ends_and_the_verdict_stays() {
        let mut result = json!({"exitCode": 1, "data": {"results": vec!["finding"; 1000], "diff": "é".repeat(3000), "ok": [1]}});
        let left_out = shorten(&mut result, 2000);
        assert!(
            size(&result) <= 2000 && result["exitCode"] == 1 && result["data"]["ok"] == json!([1])
        );
        let kept = result["data"]["results"].as_array().unwrap().len();
        assert!(kept > 50 && left_out["data.results"] == 1000 - kept);
        assert_eq!(
            left_out["data.diff"],
            6000 - result["data"]["diff"].as_str().unwrap().len()
        );
    }
}
