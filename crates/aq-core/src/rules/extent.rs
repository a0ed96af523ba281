//! Measures YAML before it is loaded. Aliases multiply, so a few lines of them could fill any memory.

use std::collections::HashMap;

use yaml_rust2::parser::{Event, Parser};

use super::{MAX_BYTES, RulesError};

const MAX_NESTING: usize = 32;

/// The most that the values may hold with every alias written out, each counting one more than its text.
const MAX_EXPANDED_BYTES: usize = 2 * MAX_BYTES;

/// Refuses `yaml` if it is too deep or too large. Errors of syntax are left for the loader to report.
pub(super) fn check(yaml: &str) -> Result<(), RulesError> {
    let mut parser = Parser::new_from_str(yaml);
    // For each list or map that is open: its anchor, the bytes before it, and the levels within it.
    let mut open: Vec<(usize, usize, usize)> = Vec::new();
    let mut anchored: HashMap<usize, (usize, usize)> = HashMap::new();
    let mut bytes = 0;
    while let Ok((event, at)) = parser.next_token() {
        let (size, levels) = match event {
            Event::StreamEnd => break,
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, bytes, 0));
                (1, 0)
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (anchor, before, within) = open.pop().unwrap_or_default();
                anchored.insert(anchor, (bytes - before, within + 1));
                (0, within + 1)
            }
            Event::Scalar(text, _, anchor, _) => {
                anchored.insert(anchor, (text.len() + 1, 0));
                (text.len() + 1, 0)
            }
            Event::Alias(anchor) => anchored.get(&anchor).copied().unwrap_or((1, 0)),
            _ => continue,
        };
        bytes += size;
        if let Some((_, _, within)) = open.last_mut() {
            *within = levels.max(*within);
        }
        let cause = if open.len() + levels > MAX_NESTING {
            format!("the front matter nests more than {MAX_NESTING} deep; flatten it")
        } else if bytes > MAX_EXPANDED_BYTES {
            format!(
                "the aliases expand to over {} KiB; use fewer",
                MAX_EXPANDED_BYTES >> 10
            )
        } else {
            continue;
        };
        return Err(RulesError::at(at.line(), cause));
    }
    Ok(())
}
