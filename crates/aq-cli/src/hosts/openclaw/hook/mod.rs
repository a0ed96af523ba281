//! `aq hook openclaw`: answers one event of the plugin in `assets/openclaw/`.

mod calls;
mod chat;
mod compaction;
mod confined;
mod event;
mod fixer;
mod gate;
mod model;
mod mounts;
mod probe;
mod roles;
mod sandbox;
mod turns;

use std::time::Duration;

use anyhow::{Context as _, Result};
use autoreview_exchange::wire::{self, Guest};
use serde_json::{Value, json};

use self::event::{Event, Header, Session};
pub(crate) use self::model::{REVIEWER_AGENT, is_engine, with_provider};
pub(crate) use self::probe::Probed;
pub(crate) use self::sandbox::HELPER;
use crate::settings::{Guard, Settings};
use crate::{Context, terminal};

/// What is kept of the host's limit, for the plugin to end the fixer and send the reply.
const MARGIN: Duration = Duration::from_secs(30);

/// What every event is answered with.
struct Hook {
    /// Its working directory is the session's.
    context: Context,
    settings: Settings,
    session: Session,
    guest: Guest,
    /// How long the answer may take.
    time: Duration,
    /// Whether this is the helper inside a sandbox, and its host is the aq outside.
    is_confined: bool,
}

/// Reads the event from stdin and writes its result. A failure is a result too: `{"error": …}`.
pub(crate) async fn run(context: &Context) {
    let (guest, event) = match Guest::accept(tokio::io::stdin(), tokio::io::stdout()).await {
        Ok(accepted) => accepted,
        Err(error) => {
            let error = anyhow::Error::from(error)
                .context("no event from the plugin; run `aq install openclaw`");
            let result =
                json!({"version": wire::VERSION, "type": "result", "data": failure(&error)});
            // With stdout gone too there is nobody left to tell.
            let _ = terminal::print_raw(&format!("{result}\n"));
            return;
        }
    };
    let result = answer(context, &guest, event)
        .await
        .unwrap_or_else(|error| failure(&error));
    let _ = guest.finish(&result).await;
}

async fn answer(context: &Context, guest: &Guest, event: wire::Event) -> Result<Value> {
    let (header, event) =
        event::parse(event).context("the plugin is not this aq's; run `aq install openclaw`")?;
    let hook = Hook::new(context, guest.clone(), header)?;
    match event {
        Event::Prompt {
            request,
            is_automatic,
        } => {
            gate::start_turn(&hook);
            let note = compaction::note(&hook, &request);
            // A turn whose start is unknown says so at its end, and the note is due all the same.
            let outcome = turns::start(&hook, &request, is_automatic)
                .await
                .unwrap_or_default();
            let told: Vec<String> = note.into_iter().chain(outcome).collect();
            Ok(json!({"told": (!told.is_empty()).then(|| told.join("\n\n"))}))
        }
        Event::BeforeTool(call) => {
            // A call that is not tracked is reviewed all the same, so it need not be held up.
            let _ = turns::before_tool(&hook, &call);
            Ok(json!({"question": gate::question(&hook, &call).await}))
        }
        Event::AfterTool(call) => {
            gate::after_call(&hook, &call);
            turns::after_tool(&hook, &call).await.map(|()| json!({}))
        }
        Event::Spawned { .. } | Event::Returned { .. } => {
            turns::subagent(&hook, &event).await.map(|()| json!({}))
        }
        Event::End(end) => {
            let mut report = turns::end(&hook, &end).await?;
            report.summary = gate::end_turn(&hook, report.summary);
            Ok(json!(report))
        }
        Event::Compacted {
            session_file,
            agents,
        } => Ok(json!({"line": compaction::audit(&hook, session_file, &agents).await?})),
        Event::Reset {} => {
            compaction::forget(&hook);
            Ok(json!({}))
        }
        Event::Call(call) => {
            let reply = calls::run(&hook, call).await;
            Ok(json!({"reply": reply.json, "is_error": reply.is_error}))
        }
        Event::Refused { call, is_denied } => {
            calls::record_refusal(&hook, call, is_denied).await;
            Ok(json!({}))
        }
        Event::Probe(probe) => Ok(json!(probe::run(&hook, probe).await)),
    }
}

fn failure(error: &anyhow::Error) -> Value {
    json!({"error": terminal::describe(error)})
}

impl Hook {
    fn new(context: &Context, guest: Guest, header: Header) -> Result<Self> {
        let Header {
            settings,
            session,
            limit_ms,
            is_confined,
        } = header;
        let cwd = session
            .folder
            .as_ref()
            .map_or_else(|| context.cwd.clone(), |folder| context.cwd.join(folder));
        let context = Context {
            cwd,
            ..context.clone()
        };
        let settings = Settings::load(&context, settings)?;
        let time = Duration::from_millis(limit_ms).saturating_sub(MARGIN);
        Ok(Self {
            context,
            settings,
            session,
            guest,
            time,
            is_confined,
        })
    }

    fn is_on(&self, guard: Guard) -> bool {
        self.settings.enabled && self.settings.guards.contains(&guard)
    }

    /// Resolves when the plugin stops waiting, or the gateway is ended.
    fn stopped(&self) -> impl Future<Output = ()> + Send + 'static {
        let guest = self.guest.clone();
        async move {
            tokio::select! {
                _ = guest.stopped() => {}
                () = terminal::interrupted() => {}
            }
        }
    }
}
