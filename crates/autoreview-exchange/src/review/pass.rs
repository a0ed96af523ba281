//! Makes one pass: the call, its look-ups, one repair, and the attempt to refute what it found.

use std::borrow::Cow;
use std::collections::HashMap;

use aq_core::finding::Finding;
use aq_core::lookup::{self, Lookup, LookupSource, Rounds};
use aq_core::model::{Model, ModelError, Request, Usage};
use aq_core::secrets::Masker;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::change::{Change, anchor};
use crate::review::answer::{Completion, PriorAnswer, ReviewAnswer, VerifyAnswer};
use crate::review::cache::Entry;
use crate::review::report::{Correctness, Failure, PriorStatus, Rejected};
use crate::review::validate::claim;
use crate::review::validate::dismissal::{self, Dismissals};
use crate::review::{Lookups, Options, Pass, prompt};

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
    pub lookups: Vec<Lookup>,
    /// The results of those look-ups, as the model was shown them.
    looked_up: String,
}

/// What the passes of one review share.
pub(crate) struct PassRunner<'a> {
    pub model: &'a dyn Model,
    pub change: &'a Change,
    pub options: &'a Options,
    pub masker: &'a Masker,
    pub lookups: Option<&'a Lookups<'a>>,
}

/// A usable answer, parsed and as it would be cached.
struct Reply<T> {
    parsed: T,
    entry: Entry,
    /// The request of the last round, which it answers.
    request: Request,
    /// Whether no round needed a call.
    is_cached: bool,
    /// Whether it asks for look-ups when no more are answered. It is then no verdict.
    still_asks: bool,
}

/// What a model is asked, and what makes its answer usable.
struct Question<'q, T> {
    request: &'q Request,
    /// The field by which the answer is found among other text.
    key: &'static str,
    /// What ends the request of each later round.
    last_line: &'q str,
    check: &'q (dyn Fn(&T) -> Result<(), String> + Sync),
}

