//! Codex's rollouts.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::answers::{self, Question};
use super::event::{Action, CallId, Compaction, Entry, Event};
use super::json::{Content, Lazy};
use super::records::{HostReader, OnOutput};
use super::{Format, Transcript, tool, unwrap_summary, wrappers};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct CodexRecord<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    timestamp: Lazy<'a>,
    payload: Payload<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Payload<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    id: Lazy<'a>,
    cwd: Lazy<'a>,
    role: Lazy<'a>,
    content: Lazy<'a>,
    message: Lazy<'a>,
    call_id: Lazy<'a>,
    name: Lazy<'a>,
    arguments: Lazy<'a>,
    input: Lazy<'a>,
    output: Lazy<'a>,
    item: FinishedStep<'a>,
    goal: Lazy<'a>,
    num_turns: Lazy<'a>,
    replacement_history: Lazy<'a>,
    #[serde(rename = "internal_chat_message_metadata_passthrough")]
    metadata: Lazy<'a>,
}

/// A finished step. It is the only plain record of the calls that the model makes from JavaScript.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct FinishedStep<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    id: Lazy<'a>,
    status: Lazy<'a>,
    changes: Lazy<'a>,
    command: Lazy<'a>,
    exit_code: Lazy<'a>,
    aggregated_output: Lazy<'a>,
}

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(borrow)]
    content_item_kinds: Vec<&'a str>,
}

/// What the user set with `/goal`.
#[derive(Deserialize)]
struct Goal {
    objective: String,
}

#[derive(Default)]
pub(super) struct CodexReader {
    transcript: Transcript,
    entries: Vec<Entry>,
    /// The questions that wait for the user's answers.
    questions: HashMap<CallId, Vec<Question>>,
    goal: String,
}

impl HostReader for CodexReader {
    const FORMAT: Format = Format::Codex;
    const COMPACTION_TYPE: Option<&str> = Some("compacted");

    type Record<'a> = CodexRecord<'a>;

    fn record(&mut self, line: usize, record: &CodexRecord<'_>, on_output: OnOutput<'_>) {
        let payload = &record.payload;
        let events = match (record.kind.name(), payload.kind.name()) {
            ("session_meta", _) if self.transcript.id.is_none() => {
                self.transcript.id = payload.id.string();
                self.transcript.cwd = payload.cwd.string();
                Vec::new()
            }
            ("compacted", _) => vec![self.compaction(payload)],
            ("response_item", "message") => message(payload),
            ("response_item", "function_call" | "custom_tool_call") => {
                Vec::from_iter(self.call(payload))
            }
            ("response_item", "function_call_output" | "custom_tool_call_output") => {
                on_output(line, payload.output.source());
                self.result(payload)
            }
            ("event_msg", "user_message") => wrappers::user_events(&payload.message.text()),
            ("event_msg", "agent_message") => agent_events(&payload.message.text()),
            ("event_msg", "item_completed") => {
                step(&payload.item).map(Vec::from).unwrap_or_default()
            }
            ("event_msg", "thread_goal_updated") => self.goal(payload),
            ("event_msg", "thread_rolled_back") => {
                self.roll_back(payload.num_turns.parse().unwrap_or(0));
                Vec::new()
            }
            _ => Vec::new(),
        };
        self.push(line, record.timestamp.time(), events);
    }

    fn broken_compaction(&mut self, line: usize) {
        self.push(line, None, vec![Event::compaction(None, Vec::new())]);
    }

    fn finish(self) -> Transcript {
        Transcript {
            entries: Arc::new(self.entries),
            ..self.transcript
        }
    }
}

impl CodexReader {
    /// Adds the events of a record. Each message is recorded in two views, and the second copy is left out.
    fn push(&mut self, line: usize, time: Option<Timestamp>, mut events: Vec<Event>) {
        if let Some(last) = self.entries.last() {
            let last_record = self
                .entries
                .iter()
                .rev()
                .take_while(|entry| entry.line == last.line);
            events.retain(|event| {
                !last_record
                    .clone()
                    .any(|entry| is_same_message(&entry.event, event))
            });
        }
        self.entries
            .extend(events.into_iter().map(|event| Entry { line, time, event }));
    }

    fn call(&mut self, payload: &Payload<'_>) -> Option<Event> {
        let id = CallId::new(payload.call_id.name());
        match (payload.kind.name(), payload.name.name()) {
            ("function_call", "request_user_input") => {
                self.questions
                    .insert(id, answers::questions(&payload.arguments.text()));
                Some(Event::Call(id, Action::Use("request_user_input".into())))
            }
            ("function_call", name) => tool::call(id, name, &payload.arguments.text()),
            (_, "apply_patch") => Some(Event::Call(id, tool::patch(&payload.input.text())?)),
            _ => None,
        }
    }

