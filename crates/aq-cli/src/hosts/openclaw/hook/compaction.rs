//! Audits a session's compactions, and gives back what they lost.

use anyhow::{Context as _, Result};
use autoreview_exchange::wire::Kind;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Hook, chat};
use crate::compaction::{Source, Watch};
use crate::settings::Guard;

/// Audits the compaction that just ended, and says in a line how it went.
pub(super) async fn audit(hook: &Hook, session_file: Option<String>) -> Result<Option<String>> {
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
            .after(&settings, &source, None, async |chat, text| {
                alert(hook, chat, text).await
            })
            .await
    };
    Ok(Some(
        audit.await.context("the compaction was not audited")?.line,
    ))
}

/// The host does not store what is added to a prompt, so each prompt gets the note anew.
pub(super) fn note(hook: &Hook) -> Option<String> {
    hook.is_on(Guard::Compaction).then(|| watch(hook).note())?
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

fn watch(hook: &Hook) -> Watch<'_> {
    Watch::new(&hook.context, &format!("openclaw:{}", hook.session.key))
}
