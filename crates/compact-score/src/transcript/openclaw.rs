//! OpenClaw's and pi's entries, from a file or from the store.

use foldhash::HashMap;
use serde::Deserialize;

use super::answers::{self, Question};
use super::event::{Action, CallId, Event};
use super::json::{Content, Lazy};
use super::records::{HostReader, OnOutput};
use super::tree::Tree;
use super::{Format, Transcript, tool, unwrap_summary, wrappers};

/// What the agent answers to the host's own prompts when it has nothing to say.
const SILENT_REPLIES: [&str; 2] = ["NO_REPLY", "HEARTBEAT_OK"];
/// The tool that asks the user a question.
const ASK_USER: &str = "ask_user";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct OpenClawRecord<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    id: Lazy<'a>,
    parent_id: Lazy<'a>,
    target_id: Lazy<'a>,
    timestamp: Lazy<'a>,
    cwd: Lazy<'a>,
    message: OpenClawMessage<'a>,
    summary: Lazy<'a>,
    first_kept_entry_id: Lazy<'a>,
    first_kept_entry_index: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct OpenClawMessage<'a> {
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
    result: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct NestedResult<'a> {
    details: Lazy<'a>,
}

#[derive(Default)]
pub(super) struct OpenClawReader {
    transcript: Transcript,
    tree: Tree,
    /// The line of each entry, for the oldest files, which have no ids.
    lines: Vec<usize>,
    /// Whether entries name their parents, so that one without is a new root.
    linked: bool,
    /// The questions that wait for the user's answers.
    questions: HashMap<CallId, Vec<Question>>,
}

impl HostReader for OpenClawReader {
    const FORMAT: Format = Format::Openclaw;
    const COMPACTION_TYPE: Option<&str> = Some("compaction");

    type Record<'a> = OpenClawRecord<'a>;

    fn record(&mut self, line: usize, record: &OpenClawRecord<'_>, on_output: OnOutput<'_>) {
        self.lines.push(line);
        let parent = match record.kind.name() {
            "session" => {
                self.transcript.id = record.id.string();
                self.transcript.cwd = record.cwd.string();
                self.linked = false;
                return;
            }
            // A leaf record moves the end of the live branch: to its target, or else back to an empty session.
            "leaf" if record.target_id.is_set() => self.tree.find_or_tip(record.target_id.name()),
            "leaf" | "reset" => None,
            "message" if self.linked && !record.parent_id.is_set() => None,
            _ => self.tree.find_or_tip(record.parent_id.name()),
        };
        self.linked |= record.parent_id.is_set();
        let node = self.tree.add(line, record.id.name(), parent);
        self.tree.tip = Some(node);
        let events = match record.kind.name() {
            "message" => self.message(line, &record.message, on_output),
            "compaction" => vec![self.compaction(line, record)],
            _ => Vec::new(),
        };
        self.tree.emit(node, record.timestamp, events);
    }

    fn broken_compaction(&mut self, line: usize) {
        let node = self.tree.add(line, "", self.tree.tip);
        self.tree.tip = Some(node);
        let compaction = Event::compaction(None, Vec::new());
        self.tree.emit(node, Lazy::default(), vec![compaction]);
    }

    fn finish(self) -> Transcript {
        Transcript {
            entries: self.tree.into_live(|_| true),
            ..self.transcript
        }
    }
}

impl OpenClawReader {
    fn compaction(&self, line: usize, record: &OpenClawRecord<'_>) -> Event {
        let by_id = self
            .tree
            .find(record.first_kept_entry_id.name())
            .map(|node| self.tree.line(node));
        let by_index = || {
            self.lines
                .get(record.first_kept_entry_index.parse::<usize>()?)
                .copied()
        };
        let kept_lines = by_id.or_else(by_index).map(|first| first..line);
        let summary = unwrap_summary(&record.summary.text());
        Event::compaction(Some(summary), Vec::from_iter(kept_lines))
    }

    fn message(
        &mut self,
        line: usize,
        message: &OpenClawMessage<'_>,
        on_output: OnOutput<'_>,
    ) -> Vec<Event> {
        match message.role.name() {
            "user" if is_by_user(message) => wrappers::user_events(&message.content.text()),
            "assistant" if message.model.name() != "delivery-mirror" => {
                self.assistant(&message.content)
            }
            "toolResult" => {
                for block in message.content.blocks() {
                    on_output(line, block.text.source());
                }
                self.result(message)
            }
            "custom"
                if message
                    .custom_type
                    .name()
                    .starts_with("openclaw.nested-tool") =>
            {
                nested_call(&message.details.parse().unwrap_or_default())
            }
            _ => Vec::new(),
        }
    }

    fn assistant(&mut self, content: &Content<'_>) -> Vec<Event> {
        let mut events: Vec<Event> = content
            .texts()
            .filter(|text| !SILENT_REPLIES.contains(&text.trim()))
            .map(|text| Event::Agent(text.into_owned()))
            .collect();
        for block in content.blocks_of("toolCall") {
            let (id, arguments) = (CallId::new(block.id.name()), block.arguments.source());
            if block.name.name() == ASK_USER {
                self.questions.insert(id, answers::questions(arguments));
            }
            events.extend(tool::call(id, block.name.name(), arguments));
        }
        events
    }

    fn result(&mut self, message: &OpenClawMessage<'_>) -> Vec<Event> {
        let id = CallId::new(message.tool_call_id.name());
        if let Some(questions) = self.questions.remove(&id) {
            // Without details, the same JSON ends the text.
            let text = message.content.texts().next().unwrap_or_default();
            let in_text = text.find("{\n").map_or(&*text, |start| &text[start..]);
            let result = if message.details.is_set() {
                message.details.source()
            } else {
                in_text
            };
            return answers::by_id(&questions, result);
        }
        let is_error = message.is_error.is_true();
        let outcome = match &message.content {
            Content::Text(text) if is_error => tool::failure(id, text),
            content => {
                let output = content.blocks().first().map(|block| block.text);
                tool::outcome(id, is_error, output.unwrap_or_default())
            }
        };
        vec![outcome]
    }
}

/// Messages from other sessions and from the host itself have the user's role too.
fn is_by_user(message: &OpenClawMessage<'_>) -> bool {
    message
        .provenance
        .sender()
        .is_none_or(|sender| sender == "external_user")
}

fn nested_call(call: &NestedCall<'_>) -> Vec<Event> {
    if call.is_error.is_true() {
        return Vec::new();
    }
    if call.tool_name.name() == ASK_USER {
        let result: NestedResult<'_> = call.result.parse().unwrap_or_default();
        return answers::by_id(
            &answers::questions(call.input.source()),
            result.details.source(),
        );
    }
    let id = CallId::new(call.tool_call_id.name());
    match tool::call(id, call.tool_name.name(), call.input.source()) {
        Some(call @ Event::Call(_, Action::Edit(_) | Action::Run(_))) => {
            vec![call, Event::Success(id)]
        }
        Some(Event::Call(..)) | None => Vec::new(),
        Some(event) => vec![event],
    }
}
