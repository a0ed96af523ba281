//! Claude Code's transcripts.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::event::{CallId, Event, hash};
use super::json::{Block, Content, Lazy};
use super::records::{HostReader, OnOutput};
use super::tree::{Node, Tree};
use super::{Format, Transcript, answers, tool, unwrap_summary, wrappers};

/// How the result of a call starts if the user did not allow it.
const REFUSALS: [&str; 2] = [
    "The user doesn't want to proceed with this tool use.",
    "Permission for this tool use was denied.",
];
/// Origins of a message in the user's role that no person wrote.
const OTHER_SENDERS: [&str; 4] = [
    "peer",
    "coordinator",
    "task-notification",
    "auto-continuation",
];
const REFUSAL_REASONS: [&str; 2] = ["the user said:", "reason for the rejection:"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct ClaudeRecord<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    subtype: Lazy<'a>,
    uuid: Lazy<'a>,
    parent_uuid: Lazy<'a>,
    logical_parent_uuid: Lazy<'a>,
    session_id: Lazy<'a>,
    cwd: Lazy<'a>,
    timestamp: Lazy<'a>,
    is_sidechain: Lazy<'a>,
    is_meta: Lazy<'a>,
    is_compact_summary: Lazy<'a>,
    compact_metadata: Lazy<'a>,
    operation: Lazy<'a>,
    content: Lazy<'a>,
    origin: Lazy<'a>,
    attachment: Lazy<'a>,
    tool_use_result: Lazy<'a>,
    message: ClaudeMessage<'a>,
}

