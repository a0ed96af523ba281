//! Audits a session's compactions, and gives back what they lost.

use anyhow::{Context as _, Result};
use autoreview_exchange::wire::Kind;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::mpsc;

use super::event::Agents;
use super::model::{Agent, HostModel};
use super::{Hook, chat};
use crate::compaction::{CompactionWatch, HOOK_TIMEOUT, Source};
use crate::engines::{self, Choice, EngineOverrides};
use crate::settings::Guard;

/// Audits the compaction that just ended, and says in a line how it went.
pub(super) async fn audit(
    hook: &Hook,
    session_file: Option<String>,
    agents: &Agents,
) -> Result<Option<String>> {
    if !hook.is_on(Guard::Compaction) {
        return Ok(None);
    }
    let mut settings = hook.settings.clone();
    settings.workspace_dir = settings
        .workspace_dir
        .or_else(|| hook.session.folder.clone());
    let audit = async {
        let source = source(hook, session_file.as_deref())?;
        watch(hook)
            .after(
                &settings,
                &source,
                None,
                || engine(hook, agents),
                async |chat, text| alert(hook, chat, text).await,
            )
            .await
    };
    Ok(Some(
        audit.await.context("the compaction was not audited")?.line,
    ))
}

/// The engine of the settings, or else the model that the host lends for reviews.
fn engine(hook: &Hook, agents: &Agents) -> Result<Choice> {
    let overrides = EngineOverrides {
        timeout: Some(HOOK_TIMEOUT),
        ..EngineOverrides::default()
    };
    // Remarks on which agent served belong to the record of a review, and there is none here.
    let (remarks, _) = mpsc::unbounded_channel();
    let reviewer = Agent::reviewer(hook, agents, remarks)?;
    match HostModel::new(hook, &reviewer, None) {
        Some(model) => engines::lent(&hook.context, &model.settings(hook, None), overrides, model),
        None => engines::choose(&hook.context, &hook.settings, overrides),
    }
}

/// The host does not store what is added to a prompt, so each prompt gets the note anew.
pub(super) fn note(hook: &Hook, request: &str) -> Option<String> {
    hook.is_on(Guard::Compaction)
        .then(|| watch(hook).note_for_prompt(request))?
}

pub(super) fn forget(hook: &Hook) {
    watch(hook).forget();
}

/// The session's transcript.
pub(super) fn source(hook: &Hook, session_file: Option<&str>) -> Result<Source> {
    let id = hook
        .session
        .id
        .as_deref()
        .context("OpenClaw did not say which session it is")?;
    Source::of_openclaw(&hook.context, session_file, hook.session.agent(), id)
}

/// Sends `text` through the host's own Telegram channel.
pub(super) async fn alert(hook: &Hook, chat: &str, text: &str) -> Result<()> {
    hook.guest
        .ask::<IgnoredAny>(
            Kind::Alert,
            &json!({"chat": chat, "text": chat::literal(text)}),
        )
        .await?;
    Ok(())
}

fn watch(hook: &Hook) -> CompactionWatch<'_> {
    CompactionWatch::new(&hook.context, &format!("openclaw:{}", hook.session.key))
}
