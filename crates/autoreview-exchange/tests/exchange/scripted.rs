//! A model that answers from a closure, and keeps what it was asked.

use std::sync::Mutex;

use aq_core::model::{Answer, BoxFuture, Model, ModelError, Request};
use serde_json::{Value, json};

type Script<'a> = dyn Fn(&Request) -> Result<String, ModelError> + Send + Sync + 'a;

pub(crate) struct Scripted<'a> {
    script: Box<Script<'a>>,
    requests: Mutex<Vec<Request>>,
}

impl<'a> Scripted<'a> {
    pub(crate) fn new(
        script: impl Fn(&Request) -> Result<String, ModelError> + Send + Sync + 'a,
    ) -> Self {
        Self {
            script: Box::new(script),
            requests: Mutex::default(),
        }
    }

    pub(crate) fn clean() -> Self {
        Self::finding(Vec::new())
    }

    pub(crate) fn finding(claims: Vec<Value>) -> Self {
        Self::new(move |request| Ok(answer(request, &claims).to_string()))
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// All of the prompts.
    pub(crate) fn sent(&self) -> String {
        self.requests()
            .into_iter()
            .map(|request| request.prompt)
            .collect()
    }
}

impl Model for Scripted<'_> {
    fn complete<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Answer, ModelError>> {
        self.requests.lock().unwrap().push(request.clone());
        Box::pin(std::future::ready((self.script)(request).map(Answer::from)))
    }
}

/// A complete answer to `request`.
pub(crate) fn answer(request: &Request, claims: &[Value]) -> Value {
    let blocks = claims
        .iter()
        .any(|claim| claim["priority"] == "P0" || claim["priority"] == "P1");
    json!({
        "pass_id": request.prompt.rsplit("pass_id: ").next().unwrap().trim(),
        "review_completion": "complete",
        "findings": claims,
        "prior": [],
        "overall_correctness": if blocks { "patch is incorrect" } else { "patch is correct" },
        "overall_explanation": "Read.",
        "overall_confidence": 0.9,
    })
}

/// A P1 bug.
pub(crate) fn claim(path: &str, line: u32, excerpt: &str) -> Value {
    json!({
        "title": format!("Wrong: {excerpt}"), "body": "It fails.", "priority": "P1", "confidence": 0.8, "category": "bug",
        "code_location": {"file_path": path, "line": line}, "excerpt": excerpt,
    })
}

/// `value` with `key` set to `to`.
pub(crate) fn with(mut value: Value, key: &str, to: impl Into<Value>) -> Value {
    value[key] = to.into();
    value
}