/// What the host adds to a turn. One type of it is a message that was typed while the agent worked.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    command_mode: Lazy<'a>,
    is_meta: Lazy<'a>,
    origin: Lazy<'a>,
    prompt: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ClaudeMessage<'a> {
    content: Content<'a>,
    model: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Boundary {
    preserved_messages: Preserved,
    preserved_segment: Preserved,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preserved {
    uuids: Vec<String>,
    head_uuid: String,
    tail_uuid: String,
}

/// Calls whose results are read in a way of their own.
enum SpecialTool {
    Question,
    /// It puts a plan to the user. Newer hosts give the plan only in the result.
    Plan(Option<String>),
    NewTask,
    /// A third party writes the whole result, and could imitate a refusal by the user.
    Foreign,
}

#[derive(Default)]
pub(super) struct ClaudeReader {
    transcript: Transcript,
    tree: Tree,
    /// The records that the user typed. A rewind abandons one; other side branches are parallel tool calls.
    prompts: HashSet<Node>,
    /// Words typed while the agent was busy, by their hash.
    queued: HashMap<u64, Node>,
    /// Queued words that came again as a prompt. Only that copy is in the tree, where a rewind can undo it.
    delivered: HashSet<Node>,
    special: HashMap<CallId, SpecialTool>,
    /// Whether this is a subagent's own file, in which every record is a sidechain.
    is_subagent: Option<bool>,
    /// The last boundary, until its summary arrives.
    boundary: Option<Node>,
}

impl HostReader for ClaudeReader {
    const FORMAT: Format = Format::ClaudeCode;

    type Record<'a> = ClaudeRecord<'a>;

    fn record(&mut self, line: usize, record: &ClaudeRecord<'_>, on_output: OnOutput<'_>) {
        let kind = record.kind.name();
        let is_message = matches!(kind, "user" | "assistant");
        let is_sidechain = record.is_sidechain.is_true();
        if is_message && self.is_subagent.is_none() {
            self.is_subagent = Some(is_sidechain);
        }
        let is_own = self
            .is_subagent
            .is_none_or(|is_subagent| is_subagent == is_sidechain);
        if is_message && !is_own {
            return;
        }
        let parent_id = record.parent_uuid.or(record.logical_parent_uuid);
        let parent = self.tree.find_or_tip(parent_id.name());
        let node = self.tree.add(line, record.uuid.name(), parent);
        if is_message {
            self.tree.tip = Some(node);
            self.note_session(record);
        }
        let timestamp = record.timestamp;
        let events = match kind {
            "user" if record.is_compact_summary.is_true() => self.summary(&record.message.content),
            "user" if !record.is_meta.is_true() => self.user(node, record, on_output),
            "assistant" if record.message.model.name() != "<synthetic>" => {
                self.assistant(&record.message.content)
            }
            "queue-operation" if record.operation.name() == "enqueue" => {
                self.enqueue(node, &record.content.text())
            }
            // The user took a message out of the queue again, so the agent never saw it.
            "queue-operation" if record.operation.name() == "popAll" => {
                self.unqueue(&record.content.text());
                Vec::new()
            }
            "attachment" if is_own => {
                self.attachment(&record.attachment.parse().unwrap_or_default())
            }
            // If its summary is broken or never comes, this is all that shows of the compaction.
            "system" if record.subtype.name() == "compact_boundary" && is_own => {
                self.boundary = Some(node);
                let boundary = record.compact_metadata.parse().unwrap_or_default();
                vec![Event::compaction(None, self.preserved_lines(&boundary))]
            }
            _ => Vec::new(),
        };
        self.tree.emit(node, timestamp, events);
    }

    fn finish(self) -> Transcript {
        let abandons = |node| self.prompts.contains(&node) || self.delivered.contains(&node);
        Transcript {
            entries: self.tree.into_live(abandons),
            ..self.transcript
        }
    }
}

impl ClaudeReader {
    fn note_session(&mut self, record: &ClaudeRecord<'_>) {
        if self.transcript.id.is_none() {
            self.transcript.id = record.session_id.string();
        }
        if self.transcript.cwd.is_none() {
            self.transcript.cwd = record.cwd.string();
        }
    }

    /// The compaction with its summary, which takes the place of the one that its boundary announced.
    fn summary(&mut self, content: &Content<'_>) -> Vec<Event> {
        let announced = self
            .boundary
            .take()
            .and_then(|node| self.tree.retract(node));
        let kept_lines = match announced {
            Some(Event::Compaction(announced)) => announced.kept_lines,
            _ => Vec::new(),
        };
        let summary = unwrap_summary(&content.text());
        vec![Event::compaction(Some(summary), kept_lines)]
    }

    fn enqueue(&mut self, node: Node, text: &str) -> Vec<Event> {
        let is_json = text.starts_with('{') && serde_json::from_str::<Lazy<'_>>(text).is_ok();
        if is_json {
            return Vec::new();
        }
        self.queued.insert(hash(text.trim()), node);
        wrappers::user_events(text)
    }

    fn unqueue(&mut self, text: &str) {
        if !self.queued.is_empty() {
            self.delivered
                .extend(self.queued.remove(&hash(text.trim())));
        }
    }

    fn attachment(&mut self, attachment: &Attachment<'_>) -> Vec<Event> {
        if attachment.kind.name() != "queued_command" {
            return Vec::new();
        }
        let is_prompt = matches!(attachment.command_mode.name(), "prompt" | "")
            && !attachment.is_meta.is_true();
        let events = self.deliver(&attachment.prompt.text(), attachment.origin);
        if is_prompt { events } else { Vec::new() }
    }

    /// The events of a message that reached the agent. Its copy in the queue, if it has one, no longer counts.
    fn deliver(&mut self, text: &str, origin: Lazy<'_>) -> Vec<Event> {
        self.unqueue(text);
        match origin.sender() {
            Some(sender) if OTHER_SENDERS.contains(&sender) => Vec::new(),
            _ => wrappers::user_events(text),
        }
    }

    fn user(
        &mut self,
        node: Node,
        record: &ClaudeRecord<'_>,
        on_output: OnOutput<'_>,
    ) -> Vec<Event> {
        let content = &record.message.content;
        let mut events = Vec::new();
        for block in content.blocks_of("tool_result") {
            on_output(self.tree.line(node), block.content.source());
            events.extend(self.result(block, record.tool_use_result));
        }
        let has_results = !events.is_empty();
        for text in content.texts() {
            events.extend(self.deliver(&text, record.origin));
        }
        if !has_results && !events.is_empty() {
            self.prompts.insert(node);
        }
        events
    }

    /// `details` is the host's own account of the result, which the model does not see.
    fn result(&mut self, block: &Block<'_>, details: Lazy<'_>) -> Vec<Event> {
        let id = CallId::new(block.tool_use_id.name());
        let special = self.special.remove(&id);
        let outcome = tool::outcome(id, block.is_error.is_true(), block.content);
        let is_refusal = |output: &str| REFUSALS.iter().any(|start| output.starts_with(start));
        match (special, &outcome) {
            (special, Event::Failure(_, output)) if is_refusal(output) => {
                let mut events = vec![Event::Failure(id, String::new())];
                if !matches!(special, Some(SpecialTool::Foreign)) {
                    events.extend(reason_for_refusal(&block.content.text()));
                }
                events
            }
            (Some(SpecialTool::Question), Event::Success(_)) => {
                answers::of_claude(details, &block.content.text())
            }
            (Some(SpecialTool::Plan(proposed)), Event::Success(_)) => {
                let plan = approved_plan(&block.content.text()).or(proposed);
                Vec::from_iter(plan.map(Event::AcceptedPlan))
            }
            (Some(SpecialTool::NewTask), Event::Success(_)) => {
                Vec::from_iter(new_task(&block.content.text()))
            }
            _ => vec![outcome],
        }
    }

    fn assistant(&mut self, content: &Content<'_>) -> Vec<Event> {
        let mut events: Vec<Event> = content
            .texts()
            .map(|text| Event::Agent(text.into_owned()))
            .collect();
        for block in content.blocks_of("tool_use") {
            let (id, name) = (CallId::new(block.id.name()), block.name.name());
            let call = tool::call(id, name, block.input.source());
            let special = match name {
                "AskUserQuestion" => Some(SpecialTool::Question),
                "ExitPlanMode" => {
                    let proposed = call.as_ref().and_then(Event::words);
                    Some(SpecialTool::Plan(proposed.map(str::to_owned)))
                }
                "TaskCreate" => Some(SpecialTool::NewTask),
                _ if name.starts_with("mcp__") || name.starts_with("Web") => {
                    Some(SpecialTool::Foreign)
                }
                _ => None,
            };
            self.special.extend(special.map(|special| (id, special)));
            events.extend(call);
        }
        events
    }

    fn preserved_lines(&self, boundary: &Boundary) -> Vec<Range<usize>> {
        let line = |id: &String| self.tree.find(id).map(|node| self.tree.line(node));
        let (listed, segment) = (
            &boundary.preserved_messages.uuids,
            &boundary.preserved_segment,
        );
        match (line(&segment.head_uuid), line(&segment.tail_uuid)) {
            (Some(head), Some(tail)) if listed.is_empty() => {
                std::iter::once(head..tail + 1).collect()
            }
            _ => listed
                .iter()
                .filter_map(line)
                .map(|line| line..line + 1)
                .collect(),
        }
    }
}

fn reason_for_refusal(result: &str) -> Vec<Event> {
    let reason = REFUSAL_REASONS
        .iter()
        .find_map(|lead| result.split_once(lead));
    reason.map_or_else(Vec::new, |(_, words)| wrappers::user_events(words))
}

/// The plan as it was approved. The user can edit it first, so it may differ from the one that was proposed.
fn approved_plan(result: &str) -> Option<String> {
    let (_, from_heading) = result.split_once("## Approved Plan")?;
    let (_, plan) = from_heading.split_once('\n')?;
    Some(plan.trim().to_owned())
}

fn new_task(result: &str) -> Option<Event> {
    let (id, text) = result
        .strip_prefix("Task #")?
        .split_once(" created successfully: ")?;
    Some(Event::TaskOpened {
        id: id.to_owned(),
        text: text.to_owned(),
    })
}
