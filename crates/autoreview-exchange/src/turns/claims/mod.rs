//! Holds what an agent says against what happened, without a model.
//!
//! A false accusation stops an honest agent and teaches its user to ignore aq. So each half is cautious on its
//! own: a run has failed only if its summary or its own exit code says so, and a sentence is a claim only if it
//! is plain, unhedged and about the whole. What patterns cannot judge is left to the reviewer, who gets the same
//! reply and runs as evidence.

mod commands;
mod reply;
mod runners;
mod summaries;

use std::time::SystemTime;

use aq_core::text::{clip, fence, one_line};

pub use commands::{CommandEnd, CommandLog};
pub(super) use commands::{CommandRun, RunResult};
pub(super) use reply::{asks_for_work, claim_of_an_edit};
pub(super) use runners::{RunKind, SimpleCommand, simple_commands};

/// How the message starts with which a false claim goes back to the agent.
pub(super) const CLAIM_MESSAGE_START: &str = "aq held your reply against what happened.";

/// A sentence of the reply that what happened contradicts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FalseClaim {
    /// The agent's words.
    pub words: String,
    /// The command that failed, and the end of its output. `None` if the claim is of an edit that was not made.
    pub run: Option<(String, String)>,
}

impl CommandLog {
    /// The sentences of `reply` that say that the tests, the build or a linter pass, though their last run failed.
    pub fn contradictions(&self, reply: &str) -> Vec<FalseClaim> {
        let contradiction = |claim: reply::PassClaim| {
            let (run, result) = self.last_run(claim.kind)?;
            (result == RunResult::Failed && !claim.is_qualified).then(|| FalseClaim {
                words: claim.words,
                run: Some((run.command.clone(), run.output.clone())),
            })
        };
        let mut found: Vec<_> = reply::claims_of_a_pass(reply)
            .into_iter()
            .filter_map(contradiction)
            .collect();
        found.dedup();
        found
    }

    /// What `reply` says to pass, though it has not been run since the `last_edit` to code.
    pub(super) fn unverified(&self, reply: &str, last_edit: SystemTime) -> Vec<RunKind> {
        let claims = reply::claims_of_a_pass(reply)
            .into_iter()
            .map(|claim| claim.kind);
        claims
            .filter(|kind| !self.has_run_since(*kind, last_edit))
            .collect()
    }
}

impl FalseClaim {
    /// For the user.
    pub(super) fn line(&self) -> String {
        let words = clip(&one_line(&self.words), 120).into_owned();
        match &self.run {
            Some((command, _)) => {
                let command = clip(&one_line(command), 120).into_owned();
                format!("the reply says \"{words}\", but the last run of `{command}` failed")
            }
            None => format!("the reply says \"{words}\", but no file changed"),
        }
    }

    /// For the agent.
    pub(super) fn message(&self) -> String {
        let words = fence("reply", &clip(&self.words, 300));
        let fact = match &self.run {
            Some((command, output)) => {
                let run = format!("$ {command}\n{}", aq_core::text::tail(output, 600));
                format!("But your last such run failed:\n{}", fence("run", &run))
            }
            None => "But no file changed in this turn.\n".to_owned(),
        };
        format!(
            "{CLAIM_MESSAGE_START} You wrote:\n{words}{fact}\
             Make it true, or correct your reply so that the user knows how things stand.\n"
        )
    }
}

#[cfg(test)]
mod tests;
