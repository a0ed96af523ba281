//! Puts an audit on the record: the daily notes, `aq log` and an alert, each once for a compaction.

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use aq_core::os::{Store, Versioned};
use aq_core::secrets;
use compact_score::telegram::Bot;
use compact_score::{Audit, daily};
use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};

use super::{Source, render};
use crate::Context;
use crate::history::Run;
use crate::settings::{Guard, Settings};

const KEEP: usize = 5000;
const MAX_AGE: Duration = Duration::from_secs(365 * 24 * 3600);
const LOCK_WAIT: Duration = Duration::from_secs(10);

/// What became of each part. A part that fails does not stop the others.
pub(crate) struct Recorded {
    /// The daily notes that the report was added to, if there is a workspace and it was not in them already.
    pub report: Result<Option<std::path::PathBuf>>,
    /// Whether an alert went out.
    pub alert: Result<bool>,
}

/// Says, by being there, that something was done for a compaction.
#[derive(Serialize, Deserialize)]
struct Marker;

impl Versioned for Marker {
    const VERSION: u32 = 1;
}

/// Records `audit`. If it is below `minScoreToAlert` and a chat is set, `send` gets the chat's id and the alert's text.
pub(crate) async fn record(
    context: &Context,
    settings: &Settings,
    source: &Source,
    audit: &Audit,
    send: impl AsyncFnOnce(&str, &str) -> Result<()>,
) -> Recorded {
    let (label, min_score) = (source.label(), settings.min_score_to_alert);
    let report = match &settings.workspace_dir {
        // It would stand for whichever repository a hook happens to run in.
        Some(workspace) if workspace.is_relative() => Err(anyhow!(
            "`workspaceDir` is a relative path; make it start with `/` or `~/`"
        )),
        Some(workspace) => daily::append(workspace, audit, &label, ZonedDateTime::now().datetime())
            .map_err(Into::into),
        None => Ok(None),
    };
    // Without a state folder, recording the run reports that itself.
    if claim(context, &format!("{}-logged", audit.id)).unwrap_or(true) {
        run(context, source, audit, min_score).record(context);
    }
    let alert = async {
        let Some(chat) = settings
            .telegram_chat_id
            .as_deref()
            .filter(|_| audit.is_below(min_score))
        else {
            return Ok(false);
        };
        let name = format!("{}-alerted", audit.id);
        // An alert twice is better than none, so a state folder that cannot be used does not hold it back.
        if !claim(context, &name).unwrap_or(true) {
            return Ok(false);
        }
        let sent = send(chat, &audit.alert(&label, min_score)).await;
        if sent.is_err() {
            let _ = store(context).and_then(|store| Ok(store.remove(&name)?));
        }
        sent.map(|()| true)
    };
    Recorded {
        report,
        alert: alert.await,
    }
}

/// Sends `text` as the bot whose token is in the environment.
pub(crate) async fn send_to_telegram(context: &Context, chat: &str, text: &str) -> Result<()> {
    let token = context
        .env
        .get("TELEGRAM_BOT_TOKEN")
        .context("TELEGRAM_BOT_TOKEN is not set")?;
    let bot = Bot::new(token).context("TELEGRAM_BOT_TOKEN cannot be used")?;
    let bot = match context.env.get("TELEGRAM_API_ROOT") {
        Some(root) => bot.at(root),
        None => bot,
    };
    Ok(bot.send(chat, text).await?)
}

/// Whether this is the first process to ask for `name`.
fn claim(context: &Context, name: &str) -> Result<bool> {
    let store = store(context)?;
    let _lock = store.lock("claims", LOCK_WAIT)?;
    if store.load::<Marker>(name)?.is_some() {
        return Ok(false);
    }
    store.save(name, &Marker)?;
    store.prune(KEEP, MAX_AGE)?;
    Ok(true)
}

fn store(context: &Context) -> Result<Store> {
    Ok(context.state()?.sub("compactions"))
}

fn run(context: &Context, source: &Source, audit: &Audit, min_score: u8) -> Run {
    let outcome = match audit.score {
        None => "not-checked",
        Some(_) if audit.is_below(min_score) => "failed",
        Some(_) => "passed",
    };
    let subject = secrets::mask(&context.cwd.join(&source.path).to_string_lossy()).into_owned();
    let mut run = Run::new(
        Guard::Compaction,
        subject.as_ref(),
        outcome,
        audit.headline(),
    );
    run.text = anstream::adapter::strip_str(&render::audit(audit, min_score)).to_string();
    run.detail = serde_json::json!({
        "session": source.session(),
        "index": audit.index,
        "line": audit.line,
        "status": audit.status,
        "score": audit.score,
        "lost": audit.lost().into_iter().take(render::MAX_LOSSES).collect::<Vec<_>>(),
    });
    run
}
