//! Makes one pass: the call, one repair, and the attempt to refute what it found.

use std::collections::HashMap;

use aq_core::finding::Finding;
use aq_core::model::{Model, ModelError, Request, Usage, parse_answer};
use aq_core::secrets::Masker;
use serde::Deserialize;
use serde_json::Value;

use crate::change::{Change, anchor};
use crate::review::answer::{Completion, PriorAnswer, ReviewAnswer, VerifyAnswer};
use crate::review::cache::Entry;
use crate::review::report::{Correctness, Failure, PriorStatus, Rejected};
use crate::review::validate::claim;
use crate::review::validate::dismissal::{self, Dismissals};
use crate::review::{Options, Pass, prompt};

/// The most findings in one answer. More is a model that has lost its way.
const MAX_CLAIMS: usize = 500;

/// All that one pass yielded. It is no verdict yet.
pub(crate) struct PassResult<'a> {
    pub pass: &'a Pass,
    pub has_answer: bool,
    pub is_complete: bool,
    pub is_cached: bool,
    /// Whether the model called the change incorrect with no blocking claim to account for that.
    pub is_adverse: bool,
    pub findings: Vec<Finding>,
    pub rejected: Vec<Rejected>,
    pub prior: HashMap<String, PriorStatus>,
    pub explanation: String,
    pub confidence: Option<f64>,
    pub model: Option<String>,
    pub usage: Usage,
    pub problem: Option<String>,
    pub failure: Option<Failure>,
    pub note: Option<String>,
}

/// What the passes of one review share.
pub(crate) struct PassRunner<'a> {
    pub model: &'a dyn Model,
    pub change: &'a Change,
    pub options: &'a Options,
    pub masker: &'a Masker,
}

/// A usable answer, parsed and as it would be cached.
struct Reply<T> {
    parsed: T,
    entry: Entry,
    is_cached: bool,
}

type PassError = (Failure, String);

