//! Codex's rollouts.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::event::{Action, CallId, Compaction, Entry, Event};
use super::json::{Content, Lazy};
use super::records::Reader;
use super::{Transcript, tool, unwrap_summary, wrappers};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Record<'a> {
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
    item: Item<'a>,
    num_turns: Lazy<'a>,
    replacement_history: Lazy<'a>,
    #[serde(rename = "internal_chat_message_metadata_passthrough")]
    metadata: Lazy<'a>,
}

/// A finished step. It is the only plain record of the calls that the model makes from JavaScript.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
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

#[derive(Default)]
pub(super) struct Session(Transcript);

impl Reader for Session {
    fn record(&mut self, line: usize, json: &str) -> serde_json::Result<()> {
        let Record {
            kind,
            timestamp,
            payload,
        } = serde_json::from_str(json)?;
        let id = CallId::new(payload.call_id.name());
        let events = match (kind.name(), payload.kind.name()) {
            ("session_meta", _) if self.0.id.is_none() => {
                (self.0.id, self.0.cwd) = (payload.id.string(), payload.cwd.string());
                return Ok(());
            }
            ("compacted", _) => [Some(self.compaction(&payload, timestamp)), None],
            ("response_item", "message") => [message(&payload), None],
            ("response_item", "function_call") => [
                tool::call(id, payload.name.name(), &payload.arguments.text()),
                None,
            ],
            ("response_item", "custom_tool_call") if payload.name.name() == "apply_patch" => [
                tool::patch(&payload.input.text()).map(|edit| Event::Call(id, edit)),
                None,
            ],
            ("response_item", "function_call_output" | "custom_tool_call_output") => {
                [Some(tool::outcome(id, false, payload.output)), None]
            }
            ("event_msg", "user_message") => [
                wrappers::user_words(&payload.message.text()).map(Event::User),
                None,
            ],
            ("event_msg", "agent_message") => [payload.message.string().map(Event::Agent), None],
            ("event_msg", "item_completed") => {
                step(&payload.item).map_or([None, None], |events| events.map(Some))
            }
            ("event_msg", "thread_rolled_back") => {
                self.roll_back(payload.num_turns.parse().unwrap_or(0));
                return Ok(());
            }
            _ => return Ok(()),
        };
        for event in events.into_iter().flatten() {
            self.push(line, event);
        }
        Ok(())
    }

    fn broken(&mut self, line: usize, start: &str) {
        if start.contains(r#""type":"compacted""#) {
            self.push(line, Event::Compaction(Box::default()));
        }
    }

    fn finish(self: Box<Self>) -> Transcript {
        self.0
    }
}

impl Session {
    /// Adds an event, unless it is the second copy of a message: each is recorded in two views.
    fn push(&mut self, line: usize, event: Event) {
        match (self.0.entries.last().map(|entry| &entry.event), &event) {
            (Some(Event::User(last)), Event::User(text))
            | (Some(Event::Agent(last)), Event::Agent(text))
                if last == text => {}
            _ => self.0.entries.push(Entry { line, event }),
        }
    }

    fn roll_back(&mut self, turns: usize) {
        let entries = self.0.entries.iter().enumerate().rev();
        let prompts = entries.filter(|(_, entry)| matches!(entry.event, Event::User(_)));
        if let Some((start, _)) = prompts.take(turns).last() {
            self.0.entries.truncate(start);
        }
    }

    fn compaction(&mut self, payload: &Payload<'_>, timestamp: Lazy<'_>) -> Event {
        let summary = payload.message.text();
        // The summariser's answer is first recorded as if the agent had said it.
        self.0.entries.pop_if(|last| {
            matches!(&last.event, Event::Agent(text)
                if summary.trim_end().strip_suffix(text.trim()).is_some_and(|lead| lead.trim().lines().count() <= 1))
        });
        let history = payload
            .replacement_history
            .parse::<Vec<Payload<'_>>>()
            .unwrap_or_default();
        let resent = history
            .iter()
            .filter_map(message)
            .filter_map(|event| match event {
                Event::User(text) | Event::Agent(text) if text.trim() != summary.trim() => {
                    Some(text)
                }
                _ => None,
            });
        Event::Compaction(Box::new(Compaction {
            summary: (!summary.trim().is_empty()).then(|| unwrap_summary(&summary)),
            time: timestamp.name().parse().ok(),
            kept_lines: Vec::new(),
            resent: resent.collect(),
        }))
    }
}

fn message(payload: &Payload<'_>) -> Option<Event> {
    match payload.role.name() {
        "assistant" => payload.content.string().map(Event::Agent),
        "user" => {
            let kinds = payload
                .metadata
                .parse::<Metadata<'_>>()
                .map(|metadata| metadata.content_item_kinds);
            if kinds.is_some_and(|kinds| {
                !kinds
                    .iter()
                    .any(|kind| kind.starts_with("user.") || *kind == "unknown")
            }) {
                return None;
            }
            let content = payload.content.parse::<Content<'_>>()?;
            let words: Vec<_> = content
                .texts()
                .filter_map(|text| wrappers::user_words(&text))
                .collect();
            (!words.is_empty()).then(|| Event::User(words.join("\n")))
        }
        _ => None,
    }
}

fn step(item: &Item<'_>) -> Option<[Event; 2]> {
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
