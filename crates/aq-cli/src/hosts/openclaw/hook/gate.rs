//! The calls that need a person's yes, and the settings that changed without one.

use optimizer_gate::Host;
use serde::Serialize;

use super::event::ToolCall;
use super::{Hook, calls, chat};
use crate::gating::SettingsWatch;
use crate::gating::guard::{self, CallQuestion};
use crate::settings::Guard;
use crate::tools;

/// Within what any channel takes as one message.
const MESSAGE_CHARS: usize = 1800;
/// Nobody reads more than this in a chat.
const MAX_MESSAGES: usize = 20;

/// What the host shows to a person.
#[derive(Serialize)]
pub(super) struct Prompt {
    title: String,
    description: String,
    /// What the tool will ask about when it runs. Any other tool asks nothing more.
    digest: Option<String>,
    /// The whole change, which must reach the person before the question. `None` if it is too long for a chat.
    messages: Option<Vec<String>>,
    /// What the agent is told if the messages cannot be sent. The person is then not asked.
    refusal: String,
}

/// What a person must allow before `call` runs, if anything.
pub(super) async fn question(hook: &Hook, call: &ToolCall) -> Option<Prompt> {
    let watch = watch(hook).filter(|watch| watch.is_on)?;
    if let Some(question) = tools::question(&call.tool, &call.input, &calls::caller(hook)).await {
        let instead = format!("A person can run `{}` in a terminal.", question.command);
        return Some(Prompt::new(
            (&question).into(),
            Some(question.digest),
            &instead,
        ));
    }
    let objection = guard::objection(&hook.context, &hook.settings, call.into());
    watch.before_call(call.into(), objection.as_ref());
    let objection = objection?;
    Some(
        match guard::question(&hook.context, call.into(), &objection) {
            Ok(question) => Prompt::new(question, None, &objection.reason()),
            Err(error) => Prompt {
                title: String::new(),
                description: String::new(),
                digest: None,
                messages: None,
                refusal: format!("aq: {error}. {}", objection.reason()),
            },
        },
    )
}

pub(super) fn start_turn(hook: &Hook) {
    if let Some(watch) = watch(hook).filter(|_| !hook.session.is_subagent()) {
        watch.start_turn();
    }
}

pub(super) fn after_call(hook: &Hook, call: &ToolCall) {
    if let Some(watch) = watch(hook) {
        watch.after_call(call.into());
    }
}

/// The turn's `summary`, and after it the settings that changed without a yes.
pub(super) fn end_turn(hook: &Hook, summary: Option<String>) -> Option<String> {
    let line = watch(hook).and_then(|watch| watch.end_turn());
    let parts: Vec<String> = summary
        .into_iter()
        .chain(line.as_deref().map(chat::literal))
        .collect();
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}

/// Inside a sandbox the host's settings are out of sight, and the aq outside watches them.
fn watch(hook: &Hook) -> Option<SettingsWatch<'_>> {
    let watch = SettingsWatch {
        context: &hook.context,
        host: Host::OpenClaw,
        session: &hook.session.key,
        is_on: hook.is_on(Guard::Gate),
    };
    (!hook.is_confined).then_some(watch)
}

impl<'a> From<&'a ToolCall> for guard::ToolCall<'a> {
    fn from(call: &'a ToolCall) -> Self {
        Self {
            tool: &call.tool,
            input: &call.input,
            expected_paths: &call.paths,
        }
    }
}

impl Prompt {
    fn new(question: CallQuestion, digest: Option<String>, instead: &str) -> Self {
        let messages = question
            .in_full
            .as_deref()
            .map(messages)
            .unwrap_or_default();
        Self {
            title: question.title,
            description: question.description,
            digest,
            messages: (messages.len() <= MAX_MESSAGES).then_some(messages),
            refusal: format!(
                "aq: nothing was changed, since the whole change cannot be shown here to the person who would allow it. {instead}"
            ),
        }
    }
}

/// `text` in code blocks, so that a chat shows it as it is. A line is split only if it fills a message by itself.
fn messages(text: &str) -> Vec<String> {
    let mut parts = vec![String::new()];
    for line in text.split_inclusive('\n') {
        let chars: Vec<char> = line.chars().collect();
        for piece in chars.chunks(MESSAGE_CHARS) {
            match parts
                .last_mut()
                .filter(|last| last.chars().count() + piece.len() <= MESSAGE_CHARS)
            {
                Some(last) => last.extend(piece),
                None => parts.push(piece.iter().collect()),
            }
        }
    }
    parts.iter().map(|part| chat::literal(part)).collect()
}
