//! The YAML at the top of a rules file.

use gray_matter::engine::{Engine, YAML};
use regex::RegexBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Check, Forbid, Globs, Rules, RulesError, extent};

/// The memory that the compiled `forbid` patterns of one file share equally.
const MAX_FORBID_BYTES: usize = 64 << 20;
const DEFAULT_CHECK_SECONDS: u64 = 300;

/// Reads the front matter of `text`, whose lines end in LF, into `rules`. Returns the prose after it.
pub(super) fn read<'a>(text: &'a str, rules: &mut Rules) -> Result<&'a str, RulesError> {
    // `gray_matter` would silently find nothing after a blank line or in an unclosed fence.
    let is_fence = |line: &str| line.trim_end() == "---";
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let Some(open) = lines
        .iter()
        .position(|line| !line.trim().is_empty())
        .filter(|&at| is_fence(lines[at]))
    else {
        let misplaced = "these settings would be taken for prose; put them between two lines of `---`, at the very top";
        return stray_settings(&lines)
            .map_or(Ok(text), |line| Err(RulesError::at(line, misplaced)));
    };
    let close = (open + 1..lines.len())
        .find(|&at| is_fence(lines[at]))
        .ok_or_else(|| {
            RulesError::at(
                open + 1,
                "the front matter never ends; close it with a line of `---`",
            )
        })?;

    // Blank lines stand in for what precedes the YAML, so that its line numbers are the file's.
    let yaml = "\n".repeat(open + 1) + &lines[open + 1..close].concat();
    for (key, value) in parse(&yaml, open + 2)? {
        set(rules, &key, value).map_err(|cause| {
            let line = yaml
                .lines()
                .position(|line| line.trim_start_matches(['"', '\'', ' ']).starts_with(&key));
            RulesError::at(
                line.map_or(open + 2, |at| at + 1),
                format!("`{key}`: {cause}"),
            )
        })?;
    }
    if rules
        .max_iterations
        .is_some_and(|max| rules.min_iterations > max)
    {
        let line = yaml
            .lines()
            .position(|line| line.contains("minIterations"))
            .unwrap_or(open)
            + 1;
        return Err(RulesError::at(
            line,
            "`minIterations` is above `maxIterations`",
        ));
    }
    Ok(&text[lines[..=close].iter().map(|line| line.len()).sum()..])
}

/// The line of what was meant as front matter, in a file that has none.
fn stray_settings(lines: &[&str]) -> Option<usize> {
    const KEYS: [&str; 7] = [
        "minIterations",
        "maxIterations",
        "qualityGate",
        "ignore",
        "checks",
        "forbid",
        "dismissed",
    ];
    let (mut could_open, mut in_example) = (true, false);
    for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty()) {
        in_example ^= line.starts_with("```");
        if could_open
            && !in_example
            && line
                .split_once(':')
                .is_some_and(|(key, _)| KEYS.contains(&key))
        {
            return Some(number);
        }
        could_open = line.trim() == "---" || could_open && line.starts_with('#');
    }
    None
}

fn parse(yaml: &str, first_line: usize) -> Result<Map<String, Value>, RulesError> {
    extent::check(yaml)?;
    match YAML::parse(yaml).and_then(|pod| pod.deserialize()) {
        Ok(Value::Object(map)) => Ok(map),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(_) => Err(RulesError::at(
            first_line,
            "the front matter must be lines of `key: value`",
        )),
        Err(error) => {
            // The parser reports its position only in words: "<cause> at byte B line L column C".
            let message = error.to_string();
            let (cause, position) = message.rsplit_once(" at byte ").unwrap_or((&message, ""));
            let line = position
                .split(' ')
                .nth(2)
                .and_then(|line| line.parse().ok());
            let cause = cause.split_once(": ").map_or(cause, |(_, cause)| cause);
            Err(RulesError::at(
                line.unwrap_or(first_line),
                format!("invalid YAML: {cause}"),
            ))
        }
    }
}

