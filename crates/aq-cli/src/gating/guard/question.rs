//! What a person is asked about an agent's call, in a host that shows them nothing of it by itself.

use std::path::Path;

use aq_core::text::{clip, one_line, printable};
use optimizer_gate::{Draft, Host, Question, Target};
use serde_json::Value;

use super::{Objection, Owner, Subject, ToolCall};
use crate::Context;
use crate::gating::{GateError, consent};

/// The most characters of a description that every host shows.
const MAX_DESCRIPTION: usize = 512;

/// All of its text is masked and printable.
pub(crate) struct CallQuestion {
    pub title: String,
    pub description: String,
    /// The whole change, if the description does not hold it.
    pub in_full: Option<String>,
}

impl From<&Question> for CallQuestion {
    fn from(question: &Question) -> Self {
        Self {
            title: question.title.clone(),
            description: question.description.clone(),
            in_full: (!question.is_described_in_full).then(|| question.in_full()),
        }
    }
}

/// The keys that the call changes where aq can work that out, and otherwise the call's own text.
pub(crate) fn question(
    context: &Context,
    call: ToolCall<'_>,
    objection: &Objection,
) -> Result<CallQuestion, GateError> {
    let title = format!("Let the agent edit {}'s settings?", objection.owner);
    let host = match objection.owner {
        Owner::Host(host) => host,
        Owner::Aq => Host::OpenClaw,
    };
    let mut draft = consent::open(context)?.draft(&Target::new(host, &context.cwd));
    // Reading them teaches the draft which secrets to mask. One that cannot be read has none to teach.
    for watched in &objection.paths {
        let _ = draft.read(&watched.path);
    }
    if let Some(watched) = objection.paths.first()
        && call.command().is_none()
        && make_edit(&mut draft, &watched.path, call).is_some()
    {
        return Ok((&draft.question(&title)).into());
    }

    let tool = clip(&one_line(call.tool), 40).into_owned();
    let introduction = match &objection.subject {
        Subject::File(path) => format!(
            "This `{tool}` call changes {}:",
            clip(&one_line(&path.to_string_lossy()), 200)
        ),
        Subject::Command(command) => format!("This `{tool}` call runs `{command}`:"),
    };
    let text = call
        .text(&["command", "cmd", "input", "patch"])
        .map_or_else(|| format!("{:#}", call.input), str::to_owned);
    let text = printable(&draft.mask(&text)).into_owned();
    let whole = format!("{introduction} {text}");
    let fits = whole.chars().count() <= MAX_DESCRIPTION && !text.trim_end().contains('\n');
    Ok(CallQuestion {
        in_full: (!fits).then(|| format!("{title}\n{introduction}\n\n{text}")),
        description: if fits {
            whole
        } else {
            format!("{introduction} its text is in the message before this one.")
        },
        title,
    })
}

/// Makes a `write` or an `edit` in the draft. `None` if the host's tool might do something else with it.
fn make_edit(draft: &mut Draft, file: &Path, call: ToolCall<'_>) -> Option<()> {
    let text = match call.tool {
        "write" => call.text(&["content"])?.to_owned(),
        "edit" => {
            let original = String::from_utf8(draft.read(file).ok()??.to_vec()).ok()?;
            replace_all(&original, replacements(call.input)?)?
        }
        _ => return None,
    };
    draft.write(file, text, aq_core::os::PRIVATE).ok()
}

/// An edit has a list of replacements, or is one, or both.
fn replacements(input: &Value) -> Option<Vec<(&str, &str)>> {
    let listed = match &input["edits"] {
        Value::Null => &[],
        edits => edits.as_array()?.as_slice(),
    };
    let has_own = input.as_object()?.keys().any(|key| key.starts_with("old"));
    let all = listed.iter().chain(has_own.then_some(input));
    let pairs: Option<Vec<_>> = all
        .map(|edit| Some((edit["oldText"].as_str()?, edit["newText"].as_str()?)))
        .collect();
    pairs.filter(|pairs| !pairs.is_empty())
}

/// Each old text must stand exactly once in the original, and none may overlap another.
fn replace_all(original: &str, replacements: Vec<(&str, &str)>) -> Option<String> {
    let mut places = Vec::new();
    for (old, new) in replacements {
        let start = original
            .find(old)
            .filter(|first| original.rfind(old) == Some(*first))?;
        places.push((start, old.len(), new));
    }
    places.sort_unstable();
    let mut text = String::new();
    let mut done = 0;
    for (start, length, new) in places {
        text.extend([original.get(done..start)?, new]);
        done = start + length;
    }
    Some(text + &original[done..])
}
