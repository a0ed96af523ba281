//! A scripted model for whole loops.

use serde_json::{Value, json};

use crate::hook::model::{Model, Purpose, Reply, Request};
use crate::scratch::Scratch;

/// Objects to each added line with `BUG` in it, holds a finding fixed once its line is gone, and fixes by
/// replacing the word.
pub(crate) fn critic(request: &Request) -> Reply {
    let text = request.text();
    match request.purpose {
        Purpose::Review => Reply::structured(review(request, &text)),
        Purpose::Decide => decide(if text.contains("\n- fix: ") {
            "fix"
        } else {
            "review"
        }),
        Purpose::Fix => {
            let edits = [json!({"file_path": "a.py", "old": "BUG", "new": "1"})];
            Reply::structured(json!({"summary": "Mended.", "edits": edits, "disputed": []}))
        }
        _ => Reply::stock(request),
    }
}

fn review(request: &Request, text: &str) -> Value {
    let mut parts = text.split("\nfinding_id: ");
    let (mut path, mut findings) = ("", Vec::new());
    for line in parts.next().unwrap().lines() {
        path = line
            .strip_prefix("=== ")
            .and_then(|rest| rest.split(' ').next())
            .unwrap_or(path);
        let added = line
            .trim_start()
            .trim_start_matches(char::is_numeric)
            .trim_start()
            .strip_prefix('+');
        findings.extend(added.filter(|code| code.contains("BUG")).map(|excerpt| {
            json!({
                "title": "It is a bug", "body": "It fails.", "priority": "P1", "confidence": 0.9, "category": "bug",
                "code_location": {"file_path": path, "line": 1}, "excerpt": excerpt,
            })
        }));
    }
    let status = |part: &str| {
        let (claim, now) = part.split_once("That file now:").unwrap();
        let quoted = claim
            .split("as it was quoted:\n")
            .nth(1)
            .and_then(|rest| rest.lines().next())
            .unwrap();
        json!({"id": part.lines().next(), "status": if now.contains(quoted) { "open" } else { "fixed" }})
    };
    json!({
        "pass_id": request.pass_id(), "review_completion": "complete", "findings": findings,
        "prior": parts.map(status).collect::<Value>(), "overall_correctness": "patch is correct",
    })
}

pub(crate) fn decide(action: &str) -> Reply {
    Reply::structured(
        json!({"action": action, "reason": "So the rules say.", "focus": null, "model": null}),
    )
}

/// What `model` was asked for, in order.
pub(crate) fn calls(model: &Model) -> String {
    let purposes: Vec<String> = model
        .requests()
        .iter()
        .map(|request| format!("{:?}", request.purpose))
        .collect();
    purposes.join(" ").to_lowercase()
}

/// The prompt of the last review.
pub(crate) fn last_review(model: &Model) -> String {
    model.requests_for(Purpose::Review).last().unwrap().text()
}

impl Scratch {
    /// Has every model call go to `model`.
    pub(crate) fn served_by(mut self, model: &Model) -> Self {
        self.set("OPENAI_BASE_URL", model.url() + "/v1")
            .set("AQ_MODEL", "scripted");
        self
    }

    pub(crate) fn text_of(&self, path: &str) -> String {
        std::fs::read_to_string(self.project.join(path)).unwrap()
    }
}
