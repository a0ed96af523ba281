//! Translates between MCP's requests and the table of tools.

use std::sync::Arc;
use std::time::Duration;

use optimizer_gate::Host;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    MetaObject, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::{RwLock, mpsc};

use super::approval::{Client, OpenQuestions};
use super::large_results;
use crate::Context;
use crate::compaction::calling_session;
use crate::settings::{Guard, Settings};
use crate::tools::{self, Caller, Effect, Reply};

/// A model can think for minutes, and clients give up on a call that stays silent.
const HEARTBEAT: Duration = Duration::from_secs(15);

type Request = RequestContext<RoleServer>;

#[derive(Clone)]
pub(super) struct Server {
    context: Arc<Context>,
    questions: Arc<OpenQuestions>,
    running: Arc<RwLock<()>>,
}

impl Server {
    pub(super) fn new(context: Context) -> Self {
        Self {
            context: Arc::new(context),
            questions: Arc::default(),
            running: Arc::default(),
        }
    }

    /// Each call holds this for reading until it has ended.
    pub(super) fn running(&self) -> Arc<RwLock<()>> {
        self.running.clone()
    }

    /// They are read for each request, because a server outlives many edits to them.
    fn settings(&self, request: &Request) -> anyhow::Result<Settings> {
        let mut settings = self.context.settings()?;
        if let Some(host) = host(request) {
            crate::hosts::narrow_guards(
                &self.context,
                host,
                &self.context.cwd,
                &mut settings.guards,
            );
        }
        Ok(settings)
    }

    async fn answer(
        &self,
        tool: &tools::Tool,
        call: CallToolRequestParams,
        request: &Request,
        progress: &(dyn Fn(&str) + Sync),
    ) -> CallToolResponse {
        let settings = match self.settings(request) {
            Ok(settings) => settings,
            Err(error) => return response(Reply::failure("settings", &error)),
        };
        let session = match tool.guard {
            Guard::Compaction => calling_session(&self.context, &request.meta).await,
            _ => None,
        };
        let caller = Caller {
            context: &self.context,
            settings: &settings,
            host: host(request),
            model: None,
            sandbox: None,
            session,
            progress,
            max_reply_bytes: tools::MAX_REPLY_BYTES,
        };
        let client = Client::of(request, &call, &self.questions);
        let arguments = Value::Object(call.arguments.unwrap_or_default());
        if client.needs_round_trip()
            && let Some(question) = tools::question(tool.name, &arguments, &caller).await
            && let Some(asking) = self.questions.open(&question)
        {
            return asking.into();
        }
        // A change that has begun is finished or undone, and never left halfway. Its question can be cancelled.
        let reply = tokio::select! {
            reply = tools::call(tool.name, arguments, &caller, &client) => reply,
            () = request.ct.cancelled(), if tool.effect == Effect::ReadOnly => {
                Reply::failure("cancelled", &anyhow::anyhow!("the call was cancelled, so nothing was checked"))
            }
        };
        response(match caller.host {
            Some(Host::ClaudeCode) => large_results::within_limit(&self.context, reply),
            _ => reply,
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("aq", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        request: Request,
    ) -> Result<ListToolsResult, ErrorData> {
        // Broken settings are explained by the first call, where somebody will read it.
        let settings = self.settings(&request).unwrap_or_default();
        Ok(ListToolsResult::with_all_items(
            tools::offered(&settings).map(describe).collect(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        request: Request,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = tools::TOOLS.iter().find(|tool| tool.name == call.name) else {
            return Err(ErrorData::invalid_params(
                format!("there is no tool {:?}", call.name),
                None,
            ));
        };
        let (sender, steps) = mpsc::unbounded_channel();
        let server = self.clone();
        let own_request = request.clone();
        let runtime = Handle::current();
        let running = self.running.clone().read_owned().await;
        // On a thread of its own, reading a long transcript holds up no other call.
        let work = tokio::task::spawn_blocking(move || {
            let _running = running;
            let progress = |step: &str| drop(sender.send(step.to_owned()));
            runtime.block_on(server.answer(tool, call, &own_request, &progress))
        });
        report_progress(&request, tool.title, steps).await;
        work.await
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}

/// Passes each step on, if the client wants that, until the call has ended.
async fn report_progress(
    request: &Request,
    title: &str,
    mut steps: mpsc::UnboundedReceiver<String>,
) {
    let Some(token) = request.meta.get_progress_token() else {
        return;
    };
    let mut message = title.to_owned();
    for count in 1_u32.. {
        match tokio::time::timeout(HEARTBEAT, steps.recv()).await {
            Ok(Some(step)) => message = step,
            Ok(None) => return,
            Err(_) => {}
        }
        let progress =
            ProgressNotificationParam::new(token.clone(), count.into()).with_message(&message);
        if request.ct.is_cancelled() || request.peer.notify_progress(progress).await.is_err() {
            return;
        }
    }
}

/// The host that the client says it is.
fn host(request: &Request) -> Option<Host> {
    let name = request.client_info()?.name;
    let names = [
        ("claude-code", Host::ClaudeCode),
        ("codex", Host::Codex),
        ("openclaw", Host::OpenClaw),
    ];
    names
        .into_iter()
        .find_map(|(start, host)| name.starts_with(start).then_some(host))
}

fn describe(tool: &tools::Tool) -> Tool {
    let is_destructive = tool.effect == Effect::Destructive;
    let annotations = ToolAnnotations::new()
        .read_only(!is_destructive)
        .destructive(is_destructive)
        .open_world(tool.guard == Guard::Review);
    let described = Tool::new(tool.name, tool.description, tool.schema())
        .with_title(tool.title)
        .with_annotations(annotations);
    let mut meta = serde_json::Map::new();
    meta.insert(
        "anthropic/maxResultSizeChars".into(),
        large_results::MAX_CHARS.into(),
    );
    if is_destructive {
        // Claude Code lets a hook answer an elicitation. With this it shows a prompt that no hook or mode can skip.
        meta.insert("anthropic/requiresUserInteraction".into(), true.into());
    }
    described.with_meta(MetaObject(meta))
}

fn response(Reply { json, is_error }: Reply) -> CallToolResponse {
    if is_error {
        CallToolResult::structured_error(json)
    } else {
        CallToolResult::structured(json)
    }
    .into()
}
