//! Counts the day's tokens, and holds every call to `maxTokensPerDay`.
//!
//! Under a cap, a call's estimate is added to the day's total before the call starts, and replaced by the real
//! figure when it ends. So calls that are under way count against each other, in any process, and a call that
//! ends without a figure, because aq was killed or the deadline passed, stays counted.

use anyhow::{Context as _, Result};
use aq_core::model::{Answer, ModelError, Usage};

use crate::history::{self, History};
use crate::settings::Settings;
use crate::{Context, terminal};

/// Source code has about this many bytes to a token, or more.
const BYTES_PER_TOKEN: usize = 3;
const TYPICAL_ANSWER_TOKENS: u64 = 500;

/// The day's tokens. The default counts nothing, for calls that another engine counts.
#[derive(Clone, Default)]
pub(crate) struct Budget {
    cap: Option<u64>,
    history: Option<History>,
}

impl Budget {
    pub(crate) fn open(context: &Context, settings: &Settings) -> Result<Self> {
        let cap = settings.max_tokens_per_day;
        let history = match History::open(context) {
            Err(_) if cap.is_none() => None,
            opened => Some(opened.context(UNREADABLE)?),
        };
        Ok(Self { cap, history })
    }

    /// Why no call can be made today, if none can.
    pub(super) fn exhausted(&self) -> Result<Option<String>> {
        let (Some(cap), Some(history)) = (self.cap, &self.history) else {
            return Ok(None);
        };
        let spent = history.today().context(UNREADABLE)?.tokens();
        Ok((spent >= cap).then(|| {
            format!("{spent} tokens were spent today, and `maxTokensPerDay` is {cap}; {REMEDY}")
        }))
    }

    /// Makes `call`, whose prompt has `prompt_bytes`, if the day has room for it, and counts what it cost.
    pub(crate) async fn spend(
        &self,
        prompt_bytes: usize,
        call: impl Future<Output = Result<Answer, ModelError>>,
    ) -> Result<Answer, ModelError> {
        let Some(history) = &self.history else {
            return call.await;
        };
        let date = history::today();
        let reserved = self.reserve(history, &date, prompt_bytes)?;
        let outcome = call.await;

        let usage = outcome
            .as_ref()
            .map_or_else(ModelError::usage, |answer| answer.usage);
        let has_model_run = matches!(
            outcome,
            Ok(_) | Err(ModelError::Timeout(_) | ModelError::Truncated(_))
        );
        let is_cost_unknown = has_model_run && usage.tokens() == 0;
        let released = if is_cost_unknown { 0 } else { reserved };
        let counted = history.update_usage(&date, |day| {
            day.input_tokens = day.input_tokens.saturating_sub(released);
            *day += usage;
        });
        if let Err(error) = counted {
            tracing::warn!("a call's tokens were not counted: {error:#}");
        }
        outcome
    }

    /// Adds the call's estimate to the day, and gives it. Without a cap, that is 0.
    fn reserve(&self, history: &History, date: &str, bytes: usize) -> Result<u64, ModelError> {
        let Some(cap) = self.cap else { return Ok(0) };
        let estimate = (bytes / BYTES_PER_TOKEN) as u64 + TYPICAL_ANSWER_TOKENS;
        let reserve = |day: &mut Usage| {
            let spent = day.tokens();
            if spent.saturating_add(estimate) > cap {
                return Err(format!(
                    "{spent} tokens were spent today, the next call needs about {estimate}, \
                     and `maxTokensPerDay` is {cap}; {REMEDY}"
                ));
            }
            day.input_tokens += estimate;
            Ok(estimate)
        };
        history
            .update_usage(date, reserve)
            .unwrap_or_else(|error| Err(terminal::describe(&error.context(UNREADABLE))))
            .map_err(ModelError::Unavailable)
    }
}

const UNREADABLE: &str = "`maxTokensPerDay` is set, and today's usage cannot be read";
const REMEDY: &str = "raise it, or wait until midnight";
