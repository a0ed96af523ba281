//! Claude Code's transcripts.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::event::{CallId, Compaction, Event, hash};
use super::json::{Block, Content, Lazy};
use super::records::Reader;
use super::tree::{Node, Tree};
use super::{Transcript, tool, unwrap_summary, wrappers};

const REFUSAL: &str = "The user doesn't want to proceed with this tool use.";
const REFUSAL_REASONS: [&str; 2] = ["the user said:", "reason for the rejection:"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Record<'a> {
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
    message: Message<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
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
#[derive(Clone, Copy, PartialEq)]
enum Special {
    Question,
    NewTask,
    /// A third party writes the whole result, and could imitate a refusal by the user.
    Foreign,
}

#[derive(Default)]
pub(super) struct Session {
    transcript: Transcript,
    tree: Tree,
    /// The records that the user typed. A rewind abandons one; other side branches are parallel tool calls.
    prompts: HashSet<Node>,
    /// Words typed while the agent was busy, by their hash.
    queued: HashMap<u64, Node>,
    /// Queued words that came again as a prompt. Only that copy is in the tree, where a rewind can undo it.
    delivered: HashSet<Node>,
    special: HashMap<CallId, Special>,
    /// Whether this is a subagent's own file, in which every record is a sidechain.
    is_subagent: Option<bool>,
    /// The last boundary, until its summary arrives.
    boundary: Option<Node>,
}

impl Reader for Session {
    fn record(&mut self, line: usize, json: &str) -> serde_json::Result<()> {
        let record: Record<'_> = serde_json::from_str(json)?;
        let kind = record.kind.name();
        let is_message = matches!(kind, "user" | "assistant");
        if is_message {
            if *self
                .is_subagent
                .get_or_insert(record.is_sidechain.is_true())
                != record.is_sidechain.is_true()
            {
                return Ok(());
            }
            self.transcript.id = self
                .transcript
                .id
                .take()
                .or_else(|| record.session_id.string());
            self.transcript.cwd = self.transcript.cwd.take().or_else(|| record.cwd.string());
        }
        let parent = self
            .tree
            .find_or_tip(record.parent_uuid.or(record.logical_parent_uuid).name());
        let node = self.tree.add(line, record.uuid.name(), parent);
        if is_message {
            self.tree.tip = Some(node);
        }
        let is_own = self
            .is_subagent
            .is_none_or(|is_subagent| is_subagent == record.is_sidechain.is_true());
        let events = match kind {
            "user" if record.is_compact_summary.is_true() => {
                let kept_lines = match self
                    .boundary
                    .take()
                    .and_then(|boundary| self.tree.retract(boundary))
                {
                    Some(Event::Compaction(announced)) => announced.kept_lines,
                    _ => Vec::new(),
                };
                let summary = unwrap_summary(&record.message.content.into_text());
                vec![compaction(Some(summary), record.timestamp, kept_lines)]
            }
            "user" if !record.is_meta.is_true() => self.user(node, &record.message.content),
            "assistant" if record.message.model.name() != "<synthetic>" => {
                self.assistant(&record.message.content)
            }
            "queue-operation" if record.operation.name() == "enqueue" => {
                let text = record.content.text();
                let is_json =
                    text.starts_with('{') && serde_json::from_str::<Lazy<'_>>(&text).is_ok();
                wrappers::user_words(&text)
                    .filter(|_| !is_json)
                    .map(Event::User)
                    .into_iter()
                    .collect()
            }
            // If its summary is broken or never comes, this is all that shows of the compaction.
            "system" if record.subtype.name() == "compact_boundary" && is_own => {
                self.boundary = Some(node);
                let kept_lines =
                    self.preserved_lines(&record.compact_metadata.parse().unwrap_or_default());
                vec![compaction(None, record.timestamp, kept_lines)]
            }
            _ => Vec::new(),
        };
        if let [Event::User(words)] = events.as_slice() {
            if kind == "queue-operation" {
                self.queued.insert(hash(words), node);
            } else {
                self.delivered.extend(self.queued.remove(&hash(words)));
            }
        }
        self.tree.emit(node, events);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Transcript {
        let abandons = |node| self.prompts.contains(&node) || self.delivered.contains(&node);
        Transcript {
            entries: self.tree.into_live(abandons),
            ..self.transcript
        }
    }
}

impl Session {
    fn user(&mut self, node: Node, content: &Content<'_>) -> Vec<Event> {
        let mut events = Vec::new();
        for block in content
            .blocks()
            .iter()
            .filter(|block| block.kind.name() == "tool_result")
        {
            self.result(block, &mut events);
        }
        let is_prompt = events.is_empty();
        for words in content
            .texts()
            .filter_map(|text| wrappers::user_words(&text))
        {
            if is_prompt {
                self.prompts.insert(node);
            }
            events.push(Event::User(words));
        }
        events
    }

    fn result(&mut self, block: &Block<'_>, events: &mut Vec<Event>) {
        let id = CallId::new(block.tool_use_id.name());
        let special = self.special.remove(&id);
        let outcome = tool::outcome(id, block.is_error.is_true(), block.content);
        match (special, &outcome) {
            (_, Event::Failure(_, output)) if output.starts_with(REFUSAL) => {
                events.push(Event::Failure(id, String::new()));
                let text = block.content.text();
                let reason = REFUSAL_REASONS
                    .iter()
                    .find_map(|lead| text.split_once(lead));
                let reason = reason.filter(|_| special != Some(Special::Foreign));
                events.extend(
                    reason
                        .and_then(|(_, words)| wrappers::user_words(words))
                        .map(Event::User),
                );
            }
            (Some(Special::Question), Event::Success(_)) => {
                events.extend(answers(&block.content.text()));
            }
            (Some(Special::NewTask), Event::Success(_)) => {
                events.extend(new_task(&block.content.text()));
            }
            _ => events.push(outcome),
        }
    }

    fn assistant(&mut self, content: &Content<'_>) -> Vec<Event> {
        let mut events: Vec<Event> = content
            .texts()
            .map(|text| Event::Agent(text.into_owned()))
            .collect();
        for block in content
            .blocks()
            .iter()
            .filter(|block| block.kind.name() == "tool_use")
        {
            let (id, name) = (CallId::new(block.id.name()), block.name.name());
            let special = match name {
                "AskUserQuestion" => Some(Special::Question),
                "TaskCreate" => Some(Special::NewTask),
                _ => (name.starts_with("mcp__") || name.starts_with("Web"))
                    .then_some(Special::Foreign),
            };
            self.special.extend(special.map(|special| (id, special)));
            events.extend(tool::call(id, name, block.input.source()));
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

fn compaction(
    summary: Option<String>,
    timestamp: Lazy<'_>,
    kept_lines: Vec<Range<usize>>,
) -> Event {
    let time = timestamp.name().parse().ok();
    Event::Compaction(Box::new(Compaction {
        summary,
        time,
        kept_lines,
        resent: Vec::new(),
    }))
}

/// The choices in `User has answered your questions: "Q"="A", "Q"="A". ...`, each after its question.
fn answers(result: &str) -> Option<Event> {
    let pairs = result.split_once('"')?.1.rsplit_once('"')?.0;
    let choices = pairs
        .split("\", \"")
        .filter_map(|pair| pair.split_once("\"=\""));
    let lines: Vec<_> = choices
        .map(|(question, answer)| format!("{} = {answer}", question.replace('?', "")))
        .collect();
    (!lines.is_empty()).then(|| Event::User(lines.join("\n")))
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
