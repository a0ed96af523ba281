//! Fits the audit of a compaction to the order in which each host reports one.
//!
//! Codex has stored its summary by the time that context can be added. Claude Code has not: it shows the summary
//! just before that moment by accident, and just after it by design. Should the first cease, the note goes with the
//! next prompt or tool result.

use anyhow::{Context as _, Result};
use aq_core::os::work_tree_root;
use optimizer_gate::Host;

use super::Hook;
use super::answer::{Answer, failure_line};
use crate::compaction::{AuditMessage, CompactionWatch, HOOK_TIMEOUT, Source, send_to_telegram};
use crate::engines::{self, EngineOverrides};
use crate::settings::Guard;

const NOT_AUDITED: &str = "the compaction was not audited";
const NOT_YET: &str =
    "aq: the compaction is not audited yet. If no result follows, run `aq compact-audit`.";

impl Hook<'_> {
    /// Names the user's standing rules to the summariser. Only Claude Code's listens.
    pub(super) fn before_compaction(&self) -> Answer {
        let watch = self
            .watch()
            .filter(|_| self.agent.host() == Host::ClaudeCode);
        // Whatever is printed here reaches the model, so a failure is left for the audit to report.
        let rules = watch.and_then(|watch| watch.before(&self.source().ok()?).ok()?);
        rules.map_or(Answer::Nothing, Answer::Plain)
    }

    pub(super) async fn summarised(&self, summary: &str) -> Answer {
        if let Some(watch) = self.watch().filter(CompactionWatch::is_compacting) {
            // The user would not see an answer here. The next hook finds no result, and says so.
            let _ = self.audit(&watch, Some(summary)).await;
        }
        Answer::Nothing
    }

    pub(super) async fn resuming(&self) -> Answer {
        let Some(watch) = self.watch() else {
            return Answer::Nothing;
        };
        if self.agent.host() == Host::ClaudeCode {
            return watch
                .take()
                .map_or_else(|| Answer::Tell(NOT_YET.into()), Answer::from);
        }
        match self.audit(&watch, None).await {
            Ok(message) => watch.take().unwrap_or(message).into(),
            Err(error) => Answer::failure(NOT_AUDITED, &error),
        }
    }

    /// Claude Code shows this answer as it is printed, and only after `/compact`.
    pub(super) async fn after_compaction(&self, summary: &str) -> Answer {
        let Some(watch) = self.watch() else {
            return Answer::Nothing;
        };
        match self.audit(&watch, Some(summary)).await {
            Ok(message) if watch.note() == message.note => Answer::Nothing,
            // It could not be kept, so no other hook will speak of it.
            Ok(message) => Answer::Plain(message.line),
            Err(error) => Answer::Plain(failure_line(NOT_AUDITED, &error)),
        }
    }

    /// The result of the last compaction, unless it has been delivered.
    pub(super) fn waiting_note(&self) -> Answer {
        let watch = self.watch().filter(|_| self.event.subagent.is_none());
        watch
            .and_then(|watch| watch.take())
            .map_or(Answer::Nothing, Answer::from)
    }

    async fn audit(
        &self,
        watch: &CompactionWatch<'_>,
        summary: Option<&str>,
    ) -> Result<AuditMessage> {
        let send = async |chat: &str, text: &str| send_to_telegram(&self.context, chat, text).await;
        let overrides = EngineOverrides {
            session: Some(engines::Session {
                engine: self.agent.engine(),
                transcript: self.event.transcript.as_deref(),
                model: self.event.model.as_deref(),
            }),
            root: work_tree_root(&self.context.cwd),
            timeout: Some(HOOK_TIMEOUT),
            ..EngineOverrides::default()
        };
        let engine = || engines::choose(&self.context, &self.settings, overrides);
        watch
            .after(&self.settings, &self.source()?, summary, engine, send)
            .await
    }

    fn watch(&self) -> Option<CompactionWatch<'_>> {
        let is_on = self.is_on(Guard::Compaction) && !engines::is_nested(&self.context);
        is_on.then(|| {
            CompactionWatch::new(
                &self.context,
                &format!("{}:{}", self.agent.host(), self.event.session),
            )
        })
    }

    fn source(&self) -> Result<Source> {
        let path = self
            .event
            .transcript
            .as_ref()
            .context("the host keeps no transcript of this session")?;
        Ok(Source::file(&self.context.cwd.join(path)))
    }
}

impl From<AuditMessage> for Answer {
    fn from(AuditMessage { line, note }: AuditMessage) -> Self {
        match note {
            Some(note) => Self::Restore { line, note },
            None => Self::Tell(line),
        }
    }
}
