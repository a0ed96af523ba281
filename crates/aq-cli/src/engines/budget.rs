//! `maxTokensPerDay`.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context as _, Result};
use aq_core::model::{ModelError, Usage};

use crate::Context;
use crate::history::History;
use crate::settings::Settings;

/// The day's cap, against what had been spent when this run began and what it has spent since.
#[derive(Debug)]
pub(super) struct Budget {
    cap: Option<u64>,
    spent: AtomicU64,
}

impl Budget {
    pub(super) fn open(context: &Context, settings: &Settings) -> Result<Self> {
        let cap = settings.max_tokens_per_day;
        let today = cap.map(|_| History::open(context)?.today()).transpose();
        let today = today.context("`maxTokensPerDay` is set, and today's usage cannot be read")?;
        Ok(Self {
            cap,
            spent: today.unwrap_or_default().tokens().into(),
        })
    }

    pub(super) fn check(&self) -> Result<(), ModelError> {
        let spent = self.spent.load(Ordering::Relaxed);
        match self.cap {
            Some(cap) if spent >= cap => Err(ModelError::Unavailable(format!(
                "{spent} tokens were spent today, and `maxTokensPerDay` is {cap}; raise it, or wait until midnight"
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn spend(&self, usage: Usage) {
        self.spent
            .update(Ordering::Relaxed, Ordering::Relaxed, |spent| {
                spent.saturating_add(usage.tokens())
            });
    }
}
