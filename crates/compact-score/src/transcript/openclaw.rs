//! OpenClaw's and pi's entries, from a file or from the store.

use serde::Deserialize;

use super::event::{Action, CallId, Compaction, Event};
use super::json::{Content, Lazy};
use super::records::Reader;
use super::tree::Tree;
use super::{Transcript, tool, unwrap_summary, wrappers};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Record<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    id: Lazy<'a>,
    parent_id: Lazy<'a>,
    target_id: Lazy<'a>,
    timestamp: Lazy<'a>,
    cwd: Lazy<'a>,
    message: Message<'a>,
    summary: Lazy<'a>,
    first_kept_entry_id: Lazy<'a>,
    first_kept_entry_index: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    role: Lazy<'a>,
    content: Content<'a>,
    model: Lazy<'a>,
    provenance: Lazy<'a>,
    tool_call_id: Lazy<'a>,
    is_error: Lazy<'a>,
    custom_type: Lazy<'a>,
    details: Lazy<'a>,
}

/// A call that was made through tool search.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct NestedCall<'a> {
    tool_call_id: Lazy<'a>,
    tool_name: Lazy<'a>,
    input: Lazy<'a>,
    is_error: Lazy<'a>,
}

#[derive(Deserialize)]
struct Provenance<'a> {
    kind: &'a str,
}

#[derive(Default)]
pub(super) struct Session {
    transcript: Transcript,
    tree: Tree,
    /// The line of each entry, for the oldest files, which have no ids.
    lines: Vec<usize>,
    /// Whether entries name their parents, so that one without is a new root.
    linked: bool,
}

impl Reader for Session {
    fn record(&mut self, line: usize, json: &str) -> serde_json::Result<()> {
        let record: Record<'_> = serde_json::from_str(json)?;
        self.lines.push(line);
        let parent = match record.kind.name() {
            "session" => {
                (self.transcript.id, self.transcript.cwd) =
                    (record.id.string(), record.cwd.string());
                self.linked = false;
                return Ok(());
            }
            "leaf" if record.target_id.is_set() => self.tree.find_or_tip(record.target_id.name()),
            "leaf" | "reset" => None,
            "message" if self.linked && !record.parent_id.is_set() => None,
            _ => self.tree.find_or_tip(record.parent_id.name()),
        };
        self.linked |= record.parent_id.is_set();
        let node = self.tree.add(line, record.id.name(), parent);
        self.tree.tip = Some(node);
        let events = match record.kind.name() {
            "message" => events(record.message),
            "compaction" => vec![self.compaction(line, &record)],
            _ => Vec::new(),
        };
        self.tree.emit(node, events);
        Ok(())
    }

    fn broken(&mut self, line: usize, start: &str) {
        if start.contains(r#""type":"compaction""#) {
            let node = self.tree.add(line, "", self.tree.tip);
            self.tree.tip = Some(node);
            self.tree.emit(node, [Event::Compaction(Box::default())]);
        }
    }

    fn finish(self: Box<Self>) -> Transcript {
        Transcript {
            entries: self.tree.into_live(|_| true),
            ..self.transcript
        }
    }
}

impl Session {
    fn compaction(&self, line: usize, record: &Record<'_>) -> Event {
        let by_id = self
            .tree
            .find(record.first_kept_entry_id.name())
            .map(|node| self.tree.line(node));
        let by_index = || {
            self.lines
                .get(record.first_kept_entry_index.parse::<usize>()?)
                .copied()
        };
        Event::Compaction(Box::new(Compaction {
            summary: Some(unwrap_summary(&record.summary.text())),
            time: record.timestamp.name().parse().ok(),
            kept_lines: by_id
                .or_else(by_index)
                .map(|first| first..line)
                .into_iter()
                .collect(),
            resent: Vec::new(),
        }))
    }
}

fn events(message: Message<'_>) -> Vec<Event> {
    match message.role.name() {
        "user"
            if message
                .provenance
                .parse::<Provenance<'_>>()
                .is_some_and(|from| from.kind != "external_user") =>
        {
            Vec::new()
        }
        "user" => wrappers::user_words(&message.content.into_text())
            .map(Event::User)
            .into_iter()
            .collect(),
        "assistant" if message.model.name() == "delivery-mirror" => Vec::new(),
        "assistant" => {
            let calls = message
                .content
                .blocks()
                .iter()
                .filter(|block| block.kind.name() == "toolCall")
                .filter_map(|block| {
                    tool::call(
                        CallId::new(block.id.name()),
                        block.name.name(),
                        block.arguments.source(),
                    )
                });
            message
                .content
                .texts()
                .map(|text| Event::Agent(text.into_owned()))
                .chain(calls)
                .collect()
        }
        "toolResult" => {
            let (id, flagged) = (
                CallId::new(message.tool_call_id.name()),
                message.is_error.is_true(),
            );
            vec![match &message.content {
                Content::Text(text) if flagged => tool::failure(id, text),
                content => tool::outcome(
                    id,
                    flagged,
                    content.blocks().first().map(|b| b.text).unwrap_or_default(),
                ),
            }]
        }
        "custom"
            if message
                .custom_type
                .name()
                .starts_with("openclaw.nested-tool") =>
        {
            let call = message
                .details
                .parse::<NestedCall<'_>>()
                .unwrap_or_default();
            let id = CallId::new(call.tool_call_id.name());
            match tool::call(id, call.tool_name.name(), call.input.source()) {
                _ if call.is_error.is_true() => Vec::new(),
                Some(call @ Event::Call(_, Action::Edit(_) | Action::Run(_))) => {
                    vec![call, Event::Success(id)]
                }
                Some(Event::Call(..)) | None => Vec::new(),
                Some(event) => vec![event],
            }
        }
        _ => Vec::new(),
    }
}
