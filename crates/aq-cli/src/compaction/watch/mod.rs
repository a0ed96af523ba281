//! What a host's hooks do around a compaction. Each hook is a process of its own, so the steps meet in a file.

use std::time::Duration;

use anyhow::{Context as _, Result};
use aq_core::os::{Store, Versioned};
use compact_score::{Audit, Auditor};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Source, record};
use crate::settings::Settings;
use crate::{Context, terminal};

const KEEP: usize = 500;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// No host says when a compaction is abandoned, so one that takes longer counts as such.
const MAX_COMPACTING_SECONDS: i64 = 30 * 60;

/// The compactions of one conversation.
pub(crate) struct Watch<'a> {
    context: &'a Context,
    name: String,
}

/// An audited compaction, as a host passes it on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checked {
    /// One line for the user.
    pub line: String,
    /// What the agent should be given back, if anything.
    pub note: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    compacting_since: Option<Timestamp>,
    /// The latest audit's id and result. It replaces the one before, whose losses it has looked for again.
    latest: Option<(String, Checked)>,
    is_undelivered: bool,
}

impl Versioned for Memory {
    const VERSION: u32 = 1;
}

impl<'a> Watch<'a> {
    /// `session` is any text that names the conversation, and no other.
    pub(crate) fn new(context: &'a Context, session: &str) -> Self {
        Self {
            context,
            name: aq_core::short_digest([session]),
        }
    }

    /// Notes that a compaction begins, and quotes the user's standing constraints for the summariser.
    pub(crate) fn before(&self, source: &Source) -> Result<Option<String>> {
        // The constraints are worth naming even if nothing can be remembered, which `after` reports.
        let _ = self.update(|memory| {
            memory.compacting_since = Some(Timestamp::now());
            memory.is_undelivered = false;
        });
        Ok(Auditor::with_masker(&source.read()?, self.context.env.masker()).standing_rules())
    }

    /// Whether a compaction has begun and is yet to be audited.
    pub(crate) fn is_compacting(&self) -> bool {
        let since = self.memory().compacting_since;
        since.is_some_and(|since| {
            Timestamp::now().as_second() - since.as_second() < MAX_COMPACTING_SECONDS
        })
    }

    /// Audits and records the compaction that just ended, and keeps its note. `summary` is for a host that has yet
    /// to store it. A host may report one compaction twice: the second time adds nothing.
    pub(crate) async fn after(
        &self,
        settings: &Settings,
        source: &Source,
        summary: Option<&str>,
        send: impl AsyncFnOnce(&str, &str) -> Result<()>,
    ) -> Result<Checked> {
        let audit = self.audit(source, summary).inspect_err(|_| {
            let _ = self.update(|memory| memory.compacting_since = None);
        })?;
        let mut checked = Checked {
            line: line(&audit, settings.min_score_to_alert),
            note: audit.repair_note(),
        };
        // The note comes first, so that it outlives a hook that is killed while Telegram keeps it waiting.
        let kept = self.update(|memory| {
            memory.compacting_since = None;
            memory.is_undelivered |= memory.latest.as_ref().is_none_or(|(id, _)| *id != audit.id);
            memory.latest = Some((audit.id.clone(), checked.clone()));
        });
        let recorded = record(self.context, settings, source, &audit, send).await;
        let failures = [
            kept.context("The note cannot be given to the agent").err(),
            recorded.report.context("No daily report").err(),
            recorded.alert.context("No alert").err(),
        ];
        for failure in failures.iter().flatten() {
            checked.line += &format!(" {}.", terminal::describe(failure).replace('\n', " "));
        }
        if failures.iter().any(Option::is_some) {
            let _ = self.update(|memory| memory.latest = Some((audit.id, checked.clone())));
        }
        Ok(checked)
    }

    /// The latest compaction, once. For a host that keeps what is injected in the agent's context.
    pub(crate) fn take(&self) -> Option<Checked> {
        // Nearly every call ends here, without the lock.
        if !self.memory().is_undelivered {
            return None;
        }
        let taken = self.update(|memory| {
            memory
                .latest
                .clone()
                .filter(|_| std::mem::take(&mut memory.is_undelivered))
        });
        taken.ok()?.map(|(_, checked)| checked)
    }

    /// The latest compaction's note. For a host that forgets what is injected, and so needs it in every prompt.
    pub(crate) fn note(&self) -> Option<String> {
        self.memory().latest?.1.note
    }

    /// Drops the note, when the user starts the conversation afresh.
    pub(crate) fn forget(&self) {
        let _ = self.store().and_then(|store| Ok(store.remove(&self.name)?));
    }

    fn audit(&self, source: &Source, summary: Option<&str>) -> Result<Audit> {
        let transcript = source.read()?;
        let auditor = Auditor::with_masker(&transcript, self.context.env.masker());
        let audit = summary
            .map(|summary| auditor.summary(summary))
            .or_else(|| auditor.latest());
        audit.with_context(|| {
            format!(
                "{} holds no compaction yet; run `aq compact-audit` later",
                source.label()
            )
        })
    }

    /// A file that cannot be read is as good as none: the next audit rebuilds it from the transcript.
    fn memory(&self) -> Memory {
        self.store()
            .ok()
            .and_then(|store| store.load(&self.name).ok()?)
            .unwrap_or_default()
    }

    fn update<T>(&self, change: impl FnOnce(&mut Memory) -> T) -> Result<T> {
        let store = self.store()?;
        let _lock = store.lock("notes", LOCK_WAIT)?;
        let mut memory = self.memory();
        let result = change(&mut memory);
        store.save(&self.name, &memory)?;
        // What was just saved stands, whatever becomes of older files.
        let _ = store.prune(KEEP, MAX_AGE);
        Ok(result)
    }

    fn store(&self) -> Result<Store> {
        Ok(self.context.state()?.sub("notes"))
    }
}

fn line(audit: &Audit, min_score: u8) -> String {
    let verdict = if audit.is_below(min_score) {
        format!(", below the minimum of {min_score}")
    } else {
        String::new()
    };
    format!("aq: compaction {}{verdict}.", audit.headline())
}

#[cfg(test)]
mod tests;
