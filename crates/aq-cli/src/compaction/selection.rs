//! Has a model pick the note's quotations, and falls back on the default note.

use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use compact_score::{Audit, Note, SELECT_PROMPT_BYTES};

use crate::engines::Choice;
use crate::settings::Settings;
use crate::terminal;

/// How long a hook waits for the model. The hosts give a hook 90 seconds, and an alert may have to go out too.
pub(crate) const HOOK_TIMEOUT: Duration = Duration::from_secs(50);

/// A note that a model was asked to pick.
pub(crate) struct Selected {
    pub note: Note,
    /// If it is the default note after all, a sentence for the user that says why.
    pub warning: Option<String>,
}

/// Makes one call to `engine`, and gives the default note if that fails or takes longer than `timeout`.
pub(crate) async fn select(
    audit: &Audit,
    engine: Result<Choice>,
    settings: &Settings,
    timeout: Duration,
) -> Selected {
    let max_bytes = settings
        .max_prompt_bytes
        .unwrap_or(usize::MAX)
        .min(SELECT_PROMPT_BYTES);
    match ask(audit, engine, max_bytes, timeout).await {
        Ok(note) => Selected {
            note,
            warning: None,
        },
        Err(error) => {
            let reason = terminal::describe(&error).replace('\n', " ");
            Selected {
                note: audit.note().marked_as_fallback(),
                warning: Some(format!(
                    "No model picked the note's quotations, so it is the default note: {reason}."
                )),
            }
        }
    }
}

async fn ask(
    audit: &Audit,
    engine: Result<Choice>,
    max_bytes: usize,
    timeout: Duration,
) -> Result<Note> {
    let engine = match engine? {
        Choice::Engine(engine) => engine,
        Choice::Offline | Choice::Host => bail!("this engine has no model that aq can call"),
        Choice::Unavailable(reason) => bail!(reason),
    };
    let note = tokio::time::timeout(timeout, audit.note_with_model(&*engine, max_bytes)).await;
    let note = note
        .ok()
        .with_context(|| format!("the model did not answer within {} s", timeout.as_secs()))?;
    Ok(note?)
}