fn set(rules: &mut Rules, key: &str, value: Value) -> Result<(), String> {
    match key {
        _ if value.is_null() => {}
        "minIterations" => rules.min_iterations = number(&value, 0)?,
        "maxIterations" => rules.max_iterations = Some(number(&value, 1)?),
        "qualityGate" => rules.quality_gate = typed::<String>(value)?.trim().to_owned(),
        "ignore" => rules.ignore = globs(value)?,
        "checks" => rules.checks = list(value).map(check).collect::<Result<_, _>>()?,
        "forbid" => {
            let items = list(value);
            let share = MAX_FORBID_BYTES / items.len().max(1);
            rules.forbid = items
                .map(|item| forbid(item, share))
                .collect::<Result<_, _>>()?;
        }
        "dismissed" => rules.dismissed = list(value).map(typed).collect::<Result<_, _>>()?,
        _ => rules.unknown_keys.push(key.to_owned()),
    }
    Ok(())
}

fn check(value: Value) -> Result<Check, String> {
    #[derive(Deserialize)]
    #[serde(
        deny_unknown_fields,
        rename_all = "camelCase",
        expecting = "a command, or a map with `run`"
    )]
    struct Written {
        run: Value,
        #[serde(default)]
        paths: Value,
        timeout_seconds: Option<Value>,
        #[serde(default)]
        diagnostics: bool,
    }
    let is_bare = value.is_string() || value.is_boolean();
    let written = if is_bare {
        Written {
            run: value,
            paths: Value::Null,
            timeout_seconds: None,
            diagnostics: false,
        }
    } else {
        typed(value)?
    };
    // Unquoted, the commands `true` and `false` are booleans to YAML.
    let run = written
        .run
        .as_bool()
        .map_or_else(|| typed(written.run), |word| Ok(word.to_string()))?;
    if run.trim().is_empty() {
        return Err("a command is empty".into());
    }
    let timeout = written
        .timeout_seconds
        .map(|seconds| number(&seconds, 1))
        .transpose()?;
    Ok(Check {
        run,
        paths: globs(written.paths)?,
        timeout_seconds: timeout.map_or(DEFAULT_CHECK_SECONDS, u64::from),
        diagnostics: written.diagnostics,
        folder: String::new(),
    })
}

fn forbid(value: Value, max_bytes: usize) -> Result<Forbid, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "a map with `pattern`")]
    struct Written {
        pattern: String,
        #[serde(default)]
        paths: Value,
        message: Option<String>,
    }
    let Written {
        pattern,
        paths,
        message,
    } = typed(value)?;
    let regex = RegexBuilder::new(&pattern).size_limit(max_bytes).build().map_err(|error| {
        if matches!(error, regex::Error::CompiledTooBig(_)) {
            return format!(
                "`{pattern}` takes too much memory; use fewer patterns, or `(?-u)` to match only ASCII"
            );
        }
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("`{pattern}` is not a regular expression: {cause}")
    })?;
    let message = message.unwrap_or_else(|| format!("The rules forbid `{pattern}`"));
    Ok(Forbid {
        pattern: regex,
        paths: globs(paths)?,
        message,
    })
}

fn globs(value: Value) -> Result<Globs, String> {
    list(value)
        .map(typed)
        .collect::<Result<Vec<String>, _>>()?
        .try_into()
}

/// A single item stands for a list of one.
fn list(value: Value) -> std::vec::IntoIter<Value> {
    match value {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        item => vec![item],
    }
    .into_iter()
}

fn number(value: &Value, least: u32) -> Result<u32, String> {
    let digits = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    let number = digits.trim().parse().ok().filter(|number| *number >= least);
    number.ok_or_else(|| format!("expected a whole number from {least} up, found {value}"))
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_json::from_value(value).map_err(|error| error.to_string())
}
