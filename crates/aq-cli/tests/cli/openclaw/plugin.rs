//! The plugin's end of the exchange.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::scratch::Scratch;

pub(crate) const BUG: &str = "share = 1 / 0";

pub(crate) struct Plugin<'a> {
    scratch: &'a Scratch,
    /// What every event carries. A test changes it as the host would.
    pub header: Value,
    /// The kind and the data of each request so far.
    pub requests: Vec<(String, Value)>,
}

impl<'a> Plugin<'a> {
    pub(crate) fn new(scratch: &'a Scratch) -> Self {
        let session = json!({"key": "agent:main:main", "agent": "main", "run": "1", "folder": scratch.project});
        let header = json!({
            "settings": {}, "session": session, "limit_ms": 600_000,
            "agents": {"main": "local/own"}, "fixers": ["main"],
        });
        Self {
            scratch,
            header,
            requests: Vec::new(),
        }
    }

    /// Sends an event for which aq must ask nothing.
    pub(crate) fn tell(&mut self, name: &str, data: Value) -> Value {
        self.serve(name, data, |kind, data| {
            panic!("{kind} was asked for: {data}")
        })
    }

    /// Sends an event, has `answer` reply to each request but progress, and returns the result.
    pub(crate) fn serve(
        &mut self,
        name: &str,
        data: Value,
        mut answer: impl FnMut(&str, &Value) -> Value,
    ) -> Value {
        let mut command = self.scratch.aq_command(&["hook", "openclaw"]);
        let mut aq = command
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut stdin, stdout) = (aq.stdin.take().unwrap(), aq.stdout.take().unwrap());
        let mut all = self.header.as_object().unwrap().clone();
        all.extend(data.as_object().unwrap().clone());
        writeln!(
            stdin,
            "{}",
            json!({"version": 1, "type": "event", "name": name, "data": all})
        )
        .unwrap();
        let mut result = Value::Null;
        for line in BufReader::new(stdout).lines() {
            let line: Value = serde_json::from_str(&line.unwrap()).unwrap();
            let Some(kind) = line["kind"].as_str() else {
                result = line["data"].clone();
                continue;
            };
            self.requests.push((kind.to_owned(), line["data"].clone()));
            if kind != "progress" {
                let reply = json!({"version": 1, "type": "reply", "id": line["id"], "data": answer(kind, &line["data"])});
                writeln!(stdin, "{reply}").unwrap();
            }
        }
        assert!(aq.wait().unwrap().success());
        result
    }

    /// Starts a turn in which the shell writes `content` to `file`.
    pub(crate) fn edit(&mut self, file: &str, content: &str) {
        let shell = json!({"tool": "exec", "input": {"command": "work"}});
        self.tell("prompt", json!({"request": "Work out the share."}));
        self.tell("before_tool", shell.clone());
        self.scratch.write(file, format!("{content}\n"));
        self.tell("after_tool", shell);
    }

    /// Ends the turn, and returns the summary.
    pub(crate) fn end(&mut self, answer: impl FnMut(&str, &Value) -> Value) -> String {
        let result = self.serve("end", json!({"reply": "Done."}), answer);
        result["summary"]
            .as_str()
            .unwrap_or_else(|| panic!("{result}"))
            .to_owned()
    }

    /// One field of each request of `kind`.
    pub(crate) fn asked(&self, kind: &str, field: &str) -> Vec<&str> {
        let requests = self.requests.iter().filter(|request| request.0 == kind);
        requests
            .map(|(_, data)| data[field].as_str().unwrap())
            .collect()
    }
}

/// A model that finds [`BUG`] in `a.py` the first time, and knows how to fix it.
pub(crate) fn model(call: &Value) -> Value {
    let (system, prompt) = (
        call["system"].as_str().unwrap(),
        call["prompt"].as_str().unwrap(),
    );
    let labelled = |label| {
        prompt
            .lines()
            .filter_map(move |line| line.strip_prefix(label))
    };
    let prior: Vec<Value> = labelled("finding_id: ")
        .map(|id| json!({"id": id, "status": "fixed"}))
        .collect();
    let answer = if system.contains("review_completion") {
        let finding = json!({
            "title": "Divides by [zero](http://example.com)", "body": "It always fails.", "priority": "P1",
            "confidence": 0.9, "category": "bug", "code_location": {"file_path": "a.py", "line": 1}, "excerpt": BUG,
        });
        let is_buggy = prior.is_empty() && prompt.contains(BUG);
        json!({
            "pass_id": labelled("pass_id: ").next_back(), "review_completion": "complete", "prior": prior,
            "findings": Vec::from_iter(is_buggy.then_some(finding)),
            "overall_correctness": if is_buggy { "patch is incorrect" } else { "patch is correct" },
            "overall_explanation": "All of it was read.", "overall_confidence": 0.9,
        })
    } else if system.contains("\"disputed\"") {
        json!({"summary": "Halved.", "edits": [{"file_path": "a.py", "old": "/ 0", "new": "/ 2"}], "disputed": []})
    } else {
        let action = if prior.is_empty() { "review" } else { "fix" };
        json!({"action": action, "reason": "It is next.", "focus": null, "model": null})
    };
    json!({"text": answer.to_string(), "model": call["model"], "usage": {"input_tokens": 9, "output_tokens": 1}})
}