const STILL_ASKS: &str =
    "the reviewer asked for more look-ups than it may make, and gave no verdict";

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
            lookups: Vec::new(),
            looked_up: String::new(),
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
        let question = Question {
            request: &pass.request,
            key: "findings",
            last_line: &prompt::id_line(&pass.id),
            check: &check,
        };
        let Reply {
            parsed: answer,
            entry,
            request,
            is_cached,
            still_asks,
        } = self.ask(question, result).await?;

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
        result.is_complete = answer.review_completion == Completion::Complete && !still_asks;
        (result.has_answer, result.is_cached, result.model) =
            (true, is_cached, entry.model.clone());
        (result.explanation, result.confidence) = (
            answer.overall_explanation,
            Some(answer.overall_confidence.clamp(0.0, 1.0)),
        );

        if still_asks {
            result.problem = Some(STILL_ASKS.into());
        } else if !result.is_complete {
            result.problem =
                Some("the reviewer says that it did not read all of the change".into());
        } else if !has_lost_a_claim && !is_cached {
            result.note = self.remember(&request, &entry);
        }
        Ok(())
    }

    async fn verify(&self, result: &mut PassResult<'a>) -> Result<(), PassError> {
        for finding in &mut result.findings {
            finding.excerpt = self.masker.mask(&finding.excerpt).into_owned();
        }
        let material = result.pass.material().to_owned() + &result.looked_up;
        let findings = Vec::from_iter(&result.findings);
        let request = prompt::verify(&material, &findings, result.pass.has_lookups, self.options);
        let question = Question {
            request: &request,
            key: "verdicts",
            last_line: "",
            check: &|_| Ok(()),
        };
        let reply: Reply<VerifyAnswer> = self.ask(question, result).await?;
        if reply.still_asks {
            return Err((Failure::InvalidReport, STILL_ASKS.into()));
        }
        if !reply.is_cached {
            result.note = result
                .note
                .take()
                .or(self.remember(&reply.request, &reply.entry));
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

    /// The answer to `question`, after the look-ups that the model asks for and at most one repair.
    ///
    /// Each round is cached by its whole request, which holds the results of the rounds before it. So a cached
    /// verdict is found again only while all that it was shown is the same.
    async fn ask<T: DeserializeOwned>(
        &self,
        question: Question<'_, T>,
        result: &mut PassResult<'a>,
    ) -> Result<Reply<T>, PassError> {
        let first = question.request;
        let source = self.lookups.filter(|_| result.pass.has_lookups);
        let used = first.system.len() + first.prompt.len() + prompt::REPAIR.len();
        let mut rounds = Rounds::new(
            source.map(|it| it as &dyn LookupSource),
            self.options.max_prompt_bytes.saturating_sub(used),
        );
        let (mut is_cached, mut may_repair) = (true, true);
        let outcome = loop {
            let request = rounds.request(first, question.last_line);
            let usable = |entry: &Entry| question.read(&entry.answer, rounds.is_open());
            let cached = self
                .options
                .cache
                .as_ref()
                .and_then(|cache| cache.get(&request));
            let (entry, parsed) = match cached.map(|entry| (usable(&entry), entry)) {
                Some((Ok(parsed), entry)) => (entry, parsed),
                _ => {
                    is_cached = false;
                    match self
                        .call(
                            &request,
                            question.key,
                            usable,
                            &mut may_repair,
                            &mut result.usage,
                        )
                        .await
                    {
                        Ok(answered) => answered,
                        Err(error) => break Err(error),
                    }
                }
            };
            let asked = lookup::asked_in(&entry.answer);
            if let Some(parsed) = parsed {
                let still_asks = !asked.is_empty();
                break Ok(Reply {
                    parsed,
                    entry,
                    request,
                    is_cached,
                    still_asks,
                });
            }
            if !is_cached {
                self.remember(&request, &entry);
            }
            rounds.answer(asked).await;
        };
        result.lookups.extend_from_slice(rounds.made());
        result.looked_up += rounds.results();
        outcome
    }

    /// Calls the model, and once more if its answer is not `usable` and it `may_repair` still.
    async fn call<P>(
        &self,
        request: &Request,
        key: &str,
        usable: impl Fn(&Entry) -> Result<P, String>,
        may_repair: &mut bool,
        usage: &mut Usage,
    ) -> Result<(Entry, P), PassError> {
        let mut request = Cow::Borrowed(request);
        loop {
            // A model that failed outright, refused or ran out of room would only do so again.
            let answer = self.model.complete(&request).await.map_err(|error| {
                *usage += error.usage();
                (failure(&error), error.to_string())
            })?;
            *usage += answer.usage;
            let value = lookup::parse_answer_or_lookups(&answer.text, key)
                .map_err(|error| error.to_string());
            let entry = value.map(|value| Entry {
                answer: masked(value, self.masker),
                model: answer.model,
            });
            match entry.and_then(|entry| usable(&entry).map(|parsed| (entry, parsed))) {
                Ok(answered) => return Ok(answered),
                Err(complaint) if !std::mem::take(may_repair) => {
                    return Err((Failure::InvalidReport, complaint));
                }
                Err(complaint) => tracing::debug!(complaint, "asking again"),
            }
            request = Cow::Owned(prompt::repair(&request));
        }
    }

    /// Caches an answer, or says why it could not.
    fn remember(&self, request: &Request, entry: &Entry) -> Option<String> {
        let error = self.options.cache.as_ref()?.put(request, entry).err()?;
        Some(format!("answers are not being cached: {error}"))
    }
}

impl<T: DeserializeOwned> Question<'_, T> {
    /// The parsed `answer`, or `None` if it asks for look-ups and those `are_answered`.
    fn read(&self, answer: &Value, are_answered: bool) -> Result<Option<T>, String> {
        let asks = !lookup::asked_in(answer).is_empty();
        if asks && are_answered {
            return Ok(None);
        }
        let parsed = T::deserialize(answer).map_err(|error| match asks {
            true => STILL_ASKS.to_owned(),
            false => format!("the answer does not fit the schema: {error}"),
        })?;
        (self.check)(&parsed)?;
        Ok(Some(parsed))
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
