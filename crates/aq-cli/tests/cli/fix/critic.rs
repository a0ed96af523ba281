//! A scripted model for whole loops.

use serde_json::json;

use crate::hook::model::{Finding, Model, Purpose, Reply, Request};
use crate::scratch::Scratch;

/// Objects to each added line with `BUG` in it, holds a finding fixed once its line is gone, and fixes by
/// replacing the word.
pub(crate) fn critic(request: &Request) -> Reply {
    let text = request.text();
    match request.purpose {
        Purpose::Review => {
            let (change, earlier) = text.split_once("\nfinding_id: ").unwrap_or((&text, ""));
            let (mut path, mut findings) = ("", Vec::new());
            for line in change.lines() {
                path = line.strip_prefix("=== ").and_then(|rest| rest.split(' ').next()).unwrap_or(path);
                let added = line.trim_start().trim_start_matches(char::is_numeric).trim_start().strip_prefix('+');
                let finding = |excerpt| Finding { path, line: 1, excerpt, title: "It is a bug" };
                findings.extend(added.filter(|code| code.contains("BUG")).map(finding));
            }
            let quoted = earlier.split("as it was quoted:\n").nth(1).and_then(|rest| rest.lines().next());
            let now = earlier.split("That file now:").nth(1);
            let is_open = quoted.zip(now).is_some_and(|(quoted, now)| now.contains(quoted));
            Reply::review(request, &findings, if is_open { "open" } else { "fixed" })
        }
        Purpose::Decide => decide(if text.contains("\n- fix: ") { "fix" } else { "review" }),
        Purpose::Fix => {
            let edits = [json!({"file_path": "a.py", "old": "BUG", "new": "1"})];
            Reply::structured(json!({"summary": "Mended.", "edits": edits, "disputed": []}))
        }
        _ => Reply::stock(request),
    }
}

pub(crate) fn decide(action: &str) -> Reply {
    Reply::structured(json!({"action": action, "reason": "So the rules say.", "focus": null, "model": null}))
}

/// What `model` was asked for, in order.
pub(crate) fn calls(model: &Model) -> String {
    let purposes: Vec<String> = model.requests().iter().map(|request| format!("{:?}", request.purpose)).collect();
    purposes.join(" ").to_lowercase()
}

/// The prompt of the last review.
pub(crate) fn last_review(model: &Model) -> String {
    model.requests_for(Purpose::Review).last().unwrap().text()
}

impl Scratch {
    /// Has every model call go to `model`.
    pub(crate) fn served_by(mut self, model: &Model) -> Self {
        self.set("OPENAI_BASE_URL", model.url() + "/v1").set("AQ_MODEL", "scripted");
        self
    }

    pub(crate) fn text_of(&self, path: &str) -> String {
        std::fs::read_to_string(self.project.join(path)).unwrap()
    }
}
