//! Builds a transcript in memory, for a conversation that no supported host has stored.

use std::sync::Arc;

use super::event::{Action, Answer, CallId, Entry, Event};
use super::{ToolOutput, Transcript, credentials, tool, unwrap_summary};
use crate::words;

/// Each of these adds one line.
impl Transcript {
    /// Adds a message of the user's.
    pub fn push_user(&mut self, text: &str) {
        self.push([Event::User(words::tidy(text).into_owned())]);
    }

    /// Adds a message of the agent's.
    pub fn push_agent(&mut self, text: &str) {
        self.push([Event::Agent(text.to_owned())]);
    }

    /// Adds the user's `answer` to a `question` that the agent asked with a tool.
    pub fn push_answer(&mut self, question: &str, answer: &str) {
        self.push([Event::Answer(Box::new(Answer {
            question: question.to_owned(),
            choice: answer.to_owned(),
        }))]);
    }

    /// Adds a tool call that changed the file at `path`.
    pub fn push_edit(&mut self, path: &str) {
        let id = self.next_call_id();
        let edit = Action::Edit(vec![path.to_owned()]);
        self.push([Event::Call(id, edit), Event::Success(id)]);
    }

    /// Adds a shell command that the agent ran, and its output: `Ok` if it worked, and `Err` if it failed.
    pub fn push_command(&mut self, command: &str, output: Result<&str, &str>) {
        let id = self.next_call_id();
        let (outcome, text) = match output {
            Ok(text) => (Event::Success(id), text),
            Err(text) => (tool::failure(id, text), text),
        };
        self.push([Event::Call(id, tool::command(command)), outcome]);
        credentials::keep_lines(
            &serde_json::json!(text).to_string(),
            &mut self.credential_lines,
        );
        self.outputs.push(ToolOutput {
            line: self.lines,
            text: text.to_owned(),
        });
    }

    /// Adds a compaction, in which `summary` took the place of everything before it.
    pub fn push_compaction(&mut self, summary: &str) {
        self.push([Event::compaction(Some(unwrap_summary(summary)), Vec::new())]);
    }

    fn next_call_id(&self) -> CallId {
        CallId::new(&self.lines.to_string())
    }

    fn push(&mut self, events: impl IntoIterator<Item = Event>) {
        self.lines += 1;
        let entries = events.into_iter().map(|event| Entry {
            line: self.lines,
            time: None,
            event,
        });
        Arc::make_mut(&mut self.entries).extend(entries);
    }
}