    fn result(&mut self, payload: &Payload<'_>) -> Vec<Event> {
        let id = CallId::new(payload.call_id.name());
        match self.questions.remove(&id) {
            Some(questions) => answers::by_id(&questions, &payload.output.text()),
            None => vec![tool::outcome(id, false, payload.output)],
        }
    }

    /// The goal is recorded again whenever its progress changes. Only new words are the user's.
    fn goal(&mut self, payload: &Payload<'_>) -> Vec<Event> {
        match payload.goal.parse::<Goal>() {
            Some(goal) if goal.objective != self.goal => {
                self.goal = goal.objective;
                wrappers::user_events(&self.goal)
            }
            _ => Vec::new(),
        }
    }

    fn roll_back(&mut self, turns: usize) {
        let entries = self.entries.iter().enumerate().rev();
        let prompts = entries
            .filter(|(_, entry)| matches!(entry.event, Event::User(_) | Event::AcceptedPlan(_)));
        if let Some((start, _)) = prompts.take(turns).last() {
            self.entries.truncate(start);
        }
    }

    fn compaction(&mut self, payload: &Payload<'_>) -> Event {
        let summary = payload.message.text();
        // The summariser's answer is first recorded as if the agent had said it. The summary is that answer below
        // one line of the host's.
        let is_summary = |text: &str| {
            let preamble = summary.trim_end().strip_suffix(text);
            preamble.is_some_and(|preamble| preamble.trim().lines().count() <= 1)
        };
        self.entries
            .pop_if(|last| matches!(&last.event, Event::Agent(text) if is_summary(text)));

        let history: Vec<Payload<'_>> = payload.replacement_history.parse().unwrap_or_default();
        let resent = history
            .iter()
            .flat_map(message)
            .filter_map(|event| event.words().map(str::to_owned))
            .filter(|text| text != summary.trim());
        Event::Compaction(Box::new(Compaction {
            summary: (!summary.trim().is_empty()).then(|| unwrap_summary(&summary)),
            kept_lines: Vec::new(),
            resent: resent.collect(),
        }))
    }
}

fn is_same_message(first: &Event, second: &Event) -> bool {
    let is_same_kind = std::mem::discriminant(first) == std::mem::discriminant(second);
    match (first, second) {
        (Event::Answer(first), Event::Answer(second)) => first == second,
        _ => is_same_kind && first.words().is_some() && first.words() == second.words(),
    }
}

fn message(payload: &Payload<'_>) -> Vec<Event> {
    match payload.role.name() {
        "assistant" => agent_events(&payload.content.text()),
        "user" if is_by_user(payload) => {
            let content: Content<'_> = payload.content.parse().unwrap_or_default();
            let mut events = Vec::new();
            for event in content
                .texts()
                .flat_map(|text| wrappers::user_events(&text))
            {
                match (events.last_mut(), event) {
                    (Some(Event::User(words)), Event::User(more)) => words.extend(["\n", &more]),
                    (_, event) => events.push(event),
                }
            }
            events
        }
        _ => Vec::new(),
    }
}

/// Newer rollouts say where each part of a message came from.
fn is_by_user(payload: &Payload<'_>) -> bool {
    let is_users = |kind: &&str| kind.starts_with("user.") || *kind == "unknown";
    let metadata = payload.metadata.parse::<Metadata<'_>>();
    metadata.is_none_or(|metadata| metadata.content_item_kinds.iter().any(is_users))
}

/// An agent's message, and the plan that it proposes in plan mode.
fn agent_events(text: &str) -> Vec<Event> {
    let (before, rest) = text.split_once("<proposed_plan>").unwrap_or((text, ""));
    let (plan, after) = rest.split_once("</proposed_plan>").unwrap_or((rest, ""));
    let mut events = vec![
        Event::Agent([before, after].concat().trim().to_owned()),
        Event::ProposedPlan(plan.trim().to_owned()),
    ];
    events.retain(|event| event.words() != Some(""));
    events
}

fn step(item: &FinishedStep<'_>) -> Option<[Event; 2]> {
    let id = CallId::new(item.id.name());
    let action = match item.kind.name() {
        "FileChange" => Action::Edit(
            item.changes
                .parse::<BTreeMap<String, IgnoredAny>>()?
                .into_keys()
                .collect(),
        ),
        "CommandExecution" => tool::shell(item.command),
        _ => return None,
    };
    let failed = matches!(item.status.name(), "failed" | "declined")
        || !matches!(item.exit_code.source(), "" | "0");
    let outcome = if failed {
        tool::failure(id, &item.aggregated_output.text())
    } else {
        Event::Success(id)
    };
    Some([Event::Call(id, action), outcome])
}
