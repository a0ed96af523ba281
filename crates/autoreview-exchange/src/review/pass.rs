//! Makes one pass: the call, its look-ups, one repair, and the attempt to refute what it found.

use std::borrow::Cow;
use std::collections::HashMap;

use aq_core::finding::{Finding, Priority};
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

/// The most findings in one answer. An answer with more is treated as unusable.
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

impl<'a> PassResult<'a> {
    fn new(pass: &'a Pass) -> Self {
        Self {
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
        }
    }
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
        let mut result = PassResult::new(pass);
        if let Err((failure, problem)) = self.review_and_verify(&mut result).await {
            result.failure = Some(failure);
            result.problem = Some(problem);
        }
        result
    }

    async fn review_and_verify(&self, result: &mut PassResult<'a>) -> Result<(), PassError> {
        self.review(result).await?;
        if self.options.verify && !result.findings.is_empty() {
            self.verify(result).await.map_err(|(failure, why)| {
                (failure, format!("the findings were not verified: {why}"))
            })?;
        }
        Ok(())
    }

    async fn review(&self, result: &mut PassResult<'a>) -> Result<(), PassError> {
        let pass = result.pass;
        let question = Question {
            request: &pass.request,
            key: "findings",
            last_line: &prompt::id_line(&pass.id),
            check: &|answer| check_review(answer, pass),
        };
        let reply: Reply<ReviewAnswer> = self.ask(question, result).await?;
        let answer = reply.parsed;
        self.accept_claims(answer.findings, result).await;
        result.prior = prior_statuses(&answer.prior);

        // A P1 accounts for the verdict "incorrect" even where the threshold does not let it block.
        let serious = self.options.max_priority.max(Priority::P1);
        let has_lost_a_claim = result.rejected.iter().any(|rejected| rejected.blocking);
        let has_blocking =
            has_lost_a_claim || result.findings.iter().any(|it| it.priority <= serious);
        result.is_adverse = answer.overall_correctness == Correctness::Incorrect && !has_blocking;
        result.is_complete = answer.review_completion == Completion::Complete && !reply.still_asks;
        result.has_answer = true;
        result.is_cached = reply.is_cached;
        result.model = reply.entry.model.clone();
        result.explanation = answer.overall_explanation;
        result.confidence = Some(answer.overall_confidence.clamp(0.0, 1.0));

        if reply.still_asks {
            result.problem = Some(STILL_ASKS.into());
        } else if !result.is_complete {
            result.problem =
                Some("the reviewer says that it did not read all of the change".into());
        } else if !has_lost_a_claim && !reply.is_cached {
            result.note = self.remember(&reply.request, &reply.entry);
        }
        Ok(())
    }

    /// Makes findings of the claims that quote real code, and rejects the others.
    async fn accept_claims(&self, claims: Vec<Value>, result: &mut PassResult<'a>) {
        let threshold = Some(self.options.max_priority);
        let dismissals = self.options.dismissals(self.change);
        let dismissals: Dismissals = dismissals.map(|it| (it.id.as_str(), it)).collect();
        let mut accepted = Vec::new();
        for value in claims {
            match claim::accept(&value, self.change, self.masker, &dismissals).await {
                Ok(claim) => accepted.push(claim),
                Err(reason) => result
                    .rejected
                    .push(Rejected::new(value, reason, threshold)),
            }
        }
        result.findings = anchor::distinct(dismissal::recognise(accepted, &dismissals));
    }

    /// Asks the model to refute the pass's findings, and rejects those that it does.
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
            let note = self.remember(&reply.request, &reply.entry);
            result.note = result.note.take().or(note);
        }
        for finding in std::mem::take(&mut result.findings) {
            match refutation(&reply.parsed, &finding) {
                Some(reason) => {
                    let claim = serde_json::to_value(&finding).unwrap_or_default();
                    let reason = format!("refuted: {reason}");
                    result.rejected.push(Rejected::new(claim, reason, None));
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
            let answered = match self.cached(&request, usable) {
                Some(answered) => Ok(answered),
                None => {
                    is_cached = false;
                    let usage = &mut result.usage;
                    self.call(&request, question.key, usable, &mut may_repair, usage)
                        .await
                }
            };
            let (entry, parsed) = match answered {
                Ok(answered) => answered,
                Err(error) => break Err(error),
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

    /// The cached answer to `request`, if there is one and it is `usable`.
    fn cached<P>(
        &self,
        request: &Request,
        usable: impl Fn(&Entry) -> Result<P, String>,
    ) -> Option<(Entry, P)> {
        let entry = self.options.cache.as_ref()?.get(request)?;
        let parsed = usable(&entry).ok()?;
        Some((entry, parsed))
    }

    /// Calls the model. If its answer is not `usable`, and `may_repair` is not yet used up, calls it once more.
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
                Err(complaint) if *may_repair => tracing::debug!(complaint, "asking again"),
                Err(complaint) => return Err((Failure::InvalidReport, complaint)),
            }
            *may_repair = false;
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
        let parsed = match T::deserialize(answer) {
            Ok(parsed) => parsed,
            Err(_) if asks => return Err(STILL_ASKS.to_owned()),
            Err(error) => return Err(format!("the answer does not fit the schema: {error}")),
        };
        (self.check)(&parsed)?;
        Ok(Some(parsed))
    }
}

/// Refuses an answer that fits the schema and still cannot be trusted.
fn check_review(answer: &ReviewAnswer, pass: &Pass) -> Result<(), String> {
    if !answer.pass_id.trim().eq_ignore_ascii_case(&pass.id) {
        return Err("the answer is not for this pass: its pass_id differs".into());
    }
    if answer.other.values().any(|list| list[0].is_object()) {
        return Err("the answer lists something outside `findings`, which may be findings".into());
    }
    if answer.findings.len() > MAX_CLAIMS {
        return Err(format!(
            "the answer has over {MAX_CLAIMS} findings; split the review by path"
        ));
    }
    Ok(())
}

/// What the model says of each earlier finding. If it contradicts itself, the finding stays open.
fn prior_statuses(answers: &[Value]) -> HashMap<String, PriorStatus> {
    let mut statuses = HashMap::new();
    for value in answers {
        let Ok(PriorAnswer { id, status }) = PriorAnswer::deserialize(value) else {
            continue;
        };
        let said = statuses.entry(id).or_insert(status);
        if *said != status {
            *said = PriorStatus::Open;
        }
    }
    statuses
}

/// Why `finding` does not hold, if every verdict on it says so.
fn refutation<'a>(answer: &'a VerifyAnswer, finding: &Finding) -> Option<&'a str> {
    let mut verdicts = answer.verdicts.iter().filter(|it| it.id == finding.id);
    let first = verdicts.next()?;
    let holds = first.holds || verdicts.any(|it| it.holds);
    (!holds).then_some(&first.reason)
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