impl<'a> PassRunner<'a> {
    pub(crate) async fn run(&self, pass: &'a Pass) -> PassResult<'a> {
        let mut result = PassResult {
            pass,
            has_answer: false,
            is_complete: false,
            is_cached: false,
            is_adverse: false,
            findings: Vec::new(),
            rejected: Vec::new(),
            prior: HashMap::new(),
            explanation: String::new(),
            confidence: None,
            model: None,
            usage: Usage::default(),
            problem: None,
            failure: None,
            note: None,
        };
        let outcome = async {
            self.review(&mut result).await?;
            if self.options.verify && !result.findings.is_empty() {
                self.verify(&mut result).await.map_err(|(failure, why)| {
                    (failure, format!("the findings were not verified: {why}"))
                })?;
            }
            Ok(())
        };
        if let Err((failure, problem)) = outcome.await {
            (result.failure, result.problem) = (Some(failure), Some(problem));
        }
        result
    }

    async fn review(&self, result: &mut PassResult<'a>) -> Result<(), PassError> {
        let pass = result.pass;
        let check = |answer: &ReviewAnswer| match answer.findings.len() {
            _ if !answer.pass_id.trim().eq_ignore_ascii_case(&pass.id) => {
                Err("the answer is not for this pass: its pass_id differs".into())
            }
            _ if answer.other.values().any(|list| list[0].is_object()) => {
                Err("the answer lists something outside `findings`, which may be findings".into())
            }
            claims if claims > MAX_CLAIMS => Err(format!(
                "the answer has over {MAX_CLAIMS} findings; split the review by path"
            )),
            _ => Ok(()),
        };
        let Reply {
            parsed: answer,
            entry,
            is_cached,
        } = self
            .ask(&pass.request, "findings", check, &mut result.usage)
            .await?;

        let threshold = self.options.max_priority;
        let dismissals = self.options.dismissals(self.change);
        let dismissals: Dismissals = dismissals.map(|it| (it.id.as_str(), it)).collect();
        let mut accepted = Vec::new();
        for value in answer.findings {
            match claim::accept(&value, self.change, self.masker, &dismissals).await {
                Ok(claim) => accepted.push(claim),
                Err(reason) => result
                    .rejected
                    .push(Rejected::new(value, reason, Some(threshold))),
            }
        }
        result.findings = anchor::distinct(dismissal::recognise(accepted, &dismissals));
        for PriorAnswer { id, status } in answer
            .prior
            .iter()
            .filter_map(|value| PriorAnswer::deserialize(value).ok())
        {
            // An answer that says both leaves the finding open.
            result
                .prior
                .entry(id)
                .and_modify(|said| {
                    *said = if *said == status {
                        status
                    } else {
                        PriorStatus::Open
                    }
                })
                .or_insert(status);
        }
        let has_lost_a_claim = result.rejected.iter().any(|rejected| rejected.blocking);
        let has_blocking = has_lost_a_claim
            || result
                .findings
                .iter()
                .any(|finding| finding.priority <= threshold.max(aq_core::finding::Priority::P1));
        result.is_adverse = answer.overall_correctness == Correctness::Incorrect && !has_blocking;
        result.is_complete = answer.review_completion == Completion::Complete;
        (result.has_answer, result.is_cached, result.model) =
            (true, is_cached, entry.model.clone());
        (result.explanation, result.confidence) = (
            answer.overall_explanation,
            Some(answer.overall_confidence.clamp(0.0, 1.0)),
        );

        if !result.is_complete {
            result.problem =
                Some("the reviewer says that it did not read all of the change".into());
        } else if !has_lost_a_claim && !is_cached {
            result.note = self.remember(&pass.request, &entry);
        }
        Ok(())
    }

    async fn verify(&self, result: &mut PassResult<'a>) -> Result<(), PassError> {
        for finding in &mut result.findings {
            finding.excerpt = self.masker.mask(&finding.excerpt).into_owned();
        }
        let request = prompt::verify(
            result.pass.material(),
            &Vec::from_iter(&result.findings),
            self.options,
        );
        let reply: Reply<VerifyAnswer> = self
            .ask(&request, "verdicts", |_| Ok(()), &mut result.usage)
            .await?;
        if !reply.is_cached {
            result.note = result.note.take().or(self.remember(&request, &reply.entry));
        }
        for finding in std::mem::take(&mut result.findings) {
            let verdicts: Vec<_> = reply
                .parsed
                .verdicts
                .iter()
                .filter(|verdict| verdict.id == finding.id)
                .collect();
            match verdicts
                .first()
                .filter(|_| verdicts.iter().all(|verdict| !verdict.holds))
            {
                Some(verdict) => {
                    let claim = serde_json::to_value(&finding).unwrap_or_default();
                    result.rejected.push(Rejected::new(
                        claim,
                        format!("refuted: {}", verdict.reason),
                        None,
                    ));
                }
                None => result.findings.push(finding),
            }
        }
        Ok(())
    }

    /// An answer of type `T` with the field `key` that passes `check`: from the cache, or from at most two calls.
    async fn ask<T: serde::de::DeserializeOwned>(
        &self,
        request: &Request,
        key: &str,
        check: impl Fn(&T) -> Result<(), String>,
        usage: &mut Usage,
    ) -> Result<Reply<T>, PassError> {
        let accept = |entry: Entry, is_cached| {
            let parsed = T::deserialize(&entry.answer)
                .map_err(|error| format!("the answer does not fit the schema: {error}"))?;
            check(&parsed).map(|()| Reply {
                parsed,
                entry,
                is_cached,
            })
        };
        let cached = self
            .options
            .cache
            .as_ref()
            .and_then(|cache| cache.get(request));
        if let Some(Ok(reply)) = cached.map(|entry| accept(entry, true)) {
            return Ok(reply);
        }
        let mut complaint = String::new();
        // A model that failed outright, refused or ran out of room would only do so again.
        for request in [request, &prompt::repair(request)] {
            let answer = self.model.complete(request).await.map_err(|error| {
                *usage += error.usage();
                (failure(&error), error.to_string())
            })?;
            *usage += answer.usage;
            let parsed =
                parse_answer::<Value>(&answer.text, key).map_err(|error| error.to_string());
            match parsed.and_then(|value| {
                accept(
                    Entry {
                        answer: masked(value, self.masker),
                        model: answer.model,
                    },
                    false,
                )
            }) {
                Ok(reply) => return Ok(reply),
                Err(why) => complaint = why,
            }
        }
        Err((Failure::InvalidReport, complaint))
    }

    /// Caches an answer, or says why it could not.
    fn remember(&self, request: &Request, entry: &Entry) -> Option<String> {
        let error = self.options.cache.as_ref()?.put(request, entry).err()?;
        Some(format!("answers are not being cached: {error}"))
    }
}

fn failure(error: &ModelError) -> Failure {
    match error {
        ModelError::Timeout(_) => Failure::Timeout,
        ModelError::Exited { code, .. } => Failure::EngineFailed { exit_code: *code },
        ModelError::Truncated(_) | ModelError::Refused(..) => Failure::InvalidReport,
        _ => Failure::EngineFailed { exit_code: None },
    }
}

fn masked(value: Value, masker: &Masker) -> Value {
    match value {
        Value::String(text) => masker.mask(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| masked(item, masker)).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, item)| (masker.mask(&key).into_owned(), masked(item, masker)))
            .collect(),
        other => other,
    }
}
