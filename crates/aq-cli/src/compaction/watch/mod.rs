//! What a host's hooks do around a compaction. Each hook is a process of its own, so the steps meet in a file.

use std::time::Duration;

use anyhow::{Context as _, Result};
use aq_core::os::{Store, Versioned};
use compact_score::{Audit, Auditor, Note};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{HOOK_TIMEOUT, Source, record, select};
use crate::engines::Choice;
use crate::settings::Settings;
use crate::{Context, terminal};

const KEEP: usize = 500;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// No host says when a compaction is abandoned, so one that takes longer counts as such.
const MAX_COMPACTING_SECONDS: i64 = 30 * 60;

/// The compactions of one conversation.
pub(crate) struct CompactionWatch<'a> {
    context: &'a Context,
    name: String,
}

/// An audited compaction, as a host passes it on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AuditMessage {
    /// One line for the user.
    pub line: String,
    /// What the agent should be given back, if anything.
    pub note: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct WatchState {
    compacting_since: Option<Timestamp>,
    /// The latest audit's id and result. It replaces the one before, whose losses it has looked for again.
    latest: Option<(String, AuditMessage)>,
    is_undelivered: bool,
    /// The latest note as a value, which later prompts can take lines from. Older files have only its text.
    #[serde(default)]
    note: Option<Note>,
}

impl Versioned for WatchState {
    const VERSION: u32 = 1;
}

impl<'a> CompactionWatch<'a> {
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
        let _ = self.update(|state| {
            state.compacting_since = Some(Timestamp::now());
            state.is_undelivered = false;
        });
        Ok(Auditor::with_masker(&source.read()?, self.context.masker()).standing_rules())
    }

    /// Whether a compaction has begun and is yet to be audited.
    pub(crate) fn is_compacting(&self) -> bool {
        let since = self.state().compacting_since;
        since.is_some_and(|since| {
            Timestamp::now().as_second() - since.as_second() < MAX_COMPACTING_SECONDS
        })
    }

    /// Audits and records the compaction that just ended, and keeps its note. `summary` is for a host that has yet
    /// to store it. `engine` is asked for only with `repairWithModel`.
    ///
    /// A host may report one compaction twice. The second time adds nothing, and calls no model.
    pub(crate) async fn after(
        &self,
        settings: &Settings,
        source: &Source,
        summary: Option<&str>,
        engine: impl FnOnce() -> Result<Choice>,
        send: impl AsyncFnOnce(&str, &str) -> Result<()>,
    ) -> Result<AuditMessage> {
        let audit = self.audit(source, summary).inspect_err(|_| {
            let _ = self.update(|state| state.compacting_since = None);
        })?;
        let mut line = line(&audit, settings.min_score_to_alert);
        let earlier = self.state();
        let is_repeat = earlier
            .latest
            .as_ref()
            .is_some_and(|(id, _)| *id == audit.id);
        let mut note = earlier
            .note
            .filter(|_| is_repeat)
            .unwrap_or_else(|| audit.note());
        // The note is stored first, so that it outlives a hook that is killed while a model or Telegram keeps it waiting.
        let mut stored = self.store_result(&audit, &line, &note);
        if settings.repair_with_model && !is_repeat && stored.is_ok() {
            let selected = select(&audit, engine(), settings, HOOK_TIMEOUT).await;
            note = selected.note;
            line.extend(selected.warning.map(|warning| format!(" {warning}")));
            stored = self.store_result(&audit, &line, &note);
        }
        let recorded = record(self.context, settings, source, &audit, send).await;
        let failures = [
            stored
                .context("The note cannot be given to the agent")
                .err(),
            recorded.report.context("No daily report").err(),
            recorded.alert.context("No alert").err(),
        ];
        for failure in failures.iter().flatten() {
            line += &format!(" {}.", terminal::describe(failure).replace('\n', " "));
        }
        if failures.iter().any(Option::is_some) {
            let _ = self.store_result(&audit, &line, &note);
        }
        Ok(AuditMessage {
            line,
            note: note.text(),
        })
    }

    fn store_result(&self, audit: &Audit, line: &str, note: &Note) -> Result<()> {
        self.update(|state| {
            let earlier = state.latest.take().filter(|(id, _)| *id == audit.id);
            state.compacting_since = None;
            state.is_undelivered |= earlier.is_none();
            // A second report of the compaction must not wipe a warning that the user has yet to see.
            let earlier_line = earlier
                .map(|(_, message)| message.line)
                .filter(|earlier| earlier.starts_with(line));
            let message = AuditMessage {
                line: earlier_line.unwrap_or_else(|| line.to_owned()),
                note: note.text(),
            };
            state.latest = Some((audit.id.clone(), message));
            state.note = Some(note.clone());
        })
    }

    /// The latest compaction, once. For a host that keeps what is injected in the agent's context.
    pub(crate) fn take(&self) -> Option<AuditMessage> {
        // Nearly every call ends here, without the lock.
        if !self.state().is_undelivered {
            return None;
        }
        let taken = self.update(|state| {
            state
                .latest
                .clone()
                .filter(|_| std::mem::take(&mut state.is_undelivered))
        });
        taken.ok()?.map(|(_, message)| message)
    }

    /// The latest compaction's note.
    pub(crate) fn note(&self) -> Option<String> {
        self.state().latest?.1.note
    }

    /// The note for a prompt in which the user says `request`. For a host that forgets what is injected, and so needs
    /// it in every prompt. What the user takes back leaves it for good, and work in progress is told only once.
    pub(crate) fn note_for_prompt(&self, request: &str) -> Option<String> {
        let state = self.state();
        let Some(stored) = state.note else {
            return state.latest?.1.note;
        };
        let mut note = stored.clone();
        note.drop_overridden(request);
        let text = note.text();
        note.drop_work_in_progress();
        if note != stored {
            // If this fails, the next prompt gets a little too much, which the note's opening allows for.
            let _ = self.update(|state| {
                if state.note.as_ref() == Some(&stored) {
                    state.note = Some(note);
                }
            });
        }
        text
    }

    /// Drops the note, when the user starts the conversation afresh.
    pub(crate) fn forget(&self) {
        let _ = self.store().and_then(|store| Ok(store.remove(&self.name)?));
    }

    fn audit(&self, source: &Source, summary: Option<&str>) -> Result<Audit> {
        let transcript = source.read()?;
        let auditor = Auditor::with_masker(&transcript, self.context.masker());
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
    fn state(&self) -> WatchState {
        self.store()
            .ok()
            .and_then(|store| store.load(&self.name).ok()?)
            .unwrap_or_default()
    }

    fn update<T>(&self, change: impl FnOnce(&mut WatchState) -> T) -> Result<T> {
        let store = self.store()?;
        let _lock = store.lock("notes", LOCK_WAIT)?;
        let mut state = self.state();
        let result = change(&mut state);
        store.save(&self.name, &state)?;
        // What was just saved stands, whatever becomes of older files.
        let _ = store.prune(KEEP, MAX_AGE);
        Ok(result)
    }

    fn store(&self) -> Result<Store> {
        Ok(self.context.state()?.sub("notes"))
    }
}

fn line(audit: &Audit, min_score: u8) -> String {
    let shortfall = if audit.is_below(min_score) {
        format!(", below the minimum of {min_score}")
    } else {
        String::new()
    };
    format!("aq: compaction {}{shortfall}.", audit.headline())
}

#[cfg(test)]
mod tests;
