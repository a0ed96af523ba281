//! What was said before the current request. After planning, that request is only "go ahead".

use aq_core::text::clip;
use serde::{Deserialize, Serialize};

const MAX_REQUESTS: usize = 4;
const MAX_REQUEST_CHARS: usize = 1_000;
const MAX_PLAN_CHARS: usize = 4_000;

/// The tags around a plan that an agent proposes in its reply.
const PLAN_TAGS: (&str, &str) = ("<proposed_plan>", "</proposed_plan>");

/// The word with which a user skips the review of a turn.
const SKIP_TAG: &str = "#noreview";

/// The recent part of a session. All of it is masked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Conversation {
    /// The user's requests, the current one last.
    requests: Vec<String>,
    /// The plan that the user accepted, and how many requests have followed.
    plan: Option<(String, usize)>,
    /// The reply of the last turn, if that changed nothing. The next request may be the answer to it.
    proposal: Option<String>,
    /// The proposal that the current request answers.
    answered: Option<String>,
    /// Digests of the prompts with the skip tag that the agent has scheduled for itself.
    own_prompts: Vec<String>,
}

impl Conversation {
    pub(super) fn add_request(&mut self, request: &str) {
        self.requests
            .push(clip(request, MAX_REQUEST_CHARS).into_owned());
        self.requests
            .drain(..self.requests.len().saturating_sub(MAX_REQUESTS + 1));
        self.answered = self.proposal.take();
        self.plan = self.plan.take().map(|(plan, age)| (plan, age + 1));
        self.plan.take_if(|(_, age)| *age > MAX_REQUESTS);
    }

    pub(super) fn accept_plan(&mut self, plan: &str) {
        self.plan = Some((clip(plan, MAX_PLAN_CHARS).into_owned(), 0));
    }

    /// Notes the reply of a turn that changed nothing.
    pub(super) fn propose(&mut self, reply: &str) {
        let plan = reply
            .split_once(PLAN_TAGS.0)
            .and_then(|(_, rest)| rest.split_once(PLAN_TAGS.1));
        let proposal = plan.map_or(reply, |(plan, _)| plan).trim();
        self.proposal = (!proposal.is_empty()).then(|| clip(proposal, MAX_PLAN_CHARS).into_owned());
    }

    /// The request that the current turn is for.
    pub(super) fn request(&self) -> &str {
        self.requests.last().map_or("", String::as_str)
    }

    /// For the reviewer, the most telling first. Empty in a session's first turn.
    pub(super) fn background(&self) -> String {
        let mut parts = Vec::new();
        if let Some((plan, _)) = &self.plan {
            parts.push(format!("The plan that the user accepted:\n{plan}"));
        }
        for request in self.requests.iter().rev().skip(1) {
            parts.push(format!(
                "An earlier request, which may be done already:\n{request}"
            ));
        }
        if let Some(proposal) = &self.answered {
            let position = parts.len().min(1);
            parts.insert(
                position,
                format!("The author's message that the request answers:\n{proposal}"),
            );
        }
        parts.join("\n\n")
    }

    /// Notes text that the agent gave a tool, and that the host may later send as a prompt.
    pub(super) fn note_own_prompt(&mut self, prompt: &str) {
        if has_skip_tag(prompt) {
            self.own_prompts
                .push(aq_core::short_digest([prompt.trim()]));
            self.own_prompts
                .drain(..self.own_prompts.len().saturating_sub(20));
        }
    }

    /// Whether `prompt` asks for no review, in the user's own words.
    pub(super) fn asks_to_skip(&self, prompt: &str) -> bool {
        has_skip_tag(prompt)
            && !self
                .own_prompts
                .contains(&aq_core::short_digest([prompt.trim()]))
    }
}

/// The tag counts as a word of its own. In code or in quotes it is only mentioned.
fn has_skip_tag(prompt: &str) -> bool {
    let outside_code = prompt.split("```").step_by(2);
    let mut words = outside_code.flat_map(str::split_whitespace);
    words.any(|word| {
        word.trim_matches(['.', ',', '!', ';', ':', '(', ')'])
            .eq_ignore_ascii_case(SKIP_TAG)
    })
}
